"""Batches of queries that differ only in their entity: a list of entities, or all those of one side."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.queries import QueryEncoder, QueryFields
from coldlink.api.types import FactEnd, Label
from coldlink.exceptions import ColdlinkError, attribute_errors_to
from coldlink.graph import Graph, Queries
from coldlink.io.parsing.conventions import Conventions
from coldlink.io.parsing.schema import FACT_DTYPES
from coldlink.utils.arrays import Array
from coldlink.utils.logging import capture_warnings
from coldlink.utils.messages import Parameter
from coldlink.utils.scalars import is_collection


def convert_entity_collections(fields: QueryFields) -> QueryFields:
    """Return `fields` with a list in place of a collection of entities, which may be iterable only once."""
    if is_collection(fields.subject):
        fields = fields._replace(subject=_list_labels("subject", fields.subject))
    if is_collection(fields.object):
        fields = fields._replace(object=_list_labels("object", fields.object))
    return fields


def encode_query_fields(encoder: QueryEncoder, view: Graph, fields: QueryFields) -> tuple[Graph, Queries]:
    """Encode one query, or one for each item if `fields.subject` or `fields.object` is a list."""
    side: FactEnd = "object" if fields.subject is None else "subject"
    if not (isinstance(fields.subject, list) or isinstance(fields.object, list)):
        return encoder.encode_single_query(view, fields)
    if fields.subject is not None and fields.object is not None:
        raise ColdlinkError(t"Pass either {Parameter('subject')} or {Parameter('object')}, not both.", side)
    labels = getattr(fields, side)
    if not labels:
        return encoder.encode_queries(view, pl.DataFrame(schema=dict(FACT_DTYPES)))
    with capture_warnings():  # The batch repeats them.
        view, template = encoder.encode_single_query(view, _replace_entity(fields, side, labels[0]))
    with attribute_errors_to(side):
        table = io.read_queries(
            [tuple(_replace_entity(QueryFields(), side, label)) for label in labels], view
        )
        view, queries = encoder.encode_queries(view, table.with_columns(time=pl.lit(template.time[0])), side)
    return view, _repeat_query(template, queries.entity)


def encode_side_queries(
    encoder: QueryEncoder, view: Graph, side: FactEnd, fields: QueryFields
) -> tuple[Graph, Queries]:
    """Encode a query with the relation and time of `fields` for each entity of `side`, in label order."""
    if not len(view.facts):
        raise ColdlinkError(f"The graph contains no facts, so it has no {side}s.")
    entity_ids = _select_side_entities(view, side)
    label = view.entities[entity_ids[view.degrees[entity_ids].argmax()]]
    view, template = encoder.encode_single_query(view, _replace_entity(fields, side, label))
    return view, _repeat_query(template, entity_ids)


def _select_side_entities(view: Graph, side: FactEnd) -> Array:
    """Return the ids of the entities that are the `side` of a fact, or have its type and only concepts."""
    is_selected = np.zeros(len(view.entities), bool)
    if (entity_type := Conventions.from_graph(view).fixed_types.get(side)) is not None:
        entity_ids = np.intersect1d(view.concepts.get_memberships().entity, np.flatnonzero(view.degrees == 0))
        is_selected[entity_ids] = view.entities.text[entity_ids].str.starts_with(f"{entity_type}:").to_numpy()
    is_selected[getattr(view.facts.get_visible(), side)] = True
    entity_ids = np.flatnonzero(is_selected)
    return entity_ids[np.argsort(view.entities.sort_ranks[entity_ids])].astype(np.int32)


def _list_labels(side: FactEnd, values: Any) -> list[Label]:
    """Return the items of a flat collection. A table or a mapping would give its column names or keys."""
    if isinstance(values, Mapping) or hasattr(values, "columns"):
        raise ColdlinkError(
            t"{Parameter(side)} must be a label or a flat list of labels, not a {type(values).__name__}. "
            t"Pass a table as {Parameter('queries')}.",
            side,
        )
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def _replace_entity(fields: QueryFields, side: FactEnd, label: Label) -> QueryFields:
    return fields._replace(subject=label) if side == "subject" else fields._replace(object=label)


def _repeat_query(template: Queries, entity_ids: Array) -> Queries:
    """Return the only query of `template`, once for each of `entity_ids`."""
    return replace(template[np.zeros(len(entity_ids), np.intp)], entity=entity_ids)
