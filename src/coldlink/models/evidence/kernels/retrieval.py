"""Stage 2: score the targets of the context entities' facts, and narrow them down to a shortlist."""

import numpy as np

from coldlink.graph.lookup import ALL_RELATIONS, get_degree
from coldlink.graph.relations import is_inverse
from coldlink.models.evidence.kernels.aggregation import compute_damping
from coldlink.models.evidence.kernels.features import compute_preranker_features
from coldlink.models.evidence.kernels.inputs import (
    Query,
    TraversalContext,
    get_relation_similarity,
    measure_gap,
    read_facts,
)
from coldlink.models.evidence.kernels.mlp import MlpEnsemble, compute_logits
from coldlink.models.evidence.kernels.numeric import select_largest
from coldlink.models.evidence.kernels.prefetching import (
    prefetch_attributes,
    prefetch_facts,
)
from coldlink.models.evidence.kernels.time_kernels import TIME_KERNEL, compute_gap_bin
from coldlink.models.evidence.kernels.workspace import STATE, Workspace, add_to_pool
from coldlink.models.evidence.schema import (
    AFFINITY,
    CONTEXT_SET,
    TOP_COUNT,
    TRAINING_LIST_SIZE,
)
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_subroutine

# The weights of the affinities in an entity's initial retrieval score.
_ANSWER_ROLE_WEIGHT = 0.3
_CO_ACTOR_WEIGHT = 0.1
_HOMOPHILY_WEIGHT = 0.003
# The weights of the context sets in the retrieval score. All others have weight 1.
_OWN_WEIGHT = 10
_PARTNERS_WEIGHT = 2
_QUERY_ROLE_DISCOUNT = 0.6  # Subtracted from the weight of `like_askers`.
# Added to a relation similarity, so that a fact with a dissimilar relation keeps some weight.
_SIMILARITY_SMOOTHING = np.float32(0.25)
# Keeps the pre-ranker's odds positive and finite in float32.
_MAX_LOG_ODDS = 25


@compile_subroutine
def accumulate_retrieval_scores(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Read the context entities' facts, and add their weights to each target's retrieval score and votes."""
    statistics = context.statistics
    pool = workspace.pool
    members = workspace.context_entities
    for index in range(pool.size[0]):
        affinity = pool.affinity[index]
        score = (
            _ANSWER_ROLE_WEIGHT * affinity[AFFINITY.answer_role]
            + _CO_ACTOR_WEIGHT * affinity[AFFINITY.co_actor]
        )
        homophily = affinity[AFFINITY.shared_homophily] + affinity[AFFINITY.partner_homophily]
        if homophily > 0:
            degree = get_degree(context.degrees, context.layers, pool.entities[index])
            score += _HOMOPHILY_WEIGHT * (homophily * np.sqrt(degree))
        affinity[AFFINITY.retrieval_score] = score

    limits, pool_indices = context.limits, members.pool_indices[1 : members.size[0]]
    prefetch_facts(
        context, query, workspace.scratch, pool.entities, pool_indices, ALL_RELATIONS, limits.context_facts
    )
    if query.relation >= 0 and limits.context_extra_facts:
        prefetch_facts(
            context,
            query,
            workspace.scratch,
            pool.entities,
            pool_indices,
            query.relation,
            limits.context_extra_facts,
        )
    for member in range(members.size[0]):
        start = members.fact_offsets[member]
        time = query.time if member == 0 else query.reference_time
        if member > 0:  # The query entity's facts have been read.
            members.fact_offsets[member + 1] = start + read_facts(
                context.layers,
                pool.entities[members.pool_indices[member]],
                query.relation,
                time,
                context.limits.context_facts,
                context.limits.context_extra_facts,
                members.facts[start:],
            )
        damping = compute_damping(members.fact_offsets, member)
        retrieval_weight, similar_weight, peer_weight = _combine_set_weights(members.weights[member], damping)
        for fact_index in range(start, members.fact_offsets[member + 1]):
            fact = members.facts[fact_index]
            target = add_to_pool(pool, fact.other)
            similarity = get_relation_similarity(
                statistics, fact.relation, query.relation, query.relation_row
            )
            gap_bin = compute_gap_bin(measure_gap(query, fact.time, time), statistics.time_unit)
            proximity = context.time_tables.kernels[gap_bin, TIME_KERNEL.proximity]
            fact_weight = proximity * (_SIMILARITY_SMOOTHING + similarity)
            members.target_indices[fact_index] = target
            members.fact_weights[fact_index] = fact_weight
            pool.affinity[target, AFFINITY.retrieval_score] += retrieval_weight * fact_weight
            pool.affinity[target, AFFINITY.similar_entity_votes] += similar_weight * similarity * similarity
            pool.affinity[target, AFFINITY.peer_votes] += peer_weight * similarity * similarity
    pool.affinity[0, AFFINITY.retrieval_score] = 0  # The query entity is not a candidate.


@compile_inline
def _combine_set_weights(weights: Array, damping: float) -> tuple[np.float32, np.float32, np.float32]:
    """Return the factors of a context entity's facts in the retrieval score and the two kinds of votes."""
    query_role = weights[CONTEXT_SET.like_askers]
    similar = weights[CONTEXT_SET.same_concepts] + weights[CONTEXT_SET.same_name] + query_role
    peer = weights[CONTEXT_SET.peers] + weights[CONTEXT_SET.like_peers] + weights[CONTEXT_SET.co_actors]
    partner = _PARTNERS_WEIGHT * weights[CONTEXT_SET.partners]
    nearby = partner + weights[CONTEXT_SET.company] + weights[CONTEXT_SET.same_circle]
    indirect = similar + peer + nearby - _QUERY_ROLE_DISCOUNT * query_role
    retrieval = damping * (_OWN_WEIGHT * weights[CONTEXT_SET.own] + indirect * np.sqrt(damping))
    return np.float32(retrieval), np.float32(similar * damping**2), np.float32(peer * damping**2)


@compile_subroutine
def preselect_candidates(query: Query, workspace: Workspace, max_count: int) -> int:
    """Fill `workspace.candidates` by highest priority, and return their count."""
    pool = workspace.pool
    pool.states[0] = STATE.excluded
    if query.excludes_partners:
        members = workspace.context_entities
        for index in range(members.fact_offsets[1]):
            if is_inverse(members.facts[index].relation) == is_inverse(query.relation):
                pool.states[members.target_indices[index]] = STATE.excluded
    priorities = workspace.scratch.values[0]
    for index in range(pool.size[0]):
        priorities[index] = compute_priority(workspace, index) * (pool.states[index] == STATE.available)
    return select_candidates(workspace, max_count)


@compile_inline
def compute_priority(workspace: Workspace, pool_index: int) -> float:
    """Return the retrieval score of an entity in the pool, plus the priority of its votes."""
    tally_index = workspace.tally.positions[workspace.pool.entities[pool_index]] - 1
    vote_priority = workspace.tally.priorities[tally_index] if tally_index >= 0 else np.float32(0)
    return workspace.pool.affinity[pool_index, AFFINITY.retrieval_score] + vote_priority


@compile_subroutine
def select_candidates(workspace: Workspace, max_count: int) -> int:
    """Fill `workspace.candidates` by the priorities in `workspace.scratch.values[0]`; return their count."""
    pool = workspace.pool
    candidates = workspace.candidates
    priorities = workspace.scratch.values[0, : pool.size[0]]
    count = select_largest(priorities, max_count, 0.0, workspace.scratch.histogram, candidates.pool_indices)
    for candidate in range(count):
        candidates.scores[candidate] = priorities[candidates.pool_indices[candidate]]
        pool.states[candidates.pool_indices[candidate]] = STATE.listed
    return count


@compile_subroutine
def prerank_candidates(
    context: TraversalContext,
    preranker: MlpEnsemble,
    workspace: Workspace,
    query_features: Array,
    candidate_count: int,
) -> None:
    """Replace each candidate's score with the pre-ranker's odds on it, against the residual class."""
    candidates = workspace.candidates
    features = candidates.preranker_features
    for pool_index in candidates.pool_indices[:candidate_count]:
        prefetch_attributes(context, workspace.pool.entities[pool_index])
    for candidate in range(candidate_count):
        compute_preranker_features(
            context, workspace, candidates.pool_indices[candidate], features[candidate]
        )
    logits = candidates.preranker_logits[:candidate_count]
    residual_logit = compute_logits(
        preranker, features, query_features, candidates.preranker_activations, logits
    )
    for candidate in range(candidate_count):
        log_odds = min(max(logits[candidate] - residual_logit, -_MAX_LOG_ODDS), _MAX_LOG_ODDS)
        candidates.scores[candidate] = np.exp(np.float32(log_odds))


@compile_subroutine
def select_shortlist(workspace: Workspace, candidate_count: int, max_size: int) -> int:
    """Move the best candidates to the shortlist, the `TOP_COUNT` best first, and return its size."""
    candidates = workspace.candidates
    scratch = workspace.scratch
    scores = candidates.scores[:candidate_count]
    size = 0
    for max_count in (TOP_COUNT, max_size - TOP_COUNT):
        count = select_largest(scores, max_count, 0.0, scratch.histogram, scratch.indices)
        for candidate in scratch.indices[:count]:
            candidates.shortlist[size] = candidates.pool_indices[candidate]
            scores[candidate] = 0
            size += 1
    return size


@compile_subroutine
def sample_shortlist(workspace: Workspace, candidate_count: int, stride: int, answer: int, phase: int) -> int:
    """Shortlist the `TOP_COUNT` best candidates and every `stride`-th of the next, and return the size.

    If `answer` is among those next candidates, the sample is aligned to include it, and otherwise by `phase`.
    Any sampled entity would have given the same sample as the answer, so the sample does not reveal it.
    """
    shortlist = workspace.candidates.shortlist
    full_size = select_shortlist(
        workspace, candidate_count, TOP_COUNT + stride * (TRAINING_LIST_SIZE - TOP_COUNT)
    )
    for row in range(TOP_COUNT, full_size):
        if workspace.pool.entities[shortlist[row]] == answer:
            phase = row - TOP_COUNT
    size = min(full_size, TOP_COUNT)
    for row in range(TOP_COUNT + phase % stride, full_size, stride):
        shortlist[size] = shortlist[row]
        size += 1
    return size
