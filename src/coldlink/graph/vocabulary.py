"""Text labels and their integer ids."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from coldlink.graph.derived import DerivedData
from coldlink.graph.encoded_text import get_dictionary, is_encoded
from coldlink.graph.label_segments import LabelSegment, build_segment
from coldlink.utils.arrays import Array, count_ids, split_into_slices
from coldlink.utils.threads import map_parallel

# Up to this many labels, or this fraction of the vocabulary, lookups are faster than a join.
_SMALL_BATCH_SIZE = 2_000
_SMALL_BATCH_FRACTION = 0.05
_ROWS_PER_TASK = 500_000
_MAX_SEGMENTS = 3
# A tombstone is this prefix, which is stripped from every label that is read, followed by the label's id.
# The id is spelled in punctuation, so that a tombstone has no name token.
_TOMBSTONE_PREFIX = "\0"
_TOMBSTONE_DIGITS = frozendict(str.maketrans("0123456789", "!#$%&()*+-"))


class _AddedOrder(NamedTuple):
    """The sort order of all added labels, in arrays that are indexed by id minus the stored count."""

    stored_counts: Array
    """The number of stored labels that sort before each."""
    added_counts: Array
    """The number of added labels that sort before each."""


class Vocabulary:
    """An immutable list of distinct labels. A label's id is its index, also in every extension.

    The labels are in up to three `segments`: the `stored` ones, those that earlier updates added, and the
    latest ones. A small extension shares all but the last, so its cost does not depend on their size.
    """

    def __init__(self, stored: pl.Series | LabelSegment, *added: LabelSegment) -> None:
        self.segments = (stored if isinstance(stored, LabelSegment) else build_segment(stored), *added)
        self.cache: dict[object, Any] = {}
        """Data that other layers derive from these labels, such as token indexes. It is not pickled."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, self.segments

    @property
    def stored_cache(self) -> dict[object, Any]:
        """As `cache`, for data derived from `stored`. Every vocabulary that extends this one shares it."""
        return self.segments[0].cache

    @property
    def derived(self) -> DerivedData:
        """As `stored_cache`, for data that a model file may store."""
        return self.segments[0].derived

    @classmethod
    def empty(cls) -> Vocabulary:
        return cls(pl.Series(dtype=pl.String))

    @classmethod
    def from_series(cls, column: pl.Series) -> tuple[Vocabulary, Array]:
        """Return the distinct labels of `column` in sorted order, and the id of each row.

        Matching rows by hash is three times faster than by text. After a collision, they are matched by text.
        """
        if not len(column):
            return cls.empty(), np.empty(0, np.int32)
        if is_encoded(column):
            return cls._from_codes(get_dictionary(column), column.to_physical().to_numpy())
        row_slices = split_into_slices(len(column), _ROWS_PER_TASK)
        row_hashes = pl.concat(map_parallel(lambda rows: column[rows].hash(), row_slices))
        vocabulary = cls(column.gather(row_hashes.arg_unique()).sort())
        label_ids = np.arange(len(vocabulary), dtype=np.int32)
        row_ids = row_hashes.replace_strict(vocabulary.stored.hash(), label_ids, return_dtype=pl.Int32)

        def is_collision_free(rows: slice) -> bool:
            return vocabulary.stored.gather(row_ids[rows]).equals(column[rows])

        if all(map_parallel(is_collision_free, row_slices)):
            return vocabulary, row_ids.to_numpy(writable=True)
        vocabulary = cls(column.unique().sort())
        return vocabulary, vocabulary.get_ids(column)

    @classmethod
    def _from_codes(cls, dictionary: pl.Series, codes: Array) -> tuple[Vocabulary, Array]:
        used_codes = np.flatnonzero(count_ids(codes))
        labels = dictionary.gather(used_codes)
        order = labels.arg_sort().to_numpy()
        ids_by_code = np.empty(len(dictionary), np.int32)
        ids_by_code[used_codes[order]] = np.arange(len(order))
        return cls(labels.gather(order)), ids_by_code[codes]

    def __len__(self) -> int:
        return self.segments[-1].stop_id

    def __getitem__(self, label_id: int) -> str:
        return self.text[int(label_id)]

    @property
    def stored(self) -> pl.Series:
        """The leading labels, which are the same object in every small extension."""
        return self.segments[0].text

    @cached_property
    def text(self) -> pl.Series:
        """All labels, indexed by id."""
        if len(self.segments) == 1:
            return self.stored
        return pl.concat([segment.text for segment in self.segments], rechunk=False)

    def get_ids(self, labels: pl.Series | Iterable[str]) -> Array:
        """Return the id of each label as int32, or -1 for an unknown one."""
        if isinstance(labels, pl.Series) and is_encoded(labels):
            return self.get_ids(get_dictionary(labels))[labels.to_physical().to_numpy()]
        if isinstance(labels, pl.Series) and len(labels) > self._small_batch_limit:
            return self._join_ids(labels)
        label_list = labels.to_list() if isinstance(labels, pl.Series) else list(labels)
        ids = self.segments[0].find_ids(label_list)
        for segment in self.segments[1:]:
            ids = list(map(max, ids, segment.find_ids(label_list), strict=True))
        return np.array(ids, np.int32)

    def add_labels(self, *columns: pl.Series) -> Vocabulary:
        """Return this vocabulary extended by the new labels of `columns`, numbered in sorted order."""
        if sum(map(len, columns)) > self._small_batch_limit:
            distinct = pl.concat([column.unique() for column in columns]).unique()
            unknown = distinct.filter(self.get_ids(distinct) < 0).sort().rename("label")
            if len(unknown) + len(self) - len(self.stored) > self._small_batch_limit:
                return Vocabulary(pl.concat([self.text, unknown]))
            return self.append_labels(unknown.to_list())
        labels = list({label for column in columns for label in column.to_list()})
        return self.append_labels(sorted(compress(labels, self.get_ids(labels) < 0)))

    def append_labels(self, new_labels: list[str]) -> Vocabulary:
        """Return this vocabulary extended by distinct `new_labels`, which it must lack, in their order."""
        if not new_labels:
            return self
        segments = list(self.segments)
        if len(segments) == _MAX_SEGMENTS:
            new_labels = segments.pop().text.to_list() + new_labels
        text = pl.Series("label", new_labels, pl.String)
        return Vocabulary(segments[0], *segments[1:], build_segment(text, segments[-1].stop_id))

    def merge_added(self) -> Vocabulary:
        """Return the same labels with all added ones in one segment, which extensions then share."""
        if len(self.segments) < _MAX_SEGMENTS:
            return self
        return Vocabulary(self.segments[0], build_segment(self.text[len(self.stored) :], len(self.stored)))

    def derive_parts[T](self, key: object, derive: Callable[[pl.Series, int], T]) -> list[T]:
        """Return `derive(labels, first id)` of each segment, which caches the result under `key`."""
        for segment in self.segments:
            if key not in segment.cache:
                segment.cache[key] = derive(segment.text, segment.first_id)
        return [segment.cache[key] for segment in self.segments]

    def derive_records[R](
        self, name: str, record_type: type[R], derive: Callable[[pl.Series, int], R]
    ) -> list[R]:
        """As `derive_parts`, for a record of `DerivedData`, which a model file may store."""
        return [
            segment.derived.get_record(name, record_type, partial(derive, segment.text, segment.first_id))
            for segment in self.segments
        ]

    def erase_labels(self, label_ids: Array) -> Vocabulary:
        """Return a copy in which each of `label_ids` has a *tombstone*: a label that no input equals."""
        if not len(label_ids):
            return self
        labels = self.text.to_list()
        for label_id in label_ids:
            labels[label_id] = _TOMBSTONE_PREFIX + str(label_id).translate(_TOMBSTONE_DIGITS)
        return Vocabulary(pl.Series(labels, dtype=pl.String))

    @cached_property
    def is_erased(self) -> Array:
        """A mask of the ids whose label is a tombstone."""
        return self.text.str.starts_with(_TOMBSTONE_PREFIX).to_numpy()

    def compact(self) -> Vocabulary:
        """Return the same labels, all of them stored."""
        return Vocabulary(self.text) if len(self.segments) > 1 else self

    @cached_property
    def sort_ranks(self) -> Array:
        """For each id, a number that sorts as its label does."""
        return np.concatenate(self.sort_rank_parts)

    @cached_property
    def sort_rank_parts(self) -> tuple[Array, Array]:
        """The `sort_ranks` of the stored labels, which every extension shares, and of the added ones."""
        # An added label gets a fractional rank, between those of its stored neighbours.
        stored_counts, added_counts = self._added_order
        return self.segments[0].sort_order.ranks, stored_counts + (added_counts + 1) / (len(added_counts) + 1)

    def has_sorted_ids(self, label_ids: Array) -> bool:
        """Return true only if `label_ids` sort as their labels do, as those of a graph that was just read."""
        sorted_count = self.segments[0].sorted_count
        return sorted_count == len(self) or bool(label_ids.max(initial=-1) < sorted_count)

    def get_sort_keys(self, label_ids: Array) -> Array:
        """Return non-negative int32 keys that sort as the labels of `label_ids` do."""
        if self.has_sorted_ids(label_ids):
            return label_ids
        if len(label_ids) > len(self):
            return self.get_sort_keys(np.arange(len(self), dtype=np.int32))[label_ids]
        stored_ranks = self.segments[0].sort_order.ranks
        if len(self.segments) == 1:
            return stored_ranks[label_ids].astype(np.int32)
        # A key is the label's position among all labels, counted from 1.
        stored_counts, added_counts = self._added_order
        keys = (stored_counts + added_counts + 1).take(label_ids - len(stored_ranks), mode="clip")
        is_stored = label_ids < len(stored_ranks)
        ranks = stored_ranks[label_ids[is_stored]].astype(np.int64)
        keys[is_stored] = ranks + np.sort(stored_counts).searchsorted(ranks)
        return keys.astype(np.int32)

    @cached_property
    def _added_order(self) -> _AddedOrder:
        stored, *added = self.segments
        if not added:
            return _AddedOrder(np.empty(0, np.int64), np.empty(0, np.int64))
        key = __name__, "stored_counts"
        for segment in added:
            if key not in segment.cache:
                segment.cache[key] = stored.count_preceding(segment.text.to_list())
        counts = [segment.sort_order.ranks.astype(np.int64) - 1 for segment in added]
        if len(added) == 2:
            positions = added[0].count_preceding(added[1].text.to_list())
            counts = [counts[0] + np.sort(positions).searchsorted(counts[0], "right"), counts[1] + positions]
        return _AddedOrder(np.concatenate([segment.cache[key] for segment in added]), np.concatenate(counts))

    @property
    def _small_batch_limit(self) -> float:
        return max(_SMALL_BATCH_SIZE, _SMALL_BATCH_FRACTION * len(self))

    def _join_ids(self, labels: pl.Series) -> Array:
        id_table = self.text.to_frame().with_row_index("id")
        joined = labels.to_frame("label").join(id_table, on="label", how="left", maintain_order="left")
        return joined["id"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
