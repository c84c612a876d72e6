"""The correction for queries whose answers are first appearances more often than those of training."""

import numpy as np

from coldlink.task.evaluator import EvaluationSet
from coldlink.task.scores import Scorer, iter_row_slices

_WEIGHTS = tuple(2 ** (step / 2) for step in range(33))


def fit_unseen_weight(scorer: Scorer, validation: EvaluationSet) -> float:
    """Return the factor for the odds of entities without a fact that makes their expected number correct."""
    view, links = validation.view, validation.links
    probabilities, answer_count = np.zeros(len(links)), 0
    for rows, scores in iter_row_slices(scorer(view, links.to_queries("all"))):
        is_unseen = view.degrees[scores.listed.entity] == 0
        indices = scores.listed.get_query_indices()[is_unseen]
        probabilities[rows] = np.bincount(indices, np.exp(scores.value[is_unseen]), len(scores))
        answer_count += int((scores.listed.entity[is_unseen] == links.other[rows][indices]).sum())

    def compute_error(weight: float) -> float:
        return abs(np.sum(weight * probabilities / (1 + (weight - 1) * probabilities)) - answer_count)

    return min(_WEIGHTS, key=compute_error)
