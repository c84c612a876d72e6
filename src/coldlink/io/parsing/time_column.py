"""Parsing of a column of times with a known format."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import DAY, TimeAxis, Vocabulary
from coldlink.graph.encoded_text import decode_column, is_encoded
from coldlink.graph.time_zones import UTC_ZONE, get_utc_offsets
from coldlink.io.formats.dataframes import MAX_EXACT_FLOAT
from coldlink.io.formats.table import is_repetitive
from coldlink.io.parsing.time_styles import EPOCH_STYLES, UNIX_STYLES, expand_pattern, has_day_directive
from coldlink.io.parsing.zones import WrittenTimes, read_stated_zones
from coldlink.utils.arrays import Array
from coldlink.utils.messages import Parameter
from coldlink.utils.text import get_first_line

# Seconds from 1970 to a little after the year 9999.
_MAX_SECONDS = 3e11
_YEAR_0_SECONDS = float(np.datetime64("0000", "s").astype(np.float64))
_YEAR_100_SECONDS = float(np.datetime64("0100", "s").astype(np.float64))
_DIRECTIVE_REGEX = r"%[-_#:.\d]*.?"
_KNOWN_DIRECTIVE_REGEX = r"%(?:[-_0]?[YCyqmdewuUWGgVjHkIlMSs]|[bBhaADxFvPpRTXrZc+tn%]|[#:]?z|\.?[369]?f)"


@dataclass(frozen=True)
class TimeFormat:
    """How to parse a column of times."""

    axis: TimeAxis
    """Whether the times are calendar times, and the style in which to write them."""
    patterns: tuple[str, ...] | None = None
    """The strftime patterns to try on each cell, in order; none if no cell is readable.
    None if the column has a date dtype, or contains numbers in the style of `axis`."""
    date_regex: str | None = None
    """A regular expression that every readable cell matches."""
    fills_unknown_parts: bool = False
    """Whether a date such as `1952-##-##` is read as its earliest day."""
    magnitude_bounds: tuple[float, float] | None = None
    """The half-open range of the absolute value of a readable number."""
    fallbacks: tuple[TimeFormat, ...] = ()
    """The formats to try, in order, on the cells that this one cannot read."""


class TimeColumn:
    """The cells of a time column, normalized for inference and parsing.

    It keeps the values of the latest format, because inference parses the cells to test a format.

    Args:
        cells: Text, numbers or dates.
        cell_indices: The index in `cells` of each row, if `cells` were deduplicated.
    """

    def __init__(self, cells: pl.Series, cell_indices: Array | None = None) -> None:
        dtype = cells.dtype
        self.has_date_dtype = dtype == pl.Date or isinstance(dtype, pl.Datetime)
        self.has_text_or_numbers = not (
            dtype.is_nested() or dtype.is_temporal() or dtype in (pl.Object, pl.Binary, pl.Boolean)
        )
        is_text = self.has_text_or_numbers and not dtype.is_numeric()
        self.cells = normalize_time_text(cells.cast(pl.String)) if is_text else cells
        self._cell_indices = cell_indices
        self._cached_times: dict[TimeFormat, WrittenTimes] = {}

    @classmethod
    def from_repeated_cells(cls, cells: pl.Series) -> Self:
        """Return a column that parses each distinct cell once, if `cells` are long and repetitive text."""
        if not ((cells.dtype == pl.String or is_encoded(cells)) and is_repetitive(cells)):
            return cls(decode_column(cells))
        distinct_cells, cell_indices = Vocabulary.from_series(cells.fill_null(""))
        return cls(distinct_cells.text, cell_indices)

    @cached_property
    def filled_text(self) -> pl.Series:
        """The cells as text, with the unknown parts of a date such as `1952-##-##` at their earliest."""
        text = self._cast_to_text()
        if not text.str.contains("#", literal=True).any():
            return text
        return text.str.replace_all("-##", "-01", literal=True).str.replace_all("#", "0", literal=True)

    def find_first_row(self, cell_index: int) -> int:
        """Return the first row that contains `cells[cell_index]`."""
        return cell_index if self._cell_indices is None else int(np.argmax(self._cell_indices == cell_index))

    def parse_rows(self, time_format: TimeFormat) -> WrittenTimes:
        """Return the time of each row, with NaN where its cell is empty or unreadable."""
        times = self.parse_cells(time_format)
        return times if self._cell_indices is None else times[self._cell_indices]

    def parse_cells(self, time_format: TimeFormat) -> WrittenTimes:
        """As `parse_rows`, for each of `cells`."""
        if time_format not in self._cached_times:
            self.cache_times(time_format, self._compute_times(time_format))
        return self._cached_times[time_format]

    def cache_times(self, time_format: TimeFormat, times: WrittenTimes) -> None:
        """Record `times` as the result of `parse_cells(time_format)`, in place of any earlier result."""
        self._cached_times = {time_format: times}

    def _cast_to_text(self) -> pl.Series:
        if self.cells.dtype.is_float():  # 20240501.0 must match `%Y%m%d`.
            integers = self.cells.cast(pl.Int64, strict=False)
            return integers.cast(pl.String).set((integers != self.cells).fill_null(False), None)
        return self.cells.cast(pl.String)

    def _compute_times(self, time_format: TimeFormat) -> WrittenTimes:
        if self.has_date_dtype:
            return _convert_typed_times(self.cells)
        if time_format.patterns is None:
            times = _parse_numeric_times(self.cells, time_format)
        else:
            times = self._parse_text(time_format)
        for fallback in time_format.fallbacks:
            unparsed_indices = np.flatnonzero(np.isnan(times.values))
            times.set_cells(unparsed_indices, self._parse_text(fallback)[unparsed_indices])
        return times

    def _parse_text(self, time_format: TimeFormat) -> WrittenTimes:
        if not time_format.patterns:
            return WrittenTimes(np.full(len(self.cells), np.nan))
        text = self.filled_text if time_format.fills_unknown_parts else self._cast_to_text()
        if time_format.date_regex:
            text = mask_mismatches(text, time_format.date_regex)
        times = parse_with_pattern(text, time_format.patterns[0])
        for pattern in time_format.patterns[1:]:
            unparsed_indices = np.flatnonzero(np.isnan(times.values))
            times.set_cells(unparsed_indices, parse_with_pattern(text.gather(unparsed_indices), pattern))
        return times


def normalize_time_text(text: pl.Series) -> pl.Series:
    """Return `text` without padding, and with null for an unknown time: "", `?` or `####-##-##`."""
    may_change = text.str.contains(r"^[^-!0-9A-z]|[^!-~]$|^$")  # One pass, to skip the two below.
    if not may_change.any():
        return text
    text = text.str.strip_chars()
    return text.set(text.str.contains(r"^(?:\??|#+-#+-#+)$").fill_null(False), None)


def mask_mismatches(text: pl.Series, regex: str) -> pl.Series:
    """Return `text` with null in each cell that does not match `regex`."""
    return text.set(~text.str.contains(regex).fill_null(False), None)


def parse_numbers(cells: pl.Series) -> Array:
    """Return `cells` as floats, with NaN for each that is not a finite number."""
    # Adding zero converts -0.0 to 0.0.
    values = cells.cast(pl.Float64, strict=False).to_numpy(writable=True) + 0.0
    values[np.isinf(values)] = np.nan
    return values


def check_pattern(pattern: str) -> None:
    """Raise `ColdlinkError` if `pattern` has a directive that polars lacks, which it would not report."""
    for directive in re.findall(_DIRECTIVE_REGEX, pattern):
        if not re.fullmatch(_KNOWN_DIRECTIVE_REGEX, directive):
            raise _build_pattern_error(pattern, f"{directive} is not a strftime directive")


def parse_with_pattern(text: pl.Series, pattern: str) -> WrittenTimes:
    """Return the time of each cell, with NaN where it does not match the strftime `pattern`."""
    full_text = text
    full_pattern = pattern
    if not has_day_directive(pattern):  # polars requires a complete date.
        has_month = re.search("%-?[mbBh]", pattern)
        full_text = text + ("|01" if has_month else "|01|01")
        full_pattern += "|%d" if has_month else "|%m|%d"
    try:
        seconds = _convert_to_seconds(full_text.str.to_datetime(full_pattern, time_unit="us", strict=False))
    except pl.exceptions.PolarsError as error:
        raise _build_pattern_error(pattern, get_first_line(error).rstrip(".")) from None
    # Without separators, a missing digit would shift the others.
    if re.fullmatch("%Y%m(?:%[dHMS]|[^%])*", pattern):
        expected_length = len(datetime(2000, 1, 1).strftime(full_pattern))
        seconds[(full_text.str.len_bytes() != expected_length).fill_null(True).to_numpy()] = np.nan
    if "%Y" in pattern:  # Otherwise 03/04/17 would be in the year 17.
        seconds[(seconds >= _YEAR_0_SECONDS) & (seconds < _YEAR_100_SECONDS)] = np.nan
    seconds[np.abs(seconds) > _MAX_SECONDS] = np.nan
    return read_stated_zones(text, expand_pattern(pattern), seconds)


def _build_pattern_error(pattern: str, reason: str) -> ColdlinkError:
    return ColdlinkError(t"{Parameter('time_format', pattern)} is not a usable pattern: {reason}.")


def _parse_numeric_times(cells: pl.Series, time_format: TimeFormat) -> WrittenTimes:
    style = time_format.axis.style
    values = parse_numbers(cells)
    if time_format.magnitude_bounds is not None:
        lower, upper = time_format.magnitude_bounds
        magnitudes = np.abs(values)
        values[(magnitudes < lower) | (magnitudes >= upper)] = np.nan
    if style in EPOCH_STYLES:
        ticks_per_second, origin = EPOCH_STYLES[style]
        # Only spreadsheet days have an origin. Their fractions are inexact, so they are rounded to seconds.
        values = np.round((values - origin) * DAY) if origin else values / ticks_per_second
        values[np.abs(values) > _MAX_SECONDS] = np.nan
    values[np.abs(values) >= MAX_EXACT_FLOAT] = np.nan
    # A spreadsheet's day numbers are local times.
    return WrittenTimes.from_fixed_offset(values) if style in UNIX_STYLES else WrittenTimes(values)


def _convert_typed_times(cells: pl.Series) -> WrittenTimes:
    seconds = _convert_to_seconds(cells)
    zone = cells.dtype.time_zone if isinstance(cells.dtype, pl.Datetime) else None
    if zone == UTC_ZONE:
        return WrittenTimes.from_fixed_offset(seconds)
    return WrittenTimes(seconds, get_utc_offsets(seconds, zone), zone) if zone else WrittenTimes(seconds)


def _convert_to_seconds(datetimes: pl.Series) -> Array:
    # NumPy's division is correctly rounded, so every notation of one instant gives the same float.
    return datetimes.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
