"""Item-based nearest neighbours (Deshpande and Karypis, 2004), with shrunk cosine similarity.

    similarity(i, j) = shared(i, j) / (sqrt(count(i) * count(j)) + shrinkage)

An entity's score is the sum of its similarities to the query entity's earlier answers, of which each counts
only its nearest neighbours. The items are objects in the forward direction, and subjects in the inverse one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from coldlink.graph import Graph
from coldlink.models.baselines.collaborative import CollaborativeModel, CollaborativeSettings
from coldlink.models.baselines.interactions import get_answers, get_interactions
from coldlink.models.baselines.trending import keep_largest_entries
from coldlink.utils.arrays import Array, split_into_slices

_ITEMS_PER_BLOCK = 512
# Up to this many pairs of items, 200 MB, their counts of shared users are kept for the next setting.
_MAX_CACHED_PAIRS = 25_000_000


@dataclass(frozen=True)
class ItemKnnSettings(CollaborativeSettings):
    neighbours: int | None = None
    """The number of most similar items that each item keeps, itself included."""
    shrinkage: float | None = None
    """Added to the cosine's denominator, which lowers the similarities of rare items."""


class _SharedCounts(NamedTuple):
    items: Array
    counts: csr_array
    """The number of users that each of `items` shares with each entity: [items, entities]."""


class ItemKnn(CollaborativeModel[ItemKnnSettings]):
    """It stores the neighbours of the training items, and finds those of later items in the view."""

    settings_type = ItemKnnSettings
    candidate_values = frozendict(
        CollaborativeModel.candidate_values | {"neighbours": (100, 20, 400), "shrinkage": (10, 0, 100, 1_000)}
    )

    @classmethod
    def fit_arrays(cls, view: Graph, settings: ItemKnnSettings, inverse: bool) -> dict[str, Array]:
        key = (cls, inverse, settings.neighbours, settings.shrinkage)
        if key not in view.cache:
            similarities = _compute_similarities(
                view, _get_all_shared_counts(view, inverse), settings, inverse
            )
            view.cache[key] = _to_arrays(similarities)
        return view.cache[key]

    def compute_affinities(self, view: Graph, histories: csr_array, inverse: bool) -> Array:
        settings, arrays = self.get_direction(view, inverse)
        similarities = _to_matrix(arrays, len(view.entities))
        affinities = histories @ similarities
        items = np.unique(histories.indices)
        new_items = items[np.diff(similarities.indptr)[items] == 0]
        if len(new_items):
            shared_counts = _iter_shared_counts(view, new_items, inverse)
            affinities += histories[:, new_items] @ _compute_similarities(
                view, shared_counts, settings, inverse
            )
        return affinities.toarray().take(get_answers(view, inverse), axis=1)

    @staticmethod
    def erase_arrays(arrays: dict[str, Array], is_kept: Array) -> dict[str, Array]:
        matrix = _to_matrix(arrays, len(is_kept)).multiply(is_kept).multiply(is_kept[:, None]).tocsr()
        matrix.eliminate_zeros()
        return _to_arrays(matrix)


def _iter_shared_counts(view: Graph, items: Array, inverse: bool) -> Iterator[_SharedCounts]:
    user_items, item_users = get_interactions(view, inverse), get_interactions(view, not inverse)
    for block in split_into_slices(len(items), _ITEMS_PER_BLOCK):
        yield _SharedCounts(items[block], item_users[items[block]] @ user_items)


def _get_all_shared_counts(view: Graph, inverse: bool) -> Iterable[_SharedCounts]:
    """Return the counts of every entity. `view` caches them if they are few enough."""
    blocks = _iter_shared_counts(view, np.arange(len(view.entities)), inverse)
    if len(get_answers(view, inverse)) ** 2 > _MAX_CACHED_PAIRS:
        return blocks
    if (key := (_SharedCounts, inverse)) not in view.cache:
        view.cache[key] = list(blocks)
    return view.cache[key]


def _compute_similarities(
    view: Graph, shared_counts: Iterable[_SharedCounts], settings: Any, inverse: bool
) -> csr_array:
    """Return the similarities of the items of `shared_counts` to their neighbours: [items, entities]."""
    counts = np.diff(get_interactions(view, not inverse).indptr).astype(float)
    blocks = [csr_array((0, len(counts)))]
    for items, shared in shared_counts:
        count_products = np.repeat(counts[items], np.diff(shared.indptr)) * counts[shared.indices]
        cosines = shared.data / (np.sqrt(count_products) + settings.shrinkage)
        similarities = csr_array((cosines, shared.indices, shared.indptr), shared.shape)
        blocks.append(keep_largest_entries(similarities, settings.neighbours))
    return vstack(blocks, format="csr")


def _to_arrays(matrix: csr_array) -> dict[str, Array]:
    return {"offsets": matrix.indptr, "neighbours": matrix.indices, "similarities": matrix.data}


def _to_matrix(arrays: dict[str, Array], entity_count: int) -> csr_array:
    """Return the stored similarities, with an empty row and column for each later entity."""
    offsets = np.pad(arrays["offsets"], (0, entity_count + 1 - len(arrays["offsets"])), "edge")
    return csr_array((arrays["similarities"], arrays["neighbours"], offsets), (entity_count, entity_count))
