import pytest
import torch

from coldlink.datasets import synthetic
from coldlink.models.nn.device import CPU, use_thread_count
from coldlink.models.nn.embedding_training import EmbeddingSettings, EmbeddingTrainer
from coldlink.models.nn.interactions import ComplExInteraction
from coldlink.models.nn.optimizers import Adam
from coldlink.models.nn.training import Trainer, compute_checkpoint_steps


class LinearTrainer(Trainer):
    """Its loss has a constant gradient, so that Adam adds 1 to the weight. Step 1 has an empty batch."""

    def __init__(self, step_count, checkpoint_count):
        self.weight = torch.zeros(1)
        checkpoint_steps = compute_checkpoint_steps(step_count, checkpoint_count)
        super().__init__("Training", [Adam([self.weight], learning_rate=1)], step_count, checkpoint_steps)

    def compute_loss(self, step):
        return None if step == 1 else -self.weight.sum()

    def build_checkpoint(self):
        return self.weight.item()


@pytest.mark.parametrize(
    ("step_count", "checkpoint_count", "expected"),
    [(10, 3, [3, 6, 9]), (3, 5, [1, 1, 2]), (4, 1, [3]), (0, 5, [0])],
)
def test_iter_checkpoints_yields_evenly_spaced_checkpoints(step_count, checkpoint_count, expected):
    checkpoints = list(LinearTrainer(step_count, checkpoint_count).iter_checkpoints())

    assert checkpoints == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("negatives", "expected_count"), [(8, 1), (1_000, 3)])
def test_iter_checkpoints_uses_all_threads_only_for_large_steps(monkeypatch, negatives, expected_count):
    monkeypatch.setenv("COLDLINK_THREADS", "3")
    graph = synthetic.generate_graph(600)
    settings = EmbeddingSettings(size=400, negatives=negatives, most_steps=2, checkpoints=2)
    trainer = EmbeddingTrainer(
        graph, graph.facts.get_visible().to_links(), ComplExInteraction(), settings, CPU
    )
    step_thread_counts = []
    monkeypatch.setattr(trainer, "run_step", lambda _: step_thread_counts.append(torch.get_num_threads()))

    with use_thread_count(2):
        checkpoint_thread_counts = [torch.get_num_threads() for _ in trainer.iter_checkpoints()]

    assert step_thread_counts == [expected_count] * 2
    assert checkpoint_thread_counts == [2, 2]
