"""Selection of the reader for a source: by Python type, and for a file by its first bytes and its suffix."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeIs

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.io import limits
from coldlink.io.formats.compression import DECOMPRESSION_ERRORS, open_decompressed
from coldlink.io.formats.databases import (
    SQLITE_SIGNATURE,
    is_sqlite_file,
    is_uri,
    open_postgresql,
    open_sqlite,
)
from coldlink.io.formats.dataframes import is_frame, open_frame, open_mapping, open_records
from coldlink.io.formats.delimited import open_delimited
from coldlink.io.formats.excel import WORKBOOK_SIGNATURES, open_workbook
from coldlink.io.formats.json import open_json
from coldlink.io.formats.json_lines import is_json_lines, open_json_lines
from coldlink.io.formats.parquet import PARQUET_SIGNATURE, open_parquet
from coldlink.io.formats.partitions import add_partition_columns, is_partition_directory
from coldlink.io.formats.paths import expand_path
from coldlink.io.formats.table import ColumnLoader, HeaderDetector, LoadedColumns, Table
from coldlink.io.formats.text import TextLines, read_lines
from coldlink.io.limits import SizeBudget, SizeLimitError
from coldlink.io.options import ReadOptions, TableSource
from coldlink.io.serialization import is_model_file
from coldlink.utils.filesystem import StrPath
from coldlink.utils.text import get_first_line
from coldlink.utils.threads import get_thread_count, map_parallel

_PARQUET_SUFFIXES = (".parquet", ".pq")
_JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
# The files that are read ahead, two for each thread, together take at most a quarter of the size limit.
_PREFETCH_SHARES_PER_THREAD = 8


def is_path(source: object) -> TypeIs[StrPath]:
    return isinstance(source, str | os.PathLike)


def has_database(source: object) -> bool:
    """Return whether `source` is a database URI or a SQLite file, or is a list that contains one."""
    if isinstance(source, list | tuple):
        return any(has_database(item) for item in source if is_path(item))
    return is_uri(source) or (is_path(source) and any(map(is_sqlite_file, expand_path(source))))


def open_tables(
    source: TableSource,
    default_name: str,
    header_detector: HeaderDetector,
    options: ReadOptions,
    is_streamed: bool = False,
) -> Iterator[Table]:
    """Yield each table of `source`. Messages call a table that has no file name `default_name`.

    With `is_streamed`, long delimited text is read as its columns are loaded, which must be before the next
    table is requested.
    """
    if is_uri(source):
        yield open_postgresql(source, options.query, SizeBudget())
    elif is_path(source):
        yield from _open_paths([source], header_detector, options, is_streamed)
    elif is_frame(source):
        yield open_frame(source, default_name)
    elif isinstance(source, Mapping):
        yield open_mapping(source, default_name, header_detector)
    elif isinstance(source, Iterable) and not isinstance(source, bytes | io.IOBase):
        items: list[Any] = source.tolist() if isinstance(source, np.ndarray) else list(source)
        if items and all(is_path(item) and not is_uri(item) for item in items):
            yield from _open_paths(items, header_detector, options, is_streamed)
        elif items and (is_path(items[0]) or is_frame(items[0])):
            for item in items:
                yield from open_tables(item, default_name, header_detector, options, is_streamed)
        else:
            yield open_records(items, default_name)
    else:
        raise ColdlinkError(
            f"{default_name} must be a path, a data frame or a list of tuples, not {type(source).__name__}."
        )


def _open_paths(
    patterns: Iterable[StrPath], header_detector: HeaderDetector, options: ReadOptions, is_streamed: bool
) -> Iterator[Table]:
    """Yield the tables of files, directories and globs in order.

    Small files are read ahead in parallel, each within a share of the size limit. Any other file is read
    in its turn, within what the columns loaded from the earlier ones have left.
    """
    paths = [path for pattern in patterns for path in expand_path(pattern)]
    budget = SizeBudget()
    share_bytes = budget.max_bytes // (_PREFETCH_SHARES_PER_THREAD * get_thread_count())
    if is_streamed:
        share_bytes = min(share_bytes, limits.UNSTREAMED_BYTES)

    def prefetch_file(path: Path) -> list[Table]:
        if len(paths) > 1 and path.is_file():  # A pipe cannot be read twice.
            file_budget = SizeBudget(share_bytes)
            with suppress(SizeLimitError):
                tables = list(_open_file(path, header_detector, options, file_budget, is_streamed=False))
                file_budget.max_bytes = budget.max_bytes  # The columns are loaded one file at a time.
                return tables
        return []

    for path, tables in zip(paths, map_parallel(prefetch_file, paths), strict=True):
        is_partition = is_partition_directory(path.absolute().parent)
        for table in tables or _open_file(path, header_detector, options, replace(budget), is_streamed):
            if is_partition and (len(paths) > 1 or path.suffix.lower() in _PARQUET_SUFFIXES):
                table = add_partition_columns(table, path)
            yield _reserve_loaded_columns(table, budget)


def _reserve_loaded_columns(table: Table, budget: SizeBudget) -> Table:
    """Return a table whose columns count towards `budget` once they are loaded."""

    def load_columns(loader: ColumnLoader, column_indices: Mapping[str, int]) -> LoadedColumns:
        loaded = loader(column_indices)
        byte_count = loaded.byte_count or sum(map(_measure_column, loaded.frame.drop("line")))
        budget.reserve(table.name, byte_count, len(loaded.frame))
        return loaded

    return replace(
        table,
        load_columns=partial(load_columns, table.load_columns),
        load_encoded_columns=table.load_encoded_columns and partial(load_columns, table.load_encoded_columns),
    )


def _measure_column(column: pl.Series) -> int:
    """Return the bytes of `column`, with categories counted as the text that they become."""
    if isinstance(column.dtype, pl.Categorical | pl.Enum):
        return int(column.cat.len_bytes().cast(pl.Int64).sum())
    return int(column.estimated_size())


def _open_file(
    path: Path, header_detector: HeaderDetector, options: ReadOptions, budget: SizeBudget, is_streamed: bool
) -> Iterator[Table]:
    """Yield the tables of one file. Only a zip archive has more than one."""
    if is_model_file(path):
        raise ColdlinkError(f"{path} is a saved model, but a table is expected.")
    open_text = partial(
        TextLines,
        encoding=options.encoding,
        budget=budget,
        is_streamed=is_streamed,
        handle_errors=partial(_convert_file_errors, path),
    )
    with _convert_file_errors(path):
        for name, stream in open_decompressed(path, budget):
            yield _open_stream(stream, name, header_detector, options, budget, open_text)


@contextmanager
def _convert_file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except DECOMPRESSION_ERRORS as error:
        raise ColdlinkError(f"{path} is truncated or damaged: {get_first_line(error)}.") from None
    except OSError as error:
        raise ColdlinkError(f"{path} cannot be read: {error.strerror or get_first_line(error)}.") from None


def _open_stream(
    stream: io.BufferedReader,
    name: str,
    header_detector: HeaderDetector,
    options: ReadOptions,
    budget: SizeBudget,
    open_text: Callable[[io.BufferedReader, str, int], TextLines],
) -> Table:
    """Detect the format of decompressed content, and return its table. Delimited text is the fallback."""
    prefix = stream.peek(8)  # The size is only a minimum: `peek` returns the whole buffer.
    is_plain_file = isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable()
    if prefix.startswith(PARQUET_SIGNATURE):
        return open_parquet(
            Path(name) if is_plain_file else _read_content(stream, name, budget), name, budget
        )
    if prefix.startswith(SQLITE_SIGNATURE):
        if not is_plain_file:
            raise ColdlinkError(f"{name} is a compressed or piped SQLite database: pass the file itself.")
        return open_sqlite(Path(name), options.query, budget)
    suffixes = Path(name.lower()).suffixes
    has_json_lines = is_json_lines(prefix)
    is_workbook = prefix.startswith(WORKBOOK_SIGNATURES)
    file_size = os.fstat(stream.fileno()).st_size if is_plain_file else 0
    if not (is_workbook or has_json_lines or _JSON_SUFFIXES.intersection(suffixes)):
        return open_delimited(open_text(stream, name, file_size), name, options.delimiter, header_detector)
    budget.require(name, file_size)
    if is_workbook:
        content = _read_content(stream, name, budget)
        return open_workbook(content, name, options.sheet, header_detector, budget)
    if ".json" in suffixes and not has_json_lines:
        lines = read_lines(stream, name, options.encoding, budget, allow_long_lines=True)
        return open_json(lines, name, header_detector, budget)
    return open_json_lines(read_lines(stream, name, options.encoding, budget), name, budget)


def _read_content(stream: io.BufferedReader, name: str, budget: SizeBudget) -> bytes:
    content = io.BytesIO()
    while block := stream.read(io.DEFAULT_BUFFER_SIZE):
        budget.reserve(name, content.write(block))
    return content.getvalue()
