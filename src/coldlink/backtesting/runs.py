"""A backtest's runs: the forecast and new-link protocols as run records, which are reused if they exist."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.display import format_display_time
from coldlink.backtesting.calibration import select_link_cases, select_top_answer_cases, summarize_calibration
from coldlink.backtesting.fits import LazyFit
from coldlink.backtesting.groups import get_group_name
from coldlink.backtesting.new_links import evaluate_new_links
from coldlink.backtesting.queries import evaluate_queries
from coldlink.backtesting.windows import evaluate_windows
from coldlink.graph import Graph
from coldlink.recording.configs import compute_data_hash, describe_settings, format_preset
from coldlink.recording.environment import describe_environment
from coldlink.recording.records import HISTORY_COLUMN, LIST_METRIC_NAMES, QUERY_ENTITY_COLUMN, Run, find_run
from coldlink.task.walk_forward import WalkForwardSplit
from coldlink.utils.arrays import Array
from coldlink.utils.distributed import Cluster

FILTER_NAME = "time-aware"


@dataclass(frozen=True, eq=False)
class Evaluation(ABC):
    """The queries of one protocol on a split."""

    protocol: ClassVar[str]
    split: WalkForwardSplit
    dataset: str

    @cached_property
    def labels(self) -> dict[str, Any]:
        """The keys of `Run.config` that identify the queries. They do not depend on the concepts."""
        graph = self.split.graph
        arrays = [*graph.facts.get_visible().get_columns(), *self._list_query_arrays()]
        return {
            "dataset": self.dataset,
            "data_hash": compute_data_hash([graph.entities, graph.relations], arrays),
            "protocol": self.protocol,
            "part": "test",
            "shots": 0,
            "since": format_display_time(self.split.cutoff_time, graph.axis),
        }

    def build_run_config(self, fit: LazyFit) -> dict[str, Any]:
        """Return the `Run.config` of `fit`. Its hash names the run's directory."""
        return self.labels | {
            "model": fit.name,
            "preset": format_preset("default", fit.overrides),
            "inputs": ", ".join(list_inputs(self.split.graph, fit.settings.names)),
            "concepts_hash": self._concepts_hash,
            "seed": fit.settings.seed,
            "settings": describe_settings(fit.settings),
        }

    @abstractmethod
    def evaluate(self, fits: Sequence[LazyFit], environment: dict[str, Any], cluster: Cluster) -> list[Run]:
        """Return a run for each of `fits`, whose names differ. Its `details` have the rows of `Backtest`."""

    @abstractmethod
    def _list_query_arrays(self) -> list[Array]:
        """Return arrays that, with the facts, determine the queries and what each may see."""

    @cached_property
    def _concepts_hash(self) -> str:
        concepts = self.split.graph.concepts
        return compute_data_hash([concepts.labels], concepts.get_memberships().get_columns())


@dataclass(frozen=True)
class WindowSettings:
    """The windows over which link probabilities are evaluated."""

    start_times: list[float]
    length: float
    seed: int
    """The seed that samples the query entities."""


@dataclass(frozen=True, eq=False)
class ForecastEvaluation(Evaluation):
    """Both ends of each test fact and, with `windows`, the link probabilities of models that have them."""

    protocol = "forecast"
    windows: WindowSettings | None = None

    def build_run_config(self, fit: LazyFit) -> dict[str, Any]:
        config = super().build_run_config(fit)
        for group in self.split.graph.query_groups:
            config["preset"] += f" relation={group.name}"
            config["relations"] = self.split.graph.relations.text.gather(group.members).to_list()
        if windows := self._get_windows(fit):
            config["preset"] += f" within={io.format_duration(windows.length, self.split.graph.axis)}"
            config["windows"] = {"length": windows.length, "seed": windows.seed}
        return config

    def evaluate(self, fits: Sequence[LazyFit], environment: dict[str, Any], cluster: Cluster) -> list[Run]:
        queries = evaluate_queries(self.split, {fit.name: fit.model for fit in fits}, cluster)
        return [self._build_run(fit, queries.filter(model=fit.name), environment) for fit in fits]

    def _build_run(self, fit: LazyFit, queries: pl.DataFrame, environment: dict[str, Any]) -> Run:
        details = {"queries": queries}
        cases = select_top_answer_cases(queries)
        all_cases = cases.with_columns(askers=pl.lit("all"))
        calibration = summarize_calibration(pl.concat([all_cases, cases]), ["askers"]).to_dicts()
        if windows := self._get_windows(fit):
            details["windows"] = evaluate_windows(
                self.split, {fit.name: fit.model}, windows.start_times, windows.length, windows.seed
            )
            link_cases = select_link_cases(details["windows"], get_group_name(self.split))
            calibration += summarize_calibration(link_cases, ["askers", "question"]).to_dicts()
        ranks = queries.select(
            pl.Series(QUERY_ENTITY_COLUMN, self.split.links.entity), HISTORY_COLUMN, **{FILTER_NAME: "rank"}
        )
        ranks = ranks.sort(QUERY_ENTITY_COLUMN, maintain_order=True)  # This halves the size of the file.
        fit_info = fit.fit_info | {"environment": environment}
        return Run(self.build_run_config(fit), fit_info, ranks, calibration, details)

    def _get_windows(self, fit: LazyFit) -> WindowSettings | None:
        return self.windows if fit.model_class.abilities.link_probabilities else None

    def _list_query_arrays(self) -> list[Array]:
        return [self.split.get_horizons(self.split.links.time)]


@dataclass(frozen=True, eq=False)
class NewLinkEvaluation(Evaluation):
    """The cases of the new-link protocol."""

    protocol = "new-links"
    cases: pl.DataFrame

    def evaluate(self, fits: Sequence[LazyFit], environment: dict[str, Any], cluster: Cluster) -> list[Run]:
        queries = evaluate_new_links(self.split, {fit.name: fit.model for fit in fits}, self.cases, cluster)
        subjects = self.cases["subject"].alias(QUERY_ENTITY_COLUMN)
        return [
            Run(
                self.build_run_config(fit),
                fit.fit_info | {"environment": environment},
                rows.select(subjects, HISTORY_COLUMN, *LIST_METRIC_NAMES),
                details={"new_link_queries": rows},
            )
            for fit, rows in zip(fits, queries.partition_by("model", maintain_order=True), strict=True)
        ]

    def _list_query_arrays(self) -> list[Array]:
        cutoff = np.array([self.split.cutoff_time])
        return [cutoff, *(self.cases[name].to_numpy() for name in ("subject", "horizon", "time"))]


def collect_runs(
    evaluations: Sequence[Evaluation],
    fits: Sequence[LazyFit],
    records_directory: Path | None,
    cluster: Cluster = None,
    *,
    needs_details: bool = True,
) -> list[Run]:
    """Return a run for each evaluation and each of `fits`, whose names differ, in that order.

    Runs that `records_directory` contains are loaded, unless they lack the details that `needs_details`
    requests. The others are executed, and saved there as each finishes.
    """
    environment = describe_environment()
    if records_directory is None:  # The models then share the view of each step.
        return [run for evaluation in evaluations for run in evaluation.evaluate(fits, environment, cluster)]
    runs = {}
    for fit in fits:
        for evaluation in evaluations:
            run = find_run(evaluation.build_run_config(fit), records_directory)
            if run is None or (needs_details and not run.details):
                (run,) = evaluation.evaluate([fit], environment, cluster)
                run.save(records_directory)
            runs[evaluation, fit] = run
    return [runs[evaluation, fit] for evaluation in evaluations for fit in fits]


def concatenate_details(runs: Sequence[Run], name: str) -> pl.DataFrame | None:
    """Return the rows of `details[name]` of all `runs` that have it, or None if none has."""
    tables = [run.details[name] for run in runs if name in run.details]
    return pl.concat(tables, how="vertical_relaxed") if tables else None


def list_inputs(graph: Graph, names: bool) -> tuple[str, ...]:
    """Return the kinds of input that the models may read."""
    inputs = ["facts"]
    if names:
        inputs.append("names")
    if len(graph.concepts.get_memberships()):
        inputs.append("concepts")
    return tuple(inputs)
