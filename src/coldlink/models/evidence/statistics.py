"""Statistics of relations and attributes, counted over the whole graph at fitting and then frozen."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from coldlink.graph import Facts, FactStore, Graph, Links
from coldlink.graph.relations import is_inverse
from coldlink.graph.time_axis import MAX_TIME
from coldlink.io.parsing.sides import get_implicit_types
from coldlink.models.evidence.attributes import AttributeIndex, get_attribute_index
from coldlink.models.evidence.factors import compute_factors, list_leading_rows
from coldlink.models.evidence.repeats import compute_repeat_rates, has_repeats
from coldlink.models.evidence.schema import RELATION_AFFINITY
from coldlink.models.evidence.timeline import compute_max_idle_time
from coldlink.models.evidence.topics import TextEncoder
from coldlink.utils.arrays import Array, count_ids, expand_ranges, find_runs, mark_run_starts, sort_indices

# The leading rows and columns of the relation tables. Rows come in pairs, like directed relation ids.
NO_RELATION_ROW = 0
"""The first of two rows for queries without a relation: from the subject, and from the object."""
RARE_RELATION_ROW = 2
"""The first of two rows and columns that all rare and new relations share."""
SAME_RELATION_COLUMN = 4
"""The column for a fact that has the query relation itself."""
_FIRST_RELATION_ROW = 6

# Only the most frequent relations get rows of their own, which bounds the size of the affinity table.
_MAX_RELATIONS = 400
# A larger graph is counted from a sample of its entity pairs with about this many facts.
_MAX_FACTS = 500_000
_HASH_MULTIPLIER = np.uint32(2_654_435_761)  # Knuth's multiplicative hash.
# A longer time range gets a longer unit, so that the widest time kernel still distinguishes its parts.
_MAX_TIME_UNITS = 5_000
_TIME_RANGE_QUANTILES = (0.01, 0.99)

# Lifts pair each link with this many later links of the same two entities. Gaps are in time units.
_MAX_SUCCESSORS = 6
_INSTANT_GAP = 0.5
_SOON_GAP = 8.0
_MAX_LIFT = 30

_MAX_LOG_RELATIONS = 4

# The homophily of an attribute that at most one entity has, and the prior of the others, with its weight.
_DEFAULT_HOMOPHILY = 0.1
_HOMOPHILY_PRIOR_VOTES = 2
# Bounds the correction for chance of an attribute that nearly every entity has.
_MIN_CHANCE_COMPLEMENT = 0.05
# A relation's homophily is shrunk toward the mean of all relations by this many pairs.
_RELATION_PRIOR_PAIRS = 5
# Bounds the memory for comparing the attributes of linked entities, which may have thousands each.
_ATTRIBUTES_PER_BLOCK = 4_000_000


class Statistics(NamedTuple):
    time_unit: float
    """The duration in which the time kernels measure gaps."""
    most_frequent_relation: int
    relation_rows: Array
    """[directed relations]: the row and column of each in the relation tables."""
    relation_shares: Array
    """[rows]: the share of all links."""
    relation_affinity: Array
    """[query relation's row, other relation's column, RELATION_AFFINITY]."""
    idf_squared: Array
    """[attributes + 1]: the squared inverse document frequency. The last element serves new attributes."""
    homophily: Array
    """[attributes + 1]: how often the partners of an entity with the attribute have it too, beyond chance.
    It is high for "Zambia", and 0 for "Judge"."""
    relation_homophily: Array
    """[rows]: the mean homophily that the two ends of a link share. High for arrests, low for visits."""
    repeat_rates: Array
    """[rows]: the share of the links whose two entities had that relation before."""
    has_repeats: bool
    """False if a subject almost never has the same object twice, although it often would by chance."""
    counts_votes: bool
    """Whether queries count votes, and factors are fitted: see `is_interaction_log`."""
    max_idle_time: float
    """A longer gap between two steps with facts is an outage: see `timeline`."""
    factor_entities: Array
    """The sorted ids of the entities that have factors."""
    factors: Array
    """[factor entities, as object or as subject, FACTOR_COUNT]."""
    leading_factor_rows: Array
    """The rows of `factors` that a query scans for candidates: see `list_leading_rows`."""
    factor_time: float
    """The time of the last fact that the factors were fitted on, or `MAX_TIME` if there are none."""


def compute_statistics(
    view: Graph, use_names: bool, encoder: TextEncoder | None = None, *, fits_factors: bool = True
) -> Statistics:
    """Count the statistics of the visible facts of `view`, with the attributes of `get_attribute_index`."""
    counts_votes = is_interaction_log(view)
    factor_facts = view.facts.get_visible() if fits_factors and counts_votes else Facts.empty()
    factor_entities, factors = compute_factors(factor_facts)
    facts = _sample_pairs(view.facts)
    relation_rows, row_count = _assign_relation_rows(view.relation_counts)
    first_time, last_time = np.quantile(facts.time, _TIME_RANGE_QUANTILES) if len(facts) else (0, 0)
    time_unit = float(max(view.axis.step, (last_time - first_time) / _MAX_TIME_UNITS))

    # From here on, a link has a row as its relation and a time in units. The order is source, target, time.
    links = facts.to_links()
    links = Links(links.entity, relation_rows[links.relation], links.time / time_unit, links.other)
    links = links[np.argsort(links.time, kind="stable")]
    links = links[sort_indices(links.other)]
    links = links[sort_indices(links.entity)]

    relation_shares = (np.bincount(links.relation, minlength=row_count) + 0.5) / (len(links) + 1)
    pairs = links[mark_run_starts(links.entity, links.other)]
    idf_squared, homophily, relation_homophily = _compute_attribute_statistics(
        view, get_attribute_index(view, use_names, encoder), pairs, row_count
    )
    return Statistics(
        time_unit=time_unit,
        most_frequent_relation=int(view.relation_counts.argmax()),
        relation_rows=relation_rows,
        relation_shares=relation_shares.astype(np.float32),
        relation_affinity=_compute_relation_affinity(links, row_count),
        idf_squared=idf_squared,
        homophily=homophily,
        relation_homophily=relation_homophily.astype(np.float32),
        repeat_rates=compute_repeat_rates(links, row_count).astype(np.float32),
        has_repeats=has_repeats(links[~is_inverse(links.relation)]),
        counts_votes=counts_votes,
        max_idle_time=compute_max_idle_time(view),
        factor_entities=factor_entities,
        factors=factors,
        leading_factor_rows=list_leading_rows(factors),
        factor_time=float(factor_facts.time[-1] if len(factor_facts) else MAX_TIME),
    )


def is_interaction_log(view: Graph) -> bool:
    """Return whether `view` is like orders, ratings or messages, as opposed to a graph of many relations.

    Such a log has times of day, two sides, or few relations. Only there does collaborative filtering add to
    what the context entities show.
    """
    shares = view.relation_counts[view.relation_counts > 0] / len(view.facts)
    effective_relation_count = np.exp(-shares @ np.log(shares))
    return bool(
        view.axis.binned or get_implicit_types(view) or effective_relation_count <= _MAX_LOG_RELATIONS
    )


def _sample_pairs(store: FactStore) -> Facts:
    """Return about `_MAX_FACTS` facts. Entity pairs are kept or dropped whole, which preserves the lifts."""
    if len(store) <= _MAX_FACTS:
        return store.get_visible()

    def mark_sampled(facts: Facts) -> Array:
        subjects, objects = (ids.astype(np.uint32) + np.uint32(1) for ids in (facts.subject, facts.object))
        return subjects * objects * _HASH_MULTIPLIER < 2**32 * _MAX_FACTS // len(store)

    return store.filter_visible(mark_sampled)


def _assign_relation_rows(relation_counts: Array) -> tuple[Array, int]:
    """Return the row of each directed relation in the relation tables, and the number of rows."""
    used_relations = np.flatnonzero(relation_counts)
    frequent_relations = np.argsort(-relation_counts, kind="stable")[
        : min(_MAX_RELATIONS, len(used_relations))
    ]
    forward_rows = np.full(used_relations.max(initial=0) + 1, RARE_RELATION_ROW, np.int32)
    forward_rows[frequent_relations] = _FIRST_RELATION_ROW + 2 * np.arange(len(frequent_relations))
    rows = np.stack([forward_rows, forward_rows + 1], axis=1).ravel()
    return rows, _FIRST_RELATION_ROW + 2 * len(frequent_relations)


def _compute_relation_affinity(links: Links, row_count: int) -> Array:
    rows = np.arange(row_count)
    affinity = np.ones((row_count, row_count, len(RELATION_AFFINITY)), np.float32)
    affinity[..., RELATION_AFFINITY.similarity] = _compute_relation_similarity(links, row_count)
    affinity[..., RELATION_AFFINITY.lift :] = _compute_lifts(links, row_count)
    # A query without a relation has neutral lifts, and is similar to every relation of its direction.
    for row in (NO_RELATION_ROW, NO_RELATION_ROW + 1):
        affinity[row] = 1
        affinity[row, :, RELATION_AFFINITY.similarity] = is_inverse(rows) == is_inverse(row)
    affinity[:, SAME_RELATION_COLUMN] = affinity[rows, rows]
    affinity[:, SAME_RELATION_COLUMN, RELATION_AFFINITY.similarity] = 1
    return affinity


def _compute_relation_similarity(links: Links, row_count: int) -> Array:
    """Return the squared cosines [rows, rows] of relations, as vectors over the entities that have them."""
    entity_indices = np.cumsum(mark_run_starts(links.entity))
    shape = entity_indices.max(initial=0) + 1, row_count
    usage = csr_array((np.ones(len(links)), (entity_indices, links.relation)), shape)
    usage.data = np.log1p(usage.data)
    usage = usage.multiply(usage.sum(axis=1)[:, None].clip(1) ** -0.5).tocsr()  # Hubs count less.
    products = (usage.T @ usage).toarray()
    return products**2 / np.outer(products.diagonal(), products.diagonal()).clip(1e-9)


def _compute_lifts(links: Links, row_count: int) -> Array:
    """Return the three lifts [rows, rows, 3]: observed over expected co-occurrences between two entities."""
    pair_numbers = np.cumsum(mark_run_starts(links.entity, links.other))  # From 1.
    _, pair_offsets = find_runs(pair_numbers)
    link_weights = np.diff(pair_offsets)[pair_numbers - 1] ** -0.5  # Pairs with many links count less.
    relation_weights = np.bincount(links.relation, link_weights, row_count)
    relation_shares = relation_weights / max(relation_weights.sum(), 1)

    next_links = np.arange(len(links)) + 1
    earlier, later = expand_ranges(
        next_links, np.minimum(next_links + _MAX_SUCCESSORS, pair_offsets[pair_numbers])
    )
    cells = links.relation[earlier].astype(np.int64) * row_count + links.relation[later]
    weights = link_weights[earlier]
    gaps = links.time[later] - links.time[earlier]
    is_apart = gaps >= _INSTANT_GAP

    lifts = []
    for is_counted in (is_apart, is_apart & (gaps <= _SOON_GAP), ~is_apart):
        observed = np.bincount(cells, weights * is_counted, row_count * row_count).reshape(
            row_count, row_count
        )
        observed += observed.T
        expected = np.outer(relation_shares, observed.sum(axis=0))
        lifts.append(np.minimum((observed + 1) / (expected + 1), _MAX_LIFT))
    return np.stack(lifts, axis=2)


def _compute_attribute_statistics(
    view: Graph, index: AttributeIndex, pairs: Links, row_count: int
) -> tuple[Array, Array, Array]:
    """Return `idf_squared`, `homophily` and `relation_homophily`.

    `pairs` holds one link for each linked pair of entities and each direction. Entities without a visible
    fact are ignored.
    """
    attributes, offsets = index.merge_tables()
    is_visible = view.degrees[: len(offsets) - 1] > 0
    entity_counts = np.append(count_ids(attributes[np.repeat(is_visible, np.diff(offsets))]), 0).astype(
        np.int32
    )
    possible_counts = np.arange(entity_counts.max() + 1).clip(min=1)
    idf_by_count = np.log((np.count_nonzero(is_visible) + 2) / (possible_counts + 1)) ** 2

    # The entities of `pairs` and their attributes are renumbered, so that no matrix grows with the graph.
    entities, indices = np.unique(np.concatenate([pairs.entity, pairs.other]), return_inverse=True)
    pairs = replace(pairs, entity=indices[: len(pairs)], other=indices[len(pairs) :])
    rows, positions = expand_ranges(offsets[entities], offsets[entities + 1])
    paired_attributes, columns = np.unique(attributes[positions], return_inverse=True)
    entity_count = len(entities)
    incidence = csr_array((np.ones(len(rows), bool), (rows, columns)), (entity_count, len(paired_attributes)))
    del indices, rows, positions, columns

    # Each source entity has one vote, which is split among its pairs.
    pair_votes = 1 / np.bincount(pairs.entity)[pairs.entity]
    votes = np.bincount(pairs.entity, pair_votes, entity_count) @ incidence
    shared_votes, shared_counts = _count_shared_attributes(incidence, pairs, pair_votes, row_count)
    shared_rate = (shared_votes + _DEFAULT_HOMOPHILY * _HOMOPHILY_PRIOR_VOTES) / (
        votes + _HOMOPHILY_PRIOR_VOTES
    )
    chance_rate = np.bincount(pairs.other, pair_votes, entity_count) @ incidence / max(pair_votes.sum(), 1)
    excess_rate = (shared_rate - chance_rate).clip(0) / (1 - chance_rate).clip(_MIN_CHANCE_COMPLEMENT)
    homophily = np.where(entity_counts[paired_attributes] > 1, excess_rate, _DEFAULT_HOMOPHILY)

    totals = shared_counts @ homophily
    overall_mean = totals.sum() / max(len(pairs), 1)
    pair_counts = np.bincount(pairs.relation, minlength=row_count)
    relation_homophily = (totals + _RELATION_PRIOR_PAIRS * overall_mean) / (
        pair_counts + _RELATION_PRIOR_PAIRS
    )
    all_homophily = np.full(len(entity_counts), _DEFAULT_HOMOPHILY, np.float32)
    all_homophily[paired_attributes] = homophily
    return idf_by_count.astype(np.float32)[entity_counts], all_homophily, relation_homophily


def _count_shared_attributes(
    incidence: csr_array, pairs: Links, pair_votes: Array, row_count: int
) -> tuple[Array, csr_array]:
    """Count the pairs in which both entities have an attribute, given `incidence` [entities, attributes].

    Returns:
        The sum of their `pair_votes`, [attributes], and their number by relation, [rows, attributes].
    """
    attribute_counts = np.diff(incidence.indptr).astype(np.int64)
    pair_sizes = attribute_counts[pairs.entity] + attribute_counts[pairs.other]
    _, block_offsets = find_runs(np.cumsum(pair_sizes) // _ATTRIBUTES_PER_BLOCK)
    shared_votes = np.zeros(incidence.shape[1])
    shared_counts = csr_array((row_count, incidence.shape[1]))
    for start, stop in pairwise(block_offsets):
        block = pairs[start:stop]
        is_shared = incidence[block.entity].multiply(incidence[block.other])
        has_relation = csr_array(
            (np.ones(len(block)), (block.relation, np.arange(len(block)))), (row_count, len(block))
        )
        shared_votes += pair_votes[start:stop] @ is_shared
        shared_counts += has_relation @ is_shared
    return shared_votes, shared_counts
