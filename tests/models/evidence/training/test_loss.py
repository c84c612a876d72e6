from math import exp, log

import numpy as np
import pytest

from coldlink.models.evidence.training.loss import Targets, compute_cross_entropy, sparsify_gradient


def test_compute_cross_entropy_weights_labels_classes_and_queries():
    logits = np.array([[1, 2, 500, 0], [0, -1, 3, 2]], np.float32)
    labels = np.array([[0.5, 0.25, 0, 0.25], [0, 0, 1, 0]], np.float32)
    class_sizes = np.array([[1, 3, 0, 1], [1, 1, 1, 1]], np.float32)
    first_loss = log(exp(1) + 3 * exp(2) + exp(0)) - (0.5 * 1 + 0.25 * 2 + 0.25 * 0)
    second_loss = log(exp(0) + exp(-1) + exp(3) + exp(2)) - 3

    loss, gradient = compute_cross_entropy(logits, Targets(labels, class_sizes, np.float32([2, 0.5])))

    assert loss == pytest.approx(2 * first_loss + 0.5 * second_loss)
    assert gradient[0, 2] == 0


def test_sparsify_gradient_is_sparse_and_unbiased():
    gradient = np.array([0, 0.01, -0.05, 0.15, -0.3], np.float32)

    estimates = sparsify_gradient(np.tile(gradient, (100_000, 1)), 0.1, np.random.default_rng(0))

    assert estimates.mean(axis=0, dtype=float) == pytest.approx(gradient, rel=0.03)
    assert (estimates != 0).mean(axis=0) == pytest.approx([0, 0.1, 0.5, 1, 1], abs=0.01)
    assert np.ptp(estimates[:, -1]) == 0
