"""Queries in the form that the kernels take, each with its own cutoff time."""

from typing import NamedTuple

import numpy as np

from coldlink.graph import Graph, Queries
from coldlink.models.evidence.kernels.extras import MAX_LISTED_ALLOWED, AnswerScope
from coldlink.models.evidence.statistics import Statistics
from coldlink.models.evidence.timeline import get_timeline
from coldlink.task.cutoffs import find_latest_times
from coldlink.task.scores import Lists
from coldlink.utils.arrays import Array

# In time units. Training has few queries that are further past their horizon.
_MAX_LEAD_TIME = 14


class QueryBlock(NamedTuple):
    """Arrays of fixed types, so that the kernel is compiled only once, with an element for each query."""

    entity: Array
    relation: Array
    time: Array
    """Limited by `Timeline.limit_times`."""
    cutoff_time: Array
    horizon: Array
    outage_count: Array
    """The number of `Timeline.outages` before the cutoff."""
    has_concepts: Array
    has_factors: Array
    excludes_partners: Array

    def select_rows(self, rows: slice) -> QueryBlock:
        return QueryBlock(*(array[rows] for array in self))


def build_query_block(
    view: Graph, statistics: Statistics, queries: Queries, cutoff_times: Array | None = None
) -> QueryBlock:
    """Return `queries` for `view` or, with `cutoff_times`, each for its facts before that time."""
    timeline = get_timeline(view, statistics.max_idle_time)
    horizons = np.full(len(queries), timeline.horizon)
    outage_counts = np.full(len(queries), len(timeline.outages))
    step_counts: Array | int = len(timeline.steps)
    if cutoff_times is None:
        cutoff_times = np.full(len(queries), view.facts.cutoff_time)
    else:
        cutoff_times = np.minimum(cutoff_times, view.facts.cutoff_time)
        latest_times = find_latest_times(view, cutoff_times)
        step_counts = timeline.steps.searchsorted(latest_times, "right")
        outage_counts = timeline.outages[:, 0].searchsorted(latest_times, "right")
        ends = latest_times + (0 if view.axis.binned else view.axis.step)
        has_all_steps = (step_counts == len(timeline.steps)) & (not view.axis.binned)
        horizons = np.where(has_all_steps, horizons, np.minimum(horizons, ends))
    return QueryBlock(
        entity=np.array(queries.entity, np.int64),
        relation=np.array(queries.relation, np.int64),
        time=timeline.limit_times(queries.time, _MAX_LEAD_TIME * statistics.time_unit, step_counts, horizons),
        cutoff_time=cutoff_times,
        horizon=horizons,
        outage_count=outage_counts,
        has_concepts=np.ones(len(queries), bool),
        # The factors would reveal the answer to a query about a time that they were fitted on.
        has_factors=np.minimum(queries.time, cutoff_times) > statistics.factor_time,
        excludes_partners=np.full(len(queries), not statistics.has_repeats),
    )


def build_answer_scope(view: Graph, queries: Queries) -> AnswerScope:
    """Return the scope that all `queries` share, in which no entity is excluded yet."""
    is_allowed = np.empty(0, bool) if queries.allowed is None else np.ascontiguousarray(queries.allowed)
    entities = np.flatnonzero(is_allowed if np.count_nonzero(is_allowed) <= MAX_LISTED_ALLOWED else [])
    if len(entities):
        entities = entities[np.argsort(view.entities.get_sort_keys(entities))]
    return AnswerScope(queries.candidates != "seen", is_allowed, entities, Lists.empty(0))
