"""Means and attention over groups of unequal size, as sparse products, so that nothing is padded."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from coldlink.models.filt.attention_kernels import FusedAttention
from coldlink.models.nn.functional import compute_segment_softmax, to_float_tensor, to_index_tensor
from coldlink.utils.arrays import Array, compute_offsets, expand_ranges, sort_indices

# A GPU sums each bag of `embedding_bag` serially, so there a large group is summed in chunks of this size.
_GPU_CHUNK_SIZE = 128


class SparseGroups:
    """Groups of rows of a table [members, dim]: the pattern of a sparse matrix [groups, members].

    The mean or the attention of an empty group is zero.

    Args:
        group_ids: The group of each distinct (group, member) pair. Pairs are sorted by group, then member.
        member_ids: The member of each pair.
        shape: The numbers of groups and of table rows.
        device: The device of the tables.
    """

    def __init__(
        self, group_ids: Array, member_ids: Array, shape: tuple[int, int], device: torch.device
    ) -> None:
        self._group_ids = group_ids
        self._member_ids = member_ids
        self._group_count, self._member_count = shape
        self._device = device
        self._group_sizes = np.bincount(group_ids, minlength=self._group_count)
        self._offsets = compute_offsets(self._group_sizes)

    def select_groups(self, group_ids: Array) -> SparseGroups:
        """Return the groups `group_ids`, numbered from 0 in that order."""
        rows, pairs = expand_ranges(self._offsets[group_ids], self._offsets[group_ids + 1])
        return SparseGroups(rows, self._member_ids[pairs], (len(group_ids), self._member_count), self._device)

    def apply_attention(self, queries: Tensor | None, table: Tensor) -> Tensor:
        """Return each group's members, weighted by the softmax of their dot products with its query.

        `queries` and the result are [groups, dim]. If `queries` is None, they are the members' means.
        """
        if table.is_cpu:
            return FusedAttention.apply(queries, table, self._offsets, self._member_ids)
        return self.apply_unfused_attention(queries, table)

    def apply_unfused_attention(self, queries: Tensor | None, table: Tensor) -> Tensor:
        """As `apply_attention`, with sparse products that run on any device."""
        if queries is None:
            queries = _WeightedSums.apply(self._uniform_weights, table, self)
        logits = _DotProducts.apply(queries, table, self)  # [pairs]
        weights = compute_segment_softmax(logits, self._group_index, self._group_count)
        return _WeightedSums.apply(weights, table, self)

    # The next three products are each other's gradients. They are called only by the autograd functions.

    def compute_dot_products(self, group_vectors: Tensor, table: Tensor) -> Tensor:
        """Return the dot product of each pair's group vector and member: [pairs]."""
        return torch.sparse.sampled_addmm(self._csr_pattern, group_vectors, table.T, beta=0).values()

    def sum_by_group(self, weights: Tensor, table: Tensor) -> Tensor:
        """Return the sum of each group's members, times the pairs' `weights`: [groups, dim]."""
        table = table.detach().contiguous()
        weights = weights.detach()
        if self._group_sizes.max(initial=0) <= _GPU_CHUNK_SIZE:
            return _sum_bags(self._member_index, table, self._offset_index[:-1], weights)
        chunk_starts, first_chunks = self._chunks
        chunk_sums = _sum_bags(self._member_index, table, chunk_starts, weights)
        return _sum_bags(torch.arange(len(chunk_sums), device=self._device), chunk_sums, first_chunks, None)

    def sum_by_member(self, weights: Tensor, group_vectors: Tensor) -> Tensor:
        """Return the sum of each member's group vectors, times the pairs' `weights`: [members, dim]."""
        pair_order, transposed = self._transposition
        return transposed.sum_by_group(weights.index_select(0, pair_order), group_vectors)

    @cached_property
    def _group_index(self) -> Tensor:
        return to_index_tensor(self._group_ids, self._device)

    @cached_property
    def _member_index(self) -> Tensor:
        return to_index_tensor(self._member_ids, self._device)

    @cached_property
    def _offset_index(self) -> Tensor:
        return to_index_tensor(self._offsets, self._device)

    @cached_property
    def _uniform_weights(self) -> Tensor:
        return to_float_tensor(1 / self._group_sizes[self._group_ids], self._device)

    @cached_property
    def _chunks(self) -> tuple[Tensor, Tensor]:
        """The first pair of each chunk, and the first chunk of each group. No chunk spans two groups."""
        group_starts = self._offsets[:-1]
        chunk_starts = np.union1d(group_starts, np.arange(0, len(self._group_ids), _GPU_CHUNK_SIZE))
        first_chunks = np.searchsorted(chunk_starts, group_starts)
        return to_index_tensor(chunk_starts, self._device), to_index_tensor(first_chunks, self._device)

    @cached_property
    def _csr_pattern(self) -> Tensor:
        values = torch.zeros_like(self._member_index, dtype=torch.float32)
        shape = (self._group_count, self._member_count)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
            return torch.sparse_csr_tensor(
                self._offset_index, self._member_index, values, shape, check_invariants=False
            )

    @cached_property
    def _transposition(self) -> tuple[Tensor, SparseGroups]:
        """The order of the pairs by member, and the groups of the transposed matrix."""
        order = sort_indices(self._member_ids)
        shape = (self._member_count, self._group_count)
        transposed = SparseGroups(self._member_ids[order], self._group_ids[order], shape, self._device)
        return to_index_tensor(order, self._device), transposed


def _sum_bags(row_ids: Tensor, table: Tensor, bag_starts: Tensor, weights: Tensor | None) -> Tensor:
    return embedding_bag(row_ids, table, bag_starts, mode="sum", per_sample_weights=weights)


class _DotProducts(torch.autograd.Function):
    """Differentiable `SparseGroups.compute_dot_products`."""

    @staticmethod
    def forward(context: Any, group_vectors: Tensor, table: Tensor, groups: SparseGroups) -> Tensor:
        context.save_for_backward(group_vectors, table)
        context.groups = groups
        return groups.compute_dot_products(group_vectors, table)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,) = gradients
        group_vectors, table = context.saved_tensors
        return (
            context.groups.sum_by_group(gradient, table) if context.needs_input_grad[0] else None,
            context.groups.sum_by_member(gradient, group_vectors) if context.needs_input_grad[1] else None,
            None,
        )


class _WeightedSums(torch.autograd.Function):
    """Differentiable `SparseGroups.sum_by_group`."""

    @staticmethod
    def forward(context: Any, weights: Tensor, table: Tensor, groups: SparseGroups) -> Tensor:
        context.save_for_backward(weights, table)
        context.groups = groups
        return groups.sum_by_group(weights, table)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,) = gradients
        weights, table = context.saved_tensors
        return (
            context.groups.compute_dot_products(gradient, table) if context.needs_input_grad[0] else None,
            context.groups.sum_by_member(weights, gradient) if context.needs_input_grad[1] else None,
            None,
        )
