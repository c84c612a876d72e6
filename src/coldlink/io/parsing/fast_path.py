"""Parsing of a few Python values without building a table, which keeps a single prediction fast.

Each function returns None for any unusual input. The caller then uses the table reader, which gives the same
result for valid input and reports the errors.
"""

from collections.abc import Mapping

import polars as pl

from coldlink.graph import Graph
from coldlink.io.options import TableSource
from coldlink.io.parsing.concepts import build_timeless_concepts, extract_type_concepts
from coldlink.io.parsing.conventions import Conventions
from coldlink.io.parsing.normalization import try_normalize_label
from coldlink.io.parsing.schema import FACT_DTYPES, PLACEHOLDER
from coldlink.io.parsing.timestamps import try_parse_time

# Larger inputs amortize the fixed cost of the table reader.
_MAX_ROWS = 200
_MAX_CONCEPT_ENTITIES = 100


def try_parse_facts(source: TableSource, graph: Graph) -> tuple[pl.DataFrame, pl.DataFrame | None] | None:
    """Return the result of `read_facts` for a short list of (subject, relation, object, time) tuples."""
    conventions = Conventions.from_graph(graph)
    facts = _try_parse_rows(source, graph, conventions, allow_nulls=False)
    return None if facts is None else (facts, extract_type_concepts(facts, conventions))


def try_parse_queries(source: TableSource, graph: Graph) -> pl.DataFrame | None:
    """Return the result of `read_queries` for a short list of tuples, which may contain None."""
    return _try_parse_rows(source, graph, Conventions.from_graph(graph), allow_nulls=True)


def try_parse_concepts(source: TableSource, conventions: Conventions) -> pl.DataFrame | None:
    """Return the result of `read_concepts` for a small dict from entities to their concepts."""
    # A dict with the key "entity" may be a dict of columns.
    if not isinstance(source, Mapping) or len(source) > _MAX_CONCEPT_ENTITIES or "entity" in source:
        return None
    entities = []
    concepts = []
    for name, values in source.items():
        entity = conventions.try_resolve_entity(name)
        for value in values if isinstance(values, list | tuple | set) else [values]:
            concept = try_normalize_label(value)
            if entity is None or concept is None:
                return None
            entities.append(entity)
            concepts.append(concept)
    return build_timeless_concepts(entities, concepts)


def try_parse_row(
    row: object, graph: Graph, conventions: Conventions
) -> tuple[str | None, str | None, str | None, float | None] | None:
    """Return the stored labels and the time of a (subject, relation, object, time) tuple. None stays."""
    if not isinstance(row, tuple | list) or len(row) != len(FACT_DTYPES):
        return None
    values = (
        conventions.try_resolve_entity(row[0], "subject"),
        try_normalize_label(row[1]),
        conventions.try_resolve_entity(row[2], "object"),
        try_parse_time(row[3], graph.axis),
    )
    for cell, value in zip(row, values, strict=True):
        if cell is not None and (value is None or try_normalize_label(cell) == PLACEHOLDER):
            return None
    return values


def _try_parse_rows(
    source: TableSource, graph: Graph, conventions: Conventions, allow_nulls: bool
) -> pl.DataFrame | None:
    if not isinstance(source, list | tuple) or len(source) > _MAX_ROWS:
        return None
    rows = []
    for row in source:
        if (values := try_parse_row(row, graph, conventions)) is None or (None in values and not allow_nulls):
            return None
        rows.append(values)
    return pl.DataFrame(
        [
            pl.Series(name, [row[index] for row in rows], dtype)
            for index, (name, dtype) in enumerate(FACT_DTYPES.items())
        ]
    )
