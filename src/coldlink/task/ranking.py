"""From scores to ranks and top-k answers.

The *candidates* of a query are the entities that have a visible fact, except the query entity.
`Queries.candidates` may add or substitute those without one.
"""

from dataclasses import dataclass, replace

import numpy as np

from coldlink.graph import Candidates, Graph, Links, Queries
from coldlink.task.novelty import list_linked_entities
from coldlink.task.ranking_kernels import fill_ranks, fill_top_k
from coldlink.task.scores import Lists, Scorer, Scores, iter_row_slices
from coldlink.utils.arrays import Array, Columns, take_or_default


@dataclass(frozen=True, eq=False)
class TopK(Columns):
    """The best answers of some queries, sorted by query and rank."""

    query: Array  # the query's index
    rank: Array  # from 1
    entity: Array
    score: Array

    @classmethod
    def empty(cls) -> TopK:
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))


def compute_ranks(
    view: Graph,
    scores: Scores,
    links: Links,
    excluded: Lists,
    allowed: Array | None = None,
    candidates: Candidates = "seen",
) -> Array:
    """Return the rank of each link's answer among the candidates that are not `excluded` for its query.

    Tied candidates get the mean of their ranks. An answer that is not a candidate has an infinite rank.
    If the mask `allowed` is given, no other entity is a candidate. With `candidates`, the entities without
    a visible fact are candidates too ("all"), or the only ones ("unseen").
    """
    is_candidate = _mark_candidates(view, allowed, candidates)
    if candidates == "unseen":
        scores = scores.select_entities(is_candidate)
    elif allowed is not None:
        scores = scores.select_entities(allowed)
    answers = np.array(links.other, np.int32)
    ranks = np.empty(len(links))
    fill_ranks(
        scores.listed,
        scores.value,
        scores.prior_scores,
        _compute_prior_costs(scores.prior_scores, is_candidate, answers),
        is_candidate,
        np.array(links.entity, np.int32),
        answers,
        excluded,
        np.zeros(len(is_candidate), np.int32),
        ranks,
    )
    return ranks


def rank_among_negatives(scores: Scores, links: Links, negatives: Lists) -> Array:
    """Return the rank of each link's answer among its `negatives`, with or without a visible fact.

    Ties and the query entity are treated as in `compute_ranks`. A repeated negative counts each time.
    """
    query_indices = negatives.get_query_indices()

    def get_listed_scores(indices: Array, entities: Array) -> Array:
        return take_or_default(scores.value, scores.listed.find_pairs(indices, entities), -np.inf)

    negative_scores = get_listed_scores(query_indices, negatives.entity)
    answer_scores = get_listed_scores(np.arange(len(links)), links.other)[query_indices]
    # The prior orders two unlisted entities.
    is_unlisted_pair = np.isinf(negative_scores) & np.isinf(answer_scores)
    negative_scores[is_unlisted_pair] = scores.prior_scores[negatives.entity[is_unlisted_pair]]
    answer_scores[is_unlisted_pair] = scores.prior_scores[links.other[query_indices[is_unlisted_pair]]]
    costs = (negative_scores > answer_scores) + 0.5 * (negative_scores == answer_scores)
    costs[negatives.entity == links.entity[query_indices]] = 0
    ranks = 1 + np.bincount(query_indices, costs, len(links))
    return np.where(links.other == links.entity, np.inf, ranks)


def select_top_k(
    view: Graph,
    scores: Scores,
    query_entities: Array,
    top: int,
    allowed: Array | None = None,
    excluded: Lists | None = None,
    candidates: Candidates = "seen",
) -> TopK:
    """Return the `top` best candidates of each query. Ties are ordered by label.

    The cost is that of the lists in `scores`, and not of the graph, unless a list has too few candidates.

    Args:
        view: The graph that was scored.
        scores: One block of scores.
        query_entities: The entity of each query of the block.
        top: The maximum number of answers for each query.
        allowed: A mask of the entities that may be answers, or None for all.
        excluded: For each query, entities that may not be answers.
        candidates: Unless it is "seen", the `allowed` entities without a visible fact are candidates too.
    """
    top = min(top, len(view.entities))
    excluded = excluded or Lists.empty(len(scores))
    top_entities = np.empty((len(scores), top), np.int32)
    top_scores = np.empty((len(scores), top))
    counts = np.empty(len(scores), np.int64)

    def fill_answers(fallback_entities: Array, prior: Array) -> None:
        needs_marks = len(fallback_entities) > 0 or len(excluded.entity) > 0
        fill_top_k(
            scores.listed,
            scores.value,
            scores.floor,
            prior,
            fallback_entities,
            np.empty(0, bool) if allowed is None else allowed,
            np.array(query_entities, np.int32),
            excluded,
            view.entities.sort_rank_parts,
            np.zeros(len(view.entities) if needs_marks else 0, np.int32),
            top_entities,
            top_scores,
            counts,
        )

    # The first pass reads the lists alone, because the prior costs time in proportion to the graph.
    fill_answers(np.empty(0, np.int64), np.empty(0))
    if counts.min(initial=top) < top:
        # A query skips at most its own entity, its excluded entities and its listed ones.
        max_skipped = 1 + np.diff(excluded.starts).max() + np.diff(scores.listed.starts).max()
        prior = scores.prior_scores
        is_candidate = _mark_candidates(view, allowed, candidates)
        fill_answers(_sort_by_prior(view, prior, is_candidate, top + max_skipped), prior)
    rows, columns = np.nonzero(np.arange(top) < counts[:, None])
    return TopK(rows, columns + 1, top_entities[rows, columns], top_scores[rows, columns])


def predict_top_k(scorer: Scorer, view: Graph, queries: Queries, top: int) -> TopK:
    """Score `queries`, and return `select_top_k` of all blocks, under the filters of `queries`."""
    blocks = []
    for rows, scores in iter_row_slices(scorer(view, queries)):
        excluded = scores.excluded or list_linked_entities(view, queries[rows])
        block = select_top_k(
            view, scores, queries.entity[rows], top, queries.allowed, excluded, queries.candidates
        )
        blocks.append(replace(block, query=block.query + rows.start))
    return blocks[0] if len(blocks) == 1 else TopK.empty().concatenate(*blocks)


def _compute_prior_costs(prior: Array, is_candidate: Array, answers: Array) -> Array:
    """Return for each answer the number of candidates with a higher prior, plus half of those that tie."""
    sorted_priors = np.sort(prior[is_candidate])
    tie_start = np.searchsorted(sorted_priors, prior[answers], "left")
    tie_stop = np.searchsorted(sorted_priors, prior[answers], "right")
    higher_count = len(sorted_priors) - tie_stop
    tied_count = tie_stop - tie_start - 1
    return higher_count + 0.5 * tied_count


def _mark_candidates(view: Graph, allowed: Array | None, candidates: Candidates) -> Array:
    if candidates == "all":
        return np.ones(len(view.entities), bool) if allowed is None else allowed
    is_candidate = view.degrees > 0 if candidates == "seen" else view.degrees == 0
    return is_candidate if allowed is None else is_candidate & allowed


def _sort_by_prior(view: Graph, prior: Array, is_candidate: Array, count: int) -> Array:
    """Return the best `count` candidates, and any that tie with the last."""
    entities = np.flatnonzero(is_candidate)
    if count < len(entities):
        threshold = np.partition(prior[entities], -count)[-count]
        entities = entities[prior[entities] >= threshold]
    return entities[np.lexsort((view.entities.sort_ranks[entities], -prior[entities]))]
