"""The entities that a query for new links excludes."""

import numpy as np

from coldlink.graph import Graph, Queries
from coldlink.graph.lookup import ALL_RELATIONS
from coldlink.graph.relation_groups import to_group_index
from coldlink.graph.relations import is_inverse
from coldlink.task.relations import match_members
from coldlink.task.scores import Lists
from coldlink.utils.arrays import Array


def list_linked_entities(view: Graph, queries: Queries, cutoff_times: Array | None = None) -> Lists:
    """Return the neighbors of each query's entity, before its cutoff time, that `queries.new` excludes."""
    if queries.new is None:
        return Lists.empty(len(queries))
    matches_any_relation = (queries.relation < 0) | (queries.new != "relation")
    relations = np.where(matches_any_relation, ALL_RELATIONS, queries.relation)
    query_indices, links = view.facts.near(queries.entity, relation=relations, cutoff_times=cutoff_times)
    query_relations = queries.relation[query_indices]
    is_excluded: Array | slice = slice(None)
    if queries.new == "direction":
        is_excluded = is_inverse(links.relation) == is_inverse(query_relations)
    elif view.query_groups and queries.new == "relation":
        is_excluded = match_members(view, links.relation, query_relations) | (
            to_group_index(query_relations) < 0
        )
    return Lists.from_pairs(query_indices[is_excluded], links.other[is_excluded], len(queries))
