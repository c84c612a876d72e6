"""The forecasting protocol: fit on the facts before a cutoff, and query each later fact from both ends."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import polars as pl

from coldlink.exceptions import InsufficientDataError
from coldlink.graph import Concepts, Facts, FactStore, Graph, Links, Queries, Vocabulary
from coldlink.io import format_time, to_display_axis
from coldlink.task.answer_sides import iter_side_queries
from coldlink.task.cutoffs import PastScorer, score_on_views
from coldlink.task.evaluator import mark_scorable_links
from coldlink.task.filters import TrueAnswerFilter
from coldlink.task.forecast_sets import argsort_links
from coldlink.task.past_ranking import compute_past_ranks, score_distinct_queries, select_past_top_k
from coldlink.task.scores import Scorer
from coldlink.utils.arrays import (
    Array,
    Columns,
    compute_offsets,
    find_runs,
    mark_run_starts,
)
from coldlink.utils.messages import Parameter

# The default cutoff leaves about this fraction of the facts for testing, up to about the maximum.
_DEFAULT_TEST_FRACTION = 0.15
_MAX_DEFAULT_TEST_FACTS = 50_000
# Without `nightly`, steps are evaluated together in batches of about this many links.
_LIVE_BATCH_SIZE = 2_048


@dataclass(frozen=True, eq=False)
class Forecasts(Columns):
    """A model's result for each link."""

    rank: Array
    """The answer's rank under the time-aware filter; infinite for a miss."""
    top_entity: Array
    """The best unfiltered answer, or -1 where the link was not scored."""
    top_score: Array
    """The score of `top_entity`, or NaN."""


@dataclass(frozen=True, eq=False)
class WalkForwardSplit:
    """A graph split at a cutoff time, with the later facts grouped into steps that are evaluated in turn."""

    training_graph: Graph
    """The facts before the cutoff. Its labels, ids, concepts and axis leak nothing about later facts."""
    graph: Graph
    """All facts. Later labels are numbered in order of appearance, so that no id leaks the future."""
    cutoff_time: float
    nightly: bool = True
    """Whether a query sees the facts before the start of its step, or all those before its own time."""

    @classmethod
    def from_graph(
        cls, graph: Graph, cutoff_time: float, *, concepts: bool = True, nightly: bool = True
    ) -> WalkForwardSplit:
        """Split `graph` so that the facts at or after `cutoff_time` are the test facts.

        If `concepts` is true, the memberships that are timeless or precede the cutoff are kept.

        Raises:
            InsufficientDataError: There is no training fact, or no test fact.
        """
        _require_facts_on_both_sides(graph, cutoff_time)
        fact_table = graph.decode_facts(graph.facts.get_visible())
        training_table = fact_table.filter(pl.col("time") < cutoff_time)
        concept_table = graph.decode_concepts().filter(pl.col("since") < cutoff_time, concepts)

        training_concepts = concept_table.join(
            _find_first_seen_times(training_table), on="entity", how="semi"
        )
        training_graph = Graph.from_tables(training_table, training_concepts, graph.axis)
        training_graph = replace(training_graph, integer_ids=graph.integer_ids, conventions=graph.conventions)
        return cls(
            training_graph, _extend_graph(training_graph, fact_table, concept_table), cutoff_time, nightly
        )

    @cached_property
    def test_facts(self) -> Facts:
        return self.graph.facts.get_visible()[len(self.training_graph.facts) :]

    @cached_property
    def links(self) -> Links:
        """Both links of every test fact, sorted by time and query, so that equal queries are adjacent."""
        links = self.test_facts.to_links()
        return links[argsort_links(links)]

    def get_horizons(self, times: Array) -> Array:
        """Return the *horizon* of a query at each of `times`: the cutoff of the view that it is scored on."""
        if not self.nightly:
            return times
        return np.maximum(self.graph.axis.floor_to_step(times), self.cutoff_time)

    def list_steps(self) -> list[tuple[float, slice]]:
        """Return each distinct horizon, with the slice of `links` that has it."""
        horizons, offsets = find_runs(self.get_horizons(self.links.time))
        return [(float(horizon), slice(offsets[i], offsets[i + 1])) for i, horizon in enumerate(horizons)]

    def mark_repeated_links(self) -> Array:
        """Return a mask of the `links` whose (subject, relation, object) occurs before their horizon."""
        triple = ["subject", "relation", "object"]
        all_facts = pl.DataFrame(vars(self.graph.facts.get_visible()))
        link_facts = pl.DataFrame(vars(self.links.to_facts()))
        first_times = all_facts.group_by(triple).agg(first_time=pl.col("time").min())
        link_facts = link_facts.join(first_times, on=triple, how="left", maintain_order="left")
        return link_facts["first_time"].to_numpy() < self.get_horizons(self.links.time)

    def list_batches(self) -> list[slice]:
        """Return consecutive slices of `links` for `evaluate_batch`: one step, or several short ones."""
        starts = np.array([rows.start for _, rows in self.list_steps()])
        if not self.nightly:
            starts = starts[mark_run_starts(starts // _LIVE_BATCH_SIZE)]
        return [slice(start, stop) for start, stop in pairwise([*starts.tolist(), len(self.links)])]

    def build_queries(self, links: Links) -> Queries:
        """Return the query that each of `links` answers."""
        return links.to_queries()

    def evaluate_step(self, scorer: Scorer, view: Graph, rows: slice) -> Forecasts:
        """Evaluate `links[rows]` on `view`, the graph before their horizon. Equal queries are scored once."""
        return self.evaluate_batch(partial(score_on_views, scorer), view, rows)

    def evaluate_batch(self, scorer: PastScorer, view: Graph, rows: slice) -> Forecasts:
        """Evaluate each of `links[rows]` before its own horizon. `view` has the facts before the last one."""
        links = self.links[rows]
        horizons = self.get_horizons(links.time)
        forecasts = Forecasts(
            np.full(len(links), np.inf), np.full(len(links), -1, np.int32), np.full(len(links), np.nan)
        )
        scorable_rows = np.flatnonzero(mark_scorable_links(links, self.training_graph.relation_counts > 0))
        groups = iter_side_queries(view, self.build_queries(links[scorable_rows]), horizons[scorable_rows])
        for indices, queries in groups:
            side_rows = scorable_rows[indices]
            for block_slice, block in score_distinct_queries(scorer, view, queries, horizons[side_rows]):
                block_rows = side_rows[block_slice]
                block_links, cutoff_times = links[block_rows], horizons[block_rows]
                true_answers = self._filter.get_answers(block_links)
                forecasts.rank[block_rows] = compute_past_ranks(
                    view, block, block_links, cutoff_times, true_answers, queries.allowed
                )
                best = select_past_top_k(view, block, block_links.entity, cutoff_times, 1, queries.allowed)
                forecasts.top_entity[block_rows[best.query]] = best.entity
                forecasts.top_score[block_rows[best.query]] = best.score
        return forecasts

    @cached_property
    def _filter(self) -> TrueAnswerFilter:
        return TrueAnswerFilter(self.test_facts, time_aware=True)


def choose_default_cutoff(graph: Graph, end: float = np.inf) -> float:
    """Return the start of the step that leaves about the last 15% of the facts before `end` for testing.

    Raises:
        InsufficientDataError: The facts before `end` cover fewer than two steps.
    """
    steps, counts = graph.slice_before(end).facts.count_per_step(graph.axis)
    if len(steps) < 2:
        raise InsufficientDataError(
            f"A backtest needs facts in at least two time steps, but the graph has {len(steps)}."
        )
    target_count = min(_DEFAULT_TEST_FRACTION * counts.sum(), _MAX_DEFAULT_TEST_FACTS)
    # The first step is not a possible cutoff, since it would leave no training facts.
    possible_cutoffs = steps[1:]
    test_counts = counts.sum() - compute_offsets(counts)[1:-1]
    return float(possible_cutoffs[np.argmin(np.abs(test_counts - target_count))])


def _require_facts_on_both_sides(graph: Graph, cutoff_time: float) -> None:
    if not len(graph.facts):
        raise InsufficientDataError("The graph has no facts to backtest.")
    first_time, last_time = graph.facts.get_time_range()
    if first_time < cutoff_time <= last_time:
        return
    axis = to_display_axis(graph.axis)
    since = Parameter("since", format_time(cutoff_time, axis))
    if cutoff_time <= first_time:
        raise InsufficientDataError(
            t"{since} leaves no training facts: the earliest fact is at "
            t"{format_time(first_time, axis)}. Use a later value."
        )
    raise InsufficientDataError(
        t"{since} leaves no test facts: the latest fact is at "
        t"{format_time(last_time, axis)}. Use an earlier value."
    )


def _extend_graph(training_graph: Graph, fact_table: pl.DataFrame, concept_table: pl.DataFrame) -> Graph:
    """Return a graph of all facts, whose ids extend those of `training_graph` in order of appearance."""
    first_seen_times = _find_first_seen_times(fact_table)
    # A concept appears with the first entity that has it.
    concept_table = concept_table.join(first_seen_times, on="entity")
    labelled = Graph(
        training_graph.axis,
        _extend_vocabulary(training_graph.entities, first_seen_times, "entity"),
        _extend_vocabulary(training_graph.relations, fact_table, "relation"),
        concepts=Concepts(_extend_vocabulary(training_graph.concepts.labels, concept_table, "concept")),
    ).add_tables(concepts=concept_table)
    return replace(
        training_graph,
        entities=labelled.entities,
        relations=labelled.relations,
        facts=FactStore.from_facts(labelled.encode_facts(fact_table)),
        concepts=labelled.concepts.compact(),
    )


def _find_first_seen_times(fact_table: pl.DataFrame) -> pl.DataFrame:
    """Return a table of each `entity` and the `time` of its first fact."""
    occurrences = fact_table.unpivot(["subject", "object"], index="time", value_name="entity")
    return occurrences.group_by("entity").agg(pl.col("time").min())


def _extend_vocabulary(vocabulary: Vocabulary, table: pl.DataFrame, column: str) -> Vocabulary:
    """Return `vocabulary` followed by the new labels of `column`, sorted by first `time` and then by text."""
    labels = table.group_by(column).agg(pl.col("time").min()).sort("time", column)[column]
    new_labels = labels.filter(vocabulary.get_ids(labels) < 0).rename("label")
    return Vocabulary(pl.concat([vocabulary.text, new_labels]))
