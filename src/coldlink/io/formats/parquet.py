"""Parquet files, of which only the requested columns are read."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.io.formats.dataframes import open_frame
from coldlink.io.formats.parquet_footer import read_parquet_sizes
from coldlink.io.formats.table import LoadedColumns, Table
from coldlink.io.limits import SizeBudget
from coldlink.utils.text import get_first_line

PARQUET_SIGNATURE = b"PAR1"


def open_parquet(source: Path | bytes, name: str, budget: SizeBudget) -> Table:
    """Return the table in a Parquet file. Its metadata tells whether the requested columns fit `budget`."""
    with _translate_errors(name):
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        names = scan.collect_schema().names()
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            row_count, column_sizes = read_parquet_sizes(file)
        budget.require(name, row_count=row_count)
        first_row = _read_first_row(scan, column_sizes, budget)

    def load_columns(column_indices: Mapping[str, int]) -> LoadedColumns:
        indices = sorted(set(column_indices.values()))
        budget.require(name, sum(column_sizes[names[index]] for index in indices), row_count)
        with _translate_errors(name):
            table = open_frame(scan.select(pl.nth(indices)), name)
        return table.load_columns({role: indices.index(index) for role, index in column_indices.items()})

    return replace(open_frame(first_row, name), load_columns=load_columns)


def _read_first_row(scan: pl.LazyFrame, column_sizes: Mapping[str, int], budget: SizeBudget) -> pl.DataFrame:
    """Return the first row, with null in the columns that exceed `budget`, since a page can be as large."""
    names = sorted(column_sizes, key=column_sizes.__getitem__)
    totals = accumulate(column_sizes[name] for name in names)
    large_names = [name for name, total in zip(names, totals, strict=True) if total > budget.free_bytes]
    return scan.with_columns(pl.lit(None).alias(name) for name in large_names).head(1).collect()


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    try:
        yield
    except ColdlinkError:
        raise
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        raise ColdlinkError(f"{name} is not a valid Parquet file: {get_first_line(error)}.") from None
