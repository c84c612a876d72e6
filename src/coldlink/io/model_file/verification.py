"""The record of the large model files whose checksum need not be computed again.

As in Git's index, a file counts as unchanged while its identity, size and both timestamps are. Any write
through the file system changes them. A missing or unwritable record only costs another verification.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coldlink.utils.filesystem import StrPath, get_cache_directory


class FileSignature(NamedTuple):
    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def from_status(cls, status: os.stat_result) -> FileSignature:
        return cls(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def is_verified(path: StrPath, signature: FileSignature) -> bool:
    """Return whether `record_verification` was last called for `path` with `signature`."""
    with suppress(OSError):
        return _get_record_path(path).read_bytes() == repr(signature).encode()
    return False


def record_verification(path: StrPath, signature: FileSignature) -> None:
    """Record that the version `signature` of the file `path` has a valid checksum."""
    with suppress(OSError):
        record_path = _get_record_path(path)
        record_path.parent.mkdir(parents=True, exist_ok=True)
        record_path.write_bytes(repr(signature).encode())


def _get_record_path(path: StrPath) -> Path:
    digest = hashlib.sha256(os.fsencode(Path(path).expanduser().resolve())).hexdigest()
    return get_cache_directory() / "verified" / digest[:32]
