"""Scoring a batch in which each query has its own cutoff time, and sees only the facts before it.

Cutoff times are in ascending order throughout, so that queries which share a view are adjacent.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from coldlink.graph import Graph, Links, Queries
from coldlink.task.scores import Scorer, Scores
from coldlink.utils.arrays import Array, mark_run_starts, take_or_default

# From this many queries for each cutoff time, a view for each is as fast as any other method.
_MIN_QUERIES_PER_VIEW = 64


class PastScores(NamedTuple):
    """The scores of a block of queries with different cutoff times."""

    scores: Scores
    """Each query's list and floor, as on the view before its cutoff. `scores.prior` is not read."""
    get_prior: Callable[[Graph], Array]
    """Returns `Scores.prior` for the view before one query's cutoff."""

    def select_queries(self, query_indices: Array) -> PastScores:
        """Return the scores of the queries at `query_indices`, which are ascending and may repeat."""
        if np.array_equal(query_indices, np.arange(len(self.scores))):
            return self
        return PastScores(self.scores.select_queries(query_indices), self.get_prior)


type PastScorer = Callable[[Graph, Queries, Array], Iterable[PastScores]]
"""A function that scores queries before their cutoff times, as `Model.score_before` does."""


def iter_run_slices(*columns: Array) -> Iterator[slice]:
    """Yield the slice of each run of rows that are equal in all `columns`."""
    offsets = [*np.flatnonzero(mark_run_starts(*columns)).tolist(), len(columns[0])]
    return (slice(start, stop) for start, stop in pairwise(offsets))


def has_few_cutoffs(cutoff_times: Array) -> bool:
    """Return whether so many queries share each cutoff time that `score_on_views` is fast."""
    return bool(np.count_nonzero(np.diff(cutoff_times)) <= len(cutoff_times) // _MIN_QUERIES_PER_VIEW)


def score_on_views(
    scorer: Scorer, view: Graph, queries: Queries, cutoff_times: Array, *, copy_facts: bool = False
) -> Iterator[PastScores]:
    """Call `scorer` on a view for each distinct cutoff time. With `copy_facts`, it stores no later fact."""
    for rows in iter_run_slices(cutoff_times):
        cutoff_time = cutoff_times[rows.start]
        past_view = view.slice_before(cutoff_time) if cutoff_time < view.facts.cutoff_time else view
        for scores in scorer(past_view.compact() if copy_facts else past_view, queries[rows]):
            yield PastScores(scores, lambda _, scores=scores: scores.prior_scores)  # type: ignore[misc]


def score_links_on_views(score_links: Callable[[Graph, Links], Array], view: Graph, links: Links) -> Array:
    """Call `score_links` on the view before each distinct time of `links`."""
    scores = np.empty(len(links))
    for rows in iter_run_slices(links.time):
        scores[rows] = score_links(view.slice_before(links.time[rows.start]), links[rows])
    return scores


def iter_views_by_time(
    view: Graph, times: Array, past_only: bool, *, reads_degrees: bool = False
) -> Iterator[tuple[Graph, Array]]:
    """Yield each view that queries are answered from, with the indices of those queries in `times`.

    Args:
        view: All facts.
        times: The times of the queries, in any order. The indices are sorted by time, because queries that
            are close in time read the same memory.
        past_only: Whether each distinct time has a view with that cutoff. Otherwise all share `view`.
        reads_degrees: Whether the caller reads each view's `degrees`. They are then updated from those of
            the previous view, and not counted again for every entity.
    """
    order = np.argsort(times, kind="stable")
    if not (past_only and len(times)):
        yield view, order
        return
    previous_view = None
    for run in iter_run_slices(times[order]):
        past_view = view.slice_before(times[order[run.start]])
        if reads_degrees and previous_view is not None:
            new_facts = past_view.facts.get_since(previous_view.facts.cutoff_time)
            if len(new_facts) < len(view.entities):
                new_ends = np.concatenate([new_facts.subject, new_facts.object])
                degrees = previous_view.degrees + np.bincount(new_ends, minlength=len(view.entities))
                object.__setattr__(past_view, "degrees", degrees)  # This fills the cached property.
        yield past_view, order[run]
        previous_view = past_view


def iter_step_views(view: Graph, cutoff_times: Array) -> Iterator[tuple[Graph, slice]]:
    """Yield each run of `cutoff_times` whose views have the same `now` and concepts, after its last view."""
    times, counts = view.facts.count_per_step()
    steps = view.axis.floor_to_step(times)
    visible_time_counts = np.searchsorted(times, cutoff_times)
    latest_steps = take_or_default(steps, visible_time_counts - 1, -np.inf)
    # `TimeAxis.infer_now` ignores a distant step for as long as it has a single fact.
    is_lone_fact = mark_run_starts(steps) & (counts == 1) & view.axis.mark_distant_steps(steps)
    ends_in_lone_fact = take_or_default(is_lone_fact, visible_time_counts - 1, False)
    concept_counts = view.concepts.count_dated_memberships(cutoff_times)
    for rows in iter_run_slices(latest_steps, ends_in_lone_fact, concept_counts):
        yield view.slice_before(cutoff_times[rows.stop - 1]), rows


def find_latest_times(view: Graph, cutoff_times: Array) -> Array:
    """Return the time of the latest visible fact before each cutoff time, or -infinity if there is none."""
    return view.facts.find_latest_times(cutoff_times)


def iter_past_blocks(blocks: Iterable[PastScores]) -> Iterator[tuple[slice, PastScores]]:
    """Yield each block of a `PastScorer`, preceded by the slice of the queries that it scores."""
    start = 0
    for block in blocks:
        yield slice(start, start + len(block.scores)), block
        start += len(block.scores)


def iter_scores_with_priors(
    view: Graph, block: PastScores, cutoff_times: Array, indices: Array
) -> Iterator[tuple[Graph, Scores, Array]]:
    """Yield the view, the complete scores and the indices of the queries at `indices`, by cutoff time.

    This costs time in proportion to the entities, so callers first use the lists wherever they suffice.
    """
    for run in iter_run_slices(cutoff_times[indices]):
        past_view = view.slice_before(cutoff_times[indices[run.start]])
        scores = replace(block.scores.select_queries(indices[run]), prior=block.get_prior(past_view))
        yield past_view, scores, indices[run]
