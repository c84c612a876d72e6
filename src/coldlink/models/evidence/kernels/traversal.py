"""The traversal from queries to shortlists with features, which training and prediction share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from coldlink.graph import Graph
from coldlink.graph.lookup import apply_cutoff
from coldlink.models.evidence.attributes import get_attribute_index
from coldlink.models.evidence.kernels.aggregation import aggregate_messages
from coldlink.models.evidence.kernels.context import find_context_entities
from coldlink.models.evidence.kernels.extras import (
    MAX_EXTRA_COUNT,
    AnswerScope,
    list_extras,
    preselect_unseen,
)
from coldlink.models.evidence.kernels.features import compute_candidate_features, compute_preranker_features
from coldlink.models.evidence.kernels.inputs import Query, TraversalContext, get_relation_row
from coldlink.models.evidence.kernels.mlp import TILE_ROWS, Prerankers
from coldlink.models.evidence.kernels.profiles import build_profiles
from coldlink.models.evidence.kernels.query_features import compute_query_features
from coldlink.models.evidence.kernels.retrieval import (
    accumulate_retrieval_scores,
    prerank_candidates,
    preselect_candidates,
    sample_shortlist,
    select_shortlist,
)
from coldlink.models.evidence.kernels.time_kernels import build_time_tables
from coldlink.models.evidence.kernels.votes import count_votes
from coldlink.models.evidence.kernels.workspace import (
    STATE,
    Workspace,
    add_to_pool,
    allocate_workspace,
    has_capacity,
    reset_workspace,
)
from coldlink.models.evidence.options import TraversalOptions
from coldlink.models.evidence.query_blocks import QueryBlock
from coldlink.models.evidence.schema import CANDIDATE_COUNT, FEATURE_COUNT, QUERY_FEATURE, SHORTLIST_SIZE
from coldlink.models.evidence.statistics import Statistics
from coldlink.models.evidence.timeline import get_timeline
from coldlink.task.scores import Lists
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_macro, compile_slow_kernel, compile_subroutine
from coldlink.utils.jit_references import create_reference

BLOCK_SIZE = 64
"""The maximum number of queries of one traversal."""

# Counting degrees on demand costs a query about as much as building this many rows of a degree table.
_DEGREE_ROWS_PER_QUERY = 100_000
_DEGREE_ROWS_PER_QUERY_WITH_CUTOFF = 5_000


class TraversalResult(NamedTuple):
    """The shortlists and features of a block of queries."""

    features: Array
    """[queries, SHORTLIST_SIZE + TILE_ROWS, FEATURE_COUNT]. Unused rows hold arbitrary values."""
    query_features: Array
    """[queries, QUERY_FEATURE]."""
    shortlist_sizes: Array
    """[queries]. It is -1 where `Sampling.samples_unseen` gives no list."""
    entities: Array
    """[queries, CANDIDATE_COUNT]: the shortlist and, from SHORTLIST_SIZE on, the tail. Padded with -1."""
    tail_odds: Array
    """[queries, tail]: the pre-ranker's odds on each entity, against the answer not being a candidate."""
    target_rows: Array
    """[queries]: the target's feature row, which follows the shortlist if it is not on it; or -1."""
    extra_entities: Array
    """[queries, MAX_EXTRA_COUNT]: see `extras`."""
    extra_shares: Array
    """[queries, MAX_EXTRA_COUNT]: each one's probability, given that the answer is not a candidate."""
    extra_stages: Array
    """[queries, MAX_EXTRA_COUNT]: each one's `EXTRA_STAGE`."""


class Sampling(NamedTuple):
    """How a training traversal samples its shortlists: see `sample_shortlist`."""

    stride: int = 0
    """0 for prediction."""
    samples_unseen: bool = False
    """Whether the entities without a fact are sampled. No list is, if the answer is an ordinary candidate."""


class Traverser:
    """Runs traversals on any number of threads, and owns the lookup tables and the memory that they use.

    It keeps a workspace for each concurrent traversal, because touching newly allocated memory would cost
    more than the queries do.
    """

    def __init__(self) -> None:
        self._time_tables = build_time_tables()
        self._idle_buffers: list[tuple[Workspace, TraversalResult]] = []

    def build_context(
        self, view: Graph, statistics: Statistics, options: TraversalOptions, query_count: int
    ) -> TraversalContext:
        """Return the inputs for traversing `view`.

        `query_count` affects only the speed. It must be 0 if the queries have cutoff times of their own.
        """
        has_cutoff = view.facts.cutoff_time != np.inf
        rows_per_query = _DEGREE_ROWS_PER_QUERY_WITH_CUTOFF if has_cutoff else _DEGREE_ROWS_PER_QUERY
        needs_degree_table = len(view.entities) <= query_count * rows_per_query
        return TraversalContext(
            layers=view.facts.layers,
            entity_count=len(view.entities),
            degrees=view.degrees if needs_degree_table else np.empty(0, np.int64),
            attributes=get_attribute_index(view, options.use_names, options.encoder),
            statistics=statistics,
            time_tables=self._time_tables,
            outages=get_timeline(view, statistics.max_idle_time).outages,
            limits=options.limits,
        )

    @contextmanager
    def traverse(
        self,
        context: TraversalContext,
        prerankers: Prerankers,
        queries: QueryBlock,
        targets: Array | int = -1,
        scope: AnswerScope | None = None,
        sampling: Sampling = Sampling(),  # noqa: B008
        cites_votes: bool = False,
    ) -> Iterator[tuple[TraversalResult, Workspace]]:
        """Yield the result, and the workspace as the last query left it. Both are reused after the block.

        Args:
            context: The result of `build_context`.
            prerankers: If they have no network, the shortlist is selected by priority, and has only the
                pre-ranker's features.
            queries: At most `BLOCK_SIZE` queries.
            targets: For each query, an entity that gets features even if it is not shortlisted, or -1. In
                training they are the answers, and get no row of their own.
            scope: The filters for which `extras` are listed.
            sampling: For training.
            cites_votes: Whether to fill `workspace.citations`.
        """
        query_count = len(queries.entity)
        if scope is None:
            scope = AnswerScope(False, np.empty(0, bool), np.empty(0, np.int64), Lists.empty(query_count))
        workspace, buffers = self._acquire_buffers(context)
        result = TraversalResult(*(array[:query_count] for array in buffers))
        result.entities[:] = result.extra_entities[:] = -1
        result.tail_odds[:] = 0
        workspace.citations.is_enabled[0] = cites_votes
        result.target_rows[:] = targets
        _traverse_queries(context, prerankers, workspace, queries, scope, sampling, result)
        yield result, workspace
        self._idle_buffers.append((workspace, buffers))

    def _acquire_buffers(self, context: TraversalContext) -> tuple[Workspace, TraversalResult]:
        id_counts = context.entity_count, context.attributes.id_limit
        try:
            workspace, buffers = self._idle_buffers.pop()  # Atomic, unlike a test for emptiness before it.
        except IndexError:
            return allocate_workspace(*id_counts), _allocate_result()
        if not has_capacity(workspace, *id_counts):
            workspace = allocate_workspace(*id_counts)
        return workspace, buffers


def _allocate_result() -> TraversalResult:
    return TraversalResult(
        features=np.zeros((BLOCK_SIZE, SHORTLIST_SIZE + TILE_ROWS, FEATURE_COUNT), np.float32),
        query_features=np.zeros((BLOCK_SIZE, len(QUERY_FEATURE)), np.float32),
        shortlist_sizes=np.zeros(BLOCK_SIZE, np.int64),
        entities=np.zeros((BLOCK_SIZE, CANDIDATE_COUNT), np.int32),
        tail_odds=np.zeros((BLOCK_SIZE, CANDIDATE_COUNT - SHORTLIST_SIZE), np.float32),
        target_rows=np.zeros(BLOCK_SIZE, np.int64),
        extra_entities=np.zeros((BLOCK_SIZE, MAX_EXTRA_COUNT), np.int32),
        extra_shares=np.zeros((BLOCK_SIZE, MAX_EXTRA_COUNT)),
        extra_stages=np.zeros((BLOCK_SIZE, MAX_EXTRA_COUNT), np.int8),
    )


@compile_slow_kernel
def _traverse_queries(
    shared_context: TraversalContext,
    networks: Prerankers,
    memory: Workspace,
    queries: QueryBlock,
    scope: AnswerScope,
    sampling: Sampling,
    result: TraversalResult,
) -> None:
    """Fill `result`. On entry, `result.target_rows` holds the target entities."""
    prerankers, workspace = create_reference(networks), create_reference(memory)
    for index in range(len(queries.entity)):
        context, query = _unpack_query(shared_context, queries, index)
        target = result.target_rows[index]
        features, query_features = result.features[index], result.query_features[index]

        reset_workspace(workspace, query.entity)
        find_context_entities(context, query, workspace)
        accumulate_retrieval_scores(context, query, workspace)
        build_profiles(context, workspace)
        if context.statistics.counts_votes:
            count_votes(context, query, workspace)
        compute_query_features(context, query, workspace, query_features)

        candidate_count = preselect_candidates(query, workspace, context.limits.candidates)
        is_preranked = len(prerankers.seen.first_weights) > 0
        if is_preranked:
            prerank_candidates(context, prerankers.seen, workspace, query_features, candidate_count)
        if sampling.samples_unseen:
            candidate_count = -1 if _is_listed(workspace, target) else preselect_unseen(context, workspace)
            if candidate_count < 0:
                result.shortlist_sizes[index] = -1
                continue
        if sampling.stride:
            size = sample_shortlist(workspace, candidate_count, sampling.stride, target, index)
            target = -1
        else:
            size = select_shortlist(workspace, candidate_count, context.limits.shortlist)
            _write_tail(
                workspace, candidate_count, result.entities[index, SHORTLIST_SIZE:], result.tail_odds[index]
            )
            extras = result.extra_entities[index], result.extra_shares[index], result.extra_stages[index]
            list_extras(context, prerankers, workspace, query_features, scope, index, target, extras)
        result.shortlist_sizes[index] = size
        result.target_rows[index] = _assign_feature_rows(workspace, size, target, result.entities[index])

        row_count = max(size, result.target_rows[index] + 1)
        if is_preranked:
            aggregate_messages(context, query, workspace, row_count, features)
            compute_candidate_features(context, query, workspace, row_count, features)
        for row in range(row_count):
            compute_preranker_features(context, workspace, workspace.candidates.shortlist[row], features[row])


@compile_macro
def _unpack_query(
    context: TraversalContext, queries: QueryBlock, index: int
) -> tuple[TraversalContext, Query]:
    """Return `context` with the cutoff time of the query at `index`, and that query."""
    relation, time, horizon = queries.relation[index], queries.time[index], queries.horizon[index]
    query = Query(
        queries.entity[index],
        relation,
        time,
        get_relation_row(context.statistics, relation),
        min(time, horizon),
        time >= horizon,
        context.outages[: queries.outage_count[index]],
        queries.has_concepts[index],
        queries.has_factors[index],
        queries.excludes_partners[index],
    )
    past_context = TraversalContext(
        apply_cutoff(context.layers, queries.cutoff_time, index),
        context.entity_count,
        context.degrees,
        context.attributes,
        context.statistics,
        context.time_tables,
        context.outages,
        context.limits,
    )
    return create_reference(past_context), create_reference(query)


@compile_macro
def _is_listed(workspace: Workspace, entity: int) -> bool:
    position = workspace.pool.positions[entity]
    return position > 0 and workspace.pool.states[position - 1] == STATE.listed


@compile_subroutine
def _write_tail(workspace: Workspace, candidate_count: int, entities: Array, odds: Array) -> None:
    """Write the candidates that are not shortlisted to `entities`, and their scores to `odds`."""
    candidates = workspace.candidates
    tail_size = 0
    for candidate in range(candidate_count):
        if candidates.scores[candidate] > 0:
            entities[tail_size] = workspace.pool.entities[candidates.pool_indices[candidate]]
            odds[tail_size] = candidates.scores[candidate]
            tail_size += 1


@compile_subroutine
def _assign_feature_rows(workspace: Workspace, shortlist_size: int, target: int, entities: Array) -> int:
    """Give a feature row to each shortlisted entity and to `target`, and write the shortlist to `entities`.

    Returns the row of `target`, or -1 if `target` is -1.
    """
    pool = workspace.pool
    shortlist = workspace.candidates.shortlist
    for row in range(shortlist_size):
        entities[row] = pool.entities[shortlist[row]]
        pool.feature_rows[shortlist[row]] = row
    if target < 0:
        return -1
    target_index = add_to_pool(pool, target)
    if pool.feature_rows[target_index] < 0:
        pool.feature_rows[target_index] = shortlist_size
        shortlist[shortlist_size] = target_index
    return pool.feature_rows[target_index]
