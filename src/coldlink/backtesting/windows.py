"""Evaluation of `link_probability` over time windows: the table `Backtest.windows`.

Models are queried at the start of a window, and each top answer's link either occurs in it or does not.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.display import format_display_time
from coldlink.api.relation_queries import decode_query_relations
from coldlink.api.results import build_entity_column
from coldlink.backtesting.groups import GroupSplit
from coldlink.backtesting.queries import build_asked_for_column
from coldlink.exceptions import InsufficientDataError
from coldlink.graph import Facts, Graph, Links, Queries
from coldlink.graph.relation_groups import to_group_index, to_group_relation
from coldlink.graph.relations import is_inverse, to_base_relation, to_directed_relation
from coldlink.models.base import Model
from coldlink.models.grouping import wrap_model_for_groups
from coldlink.models.link_probability import compute_link_probabilities
from coldlink.task import windows
from coldlink.task.answer_sides import iter_side_queries
from coldlink.task.ranking import TopK, predict_top_k
from coldlink.task.walk_forward import WalkForwardSplit
from coldlink.utils.arrays import Array
from coldlink.utils.logging import track_progress
from coldlink.utils.messages import Parameter

_MAX_WINDOWS = 5
_MAX_ENTITIES_PER_GROUP = 600  # Each window samples two groups: newcomers, and other entities.
_ANSWERS_PER_QUERY = 10


def get_latest_window_start(graph: Graph, window_length: float) -> float:
    """Return the start of the window that ends with the graph's last time step.

    Raises:
        InsufficientDataError: The window does not start after the second time step that has facts.
    """
    step_times, _ = graph.facts.count_per_step()
    if len(step_times):
        latest_start = graph.axis.get_next_step(graph.now) - window_length
        if latest_start > step_times[:2].max():
            return latest_start
    raise InsufficientDataError(
        t"The facts cover too short a period to evaluate a window of "
        t"{io.format_duration(window_length, graph.axis)}: use a shorter {Parameter('within')}."
    )


def choose_window_starts(split: WalkForwardSplit, window_length: float) -> list[float]:
    """Return up to `_MAX_WINDOWS` evenly spaced test steps whose windows the facts cover entirely.

    Raises:
        InsufficientDataError: There is no such step.
    """
    axis = split.graph.axis
    step_times = np.unique(np.maximum(axis.floor_to_step(split.test_facts.time), split.cutoff_time))
    latest_start = get_latest_window_start(split.graph, window_length)
    step_times = step_times[step_times <= latest_start]
    if not len(step_times):
        raise InsufficientDataError(
            t"No window of {io.format_duration(window_length, axis)} fits after the cutoff: "
            t"set {Parameter('since')} to a time before {format_display_time(latest_start, axis)}."
        )
    indices = np.linspace(0, len(step_times) - 1, _MAX_WINDOWS).round().astype(int)
    return np.unique(step_times[indices]).tolist()


def evaluate_windows(
    split: WalkForwardSplit,
    models: dict[str, Model[Any]],
    start_times: list[float],
    window_length: float,
    seed: int,
) -> pl.DataFrame:
    """Return a row for each window, model, query and top answer, with `link_probability` and `happened`.

    Models that do not predict link probabilities are skipped.
    """
    tables = []
    for start_time in track_progress(start_times, "Evaluating windows"):
        view = split.graph.slice_before(start_time)
        is_newcomer = windows.mark_first_seen_since(view, windows.get_recent_start(view, start_time))
        query_entities = _sample_query_entities(view, is_newcomer, seed)
        queries = windows.build_window_queries(view, query_entities, start_time)
        if isinstance(split, GroupSplit):
            queries = _ask_for_group(queries)
        for name, model in models.items():
            if model.abilities.link_probabilities:
                table = _evaluate_window(split, model, view, queries, is_newcomer, window_length)
                tables.append(table.select(pl.lit(name).alias("model"), pl.all()))
    return pl.concat(tables, how="vertical_relaxed")


def _sample_query_entities(view: Graph, is_newcomer: Array, seed: int) -> Array:
    """Return a sample of the newcomers, followed by a sample of the other entities.

    Every entity with a visible fact is eligible, so those that are inactive in the window are included.
    """
    rng = np.random.default_rng(seed)
    groups = (np.flatnonzero(is_newcomer), np.flatnonzero((view.degrees > 0) & ~is_newcomer))
    return np.concatenate([rng.permutation(group)[:_MAX_ENTITIES_PER_GROUP] for group in groups])


def _ask_for_group(queries: Queries) -> Queries:
    """Return `queries` with the split's group in place of each relation, except any relation."""
    group_relations = to_directed_relation(to_group_relation(0), is_inverse(queries.relation))
    relations = np.where(queries.relation < 0, queries.relation, group_relations)
    return replace(queries, relation=relations.astype(np.int32))


def _predict_answers(model: Model[Any], view: Graph, queries: Queries) -> TopK:
    """Return the top answers among those that `predict` would list, sorted by query and rank."""
    queries = replace(queries, new=None if model.may_repeat_pairs() else "direction")
    parts = []
    for rows, side_queries in iter_side_queries(view, queries):
        part = predict_top_k(wrap_model_for_groups(model, view).score, view, side_queries, _ANSWERS_PER_QUERY)
        parts.append(replace(part, query=rows[part.query]))
    top_k = TopK.empty().concatenate(*parts)
    return top_k[np.argsort(top_k.query, kind="stable")]


def _mark_observed_links(links: Links, facts: Facts, window_length: float) -> Array:
    """Return a mask of the `links`, which share one time, that `facts` has in the window from that time."""
    start_time = links.time.min(initial=np.inf)
    is_in_window = (facts.time >= start_time) & (facts.time < start_time + window_length)
    return windows.find_first_times(links, facts[is_in_window]) < np.inf


def _evaluate_window(
    split: WalkForwardSplit,
    model: Model[Any],
    view: Graph,
    queries: Queries,
    is_newcomer: Array,
    window_length: float,
) -> pl.DataFrame:
    """Return one model's rows for the window that starts at the time of `queries`."""
    top_k = _predict_answers(model, view, queries)
    links = queries[top_k.query].to_links(top_k.entity)
    happened = _mark_observed_links(links, split.test_facts, window_length)
    if isinstance(split, GroupSplit):
        is_group = to_group_index(links.relation) >= 0
        happened[is_group] = _mark_observed_links(links[is_group], split.group_facts, window_length)
    return pl.DataFrame(
        {
            "time": io.format_times(links.time, view.axis),
            "asker": build_entity_column(view, links.entity),
            "newcomer": is_newcomer[links.entity],
            "relation": decode_query_relations(view, to_base_relation(links.relation)),
            "asked_for": build_asked_for_column(links.relation),
            "rank": top_k.rank,
            "entity": build_entity_column(view, links.other),
            "link_probability": compute_link_probabilities(model, view, links, window_length),
            "happened": happened,
        }
    )
