"""Named arrays as safetensors bytes, and the encoding of other values as arrays."""

import json
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from coldlink.utils.arrays import Array

LENGTH_FIELD_BYTES = 8
"""A safetensors file starts with the length of its JSON header, as a little-endian uint64."""

_DTYPES_BY_NAME = frozendict(
    BOOL=np.dtype(bool),
    **{f"U{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"I{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
)


class TensorHeader(NamedTuple):
    metadata: dict[str, str]
    entries: dict[str, Any]
    data_start: int

    @classmethod
    def from_bytes(cls, content: Array) -> TensorHeader:
        data_start = get_header_end(content[:LENGTH_FIELD_BYTES].tobytes())
        entries = decode_json(content[LENGTH_FIELD_BYTES:data_start])
        return cls(entries.pop("__metadata__", None) or {}, entries, data_start)

    def get_range(self, name: str) -> slice:
        """Return the byte range of the tensor `name`."""
        start, stop = self.entries[name]["data_offsets"]
        return slice(self.data_start + start, self.data_start + stop)

    def get_size(self) -> int:
        """Return the number of bytes of the header and all tensors."""
        return int(max(self.get_range(name).stop for name in self.entries))

    def view_tensors(self, content: Array) -> dict[str, Array]:
        """Return the tensors as views of `content`. Raises `ValueError` if it is too short."""
        return {
            name: content[self.get_range(name)].view(_DTYPES_BY_NAME[entry["dtype"]]).reshape(entry["shape"])
            for name, entry in self.entries.items()
        }


def has_safetensors_signature(prefix: bytes) -> bool:
    """Return whether the header length is under 4 GB, and a JSON object follows it."""
    return prefix[4 : LENGTH_FIELD_BYTES + 1] == b"\0\0\0\0{"


def get_header_end(prefix: bytes) -> int:
    return LENGTH_FIELD_BYTES + int.from_bytes(prefix[:LENGTH_FIELD_BYTES], "little")


def compute_checksum(tensors: Mapping[str, Array]) -> str:
    """Return a CRC-32 of the names, types, shapes and content of `tensors`."""
    checksum = 0
    for name, array in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(_to_byte_view(array).data, checksum)
    return f"{checksum:08x}"


def pack_arrays(arrays: Mapping[str, Array]) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return `arrays` as tensors, and the dtype and shape of each that has become raw bytes."""
    tensors = {}
    packed_layouts = {}
    for name, values in arrays.items():
        array = np.asarray(values, order="C")
        if array.dtype.hasobject:
            raise TypeError(f"The model's array {name!r} contains Python objects, which cannot be saved.")
        if array.dtype not in _DTYPES_BY_NAME.values():  # Such as text, records and complex128.
            packed_layouts[name] = (np.lib.format.dtype_to_descr(array.dtype), array.shape)
            array = _to_byte_view(array)
        tensors[name] = array
    return tensors, packed_layouts


def unpack_arrays(tensors: Mapping[str, Array], packed_layouts: Mapping[str, Any]) -> dict[str, Array]:
    """Invert `pack_arrays`."""
    arrays = dict(tensors)
    for name, (stored_descriptor, shape) in packed_layouts.items():
        # JSON turns the field tuples of a record dtype into lists.
        is_record = not isinstance(stored_descriptor, str)
        descriptor: Any = list(map(tuple, stored_descriptor)) if is_record else stored_descriptor
        # The copy aligns the bytes for the dtype.
        arrays[name] = arrays[name].copy().view(np.lib.format.descr_to_dtype(descriptor)).reshape(shape)
    return arrays


def encode_json(value: Any) -> Array:
    return np.frombuffer(
        json.dumps(value, ensure_ascii=False, default=convert_numpy_value).encode(), np.uint8
    )


def decode_json(tensor: Array) -> Any:
    return json.loads(tensor.tobytes())


def convert_numpy_value(value: object) -> Any:
    """Return a NumPy scalar or array as Python values. This is the `default` function of `json.dumps`."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"A value of type {type(value).__name__} cannot be saved as JSON.")


def _to_byte_view(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
