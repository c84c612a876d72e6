"""A random sample of a backtest's hits and misses, with their evidence, for the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.display import convert_row_times
from coldlink.api.results import ResultBuilder, build_fact_columns
from coldlink.io.parsing.sides import get_implicit_types
from coldlink.models.base import Model
from coldlink.models.grouping import wrap_model_for_groups
from coldlink.task.walk_forward import WalkForwardSplit

_EXAMPLES_PER_OUTCOME = 3
_MAX_LATEST_FACTS = 3
_MISS_RANK_THRESHOLD = 10


@dataclass(frozen=True)
class Example:
    """One query of a backtest, and what the model based its top answer on. Its times are for display."""

    query: dict[str, Any]
    """A row of `Backtest.queries`."""
    latest_facts: list[dict[str, Any]]
    """The latest visible facts of the query entity."""
    reasons: list[dict[str, Any]]
    """The top answer's `reasons`, as `predict` returns them. Empty if the model cannot explain."""


def sample_examples(
    queries: pl.DataFrame, split: WalkForwardSplit, models: Mapping[str, Model[Any]], seed: int
) -> list[Example]:
    """Return hits and misses of the first model, alternating. Query entities with 1 to 3 facts are preferred.

    In a hit, the top answer is correct. In a miss, the correct answer has a finite rank above
    `_MISS_RANK_THRESHOLD`. The other arguments are the members of a `Backtest`.
    """
    candidates = queries.head(len(split.links)).with_row_index("link_index").drop_nulls("top_answer")
    candidates = candidates[np.random.default_rng(seed).permutation(len(candidates))]
    candidates = candidates.sort(pl.col("history") != "1-3", maintain_order=True)

    def select_examples(condition: pl.Expr) -> list[Example]:
        rows = candidates.filter(condition).unique("asker", keep="first", maintain_order=True)
        return [
            _build_example(query, split, models[query["model"]])
            for query in rows.head(_EXAMPLES_PER_OUTCOME).iter_rows(named=True)
        ]

    hits = select_examples(pl.col("top_is_right"))
    misses = select_examples((pl.col("rank") > _MISS_RANK_THRESHOLD) & pl.col("rank").is_finite())
    return [example for pair in zip_longest(hits, misses) for example in pair if example is not None]


def _build_example(query: dict[str, Any], split: WalkForwardSplit, model: Model[Any]) -> Example:
    link = split.links[np.array([query["link_index"]])]
    view = split.graph.slice_before(split.get_horizons(link.time)[0])
    _, latest_links = view.facts.near(link.entity, link.time, _MAX_LATEST_FACTS)
    latest_facts = pl.DataFrame(build_fact_columns(view, latest_links.to_facts())).to_dicts()
    query, *latest_facts = convert_row_times([query, *latest_facts], view.axis)
    if not model.abilities.explains:
        return Example(query, latest_facts, reasons=[])
    top_answer = (
        io.read_labels([query["top_answer"]], view, query["asked_for"])
        if get_implicit_types(view)
        else [str(query["top_answer"])]
    )
    predicted_link = split.build_queries(link).to_links(view.entities.get_ids(top_answer))
    result_builder = ResultBuilder(wrap_model_for_groups(model, view), view, explain=True, within=None)
    columns = result_builder.build_columns(view, predicted_link, np.array([query["top_score"]]))
    reasons = pl.DataFrame(columns).item(0, "reasons").to_list()
    return Example(query, latest_facts, convert_row_times(reasons, view.axis))
