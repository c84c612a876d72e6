"""The derived data that a large model file stores, so that a new process answers without computing it."""

from typing import Any

from coldlink import io
from coldlink.graph import Graph
from coldlink.io.folding import find_folded_matches
from coldlink.io.parsing.sides import get_entity_sides, get_implicit_types
from coldlink.models.base import Model
from coldlink.task.type_roles import get_type_roles
lazy from coldlink.models.evidence.attributes import derive_stored_attributes
lazy from coldlink.models.evidence.model import Evidence

# Any name that is not a number makes the lookups of unknown names build their indexes.
_UNKNOWN_NAME = "newcomer"


def derive_query_data(graph: Graph, model: Model[Any]) -> None:
    """Request each record of `DerivedData` that a query on `graph` may read."""
    _ = graph.facts.layers, graph.facts.stored.degrees, graph.concepts.labels.sort_rank_parts
    graph.facts.count_per_step(graph.axis)
    if get_implicit_types(graph):
        get_entity_sides(graph)
    else:
        get_type_roles(graph)
    find_folded_matches([_UNKNOWN_NAME], graph.entities)
    io.suggest_names(_UNKNOWN_NAME, graph)
    if isinstance(model, Evidence):
        derive_stored_attributes(graph, model.options.use_names)
