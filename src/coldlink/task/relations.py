"""Prediction of a link's relation, for queries that specify none or a group. All models share it."""

import numpy as np

from coldlink.graph import ANY_RELATION, Graph, Links, Queries
from coldlink.graph.lookup import ALL_ENTITIES
from coldlink.graph.relation_groups import to_group_index
from coldlink.graph.relations import is_inverse, to_base_relation, to_directed_relation
from coldlink.utils.arrays import Array, split_into_slices

MAX_SCORED_MEMBERS = 8
"""A query for a larger group is answered from this many members: those likeliest for its entity."""

_MAX_FACTS_PER_ENTITY = 100
# Pseudocounts: the number of facts from which an entity's own relation frequencies outweigh those of the
# graph, and a pair's outweigh those of its two entities.
_ENTITY_SMOOTHING = 10.0
_PAIR_SMOOTHING = 3.0
# It keeps the frequency of a relation without facts positive, since it is a divisor.
_EPSILON = 1e-9
# These bound the facts that a block reads, and its [links, relations] matrices.
_MAX_BLOCK_LINKS = 5_000
_MAX_BLOCK_CELLS = 1_000_000


def predict_relations(view: Graph, links: Links, past_only: bool = False) -> Array:
    """Return the most likely directed relation of each link, in the direction of `links.relation`.

    It is the most frequent relation between the two entities near the link's time, smoothed by the relation
    frequencies of each entity. Of equally likely relations, it is the first by label. For a group, it is
    one of the members. With `past_only`, each link reads only the facts before its time.
    """
    relations = np.empty(len(links), np.int32)
    label_order = np.argsort(view.relations.sort_ranks)
    for rows in _split_into_blocks(view, len(links)):
        counts = _score_relations(view, links[rows], past_only)
        if to_group_index(links.relation[rows]).max() >= 0:
            counts *= _mark_members(view, links.relation[rows])
        relations[rows] = label_order[counts[:, label_order].argmax(axis=1)]
    return to_directed_relation(relations, is_inverse(links.relation))


def compute_relation_shares(view: Graph, links: Links) -> Array:
    """Return the probability that a fact between each link's two entities has its relation, or its group's.

    It is the same from either end of a link, and 1 for any relation.
    """
    shares = np.ones(len(links))
    specified_rows = np.flatnonzero(to_base_relation(links.relation) != ANY_RELATION)
    for block in _split_into_blocks(view, len(specified_rows)):
        rows = specified_rows[block]
        counts = _score_relations(view, links[rows])
        member_counts = counts * _mark_members(view, links.relation[rows])
        shares[rows] = _sum_by_label(view, member_counts) / _sum_by_label(view, counts)
    return shares


def compute_member_weights(view: Graph, queries: Queries) -> tuple[Array, Array, Array]:
    """Return the probability of the likeliest members of each query's group, from its entity's nearest facts.

    Returns:
        `(indices, relations, weights)`, sorted by index and label: query `indices[i]` has the directed
        relation `relations[i]` with the probability `weights[i]`.
    """
    label_order = np.argsort(view.relations.sort_ranks)
    parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    for rows in _split_into_blocks(view, len(queries)):
        block = queries[rows]
        inverse = is_inverse(block.relation)
        counts, _ = _count_relations(view, block.entity, block.entity, block.time, inverse)
        counts = counts + _ENTITY_SMOOTHING * _compute_graph_frequencies(view)
        member_counts = (counts * _mark_members(view, block.relation))[:, label_order]
        unscored_ranks = np.argsort(-member_counts, axis=1, kind="stable")[:, MAX_SCORED_MEMBERS:]
        np.put_along_axis(member_counts, unscored_ranks, 0, axis=1)
        indices, ranks = np.nonzero(member_counts)
        members = label_order[ranks]
        weights = counts[indices, members]
        weights /= np.bincount(indices, weights)[indices]
        parts.append((rows.start + indices, to_directed_relation(members, inverse[indices]), weights))
    indices, relations, weights = map(np.concatenate, zip(*parts, strict=True))
    return indices, relations, weights


def match_members(view: Graph, relations: Array, query_relations: Array) -> Array:
    """Return where each directed relation matches a negative query relation: a group, or any relation."""
    is_match = is_inverse(relations) == is_inverse(query_relations)
    group_indices = to_group_index(query_relations)
    for index in np.unique(group_indices[group_indices >= 0]):
        rows = group_indices == index
        is_match[rows] &= np.isin(to_base_relation(relations[rows]), view.query_groups[index].members)
    return is_match


def _mark_members(view: Graph, query_relations: Array) -> Array:
    """Return a mask [queries, relations] of the relations that each query matches."""
    group_indices = to_group_index(query_relations)
    is_member = np.zeros((len(query_relations), len(view.relations)), bool)
    base_relations = to_base_relation(query_relations)
    is_member[base_relations == ANY_RELATION] = True
    plain_rows = np.flatnonzero(base_relations >= 0)
    is_member[plain_rows, base_relations[plain_rows]] = True
    for index in np.unique(group_indices[group_indices >= 0]):
        is_member[np.ix_(group_indices == index, view.query_groups[index].members)] = True
    return is_member


def _split_into_blocks(view: Graph, row_count: int) -> list[slice]:
    return split_into_slices(
        row_count, max(1, min(_MAX_BLOCK_LINKS, _MAX_BLOCK_CELLS // len(view.relations)))
    )


def _compute_graph_frequencies(view: Graph) -> Array:
    return (view.relation_counts + _EPSILON) / max(len(view.facts), 1)


def _compute_past_frequencies(view: Graph, cutoff_times: Array) -> Array:
    """Return `_compute_graph_frequencies` of the view before each cutoff time: [times, relations]."""
    times, time_indices = np.unique(cutoff_times, return_inverse=True)
    relations = to_directed_relation(np.arange(len(view.relations)))
    counts = view.facts.count_links(
        ALL_ENTITIES, relations.repeat(len(times)), np.tile(times, len(relations))
    )
    counts = counts.reshape(len(relations), len(times))
    return ((counts + _EPSILON) / counts.sum(axis=0).clip(min=1)).T[time_indices]


def _score_relations(view: Graph, links: Links, past_only: bool = False) -> Array:
    """Return the smoothed count of each undirected relation for each link: [links, relations]."""
    graph_frequencies = (
        _compute_past_frequencies(view, links.time) if past_only else _compute_graph_frequencies(view)
    )
    inverse = is_inverse(links.relation)
    source_counts, source_pair_counts = _count_relations(
        view, links.entity, links.other, links.time, inverse, past_only
    )
    target_counts, target_pair_counts = _count_relations(
        view, links.other, links.entity, links.time, ~inverse, past_only
    )

    # The pair's prior assumes that its entities are independent, given the relation.
    entity_prior = _ENTITY_SMOOTHING * graph_frequencies
    pair_prior = (source_counts + entity_prior) * (target_counts + entity_prior) / graph_frequencies
    pair_prior *= _PAIR_SMOOTHING / _sum_by_label(view, pair_prior)[:, None]
    # Each end reads only its nearest facts, and so may miss some of the pair's.
    return np.maximum(source_pair_counts, target_pair_counts) + pair_prior


def _sum_by_label(view: Graph, table: Array) -> Array:
    """Return the sum of each row of `table` [rows, relations], added one by one in the order of the labels.

    Its rounding then does not depend on the relations' ids, and a subset's sum never exceeds its superset's.
    A relation without a fact is skipped, unless all are.
    """
    relations = np.argsort(view.relations.sort_ranks)
    if len(view.facts):
        relations = relations[view.relation_counts[relations] > 0]
    return table[:, relations].cumsum(axis=1)[:, -1]


def _count_relations(
    view: Graph, entities: Array, others: Array, times: Array, inverse: Array, past_only: bool = False
) -> tuple[Array, Array]:
    """Count the relations of each entity's nearest links in one direction, as two [rows, relations] arrays.

    The first counts all those links, and the second only those that lead to the row's entity in `others`.
    """
    shape = len(entities), len(view.relations)
    rows, links = view.facts.near(entities, times, _MAX_FACTS_PER_ENTITY, None, times if past_only else None)
    cells = rows * len(view.relations) + to_base_relation(links.relation)
    has_direction = is_inverse(links.relation) == inverse[rows]
    is_pair_link = has_direction & (links.other == others[rows])
    entity_counts = np.bincount(cells, has_direction, minlength=shape[0] * shape[1])
    pair_counts = np.bincount(cells, is_pair_link, minlength=len(entity_counts))
    return entity_counts.reshape(shape), pair_counts.reshape(shape)
