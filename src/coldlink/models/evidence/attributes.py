"""The index of entity attributes: concepts and name tokens.

Concept c has the attribute id 2c, and token t has 2t + 1: see `name_tokens`. With a text encoder, topic k
has 2k, and the concepts follow the topics: see `topics`.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from coldlink.graph import Graph, Memberships
from coldlink.io.parsing.sides import get_implicit_types
from coldlink.models.evidence.name_tokens import get_name_tokens
from coldlink.models.evidence.topics import TOPIC_COUNT, TextEncoder, list_texts
from coldlink.utils.arrays import Array, compute_offsets, expand_ranges, find_runs, is_in_sorted, sort_indices


class AttributeTable(NamedTuple):
    """The attributes of some entities, and the inverted index, both in CSR form."""

    entities: Array
    """Sorted entity ids."""
    offsets: Array
    """[entities + 1]: each entity's segment of `attributes`."""
    attributes: Array
    posting_attributes: Array
    """The distinct attribute ids, sorted."""
    posting_offsets: Array
    """[distinct attributes + 1]: each attribute's segment of `posting_entities`."""
    posting_entities: Array
    """Each segment is sorted by label."""


class AttributeIndex(NamedTuple):
    """The attributes of all entities of a view."""

    stored: AttributeTable
    """A row for each stored entity label. Views share it."""
    overlay: AttributeTable
    """The added entities, and those with revised concepts. A row here replaces that in `stored`."""
    id_limit: int
    """All attribute ids are less than this."""

    def get_attributes(self, entity: int) -> Array:
        """Return the attribute ids of `entity`: topics, concepts by label, and tokens in name order."""
        table = self.overlay if entity in self.overlay.entities else self.stored
        row = table.entities.searchsorted(entity)
        return table.attributes[table.offsets[row] : table.offsets[row + 1]]

    def list_entities(self, attribute: int) -> Array:
        """Return the ids of the entities that have `attribute`."""
        stored, overlay = (
            table.posting_entities[
                slice(
                    *table.posting_offsets[table.posting_attributes.searchsorted([attribute, attribute + 1])]
                )
            ]
            for table in (self.stored, self.overlay)
        )
        return np.concatenate([stored[~is_in_sorted(stored, self.overlay.entities)], overlay])

    def merge_tables(self) -> tuple[Array, Array]:
        """Return the attribute ids of all entities, and the offsets [entities + 1] of their segments."""
        if not len(self.overlay.entities):
            return self.stored.attributes, self.stored.offsets
        tables = self.stored, self.overlay
        stored_ids, overlay_ids = (np.repeat(table.entities, np.diff(table.offsets)) for table in tables)
        is_current = ~is_in_sorted(stored_ids, self.overlay.entities)
        entity_ids = np.concatenate([stored_ids[is_current], overlay_ids])
        attributes = np.concatenate([self.stored.attributes[is_current], self.overlay.attributes])
        entity_count = max(table.entities.max(initial=-1) for table in tables) + 1
        offsets = compute_offsets(np.bincount(entity_ids, minlength=entity_count))
        return attributes[sort_indices(entity_ids)], offsets


def is_token(attribute: int) -> bool:
    """Return whether an attribute id denotes a name token rather than a concept."""
    return (attribute & 1) == 1


def get_attribute_index(view: Graph, use_names: bool, encoder: TextEncoder | None = None) -> AttributeIndex:
    """Return the attribute index of `view`, with name tokens if `use_names` and its labels are not integers.

    The index is cached until the view's entity labels or its concepts are freed. Views share the stored
    table, so a call with facts of its own pays only for the overlay.
    """
    use_names = use_names and not view.integer_ids
    indexes = view.entities.cache.setdefault((__name__, use_names), WeakKeyDictionary())
    if (index := indexes.get(view.concepts)) is None:
        index = indexes[view.concepts] = _build_index(view, use_names)
    if encoder is None:
        return index
    tables = (
        _get_topic_table(
            view, index.stored, use_names, encoder, view.entities.stored_cache, view.concepts.stored
        ),
        _get_topic_table(view, index.overlay, use_names, encoder, view.entities.cache, view.concepts),
    )
    return AttributeIndex(*tables, index.id_limit + 2 * TOPIC_COUNT)


def derive_stored_attributes(view: Graph, use_names: bool) -> None:
    """Compute all that a model file stores about the attributes of the stored entities of `view`."""
    get_attribute_index(view, use_names)
    if use_names and not view.integer_ids:
        _ = get_name_tokens(view).tokens.sort_rank_parts


def _get_topic_table(
    view: Graph,
    table: AttributeTable,
    use_names: bool,
    encoder: TextEncoder,
    cache: dict[object, Any],
    owner: object,
) -> AttributeTable:
    """Return `table` with its entities' topics. It is cached until `owner` is freed or a title changes."""
    entries = cache.setdefault((__name__, use_names, encoder.name), WeakKeyDictionary())
    titles, topic_table = entries.get(owner, (None, None))
    if titles is not view.titles:
        rows = np.repeat(np.arange(len(table.entities)), np.diff(table.offsets))
        is_concept = table.attributes % 2 == 0
        texts = list_texts(
            view, table.entities, rows[is_concept], table.attributes[is_concept] // 2, use_names
        )
        topic_rows, topics = encoder.find_topics(texts)
        attributes = np.concatenate(
            [2 * topics, table.attributes + 2 * TOPIC_COUNT * is_concept], dtype=np.int32
        )
        topic_table = _index_attributes(view, table.entities, np.concatenate([topic_rows, rows]), attributes)
        entries[owner] = view.titles, topic_table
    return topic_table


def _build_index(view: Graph, use_names: bool) -> AttributeIndex:
    stored_count, concepts = len(view.entities.stored), view.concepts
    name_tokens = get_name_tokens(view) if use_names else None
    stored_row_count = concepts.stored.entity.searchsorted(np.int32(stored_count))

    def build_stored_table() -> AttributeTable:
        entities = np.arange(stored_count, dtype=np.int32)
        tokens = name_tokens and (name_tokens.parts[0].ids, np.diff(name_tokens.parts[0].offsets))
        return _build_table(view, entities, concepts.stored[:stored_row_count], tokens)

    name = f"attributes {get_implicit_types(view)}" if use_names else "concepts"
    stored = view.attribute_data.get_record(name, AttributeTable, build_stored_table)

    revised = concepts.revised[: concepts.revised.searchsorted(np.int32(stored_count))]
    entities = np.concatenate([revised, np.arange(stored_count, len(view.entities))], dtype=np.int32)
    tokens = None
    if name_tokens:
        stored_part, *added_parts = name_tokens.parts
        starts, stops = stored_part.offsets[revised], stored_part.offsets[revised + 1]
        ids = [stored_part.ids[expand_ranges(starts, stops)[1]], *(part.ids for part in added_parts)]
        counts = [stops - starts, *(np.diff(part.offsets) for part in added_parts)]
        tokens = np.concatenate(ids), np.concatenate(counts)
    memberships = concepts.revisions if stored_row_count == len(concepts.stored) else concepts.of(entities)
    overlay = _build_table(view, entities, memberships, tokens)
    token_count = len(name_tokens.tokens) if name_tokens else 0
    return AttributeIndex(stored, overlay, 2 * max(len(concepts.labels), token_count, 1))


def _build_table(
    view: Graph, entities: Array, memberships: Memberships, tokens: tuple[Array, Array] | None
) -> AttributeTable:
    """Return the table of the sorted `entities`. Labels order its rows and posting lists, and ids do not.

    `tokens` has the token ids of all their names, concatenated, and the number for each name.
    """
    concept_labels = view.concepts.labels
    if not concept_labels.has_sorted_ids(memberships.concept):
        memberships = memberships[sort_indices(concept_labels.get_sort_keys(memberships.concept))]
    rows, attributes = entities.searchsorted(memberships.entity).astype(np.int32), 2 * memberships.concept
    if tokens is not None:
        token_ids, token_counts = tokens
        rows = np.concatenate([rows, np.repeat(np.arange(len(entities), dtype=np.int32), token_counts)])
        attributes = np.concatenate([attributes, 2 * token_ids + 1])
    return _index_attributes(view, entities, rows, attributes)


def _index_attributes(view: Graph, entities: Array, rows: Array, attributes: Array) -> AttributeTable:
    """Return the table in which `entities[rows[i]]` has `attributes[i]`."""
    offsets = compute_offsets(np.bincount(rows, minlength=len(entities)))
    rows_by_label = sort_indices(view.entities.get_sort_keys(entities))
    label_ranks = np.empty(len(entities), np.int32)
    label_ranks[rows_by_label] = np.arange(len(entities))
    postings = attributes.astype(np.int64) << 32 | label_ranks[rows]
    postings.sort()
    posting_attributes, posting_offsets = find_runs((postings >> 32).astype(np.int32))
    posting_entities = entities[rows_by_label][postings.astype(np.int32)]  # The cast keeps the low half.
    return AttributeTable(
        entities,
        offsets,
        attributes[sort_indices(rows)],
        posting_attributes,
        posting_offsets,
        posting_entities,
    )
