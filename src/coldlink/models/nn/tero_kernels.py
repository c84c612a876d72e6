"""TeRo's scores on a CPU, where PyTorch would spend most of its time on intermediate tensors.

`TeRoInteraction.score_triples` defines the same scores for any device, and a test compares the two. Each loop
over coordinates writes one array, so that LLVM vectorizes it.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from coldlink.models.nn.row_kernels import split_complex, to_contiguous_array
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_kernel

# The facts of a tile are scored together, so that an entity's row that they share is read once.
_TILE_SIZE = 16
# A sum is halved by vector additions until at most this many terms remain.
_MAX_SERIAL_TERMS = 16


class IndexedScores(torch.autograd.Function):
    """The differentiable scores, [facts, pairs], of pairs of rows of `entities`, which are never gathered.

    `relation` and `rotation` are [facts, dim]. `head_rows` and `tail_rows` are [facts, pairs].
    """

    @staticmethod
    def forward(
        context: Any, entities: Tensor, relation: Tensor, rotation: Tensor, head_rows: Array, tail_rows: Array
    ) -> Tensor:
        embeddings = [to_contiguous_array(tensor) for tensor in (entities, relation, rotation)]
        rows = [np.array(ids, np.int64, order="C") for ids in (head_rows, tail_rows)]
        buffer = np.empty(entities.shape[1], np.float32)
        context.arguments = [*embeddings, *rows, buffer]
        scores = np.empty(head_rows.shape, np.float32)
        arguments = [*context.arguments, scores]
        _fill_scores(*arguments)
        return torch.from_numpy(scores)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        outputs = [np.zeros_like(embeddings) for embeddings in context.arguments[:3]]
        arguments = [*context.arguments, to_contiguous_array(gradients[0]), *outputs]
        _add_gradients(*arguments)
        return (*map(torch.from_numpy, outputs), None, None)


@compile_inline
def _fill_difference(head: Array, relation: Array, rotation: Array, tail: Array, difference: Array) -> None:
    """Write head * rotation + relation - conj(tail * rotation) to `difference`."""
    head_re, head_im = split_complex(head)
    tail_re, tail_im = split_complex(tail)
    relation_re, relation_im = split_complex(relation)
    cos, sin = split_complex(rotation)
    real, imaginary = split_complex(difference)
    for k in range(len(cos)):
        real[k] = (head_re[k] - tail_re[k]) * cos[k] - (head_im[k] - tail_im[k]) * sin[k] + relation_re[k]
    for k in range(len(cos)):
        imaginary[k] = (
            (head_re[k] + tail_re[k]) * sin[k] + (head_im[k] + tail_im[k]) * cos[k] + relation_im[k]
        )


@compile_inline
def _compute_l1_norm(values: Array) -> np.float32:
    """Return the sum of the absolute `values`, which it overwrites."""
    count = len(values)
    while count > _MAX_SERIAL_TERMS:
        remaining_count = (count + 1) // 2
        upper = values[remaining_count:count]
        for k in range(len(upper)):
            values[k] = abs(values[k]) + abs(upper[k])
        count = remaining_count
    total = np.float32(0)
    for k in range(count):
        total += abs(values[k])
    return total


@compile_kernel
def _fill_scores(
    entities: Array,
    relation: Array,
    rotation: Array,
    head_rows: Array,
    tail_rows: Array,
    buffer: Array,
    scores: Array,
) -> None:
    fact_count, pair_count = scores.shape
    for start in range(0, fact_count, _TILE_SIZE):
        for pair in range(pair_count):
            for fact in range(start, min(start + _TILE_SIZE, fact_count)):
                head, tail = entities[head_rows[fact, pair]], entities[tail_rows[fact, pair]]
                _fill_difference(head, relation[fact], rotation[fact], tail, buffer)
                scores[fact, pair] = -_compute_l1_norm(buffer)


@compile_inline
def _add_factor_gradient(gradient: Array, factor: Array, real_sign: np.float32, output: Array) -> None:
    """Add to `output` the gradient of x in x * `factor`, or in -conj(x * `factor`) if `real_sign` is -1."""
    gradient_re, gradient_im = split_complex(gradient)
    factor_re, factor_im = split_complex(factor)
    real, imaginary = split_complex(output)
    for k in range(len(real)):
        real[k] += gradient_im[k] * factor_im[k] + real_sign * gradient_re[k] * factor_re[k]
    for k in range(len(real)):
        imaginary[k] += gradient_im[k] * factor_re[k] - real_sign * gradient_re[k] * factor_im[k]


@compile_kernel
def _add_gradients(
    entities: Array,
    relation: Array,
    rotation: Array,
    head_rows: Array,
    tail_rows: Array,
    buffer: Array,
    score_gradients: Array,
    entity_gradients: Array,
    relation_gradients: Array,
    rotation_gradients: Array,
) -> None:
    fact_count, pair_count = score_gradients.shape
    for fact in range(fact_count):
        relation_gradient = relation_gradients[fact]
        for pair in range(pair_count):
            head_row, tail_row = head_rows[fact, pair], tail_rows[fact, pair]
            _fill_difference(entities[head_row], relation[fact], rotation[fact], entities[tail_row], buffer)
            norm_gradient = -score_gradients[fact, pair]
            for k in range(len(buffer)):  # The difference becomes its gradient.
                buffer[k] = norm_gradient * (np.float32(buffer[k] > 0) - np.float32(buffer[k] < 0))
            for k in range(len(buffer)):
                relation_gradient[k] += buffer[k]
            for row, real_sign in ((head_row, np.float32(1)), (tail_row, np.float32(-1))):
                _add_factor_gradient(buffer, rotation[fact], real_sign, entity_gradients[row])
                _add_factor_gradient(buffer, entities[row], real_sign, rotation_gradients[fact])
