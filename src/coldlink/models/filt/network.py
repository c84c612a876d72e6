"""Figure 1 of the FILT paper: the two concept branches around the graph encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from coldlink.models.filt.concepts import ConceptBranch
from coldlink.models.filt.encoders import ENCODERS, GraphEncoder, GraphExtent, QueryContext
from coldlink.models.filt.settings import FiltSettings
from coldlink.models.nn.functional import gather_rows, replace_rows, sum_weighted_rows
from coldlink.sampling.episodes import Support
from coldlink.utils.arrays import Array, take_or_default


class FiltNetwork(nn.Module):
    """The weights that all entities share. It is created on the CPU."""

    def __init__(self, settings: FiltSettings, extent: GraphExtent, rng: np.random.Generator) -> None:
        super().__init__()
        self.upper_branch = ConceptBranch(settings, "upper", rng)
        self.lower_branch = ConceptBranch(settings, "lower", rng)
        self.encoder: GraphEncoder = ENCODERS[settings.encoder](settings, extent, rng)

    @classmethod
    def from_weights(
        cls, settings: FiltSettings, extent: GraphExtent, weights: Mapping[str, Tensor]
    ) -> FiltNetwork:
        """Return a frozen network with a copy of its entries in `weights`, on their device."""
        network = cls(settings, extent, np.random.default_rng(0)).to(weights["encoder.weight"].device)
        network.load_state_dict({name: weights[name] for name in network.state_dict()})
        return network.requires_grad_(False)

    def apply_upper_branch(self, entity_embeddings: Tensor, concept_information: Tensor) -> Tensor:
        """Return h_e + delta_1 sigma(W_c^1 h_e^C): the encoder's input, and a known entity's embedding."""
        return entity_embeddings + self.upper_branch(concept_information)

    def encode_newcomers(
        self, support: Support, neighbors: Tensor, relations: Tensor, concept_information: Tensor
    ) -> EncodedNewcomers:
        """Compute the parts of one aggregation step that do not depend on the query.

        Args:
            support: The newcomers' support facts.
            neighbors: The embedding of each fact's other end: [newcomers, facts, dim].
            relations: That of each fact's relation, directed at the newcomer: [newcomers, facts, dim].
            concept_information: Each newcomer's h_e^C: [newcomers, dim].
        """
        messages = self.encoder.compute_messages(support, neighbors, relations)
        keys = self.encoder.compute_keys(support, relations)
        return EncodedNewcomers(self.encoder, support, messages, keys, self.lower_branch(concept_information))


@dataclass(frozen=True, eq=False)
class EncodedNewcomers:
    """The terms of equation 4, which is summed for each query because gamma depends on the query's time."""

    encoder: GraphEncoder
    support: Support
    messages: Tensor  # [newcomers, facts, dim]
    keys: Tensor  # [newcomers, facts, dim or 0]
    lower_branch_terms: Tensor  # delta_2 sigma(W_c^2 h_e^C): [newcomers, dim]

    def compute_embeddings(self, rows: Array, context: QueryContext) -> Tensor:
        """Return h_(e', t_q) for pairs of a newcomer's row and a query: [pairs, dim]."""
        fact_times, is_present = self.support.time.T[:, rows], self.support.is_present.T[:, rows]
        keys = gather_rows(self.keys, rows).transpose(0, 1)  # [facts, pairs, dim or 0]
        importance = self.encoder.compute_importance(context, fact_times, keys, is_present)
        # Equation 4, with the lower branch as one more term, of weight 1.
        term_count = len(importance) + 1
        term_ids = (rows[:, None] * term_count + np.arange(term_count)).ravel()  # [pairs * terms]
        weights = pad(importance.T, (0, 1), value=1).flatten()
        return sum_weighted_rows(
            self._terms, term_ids, weights, np.arange(len(rows)).repeat(term_count), len(rows)
        )

    def score_candidates(self, rows: Array, query_embeddings: Tensor, context: QueryContext) -> Tensor:
        """Return the score of each newcomer in `rows` as the answer of each query: [queries, rows].

        The score is linear in h_(e', t_q). Scoring the messages first avoids a tensor [queries, rows, dim].
        """
        support = self.support[rows]
        keys = gather_rows(self.keys, rows).transpose(0, 1)[:, :, None]  # [facts, rows, 1, dim or 0]
        fact_times = support.time.T[..., None]  # [facts, rows, 1]
        is_present = support.is_present.T[..., None]
        importance = self.encoder.compute_importance(context, fact_times, keys, is_present)
        messages = gather_rows(self.messages, rows).transpose(0, 1).contiguous()
        message_scores = messages @ query_embeddings.T  # [facts, rows, queries], as is `importance`
        aggregated = (importance * message_scores).sum(dim=0)  # Equation 4.
        return (aggregated + gather_rows(self.lower_branch_terms, rows) @ query_embeddings.T).T

    def substitute_embeddings(self, embeddings: Tensor, entity_ids: Array, context: QueryContext) -> Tensor:
        """Return the `embeddings` [..., dim] of `entity_ids` [...], with h_(e', t_q) for each newcomer."""
        rows = self._find_rows(entity_ids.ravel())
        positions = np.flatnonzero(rows >= 0)
        relations = gather_rows(context.relation.flatten(end_dim=-2), positions)
        encoded = self.compute_embeddings(
            rows[positions], QueryContext(context.time.ravel()[positions], relations)
        )
        return replace_rows(embeddings.flatten(end_dim=-2), positions, encoded).reshape(embeddings.shape)

    def gather_embeddings(
        self, table: Tensor, table_rows: Array, entity_ids: Array, context: QueryContext
    ) -> Tensor:
        """As `substitute_embeddings` on the rows `table_rows` of `table`, which are read only if needed."""
        rows = self._find_rows(entity_ids.ravel())
        if (rows < 0).any():
            return self.substitute_embeddings(gather_rows(table, table_rows), entity_ids, context)
        flat_context = QueryContext(context.time.ravel(), context.relation.flatten(end_dim=-2))
        return self.compute_embeddings(rows, flat_context).unflatten(0, entity_ids.shape)

    def _find_rows(self, entity_ids: Array) -> Array:
        """Return each entity's row, or -1 if it is not one of these newcomers."""
        return take_or_default(self._row_by_entity, entity_ids, -1)

    @cached_property
    def _terms(self) -> Tensor:
        """Each newcomer's messages, and then its lower branch: [newcomers * (facts + 1), dim]."""
        return torch.cat([self.messages, self.lower_branch_terms[:, None]], dim=1).flatten(end_dim=1)

    @cached_property
    def _row_by_entity(self) -> Array:
        rows = np.full(self.support.entity.max(initial=-1) + 1, -1)
        rows[self.support.entity] = np.arange(len(self.support))
        return rows
