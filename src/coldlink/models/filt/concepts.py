"""The concept modeling component: section 4.1 of the FILT paper."""

import numpy as np
import torch
from torch import Tensor, nn

from coldlink.graph import Memberships
from coldlink.models.filt.attention import SparseGroups
from coldlink.models.filt.settings import FiltSettings
from coldlink.models.nn.functional import sample_glorot_matrix
from coldlink.utils.arrays import Array, find_matches, sort_indices, take_or_default

ACTIVATIONS = frozendict(leaky_relu=nn.LeakyReLU, relu=nn.ReLU, tanh=nn.Tanh)
"""The paper's sigma, by the setting `activation`."""

_INITIAL_DELTA = 0.1


def group_entities_by_concept(
    memberships: Memberships, entity_count: int, concept_count: int, device: torch.device
) -> SparseGroups:
    """Return the neighborhood N_c of every concept. `memberships` are sorted by entity."""
    memberships = memberships[sort_indices(memberships.concept)]
    return SparseGroups(memberships.concept, memberships.entity, (concept_count, entity_count), device)


def group_concepts_by_entity(
    memberships: Memberships, entity_ids: Array, is_known_concept: Array, device: torch.device
) -> SparseGroups:
    """Return the concept set C_e of each of `entity_ids`, without concepts that have no embedding.

    `memberships` are sorted by entity, then concept.
    """
    entity_rows, membership_rows = find_matches(memberships.entity, entity_ids)
    concept_ids = memberships.concept[membership_rows]
    is_known = take_or_default(is_known_concept, concept_ids, False)
    shape = (len(entity_ids), len(is_known_concept))
    return SparseGroups(entity_rows[is_known], concept_ids[is_known], shape, device)


def compute_concept_embeddings(entity_embeddings: Tensor, neighborhoods: SparseGroups) -> Tensor:
    """Return h_c for every concept, [concepts, dim], from h_e for every entity and N_c."""
    # The query of the attention in equation 2 is the mean of equation 1.
    return neighborhoods.apply_attention(None, entity_embeddings)


def compute_concept_information(
    entity_embeddings: Tensor, concept_sets: SparseGroups, concept_embeddings: Tensor
) -> Tensor:
    """Return the concept-aware information h_e^C of some entities, [entities, dim], from their h_e and C_e.

    A newcomer's h_e is zero, so that it gets the mean of its concepts.
    """
    return concept_sets.apply_attention(entity_embeddings, concept_embeddings)  # Equation 3.


class ConceptBranch(nn.Module):
    """delta sigma(W_c h_e^C): the term that the "upper" or the "lower" branch adds to an embedding.

    A branch that `settings.branches` ablates adds zero.
    """

    def __init__(self, settings: FiltSettings, name: str, rng: np.random.Generator) -> None:
        super().__init__()
        self.delta = nn.Parameter(torch.full((1,), _INITIAL_DELTA))
        self.weight = nn.Parameter(sample_glorot_matrix(rng, settings.size, settings.size))  # W_c
        self.activation = ACTIVATIONS[settings.activation]()
        self.is_enabled = settings.branches in ("both", name)

    def forward(self, concept_information: Tensor) -> Tensor:
        if not self.is_enabled:
            return torch.zeros_like(concept_information)
        return self.delta * self.activation(concept_information @ self.weight.T)
