"""The recurrency baseline of Gastinger et al. (2024), "History repeats itself".

    score(o) = alpha * psi(o) + (1 - alpha) * xi(o)

psi is the normalized count of the query entity's facts with o, each decayed by its distance in time, and xi
is o's share of the relation's answers. The distance is absolute, so later facts count too, if visible.
As in the paper, `fit` selects the decay and then alpha for each directed relation, by validation MRR.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph, Links, Queries
from coldlink.graph.lookup import ALL_RELATIONS
from coldlink.graph.relations import is_inverse
from coldlink.models.base import Abilities, BenchmarkContext, Model, Settings, State
from coldlink.models.baselines.popularity import (
    build_past_scores,
    build_scores,
    iter_answer_shares,
    iter_past_answer_shares,
)
from coldlink.models.baselines.self_tuning import select_validation_facts
from coldlink.task.cutoffs import PastScores, find_latest_times, has_few_cutoffs
from coldlink.task.evaluator import EvaluationSet
from coldlink.task.filters import TrueAnswerFilter
from coldlink.task.ranking import compute_ranks
from coldlink.task.scores import Scores
from coldlink.utils.arrays import Array, mark_run_starts, sort_indices, take_or_default

# This bounds the cost of a high-degree entity's query, which reads only the facts nearest in time.
_MAX_FACTS_PER_QUERY = 2_000
# The values that `fit` tries. The first is the default, and wins a tie.
_CANDIDATE_VALUES = frozendict(
    decay=(0.02, 0.0001, 0.001, 0.005, 0.05, 0.1, 0.5, 1.0),
    alpha=(0.999, 0.99999, 0.99, 0.9, 0.5, 0.1, 0.001),
)
_MAX_VALIDATION_FACTS = 2_500
# A relation with fewer validation queries takes the value that is best for all relations together.
_MIN_VALIDATION_QUERIES = 100


@dataclass(frozen=True)
class RecurrencySettings(Settings):
    decay: float | None = None
    """The paper's lambda: a fact's weight halves every 1 / decay steps. None lets `fit` select it."""
    alpha: float | None = None
    """The weight of the query entity's own facts, against 1 - alpha for popularity. `fit` selects a None."""
    same_relation: bool = True
    """Whether only the facts with the query's directed relation count, or all facts of the query entity."""

    def __post_init__(self) -> None:
        if not ((self.decay is None or self.decay > 0) and (self.alpha is None or 0 <= self.alpha <= 1)):
            raise ColdlinkError(
                "Recurrency needs decay above 0 and alpha from 0 to 1, "
                f"not decay={self.decay!r} and alpha={self.alpha!r}."
            )


@dataclass(frozen=True, eq=False)
class Recurrency(Model[RecurrencySettings]):
    """A model that counts the facts of the view that it scores."""

    settings_type = RecurrencySettings
    abilities = Abilities(uses_new_facts=True, uses_new_relations=True, keeps_to_past=True)

    settings: RecurrencySettings
    selected_values: dict[str, Array] = field(default_factory=dict)
    """For each selected setting, its value for each directed relation and, last, for any other query."""

    @classmethod
    def get_preset(cls, name: str, context: BenchmarkContext | None) -> dict[str, Any]:
        """Fix the settings for few-shot queries, which see later facts too, unlike the validation queries."""
        is_few_shot = context is not None and context.shots > 0
        return {name: values[0] for name, values in _CANDIDATE_VALUES.items()} if is_few_shot else {}

    @classmethod
    def fit(cls, graph: Graph, settings: RecurrencySettings, validation: EvaluationSet | None = None) -> Self:
        model = cls(settings)
        names = [name for name in _CANDIDATE_VALUES if getattr(settings, name) is None]
        if not names or 2 * len(facts := select_validation_facts(graph)) < _MIN_VALIDATION_QUERIES:
            return model
        sampled_rows = np.random.default_rng(settings.seed).permutation(len(facts))[:_MAX_VALIDATION_FACTS]
        links = facts[sampled_rows].to_links()
        queries, cutoff_times = links.to_queries(), graph.axis.floor_to_step(links.time)
        history = _History.read(graph, queries, settings.same_relation, cutoff_times)
        shares = vstack(
            [block for _, block in iter_answer_shares(graph.slice_before(cutoff_times.min()), queries)]
        )
        true_answers = TrueAnswerFilter(facts, time_aware=True).get_answers(links)

        def compute_reciprocal_ranks(name: str, value: float) -> Array:
            values = model._get_values(queries) | {name: np.full(len(queries), value)}
            scores = build_scores(graph, history.mix_scores(shares, **values))
            return 1 / compute_ranks(graph, scores, links, true_answers)

        for name in names:
            reciprocal_ranks = [compute_reciprocal_ranks(name, value) for value in _CANDIDATE_VALUES[name]]
            best_indices = _select_by_relation(reciprocal_ranks, links, 2 * len(graph.relations))
            model = cls(
                settings, model.selected_values | {name: np.array(_CANDIDATE_VALUES[name])[best_indices]}
            )
        return model

    def score(self, view: Graph, queries: Queries) -> Iterator[Scores]:
        for block, shares in iter_answer_shares(view, queries):
            history = _History.read(view, block, self.settings.same_relation)
            yield build_scores(view, history.mix_scores(shares, **self._get_values(block)))

    def score_before(self, view: Graph, queries: Queries, cutoff_times: Array) -> Iterator[PastScores]:
        if has_few_cutoffs(cutoff_times):
            yield from super().score_before(view, queries, cutoff_times)
            return
        for rows, shares in iter_past_answer_shares(view, queries, cutoff_times):
            history = _History.read(view, queries[rows], self.settings.same_relation, cutoff_times[rows])
            yield build_past_scores(history.mix_scores(shares, **self._get_values(queries[rows])))

    def state(self) -> State:
        return State(meta=asdict(self.settings), arrays=self.selected_values)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(RecurrencySettings(**state.meta), dict(state.arrays))

    def _get_values(self, queries: Queries) -> dict[str, Array]:
        """Return `decay` and `alpha` for each query."""
        values = {}
        for name, candidates in _CANDIDATE_VALUES.items():
            setting = getattr(self.settings, name)
            table = self.selected_values.get(
                name, np.array([candidates[0] if setting is None else setting], float)
            )
            values[name] = take_or_default(table, queries.relation, table[-1])
        return values


@dataclass(frozen=True, eq=False)
class _History:
    """The facts of some query entities, sorted by answer and then by query."""

    rows: Array
    """The query index of each fact."""
    answers: Array
    distances: Array
    """The number of steps between each fact and its query."""
    step_counts: Array
    """[queries]: the number of steps that the visible facts of the whole graph cover."""

    @classmethod
    def read(
        cls, view: Graph, queries: Queries, same_relation: bool, cutoff_times: Array | None = None
    ) -> Self:
        relations = np.where((queries.relation >= 0) & same_relation, queries.relation, ALL_RELATIONS)
        rows, links = view.facts.near(
            queries.entity, queries.time, _MAX_FACTS_PER_QUERY, relations, cutoff_times
        )
        order = sort_indices(links.other)
        if same_relation:  # A query for any relation still has a direction.
            order = order[(is_inverse(links.relation) == is_inverse(queries.relation[rows]))[order]]
        rows = rows[order]
        distances = np.abs(queries.time[rows] - links.time[order]) / view.axis.step
        first_time, last_time = view.facts.get_time_range() if len(view.facts) else (0.0, 0.0)
        last_times = (
            np.full(len(queries), last_time)
            if cutoff_times is None
            else find_latest_times(view, cutoff_times)
        )
        return cls(
            rows, links.other[order], distances, 1 + np.maximum(last_times - first_time, 0) / view.axis.step
        )

    def mix_scores(self, shares: csr_array, decay: Array, alpha: Array) -> csr_array:
        """Return the scores, [queries, entities], from xi as `shares` and each query's settings."""
        # psi's divisor is the decayed count of a fact that recurs in every step: a geometric series.
        ratios = np.exp2(-decay)
        normalizers = ratios * (1 - ratios**self.step_counts) / (1 - ratios)
        # SciPy would sum duplicates in an order that depends on ids, and rounding would then break ties.
        starts = np.flatnonzero(mark_run_starts(self.rows, self.answers))
        sums = np.add.reduceat(np.exp2(-decay[self.rows] * self.distances), starts)
        rows = self.rows[starts]
        own_scores = csr_array(
            ((alpha / normalizers)[rows] * sums, (rows, self.answers[starts])), shares.shape
        )
        share_weights = np.repeat(1 - alpha, np.diff(shares.indptr))
        return own_scores + csr_array(
            (share_weights * shares.data, shares.indices, shares.indptr), shares.shape
        )


def _select_by_relation(reciprocal_ranks: Sequence[Array], links: Links, relation_count: int) -> Array:
    """Return the index of the best candidate value for each directed relation and, last, for all together."""
    totals = np.array([np.bincount(links.relation, ranks, relation_count + 1) for ranks in reciprocal_ranks])
    has_enough_queries = np.bincount(links.relation, minlength=relation_count + 1) >= _MIN_VALIDATION_QUERIES
    return np.where(has_enough_queries, totals.argmax(axis=0), totals.sum(axis=1).argmax())
