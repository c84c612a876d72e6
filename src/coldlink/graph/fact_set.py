"""An immutable sorted set of facts: one layer of a `FactStore`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from coldlink.graph.derived import DerivedData
from coldlink.graph.facts import Facts
from coldlink.graph.index import Index
from coldlink.graph.label_order import LabelOrder, build_label_ranks
from coldlink.graph.time_axis import TimeAxis
from coldlink.utils.arrays import Array, compute_offsets, count_ids, find_runs, insert_rows, split_into_slices

# Numba takes 0.3 s to import, and reading a table does not need it.
lazy from coldlink.graph import index_merging, indexing

# The index of a union is merged from those of its parts if the first has this many facts, and this many
# times those of the second. Otherwise building it is as fast.
_MIN_FACTS_TO_MERGE = 2_000
_MIN_RATIO_TO_MERGE = 16
_FACTS_PER_CHUNK = 4_000_000


class _StepRuns(NamedTuple):
    steps: Array
    """The distinct steps."""
    offsets: Array
    """[steps + 1]: the offsets of their facts."""


class _Degrees(NamedTuple):
    counts: Array


@dataclass(eq=False)
class FactSet:
    """Distinct facts in `Facts.argsort` order. The index is built on first use, and shared by all views."""

    facts: Facts = field(default_factory=Facts.empty)
    derived: DerivedData = field(default_factory=DerivedData, repr=False)
    parts: tuple[FactSet, FactSet] | None = field(default=None, repr=False)
    """A large and a small disjoint set of which this is the union, or None. They only save computation."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the facts alone. The index is four times their size, and faster to build than to send."""
        return FactSet, (self.facts,)

    def get_index(self, order: LabelOrder | None) -> Index:
        """Return the index, sorted by label or else by id. All orders must agree on the ids of this set."""

        def build_index() -> Index:
            if parts := self.parts:
                large, small = (part.get_index(order) for part in parts)
                return index_merging.merge_indexes(large, small, build_label_ranks(order))
            if not len(self.facts):
                return Index.empty()
            return indexing.build_index(self.facts if order is None else order.sort_facts(self.facts))

        return self.derived.get_record("index_by_id" if order is None else "index", Index, build_index)

    @cached_property
    def cache(self) -> dict[object, Any]:
        """Data that other layers derive from these facts. It is not pickled."""
        return {}

    @property
    def degrees(self) -> Array:
        """The number of links of each entity, up to the highest id that has one."""

        def count_links() -> _Degrees:
            return _Degrees(count_ids(self.facts.subject, self.facts.object))

        return self.derived.get_record("degrees", _Degrees, count_links).counts

    def count_per_step(self, axis: TimeAxis | None, cutoff_time: float) -> tuple[Array, Array]:
        """Return all distinct steps (times, if `axis` is None), and their fact counts before the cutoff."""
        axis = axis if axis is not None and axis.binned else None
        name = "times" if axis is None else f"steps {axis.step} {axis.zone}"
        steps, offsets = self.derived.get_record(name, _StepRuns, lambda: self._find_step_runs(axis))
        visible_count = len(self.slice_before(cutoff_time))
        return steps, np.diff(np.minimum(offsets, visible_count))

    def contains(self, facts: Facts) -> Array:
        """Return a mask of the `facts` that are in this set."""
        _, is_present = self._find_facts(facts)
        return is_present

    def add_facts(self, facts: Facts) -> FactSet:
        """Return the union with `facts`. It is a merge: the facts of this set are not sorted again."""
        if not len(facts):
            return self
        facts = facts.deduplicate()
        if not len(self.facts):
            return FactSet(facts)
        indices, is_present = self._find_facts(facts)
        if is_present.all():
            return self
        new_indices, facts = indices[~is_present], facts[~is_present]
        column_pairs = zip(self.facts.get_columns(), facts.get_columns(), strict=True)
        union = FactSet(Facts(*(insert_rows(column, new_indices, values) for column, values in column_pairs)))
        if len(self.facts) >= max(_MIN_FACTS_TO_MERGE, _MIN_RATIO_TO_MERGE * len(facts)):
            union.parts = self, FactSet(facts)
            if parts := self.parts:  # Otherwise a sequence of additions would retain every earlier set.
                parts[0].parts = None
        return union

    def remove_facts(self, facts: Facts) -> FactSet:
        """Return this set without `facts`. Those that it does not contain are ignored."""
        indices, is_present = self._find_facts(facts)
        if not is_present.any():
            return self
        is_kept = np.ones(len(self.facts), bool)
        is_kept[indices[is_present]] = False
        return FactSet(self.facts[is_kept])

    def slice_before(self, cutoff_time: float) -> Facts:
        """Return the facts strictly before `cutoff_time`, without copying them."""
        if cutoff_time == np.inf:
            return self.facts
        return self.facts[: np.searchsorted(self.facts.time, cutoff_time)]

    def _find_step_runs(self, axis: TimeAxis | None) -> _StepRuns:
        if axis is None:
            return _StepRuns(*find_runs(self.facts.time))
        if parts := self.parts:
            counted = [part.count_per_step(axis, np.inf) for part in parts]
        else:
            chunks = (self.facts.time[rows] for rows in split_into_slices(len(self.facts), _FACTS_PER_CHUNK))
            runs = (find_runs(axis.floor_to_step(times)) for times in chunks)
            counted = [(steps, np.diff(offsets)) for steps, offsets in runs]
        steps, counts = sum_counts(counted)
        return _StepRuns(steps, compute_offsets(counts))

    def _find_facts(self, facts: Facts) -> tuple[Array, Array]:
        if not len(facts) or not len(self.facts):
            return np.zeros(len(facts), np.int64), np.zeros(len(facts), bool)
        return indexing.find_facts(facts, self.facts)


def sum_counts(counted: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Return the sorted, distinct steps of several pairs (steps, counts), and the total count of each."""
    steps, indices = np.unique(np.concatenate([[], *(steps for steps, _ in counted)]), return_inverse=True)
    return steps, np.bincount(indices, np.concatenate([[], *(counts for _, counts in counted)])).astype(
        np.int64
    )
