import numpy as np
import pytest

from coldlink.models.evidence.training.optimizer import AdamW


def test_apply_gradients_matches_the_adamw_equations():
    rng = np.random.default_rng(0)
    parameters = [rng.normal(size=(2, 3)), rng.normal(size=4)]
    expected = np.concatenate(parameters, axis=None)
    optimizer = AdamW(parameters, betas=(0.9, 0.98), weight_decay=0.25)
    first_moment = second_moment = 0

    for step in range(1, 5):
        gradient = rng.normal(size=10)
        optimizer.apply_gradients([gradient[:6].reshape(2, 3), gradient[6:]], learning_rate=0.1)
        first_moment = 0.9 * first_moment + 0.1 * gradient
        second_moment = 0.98 * second_moment + 0.02 * gradient**2
        direction = first_moment / (1 - 0.9**step) / np.sqrt(second_moment / (1 - 0.98**step))
        expected -= 0.1 * (direction + 0.25 * expected)

    assert np.concatenate(parameters, axis=None) == pytest.approx(expected)
