"""What all formats share: the lazily loaded `Table`, the validation of its rows, and header detection."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from string.templatelib import Template
from typing import NamedTuple

import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph.encoded_text import is_encoded, map_dictionary
from coldlink.utils.messages import Message, Parameter
from coldlink.utils.text import quote_value
from coldlink.utils.threads import map_parallel

SAMPLE_ROWS = 100
"""The number of leading rows from which the separator and the header are detected."""

ROWS_PER_CHUNK = 200_000
"""The number of rows that one thread processes at a time."""

_TIME_LIKE_PATTERN = re.compile(r"^[-+]?\d|\d{4}")
# The typed headers of RecBole (`user_id:token`) and of Neo4j (`since:datetime`, `person:START_ID(Person)`).
_ANNOTATION_PATTERN = re.compile(
    r"^[^:]*:(?P<role>(?:START|END)_ID|TYPE|LABEL|(?<=^:)ID)(?:\(\w+\))?$"
    r"|^(?P<name>[^:]+):(?:(?:token|float)(?:_seq)?|int|long|double|boolean|string|(?:local)?(?:date|time)+"
    r"|ID(?:\(\w+\))?)(?:\[\]|\{.*\})?$"
)
# A subject, an object and a time.
_MIN_FACT_CELLS = 3
_REPETITION_SAMPLE_SIZE = 50_000


class LoadedColumns(NamedTuple):
    frame: pl.DataFrame
    """The requested columns, and each row's number as `line`."""
    ragged_rows: pl.DataFrame | None = None
    """The `line` and `cell_count` of each row with too few or too many cells. `frame` omits them."""
    byte_count: int | None = None
    """The size of the cells, if `frame` does not show it."""


type ColumnLoader = Callable[[Mapping[str, int]], LoadedColumns]
"""Takes a mapping from new column name to column index, and loads those columns."""


@dataclass(frozen=True)
class Table:
    """A table whose columns are known, but not loaded yet."""

    name: str
    header: list[str] | None
    sample_row: list[str]
    """One of the first data rows as text, with a cell for every column."""
    load_columns: ColumnLoader
    """May be called only once."""
    row_unit: str = "line"
    """What the row numbers count, for messages."""
    is_positional: bool = False
    """Whether the rows are Python tuples, whose cell order is documented and so needs no check."""
    sample_rows: Sequence[Sequence[str]] = ()
    """The first data rows of a text table."""
    load_encoded_columns: ColumnLoader | None = None
    """For a long table, an alternative to `load_columns` that gives `subject`, `relation`, `object` and
    possibly `time` as `graph.encoded_text`."""

    def get_column_name(self, index: int) -> str:
        """Return a column's header cell, or `column N`, counted from 1, if it has none."""
        return (self.header and self.header[index]) or f"column {index + 1}"

    def get_column_names(self) -> list[str]:
        return [self.get_column_name(index) for index in range(len(self.sample_row))]


def make_frame_loader(frame: pl.DataFrame, row_numbers: pl.Series) -> ColumnLoader:
    """Return the `Table.load_columns` of a frame that is already in memory."""

    def load_columns(column_indices: Mapping[str, int]) -> LoadedColumns:
        columns = {name: convert_decimals(frame.to_series(index)) for name, index in column_indices.items()}
        return LoadedColumns(pl.DataFrame(columns | {"line": row_numbers}))

    return load_columns


def convert_decimals(column: pl.Series) -> pl.Series:
    """Return a decimal column as integers if all values are such, or else as text without trailing zeros."""
    if not isinstance(column.dtype, pl.Decimal):
        return column
    text = column.cast(pl.String)
    if column.dtype.scale:
        text = text.str.strip_chars_end("0").str.strip_suffix(".")
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == text.null_count() else text


@dataclass
class ValidatedRows:
    """The rows of a table during validation. An invalid row raises an error, or is skipped and counted."""

    table: Table
    frame: pl.DataFrame
    skip_bad_rows: bool | None
    """None if the caller has no such option, so that errors do not suggest it."""
    skipped: Counter[str] = field(default_factory=Counter)
    """The number of skipped rows, by reason."""

    @classmethod
    def from_table(
        cls, table: Table, column_indices: Mapping[str, int], skip_bad_rows: bool | None
    ) -> ValidatedRows:
        """Load the columns, and reject the rows that have too few or too many cells."""
        frame, ragged_rows, _ = table.load_columns(column_indices)
        rows = cls(table, frame, skip_bad_rows)
        if ragged_rows is not None and len(ragged_rows):
            width = len(table.sample_row)
            reasons = {True: "too few cells", False: "too many cells"}
            row_number, cell_count = ragged_rows.row(0)
            problem = t"{reasons[cell_count < width]}: {cell_count}, where the table has {width}"
            rows._raise_unless_skipping(row_number, problem)
            is_short = ragged_rows["cell_count"] < width
            for value in is_short.unique(maintain_order=True):
                rows.skipped[reasons[value]] += int((is_short == value).sum())
        return rows

    def reject_rows(
        self,
        is_invalid: pl.Series,
        reason: str,
        column: str | None = None,
        hint: str | Template | Message = "",
    ) -> None:
        """Raise `ColdlinkError` for the first invalid row, or skip them all if `skip_bad_rows` is set.

        The message is `reason`, then the row's value in `column`, then `hint`.
        """
        if is_invalid.any():
            index = is_invalid.arg_true()[0]
            value = f" {quote_value(self.frame[column][index])}" if column else ""
            self._raise_unless_skipping(self.frame["line"][index], t"{reason}{value}{hint}")
            self.skip_rows(is_invalid, reason)

    def skip_rows(self, is_skipped: pl.Series, reason: str) -> None:
        """Remove and count rows, whether or not `skip_bad_rows` is set."""
        if is_skipped.any():
            self.skipped[reason] += int(is_skipped.sum())
            self.frame = self.frame.filter(~is_skipped.fill_null(False))

    def set_column(self, name: str, values: pl.Series) -> None:
        self.frame = self.frame.with_columns(values.alias(name))

    def format_location(self, index: int) -> str:
        """Return where row `index` of `frame` is in the source, such as `facts.csv, line 8`."""
        return self._format_row_number(self.frame["line"][index])

    def _format_row_number(self, row_number: int) -> str:
        return f"{self.table.name}, {self.table.row_unit} {row_number:,}"

    def _raise_unless_skipping(self, row_number: int, problem: Template) -> None:
        if self.skip_bad_rows:
            return
        message = t"{self._format_row_number(row_number)}: {problem}."
        if self.skip_bad_rows is not None:
            message += t" Correct it, or leave such rows out with {Parameter('skip_bad_rows', True)}."
        raise ColdlinkError(message)


def map_slices(function: Callable[[pl.Series], pl.Series], column: pl.Series) -> pl.Series:
    """Apply an elementwise `function` to `column`, in parallel chunks if it is long."""
    if is_encoded(column):
        return map_dictionary(partial(map_slices, function), column)
    if len(column) <= ROWS_PER_CHUNK:
        return function(column)
    chunks = [column[start : start + ROWS_PER_CHUNK] for start in range(0, len(column), ROWS_PER_CHUNK)]
    return pl.concat(map_parallel(function, chunks), rechunk=False)


def is_repetitive(cells: pl.Series) -> bool:
    """Return whether `cells` are many, and under half of the last ones are distinct."""
    sample_size = _REPETITION_SAMPLE_SIZE
    return len(cells) > sample_size and 2 * cells.tail(sample_size).n_unique() < sample_size


@dataclass(frozen=True)
class HeaderDetector:
    """Distinguishes the header of one type of table from a title above it, and from a data row."""

    names: frozenset[str]
    """The normalized column names that this type of table may have."""
    certain_names: frozenset[str]
    """Those of `names` that are role names, or that the user specified."""
    has_times: bool = False
    """Whether every data row contains a time."""
    paired: bool = False
    """Whether the table lists pairs, such as entity and concept."""
    weak_names: frozenset[str] = frozenset()
    """Names that are also common labels. They count only in a first row that consists of names."""

    def count_names(self, row: Iterable[str]) -> int:
        """Return the number of distinct known column names in `row`."""
        return len(self.names.intersection(map(normalize_column_name, row)))

    def find_header(self, rows: Sequence[Sequence[str]]) -> int | None:
        """Return the index of the header among the first `rows` of a table, or None if it has none.

        One known name is not enough evidence: an entity may be called Target, and a concept Actor.
        """
        cell_counts = [0 if is_comment(row) else sum(map(bool, row)) for row in rows]
        modal_count = max(find_mode([count for count in cell_counts if count]), 1)
        # A title has fewer non-empty cells than the rows of the table.
        first_full_index = next((i for i, count in enumerate(cell_counts) if count >= modal_count), len(rows))
        fallback_index = None
        for index, row in enumerate(rows):
            cells = set(map(normalize_column_name, row)) if cell_counts[index] else set()
            name_count = len(cells & self.names)
            has_certain_name = bool(cells & self.certain_names)
            has_time = any(map(is_time_like, row))
            if name_count >= 3:
                return index
            if has_time:
                if cell_counts[index] >= max(modal_count, _MIN_FACT_CELLS):
                    break  # This is a data row, so no header follows.
            elif name_count == 2 and (has_certain_name or index <= first_full_index):
                return index
            elif index == first_full_index:
                has_only_names = name_count + len(cells & self.weak_names - self.names) == len(row)
                if has_certain_name or self.has_times or has_only_names:
                    fallback_index = index
        return fallback_index


def normalize_column_name(name: str) -> str:
    """Return `name` in lower case without spaces, punctuation or a type annotation, if any text remains."""
    if ":" in name:
        name = _ANNOTATION_PATTERN.sub(lambda match: match["role"] or match["name"], name)
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def is_time_like(cell: str) -> bool:
    """Return whether `cell` starts with a number or contains four consecutive digits."""
    return bool(_TIME_LIKE_PATTERN.search(cell))


def is_comment(row: Sequence[str]) -> bool:
    """Return whether `row` is a comment, as at the top of an edge list. A fact about `#tag` is not."""
    return bool(row) and row[0].partition(" ")[0] in ("#", "%")


def select_sample_row(rows: Sequence[Sequence[str]], width: int) -> list[str]:
    """Return the row of `width` cells that has the fewest empty ones."""
    complete_rows = (row for row in rows if len(row) == width)
    return list(max(complete_rows, key=lambda row: sum(map(bool, row)), default=[""] * width))


def find_mode(values: Sequence[int]) -> int:
    """Return the most frequent value: the largest in a tie, and 0 if there is none."""
    frequencies = Counter(values)
    return max(frequencies, key=lambda value: (frequencies[value], value), default=0)
