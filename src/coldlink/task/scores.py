"""`Scores`: the output of a model for a block of queries."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph, Queries
from coldlink.utils.arrays import Array, compute_offsets, expand_ranges, split_into_slices

# This bounds the score matrix of a dense block to 16 MB.
_MAX_DENSE_SCORES = 2_000_000


class Lists(NamedTuple):
    """A list of entities for each query, in CSR form: query i has `entity[starts[i]:starts[i + 1]]`.

    Args:
        starts: The offsets of the lists: int64, [queries + 1].
        entity: The concatenated entity ids: int32.
    """

    starts: Array
    entity: Array

    @classmethod
    def from_pairs(cls, query: Array, entity: Array, query_count: int) -> Lists:
        """Build lists from (query, entity) pairs.

        Args:
            query: The query index of each pair, in ascending order.
            entity: The entity id of each pair.
            query_count: The number of queries, including those without a pair.

        Returns:
            `query_count` lists, which keep the order of the pairs.
        """
        return cls(compute_offsets(np.bincount(query, minlength=query_count)), np.array(entity, np.int32))

    @classmethod
    def empty(cls, query_count: int) -> Lists:
        """Return `query_count` empty lists."""
        return cls(np.zeros(query_count + 1, np.int64), np.empty(0, np.int32))

    def get_query_indices(self) -> Array:
        """Return the query index of each element of `entity`."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def select_queries(self, query_indices: Array) -> Lists:
        """Return the lists of the queries at `query_indices`, which may repeat."""
        starts, stops = self.starts[query_indices], self.starts[query_indices + 1]
        return Lists(compute_offsets(stops - starts), self.entity[expand_ranges(starts, stops)[1]])

    def find_pairs(self, query_indices: Array, entities: Array) -> Array:
        """Return the position in `entity` of each (query index, entity) pair, or -1 if it is not listed."""
        if not len(self.entity):
            return np.full(len(entities), -1)
        keys = self.get_query_indices() << 32 | self.entity
        order = np.argsort(keys)
        pair_keys = query_indices.astype(np.int64) << 32 | entities
        positions = order[np.minimum(keys[order].searchsorted(pair_keys), len(keys) - 1)]
        return np.where(keys[positions] == pair_keys, positions, -1)


@dataclass(frozen=True, eq=False)
class Scores:
    """The scores of every entity for a block of queries, in sparse form. Higher is better.

    Each query has a list of scored entities. They all rank above its unlisted entities, where entity e
    scores `floor[query] + prior[e]`. Memory therefore never grows as queries times entities.
    `Scores.dense` converts a full matrix.

    Args:
        listed: For each query, distinct entities with a visible fact, or as `Queries.candidates` allows.
        value: The score of each element of `listed.entity`: float64.
        floor: The offset of each query's unlisted scores: float64, [queries].
        prior: The order of unlisted entities, shared by all queries: float64, [entities]. It may be a
            function that returns the array, which is called only if an unlisted entity is needed.
        excluded: The entities that `Queries.new` excludes, if the model has read them. Otherwise the caller
            reads them.

    Raises:
        ColdlinkError: `value` or `floor` contains NaN or an infinity.
    """

    listed: Lists
    value: Array
    floor: Array
    prior: Array | Callable[[], Array]
    excluded: Lists | None = None

    def __post_init__(self) -> None:
        if not (np.isfinite(self.value).all() and np.isfinite(self.floor).all()):
            raise ColdlinkError("The model returned a score that is not a finite number.")

    @classmethod
    def dense(cls, view: Graph, matrix: Array) -> Scores:
        """Build scores from a full matrix.

        Args:
            view: The graph that was scored.
            matrix: A score for each query and entity id: [queries, entities]. `dense_blocks` bounds its size.

        Returns:
            Scores that list every entity with a visible fact. The other columns are ignored.

        Raises:
            ColdlinkError: A listed score is NaN or infinite.
        """
        candidates = np.flatnonzero(view.degrees).astype(np.int32)
        listed = Lists(np.arange(len(matrix) + 1) * len(candidates), np.tile(candidates, len(matrix)))
        values = matrix[:, candidates].astype(np.float64, order="C")
        floor = values.min(axis=1, initial=0.0)
        return cls(listed, values.ravel(), floor, prior=np.zeros(len(view.entities)))

    def __len__(self) -> int:
        """Return the number of queries."""
        return len(self.floor)

    @cached_property
    def prior_scores(self) -> Array:
        """`prior` as an array."""
        prior = self.prior() if callable(self.prior) else self.prior
        if not np.isfinite(prior).all():
            raise ColdlinkError("The model returned a prior score that is not a finite number.")
        return prior

    def get_entity_scores(self, entity: Array) -> Array:
        """Return the score of `entity[i]` for each query i, whether or not it is listed."""
        query_indices = self.listed.get_query_indices()
        matches = np.flatnonzero(self.listed.entity == entity[query_indices])
        scores = self.floor + self.prior_scores[entity]
        scores[query_indices[matches]] = self.value[matches]
        return scores

    def select_queries(self, query_indices: Array) -> Scores:
        """Return the scores of the queries at `query_indices`, which may repeat."""
        starts = self.listed.starts[query_indices]
        stops = self.listed.starts[query_indices + 1]
        _, positions = expand_ranges(starts, stops)
        listed = Lists(compute_offsets(stops - starts), self.listed.entity[positions])
        return Scores(listed, self.value[positions], self.floor[query_indices], self.prior)

    def select_entities(self, allowed: Array) -> Scores:
        """Return the same scores, with only the entities of the mask `allowed` in the lists."""
        is_kept = allowed[self.listed.entity]
        listed = Lists(compute_offsets(is_kept)[self.listed.starts], self.listed.entity[is_kept])
        return Scores(listed, self.value[is_kept], self.floor, self.prior)


Scorer = Callable[[Graph, Queries], Iterable[Scores]]
"""A function that scores consecutive blocks of queries against a view, as `Model.score` does."""


def dense_blocks(view: Graph, queries: Queries) -> list[slice]:
    """Split queries into blocks that are small enough to score against every entity.

    Args:
        view: The graph whose entities are scored.
        queries: The queries to split.

    Returns:
        Consecutive slices of `queries`. Each has at most two million scores, or else a single query.
    """
    block_size = max(1, _MAX_DENSE_SCORES // max(1, len(view.entities)))
    return split_into_slices(len(queries), block_size)


def iter_row_slices(blocks: Iterable[Scores]) -> Iterator[tuple[slice, Scores]]:
    """Yield each block of a scorer, preceded by the slice of the queries that it scores."""
    start = 0
    for scores in blocks:
        yield slice(start, start + len(scores)), scores
        start += len(scores)
