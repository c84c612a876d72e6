"""The evaluation sets of the TGB and emerging-entity protocols, whose queries see only earlier facts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import override

import numpy as np

from coldlink.graph import Candidates, Links
from coldlink.task.answer_sides import iter_side_queries
from coldlink.task.cutoffs import PastScorer, PastScores, score_on_views
from coldlink.task.evaluator import EvaluationSet, ScoringModel, mark_scorable_links
from coldlink.task.past_ranking import compute_past_ranks, rank_past_among_negatives, score_distinct_queries
from coldlink.task.scores import Lists, Scorer
from coldlink.utils.arrays import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class ForecastSet(EvaluationSet, ABC):
    """Links in time order. `view` has all facts, and each query is scored on those before its cutoff."""

    cutoff_times: Array
    """[links], ascending."""

    @override
    def compute_ranks(self, scorer: Scorer) -> dict[str, Array]:
        return self._compute_past_ranks(partial(score_on_views, scorer, copy_facts=True))

    @override
    def evaluate_model(self, model: ScoringModel) -> dict[str, Array]:
        return self._compute_past_ranks(model.score_before)

    @abstractmethod
    def _compute_past_ranks(self, scorer: PastScorer) -> dict[str, Array]:
        """Return the rank of each link's answer, by the name of the result's row."""

    def _iter_scores(
        self,
        scorer: PastScorer,
        candidates: Candidates,
        is_selected: Array | bool = True,
        allowed: Array | None = None,
    ) -> Iterator[tuple[Array, PastScores, Array | None]]:
        """Yield rows of the selected, scorable links, their scores, and `allowed` or their side's mask."""
        rows = np.flatnonzero(mark_scorable_links(self.links, self.trained_relations) & is_selected)
        queries = replace(self.links[rows].to_queries(candidates), allowed=allowed)
        # These protocols rank an entity before its first fact, from which its type would be inferred.
        groups = iter_side_queries(self.view, queries, self.cutoff_times[rows], infer_types=False)
        for indices, group in groups if allowed is None else [(np.arange(len(rows)), queries)]:
            group_rows = rows[indices]
            for block_rows, block in score_distinct_queries(
                scorer, self.view, group, self.cutoff_times[group_rows]
            ):
                yield group_rows[block_rows], block, group.allowed


@dataclass(frozen=True, eq=False, kw_only=True)
class TgbSet(ForecastSet):
    """The queries of TGB's protocol. An entity is ranked even before its first fact."""

    default_filter: str = "time-aware"
    allowed: Array | None = None
    """A mask of the entities that answers are ranked among, or None for all."""
    negatives: Lists | None = None
    """For each link, the entities that its answer is ranked among, in place of `allowed` and the filter."""

    @override
    def _compute_past_ranks(self, scorer: PastScorer) -> dict[str, Array]:
        ranks = np.full(len(self.links), np.inf)
        for rows, block, allowed in self._iter_scores(scorer, "seen", allowed=self.allowed):
            links, cutoff_times = self.links[rows], self.cutoff_times[rows]
            if self.negatives is not None:
                negatives = self.negatives.select_queries(rows)
                ranks[rows] = rank_past_among_negatives(self.view, block, links, cutoff_times, negatives)
                continue
            true_answers = self._filters["time-aware"].get_answers(links)
            ranks[rows] = compute_past_ranks(
                self.view, block, links, cutoff_times, true_answers, allowed, "all"
            )
        return {self.default_filter: ranks}


@dataclass(frozen=True, eq=False, kw_only=True)
class EmergingSet(ForecastSet):
    """The queries of the emerging-entity protocol, which are ranked without a filter.

    The row "raw" ranks each answer among all entities, and "raw-known" has those of its ranks whose answer
    has an earlier fact. "raw-unseen" ranks each other answer among the entities that have no fact yet. A
    link that is not part of a row has the rank NaN there.
    """

    default_filter: str = "raw"

    @override
    def _compute_past_ranks(self, scorer: PastScorer) -> dict[str, Array]:
        is_known = self.view.facts.count_links(self.links.other, cutoff_times=self.cutoff_times) > 0
        ranks = self._rank_among(scorer, "all", True)
        rows = {
            "raw": ranks,
            "raw-known": np.where(is_known, ranks, np.nan),
            "raw-unseen": np.where(is_known, np.nan, self._rank_among(scorer, "unseen", ~is_known)),
        }
        return {name: row_ranks for name, row_ranks in rows.items() if not np.isnan(row_ranks).all()}

    def _rank_among(self, scorer: PastScorer, candidates: Candidates, is_selected: Array | bool) -> Array:
        ranks = np.full(len(self.links), np.inf)
        for rows, block, allowed in self._iter_scores(scorer, candidates, is_selected):
            excluded = Lists.empty(len(rows))
            ranks[rows] = compute_past_ranks(
                self.view, block, self.links[rows], self.cutoff_times[rows], excluded, allowed, candidates
            )
        return ranks


def argsort_links(links: Links) -> Array:
    """Return the rows sorted by time and query, so that equal queries are adjacent."""
    return np.lexsort((links.other, links.relation, links.entity, links.time))
