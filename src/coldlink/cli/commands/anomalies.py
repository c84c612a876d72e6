"""The `anomalies` command."""

from typing import Annotated

import typer

from coldlink.cli.formatting.anomalies import print_anomalies
from coldlink.cli.options import (
    ConceptsOption,
    FormatOption,
    NowOption,
    ReadOptionValues,
    SourcesArgument,
    UntilOption,
    add_read_options,
)
from coldlink.cli.output_file import OutputOption, resolve_output, write_rows
lazy from coldlink.api.sources import open_source


@add_read_options
def run_anomalies(
    sources: SourcesArgument,
    *,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="The earliest time of a fact. By default, the latest time step."),
    ] = None,
    until: UntilOption = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The number of facts to list.")] = 20,
    offset: Annotated[int, typer.Option(min=0, metavar="N", help="Skip the first N facts.")] = 0,
    relations: Annotated[
        list[str] | None,
        typer.Option("--relation", metavar="R", help="Only facts of this relation or group. Repeatable."),
    ] = None,
    among: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only facts of these entities. Repeatable.")
    ] = None,
    having: Annotated[
        list[str] | None,
        typer.Option(metavar="CONCEPT", help="Only facts of entities with this concept. Repeatable."),
    ] = None,
    min_facts: Annotated[
        int, typer.Option(min=1, metavar="N", help="The earlier facts that both ends of a fact must have.")
    ] = 10,
    concepts: ConceptsOption = None,
    now: NowOption = None,
    output_format: FormatOption = "table",
    output: OutputOption = None,
    read_options: ReadOptionValues,
) -> None:
    """List the recent facts that were least expected."""
    output_file = resolve_output(output, output_format, read_options, *sources, concepts)
    predictor = open_source(sources, concepts, now=now, **read_options)
    anomalies = predictor.anomalies(
        since,
        limit,
        until=until,
        relation=relations or None,
        among=among or None,
        having=having or None,
        min_facts=min_facts,
        offset=offset,
    )
    if output_file is None and output_format == "table":
        print_anomalies(anomalies, predictor.graph.axis)
    else:
        write_rows(anomalies, output_file, output_format, predictor.graph.axis)
