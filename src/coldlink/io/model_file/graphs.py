"""A graph as tensors: its stored layers, their derived data, and its additions to them."""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import polars as pl

from coldlink.graph import Concepts, Facts, FactStore, Graph, Memberships, TimeAxis, Vocabulary
from coldlink.graph.derived import DerivedData, add_prefix, decode_text, encode_text, select_prefixed
from coldlink.graph.fact_set import FactSet
from coldlink.graph.titles import Titles
from coldlink.io.model_file.tensors import decode_json, encode_json
from coldlink.utils.arrays import Array

# An Arrow IPC file starts with these bytes.
_ARROW_SIGNATURE = b"ARROW1"


def describe_graph(graph: Graph) -> dict[str, Any]:
    """Return the fields of `graph` that are JSON values."""
    return {
        "axis": asdict(graph.axis),
        "integer_ids": graph.integer_ids,
        "conventions": dict(graph.conventions),
    }


def has_additions(graph: Graph) -> bool:
    has_added_labels = any(len(labels.segments) > 1 for labels in _get_vocabularies(graph).values())
    return has_added_labels or len(graph.facts.added.facts) > 0 or len(graph.concepts.revised) > 0


def drop_additions(graph: Graph) -> Graph:
    """Return a graph of the stored layers of `graph`, which shares their derived data."""
    entities, relations, concept_labels = (
        Vocabulary(vocabulary.segments[0]) for vocabulary in _get_vocabularies(graph).values()
    )
    facts, concepts = FactStore(graph.facts.stored), Concepts(concept_labels, graph.concepts.stored)
    return replace(graph, entities=entities, relations=relations, facts=facts, concepts=concepts)


def has_valid_stored_ids(graph: Graph) -> bool:
    """Return whether the stored facts and memberships have only stored labels, as `drop_additions` needs."""
    return _has_valid_ids(drop_additions(graph), graph.facts.stored.facts, graph.concepts.stored)


def get_derived_data(graph: Graph) -> dict[str, DerivedData]:
    """Return the derived data of each stored layer, by the prefix of its tensors."""
    data = {name: vocabulary.derived for name, vocabulary in _get_vocabularies(graph).items()}
    data |= {"facts": graph.facts.stored.derived, "attributes": graph.attribute_data}
    return {f"derived/{name}/": item for name, item in (data | {"titles": graph.titles.derived}).items()}


def encode_stored_layers(graph: Graph, with_derived_data: bool) -> dict[str, Array]:
    """Return the tensors of the stored labels, facts and memberships, and of the titles."""
    tensors = {
        f"labels/{name}": encode_text(labels.stored)
        if with_derived_data
        else encode_json(labels.stored.to_list())
        for name, labels in _get_vocabularies(graph).items()
    }
    tensors |= _encode_record(graph.facts.stored.facts, "facts/")
    tensors |= _encode_record(graph.concepts.stored, "concepts/")
    if graph.titles:
        tensors |= _encode_record(graph.titles, "titles/")
    if with_derived_data:
        for prefix, data in get_derived_data(graph).items():
            tensors |= add_prefix(data.export_arrays(), prefix)
    return {name: np.ascontiguousarray(array) for name, array in tensors.items()}


def encode_additions(graph: Graph) -> dict[str, Array]:
    """Return the tensors of the added labels and facts, and of the revised memberships."""
    tensors = {
        f"labels/{name}": encode_json(labels.text[len(labels.stored) :].to_list())
        for name, labels in _get_vocabularies(graph).items()
    }
    tensors |= _encode_record(graph.facts.added.facts, "facts/")
    tensors |= _encode_record(graph.concepts.revisions, "concepts/")
    return tensors | {"revised_entities": np.ascontiguousarray(graph.concepts.revised)}


def decode_graph(
    tensors: Mapping[str, Array],
    additions: Mapping[str, Array],
    description: Mapping[str, Any],
    origin: object,
) -> Graph:
    """Invert the functions above. `origin` identifies a file with derived data, and is otherwise None.

    Raises:
        ValueError: An id is out of range. Kernels do not check bounds, so the ids are checked here, except
            those of a file with derived data, which only its checksum protects.
    """

    def decode_vocabulary(name: str) -> Vocabulary:
        vocabulary = Vocabulary(_decode_labels(tensors[f"labels/{name}"]))
        return vocabulary.append_labels(decode_json(additions[f"labels/{name}"])) if additions else vocabulary

    facts = FactStore(FactSet(Facts(**select_prefixed(tensors, "facts/"))))
    concepts = Concepts(decode_vocabulary("concepts"), Memberships(**select_prefixed(tensors, "concepts/")))
    if additions:
        facts = replace(facts, added=FactSet(Facts(**select_prefixed(additions, "facts/"))))
        revisions = Memberships(**select_prefixed(additions, "concepts/"))
        concepts = replace(concepts, revised=additions["revised_entities"], revisions=revisions)
    graph = Graph(
        TimeAxis(**description["axis"]),
        decode_vocabulary("entities"),
        decode_vocabulary("relations"),
        facts,
        concepts,
        description["integer_ids"],
        description["conventions"],
        titles=Titles(**select_prefixed(tensors, "titles/")),
    )
    if origin is not None:
        for prefix, data in get_derived_data(graph).items():
            data.import_arrays(select_prefixed(tensors, prefix), origin)
    elif not _has_valid_ids(graph, facts.stored.facts, concepts.stored):
        raise ValueError("id out of range")
    return graph


def _get_vocabularies(graph: Graph) -> dict[str, Vocabulary]:
    return {"entities": graph.entities, "relations": graph.relations, "concepts": graph.concepts.labels}


def _has_valid_ids(graph: Graph, facts: Facts, memberships: Memberships) -> bool:
    columns = (
        (facts.subject, graph.entities),
        (facts.relation, graph.relations),
        (facts.object, graph.entities),
        (memberships.entity, graph.entities),
        (memberships.concept, graph.concepts.labels),
    )
    return all(not len(ids) or 0 <= ids.min() <= ids.max() < len(labels) for ids, labels in columns)


def _encode_record(record: Facts | Memberships | Titles, prefix: str) -> dict[str, Array]:
    return {
        prefix + field.name: np.ascontiguousarray(getattr(record, field.name)) for field in fields(record)
    }


def _decode_labels(tensor: Array) -> pl.Series:
    if tensor[: len(_ARROW_SIGNATURE)].tobytes() == _ARROW_SIGNATURE:
        return decode_text(tensor)
    return pl.Series(decode_json(tensor), dtype=pl.String)
