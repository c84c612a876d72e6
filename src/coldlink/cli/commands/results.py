"""The commands that present existing data and run records: `results` and `plot`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from coldlink.cli.formatting.runs import print_run_table
from coldlink.cli.options import (
    AgainstOption,
    BenchmarkFormatOption,
    FormatOption,
    ReadOptionValues,
    add_read_options,
)
from coldlink.cli.output import print_frame
from coldlink.cli.output_file import OutputFile, OutputOption, build_records_pattern
from coldlink.exceptions import ColdlinkError
from coldlink.utils.logging import log_info
lazy from coldlink import api
lazy from coldlink.benchmarking import plots
lazy from coldlink.benchmarking.concept_map import ConceptMap
lazy from coldlink.recording.records import load_runs
lazy from coldlink.recording.results import results


def run_results(
    records: Annotated[str, typer.Argument(metavar="RECORDS", help="A directory that `--records` filled.")],
    *,
    against: AgainstOption = None,
    output_format: BenchmarkFormatOption = "table",
    output: OutputOption = None,
) -> None:
    """Print the results of recorded runs."""
    output_file = OutputFile.from_option(output, build_records_pattern(records))
    table = results(records, against)
    if output_file is not None:
        output_file.write_table(table)
    print_run_table(table, output_format)


@add_read_options
def run_plot(
    kind: Annotated[
        Literal["frequencies", "concepts", "curves", "results"], typer.Argument(help="The type of plot.")
    ],
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Graphs, a saved FILT model, or directories of run records."
        ),
    ],
    *,
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")],
    sectors: Annotated[
        str | None, typer.Option(metavar="FILE", help="The ICEWS sector tree, to colour concepts by.")
    ] = None,
    output_format: FormatOption = "table",
    read_options: ReadOptionValues,
) -> None:
    """Plot frequencies, FILT's concepts, learning curves or results."""
    plots.get_figure_format(output)  # Reject an unsupported extension before reading any data.
    concept_map = None
    if kind == "frequencies":
        named_graphs = [(Path(path).name, api.read(path, **read_options)) for path in sources]
        figure = plots.plot_frequencies(named_graphs)
    elif kind == "concepts":
        if len(sources) > 1:
            raise ColdlinkError(f"`plot concepts` takes one saved model, not {len(sources)} sources.")
        concept_map = ConceptMap.from_predictor(api.load(sources[0]), sectors)
        figure = plots.plot_concepts(concept_map)
    else:
        runs = [run for directory in sources for run in load_runs(directory)]
        figure = plots.plot_curves(runs) if kind == "curves" else plots.plot_results(runs)
    plots.save_figure(figure, output)
    log_info(f"Wrote {output}.")
    if concept_map is not None:
        print_frame(concept_map.table, output_format)
