"""The top-level functions `read`, `fit`, `load` and `newcomers`."""

from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

import polars as pl

from coldlink import io
from coldlink.api.newcomers import DEFAULT_LINKS_PER_DIRECTION
from coldlink.api.predictor import Predictor
from coldlink.api.provenance import FitOptions
from coldlink.api.snapshot import Snapshot
from coldlink.api.types import Duration, Labels, NewcomerOrder, NoveltyFilter, TimeValue
from coldlink.api.updates import rebuild_graph
from coldlink.exceptions import ColdlinkError, InsufficientDataError
from coldlink.graph import Graph
from coldlink.io.parsing.conventions import Conventions
from coldlink.io.readers.aliases import merge_aliases
from coldlink.models import registry
from coldlink.models.base import Model, ModelSpecifier
from coldlink.task import few_shot
from coldlink.utils.filesystem import StrPath
from coldlink.utils.logging import warn


def read(
    source: io.TableSource, concepts: io.TableSource | None = None, **options: Unpack[io.ReadKeywords]
) -> Graph:
    """Read a graph from tables of facts.

    Args:
        source: A path, glob or directory (a benchmark directory too), a polars or pandas frame, a list of
            those, or a list of `(subject, relation, object, time)` rows.
        concepts: A table of `entity` and `concept`, or a dict from each entity to its concepts.
        **options: `columns`, `time_format`, `encoding`, `separator`, `sheet`, `skip_bad_rows`,
            `subject_type`, `object_type`, `aliases`, `concept_separator`, `attributes`, `bins`,
            `relation_groups` and `query`, as `coldlink.io.ReadOptions` describes them.

    Returns:
        An immutable graph. It stores its columns, time format, types, aliases and concept separator, and
        applies them to the tables that are read for it later.

    Raises:
        ColdlinkError: An option is unknown or invalid, a table is unreadable, or a row is invalid.
    """
    graph = io.read_graph(source, concepts, io.ReadOptions.from_keywords(options))
    if not Conventions.from_graph(graph).types:
        return graph
    merged_graph = merge_aliases(graph)  # It needs every type, and those are known only now.
    return merged_graph if merged_graph.facts is graph.facts else rebuild_graph(merged_graph)


def fit(
    graph: Graph | Predictor | io.TableSource,
    model: ModelSpecifier | None = None,
    seed: int | None = None,
    preset: str | None = None,
    *,
    device: str | None = None,
    **settings: Any,
) -> Predictor:
    """Train a model, or refit one on the facts that it holds. One fit serves any number of support facts.

    If the graph is too small to train on and the model has pretrained weights, they are used, with a warning.

    A refit keeps the concepts, conventions, aliases and a set `now`. Its defaults for `model`, `seed`,
    `preset` and `settings` are those of the previous fit. A `model` of another class inherits only the
    settings that all models have: `seed` and `names`.

    Args:
        graph: A graph, or any source that `read` accepts. The validation and test facts of a benchmark are
            excluded from training. To refit, a `Predictor` or the path of a model file; neither is modified.
        model: A registered name such as "filt", or a `Model` subclass. The default is "evidence".
        seed: The random seed, by default 0. The same seed gives the same model.
        preset: The name of a set of the model's settings, such as "paper". The default is "default".
        device: The device that FILT and the learned baselines train on: "cpu", "cuda" or "cuda:1". The
            default is a GPU if one is available.
        **settings: Overrides of the preset's settings.

    Returns:
        The fitted model with its training facts.

    Raises:
        ColdlinkError: The model, the preset or a setting is unknown or invalid, `graph` is unreadable, or it
            has too few facts to train on.
    """
    if seed is not None:
        settings["seed"] = seed
    if isinstance(graph, Predictor):
        return _refit(graph.snapshot, model, preset, settings, device)
    if (model_path := find_model_file(graph)) is not None:
        model_file = io.read_model(model_path)
        saved_class = model if isinstance(model, type) and model.__name__ == model_file.model_name else None
        snapshot = Snapshot.from_file(model_file, saved_class)
        return _refit(snapshot, model, preset, settings, device)
    model_class = registry.get_model_class("evidence" if model is None else model)
    options = FitOptions("default" if preset is None else preset, {"seed": 0, **settings})
    return Predictor.from_snapshot(_train(graph, model_class, options, device))


def _refit(
    previous: Snapshot,
    model: ModelSpecifier | None,
    preset: str | None,
    settings: dict[str, Any],
    device: str | None,
) -> Predictor:
    if not len(previous.graph.facts):
        raise InsufficientDataError("The model holds no facts to refit on: add some first.")
    model_class = type(previous.model) if model is None else registry.get_model_class(model)
    options = previous.fit_options or FitOptions.from_model(previous.model)
    if model_class is not type(previous.model):
        options = options.select_shared_settings()
    options = FitOptions(options.preset if preset is None else preset, {**options.settings, **settings})
    snapshot = _train(rebuild_graph(previous.graph), model_class, options, device)
    return Predictor.from_snapshot(replace(snapshot, now=previous.now, history=previous.history))


def _train(
    graph: Graph | io.TableSource, model_class: type[Model[Any]], options: FitOptions, device: str | None
) -> Snapshot:
    model_settings = model_class.build_settings(options.preset, **options.settings)
    if not isinstance(graph, Graph):
        graph = read(graph)
    training_graph = few_shot.build_training_graph(graph).compact()
    validation = None
    if graph.split is not None:
        warn(f"{graph.split.name} is a benchmark: its validation and test facts are excluded from training.")
        validation = few_shot.build_evaluation_set(
            training_graph, graph.split.valid, few_shot.VALIDATION_SHOTS
        )
    try:
        model = model_class.fit_on_device(training_graph, model_settings, validation, device)
    except InsufficientDataError as error:
        pretrained_model = model_class.from_pretrained(training_graph, model_settings)
        if pretrained_model is None:
            raise
        warn(t"{error.message} Using the pretrained weights instead.")
        model = pretrained_model
    return Snapshot(training_graph, model, training_graph.relation_counts > 0, fit_options=options)


def find_model_file(sources: Graph | io.TableSource) -> StrPath | None:
    """Return the path of the model file that `sources` consists of, or None if it contains none."""
    items = sources if isinstance(sources, list | tuple) else [sources]
    model_paths = [item for item in items if isinstance(item, str | PathLike) and io.is_model_file(item)]
    if not model_paths:
        return None
    if len(items) > 1:
        raise ColdlinkError(f"{model_paths[0]} is a saved model, so it must be the only source.")
    return model_paths[0]


def load(path: StrPath, model: type[Model[Any]] | None = None, mapped: bool = True) -> Predictor:
    """Load a model file that `Predictor.save` wrote.

    Args:
        path: The model file.
        model: The model's class, if it is a custom `Model` subclass.
        mapped: Whether to memory-map the file. Otherwise it is copied into memory.

    Returns:
        The saved model with its facts.

    Raises:
        ColdlinkError: The file is unreadable, corrupt, not a model file or from a newer version, or its model
            is not registered and `model` is None.
    """
    return Predictor.from_file(io.read_model(path, mapped), model)


def newcomers(
    predictor: Predictor,
    since: TimeValue | None = None,
    *,
    until: TimeValue | None = None,
    having: Labels | None = None,
    relation: Labels | None = None,
    top: int = DEFAULT_LINKS_PER_DIRECTION,
    limit: int | None = None,
    offset: int = 0,
    order: NewcomerOrder = "newest",
    within: Duration | None = None,
    explain: bool = False,
    new: NoveltyFilter | None = None,
) -> pl.DataFrame:
    """List the entities first seen recently, newest first, and predict their next links.

    Args:
        predictor: The result of `fit` or `load`.
        since: The earliest first-seen time of a newcomer. The default covers the last seven time steps up to
            `predictor.now`: a week, on daily data.
        until: Entities first seen at or after this time are excluded.
        having: List only the newcomers that have at least one of these concepts.
        relation: As for `Predictor.predict`.
        top: The number of links for each newcomer as a subject, and again as an object.
        limit: The maximum number of newcomers. The default is all.
        offset: The number of newcomers to skip, for paging.
        order: "newest", or "facts" for those with the most facts first.
        within: As for `Predictor.predict`.
        explain: As for `Predictor.predict`.
        new: As for `Predictor.predict`.

    Returns:
        A row for each link: `newcomer`, `first_seen`, `facts` (a count), `concepts`, `latest_facts` and
        `asked_for`, then the columns of `Predictor.predict` except `query`.

    Raises:
        ColdlinkError: The graph has no facts, an argument is invalid, or the model lacks a requested ability.
    """
    return predictor.newcomers(
        since,
        until=until,
        having=having,
        relation=relation,
        top=top,
        limit=limit,
        offset=offset,
        order=order,
        within=within,
        explain=explain,
        new=new,
    )
