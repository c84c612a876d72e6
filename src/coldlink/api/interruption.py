"""Splitting the slow steps of a batch into short groups of rows, with a callback after each group.

Only numeric steps are split. Each table is still built at once, because the types and formats of its columns
depend on all its rows.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast, override

import numpy as np

from coldlink.api.results import ResultBuilder
from coldlink.graph import Graph, Links, Queries
from coldlink.models.base import Explanation, Model
from coldlink.task.cutoffs import PastScores
from coldlink.task.scores import Scores
from coldlink.utils.arrays import Array

_TARGET_GROUP_SECONDS = 0.02
_INITIAL_GROUP_SIZE = 8
# Rows differ in cost, as a masked pair needs its own view. This bounds a group that follows cheap ones.
_MAX_GROUP_SIZE = 256


def add_callback(result_builder: ResultBuilder, callback: Callable[[], None] | None) -> ResultBuilder:
    """Return a builder with the same results, which calls `callback` during its own and its model's work."""
    if callback is None:
        return result_builder
    fields: dict[str, Any] = vars(result_builder) | {"model": wrap_model(result_builder.model, callback)}
    return _InterruptibleResultBuilder(**fields, callback=callback)


def wrap_model(model: Model[Any], callback: Callable[[], None] | None) -> Model[Any]:
    """Return a model with the same results, which calls `callback` while it scores or explains."""
    return model if callback is None else cast(Model[Any], _InterruptibleModel(model, callback))


@dataclass(frozen=True, eq=False)
class _InterruptibleModel:
    model: Model[Any]
    callback: Callable[[], None]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    def score(self, view: Graph, queries: Queries) -> Iterator[Scores]:
        for scores in self.model.score(view, queries):
            yield scores
            self.callback()

    def score_before(self, view: Graph, queries: Queries, cutoff_times: Array) -> Iterator[PastScores]:
        for block in self.model.score_before(view, queries, cutoff_times):
            yield block
            self.callback()

    def score_links(self, view: Graph, links: Links) -> Array:
        groups = _iter_groups(len(links), self.callback)
        return np.concatenate([self.model.score_links(view, links[rows]) for rows in groups])

    def score_links_before(self, view: Graph, links: Links) -> Array:
        groups = _iter_groups(len(links), self.callback)
        return np.concatenate([self.model.score_links_before(view, links[rows]) for rows in groups])

    def explain(self, view: Graph, links: Links) -> list[list[Explanation]]:
        groups = _iter_groups(len(links), self.callback)
        return [explanations for rows in groups for explanations in self.model.explain(view, links[rows])]


@dataclass(frozen=True, eq=False)
class _InterruptibleResultBuilder(ResultBuilder):
    callback: Callable[[], None]

    @override
    def _predict_links(
        self, view: Graph, links: Links, scores: Array, mask_pairs: bool, past_only: bool
    ) -> tuple[Array, Array]:
        if self.within is None and (links.relation >= 0).all():  # There is nothing to predict.
            return super()._predict_links(view, links, scores, mask_pairs, past_only)
        predict_links = super()._predict_links
        groups = _iter_groups(len(links), self.callback)
        results = [predict_links(view, links[rows], scores[rows], mask_pairs, past_only) for rows in groups]
        probabilities, relations = zip(*results, strict=True)
        return np.concatenate(probabilities), np.concatenate(relations)


def _iter_groups(row_count: int, callback: Callable[[], None]) -> Iterator[slice]:
    """Yield at least one slice of the rows, sized by the time that the caller took for the previous one."""
    start, group_size = 0, _INITIAL_GROUP_SIZE
    while start == 0 or start < row_count:
        start_time = time.perf_counter()
        yield slice(start, start + group_size)
        is_fast = time.perf_counter() - start_time < _TARGET_GROUP_SECONDS
        callback()
        start += group_size
        group_size = min(2 * group_size, _MAX_GROUP_SIZE) if is_fast else max(1, group_size // 2)
