"""Hive-style partitions, in which a directory name such as `relation=buys` holds a column's value."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from coldlink.io.formats.table import LoadedColumns, Table, normalize_column_name

_NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"
_INTEGER_PATTERN = r"0|-?[1-9][0-9]{0,17}"
# A partition by date only repeats a file's own column of times.
_TIME_NAMES = frozenset({"date", "timestamp", "datetime", "ts", "eventdate", "eventtime", "unixtime"})


def is_partition_directory(path: Path) -> bool:
    return bool(re.match(r"[^=]+=", path.name)) and path.is_dir()


def add_partition_columns(table: Table, path: Path) -> Table:
    """Return `table` with a column for each partition directory around `path` that its header lacks."""
    if not table.header:
        return table
    names = set(map(normalize_column_name, table.header))
    if names & _TIME_NAMES:
        names |= _TIME_NAMES
    directories = reversed(list(takewhile(is_partition_directory, path.absolute().parents)))
    pairs = (map(unquote, directory.name.split("=", 1)) for directory in directories)
    partitions = {key: value for key, value in pairs if normalize_column_name(key) not in names}
    cells = ["" if value == _NULL_VALUE else value for value in partitions.values()]
    width = len(table.header)

    def load_columns(column_indices: Mapping[str, int]) -> LoadedColumns:
        stored_indices = {role: index for role, index in column_indices.items() if index < width}
        loaded = table.load_columns(stored_indices or {"unused": 0})
        columns = [
            pl.col(role) if index < width else _build_literal(cells[index - width]).alias(role)
            for role, index in column_indices.items()
        ]
        return loaded._replace(frame=loaded.frame.select(*columns, "line"))

    header = [*table.header, *partitions]
    return replace(
        table,
        header=header,
        sample_row=table.sample_row + cells,
        load_columns=load_columns,
        load_encoded_columns=None,
    )


def _build_literal(cell: str) -> pl.Expr:
    if re.fullmatch(_INTEGER_PATTERN, cell):
        return pl.lit(int(cell), pl.Int64)
    return pl.lit(cell or None, pl.String)
