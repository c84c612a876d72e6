"""Tensor operations that keep a fit reproducible.

Ids are NumPy arrays, and go to the device of the tensor that they index, or index tensors that are there. All
randomness comes from a NumPy generator, never from PyTorch's global one.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from coldlink.models.nn.row_kernels import ComplexProducts, GatheredRows, WeightedRowSums
from coldlink.utils.arrays import Array

# Dropout masks are drawn as 16-bit integers, which are cheaper to generate than floats.
_DROPOUT_RESOLUTION = 2**16
# CUDA may wait for the device before it copies more bytes than this from memory that is not pinned.
_MAX_UNPINNED_BYTES = 2**16


def to_float_tensor(values: Array, device: torch.device) -> Tensor:
    """Return a contiguous float32 copy of `values` on `device`."""
    return _move_to_device(np.array(values, np.float32, order="C"), device)


def to_index_tensor(ids: Array | Tensor, device: torch.device) -> Tensor:
    """Return an int64 copy of the array `ids` on `device`. An index tensor is returned unchanged."""
    if isinstance(ids, Tensor):
        return ids
    return _move_to_device(np.array(ids, np.int64), device)


def _move_to_device(array: Array, device: torch.device) -> Tensor:
    """Return `array` as a tensor on `device`, without waiting for the device's queued work."""
    tensor = torch.from_numpy(array)
    if device.type == "cpu":
        return tensor
    if array.nbytes > _MAX_UNPINNED_BYTES:
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def gather_rows(table: Tensor, ids: Array | Tensor) -> Tensor:
    """Return `table[ids]`. Indexing would sum the gradient in an order that depends on the threads."""
    index = to_index_tensor(ids.ravel(), table.device)
    if table.ndim != 2 or not table.requires_grad:
        rows = table.index_select(0, index)
    elif table.is_cpu:
        rows = GatheredRows.apply(table, index)
    else:  # The deterministic gradient of `index_select` would sum the rows of a repeated id serially.
        rows = embedding(index, table)
    return rows if ids.ndim == 1 else rows.reshape(*ids.shape, *table.shape[1:])


def replace_rows(table: Tensor, ids: Array, rows: Tensor) -> Tensor:
    """Return a differentiable copy of `table` that has `rows` at the distinct `ids`."""
    return table.index_copy(0, to_index_tensor(ids, table.device), rows)


def set_rows(table: Tensor, ids: Array, rows: Tensor) -> None:
    """Write `rows` to the distinct `ids` of `table`, in place."""
    table.index_copy_(0, to_index_tensor(ids, table.device), rows)


def scale_rows(rows: Tensor, factors: Array) -> Tensor:
    """Return `rows` [n, dim], each multiplied by its entry of `factors` [n], which may be a mask."""
    return rows * to_float_tensor(factors, rows.device)[:, None]


def sum_segments(rows: Tensor, segment_ids: Array | Tensor, segment_count: int) -> Tensor:
    """Return the sum of the `rows` [n, dim] of each segment: [segment_count, dim]."""
    sums = rows.new_zeros(segment_count, rows.shape[1])
    return sums.index_add(0, to_index_tensor(segment_ids, rows.device), rows)


def sum_weighted_rows(
    table: Tensor, ids: Array | Tensor, weights: Tensor, segment_ids: Array | Tensor, segment_count: int
) -> Tensor:
    """Return `sum_segments` of the rows `ids` [n] of `table`, each times its entry of `weights` [n]."""
    if table.is_cpu:
        index, segment_index = (to_index_tensor(values, table.device) for values in (ids, segment_ids))
        return WeightedRowSums.apply(table, index, weights, segment_index, segment_count)
    return sum_segments(weights[:, None] * gather_rows(table, ids), segment_ids, segment_count)


def compute_segment_softmax(logits: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    """Return the softmax of `logits` [n] within each segment: [n]."""
    zeros = logits.new_zeros(segment_count)
    maxima = zeros.scatter_reduce(0, segment_ids, logits.detach(), "amax", include_self=False)
    exponentials = (logits - maxima.index_select(0, segment_ids)).exp()
    totals = zeros.index_add(0, segment_ids, exponentials)
    return exponentials / totals.index_select(0, segment_ids)


def multiply_complex(left: Tensor, right: Tensor) -> Tensor:
    """Return the elementwise product of complex vectors that are stored as real parts, then imaginary."""
    if left.is_cpu and left.requires_grad and left.shape == right.shape:
        dim = left.shape[-1]
        return ComplexProducts.apply(left.reshape(-1, dim), right.reshape(-1, dim)).view(left.shape)
    a, b = left.chunk(2, dim=-1)
    c, d = right.chunk(2, dim=-1)
    return torch.cat([a * c - b * d, a * d + b * c], dim=-1)


def sample_glorot_matrix(rng: np.random.Generator, row_count: int, column_count: int) -> Tensor:
    """Return a weight matrix on the CPU, with the uniform initialization of Glorot and Bengio (2010)."""
    bound = np.sqrt(6 / (row_count + column_count))
    return torch.from_numpy(rng.uniform(-1, 1, (row_count, column_count)) * bound).float()


def apply_dropout(values: Tensor, rate: float, rng: np.random.Generator | None) -> Tensor:
    """Return `values` after inverted dropout, or unchanged if `rng` is None, as it is at prediction."""
    if rng is None or not rate:
        return values
    samples = rng.integers(_DROPOUT_RESOLUTION, size=values.shape, dtype=np.uint16)
    is_kept = samples >= round(rate * _DROPOUT_RESOLUTION)
    return values * to_float_tensor(is_kept, values.device).div_(1 - rate)
