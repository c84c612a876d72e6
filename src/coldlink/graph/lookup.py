"""Compiled reads of a view's visible facts, across its stored, added and hidden layers.

Every read returns exactly what it would on a fresh index of the visible facts, in the same order. A query's
scores therefore do not depend on how its facts were added. Ranges are half-open: `entries[start:stop]`.
"""

from math import inf
from typing import Any, NamedTuple

from coldlink.graph.binary_search import find_partition_point
from coldlink.graph.index import Index
from coldlink.graph.label_order import LabelRanks
from coldlink.graph.relations import invert_relation, is_inverse, to_base_relation, to_directed_relation
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_kernel, compile_subroutine, register_inline_functions

register_inline_functions(invert_relation, is_inverse, to_base_relation, to_directed_relation)

ALL_RELATIONS = -9
"""In place of a directed relation: selects an entity's whole row."""
ALL_ENTITIES = -9
"""In place of an entity: selects a relation's whole row, whose records are `RELATION_ENTRY`."""


class IndexLayers(NamedTuple):
    """A view in the form that kernels take. `hidden` is a subset of `stored`; `added` is disjoint from it."""

    stored: Index
    added: Index
    hidden: Index
    cutoff_time: float
    ranks: LabelRanks


@compile_inline
def get_entity_rank(ranks: LabelRanks, entity: int) -> float:
    """Return a number that sorts as the label of `entity` does, or its id if `ranks` is empty."""
    if entity < len(ranks.stored_entities):
        return ranks.stored_entities[entity]
    return _get_rank(ranks.added_entities, entity - len(ranks.stored_entities))


@compile_inline
def _get_rank(ranks: Array, index: int) -> float:
    return ranks[index] if index < len(ranks) else float(index)


@compile_inline
def is_entry_before(entry: Any, other: Any, ranks: LabelRanks, is_relation_row: bool) -> bool:
    """Return whether `entry` precedes `other` in the sort order of every range that is read.

    If `is_relation_row`, both are `RELATION_ENTRY` records, whose subject is in the field `relation`.
    """
    if entry.time != other.time:
        return entry.time < other.time
    if entry.relation == other.relation:
        return get_entity_rank(ranks, entry.other) < get_entity_rank(ranks, other.other)
    if is_relation_row:
        return get_entity_rank(ranks, entry.relation) < get_entity_rank(ranks, other.relation)
    rank = _get_rank(ranks.relations, to_base_relation(entry.relation))
    other_rank = _get_rank(ranks.relations, to_base_relation(other.relation))
    return rank < other_rank or (rank == other_rank and entry.relation < other.relation)


@compile_inline
def _is_same_entry(entry: Any, other: Any) -> bool:
    return (entry.time, entry.relation, entry.other) == (other.time, other.relation, other.other)


@compile_inline
def _is_id_before(row_ids: Array, index: int, row_id: int) -> bool:
    return row_ids[index] < row_id


@compile_inline
def _is_time_before(entries: Array, index: int, time: float) -> bool:
    return entries[index].time < time


@compile_inline
def _is_relation_before(entries: Array, index: int, relation: int) -> bool:
    return entries[index].relation < relation


@compile_inline
def _is_before_key(entries: Array, index: int, key: tuple[Any, LabelRanks, bool]) -> bool:
    entry, ranks, is_relation_row = key
    return is_entry_before(entries[index], entry, ranks, is_relation_row)


@compile_inline
def _is_window_too_early(entries: Array, start: int, time_and_size: tuple[float, int]) -> bool:
    """Return whether the entry after the window from `start` is nearer to the time than its first entry."""
    time, size = time_and_size
    return time - entries[start].time > entries[start + size].time - time


@compile_inline
def find_row(row_ids: Array, row_id: int) -> int:
    """Return the index of `row_id` in the sorted, distinct, non-negative `row_ids`, or -1 if it is absent."""
    row_count = len(row_ids)
    if row_count == 0:
        return -1
    if 0 <= row_id < row_count and row_ids[row_id] == row_id:
        return row_id
    # A row's index is below its id by at most the number of ids that have no row.
    absent_count = row_ids[row_count - 1] + 1 - row_count
    low = max(row_id - absent_count, 0)
    high = min(row_id, row_count)
    row = find_partition_point(_is_id_before, row_ids, low, high, row_id)
    return row if row < row_count and row_ids[row] == row_id else -1


@compile_inline
def find_row_range(row_ids: Array, offsets: Array, row_id: int) -> tuple[int, int]:
    """Return the range of the row of `row_id`, which is empty if it has none."""
    row = find_row(row_ids, row_id)
    if row < 0:
        return 0, 0
    return offsets[row], offsets[row + 1]


@compile_inline
def _find_time(entries: Array, start: int, stop: int, time: float) -> int:
    """Return the index of the range's first entry at or after `time`, or `stop`."""
    if start == stop or entries[stop - 1].time < time:
        return stop
    return find_partition_point(_is_time_before, entries, start, stop, time)


@compile_inline
def _find_entries(index: Index, entity: int, relation: int, cutoff_time: float) -> tuple[Array, int, int]:
    """Return the table and range of one layer's entries for `entity` and `relation`, in time order."""
    if entity == ALL_ENTITIES:
        entries = index.relation_entries
        start, stop = find_row_range(index.relations, index.relation_starts, to_base_relation(relation))
    else:
        entries = index.by_time
        start, stop = find_row_range(index.entities, index.entity_starts, entity)
        if relation != ALL_RELATIONS:
            entries = index.by_relation
            start = find_partition_point(_is_relation_before, entries, start, stop, relation)
            stop = find_partition_point(_is_relation_before, entries, start, stop, relation + 1)
    if cutoff_time != inf:
        stop = _find_time(entries, start, stop, cutoff_time)
    return entries, start, stop


@compile_inline
def _find_entries_since(
    index: Index, entity: int, relation: int, min_time: float, cutoff_time: float
) -> tuple[Array, int, int]:
    """Return the part of the range of `_find_entries` that is at or after `min_time`."""
    entries, start, stop = _find_entries(index, entity, relation, cutoff_time)
    if min_time != -inf:
        start = _find_time(entries, start, stop, min_time)
    return entries, start, stop


@compile_inline
def _find_window(entries: Array, start: int, stop: int, time: float, size: int) -> tuple[int, int]:
    """Return the subrange of the `size` entries nearest to `time`. At equal distance the earlier one wins."""
    if stop - start <= size:
        return start, stop
    pivot = _find_time(entries, start, stop, time)
    low = max(start, pivot - size)
    high = min(stop - size, pivot)
    window_start = find_partition_point(_is_window_too_early, entries, low, high, (time, size))
    return window_start, window_start + size


@compile_inline
def _has_overlay(layers: IndexLayers) -> bool:
    return len(layers.added.entities) + len(layers.hidden.entities) > 0


@compile_inline
def count_entries(layers: IndexLayers, entity: int, relation: int) -> int:
    """Return the number of visible entries of `entity` with the directed `relation`."""
    _, start, stop = _find_entries(layers.stored, entity, relation, layers.cutoff_time)
    overlay_count = _count_overlay_entries(layers, entity, relation) if _has_overlay(layers) else 0
    return stop - start + overlay_count


@compile_subroutine
def _count_overlay_entries(layers: IndexLayers, entity: int, relation: int) -> int:
    """Return the number of added entries minus the number of hidden ones."""
    _, added_start, added_stop = _find_entries(layers.added, entity, relation, layers.cutoff_time)
    _, hidden_start, hidden_stop = _find_entries(layers.hidden, entity, relation, layers.cutoff_time)
    return (added_stop - added_start) - (hidden_stop - hidden_start)


@compile_inline
def get_degree(degrees: Array, layers: IndexLayers, entity: int) -> int:
    """Return `degrees[entity]`, or count the entity's visible links if `degrees` is empty."""
    return degrees[entity] if len(degrees) else _count_entity_entries(layers, entity)


@compile_subroutine
def _count_entity_entries(layers: IndexLayers, entity: int) -> int:
    """Count in a subroutine, so that the search is not inlined into every caller of `get_degree`."""
    return count_entries(layers, entity, ALL_RELATIONS)


@compile_inline
def read_nearest(
    layers: IndexLayers, entity: int, relation: int, time: float, min_time: float, size: int, out: Array
) -> int:
    """Write the `size` visible entries nearest to `time` to `out`, in time order, and return their count.

    Entries before `min_time` are skipped. `out` needs a capacity of `2 * size`. The cost depends on `size`,
    and hardly on the length of the row.
    """
    if _has_overlay(layers):
        return _read_nearest_with_overlay(layers, entity, relation, time, min_time, size, out)
    entries, start, stop = _find_entries_since(layers.stored, entity, relation, min_time, layers.cutoff_time)
    start, stop = _find_window(entries, start, stop, time, size)
    return _copy_entries(entries, start, stop, out)


@compile_inline
def _copy_entries(entries: Array, start: int, stop: int, out: Array) -> int:
    source = entries[start:stop]
    for i in range(len(source)):
        out[i] = source[i]
    return len(source)


@compile_subroutine
def _read_nearest_with_overlay(
    layers: IndexLayers, entity: int, relation: int, time: float, min_time: float, size: int, out: Array
) -> int:
    """Merge the nearest stored and added entries, skip the hidden ones, and keep the nearest `size`."""
    ranks = layers.ranks
    is_relation_row = entity == ALL_ENTITIES
    cutoff_time = layers.cutoff_time
    stored, row_start, row_stop = _find_entries_since(layers.stored, entity, relation, min_time, cutoff_time)
    added, added_index, added_stop = _find_entries_since(
        layers.added, entity, relation, min_time, cutoff_time
    )
    hidden, hidden_row_start, hidden_row_stop = _find_entries_since(
        layers.hidden, entity, relation, min_time, cutoff_time
    )
    added_index, added_stop = _find_window(added, added_index, added_stop, time, size)
    stored_index, stored_stop = _find_window(stored, row_start, row_stop, time, size)

    # Widen the stored window until `size` of its entries are not hidden, or it is the whole row.
    hidden_index = hidden_stop = hidden_row_start
    while hidden_row_start < hidden_row_stop and size > 0:
        first_key = stored[stored_index], ranks, is_relation_row
        hidden_index = find_partition_point(
            _is_before_key, hidden, hidden_row_start, hidden_row_stop, first_key
        )
        hidden_stop = hidden_row_stop
        if stored_stop < row_stop:
            stop_key = stored[stored_stop], ranks, is_relation_row
            hidden_stop = find_partition_point(
                _is_before_key, hidden, hidden_index, hidden_row_stop, stop_key
            )
        required_size = size + hidden_stop - hidden_index
        if stored_stop - stored_index >= min(required_size, row_stop - row_start):
            break
        stored_index, stored_stop = _find_window(stored, row_start, row_stop, time, required_size)
    if added_index == added_stop and hidden_index == hidden_stop:
        return _copy_entries(stored, stored_index, stored_stop, out)

    # Keep the three branches flat: nesting the last two measured 20% slower on long rows.
    count = 0
    while stored_index < stored_stop or added_index < added_stop:
        if stored_index == stored_stop or (
            added_index < added_stop
            and is_entry_before(added[added_index], stored[stored_index], ranks, is_relation_row)
        ):
            out[count] = added[added_index]
            count += 1
            added_index += 1
        elif hidden_index < hidden_stop and _is_same_entry(hidden[hidden_index], stored[stored_index]):
            hidden_index += 1
            stored_index += 1
        else:
            out[count] = stored[stored_index]
            count += 1
            stored_index += 1
    start, stop = _find_window(out, 0, count, time, size)
    return _copy_entries(out, start, stop, out)


@compile_inline
def apply_cutoff(layers: IndexLayers, cutoff_times: Array, index: int) -> IndexLayers:
    """Return `layers` without the facts at or after `cutoff_times[index]`. An empty array has no effect."""
    cutoff_time = min(layers.cutoff_time, cutoff_times[index]) if len(cutoff_times) else layers.cutoff_time
    return IndexLayers(layers.stored, layers.added, layers.hidden, cutoff_time, layers.ranks)


@compile_kernel
def count_entries_batch(
    layers: IndexLayers, entities: Array, relations: Array, cutoff_times: Array, counts: Array
) -> None:
    """Fill `counts[i]` with the number of visible entries of `entities[i]` and `relations[i]`."""
    for i in range(len(counts)):
        counts[i] = count_entries(apply_cutoff(layers, cutoff_times, i), entities[i], relations[i])


@compile_kernel
def read_nearest_batch(
    layers: IndexLayers,
    entities: Array,
    relations: Array,
    times: Array,
    cutoff_times: Array,
    offsets: Array,
    out: Array,
) -> None:
    """Fill `out[offsets[i]:offsets[i + 1]]` with the entries nearest to `times[i]`.

    Each read may overwrite as many entries again after its segment, so `out` needs that spare capacity.
    """
    for i in range(len(entities)):
        size = offsets[i + 1] - offsets[i]
        past_layers = apply_cutoff(layers, cutoff_times, i)
        read_nearest(past_layers, entities[i], relations[i], times[i], -inf, size, out[offsets[i] :])
