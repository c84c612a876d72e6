import numpy as np
import pytest

STEP = 1e-6


@pytest.fixture(scope="session")
def assert_gradients():
    """A function that compares `gradients` with central differences in every element of `parameters`."""

    def compare_gradients(compute_loss, parameters, gradients):
        for parameter, gradient in zip(parameters, gradients, strict=True):
            expected = np.empty_like(parameter)
            for index, value in np.ndenumerate(parameter):
                parameter[index] = value + STEP
                upper_loss = compute_loss()
                parameter[index] = value - STEP
                expected[index] = (upper_loss - compute_loss()) / (2 * STEP)
                parameter[index] = value
            assert expected.any()
            np.testing.assert_allclose(gradient, expected, rtol=1e-5, atol=1e-6, strict=True)

    return compare_gradients
