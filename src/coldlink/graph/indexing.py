"""Building an `Index` by counting sort, and locating facts among sorted ones.

Neither needs memory beyond its result.
"""

import operator

import numpy as np

from coldlink.graph.binary_search import find_partition_point
from coldlink.graph.facts import Facts
from coldlink.graph.index import ENTRY, RELATION_ENTRY, Index
from coldlink.graph.relations import to_directed_relation
from coldlink.utils.arrays import Array, compute_offsets, count_ids
from coldlink.utils.jit import compile_inline, compile_kernel, register_inline_functions
from coldlink.utils.threads import map_parallel

register_inline_functions(to_directed_relation)

type _KeyColumns = tuple[Array, Array, Array, Array]
"""The columns of facts in the order of their sort key: time, relation, subject and object."""
type _SortKey = tuple[float, int, int, int]

# Below this size, starting threads costs more than it saves.
_MIN_FACTS_FOR_THREADS = 100_000
# Ids are counted by sorting where a table up to the highest id would be this many times their number.
_SPARSE_ID_RATIO = 20


def build_index(facts: Facts) -> Index:
    """Index distinct facts that are sorted by time, relation, subject and object. Rows keep that order."""
    entities, entity_starts = _compute_row_offsets(facts.subject, facts.object)
    relations, relation_starts = _compute_row_offsets(facts.relation)
    columns = _to_key_columns(facts, copy=None)
    by_time = np.empty(2 * len(facts), ENTRY)
    by_relation = np.empty(2 * len(facts), ENTRY)
    relation_entries = np.empty(len(facts), RELATION_ENTRY)

    def fill_by_time() -> None:
        _scatter_links_by_time(columns, _create_cursors(entities, entity_starts), by_time)

    def fill_by_relation() -> None:
        _scatter_relation_entries(columns, _create_cursors(relations, relation_starts), relation_entries)
        cursors = _create_cursors(entities, entity_starts)
        _scatter_links_by_relation(relations, relation_starts, relation_entries, cursors, by_relation)

    if len(facts) > _MIN_FACTS_FOR_THREADS:
        list(map_parallel(operator.call, [fill_by_time, fill_by_relation]))
    else:
        fill_by_time()
        fill_by_relation()
    return Index(
        entities,
        entity_starts,
        by_time,
        by_relation,
        relations,
        relation_starts,
        relation_entries.view(ENTRY),
    )


def find_facts(facts: Facts, sorted_facts: Facts) -> tuple[Array, Array]:
    """Return each fact's insertion index in the distinct `sorted_facts`, and a mask of those present."""
    indices = np.zeros(len(facts), np.int64)
    is_present = np.zeros(len(facts), bool)
    # Copying `facts` makes them contiguous and writeable, so that the kernel needs no further signature.
    _search_facts(
        _to_key_columns(facts, copy=True), _to_key_columns(sorted_facts, copy=None), indices, is_present
    )
    return indices, is_present


def _to_key_columns(facts: Facts, copy: bool | None) -> _KeyColumns:
    """Return the columns with the dtypes that the kernels are compiled for. `copy` is as in `np.array`."""
    return (
        np.array(facts.time, np.float64, copy=copy),
        np.array(facts.relation, np.int32, copy=copy),
        np.array(facts.subject, np.int32, copy=copy),
        np.array(facts.object, np.int32, copy=copy),
    )


def _compute_row_offsets(*columns: Array) -> tuple[Array, Array]:
    """Return the distinct ids of `columns`, and the offsets of rows with one entry for each occurrence."""
    if _SPARSE_ID_RATIO * sum(map(len, columns)) < max(int(ids.max(initial=0)) for ids in columns):
        row_ids, row_lengths = np.unique(np.concatenate(columns), return_counts=True)
    else:
        counts = count_ids(*columns)
        row_ids = np.flatnonzero(counts)
        row_lengths = counts[row_ids]
    return row_ids.astype(np.int32), compute_offsets(row_lengths)


def _create_cursors(row_ids: Array, offsets: Array) -> Array:
    """Return a table from each row's id to the index at which its next entry is written."""
    cursors = np.empty(row_ids.max(initial=0) + 1, np.int64)
    cursors[row_ids] = offsets[:-1]
    return cursors


@compile_inline
def _append_link(entries: Array, cursors: Array, entity: int, time: float, relation: int, other: int) -> None:
    entry = entries[cursors[entity]]
    entry.time = time
    entry.relation = relation
    entry.other = other
    cursors[entity] += 1


@compile_kernel
def _scatter_links_by_time(facts: _KeyColumns, cursors: Array, entries: Array) -> None:
    """Fill `Index.by_time`. In each run of equal time and relation, forward links precede inverse ones."""
    times, relations, subjects, objects = facts
    run_start = 0
    for i in range(len(times)):
        _append_link(entries, cursors, subjects[i], times[i], to_directed_relation(relations[i]), objects[i])
        is_run_end = i + 1 == len(times) or times[i + 1] != times[i] or relations[i + 1] != relations[i]
        if is_run_end:
            inverse_relation = to_directed_relation(relations[i], True)
            for j in range(run_start, i + 1):
                _append_link(entries, cursors, objects[j], times[j], inverse_relation, subjects[j])
            run_start = i + 1


@compile_kernel
def _scatter_relation_entries(facts: _KeyColumns, cursors: Array, relation_entries: Array) -> None:
    times, relations, subjects, objects = facts
    for i in range(len(times)):
        entry = relation_entries[cursors[relations[i]]]
        entry.time = times[i]
        entry.subject = subjects[i]
        entry.object = objects[i]
        cursors[relations[i]] += 1


@compile_kernel
def _scatter_links_by_relation(
    relations: Array, relation_starts: Array, relation_entries: Array, cursors: Array, entries: Array
) -> None:
    """Fill `Index.by_relation` from the relations' rows, one directed relation at a time."""
    for row in range(len(relations)):
        facts = relation_entries[relation_starts[row] : relation_starts[row + 1]]
        forward_relation = to_directed_relation(relations[row])
        inverse_relation = to_directed_relation(relations[row], True)
        for fact in facts:
            _append_link(entries, cursors, fact.subject, fact.time, forward_relation, fact.object)
        for fact in facts:
            _append_link(entries, cursors, fact.object, fact.time, inverse_relation, fact.subject)


@compile_inline
def _get_fact_key(facts: _KeyColumns, row: int) -> _SortKey:
    times, relations, subjects, objects = facts
    return times[row], relations[row], subjects[row], objects[row]


@compile_inline
def _is_fact_before(facts: _KeyColumns, row: int, key: _SortKey) -> bool:
    return _get_fact_key(facts, row) < key


@compile_kernel
def _search_facts(facts: _KeyColumns, sorted_facts: _KeyColumns, indices: Array, is_present: Array) -> None:
    sorted_count = len(sorted_facts[0])
    for i in range(len(indices)):
        key = _get_fact_key(facts, i)
        index = find_partition_point(_is_fact_before, sorted_facts, 0, sorted_count, key)
        indices[i] = index
        is_present[i] = index < sorted_count and _get_fact_key(sorted_facts, index) == key
