"""Two-sided graphs, whose subjects and objects have two types that the header implies.

Every label is stored as `type:name`, and callers use the name alone. A name that has only concepts, from a
table that states no side, is stored without a type until a fact or a query gives it one.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph
from coldlink.graph.encoded_text import list_distinct
from coldlink.io.formats.table import Table, ValidatedRows, map_slices
from coldlink.io.parsing.column_names import get_header_type, get_side_types
from coldlink.io.parsing.conventions import SIDES, Conventions
from coldlink.io.parsing.entity_nouns import ENTITY_CLASSES
from coldlink.utils.arrays import Array
from coldlink.utils.text import quote_value

NO_SIDE = -1
"""The side index of a label without a type."""

# Up to this many labels, a Python loop is faster than a polars expression.
_MAX_LOOP_LABELS = 500


class _TypeIndices(NamedTuple):
    indices: Array


def get_implicit_types(graph: Graph) -> tuple[str, ...]:
    """Return the types of the subjects and of the objects, or an empty tuple unless `graph` is two-sided."""
    if not graph.conventions.get("has_implicit_types"):
        return ()
    return tuple(graph.conventions["fixed_types"][side] for side in SIDES)


def infer_side_types(rows: ValidatedRows, roles: Mapping[str, int]) -> tuple[str, ...]:
    """Return the two types that the header of a table of facts implies, or an empty tuple.

    Ids that already start with such a type need no other, unless an id without one is on both sides.
    """
    header = rows.table.header
    types = get_side_types(header[roles["subject"]], header[roles["object"]]) if header else None
    if types is None:
        return ()
    if any(mark_prefixed(rows.frame[side], types).any() for side in SIDES):
        return () if mark_prefixed(list_shared_names(rows), types).all() else types
    return types


def require_matching_header(table: Table, roles: Mapping[str, int], types: tuple[str, ...]) -> None:
    """Raise `ColdlinkError` if the header of facts for a two-sided graph names other classes of entities."""
    for side, type_name in zip(SIDES, types, strict=True):
        column_name = table.header[roles[side]] if table.header else ""
        header_class = ENTITY_CLASSES.get(get_header_type(column_name) or "")
        if header_class is not None and header_class != ENTITY_CLASSES.get(type_name, header_class):
            raise ColdlinkError(
                f"{table.name} has {quote_value(column_name)} as its {side}, but every {side} of the graph "
                f"has the type {type_name}. If they are the same entities, rename the column to {side}. "
                f"Otherwise name the columns subject and object in every table, with ids that differ by type."
            )


def set_implicit_types(conventions: Conventions, types: tuple[str, ...]) -> Conventions:
    """Return `conventions` for a two-sided graph with the subject and the object type in `types`."""
    fixed_types = dict(zip(SIDES, types, strict=True))
    return replace(conventions, fixed_types=fixed_types, types=sorted(types), has_implicit_types=True)


def list_shared_names(rows: ValidatedRows) -> pl.Series:
    """Return the distinct names that are both subjects and objects, sorted."""
    subjects = list_distinct(rows.frame["subject"])
    return subjects.filter(subjects.is_in(list_distinct(rows.frame["object"]).implode())).sort()


def find_key_side(column_name: str, conventions: Conventions) -> str | None:
    """Return the side that a key column such as `movieId` or `object` names, or None if it names neither."""
    header_type = get_header_type(column_name)
    names = (column_name.lower(), header_type)
    sides = [
        side
        for side, type_name in conventions.fixed_types.items()
        if side in names or type_name.lower() in names
    ]
    return sides[0] if len(sides) == 1 else None


def mark_prefixed(labels: pl.Series, types: tuple[str, ...]) -> pl.Series:
    """Return a mask of the labels that start with one of `types`."""

    def mark_slice(names: pl.Series) -> pl.Series:
        return reduce(or_, (names.str.starts_with(f"{type_name}:") for type_name in types))

    return map_slices(mark_slice, labels).fill_null(False)


def split_type(label: str, types: tuple[str, ...] | list[str]) -> tuple[str, str]:
    """Return the type of `label`, or "" if it has none of `types`, and the remainder."""
    type_name, colon, name = label.partition(":")
    return (type_name, name) if colon and type_name in types else ("", label)


def strip_types(labels: pl.Series, types: tuple[str, ...]) -> tuple[pl.Series, set[str]]:
    """Return `labels` without a prefix of `types`, and the types that occur, with "" for none."""
    if len(labels) <= _MAX_LOOP_LABELS and not labels.has_nulls():
        parts = [split_type(label, types) for label in labels.to_list()]
        return pl.Series(labels.name, [name for _, name in parts], pl.String), {part[0] for part in parts}
    names = labels
    counts = {"": labels.count()}
    for type_name in types:
        has_type = mark_prefixed(labels, (type_name,))
        counts[type_name] = int(has_type.sum())
        counts[""] -= counts[type_name]
        if counts[type_name] == len(labels):
            return labels.str.slice(len(type_name) + 1), {type_name}
        if counts[type_name]:
            names = labels.str.slice(len(type_name) + 1).zip_with(has_type, names)
    return names, {type_name for type_name, count in counts.items() if count}


def strip_fact_types(facts: pl.DataFrame, graph: Graph) -> pl.DataFrame:
    """Return a table of facts or queries without the implicit types of `graph`."""
    types = get_implicit_types(graph)
    return facts.with_columns(strip_types(facts[side], types)[0] for side in SIDES) if types else facts


def strip_for_tokens(label: str, types: tuple[str, ...]) -> str:
    """Return the part of `label` whose words describe the entity: neither its implicit type nor a number."""
    type_name, name = split_type(label, types)
    return "" if type_name and name.isdecimal() else name


def get_entity_sides(graph: Graph) -> Array:
    """Return, for each entity of a two-sided graph, its index in `SIDES`, or `NO_SIDE`. It is cached."""
    return get_type_indices(graph, get_implicit_types(graph))


def get_type_indices(graph: Graph, types: tuple[str, ...]) -> Array:
    """Return, for each entity, the index of its type in `types`, or `NO_SIDE`. It is cached."""
    entities, key = graph.entities, (__name__, types)

    def find_types(labels: pl.Series, first_id: int) -> _TypeIndices:
        indices = np.full(len(labels), NO_SIDE, np.min_scalar_type(NO_SIDE - len(types)))
        if len(labels) <= _MAX_LOOP_LABELS:
            indices_by_type = {"": NO_SIDE} | {type_name: index for index, type_name in enumerate(types)}
            indices[:] = [indices_by_type[split_type(label, types)[0]] for label in labels.to_list()]
        else:
            for index, type_name in enumerate(types):
                indices[labels.str.starts_with(f"{type_name}:").to_numpy()] = index
        return _TypeIndices(indices)

    if key not in entities.cache:
        parts = entities.derive_records(f"types {types}", _TypeIndices, find_types)
        entities.cache[key] = np.concatenate([part.indices for part in parts])
    return entities.cache[key]


def get_disjoint_types(graph: Graph) -> list[list[str]]:
    """Return the types of the subjects and of the objects, or an empty list if the sides share a type.

    "" stands for entities without a type.
    """
    if types := get_implicit_types(graph):
        return [[type_name] for type_name in types]
    if not (types := tuple(graph.conventions.get("types", ()))):
        return []
    facts, indices, names = graph.facts.get_visible(), get_type_indices(graph, types), (*types, "")
    subject_types, object_types = (
        {names[index] for index in np.unique(indices[entities])} for entities in (facts.subject, facts.object)
    )
    return [] if subject_types & object_types else [sorted(subject_types), sorted(object_types)]


def add_side_entities(graph: Graph, facts: pl.DataFrame | None) -> Graph:
    """Return a view of a two-sided graph that has the labels of `facts`, so that their sides are known."""
    if facts is None or not get_implicit_types(graph):
        return graph
    return graph.add_entities(facts["subject"]).add_entities(facts["object"])


def move_untyped_concepts(graph: Graph, *columns: pl.Series) -> Graph:
    """Return a view in which each label of `columns` takes over the concepts of its name without a type.

    A name that `columns` have with both types keeps its concepts, because their side is still unknown.
    """
    types = get_implicit_types(graph)
    if not types or not len(graph.concepts.labels) or get_entity_sides(graph).min(initial=0) != NO_SIDE:
        return graph
    labels_by_name: dict[str, str | None] = {}
    for column in columns:
        for label in (column if len(column) <= _MAX_LOOP_LABELS else column.unique()).to_list():
            _, name = split_type(label, types)
            labels_by_name[name] = label if labels_by_name.get(name, label) == label else None
    moved_labels = {name: label for name, label in labels_by_name.items() if label is not None}
    entity_ids = graph.entities.get_ids(moved_labels)
    memberships = graph.concepts.of(np.sort(entity_ids[entity_ids >= 0]))
    if not len(memberships):
        return graph
    old_pairs = pl.DataFrame(
        {
            "entity": graph.entities.text.gather(memberships.entity),
            "concept": graph.concepts.labels.text.gather(memberships.concept),
            "since": memberships.since,
        }
    )
    new_pairs = old_pairs.with_columns(pl.col("entity").replace(moved_labels))
    return graph.remove_tables(concepts=old_pairs).add_tables(concepts=new_pairs)


def build_ambiguous_name_error(name: str, types: tuple[str, ...]) -> ColdlinkError:
    """Return the error for a name that needs its type, because both sides have it."""
    first_label, second_label = (quote_value(f"{type_name}:{name}") for type_name in types)
    return ColdlinkError(
        f"{quote_value(name)} is both a subject and an object: write {first_label} or {second_label}."
    )
