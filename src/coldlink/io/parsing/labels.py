"""Resolution of entity names to stored labels, by type prefixes and aliases."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph
from coldlink.graph.encoded_text import decode_column, is_encoded, map_dictionary
from coldlink.io.formats.dataframes import build_series
from coldlink.io.formats.table import Table, ValidatedRows, make_frame_loader, map_slices
from coldlink.io.parsing.conventions import SIDES, Conventions
from coldlink.io.parsing.normalization import normalize_label_column
from coldlink.io.parsing.sides import build_ambiguous_name_error, find_key_side, mark_prefixed
from coldlink.utils.text import format_list, quote_value


def read_labels(values: Iterable[object] | str | int, graph: Graph, side: str | None = None) -> pl.Series:
    """Return the labels under which `graph` stores, or would store, the given entities.

    Args:
        values: An entity's name or integer id, or several of them.
        graph: The graph whose aliases and types apply.
        side: In a two-sided graph, the side of the names that have no type.

    Returns:
        One label for each value, in order.

    Raises:
        ColdlinkError: A name is empty, or lacks a type that `graph` does not determine.
    """
    names = [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
    conventions = Conventions.from_graph(graph)
    side = side if conventions.has_implicit_types else None
    labels = [conventions.try_resolve_entity(name, side) for name in names]
    if None not in labels:
        return pl.Series("entity", labels, pl.String)

    load_columns = make_frame_loader(build_series(names).to_frame(), pl.Series(np.arange(len(names))))
    table = Table("entities", header=None, sample_row=[""], load_columns=load_columns, row_unit="item")
    rows = ValidatedRows.from_table(table, {"entity": 0}, None)
    normalize_label_column(rows, "entity")
    rows.reject_rows(rows.frame["entity"].is_null(), "empty name")
    return resolve_labels(rows.frame["entity"], graph, conventions, side or "")


def resolve_labels(
    labels: pl.Series, graph: Graph, conventions: Conventions, column_name: str = ""
) -> pl.Series:
    """Return the stored labels of normalized names that are neither subjects nor objects.

    A name without a prefix gets the type that `column_name` implies, as `movieId` does, or else the only type
    that it has in `graph`.
    """
    labels = conventions.resolve_aliases(labels)
    if not conventions.types:
        return labels
    if column_name and (side := find_key_side(column_name, conventions)):
        return _apply_fixed_type(labels, side, conventions)
    names = labels.filter(~conventions.mark_typed(labels)).unique(maintain_order=True)
    typed_names = [conventions.resolve_aliases(f"{type_name}:" + names) for type_name in conventions.types]
    candidates = [names, *typed_names]
    # [1 + types, names]: row 0 is for the name without a prefix.
    is_match = np.array([graph.entities.get_ids(candidate) >= 0 for candidate in candidates])
    requires_type = len(conventions.typed_sides) == len(SIDES) and not conventions.has_implicit_types
    if requires_type and len(conventions.types) == 1:  # The only type also applies to new entities.
        is_match[0] = False
        is_match[1] = True
    if conventions.has_implicit_types:  # A name without a type is no third entity.
        is_match[0] = False

    match_counts = is_match.sum(axis=0)
    is_unresolved = (match_counts > 1) | (requires_type & (match_counts == 0))
    if is_unresolved.any():
        index = int(is_unresolved.argmax())
        if conventions.has_implicit_types:
            raise build_ambiguous_name_error(names[index], conventions.implicit_types)
        choices = format_list([candidate[index] for candidate in typed_names], 4)
        raise ColdlinkError(
            f"Entities have types in this graph, so write {quote_value(names[index])} as one of {choices}."
        )
    resolved = pl.concat(candidates).gather(is_match.argmax(axis=0) * len(names) + np.arange(len(names)))
    return labels.replace(names, resolved) if len(names) else labels


def resolve_entity_column(rows: ValidatedRows, side: str, conventions: Conventions) -> Conventions:
    """Replace the normalized names in the column `side` with stored labels.

    Returns:
        `conventions`, plus any new types in the column `{side}_type`.
    """
    type_role = f"{side}_type"
    if type_role in rows.frame.columns:
        _validate_type_column(rows, side)
        types = rows.frame[type_role]
        names = conventions.resolve_aliases(decode_column(rows.frame[side]))
        rows.set_column(side, conventions.resolve_aliases(types + ":" + names))
        return replace(conventions, types=sorted({*conventions.types, *types.drop_nulls().unique()}))

    if side in conventions.type_columns and side not in conventions.fixed_types:
        # The graph's types came from a column that this table lacks.
        is_untyped = map_slices(lambda names: ~names.str.contains(":", literal=True), rows.frame[side])
        hint = f": write type:name, with one of the types {format_list(conventions.types, 5)}"
        rows.reject_rows(is_untyped, f"no type for the {side}", side, hint)
    if conventions.has_implicit_types:
        side_type = conventions.fixed_types[side]
        other_types = tuple(set(conventions.types) - {side_type})
        is_wrong_side = mark_prefixed(rows.frame[side], other_types)
        rows.reject_rows(is_wrong_side, f"wrong type for the {side}", side, f": its type is {side_type}")
    labels = conventions.resolve_aliases(rows.frame[side])
    if side in conventions.fixed_types:
        labels = _apply_fixed_type(labels, side, conventions)
    rows.set_column(side, labels)
    return conventions


def _apply_fixed_type(labels: pl.Series, side: str, conventions: Conventions) -> pl.Series:
    """Return the stored labels of the entities of `side`. A label that has a type keeps it."""
    if is_encoded(labels):
        return map_dictionary(lambda names: _apply_fixed_type(names, side, conventions), labels)
    is_typed = mark_prefixed(labels, tuple(conventions.types))
    add_prefix = pl.format("{}:{}", pl.lit(conventions.fixed_types[side]), pl.first())
    typed_labels = map_slices(lambda names: names.to_frame().select(add_prefix).to_series(), labels)
    if is_typed.any():
        typed_labels = labels.zip_with(is_typed, typed_labels)
    return conventions.resolve_aliases(typed_labels.alias(labels.name))


def _validate_type_column(rows: ValidatedRows, side: str) -> None:
    type_role = f"{side}_type"
    normalize_label_column(rows, type_role)
    rows.reject_rows(rows.frame[type_role].is_null() & rows.frame[side].is_not_null(), f"empty {side} type")
    has_colon = rows.frame[type_role].str.contains(":", literal=True)
    rows.reject_rows(has_colon, f"a colon in the {side} type", type_role)
