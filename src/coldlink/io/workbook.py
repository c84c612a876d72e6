"""Writing tables as an xlsx workbook for people: real dates, labels as text, and nested cells as lines."""

import functools
import math
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.worksheet import Worksheet

from coldlink.exceptions import ColdlinkError
from coldlink.graph import DAY, TimeAxis
from coldlink.graph.time_zones import UTC_ZONE, to_local_times
from coldlink.io.escaping import escape_cells
from coldlink.io.formatting import format_time, to_display_axis
from coldlink.io.parsing.time_styles import EPOCH_STYLES
from coldlink.io.parsing.timestamps import parse_time, parse_times
from coldlink.utils.arrays import Array

MAX_SHEET_ROWS = 1_048_575
"""The number of rows below the header that a sheet holds."""

_MAX_CELL_CHARACTERS = 32_767
_MAX_EXACT_INTEGER = 10**15 - 1  # A spreadsheet keeps 15 digits.
# Spreadsheets have no earlier day numbers that agree, because one counts 29 February 1900.
_MIN_DATE = date(1900, 3, 1)
# A constant creation time makes the bytes of a workbook depend on its tables alone.
_CREATION_TIME = datetime(2000, 1, 1)

# The columns whose integers are ids, besides those named like `customer_id`.
_LABEL_COLUMNS = frozenset({"subject", "object", "entity", "newcomer", "asker", "top_answer", "expected"})
_TIME_COLUMNS = frozenset({"time", "first_seen"})

_COLUMN_WIDTH_RANGE = (10, 90)
_COLUMN_PADDING = 3  # For the filter button.
_WIDTH_SAMPLE_ROWS = 200
_NUMBER_FORMATS = frozendict(text="@", date="yyyy-mm-dd", datetime="yyyy-mm-dd hh:mm:ss", number="General")


def write_workbook(sheets: Mapping[str, Iterable[pl.DataFrame]], path: Path, axis: TimeAxis | None) -> None:
    """Write a sheet for each table, with one chunk in memory at a time.

    Args:
        sheets: By the name of its sheet, the chunks of each table. There is at least one.
        path: The file to write. Its directory receives the temporary files.
        axis: The axis whose style the time columns have. On a calendar axis they become local dates.

    Raises:
        ColdlinkError: A table has more rows, or a cell more characters, than a sheet holds.
    """
    options = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    try:
        with xlsxwriter.Workbook(path, options) as workbook:
            workbook.set_properties({"created": _CREATION_TIME})
            for name, frames in sheets.items():
                _SheetWriter(workbook, name, axis).write_table(frames)
    except FileCreateError as error:
        raise error.args[0] from None  # The `OSError` that it wraps.


def has_exact_dates(times: Array, axis: TimeAxis) -> bool:
    """Return whether a workbook's dates, which have no zone and are rounded, read back as `times`."""
    min_time = (_MIN_DATE - date(1970, 1, 1)).total_seconds()
    return axis.zone == UTC_ZONE and bool(np.all((times % 1 == 0) & (times >= min_time)))


class _SheetWriter:
    """Writes each cell by its type. `Worksheet.write` would turn text into formulas and links."""

    def __init__(self, workbook: xlsxwriter.Workbook, name: str, axis: TimeAxis | None) -> None:
        self._sheet: Worksheet = workbook.add_worksheet(name)
        self._axis = axis
        self._formats = {
            value_type: workbook.add_format({"num_format": number_format, "valign": "top"})
            for value_type, number_format in _NUMBER_FORMATS.items()
        }
        self._formats["lines"] = workbook.add_format({"text_wrap": True, "valign": "top"})
        self._formats["header"] = workbook.add_format({"bold": True})
        self._format_fact_time = functools.cache(functools.partial(_format_fact_time, axis=axis))

    def write_table(self, frames: Iterable[pl.DataFrame]) -> None:
        row_count = 0
        for index, frame in enumerate(frames):
            if row_count + len(frame) > MAX_SHEET_ROWS:
                raise ColdlinkError(
                    f"The table has more than the {MAX_SHEET_ROWS:,} rows that an xlsx sheet holds: "
                    "write a .parquet or .csv file."
                )
            frame = pl.DataFrame([self._convert_column(column) for column in frame])
            if index == 0:
                self._write_header(frame)
            for row in frame.iter_rows():
                row_count += 1
                for column_index, value in enumerate(row):
                    self._write_cell(row_count, column_index, value)
        self._sheet.autofilter(0, 0, row_count, frame.width - 1)

    def _write_header(self, frame: pl.DataFrame) -> None:
        for index, column in enumerate(frame.head(_WIDTH_SAMPLE_ROWS)):
            self._sheet.write_string(0, index, column.name, self._formats["header"])
            self._sheet.set_column(index, index, _compute_column_width(column))
        self._sheet.freeze_panes(1, 0)
        self._sheet.ignore_errors({"number_stored_as_text": "A:XFD"})

    def _convert_column(self, column: pl.Series) -> pl.Series:
        """Return `column` with only text, booleans, numbers, dates and naive datetimes."""
        if column.dtype.is_nested():
            return pl.Series(column.name, map(self._format_nested_value, column.to_list()), pl.String)
        if column.name in _TIME_COLUMNS and self._axis is not None and self._axis.calendar:
            return _convert_to_local_dates(column, self._axis)
        if column.name in _LABEL_COLUMNS or column.name.endswith("_id") or column.dtype == pl.String:
            return escape_cells(column.cast(pl.String), escape_formulas=False)
        return column

    def _format_nested_value(self, value: Any) -> str:
        """Return a line for each item of a list. The facts of a reason are indented below it."""
        if isinstance(value, list):
            return "\n".join(map(self._format_nested_value, value))
        if not isinstance(value, dict):
            return "" if value is None else str(value)
        if "words" in value:
            return "\n    ".join([value["words"], *map(self._format_nested_value, value["facts"])])
        fields = " | ".join(self._format_nested_value(item) for name, item in value.items() if name != "time")
        return f"{self._format_fact_time(value['time'])}  {fields}" if "time" in value else fields

    def _write_cell(self, row: int, column: int, value: Any) -> None:
        if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
            return
        if isinstance(value, bool):
            self._sheet.write_boolean(row, column, value, self._formats["number"])
        elif isinstance(value, date) and value.toordinal() >= _MIN_DATE.toordinal():
            value_type = "datetime" if isinstance(value, datetime) else "date"
            self._sheet.write_datetime(row, column, value, self._formats[value_type])
        elif (isinstance(value, float) and math.isfinite(value)) or (
            isinstance(value, int) and abs(value) <= _MAX_EXACT_INTEGER
        ):
            self._sheet.write_number(row, column, value, self._formats["number"])
        else:
            self._write_text(row, column, str(value))

    def _write_text(self, row: int, column: int, text: str) -> None:
        if len(text) > _MAX_CELL_CHARACTERS:
            raise ColdlinkError(
                f"Row {row:,} has a cell of {len(text):,} characters, and an xlsx cell holds "
                f"{_MAX_CELL_CHARACTERS:,}: write a .parquet or .csv file."
            )
        cell_format = self._formats["lines" if "\n" in text else "text"]
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy such text into the file as XML, but it escapes the runs of rich text.
            self._sheet.write_rich_string(row, column, text[0], text[1], text[2:], cell_format)
        else:
            self._sheet.write_string(row, column, text, cell_format)


def _convert_to_local_dates(column: pl.Series, axis: TimeAxis) -> pl.Series:
    """Return an output of `format_times` as naive local datetimes, or as dates if all are midnight."""
    if column.is_empty():
        return column
    local_times = to_local_times(parse_times(column, axis), axis.zone)
    milliseconds = pl.Series(column.name, np.round(local_times * 1e3), nan_to_null=True).cast(pl.Int64)
    timestamps = milliseconds.cast(pl.Datetime("ms"))
    return timestamps if (milliseconds % int(DAY * 1e3) != 0).any() else timestamps.cast(pl.Date)


def _format_fact_time(value: Any, axis: TimeAxis | None) -> str:
    """Return an output of `format_times` as text, with a date in place of a count of ticks."""
    if axis is None or axis.style not in EPOCH_STYLES:
        return str(value)
    return format_time(round(parse_time(value, axis), 3), to_display_axis(axis))


def _compute_column_width(column: pl.Series) -> int:
    """Return the width, in characters, of the longest line in the name and the cells of `column`."""
    cells = [] if column.dtype.is_float() else map(str, column.drop_nulls())
    lines = chain.from_iterable(map(str.splitlines, [column.name, *cells]))
    min_width, max_width = _COLUMN_WIDTH_RANGE
    return min(max(max(map(len, lines), default=0) + _COLUMN_PADDING, min_width), max_width)
