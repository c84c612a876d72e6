"""The CPU kernels against PyTorch's own operations and gradients."""

import numpy as np
import pytest
import torch

from coldlink.models.filt.attention import SparseGroups
from coldlink.models.nn.device import CPU
from coldlink.models.nn.functional import gather_rows, multiply_complex, sum_weighted_rows

# Larger than a vector register and not a multiple of one, so that each loop has a remainder.
DIM = 74


def sample_tensors(*shapes):
    rng = np.random.default_rng(0)
    return [
        torch.tensor(rng.normal(0, 0.4, shape), dtype=torch.float32, requires_grad=True) for shape in shapes
    ]


def assert_equal_values_and_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected)
    gradients, expected_gradients = (
        torch.autograd.grad(output.sin().sum(), inputs) for output in (actual, expected)
    )
    torch.testing.assert_close(gradients, expected_gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("ids", [np.array([[4, 0, 4], [1, 4, 0]], np.int32), np.zeros(0, np.int64)])
def test_gather_rows_sums_gradients_of_repeated_ids(ids):
    (table,) = sample_tensors((6, DIM))

    assert_equal_values_and_gradients(gather_rows(table, ids), table[torch.from_numpy(ids)], [table])


@pytest.mark.parametrize("trains_weights", [False, True])
def test_sum_weighted_rows_matches_indexing(trains_weights):
    table, weights = sample_tensors((6, DIM), (5,))
    weights.requires_grad_(trains_weights)
    ids, segment_ids = np.array([4, 0, 4, 1, 4]), np.array([2, 0, 2, 2, 0])

    sums = sum_weighted_rows(table, ids, weights, segment_ids, 4)

    terms = weights[:, None] * table[ids]
    expected = torch.stack([terms[segment_ids == segment].sum(dim=0) for segment in range(4)])
    assert_equal_values_and_gradients(sums, expected, [table, weights] if trains_weights else [table])


def test_multiply_complex_matches_complex_tensors():
    left, right = sample_tensors((2, 3, DIM), (2, 3, DIM))

    products = torch.complex(*left.chunk(2, dim=-1)) * torch.complex(*right.chunk(2, dim=-1))

    expected = torch.cat([products.real, products.imag], dim=-1)
    assert_equal_values_and_gradients(multiply_complex(left, right), expected, [left, right])


@pytest.mark.parametrize("has_queries", [False, True])
def test_apply_attention_matches_unfused_attention(has_queries):
    # An empty group, a small one, and one that a GPU would sum in chunks.
    is_member = np.random.default_rng(0).random((3, 400)) < np.array([[0], [0.02], [0.9]])
    groups = SparseGroups(*np.nonzero(is_member), is_member.shape, CPU)
    table, queries = sample_tensors((400, DIM), (3, DIM))
    arguments = (queries if has_queries else None, table)

    assert_equal_values_and_gradients(
        groups.apply_attention(*arguments),
        groups.apply_unfused_attention(*arguments),
        [table, queries] if has_queries else [table],
    )
