"""The result of a backtest: its per-query tables, and their summaries."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.display import convert_result_time, format_display_time
from coldlink.api.types import TimeValue
from coldlink.backtesting.calibration import select_link_cases, select_top_answer_cases, summarize_calibration
from coldlink.backtesting.comparison import (
    HISTORY_FILTERS,
    POOLED_DIRECTION,
    compare_models,
    format_headline,
    select_headline_row,
)
from coldlink.backtesting.examples import sample_examples
from coldlink.backtesting.groups import get_group_name
from coldlink.backtesting.new_links import compare_new_links, summarize_new_links
from coldlink.backtesting.queries import MAX_FACTS_BY_HISTORY, UNTYPED_SIDE_NAMES, get_side_names
from coldlink.backtesting.report_file import write_report_file
from coldlink.models.base import Model
from coldlink.recording.records import Run
from coldlink.recording.results import tabulate_runs
from coldlink.task import metrics
from coldlink.task.walk_forward import WalkForwardSplit
from coldlink.utils.arrays import find_runs, mark_run_starts
from coldlink.utils.filesystem import StrPath
lazy from coldlink.backtesting.report import ReportContent, render_report

_REPORT_RELATION_COUNT = 5


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """What `coldlink.backtest` returns.

    A *ranking summary* has a row for each group of queries and each model. Its columns are the group,
    `model`, the number of `queries`, then `mrr`, `hits_at_1`, `hits_at_3` and `hits_at_10`, each with the
    `_low` and `_high` ends of a 95% bootstrap interval over query entities.
    """

    queries: pl.DataFrame
    """A row for each model and query. Each model's rows are in the order of `split.links`."""
    windows: pl.DataFrame | None
    """A row for each top answer at the start of a window, or None without `within`."""
    new_link_queries: pl.DataFrame | None
    """A row for each model and case of the new-link protocol, or None without `new_links`."""
    split: WalkForwardSplit
    models: Mapping[str, Model[Any]]
    """The fitted models by name, the one under test first. If its runs were loaded, access fits it."""
    within: float | None
    """The window length, in the units of the graph's time axis."""
    inputs: tuple[str, ...]
    """What the models could read: "facts", and possibly "names" and "concepts"."""
    seed: int
    overrides: dict[str, Any]
    """The `settings` that the call passed."""
    run_records: list[Run]
    """A run for each protocol, model and seed."""
    against: str | None

    def __repr__(self) -> str:
        return f"<Backtest since {self._format_time(self.split.cutoff_time)}: {self.headline}>"

    @property
    def since(self) -> TimeValue:
        """The cutoff time, in the format of the input's times."""
        return io.format_times(np.array([self.split.cutoff_time]), self.split.graph.axis)[0]

    @property
    def protocol(self) -> str:
        """The evaluation protocol and its parameters, in one line."""
        split = self.split
        horizon = "step" if split.nightly and split.graph.axis.binned else "time"
        settings = "".join(f", {name}={value}" for name, value in self.overrides.items())
        group_name = get_group_name(split)
        relation = "" if group_name is None else f" for {group_name!r}"
        return (
            f"Forecast protocol: fitted on {len(split.training_graph.facts):,} facts before "
            f"{self._format_time(split.cutoff_time)}, then {len(split.links):,} queries{relation} up to "
            f"{self._format_time(split.links.time[-1])}, each seeing the facts before its {horizon}. "
            f"Time-aware filter; inputs allowed: {', '.join(self.inputs)}; "
            f"default presets{settings}; seed {self.seed}."
        )

    @property
    def headline(self) -> str:
        """The first model's Hits@10 against the best other model's, for newcomers if there are any.

        It names the query entities, and gives their count, both intervals and a conclusion. If subjects
        and objects have different types, it is about the subjects alone.
        """
        row = select_headline_row(self.comparisons)
        if row["direction"] == POOLED_DIRECTION:
            return format_headline(row, None, None)
        return format_headline(row, *get_side_names(self.split.graph))

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """The first model's paired difference in Hits@10 from the best other, by `direction` and `history`.

        The directions are pooled, as `both`, only if subjects and objects do not have different types.
        """
        directions = self._build_direction_filters()
        if get_side_names(self.split.graph) == UNTYPED_SIDE_NAMES:
            directions = {POOLED_DIRECTION: pl.lit(True)} | directions
        queries = self._indexed_queries.with_columns(hits_at_10=(pl.col("rank") <= 10).cast(pl.Float64))
        return pl.DataFrame(
            {"direction": direction, "history": history} | compare_models(members, "hits_at_10")
            for direction, has_direction in directions.items()
            for history, has_history in HISTORY_FILTERS.items()
            if len(members := queries.filter(has_direction, has_history))
        )

    @cached_property
    def by_history(self) -> pl.DataFrame:
        """The ranking summary by `history`: the query entity's number of earlier facts, and `all`."""
        return self._summarize_histories(pl.lit(True))

    @cached_property
    def by_direction(self) -> pl.DataFrame:
        """`by_history` for each `direction`, such as `user → movie`, which is its first column."""
        return pl.concat(
            self._summarize_histories(has_direction).select(pl.lit(direction).alias("direction"), pl.all())
            for direction, has_direction in self._build_direction_filters().items()
        )

    @cached_property
    def by_type(self) -> pl.DataFrame:
        """The ranking summary by `types`, such as `user → book`. Empty if `direction` says the same."""
        if self.queries["types"].equals(self.queries["direction"]):
            return pl.DataFrame()
        counts = self.queries["types"].value_counts().sort("count", "types", descending=[True, False])
        return self._summarize_ranks("types", {types: pl.col("types") == types for types in counts["types"]})

    @cached_property
    def by_novelty(self) -> pl.DataFrame:
        """The ranking summary by `link`: `repeated` if the query could see the same triple, else `new`."""
        return self._summarize_ranks("link", {"repeated": pl.col("repeated"), "new": ~pl.col("repeated")})

    def by_relation(self, most: int | None = 10) -> pl.DataFrame:
        """Summarize the ranks by relation.

        Args:
            most: The maximum number of relations, or None for all.

        Returns:
            The ranking summary by `relation`, in decreasing order of the number of queries.
        """
        counts = self.queries["relation"].value_counts().sort("count", "relation", descending=[True, False])
        filters = {relation: pl.col("relation") == relation for relation in counts["relation"][:most]}
        return self._summarize_ranks("relation", filters)

    def over_time(self, periods: int = 12) -> pl.DataFrame:
        """Summarize the ranks by period.

        Args:
            periods: The maximum number of periods. Each is a run of consecutive time steps that have queries.

        Returns:
            The ranking summary by `time`, the first step of each period, in chronological order.
        """
        axis = self.split.graph.axis
        query_count = len(self.split.links)
        step_times, step_offsets = find_runs(axis.floor_to_step(self.split.links.time))
        period_of_step = np.arange(len(step_times)) * periods // len(step_times)
        first_steps = np.flatnonzero(mark_run_starts(period_of_step))
        period_offsets = np.append(step_offsets[first_steps], query_count)

        query_index = pl.int_range(pl.len()) % query_count  # `queries` repeats them for each model.
        filters = {
            period: query_index.is_between(period_offsets[period], period_offsets[period + 1], closed="left")
            for period in range(len(first_steps))
        }
        summary = self._summarize_ranks("time", filters)
        period_times = io.format_times(step_times[first_steps], axis)
        return summary.with_columns(time=period_times.gather(summary["time"]))

    @cached_property
    def calibration(self) -> pl.DataFrame:
        """The top answer's probability against its accuracy, by `askers`, for models with probabilities."""
        return summarize_calibration(select_top_answer_cases(self.queries), ["model", "askers"])

    @cached_property
    def link_calibration(self) -> pl.DataFrame:
        """`link_probability` against the outcomes, by `askers` and `question`. Empty without `within`."""
        return summarize_calibration(self._select_link_cases(), ["model", "askers", "question"])

    @cached_property
    def new_links(self) -> pl.DataFrame:
        """nDCG@10, Recall@10 and catalogue coverage by `history` and model. Empty without `new_links`."""
        if self.new_link_queries is None:
            return pl.DataFrame()
        return summarize_new_links(self.new_link_queries, self.split)

    @cached_property
    def new_link_comparisons(self) -> pl.DataFrame:
        """As `comparisons`, for nDCG@10 by `history`. Empty without `new_links`."""
        return pl.DataFrame() if self.new_link_queries is None else compare_new_links(self.new_link_queries)

    @cached_property
    def runs(self) -> pl.DataFrame:
        """The table of `coldlink.results`: each model's means over its seeds, compared with `against`."""
        return tabulate_runs(self.run_records, self.against)

    def tables(self) -> dict[str, pl.DataFrame]:
        """Compute every summary.

        Returns:
            The tables by the names of their members, with all relations in `by_relation`. `runs` lacks
            the time and memory of the fits, so that equal backtests give equal tables.
        """
        return {
            "by_history": self.by_history,
            "by_direction": self.by_direction,
            "by_type": self.by_type,
            "comparisons": self.comparisons,
            "by_novelty": self.by_novelty,
            "by_relation": self.by_relation(None),
            "over_time": self.over_time(),
            "calibration": self.calibration,
            "link_calibration": self.link_calibration,
            "new_links": self.new_links,
            "new_link_comparisons": self.new_link_comparisons,
            "runs": self.runs.drop("fit_seconds", "peak_memory_mb"),
        }

    def report(self, path: StrPath) -> None:
        """Write the summaries, charts and some example predictions as one self-contained HTML page.

        Args:
            path: A new or empty file, or an earlier report. The page quotes names and facts of the graph.

        Raises:
            ColdlinkError: `path` is any other file, or cannot be written.
        """
        write_report_file(render_report(self._build_report_content()), path)

    def _build_report_content(self) -> ReportContent:
        axis = self.split.graph.axis
        over_time = self.over_time()
        period_labels = [str(convert_result_time(time, axis)) for time in over_time["time"]]
        return ReportContent(
            headline=self.headline,
            protocol=self.protocol,
            model_names=list(self.models),
            cutoff=self._format_time(self.split.cutoff_time),
            window=None if self.within is None else io.format_duration(self.within, axis),
            training_fact_count=len(self.split.training_graph.facts),
            test_fact_count=len(self.split.test_facts),
            by_history=self.by_history,
            by_direction=self.by_direction,
            by_type=self.by_type,
            comparisons=self.comparisons,
            new_links=self.new_links,
            new_link_comparisons=self.new_link_comparisons,
            by_relation=self.by_relation(_REPORT_RELATION_COUNT),
            by_novelty=self.by_novelty,
            over_time=over_time.with_columns(time=pl.Series(period_labels)),
            calibration=self.calibration,
            link_calibration=self.link_calibration,
            top_answer_cases=select_top_answer_cases(self.queries),
            link_cases=self._select_link_cases(),
            examples=sample_examples(self.queries, self.split, self.models, self.seed),
        )

    def _select_link_cases(self) -> pl.DataFrame:
        if self.windows is None:
            return select_top_answer_cases(self.queries).clear().with_columns(question=pl.lit(""))
        return select_link_cases(self.windows, get_group_name(self.split))

    @cached_property
    def _indexed_queries(self) -> pl.DataFrame:
        """`queries` with an `entity_index` for each query entity. In `asker`, two sides may share an id."""
        label_ranks = self.split.graph.entities.sort_ranks[self.split.links.entity]
        return self.queries.with_columns(entity_index=np.tile(label_ranks, len(self.models)))

    def _build_direction_filters(self) -> dict[str, pl.Expr]:
        """Return a filter for each `direction`, starting with the one that predicts objects."""
        directions = self.queries.select("asked_for", "direction").unique().sort("asked_for")["direction"]
        return {direction: pl.col("direction") == direction for direction in directions}

    def _summarize_histories(self, is_member: pl.Expr) -> pl.DataFrame:
        filters = {history: is_member & (pl.col("history") == history) for history in MAX_FACTS_BY_HISTORY}
        return self._summarize_ranks("history", filters | {"all": is_member})

    def _summarize_ranks(self, group_column: str, filters: dict[Any, pl.Expr]) -> pl.DataFrame:
        """Return the ranking summary of the groups that `filters` select, without the empty ones."""
        queries = self._indexed_queries
        rows = []
        for group, is_member in filters.items():
            for (model,), members in queries.filter(is_member).group_by("model", maintain_order=True):
                per_query_metrics = metrics.compute_query_metrics(members["rank"].to_numpy())
                summary = metrics.summarize_metrics(per_query_metrics, members["entity_index"].to_numpy())
                rows.append({group_column: group, "model": model, "queries": len(members)} | summary)
        return pl.DataFrame(rows)

    def _format_time(self, time: float) -> str:
        return format_display_time(time, self.split.graph.axis)
