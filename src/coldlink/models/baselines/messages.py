"""The messages that MEAN and LAN aggregate: each edge's neighbor, projected on its relation's hyperplane."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from coldlink.models.baselines.lan_kernels import AttentionLogits
from coldlink.models.baselines.neighborhoods import Neighborhoods
from coldlink.models.nn.functional import gather_rows, sum_segments, sum_weighted_rows
from coldlink.models.nn.row_kernels import RowDotProducts


@dataclass(frozen=True, eq=False)
class Messages:
    """The messages e - (e . n) n of `edges`, for a neighbor's embedding e and a relation's unit normal n."""

    edges: Neighborhoods
    entities: Tensor  # [entities, dim]
    unit_normals: Tensor  # [directed relations, dim]

    def sum_by_entity(self, weights: Tensor) -> Tensor:
        """Return the sum of each entity's messages times `weights` [edges]: [entities of `edges`, dim]."""
        return sum_segments(
            weights[:, None] * self._rows, self.edges.segment_ids, len(self.edges.edge_counts)
        )

    def compute_keys(self, key_weight: Tensor) -> list[Tensor]:
        """Return the messages times `key_weight`, in the form that `compute_logits` reads."""
        return [self._rows @ key_weight]

    def compute_logits(
        self, keys: list[Tensor], queries: Tensor, query_rows: Tensor, attention_vector: Tensor
    ) -> Tensor:
        """Return LAN's `attention_vector` . tanh(query + key) for each edge. `query_rows` index `queries`."""
        if len(queries) > 1:  # A single row broadcasts.
            queries = gather_rows(queries, query_rows)
        return (queries + keys[0]).tanh_() @ attention_vector

    @cached_property
    def _rows(self) -> Tensor:
        neighbors = gather_rows(self.entities, self.edges.neighbor_ids)
        unit_normals = gather_rows(self.unit_normals, self.edges.relations)
        return neighbors - (neighbors * unit_normals).sum(dim=1, keepdim=True) * unit_normals


class FactoredMessages(Messages):
    """The same for a CPU, with no tensor [edges, dim]: linear maps apply to e and to n separately."""

    def sum_by_entity(self, weights: Tensor) -> Tensor:
        edges = self.edges
        segments = (edges.segment_ids, len(edges.edge_counts))
        neighbor_sums = sum_weighted_rows(self.entities, edges.neighbor_ids, weights, *segments)
        normal_sums = sum_weighted_rows(self.unit_normals, edges.relations, weights * self._dots, *segments)
        return neighbor_sums - normal_sums

    def compute_keys(self, key_weight: Tensor) -> list[Tensor]:
        is_neighbor = torch.bincount(self.edges.neighbor_ids) > 0
        neighbor_keys = gather_rows(self.entities, is_neighbor.nonzero()[:, 0]) @ key_weight
        neighbor_rows = gather_rows(is_neighbor.cumsum(0) - 1, self.edges.neighbor_ids)
        return [neighbor_keys, neighbor_rows, self.unit_normals @ key_weight]

    def compute_logits(
        self, keys: list[Tensor], queries: Tensor, query_rows: Tensor, attention_vector: Tensor
    ) -> Tensor:
        neighbor_keys, neighbor_rows, normal_keys = keys
        trained = (queries, neighbor_keys, normal_keys, self._dots, attention_vector)
        return AttentionLogits.apply(*trained, query_rows, neighbor_rows, self.edges.relations)

    @cached_property
    def _dots(self) -> Tensor:
        """e . n: [edges]."""
        edges = self.edges
        return RowDotProducts.apply(self.entities, edges.neighbor_ids, self.unit_normals, edges.relations)


def build_messages(edges: Neighborhoods, entities: Tensor, normals: Tensor) -> Messages:
    """Return the messages of `edges`, in the form that is fastest on the device of `entities`."""
    messages_class = FactoredMessages if entities.is_cpu else Messages
    return messages_class(edges, entities, normalize(normals))
