"""The name and position of every feature.

Each class lists the positions along one array axis, and its upper-case instance holds them, as in
`affinity[AFFINITY.peer]`. Numba compiles them as constants. Weights are stored by name: see `FEATURE_NAMES`.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from coldlink.models.evidence.kernels.simd import WIDTH
from coldlink.utils.arrays import Array


class ContextSet(NamedTuple):
    """The sets of context entities. The names are public: each is also one of `EVIDENCE_KINDS`."""

    own: int  # The query entity itself.
    partners: int  # Entities that share a fact with it.
    peers: int  # Entities that share a partner with it, by a similar relation.
    like_peers: int  # Peers with similar concepts or names.
    co_actors: int  # Entities that were linked to its partner when it was.
    company: int  # Its partners' neighbors near the query time.
    same_concepts: int  # Entities with similar concepts.
    same_name: int  # Entities with a similar name.
    same_circle: int  # Entities that share a homophilous attribute with it or its partners.
    like_askers: int  # Entities that recently had the query relation.


class AffinityFeature(NamedTuple):
    """How an entity in the pool relates to the query."""

    degree: int  # Its number of facts. Set only in a candidate's features; 0 in the pool.
    partner: int  # Its share of the query entity's facts, weighted by their relevance.
    peer: int  # Its facts with the query entity's partners, weighted by relation similarity.
    co_actor: int  # As `peer`, and decayed by the time from the query entity's own fact.
    recent_two_hop: int  # Its facts with those partners near the query time.
    query_role: int  # Its time-decayed share of the sources of recent links with the query relation.
    answer_role: int  # Its share of their targets.
    recent_answer_role: int  # Its count among their targets, decayed over hours.
    concept_similarity: int  # The IDF-weighted cosine of its concepts and the query entity's.
    name_similarity: int  # The same for name tokens.
    shared_homophily: int  # The total homophily of the attributes that it shares with the query entity.
    partner_homophily: int  # The same for those that it shares with the query entity's partners.
    retrieval_score: int  # The weighted facts that lead to it from all context entities.
    similar_entity_votes: int  # Those from entities like the query entity, by a similar relation.
    peer_votes: int  # Those from peers and co-actors, by a similar relation.
    max_homophily: int  # The highest homophily among its attributes.


class ActivityFeature(NamedTuple):
    """A candidate's own facts near the query time. *Role* facts have it as a target of the query relation."""

    degree: int  # Its number of facts.
    role_count: int  # Its number of role facts.
    role_share: int  # Their share of its facts.
    nearness: int  # The nearness in time of its nearest fact.
    event_rate: int  # Its facts per time unit.
    role_nearness: int  # The nearness of its nearest role fact.
    role_event_rate: int  # Its role facts per time unit.
    role_count_instant: int  # Its role facts, under the `instant` time kernel.
    role_count_weeks: int  # Its role facts, under the `weeks` time kernel.
    similarity: int  # The mean similarity of its facts' relations to the role.
    similarity_days: int  # The sum of that similarity, under the `days` time kernel.
    similarity_instant: int  # The sum of that similarity, under the `instant` time kernel.
    pair_nearness: int  # The nearness of its nearest fact with the query entity.
    pair_role_nearness: int  # The same among facts with the query relation.
    pair_span: int  # The time units to its furthest fact with the query entity.
    later_share: int  # The share of its facts that follow the query time.


class VoteFeature(NamedTuple):
    """A candidate's share of the votes of many entities. A *voter* shares a partner with the query entity."""

    co_occurrence: int  # Voters that have a fact with it, weighted by their cosine with the query entity.
    close_co_occurrence: int  # The same by the squared cosine.
    recent_co_occurrence: int  # The same among the latest facts of recently active voters.
    latest_co_occurrence: int  # The same by their overlap with the query entity's latest partners.
    co_occurrence_count: int  # The same with equal weights.
    next: int  # Voters that turned to it directly after one of the query entity's latest partners.
    following: int  # Those that did so within a few facts, after any of its recent partners.
    recent_following: int  # The same among the voters that had that partner last.
    preceding: int  # Voters that had it just before such a partner.
    simultaneous: int  # Voters that had it at the same time as such a partner.
    voter_age: int  # Voters that had it soon after they had as many facts as the query entity has.
    recent_age: int  # The same among the entities that had the query relation last.
    next_age: int  # Those of either kind that had it directly after that many facts.
    short_trend: int  # Its share of the latest few hundred facts with the query relation.
    medium_trend: int  # The same for over a thousand.
    long_trend: int  # The same for all that are read.


class HistoryFeature(NamedTuple):
    """A candidate in the query entity's sequence of facts, and in the latent space of `factors`.

    A fact's *rank* is the number of later times at which the query entity has a fact.
    """

    latest: int  # Its facts with the query entity, decayed over about one rank.
    recent: int  # The same over about five ranks.
    regular: int  # The same over about twenty ranks.
    relation_latest: int  # As `latest`, among the facts with the query relation.
    relation_recent: int  # As `recent`, among them.
    reply: int  # As `recent`, among the facts in the opposite direction to the query.
    successor: int  # The share of the facts after one with the latest partner that are with it.
    session_count: int  # Its facts with the query entity that are half a time unit apart.
    first_rank: int  # The rank of its earliest fact with the query entity, plus 1.
    factor_score: int  # The product of its factors with the mean of those of the query entity's partners.
    latest_factor_score: int  # The same for the latest partners.
    factor_cosine: int  # `factor_score` for factors of unit length.
    coarse_factor_score: int  # `factor_score` for the leading half of the factors.
    factor_norm: int  # The length of its factors.
    concept_count: int  # Its number of concepts.
    token_count: int  # Its number of name tokens that another entity has too.


class FeatureGroup(NamedTuple):
    """A candidate's features, in groups of `WIDTH`."""

    affinity: int  # AFFINITY.
    profiles: int  # The match of its attributes to the answer profiles.
    votes: int  # VOTE.
    history: int  # HISTORY.
    own: int  # This and the next nine, in the order of CONTEXT_SET: CHANNELS, summed over the set.
    partners: int
    peers: int
    like_peers: int
    co_actors: int
    company: int
    same_concepts: int
    same_name: int
    same_circle: int
    like_askers: int
    pair: int  # PAIR_CHANNELS, summed over its facts with the query entity.
    neighbors: int  # The mean AFFINITY of its neighbors.
    recent_neighbors: int  # The sum of their AFFINITY, decayed over hours.
    relation_neighbors: int  # The mean AFFINITY of the entities that had the query relation to it.
    activity: int  # ACTIVITY.


class QueryFeature(NamedTuple):
    """The features that all candidates of a query share."""

    own_mass: int  # This and the next nine, in the order of CONTEXT_SET: the set's unnormalized weight.
    partners_mass: int
    peers_mass: int
    like_peers_mass: int
    co_actors_mass: int
    company_mass: int
    same_concepts_mass: int
    same_name_mass: int
    same_circle_mass: int
    like_askers_mass: int
    degree: int  # The query entity's number of facts.
    relation_count: int  # Those with the query relation.
    nearness: int  # The nearness in time of its nearest fact.
    relation_nearness: int  # The same among facts with the query relation.
    event_rate: int  # Its facts, under the `weeks` time kernel.
    partner_count: int  # Its number of partners.
    similarity: int  # The total similarity of its facts' relations to the query relation.
    relation_share: int  # The query relation's share of all links.
    has_no_relation: int  # Whether the query specifies no relation.
    is_future: int  # Whether the query time is at or after the view's horizon.
    lead_time: int  # The time units from the horizon to the query time.
    concept_count: int  # The query entity's number of concepts.
    token_count: int  # Its number of name tokens.
    max_homophily: int  # The highest homophily among its attributes.
    repeat_lift: int  # The query relation's lift after itself.
    reciprocal_lift: int  # Its lift at the same time as its inverse.
    relation_volume: int  # Anyone's facts with the query relation, under the `days` time kernel.
    relation_homophily: int  # `Statistics.relation_homophily` of the query relation.
    partner_shared_homophily: int  # The partners' mean `AFFINITY.shared_homophily`.
    partner_max_homophily: int  # The partners' mean `AFFINITY.max_homophily`.
    partner_degree: int  # The partners' mean log degree.
    partner_concept_similarity: int  # The partners' mean `AFFINITY.concept_similarity`.
    answer_degree: int  # The mean log degree of the recent targets of the query relation.
    is_inverse: int  # Whether the query is for a subject.
    has_factors: int  # Whether the factors were fitted on earlier facts alone, so that it may use them.
    relation_repeat_rate: int  # `Statistics.repeat_rates` of the query relation.
    shared_token_count: int  # The query entity's name tokens that another entity has too.
    shared_max_homophily: int  # The highest homophily among those tokens and its concepts.
    repeat_rate: int  # The share of its facts whose partner occurs in an earlier one.
    switch_rate: int  # The share of its latest facts whose partner differs from that of the previous one.
    batch_size: int  # Its number of facts at the time of its latest.
    previous_nearness: int  # The nearness of that time to the one before it.
    age_nearness: int  # The nearness of its earliest fact that is read.
    voter_count: int  # The number of voters that were found.
    has_votes: int  # `Statistics.counts_votes`.
    partner_preceding: int  # The partners' mean `VOTE.preceding`: how closely it follows others' sequences.
    partner_co_occurrence: int  # Their mean `VOTE.co_occurrence_count`.
    partner_short_trend: int  # Their mean `VOTE.short_trend`: how closely it follows the trend.
    partner_long_trend: int  # Their mean `VOTE.long_trend`.


class RelationAffinity(NamedTuple):
    """How the query relation relates to another. A *lift* is how much likelier it is given the other."""

    similarity: int  # The squared cosine of the two relations, as vectors over the entities that have them.
    lift: int  # Between a pair that has the other relation at any other time.
    lift_soon: int  # Between a pair that has it within a few time units.
    lift_instant: int  # Between a pair that has it at the same time.


CONTEXT_SET = ContextSet(*range(len(ContextSet._fields)))
AFFINITY = AffinityFeature(*range(len(AffinityFeature._fields)))
ACTIVITY = ActivityFeature(*range(len(ActivityFeature._fields)))
VOTE = VoteFeature(*range(len(VoteFeature._fields)))
HISTORY = HistoryFeature(*range(len(HistoryFeature._fields)))
GROUP = FeatureGroup(*range(len(FeatureGroup._fields)))
QUERY_FEATURE = QueryFeature(*range(len(QueryFeature._fields)))
RELATION_AFFINITY = RelationAffinity(*range(len(RelationAffinity._fields)))

FEATURE_COUNT = WIDTH * len(GROUP)
PRERANKER_FEATURE_COUNT = WIDTH * GROUP.own
"""The pre-ranker sees only the leading groups, which need no further fact to be read."""

RELATION_KERNELS = ("any", "same", *RELATION_AFFINITY._fields)
"""The weights of a fact's relation: 1, whether it is the query relation, and its affinity to that."""

CHANNELS = (
    *(("any", time) for time in ("constant", "instant", "days", "weeks", "months")),
    *(("same", time) for time in ("constant", "days", "months")),
    *(("similarity", time) for time in ("constant", "instant", "days", "weeks", "months")),
    ("lift", "years"),
    ("lift_soon", "weeks"),
    ("lift_instant", "instant"),
)
"""The elements of a fact's message: one of `RELATION_KERNELS` times one of `time_kernels.TIME_KERNEL`."""

PAIR_CHANNELS = (
    *(("any", time) for time in ("constant", "hours", "fortnight", "years", "recency")),
    *(("same", time) for time in ("constant", "hours", "weeks", "fortnight", "years", "recency")),
    *(("lift", time) for time in ("constant", "months", "recency")),
    *(("lift_soon", time) for time in ("hours", "days")),
)
"""Additional channels with finer time kernels, for the query entity's own facts."""

PROFILE_SOURCES = ("similar_entity_votes", "peer_votes", "partner", "retrieval_score")
"""The affinities by which the entities of each answer profile are selected and weighted."""

_COLUMN_NAMES = frozendict(
    {group: [f"{relation}*{time}" for relation, time in CHANNELS] for group in CONTEXT_SET._fields}
    | dict.fromkeys(("affinity", "neighbors", "recent_neighbors", "relation_neighbors"), AFFINITY._fields),
    profiles=["*".join(key) for key in product(PROFILE_SOURCES, ("concept", "token"), ("role", "homophily"))],
    votes=VOTE._fields,
    history=HISTORY._fields,
    pair=[f"{relation}*{time}" for relation, time in PAIR_CHANNELS],
    activity=ACTIVITY._fields,
)
FEATURE_NAMES = tuple(f"{group}.{column}" for group in GROUP._fields for column in _COLUMN_NAMES[group])
"""The stored name of each feature. A name must keep its meaning: a changed feature needs a new one."""

RETIRED_QUERY_FEATURES = (QUERY_FEATURE.token_count, QUERY_FEATURE.max_homophily)
"""Only the weights of format 1 read these, which vary with words that no other entity has."""

CANDIDATE_COUNT = 336
"""The most entities that a pre-ranker scores: see `options.Limits`."""
UNSEEN_CANDIDATE_COUNT = 128
"""The number of entities without a fact that are retrieved by their attributes."""
SHORTLIST_SIZE = 64
"""The most candidates that a ranker scores."""
TOP_COUNT = 16
"""The number of best candidates, which come first in a shortlist."""
TRAINING_LIST_SIZE = 32
"""The candidates that a training query keeps: the `TOP_COUNT` best, and an even sample of the others."""

VOTE_KINDS = frozendict(
    co_occurrence=tuple(range(VOTE.co_occurrence, VOTE.next)),
    sequences=tuple(range(VOTE.next, VOTE.voter_age)),
    same_age=tuple(range(VOTE.voter_age, VOTE.short_trend)),
)
"""The columns of `VOTE` by their kind of evidence. The trends belong to `activity`."""

EVIDENCE_KINDS = (*CONTEXT_SET._fields, "traits", "surroundings", "activity", *VOTE_KINDS)
"""The public names of a partition of the features, for explanations and for the setting `kinds`."""

_GROUP_KINDS = frozendict(
    {kind: kind for kind in CONTEXT_SET._fields},
    affinity="surroundings",
    profiles="traits",
    votes="activity",
    history="own",
    pair="own",
    neighbors="surroundings",
    recent_neighbors="surroundings",
    relation_neighbors="surroundings",
    activity="activity",
)
# The features whose kind differs from that of their group, as (group, columns, kind).
_KIND_OVERRIDES = (
    *((GROUP.votes, columns, kind) for kind, columns in VOTE_KINDS.items()),
    (GROUP.history, tuple(range(HISTORY.factor_score, HISTORY.concept_count)), "co_occurrence"),
    (GROUP.history, (HISTORY.concept_count, HISTORY.token_count), "traits"),
    (GROUP.activity, (ACTIVITY.pair_nearness, ACTIVITY.pair_role_nearness, ACTIVITY.pair_span), "own"),
    (GROUP.affinity, (AFFINITY.partner,), "own"),
    (GROUP.affinity, (AFFINITY.degree, AFFINITY.query_role), "activity"),
    (GROUP.affinity, (AFFINITY.answer_role, AFFINITY.recent_answer_role), "activity"),
    (GROUP.affinity, (AFFINITY.concept_similarity, AFFINITY.name_similarity), "traits"),
    (
        GROUP.affinity,
        (AFFINITY.shared_homophily, AFFINITY.partner_homophily, AFFINITY.max_homophily),
        "traits",
    ),
)


def build_feature_mask(kind: str) -> Array:
    """Return a mask [FEATURE_COUNT] of the features that belong to `kind`, one of `EVIDENCE_KINDS`."""
    group_mask = np.array([_GROUP_KINDS[group] == kind for group in GROUP._fields])
    mask = group_mask[:, None].repeat(WIDTH, axis=1)
    for group, columns, column_kind in _KIND_OVERRIDES:
        mask[group, list(columns)] = column_kind == kind
    return mask.ravel()
