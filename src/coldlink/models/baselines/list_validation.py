"""The validation queries on which the collaborative baselines select their settings.

A query is an entity at the time of one of its latest training facts. Its list of 10 is scored by nDCG against
its next answers, which is less noisy than the rank of a single answer.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from coldlink.graph import Graph, Queries
from coldlink.graph.relations import is_inverse, to_directed_relation
from coldlink.models.baselines.interactions import build_binary_matrix, get_answers
from coldlink.models.baselines.self_tuning import select_validation_facts
from coldlink.task.metrics import compute_ndcg
from coldlink.task.new_links import LIST_LENGTH
from coldlink.utils.arrays import Array, compute_run_positions, mark_run_starts

_MAX_QUERIES = 500
_BATCH_COUNT = 8
_MAX_RELEVANT_FACTS = 20
# This bounds the affinities of one direction's queries to 160 MB.
_MAX_SCORES = 20_000_000


class ValidationBatch(NamedTuple):
    """Queries of one direction that are close in time."""

    view: Graph
    """The facts before the first query."""
    relations: Array
    histories: csr_array
    """Each query entity's answers before the query's own time: [queries, entities]."""
    is_seen: Array
    """`histories` as a mask: [queries, answers of `view`]."""
    is_relevant: Array
    """A mask of the answers of each query entity's next facts: [queries, answers of `view`]."""

    def sum_ndcg(self, score_rows: Iterable[Array], exclude_seen: bool) -> float:
        """Return the sum over queries of two nDCG@10 values: for all next answers, and for the new ones."""
        scores = np.stack(list(score_rows))
        new_hits = _mark_hits(np.where(self.is_seen, -np.inf, scores), self.is_relevant & ~self.is_seen)
        all_hits = new_hits if exclude_seen else _mark_hits(scores, self.is_relevant)
        total = 0.0
        for hits, is_relevant in ((all_hits, self.is_relevant), (new_hits, self.is_relevant & ~self.is_seen)):
            total += compute_ndcg(hits, np.maximum(np.count_nonzero(is_relevant, axis=1), 1)).sum()
        return total


def build_validation_batches(graph: Graph, seed: int) -> list[list[ValidationBatch]]:
    """Return the batches of each direction in time order, or none if all facts are in one step."""
    times = select_validation_facts(graph).time
    if not len(times):
        return [[], []]
    starts = np.unique(times[np.arange(_BATCH_COUNT) * len(times) // _BATCH_COUNT])
    views = [graph.slice_before(start) for start in starts]
    directions = []
    for inverse in (False, True):
        queries = _sample_queries(graph, starts[0], inverse, np.random.default_rng(seed))
        view_indices = starts.searchsorted(queries.time, "right") - 1
        directions.append(
            [
                _build_batch(graph, views[index], queries[view_indices == index], inverse)
                for index in np.unique(view_indices)
            ]
        )
    return directions


def _sample_queries(graph: Graph, start: float, inverse: bool, rng: np.random.Generator) -> Queries:
    """Sample distinct (entity, time) pairs from `start` on, in inverse proportion to 1 + earlier times.

    Without that weight, a few entities with many facts would decide the settings for all newcomers.
    """
    facts = graph.facts.get_visible()
    entities = facts.object if inverse else facts.subject
    order = np.argsort(entities, kind="stable")
    order = order[mark_run_starts(entities[order], facts.time[order])]
    is_query = facts.time[order] >= start
    weights = 1 / (1 + compute_run_positions(entities[order])[is_query])
    count = min(_MAX_QUERIES, max(_MAX_SCORES // len(get_answers(graph, inverse)), 1), len(weights))
    rows = rng.choice(order[is_query], count, replace=False, p=weights / weights.sum())
    return Queries(entities[rows], to_directed_relation(facts.relation[rows], inverse), facts.time[rows])


def _build_batch(graph: Graph, view: Graph, queries: Queries, inverse: bool) -> ValidationBatch:
    rows, links = graph.facts.near(queries.entity)
    has_direction = is_inverse(links.relation) == inverse
    is_earlier = has_direction & (links.time < queries.time[rows])
    later = np.flatnonzero(has_direction & ~is_earlier)
    later = later[compute_run_positions(rows[later]) < _MAX_RELEVANT_FACTS]
    shape, answers = (len(queries), len(view.entities)), get_answers(view, inverse)
    histories, relevant = (
        build_binary_matrix(rows[kept], links.other[kept], shape) for kept in (is_earlier, later)
    )
    is_seen, is_relevant = (matrix[:, answers].astype(bool).toarray() for matrix in (histories, relevant))
    return ValidationBatch(view, queries.relation, histories, is_seen, is_relevant)


def _mark_hits(scores: Array, is_relevant: Array) -> Array:
    """Return whether each of the best `LIST_LENGTH` columns of each row is relevant, in order."""
    length = min(LIST_LENGTH, scores.shape[1])
    rows = np.arange(len(scores))
    hits = np.zeros((len(scores), LIST_LENGTH), bool)
    for rank in range(length):
        columns = scores.argmax(axis=1)
        hits[:, rank] = is_relevant[rows, columns] & np.isfinite(scores[rows, columns])
        scores[rows, columns] = -np.inf
    return hits
