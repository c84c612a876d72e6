"""The training loop of FILT and of every learned baseline."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Sequence

import numpy as np
from torch import Tensor

from coldlink.exceptions import InsufficientDataError
from coldlink.graph import Graph, Links
from coldlink.models.nn.device import use_thread_count
from coldlink.models.nn.optimizers import Optimizer
from coldlink.utils.logging import track_progress
from coldlink.utils.threads import get_thread_count


class Trainer[Checkpoint](ABC):
    """Gradient descent with checkpoints. A subclass defines the loss of a step, and what a checkpoint holds.

    Args:
        description: The label of the progress bar.
        optimizers: Together they update all weights.
        step_count: The number of training steps.
        checkpoint_steps: The numbers of completed steps at which a checkpoint is taken, besides the last.
    """

    has_large_steps = False
    """Whether a step runs on all threads, or else on one. Threads wait for each other after each operation,
    which on busy cores makes a step of many small operations several times slower than on one thread."""

    def __init__(
        self,
        description: str,
        optimizers: Sequence[Optimizer],
        step_count: int,
        checkpoint_steps: Container[int],
    ) -> None:
        self.description = description
        self.optimizers = optimizers
        self.step_count = step_count
        self.checkpoint_steps = checkpoint_steps

    def iter_checkpoints(self) -> Iterator[Checkpoint]:
        """Train, and yield each checkpoint. The last one is yielded even if `step_count` is 0."""
        steps = track_progress(range(self.step_count), self.description)
        while self._run_until_checkpoint(steps):
            yield self.build_checkpoint()
        yield self.build_checkpoint()

    def _run_until_checkpoint(self, steps: Iterator[int]) -> bool:
        """Run `steps` up to the next checkpoint, and return whether any remain."""
        with use_thread_count(get_thread_count() if self.has_large_steps else 1):
            for step in steps:
                self.run_step(step)
                if step + 1 in self.checkpoint_steps and step + 1 < self.step_count:
                    return True
        return False

    def run_step(self, step: int) -> None:
        """Update the weights once. `step` counts from 0."""
        loss = self.compute_loss(step)
        if loss is not None:
            loss.backward()
            for optimizer in self.optimizers:
                optimizer.apply_gradients()

    @abstractmethod
    def compute_loss(self, step: int) -> Tensor | None:
        """Sample a batch and return its loss, or None if the batch is empty."""

    @abstractmethod
    def build_checkpoint(self) -> Checkpoint:
        """Return the result of training so far."""


def compute_checkpoint_steps(step_count: int, checkpoint_count: int) -> frozenset[int]:
    """Return up to `checkpoint_count` evenly spaced numbers of completed steps, ending at `step_count`."""
    count = min(checkpoint_count, step_count)
    return frozenset((number * step_count + count - 1) // count for number in range(1, count + 1))


def iter_shuffled_batches(links: Links, batch_size: int, rng: np.random.Generator) -> Iterator[Links]:
    """Yield batches of `links` without end. Each epoch is shuffled anew, and drops its partial batch."""
    used_count = len(links) - len(links) % batch_size
    while True:
        for rows in rng.permutation(len(links))[:used_count].reshape(-1, batch_size):
            yield links[rows]


def iter_grouped_batches(
    links: Links, batch_size: int, group_size: int, rng: np.random.Generator
) -> Iterator[Links]:
    """Yield batches of `links` without end, in which each `group_size` links mostly have one relation.

    A group can then share negatives whose embeddings depend on the query relation, as LAN's do. `group_size`
    must divide `batch_size`.
    """
    used_count = len(links) - len(links) % batch_size
    while True:
        rows = rng.permutation(len(links))[:used_count]
        groups = rows[np.argsort(links.relation[rows], kind="stable")].reshape(-1, group_size)
        for batch_rows in groups[rng.permutation(len(groups))].reshape(-1, batch_size):
            yield links[batch_rows]


def require_training_facts(graph: Graph) -> None:
    """Raise `InsufficientDataError` if `graph` has no visible fact."""
    if not len(graph.facts):
        raise InsufficientDataError("Training needs at least 1 fact, and the graph has none.")
