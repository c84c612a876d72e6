"""Stage 3: sum the messages of the context entities' facts, for each shortlisted entity and context set."""

import numpy as np

from coldlink.models.evidence.kernels import simd
from coldlink.models.evidence.kernels.inputs import Query, TraversalContext, get_relation_column, measure_gap
from coldlink.models.evidence.kernels.simd import WIDTH
from coldlink.models.evidence.kernels.time_kernels import compute_gap_bin
from coldlink.models.evidence.kernels.workspace import ContextEntities, Workspace
from coldlink.models.evidence.schema import (
    CONTEXT_SET,
    FEATURE_COUNT,
    GROUP,
    RELATION_AFFINITY,
    RELATION_KERNELS,
)
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_subroutine

# Offsets in a channel table [gap bin, RELATION_KERNELS, WIDTH].
_GAP_BIN_STRIDE = len(RELATION_KERNELS) * WIDTH
_ANY_OFFSET = RELATION_KERNELS.index("any") * WIDTH
_SAME_OFFSET = RELATION_KERNELS.index("same") * WIDTH
_AFFINITY_OFFSET = RELATION_KERNELS.index(RELATION_AFFINITY._fields[0]) * WIDTH


@compile_subroutine
def aggregate_messages(
    context: TraversalContext, query: Query, workspace: Workspace, row_count: int, features: Array
) -> None:
    """Zero the first `row_count` rows of `features`, and fill their context set groups and `pair` group."""
    statistics = context.statistics
    tables = context.time_tables
    members = workspace.context_entities
    feature_rows = workspace.pool.feature_rows
    scratch = workspace.scratch
    message_sums = scratch.message_sums
    for offset in range(0, row_count * FEATURE_COUNT, WIDTH):
        simd.store(features, offset, simd.zeros())

    for member in range(members.size[0]):
        is_query_entity = member == 0
        time = query.time if is_query_entity else query.reference_time
        fact_count = _select_shortlisted_facts(members, member, feature_rows, scratch.fact_indices)
        target_count = 0
        for fact_index in scratch.fact_indices[:fact_count]:
            fact = members.facts[fact_index]
            row = feature_rows[members.target_indices[fact_index]]
            # Channel 0 counts the facts, so it is 0 until the first message to this row.
            scratch.indices[target_count] = row
            target_count += message_sums[row, 0] == 0

            gap_bin = compute_gap_bin(measure_gap(query, fact.time, time), statistics.time_unit)
            is_same = fact.relation == query.relation
            column = get_relation_column(statistics, fact.relation, query.relation)
            affinity = statistics.relation_affinity[query.relation_row, column]
            _add_message(tables.channels, gap_bin, is_same, affinity, message_sums, row * WIDTH)
            if is_query_entity:
                pair_offset = row * FEATURE_COUNT + GROUP.pair * WIDTH
                _add_message(tables.pair_channels, gap_bin, is_same, affinity, features, pair_offset)

        target_rows = scratch.indices[:target_count]
        if not is_query_entity:
            # The square root makes two entities with one fact each count more than one entity with two.
            for row in target_rows:
                simd.store(message_sums, row * WIDTH, simd.sqrt(simd.load(message_sums, row * WIDTH)))
        damping = compute_damping(members.fact_offsets, member)
        _flush_message_sums(message_sums, target_rows, members.weights[member], damping, features)


@compile_inline
def compute_damping(fact_offsets: Array, member: int) -> float:
    """Return the factor of each fact of the context entity `member`: 1 / sqrt(its number of facts read)."""
    return 1 / np.sqrt(max(fact_offsets[member + 1] - fact_offsets[member], 1))


@compile_inline
def _select_shortlisted_facts(members: ContextEntities, member: int, feature_rows: Array, out: Array) -> int:
    """Write the indices of the facts of `member` whose target has a feature row, and return their count."""
    count = 0
    for fact_index in range(members.fact_offsets[member], members.fact_offsets[member + 1]):
        out[count] = fact_index  # Unconditional, because a branch would be mispredicted.
        count += feature_rows[members.target_indices[fact_index]] >= 0
    return count


@compile_inline
def _add_message(table: Array, gap_bin: int, is_same: bool, affinity: Array, out: Array, offset: int) -> None:
    """Add one fact's message to the vector at `offset` in `out`.

    Args:
        table: A channel table of `TimeTables`.
        gap_bin: The bin of the fact's time difference.
        is_same: Whether the fact has the query relation.
        affinity: [RELATION_AFFINITY] of the fact's relation.
    """
    start = gap_bin * _GAP_BIN_STRIDE
    total = simd.load(out, offset)
    total = simd.fma_scalar(np.float32(1), simd.load(table, start + _ANY_OFFSET), total)
    total = simd.fma_scalar(np.float32(is_same), simd.load(table, start + _SAME_OFFSET), total)
    for kernel in range(len(RELATION_AFFINITY)):
        total = simd.fma_scalar(
            affinity[kernel], simd.load(table, start + _AFFINITY_OFFSET + kernel * WIDTH), total
        )
    simd.store(out, offset, total)


@compile_inline
def _flush_message_sums(
    message_sums: Array, rows: Array, set_weights: Array, damping: float, features: Array
) -> None:
    """Add one context entity's `message_sums[rows]` to the feature groups of its sets, and zero them."""
    for context_set in range(len(CONTEXT_SET)):
        weight = np.float32(set_weights[context_set] * damping)
        if weight > 0:
            for row in rows:
                offset = row * FEATURE_COUNT + (GROUP.own + context_set) * WIDTH
                message_sum = simd.load(message_sums, row * WIDTH)
                simd.store(
                    features, offset, simd.fma_scalar(weight, message_sum, simd.load(features, offset))
                )
    for row in rows:
        simd.store(message_sums, row * WIDTH, simd.zeros())
