"""Formatting of times and entity labels for output, in the types and formats of the input."""

import locale
import re
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from coldlink.graph import DAY, Graph, TimeAxis
from coldlink.graph.time_zones import (
    UTC_ZONE,
    format_utc_offset,
    get_utc_offsets,
    parse_utc_offset,
    to_local_times,
    to_unix_times,
)
from coldlink.io.parsing.sides import get_implicit_types, split_type, strip_types
from coldlink.io.parsing.time_styles import (
    DATE,
    DATETIME,
    DATETIME_UTC,
    EPOCH_STYLES,
    ISO_DATE,
    NUMBER,
    STYLE_DESCRIPTIONS,
    UNIX_STYLES,
    expand_pattern,
    has_day_directive,
)
from coldlink.io.parsing.zones import ZONE_DIRECTIVE
from coldlink.utils.arrays import Array, mark_run_starts

_UTC_BY_DIRECTIVE = frozendict({"%#z": "Z", "%:z": "+00:00", "%z": "+0000", "%Z": "UTC"})
# Python and polars format these patterns alike, for whole seconds and four-digit years, in the C locale.
_PORTABLE_PATTERN = re.compile(r"(?:[ -$&-~]|%[YymbBdHIMSp]|%\.f)*")
# Up to this many labels or times, Python converts them faster than polars does.
_MAX_LOOP_LENGTH = 100
_SHORT_INTEGER_PATTERN = re.compile(r"0|[1-9][0-9]{0,17}")
_UNIX_EPOCH = datetime(1970, 1, 1)
_JANUARY_1_1000 = -354_285 * DAY
_JANUARY_1_2024 = 19_723 * DAY
_JANUARY_1_10000 = 2_932_897 * DAY


def describe_time_style(axis: TimeAxis) -> str:
    """Return a phrase for how the times of `axis` are written, such as `dates like 31/01/2024`."""
    style = axis.style or (ISO_DATE if axis.calendar else NUMBER)
    if style in STYLE_DESCRIPTIONS:
        return STYLE_DESCRIPTIONS[style] + (f", in {axis.zone}" if style == DATETIME_UTC else "")
    # The 31st cannot be mistaken for a month.
    example = _JANUARY_1_2024 + 30 * DAY if has_day_directive(style) else _JANUARY_1_2024
    return f"dates like {format_time(float(to_unix_times(np.array(example), axis.zone)), axis)}"


def format_times(times: Array, axis: TimeAxis) -> pl.Series:
    """Return `times` in the style and zone of `axis`, with null for NaN.

    If the style's pattern is too coarse for the times, it is extended so that no precision is lost.
    """
    times = np.asarray(times, np.float64)
    if len(times) > 1 and (times == times[0]).all():
        return format_times(times[:1], axis).new_from_index(0, len(times))
    formatted = _try_format_few_times(times.tolist(), axis) if 0 < len(times) <= _MAX_LOOP_LENGTH else None
    return _format_time_array(times, axis) if formatted is None else formatted


def format_time(time: float, axis: TimeAxis) -> str:
    """Return one time as text, in the style of `axis`."""
    return str(format_times(np.array([time]), axis)[0])


def to_display_axis(axis: TimeAxis) -> TimeAxis:
    """Return the axis that formats times for people: as dates, if the input counts ticks since an epoch."""
    return replace(axis, style="") if axis.style in EPOCH_STYLES else axis


def format_entities(labels: pl.Series, graph: Graph, side: str | None = None) -> pl.Series:
    """Return `labels` as the user writes them, for a column whose side is clear.

    They lose an implicit type, and are integers if the input had integer ids and all of `labels` still are.
    `side`, if it is known, determines the dtype of an empty result.
    """
    if not (types := get_implicit_types(graph)):
        return _try_cast_to_integers(labels) if graph.integer_ids else labels
    names, label_types = strip_types(labels, types)
    if side is not None:
        label_types.add(graph.conventions["fixed_types"][side])
    integer_types = graph.conventions.get("integer_types", ())
    return _try_cast_to_integers(names) if integer_types and label_types <= {*integer_types} else names


def has_integer_ids(graph: Graph, side: str) -> bool:
    """Return whether the input had integer ids as its `side`: "subject" or "object"."""
    if not get_implicit_types(graph):
        return graph.integer_ids
    return graph.conventions["fixed_types"][side] in graph.conventions.get("integer_types", ())


def format_entity_ids(entity_ids: Array, graph: Graph, side: str | None = None) -> pl.Series:
    """Return `format_entities` of the labels of `entity_ids`, without polars operations for a few ids."""
    text = graph.entities.text
    if not 0 < len(entity_ids) <= _MAX_LOOP_LENGTH:
        return format_entities(text[entity_ids], graph, side)
    names = [text[index] for index in entity_ids.tolist()]
    has_integer_type = graph.integer_ids
    if types := get_implicit_types(graph):
        parts = {label: split_type(label, types) for label in set(names)}
        names = [parts[label][1] for label in names]
        has_integer_type |= {part[0] for part in parts.values()} <= {
            *graph.conventions.get("integer_types", ())
        }
    if not has_integer_type:
        return pl.Series(text.name, names, pl.String)
    if all(map(_SHORT_INTEGER_PATTERN.fullmatch, names)):
        return pl.Series(text.name, list(map(int, names)), pl.Int64)
    return format_entities(text[entity_ids], graph, side)


def gather_labels(labels: pl.Series, ids: Array) -> pl.Series:
    """Return the text `labels[ids]`, with null for each negative id."""
    if len(ids) <= _MAX_LOOP_LENGTH:
        return pl.Series(
            labels.name, [labels[index] if index >= 0 else None for index in ids.tolist()], pl.String
        )
    return labels.gather(pl.Series(np.maximum(ids, 0)).scatter(np.flatnonzero(ids < 0), None))


def format_mixed_entities(labels: pl.Series, graph: Graph) -> pl.Series:
    """As `format_entities`, for a column of both sides. A name that both sides have keeps its type."""
    if types := get_implicit_types(graph):
        names, _ = strip_types(labels, types)
        is_present = [graph.entities.get_ids(f"{type_name}:" + names) >= 0 for type_name in types]
        if (is_shared := np.all(is_present, axis=0)).any():
            return labels.zip_with(pl.Series(is_shared), names)
    return format_entities(labels, graph)


def describe_entity(label: str, graph: Graph) -> str:
    """Return an entity's title, or else its name, for a sentence. A number follows its type: `user 7`."""
    if graph.titles and (title := graph.titles.get_text(graph.entities.get_ids([label]))[0]):
        return title
    type_name, name = split_type(label, get_implicit_types(graph))
    return f"{type_name} {name}" if type_name and name.isdecimal() else name


def _try_cast_to_integers(labels: pl.Series) -> pl.Series:
    integers = labels.cast(pl.Int64, strict=False)
    return integers if integers.cast(pl.String).equals(labels) else labels


def _try_format_few_times(times: list[float], axis: TimeAxis) -> pl.Series | None:
    """Return what `_format_time_array` does, with scalar arithmetic, in the common cases. Else return None.

    The general path would take a fifth of a single query.
    """
    distinct_times = set(times)
    if not all(time.is_integer() and abs(time) < 2**63 for time in distinct_times):
        return None
    if (not axis.calendar and axis.style not in EPOCH_STYLES) or axis.style == "unix":
        return pl.Series("time", list(map(int, times)), pl.Int64)
    if (
        axis.style in EPOCH_STYLES
        or not _JANUARY_1_1000 + DAY <= min(times) <= max(times) < _JANUARY_1_10000 - DAY
    ):
        return None
    if axis.style == DATETIME_UTC:
        return _build_zoned_series([int(time) * 10**6 for time in times], axis.zone)
    offset, *other_offsets = (
        {0.0} if axis.zone == UTC_ZONE else set(get_utc_offsets(np.array(times), axis.zone).tolist())
    )
    if other_offsets:
        return None
    has_time_of_day = any((time + offset) % DAY for time in distinct_times)
    if axis.style in (DATE, DATETIME):
        return _build_temporal_series(
            [int(time + offset) * 10**6 for time in times], axis.style, has_time_of_day
        )
    timestamps = {time: _UNIX_EPOCH + timedelta(seconds=time + offset) for time in distinct_times}
    has_day_of_month = any(timestamp.day > 1 for timestamp in timestamps.values())
    pattern = _insert_offset(_resolve_pattern(axis, has_time_of_day, has_day_of_month), offset, axis.zone)
    is_c_locale = locale.setlocale(locale.LC_TIME) == "C"  # Without a value, it only reads.
    if not (is_c_locale and offset % 60 == 0 and _PORTABLE_PATTERN.fullmatch(pattern)):
        return None
    texts = {time: timestamp.strftime(pattern.replace("%.f", "")) for time, timestamp in timestamps.items()}
    return pl.Series("time", [texts[time] for time in times], pl.String)


def _format_time_array(times: Array, axis: TimeAxis) -> pl.Series:
    is_finite = np.isfinite(times)
    if not is_finite.all():
        formatted = _format_time_array(np.where(is_finite, times, 0.0), axis)
        return formatted.scatter(np.flatnonzero(~is_finite), None)
    if not axis.calendar or axis.style in UNIX_STYLES:
        return _build_number_series(times, axis.style)
    if axis.style == DATETIME_UTC:
        return _build_zoned_series(_to_microseconds(times), axis.zone)
    local_times = to_local_times(times, axis.zone)
    if axis.style in EPOCH_STYLES:
        return _build_number_series(local_times, axis.style)
    has_time_of_day = bool(np.any(local_times % DAY))
    if axis.style in (DATE, DATETIME):
        return _build_temporal_series(_to_microseconds(local_times), axis.style, has_time_of_day)

    # Sorted times repeat, so only the first of each run is formatted.
    is_run_start = mark_run_starts(times)
    return _format_as_text(times[is_run_start], axis, has_time_of_day)[np.cumsum(is_run_start) - 1]


def _format_as_text(times: Array, axis: TimeAxis, has_time_of_day: bool) -> pl.Series:
    def build_timestamps(local_times: Array) -> pl.Series:
        return _build_temporal_series(_to_microseconds(local_times), DATETIME, has_time_of_day)

    if "%s" in axis.style:  # A count of Unix seconds has no zone.
        axis = replace(axis, zone=UTC_ZONE)
    timestamps = build_timestamps(to_local_times(times, axis.zone))
    has_day_of_month = has_day_directive(axis.style or ISO_DATE) or (timestamps.dt.day() > 1).any()
    pattern = _resolve_pattern(axis, has_time_of_day, has_day_of_month)
    if axis.zone == UTC_ZONE or not ZONE_DIRECTIVE.search(pattern):
        return timestamps.dt.to_string(_insert_offset(pattern, 0, axis.zone))

    # A written offset has whole minutes, unlike that of a zone before standard time.
    offsets = 60 * np.round(get_utc_offsets(times, axis.zone) / 60)
    text = pl.Series("time", [None], pl.String).new_from_index(0, len(times))
    for offset in np.unique(offsets):
        indices = np.flatnonzero(offsets == offset)
        offset_pattern = _insert_offset(pattern, offset, axis.zone)
        text.scatter(indices, build_timestamps(times[indices] + offset).dt.to_string(offset_pattern))
    return text


def _to_microseconds(times: Array) -> Array:
    return np.round(times * 1e6).astype(np.int64)


def _build_number_series(times: Array, style: str) -> pl.Series:
    """Return times as plain numbers or as the ticks of an epoch style: integers if all are integral."""
    ticks_per_second, origin = EPOCH_STYLES.get(style, (1.0, 0))
    if origin:  # Spreadsheet day numbers.
        numbers = times / DAY + origin
    elif ticks_per_second > 1:
        numbers = np.round(times * ticks_per_second)
    else:
        numbers = times
    fits_int64 = not (numbers % 1).any() and (np.abs(numbers) < 2.0**63).all()
    return pl.Series("time", numbers.astype(np.int64) if fits_int64 else numbers)


def _build_temporal_series(microseconds: Array | list[int], style: str, has_time_of_day: bool) -> pl.Series:
    """Return local microseconds as a Date or naive Datetime column."""
    timestamps = pl.Series("time", microseconds, pl.Int64).cast(pl.Datetime("us"))
    return timestamps.cast(pl.Date) if style == DATE and not has_time_of_day else timestamps


def _build_zoned_series(microseconds: Array | list[int], zone: str) -> pl.Series:
    """Return Unix microseconds as a Datetime column in `zone`, or in UTC if polars cannot represent that."""
    offset = parse_utc_offset(zone)
    time_zone = UTC_ZONE if offset is not None and offset % 3_600 else zone
    return pl.Series("time", microseconds, pl.Int64).cast(pl.Datetime("us", time_zone))


def _resolve_pattern(axis: TimeAxis, has_time_of_day: bool, has_day_of_month: bool) -> str:
    """Return the strftime pattern of `axis`, extended if it would omit a day, a time of day or its zone."""
    pattern = expand_pattern(axis.style or ISO_DATE)
    if (has_time_of_day or has_day_of_month) and not has_day_directive(pattern):
        pattern = ISO_DATE
    if has_time_of_day and not any(directive in pattern for directive in ("%M", "%T", "%R", "%s")):
        pattern += " %H:%M:%S%.f"
    if has_time_of_day and axis.zone != UTC_ZONE and not ZONE_DIRECTIVE.search(pattern):
        pattern += "%:z"
    return pattern


def _insert_offset(pattern: str, offset: float, zone: str) -> str:
    """Return `pattern` with its zone directive, if it has one, replaced by the text of `offset`."""
    match = ZONE_DIRECTIVE.search(pattern)
    if match is None:
        return pattern
    if zone == UTC_ZONE:
        text = _UTC_BY_DIRECTIVE.get(match[0], match[0])
    else:
        text = format_utc_offset(offset).replace(":", "" if match[0] == "%z" else ":")
    return pattern[: match.start()] + text + pattern[match.end() :]
