"""Collaborative filtering at query time: many entities each vote for the targets of some of their facts.

The context sets read few entities in detail. This stage reads hundreds, and keeps one vector of
`VOTE` for each target. Nothing is precomputed, so new facts count at once, and a masked fact never does.
"""

import numpy as np

from coldlink.graph.lookup import ALL_RELATIONS, get_degree
from coldlink.graph.relations import is_inverse
from coldlink.graph.time_axis import MAX_TIME
from coldlink.models.evidence.kernels import simd
from coldlink.models.evidence.kernels.context import read_latest_relation_facts
from coldlink.models.evidence.kernels.inputs import (
    Query,
    TraversalContext,
    measure_gap,
    read_facts_since,
    read_relation_facts,
)
from coldlink.models.evidence.kernels.numeric import select_largest
from coldlink.models.evidence.kernels.prefetching import prefetch_facts
from coldlink.models.evidence.kernels.query_features import QUERY_SCALE
from coldlink.models.evidence.kernels.simd import WIDTH
from coldlink.models.evidence.kernels.tally import (
    DECAY_RATES,
    add_to_tally,
    add_top_voted_to_pool,
    add_votes,
    clear_weights,
    get_votes,
    mark_first_visit,
)
from coldlink.models.evidence.kernels.time_kernels import TIME_KERNEL, compute_gap_bin
from coldlink.models.evidence.kernels.workspace import EVENT_WEIGHT, PARTNER_WEIGHT, Workspace
from coldlink.models.evidence.schema import QUERY_FEATURE, VOTE
from coldlink.utils.jit import compile_macro, compile_subroutine

# `Limits` has the other limits. Voters are found in the latest facts of the latest partners.
_MAX_FACTS_PER_PARTNER = 384
# Sequences are read around the voters' facts with fewer partners.
_MAX_SEQUENCE_PARTNERS = 6
_MAX_EVENTS_PER_PARTNER = 96
_SEQUENCE_LENGTH = 16
# Entities vote by age only if the query entity has at most this many facts.
_MAX_AGE = 100
_MAX_AGE_VOTERS = 40
_AGE_WINDOW = 24
# The factor of a voter's weight for each voter that is more recent.
_VOTER_DECAY = np.exp(-1 / 12)

_DEGREE_SMOOTHING = 5
# Brings a share of the trend's facts into the range of a share of voters.
_TREND_SCALE = 16


@compile_macro
def count_votes(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Fill the tally, and add the entities with the most votes to the pool."""
    _find_voters(context, query, workspace)
    _count_voter_facts(context, query, workspace)
    _count_sequences(context, query, workspace)
    _count_trends(context, query, workspace)
    add_top_voted_to_pool(context, workspace)
    _summarize_partner_votes(workspace)


@compile_subroutine
def _find_voters(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Add the partners' other neighbors to the empty tally with their overlaps, and record their events."""
    history = workspace.history
    tally = workspace.tally
    window = workspace.scratch.window
    partner_count = min(history.partner_count[0], context.limits.voter_partners)
    max_fact_count = min(context.limits.partner_facts // max(partner_count, 1), _MAX_FACTS_PER_PARTNER)
    sequence_partner_count = min(partner_count, _MAX_SEQUENCE_PARTNERS)
    max_event_count = min(context.limits.events // max(sequence_partner_count, 1), _MAX_EVENTS_PER_PARTNER)
    recent_total = latest_total = 0.0
    for partner in range(sequence_partner_count):
        recent_total += history.partner_weights[partner, PARTNER_WEIGHT.recent]
        latest_total += history.partner_weights[partner, PARTNER_WEIGHT.latest]

    for partner in range(partner_count):
        fact_count = read_relation_facts(
            context.layers,
            history.partners[partner],
            ALL_RELATIONS,
            query.reference_time,
            max_fact_count,
            window,
        )
        # Keep each voter's latest fact at the end of the window.
        tally.read_count[0] += 1
        first = fact_count
        for fact_index in range(fact_count - 1, -1, -1):
            voter = window[fact_index].other
            if voter != query.entity and mark_first_visit(tally, add_to_tally(tally, voter)):
                first -= 1
                window[first] = window[fact_index]
        voter_count = fact_count - first
        weights = history.partner_weights[partner]
        for fact in window[first:fact_count]:
            for column in range(len(PARTNER_WEIGHT)):
                tally.overlaps[tally.positions[fact.other] - 1, column] += weights[column] / np.sqrt(
                    voter_count
                )

        event_count = min(voter_count, max_event_count) if partner < sequence_partner_count else 0
        recent_weight = weights[PARTNER_WEIGHT.recent] / recent_total
        last_voter_weight = recent_weight * (1 - _VOTER_DECAY)
        for offset in range(event_count):
            event = tally.event_count[0]
            tally.event_count[0] += 1
            tally.events[event] = window[fact_count - 1 - offset]
            event_weights = tally.event_weights[event]
            event_weights[EVENT_WEIGHT.recent] = recent_weight / event_count
            event_weights[EVENT_WEIGHT.latest] = weights[PARTNER_WEIGHT.latest] / (latest_total * event_count)
            event_weights[EVENT_WEIGHT.last_voters] = last_voter_weight
            last_voter_weight *= _VOTER_DECAY
    workspace.query_features[QUERY_FEATURE.voter_count] = tally.size[0]


@compile_subroutine
def _count_voter_facts(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Count the co-occurrences and `voter_age`, over the voters with the highest cosines."""
    tally = workspace.tally
    scratch = workspace.scratch
    window = scratch.window
    cosines = scratch.values[0, : tally.size[0]]
    for index in range(len(cosines)):
        degree = get_degree(context.degrees, context.layers, tally.entities[index])
        cosines[index] = tally.overlaps[index, PARTNER_WEIGHT.recent] / np.sqrt(degree + _DEGREE_SMOOTHING)
    voters = scratch.indices[
        : select_largest(cosines, context.limits.voters, 0.0, scratch.histogram, scratch.indices)
    ]
    prefetch_facts(context, query, scratch, tally.entities, voters, ALL_RELATIONS, context.limits.voter_facts)
    cosine_total = square_total = latest_total = 0.0
    for index in voters:
        cosine_total += cosines[index]
        square_total += cosines[index] ** 2
        latest_total += tally.overlaps[index, PARTNER_WEIGHT.latest]

    for index in voters:
        voter = tally.entities[index]
        count = read_relation_facts(
            context.layers, voter, ALL_RELATIONS, query.reference_time, context.limits.voter_facts, window
        )
        gap = measure_gap(query, window[count - 1].time, query.reference_time)
        gap_bin = compute_gap_bin(gap, context.statistics.time_unit)
        share = cosines[index] / cosine_total
        clear_weights(tally)
        tally.weights[VOTE.co_occurrence] = share
        tally.weights[VOTE.close_co_occurrence] = cosines[index] ** 2 / square_total
        tally.weights[VOTE.recent_co_occurrence] = (
            share * context.time_tables.kernels[gap_bin, TIME_KERNEL.proximity]
        )
        tally.weights[VOTE.latest_co_occurrence] = tally.overlaps[index, PARTNER_WEIGHT.latest] / max(
            latest_total, 1e-9
        )
        tally.weights[VOTE.co_occurrence_count] = 1 / context.limits.voters
        add_votes(context.statistics, query, tally, workspace.citations, voter, window[:count], True)

    age_voters = scratch.indices[
        : select_largest(cosines, _MAX_AGE_VOTERS, 0.0, scratch.histogram, scratch.indices)
    ]
    for index in age_voters:
        clear_weights(tally)
        tally.weights[VOTE.voter_age] = tally.weights[VOTE.next_age] = 1 / len(age_voters)
        _add_age_votes(context, query, workspace, tally.entities[index])


@compile_subroutine
def _count_sequences(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Count the facts of each event's voter that precede the event, coincide with it, or follow it."""
    statistics = context.statistics
    tally = workspace.tally
    citations = workspace.citations
    window = workspace.scratch.window
    for event in range(tally.event_count[0]):
        voter, time = tally.events[event].other, tally.events[event].time
        event_weights = tally.event_weights[event]
        count = read_relation_facts(context.layers, voter, ALL_RELATIONS, time, _SEQUENCE_LENGTH, window)
        start = stop = 0
        for fact in window[:count]:
            start += fact.time < time
            stop += fact.time <= time
        clear_weights(tally)
        tally.weights[VOTE.preceding] = event_weights[EVENT_WEIGHT.recent]
        add_votes(statistics, query, tally, citations, voter, window[:start], True)
        clear_weights(tally)
        tally.weights[VOTE.simultaneous] = event_weights[EVENT_WEIGHT.recent]
        add_votes(statistics, query, tally, citations, voter, window[start:stop], True)

        if count == _SEQUENCE_LENGTH:  # Else the window holds all of the voter's facts.
            stop = 0
            count = read_facts_since(
                context.layers, voter, np.nextafter(time, np.inf), _SEQUENCE_LENGTH, window
            )
        clear_weights(tally)
        tally.weights[VOTE.next] = event_weights[EVENT_WEIGHT.latest]
        tally.weights[VOTE.following] = event_weights[EVENT_WEIGHT.recent]
        tally.weights[VOTE.recent_following] = event_weights[EVENT_WEIGHT.last_voters]
        add_votes(statistics, query, tally, citations, voter, window[stop:count], False)


@compile_subroutine
def _count_trends(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Count the latest facts with the query relation, and let the latest of their sources vote by age."""
    tally = workspace.tally
    fact_count = read_latest_relation_facts(context, query, workspace, context.limits.trend_facts)
    facts = workspace.scratch.relation_window[:fact_count]
    clear_weights(tally)
    for column in (VOTE.short_trend, VOTE.medium_trend, VOTE.long_trend):
        tally.weights[column] = _TREND_SCALE * max(DECAY_RATES[column], 1 / context.limits.trend_facts)
    vote = simd.load(tally.weights, 0)
    changes = simd.fma_scalar(np.float32(-1), simd.load(DECAY_RATES, 0), simd.zeros())
    sources = workspace.scratch.indices
    source_count = 0
    tally.read_count[0] += 1
    for fact_index in range(len(facts) - 1, -1, -1):
        source, target = facts[fact_index].subject, facts[fact_index].object
        if is_inverse(query.relation):
            source, target = target, source
        offset = add_to_tally(tally, target) * WIDTH
        simd.store(tally.votes, offset, simd.fma_scalar(np.float32(1), vote, simd.load(tally.votes, offset)))
        vote = simd.fma(vote, changes, vote)
        if source_count < _MAX_AGE_VOTERS and source != query.entity:
            sources[source_count] = source
            source_count += mark_first_visit(tally, add_to_tally(tally, source))

    weight = 1 - _VOTER_DECAY
    for source in sources[:source_count]:
        clear_weights(tally)
        tally.weights[VOTE.recent_age] = tally.weights[VOTE.next_age] = weight
        _add_age_votes(context, query, workspace, source)
        weight *= _VOTER_DECAY


@compile_macro
def _add_age_votes(context: TraversalContext, query: Query, workspace: Workspace, voter: int) -> None:
    """Vote for the targets of the facts of `voter` that followed as many as the query entity has."""
    age = workspace.context_entities.fact_offsets[1]
    if age <= _MAX_AGE:
        window = workspace.scratch.window
        count = read_facts_since(context.layers, voter, -MAX_TIME, age + _AGE_WINDOW, window)
        facts = window[min(age, count) : count]
        add_votes(context.statistics, query, workspace.tally, workspace.citations, voter, facts, False)


@compile_subroutine
def _summarize_partner_votes(workspace: Workspace) -> None:
    """Write the query features that show how well the votes fit the query entity's own latest partners."""
    history = workspace.history
    tally = workspace.tally
    partners = history.partners[: min(history.partner_count[0], _MAX_SEQUENCE_PARTNERS)]
    total = simd.zeros()
    for partner in partners:
        total = simd.fma_scalar(
            np.float32(QUERY_SCALE.votes / len(partners)), get_votes(tally, partner), total
        )
    simd.store(tally.weights, 0, total)
    features = workspace.query_features
    features[QUERY_FEATURE.has_votes] = 1
    features[QUERY_FEATURE.partner_preceding] = tally.weights[VOTE.preceding]
    features[QUERY_FEATURE.partner_co_occurrence] = tally.weights[VOTE.co_occurrence_count]
    features[QUERY_FEATURE.partner_short_trend] = tally.weights[VOTE.short_trend]
    features[QUERY_FEATURE.partner_long_trend] = tally.weights[VOTE.long_trend]
