"""The facts of a view. Adding facts, masking facts and setting a cutoff all share the stored index."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from coldlink.graph.fact_set import FactSet, sum_counts
from coldlink.graph.facts import Facts, Links
from coldlink.graph.index import ENTRY, RELATION_ENTRY
from coldlink.graph.label_order import LabelOrder, build_label_ranks
from coldlink.graph.relations import to_directed_relation
from coldlink.graph.time_axis import TimeAxis
from coldlink.utils.arrays import Array, compute_offsets, take_or_default

# Numba takes 0.3 s to import, and reading a table does not need it.
lazy from coldlink.graph import lookup


@dataclass(frozen=True, eq=False)
class FactStore:
    """The visible facts: those of `stored` and `added` that are not in `hidden`, before `cutoff_time`.

    `hidden` is a subset of `stored`, and `added` is disjoint from it. A derived store shares each layer
    that it does not change, even an empty one, and so shares that layer's index.
    """

    stored: FactSet = field(default_factory=FactSet)
    added: FactSet = field(default_factory=FactSet)
    hidden: FactSet = field(default_factory=FactSet)
    cutoff_time: float = np.inf
    order: LabelOrder | None = None
    """The labels by which reads order facts with equal times. `Graph` sets it. With None, ids order them."""

    @classmethod
    def from_facts(cls, facts: Facts) -> FactStore:
        """Return a store of the distinct `facts`, which may be in any order."""
        return cls(FactSet(facts.deduplicate()))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the fields without the cached `layers`."""
        return FactStore, (self.stored, self.added, self.hidden, self.cutoff_time, self.order)

    def __len__(self) -> int:
        return self._visible_count

    @cached_property
    def _visible_count(self) -> int:
        stored, added, hidden = self._slice_layers()
        return len(stored) + len(added) - len(hidden)

    @property
    def overlay_size(self) -> int:
        """The number of added and hidden facts."""
        return len(self.added.facts) + len(self.hidden.facts)

    @cached_property
    def layers(self) -> lookup.IndexLayers:
        """This store in the form that kernels take."""
        stored, added, hidden = (
            layer.get_index(self.order) for layer in (self.stored, self.added, self.hidden)
        )
        return lookup.IndexLayers(stored, added, hidden, self.cutoff_time, build_label_ranks(self.order))

    def add_facts(self, facts: Facts) -> FactStore:
        """Return a store that also has `facts`. A hidden one becomes visible again."""
        if not len(self.stored.facts) and not self.overlay_size:
            return replace(self, stored=self.stored.add_facts(facts))
        is_stored = self.stored.contains(facts)
        added = self.added.add_facts(facts[~is_stored])
        hidden = self.hidden.remove_facts(facts[is_stored])
        return replace(self, added=added, hidden=hidden)

    def mask_facts(self, facts: Facts) -> FactStore:
        """Return a store in which `facts` are not visible."""
        is_stored = self.stored.contains(facts)
        added = self.added.remove_facts(facts[~is_stored])
        hidden = self.hidden.add_facts(facts[is_stored])
        return replace(self, added=added, hidden=hidden)

    def slice_before(self, time: float) -> FactStore:
        """Return a store of the facts strictly before `time`."""
        return replace(self, cutoff_time=min(self.cutoff_time, float(time)))

    def compact(self) -> FactStore:
        """Return a store of the visible facts alone, with no overlay and no cutoff."""
        has_only_additions = (
            len(self.added.facts) and not len(self.hidden.facts) and self.cutoff_time == np.inf
        )
        if has_only_additions and self.stored.derived.origin:
            # The saved index is merged, not built again. An index in memory would be retained too long.
            return FactStore(self.stored.add_facts(self.added.facts), order=self.order)
        if self.overlay_size or self.cutoff_time < np.inf:
            return FactStore(FactSet(self.get_visible()), order=self.order)
        return self

    def get_visible(self) -> Facts:
        """Return all visible facts, in `Facts.argsort` order."""
        return self.get_since(-np.inf)

    def get_since(self, time: float) -> Facts:
        """Return the visible facts at or after `time`, without reading the earlier ones."""
        stored, added, hidden = (facts[facts.time.searchsorted(time) :] for facts in self._slice_layers())
        return _merge_layers(stored, added, hidden)

    def filter_visible(self, mark_rows: Callable[[Facts], Array]) -> Facts:
        """Return `get_visible().filter_rows(mark_rows)`, without a copy of all visible facts."""
        return _merge_layers(*(facts.filter_rows(mark_rows) for facts in self._slice_layers()))

    def contains(self, facts: Facts) -> Array:
        """Return a mask of the `facts` that are visible."""
        is_present = (self.stored.contains(facts) & ~self.hidden.contains(facts)) | self.added.contains(facts)
        return is_present & (facts.time < self.cutoff_time)

    def count_per_step(self, axis: TimeAxis | None = None) -> tuple[Array, Array]:
        """Return the sorted steps (times, if `axis` is None) that have visible facts, and their counts."""
        steps, counts = self.stored.count_per_step(axis, self.cutoff_time)
        if self.overlay_size:
            added = self.added.count_per_step(axis, self.cutoff_time)
            hidden_steps, hidden_counts = self.hidden.count_per_step(axis, self.cutoff_time)
            steps, counts = sum_counts([(steps, counts), added, (hidden_steps, -hidden_counts)])
        return steps[counts > 0], counts[counts > 0]

    def get_time_range(self) -> tuple[float, float]:
        """Return the times of the first and the last visible fact, of which there must be at least one."""
        stored, added, hidden = (facts.time for facts in self._slice_layers())
        extremes = [added[0], added[-1]] if len(added) else []
        if len(hidden) < len(stored):
            extremes.append(_find_first_unmatched(stored, hidden))
            extremes.append(_find_first_unmatched(stored[::-1], hidden[::-1]))
        return float(min(extremes)), float(max(extremes))

    def find_latest_times(self, cutoff_times: Array) -> Array:
        """Return the time of the latest visible fact before each cutoff time, or -infinity if it has none."""
        stored, added, hidden = (facts.time for facts in self._slice_layers())
        indices = stored.searchsorted(cutoff_times) - 1
        if len(hidden):
            # Only times matter, so the hidden facts are taken to be the last ones of their time. Then this
            # many visible stored facts precede each of them.
            ends = stored.searchsorted(hidden, "right") - hidden.searchsorted(hidden, "right")
            visible_counts = indices + 1 - hidden.searchsorted(cutoff_times)
            indices = visible_counts - 1 + ends.searchsorted(visible_counts - 1, "right")
            indices[visible_counts == 0] = -1
        added_times = take_or_default(added, added.searchsorted(cutoff_times) - 1, -np.inf)
        return np.maximum(take_or_default(stored, indices, -np.inf), added_times)

    def compute_degrees(self, entity_count: int) -> Array:
        """Return the number of visible links of each entity. A self-loop counts twice."""
        if self.cutoff_time < np.inf:
            return self.count_links(np.arange(entity_count, dtype=np.int32))
        degrees = np.zeros(entity_count, np.int64)
        degrees[: len(self.stored.degrees)] = self.stored.degrees
        for layer, sign in ((self.added, 1), (self.hidden, -1)):
            if len(layer.facts):
                index = layer.get_index(self.order)
                degrees[index.entities] += sign * np.diff(index.entity_starts)
        return degrees

    def count_per_relation(self, relation_count: int) -> Array:
        """Return the number of visible facts of each undirected relation."""
        return self.count_links(lookup.ALL_ENTITIES, to_directed_relation(np.arange(relation_count)))

    def count_links(
        self, entity: Array | int, relation: Array | int | None = None, cutoff_times: Array | None = None
    ) -> Array:
        """Return each entity's number of visible links with the directed `relation`, or with any if None.

        With `cutoff_times`, only the links before each entity's own cutoff time count.
        """
        entities, relations = _to_id_arrays(entity, relation)
        counts = np.empty(len(entities), np.int64)
        lookup.count_entries_batch(self.layers, entities, relations, _to_cutoff_array(cutoff_times), counts)
        return counts

    def near(
        self,
        entity: Array,
        time: Array | float = 0.0,
        most: int | None = None,
        relation: Array | int | None = None,
        cutoff_times: Array | None = None,
    ) -> tuple[Array, Links]:
        """Return the visible links of some entities: all, or those nearest to a time.

        Args:
            entity: Entity ids, which may repeat.
            time: The reference time, for all entities or for each. It matters only with `most`.
            most: The maximum number of links for each entity, or None for all. Links on both sides of
                `time` count, and at equal distance the earlier one is preferred.
            relation: A directed relation, for all entities or for each, or None for all relations.
            cutoff_times: For each entity, the time before which its links are read, or None for all links.

        Returns:
            `(indices, links)`, of equal length: link i belongs to `entity[indices[i]]`, and `links.other`
            holds the entity at its other end. They are sorted by index, then by time, and then by label.
        """
        entities, relations = _to_id_arrays(entity, relation)
        indices, entries = self._read_entries(entities, relations, time, most, cutoff_times)
        # The copies are contiguous, unlike the fields of a record array.
        columns = (entries[name].copy() for name in ("relation", "time", "other"))
        return indices, Links(entities[indices], *columns)

    def get_relation_facts(self, relations: Array) -> tuple[Array, Facts]:
        """Return all visible facts of some undirected, non-negative `relations`.

        Returns:
            `(indices, facts)`, of equal length: fact i has the relation `relations[indices[i]]`. They are
            sorted by index, and then by time.
        """
        entities, directed_relations = _to_id_arrays(lookup.ALL_ENTITIES, to_directed_relation(relations))
        indices, buffer = self._read_entries(entities, directed_relations, time=0.0, max_count=None)
        entries = buffer.view(RELATION_ENTRY)
        subjects, objects, times = (entries[name].copy() for name in ("subject", "object", "time"))
        return indices, Facts(subjects, relations.astype(np.int32)[indices], objects, times)

    def _read_entries(
        self,
        entities: Array,
        relations: Array,
        time: Array | float,
        max_count: int | None,
        cutoff_times: Array | None = None,
    ) -> tuple[Array, Array]:
        """Return the nearest entries of each (entity, relation) pair, as (pair indices, entries)."""
        counts = self.count_links(entities, relations, cutoff_times)
        if max_count is not None:
            counts = np.minimum(counts, max_count)
        offsets = compute_offsets(counts)
        spare_capacity = counts.max(initial=0)
        entries = np.empty(offsets[-1] + spare_capacity, ENTRY)
        times = np.array(np.broadcast_to(time, len(entities)), np.float64)
        cutoffs = _to_cutoff_array(cutoff_times)
        lookup.read_nearest_batch(self.layers, entities, relations, times, cutoffs, offsets, entries)
        return np.repeat(np.arange(len(entities)), counts), entries[: offsets[-1]]

    def _slice_layers(self) -> list[Facts]:
        """Return the stored, added and hidden facts before the cutoff."""
        return [layer.slice_before(self.cutoff_time) for layer in (self.stored, self.added, self.hidden)]


def _merge_layers(stored: Facts, added: Facts, hidden: Facts) -> Facts:
    return FactSet(stored).remove_facts(hidden).add_facts(added).facts


def _to_id_arrays(entity: Array | int, relation: Array | int | None) -> tuple[Array, Array]:
    """Return entities and directed relations as int32 arrays of equal length."""
    entities, relations = np.broadcast_arrays(entity, lookup.ALL_RELATIONS if relation is None else relation)
    return np.array(entities, np.int32), np.array(relations, np.int32)


def _to_cutoff_array(cutoff_times: Array | None) -> Array:
    """Return the cutoff times of a batch as kernels take them: a float64 array, which is empty for None."""
    return np.empty(0) if cutoff_times is None else np.array(cutoff_times, np.float64)


def _find_first_unmatched(times: Array, hidden_times: Array) -> float:
    """Return the first of `times` that remains when `hidden_times`, a proper subsequence, is removed."""
    if not len(hidden_times):
        return times[0]
    is_unmatched = np.append(times[: len(hidden_times)] != hidden_times, True)
    return times[is_unmatched.argmax()]
