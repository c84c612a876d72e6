"""AdamW (Loshchilov and Hutter, 2019) for NumPy arrays."""

from collections.abc import Sequence

import numpy as np

from coldlink.utils.arrays import Array, compute_offsets

_EPSILON = 1e-8


class AdamW:
    """Updates `parameters` in place.

    Args:
        parameters: The arrays to train, of one dtype.
        betas: The decay rates of the gradient's first and second moments.
        weight_decay: The share that a parameter shrinks by in a step, for a learning rate of 1.
    """

    def __init__(self, parameters: Sequence[Array], betas: tuple[float, float], weight_decay: float) -> None:
        self.parameters = parameters
        self.betas = betas
        self.weight_decay = weight_decay
        self.offsets = compute_offsets(np.array([parameter.size for parameter in parameters])).tolist()
        # The moments of all parameters are concatenated, because a NumPy call costs more than a small array.
        self.first_moment, self.second_moment = np.zeros((2, self.offsets[-1]), parameters[0].dtype)
        self.step_count = 0

    def apply_gradients(self, gradients: Sequence[Array], learning_rate: float) -> None:
        """Take one step. `gradients` are in the order of `parameters`."""
        self.step_count += 1
        first_beta, second_beta = self.betas
        gradient = np.concatenate(gradients, axis=None)
        self.first_moment += (1 - first_beta) * (gradient - self.first_moment)
        self.second_moment += (1 - second_beta) * (gradient * gradient - self.second_moment)
        deviation = np.sqrt(self.second_moment / (1 - second_beta**self.step_count)) + _EPSILON
        update = learning_rate / (1 - first_beta**self.step_count) * self.first_moment / deviation
        for parameter, offset in zip(self.parameters, self.offsets, strict=False):
            parameter *= 1 - learning_rate * self.weight_decay
            parameter -= update[offset : offset + parameter.size].reshape(parameter.shape)
