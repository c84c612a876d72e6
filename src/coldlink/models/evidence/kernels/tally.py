"""The tally: one vector of `VOTE` for each entity that `votes` visits."""

import numpy as np

from coldlink.graph.lookup import get_degree
from coldlink.models.evidence.kernels import simd
from coldlink.models.evidence.kernels.history import score_leading_factors
from coldlink.models.evidence.kernels.inputs import Query, TraversalContext, get_relation_similarity
from coldlink.models.evidence.kernels.numeric import select_largest
from coldlink.models.evidence.kernels.simd import WIDTH
from coldlink.models.evidence.kernels.workspace import (
    PARTNER_WEIGHT,
    Citations,
    Tally,
    Workspace,
    add_to_pool,
)
from coldlink.models.evidence.schema import VOTE
from coldlink.models.evidence.statistics import Statistics
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_subroutine

# The number of facts over which a vote decays by the factor e. The other votes do not decay.
_DECAY_LENGTHS = frozendict(
    recent_co_occurrence=16, next=2.5, recent_following=8, next_age=3, short_trend=400, medium_trend=1_500
)
DECAY_RATES = -np.expm1([-1 / _DECAY_LENGTHS.get(name, np.inf) for name in VOTE._fields], dtype=np.float32)
DECAY_RATES.flags.writeable = False
# Added to a relation similarity, so that a fact with a dissimilar relation keeps some weight.
_SIMILARITY_SMOOTHING = np.float32(0.1)
# The sum of the priorities that each column of `VOTE` gives. All retrieval scores sum to about 10.
_PRIORITY_PER_COLUMN = 0.5
# The same for the factors.
_FACTOR_PRIORITY = 2


@compile_inline
def get_votes(tally: Tally, entity: int) -> simd.Vector:
    index = tally.positions[entity] - 1
    return simd.load(tally.votes, index * WIDTH) if index >= 0 else simd.zeros()


@compile_subroutine
def add_votes(
    statistics: Statistics,
    query: Query,
    tally: Tally,
    citations: Citations,
    voter: int,
    facts: Array,
    starts_at_end: bool,
) -> None:
    """Add `tally.weights` once to each target of `facts`, decayed by the targets that were visited before."""
    vote, decay_rates = simd.load(tally.weights, 0), simd.load(DECAY_RATES, 0)
    tally.read_count[0] += 1
    # Local variables stay in registers, whereas a field is loaded again after each store.
    read, last_reads, votes, cites = (
        tally.read_count[0],
        tally.last_reads,
        tally.votes,
        citations.is_enabled[0],
    )
    relation, weight = -1, np.float32(0)
    for offset in range(len(facts)):
        fact = facts[np.uint64(len(facts) - 1 - offset if starts_at_end else offset)]
        if fact.relation != relation:
            relation = fact.relation
            similarity = get_relation_similarity(statistics, relation, query.relation, query.relation_row)
            weight = _SIMILARITY_SMOOTHING + similarity
        index = add_to_tally(tally, fact.other)
        # A factor of 0 or 1, because a branch would be mispredicted.
        is_first = np.float32(last_reads[np.uint64(index)] != read)
        last_reads[np.uint64(index)] = read
        simd.store(
            votes, index * WIDTH, simd.fma_scalar(is_first * weight, vote, simd.load(votes, index * WIDTH))
        )
        if cites and is_first:
            citation = citations.size[0]
            citations.size[0] += 1
            citations.sources[citation] = voter
            citations.facts[citation] = fact
            simd.store(citations.votes, citation * WIDTH, simd.fma_scalar(weight, vote, simd.zeros()))
        vote = simd.fma(vote, simd.fma_scalar(-is_first, decay_rates, simd.zeros()), vote)


@compile_subroutine
def add_top_voted_to_pool(context: TraversalContext, workspace: Workspace) -> None:
    """Write each entity's priority, and add as many as there are candidates to the pool."""
    tally = workspace.tally
    scratch = workspace.scratch
    totals = simd.zeros()
    for index in range(tally.size[0]):
        totals = simd.fma_scalar(np.float32(1), simd.load(tally.votes, index * WIDTH), totals)
    simd.store(tally.weights, 0, totals)
    for column in range(WIDTH):
        tally.weights[column] = _PRIORITY_PER_COLUMN / tally.weights[column] if tally.weights[column] else 0
    weights = simd.load(tally.weights, 0)

    for index in range(tally.size[0]):
        votes = simd.load(tally.votes, index * WIDTH)
        tally.priorities[index] = simd.reduce_sum(simd.fma(votes, weights, simd.zeros()))
    _add_factor_priorities(context, workspace)

    priorities = scratch.values[0, : tally.size[0]]
    for index in range(len(priorities)):
        priorities[index] = tally.priorities[index]
    history = workspace.history
    for partner in history.partners[: history.partner_count[0]]:  # They are in the pool already.
        if tally.positions[partner]:
            priorities[tally.positions[partner] - 1] = 0
    count = select_largest(priorities, context.limits.candidates, 0.0, scratch.histogram, scratch.indices)
    for index in scratch.indices[:count]:
        add_to_pool(workspace.pool, tally.entities[index])


@compile_inline
def _add_factor_priorities(context: TraversalContext, workspace: Workspace) -> None:
    """Raise the priorities of the entities with the highest factor scores, to which no vote need lead."""
    statistics, tally, scratch = context.statistics, workspace.tally, workspace.scratch
    scores = scratch.values[0]
    count = score_leading_factors(statistics, workspace.history, scores)
    count = select_largest(
        scores[:count], context.limits.factor_entities, 0.0, scratch.histogram, scratch.indices
    )
    total = 0.0
    for index in scratch.indices[:count]:
        total += scores[index]
    for index in scratch.indices[:count]:
        entity = statistics.factor_entities[
            statistics.leading_factor_rows[workspace.history.answer_side[0], index]
        ]
        if get_degree(context.degrees, context.layers, entity):
            tally.priorities[add_to_tally(tally, entity)] += _FACTOR_PRIORITY * scores[index] / total


@compile_inline
def add_to_tally(tally: Tally, entity: int) -> int:
    """Return the tally index of `entity`, which is appended without a vote if it is new."""
    index = tally.positions[np.uint64(entity)] - 1  # An unsigned index needs no test for wraparound.
    if index < 0:
        index = tally.size[0]
        tally.size[0] = index + 1
        tally.positions[entity] = index + 1
        tally.entities[index] = entity
        tally.last_reads[index] = tally.priorities[index] = 0
        tally.overlaps[index, PARTNER_WEIGHT.recent] = tally.overlaps[index, PARTNER_WEIGHT.latest] = 0
        simd.store(tally.votes, index * WIDTH, simd.zeros())
    return index


@compile_inline
def mark_first_visit(tally: Tally, index: int) -> bool:
    """Record that the current read returned the entity at `index`, and return whether it had not yet."""
    is_first = tally.last_reads[index] != tally.read_count[0]
    tally.last_reads[index] = tally.read_count[0]
    return is_first


@compile_inline
def clear_weights(tally: Tally) -> None:
    simd.store(tally.weights, 0, simd.zeros())
