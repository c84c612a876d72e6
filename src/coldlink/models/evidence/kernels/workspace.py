"""The memory in which one thread traverses, one query at a time.

Arrays are allocated once, at their maximum size. A size that changes is an array of one element, because a
tuple is immutable. The shapes below give the part that is in use.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coldlink.graph.index import ENTRY, RELATION_ENTRY
from coldlink.models.evidence.factors import FACTOR_COUNT
from coldlink.models.evidence.kernels import simd
from coldlink.models.evidence.kernels.mlp import TILE_ROWS, allocate_activations
from coldlink.models.evidence.kernels.numeric import HISTOGRAM_SIZE
from coldlink.models.evidence.kernels.simd import WIDTH
from coldlink.models.evidence.options import MAX_LIMITS
from coldlink.models.evidence.schema import (
    CANDIDATE_COUNT,
    CONTEXT_SET,
    PRERANKER_FEATURE_COUNT,
    QUERY_FEATURE,
    SHORTLIST_SIZE,
)
from coldlink.utils.jit import compile_inline, compile_subroutine

_MAX_OWN_ENTITIES = 1 + MAX_LIMITS.own_facts + MAX_LIMITS.own_extra_facts
_MAX_CONTEXT_ENTITIES = MAX_LIMITS.set_size * len(CONTEXT_SET)
# More entries and more entities than all reads of one query can return.
_CAPACITY = 1 << 17
# More than twice the entries of any one read, and of the read of the anchor facts.
_WINDOW_CAPACITY = 8_448
_ANCHOR_CAPACITY = 256
# More than the reads of one query's votes.
_READ_CAPACITY = 2_048
# Arrays indexed by id have spare room, so that a view with a few new labels needs no new workspace.
_GROWTH_FACTOR = 2


class OverlapWeight(NamedTuple):
    """What it counts for an entity to have an attribute."""

    similarity: int  # If the query entity has it: its squared IDF, over the norm of that entity's IDF vector.
    homophily: int  # If the query entity has it: its homophily.
    partner_homophily: int  # Its homophily, times the share of the query entity's partners that have it.


class PartnerWeight(NamedTuple):
    """The weights of a partner of the query entity, by the rank of their latest fact."""

    recent: int  # It decays slowly.
    latest: int  # It decays over a few ranks.


class EventWeight(NamedTuple):
    """The weights of a voter's fact with a recent partner of the query entity."""

    recent: int  # The partner's `PARTNER_WEIGHT.recent`, split among its voters.
    latest: int  # The same for `PARTNER_WEIGHT.latest`.
    last_voters: int  # As `recent`, split mostly among the voters that had the partner last.


class PoolState(NamedTuple):
    """Whether an entity in the pool may still be selected as a candidate."""

    available: int
    listed: int  # It is a candidate already.
    excluded: int  # It may not be an answer.


OVERLAP = OverlapWeight(*range(len(OverlapWeight._fields)))
PARTNER_WEIGHT = PartnerWeight(*range(len(PartnerWeight._fields)))
EVENT_WEIGHT = EventWeight(*range(len(EventWeight._fields)))
STATE = PoolState(*range(len(PoolState._fields)))


class Pool(NamedTuple):
    """Every entity that the traversal has visited. The query entity has pool index 0."""

    size: NDArray[np.int64]  # [1]
    measured_size: NDArray[np.int64]  # [1]: the leading entities whose attribute affinity is computed.
    positions: NDArray[np.int32]  # [entities]: the pool index plus 1, or 0 outside the pool.
    entities: NDArray[np.int32]  # [pool]
    affinity: NDArray[np.float32]  # [pool, AFFINITY]
    feature_rows: NDArray[np.int32]  # [pool]: the row in the query's feature matrix, or -1.
    context_indices: NDArray[np.int32]  # [pool]: the index among the context entities, or -1.
    states: NDArray[np.uint8]  # [pool]: a value of STATE.


class History(NamedTuple):
    """The query entity's sequence of facts. It and its partners are the leading entities of the pool."""

    size: NDArray[np.int64]  # [1]: the number of those entities.
    features: NDArray[np.float32]  # [size, HISTORY]: the columns before `factor_score`.
    session_times: NDArray[np.float64]  # [size]: the start of the session that was counted last.
    partner_count: NDArray[np.int64]  # [1]: the leading rows of the next two arrays.
    partners: NDArray[np.int32]  # The distinct partners, latest first.
    partner_weights: NDArray[np.float32]  # [partners, PARTNER_WEIGHT]
    answer_side: NDArray[np.int64]  # [1]: the side of `Statistics.factors` that is read, or -1 for none.
    factors: NDArray[np.float32]  # [PARTNER_WEIGHT, FACTOR_COUNT]: their weighted mean, of length 1 or 0.


class Tally(NamedTuple):
    """The entities that vote or get a vote. They are apart from the pool, since later stages scan that."""

    size: NDArray[np.int64]  # [1]
    read_count: NDArray[np.int64]  # [1]
    positions: NDArray[np.int32]  # [entities]: the tally index plus 1, or 0 outside the tally.
    entities: NDArray[np.int32]  # [tally]
    last_reads: NDArray[np.int32]  # [tally]: the last read that returned it, so that it counts once in each.
    votes: NDArray[np.float32]  # [tally, VOTE]
    overlaps: NDArray[np.float32]  # [tally, PARTNER_WEIGHT]: its weighted partners in common.
    priorities: NDArray[np.float32]  # [tally]: the votes as one number, for the preselection.
    weights: NDArray[np.float32]  # [VOTE]: the vote of the entity that is being read.
    event_count: NDArray[np.int64]  # [1]
    events: NDArray[np.void]  # ENTRY: the facts of recent partners, around which the voters are read.
    event_weights: NDArray[np.float32]  # [events, EVENT_WEIGHT]


class Citations(NamedTuple):
    """The facts by which the entities got their votes. Only an explanation records them."""

    is_enabled: NDArray[np.bool]  # [1]
    size: NDArray[np.int64]  # [1]
    sources: NDArray[np.int32]  # [citations]: the voter.
    facts: NDArray[np.void]  # [citations] of ENTRY
    votes: NDArray[np.float32]  # [citations, VOTE]


class ContextEntities(NamedTuple):
    """The members of all context sets, and their facts. The query entity has index 0."""

    size: NDArray[np.int64]  # [1]
    pool_indices: NDArray[np.int32]  # [context entities]
    weights: NDArray[np.float32]  # [context entities, CONTEXT_SET]: each set's column sums to 1, or to 0.
    fact_offsets: NDArray[np.int32]  # [context entities + 1]: the segment of each in `facts`.
    facts: NDArray[np.void]  # [facts] of ENTRY
    target_indices: NDArray[np.int32]  # [facts]: the pool index of the target.
    fact_weights: NDArray[np.float32]  # [facts]: the relevance to the query.


class ActiveAttributes(NamedTuple):
    """The attributes that matter to the query. The rows of all others are 0."""

    size: NDArray[np.int64]  # [1]
    ids: NDArray[np.int32]  # [active attributes]
    priorities: NDArray[np.float32]  # [active attributes]: for retrieval.
    selection: NDArray[np.int32]  # Indices into `ids`.
    is_active: NDArray[np.bool]  # [attributes]
    overlap_weights: NDArray[np.float32]  # [attributes, OVERLAP]
    profiles: NDArray[np.float32]  # [attributes, WIDTH]: see `profiles`.


class Candidates(NamedTuple):
    """The entities with the highest retrieval scores."""

    pool_indices: NDArray[np.int32]  # [candidates]
    scores: NDArray[
        np.float32
    ]  # [candidates]: the retrieval score, then the pre-ranker's odds; 0 once listed.
    preranker_features: NDArray[np.float32]  # [candidates, PRERANKER_FEATURE_COUNT]
    preranker_logits: NDArray[np.float64]  # [candidates]
    preranker_activations: NDArray[np.float32]  # See `mlp.allocate_activations`.
    shortlist: NDArray[np.int32]  # [feature rows]: pool indices.


class Scratch(NamedTuple):
    """Buffers whose content does not outlast a stage."""

    window: NDArray[np.void]  # ENTRY: the result of one read.
    relation_window: NDArray[np.void]  # The memory of `window` as RELATION_ENTRY, for a relation's row.
    anchors: NDArray[np.void]  # ENTRY: the query entity's nearest facts.
    values: NDArray[np.float32]  # [CONTEXT_SET, pool]: rows of inputs to `select_largest`.
    indices: NDArray[np.int32]  # The output of a selection.
    histogram: NDArray[np.int32]  # For `select_largest`.
    fact_indices: NDArray[np.int32]  # A selection of one context entity's facts.
    message_sums: NDArray[np.float32]  # [feature rows, CHANNELS]: from one context entity; otherwise 0.
    search_starts: NDArray[np.int64]  # The ranges of `prefetch_facts`.
    search_sizes: NDArray[np.int64]


class Workspace(NamedTuple):
    pool: Pool
    history: History
    tally: Tally
    citations: Citations
    context_entities: ContextEntities
    attributes: ActiveAttributes
    candidates: Candidates
    scratch: Scratch
    query_features: NDArray[np.float32]  # [QUERY_FEATURE], before their logarithm is taken.


def allocate_workspace(entity_count: int, attribute_count: int) -> Workspace:
    """Return an empty workspace for views with at least this many entity and attribute ids."""
    attribute_capacity = _GROWTH_FACTOR * attribute_count
    window = np.zeros(_WINDOW_CAPACITY, ENTRY)
    return Workspace(
        Pool(
            size=np.zeros(1, np.int64),
            measured_size=np.zeros(1, np.int64),
            positions=np.zeros(_GROWTH_FACTOR * entity_count, np.int32),
            entities=np.zeros(_CAPACITY, np.int32),
            affinity=np.zeros((_CAPACITY, WIDTH), np.float32),
            feature_rows=np.zeros(_CAPACITY, np.int32),
            context_indices=np.zeros(_CAPACITY, np.int32),
            states=np.zeros(_CAPACITY, np.uint8),
        ),
        History(
            size=np.zeros(1, np.int64),
            features=np.zeros((_MAX_OWN_ENTITIES, WIDTH), np.float32),
            session_times=np.zeros(_MAX_OWN_ENTITIES),
            partner_count=np.zeros(1, np.int64),
            partners=np.zeros(_MAX_OWN_ENTITIES, np.int32),
            partner_weights=np.zeros((_MAX_OWN_ENTITIES, len(PARTNER_WEIGHT)), np.float32),
            answer_side=np.zeros(1, np.int64),
            factors=np.zeros((len(PARTNER_WEIGHT), FACTOR_COUNT), np.float32),
        ),
        Tally(
            size=np.zeros(1, np.int64),
            read_count=np.zeros(1, np.int64),
            positions=np.zeros(_GROWTH_FACTOR * entity_count, np.int32),
            entities=np.zeros(_CAPACITY, np.int32),
            last_reads=np.zeros(_CAPACITY, np.int32),
            votes=np.zeros((_CAPACITY, WIDTH), np.float32),
            overlaps=np.zeros((_CAPACITY, len(PARTNER_WEIGHT)), np.float32),
            priorities=np.zeros(_CAPACITY, np.float32),
            weights=np.zeros(WIDTH, np.float32),
            event_count=np.zeros(1, np.int64),
            events=np.zeros(_READ_CAPACITY, ENTRY),
            event_weights=np.zeros((_READ_CAPACITY, len(EVENT_WEIGHT)), np.float32),
        ),
        Citations(
            is_enabled=np.zeros(1, bool),
            size=np.zeros(1, np.int64),
            sources=np.zeros(_CAPACITY, np.int32),
            facts=np.zeros(_CAPACITY, ENTRY),
            votes=np.zeros((_CAPACITY, WIDTH), np.float32),
        ),
        ContextEntities(
            size=np.zeros(1, np.int64),
            pool_indices=np.zeros(_MAX_CONTEXT_ENTITIES, np.int32),
            weights=np.zeros((_MAX_CONTEXT_ENTITIES, len(CONTEXT_SET)), np.float32),
            fact_offsets=np.zeros(_MAX_CONTEXT_ENTITIES + 1, np.int32),
            facts=np.zeros(_CAPACITY, ENTRY),
            target_indices=np.zeros(_CAPACITY, np.int32),
            fact_weights=np.zeros(_CAPACITY, np.float32),
        ),
        ActiveAttributes(
            size=np.zeros(1, np.int64),
            # `activate_attribute` writes one element past the active ones.
            ids=np.zeros(attribute_capacity + 1, np.int32),
            priorities=np.zeros(attribute_capacity, np.float32),
            selection=np.zeros(attribute_capacity, np.int32),
            is_active=np.zeros(attribute_capacity, bool),
            overlap_weights=np.zeros((attribute_capacity, len(OVERLAP)), np.float32),
            profiles=np.zeros((attribute_capacity, WIDTH), np.float32),
        ),
        Candidates(
            pool_indices=np.zeros(_CAPACITY, np.int32),
            scores=np.zeros(CANDIDATE_COUNT, np.float32),
            preranker_features=np.zeros((CANDIDATE_COUNT + TILE_ROWS, PRERANKER_FEATURE_COUNT), np.float32),
            preranker_logits=np.zeros(CANDIDATE_COUNT),
            preranker_activations=allocate_activations(CANDIDATE_COUNT),
            shortlist=np.zeros(CANDIDATE_COUNT, np.int32),
        ),
        Scratch(
            window=window,
            relation_window=window.view(RELATION_ENTRY),
            anchors=np.zeros(_ANCHOR_CAPACITY, ENTRY),
            # Padded, so that the rows do not map to the same cache sets.
            values=np.zeros((len(CONTEXT_SET), _CAPACITY + WIDTH), np.float32),
            indices=np.zeros(_CAPACITY, np.int32),
            histogram=np.zeros(HISTOGRAM_SIZE, np.int32),
            fact_indices=np.zeros(_WINDOW_CAPACITY, np.int32),
            message_sums=np.zeros((SHORTLIST_SIZE + 1, WIDTH), np.float32),
            search_starts=np.zeros(_READ_CAPACITY, np.int64),
            search_sizes=np.zeros(_READ_CAPACITY, np.int64),
        ),
        query_features=np.zeros(len(QUERY_FEATURE), np.float32),
    )


def has_capacity(workspace: Workspace, entity_count: int, attribute_count: int) -> bool:
    """Return whether `workspace` can serve a view with this many entity and attribute ids."""
    fits_entities = len(workspace.pool.positions) >= entity_count
    return fits_entities and len(workspace.attributes.is_active) >= attribute_count


@compile_subroutine
def reset_workspace(workspace: Workspace, query_entity: int) -> None:
    """Clear what the previous query wrote, without scanning whole arrays, and start a new pool."""
    pool = workspace.pool
    for entity in pool.entities[: pool.size[0]]:
        pool.positions[entity] = 0
    pool.size[0] = 0
    add_to_pool(pool, query_entity)

    tally = workspace.tally
    for entity in tally.entities[: tally.size[0]]:
        tally.positions[entity] = 0
    tally.size[0] = tally.read_count[0] = tally.event_count[0] = 0
    workspace.citations.size[0] = 0

    attributes = workspace.attributes
    for attribute in attributes.ids[: attributes.size[0]]:
        attributes.overlap_weights[attribute, :] = 0
        attributes.profiles[attribute, :] = 0
        attributes.is_active[attribute] = False
    attributes.size[0] = 0
    workspace.query_features[:] = 0


@compile_inline
def add_to_pool(pool: Pool, entity: int) -> int:
    """Return the pool index of `entity`, which is appended with zero affinity if it is new."""
    index = pool.positions[entity] - 1
    if index < 0:
        index = pool.size[0]
        pool.size[0] = index + 1
        pool.positions[entity] = index + 1
        pool.entities[index] = entity
        pool.feature_rows[index] = -1
        pool.context_indices[index] = -1
        pool.states[index] = STATE.available
        simd.store(pool.affinity, index * WIDTH, simd.zeros())
    return index


@compile_inline
def activate_attribute(attributes: ActiveAttributes, attribute: int) -> None:
    """Record that the rows of `attribute` are in use, so that `reset_workspace` clears them."""
    attributes.ids[attributes.size[0]] = attribute
    attributes.size[0] += not attributes.is_active[attribute]
    attributes.is_active[attribute] = True
