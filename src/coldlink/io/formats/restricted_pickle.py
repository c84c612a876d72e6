"""Unpickling of plain data, without running code that the file names."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from coldlink.exceptions import ColdlinkError

# Taken from `__reduce__`, because their private module differs between NumPy versions.
_RECONSTRUCT_ARRAY = np.empty(0).__reduce__()[0]
_RECONSTRUCT_SCALAR = np.int32(0).__reduce__()[0]
# Pickle protocol 5 stores an array as a buffer. NumPy refuses to build an array of objects from one.
_ARRAY_FROM_BUFFER = np.empty(0).__reduce_ex__(5)[0]
_ALLOWED_GLOBALS = frozendict(
    {
        ("numpy", "dtype"): np.dtype,
        ("numpy", "ndarray"): np.ndarray,
        ("numpy.core.multiarray", "_reconstruct"): _RECONSTRUCT_ARRAY,
        ("numpy.core.multiarray", "scalar"): _RECONSTRUCT_SCALAR,
        ("numpy._core.multiarray", "_reconstruct"): _RECONSTRUCT_ARRAY,
        ("numpy._core.multiarray", "scalar"): _RECONSTRUCT_SCALAR,
        ("numpy.core.numeric", "_frombuffer"): _ARRAY_FROM_BUFFER,
        ("numpy._core.numeric", "_frombuffer"): _ARRAY_FROM_BUFFER,
    }
)


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(f"it references {module}.{name}")
        return _ALLOWED_GLOBALS[module, name]


def read_restricted_pickle(path: Path) -> Any:
    """Load built-in containers, NumPy arrays and NumPy scalars. Anything else raises `ColdlinkError`."""
    stream = io.BytesIO(path.read_bytes())
    try:
        return _RestrictedUnpickler(stream).load()
    except Exception as error:  # A damaged pickle can raise almost any exception.
        raise ColdlinkError(f"{path} is not a pickle of plain lists and arrays: {error}.") from error
