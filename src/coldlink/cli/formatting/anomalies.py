"""The layout of anomalies: each fact, and below it the object that was expected instead."""

from collections.abc import Iterator

lazy import polars as pl

from coldlink.cli.formatting.predictions import Row
from coldlink.cli.output import format_percentage, format_table, print_lines
lazy from coldlink.api.display import convert_row_times
lazy from coldlink.graph import TimeAxis

_HEADER = ("rank", "surprise", "time", "fact")


def print_anomalies(anomalies: pl.DataFrame, axis: TimeAxis) -> None:
    """Print the result of `Predictor.anomalies`."""
    if rows := convert_row_times(anomalies.to_dicts(), axis):
        table_rows = [cells for row in rows for cells in _iter_table_rows(row)]
        print_lines(format_table(_HEADER, table_rows, right_aligned=("rank", "surprise")))


def _iter_table_rows(row: Row) -> Iterator[tuple[object, ...]]:
    fact = f"{_format_entity(row, 'subject')} | {row['relation']} | {_format_entity(row, 'object')}"
    yield (
        row["rank"],
        f"{row['surprise']:.1f}",
        row["time"],
        f"{fact}  {format_percentage(row['probability'])}",
    )
    if row["expected"] not in (None, row["object"]):
        probability = format_percentage(row["expected_probability"])
        yield None, None, None, f"  expected: {_format_entity(row, 'expected')}  {probability}"


def _format_entity(row: Row, column: str) -> str:
    title = row.get(f"{column}_title")
    return f"{row[column]} ({title})" if title else str(row[column])
