"""Selecting the entities that were first seen recently, and building their profiles and queries."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.display import format_display_time
from coldlink.api.filters import find_entities_by_concept
from coldlink.api.periods import Period, parse_time_bounds
from coldlink.api.relation_queries import assign_relation
from coldlink.api.results import build_entity_column, build_fact_columns, build_list_column
from coldlink.api.snapshot import Snapshot
from coldlink.api.types import Labels, NewcomerOptions, NewcomerOrder, TimeValue
from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph
from coldlink.io.parsing.conventions import SIDES
from coldlink.task import windows
from coldlink.task.answer_sides import mark_possible_queries
from coldlink.utils.arrays import Array
from coldlink.utils.logging import capture_warnings, warn
from coldlink.utils.validation import reject_unknown_names, require_choice, require_integer

DEFAULT_LINKS_PER_DIRECTION = 3

_LATEST_FACT_COUNT = 3


@dataclass(frozen=True)
class _Page:
    """The order of the newcomers, and the range of them to list."""

    order: NewcomerOrder = "newest"
    offset: int = 0
    limit: int | None = None

    def __post_init__(self) -> None:
        require_choice("order", self.order, ("newest", "facts"))
        require_integer("offset", self.offset, minimum=0)
        if self.limit is not None:
            require_integer("limit", self.limit)

    def select_entities(self, graph: Graph, entity_ids: Array) -> Array:
        """Return the ids on this page. Ties are broken by decreasing degree, and then by label."""
        sort_keys = [graph.entities.sort_ranks[entity_ids], -graph.degrees[entity_ids]]
        if self.order == "newest":
            sort_keys.append(-_find_first_times(graph, entity_ids))
        return entity_ids[np.lexsort(sort_keys)][self.offset :][: self.limit]

    def describe(self, newcomer_count: int) -> str:
        """Return which of the newcomers are listed, in parentheses, or "" if all are."""
        listed_count = len(range(newcomer_count)[self.offset :][: self.limit])
        if listed_count == newcomer_count:
            return ""
        if self.offset:
            return f" (listing {listed_count:,} after the first {self.offset:,})"
        return (
            f" (listing the {listed_count:,} {'newest' if self.order == 'newest' else 'with the most facts'})"
        )


def predict_newcomer_links(
    snapshot: Snapshot,
    predict: Callable[..., pl.DataFrame],
    since: TimeValue | None,
    options: NewcomerOptions,
) -> pl.DataFrame:
    """Return the result of `Predictor.newcomers`, given the `predict` method of the same `snapshot`."""
    reject_unknown_names(options, NewcomerOptions.__annotations__, "newcomers", "option")
    predict_options: dict[str, Any] = {"top": DEFAULT_LINKS_PER_DIRECTION, **options}
    page = _Page(
        **{name: predict_options.pop(name) for name in ("order", "offset", "limit") if name in options}
    )
    until, having = predict_options.pop("until", None), predict_options.pop("having", None)
    graph = snapshot.graph
    entity_ids, period = find_newcomers(snapshot, since, until, having)
    warn(_describe_selection(graph, len(entity_ids), period, page, having is not None))
    query_profiles, queries = _build_queries(graph, page.select_entities(graph, entity_ids))
    queries = assign_relation(graph, queries, predict_options.pop("relation", None))
    with capture_warnings():  # `predict` repeats them.
        view, encoded_queries = snapshot.build_query_encoder(graph).encode_queries(graph, queries)
    is_possible = mark_possible_queries(view, encoded_queries)
    links = predict(io.ParsedQueries(queries.filter(is_possible)), **predict_options)
    return query_profiles.filter(is_possible)[links["query"]].hstack(links.drop("query"))


def find_newcomers(
    snapshot: Snapshot, since: TimeValue | None, until: TimeValue | None, having: Labels | None
) -> tuple[Array, Period]:
    """Return the ids of the entities first seen in a period that match `having`, and that period.

    If `since` is None, it is the start of the recent steps that end at `until`, or else with that of `now`.
    """
    graph = snapshot.graph
    if not len(graph.facts):
        raise ColdlinkError("The graph contains no facts, so it has no newcomers.")
    start_time, end_time = parse_time_bounds(graph, since, until)
    if start_time is None:
        next_step = graph.axis.get_next_step(graph.now if snapshot.now is None else snapshot.now)
        start_time = windows.get_recent_start(graph, next_step if until is None else end_time)
    is_newcomer = windows.mark_first_seen_since(
        graph if until is None else graph.slice_before(end_time), start_time
    )
    entity_ids = np.flatnonzero(is_newcomer)
    if having is not None:
        entity_ids = np.intersect1d(entity_ids, find_entities_by_concept(graph, having))
    return entity_ids, Period(start_time, end_time)


def build_profiles(graph: Graph, entity_ids: Array) -> pl.DataFrame:
    """Return a row for each entity: `newcomer`, `first_seen`, `facts`, `concepts` and `latest_facts`."""
    _, last_time = graph.facts.get_time_range()
    latest_rows, latest_links = graph.facts.near(entity_ids, last_time, most=_LATEST_FACT_COUNT)
    latest_facts = pl.DataFrame(build_fact_columns(graph, latest_links.to_facts())).to_struct()

    memberships = graph.concepts.of(entity_ids)
    concept_labels = graph.concepts.labels.text.gather(memberships.concept)
    id_order = np.argsort(entity_ids)
    concept_rows = id_order[np.searchsorted(entity_ids, memberships.entity, sorter=id_order)]

    return pl.DataFrame(
        {
            "newcomer": build_entity_column(graph, entity_ids),
            "first_seen": io.format_times(_find_first_times(graph, entity_ids), graph.axis),
            "facts": graph.degrees[entity_ids],
            "concepts": build_list_column(concept_rows, concept_labels, len(entity_ids)).list.sort(),
            "latest_facts": build_list_column(latest_rows, latest_facts, len(entity_ids)),
        }
    )


def _build_queries(graph: Graph, entity_ids: Array) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Build two queries for each entity, one for objects and one for subjects, with no relation or time.

    Returns:
        Two tables with a row for each query: its profile with the column `asked_for`, and the query itself.
    """
    profiles = build_profiles(graph, entity_ids).with_columns(label=graph.entities.text[entity_ids])
    directions = pl.DataFrame({"asked_for": SIDES[::-1]})
    query_profiles = profiles.join(directions, how="cross", maintain_order="left_right")
    queries = query_profiles.select(
        subject=pl.when(pl.col("asked_for") == "object").then("label"),
        object=pl.when(pl.col("asked_for") == "subject").then("label"),
        relation=pl.lit(None, pl.String),
        time=pl.lit(None, pl.Float64),
    )
    return query_profiles.drop("label"), queries


def _find_first_times(graph: Graph, entity_ids: Array) -> Array:
    first_time, _ = graph.facts.get_time_range()
    _, first_links = graph.facts.near(entity_ids, first_time, most=1)
    return first_links.time


def _describe_selection(
    graph: Graph, newcomer_count: int, period: Period, page: _Page, is_filtered: bool
) -> str:
    """Return the number of newcomers, with the caveat that an entity may predate the data."""
    noun, verb = ("entity", "was") if newcomer_count == 1 else ("entities", "were")
    summary = (
        f"{newcomer_count:,} {'matching ' if is_filtered else ''}{noun} {verb} first seen "
        f"{period.describe(graph.axis)}{page.describe(newcomer_count)}"
    )
    first_time, _ = graph.facts.get_time_range()
    caveat = (
        "every entity counts as new" if period.start_time <= first_time else "earlier activity is unknown"
    )
    return f"{summary}. The data starts at {format_display_time(first_time, graph.axis)}, so {caveat}."
