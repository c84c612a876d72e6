"""The base class of the collaborative filtering baselines.

A positive affinity gives the score `1 + affinity * share ** trend_weight`, where `share` is its trending
score. The others follow by their share alone, as do all answers of a query entity that has no fact.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from coldlink.graph import Graph, Queries
from coldlink.models.baselines.interactions import get_answers, read_histories
from coldlink.models.baselines.list_validation import ValidationBatch, build_validation_batches
from coldlink.models.baselines.self_tuning import Direction
from coldlink.models.baselines.trending import MAX_LISTED_ANSWERS, Trending, TrendingSettings, get_shares
from coldlink.utils.arrays import Array, compute_offsets

# Rounding errors depend on ids and on the block size, and must not break ties.
_AFFINITY_DECIMALS = 8
# The settings that only `_iter_scores` reads. Changing them changes no affinity.
_SCORING_SETTINGS = ("exclude_seen", "trend_weight", "half_life")


@dataclass(frozen=True)
class CollaborativeSettings(TrendingSettings):
    trend_weight: float | None = None
    """The exponent of the trending share, which multiplies the affinity. With 0, the affinity alone ranks."""


class CollaborativeModel[S: CollaborativeSettings](Trending[S]):
    """A model that scores entities by their affinity to the query entity's earlier answers."""

    candidate_values = frozendict(
        exclude_seen=Trending.candidate_values["exclude_seen"],
        trend_weight=(0, 0.25, 0.5, 1, 2),
        half_life=Trending.candidate_values["half_life"],
    )

    @abstractmethod
    def compute_affinities(self, view: Graph, histories: csr_array, inverse: bool) -> Array:
        """Return the affinity of each of `get_answers` to each row of `histories`: [rows, answers]."""

    @staticmethod
    @abstractmethod
    def erase_arrays(arrays: dict[str, Array], is_kept: Array) -> dict[str, Array]:
        """Return a copy of one direction's `arrays` without the entities that are false in `is_kept`."""

    def adapt_to_erasure(self, original: Graph, erased: Graph) -> Self:
        directions: tuple[Any, ...] = tuple(
            direction._replace(arrays=self.erase_arrays(direction.arrays, ~erased.entities.is_erased))
            for direction in self.directions
        )
        return replace(self, directions=directions)

    def score_direction(self, view: Graph, queries: Queries, inverse: bool) -> csr_array:
        settings, answers = self.directions[inverse].settings, get_answers(view, inverse)
        if not len(answers):
            return csr_array((len(queries), len(view.entities)))
        histories = read_histories(view, queries.entity, inverse)
        affinities = self.compute_affinities(view, histories, inverse)
        excluded = histories[:, answers]
        last_index = max(len(answers) - MAX_LISTED_ANSWERS, 0)
        columns, values = [], []
        for row, scores in enumerate(_iter_scores(view, queries.relation, affinities, settings, inverse)):
            if settings.exclude_seen:
                scores[excluded.indices[excluded.indptr[row] : excluded.indptr[row + 1]]] = 0
            threshold = np.partition(scores, last_index)[last_index]
            columns.append((scores >= threshold if threshold else scores > 0).nonzero()[0])
            values.append(scores[columns[-1]])
        offsets = compute_offsets(np.array([len(row_values) for row_values in values]))
        return csr_array((np.concatenate(values), answers[np.concatenate(columns)], offsets), histories.shape)

    @classmethod
    def select_settings(cls, graph: Graph, settings: S) -> list[S]:
        """Return `settings` for each direction, with each None replaced by the value of the highest nDCG."""
        if cls.fill_defaults(settings) == settings:
            return [settings, settings]
        return [
            cls._select_direction_settings(batches, settings, bool(inverse))
            for inverse, batches in enumerate(build_validation_batches(graph, settings.seed))
        ]

    @classmethod
    def _select_direction_settings(cls, batches: list[ValidationBatch], settings: S, inverse: bool) -> S:
        defaults = cls.fill_defaults(settings)
        if not batches:
            return defaults
        scoring_defaults = {name: getattr(defaults, name) for name in _SCORING_SETTINGS}

        @lru_cache(maxsize=1)
        def compute_affinities(candidate: S) -> list[Array]:
            direction = Direction(candidate, cls.fit_arrays(batches[0].view, candidate, inverse))
            model = cls((direction, direction), last_training_time=-np.inf)
            return [model.compute_affinities(batch.view, batch.histories, inverse) for batch in batches]

        def evaluate(candidate: S) -> float:
            batch_affinities = compute_affinities(replace(candidate, **scoring_defaults))
            return sum(
                batch.sum_ndcg(
                    _iter_scores(batch.view, batch.relations, affinities, candidate, inverse),
                    bool(candidate.exclude_seen),
                )
                for batch, affinities in zip(batches, batch_affinities, strict=True)
            )

        return cls.search_settings(settings, evaluate, _SCORING_SETTINGS)


def _iter_scores(
    view: Graph, relations: Array, affinities: Array, settings: Any, inverse: bool
) -> Iterator[Array]:
    """Yield the scores of `get_answers` for each row of `affinities`, whose queries have `relations`.

    A row fits in the CPU cache, so this is faster than the same operations on the whole matrix.
    """
    distinct_relations, relation_rows = np.unique(relations, return_inverse=True)
    shares = get_shares(view, distinct_relations, settings.half_life)[:, get_answers(view, inverse)].toarray()
    weights = shares**settings.trend_weight
    for row_affinities, relation_row in zip(affinities, relation_rows.tolist(), strict=True):
        scores = row_affinities.round(_AFFINITY_DECIMALS)
        scores *= weights[relation_row]
        scores += scores > 0
        yield np.maximum(scores, shares[relation_row], out=scores)
