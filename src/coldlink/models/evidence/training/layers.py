"""The forward and backward pass of dense layers, for all networks. Results have the weights' dtype."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from coldlink.utils.arrays import Array, split_into_slices

# Quantized inputs are converted to floats in blocks of this many elements, which stay in the CPU's cache.
_BLOCK_ELEMENTS = 70_000


class Activation(NamedTuple):
    """An elementwise function and its derivative."""

    apply: Callable[[Array], Array]
    differentiate: Callable[[Array], Array]


class Trace(NamedTuple):
    """The values of a forward pass that the backward pass needs. Each array is [rows, units]."""

    inputs: list[Array]
    """The input of each hidden layer, and of the output layer."""
    preactivations: list[Array]
    """The argument of each hidden layer's activation."""

    def select_rows(self, rows: Array) -> Trace:
        return Trace(*([array.take(rows, axis=0) for array in arrays] for arrays in self))


def _apply_hardswish(values: Array) -> Array:
    result = values * (1 / 6)
    result += 0.5
    result.clip(0, 1, out=result)
    result *= values
    return result


def _differentiate_hardswish(values: Array) -> Array:
    result = values * (1 / 3)
    result += 0.5
    result *= np.abs(values) < 3
    result += values >= 3
    return result


HARDSWISH = Activation(_apply_hardswish, _differentiate_hardswish)
RELU = Activation(lambda values: np.maximum(values, 0), lambda values: values > 0)


def initialize_weights(input_count: int, output_count: int, rng: np.random.Generator) -> Array:
    """Return normally distributed weights [input_count, output_count] with variance 1 / `input_count`."""
    return rng.standard_normal((input_count, output_count), np.float32) * input_count**-0.5


def propagate_forward(
    inputs: Array, weights: Sequence[Array], biases: Sequence[Array], activation: Activation
) -> tuple[Array, Trace]:
    """Return the outputs [rows, outputs] of hidden layers and a linear output layer without a bias.

    Args:
        inputs: [rows, features], of any numeric dtype.
        weights: [inputs, units] for each hidden layer, and then for the output layer.
        biases: [groups, units] for each hidden layer. A group is `rows / groups` consecutive rows.
        activation: That of every hidden layer.
    """
    trace = Trace([inputs], [])
    for layer_weights, bias in zip(weights[:-1], biases, strict=True):
        preactivations = _multiply_in_blocks(trace.inputs[-1], layer_weights)
        groups = preactivations.reshape(len(bias), -1, bias.shape[1])
        groups += bias[:, None]
        trace.preactivations.append(preactivations)
        trace.inputs.append(activation.apply(preactivations))
    return trace.inputs[-1] @ weights[-1], trace


def propagate_backward(
    trace: Trace, weights: Sequence[Array], output_gradient: Array, activation: Activation
) -> tuple[list[Array], list[Array]]:
    """Return the gradient of each item of `weights`, and that of each hidden layer's bias [rows, units]."""
    gradients = [output_gradient]
    for layer_weights, preactivations in zip(weights[:0:-1], trace.preactivations[::-1], strict=True):
        gradient = np.dot(gradients[0], layer_weights.T)
        gradient *= activation.differentiate(preactivations)
        gradients.insert(0, gradient)
    weight_gradients = [
        inputs.astype(gradient.dtype, copy=False).T @ gradient
        for inputs, gradient in zip(trace.inputs, gradients, strict=True)
    ]
    return weight_gradients, gradients[:-1]


def _multiply_in_blocks(inputs: Array, weights: Array) -> Array:
    """Return `inputs @ weights` without a converted copy of all `inputs`."""
    products = np.empty((len(inputs), weights.shape[1]), weights.dtype)
    for rows in split_into_slices(len(inputs), _BLOCK_ELEMENTS // len(weights)):
        np.matmul(inputs[rows].astype(weights.dtype, copy=False), weights, out=products[rows])
    return products
