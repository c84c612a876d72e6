"""NumPy idioms for sorted and segmented arrays.

A *run* is a maximal sequence of equal adjacent values. *Offsets* delimit segments as in a CSR matrix:
segment i is `offsets[i]:offsets[i + 1]`.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Copying a slice in Python costs as much as `np.insert` does for this many rows.
_MIN_ROWS_PER_COPY = 500
_IDS_PER_CHUNK = 4_000_000


@dataclass(frozen=True, eq=False)
class Columns:
    """A struct of arrays: the fields have equal length, and are indexed and concatenated together."""

    def get_columns(self) -> tuple[Array, ...]:
        return tuple(vars(self).values())

    def __len__(self) -> int:
        return len(self.get_columns()[0])

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(*(column[rows] for column in self.get_columns()))

    def concatenate(self, *others: Self) -> Self:
        """Return these rows followed by those of `others`."""
        parts_by_field = zip(*(record.get_columns() for record in (self, *others)), strict=True)
        return type(self)(*map(np.concatenate, parts_by_field))


def sort_indices(keys: Array) -> Array:
    """Return the stable argsort of non-negative 32-bit `keys`.

    Sorting each key packed with its index is ten times faster than `np.argsort(kind="stable")`.
    """
    packed = keys.astype(np.int64) << 32
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= 0xFFFFFFFF
    return packed


def mark_run_starts(*columns: Array) -> Array:
    """Return a mask of the rows that differ from the previous row in any of `columns`."""
    is_start = np.zeros(len(columns[0]), bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return is_start


def find_runs(sorted_values: Array) -> tuple[Array, Array]:
    """Return the distinct values of a sorted array, and the offsets of their runs."""
    starts = np.flatnonzero(mark_run_starts(sorted_values))
    return sorted_values[starts], np.append(starts, len(sorted_values))


def compute_offsets(lengths: Array) -> Array:
    """Return the offsets of consecutive segments: `[2, 3]` gives `[0, 2, 5]`."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def compute_run_positions(sorted_values: Array) -> Array:
    """Return each element's position within its run: `[4, 4, 7]` gives `[0, 1, 0]`."""
    _, offsets = find_runs(sorted_values)
    return np.arange(len(sorted_values)) - np.repeat(offsets[:-1], np.diff(offsets))


def expand_ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Return the pairs (i, position) for every position in `range(starts[i], stops[i])`, as two arrays."""
    lengths = stops - starts
    range_indices = np.repeat(np.arange(len(starts)), lengths)
    shifts = starts - compute_offsets(lengths)[:-1]
    return range_indices, np.arange(len(range_indices)) + shifts[range_indices]


def find_matches(sorted_values: Array, keys: Array) -> tuple[Array, Array]:
    """Return the pairs (i, position) where `sorted_values[position] == keys[i]`, as two arrays."""
    return expand_ranges(sorted_values.searchsorted(keys, "left"), sorted_values.searchsorted(keys, "right"))


def is_in_sorted(keys: Array, sorted_values: Array) -> Array:
    """Return `np.isin(keys, sorted_values)`, at a tenth of its fixed cost per call."""
    return sorted_values.searchsorted(keys, "left") < sorted_values.searchsorted(keys, "right")


def insert_rows(array: Array, sorted_indices: Array, values: Array) -> Array:
    """Return `np.insert(array, sorted_indices, values)`, at the speed of a copy if the values are few."""
    if _MIN_ROWS_PER_COPY * len(values) > len(array):
        return np.insert(array, sorted_indices, values)
    result = np.empty(len(array) + len(values), array.dtype)
    for shift, (start, stop) in enumerate(pairwise([0, *sorted_indices.tolist(), len(array)])):
        result[start + shift : stop + shift] = array[start:stop]
    result[sorted_indices + np.arange(len(values))] = values
    return result


def count_ids(*columns: Array) -> Array:
    """Return `np.bincount` of all `columns`, without its copy of the whole input as int64."""
    counts = np.zeros(max((int(column.max()) + 1 for column in columns if len(column)), default=0), np.int64)
    for column in columns:
        for rows in split_into_slices(len(column), max(len(counts), _IDS_PER_CHUNK)):
            counts += np.bincount(column[rows], minlength=len(counts))
    return counts


def take_or_default(table: Array, indices: Array, default: float) -> Array:
    """Return `table[indices]`, with `default` where an index is negative or out of range."""
    in_range = (indices >= 0) & (indices < len(table))
    values = np.full(indices.shape, default, table.dtype)
    values[in_range] = table[indices[in_range]]
    return values


def split_into_slices(row_count: int, max_size: int) -> list[slice]:
    """Return consecutive slices of at most `max_size` rows that cover `range(row_count)`."""
    return [slice(start, min(start + max_size, row_count)) for start in range(0, row_count, max_size)]
