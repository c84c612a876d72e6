"""The `backtest` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from coldlink.cli.formatting.metrics import print_backtest
from coldlink.cli.formatting.runs import print_run_table
from coldlink.cli.options import (
    AgainstOption,
    ClusterOption,
    ConceptsOption,
    DeviceOption,
    FactsArgument,
    LiveOption,
    OutputFormat,
    ReadOptionValues,
    RecordsOption,
    SeedOption,
    SeedsOption,
    SettingsOption,
    UntilOption,
    add_read_options,
    parse_settings,
)
from coldlink.cli.output import print_csv, print_json
from coldlink.cli.output_file import OutputFile, OutputOption, build_records_pattern
from coldlink.exceptions import ColdlinkError
from coldlink.utils.logging import log_info
lazy from coldlink import api
lazy from coldlink.backtesting.report_file import validate_report_path
lazy from coldlink.backtesting.results import Backtest
lazy from coldlink.backtesting.runner import backtest
lazy from coldlink.recording.configs import get_dataset_name


@add_read_options
def run_backtest(
    facts: FactsArgument,
    *,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="The cutoff. By default, the last 15% of the facts are held out."),
    ] = None,
    until: UntilOption = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="NAME", help="A model to evaluate. By default, evidence. Repeatable."
        ),
    ] = None,
    relations: Annotated[
        list[str] | None,
        typer.Option("--relation", metavar="R", help="Evaluate only this relation or group. Repeatable."),
    ] = None,
    within: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Also evaluate link probabilities in a window, such as 30d."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write an HTML report with plots and examples.")
    ] = None,
    concepts: ConceptsOption = None,
    no_names: Annotated[bool, typer.Option("--no-names", help="Ignore the tokens of entity names.")] = False,
    no_concepts: Annotated[bool, typer.Option("--no-concepts", help="Ignore concepts.")] = False,
    live: LiveOption = False,
    new_links: Annotated[
        bool, typer.Option("--new-links", help="Also measure nDCG@10, Recall@10 and coverage on new links.")
    ] = False,
    settings: SettingsOption = None,
    seed: SeedOption = 0,
    seeds: SeedsOption = 1,
    records: RecordsOption = None,
    against: AgainstOption = None,
    device: DeviceOption = None,
    cluster: ClusterOption = None,
    output_format: Annotated[
        OutputFormat, typer.Option("--format", help="table and json give summaries; csv, a row per query.")
    ] = "table",
    output: OutputOption = None,
    read_options: ReadOptionValues,
) -> None:
    """Measure forecast accuracy on the later part of your facts."""
    if report is not None:
        _validate_report_option(report)  # Fail before the training, not after it.
    output_file = OutputFile.from_option(
        output, *facts, concepts, build_records_pattern(records), read_options=read_options
    )
    result = backtest(
        api.read(facts, concepts, **read_options),
        since=since,
        models=models or "evidence",
        within=within,
        relation=relations or None,
        names=not no_names,
        concepts=not no_concepts,
        until=until,
        seed=seed,
        settings=parse_settings(settings),
        new_links=new_links,
        nightly=not live,
        seeds=seeds,
        records=records,
        against=against,
        dataset=get_dataset_name(facts),
        device=device,
        cluster=cluster,
    )
    if report is not None:
        result.report(report)
        log_info(f"Wrote {report}.")
    if output_file is not None:
        _write_result(result, output_file)
    if output_format == "csv":
        print_csv(result.queries)
    elif output_format == "json":
        print_json(_summarize_result(result))
    else:
        print_backtest(result)
        if seeds > 1 or against is not None:
            print()
            print_run_table(result.runs, "table")


def _summarize_result(result: Backtest) -> dict[str, Any]:
    return {"since": result.since, "headline": result.headline, "protocol": result.protocol} | result.tables()


def _write_result(result: Backtest, output_file: OutputFile) -> None:
    """Write the summaries as JSON, both them and the queries as a workbook, and otherwise the queries."""
    if output_file.extension == "json":
        output_file.write_json(_summarize_result(result))
    elif output_file.extension == "xlsx":
        summaries = {name: table for name, table in result.tables().items() if len(table)}
        output_file.write_sheets(summaries | {"queries": result.queries}, result.split.graph.axis)
    else:
        output_file.write_table(result.queries)


def _validate_report_option(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise ColdlinkError(f"--report must be a file name that ends in .html, not {path}.")
    validate_report_path(path)
