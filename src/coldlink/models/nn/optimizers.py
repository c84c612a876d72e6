"""The optimizers that `Trainer` runs, and weight averaging."""

from collections.abc import Iterable, Mapping
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import clip_grads_with_norm_, get_total_norm

from coldlink.models.nn.functional import gather_rows, to_index_tensor
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_kernel

_ADAGRAD_EPSILON = 1e-10
# A moving average starts with a small decay, so that the initial weights soon stop counting.
_AVERAGE_WARMUP_STEPS = 10


class Optimizer(Protocol):
    def apply_gradients(self) -> None:
        """Update the weights from the gradients of the last backward pass, which are not used again."""


class Adam:
    """PyTorch's fused Adam, after clipping the gradients' total norm unless `max_gradient_norm` is None."""

    def __init__(
        self, weights: Iterable[Tensor], learning_rate: float, max_gradient_norm: float | None = None
    ) -> None:
        self._weights = [weight.requires_grad_() for weight in weights]
        self._max_gradient_norm = max_gradient_norm
        self._optimizer = torch.optim.Adam(self._weights, learning_rate, fused=True)

    def apply_gradients(self) -> None:
        if self._max_gradient_norm is not None:
            norm = get_total_norm([weight.grad for weight in self._weights if weight.grad is not None])
            # On a GPU, the comparison would wait for the device.
            if not norm.is_cpu or norm > self._max_gradient_norm:
                clip_grads_with_norm_(self._weights, self._max_gradient_norm, norm)
        self._optimizer.step()
        self._optimizer.zero_grad()


class AdagradTable:
    """An embedding table that Adagrad trains a few rows at a time, at a cost independent of its length.

    Each step calls one of the `select_` methods once, and then `apply_gradients`.

    `torch.optim.Adagrad` with sparse gradients is slower, since it copies the rows several times.
    """

    def __init__(self, embeddings: Tensor, learning_rate: float) -> None:
        self.embeddings = embeddings
        self._learning_rate = learning_rate
        self._squared_gradient_sums = torch.zeros_like(embeddings)
        self._selected_ids: Tensor | None = None  # None selects every row.
        self._selected_rows = embeddings  # The autograd leaf of the current step.

    def select_rows(self, ids: Array) -> Tensor:
        """Return the trainable embeddings of `ids`, which may repeat: [*ids.shape, dim]."""
        return gather_rows(*self.select_distinct_rows(ids))

    def select_distinct_rows(self, ids: Array) -> tuple[Tensor, Array]:
        """Return the trainable embeddings of the distinct `ids`, and the row of each of `ids` among them."""
        distinct_ids, inverse_indices = np.unique(ids, return_inverse=True)
        self._selected_ids = to_index_tensor(distinct_ids, self.embeddings.device)
        self._selected_rows = self.embeddings.index_select(0, self._selected_ids).requires_grad_()
        return self._selected_rows, inverse_indices

    def select_all_rows(self) -> Tensor:
        """Return the whole table as a trainable tensor."""
        self._selected_ids = None
        self._selected_rows = self.embeddings.detach().requires_grad_()
        return self._selected_rows

    def apply_gradients(self) -> None:
        gradient = self._selected_rows.grad
        if gradient is None:
            return
        rows = self._selected_rows.detach()
        ids = self._selected_ids
        if ids is None:
            self._update_rows(rows, self._squared_gradient_sums, gradient)
            return
        if rows.is_cpu:
            table, sums = self.embeddings.numpy(), self._squared_gradient_sums.numpy()
            gradients = gradient.contiguous().numpy()
            _apply_adagrad(table, sums, ids.numpy(), gradients, np.float32(self._learning_rate))
            return
        squared_sums = self._squared_gradient_sums.index_select(0, ids)
        self._update_rows(rows, squared_sums, gradient)
        self._squared_gradient_sums.index_copy_(0, ids, squared_sums)
        self.embeddings.index_copy_(0, ids, rows)

    def reset_state(self) -> None:
        """Discard the accumulated gradients, which restores the full learning rate."""
        self._squared_gradient_sums.zero_()

    def _update_rows(self, rows: Tensor, squared_sums: Tensor, gradient: Tensor) -> None:
        """Apply Adagrad's update to `rows` and `squared_sums`, in place."""
        squared_sums.addcmul_(gradient, gradient)
        rows.addcdiv_(gradient, squared_sums.sqrt().add_(_ADAGRAD_EPSILON), value=-self._learning_rate)


@compile_kernel
def _apply_adagrad(
    embeddings: Array, squared_sums: Array, ids: Array, gradients: Array, learning_rate: np.float32
) -> None:
    """As `AdagradTable._update_rows`, on the rows `ids` in one pass, without copying them out and back."""
    epsilon = np.float32(_ADAGRAD_EPSILON)
    for row in range(len(ids)):
        embedding, squared_sum, gradient = embeddings[ids[row]], squared_sums[ids[row]], gradients[row]
        for k in range(len(gradient)):
            squared_sum[k] += gradient[k] * gradient[k]
            embedding[k] -= learning_rate * gradient[k] / (np.sqrt(squared_sum[k]) + epsilon)


class MovingAverage:
    """An exponential moving average of `live_weights`. With a `decay` of 0, it shares their memory."""

    def __init__(self, live_weights: Mapping[str, Tensor], decay: float) -> None:
        self._live_weights = {name: weight.detach() for name, weight in live_weights.items()}
        self._decay = decay
        self.weights = self._live_weights
        if decay:
            self.weights = {name: weight.clone() for name, weight in self._live_weights.items()}

    def update_weights(self, step: int) -> None:
        """Move the average towards the live weights. `step` counts from 0."""
        if self._decay:
            decay = min(self._decay, step / (step + _AVERAGE_WARMUP_STEPS))
            for name, weight in self._live_weights.items():
                self.weights[name].lerp_(weight, 1 - decay)
