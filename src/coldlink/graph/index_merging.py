"""Merging the index of a few facts into that of many, at the cost of one copy."""

import numpy as np

from coldlink.graph.binary_search import find_partition_point
from coldlink.graph.index import ENTRY, Index
from coldlink.graph.label_order import LabelRanks
from coldlink.graph.lookup import is_entry_before
from coldlink.utils.arrays import Array, insert_rows, is_in_sorted
from coldlink.utils.jit import compile_inline, compile_kernel

# The tables of an `Index`, which differ in the sort order of a row.
_BY_TIME, _BY_RELATION, _RELATION_ENTRIES = range(3)
# NumPy copies opaque elements as one block, and records field by field.
_OPAQUE_ENTRY = np.dtype((np.void, ENTRY.itemsize))


def merge_indexes(large: Index, small: Index, ranks: LabelRanks) -> Index:
    """Return the index of the union of two disjoint sets of facts, whose indexes are sorted by `ranks`."""
    entities, entity_starts, entity_ranges = _merge_rows(
        large.entities, large.entity_starts, small.entities, small.entity_starts
    )
    relations, relation_starts, relation_ranges = _merge_rows(
        large.relations, large.relation_starts, small.relations, small.relation_starts
    )

    def merge_entries(entries: Array, new_entries: Array, ranges: Array, table: int) -> Array:
        indices = np.empty(len(new_entries), np.int64)
        _find_insertion_indices(entries, new_entries, ranges, ranks, table, indices)
        merged = insert_rows(entries.view(_OPAQUE_ENTRY), indices, new_entries.view(_OPAQUE_ENTRY))
        return merged.view(entries.dtype)

    return Index(
        entities,
        entity_starts,
        merge_entries(large.by_time, small.by_time, entity_ranges, _BY_TIME),
        merge_entries(large.by_relation, small.by_relation, entity_ranges, _BY_RELATION),
        relations,
        relation_starts,
        merge_entries(large.relation_entries, small.relation_entries, relation_ranges, _RELATION_ENTRIES),
    )


def _merge_rows(
    row_ids: Array, starts: Array, new_ids: Array, new_starts: Array
) -> tuple[Array, Array, Array]:
    """Return the merged row ids and offsets, and the old range of each new entry's row: [entries, 2]."""
    rows = row_ids.searchsorted(new_ids)
    has_row = is_in_sorted(new_ids, row_ids)
    lengths = np.diff(new_starts)
    ranges = np.repeat(np.column_stack([starts[rows], starts[rows + has_row]]), lengths, axis=0)

    inserted_rows = rows[~has_row]
    merged_ids = insert_rows(row_ids, inserted_rows, new_ids[~has_row])
    merged_starts = insert_rows(starts, inserted_rows, starts[inserted_rows])
    # Each offset moves by the number of new entries in the rows before it.
    boundaries = np.concatenate([[0], merged_ids.searchsorted(new_ids) + 1, [len(merged_starts)]])
    merged_starts += np.repeat(new_starts, np.diff(boundaries))
    return merged_ids, merged_starts, ranges


@compile_inline
def _is_before_new_entry(entries: Array, index: int, key: tuple[Array, int, LabelRanks, int]) -> bool:
    new_entries, new_index, ranks, table = key
    entry, new_entry = entries[index], new_entries[new_index]
    if table == _BY_RELATION and entry.relation != new_entry.relation:
        return entry.relation < new_entry.relation
    return is_entry_before(entry, new_entry, ranks, table == _RELATION_ENTRIES)


@compile_kernel
def _find_insertion_indices(
    entries: Array, new_entries: Array, ranges: Array, ranks: LabelRanks, table: int, indices: Array
) -> None:
    for i in range(len(indices)):
        key = new_entries, i, ranks, table
        indices[i] = find_partition_point(_is_before_new_entry, entries, ranges[i, 0], ranges[i, 1], key)
