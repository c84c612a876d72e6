"""Ranks and top-k answers of queries that each have their own cutoff time.

The results are those of `ranking` on the view before each cutoff. That view is built only for a query whose
result depends on an unlisted entity.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from coldlink.graph import Candidates, Graph, Links, Queries
from coldlink.task import ranking
from coldlink.task.cutoffs import PastScorer, PastScores, iter_past_blocks, iter_scores_with_priors
from coldlink.task.ranking import TopK
from coldlink.task.scores import Lists, Scores
from coldlink.utils.arrays import Array, mark_run_starts, split_into_slices

# This bounds the memory of the scores that are copied for duplicate queries.
_MAX_BLOCK_SIZE = 2_048


def score_distinct_queries(
    scorer: PastScorer, view: Graph, queries: Queries, cutoff_times: Array
) -> Iterator[tuple[slice, PastScores]]:
    """Yield consecutive slices of `queries` with their scores. Equal adjacent queries are scored once."""
    if not len(queries):
        return
    is_first_copy = mark_run_starts(*queries.get_columns(), cutoff_times)
    copy_offsets = np.append(np.flatnonzero(is_first_copy), len(queries))
    for rows, block in iter_past_blocks(scorer(view, queries[is_first_copy], cutoff_times[is_first_copy])):
        offsets = copy_offsets[rows.start : rows.stop + 1]
        score_rows = np.repeat(np.arange(len(block.scores)), np.diff(offsets))
        for chunk in split_into_slices(len(score_rows), _MAX_BLOCK_SIZE):
            query_rows = slice(offsets[0] + chunk.start, offsets[0] + chunk.stop)
            yield query_rows, block.select_queries(score_rows[chunk])


def compute_past_ranks(
    view: Graph,
    block: PastScores,
    links: Links,
    cutoff_times: Array,
    excluded: Lists,
    allowed: Array | None = None,
    candidates: Candidates = "seen",
) -> Array:
    """Return `ranking.compute_ranks` of each link before its cutoff time."""
    # Only its own view tells which listed entities are unseen at a query's cutoff.
    needs_view = ~_mark_listed_answers(block.scores, links) | (candidates == "unseen")
    ranks = np.empty(len(links))
    for past_view, scores, rows in _iter_groups(view, block, cutoff_times, needs_view):
        ranks[rows] = ranking.compute_ranks(
            past_view, scores, links[rows], excluded.select_queries(rows), allowed, candidates
        )
    return ranks


def rank_past_among_negatives(
    view: Graph, block: PastScores, links: Links, cutoff_times: Array, negatives: Lists
) -> Array:
    """Return `ranking.rank_among_negatives` of each link before its cutoff time."""
    ranks = np.empty(len(links))
    for _, scores, rows in _iter_groups(
        view, block, cutoff_times, ~_mark_listed_answers(block.scores, links)
    ):
        ranks[rows] = ranking.rank_among_negatives(scores, links[rows], negatives.select_queries(rows))
    return ranks


def select_past_top_k(
    view: Graph,
    block: PastScores,
    query_entities: Array,
    cutoff_times: Array,
    top: int,
    allowed: Array | None = None,
    excluded: Lists | None = None,
) -> TopK:
    """Return `ranking.select_top_k` of each query before its cutoff time."""
    excluded = excluded or Lists.empty(len(query_entities))
    listed = block.scores.listed
    query_indices = listed.get_query_indices()
    is_eligible = listed.entity != query_entities[query_indices]
    if allowed is not None:
        is_eligible &= allowed[listed.entity]
    if len(excluded.entity):
        is_eligible &= excluded.find_pairs(query_indices, listed.entity) < 0
    needs_view = np.bincount(query_indices[is_eligible], minlength=len(query_entities)) < top
    parts = []
    for past_view, scores, rows in _iter_groups(view, block, cutoff_times, needs_view):
        part = ranking.select_top_k(
            past_view, scores, query_entities[rows], top, allowed, excluded.select_queries(rows)
        )
        parts.append(replace(part, query=rows[part.query]))
    answers = TopK.empty().concatenate(*parts)
    return answers[np.argsort(answers.query, kind="stable")]


def _mark_listed_answers(scores: Scores, links: Links) -> Array:
    query_indices = scores.listed.get_query_indices()
    is_listed = np.zeros(len(links), bool)
    is_listed[query_indices[scores.listed.entity == links.other[query_indices]]] = True
    return is_listed


def _iter_groups(
    view: Graph, block: PastScores, cutoff_times: Array, needs_view: Array
) -> Iterator[tuple[Graph, Scores, Array]]:
    """Yield (view, scores, indices): once for all queries whose lists suffice, and then for each cutoff."""
    if cutoff_times[0] >= view.facts.cutoff_time:  # Every query's view is `view` itself.
        yield view, replace(block.scores, prior=lambda: block.get_prior(view)), np.arange(len(needs_view))
        return
    if (rows := np.flatnonzero(~needs_view)).size:
        yield view, replace(block.scores.select_queries(rows), prior=np.zeros(len(view.entities))), rows
    yield from iter_scores_with_priors(view, block, cutoff_times, np.flatnonzero(needs_view))
