"""The commands that evaluate on a benchmark: `benchmark` and `tune`."""

from typing import Annotated, Literal

import typer

from coldlink.cli.formatting.runs import print_run_table
from coldlink.cli.options import (
    AgainstOption,
    BenchmarkFormatOption,
    ClusterOption,
    DeviceOption,
    FormatOption,
    RecordsOption,
    SeedOption,
    SeedsOption,
    SettingsOption,
    ShotsOption,
    parse_setting_choices,
    parse_settings,
    parse_value,
)
from coldlink.cli.output import print_frame
from coldlink.cli.output_file import OutputFile, OutputOption, build_records_pattern
lazy from coldlink.benchmarking.runner import benchmark
lazy from coldlink.benchmarking.tuning import tune

BenchmarkArgument = Annotated[
    str, typer.Argument(metavar="DIR", help="A benchmark directory, or ICEWS14, ICEWS18 or ICEWS05-15.")
]
PresetOption = Annotated[
    str, typer.Option("--preset", metavar="NAME", help="A named set of model settings: default or paper.")
]
NamesOption = Annotated[bool, typer.Option("--names", help="Let models use the tokens of entity names.")]


def run_benchmark(
    source: BenchmarkArgument,
    *,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="NAME", help="A model name or FILE.py:CLASS. By default, evidence. Repeatable."
        ),
    ] = None,
    shots: Annotated[
        list[str] | None,
        typer.Option(
            metavar="K", help="The number of support facts, or random. By default, 1 and 3. Repeatable."
        ),
    ] = None,
    seeds: SeedsOption = 1,
    preset: PresetOption = "default",
    settings: SettingsOption = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B", help="An ablation: add a run for each value of NAME. Repeatable."),
    ] = None,
    train_shots: Annotated[
        int | None,
        typer.Option(min=1, metavar="K", help="Train with K support facts, regardless of --shots."),
    ] = None,
    names: NamesOption = False,
    parts: Annotated[
        list[str] | None,
        typer.Option("--part", metavar="NAME", help="The held-out set: test (default) or valid. Repeatable."),
    ] = None,
    protocol: Annotated[
        Literal["few-shot", "completion", "tgb", "emerging"], typer.Option(help="The evaluation protocol.")
    ] = "few-shot",
    no_concepts: Annotated[
        bool, typer.Option("--no-concepts", help="Ignore concepts (tgb, emerging).")
    ] = False,
    batch_size: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Reveal held-out facts N at a time (tgb).")
    ] = None,
    records: RecordsOption = None,
    against: AgainstOption = None,
    device: DeviceOption = None,
    cluster: ClusterOption = None,
    output_format: BenchmarkFormatOption = "table",
    output: OutputOption = None,
) -> None:
    """Evaluate models on unseen entities, as in the FILT paper."""
    output_file = OutputFile.from_option(output, source, build_records_pattern(records))
    table = benchmark(
        source,
        models=models or "evidence",
        shots=[parse_value(text) for text in shots or ("1", "3")],
        seeds=seeds,
        preset=preset,
        names=names,
        part=parts or "test",
        settings=parse_settings(settings),
        vary=parse_setting_choices(vary),
        train_shots=train_shots,
        protocol=protocol,
        concepts=not no_concepts,
        batch_size=batch_size,
        records=records,
        against=against,
        device=device,
        cluster=cluster,
    )
    if output_file is not None:
        output_file.write_table(table)
    print_run_table(table, output_format)


def run_tune(
    source: BenchmarkArgument,
    *,
    model: Annotated[str, typer.Option(metavar="NAME", help="A model name or FILE.py:CLASS.")] = "filt",
    trials: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Sample N configurations. By default, search the full grid."),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B", help="Values to try instead of the model's search space. Repeatable."
        ),
    ] = None,
    study: Annotated[
        str | None, typer.Option(metavar="FILE", help="Save the trials in FILE, and resume from it.")
    ] = None,
    shots: ShotsOption = 3,
    preset: PresetOption = "default",
    settings: SettingsOption = None,
    names: NamesOption = False,
    seed: SeedOption = 0,
    device: DeviceOption = None,
    cluster: ClusterOption = None,
    output_format: FormatOption = "table",
    output: OutputOption = None,
) -> None:
    """Tune a model's settings on a benchmark's validation set."""
    output_file = OutputFile.from_option(output, source, study)
    table = tune(
        source,
        model=model,
        trials=trials,
        space=parse_setting_choices(vary),
        shots=shots,
        preset=preset,
        settings=parse_settings(settings),
        names=names,
        study=study,
        seed=seed,
        device=device,
        cluster=cluster,
    )
    if output_file is not None:
        output_file.write_table(table)
    print_frame(table, output_format)
