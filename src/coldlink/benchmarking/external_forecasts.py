"""The forecast protocol for an external program: the files that it reads, and the ranks of its answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from coldlink import io
from coldlink.backtesting.runs import FILTER_NAME
from coldlink.benchmarking.external_tables import (
    build_query_table,
    build_scores,
    decode_facts,
    mark_listed_answers,
)
from coldlink.graph import Graph, Queries
from coldlink.recording.records import QUERY_ENTITY_COLUMN
from coldlink.task.scores import Scores
from coldlink.task.walk_forward import WalkForwardSplit
from coldlink.utils.arrays import Array, compute_offsets, mark_run_starts

_QUERY_KEY = ("entity", "relation", "time")


@dataclass(frozen=True, eq=False)
class ExternalForecast:
    """The distinct queries of a split, numbered in order. A query with several answers has one number."""

    split: WalkForwardSplit

    @cached_property
    def query_ids(self) -> Array:
        """The query number of each of `split.links`."""
        return np.cumsum(self._is_first_copy) - 1

    @property
    def query_count(self) -> int:
        return int(self._is_first_copy.sum())

    def build_tables(self) -> dict[str, pl.DataFrame]:
        """Return the tables to export, by file name."""
        graph = self.split.graph
        links = self.split.links[self._is_first_copy]
        horizons = io.format_times(self.split.get_horizons(links.time), graph.axis)
        return {
            "background.tsv": decode_facts(graph, self.split.training_graph.facts.get_visible()),
            "later.tsv": decode_facts(graph, self.split.test_facts),
            "concepts.tsv": graph.decode_concepts().drop("since"),
            "queries.tsv": build_query_table(graph, links).with_columns(horizon=horizons),
        }

    def rank_predictions(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """Return the `Run.ranks` of `predictions`. An answer that they do not list has an infinite rank."""
        split = self.split
        predictions = predictions.sort("query")
        offsets = compute_offsets(np.bincount(predictions["query"].to_numpy(), minlength=self.query_count))
        step_ranks = []
        for horizon, rows in split.list_steps():
            first_id, last_id = self.query_ids[rows][[0, -1]]
            step_predictions = predictions[int(offsets[first_id]) : int(offsets[last_id + 1])]
            step_ranks.append(self._rank_step(step_predictions, horizon, rows))
        is_listed = mark_listed_answers(predictions, self.query_ids, split.links.other)
        ranks = np.where(is_listed, np.concatenate(step_ranks), np.inf)
        return pl.DataFrame({QUERY_ENTITY_COLUMN: split.links.entity, FILTER_NAME: ranks})

    def _rank_step(self, predictions: pl.DataFrame, horizon: float, rows: slice) -> Array:
        numbered_queries = _build_key_table(self.split.links[rows].to_queries())
        numbered_queries = numbered_queries.with_columns(query=self.query_ids[rows]).unique("query")

        def score_queries(view: Graph, queries: Queries) -> Iterator[Scores]:
            matches = _build_key_table(queries).join(numbered_queries, _QUERY_KEY, maintain_order="left")
            yield build_scores(view, predictions, matches["query"].to_numpy())

        return self.split.evaluate_step(score_queries, self.split.graph.slice_before(horizon), rows).rank

    @cached_property
    def _is_first_copy(self) -> Array:
        return mark_run_starts(*self.split.links.to_queries().get_columns())


def _build_key_table(queries: Queries) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(_QUERY_KEY, queries.get_columns(), strict=True)))
