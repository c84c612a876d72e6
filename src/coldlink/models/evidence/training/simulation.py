"""The mix of training queries that are simulated from a graph, in batches with leak-free statistics."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from coldlink.graph import ANY_RELATION, Graph
from coldlink.graph.relations import is_inverse, to_directed_relation
from coldlink.models.evidence.options import TraversalOptions
from coldlink.models.evidence.statistics import Statistics, compute_statistics, is_interaction_log
from coldlink.sampling.new_links import sample_new_link_queries
from coldlink.sampling.queries import (
    QueryGroup,
    sample_completion_queries,
    sample_emergence_queries,
    sample_live_queries,
    sample_step_queries,
    split_into_periods,
)
from coldlink.task.evaluator import EvaluationSet
from coldlink.utils.arrays import Array, split_into_slices
from coldlink.utils.logging import track_progress
from coldlink.utils.threads import map_parallel


class QueryMix(NamedTuple):
    """The number of training queries of each kind, relative to the setting `queries`."""

    completion: float
    forecast: float
    new_link: float
    boundaries: tuple[float, ...]
    """The periods of the last two kinds, as shares of the history. Each has statistics of its own."""


# A log's ranker stops improving sooner, and a query for new links has many answers, so fewer are simulated.
_LOG_MIX = QueryMix(completion=0.04, forecast=0.23, new_link=0.2, boundaries=(0.2, 0.45, 0.7, 0.87, 1.0))
_KNOWLEDGE_GRAPH_MIX = QueryMix(
    completion=0.58, forecast=0.39, new_link=0.03, boundaries=(0.4, 0.65, 0.85, 1.0)
)
# If times are finer than a step, this share of the forecasts see all facts before their own time.
_LIVE_SHARE = 0.65
# The queries for the ranker of entities without a fact, relative to all others. The last period has none,
# because few entities are still to emerge in it.
_EMERGENCE_SHARE = 0.2
# Completion samples are drawn until this many exist, or at most 1 / _SHORTFALL_DIVISOR of the queries
# is missing.
_MAX_COMPLETION_SAMPLES = 64
_SHORTFALL_DIVISOR = 100
# These shares of the queries lose an input, so that one model also serves calls without it.
_RELATION_DROPOUT = 0.06
_CONCEPT_DROPOUT = 0.08
_FACTOR_DROPOUT = 0.15
_QUERIES_PER_BATCH = 256


class QueryBatch(NamedTuple):
    """Training queries that share a view: the work of one thread at a time."""

    graph: Graph
    """All facts, for filtering true answers."""
    view: Graph
    statistics: Statistics
    """Counted without the answers."""
    options: TraversalOptions
    group: QueryGroup
    query_relations: Array
    """The relations as the model sees them: some are dropped."""
    has_concepts: Array
    has_factors: Array

    def select_rows(self, rows: Array | slice) -> QueryBatch:
        return self._replace(
            group=self.group.select_rows(rows),
            query_relations=self.query_relations[rows],
            has_concepts=self.has_concepts[rows],
            has_factors=self.has_factors[rows],
        )


class SimulatedQueries(NamedTuple):
    ordinary: list[QueryBatch]
    emergence: list[QueryBatch]
    """The queries for the ranker of entities without a fact."""


class _Sample(NamedTuple):
    """Groups of queries on a view, none of whose answers is before `start_time`."""

    view: Graph
    start_time: float
    groups: list[QueryGroup]
    emergence_groups: list[QueryGroup]


def select_mix(graph: Graph, validation: EvaluationSet | None) -> QueryMix:
    """Return the mix for `graph`. A log gets mostly forecasts, unless it is validated on completions."""
    has_history = len(list(split_into_periods(graph, _LOG_MIX.boundaries))) > 1
    is_completed = (
        validation is not None and validation.links.time.min(initial=np.inf) < graph.facts.get_time_range()[1]
    )
    return (
        _LOG_MIX if is_interaction_log(graph) and has_history and not is_completed else _KNOWLEDGE_GRAPH_MIX
    )


def simulate_queries(
    graph: Graph, options: TraversalOptions, mix: QueryMix, query_count: int, rng: np.random.Generator
) -> SimulatedQueries:
    """Return about `query_count` ordinary queries, or all that `graph` allows, and those for emergence."""
    samples = [
        *_sample_periods(graph, mix, query_count, rng),
        *_sample_completions(graph, mix, query_count, rng),
    ]

    def count_statistics(sample: _Sample) -> Statistics:
        view = sample.view.slice_before(sample.start_time)
        return compute_statistics(
            view, options.use_names, options.encoder, fits_factors=sample.start_time < np.inf
        )

    queries = SimulatedQueries([], [])
    all_statistics = map_parallel(count_statistics, samples)
    for sample, statistics in zip(track_progress(samples, "Simulating queries"), all_statistics, strict=True):
        has_shared_attributes = statistics.idf_squared.min() < statistics.idf_squared[-1]
        groups_by_kind = sample.groups, sample.emergence_groups if has_shared_attributes else []
        for batches, groups in zip(queries, groups_by_kind, strict=True):
            for group in groups:
                batch = _drop_inputs(graph, sample.view, statistics, options, group, rng)
                batches += map(batch.select_rows, split_into_slices(len(group.links), _QUERIES_PER_BATCH))
    return queries


def subsample_queries(
    batches: Sequence[QueryBatch], query_count: int, rng: np.random.Generator
) -> list[QueryBatch]:
    """Return batches with a random subset of about `query_count` queries."""
    keep_probability = query_count / max(sum(len(batch.query_relations) for batch in batches), 1)
    masks = (rng.random(len(batch.query_relations)) < keep_probability for batch in batches)
    return [
        batch.select_rows(is_kept) for batch, is_kept in zip(batches, masks, strict=True) if is_kept.any()
    ]


def _sample_periods(
    graph: Graph, mix: QueryMix, query_count: int, rng: np.random.Generator
) -> Iterator[_Sample]:
    size = query_count / (len(mix.boundaries) - 1)
    live_share = _LIVE_SHARE if graph.axis.binned else 0
    periods = list(split_into_periods(graph, mix.boundaries))
    for index, period in enumerate(periods):
        groups = sample_step_queries(graph, period, int(size * mix.forecast * (1 - live_share)), rng)
        if live_share:
            groups.append(sample_live_queries(graph, period, int(size * mix.forecast * live_share), rng))
        groups.append(sample_new_link_queries(graph, period, int(size * mix.new_link), rng))
        emergence_groups = []
        if index < len(periods) - 1:
            emergence_size = 2 + int(_EMERGENCE_SHARE * query_count / (len(periods) - 1))
            emergence_groups.append(sample_emergence_queries(graph, period, emergence_size, rng))
        yield _Sample(graph, period.step_times[0], groups, emergence_groups)


def _sample_completions(
    graph: Graph, mix: QueryMix, query_count: int, rng: np.random.Generator
) -> Iterator[_Sample]:
    missing_count = int(mix.completion * query_count)
    for _ in range(int(_MAX_COMPLETION_SAMPLES * mix.completion / _KNOWLEDGE_GRAPH_MIX.completion)):
        if missing_count <= query_count // _SHORTFALL_DIVISOR:
            return
        view, group = sample_completion_queries(graph, missing_count, rng)
        missing_count -= len(group.links)
        yield _Sample(view, np.inf, [group], [])


def _drop_inputs(
    graph: Graph,
    view: Graph,
    statistics: Statistics,
    options: TraversalOptions,
    group: QueryGroup,
    rng: np.random.Generator,
) -> QueryBatch:
    """Return `group` as one batch, in which some queries lack their relation, concepts or factors."""
    group = group.select_rows(np.argsort(group.links.time, kind="stable"))  # They read the same memory.
    relations = group.links.relation
    relation_draws, concept_draws, factor_draws = rng.random((3, len(relations)))
    if np.count_nonzero(graph.relation_counts) > 1:
        any_relations = to_directed_relation(ANY_RELATION, is_inverse(relations))
        relations = np.where(relation_draws < _RELATION_DROPOUT, any_relations, relations)
    has_concepts, has_factors = concept_draws >= _CONCEPT_DROPOUT, factor_draws >= _FACTOR_DROPOUT
    return QueryBatch(graph, view, statistics, options, group, relations, has_concepts, has_factors)
