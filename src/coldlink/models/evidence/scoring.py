"""From the result of a traversal to log probabilities.

The ranker splits the probability among the shortlist and a residual class. The pre-ranker's odds split that
among the tail and the *non-candidates*, of whose probability each of `extras` has a share.
"""

import numpy as np

from coldlink.graph import Graph
from coldlink.models.evidence.kernels.extras import EXTRA_STAGE
from coldlink.models.evidence.kernels.mlp import compute_log_probabilities
from coldlink.models.evidence.kernels.traversal import TraversalResult
from coldlink.models.evidence.schema import SHORTLIST_SIZE
from coldlink.models.evidence.weights import Weights
from coldlink.task.scores import Lists, Scores
from coldlink.utils.arrays import Array, compute_offsets

# Keeps the logarithm finite for padding, whose odds are 0.
_ODDS_EPSILON = 1e-30
# In log odds.
_FLATTENED_GAP = 2.5


def build_scores(weights: Weights, result: TraversalResult, view: Graph, unseen_weight: float) -> Scores:
    """Return the scores of all entities. Those that `result` does not list follow by degree."""
    shortlist_scores, residual_scores = _rank_rows(weights, result, result.shortlist_sizes)
    non_candidate_scores = _compute_non_candidate_scores(result, residual_scores)
    extra_shares, log_normalizers = _weigh_unseen(result, non_candidate_scores, unseen_weight)
    shortlist_scores -= log_normalizers[:, None]
    non_candidate_scores -= log_normalizers
    extra_count = np.count_nonzero(result.extra_entities.max(axis=0) >= 0)
    odds = np.hstack([result.tail_odds, extra_shares[:, :extra_count]])
    tail_scores = np.log(odds + _ODDS_EPSILON) + non_candidate_scores[:, None]
    scores = np.hstack([shortlist_scores[:, :SHORTLIST_SIZE], tail_scores])
    entities = np.hstack([result.entities, result.extra_entities[:, :extra_count]])
    is_listed = entities >= 0
    # No other entity may outrank a listed one.
    floor = np.minimum(non_candidate_scores, scores.min(axis=1, where=is_listed, initial=0))
    listed = Lists(compute_offsets(is_listed.sum(axis=1)), entities[is_listed])
    return Scores(listed, scores[is_listed], floor, lambda: view.log_degree_shares)


def score_targets(weights: Weights, result: TraversalResult, targets: Array, unseen_weight: float) -> Array:
    """Return the score of each query's target, for which the traversal was run."""
    is_unlisted = result.target_rows == result.shortlist_sizes
    scores, residual_scores = _rank_rows(weights, result, result.shortlist_sizes + is_unlisted)
    target_scores = scores[np.arange(len(scores)), result.target_rows]
    # A target outside the shortlist is part of the residual class, and cannot be likelier than it.
    target_scores = np.where(is_unlisted, np.minimum(target_scores, residual_scores), target_scores)
    queries, columns = np.nonzero(result.extra_entities == targets[:, None])  # The targets without a fact.
    non_candidate_scores = _compute_non_candidate_scores(result, residual_scores)
    extra_shares, log_normalizers = _weigh_unseen(result, non_candidate_scores, unseen_weight)
    target_scores[queries] = (
        np.log(extra_shares[queries, columns] + _ODDS_EPSILON) + non_candidate_scores[queries]
    )
    return target_scores - log_normalizers


def flatten_logits(logits: Array, is_class: Array, flattening: float) -> Array:
    """Return `logits` [queries, classes] minus their maximum, with small gaps to it shrunk by `flattening`.

    Training filters a query's other true answers, so among several that are all but certain, the ranker may
    favor one. This evens them out, and keeps their order.
    """
    gaps = logits - logits.max(axis=1, where=is_class, initial=-np.inf, keepdims=True)
    return gaps - flattening * _FLATTENED_GAP * np.tanh(gaps / _FLATTENED_GAP)


def _weigh_unseen(result: TraversalResult, non_candidate_scores: Array, weight: float) -> tuple[Array, Array]:
    """Return `extra_shares`, those of the unseen times `weight`, and the log of each query's total."""
    if weight == 1:
        return result.extra_shares, np.zeros(len(non_candidate_scores))
    is_retrieved = (result.extra_entities >= 0) & (result.extra_stages == EXTRA_STAGE.retrieved_unseen)
    unseen_probabilities = np.exp(non_candidate_scores) * result.extra_shares.sum(axis=1, where=is_retrieved)
    factors = np.where(result.extra_stages == EXTRA_STAGE.filtered_seen, 1, weight)
    return result.extra_shares * factors, np.log1p((weight - 1) * unseen_probabilities)


def _rank_rows(weights: Weights, result: TraversalResult, row_counts: Array) -> tuple[Array, Array]:
    """Return the log probabilities of the feature rows [queries, rows], and of the residual class."""
    scores, residual_scores = compute_log_probabilities(
        weights.ranker, result.features, result.query_features, result.shortlist_sizes, row_counts
    )
    if weights.flattening:
        is_class = np.arange(-1, scores.shape[1]) < result.shortlist_sizes[:, None]
        logits = flatten_logits(np.column_stack([residual_scores, scores]), is_class, weights.flattening)
        logits -= np.log(np.exp(logits).sum(axis=1, where=is_class, keepdims=True))
        return logits[:, 1:], logits[:, 0]
    return scores, residual_scores


def _compute_non_candidate_scores(result: TraversalResult, residual_scores: Array) -> Array:
    return residual_scores - np.log1p(result.tail_odds.astype(np.float64).sum(axis=1))
