"""The rankers' loss: a weighted softmax cross-entropy with soft labels, over sampled candidates."""

from typing import NamedTuple

import numpy as np

from coldlink.utils.arrays import Array

_MIN_PROBABILITY = 1e-20


class Targets(NamedTuple):
    """The expected outputs, in float32. The classes are the rows of the list, and then the residual."""

    labels: Array
    """[queries, list + 1]: each class's share of the true answers. They sum to 1."""
    class_sizes: Array
    """[queries, list + 1]: the number of candidates that a class represents. 0 excludes it and its label."""
    query_weights: Array
    """[queries]: the factor of each query's loss."""

    def select_queries(self, queries: Array) -> Targets:
        return Targets(*(array[queries] for array in self))


def compute_cross_entropy(logits: Array, targets: Targets) -> tuple[float, Array]:
    """Return the sum of the queries' weighted losses, and its gradient by `logits` [queries, list + 1]."""
    is_included = targets.class_sizes > 0
    logits = np.where(is_included, logits, logits.min())
    logits -= logits.max(axis=1, keepdims=True)
    odds = np.exp(logits) * targets.class_sizes
    normalizers = odds.sum(axis=1, keepdims=True)
    labels = targets.labels * is_included * targets.query_weights[:, None]
    loss = np.vdot(labels, np.log(normalizers) - logits)
    return float(loss), odds * (labels.sum(axis=1, keepdims=True) / normalizers) - labels


def sparsify_gradient(gradient: Array, threshold: float, rng: np.random.Generator) -> Array:
    """Return an unbiased estimate of `gradient`, in which most elements far below `threshold` are 0.

    An element below it is nonzero with probability `abs(element) / threshold`, and one above twice it is
    exact. The estimate is continuous in `gradient`, so that rounding errors cannot redirect the training.
    """
    ratios = np.abs(gradient) / threshold
    probabilities = np.minimum(ratios, 1)
    draws = rng.random(gradient.shape, np.float32)
    # The mean of `samples` is `probabilities`.
    samples = 2 * np.maximum(probabilities - draws, 0) / np.maximum(probabilities, _MIN_PROBABILITY)
    ratios += (samples - probabilities) * np.clip(2 - ratios, 0, 1)
    return np.copysign(threshold * ratios, gradient)
