"""The check that the values of a table without a header support the default order of its columns."""

import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph.encoded_text import decode_column, list_distinct
from coldlink.io.formats.table import ValidatedRows
from coldlink.io.parsing.time_roles import DATE_PATTERN, MIN_UNIX_TIME, NO_TIME_HINT
from coldlink.utils.messages import Parameter

_MIN_YEAR = 1500
_MAX_YEAR = 2200
# More rows with one number, such as a weight of 1, are no evidence of step numbers.
_MAX_CONSTANT_ROWS = 10
# The formats of cells are judged on this many rows, spread over the table.
_MAX_SAMPLE_ROWS = 10_000


def check_column_order(rows: ValidatedRows, has_relation_column: bool) -> None:
    """Raise `ColdlinkError` if the columns have another usual reading than the default one."""
    frame = rows.frame
    if frame.is_empty():
        return
    sample = frame.gather_every(len(frame) // _MAX_SAMPLE_ROWS + 1)
    sample = sample.with_columns(map(decode_column, sample))
    prefix = f"{rows.table.name} has no header, and"
    roles = ["subject", "relation", "object"] if has_relation_column else ["subject", "object"]
    times = _try_parse_numbers(sample["time"])
    has_steps = times is not None and not _are_calendar_numbers(times)
    for index, role in enumerate(roles):
        if has_steps and sample[role].str.contains(f"^(?:{DATE_PATTERN})").all():
            order = ["subject", "object"]
            order.insert(index, "time")
            raise ColdlinkError(
                t"{prefix} column {index + 1} contains dates. List each column's role, as in "
                t"{Parameter('columns', ','.join(order))}."
            )
    if not has_relation_column:
        if has_steps and times is not None and not _are_ascending(times):
            raise ColdlinkError(
                t"{prefix} no column is plainly a time: column 3 may also contain ids or weights. If it "
                t"contains times, pass {Parameter('columns', 'subject,object,time')}. {NO_TIME_HINT}"
            )
    elif problem := _find_relation_problem(frame, sample):
        raise ColdlinkError(
            t"{prefix} {problem}. List each column's role, as in "
            t"{Parameter('columns', 'subject,object,_,time')} or "
            t"{Parameter('columns', 'subject,relation,object,time')}."
        )


def _find_relation_problem(frame: pl.DataFrame, sample: pl.DataFrame) -> str | None:
    """Return the evidence for a table such as `source,target,weight,time`, or None if there is none."""
    relations, objects = list_distinct(frame["relation"]), list_distinct(frame["object"])
    if len(relations) > len(objects):
        return (
            f"column 2 has more distinct values ({len(relations):,}) than column 3 ({len(objects):,}), "
            "which is unusual for a relation"
        )
    if (numbers := _try_parse_numbers(sample["object"])) is not None:
        has_text_subjects = _try_parse_numbers(sample["subject"]) is None
        has_relation_ids = sample["relation"].str.contains(r"\d").all()
        times = _try_parse_numbers(sample["time"])
        # Benchmarks with relation ids have step numbers or dates, and weighted edge lists have Unix times.
        has_unix_times = times is not None and (times >= MIN_UNIX_TIME).all()
        has_amounts = ((numbers < 0) | (numbers % 1 != 0)).any()
        if has_amounts or (has_relation_ids and (has_text_subjects or has_unix_times)):
            return "column 3 may contain amounts rather than entities"
    if sample["relation"].is_in(sample["subject"].implode()).any():
        subjects = list_distinct(frame["subject"])
        if _compute_jaccard_index(subjects, relations) > _compute_jaccard_index(subjects, objects):
            return "column 1 shares more values with column 2 than with column 3"
    return None


def _try_parse_numbers(cells: pl.Series) -> pl.Series | None:
    """Return the non-empty `cells` as floats, or None unless most of them are numbers."""
    if cells.dtype == pl.String:
        cells = cells.str.strip_chars()
    elif not cells.dtype.is_numeric():
        return None
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls()
    return numbers if 2 * len(numbers) > len(cells) else None


def _are_calendar_numbers(numbers: pl.Series) -> bool:
    """Return whether most `numbers` are Unix times, or all are years, `YYYYMM` or `YYYYMMDD`."""
    return 2 * (numbers >= MIN_UNIX_TIME).sum() > len(numbers) or any(
        (numbers // scale).is_between(_MIN_YEAR, _MAX_YEAR).all() for scale in (1, 100, 10_000)
    )


def _are_ascending(numbers: pl.Series) -> bool:
    return numbers.is_sorted() and (len(numbers) <= _MAX_CONSTANT_ROWS or numbers[0] < numbers[-1])


def _compute_jaccard_index(first: pl.Series, second: pl.Series) -> float:
    """Return the overlap of two columns of distinct values."""
    shared_count = int(second.is_in(first.implode()).sum())
    return shared_count / (len(first) + len(second) - shared_count)
