"""The query entity's own sequence of facts, and its position in the latent space: the group `history`."""

import numpy as np

from coldlink.graph.lookup import find_row
from coldlink.graph.relations import is_inverse
from coldlink.models.evidence.attributes import is_token
from coldlink.models.evidence.factors import FACTOR_COUNT
from coldlink.models.evidence.kernels import simd
from coldlink.models.evidence.kernels.inputs import Query, TraversalContext, measure_gap
from coldlink.models.evidence.kernels.query_features import QUERY_SCALE
from coldlink.models.evidence.kernels.simd import WIDTH
from coldlink.models.evidence.kernels.similarity import find_attribute_range, is_shared
from coldlink.models.evidence.kernels.time_kernels import compute_nearness
from coldlink.models.evidence.kernels.workspace import PARTNER_WEIGHT, History, Workspace
from coldlink.models.evidence.schema import HISTORY, QUERY_FEATURE
from coldlink.models.evidence.statistics import Statistics
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_subroutine

HISTORY_SCALE = 64
"""The scale of the group. Counts are divided by it, because they need none."""

# The factors by which a fact's weight decays with each rank.
_LATEST_DECAY, _RECENT_DECAY, _REGULAR_DECAY = 0.3, 0.8, 0.95
# A partner's weight `recent` halves at this rank, and `latest` decays by this factor with each.
_PARTNER_HALF_RANK = 8
_LATEST_PARTNER_DECAY = 0.6
# Smaller weights become 0, because subnormal floats are slow.
_MIN_WEIGHT = 1e-6
# In time units.
_SESSION_LENGTH = 0.5
_SWITCH_WINDOW = 16
# Only this many of the latest partners are folded into the query entity's factors.
_MAX_FOLDED_PARTNERS = 256
# Brings a product of factors into the range of the other features.
_FACTOR_SCALE = 4


@compile_subroutine
def summarize_history(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Fill `workspace.history` from the query entity's facts, whose partners are all that the pool holds."""
    history = workspace.history
    members = workspace.context_entities
    history.size[0] = workspace.pool.size[0]
    history.partner_count[0] = 0
    for index in range(history.size[0]):
        simd.store(history.features, index * WIDTH, simd.zeros())
        history.session_times[index] = np.inf
    facts = members.facts[: min(members.fact_offsets[1], context.limits.own_facts)]
    if len(facts):
        _weigh_facts(context.statistics.time_unit, query, workspace, facts)
        _count_transitions(workspace, facts)
    _fold_in_partners(context.statistics, query, history)


@compile_inline
def _weigh_facts(time_unit: float, query: Query, workspace: Workspace, facts: Array) -> None:
    """Visit the time-ordered `facts` from the last, and weigh each of them and each partner by rank."""
    history = workspace.history
    query_features = workspace.query_features
    last_time = time = facts[len(facts) - 1].time
    relation_time = np.inf
    rank = 0
    latest = recent = regular = latest_partner = 1.0
    relation_latest, relation_recent = 1 / _LATEST_DECAY, 1 / _RECENT_DECAY
    for fact_index in range(len(facts) - 1, -1, -1):
        fact = facts[fact_index]
        if fact.time != time:
            if rank == 0:
                gap = measure_gap(query, last_time, fact.time)
                query_features[QUERY_FEATURE.previous_nearness] = compute_nearness(gap, time_unit)
            time = fact.time
            rank += 1
            latest = _decay_weight(latest, _LATEST_DECAY)
            recent = _decay_weight(recent, _RECENT_DECAY)
            regular = _decay_weight(regular, _REGULAR_DECAY)
            latest_partner = _decay_weight(latest_partner, _LATEST_PARTNER_DECAY)
        query_features[QUERY_FEATURE.batch_size] += rank == 0

        index = workspace.pool.positions[fact.other] - 1
        row = history.features[index]
        if row[HISTORY.first_rank] == 0 and index > 0:
            partner = history.partner_count[0]
            history.partner_count[0] += 1
            history.partners[partner] = fact.other
            history.partner_weights[partner, PARTNER_WEIGHT.recent] = 1 / (1 + rank / _PARTNER_HALF_RANK)
            history.partner_weights[partner, PARTNER_WEIGHT.latest] = latest_partner
        row[HISTORY.first_rank] = (rank + 1) / HISTORY_SCALE
        row[HISTORY.latest] += latest
        row[HISTORY.recent] += recent
        row[HISTORY.regular] += regular
        row[HISTORY.reply] += recent * (is_inverse(fact.relation) != is_inverse(query.relation))
        if fact.relation == query.relation:
            if fact.time != relation_time:
                relation_time = fact.time
                relation_latest = _decay_weight(relation_latest, _LATEST_DECAY)
                relation_recent = _decay_weight(relation_recent, _RECENT_DECAY)
            row[HISTORY.relation_latest] += relation_latest
            row[HISTORY.relation_recent] += relation_recent
        if history.session_times[index] - fact.time > _SESSION_LENGTH * time_unit:
            history.session_times[index] = fact.time
            row[HISTORY.session_count] += 1 / HISTORY_SCALE

    query_features[QUERY_FEATURE.age_nearness] = compute_nearness(
        measure_gap(query, query.time, time), time_unit
    )
    query_features[QUERY_FEATURE.repeat_rate] = QUERY_SCALE.rate * (1 - history.partner_count[0] / len(facts))


@compile_inline
def _decay_weight(weight: float, factor: float) -> float:
    return weight * factor if weight > _MIN_WEIGHT else 0.0


@compile_inline
def _count_transitions(workspace: Workspace, facts: Array) -> None:
    """Write `HISTORY.successor` and `QUERY_FEATURE.switch_rate`."""
    latest_partner = facts[len(facts) - 1].other
    transition_count = 1
    for fact in facts[: len(facts) - 1]:
        transition_count += fact.other == latest_partner
    switch_weight = QUERY_SCALE.rate / min(len(facts), _SWITCH_WINDOW)
    for fact_index in range(1, len(facts)):
        previous_partner, partner = facts[fact_index - 1].other, facts[fact_index].other
        if previous_partner == latest_partner:
            index = workspace.pool.positions[partner] - 1
            workspace.history.features[index, HISTORY.successor] += 1 / transition_count
        if fact_index >= len(facts) - _SWITCH_WINDOW and partner != previous_partner:
            workspace.query_features[QUERY_FEATURE.switch_rate] += switch_weight


@compile_inline
def _fold_in_partners(statistics: Statistics, query: Query, history: History) -> None:
    """Write the weighted means of the partners' factors in the role of the answer, scaled to length 1."""
    side = 1 * is_inverse(query.relation) if query.has_factors else -1
    history.answer_side[0] = side
    if side < 0:
        return
    history.factors[:] = 0
    for partner in range(min(history.partner_count[0], _MAX_FOLDED_PARTNERS)):
        offset = _find_factors(statistics, history.partners[partner], side)
        if offset >= 0:
            for column in range(len(PARTNER_WEIGHT)):
                for start in range(0, FACTOR_COUNT, WIDTH):
                    total = simd.fma_scalar(
                        history.partner_weights[partner, column],
                        simd.load(statistics.factors, offset + start),
                        simd.load(history.factors, column * FACTOR_COUNT + start),
                    )
                    simd.store(history.factors, column * FACTOR_COUNT + start, total)
    for column in range(len(PARTNER_WEIGHT)):
        offset = column * FACTOR_COUNT
        norm = np.sqrt(_multiply_factors(history.factors, offset, history.factors, offset, FACTOR_COUNT))
        for factor in range(FACTOR_COUNT if norm > 0 else 0):
            history.factors[column, factor] /= norm


@compile_inline
def compute_history_features(
    context: TraversalContext, workspace: Workspace, pool_index: int, out: Array
) -> None:
    """Write the group `history` of an entity in the pool to `out`, before its logarithm is taken."""
    statistics = context.statistics
    history = workspace.history
    entity = workspace.pool.entities[pool_index]
    is_partner = pool_index < history.size[0]
    simd.store(out, 0, simd.load(history.features, pool_index * WIDTH) if is_partner else simd.zeros())

    attributes, start, stop = find_attribute_range(context.attributes, entity)
    for attribute in attributes[start:stop]:
        if not is_token(attribute):
            out[HISTORY.concept_count] += 1 / HISTORY_SCALE
        elif is_shared(statistics, attribute):
            out[HISTORY.token_count] += 1 / HISTORY_SCALE

    if history.answer_side[0] < 0:
        return
    factors = statistics.factors
    offset = _find_factors(statistics, entity, history.answer_side[0])
    norm = np.sqrt(_multiply_factors(factors, offset, factors, offset, FACTOR_COUNT)) if offset >= 0 else 0.0
    if norm > 0:
        recent, latest = PARTNER_WEIGHT.recent * FACTOR_COUNT, PARTNER_WEIGHT.latest * FACTOR_COUNT
        score = _multiply_factors(factors, offset, history.factors, recent, FACTOR_COUNT)
        latest_score = _multiply_factors(factors, offset, history.factors, latest, FACTOR_COUNT)
        coarse_score = _multiply_factors(factors, offset, history.factors, recent, FACTOR_COUNT // 2)
        out[HISTORY.factor_score] = _FACTOR_SCALE * max(score, 0)
        out[HISTORY.latest_factor_score] = _FACTOR_SCALE * max(latest_score, 0)
        out[HISTORY.coarse_factor_score] = _FACTOR_SCALE * max(coarse_score, 0)
        out[HISTORY.factor_cosine] = max(score / norm, 0) ** 2
        out[HISTORY.factor_norm] = _FACTOR_SCALE * norm


@compile_inline
def score_leading_factors(statistics: Statistics, history: History, out: Array) -> int:
    """Write the non-negative factor scores of the answer side's leading rows to `out`; return their count."""
    side = history.answer_side[0]
    count = statistics.leading_factor_rows.shape[1] if side >= 0 else 0
    for index in range(count):
        offset = (2 * statistics.leading_factor_rows[side, index] + side) * FACTOR_COUNT
        score = _multiply_factors(
            statistics.factors, offset, history.factors, PARTNER_WEIGHT.recent * FACTOR_COUNT, FACTOR_COUNT
        )
        out[index] = max(score, 0)
    return count


@compile_inline
def _find_factors(statistics: Statistics, entity: int, side: int) -> int:
    """Return the offset in `statistics.factors` of those of `entity` on `side`, or -1 if it has none."""
    row = find_row(statistics.factor_entities, entity)
    return (2 * row + side) * FACTOR_COUNT if row >= 0 else -1


@compile_inline
def _multiply_factors(left: Array, left_offset: int, right: Array, right_offset: int, count: int) -> float:
    """Return the dot product of `count` elements of two arrays, from the given offsets."""
    total = simd.zeros()
    for start in range(0, count, WIDTH):
        total = simd.fma(simd.load(left, left_offset + start), simd.load(right, right_offset + start), total)
    return simd.reduce_sum(total)
