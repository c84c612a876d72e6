"""Interaction functions: how an embedding model scores a fact from the embeddings of its parts.

An embedding stores the first real component of every coordinate, then the second, and so on. `head`,
`relation`, `time` and `tail` are [..., dim], and broadcast over their leading axes. `relation` concatenates
`relation_part_count` such vectors. `candidates` is [candidates, dim].
"""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from coldlink.models.nn.functional import gather_rows, multiply_complex, to_index_tensor
from coldlink.models.nn.losses import compute_n3
from coldlink.models.nn.tero_kernels import IndexedScores
from coldlink.utils.arrays import Array


class Interaction:
    """A bilinear score: the dot product of a query embedding and the tail. The defaults are ComplEx's."""

    component_count: ClassVar[int] = 2
    """The real components of one coordinate."""
    relation_part_count: ClassVar[int] = 1
    is_directed: ClassVar[bool] = True
    """Whether a relation and its inverse have separate embeddings."""
    is_temporal: ClassVar[bool] = False
    initial_std: ClassVar[float] = 0.01

    def compute_query_embedding(self, head: Tensor, relation: Tensor, time: Tensor) -> Tensor:
        return multiply_complex(head, relation)

    def score_triples(self, head: Tensor, relation: Tensor, time: Tensor, tail: Tensor) -> Tensor:
        """Return the score of each query with its own tail: [...]."""
        return (self.compute_query_embedding(head, relation, time) * tail).sum(dim=-1)

    def score_corruptions(self, entities: Tensor, rows: Array, relation: Tensor, time: Tensor) -> Tensor:
        """Return the score of each fact, and then of its corrupted copies: [facts, 1 + negatives].

        `rows` [facts, 2 + negatives] index `entities`: the head, the tail, and the negatives. The first half
        of those, rounded down, replace the head, and the others the tail.
        """
        head, tail, negative_heads, negative_tails = gather_rows(entities, rows).tensor_split(
            [1, 2, 1 + rows.shape[1] // 2], dim=1
        )
        pairs = ((head, tail), (negative_heads, tail), (head, negative_tails))
        scores = [
            self.score_triples(heads, relation[:, None], time[:, None], tails) for heads, tails in pairs
        ]
        return torch.cat(scores, dim=1)

    def score_targets(self, head: Tensor, relation: Tensor, time: Tensor, candidates: Tensor) -> Tensor:
        """Return `score_triples` for each query with each candidate as its tail: [queries, candidates]."""
        return self.compute_query_embedding(head, relation, time) @ candidates.T

    def score_bidirectional(
        self, head: Tensor, relation: Tensor, inverse_relation: Tensor, time: Tensor, candidates: Tensor
    ) -> Tensor:
        """Return the scores that candidates are ranked by. Only TeRo's include the inverse direction."""
        return self.score_targets(head, relation, time, candidates)

    def compute_regularizer(self, head: Tensor, relation: Tensor, time: Tensor, tail: Tensor) -> Tensor:
        """Return the N3 regularizer, summed over a batch."""
        count = self.component_count
        return compute_n3(head, count) + compute_n3(relation, count) + compute_n3(tail, count)

    def compute_temporal_regularizer(self, times: Tensor, drift: Tensor) -> Tensor:
        """Return the penalty on differences of consecutive `times` [times, dim]. `drift` is [1, dim]."""
        return compute_n3(times[1:] - times[:-1])


class ComplExInteraction(Interaction):
    """Re <s, r, conj(o)>.

    Trouillon et al. (2016), "Complex Embeddings for Simple Link Prediction".
    """


class DistMultInteraction(Interaction):
    """<s, r, o>, which GEN is pretrained with.

    Yang et al. (2015), "Embedding Entities and Relations for Learning and Inference in Knowledge Bases".
    """

    component_count = 1
    is_directed = False

    def compute_query_embedding(self, head: Tensor, relation: Tensor, time: Tensor) -> Tensor:
        return head * relation


class BiQUEInteraction(Interaction):
    """The Hamilton product (s + translation) multiplier, of quaternions with complex coefficients.

    Guo and Kok (2021), "BiQUE: Biquaternionic Embeddings of Knowledge Graphs".
    """

    component_count = 8
    relation_part_count = 2
    initial_std = 0.001

    def compute_query_embedding(self, head: Tensor, relation: Tensor, time: Tensor) -> Tensor:
        translation, multiplier = relation.chunk(2, dim=-1)
        return _multiply_biquaternions(head + translation, multiplier)

    def compute_regularizer(self, head: Tensor, relation: Tensor, time: Tensor, tail: Tensor) -> Tensor:
        translation, multiplier = relation.chunk(2, dim=-1)
        count = self.component_count
        return (
            2 * compute_n3(head + translation, count)
            + 0.5 * compute_n3(multiplier, count)
            + 2 * compute_n3(tail, count)
        )


class TNTComplExInteraction(Interaction):
    """ComplEx with the relation (temporal * time + static).

    Lacroix et al. (2020), "Tensor Decompositions for Temporal Knowledge Base Completion".
    """

    relation_part_count = 2
    is_temporal = True

    def compute_query_embedding(self, head: Tensor, relation: Tensor, time: Tensor) -> Tensor:
        temporal, static = relation.chunk(2, dim=-1)
        return multiply_complex(head, multiply_complex(temporal, time) + static)

    def compute_regularizer(self, head: Tensor, relation: Tensor, time: Tensor, tail: Tensor) -> Tensor:
        temporal, static = relation.chunk(2, dim=-1)
        return (
            2 * compute_n3(head)
            + compute_n3(multiply_complex(temporal, time))
            + compute_n3(static)
            + 2 * compute_n3(tail)
        )


class TeLMInteraction(Interaction):
    """The geometric product s (r time), of multivectors x0 + x1 g1 + x2 g2 + x3 g1 g2.

    Xu et al. (2021), "Temporal Knowledge Graph Completion using a Linear Temporal Regularizer and
    Multivector Embeddings".
    """

    component_count = 4
    is_temporal = True

    def compute_query_embedding(self, head: Tensor, relation: Tensor, time: Tensor) -> Tensor:
        product = _multiply_multivectors(head, _multiply_multivectors(relation, time))
        q0, q1, q2, q3 = product.chunk(4, dim=-1)
        return torch.cat([q0, -q1, -q2, q3], dim=-1)

    def compute_regularizer(self, head: Tensor, relation: Tensor, time: Tensor, tail: Tensor) -> Tensor:
        count = self.component_count
        return (
            compute_n3(head, count)
            + compute_n3(_multiply_multivectors(relation, time), count)
            + compute_n3(tail, count)
        )

    def compute_temporal_regularizer(self, times: Tensor, drift: Tensor) -> Tensor:
        # The moduli are over the pairs (x0, x2) and (x1, x3), as in the authors' code.
        return compute_n3(times[1:] - times[:-1] - drift)


class TeRoInteraction(Interaction):
    """Minus the L1 norm of s(t) + r - conj(o(t)), where time rotates the entities. It is not bilinear.

    The first half of a time embedding holds the rotation's phases.
    Xu et al. (2020), "TeRo: A Time-aware Knowledge Graph Embedding via Temporal Rotation".
    """

    is_temporal = True
    initial_std = 0.15

    def score_triples(self, head: Tensor, relation: Tensor, time: Tensor, tail: Tensor) -> Tensor:
        difference = _rotate_entities(head, time) + relation - _to_conjugate(_rotate_entities(tail, time))
        return -difference.abs().sum(dim=-1)

    def score_corruptions(self, entities: Tensor, rows: Array, relation: Tensor, time: Tensor) -> Tensor:
        if not entities.is_cpu:
            return super().score_corruptions(entities, rows, relation, time)
        columns = np.arange(1, rows.shape[1])
        replaces_head = (columns > 1) & (columns <= rows.shape[1] // 2)
        head_rows = np.where(replaces_head, rows[:, 1:], rows[:, :1])
        tail_rows = np.where(replaces_head, rows[:, 1:2], rows[:, 1:])
        return IndexedScores.apply(entities, relation, _compute_rotation(time), head_rows, tail_rows)

    def score_targets(self, head: Tensor, relation: Tensor, time: Tensor, candidates: Tensor) -> Tensor:
        query_embedding = _to_conjugate(_rotate_entities(head, time) + relation)
        return _score_by_distance([query_embedding], time, candidates)

    def score_bidirectional(
        self, head: Tensor, relation: Tensor, inverse_relation: Tensor, time: Tensor, candidates: Tensor
    ) -> Tensor:
        if candidates.is_cpu:
            entities, rotation = torch.cat([head, candidates]), _compute_rotation(time)
            head_rows, candidate_columns = np.indices((len(head), len(candidates)))
            candidate_rows = len(head) + candidate_columns
            scores = IndexedScores.apply(entities, relation, rotation, head_rows, candidate_rows)
            return scores + IndexedScores.apply(
                entities, inverse_relation, rotation, candidate_rows, head_rows
            )
        rotated_head = _rotate_entities(head, time)
        forward_query = _to_conjugate(rotated_head + relation)
        inverse_query = _to_conjugate(rotated_head) - inverse_relation
        return _score_by_distance([forward_query, inverse_query], time, candidates)


def _multiply_biquaternions(left: Tensor, right: Tensor) -> Tensor:
    a, b, c, d = left.chunk(4, dim=-1)
    e, f, g, h = right.chunk(4, dim=-1)
    coefficients = (
        multiply_complex(a, e) - multiply_complex(b, f) - multiply_complex(c, g) - multiply_complex(d, h),
        multiply_complex(a, f) + multiply_complex(b, e) + multiply_complex(c, h) - multiply_complex(d, g),
        multiply_complex(a, g) - multiply_complex(b, h) + multiply_complex(c, e) + multiply_complex(d, f),
        multiply_complex(a, h) + multiply_complex(b, g) - multiply_complex(c, f) + multiply_complex(d, e),
    )
    return torch.cat(coefficients, dim=-1)


def _multiply_multivectors(left: Tensor, right: Tensor) -> Tensor:
    x0, x1, x2, x3 = left.chunk(4, dim=-1)
    y0, y1, y2, y3 = right.chunk(4, dim=-1)
    coefficients = (
        x0 * y0 + x1 * y1 + x2 * y2 - x3 * y3,
        x0 * y1 + x1 * y0 - x2 * y3 + x3 * y2,
        x0 * y2 + x2 * y0 + x1 * y3 - x3 * y1,
        x0 * y3 + x3 * y0 + x1 * y2 - x2 * y1,
    )
    return torch.cat(coefficients, dim=-1)


def _score_by_distance(query_embeddings: list[Tensor], time: Tensor, candidates: Tensor) -> Tensor:
    """Return minus the L1 distances to the rotated `candidates`, summed over `query_embeddings`.

    The candidates are rotated once for each distinct time. The result is [queries, candidates].
    """
    scores = time.new_zeros(len(time), len(candidates))
    distinct_times, inverse_indices = time.unique(dim=0, return_inverse=True)
    # On the host, since indexing with a mask on a GPU would wait for the device at each time.
    time_indices = inverse_indices.numpy(force=True)
    for time_index, distinct_time in enumerate(distinct_times):
        rows = to_index_tensor(np.flatnonzero(time_indices == time_index), time.device)
        rotated_candidates = _rotate_entities(candidates, distinct_time)
        first, *others = (
            torch.cdist(gather_rows(query_embedding, rows), rotated_candidates, p=1)
            for query_embedding in query_embeddings
        )
        scores.index_copy_(0, rows, -sum(others, first))
    return scores


def _compute_rotation(time: Tensor) -> Tensor:
    phases, _ = time.chunk(2, dim=-1)
    return torch.cat([phases.cos(), phases.sin()], dim=-1)


def _rotate_entities(entities: Tensor, time: Tensor) -> Tensor:
    return multiply_complex(entities, _compute_rotation(time))


def _to_conjugate(embeddings: Tensor) -> Tensor:
    real, imaginary = embeddings.chunk(2, dim=-1)
    return torch.cat([real, -imaginary], dim=-1)
