"""The attention of `SparseGroups` on a CPU, fused so that a group's members are read while they are cached.

`SparseGroups` defines the same result for any device, and a test compares the two.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from coldlink.models.nn.row_kernels import add_scaled_row, compute_dot_product, to_contiguous_array
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_kernel


class FusedAttention(torch.autograd.Function):
    """The attention [groups, dim] of each group over its members, which are rows of `table`.

    Group g has the members `member_ids[offsets[g]:offsets[g + 1]]`. If `queries` is None, each group's query
    is the mean of its members.
    """

    @staticmethod
    def forward(
        context: Any, queries: Tensor | None, table: Tensor, offsets: Array, member_ids: Array
    ) -> Tensor:
        outputs = np.zeros((len(offsets) - 1, table.shape[1]), np.float32)
        query_rows = np.zeros_like(outputs) if queries is None else to_contiguous_array(queries)
        weights = np.empty(len(member_ids), np.float32)
        context.uses_means = queries is None
        context.arguments = [query_rows, to_contiguous_array(table), offsets, member_ids, weights, outputs]
        _attend_to_members(context.uses_means, *context.arguments)
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        queries, table, _, _, weights, _ = context.arguments
        outputs = [np.zeros_like(queries), np.zeros_like(table)]
        arguments = [*context.arguments, to_contiguous_array(gradients[0]), np.empty_like(weights), *outputs]
        _add_attention_gradients(context.uses_means, *arguments)
        query_gradients, table_gradients = map(torch.from_numpy, outputs)
        return None if context.uses_means else query_gradients, table_gradients, None, None


@compile_kernel
def _attend_to_members(
    uses_means: bool,
    queries: Array,
    table: Array,
    offsets: Array,
    member_ids: Array,
    weights: Array,
    outputs: Array,
) -> None:
    """Fill `weights`, add the results to `outputs` and, if `uses_means`, add the means to `queries`."""
    for group in range(len(outputs)):
        start, stop = offsets[group], offsets[group + 1]
        query, output = queries[group], outputs[group]
        if uses_means:
            for pair in range(start, stop):
                add_scaled_row(query, np.float32(1 / (stop - start)), table[member_ids[pair]])
        max_logit = np.float32(-np.inf)
        for pair in range(start, stop):
            weights[pair] = compute_dot_product(query, table[member_ids[pair]])
            max_logit = max(max_logit, weights[pair])
        total = np.float32(0)
        for pair in range(start, stop):
            weights[pair] = np.exp(weights[pair] - max_logit)
            total += weights[pair]
        for pair in range(start, stop):
            weights[pair] /= total
            add_scaled_row(output, weights[pair], table[member_ids[pair]])


@compile_kernel
def _add_attention_gradients(
    uses_means: bool,
    queries: Array,
    table: Array,
    offsets: Array,
    member_ids: Array,
    weights: Array,
    outputs: Array,
    output_gradients: Array,
    logit_gradients: Array,
    query_gradients: Array,
    table_gradients: Array,
) -> None:
    for group in range(len(outputs)):
        start, stop = offsets[group], offsets[group + 1]
        query, gradient, query_gradient = queries[group], output_gradients[group], query_gradients[group]
        mean_weight_gradient = compute_dot_product(gradient, outputs[group])
        for pair in range(start, stop):
            member = table[member_ids[pair]]
            weight_gradient = compute_dot_product(gradient, member)
            logit_gradients[pair] = weights[pair] * (weight_gradient - mean_weight_gradient)
            add_scaled_row(query_gradient, logit_gradients[pair], member)
        mean_factor = np.float32(1 / (stop - start) if uses_means else 0)
        for pair in range(start, stop):
            member_gradient = table_gradients[member_ids[pair]]
            weight, logit_gradient = weights[pair], logit_gradients[pair]
            for k in range(len(member_gradient)):
                member_gradient[k] += (
                    weight * gradient[k] + logit_gradient * query[k] + mean_factor * query_gradient[k]
                )
