"""The entities without a visible fact that `predict` may list."""

import numpy as np

from coldlink.graph import Graph
from coldlink.graph.concepts import WITH_FIRST_FACTS
from coldlink.task.answer_sides import mark_sideless_entities
from coldlink.utils.arrays import Array


def mark_unseen_entities(view: Graph) -> Array:
    """Return a mask of the entities that have no visible fact, but a title or a concept other than a type.

    In a view with a cutoff, the concepts that an entity's first facts state do not count, since those facts
    are later.
    """
    entity_ids = np.flatnonzero(view.degrees == 0)
    memberships = view.concepts.of(entity_ids)
    type_ids = view.concepts.labels.get_ids(view.conventions.get("types", ()))
    is_evidence = ~np.isin(memberships.concept, type_ids)
    if view.facts.cutoff_time < np.inf:
        is_evidence &= memberships.since != WITH_FIRST_FACTS
    is_described = np.zeros(len(view.entities), bool)
    is_described[entity_ids] = view.titles.mark_entities(entity_ids)
    is_described[memberships.entity[is_evidence]] = True
    return is_described


def extend_side_mask(view: Graph, is_on_side: Array) -> Array:
    """Return `is_on_side` with the entities of unknown side decided by their concepts.

    Such an entity is excluded if it shares concepts with entities that have facts, but none on the side.
    """
    if not (is_sideless := mark_sideless_entities(view)).any():
        return is_on_side
    memberships = view.concepts.get_memberships()

    def mark_sharing_entities(entity_mask: Array) -> Array:
        has_concept = np.zeros(len(view.concepts.labels), bool)
        has_concept[memberships.concept[entity_mask[memberships.entity]]] = True
        is_sharing = np.zeros(len(entity_mask), bool)
        is_sharing[memberships.entity[has_concept[memberships.concept]]] = True
        return is_sharing

    has_facts = view.degrees > 0
    may_be_on_side = mark_sharing_entities(has_facts & is_on_side) | ~mark_sharing_entities(has_facts)
    return np.where(is_sideless, may_be_on_side, is_on_side)
