"""The popularity baseline: an entity's score is its share of the answers of the query's relation.

It ignores the query entity and the time. It is also the reference example of sparse `Scores`: each query
lists a few hundred entities, and one prior, shared by all queries, orders the others. See `build_scores`.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from coldlink.graph import Graph, Queries
from coldlink.graph.relations import is_inverse, to_base_relation
from coldlink.models.base import Abilities, Model, Settings, State
from coldlink.task.cutoffs import PastScores, has_few_cutoffs
from coldlink.task.evaluator import EvaluationSet
from coldlink.task.scores import Lists, Scores, dense_blocks
from coldlink.utils.arrays import Array, compute_run_positions, find_runs, sort_indices, split_into_slices

# The order of a relation's rarer answers hardly changes a reciprocal rank.
_MAX_LISTED_ANSWERS = 300
_QUERIES_PER_BLOCK = 1_024


class Popularity(Model[Settings]):
    """A model without parameters: it counts the facts of the view that it scores."""

    abilities = Abilities(uses_new_facts=True, uses_new_relations=True, keeps_to_past=True)

    @classmethod
    def fit(cls, graph: Graph, settings: Settings, validation: EvaluationSet | None = None) -> Self:
        return cls()

    def score(self, view: Graph, queries: Queries) -> Iterator[Scores]:
        for _, shares in iter_answer_shares(view, queries):
            yield build_scores(view, shares)

    def score_before(self, view: Graph, queries: Queries, cutoff_times: Array) -> Iterator[PastScores]:
        if has_few_cutoffs(cutoff_times):
            return super().score_before(view, queries, cutoff_times)
        return (
            build_past_scores(shares) for _, shares in iter_past_answer_shares(view, queries, cutoff_times)
        )

    def state(self) -> State:
        return State(meta={}, arrays={})

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls()


def build_scores(view: Graph, values: csr_array) -> Scores:
    """Return `Scores` that list the positive entries of `values`, a sparse [queries, entities] matrix."""
    return _list_entries(values, _compute_prior(view))


def build_past_scores(values: csr_array) -> PastScores:
    """As `build_scores`, for queries with different cutoff times."""
    return PastScores(_list_entries(values, np.empty(0)), _compute_prior)


def _compute_prior(view: Graph) -> Array:
    """Return a prior that is negative, and so below every listed value, and increases with the degree."""
    return -1 / (1 + view.degrees)


def _list_entries(values: csr_array, prior: Array) -> Scores:
    return Scores(
        # `Lists` has the layout of a CSR matrix: row offsets, and the column of each value.
        listed=Lists(starts=values.indptr.astype(np.int64), entity=values.indices.astype(np.int32)),
        value=values.data,
        # An unlisted entity scores `floor[query] + prior[entity]`.
        floor=np.zeros(values.shape[0]),
        prior=prior,
    )


def iter_answer_shares(view: Graph, queries: Queries) -> Iterator[tuple[Queries, csr_array]]:
    """Yield consecutive blocks of `queries`, each with its answer shares: [block size, entities]."""
    relations, relation_rows = np.unique(queries.relation, return_inverse=True)
    shares = _compute_answer_shares(view, relations)
    for block in split_into_slices(len(queries), _QUERIES_PER_BLOCK):
        yield queries[block], shares[relation_rows[block]]


def iter_past_answer_shares(
    view: Graph, queries: Queries, cutoff_times: Array
) -> Iterator[tuple[slice, csr_array]]:
    """Yield consecutive slices of `queries`, each with its answer shares before each query's cutoff time."""
    relations = np.unique(queries.relation).tolist()
    facts_by_relation = {relation: list_answers(view, np.array([relation]))[1:] for relation in relations}
    for block in dense_blocks(view, queries):
        parts = []
        for relation in np.unique(queries.relation[block]).tolist():
            rows = np.flatnonzero(queries.relation[block] == relation)
            answers, times = facts_by_relation[relation]
            indices, entities, shares = _compute_past_shares(view, answers, times, cutoff_times[block][rows])
            parts.append((rows[indices], entities, shares))
        rows, entities, shares = map(np.concatenate, zip(*parts, strict=True))
        yield block, csr_array((shares, (rows, entities)), (block.stop - block.start, len(view.entities)))


def accumulate_answers(answers: Array, weights: Array, stops: Array, entity_count: int) -> Array:
    """Return the weight of each entity in `answers[:stop]`, for ascending `stops`: [stops, entities]."""
    totals = np.zeros((len(stops), entity_count))
    totals[0] = np.bincount(answers[: stops[0]], weights[: stops[0]], entity_count)
    # The same order of additions for any `stops`, so that rounding does not depend on the other queries.
    for row, (start, stop) in enumerate(pairwise(stops.tolist()), 1):
        totals[row] = totals[row - 1]
        np.add.at(totals[row], answers[start:stop], weights[start:stop])
    return totals


def _compute_past_shares(
    view: Graph, answers: Array, times: Array, cutoff_times: Array
) -> tuple[Array, Array, Array]:
    """Return one relation's most frequent answers before each cutoff time, as (index, entity, share)."""
    stops = times.searchsorted(cutoff_times)
    first_counts = np.bincount(answers[: stops[0]], minlength=len(view.entities))
    later_answers = answers[stops[0] : stops[-1]]
    last_counts = first_counts + np.bincount(later_answers, minlength=len(view.entities))
    # Counts only grow, so an entity that ends below the first cutoff's threshold is never listed.
    is_contender = last_counts >= _find_min_listed_counts(first_counts[None, first_counts > 0])[0]
    entities = np.flatnonzero(is_contender)
    if not len(entities):
        return entities, entities, np.empty(0)
    columns = np.minimum(entities.searchsorted(later_answers), len(entities) - 1)
    counts = accumulate_answers(
        columns, is_contender[later_answers].astype(float), stops - stops[0], len(entities)
    )
    counts += first_counts[entities]

    thresholds = _find_min_listed_counts(counts)[:, None]
    is_listed = counts > thresholds
    # The entities at the threshold fill the remaining slots, in the order of `_count_answers`.
    rows, tied_columns = np.nonzero(counts == thresholds)
    tied_entities = entities[tied_columns]
    degrees = view.facts.count_links(tied_entities, cutoff_times=cutoff_times[rows])
    order = np.lexsort((view.entities.sort_ranks[tied_entities], -degrees, rows))
    kept = order[compute_run_positions(rows) < _MAX_LISTED_ANSWERS - is_listed.sum(axis=1)[rows]]
    is_listed[rows[kept], tied_columns[kept]] = True
    rows, columns = np.nonzero(is_listed)
    return rows, entities[columns], counts[rows, columns] / stops[rows]


def _find_min_listed_counts(counts: Array) -> Array:
    """Return the lowest count that each row of `counts` lists, which is at least 1."""
    if counts.shape[1] < _MAX_LISTED_ANSWERS:
        return np.ones(len(counts))
    return np.maximum(np.partition(counts, -_MAX_LISTED_ANSWERS)[:, -_MAX_LISTED_ANSWERS], 1)


def _compute_answer_shares(view: Graph, relations: Array) -> csr_array:
    """Return the shares of the most frequent answers of each directed relation: [relations, entities]."""
    rows, entities, counts = _count_answers(view, relations)
    shares = counts / np.bincount(rows, counts)[rows]
    # Two stable sorts order the answers by row, and within a row by descending count.
    order = sort_indices(counts.max(initial=0) - counts)
    order = order[sort_indices(rows[order])]
    kept = order[compute_run_positions(rows[order]) < _MAX_LISTED_ANSWERS]
    return csr_array((shares[kept], (rows[kept], entities[kept])), shape=(len(relations), len(view.entities)))


def _count_answers(view: Graph, relations: Array) -> tuple[Array, Array, Array]:
    """Return each distinct answer of `relations`, as (index into `relations`, entity, fact count).

    A relation's answers are sorted by descending degree and then by label. That order breaks ties between
    equal counts, so that the result does not depend on ids.
    """
    rows, answers, _ = list_answers(view, relations)
    entities_by_priority = np.lexsort((view.entities.sort_ranks, -view.degrees))
    priorities = sort_indices(entities_by_priority)  # The inverse permutation.
    # Each (row, priority) pair is packed into one int64, so that one sort groups equal pairs.
    pairs, offsets = find_runs(np.sort(rows << 32 | priorities[answers]))
    return pairs >> 32, entities_by_priority[pairs & 0xFFFFFFFF], np.diff(offsets)


def list_answers(view: Graph, relations: Array) -> tuple[Array, Array, Array]:
    """Return the answer of every visible fact of the directed `relations`, as (index, entity, time)."""
    specific_rows = np.flatnonzero(relations >= 0)
    indices, facts = view.facts.get_relation_facts(to_base_relation(relations[specific_rows]))
    rows = [specific_rows[indices]]
    answers = [np.where(is_inverse(relations[specific_rows])[indices], facts.subject, facts.object)]
    times = [facts.time]
    # A negative relation means any relation, in one direction, so every fact answers it.
    for row in np.flatnonzero(relations < 0):
        facts = view.facts.get_visible()
        rows.append(np.full(len(facts), row))
        answers.append(facts.subject if is_inverse(relations[row]) else facts.object)
        times.append(facts.time)
    return np.concatenate(rows), np.concatenate(answers), np.concatenate(times)
