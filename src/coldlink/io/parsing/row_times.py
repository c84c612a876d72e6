"""The time of each row of facts or queries, from its time, time of day, start and end columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import TimeAxis
from coldlink.graph.encoded_text import decode_column
from coldlink.io.formats.table import ValidatedRows
from coldlink.io.parsing.time_column import TimeColumn, TimeFormat, normalize_time_text
from coldlink.io.parsing.time_styles import STYLE_DESCRIPTIONS, UNIX_STYLES, describe_expected_times
from coldlink.io.parsing.zones import WrittenTimes, infer_zone
from coldlink.utils.arrays import Array
from coldlink.utils.messages import Parameter


class RowTimes(NamedTuple):
    values: Array
    """[rows]: NaN where the time is empty or unreadable."""
    is_empty: Array
    """[rows]"""
    axis: TimeAxis
    """How the times are written."""
    warnings: Counter[str]
    """The number of rows that have a time but are irregular, by reason."""
    written: WrittenTimes
    """[rows]: the times with the zones that they state."""


def build_time_columns(rows: ValidatedRows) -> dict[str, TimeColumn]:
    """Merge any start and time of day into the column `time`, and return it and any `end` for parsing."""
    if "start" in rows.frame.columns:
        rows.set_column("time", rows.frame["start"])
    if "clock" in rows.frame.columns:
        dates = rows.frame["time"].cast(pl.String).str.strip_chars()
        times_of_day = rows.frame["clock"].cast(pl.String).str.strip_chars()
        rows.set_column("time", dates + " " + times_of_day.fill_null(""))
    roles = [role for role in ("time", "end") if role in rows.frame.columns]
    return {role: TimeColumn.from_repeated_cells(rows.frame[role]) for role in roles}


def compute_row_times(
    rows: ValidatedRows,
    time_columns: Mapping[str, TimeColumn],
    time_formats: Mapping[str, TimeFormat],
    graph_axis: TimeAxis | None,
) -> RowTimes:
    """Return the time of each row. An interval is dated at its start, or at its end if the start is empty.

    Dates are unreadable if `graph_axis` has plain numbers, and conversely. A time without a zone is in
    the zone of `graph_axis`, or else in that of the other rows.
    """
    written = time_columns["time"].parse_rows(time_formats["time"])
    axis = time_formats["time"].axis
    is_empty = np.isnan(written.values)
    is_empty[is_empty] = _mark_empty(decode_column(rows.frame["time"].filter(is_empty)))
    warnings: Counter[str] = Counter()

    ends = None
    if "end" in time_columns:
        end_axis = time_formats["end"].axis
        if is_empty.all():
            axis = end_axis
        if end_axis.calendar == axis.calendar:
            ends = time_columns["end"].parse_rows(time_formats["end"])
            uses_end = is_empty & ~np.isnan(ends.values)
            warnings["no start, dated at the end"] = int(uses_end.sum())
            written = replace(written, values=written.values.copy())  # The column caches the original.
            written.set_cells(uses_end, ends[uses_end])
            is_empty &= ~uses_end

    axis = replace(axis, zone=infer_zone([written]) if graph_axis is None else graph_axis.zone)
    values = written.to_unix_times(axis.zone)
    if ends is not None:
        is_reversed = ends.to_unix_times(axis.zone) < values
        warnings["an end before the start, dated at the start"] = int(is_reversed.sum())
    if graph_axis is not None and axis.calendar != graph_axis.calendar:
        values = np.full(len(values), np.nan)
    return RowTimes(values, is_empty, axis, +warnings, written)  # Unary plus drops the zero counts.


def set_row_times(
    rows: ValidatedRows, times: RowTimes, graph_axis: TimeAxis | None, allow_empty: bool = False
) -> None:
    """Replace the column `time` with `times`, and reject the rows whose time is unreadable or empty."""
    # As columns, these stay aligned with the rows while some are skipped.
    rows.set_column("parsed_time", pl.Series(times.values, nan_to_null=True))
    rows.set_column("is_time_empty", pl.Series(times.is_empty))
    if not allow_empty:
        rows.reject_rows(rows.frame["is_time_empty"], "empty time")
    is_unreadable = rows.frame["parsed_time"].is_null() & ~rows.frame["is_time_empty"]
    expected = f" ({describe_expected_times(graph_axis)})" if graph_axis else ""
    if "%Z" in times.axis.style:
        expected = " (an ambiguous zone such as CST or IST must be an offset or an IANA name instead)"
    elif graph_axis is None and times.axis.style in UNIX_STYLES:
        expected = f" (the other times are {STYLE_DESCRIPTIONS[times.axis.style]})"
    try:
        rows.reject_rows(is_unreadable, "unreadable time", "time", expected)
    except ColdlinkError as error:
        raise ColdlinkError(
            t"{error.message} {Parameter('time_format')} specifies how times are written."
        ) from None
    rows.set_column("time", rows.frame["parsed_time"])


def _mark_empty(cells: pl.Series) -> Array:
    if cells.dtype == pl.String:
        cells = normalize_time_text(cells)
    elif cells.dtype.is_float():
        cells = cells.fill_nan(None)
    return cells.is_null().to_numpy()
