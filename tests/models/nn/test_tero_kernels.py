"""TeRo's CPU kernels against its definition in PyTorch."""

import numpy as np
import pytest
import torch

from coldlink.models.nn.interactions import Interaction, TeRoInteraction

FACT_COUNT, ENTITY_COUNT = 19, 7
TERO = TeRoInteraction()


def sample_embeddings(rng, row_counts, dim):
    return [torch.from_numpy(rng.normal(size=(count, dim))).float().requires_grad_() for count in row_counts]


@pytest.mark.parametrize(("dim", "negative_count"), [(2, 1), (70, 4), (70, 5)])
def test_score_corruptions_matches_pytorch_in_scores_and_gradients(dim, negative_count):
    rng = np.random.default_rng(0)
    inputs = entities, relation, time = sample_embeddings(rng, (ENTITY_COUNT, FACT_COUNT, FACT_COUNT), dim)
    rows = rng.integers(ENTITY_COUNT, size=(FACT_COUNT, 2 + negative_count))
    (score_gradients,) = sample_embeddings(rng, [FACT_COUNT], 1 + negative_count)
    expected = Interaction.score_corruptions(TERO, entities, rows, relation, time)

    scores = TERO.score_corruptions(entities, rows, relation, time)

    torch.testing.assert_close(scores, expected)
    gradients, expected_gradients = (
        torch.autograd.grad(values, inputs, score_gradients) for values in (scores, expected)
    )
    torch.testing.assert_close(gradients, expected_gradients, atol=1e-4, rtol=1e-4)


def test_score_bidirectional_is_the_sum_of_both_directions():
    row_counts = (ENTITY_COUNT, *[FACT_COUNT] * 4)
    candidates, head, relation, inverse, time = sample_embeddings(np.random.default_rng(0), row_counts, 70)
    expected = [
        TERO.score_triples(head, relation, time, tail) + TERO.score_triples(tail, inverse, time, head)
        for tail in candidates
    ]

    scores = TERO.score_bidirectional(head, relation, inverse, time, candidates)

    torch.testing.assert_close(scores, torch.stack(expected, dim=1))
