"""The factored messages of a CPU against those that any device computes."""

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from coldlink.models.baselines.messages import FactoredMessages, Messages
from coldlink.models.baselines.neighborhoods import Neighborhoods

DIM = 22


@pytest.mark.parametrize("query_count", [1, 3])
@pytest.mark.parametrize("std", [0.3, 2], ids=["small", "saturated"])
def test_factored_messages_give_the_same_logits_sums_and_gradients(query_count, std):
    rng = np.random.default_rng(0)
    edge_counts = np.array([5, 0, 1, 30])
    neighbor_ids, relations, query_rows = (
        torch.from_numpy(rng.integers(count, size=edge_counts.sum())) for count in (20, 4, query_count)
    )
    edges = Neighborhoods(edge_counts, neighbor_ids, relations, torch.ones(len(relations)))
    shapes = [(25, DIM), (4, DIM), (DIM, 2 * DIM), (query_count, 2 * DIM), (2 * DIM,)]
    inputs = [
        torch.tensor(rng.normal(0, std, shape), dtype=torch.float32).requires_grad_() for shape in shapes
    ]
    entities, normals, key_weight, queries, attention_vector = inputs

    def compute_outputs(messages_class):
        messages = messages_class(edges, entities, normalize(normals))
        logits = messages.compute_logits(
            messages.compute_keys(key_weight), queries, query_rows, attention_vector
        )
        sums = messages.sum_by_entity(logits.relu())
        return [logits, sums, *torch.autograd.grad(sums.square().sum(), inputs)]

    for actual, expected in zip(compute_outputs(FactoredMessages), compute_outputs(Messages), strict=True):
        torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4 * expected.abs().max().item())
