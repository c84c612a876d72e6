"""The assignment of concepts to entities."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from coldlink.graph.facts import Facts
from coldlink.graph.store import FactStore
from coldlink.graph.vocabulary import Vocabulary
from coldlink.utils.arrays import Array, Columns, find_matches, insert_rows, is_in_sorted, mark_run_starts

TIMELESS = -np.inf
"""The `since` of a membership that comes from a concept table."""
WITH_FIRST_FACTS = float(np.finfo(np.float32).min)
"""The `since` of a membership that its entity's first facts state. It is visible at every cutoff too."""


@dataclass(frozen=True, eq=False)
class Memberships(Columns):
    """Rows of (entity, concept, since). The field names are part of the file format."""

    entity: Array  # int32
    concept: Array  # int32
    since: Array  # float64: the time of the first fact that stated the membership, or a constant above

    @classmethod
    def empty(cls) -> Memberships:
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))

    def deduplicate(self) -> Memberships:
        """Return each (entity, concept) pair once, in sorted order, with its earliest `since`."""
        sorted_rows = self[np.lexsort((self.since, self.concept, self.entity))]
        return sorted_rows[mark_run_starts(sorted_rows.entity, sorted_rows.concept)]

    def pack_keys(self) -> Array:
        """Return each (entity, concept) pair as one int64."""
        return self.entity.astype(np.int64) << 32 | self.concept

    def select_entities(self, entities: Array) -> Memberships:
        """Return the rows of `entities`. This table must be sorted by entity."""
        _, rows = find_matches(self.entity, entities)
        return self[rows]


@dataclass(frozen=True, eq=False)
class Concepts:
    """The stored memberships, and an overlay that replaces all rows of a few entities."""

    labels: Vocabulary = field(default_factory=Vocabulary.empty)
    stored: Memberships = field(default_factory=Memberships.empty)
    revised: Array = field(default_factory=lambda: np.empty(0, np.int32))
    """The sorted ids of the entities whose rows in `stored` are replaced."""
    revisions: Memberships = field(default_factory=Memberships.empty)
    """The current rows of the `revised` entities."""

    def of(self, entities: Array) -> Memberships:
        """Return the concepts of some entities.

        Args:
            entities: Distinct entity ids, in any order.

        Returns:
            Arrays `entity`, `concept` and `since`, with one row for each membership, sorted by entity and
            concept. `labels[concept]` is the name of a concept.
        """
        entities = np.sort(entities).astype(np.int32)
        stored = self.stored.select_entities(entities)
        if not len(self.revised):
            return stored
        return _replace_rows(stored, self.revised, self.revisions.select_entities(entities))

    def get_memberships(self) -> Memberships:
        """Return all memberships, sorted by entity and concept."""
        if not len(self.revised):
            return self.stored
        return _replace_rows(self.stored, self.revised, self.revisions)

    def add_memberships(self, memberships: Memberships, labels: Vocabulary) -> Concepts:
        """Return these concepts with `memberships` added. `labels` extends `self.labels` to name them all."""
        entities = np.unique(memberships.entity)
        rows = self.of(entities).concatenate(memberships)
        return replace(self._replace_entity_rows(entities, rows), labels=labels)

    def remove_memberships(self, memberships: Memberships) -> Concepts:
        """Return these concepts without the (entity, concept) pairs of `memberships`."""
        entities = np.unique(memberships.entity)
        rows = self.of(entities)
        is_removed = np.isin(rows.pack_keys(), memberships.pack_keys())
        return self._replace_entity_rows(entities, rows[~is_removed])

    def revise_for_facts(self, store: FactStore, new_facts: Facts) -> Concepts:
        """Return these concepts as they are once `new_facts` are added to `store`.

        If a new fact precedes an entity's first facts, the memberships that those state get their time.
        """
        has_memberships = len(self.stored) or len(self.revisions)
        if not (has_memberships and len(store)) or new_facts.time.min() >= store.get_time_range()[1]:
            return self
        new_entities = np.concatenate([new_facts.subject, new_facts.object])
        rows = self.of(np.unique(new_entities))
        entities = np.unique(rows.entity[rows.since == WITH_FIRST_FACTS])
        if not len(entities):
            return self
        first_times = find_first_times(store, entities)
        indices = np.minimum(np.searchsorted(entities, new_entities), len(entities) - 1)
        old_times = np.where(entities[indices] == new_entities, first_times[indices], np.inf)
        is_earlier = (np.tile(new_facts.time, 2) < old_times) & np.isfinite(old_times)
        if not is_earlier.any():
            return self
        preceded = np.unique(new_entities[is_earlier])
        rows = rows.select_entities(preceded)
        row_times = first_times[np.searchsorted(entities, rows.entity)]
        since = np.where(rows.since == WITH_FIRST_FACTS, row_times, rows.since)
        return self._replace_entity_rows(preceded, replace(rows, since=since))

    def slice_before(self, time: float) -> Concepts:
        """Return these concepts without the memberships whose `since` is at or after `time`."""
        later = self._dated_memberships[self._dated_memberships.since >= time]
        return self.remove_memberships(later) if len(later) else self

    def count_dated_memberships(self, cutoff_times: Array) -> Array:
        """Return for each cutoff time the number of memberships with a date that `slice_before` keeps."""
        return np.searchsorted(np.sort(self._dated_memberships.since), cutoff_times)

    def compact(self) -> Concepts:
        """Return the same memberships with no overlay."""
        return Concepts(self.labels.compact(), self.get_memberships())

    @cached_property
    def _dated_memberships(self) -> Memberships:
        memberships = self.get_memberships()
        return memberships[memberships.since > WITH_FIRST_FACTS]

    def _replace_entity_rows(self, sorted_entities: Array, rows: Memberships) -> Concepts:
        """Return these concepts with `rows` as the only memberships of `sorted_entities`."""
        revisions = _replace_rows(self.revisions, sorted_entities, rows)
        new_entities = sorted_entities[~is_in_sorted(sorted_entities, self.revised)]
        revised = insert_rows(self.revised, self.revised.searchsorted(new_entities), new_entities)
        return replace(self, revised=revised, revisions=revisions)


def find_first_times(store: FactStore, entities: Array) -> Array:
    """Return the time of the first fact of each of `entities`: infinity if it has none, or its id is -1."""
    first_times = np.full(len(entities), np.inf)
    known_indices = np.flatnonzero(entities >= 0)
    if len(store):
        indices, links = store.near(entities[known_indices], store.get_time_range()[0], most=1)
        first_times[known_indices[indices]] = links.time
    return first_times


def _replace_rows(table: Memberships, sorted_entities: Array, new_rows: Memberships) -> Memberships:
    """Return the sorted `table` with `new_rows`, in any order, as the only rows of `sorted_entities`."""
    _, replaced_rows = find_matches(table.entity, sorted_entities)
    if len(replaced_rows):
        table = Memberships(*(np.delete(column, replaced_rows) for column in table.get_columns()))
    new_rows = new_rows.deduplicate()
    if not len(table):
        return new_rows
    indices = table.entity.searchsorted(new_rows.entity)
    column_pairs = zip(table.get_columns(), new_rows.get_columns(), strict=True)
    return Memberships(*(insert_rows(column, indices, values) for column, values in column_pairs))
