"""The `backtest` call: fit models on the facts before a cutoff time, and evaluate them on the later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from coldlink import api, io
from coldlink.api.display import format_display_time
from coldlink.api.types import Duration, Labels, TimeValue
from coldlink.backtesting import windows
from coldlink.backtesting.baselines import UNIVERSAL_BASELINES, choose_baselines
from coldlink.backtesting.fits import FittedModels, LazyFit
from coldlink.backtesting.groups import restrict_to_group
from coldlink.backtesting.new_links import build_new_link_cases
from coldlink.backtesting.results import Backtest
from coldlink.backtesting.runs import (
    Evaluation,
    ForecastEvaluation,
    NewLinkEvaluation,
    WindowSettings,
    collect_runs,
    concatenate_details,
    list_inputs,
)
from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph
from coldlink.io import TableSource
from coldlink.models import registry
from coldlink.models.base import Model, ModelSpecifier, Settings
from coldlink.recording.configs import get_dataset_name
from coldlink.recording.records import Run, create_records_directory
from coldlink.recording.results import require_evaluated_model
from coldlink.task.walk_forward import WalkForwardSplit, choose_default_cutoff
from coldlink.utils.distributed import Cluster
from coldlink.utils.filesystem import StrPath
from coldlink.utils.logging import warn
from coldlink.utils.messages import Parameter
from coldlink.utils.scalars import require_scalars
from coldlink.utils.validation import require_integer


def backtest(
    graph: Graph | TableSource,
    since: TimeValue | None = None,
    models: ModelSpecifier | Sequence[ModelSpecifier] = "evidence",
    within: Duration | None = None,
    names: bool = True,
    concepts: bool = True,
    until: TimeValue | None = None,
    seed: int = 0,
    *,
    relation: Labels | None = None,
    settings: Mapping[str, Any] | None = None,
    new_links: bool = False,
    baselines: bool = True,
    nightly: bool = True,
    seeds: int = 1,
    records: StrPath | None = None,
    against: str | None = None,
    dataset: str | None = None,
    device: str | None = None,
    cluster: Cluster = None,
) -> Backtest:
    """Fit on the facts before `since`, then predict both ends of each later fact from earlier facts only.

    Args:
        graph: A graph, or any source that `read` accepts. All facts of a benchmark directory are used.
        since: The cutoff time. By default, about the last 15% of the facts are evaluated, or 50,000 if that
            is fewer, and a warning gives the cutoff.
        models: One or more registered names, `Model` subclasses or "file.py:Class" strings. The headline
            and the report are about the first.
        within: A window length such as "30d", over which `link_probability` is evaluated too.
        names: Whether models may read the tokens of entity names.
        concepts: Whether models may read concepts.
        until: Facts at or after this time are excluded.
        seed: The seed for fitting, and for sampling the windows' query entities and the report's examples.
        relation: A relation, a group, or several. Only their test facts are evaluated, and each query and
            window asks for any of them. The models are still fitted on all relations.
        settings: Overrides of the default settings, for each of `models`. The baselines keep their own.
        new_links: Whether to run the new-link protocol too, for nDCG@10, Recall@10 and coverage.
        baselines: Whether to evaluate the baselines that suit the facts before the cutoff as well.
        nightly: Where times are finer than a time step, whether a query sees only the facts before the start
            of its step. If False, it sees all facts before its own time.
        seeds: The number of fits of each of `models` that `Backtest.runs` averages, with consecutive seeds
            from `seed`. The other tables are of the first, and the baselines are fitted once.
        records: A directory that stores each run. Runs that it already contains are not repeated.
        against: The name of a model or baseline. `Backtest.runs` then has each row's difference from it.
        dataset: The `dataset` column of the runs. By default the name of the source's file, or "facts".
        device: The PyTorch device to fit on, as for `fit`.
        cluster: A Dask scheduler's address, or a client, whose workers evaluate the time steps.

    Returns:
        The rank of every query's answer, summary tables, and the fitted models.

    Raises:
        InsufficientDataError: There are too few facts before the cutoff or none after it, or no window of
            length `within` fits after it. It is a subclass of `ColdlinkError`.
        ColdlinkError: The source cannot be read, an argument is invalid, or `within` is set and no model
            predicts link probabilities.
    """
    require_scalars(since=since, until=until, within=within)
    specifiers: list[ModelSpecifier] = [models] if isinstance(models, str | type) else list(models)
    model_classes = _resolve_model_classes([*specifiers, *(UNIVERSAL_BASELINES if baselines else ())])
    overrides = dict(settings or {})
    model_settings = _build_model_settings(specifiers, overrides, seed, names)
    require_integer("seeds", seeds)
    dataset = dataset or get_dataset_name(graph)
    graph = read_until(graph, until)
    window_length = None if within is None else io.parse_duration(within, graph.axis)
    if window_length is not None:
        _require_link_probabilities(model_classes)

    cutoff_time = _choose_cutoff(graph, window_length) if since is None else io.parse_time(since, graph)
    split = WalkForwardSplit.from_graph(graph, cutoff_time, concepts=concepts, nightly=nightly)
    if relation is not None:
        split = restrict_to_group(split, relation)
    if baselines:
        suitable_baselines = choose_baselines(split.training_graph, 0 if nightly else len(split.list_steps()))
        model_classes = _resolve_model_classes([*model_classes.values(), *suitable_baselines])
    # Before fitting, so that an invalid argument fails at once.
    require_evaluated_model(against, model_classes)
    evaluations = _build_evaluations(split, dataset, window_length, new_links, seed)
    records_directory = create_records_directory(records)

    fits = {
        name: LazyFit(
            model_class,
            model_settings.get(name) or model_class.build_settings(seed=seed, names=names),
            split.training_graph,
            overrides if name in model_settings else {},
            device,
        )
        for name, model_class in model_classes.items()
    }
    first_runs = collect_runs(evaluations, list(fits.values()), records_directory, cluster)
    runs = _drop_details(first_runs)
    for later_seed in range(seed + 1, seed + seeds) if model_settings else ():
        later_fits = [
            replace(fits[name], settings=replace(values, seed=later_seed))
            for name, values in model_settings.items()
        ]
        later_runs = collect_runs(evaluations, later_fits, records_directory, cluster, needs_details=False)
        runs += _drop_details(later_runs)
    query_table = concatenate_details(first_runs, "queries")
    assert query_table is not None
    return Backtest(
        queries=query_table,
        windows=concatenate_details(first_runs, "windows"),
        new_link_queries=concatenate_details(first_runs, "new_link_queries"),
        split=split,
        models=FittedModels(fits),
        within=window_length,
        inputs=list_inputs(split.graph, names),
        seed=seed,
        overrides=overrides,
        run_records=runs,
        against=against,
    )


def read_until(source: Graph | TableSource, until: TimeValue | None) -> Graph:
    """Return the graph of `source`, without the facts at or after `until`."""
    graph = source if isinstance(source, Graph) else api.read(source)
    return graph if until is None else graph.slice_before(io.parse_time(until, graph))


def _drop_details(runs: Sequence[Run]) -> list[Run]:
    return [replace(run, details={}) for run in runs]


def _build_evaluations(
    split: WalkForwardSplit, dataset: str, window_length: float | None, new_links: bool, seed: int
) -> list[Evaluation]:
    window_settings = None
    if window_length is not None:
        start_times = windows.choose_window_starts(split, window_length)
        window_settings = WindowSettings(start_times, window_length, seed)
    evaluations: list[Evaluation] = [ForecastEvaluation(split, dataset, window_settings)]
    if new_links:
        evaluations.append(NewLinkEvaluation(split, dataset, build_new_link_cases(split, seed)))
    return evaluations


def _build_model_settings(
    specifiers: Sequence[ModelSpecifier], overrides: dict[str, Any], seed: int, names: bool
) -> dict[str, Settings]:
    """Return the settings of each model by name, with `overrides` applied."""
    if "seed" in overrides or "names" in overrides:
        raise ColdlinkError(
            t"Pass seed and names as options of the backtest, not in {Parameter('settings')}."
        )
    if overrides and not specifiers:
        raise ColdlinkError(t"{Parameter('settings')} applies to {Parameter('models')}, which is empty.")
    return {
        registry.get_model_name(model_class): model_class.build_settings(**overrides, seed=seed, names=names)
        for model_class in map(registry.resolve_model_class, specifiers)
    }


def _resolve_model_classes(specifiers: Sequence[ModelSpecifier]) -> dict[str, type[Model[Any]]]:
    """Return the distinct model classes by name, in order."""
    if not specifiers:
        raise ColdlinkError("A backtest needs at least one model: `models` is empty and `baselines` is off.")
    model_classes: dict[str, type[Model[Any]]] = {}
    for specifier in specifiers:
        model_class = registry.resolve_model_class(specifier)
        name = registry.get_model_name(model_class)
        if model_classes.setdefault(name, model_class) is not model_class:
            raise ColdlinkError(f"Two different models are named {name!r}: rename one of the classes.")
    return model_classes


def _require_link_probabilities(model_classes: dict[str, type[Model[Any]]]) -> None:
    if not any(model_class.abilities.link_probabilities for model_class in model_classes.values()):
        raise ColdlinkError(
            t"{Parameter('within')} needs a model that predicts link probabilities, such as evidence; "
            t"the models are {', '.join(model_classes)}."
        )


def _choose_cutoff(graph: Graph, window_length: float | None) -> float:
    """Return the default cutoff time, early enough for a window to follow it, and log it."""
    end_time = np.inf if window_length is None else windows.get_latest_window_start(graph, window_length)
    cutoff_time = choose_default_cutoff(graph, end_time)
    warn(
        t"Fitting on the facts before {format_display_time(cutoff_time, graph.axis)}; "
        t"set {Parameter('since')} to choose the cutoff."
    )
    return cutoff_time
