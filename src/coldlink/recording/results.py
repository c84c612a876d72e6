"""Aggregating runs into a table of metrics with confidence intervals."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.recording.environment import get_code_label
from coldlink.recording.records import HISTORY_COLUMN, QUERY_ENTITY_COLUMN, Run, load_runs
from coldlink.task import metrics
from coldlink.task.new_links import KNOWN_GROUP
from coldlink.utils.arrays import Array
from coldlink.utils.filesystem import StrPath
from coldlink.utils.messages import Parameter

SUBJECT_FILTERS = frozendict(
    new=pl.col(HISTORY_COLUMN) != KNOWN_GROUP, known=pl.col(HISTORY_COLUMN) == KNOWN_GROUP
)
"""The groups of the new-link protocol's cases that get a row."""

_LABEL_COLUMNS = ("dataset", "protocol", "part", "model", "preset", "inputs")
# These columns may be all null, in which case their types cannot be inferred.
_NULLABLE_COLUMN_TYPES = frozendict(
    mrr_seed_sd=pl.Float64, fit_seconds=pl.Float64, parameters=pl.Int64, peak_memory_mb=pl.Int64
)


def results(records: StrPath, against: str | None = None) -> pl.DataFrame:
    """Tabulate all the runs that `benchmark` and `backtest` have recorded in a directory.

    Args:
        records: The directory that was passed to them as `records`.
        against: The baseline for the `mrr_gain` columns: a model's name, which prefers its default preset
            without entity names, or a name and the text of the `preset` column, as in "filt paper".

    Returns:
        The table of `benchmark`: a row for each filter and each group of runs that differ only by seed.

    Raises:
        ColdlinkError: `records` contains no run or a damaged one, or no run matches `against`.
    """
    return tabulate_runs(load_runs(records), against)


def tabulate_runs(runs: Iterable[Run], against: str | None = None) -> pl.DataFrame:
    """Return the table of `results` for `runs`."""
    # New-link runs are last, so that the order of the columns does not depend on that of `runs`.
    groups = sorted(group_by_config(runs), key=lambda group: not group.runs[0].filter_names)
    baselines = {} if against is None else _select_baselines(groups, against)
    rows = [row for group in groups for row in _summarize_group(group, baselines.get(group.evaluation_key))]
    # A column has one type, so "random" turns the shot counts into text.
    if any(isinstance(row["shots"], str) for row in rows):
        rows = [row | {"shots": str(row["shots"])} for row in rows]
    return pl.DataFrame(rows, schema_overrides=dict(_NULLABLE_COLUMN_TYPES), infer_schema_length=None)


def summarize_difference(
    name: str, values: Array, baseline_values: Array, entity_ids: Array
) -> dict[str, float]:
    """Return the mean difference as `name`, with an interval from resampling the same entities for both."""
    return metrics.summarize_metrics({name: values - baseline_values}, entity_ids)


def require_evaluated_model(against: str | None, model_names: Collection[str]) -> None:
    """Raise `ColdlinkError` unless `against` is None or one of `model_names`."""
    if against is not None and against not in model_names:
        raise ColdlinkError(
            t"{Parameter('against')} must be one of the benchmarked models ({', '.join(model_names)}), "
            t"not {against!r}."
        )


@dataclass(frozen=True)
class SeedGroup:
    """Runs that differ only by seed, and so have the same queries."""

    runs: list[Run]

    @property
    def config(self) -> dict[str, Any]:
        return self.runs[0].config

    @property
    def evaluation_key(self) -> tuple[Any, ...]:
        """Equal for groups that were evaluated on the same queries with the same support facts."""
        return tuple(self.config[key] for key in ("data_hash", "protocol", "part", "shots"))

    @property
    def query_entity_ids(self) -> Array:
        return self.runs[0].ranks[QUERY_ENTITY_COLUMN].to_numpy()

    @property
    def code_labels(self) -> list[str]:
        """The distinct commits or versions that the runs were measured on."""
        return sorted({label for run in self.runs if (label := get_code_label(run.fit_info))})

    def select_queries(self, predicate: pl.Expr) -> SeedGroup:
        """Return the group with only the rows of `Run.ranks` that satisfy `predicate`."""
        return SeedGroup([replace(run, ranks=run.ranks.filter(predicate)) for run in self.runs])

    def average_query_metrics(self, filter_name: str | None) -> dict[str, Array]:
        """Return `Run.compute_query_metrics`, averaged over the seeds."""
        by_seed = [run.compute_query_metrics(filter_name) for run in self.runs]
        return {name: np.mean([values[name] for values in by_seed], axis=0) for name in by_seed[0]}


def group_by_config(runs: Iterable[Run]) -> list[SeedGroup]:
    """Group `runs` by all of their config but the seed, in order of first appearance."""
    runs_by_config: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        runs_by_config[repr(run.config | {"seed": 0})].append(run)
    return [SeedGroup(group_runs) for group_runs in runs_by_config.values()]


def _summarize_group(group: SeedGroup, baseline: SeedGroup | None) -> list[dict[str, Any]]:
    """Return a row for each filter or, under the new-link protocol, for new and for known subjects."""
    if filter_names := group.runs[0].filter_names:
        # A rank is NaN for a query that is not part of that filter's row.
        has_rank = {name: pl.col(name).is_not_nan() for name in filter_names}
        return [
            _build_row(group.select_queries(is_member), baseline and baseline.select_queries(is_member), name)
            for name, is_member in has_rank.items()
        ]
    return [
        _build_row(members, baseline and baseline.select_queries(is_member), None) | {"subjects": subjects}
        for subjects, is_member in SUBJECT_FILTERS.items()
        if len((members := group.select_queries(is_member)).query_entity_ids)
    ]


def _build_row(group: SeedGroup, baseline: SeedGroup | None, filter_name: str | None) -> dict[str, Any]:
    """Return one row. Each query's metrics are averaged over the seeds before entities are resampled."""
    seed_averages = group.average_query_metrics(filter_name)
    main_metric = next(iter(seed_averages))
    means_by_seed = pl.Series(
        [run.compute_query_metrics(filter_name)[main_metric].mean() for run in group.runs]
    )
    row = {
        **{column: group.config[column] for column in _LABEL_COLUMNS},
        "filter": filter_name,
        "shots": group.config["shots"],
        "seeds": len(group.runs),
        "queries": len(group.query_entity_ids),
        **metrics.summarize_metrics(seed_averages, group.query_entity_ids),
        "mrr_seed_sd": None,
        f"{main_metric}_seed_sd": means_by_seed.std(),
        "fit_seconds": pl.Series([run.fit_info.get("seconds") for run in group.runs]).mean(),
        "peak_memory_mb": pl.Series([run.fit_info.get("peak_memory_mb") for run in group.runs]).max(),
        "parameters": group.runs[0].fit_info.get("parameters"),
    }
    if baseline is not None:
        baseline_values = baseline.average_query_metrics(filter_name)[main_metric]
        row |= summarize_difference(
            f"{main_metric}_gain", seed_averages[main_metric], baseline_values, group.query_entity_ids
        )
    if all(run.calibration and run.calibration[0]["askers"] == "all" for run in group.runs):
        row["calibration_error"] = np.mean([run.calibration[0]["calibration_error"] for run in group.runs])
    if "since" in group.config:
        row["since"] = group.config["since"]
    return row | {"code": ", ".join(group.code_labels)}


def _select_baselines(groups: Iterable[SeedGroup], against: str) -> dict[tuple[Any, ...], SeedGroup]:
    """Return the group that `against` names for each `evaluation_key`."""
    model_name, _, preset = against.partition(" ")
    candidates_by_evaluation: dict[tuple[Any, ...], list[SeedGroup]] = defaultdict(list)
    for group in groups:
        if group.config["model"] == model_name and preset in ("", group.config["preset"]):
            candidates_by_evaluation[group.evaluation_key].append(group)
    if not candidates_by_evaluation:
        raise ColdlinkError(
            t"{Parameter('against', against)} matches no run: use a model of the results, "
            t"optionally followed by its preset."
        )
    return {
        evaluation_key: min(candidates, key=_get_baseline_sort_key)
        for evaluation_key, candidates in candidates_by_evaluation.items()
    }


def _get_baseline_sort_key(group: SeedGroup) -> tuple[bool, bool]:
    """Return a key that sorts the default preset first, and then runs without entity names."""
    return group.config["preset"] != "default", "names" in group.config["inputs"]
