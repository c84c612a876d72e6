"""The edges that MEAN and LAN aggregate, as index tensors on the model's device."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from coldlink.graph import Graph, Links
from coldlink.graph.time_axis import MAX_TIME
from coldlink.models.nn.functional import to_index_tensor
from coldlink.utils.arrays import Array, compute_offsets, compute_run_positions, mark_run_starts

# The odd integer nearest to 2 ** 64 divided by the golden ratio.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASH_ROUNDS = 3


def sample_neighbors(graph: Graph, max_count: int, sampling: Literal["earliest", "shuffled"]) -> Links:
    """Return up to `max_count` links of each entity, sorted by entity: its earliest, or a uniform sample."""
    entity_ids = np.arange(len(graph.entities))
    if sampling == "earliest":
        return graph.facts.near(entity_ids, -MAX_TIME, max_count)[1]
    _, links = graph.facts.near(entity_ids)
    links = links[np.lexsort((_hash_links(links), links.entity))]
    return links[compute_run_positions(links.entity) < max_count]


def _hash_links(links: Links) -> Array:
    """Return a hash of each link's time, and of its position among its entity's links at that time.

    A model is trained on one sample of neighbors, and is far less accurate with another. In the order of this
    hash, an added fact moves no link of another time. Ids are not hashed, as they depend on arrival order.
    """
    positions = compute_run_positions(np.cumsum(mark_run_starts(links.entity, links.time)))
    hashes = links.time.astype(np.float64).view(np.uint64)
    for _ in range(_HASH_ROUNDS):
        hashes = (hashes ^ (hashes >> 32)) * _HASH_MULTIPLIER + positions.astype(np.uint64)
    return hashes


@dataclass(frozen=True, eq=False)
class Neighborhoods:
    """The edges of some entities, sorted by entity."""

    edge_counts: Array  # [entities]
    neighbor_ids: Tensor  # [edges]
    relations: Tensor  # [edges], directed
    edge_weights: Tensor  # [edges], independent of the query and not trained

    @cached_property
    def segment_ids(self) -> Tensor:
        """The row of each edge's entity: [edges]."""
        edge_counts = to_index_tensor(self.edge_counts, self.relations.device)
        # Without `output_size`, the host would wait for the device.
        return torch.repeat_interleave(edge_counts, output_size=len(self.relations))

    @cached_property
    def _offsets(self) -> Array:
        return compute_offsets(self.edge_counts)

    def select_entities(self, entity_rows: Array) -> Neighborhoods:
        """Return the neighborhoods of `entity_rows`. Only arrays of that length are copied to the device."""
        device = self.relations.device
        edge_counts = self.edge_counts[entity_rows]
        offsets = compute_offsets(edge_counts)
        edge_count = int(offsets[-1])
        shifts = to_index_tensor(self._offsets[entity_rows] - offsets[:-1], device)
        edge_shifts = shifts.repeat_interleave(to_index_tensor(edge_counts, device), output_size=edge_count)
        edge_rows = torch.arange(edge_count, device=device) + edge_shifts
        columns = (self.neighbor_ids, self.relations, self.edge_weights)
        return Neighborhoods(edge_counts, *(column.index_select(0, edge_rows) for column in columns))
