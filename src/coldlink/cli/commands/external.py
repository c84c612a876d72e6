"""The commands that evaluate an external program: `queries` and `evaluate`."""

from typing import Annotated, Literal

import typer
lazy import polars as pl

from coldlink.cli.formatting.runs import print_run_table
from coldlink.cli.options import (
    BenchmarkFormatOption,
    ConceptsOption,
    LiveOption,
    ReadOptionValues,
    ShotsOption,
    UntilOption,
    add_read_options,
    get_flag,
)
from coldlink.cli.output_file import OutputFile, OutputOption
from coldlink.exceptions import ColdlinkError
from coldlink.utils.logging import log_info
lazy from coldlink import api
lazy from coldlink.benchmarking.external import evaluate, write_queries
lazy from coldlink.graph import Graph
lazy from coldlink.recording.configs import get_dataset_name

SourceArgument = Annotated[
    str,
    typer.Argument(metavar="SOURCE", help="A benchmark's directory or name. With --since, any facts."),
]
PartOption = Annotated[Literal["test", "valid"], typer.Option("--part", help="The held-out set to query.")]
SinceOption = Annotated[
    str | None,
    typer.Option("--since", metavar="TIME", help="Use the queries of a backtest with this cutoff."),
]


@add_read_options
def run_queries(
    source: SourceArgument,
    *,
    output: Annotated[str, typer.Option("--output", "-o", metavar="OUT", help="A new or empty directory.")],
    shots: ShotsOption = 3,
    part: PartOption = "test",
    since: SinceOption = None,
    until: UntilOption = None,
    live: LiveOption = False,
    concepts: ConceptsOption = None,
    read_options: ReadOptionValues,
) -> None:
    """Export the queries of a benchmark or a backtest for an external program."""
    graph = _read_source(source, since, concepts, read_options)
    query_count = write_queries(graph, output, shots, part, since=since, until=until, nightly=not live)
    option = f"--shots {shots}" if since is None else f"--since {since}"
    log_info(f"Wrote {query_count:,} queries to {output}, for {option}.")


@add_read_options
def run_evaluate(
    source: SourceArgument,
    predictions: Annotated[
        str, typer.Argument(metavar="PREDICTIONS", help="A table of query, entity, and score or rank.")
    ],
    *,
    shots: ShotsOption = 3,
    part: PartOption = "test",
    since: SinceOption = None,
    until: UntilOption = None,
    live: LiveOption = False,
    concepts: ConceptsOption = None,
    output_format: BenchmarkFormatOption = "table",
    output: OutputOption = None,
    read_options: ReadOptionValues,
) -> None:
    """Evaluate an external program's answers to exported queries."""
    output_file = OutputFile.from_option(output, source, predictions, concepts, read_options=read_options)
    graph = _read_source(source, since, concepts, read_options)
    table = evaluate(graph, predictions, shots, part, since=since, until=until, nightly=not live)
    if since is not None:
        table = table.with_columns(dataset=pl.lit(get_dataset_name(source)))
    if output_file is not None:
        output_file.write_table(table)
    print_run_table(table, output_format)


def _read_source(
    source: str, since: str | None, concepts: str | None, read_options: ReadOptionValues
) -> Graph | str:
    """Return the graph to backtest, or `source` itself if it is a benchmark."""
    if since is not None:
        return api.read(source, concepts, **read_options)
    if names := [*(["concepts"] if concepts else []), *read_options]:
        raise ColdlinkError(f"{get_flag(names[0])} applies to a backtest's queries: pass --since too.")
    return source
