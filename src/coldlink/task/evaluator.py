"""Filtered ranking of held-out links, for every model and protocol."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from coldlink.graph import Facts, Graph, Links, Queries
from coldlink.graph.relations import to_base_relation
from coldlink.task import ranking
from coldlink.task.cutoffs import PastScores
from coldlink.task.filters import TrueAnswerFilter
from coldlink.task.scores import Scorer, Scores, iter_row_slices
from coldlink.utils.arrays import Array, take_or_default


class ScoringModel(Protocol):
    """What an evaluation reads of a `Model`."""

    def score(self, view: Graph, queries: Queries) -> Iterable[Scores]: ...
    def score_before(self, view: Graph, queries: Queries, cutoff_times: Array) -> Iterable[PastScores]: ...


def mark_scorable_links(links: Links, trained_relations: Array) -> Array:
    """Return a mask of the links whose relation is true in `trained_relations`. Only they are scored."""
    return take_or_default(trained_relations, to_base_relation(links.relation), False)


def rank_answers(
    scorer: Scorer,
    view: Graph,
    links: Links,
    filters: Sequence[TrueAnswerFilter],
    trained_relations: Array,
) -> Array:
    """Return the rank of each link's answer under each filter: [filters, links].

    `scorer` sees neither answers nor filters. An answer with no visible fact, a self-loop and a relation
    outside the mask `trained_relations` are misses, with an infinite rank.
    """
    ranks = np.full((len(filters), len(links)), np.inf)
    scorable_rows = np.flatnonzero(mark_scorable_links(links, trained_relations))
    for block, scores in iter_row_slices(scorer(view, links[scorable_rows].to_queries())):
        rows = scorable_rows[block]
        for filter_index, answer_filter in enumerate(filters):
            true_answers = answer_filter.get_answers(links[rows])
            ranks[filter_index, rows] = ranking.compute_ranks(view, scores, links[rows], true_answers)
    return ranks


@dataclass(frozen=True, eq=False)
class EvaluationSet:
    """Held-out links, and the view from which a model must predict them."""

    view: Graph
    links: Links
    true_facts: Facts
    """The facts whose answers the filters exclude."""
    trained_relations: Array
    """A mask of the relations that have a training fact."""
    default_filter: str = "static"
    """The filter that the protocol reports, and that `mrr` uses: "static" or "time-aware"."""
    callback: Callable[[float], None] | None = None
    """Called with each result of `mrr`, to monitor training, or to stop it by raising."""
    ranks_unseen: bool = False
    """Whether the protocol ranks the entities without a visible fact in one list with all others."""

    def compute_ranks(self, scorer: Scorer) -> dict[str, Array]:
        """Return the rank of each link's answer, under the keys "static" and "time-aware" for the filters."""
        filters = list(self._filters.values())
        ranks = rank_answers(scorer, self.view, self.links, filters, self.trained_relations)
        return dict(zip(self._filters, ranks, strict=True))

    def evaluate_model(self, model: ScoringModel) -> dict[str, Array]:
        """Return `compute_ranks` of a fitted model, by the fastest method that it has for these queries."""
        return self.compute_ranks(model.score)

    def mrr(self, scorer: Scorer) -> float:
        """Evaluate a model on the held-out links, for example to select a checkpoint.

        Args:
            scorer: A function from a view and queries to blocks of `Scores`, such as `model.score`.

        Returns:
            The mean reciprocal rank under `default_filter`, from 0 to 1. Higher is better.

        Raises:
            ColdlinkError: A score is not finite.
        """
        ranks = self.compute_ranks(scorer)[self.default_filter]
        mrr = float(np.mean(1 / ranks))
        if self.callback:
            self.callback(mrr)
        return mrr

    @cached_property
    def _filters(self) -> dict[str, TrueAnswerFilter]:
        is_query_entity = np.zeros(len(self.view.entities), bool)
        is_query_entity[self.links.entity] = True
        relevant_facts = self.true_facts[self.true_facts.mark_incident(is_query_entity)]
        return {
            "static": TrueAnswerFilter(relevant_facts, time_aware=False),
            "time-aware": TrueAnswerFilter(relevant_facts, time_aware=True),
        }
