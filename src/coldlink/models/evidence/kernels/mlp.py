"""Stage 5: the forward pass of the ranker and pre-ranker, without PyTorch. `training.network` mirrors it.

Each network gives a logit to every candidate, and one to the *residual* class, which stands for all other
entities. Loops advance by `WIDTH`, the 16 floats of a SIMD vector.
"""

from typing import NamedTuple, Self

import numpy as np

from coldlink.models.evidence.kernels import simd
from coldlink.models.evidence.kernels.simd import WIDTH
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_kernel, compile_subroutine

TILE_ROWS = 6
"""A layer computes this many rows at once, so a feature matrix must be padded to a multiple of it."""
# The maximum total number of units of the three layers.
_MAX_UNITS = 128


class MlpEnsemble(NamedTuple):
    """Networks of three hidden layers, whose logits are averaged. All arrays are float32.

    The query features determine each layer's biases. The number of units of a layer is a multiple of `WIDTH`.
    """

    first_weights: Array
    """[networks, features, first layer's units]."""
    second_weights: Array
    third_weights: Array
    bias_weights: Array
    """[networks, query features + 1, all layers' units]. The last row is the constant term."""
    output_weights: Array
    """[networks, third layer's units]."""
    residual_weights: Array
    """[networks, third layer's units + 1]: the residual logit from that layer's biases and a constant."""

    @classmethod
    def build_empty(cls) -> Self:
        """Return an ensemble without networks, which stands for a pre-ranker that is not trained yet."""
        return cls(*(np.empty((0,) * axis_count, np.float32) for axis_count in (3, 3, 3, 3, 2, 2)))


class Prerankers(NamedTuple):
    """The networks that see only the leading features: for entities with facts, and for those without."""

    seen: MlpEnsemble
    unseen: MlpEnsemble

    @classmethod
    def build_empty(cls) -> Self:
        return cls(MlpEnsemble.build_empty(), MlpEnsemble.build_empty())


def allocate_activations(row_count: int) -> Array:
    """Return the buffer of `compute_logits`: two planes for layer outputs, and one for the biases."""
    return np.empty((3, row_count + TILE_ROWS, _MAX_UNITS), np.float32)


def compute_log_probabilities(
    ranker: MlpEnsemble, features: Array, query_features: Array, shortlist_sizes: Array, row_counts: Array
) -> tuple[Array, Array]:
    """Return the log probabilities of the candidates [queries, rows], and of the residual class [queries].

    Args:
        ranker: The networks.
        features: [queries, rows, features], padded to whole tiles.
        query_features: [queries, query features].
        shortlist_sizes: [queries]: the number of leading rows that the softmax is taken over.
        row_counts: [queries]: the number of rows to score. Those after the shortlist do not affect it.
    """
    scores = np.zeros(features.shape[:2])
    residual_scores = np.empty(len(features))
    activations = allocate_activations(features.shape[1])
    _score_queries(
        ranker, features, query_features, shortlist_sizes, row_counts, activations, scores, residual_scores
    )
    return scores, residual_scores


@compile_kernel
def _score_queries(
    ranker: MlpEnsemble,
    features: Array,
    query_features: Array,
    shortlist_sizes: Array,
    row_counts: Array,
    activations: Array,
    scores: Array,
    residual_scores: Array,
) -> None:
    for query in range(len(residual_scores)):
        logits = scores[query, : row_counts[query]]
        residual_logit = compute_logits(ranker, features[query], query_features[query], activations, logits)
        log_normalizer = _compute_log_sum_exp(logits[: shortlist_sizes[query]], residual_logit)
        residual_scores[query] = residual_logit - log_normalizer
        for row in range(len(logits)):
            logits[row] -= log_normalizer


@compile_subroutine
def compute_logits(
    ensemble: MlpEnsemble, features: Array, query_features: Array, activations: Array, logits: Array
) -> float:
    """Fill `logits` for the leading rows of one query's `features`, and return the residual logit."""
    network_count = len(ensemble.first_weights)
    row_count = len(logits)
    biases = activations[2, 0]
    second_start = ensemble.first_weights.shape[2]
    third_start = second_start + ensemble.second_weights.shape[2]
    logits[:] = 0
    residual_logit = 0.0
    for network in range(network_count):
        _compute_biases(query_features, ensemble.bias_weights[network], biases)
        _apply_layer(features, ensemble.first_weights[network], biases, row_count, activations[0])
        _apply_layer(
            activations[0], ensemble.second_weights[network], biases[second_start:], row_count, activations[1]
        )
        _apply_layer(
            activations[1], ensemble.third_weights[network], biases[third_start:], row_count, activations[0]
        )
        for row in range(row_count):
            logits[row] += _compute_dot(ensemble.output_weights[network], activations[0, row]) / network_count

        for unit in range(third_start, ensemble.bias_weights.shape[2], WIDTH):
            simd.store(biases, unit, simd.hardswish(simd.load(biases, unit)))
        weights = ensemble.residual_weights[network]
        residual_logit += (_compute_dot(weights[:-1], biases[third_start:]) + weights[-1]) / network_count
    return residual_logit


@compile_subroutine
def _compute_biases(query_features: Array, weights: Array, out: Array) -> None:
    """Write `query_features @ weights[:-1] + weights[-1]` to `out`."""
    unit_count = weights.shape[1]
    for unit in range(0, unit_count, WIDTH):
        total = simd.load(weights, len(query_features) * unit_count + unit)
        for column in range(len(query_features)):
            total = simd.fma_scalar(
                query_features[column], simd.load(weights, column * unit_count + unit), total
            )
        simd.store(out, unit, total)


@compile_subroutine
def _apply_layer(inputs: Array, weights: Array, bias: Array, row_count: int, out: Array) -> None:
    """Write `hardswish(inputs @ weights + bias)` to `out`, by tiles whose sums stay in registers."""
    unit_count = weights.shape[1]
    for unit in range(0, unit_count, WIDTH):
        for first_row in range(0, row_count, TILE_ROWS):
            tile = inputs[first_row:]
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = simd.load(bias, unit)
            for column in range(len(weights)):
                column_weights = simd.load(weights, column * unit_count + unit)
                sum0 = simd.fma_scalar(tile[0, column], column_weights, sum0)
                sum1 = simd.fma_scalar(tile[1, column], column_weights, sum1)
                sum2 = simd.fma_scalar(tile[2, column], column_weights, sum2)
                sum3 = simd.fma_scalar(tile[3, column], column_weights, sum3)
                sum4 = simd.fma_scalar(tile[4, column], column_weights, sum4)
                sum5 = simd.fma_scalar(tile[5, column], column_weights, sum5)
            for row, total in enumerate((sum0, sum1, sum2, sum3, sum4, sum5)):
                simd.store(out, (first_row + row) * _MAX_UNITS + unit, simd.hardswish(total))


@compile_inline
def _compute_dot(weights: Array, inputs: Array) -> float:
    total = simd.zeros()
    for offset in range(0, len(weights), WIDTH):
        total = simd.fma(simd.load(inputs, offset), simd.load(weights, offset), total)
    return simd.reduce_sum(total)


@compile_inline
def _compute_log_sum_exp(logits: Array, residual_logit: float) -> float:
    max_logit = residual_logit
    for logit in logits:
        max_logit = max(max_logit, logit)
    total = np.exp(residual_logit - max_logit)
    for logit in logits:
        total += np.exp(logit - max_logit)
    return max_logit + np.log(total)
