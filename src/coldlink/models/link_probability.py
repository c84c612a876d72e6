"""The probability of a link within a window, made consistent across relations and across the two ends.

A model predicts from one end at a time, and nothing relates its predictions for different relations. So it is
asked only for a link of any relation, from both ends. The pair's cumulative hazard is the geometric mean of
the two. A relation or a group gets a part of that hazard, which grows with its share of the pair's facts.

Hence both ends give the same probability, and a set of relations never gets less than one of its subsets.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from coldlink.graph import ANY_RELATION, Graph, Links
from coldlink.graph.relations import invert_relation, is_inverse, to_directed_relation
from coldlink.models.base import Model
from coldlink.task.relations import compute_relation_shares
from coldlink.task.scores import iter_row_slices
from coldlink.utils.arrays import Array

# It is below 1 because a pair that links at all often has facts of several relations in the window.
_SHARE_EXPONENT = 0.7
# Keeps a hazard finite.
_MAX_PROBABILITY = 1 - 1e-12


def compute_link_probabilities(model: Model[Any], view: Graph, links: Links, within: float) -> Array:
    """Return the probability that each link occurs in the window of length `within` from its time.

    A link's relation may be one relation, a group of `view.query_groups`, or any relation, at equal cost.
    """
    both_ends = list_both_ends(links)
    probabilities = predict_from_one_end(model, view, both_ends, within).clip(max=_MAX_PROBABILITY)
    pair_hazards = np.sqrt(np.log1p(-probabilities).reshape(2, -1).prod(axis=0))
    return -np.expm1(-pair_hazards * compute_relation_shares(view, links) ** _SHARE_EXPONENT)


def list_both_ends(links: Links) -> Links:
    """Return `links` with any relation, followed by the same from their other ends."""
    any_relations = to_directed_relation(ANY_RELATION, is_inverse(links.relation)).astype(np.int32)
    links = replace(links, relation=any_relations)
    return links.concatenate(reverse_links(links))


def reverse_links(links: Links) -> Links:
    """Return `links` from their other ends."""
    return Links(links.other, invert_relation(links.relation), links.time, links.entity)


def predict_from_one_end(model: Model[Any], view: Graph, links: Links, within: float) -> Array:
    """Return `model.predict_link_probability` of `links`."""
    return model.predict_link_probability(view, links, look_up_scores(model, view, links), within)


def look_up_scores(model: Model[Any], view: Graph, links: Links) -> Array:
    """Return the score of each link among the answers of its query. Each distinct query is scored once."""
    columns = np.column_stack(links.to_queries().get_columns())
    _, first_rows, query_indices = np.unique(columns, axis=0, return_index=True, return_inverse=True)
    queries = links[first_rows].to_queries()
    scores = np.empty(len(links))
    for block_rows, block in iter_row_slices(model.score(view, queries) if len(queries) else ()):
        rows = np.flatnonzero((query_indices >= block_rows.start) & (query_indices < block_rows.stop))
        block_indices = query_indices[rows] - block_rows.start
        scores[rows] = block.select_queries(block_indices).get_entity_scores(links.other[rows])
    return scores
