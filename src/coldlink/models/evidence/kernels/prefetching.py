"""Requests for memory that a stage is about to read. They change no result.

A stage reads a little of many rows, and would wait for each cache miss in turn. These loops over the same
rows have independent iterations, so that the processor serves many misses at once.
"""

from math import inf

from coldlink.graph.lookup import ALL_RELATIONS, find_row_range
from coldlink.graph.relations import invert_relation
from coldlink.models.evidence.kernels import simd
from coldlink.models.evidence.kernels.inputs import Query, TraversalContext
from coldlink.models.evidence.kernels.workspace import Scratch
from coldlink.models.evidence.schema import RELATION_AFFINITY
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_subroutine

_ENTRIES_PER_LINE = 4
_FLOATS_PER_LINE = 16
# The columns of the relation tables are sorted by frequency, so few facts need a later one.
_MAX_RELATION_COLUMNS = 192


@compile_inline
def prefetch_relation_affinity(context: TraversalContext, query: Query) -> None:
    """Prefetch the rows of the query relation and of its inverse."""
    table = context.statistics.relation_affinity
    row_size = table.shape[1] * len(RELATION_AFFINITY)
    for offset in range(0, min(row_size, _MAX_RELATION_COLUMNS * len(RELATION_AFFINITY)), _FLOATS_PER_LINE):
        simd.prefetch(table, query.relation_row * row_size + offset)
        simd.prefetch(table, invert_relation(query.relation_row) * row_size + offset)


@compile_inline
def prefetch_attributes(context: TraversalContext, entity: int) -> None:
    """Prefetch the stored attributes and the degree of `entity`."""
    table = context.attributes.stored
    simd.prefetch(table.attributes, table.offsets[min(entity, len(table.entities))])
    simd.prefetch(context.degrees, entity)


@compile_subroutine
def prefetch_facts(
    context: TraversalContext,
    query: Query,
    scratch: Scratch,
    entities: Array,
    pool_indices: Array,
    relation: int,
    max_count: int,
) -> None:
    """Prefetch the stored facts with `relation` of `entities[pool_indices]` that are near the query time.

    The binary searches of all rows advance by one step in each round.
    """
    index = context.layers.stored
    has_relation = relation != ALL_RELATIONS
    entries = index.by_relation if has_relation else index.by_time
    reads_row_ends = query.is_future and context.layers.cutoff_time == inf and not has_relation
    starts, sizes = scratch.search_starts, scratch.search_sizes
    for row in range(len(pool_indices)):
        start, stop = find_row_range(index.entities, index.entity_starts, entities[pool_indices[row]])
        starts[row], sizes[row] = (stop, 0) if reads_row_ends else (start, stop - start)
    is_searching = not reads_row_ends
    while is_searching:
        is_searching = False
        for row in range(len(pool_indices)):
            if sizes[row] > _ENTRIES_PER_LINE:
                is_searching = True
                half = sizes[row] >> 1
                entry = entries[starts[row] + half]
                relation_difference = (entry.relation - relation) * has_relation
                is_before = relation_difference - (entry.time < query.reference_time) < 0
                starts[row] += half * is_before
                sizes[row] -= half
    later_count = _ENTRIES_PER_LINE if query.is_future else max_count // 2
    for start in starts[: len(pool_indices)]:
        for position in range(start + later_count - max_count, start + later_count, _ENTRIES_PER_LINE):
            simd.prefetch(entries, position)
