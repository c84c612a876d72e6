"""The commands that write or export a model: `fit`, `add`, `remove`, `export` and `pretrain`."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer

from coldlink.cli.options import (
    ConceptsOption,
    DeviceOption,
    ReadOptionValues,
    SeedOption,
    SettingsOption,
    SourcesArgument,
    add_read_options,
    parse_settings,
)
from coldlink.exceptions import ColdlinkError
from coldlink.utils.logging import log_info
from coldlink.utils.text import format_count
lazy from coldlink import api, io
lazy from coldlink.api import editing
lazy from coldlink.api.entry_points import find_model_file
lazy from coldlink.api.exporting import export_graph
lazy from coldlink.api.sources import reject_unused_options
lazy from coldlink.models.evidence.training.pretraining import pretrain_weights
lazy from coldlink.utils.overwriting import is_same_path

ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A saved model. The file is replaced atomically.")
]
OptionalFactsArgument = Annotated[
    list[str] | None, typer.Argument(metavar="[FACTS]...", help="Fact files, globs or a directory.")
]


@add_read_options
def run_fit(
    sources: SourcesArgument,
    *,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="MODEL", help="The model file to write. A refit is in place by default."
        ),
    ] = None,
    concepts: ConceptsOption = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="evidence (the default), filt, or a baseline.")
    ] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help="A named set of model settings.")] = None,
    settings: SettingsOption = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="The random seed, which determines the result. By default, 0."),
    ] = None,
    device: DeviceOption = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Replace a model even if that loses its facts or restores removed ones."
        ),
    ] = False,
    read_options: ReadOptionValues,
) -> None:
    """Train a model on fact files, or refit a saved one on the facts that it holds.

    A refit repeats the model, preset, settings and seed of the previous fit, unless they are passed.
    """
    model_path = find_model_file(sources)
    if output is None and model_path is None:
        raise typer.BadParameter("it is required unless the source is a saved model", param_hint="'--output'")
    output = str(model_path) if output is None else output
    editing.require_writable_model_path(output)  # Fail before the training, not after it.
    # Merged, so that `--set seed=1` overrides `--seed` instead of being a duplicate keyword.
    keywords: dict[str, Any] = {"model": model, "seed": seed, "preset": preset, "device": device}
    keywords |= parse_settings(settings)
    fit: Callable[..., api.Predictor] = partial(api.fit, **keywords)

    def add_tables(predictor: api.Predictor) -> api.Predictor:
        reject_unused_options(concepts, read_options)
        predictor.add(concepts=concepts, **read_options)
        return predictor

    if model_path is None:
        graph = api.read(sources, concepts, **read_options)
        predictor = editing.fit_to_model_file(output, graph, partial(fit, graph), force)
    elif is_same_path(model_path, output):
        predictor = editing.refit_model_file(output, lambda previous: fit(add_tables(previous)))
    else:
        previous = add_tables(api.load(model_path))
        predictor = editing.fit_to_model_file(output, previous.graph, partial(fit, previous), force)
    log_info(f"Saved {output}, which contains {format_count(len(predictor.graph.facts), 'fact')}.")


@add_read_options
def run_add(
    model: ModelArgument,
    facts: OptionalFactsArgument = None,
    *,
    concepts: ConceptsOption = None,
    read_options: ReadOptionValues,
) -> None:
    """Add facts, concepts, attributes or aliases to a model, without a refit."""
    if not (facts or concepts or read_options.keys() & {"aliases", "attributes", "relation_groups"}):
        raise ColdlinkError(
            "There is nothing to add: pass facts, --concepts, --attributes, --aliases or --relation-groups."
        )
    with editing.edit_model_file(model) as predictor:
        predictor.add(facts or None, concepts, **read_options)


@add_read_options
def run_remove(
    model: ModelArgument,
    facts: OptionalFactsArgument = None,
    *,
    concepts: ConceptsOption = None,
    entities: Annotated[
        list[str] | None,
        typer.Option(
            "--entity", metavar="NAME", help="Erase its facts, concepts, aliases, name and title. Repeatable."
        ),
    ] = None,
    read_options: ReadOptionValues,
) -> None:
    """Remove facts or concepts from a saved model, or erase entities."""
    if not (facts or concepts or entities):
        raise ColdlinkError("There is nothing to remove: pass fact files, --concepts or --entity.")
    with editing.edit_model_file(model) as predictor:
        predictor.remove(facts or None, concepts, entities=entities or None, **read_options)


def run_export(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A saved model.")],
    *,
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .csv, .tsv, .parquet, .json(l) or .xlsx file."
        ),
    ],
    concepts_output: Annotated[
        str | None, typer.Option(metavar="FILE", help="A second such file, for the concepts.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace existing files, except a model.")] = False,
) -> None:
    """Write the facts that a saved model holds."""
    editing.require_model_file(model)
    graph = io.read_model(model).graph  # Without the model, whose class may be custom or slow to import.
    export_graph(graph, output, concepts_output, force)
    log_info(f"Wrote {format_count(len(graph.facts), 'fact')} to {output}.")


def run_pretrain(
    sources: Annotated[
        list[str], typer.Argument(metavar="GRAPH...", help="A file, glob or directory for each graph.")
    ],
    *,
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The weights file to write.")],
    queries: Annotated[
        int, typer.Option(metavar="N", min=100, help="The number of training queries per graph.")
    ] = 30_000,
    seed: SeedOption = 0,
) -> None:
    """Pretrain the evidence model on several graphs. For maintainers."""
    graphs = [api.read(source) for source in sources]
    pretrain_weights(graphs, output, queries, seed)
    log_info(f"Wrote {output}.")
