"""The read-only inputs of a traversal, and the lookups in them that its stages share."""

from math import inf
from typing import NamedTuple

from coldlink.graph.lookup import ALL_RELATIONS, IndexLayers, is_entry_before, read_nearest
from coldlink.graph.relations import is_inverse
from coldlink.models.evidence.attributes import AttributeIndex
from coldlink.models.evidence.kernels.time_kernels import TimeTables
from coldlink.models.evidence.options import Limits
from coldlink.models.evidence.schema import RELATION_AFFINITY
from coldlink.models.evidence.statistics import (
    NO_RELATION_ROW,
    RARE_RELATION_ROW,
    SAME_RELATION_COLUMN,
    Statistics,
)
from coldlink.models.evidence.timeline import close_outages
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_subroutine, register_inline_functions

register_inline_functions(close_outages)


class TraversalContext(NamedTuple):
    """A view and a model's statistics, as the kernels read them."""

    layers: IndexLayers
    entity_count: int
    degrees: Array
    """[entities], for `lookup.get_degree`. Empty if the queries are too few to pay for building it."""
    attributes: AttributeIndex
    statistics: Statistics
    time_tables: TimeTables
    outages: Array
    """`Timeline.outages`."""
    limits: Limits


class Query(NamedTuple):
    entity: int
    relation: int
    """A directed relation, which is negative for any relation."""
    time: float
    relation_row: int
    """`get_relation_row` of the relation."""
    reference_time: float
    """The time around which other entities' facts are read: `time`, but no later than the horizon."""
    is_future: bool
    """Whether `time` is at or after the horizon."""
    outages: Array
    """Those of `Timeline.outages` that precede the query's cutoff."""
    has_concepts: bool
    """False if training withholds the query entity's concepts."""
    has_factors: bool
    """Whether `Statistics.factors` may be read."""
    excludes_partners: bool
    """Whether the entities that the query entity has a link with, in this direction, are not candidates."""


@compile_inline
def measure_gap(query: Query, time: float, other_time: float) -> float:
    """Return `time - other_time`, without the outages between them."""
    if len(query.outages) == 0:
        return time - other_time
    return close_outages(query.outages, time) - close_outages(query.outages, other_time)


@compile_inline
def get_relation_row(statistics: Statistics, relation: int) -> int:
    """Return the row of a directed relation in the relation tables of `statistics`."""
    if 0 <= relation < len(statistics.relation_rows):
        return statistics.relation_rows[relation]
    return (NO_RELATION_ROW if relation < 0 else RARE_RELATION_ROW) + is_inverse(relation)


@compile_inline
def get_relation_column(statistics: Statistics, relation: int, query_relation: int) -> int:
    """Return the column of `statistics.relation_affinity` for a fact's `relation`."""
    return SAME_RELATION_COLUMN if relation == query_relation else get_relation_row(statistics, relation)


@compile_inline
def get_relation_similarity(
    statistics: Statistics, relation: int, query_relation: int, query_row: int
) -> float:
    """Return the similarity of a fact's `relation` to `query_relation`, whose row is `query_row`."""
    column = get_relation_column(statistics, relation, query_relation)
    return statistics.relation_affinity[query_row, column, RELATION_AFFINITY.similarity]


@compile_subroutine
def read_facts(
    layers: IndexLayers, entity: int, relation: int, time: float, max_count: int, max_extra: int, out: Array
) -> int:
    """Write facts of `entity` to `out`, and return their count.

    First come its `max_count` facts nearest to `time`, in time order. Then come those of its `max_extra`
    nearest facts with `relation` that are not among them.
    """
    count = read_nearest(layers, entity, ALL_RELATIONS, time, -inf, max_count, out)
    if count < max_count or relation < 0 or max_extra == 0:
        return count
    first, last = out[0], out[count - 1]
    extra = out[count:]
    for index in range(read_relation_facts(layers, entity, relation, time, max_extra, extra)):
        fact = extra[index]
        if is_entry_before(fact, first, layers.ranks, False) or is_entry_before(
            last, fact, layers.ranks, False
        ):
            out[count] = fact
            count += 1
    return count


@compile_subroutine
def read_relation_facts(
    layers: IndexLayers, entity: int, relation: int, time: float, max_count: int, out: Array
) -> int:
    """Call `read_nearest` without inlining it, so that it is compiled once for all callers."""
    return read_nearest(layers, entity, relation, time, -inf, max_count, out)


@compile_subroutine
def read_facts_since(layers: IndexLayers, entity: int, time: float, max_count: int, out: Array) -> int:
    """Write the first `max_count` facts of `entity` at or after `time` to `out`, and return their count."""
    return read_nearest(layers, entity, ALL_RELATIONS, time, time, max_count, out)
