"""Answering a batch of queries in jobs of bounded size, in this process or on a cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np
import polars as pl

from coldlink.api.filters import AnswerFilter
from coldlink.api.interruption import add_callback
from coldlink.api.results import ResultBuilder, build_entity_column, build_table
from coldlink.graph import Graph, Links, Queries
from coldlink.io.parsing.conventions import SIDES
from coldlink.task.cutoffs import iter_past_blocks, iter_views_by_time
from coldlink.task.novelty import list_linked_entities
from coldlink.task.past_ranking import select_past_top_k
from coldlink.task.ranking import TopK, predict_top_k
from coldlink.utils.arrays import Array, split_into_slices
from coldlink.utils.distributed import Cluster, open_workers

# Each job sorts its own queries by time and restores their order, so the full result is never copied.
_MAX_QUERIES_PER_JOB = 8_192
_MAX_ANSWERS_PER_JOB = 250_000
# A cluster's workers keep each result until it is consumed.
_MAX_PENDING_JOBS = 512

type _Job = tuple[int, Queries]
"""The index in the batch of a job's first query, and the job's queries."""


@dataclass(frozen=True, eq=False)
class BatchRanker:
    """The state that all queries of one `predict` call share. It is sent to each cluster worker once."""

    result_builder: ResultBuilder
    answer_filter: AnswerFilter
    top: int
    past_only: bool

    def rank_answers(
        self, queries: Queries, cluster: Cluster, callback: Callable[[], None] | None
    ) -> pl.DataFrame:
        """Return the result table of `Predictor.predict`, sorted by query and rank."""
        ranker = self
        if callback is not None and cluster is None:  # A cluster's workers cannot call it.
            ranker = replace(self, result_builder=add_callback(self.result_builder, callback))
        tables = []
        for table in ranker.iter_answers(queries, cluster, _MAX_QUERIES_PER_JOB):
            tables.append(table)
            if callback is not None:
                callback()
        return _concatenate_tables(tables)

    def iter_answers(self, queries: Queries, cluster: Cluster, max_job_size: int) -> Iterator[pl.DataFrame]:
        """Yield the table of `rank_answers` in one or more chunks, of at most `max_job_size` queries."""
        with open_workers(cluster, BatchRanker._run_job, self) as run_jobs:
            for jobs in batched(
                self._split_into_jobs(queries, max_job_size), _MAX_PENDING_JOBS, strict=False
            ):
                yield from run_jobs(jobs)

    def _split_into_jobs(self, queries: Queries, max_job_size: int) -> list[_Job]:
        if not len(queries):
            return [(0, queries)]  # An empty job supplies the result's schema.
        answers_per_query = min(self.top, len(self.result_builder.full_view.entities) + 1)
        job_size = max(1, min(max_job_size, _MAX_ANSWERS_PER_JOB // answers_per_query))
        return [(rows.start, queries[rows]) for rows in split_into_slices(len(queries), job_size)]

    def _run_job(self, job: _Job) -> pl.DataFrame:
        _, queries = job
        full_view = self.result_builder.full_view
        shares_view = self.past_only and not self.answer_filter.depends_on_cutoff(
            full_view, queries.time.min(initial=np.inf)
        )
        select_answers = self._select_past_answers if shares_view else self._select_answers
        parts = []
        has_own_views = self.past_only and not shares_view
        for view, rows in iter_views_by_time(full_view, queries.time, has_own_views, reads_degrees=True):
            cutoff_times = queries.time[rows] if shares_view else None
            for indices, group in self.answer_filter.iter_query_groups(view, queries[rows], cutoff_times):
                part = select_answers(view, group)
                parts.append(TopK(rows[indices[part.query]], part.rank, part.entity, part.score))
        if len(queries) == 1:
            return self._build_table(job, parts[0])
        answers = TopK.empty().concatenate(*parts)
        return self._build_table(job, answers[np.argsort(answers.query, kind="stable")])

    def _select_answers(self, view: Graph, queries: Queries) -> TopK:
        return predict_top_k(self.result_builder.model.score, view, queries, self.top)

    def _select_past_answers(self, view: Graph, queries: Queries) -> TopK:
        """Answer each of `queries`, which are in time order, from the facts before its time."""
        parts = []
        for rows, block in iter_past_blocks(
            self.result_builder.model.score_before(view, queries, queries.time)
        ):
            entities, times = queries.entity[rows], queries.time[rows]
            excluded = block.scores.excluded or list_linked_entities(view, queries[rows], times)
            part = select_past_top_k(view, block, entities, times, self.top, queries.allowed, excluded)
            parts.append(replace(part, query=part.query + rows.start))
        return TopK.empty().concatenate(*parts)

    def _build_table(self, job: _Job, answers: TopK) -> pl.DataFrame:
        first_query_index, queries = job
        view = self.result_builder.full_view
        links = queries[answers.query].to_links(answers.entity)
        columns: dict[str, Array | pl.Series] = {
            "query": first_query_index + answers.query,
            "rank": answers.rank,
            "entity": build_entity_column(view, answers.entity),
        }
        if view.titles:
            columns["entity_title"] = view.titles.get_text(answers.entity)
        columns |= self.result_builder.build_columns(view, links, answers.score, past_only=self.past_only)
        return build_table(columns)


def score_batch(
    result_builder: ResultBuilder, links: Links, past_only: bool, callback: Callable[[], None] | None
) -> pl.DataFrame:
    """Return the result table of `Predictor.score`, in the order of `links`."""
    result_builder = add_callback(result_builder, callback)
    view, model = result_builder.full_view, result_builder.model
    order = np.argsort(links.time, kind="stable")
    scores = np.empty(len(links))
    scores[order] = (model.score_links_before if past_only else model.score_links)(view, links[order])
    columns = result_builder.build_columns(view, links, scores, mask_pairs=True, past_only=past_only)
    if view.titles:
        facts = links.to_facts()
        columns |= {f"{side}_title": view.titles.get_text(getattr(facts, side)) for side in SIDES}
    return build_table({"query": np.arange(len(links))} | columns)


def _concatenate_tables(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate results. An entity column becomes text if it is integer in only some of them."""
    return tables[0] if len(tables) == 1 else pl.concat(tables, how="vertical_relaxed", rechunk=False)
