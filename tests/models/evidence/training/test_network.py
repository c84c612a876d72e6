import numpy as np
import pytest
from scipy.special import log_softmax

from coldlink.models.evidence.kernels.mlp import compute_log_probabilities
from coldlink.models.evidence.training.dataset import QUANTIZATION_SCALE
from coldlink.models.evidence.training.loss import Targets, compute_cross_entropy
from coldlink.models.evidence.training.network import Parameters, RankingNetwork, Whitening, export_ensemble


def build_network(features, query_features, layer_sizes, rng, noise, dtype):
    """Return a network with normal noise added to every parameter, so that none is 0."""
    whitening = Whitening.from_sample(np.concatenate(features), 10)
    network = RankingNetwork(whitening, Whitening.from_sample(query_features, 10), layer_sizes, rng)
    network.parameters = Parameters._make(
        (array + rng.normal(0, noise, array.shape)).astype(dtype) for array in network.parameters
    )
    return network


def test_run_backward_matches_finite_differences(assert_gradients):
    rng = np.random.default_rng(0)
    features = rng.integers(0, 100, (6, 5, 7), np.uint8)
    query_features = rng.random((6, 3))
    network = build_network(features, query_features, [6, 5, 4], rng, noise=0.8, dtype=np.float64)
    class_sizes = rng.choice([0.0, 1.0, 3.0], (6, 6))
    class_sizes[:, -1] = 1
    targets = Targets(rng.dirichlet(np.ones(6), 6), class_sizes, query_weights=rng.random(6))
    forward_pass = network.run_forward(features, query_features)

    gradients = network.run_backward(forward_pass, compute_cross_entropy(forward_pass.logits, targets)[1])

    preactivations = np.hstack(forward_pass.trace.preactivations)
    assert preactivations.min() < -3 and preactivations.max() > 3  # Every piece of hardswish is in use.
    assert_gradients(
        lambda: compute_cross_entropy(network.run_forward(features, query_features).logits, targets)[0],
        network.parameters,
        gradients,
    )


def test_whitening_ignores_a_constant_input():
    inputs = np.random.default_rng(0).random((1_000, 3), np.float32)
    inputs[:, 1] = 0.3

    weights, _ = Whitening.from_sample(inputs, 10).fold_weights(np.ones((3, 2), np.float32))

    assert weights.any(axis=1).tolist() == [True, False, True]


def test_export_ensemble_preserves_log_probabilities():
    rng = np.random.default_rng(0)
    features = rng.integers(0, 100, (5, 12, 48), np.uint8)
    query_features = rng.random((5, 7), np.float32)
    shortlist_sizes = np.array([8, 5, 1, 0, 8])
    is_listed = np.arange(12) < shortlist_sizes[:, None]
    networks = [
        build_network(features, query_features, [64, 32, 16], rng, noise=0.1, dtype=np.float32)
        for _ in range(2)
    ]
    logits = sum(network.run_forward(features, query_features).logits for network in networks) / 2
    logits[:, :-1][~is_listed] = -np.inf
    expected = log_softmax(logits, axis=1)
    unquantized = features.astype(np.float32) / QUANTIZATION_SCALE

    scores, residual_scores = compute_log_probabilities(
        export_ensemble(networks), unquantized, query_features, shortlist_sizes, shortlist_sizes
    )

    assert scores[is_listed] == pytest.approx(expected[:, :-1][is_listed], abs=1e-3)
    assert residual_scores == pytest.approx(expected[:, -1], abs=1e-3)
