"""The trending baseline: an entity's share of a relation's answers, with each fact decayed by its age."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from coldlink.graph import Graph, Queries
from coldlink.graph.relations import ANY_RELATION, is_inverse, to_directed_relation
from coldlink.models.base import Settings
from coldlink.models.baselines.interactions import read_histories
from coldlink.models.baselines.popularity import (
    accumulate_answers,
    build_past_scores,
    build_scores,
    list_answers,
)
from coldlink.models.baselines.self_tuning import SelfTuningModel, compute_ages
from coldlink.models.validation import require_setting, validate_setting_types
from coldlink.task.cutoffs import PastScores, has_few_cutoffs, iter_run_slices, iter_step_views
from coldlink.task.scores import Scores, dense_blocks
from coldlink.utils.arrays import Array, compute_offsets, take_or_default

MAX_LISTED_ANSWERS = 1_000
# Equal queries within this many dense blocks share their scores.
_BLOCKS_PER_BATCH = 16


@dataclass(frozen=True)
class TrendingSettings(Settings):
    half_life: float | None = None
    """The number of steps in which a fact's weight in the trending order halves."""
    exclude_seen: bool | None = None
    """Whether the query entity's earlier answers are left out of its list."""

    def __post_init__(self) -> None:
        validate_setting_types(self)
        require_setting(self, "half_life", self.half_life != 0, "a positive number")


class Trending[S: TrendingSettings](SelfTuningModel[S]):
    """A model without learned parameters: it counts the facts of the view that it scores."""

    settings_type = TrendingSettings
    candidate_values = frozendict(exclude_seen=(False, True), half_life=(30, 1, 7, 180, 1_000))

    def score(self, view: Graph, queries: Queries) -> Iterator[Scores]:
        for blocks in batched(dense_blocks(view, queries), _BLOCKS_PER_BATCH, strict=False):
            batch = queries[blocks[0].start : blocks[-1].stop]
            # Scores do not depend on the query's time, so each (entity, relation) pair is scored once.
            keys = np.column_stack([is_inverse(batch.relation), batch.relation, batch.entity])
            _, rows, copies = np.unique(keys, axis=0, return_index=True, return_inverse=True)
            parts = []
            for inverse in (False, True):  # In the order of the sorted keys.
                distinct = batch[rows[keys[rows, 0] == inverse]]
                parts += [
                    self.score_direction(view, distinct[b], inverse) for b in dense_blocks(view, distinct)
                ]
            scores = vstack(parts, format="csr")
            for block in dense_blocks(view, batch):
                yield build_scores(view, scores[copies[block]])

    def score_before(self, view: Graph, queries: Queries, cutoff_times: Array) -> Iterator[PastScores]:
        # A subclass that personalizes the shares reads the whole view of each query.
        if type(self).score_direction is not Trending.score_direction or has_few_cutoffs(cutoff_times):
            yield from super().score_before(view, queries, cutoff_times)
            return
        for step_view, rows in iter_step_views(view, cutoff_times):
            for block in dense_blocks(view, queries[rows]):
                yield self._score_past_block(step_view, queries[rows][block], cutoff_times[rows][block])

    def score_direction(self, view: Graph, queries: Queries, inverse: bool) -> csr_array:
        """Return the positive scores of the best answers of `queries`, which share a direction."""
        settings = self.directions[inverse].settings
        relations, rows = np.unique(queries.relation, return_inverse=True)
        shares = get_shares(view, relations, settings.half_life)
        if not settings.exclude_seen:
            return keep_largest_entries(shares, MAX_LISTED_ANSWERS)[rows]
        shares = shares[rows]
        unseen_shares = shares - shares.multiply(read_histories(view, queries.entity, inverse))
        return keep_largest_entries(unseen_shares, MAX_LISTED_ANSWERS)

    def _score_past_block(self, step_view: Graph, queries: Queries, cutoff_times: Array) -> PastScores:
        matrix = np.zeros((len(queries), len(step_view.entities)))
        for relation in np.unique(queries.relation).tolist():
            rows = np.flatnonzero(queries.relation == relation)
            half_life = self.directions[is_inverse(relation)].settings.half_life
            matrix[rows] = _compute_past_shares(step_view, relation, half_life, cutoff_times[rows])
        inverse = is_inverse(queries.relation)
        excludes_seen = np.array([direction.settings.exclude_seen for direction in self.directions])
        rows = np.flatnonzero(excludes_seen[inverse.astype(int)])
        indices, links = step_view.facts.near(queries.entity[rows], cutoff_times=cutoff_times[rows])
        is_seen = is_inverse(links.relation) == inverse[rows[indices]]
        matrix[rows[indices[is_seen]], links.other[is_seen]] = 0
        return build_past_scores(keep_largest_entries(_to_sparse(matrix), MAX_LISTED_ANSWERS))


def get_shares(view: Graph, relations: Array, half_life: Any) -> csr_array:
    """Return each entity's decayed share of each directed relation's answers: [relations, entities].

    `view` caches the rows, so models and blocks of queries share them.
    """
    shares = view.cache.setdefault((get_shares, half_life), {})
    for relation in relations.tolist():
        if relation not in shares:
            shares[relation] = _to_sparse(_compute_past_shares(view, relation, half_life, np.array([np.inf])))
    return vstack([shares[relation] for relation in relations.tolist()], format="csr")


def _compute_past_shares(view: Graph, relation: int, half_life: Any, cutoff_times: Array) -> Array:
    """Return one relation's shares before cutoff times that have the same `now`: [cutoffs, entities]."""
    if len(view.relations) == 1:  # The same facts are then read without the index, which is faster.
        relation = to_directed_relation(ANY_RELATION, is_inverse(relation))
    _, answers, times = list_answers(view, np.array([relation]))
    ages = compute_ages(view, times)
    stops = times.searchsorted(cutoff_times)
    min_ages = take_or_default(ages, stops - 1, 0.0)
    shares = np.empty((len(stops), len(view.entities)))
    for rows in iter_run_slices(min_ages):
        # The newest fact has the weight 1, so that the sum cannot underflow.
        weights = np.exp2((min_ages[rows.start] - ages[: stops[rows.stop - 1]]) / half_life)
        totals = take_or_default(np.cumsum(weights), stops[rows] - 1, 1.0)
        shares[rows] = accumulate_answers(answers, weights, stops[rows], len(view.entities)) / totals[:, None]
    return shares


def keep_largest_entries(matrix: csr_array, count: int) -> csr_array:
    """Return `matrix` with only the `count` largest entries of each row, and those that tie with the last."""
    lengths = np.diff(matrix.indptr)
    is_kept = np.ones(matrix.nnz, bool)
    for row in np.flatnonzero(lengths > count):
        entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
        is_kept[entries] = matrix.data[entries] >= np.partition(matrix.data[entries], -count)[-count]
        lengths[row] = np.count_nonzero(is_kept[entries])
    return csr_array((matrix.data[is_kept], matrix.indices[is_kept], compute_offsets(lengths)), matrix.shape)


def _to_sparse(matrix: Array) -> csr_array:
    """Return the positive entries of `matrix`. This avoids the COO step of `csr_array(matrix)`."""
    positions = np.flatnonzero(matrix > 0)
    offsets = positions.searchsorted(np.arange(len(matrix) + 1) * matrix.shape[1])
    return csr_array((matrix.take(positions), positions % matrix.shape[1], offsets), matrix.shape, float)
