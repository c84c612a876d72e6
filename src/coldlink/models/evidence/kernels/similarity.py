"""Similarity to the query entity by shared attributes: concepts and name tokens."""

import numpy as np

from coldlink.graph.lookup import IndexLayers, find_row, find_row_range, get_degree, get_entity_rank
from coldlink.models.evidence.attributes import AttributeIndex, is_token
from coldlink.models.evidence.kernels.inputs import Query, TraversalContext
from coldlink.models.evidence.kernels.numeric import select_largest
from coldlink.models.evidence.kernels.query_features import QUERY_SCALE
from coldlink.models.evidence.kernels.workspace import (
    OVERLAP,
    ActiveAttributes,
    Workspace,
    activate_attribute,
    add_to_pool,
)
from coldlink.models.evidence.schema import AFFINITY, QUERY_FEATURE
from coldlink.models.evidence.statistics import Statistics
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_macro, compile_subroutine, register_inline_functions

register_inline_functions(is_token)

HOMOPHILY_PRIORITY = 10
"""The weight of `OVERLAP.homophily` in an attribute's priority, where `OVERLAP.similarity` has weight 1."""
PARTNER_HOMOPHILY_PRIORITY = 5
# A partner's attributes count if its `AFFINITY.partner` exceeds the first limit. They add to the priority
# if their `OVERLAP.partner_homophily` exceeds the second.
_MIN_PARTNER_SHARE = 0.02
_MIN_PARTNER_HOMOPHILY = 0.05
# These limits bound a query's work, however frequent an attribute is.
_MAX_ENTITIES_PER_ATTRIBUTE = 150
_MAX_UNSEEN_ENTITIES = 600
# Each posting list costs at least one entity of the budget, so the lists of lower priority would not be read.
_MAX_POSTING_LISTS = 4_096
# With more attributes than this, those that only the query entity has could use up that budget.
_MAX_UNFILTERED_ATTRIBUTES = 64


@compile_subroutine
def compute_overlap_weights(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Set the overlap weights of the attributes of the query entity and of its partners in the pool."""
    statistics = context.statistics
    pool = workspace.pool
    active = workspace.attributes
    query_features = workspace.query_features

    attributes, start, stop = find_attribute_range(context.attributes, query.entity)
    while not query.has_concepts and start < stop and not is_token(attributes[start]):
        start += 1
    own_attributes = attributes[start:stop]
    concept_square_norm = token_square_norm = 0.0
    for attribute in own_attributes:
        row = get_attribute_row(statistics, attribute)
        if is_token(attribute):
            token_square_norm += statistics.idf_squared[row]
            query_features[QUERY_FEATURE.token_count] += 1
        else:
            concept_square_norm += statistics.idf_squared[row]
            query_features[QUERY_FEATURE.concept_count] += 1
        homophily = QUERY_SCALE.max_homophily * statistics.homophily[row]
        query_features[QUERY_FEATURE.max_homophily] = max(
            query_features[QUERY_FEATURE.max_homophily], homophily
        )
        if not is_token(attribute) or is_shared(statistics, attribute):
            query_features[QUERY_FEATURE.shared_token_count] += is_token(attribute)
            query_features[QUERY_FEATURE.shared_max_homophily] = max(
                query_features[QUERY_FEATURE.shared_max_homophily], homophily
            )

    for attribute in own_attributes:
        activate_attribute(active, attribute)
        row = get_attribute_row(statistics, attribute)
        norm = np.sqrt(token_square_norm if is_token(attribute) else concept_square_norm)
        active.overlap_weights[attribute, OVERLAP.similarity] = statistics.idf_squared[row] / norm
        active.overlap_weights[attribute, OVERLAP.homophily] = statistics.homophily[row]

    for index in range(1, pool.size[0]):
        partner_share = pool.affinity[index, AFFINITY.partner]
        if partner_share > _MIN_PARTNER_SHARE:
            attributes, start, stop = find_attribute_range(context.attributes, pool.entities[index])
            for attribute in attributes[start:stop]:
                activate_attribute(active, attribute)
                weight = partner_share * statistics.homophily[get_attribute_row(statistics, attribute)]
                active.overlap_weights[attribute, OVERLAP.partner_homophily] += weight


@compile_subroutine
def retrieve_by_attributes(context: TraversalContext, workspace: Workspace) -> None:
    """Add the entities that have the active attributes to the pool, by descending attribute priority."""
    active = workspace.attributes
    priorities = active.priorities[: active.size[0]]
    for index in range(len(priorities)):
        priorities[index] = compute_attribute_priority(active.overlap_weights[active.ids[index]])
    _discard_unshared_attributes(context, workspace)
    read_posting_lists(context, workspace, _MAX_POSTING_LISTS, True)


@compile_inline
def compute_attribute_priority(weights: Array) -> float:
    """Return the priority for retrieval of an attribute with these `weights` [OVERLAP]."""
    priority = weights[OVERLAP.similarity] + HOMOPHILY_PRIORITY * weights[OVERLAP.homophily]
    if weights[OVERLAP.partner_homophily] > _MIN_PARTNER_HOMOPHILY:
        priority += PARTNER_HOMOPHILY_PRIORITY * weights[OVERLAP.partner_homophily]
    return priority


@compile_subroutine
def read_posting_lists(
    context: TraversalContext, workspace: Workspace, max_list_count: int, has_facts: bool
) -> None:
    """Add entities with facts, or those without, to the pool by descending `ActiveAttributes.priorities`."""
    active = workspace.attributes
    priorities = active.priorities[: active.size[0]]
    list_count = select_largest(
        priorities, max_list_count, 0.0, workspace.scratch.histogram, active.selection
    )
    budget = context.limits.similar_entities if has_facts else _MAX_UNSEEN_ENTITIES
    while budget > 0 and list_count:
        best = active.selection[0]
        for index in active.selection[:list_count]:
            if priorities[index] > priorities[best]:
                best = index
        if priorities[best] == 0:
            return
        priorities[best] = 0
        entities = workspace.scratch.indices[: min(budget, _MAX_ENTITIES_PER_ATTRIBUTE)]
        count = _read_posting_list(
            context.attributes, active.ids[best], context.degrees, context.layers, has_facts, entities
        )
        for entity in entities[:count]:
            add_to_pool(workspace.pool, entity)
        budget -= count + 1  # An empty posting list has a cost too.


@compile_macro
def _discard_unshared_attributes(context: TraversalContext, workspace: Workspace) -> None:
    """If the query entity has many attributes, zero the priority of those that no other entity has."""
    active = workspace.attributes
    query_entity = workspace.pool.entities[0]
    _, start, stop = find_attribute_range(context.attributes, query_entity)
    if stop - start <= _MAX_UNFILTERED_ATTRIBUTES:
        return
    entities = workspace.scratch.indices[:2]
    for index in range(stop - start):  # The query entity's attributes were activated first.
        count = _read_posting_list(
            context.attributes, active.ids[index], context.degrees, context.layers, True, entities
        )
        if count == 0 or (count == 1 and entities[0] == query_entity):
            active.priorities[index] = 0


@compile_inline
def compute_attribute_affinity(
    index: AttributeIndex, statistics: Statistics, active: ActiveAttributes, entity: int, affinity: Array
) -> None:
    """Write the two similarities and the three homophilies of `entity` to `affinity` [AFFINITY]."""
    concept_product = concept_square_norm = token_product = token_square_norm = np.float32(0)
    shared_homophily = partner_homophily = max_homophily = np.float32(0)
    attributes, start, stop = find_attribute_range(index, entity)
    for attribute in attributes[start:stop]:
        row = get_attribute_row(statistics, attribute)
        overlap = active.overlap_weights[attribute, OVERLAP.similarity]
        # Factors of 0 or 1, because a branch would be mispredicted.
        token_factor = np.float32(is_token(attribute))
        concept_factor = np.float32(1) - token_factor
        token_product += token_factor * overlap
        token_square_norm += token_factor * statistics.idf_squared[row]
        concept_product += concept_factor * overlap
        concept_square_norm += concept_factor * statistics.idf_squared[row]
        shared_homophily += active.overlap_weights[attribute, OVERLAP.homophily]
        partner_homophily += active.overlap_weights[attribute, OVERLAP.partner_homophily]
        max_homophily = max(max_homophily, statistics.homophily[row])
    concept_similarity = concept_product / np.sqrt(concept_square_norm) if concept_product > 0 else 0
    name_similarity = token_product / np.sqrt(token_square_norm) if token_product > 0 else 0
    affinity[AFFINITY.concept_similarity] = concept_similarity
    affinity[AFFINITY.name_similarity] = name_similarity
    affinity[AFFINITY.shared_homophily] = shared_homophily
    affinity[AFFINITY.partner_homophily] = partner_homophily
    affinity[AFFINITY.max_homophily] = max_homophily


@compile_inline
def find_attribute_range(index: AttributeIndex, entity: int) -> tuple[Array, int, int]:
    """Return an array, and the range of it that holds the attribute ids of `entity`.

    Without reference counting, Numba cannot return the slice itself.
    """
    row = find_row(index.overlay.entities, entity)
    if row >= 0:
        return index.overlay.attributes, index.overlay.offsets[row], index.overlay.offsets[row + 1]
    return index.stored.attributes, index.stored.offsets[entity], index.stored.offsets[entity + 1]


@compile_inline
def get_attribute_row(statistics: Statistics, attribute: int) -> int:
    """Return the row of `attribute` in the attribute tables of `statistics`. New ones share the last row."""
    return min(attribute, len(statistics.homophily) - 1)


@compile_inline
def is_shared(statistics: Statistics, attribute: int) -> bool:
    """Return whether at least two entities had `attribute` when `statistics` were counted."""
    idf_squared = statistics.idf_squared
    return idf_squared[get_attribute_row(statistics, attribute)] < idf_squared[len(idf_squared) - 1]


@compile_subroutine
def _read_posting_list(
    index: AttributeIndex, attribute: int, degrees: Array, layers: IndexLayers, has_facts: bool, out: Array
) -> int:
    """Fill `out` with the entities that have `attribute` and, if `has_facts`, a visible fact, or else none.

    Returns their count. The two tables' posting lists are merged from their ends, so last labels come first.
    """
    stored, overlay = index.stored, index.overlay
    stored_start, stored_end = find_row_range(stored.posting_attributes, stored.posting_offsets, attribute)
    overlay_start, overlay_end = find_row_range(
        overlay.posting_attributes, overlay.posting_offsets, attribute
    )
    count = 0
    while count < len(out) and (stored_end > stored_start or overlay_end > overlay_start):
        if stored_end == stored_start or (
            overlay_end > overlay_start
            and get_entity_rank(layers.ranks, overlay.posting_entities[overlay_end - 1])
            >= get_entity_rank(layers.ranks, stored.posting_entities[stored_end - 1])
        ):
            overlay_end -= 1
            entity = overlay.posting_entities[overlay_end]
        else:
            stored_end -= 1
            entity = stored.posting_entities[stored_end]
            if find_row(overlay.entities, entity) >= 0:
                continue  # Its stored attributes are replaced.
        out[count] = entity
        count += (get_degree(degrees, layers, entity) > 0) == has_facts
    return count
