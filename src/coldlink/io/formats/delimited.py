"""Delimited text, such as CSV and TSV: the detection of its header and width."""

import re
from collections.abc import Sequence
from dataclasses import replace

from coldlink.exceptions import ColdlinkError
from coldlink.io import limits
from coldlink.io.formats.delimited_batches import BatchParser
from coldlink.io.formats.dialect import CellSplitter, detect_separator, join_multiline_cells
from coldlink.io.formats.table import (
    SAMPLE_ROWS,
    HeaderDetector,
    Table,
    find_mode,
    is_comment,
    select_sample_row,
)
from coldlink.io.formats.text import TextLines

# Excel reads and writes a first line such as `sep=;`.
_SEPARATOR_HINT_PATTERN = "sep=[ -~\t]"
_NUMBER_PATTERN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan"
_LIST_NAME_PATTERN = "feat|list|embedding|vector"
_MAX_SAMPLE_CELL_LENGTH = 10_000


def open_delimited(
    lines: TextLines, name: str, separator: str | None, header_detector: HeaderDetector
) -> Table:
    """Return the table in `lines`. The header, and `separator` if it is None, are detected."""
    assert lines.head is not None
    is_long = len(lines.head) >= limits.MIN_ROWS_TO_ENCODE or not lines.is_exhausted
    sample_lines = join_multiline_cells(lines.head.head(SAMPLE_ROWS).to_list())
    if sample_lines and re.fullmatch(_SEPARATOR_HINT_PATTERN, sample_lines[0]):
        separator = separator or sample_lines[0][-1]
        sample_lines[0] = "#"  # A comment, so that the other lines keep their numbers.
    splitter = CellSplitter(separator or detect_separator(sample_lines, header_detector))
    rows = [[cell[:_MAX_SAMPLE_CELL_LENGTH] for cell in splitter.split_line(line)] for line in sample_lines]

    header_index = header_detector.find_header(rows)
    if header_index is None:
        body_start = next((i for i, row in enumerate(rows) if any(row) and not is_comment(row)), len(rows))
        width = find_mode([len(row) for row in rows[body_start:] if any(row)])
        header = _find_commented_header(sample_lines[:body_start], splitter, width, header_detector)
    else:
        body_start = header_index + 1 + sample_lines[header_index].count("\n")
        header = _extend_header(rows[header_index], rows[body_start:])
        width = len(header)
    if width > limits.MAX_COLUMNS:
        raise ColdlinkError(f"{name} has more columns than the limit of {limits.MAX_COLUMNS:,}.")

    parser = BatchParser(lines, body_start, splitter, width)
    sample_rows = [row for row in rows[body_start:] if len(row) == width]
    sample_row = select_sample_row(sample_rows, width)
    table = Table(name, header, sample_row, parser.load_columns, sample_rows=sample_rows)
    return replace(table, load_encoded_columns=parser.load_encoded_columns) if is_long else table


def _find_commented_header(
    comments: Sequence[str], splitter: CellSplitter, width: int, header_detector: HeaderDetector
) -> list[str] | None:
    """Return the cells of the last of `comments` that names `width` columns, as `# src,dst,time` does."""
    # Three columns of facts have a default order, which a partly known header would only obscure.
    min_name_count = width if width <= 3 else 2
    for comment in reversed(comments):
        text = re.sub(r"(?i)^[#%\s]*(?:(?:columns|fields|format): )?", "", comment)
        for cells in (splitter.split_line(text), re.split(r"[,;\s]+", text.strip(), maxsplit=width)):
            if len(cells) == width and header_detector.count_names(cells) >= max(min_name_count, 2):
                return cells
    return None


def _extend_header(header: list[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Return `header`, with unnamed columns added if its last name stands for several numbers in each row."""
    rows = [row for row in rows if any(row)]
    width = find_mode([len(row) for row in rows])
    surplus_count = width - len(header)
    # One surplus cell may also be a row name, or part of a number with a decimal comma.
    if surplus_count < (1 if re.search(_LIST_NAME_PATTERN, header[-1].lower()) else 2):
        return header
    tail_cells = (cell for row in rows if len(row) == width for cell in row[len(header) - 1 :])
    is_numeric = all(re.fullmatch(_NUMBER_PATTERN, cell) for cell in tail_cells)
    return header + [""] * surplus_count if is_numeric else header
