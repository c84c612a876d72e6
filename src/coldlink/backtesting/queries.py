"""Walk-forward evaluation of fitted models on the test queries: the table `Backtest.queries`."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from coldlink.api.results import build_entity_column, build_fact_columns
from coldlink.graph import Graph
from coldlink.graph.relations import is_inverse
from coldlink.io.parsing.sides import get_disjoint_types, get_type_indices
from coldlink.models.base import Model
from coldlink.models.grouping import wrap_model_for_groups
from coldlink.task.walk_forward import Forecasts, WalkForwardSplit
from coldlink.utils.arrays import Array
from coldlink.utils.distributed import Cluster, open_workers
from coldlink.utils.logging import track_progress

MAX_FACTS_BY_HISTORY = frozendict({"0": 0, "1-3": 3, "4-10": 10, "11+": np.inf})
"""The values of the `history` column, and the maximum number of earlier facts of a query entity in each."""

UNTYPED_SIDE_NAMES = ("subject", "object")


class _StepResult(NamedTuple):
    earlier_fact_counts: Array
    """The number of visible facts of each query's entity."""
    forecasts: dict[str, Forecasts]
    """By model name."""


def evaluate_queries(
    split: WalkForwardSplit, models: dict[str, Model[Any]], cluster: Cluster
) -> pl.DataFrame:
    """Return a row for each model and test query. Each model's rows are in the order of `split.links`."""
    batches = split.list_batches()
    with open_workers(cluster, _evaluate_batch, (split, models)) as run_jobs:
        step_results = list(track_progress(run_jobs(batches), "Walking forward", len(batches)))

    earlier_fact_counts = np.concatenate([result.earlier_fact_counts for result in step_results])
    query_table = _build_query_table(split, earlier_fact_counts)
    model_tables = []
    for name, model in models.items():
        forecasts = Forecasts.concatenate(*(result.forecasts[name] for result in step_results))
        forecast_columns = _build_forecast_columns(split, model, forecasts)
        model_tables.append(query_table.select(pl.lit(name).alias("model"), pl.all(), **forecast_columns))
    return pl.concat(model_tables)


def build_asked_for_column(directed_relations: Array) -> pl.Series:
    """Return the end of the fact that each query predicts: "object", or "subject" for an inverse relation."""
    return pl.Series(["object", "subject"]).gather(is_inverse(directed_relations).astype(np.int64))


def get_side_names(graph: Graph) -> tuple[str, str]:
    """Return the types of the subjects and of the objects if they differ, and else "subject" and "object".

    Several types of one side are joined, as in "book or film".
    """
    fixed_types = graph.conventions.get("fixed_types", {})
    side_types = get_disjoint_types(graph) or [[fixed_types.get(side, "")] for side in UNTYPED_SIDE_NAMES]
    subject_name, object_name = (
        " or ".join(type_name or side for type_name in types)
        for side, types in zip(UNTYPED_SIDE_NAMES, side_types, strict=True)
    )
    return UNTYPED_SIDE_NAMES if subject_name == object_name else (subject_name, object_name)


def build_model_views(view: Graph, models: dict[str, Model[Any]]) -> dict[str, Graph]:
    """Return the graph that each model may read in place of `view`, by model name."""
    # A view still stores the later facts. A model without `keeps_to_past` gets a copy that lacks them.
    needs_copy = not all(model.abilities.keeps_to_past for model in models.values())
    past_copy = view.compact() if needs_copy else view
    return {name: view if model.abilities.keeps_to_past else past_copy for name, model in models.items()}


def _evaluate_batch(shared_state: tuple[WalkForwardSplit, dict[str, Model[Any]]], rows: slice) -> _StepResult:
    """Evaluate all models on one item of `split.list_batches()`."""
    split, models = shared_state
    horizons = split.get_horizons(split.links.time[rows])
    view = split.graph.slice_before(horizons[-1])
    earlier_fact_counts = view.facts.count_links(split.links.entity[rows], cutoff_times=horizons)
    forecasts = {
        name: split.evaluate_batch(wrap_model_for_groups(model, view).score_before, view, rows)
        for name, model in models.items()
    }
    return _StepResult(earlier_fact_counts, forecasts)


def _build_query_table(split: WalkForwardSplit, earlier_fact_counts: Array) -> pl.DataFrame:
    """Return the columns that are the same for every model."""
    history_indices = np.searchsorted(list(MAX_FACTS_BY_HISTORY.values()), earlier_fact_counts)
    return pl.DataFrame(
        {
            **build_fact_columns(split.graph, split.links.to_facts()),
            "asker": build_entity_column(split.graph, split.links.entity),
            "asked_for": build_asked_for_column(split.links.relation),
            "direction": _build_direction_column(split),
            "types": _build_types_column(split),
            "earlier_facts": earlier_fact_counts,
            "history": pl.Series(list(MAX_FACTS_BY_HISTORY)).gather(history_indices),
            "repeated": split.mark_repeated_links(),
        }
    )


def _build_direction_column(split: WalkForwardSplit) -> pl.Series:
    """Return each query's direction as "user → movie", or as "subject → object" for ends without a type."""
    subject_type, object_type = get_side_names(split.graph)
    directions = pl.Series([f"{subject_type} → {object_type}", f"{object_type} → {subject_type}"])
    return directions.gather(is_inverse(split.links.relation).astype(np.int64))


def _build_types_column(split: WalkForwardSplit) -> pl.Series:
    """Return the types of each query's entity and answer, as "user → book". An untyped one has its side."""
    types, facts = tuple(split.graph.conventions.get("types", ())), split.links.to_facts()
    indices = get_type_indices(split.graph, types)
    subject_types, object_types = (
        pl.Series([*types, side]).gather(indices[entities].astype(np.int64))
        for side, entities in zip(UNTYPED_SIDE_NAMES, (facts.subject, facts.object), strict=True)
    )
    inverse_types, forward_types = object_types + " → " + subject_types, subject_types + " → " + object_types
    return inverse_types.zip_with(pl.Series(is_inverse(split.links.relation)), forward_types)


def _build_forecast_columns(
    split: WalkForwardSplit, model: Model[Any], forecasts: Forecasts
) -> dict[str, pl.Series]:
    """Return one model's columns. The top answer's are null where the model did not score the query."""
    unscored_rows = np.flatnonzero(forecasts.top_entity < 0)
    top_answers = build_entity_column(split.graph, np.maximum(forecasts.top_entity, 0))
    if model.abilities.probabilities:
        top_probabilities = np.exp(forecasts.top_score)
    else:
        top_probabilities = np.full(len(forecasts), np.nan)
    return {
        "rank": pl.Series(forecasts.rank),
        "reciprocal_rank": pl.Series(1 / forecasts.rank),
        "top_answer": top_answers.scatter(unscored_rows, None),
        "top_score": pl.Series(forecasts.top_score, nan_to_null=True),
        "top_probability": pl.Series(top_probabilities, nan_to_null=True),
        "top_is_right": pl.Series(forecasts.top_entity == split.links.other),
    }
