"""Differentiable operations on rows of a table for a CPU, where PyTorch's spend their time on temporaries.

`functional` defines the same operations for any device, and a test compares the two. Tables are float32,
and ids are not checked against their bounds.
"""

from typing import Any

import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor

from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_kernel


def to_contiguous_array(tensor: Tensor) -> Array:
    """Return the values of a CPU tensor, without a copy if it is contiguous."""
    return np.ascontiguousarray(tensor.numpy(force=True))


@register_jitable(forceinline=True, fastmath={"reassoc", "contract"}, _nrt=False)
def compute_dot_product(left: Array, right: Array) -> np.float32:
    """Return the dot product. LLVM vectorizes a sum only if it may reorder the terms."""
    total = np.float32(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@compile_inline
def add_scaled_row(output: Array, factor: np.float32, row: Array) -> None:
    for k in range(len(output)):
        output[k] += factor * row[k]


class WeightedRowSums(torch.autograd.Function):
    """For each segment, the sum of its terms `weights[i] * table[ids[i]]`: [segment_count, dim]."""

    @staticmethod
    def forward(
        context: Any, table: Tensor, ids: Tensor, weights: Tensor, segment_ids: Tensor, segment_count: int
    ) -> Tensor:
        context.arrays = list(map(to_contiguous_array, (table, ids, weights, segment_ids)))
        arguments: list[Any] = [*context.arrays, segment_count]
        return _sum_rows(*arguments)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        table, ids, weights, segment_ids = context.arrays
        gradient = to_contiguous_array(gradients[0])
        table_gradient = _sum_rows(gradient, segment_ids, weights, ids, output_count=len(table))
        trains_weights = context.needs_input_grad[2]
        weight_gradient = _compute_products(table, ids, gradient, segment_ids) if trains_weights else None
        return table_gradient, None, weight_gradient, None, None


class RowDotProducts(torch.autograd.Function):
    """The dot products of `left[left_ids[i]]` and `right[right_ids[i]]`."""

    @staticmethod
    def forward(context: Any, left: Tensor, left_ids: Tensor, right: Tensor, right_ids: Tensor) -> Tensor:
        context.arrays = list(map(to_contiguous_array, (left, left_ids, right, right_ids)))
        return _compute_products(*context.arrays)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        left, left_ids, right, right_ids = context.arrays
        gradient = to_contiguous_array(gradients[0])
        left_gradient = _sum_rows(right, right_ids, gradient, left_ids, output_count=len(left))
        right_gradient = _sum_rows(left, left_ids, gradient, right_ids, output_count=len(right))
        return left_gradient, None, right_gradient, None


def _sum_rows(table: Array, ids: Array, weights: Array, output_ids: Array, output_count: int) -> Tensor:
    sums = np.zeros((output_count, table.shape[1]), np.float32)
    _add_weighted_rows(table, ids, weights, output_ids, sums)
    return torch.from_numpy(sums)


@compile_kernel
def _add_weighted_rows(table: Array, ids: Array, weights: Array, output_ids: Array, sums: Array) -> None:
    for term in range(len(ids)):
        if weights[term] != 0:  # Most gradients of a hinge loss are zero.
            add_scaled_row(sums[output_ids[term]], weights[term], table[ids[term]])


def _compute_products(left: Array, left_ids: Array, right: Array, right_ids: Array) -> Tensor:
    products = np.empty(len(left_ids), np.float32)
    _fill_dot_products(left, left_ids, right, right_ids, products)
    return torch.from_numpy(products)


@compile_kernel
def _fill_dot_products(left: Array, left_ids: Array, right: Array, right_ids: Array, products: Array) -> None:
    for pair in range(len(products)):
        products[pair] = compute_dot_product(left[left_ids[pair]], right[right_ids[pair]])


class GatheredRows(torch.autograd.Function):
    """`table[index]` for a matrix `table`."""

    @staticmethod
    def forward(context: Any, table: Tensor, index: Tensor) -> Tensor:
        context.ids, context.row_count = to_contiguous_array(index), len(table)
        return table.index_select(0, index)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient = to_contiguous_array(gradients[0])
        rows, weights = np.arange(len(gradient)), np.ones(len(gradient), np.float32)
        return _sum_rows(gradient, rows, weights, context.ids, context.row_count), None


class ComplexProducts(torch.autograd.Function):
    """The elementwise products of two matrices of equal shape, whose rows are real parts, then imaginary."""

    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor) -> Tensor:
        context.factors = [to_contiguous_array(left), to_contiguous_array(right)]
        return _multiply_rows(context.factors[0], context.factors[1], imaginary_sign=1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient = to_contiguous_array(gradients[0])
        return tuple(_multiply_rows(gradient, factor, imaginary_sign=-1) for factor in context.factors[::-1])


def _multiply_rows(left: Array, right: Array, imaginary_sign: int) -> Tensor:
    """Return `left` times `right`, or times its conjugate if `imaginary_sign` is -1."""
    products = np.empty_like(left)
    _fill_complex_products(left, right, np.float32(imaginary_sign), products)
    return torch.from_numpy(products)


@compile_inline
def split_complex(vector: Array) -> tuple[Array, Array]:
    half = len(vector) // 2
    return vector[:half], vector[half:]


@compile_kernel
def _fill_complex_products(left: Array, right: Array, imaginary_sign: np.float32, products: Array) -> None:
    for row in range(len(products)):
        a, b = split_complex(left[row])
        c, d = split_complex(right[row])
        real, imaginary = split_complex(products[row])
        for k in range(len(real)):
            real[k] = a[k] * c[k] - imaginary_sign * b[k] * d[k]
        for k in range(len(real)):
            imaginary[k] = imaginary_sign * a[k] * d[k] + b[k] * c[k]
