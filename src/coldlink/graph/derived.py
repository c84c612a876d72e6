"""Arrays that are computed from immutable data, and that the file of a large model stores beside it."""

import io
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
import polars as pl

from coldlink.graph.index import ENTRY
from coldlink.utils.arrays import Array

# These suffixes mark the exported fields whose type is not a plain array.
_TEXT_SUFFIX = ".arrow"
_ENTRY_SUFFIX = ".entries"


class DerivedData:
    """A cache of *records*: named tuples or dataclasses whose fields are arrays or text columns.

    A record's name is part of the file format. It must determine the content, so a change to the computation
    needs a new name. A record that a file lacks is computed on first use.
    """

    def __init__(self) -> None:
        self.origin: object = None
        """The large model file that the underlying data was loaded from, if any."""
        self._saved_arrays: Mapping[str, Array] = {}
        self._records: dict[str, Any] = {}
        self._children: dict[str, DerivedData] = {}

    def import_arrays(self, arrays: Mapping[str, Array], origin: object) -> None:
        """Provide a result of `export_arrays` for the same data, from the file `origin`."""
        self._saved_arrays = arrays
        self.origin = origin

    def get_record[R](self, name: str, record_type: type[R], compute: Callable[[], R]) -> R:
        """Return the record `name`: the cached one, the saved one, or else the result of `compute`."""
        if name not in self._records:
            fields = cast(Any, record_type).__match_args__ if self._saved_arrays else ()
            values = [self._load_field(f"{name}/{field}") for field in fields]
            is_saved = values and all(value is not None for value in values)
            self._records[name] = record_type(*values) if is_saved else compute()
        return cast(R, self._records[name])

    def get_child(self, name: str) -> DerivedData:
        """Return a cache that is saved with this one, for data that is derived from the record `name`."""
        if name not in self._children:
            child = DerivedData()
            child.import_arrays(select_prefixed(self._saved_arrays, f"{name}/derived/"), self.origin)
            self._children[name] = child
        return self._children[name]

    def export_arrays(self) -> dict[str, Array]:
        """Return the fields of the records that have been requested."""
        arrays: dict[str, Array] = {}
        for name, child in list(self._children.items()):
            arrays |= add_prefix(child.export_arrays(), f"{name}/derived/")
        for name, record in list(self._records.items()):
            for field in record.__match_args__:
                if isinstance(value := getattr(record, field), pl.Series):
                    arrays[f"{name}/{field}{_TEXT_SUFFIX}"] = encode_text(value)
                elif value.dtype == ENTRY:
                    arrays[f"{name}/{field}{_ENTRY_SUFFIX}"] = value.view(np.uint64)
                else:
                    arrays[f"{name}/{field}"] = value
        return arrays

    def _load_field(self, key: str) -> Array | pl.Series | None:
        if (content := self._saved_arrays.get(key + _TEXT_SUFFIX)) is not None:
            return decode_text(content)
        if (words := self._saved_arrays.get(key + _ENTRY_SUFFIX)) is not None:
            return words.view(ENTRY)
        return self._saved_arrays.get(key)


def add_prefix(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {prefix + name: array for name, array in arrays.items()}


def select_prefixed(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    """Invert `add_prefix`, and omit the arrays whose names lack `prefix`."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def encode_text(column: pl.Series) -> Array:
    """Return the bytes of an Arrow IPC file that contains `column`."""
    buffer = io.BytesIO()
    # Newer levels write the buffers that the strings point into, which may contain erased labels too.
    column.to_frame().write_ipc(buffer, compat_level=pl.CompatLevel.oldest(), compression="uncompressed")
    return np.frombuffer(buffer.getbuffer(), np.uint8)


def decode_text(content: Array) -> pl.Series:
    """Invert `encode_text`."""
    return pl.read_ipc(content.tobytes()).to_series().rechunk()
