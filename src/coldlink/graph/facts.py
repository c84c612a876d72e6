"""Facts, links and queries, as columns of integer ids and times."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from coldlink.graph.relations import is_inverse, to_base_relation, to_directed_relation
from coldlink.utils.arrays import Array, Columns, mark_run_starts, sort_indices, split_into_slices

# From this many facts, four passes of `sort_indices` are faster than `np.lexsort`.
_MIN_FACTS_FOR_PACKED_SORT = 1_000
_FACTS_PER_CHUNK = 1_000_000

type Candidates = Literal["seen", "unseen", "all"]
"""The entities that may answer a query: those with a visible fact, those without one, or both."""
type Novelty = Literal["relation", "direction", "pair"]
"""The links with the query entity that exclude an answer: of the query relation, of its direction, or any."""


@dataclass(frozen=True, eq=False)
class Facts(Columns):
    """Rows of (subject, relation, object, time). The field names are part of the file format."""

    subject: Array  # int32
    relation: Array  # int32, undirected
    object: Array  # int32
    time: Array  # float64

    @classmethod
    def empty(cls) -> Facts:
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))

    def argsort(self) -> Array:
        """Return the row indices sorted by time, then relation, subject and object."""
        if len(self) < _MIN_FACTS_FOR_PACKED_SORT:
            return np.lexsort((self.object, self.subject, self.relation, self.time))
        time_ranks = np.searchsorted(np.unique(self.time), self.time)
        # Stable sorts, from the least significant key to the most significant.
        rows = sort_indices(self.object)
        for keys in (self.subject, self.relation, time_ranks):
            rows = rows[sort_indices(keys[rows])]
        return rows

    def deduplicate(self) -> Facts:
        """Return the distinct facts, in `argsort` order."""
        if len(self) >= _MIN_FACTS_FOR_PACKED_SORT and (facts := self._try_deduplicate_packed()) is not None:
            return facts
        sorted_facts = self[self.argsort()]
        return sorted_facts[mark_run_starts(*sorted_facts.get_columns())]

    def _try_deduplicate_packed(self) -> Facts | None:
        """Deduplicate by one sort of a 64-bit key for each fact, or return None if the ids do not fit one."""
        times = np.unique(self.time)
        id_columns = (self.relation, self.subject, self.object)
        id_counts = [int(ids.max()) + 1 for ids in id_columns]
        has_unknown_id = any(ids.min() < 0 for ids in id_columns)
        if has_unknown_id or math.prod([len(times), *id_counts]) > np.iinfo(np.int64).max:
            return None
        keys = np.searchsorted(times, self.time)
        for ids, id_count in zip(id_columns, id_counts, strict=True):
            keys *= id_count
            keys += ids
        keys.sort()
        keys = keys[mark_run_starts(keys)]
        relations, subjects, objects = (np.empty(len(keys), np.int32) for _ in id_columns)
        for ids, id_count in zip((objects, subjects, relations), reversed(id_counts), strict=True):
            np.divmod(keys, id_count, out=(keys, ids), casting="unsafe")
        return Facts(subjects, relations, objects, times[keys])

    def mark_incident(self, entity_mask: Array) -> Array:
        """Return a mask of the facts whose subject or object is true in `entity_mask`."""
        return entity_mask[self.subject] | entity_mask[self.object]

    def filter_rows(self, mark_rows: Callable[[Facts], Array]) -> Facts:
        """Return `self[mark_rows(self)]`, in chunks that bound the memory of an elementwise `mark_rows`."""
        chunks = (self[rows] for rows in split_into_slices(len(self), _FACTS_PER_CHUNK))
        return self[:0].concatenate(*(chunk[mark_rows(chunk)] for chunk in chunks))

    def to_links(self) -> Links:
        """Return every fact as a link from its subject, followed by every fact as a link from its object."""
        forward_relations = to_directed_relation(self.relation)
        inverse_relations = to_directed_relation(self.relation, inverse=True)
        return Links(
            np.concatenate([self.subject, self.object]),
            np.concatenate([forward_relations, inverse_relations]),
            np.concatenate([self.time, self.time]),
            np.concatenate([self.object, self.subject]),
        )


@dataclass(frozen=True, eq=False)
class Queries(Columns):
    """Rows of (entity, directed relation, ?, time). `len`, slices, masks and index arrays apply to rows."""

    entity: Array  # int32
    relation: Array  # int32, directed; negative for any relation
    time: Array  # float64
    candidates: Candidates = "seen"
    """One value for all rows. A model that scores only entities with a visible fact may ignore it."""
    allowed: Array | None = None
    """For all rows, a mask of the entities that may be answers, or None for all. The caller applies it and
    `new`. A model that lists few entities may use them to list others too, but changes no score for them."""
    new: Novelty | None = None

    def get_columns(self) -> tuple[Array, ...]:
        return self.entity, self.relation, self.time

    def __getitem__(self, rows: Array | slice) -> Self:
        columns = self.entity[rows], self.relation[rows], self.time[rows]
        return type(self)(*columns, self.candidates, self.allowed, self.new)

    def concatenate(self, *others: Self) -> Self:
        """Return these rows followed by those of `others`, with the other fields of these."""
        return replace(
            super().concatenate(*others), candidates=self.candidates, allowed=self.allowed, new=self.new
        )

    def to_links(self, other: Array) -> Links:
        """Return the links in which `other[i]` answers query i."""
        return Links(self.entity, self.relation, self.time, other)


@dataclass(frozen=True, eq=False)
class Links(Columns):
    """Facts seen from `entity`: queries together with their answer, `other`."""

    entity: Array  # int32
    relation: Array  # int32, directed
    time: Array  # float64
    other: Array  # int32

    def to_queries(self, candidates: Candidates = "seen") -> Queries:
        """Return the queries without their answers, which is all that a model may see."""
        return Queries(self.entity, self.relation, self.time, candidates)

    def to_facts(self) -> Facts:
        """Return the fact of each link, with subject and object swapped back for an inverse relation."""
        is_from_object = is_inverse(self.relation)
        subjects = np.where(is_from_object, self.other, self.entity)
        objects = np.where(is_from_object, self.entity, self.other)
        return Facts(subjects, to_base_relation(self.relation), objects, self.time)
