"""The rows of long delimited text, parsed a batch at a time so that its lines are never all in memory."""

from collections.abc import Iterator, Mapping

import polars as pl

from coldlink.io.formats.delimited_body import BodyParser
from coldlink.io.formats.dialect import CellSplitter
from coldlink.io.formats.table import LoadedColumns, is_repetitive
from coldlink.io.formats.text import TextLines
from coldlink.utils.threads import map_parallel

# Numba takes 0.3 s to import, and a short table does not need it.
lazy from coldlink.io.formats.text_encoder import TextEncoder

_LABEL_COLUMNS = ("subject", "relation", "object")


class BatchParser:
    """Parses the lines below the header, once, with the results that one `BodyParser` of them all gives."""

    def __init__(self, lines: TextLines, body_start: int, splitter: CellSplitter, width: int) -> None:
        self.lines = lines
        self.body_start = body_start
        self.splitter = splitter
        self.width = width

    def load_columns(self, column_indices: Mapping[str, int]) -> LoadedColumns:
        return self._load_batches(column_indices, is_encoding=False)

    def load_encoded_columns(self, column_indices: Mapping[str, int]) -> LoadedColumns:
        return self._load_batches(column_indices, is_encoding=True)

    def _load_batches(self, column_indices: Mapping[str, int], is_encoding: bool) -> LoadedColumns:
        encoders: dict[str, TextEncoder] = {}

        def keep_cells(cells: pl.Series) -> int:
            """Return the number of bytes that are retained for `cells`."""
            encoder = encoders.get(cells.name)
            return encoder.append_cells(cells) if encoder else int(cells.estimated_size())

        frames: list[pl.DataFrame] = []
        ragged_frames = []
        kept_bytes = 0
        for frame, ragged_rows in self._iter_batches(column_indices):
            if is_encoding and not frames:
                encoders = {cells.name: TextEncoder() for cells in frame if _is_worth_encoding(cells)}
            columns = frame.drop("line").get_columns()
            byte_count = sum((map_parallel if encoders else map)(keep_cells, columns))
            if frames:  # The text of the first batch has been counted in full.
                self.lines.reserve_bytes(byte_count)
            kept_bytes += byte_count
            frames.append(frame.drop(encoders))
            ragged_frames.append(ragged_rows)
        frame = pl.concat(frames, rechunk=False)
        if encoders:
            columns = list(
                map_parallel(lambda name: encoders.pop(name).build_column().alias(name), list(encoders))
            )
            frame = frame.hstack(columns).select(*column_indices, "line")
        return LoadedColumns(frame, pl.concat(ragged_frames), kept_bytes)

    def _iter_batches(self, column_indices: Mapping[str, int]) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        lines, line_number = self.lines.read_batch()[self.body_start :], self.body_start + 1
        while True:
            is_last = self.lines.is_exhausted
            parser = BodyParser(lines, line_number, self.splitter, self.width, is_last)
            line_number += len(lines)
            del lines  # The parser releases them as it goes.
            yield parser.load_columns(column_indices)
            if is_last:
                return
            line_number -= len(parser.deferred_lines)
            lines = pl.concat([parser.deferred_lines, self.lines.read_batch()], rechunk=False)


def _is_worth_encoding(cells: pl.Series) -> bool:
    return cells.name in _LABEL_COLUMNS or (cells.name == "time" and is_repetitive(cells))
