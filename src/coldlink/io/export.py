"""Writing tables as CSV, TSV, JSON, Parquet or xlsx.

A table is passed as one or more *chunks*: frames with the same columns, of which one is in memory at a time.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import TimeAxis
from coldlink.io.escaping import escape_cells, escape_json_text
from coldlink.utils.filesystem import StrPath
from coldlink.utils.text import format_list
lazy from coldlink.io.workbook import write_workbook

type Chunks = pl.DataFrame | Iterable[pl.DataFrame]
"""A whole table, or at least one chunk."""

type TableWriter = Callable[[Chunks, Path], None]
"""A function that writes a table to the temporary path of `write_atomically`."""

# It bounds the size of the serialized text that is in memory at one time.
_ROWS_PER_CHUNK = 100_000


def get_table_writer(path: StrPath, axis: TimeAxis | None = None) -> TableWriter:
    """Return the writer for the extension of `path`. With `axis`, a workbook's times become dates.

    Raises:
        ColdlinkError: No writer has that extension.
    """
    writers: dict[str, TableWriter] = {
        ".csv": partial(_write_text, iter_csv_chunks),
        ".tsv": write_tsv,
        ".parquet": _write_parquet,
        ".json": partial(_write_text, iter_json_chunks),
        ".jsonl": partial(_write_text, _iter_json_lines),
        ".ndjson": partial(_write_text, _iter_json_lines),
        ".xlsx": lambda table, target: write_workbook({"table": iter_frames(table)}, target, axis),
    }
    suffix = Path(path).suffix.lower()
    if suffix not in writers:
        raise ColdlinkError(f"Cannot write {path}: use one of the extensions {format_list([*writers])}.")
    return writers[suffix]


def iter_frames(table: Chunks) -> Iterator[pl.DataFrame]:
    """Yield the chunks of `table`. A frame is its own only chunk."""
    return iter([table] if isinstance(table, pl.DataFrame) else table)


def iter_csv_chunks(table: Chunks, separator: str = ",", escape_formulas: bool = True) -> Iterator[str]:
    """Yield `table` as CSV text in chunks, the first with the header.

    Nested cells become JSON, and text is escaped by `escape_cells`, which reading undoes.
    """
    for index, frame in enumerate(_iter_slices(table)):
        columns = [_sanitize_column(column, escape_formulas) for column in frame]
        yield pl.DataFrame(columns).write_csv(include_header=index == 0, separator=separator)


def iter_json_chunks(table: Chunks) -> Iterator[str]:
    """Yield `table` in chunks, as the text of one JSON array of row objects."""
    prefix = "["
    for frame in _iter_slices(table):
        if len(frame):
            yield prefix + escape_json_text(frame.write_json()[1:-1])  # Without the slice's own brackets.
            prefix = ","
    yield "[]\n" if prefix == "[" else "]\n"


def write_tsv(table: Chunks, path: Path) -> None:
    """Write `table` for another program, escaping only control characters and what reading would unescape."""
    _write_text(partial(iter_csv_chunks, separator="\t", escape_formulas=False), table, path)


def _iter_json_lines(table: Chunks) -> Iterator[str]:
    return (escape_json_text(frame.write_ndjson()) for frame in _iter_slices(table))


def _iter_slices(table: Chunks) -> Iterator[pl.DataFrame]:
    """Yield slices of at most `_ROWS_PER_CHUNK` rows. An empty chunk has one, which supplies the header."""
    for frame in iter_frames(table):
        for start in range(0, max(len(frame), 1), _ROWS_PER_CHUNK):
            yield frame[start : start + _ROWS_PER_CHUNK]


def _write_text(serialize: Callable[[Chunks], Iterator[str]], table: Chunks, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(serialize(table))


def _write_parquet(table: Chunks, path: Path) -> None:
    """Write a file for each chunk, and merge them. A column whose type differs gets their supertype."""
    part_paths: list[Path] = []
    for frame in iter_frames(table):
        part_paths.append(path.with_name(f"part-{len(part_paths)}"))
        frame.write_parquet(part_paths[-1])
    if len(part_paths) == 1:
        part_paths[0].replace(path)
    else:
        parts = [pl.scan_parquet(part_path, glob=False, hive_partitioning=False) for part_path in part_paths]
        pl.concat(parts, how="vertical_relaxed").sink_parquet(path)


def _sanitize_column(column: pl.Series, escape_formulas: bool) -> pl.Series:
    if column.dtype.is_nested():
        column = _encode_json(column)
    return escape_cells(column, escape_formulas) if column.dtype == pl.String else column


def _encode_json(column: pl.Series) -> pl.Series:
    # polars encodes only structs, so each cell is wrapped in one, and the wrapper's text is stripped.
    wrapped = column.to_frame("v").to_struct().struct.json_encode()
    return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").alias(column.name)
