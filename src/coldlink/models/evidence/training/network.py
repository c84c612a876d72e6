"""The ranking network and its gradient. `kernels.mlp` mirrors its forward pass for prediction."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from coldlink.models.evidence.kernels.mlp import MlpEnsemble
from coldlink.models.evidence.training.dataset import QUANTIZATION_SCALE
from coldlink.models.evidence.training.layers import (
    HARDSWISH,
    Trace,
    initialize_weights,
    propagate_backward,
    propagate_forward,
)
from coldlink.utils.arrays import Array, compute_offsets

# Added to each input's standard deviation, as a share of their mean, to bound how far an input is scaled up.
_STD_SMOOTHING = 0.1
# The initial scale of the query features' weights, relative to the other layers.
_BIAS_LAYER_GAIN = 0.3


class Whitening(NamedTuple):
    """Decorrelates inputs as `(inputs - mean) @ matrix`. It is folded into the weights of a layer."""

    mean: Array
    matrix: Array

    @classmethod
    def from_sample(cls, inputs: Array, variance_smoothing: float) -> Self:
        """Estimate the whitening from `inputs` [rows, features].

        `variance_smoothing` is added to the variance along each principal axis of the standardized inputs.
        So only the dominant axes are scaled down: amplifying the others would fit noise.
        """
        mean = inputs.mean(axis=0, dtype=np.float64).astype(np.float32)
        centered = inputs - mean
        covariance = (centered.T @ centered).astype(np.float64) / len(inputs)
        std = np.sqrt(covariance.diagonal())
        # An input that is constant in training must have no effect when it varies later.
        scale = np.divide(1, std + _STD_SMOOTHING * std.mean(), out=np.zeros_like(std), where=std > 0)
        variances, axes = np.linalg.eigh(scale[:, None] * covariance * scale)
        matrix = scale[:, None] * axes / np.sqrt(variances + variance_smoothing) @ axes.T
        return cls(mean, matrix.astype(np.float32))

    def fold_weights(self, weights: Array) -> tuple[Array, Array]:
        """Return the weights and the bias for raw inputs that equal `weights` for whitened inputs."""
        raw_weights = self.matrix @ weights
        return raw_weights, -self.mean @ raw_weights

    def unfold_gradient(self, raw_weight_gradient: Array, bias_gradient: Array) -> Array:
        """Return the gradient of the argument of `fold_weights`, given those of its results."""
        return self.matrix.T @ (raw_weight_gradient - np.outer(self.mean, bias_gradient))


class Parameters(NamedTuple):
    """The trained arrays of a network, or their gradients. The inputs are whitened."""

    first_weights: Array
    second_weights: Array
    third_weights: Array
    output_weights: Array
    """[third layer's units, 1]."""
    bias_weights: Array
    """[query features, all layers' units]."""
    bias: Array
    residual_weights: Array
    """[third layer's units + 1]."""


class ForwardPass(NamedTuple):
    logits: Array
    """[queries, list + 1], with the residual class last."""
    trace: Trace
    query_features: Array
    third_biases: Array
    """[queries, third layer's units]."""


class RankingNetwork:
    """Three layers that score each candidate independently. The query features determine their biases.

    Args:
        whitening: That of the quantized candidate features.
        query_whitening: That of the query features.
        layer_sizes: The number of units of each of the three layers.
        rng: The source of the initial weights.
    """

    def __init__(
        self,
        whitening: Whitening,
        query_whitening: Whitening,
        layer_sizes: Sequence[int],
        rng: np.random.Generator,
    ) -> None:
        self.whitening, self.query_whitening = whitening, query_whitening
        self.layer_units = [slice(*bounds) for bounds in pairwise(compute_offsets(np.array(layer_sizes)))]
        shapes = pairwise((len(whitening.mean), *layer_sizes, 1))
        self.parameters = Parameters._make(
            [
                *(initialize_weights(*shape, rng) for shape in shapes),
                _BIAS_LAYER_GAIN * initialize_weights(len(query_whitening.mean), sum(layer_sizes), rng),
                np.zeros(sum(layer_sizes), np.float32),
                np.zeros(layer_sizes[-1] + 1, np.float32),
            ]
        )

    def run_forward(self, features: Array, query_features: Array) -> ForwardPass:
        """Score the quantized `features` [queries, list, features]."""
        first_weights, bias_weights, constant = self._fold_whitening()
        all_biases = query_features @ bias_weights + constant
        biases = [all_biases[:, units] for units in self.layer_units]
        outputs, trace = propagate_forward(
            features.reshape(-1, features.shape[2]), (first_weights, *self.parameters[1:4]), biases, HARDSWISH
        )
        residual_weights = self.parameters.residual_weights
        residual_logits = HARDSWISH.apply(biases[2]) @ residual_weights[:-1] + residual_weights[-1]
        logits = np.column_stack([outputs.reshape(features.shape[:2]), residual_logits])
        return ForwardPass(logits, trace, query_features, biases[2])

    def run_backward(self, forward_pass: ForwardPass, logit_gradient: Array) -> Parameters:
        """Return the gradient of `parameters`. A candidate whose `logit_gradient` is 0 takes no time."""
        _, trace, query_features, third_biases = forward_pass
        candidate_gradient, residual_gradient = logit_gradient[:, :-1].ravel(), logit_gradient[:, -1]
        rows = np.flatnonzero(candidate_gradient)
        weight_gradients, row_bias_gradients = propagate_backward(
            trace.select_rows(rows), self.parameters[:4], candidate_gradient[rows, None], HARDSWISH
        )
        # The residual logits are further rows, which depend on the third layer's biases alone.
        residual_bias_gradient = np.outer(residual_gradient, self.parameters.residual_weights[:-1])
        residual_bias_gradient *= HARDSWISH.differentiate(third_biases)

        bias_inputs = np.column_stack([query_features, np.ones_like(residual_gradient)])
        row_bias_inputs = bias_inputs.take(rows // (logit_gradient.shape[1] - 1), axis=0)
        bias_weight_gradient = np.hstack([row_bias_inputs.T @ gradient for gradient in row_bias_gradients])
        bias_weight_gradient[:, self.layer_units[2]] += bias_inputs.T @ residual_bias_gradient
        constant_gradient = bias_weight_gradient[-1]
        return Parameters._make(
            [
                self.whitening.unfold_gradient(weight_gradients[0], constant_gradient[self.layer_units[0]]),
                *weight_gradients[1:],
                self.query_whitening.unfold_gradient(bias_weight_gradient[:-1], constant_gradient),
                constant_gradient,
                np.append(residual_gradient @ HARDSWISH.apply(third_biases), residual_gradient.sum()),
            ]
        )

    def export_arrays(self) -> MlpEnsemble:
        """Return this network's element of each field of `MlpEnsemble`, which takes unquantized features."""
        first_weights, bias_weights, constant = self._fold_whitening()
        return MlpEnsemble(
            first_weights=QUANTIZATION_SCALE * first_weights,
            second_weights=self.parameters.second_weights,
            third_weights=self.parameters.third_weights,
            bias_weights=np.vstack([bias_weights, constant]),
            output_weights=self.parameters.output_weights[:, 0],
            residual_weights=self.parameters.residual_weights,
        )

    def _fold_whitening(self) -> tuple[Array, Array, Array]:
        """Return the first layer's weights, the bias weights and the constant biases, for raw inputs."""
        first_weights, first_bias = self.whitening.fold_weights(self.parameters.first_weights)
        bias_weights, constant = self.query_whitening.fold_weights(self.parameters.bias_weights)
        constant += self.parameters.bias
        constant[self.layer_units[0]] += first_bias
        return first_weights, bias_weights, constant


def export_ensemble(networks: Sequence[RankingNetwork]) -> MlpEnsemble:
    arrays_by_field = zip(*(network.export_arrays() for network in networks), strict=True)
    return MlpEnsemble(*map(np.stack, arrays_by_field))
