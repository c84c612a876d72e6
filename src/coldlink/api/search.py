"""Searching for entities by label or title, and looking up an entity's facts and concepts."""

from typing import Any

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.names import build_entity_error, mark_known_entities, resolve_entities
from coldlink.api.results import build_entity_column, build_fact_columns
from coldlink.api.types import Label
from coldlink.exceptions import attribute_errors_to
from coldlink.graph import Graph
from coldlink.io.folding import fold_labels, fold_name
from coldlink.io.formatting import format_mixed_entities
from coldlink.io.parsing.sides import get_implicit_types, split_type, strip_types
from coldlink.utils.arrays import Array
from coldlink.utils.scalars import require_scalars
from coldlink.utils.validation import require_integer

# Each word costs a scan of the labels, so later words are ignored.
_MAX_SEARCH_WORDS = 8


def search_entities(graph: Graph, text: Label, limit: int) -> pl.DataFrame:
    """Return the result of `Predictor.search`."""
    require_scalars(text=text)
    require_integer("limit", limit)
    text = str(text).strip()
    folded_text = fold_name(text)
    types = get_implicit_types(graph)
    types = () if split_type(text, types)[0] else types
    matches, exact_matches = [], []
    for folded_names, first_id in _get_folded_columns(graph, types):
        rows, names = _match_words(folded_names, folded_text.split()[:_MAX_SEARCH_WORDS])
        matches.append(first_id + rows)
        exact_matches.append(first_id + rows[(names == folded_text).fill_null(False).to_numpy()])
    is_match = np.zeros(len(graph.entities), bool)
    is_match[np.concatenate(matches)] = True
    entity_ids = _select_known_entities(graph, np.flatnonzero(is_match))
    if len(entity_ids):
        sort_keys = np.where(
            np.isin(entity_ids, np.concatenate(exact_matches)), -np.inf, -graph.degrees[entity_ids]
        )
        entity_ids = entity_ids[np.argsort(sort_keys, kind="stable")[:limit]]
    else:
        entity_ids = _select_known_entities(
            graph, graph.entities.get_ids(io.suggest_names(text, graph, limit))
        )
    columns = {"entity": format_mixed_entities(graph.entities.text[entity_ids], graph)}
    if graph.titles:
        columns["entity_title"] = graph.titles.get_text(entity_ids)
    return pl.DataFrame({**columns, "facts": graph.degrees[entity_ids]})


def list_latest_facts(graph: Graph, entity: Label, limit: int) -> pl.DataFrame:
    """Return the result of `Predictor.facts_of`."""
    require_scalars(entity=entity)
    require_integer("limit", limit)
    entity_ids = _look_up_entity(graph, entity)
    last_time = graph.facts.get_time_range()[1] if len(graph.facts) else 0
    _, links = graph.facts.near(entity_ids, last_time, int(limit))
    # A self-loop has two links. `deduplicate` also sorts by time.
    facts = links.to_facts().deduplicate()
    return pl.DataFrame(build_fact_columns(graph, facts[::-1]))


def describe_entity(graph: Graph, entity: Label) -> dict[str, Any]:
    """Return the stored label of `entity`, its number of `facts`, and its sorted `concepts`."""
    entity_ids = _look_up_entity(graph, entity)
    concept_ids = graph.concepts.of(entity_ids).concept
    return {
        "entity": build_entity_column(graph, entity_ids)[0],
        "facts": int(graph.facts.count_links(entity_ids)[0]),
        "concepts": graph.concepts.labels.text.gather(concept_ids).sort().to_list(),
    }


def _select_known_entities(graph: Graph, entity_ids: Array) -> Array:
    is_known = graph.degrees[entity_ids] > 0
    is_known[~is_known] = mark_known_entities(graph, entity_ids[~is_known])
    return entity_ids[is_known]


def _get_folded_columns(graph: Graph, types: tuple[str, ...]) -> list[tuple[pl.Series, int]]:
    """Return the folded labels without `types`, and the folded titles, each with its first id."""

    def fold_part(labels: pl.Series, first_id: int) -> tuple[pl.Series, int]:
        return fold_labels(strip_types(labels, types)[0] if types else labels), first_id

    columns = graph.entities.derive_parts((__name__, types), fold_part)
    if not graph.titles:
        return columns
    if __name__ not in graph.titles.cache:
        graph.titles.cache[__name__] = fold_labels(graph.titles.text[:-1])
    return [*columns, (graph.titles.cache[__name__], 0)]


def _match_words(labels: pl.Series, words: list[str]) -> tuple[Array, pl.Series]:
    """Return the indices of the labels that contain every word, and those labels."""
    indices = None
    for word in words:
        rows = labels.str.contains(word, literal=True).arg_true().to_numpy()
        labels, indices = labels.gather(rows), rows if indices is None else indices[rows]
    return np.arange(len(labels)) if indices is None else indices, labels


def _look_up_entity(graph: Graph, entity: Label) -> Array:
    """Return the id of `entity` in an array of length 1. Errors refer to `name`, the HTTP parameter."""
    with attribute_errors_to("name"):
        table = io.read_labels([entity], graph).to_frame("entity")
    labels = resolve_entities(graph, table, ["entity"], "name")["entity"]
    entity_ids = graph.entities.get_ids(labels)
    if entity_ids[0] < 0:
        raise build_entity_error(graph, labels[0], "name")
    return entity_ids
