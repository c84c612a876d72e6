"""LAN's attention logits on a CPU, without the tensors [edges, 2 * dim] that `Messages` computes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from coldlink.models.nn.row_kernels import add_scaled_row, compute_dot_product, to_contiguous_array
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_kernel

_TRAINED_INPUT_COUNT = 5
# Lambert's continued fraction for tanh(x) / x, cut after nine terms, as polynomials in x ** 2. LLVM does not
# vectorize the C library's tanh. With x clipped to `_TANH_LIMIT`, the absolute error is below 1e-5.
_TANH_NUMERATOR = tuple(np.array([1, 990, 135_135, 4_729_725, 34_459_425], np.float32))
_TANH_DENOMINATOR = tuple(np.array([45, 13_860, 945_945, 16_216_200, 34_459_425], np.float32))
_TANH_LIMIT = np.float32(6.29)


class AttentionLogits(torch.autograd.Function):
    """attention_vector . tanh(query + neighbor_key - dot * normal_key) for each edge.

    The inputs are the tables `queries`, `neighbor_keys` and `normal_keys`; `dots` [edges];
    `attention_vector`; and each edge's row in the three tables.
    """

    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        context.arrays = tuple(map(to_contiguous_array, inputs))
        _, _, _, dots, attention_vector, *_ = context.arrays
        context.buffer = np.empty_like(attention_vector)
        logits = np.empty_like(dots)
        _fill_logits(context.arrays, context.buffer, logits)
        return torch.from_numpy(logits)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        outputs = tuple(np.zeros_like(array) for array in context.arrays[:_TRAINED_INPUT_COUNT])
        _add_gradients(context.arrays, context.buffer, to_contiguous_array(gradients[0]), outputs)
        return (*map(torch.from_numpy, outputs), None, None, None)


@compile_inline
def _evaluate_quartic(coefficients: tuple[np.float32, ...], x: np.float32) -> np.float32:
    a, b, c, d, e = coefficients
    return (((a * x + b) * x + c) * x + d) * x + e


@compile_inline
def _fill_activations(inputs: tuple[Array, ...], edge: int, activations: Array) -> None:
    queries, neighbor_keys, normal_keys, dots, _, query_rows, neighbor_rows, normal_rows = inputs
    query, dot = queries[query_rows[edge]], dots[edge]
    neighbor_key, normal_key = neighbor_keys[neighbor_rows[edge]], normal_keys[normal_rows[edge]]
    for k in range(len(activations)):
        x = query[k] + neighbor_key[k] - dot * normal_key[k]
        x = _TANH_LIMIT if x > _TANH_LIMIT else -_TANH_LIMIT if x < -_TANH_LIMIT else x
        numerator = _evaluate_quartic(_TANH_NUMERATOR, x * x)
        activations[k] = x * numerator / _evaluate_quartic(_TANH_DENOMINATOR, x * x)


@compile_kernel
def _fill_logits(inputs: tuple[Array, ...], buffer: Array, logits: Array) -> None:
    _, _, _, _, attention_vector, _, _, _ = inputs
    for edge in range(len(logits)):
        _fill_activations(inputs, edge, buffer)
        logits[edge] = compute_dot_product(buffer, attention_vector)


@compile_kernel
def _add_gradients(
    inputs: tuple[Array, ...], buffer: Array, logit_gradients: Array, outputs: tuple[Array, ...]
) -> None:
    _, _, normal_keys, dots, attention_vector, query_rows, neighbor_rows, normal_rows = inputs
    query_gradients, neighbor_gradients, normal_gradients, dot_gradients, vector_gradient = outputs
    for edge in range(len(dots)):
        gradient = logit_gradients[edge]
        if gradient == 0:  # Under the hinge loss, most are.
            continue
        _fill_activations(inputs, edge, buffer)
        add_scaled_row(vector_gradient, gradient, buffer)
        for k in range(len(buffer)):  # The activations become the logit's derivative by their inputs.
            buffer[k] = attention_vector[k] * (np.float32(1) - buffer[k] * buffer[k])
        add_scaled_row(query_gradients[query_rows[edge]], gradient, buffer)
        add_scaled_row(neighbor_gradients[neighbor_rows[edge]], gradient, buffer)
        add_scaled_row(normal_gradients[normal_rows[edge]], -gradient * dots[edge], buffer)
        dot_gradients[edge] = -gradient * compute_dot_product(buffer, normal_keys[normal_rows[edge]])
