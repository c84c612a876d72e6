import numpy as np

from coldlink.models.evidence.hazard import HazardNetwork, compute_cumulative_hazard
from coldlink.models.evidence.training.hazard import HazardExamples, compute_gradients


def test_compute_gradients_matches_finite_differences_of_the_predicted_likelihood(assert_gradients):
    rng = np.random.default_rng(0)
    network = HazardNetwork(*(rng.normal(0, 0.4, shape) for shape in [(4, 5), 5, (5, 2), 2, (4, 2)]))
    window_lengths = np.tile([0.5, 2.0, 7.0], (20, 1))
    examples = HazardExamples(
        rng.normal(size=(20, 4)), window_lengths, rng.random((20, 3)) < 0.4, rng.random((20, 3))
    )
    examples.features[0] *= 100  # Its log rates are clipped.

    def compute_loss():
        hazards = compute_cumulative_hazard(network, examples.features, window_lengths)
        return np.mean(examples.weights * np.where(examples.outcomes, -np.log(-np.expm1(-hazards)), hazards))

    assert_gradients(compute_loss, network, compute_gradients(network, examples))
