"""Stage 4: the feature groups of a candidate that are not sums of messages, and the scaling of all groups."""

from typing import NamedTuple

import numpy as np

from coldlink.graph.lookup import ALL_RELATIONS, IndexLayers, count_entries, get_degree
from coldlink.graph.relations import invert_relation
from coldlink.models.evidence.kernels import simd
from coldlink.models.evidence.kernels.history import HISTORY_SCALE, compute_history_features
from coldlink.models.evidence.kernels.inputs import (
    Query,
    TraversalContext,
    get_relation_row,
    get_relation_similarity,
    measure_gap,
    read_facts,
    read_relation_facts,
)
from coldlink.models.evidence.kernels.numeric import approximate_log2p
from coldlink.models.evidence.kernels.prefetching import (
    prefetch_facts,
)
from coldlink.models.evidence.kernels.profiles import match_profiles
from coldlink.models.evidence.kernels.simd import WIDTH
from coldlink.models.evidence.kernels.similarity import compute_attribute_affinity
from coldlink.models.evidence.kernels.tally import get_votes
from coldlink.models.evidence.kernels.time_kernels import (
    NEARNESS_SCALE,
    TIME_KERNEL,
    compute_gap_bin,
    compute_nearness,
)
from coldlink.models.evidence.kernels.workspace import Workspace
from coldlink.models.evidence.schema import ACTIVITY, AFFINITY, FEATURE_COUNT, GROUP, PRERANKER_FEATURE_COUNT
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_macro, compile_subroutine

_MAX_ROLE_FACTS = 6

# A feature enters the ranker as log2(1 + scale * value), so values below 1 / scale count for little.
_DEFAULT_GROUP_SCALE = 1_024
_GROUP_SCALES = frozendict(
    affinity=256, profiles=256, history=HISTORY_SCALE, own=64, pair=16, recent_neighbors=128, activity=1
)
_FEATURE_SCALES = np.repeat(
    np.array([_GROUP_SCALES.get(group, _DEFAULT_GROUP_SCALE) for group in GROUP._fields], np.float32), WIDTH
)
_FEATURE_SCALES.flags.writeable = False
# Training stores a feature in one byte, in steps of 1 / 16.
_MAX_FEATURE_VALUE = np.float32(15.9)


class ActivityScale(NamedTuple):
    """The scales of the activity features, which have no common range. Those not listed have scale 1."""

    role_share: int = 256
    similarity: int = 64
    decayed_sum: int = 16  # The four sums under a time kernel.
    later_share: int = 8


_ACTIVITY_SCALE = ActivityScale()
# Brings a count of facts into the range of the other features of `recent_neighbors`.
_RECENT_FACT_DIVISOR = 8
# Added to the denominators of the role share (in facts) and of an event rate (in time units).
_ROLE_SHARE_SMOOTHING = 2
_EVENT_RATE_SMOOTHING = 0.5


@compile_subroutine
def compute_candidate_features(
    context: TraversalContext, query: Query, workspace: Workspace, row_count: int, features: Array
) -> None:
    """Complete and scale the groups from `own` on in `features[:row_count]`, after `aggregate_messages`."""
    entities, shortlist = workspace.pool.entities, workspace.candidates.shortlist[:row_count]
    prefetch_facts(
        context, query, workspace.scratch, entities, shortlist, ALL_RELATIONS, context.limits.neighbor_facts
    )
    if query.relation >= 0:
        prefetch_facts(
            context,
            query,
            workspace.scratch,
            entities,
            shortlist,
            invert_relation(query.relation),
            _MAX_ROLE_FACTS,
        )
    _compute_pair_activity(context, query, workspace, features)
    for row_index in range(row_count):
        pool_index = workspace.candidates.shortlist[row_index]
        entity = workspace.pool.entities[pool_index]
        degree = get_degree(context.degrees, context.layers, entity)
        row = features[row_index]
        _compute_neighbor_features(context, query, workspace, entity, degree, row)
        _compute_role_features(context, query, workspace, entity, degree, row)
        _scale_features(row, FEATURE_COUNT)


@compile_subroutine
def compute_preranker_features(
    context: TraversalContext, workspace: Workspace, pool_index: int, row: Array
) -> None:
    """Write the scaled groups before `own` of an entity in the pool to its feature `row`."""
    pool = workspace.pool
    entity = pool.entities[pool_index]
    affinity = row[GROUP.affinity * WIDTH :]
    simd.store(affinity, 0, simd.load(pool.affinity, pool_index * WIDTH))
    degree = get_degree(context.degrees, context.layers, entity)
    affinity[AFFINITY.degree] = degree / _FEATURE_SCALES[GROUP.affinity * WIDTH]  # A count needs no scale.
    if pool_index >= pool.measured_size[0]:
        compute_attribute_affinity(
            context.attributes, context.statistics, workspace.attributes, entity, affinity
        )
    profile_match = match_profiles(context.attributes, workspace.attributes.profiles, entity)
    simd.store(row, GROUP.profiles * WIDTH, profile_match)
    simd.store(row, GROUP.votes * WIDTH, get_votes(workspace.tally, entity))
    compute_history_features(context, workspace, pool_index, row[GROUP.history * WIDTH :])
    _scale_features(row, PRERANKER_FEATURE_COUNT)


@compile_macro
def _compute_pair_activity(
    context: TraversalContext, query: Query, workspace: Workspace, features: Array
) -> None:
    """Write the three `pair_*` activity features of every row, from the query entity's facts."""
    members = workspace.context_entities
    for fact_index in range(members.fact_offsets[1]):
        row_index = workspace.pool.feature_rows[members.target_indices[fact_index]]
        if row_index >= 0:
            fact = members.facts[fact_index]
            activity = features[row_index, GROUP.activity * WIDTH :]
            nearness = compute_nearness(
                measure_gap(query, fact.time, query.time), context.statistics.time_unit
            )
            activity[ACTIVITY.pair_nearness] = max(activity[ACTIVITY.pair_nearness], nearness)
            activity[ACTIVITY.pair_span] = max(activity[ACTIVITY.pair_span], (NEARNESS_SCALE / nearness) ** 2)
            if fact.relation == query.relation:
                activity[ACTIVITY.pair_role_nearness] = max(activity[ACTIVITY.pair_role_nearness], nearness)


@compile_macro
def _compute_neighbor_features(
    context: TraversalContext, query: Query, workspace: Workspace, entity: int, degree: int, row: Array
) -> None:
    """Write `neighbors`, `recent_neighbors` and the activity features that count facts of any relation.

    The affinity of a candidate's neighbors reaches one hop further than the context entities' facts do.
    """
    statistics = context.statistics
    window = workspace.scratch.window
    activity = row[GROUP.activity * WIDTH :]
    role = invert_relation(query.relation)
    role_row = get_relation_row(statistics, role)
    count = read_facts(
        context.layers, entity, role, query.reference_time, context.limits.neighbor_facts, 0, window
    )

    fact_share = np.float32(1 / max(count, 1))
    mean_affinity = simd.zeros()
    recent_affinity = simd.zeros()
    recent_fact_count = 0.0
    min_gap = np.inf
    for fact in window[:count]:
        gap = measure_gap(query, fact.time, query.reference_time)
        min_gap = min(min_gap, abs(gap))
        decay = context.time_tables.kernels[compute_gap_bin(gap, statistics.time_unit)]
        similarity = get_relation_similarity(statistics, fact.relation, role, role_row)
        activity[ACTIVITY.similarity] += _ACTIVITY_SCALE.similarity * fact_share * similarity
        scaled_similarity = _ACTIVITY_SCALE.decayed_sum * similarity
        activity[ACTIVITY.similarity_days] += scaled_similarity * decay[TIME_KERNEL.days]
        activity[ACTIVITY.similarity_instant] += scaled_similarity * decay[TIME_KERNEL.instant]
        activity[ACTIVITY.later_share] += _ACTIVITY_SCALE.later_share * fact_share * (gap > 0)
        recent_fact_count += decay[TIME_KERNEL.hours]
        neighbor = workspace.pool.positions[fact.other] - 1
        if neighbor > 0:  # In the pool, and not the query entity.
            affinity = simd.load(workspace.pool.affinity, neighbor * WIDTH)
            mean_affinity = simd.fma_scalar(fact_share, affinity, mean_affinity)
            recent_affinity = simd.fma_scalar(decay[TIME_KERNEL.hours], affinity, recent_affinity)

    simd.store(row, GROUP.neighbors * WIDTH, mean_affinity)
    simd.store(row, GROUP.recent_neighbors * WIDTH, recent_affinity)
    # The pool leaves this column free.
    row[GROUP.recent_neighbors * WIDTH + AFFINITY.degree] = recent_fact_count / _RECENT_FACT_DIVISOR
    activity[ACTIVITY.degree] = degree
    activity[ACTIVITY.nearness] = compute_nearness(min_gap, statistics.time_unit)
    activity[ACTIVITY.event_rate] = _compute_event_rate(window[:count], query, statistics.time_unit)


@compile_macro
def _compute_role_features(
    context: TraversalContext, query: Query, workspace: Workspace, entity: int, degree: int, row: Array
) -> None:
    """Write `relation_neighbors` and the `role_*` activity features, from the candidate's role facts."""
    time_unit = context.statistics.time_unit
    window = workspace.scratch.window
    activity = row[GROUP.activity * WIDTH :]
    role = invert_relation(query.relation)
    count = 0
    if role >= 0:
        count = read_relation_facts(
            context.layers, entity, role, query.reference_time, _MAX_ROLE_FACTS, window
        )

    mean_affinity = simd.zeros()
    for fact in window[:count]:
        gap = measure_gap(query, fact.time, query.reference_time)
        decay = context.time_tables.kernels[compute_gap_bin(gap, time_unit)]
        activity[ACTIVITY.role_nearness] = max(
            activity[ACTIVITY.role_nearness], compute_nearness(gap, time_unit)
        )
        activity[ACTIVITY.role_count_instant] += _ACTIVITY_SCALE.decayed_sum * decay[TIME_KERNEL.instant]
        activity[ACTIVITY.role_count_weeks] += _ACTIVITY_SCALE.decayed_sum * decay[TIME_KERNEL.weeks]
        neighbor = workspace.pool.positions[fact.other] - 1
        if neighbor > 0:
            affinity = simd.load(workspace.pool.affinity, neighbor * WIDTH)
            mean_affinity = simd.fma_scalar(np.float32(1 / count), affinity, mean_affinity)

    simd.store(row, GROUP.relation_neighbors * WIDTH, mean_affinity)
    role_count = count if count < _MAX_ROLE_FACTS else _count_relation_facts(context.layers, entity, role)
    activity[ACTIVITY.role_count] = role_count
    activity[ACTIVITY.role_share] = _ACTIVITY_SCALE.role_share * role_count / (degree + _ROLE_SHARE_SMOOTHING)
    activity[ACTIVITY.role_event_rate] = _compute_event_rate(window[:count], query, time_unit)


@compile_inline
def _compute_event_rate(facts: Array, query: Query, time_unit: float) -> float:
    """Return the count of time-ordered `facts` over their largest distance from the present, scaled."""
    if len(facts) == 0:
        return 0.0
    time = query.reference_time
    max_gap = max(
        measure_gap(query, time, facts[0].time), measure_gap(query, facts[len(facts) - 1].time, time)
    )
    return len(facts) * NEARNESS_SCALE / (_EVENT_RATE_SMOOTHING + max_gap / time_unit)


@compile_inline
def _scale_features(row: Array, feature_count: int) -> None:
    """Replace the first `feature_count` features of `row` with their scaled logarithms."""
    for column in range(feature_count):
        row[column] = min(approximate_log2p(row[column] * _FEATURE_SCALES[column]), _MAX_FEATURE_VALUE)


@compile_subroutine
def _count_relation_facts(layers: IndexLayers, entity: int, relation: int) -> int:
    """Call `count_entries` without inlining it into the loop over the candidates."""
    return count_entries(layers, entity, relation)
