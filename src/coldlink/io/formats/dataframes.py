"""Tables in memory: polars and pandas frames, lists of tuples or dicts, and dicts."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, date
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.io.formats.table import (
    HeaderDetector,
    LoadedColumns,
    Table,
    convert_decimals,
    make_frame_loader,
)
from coldlink.utils.scalars import is_collection
from coldlink.utils.text import quote_value

MAX_EXACT_FLOAT = 2**53
"""From this magnitude on, a float64 cannot distinguish consecutive integers."""

_SCALAR_ROLES = ("subject", "relation", "object", "time", "entity")
_COLLECTION_TYPES = (list, tuple, set, frozenset, np.ndarray, pl.Series)
_ENVELOPE_KEY = "data"
# A dict with this many known column names is a row or a dict of columns, and not an envelope.
_MIN_ROW_KEYS = 3
_MAX_DECIMAL_DIGITS = 100


def is_frame(source: object) -> bool:
    """Return whether `source` is a polars or pandas frame, without importing pandas."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return True
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, pandas.DataFrame)


def open_frame(frame: Any, name: str, line_numbers: pl.Series | None = None) -> Table:
    """Return the table of a polars or pandas frame. `line_numbers` locate the rows, if they are in a file."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, pl.DataFrame):
        return _open_pandas_frame(frame, name)
    has_default_names = frame.columns == [f"column_{i}" for i in range(frame.width)]
    header = None if has_default_names else frame.columns
    sample_row = [_format_first_cell(column) for column in frame]
    row_numbers, row_unit = _get_row_numbering(len(frame), line_numbers)
    return Table(name, header, sample_row, make_frame_loader(frame, row_numbers), row_unit)


def open_records(records: Sequence[Any], name: str, line_numbers: pl.Series | None = None) -> Table:
    """Return the table of a list of tuples or of dicts. `line_numbers` are as for `open_frame`."""
    row_numbers, row_unit = _get_row_numbering(len(records), line_numbers)
    has_keys = bool(records) and isinstance(records[0], Mapping)
    for index, record in enumerate(records):
        if not isinstance(record, Mapping if has_keys else tuple | list):
            raise build_row_type_error(f"{name}, {row_unit} {row_numbers[index]:,}", record, has_keys)
    if has_keys:
        return _open_dicts(records, name, row_numbers, row_unit)
    sample_row = ["" if cell is None else str(cell) for cell in records[0]] if records else []
    width = len(sample_row)

    def load_columns(column_indices: Mapping[str, int]) -> LoadedColumns:
        complete_rows = [row for row in records if len(row) == width]
        columns = {
            role: _build_role_series([row[index] for row in complete_rows], role)
            for role, index in column_indices.items()
        }
        if len(complete_rows) == len(records):
            return LoadedColumns(pl.DataFrame(columns | {"line": row_numbers}))
        cell_counts = pl.Series(map(len, records))
        ragged_rows = pl.DataFrame({"line": row_numbers, "cell_count": cell_counts}).filter(
            cell_counts != width
        )
        frame = pl.DataFrame(columns | {"line": row_numbers.filter(cell_counts == width)})
        return LoadedColumns(frame, ragged_rows)

    return Table(name, None, sample_row, load_columns, row_unit, is_positional=True)


def build_row_type_error(location: str, record: object, has_keys: bool) -> ColdlinkError:
    """Return the error for a `record` that is not a row like the first, which is a dict if `has_keys`."""
    expected = "an object with named cells" if has_keys else "a tuple of cells"
    return ColdlinkError(f"{location}: expected {expected}, but found {quote_value(record)}.")


def _open_dicts(
    records: Sequence[Mapping[Any, Any]], name: str, row_numbers: pl.Series, row_unit: str
) -> Table:
    keys = list(dict.fromkeys(key for record in records for key in record))
    sample_row = ["" if (cell := records[0].get(key)) is None else str(cell) for key in keys]

    def load_columns(column_indices: Mapping[str, int]) -> LoadedColumns:
        columns = {
            role: _build_role_series([record.get(keys[index]) for record in records], role)
            for role, index in column_indices.items()
        }
        return LoadedColumns(pl.DataFrame(columns | {"line": row_numbers}))

    return Table(name, list(map(str, keys)), sample_row, load_columns, row_unit)


def open_mapping(mapping: Mapping[Any, Any], name: str, header_detector: HeaderDetector) -> Table:
    """Return the table of a dict of columns, of a single row, or of an API response with a list of rows.

    In a table of pairs, the dict may instead map each key to one value or several: `{"Ada": ["Media"]}`.
    """
    if (records := _find_enveloped_records(mapping, header_detector)) is not None:
        return open_records(records, name)
    if header_detector.paired and set(mapping) != {"entity", "concept"}:
        pairs = [
            (key, value)
            for key, values in mapping.items()
            for value in (values if isinstance(values, _COLLECTION_TYPES) else [values])
        ]
        return open_records(pairs, name)
    if not all(isinstance(values, _COLLECTION_TYPES) for values in mapping.values()):
        return open_records([mapping], name)
    if len(set(map(len, mapping.values()))) > 1:
        raise ColdlinkError(f"{name}: the columns differ in length.")
    rows = zip(*mapping.values(), strict=True)
    return open_records([dict(zip(mapping, row, strict=True)) for row in rows], name)


def _find_enveloped_records(mapping: Mapping[Any, Any], header_detector: HeaderDetector) -> list[Any] | None:
    """Return the list of dicts under `data`, or else the only such list, unless `mapping` is a table."""
    lists = {key: value for key, value in mapping.items() if isinstance(value, list)}
    candidates = [key for key, value in lists.items() if value and isinstance(value[0], Mapping)]
    if not candidates and not header_detector.paired and lists.get(_ENVELOPE_KEY) == []:
        candidates = [_ENVELOPE_KEY]
    if not candidates or header_detector.count_names(map(str, mapping)) >= _MIN_ROW_KEYS:
        return None
    if _ENVELOPE_KEY in candidates:
        return lists[_ENVELOPE_KEY]
    return lists[candidates[0]] if len(candidates) == 1 else None


def build_series(values: Sequence[Any]) -> pl.Series:
    """Return Python values as a column. Mixed types become text, so that none is coerced into another."""
    values = [_convert_to_builtin(value) for value in values]
    types = set(map(type, values)) - {type(None)}
    numbers = [value for value in values if type(value) in (int, float)]
    if types == {int} and all(abs(number) < 2**63 for number in numbers):
        return pl.Series(values, dtype=pl.Int64)
    if _is_float_column(types, numbers):
        floats = [float(value) if type(value) in (int, float) else None for value in values]
        return pl.Series(floats, dtype=pl.Float64)
    if types == {date}:
        return pl.Series(values, dtype=pl.Date)
    try:
        return pl.Series([_convert_to_text(value) for value in values], dtype=pl.String)
    except UnicodeError:
        raise ColdlinkError(
            "A label contains undecodable bytes: read its file with the correct encoding."
        ) from None


def _build_role_series(cells: Sequence[Any], role: str) -> pl.Series:
    """Return `build_series(cells)`. A collection is an error in a role that takes a single value."""
    if role in _SCALAR_ROLES:
        for cell in dict(zip(map(type, cells), cells, strict=True)).values():  # One cell of each type.
            if is_collection(cell):
                raise ColdlinkError(f"Each {role} must be a single value, not {quote_value(cell)}.")
    return build_series(cells)


def _is_float_column(types: set[type], numbers: Sequence[float]) -> bool:
    large_numbers = [number for number in numbers if abs(number) >= MAX_EXACT_FLOAT]
    if large_numbers:
        # A float too large to be exact stays a float, which is accepted as a time and rejected as a label.
        return any(type(number) is float for number in large_numbers)
    return float in types and types <= {int, float}


def _convert_to_builtin(value: Any) -> Any:
    """Return a NumPy or decimal value as a built-in one, and None for NaN, NaT and pandas' NA."""
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, Decimal):
        return _convert_decimal(value)
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def _convert_decimal(value: Decimal) -> int | str | None:
    """Return `value` as `convert_decimals` does."""
    if not value.is_finite() or abs(value.adjusted()) > _MAX_DECIMAL_DIGITS:
        return None if value.is_nan() else str(value)
    return int(value) if value == int(value) else f"{value:f}".rstrip("0")


def _convert_to_text(value: Any) -> str | None:
    """Return a collection as JSON, and an integral float without its `.0`."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | tuple | set | frozenset | dict):
        return json.dumps(value if isinstance(value, dict) else list(value), default=str)
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _open_pandas_frame(frame: Any, name: str) -> Table:
    has_named_index = any(level is not None and level not in frame.columns for level in frame.index.names)
    if has_named_index:
        frame = frame.reset_index(allow_duplicates=True)
    row_count, width = frame.shape
    has_default_names = list(frame.columns) == list(range(width))
    header = None if has_default_names else list(map(str, frame.columns))
    sample_row = [str(frame.iat[0, index]) if row_count else "" for index in range(width)]
    row_numbers, row_unit = _get_row_numbering(row_count, None)

    def load_columns(column_indices: Mapping[str, int]) -> LoadedColumns:
        columns = {
            role: _convert_pandas_series(frame.iloc[:, index], role) for role, index in column_indices.items()
        }
        return LoadedColumns(pl.DataFrame(columns | {"line": row_numbers}))

    return Table(name, header, sample_row, load_columns, row_unit)


def _convert_pandas_series(series: Any, role: str) -> pl.Series:
    """Convert a column. polars' own conversion needs PyArrow, so it gets only those that PyArrow stores."""
    if str(series.dtype).startswith("period"):
        series = series.dt.start_time
    dtype = series.dtype
    if getattr(dtype, "storage", None) == "pyarrow":
        return convert_decimals(pl.Series(series.rename("values")))
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(series.to_numpy(), nan_to_null=True)
    zone = getattr(dtype, "tz", None)
    if dtype.kind in "Mm" and (zone in (None, UTC) or isinstance(zone, ZoneInfo)):
        column = pl.Series(series.dt.as_unit("us").to_numpy(f"{dtype.kind}8[us]"))  # A zoned one is in UTC.
        return column if zone is None else column.dt.replace_time_zone("UTC").dt.convert_time_zone(str(zone))
    # This includes times with a fixed offset, which polars rejects unless it is in whole hours.
    values = series.astype(object).where(series.notna(), None).tolist()
    return pl.Series(values, dtype=pl.String) if dtype.type is str else _build_role_series(values, role)


def _format_first_cell(column: pl.Series) -> str:
    """Return the first cell as text, or "" if it is missing or its type has no cast to text."""
    if not len(column) or column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return ""
    return column[:1].cast(pl.String)[0] or ""


def _get_row_numbering(row_count: int, line_numbers: pl.Series | None) -> tuple[pl.Series, str]:
    """Return each row's number in messages, and the `Table.row_unit`. Rows in memory count from 0."""
    if line_numbers is None:
        return pl.Series(np.arange(row_count, dtype=np.uint32)), "row"
    return line_numbers, "line"
