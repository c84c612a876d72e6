"""Consecutive labels of a vocabulary, with the lookup tables that all its extensions share."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from coldlink.graph.derived import DerivedData
from coldlink.utils.arrays import Array

# More labels than this are searched in sorted order: a dictionary takes 0.5 s and 150 MB for each million.
_MAX_DICTIONARY_LABELS = 50_000
# Up to this many labels, a binary search in Python is faster than a polars expression.
_MAX_LOOP_LABELS = 12


class SortOrder(NamedTuple):
    indices: Array
    """The indices of the labels in sorted order: int32."""
    ranks: Array
    """For each label, its position in that order, counted from 1: float64."""


class LabelSegment(ABC):
    """The labels with the ids from `first_id` on. A segment always follows the same earlier segments."""

    def __init__(self, text: pl.Series, first_id: int) -> None:
        self.text = text.rename("label").rechunk()
        self.first_id = first_id
        self.stop_id = first_id + len(text)
        self.derived = DerivedData()
        self.cache: dict[object, Any] = {}
        """Data that is derived from these labels and the earlier ones, and is neither pickled nor saved."""

    def __reduce__(self) -> tuple[Any, ...]:
        return build_segment, (self.text, self.first_id)

    def __len__(self) -> int:
        return self.stop_id - self.first_id

    @cached_property
    def sort_order(self) -> SortOrder:
        def compute_order() -> SortOrder:
            indices = self._argsort_labels()
            ranks = np.empty(len(indices))
            ranks[indices] = np.arange(1, len(indices) + 1)
            return SortOrder(indices, ranks)

        return self.derived.get_record("sort_order", SortOrder, compute_order)

    @cached_property
    def sorted_count(self) -> int:
        """The number of leading labels that are in sorted order."""
        ranks = self.sort_order.ranks
        is_descent = ranks[1:] < ranks[:-1]
        return int(is_descent.argmax()) + 1 if is_descent.any() else len(self)

    @abstractmethod
    def find_ids(self, labels: list[str]) -> list[int]:
        """Return the id of each label, or -1 for None and for a label that this segment lacks."""

    @abstractmethod
    def count_preceding(self, labels: list[str]) -> Array:
        """Return for each label the number of this segment's labels that sort before it."""

    @abstractmethod
    def _argsort_labels(self) -> Array: ...


def build_segment(text: pl.Series, first_id: int = 0) -> LabelSegment:
    segment_type = _DictionarySegment if len(text) <= _MAX_DICTIONARY_LABELS else _SearchedSegment
    return segment_type(text, first_id)


class _DictionarySegment(LabelSegment):
    def find_ids(self, labels: list[str]) -> list[int]:
        ids = self._ids
        return [ids.get(label, -1) for label in labels]

    def count_preceding(self, labels: list[str]) -> Array:
        return np.array([bisect_left(self._sorted_labels, label) for label in labels], np.int64)

    def _argsort_labels(self) -> Array:
        return np.array(self.find_ids(self._sorted_labels), np.int32) - np.int32(self.first_id)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {label: label_id for label_id, label in enumerate(self.text.to_list(), self.first_id)}

    @cached_property
    def _sorted_labels(self) -> list[str]:
        return sorted(self._ids)


class _SearchedSegment(LabelSegment):
    def find_ids(self, labels: list[str]) -> list[int]:
        positions = self.count_preceding([label or "" for label in labels]).clip(max=len(self) - 1)
        ids = (self.sort_order.indices[positions] + self.first_id).tolist()
        if len(labels) <= _MAX_LOOP_LABELS:
            candidates = list(map(self._sorted_text.item, positions.tolist()))
        else:
            candidates = self._sorted_text.gather(positions).to_list()
        return [i if label == other else -1 for i, label, other in zip(ids, labels, candidates, strict=True)]

    def count_preceding(self, labels: list[str]) -> Array:
        text = self._sorted_text
        if len(labels) <= _MAX_LOOP_LABELS:
            return np.array([bisect_left(range(len(self)), x, key=text.item) for x in labels], np.int64)
        return text.search_sorted(pl.Series(labels, dtype=pl.String), "left").to_numpy().astype(np.int64)

    def _argsort_labels(self) -> Array:
        if self.text.is_sorted():
            return np.arange(len(self), dtype=np.int32)
        return self.text.arg_sort().to_numpy().astype(np.int32)

    @cached_property
    def _sorted_text(self) -> pl.Series:
        return self.text if self.sorted_count == len(self) else self.text.gather(self.sort_order.indices)
