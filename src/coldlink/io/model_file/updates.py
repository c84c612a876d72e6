"""Updates: small sets of tensors that are appended to a large file, instead of writing it again.

An update is a safetensors file of its own, and supersedes the earlier ones. The tensor `POINTER_NAME` holds
the offset of the current update, or 0. It is overwritten last, in one aligned write of 8 bytes, and no other
committed byte ever changes. So readers need no lock, and a killed writer leaves only trailing bytes.
"""

import os
from collections.abc import Mapping
from typing import BinaryIO, NamedTuple

import numpy as np
lazy from safetensors.numpy import save

from coldlink.io.model_file.tensors import TensorHeader, compute_checksum
from coldlink.utils.arrays import Array

POINTER_NAME = "update_offset"
_POINTER_BYTES = 8


class UpdateLayout(NamedTuple):
    """The byte offsets that appending needs."""

    pointer_offset: int
    base_size: int
    """The size of the file without updates."""
    committed_size: int
    """The end of the current update, or else `base_size`."""

    @classmethod
    def from_header(cls, header: TensorHeader) -> UpdateLayout:
        """Return the layout of a file that has no update yet."""
        return cls(header.get_range(POINTER_NAME).start, header.get_size(), header.get_size())


def read_update(file: BinaryIO, header: TensorHeader) -> tuple[dict[str, Array], UpdateLayout]:
    """Return the tensors of the current update, if any. Raises `ValueError` if it is damaged."""
    layout = UpdateLayout.from_header(header)
    file.seek(layout.pointer_offset)
    offset = int.from_bytes(file.read(_POINTER_BYTES), "little")
    if offset == 0:
        return {}, layout
    if not layout.base_size <= offset < os.fstat(file.fileno()).st_size:
        raise ValueError("update offset out of range")
    file.seek(offset)
    content = np.frombuffer(bytearray(file.read()), np.uint8)
    update_header = TensorHeader.from_bytes(content)
    tensors = update_header.view_tensors(content)
    if compute_checksum(tensors) != update_header.metadata["checksum"]:
        raise ValueError("invalid checksum of the update")
    return tensors, layout._replace(committed_size=offset + update_header.get_size())


def append_update(file: BinaryIO, layout: UpdateLayout, tensors: Mapping[str, Array]) -> None:
    """Durably make `tensors` the current update of `file`. The caller must hold its write lock."""
    content = save(dict(tensors), {"checksum": compute_checksum(tensors)})
    file.seek(layout.committed_size)
    # The extra byte is removed after the commit. The size then tells a process that watches the file to load
    # it again, even if the two writes have the same timestamp.
    _write_durably(file, content + b"\0")
    file.seek(layout.pointer_offset)
    _write_durably(file, layout.committed_size.to_bytes(_POINTER_BYTES, "little"))
    file.truncate(layout.committed_size + len(content))


def _write_durably(file: BinaryIO, content: bytes) -> None:
    file.write(content)
    file.flush()
    os.fsync(file.fileno())
