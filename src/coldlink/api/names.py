"""Resolving the entity and concept names of a call, and reporting those that the graph lacks.

A name that differs from exactly one known name only by case and accents stands for it. For any other unknown
name, similar ones are suggested. With `strict`, no name is replaced, and an unknown one is an error.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph
from coldlink.io.folding import find_folded_matches
from coldlink.io.parsing.sides import get_implicit_types, split_type
from coldlink.io.suggestions import is_numeric_label, suggest_concepts, suggest_names
from coldlink.utils.arrays import Array
from coldlink.utils.logging import warn
from coldlink.utils.messages import Message, Parameter
from coldlink.utils.text import quote_value

# Of each kind of warning about names, a call gives at most this many for one parameter.
_MAX_REPORTED_NAMES = 5
# Additional facts with more new entities than this are taken for a data file, whose spelling is not checked.
_MAX_CHECKED_NEW_ENTITIES = 20
_ATTRIBUTE_VALUE_PATTERN = "=(.*)"


def mark_known_entities(view: Graph, entity_ids: Array) -> Array:
    """Return a mask of the entities that have a fact, a concept or a title, unlike merged and erased ones."""
    is_known = view.facts.count_links(entity_ids) > 0
    if not is_known.all():
        other_ids = entity_ids[~is_known]
        has_concept = np.isin(other_ids, view.concepts.of(np.unique(other_ids)).entity)
        is_known[~is_known] = has_concept | view.titles.mark_entities(other_ids)
    return is_known


def resolve_entities(
    view: Graph, table: pl.DataFrame, columns: Sequence[str], parameter: str
) -> pl.DataFrame:
    """Return `table` with each variant of a known entity's name in `columns` replaced by that name."""
    names = [
        name
        for column in columns
        for name in _list_absent_labels(table[column], view.entities.get_ids(table[column]))
    ]
    if not names or not (matches := find_folded_matches(list(dict.fromkeys(names)), view.entities)):
        return table
    is_known = mark_known_entities(view, np.array([entity_id for _, entity_id in matches]))
    pairs = [(name, view.entities[entity_id]) for name, entity_id in compress(matches, is_known)]
    replacements = _select_replacements(view, pairs, parameter)
    return table.with_columns(pl.col(*columns).replace(replacements)) if replacements else table


def resolve_concepts(view: Graph, table: pl.DataFrame, parameter: str) -> pl.DataFrame:
    """Return `table` with each variant of a known `concept`, or of an attribute's value, replaced by it."""
    labels = view.concepts.labels
    if not (names := _list_absent_labels(table["concept"], labels.get_ids(table["concept"]))):
        return table
    matches = find_folded_matches(names, labels)
    if view.conventions.get("attributes"):
        matches += find_folded_matches(names, labels, _ATTRIBUTE_VALUE_PATTERN)
    replacements = _select_replacements(view, [(name, labels[index]) for name, index in matches], parameter)
    return table.with_columns(pl.col("concept").replace(replacements)) if replacements else table


def check_entities(view: Graph, entity_ids: Array, parameter: str, strict: bool) -> int:
    """Suggest names for the unknown ones of `entity_ids`, and return their number. With `strict`, raise."""
    is_known = mark_known_entities(view, entity_ids)
    if is_known.all():
        return 0
    unknown_ids = list(dict.fromkeys(entity_ids[~is_known].tolist()))
    types = get_implicit_types(view)
    for entity_id in unknown_ids[:_MAX_REPORTED_NAMES]:
        label = view.entities[entity_id]
        if strict:
            raise build_entity_error(view, label, parameter)
        type_name, name = split_type(label, types)
        other_labels = [f"{other_type}:{name}" for other_type in types if other_type != type_name]
        if other_labels and not name.isdecimal() and view.entities.get_ids(other_labels)[0] >= 0:
            warn(f"{name!r} is known only as {other_labels[0]!r}, so it is treated as a new {type_name}.")
        if suggestions := _suggest_known_entities(view, label):
            _warn_about_name(
                f"{name!r} has no facts, so it is treated as a newcomer.", parameter, name, suggestions
            )
    return len(unknown_ids)


def check_additional_names(graph: Graph, view: Graph, named_ids: Array, strict: bool) -> Array:
    """Report the names that only a call's `facts` and `concepts` have, and that resemble those of `graph`.

    Args:
        graph: The held facts and concepts.
        view: `graph` with the tables of the call.
        named_ids: The entities that the call asks about, which are taken to be new.
        strict: Whether to raise `ColdlinkError` in place of a warning.

    Returns:
        The ids of those entities that have no concept but their type. They are likely misspellings, and so
        are not listed as answers.
    """
    for concept_id in range(len(graph.concepts.labels), len(view.concepts.labels))[:_MAX_REPORTED_NAMES]:
        concept = view.concepts.labels[concept_id]
        if suggestions := suggest_concepts(concept, graph):
            if strict:
                raise build_concept_error(graph, concept, "concepts")
            _warn_about_name(f"No held entity has the concept {concept!r}.", "concepts", concept, suggestions)

    new_ids = np.arange(len(graph.entities), len(view.entities), dtype=np.int32)
    if len(view.facts) == len(graph.facts) or len(new_ids := np.setdiff1d(new_ids, named_ids)) == 0:
        return new_ids[:0]
    memberships = view.concepts.of(new_ids)
    is_type = np.isin(memberships.concept, view.concepts.labels.get_ids(view.conventions.get("types", ())))
    new_ids = np.setdiff1d(new_ids[view.facts.count_links(new_ids) > 0], memberships.entity[~is_type])
    misspelled_ids = []
    for entity_id in new_ids.tolist() if len(new_ids) <= _MAX_CHECKED_NEW_ENTITIES else ():
        label = view.entities[entity_id]
        if suggestions := _suggest_known_entities(graph, label):
            if strict:
                raise build_entity_error(graph, label, "facts")
            name = _strip_type(graph, label)
            text = t"{name!r} in {Parameter('facts')} is unknown, and is not listed until it has a concept."
            _warn_about_name(Message.from_text(text), "facts", name, suggestions)
            misspelled_ids.append(entity_id)
    return np.array(misspelled_ids, np.int32)


def build_entity_error(view: Graph, label: str, parameter: str) -> ColdlinkError:
    """Return the error for an unknown entity, with the known ones that resemble it."""
    name, suggestions = _strip_type(view, label), _suggest_known_entities(view, label)
    advice = f".{_format_suggestions(suggestions)}" if suggestions else ": search for its name."
    return ColdlinkError(f"There is no entity {quote_value(name)}{advice}", parameter, name, suggestions)


def build_concept_error(view: Graph, concept: str, parameter: str) -> ColdlinkError:
    """Return the error for an unknown concept, with the known ones that resemble it."""
    suggestions = suggest_concepts(concept, view)
    message = f"No entity has the concept {quote_value(concept)}.{_format_suggestions(suggestions)}"
    return ColdlinkError(message, parameter, concept, suggestions)


def _list_absent_labels(labels: pl.Series, label_ids: Array) -> list[str]:
    """Return the distinct labels whose id is -1, except for null and numbers."""
    is_absent = label_ids < 0
    if np.count_nonzero(is_absent) == labels.null_count():
        return []
    absent_labels = dict.fromkeys(compress(labels.to_list(), is_absent))
    return [label for label in absent_labels if label is not None and not is_numeric_label(label)]


def _select_replacements(view: Graph, pairs: Iterable[tuple[str, str]], parameter: str) -> dict[str, str]:
    """Return the (name, known label) pairs whose name has only one label, and warn about them."""
    labels_by_name = defaultdict(set)
    for name, label in pairs:
        labels_by_name[name].add(label)
    replacements = {name: labels.pop() for name, labels in labels_by_name.items() if len(labels) == 1}
    for name, label in list(replacements.items())[:_MAX_REPORTED_NAMES]:
        name, label = _strip_type(view, name), _strip_type(view, label)
        details = {"field": parameter, "value": name, "replacement": label, "suggestions": []}
        warn(f"{name!r} is read as {label!r}.", details)
    if (other_count := len(replacements) - _MAX_REPORTED_NAMES) > 0:
        warn(f"{other_count:,} more names are read as known ones that differ only by case or accents.")
    return replacements


def _suggest_known_entities(view: Graph, label: str) -> list[str]:
    labels = suggest_names(label, view)
    if not labels:
        return []
    known_labels = compress(labels, mark_known_entities(view, view.entities.get_ids(labels)))
    return [_strip_type(view, known_label) for known_label in known_labels]


def _warn_about_name(problem: str | Message, parameter: str, name: str, suggestions: list[str]) -> None:
    details = {"field": parameter, "value": name, "replacement": None, "suggestions": suggestions}
    warn(t"{problem}{_format_suggestions(suggestions)}", details)


def _format_suggestions(suggestions: list[str]) -> str:
    """Join labels without truncating them, so that the user can copy one into a query."""
    return f" Did you mean {', '.join(map(repr, suggestions))}?" if suggestions else ""


def _strip_type(view: Graph, label: str) -> str:
    return split_type(label, get_implicit_types(view))[1]
