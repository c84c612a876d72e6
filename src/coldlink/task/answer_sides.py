"""The entities whose type can answer a query. `predict`, `newcomers` and the backtest all use these rules.

In a two-sided graph, the answers of a subject are objects, and those of an object are subjects. Otherwise a
type that has facts is excluded if none of them has it on the answer's side. Where the query's relation has
enough facts, only those count.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from coldlink.graph import Graph, Queries
from coldlink.graph.lookup import ALL_ENTITIES
from coldlink.graph.relation_groups import to_group_index
from coldlink.graph.relations import invert_relation, is_inverse, to_base_relation, to_directed_relation
from coldlink.io.parsing.sides import NO_SIDE, get_entity_sides, get_implicit_types
from coldlink.task.type_roles import TypeRoles, get_type_roles
from coldlink.utils.arrays import Array

# From this many facts, a relation has shown which explicit types, or which inferred ones, it takes.
_MIN_FACTS_FOR_EXPLICIT_TYPES = 10
_MIN_FACTS_FOR_INFERRED_TYPES = 50


def iter_side_queries(
    view: Graph, queries: Queries, cutoff_times: Array | None = None, *, infer_types: bool = True
) -> Iterator[tuple[Array, Queries]]:
    """Group `queries` by the types that can answer them.

    Args:
        view: The facts that show the roles of the types.
        queries: The queries to group.
        cutoff_times: For each query, the time before which facts count. The default is the view's cutoff.
        infer_types: Whether a graph without types may get inferred ones. They come from an entity's first
            fact, so the mask of an entity that has none before the cutoff must not be used.

    Yields:
        The ascending indices of a group, and its queries, with the other types removed from `allowed`.
    """
    types_and_mask = _mark_answer_types(view, queries.relation, cutoff_times, infer_types)
    if types_and_mask is None or not len(queries):
        yield np.arange(len(queries)), queries
        return
    entity_types, is_answer_type = types_and_mask
    type_indices = np.append(np.arange(is_answer_type.shape[1] - 1), NO_SIDE).astype(entity_types.dtype)
    remaining_rows = np.arange(len(queries))
    while len(remaining_rows):
        type_mask = is_answer_type[remaining_rows[0]]
        is_in_group = (is_answer_type[remaining_rows] == type_mask).all(axis=1)
        rows, remaining_rows = remaining_rows[is_in_group], remaining_rows[~is_in_group]
        allowed = queries.allowed
        if not type_mask.all():
            # For a few values, "sort" compares with each, which is ten times faster than a lookup table.
            is_on_side = np.isin(entity_types, type_indices[~type_mask], invert=True, kind="sort")
            allowed = is_on_side if allowed is None else allowed & is_on_side
        yield rows, replace(queries[rows], allowed=allowed)


def mark_possible_queries(view: Graph, queries: Queries) -> Array:
    """Return a mask of the queries whose own entity has a type that takes its role, by the same rules."""
    types_and_mask = _mark_answer_types(view, invert_relation(queries.relation), None, infer_types=True)
    if types_and_mask is None:
        return np.ones(len(queries), bool)
    entity_types, is_answer_type = types_and_mask
    return is_answer_type[np.arange(len(queries)), entity_types[queries.entity]]


def mark_sideless_entities(view: Graph) -> Array:
    """Return a mask of the entities without a visible fact whose label does not tell their side."""
    if get_implicit_types(view):
        return get_entity_sides(view) == NO_SIDE
    return np.zeros(len(view.entities), bool) if view.conventions.get("types") else view.degrees == 0


def _mark_answer_types(
    view: Graph, relations: Array, cutoff_times: Array | None, infer_types: bool
) -> tuple[Array, Array] | None:
    """Return `TypeRoles.entity_types` and a mask [queries, types + 1], or None if there are no types."""
    if get_implicit_types(view):
        asks_for_subject = is_inverse(relations)
        columns = [asks_for_subject, ~asks_for_subject, np.zeros(len(relations), bool)]
        return get_entity_sides(view), np.column_stack(columns)
    if (roles := get_type_roles(view, infer_types)) is None:
        return None
    cutoffs = np.full(len(relations), view.facts.cutoff_time)
    if cutoff_times is not None:
        cutoffs = np.minimum(cutoffs, cutoff_times)
    has_facts = roles.first_times.min(axis=0, initial=np.inf) < cutoffs[:, None]
    is_answer_type = ~has_facts | (cutoffs <= roles.start_time)[:, None]
    for relation in np.unique(relations):
        rows = np.flatnonzero(relations == relation)
        is_answer_type[rows] |= _find_answer_times(view, roles, relation, cutoffs[rows]) < cutoffs[rows, None]
    return roles.entity_types, is_answer_type


def _find_answer_times(view: Graph, roles: TypeRoles, relation: int, cutoff_times: Array) -> Array:
    """Return when each type first answered the directed `relation` or, if that is rare, its direction."""
    first_times = roles.first_times[int(is_inverse(relation)) :: 2]  # [relations, types + 1]
    direction_times = first_times.min(axis=0, initial=np.inf)
    if relation >= 0:
        members = np.array([to_base_relation(relation)])
    elif (group_index := to_group_index(relation)) >= 0:
        members = view.query_groups[group_index].members
    else:
        return direction_times
    counts = view.facts.count_links(
        ALL_ENTITIES,
        np.tile(to_directed_relation(members), len(cutoff_times)),
        cutoff_times.repeat(len(members)),
    )
    min_count = _MIN_FACTS_FOR_INFERRED_TYPES if roles.is_inferred else _MIN_FACTS_FOR_EXPLICIT_TYPES
    has_enough_facts = counts.reshape(len(cutoff_times), -1).sum(axis=1) >= min_count
    return np.where(has_enough_facts[:, None], first_times[members].min(axis=0), direction_times)
