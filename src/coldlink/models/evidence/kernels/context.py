"""Stage 1: fill the pool with the entities around the query entity, and select the context entities."""

import numpy as np

from coldlink.graph.lookup import ALL_ENTITIES, get_degree
from coldlink.graph.relations import invert_relation, is_inverse, to_directed_relation
from coldlink.models.evidence.kernels.history import summarize_history
from coldlink.models.evidence.kernels.inputs import (
    Query,
    TraversalContext,
    get_relation_row,
    get_relation_similarity,
    measure_gap,
    read_facts,
    read_relation_facts,
)
from coldlink.models.evidence.kernels.numeric import select_largest
from coldlink.models.evidence.kernels.prefetching import (
    prefetch_attributes,
    prefetch_relation_affinity,
)
from coldlink.models.evidence.kernels.query_features import QUERY_SCALE
from coldlink.models.evidence.kernels.similarity import (
    compute_attribute_affinity,
    compute_overlap_weights,
    retrieve_by_attributes,
)
from coldlink.models.evidence.kernels.time_kernels import TIME_KERNEL, compute_gap_bin
from coldlink.models.evidence.kernels.workspace import (
    Workspace,
    add_to_pool,
)
from coldlink.models.evidence.schema import AFFINITY, CONTEXT_SET, QUERY_FEATURE
from coldlink.models.evidence.statistics import Statistics
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_macro, compile_subroutine

# How many facts are read, nearest in time first. `Limits` has the limits that vary between models.
# "Extra" facts have the query relation. An *anchor* is a fact of the query entity whose partner is expanded.
_MAX_ANCHORS = 10
_MAX_EXTRA_ANCHORS = 4
_MAX_RECENT_FACTS_PER_ANCHOR = 40
_MAX_RELATION_FACTS = 200
# The share of `Limits.two_hop_facts` that one anchor may use.
_MAX_ANCHOR_SHARE = 0.375

# Added to a similarity, so that a dissimilar relation or entity keeps some weight.
_OWN_FACT_SMOOTHING = 0.5
_PEER_FACT_SMOOTHING = 0.1
_SAME_CIRCLE_SMOOTHING = 0.1
_QUERY_ROLE_SMOOTHING = 0.01
# The weight of an attribute shared with a partner, relative to one shared with the query entity.
_PARTNER_HOMOPHILY_WEIGHT = 0.3
# Brings a count of facts into the range of the other affinities, which are shares.
_RECENT_ANSWER_DIVISOR = 16
# A context entity must exceed this fraction of the highest weight in its set.
_MIN_WEIGHT_RATIO = 0.02


@compile_macro
def find_context_entities(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Fill the pool and the context sets. Only the query entity's facts are stored yet."""
    prefetch_relation_affinity(context, query)
    _add_partners(context, query, workspace)
    summarize_history(context, query, workspace)
    compute_overlap_weights(context, query, workspace)
    _add_two_hop_neighbors(context, query, workspace)
    _add_relation_participants(context, query, workspace)
    retrieve_by_attributes(context, workspace)
    _select_context_entities(context, workspace)


@compile_subroutine
def _add_partners(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Read the query entity's facts, and add their targets to the pool with their `partner` affinity."""
    pool = workspace.pool
    facts = workspace.context_entities.facts
    fact_count = read_facts(
        context.layers,
        query.entity,
        query.relation,
        query.time,
        context.limits.own_facts,
        context.limits.own_extra_facts,
        facts,
    )
    workspace.context_entities.fact_offsets[1] = fact_count
    if fact_count == 0:
        return
    total_relevance = 0.0
    for fact in facts[:fact_count]:
        relevance = _compute_relevance(
            context.statistics, context.time_tables.kernels, query, fact.relation, fact.time
        )
        pool.affinity[add_to_pool(pool, fact.other), AFFINITY.partner] += relevance
        total_relevance += relevance
    for index in range(pool.size[0]):
        pool.affinity[index, AFFINITY.partner] /= total_relevance
    workspace.query_features[QUERY_FEATURE.own_mass] = QUERY_SCALE.own_mass * total_relevance
    workspace.query_features[QUERY_FEATURE.partner_count] = pool.size[0] - 1


@compile_subroutine
def _add_two_hop_neighbors(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Add the neighbors of each anchor's partner: those at the anchor's time, and those at the query time."""
    layers = context.layers
    statistics = context.statistics
    time_kernels = context.time_tables.kernels
    pool = workspace.pool
    window = workspace.scratch.window
    anchors = workspace.scratch.anchors

    anchor_count = read_facts(
        layers, query.entity, query.relation, query.time, _MAX_ANCHORS, _MAX_EXTRA_ANCHORS, anchors
    )
    max_count = min(
        context.limits.two_hop_facts // max(anchor_count, 1),
        int(_MAX_ANCHOR_SHARE * context.limits.two_hop_facts),
    )
    total_relevance = 0.0
    for anchor in anchors[:anchor_count]:
        total_relevance += _compute_relevance(statistics, time_kernels, query, anchor.relation, anchor.time)

    for anchor in anchors[:anchor_count]:
        relevance = _compute_relevance(statistics, time_kernels, query, anchor.relation, anchor.time)
        anchor_share = relevance / total_relevance
        inverse_relation = invert_relation(anchor.relation)
        inverse_row = get_relation_row(statistics, inverse_relation)

        count = read_facts(
            layers, anchor.other, inverse_relation, anchor.time, max_count, max_count // 2, window
        )
        fact_share = anchor_share / np.sqrt(count)
        for fact in window[:count]:
            index = add_to_pool(pool, fact.other)
            decay = time_kernels[
                compute_gap_bin(measure_gap(query, fact.time, anchor.time), statistics.time_unit)
            ]
            similarity = get_relation_similarity(statistics, fact.relation, inverse_relation, inverse_row)
            weight = fact_share * (_PEER_FACT_SMOOTHING + similarity)
            pool.affinity[index, AFFINITY.peer] += weight
            simultaneity = decay[TIME_KERNEL.days] + decay[TIME_KERNEL.instant]
            pool.affinity[index, AFFINITY.co_actor] += weight * simultaneity

        count = read_facts(
            layers,
            anchor.other,
            inverse_relation,
            query.reference_time,
            _MAX_RECENT_FACTS_PER_ANCHOR,
            0,
            window,
        )
        for fact in window[:count]:
            index = add_to_pool(pool, fact.other)
            gap_bin = compute_gap_bin(
                measure_gap(query, fact.time, query.reference_time), statistics.time_unit
            )
            proximity = time_kernels[gap_bin, TIME_KERNEL.proximity]
            pool.affinity[index, AFFINITY.recent_two_hop] += anchor_share * proximity / count


@compile_inline
def _compute_relevance(
    statistics: Statistics, time_kernels: Array, query: Query, relation: int, time: float
) -> float:
    """Return the relevance to `query` of a fact of the query entity with this `relation` and `time`."""
    similarity = get_relation_similarity(statistics, relation, query.relation, query.relation_row)
    proximity = time_kernels[
        compute_gap_bin(measure_gap(query, time, query.time), statistics.time_unit), TIME_KERNEL.proximity
    ]
    return proximity * (_OWN_FACT_SMOOTHING + similarity)


@compile_macro
def read_latest_relation_facts(
    context: TraversalContext, query: Query, workspace: Workspace, max_count: int
) -> int:
    """Fill the window with the nearest facts with the query relation, or else the most frequent relation."""
    relation = query.relation
    if relation < 0:
        relation = to_directed_relation(context.statistics.most_frequent_relation, False)
    window = workspace.scratch.window
    return read_relation_facts(
        context.layers, ALL_ENTITIES, relation, query.reference_time, max_count, window
    )


@compile_subroutine
def _add_relation_participants(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Add both ends of the facts of `read_latest_relation_facts`."""
    pool = workspace.pool
    count = read_latest_relation_facts(context, query, workspace, _MAX_RELATION_FACTS)
    for fact in workspace.scratch.relation_window[:count]:
        gap_bin = compute_gap_bin(
            measure_gap(query, fact.time, query.reference_time), context.statistics.time_unit
        )
        decay = context.time_tables.kernels[gap_bin]
        source = add_to_pool(pool, fact.subject)
        target = add_to_pool(pool, fact.object)
        if is_inverse(query.relation):
            source, target = target, source
        pool.affinity[source, AFFINITY.query_role] += decay[TIME_KERNEL.proximity] / count
        pool.affinity[target, AFFINITY.answer_role] += 1 / count
        pool.affinity[target, AFFINITY.recent_answer_role] += (
            decay[TIME_KERNEL.hours] / _RECENT_ANSWER_DIVISOR
        )
        workspace.query_features[QUERY_FEATURE.relation_volume] += decay[TIME_KERNEL.days]


@compile_subroutine
def _select_context_entities(context: TraversalContext, workspace: Workspace) -> None:
    """Keep the entities with the highest weights in each set, and normalize the set's weights."""
    pool = workspace.pool
    members = workspace.context_entities
    scratch = workspace.scratch
    for entity in pool.entities[: pool.size[0]]:
        prefetch_attributes(context, entity)
    for index in range(pool.size[0]):
        entity = pool.entities[index]
        affinity = pool.affinity[index]
        compute_attribute_affinity(
            context.attributes, context.statistics, workspace.attributes, entity, affinity
        )
        _compute_set_weights(
            affinity, get_degree(context.degrees, context.layers, entity), scratch.values, index
        )
    pool.measured_size[0] = pool.size[0]

    # The query entity is the only member of `own`, and a member of no other set.
    pool.context_indices[0] = 0
    members.pool_indices[0] = 0
    members.weights[0, :] = 0
    members.weights[0, CONTEXT_SET.own] = 1
    member_count = 1
    for context_set in range(CONTEXT_SET.own + 1, len(CONTEXT_SET)):
        weights = scratch.values[context_set, : pool.size[0]]
        weights[0] = 0
        set_size = select_largest(
            weights, context.limits.set_size, _MIN_WEIGHT_RATIO, scratch.histogram, scratch.indices
        )
        total_weight = 0.0
        for index in scratch.indices[:set_size]:
            total_weight += weights[index]
        workspace.query_features[QUERY_FEATURE.own_mass + context_set] = QUERY_SCALE.set_mass * total_weight
        for index in scratch.indices[:set_size]:
            if pool.context_indices[index] < 0:
                pool.context_indices[index] = member_count
                members.pool_indices[member_count] = index
                members.weights[member_count, :] = 0
                member_count += 1
            members.weights[pool.context_indices[index], context_set] = weights[index] / total_weight
    members.size[0] = member_count


@compile_inline
def _compute_set_weights(affinity: Array, degree: int, weights: Array, index: int) -> None:
    """Write an entity's unnormalized weight in each set to `weights[:, index]`. This defines the sets.

    Powers of a similarity favor the closest matches, and roots of `degree` discount hubs.
    """
    square_root_degree = np.sqrt(np.float32(max(degree, 1)))
    fourth_root_degree = np.sqrt(square_root_degree)
    peer = affinity[AFFINITY.peer] / (square_root_degree * fourth_root_degree)
    concepts = affinity[AFFINITY.concept_similarity] ** 2
    name = affinity[AFFINITY.name_similarity]
    partner_homophily = _PARTNER_HOMOPHILY_WEIGHT * affinity[AFFINITY.partner_homophily]
    homophily = affinity[AFFINITY.shared_homophily] + partner_homophily
    query_role = np.sqrt(affinity[AFFINITY.query_role]) / square_root_degree

    weights[CONTEXT_SET.partners, index] = affinity[AFFINITY.partner]
    weights[CONTEXT_SET.peers, index] = peer
    weights[CONTEXT_SET.like_peers, index] = peer * (concepts + name * name)
    weights[CONTEXT_SET.co_actors, index] = affinity[AFFINITY.co_actor] / fourth_root_degree
    weights[CONTEXT_SET.company, index] = affinity[AFFINITY.recent_two_hop]
    weights[CONTEXT_SET.same_concepts, index] = concepts * concepts / fourth_root_degree
    weights[CONTEXT_SET.same_name, index] = name**3
    weights[CONTEXT_SET.same_circle, index] = homophily**2 * (_SAME_CIRCLE_SMOOTHING + concepts)
    weights[CONTEXT_SET.like_askers, index] = query_role * (_QUERY_ROLE_SMOOTHING + concepts + name)
