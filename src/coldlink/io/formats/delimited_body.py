"""The rows of delimited text, below its header.

polars parses only the regular lines: those that are exactly one well-formed row. Given the whole file,
`pl.read_csv` would silently pad short rows, lose the line numbers, and merge all rows between two unmatched
quotes. So irregular lines are parsed apart, in Python if they have quotes.
"""

import io
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import batched

import numpy as np
import polars as pl

from coldlink.io import limits
from coldlink.io.escaping import unescape_cells
from coldlink.io.formats.dialect import (
    QUOTED_CELL_PATTERN,
    CellSplitter,
)
from coldlink.io.formats.table import ROWS_PER_CHUNK, map_slices
from coldlink.utils.arrays import Array
from coldlink.utils.threads import map_parallel

_BYTES_PER_CHUNK = 16_000_000
_QUOTED_LINES_PER_BATCH = 20_000
_MIN_LINES_FOR_CSV_READER = 10_000
_RAGGED_DTYPES = frozendict(line=pl.UInt32, cell_count=pl.UInt32)


class BodyParser:
    """Parses the lines below the header, once: it releases them as it goes, to limit peak memory.

    Unless `lines` are the last of the text, a record that later lines may continue is left unparsed, in
    `deferred_lines` with the lines after it.
    """

    def __init__(
        self, lines: pl.Series, first_line_number: int, splitter: CellSplitter, width: int, is_last: bool
    ) -> None:
        self.lines = lines
        self.is_last = is_last
        self.deferred_lines = lines.clear()
        self.first_line_number = first_line_number
        self.splitter = splitter
        self.separator = splitter.separator
        self.width = width
        self.has_quotes = bool(lines.str.contains('"', literal=True).any())
        self.separator_pattern = "".join(f"\\x{ord(character):02x}" for character in self.separator)

    def load_columns(self, column_indices: Mapping[str, int]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the `frame` and `ragged_rows` of `LoadedColumns`."""
        is_regular = map_slices(self._mark_regular_lines, self.lines).to_numpy(writable=True)
        is_pending = ~is_regular
        quoted_rows, quoted_ragged_rows = self._parse_quoted_lines(is_regular, is_pending, column_indices)
        byte_count = max(int(self.lines.estimated_size()), 1)
        chunk_size = min(max(_BYTES_PER_CHUNK * len(is_regular) // byte_count, 1), ROWS_PER_CHUNK)
        chunk_starts = range(0, len(is_regular), chunk_size)
        chunks = {start: self.lines[start : start + chunk_size] for start in chunk_starts}
        del self.lines

        def parse_chunk(start: int) -> tuple[pl.DataFrame, pl.DataFrame]:
            lines = chunks.pop(start)
            line_numbers = (
                pl.Series("line", np.arange(len(lines), dtype=np.uint32)) + start + self.first_line_number
            )
            mask = is_regular[start : start + chunk_size]
            rows = self._parse_regular_lines(lines.filter(mask), column_indices).hstack(
                [line_numbers.filter(mask)]
            )
            mask = is_pending[start : start + chunk_size]
            if not mask.any():
                return rows, quoted_ragged_rows.clear()
            other_rows, ragged_rows = self._parse_unquoted_lines(
                lines.filter(mask), line_numbers.filter(mask), column_indices
            )
            return _merge_rows([rows], other_rows), ragged_rows

        results = list(map_parallel(parse_chunk, chunk_starts))
        frame = _merge_rows([rows for rows, _ in results], quoted_rows)
        ragged_rows = _merge_rows([ragged_rows for _, ragged_rows in results], quoted_ragged_rows)
        return pl.DataFrame([unescape_cells(column) for column in frame]), ragged_rows

    def _mark_regular_lines(self, lines: pl.Series) -> pl.Series:
        """Return a mask of the lines that are exactly one well-formed row, and are not blank."""
        separator = self.separator_pattern
        if self.separator == " " or (self.has_quotes and len(self.separator) == 1):
            bare_cell = r'[^"\s]+' if self.separator == " " else f'[^"{separator}]*'
            cell = f"(?:{QUOTED_CELL_PATTERN}|{bare_cell})"
            is_well_formed = lines.str.contains(f"^{cell}(?:{separator}{cell}){{{max(self.width - 1, 0)}}}$")
        else:
            is_well_formed = lines.str.count_matches(self.separator, literal=True) == self.width - 1
            if self.has_quotes:
                is_well_formed &= ~lines.str.contains('"', literal=True)
        has_content = lines.str.contains(f'[^{separator} \t"\xa0]')
        return is_well_formed & has_content

    def _parse_regular_lines(self, lines: pl.Series, column_indices: Mapping[str, int]) -> pl.DataFrame:
        is_splitting_faster = not self.has_quotes and len(lines) < _MIN_LINES_FOR_CSV_READER
        if is_splitting_faster or len(self.separator.encode()) > 1:
            return self._split_cells(lines, column_indices)
        buffer = io.BytesIO()
        buffer.write(self.separator.join(f"field_{i}" for i in range(self.width)).encode() + b"\n")
        lines.to_frame().write_csv(buffer, include_header=False, quote_style="never")
        indices = sorted(set(column_indices.values()))
        cells = pl.read_csv(buffer.getvalue(), columns=indices, separator=self.separator, infer_schema=False)
        cells = cells if self.has_quotes else cells.fill_null("")
        return pl.DataFrame({name: cells[f"field_{index}"] for name, index in column_indices.items()})

    def _split_cells(self, lines: pl.Series, column_indices: Mapping[str, int]) -> pl.DataFrame:
        cells = lines.str.split_exact(self.separator, max(column_indices.values())).struct.unnest()
        return pl.DataFrame({name: cells.to_series(index) for name, index in column_indices.items()})

    def _parse_unquoted_lines(
        self, lines: pl.Series, line_numbers: pl.Series, column_indices: Mapping[str, int]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the `frame` and `ragged_rows` of irregular lines without quotes, omitting the blank ones."""
        separator = self.separator_pattern
        has_content = lines.str.contains(rf"[^{separator}\s]")
        lines, line_numbers = lines.filter(has_content), line_numbers.filter(has_content)
        if self.separator == " ":
            lines = lines.str.strip_chars().str.replace_all(r"\s+", " ")
        cell_counts = lines.str.count_matches(self.separator, literal=True) + 1
        # Surplus cells are accepted if they are empty, as after a trailing separator.
        trimmed_lines = lines.str.strip_chars_end(f"{self.separator} \t\xa0")
        has_surplus = trimmed_lines.str.count_matches(self.separator, literal=True) >= self.width
        is_ragged = (cell_counts < self.width) | has_surplus
        rows = self._split_cells(lines.filter(~is_ragged), column_indices).select(pl.all().str.strip_chars())
        ragged_rows = pl.DataFrame({"line": line_numbers, "cell_count": cell_counts}).filter(is_ragged)
        return rows.hstack([line_numbers.filter(~is_ragged)]), ragged_rows

    def _parse_quoted_lines(
        self, is_regular: Array, is_pending: Array, column_indices: Mapping[str, int]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the `frame` and `ragged_rows` of irregular lines with quotes, omitting the blank ones.

        Clears both masks for those lines, and for the continuation lines of multiline cells.
        """
        schema = dict.fromkeys(column_indices, pl.String) | {"line": pl.UInt32}
        frames = [pl.DataFrame(schema=schema)]
        ragged_frames = [pl.DataFrame(schema=dict(_RAGGED_DTYPES))]
        if not self.has_quotes or not is_pending.any():
            return frames[0], ragged_frames[0]
        indices = np.flatnonzero(is_pending)
        quote_counts = self.lines.filter(is_pending).str.count_matches('"', literal=True).to_numpy()
        odd_indices = indices[quote_counts % 2 == 1]
        next_index, stop = 0, self._find_first_deferred_line(odd_indices)
        quoted_indices = indices[(quote_counts > 0) & (indices < stop)]
        for batch in batched(map(int, quoted_indices), _QUOTED_LINES_PER_BATCH, strict=False):
            rows = []
            ragged_rows = []
            for index in batch:
                if index < next_index:
                    continue
                cells, next_index = self._parse_record(index, odd_indices, column_indices.values())
                is_regular[index:next_index] = is_pending[index:next_index] = False
                line_number = self.first_line_number + index
                if len(cells) >= self.width and any(cells) and not any(cells[self.width :]):
                    rows.append([*(cells[column] for column in column_indices.values()), line_number])
                elif any(cells):
                    ragged_rows.append((line_number, len(cells)))
            frames.append(pl.DataFrame(rows, schema, orient="row"))
            ragged_frames.append(pl.DataFrame(ragged_rows, dict(_RAGGED_DTYPES), orient="row"))
        stop = max(stop, next_index)
        self.deferred_lines = self.lines[stop:]
        is_regular[stop:] = is_pending[stop:] = False
        return pl.concat(frames), pl.concat(ragged_frames)

    def _find_first_deferred_line(self, odd_indices: Array) -> int:
        """Return the index of a line whose open quote later lines may close, or else the number of lines."""
        if self.is_last or not len(odd_indices):
            return len(self.lines)
        index = int(odd_indices[-1])
        return len(self.lines) if _exceeds_line_limit(self.lines[index:]) else index

    def _parse_record(
        self, index: int, odd_indices: Array, used_columns: Collection[int]
    ) -> tuple[list[str], int]:
        """Return the cells of the record that starts on line `index`, and the index of the line after it.

        `odd_indices` are the lines with an odd number of quotes.
        """
        text = self.lines[index]
        cells = self.splitter.split_line(text)
        has_open_quote = text.count('"') % 2 == 1 and any(cell.startswith('"') for cell in cells)
        if not has_open_quote or index == odd_indices[-1]:
            return cells, index + 1
        last_index = int(odd_indices[odd_indices.searchsorted(index, "right")])
        record_lines = self.lines[index : last_index + 1]
        if _exceeds_line_limit(record_lines):
            return cells, index + 1
        text = record_lines.str.join("\n").item()
        joined_cells = self.splitter.split_line(text)
        if len(joined_cells) != self.width or "\n" in re.sub(QUOTED_CELL_PATTERN, "", text):
            return cells, index + 1
        # Two complete rows may each have an unmatched quote. That is likelier than a label that spans them,
        # and than a tab in any cell; but an ignored column holds free text, which follows RFC 4180.
        are_complete_rows = len(cells) == len(self.splitter.split_line(self.lines[last_index])) == self.width
        spans_label = any("\n" in joined_cells[column] for column in used_columns)
        if are_complete_rows and (spans_label or self.separator == "\t"):
            return cells, index + 1
        return joined_cells, last_index + 1


def _exceeds_line_limit(lines: pl.Series) -> bool:
    return lines.str.len_bytes().cast(pl.Int64).sum() > limits.MAX_LINE_BYTES


def _merge_rows(frames: Sequence[pl.DataFrame], other_rows: pl.DataFrame) -> pl.DataFrame:
    """Return the consecutive `frames` with `other_rows` inserted, in the order of their lines."""
    frame = pl.concat([*frames, other_rows], rechunk=False)
    return frame.sort("line") if 0 < len(other_rows) < len(frame) else frame
