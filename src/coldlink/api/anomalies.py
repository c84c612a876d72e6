"""Ranking recent facts by how unexpected they were, with the object that was expected instead."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.batching import BatchRanker
from coldlink.api.filters import FilterArguments, build_answer_filter, find_entities_by_concept
from coldlink.api.names import build_entity_error, resolve_entities
from coldlink.api.periods import Period, parse_time_bounds
from coldlink.api.relation_queries import find_relation_ids
from coldlink.api.results import build_fact_columns
from coldlink.api.snapshot import Snapshot
from coldlink.api.types import Labels, TimeValue
from coldlink.exceptions import ColdlinkError, attribute_errors_to
from coldlink.graph import Facts, Graph, Queries
from coldlink.graph.relations import to_directed_relation
from coldlink.io.parsing.conventions import SIDES
from coldlink.models.base import Model
from coldlink.task import surprise
from coldlink.task.cutoffs import iter_run_slices
from coldlink.utils.arrays import Array, split_into_slices, take_or_default
from coldlink.utils.logging import warn
from coldlink.utils.messages import Parameter
from coldlink.utils.scalars import is_collection
from coldlink.utils.text import format_count
from coldlink.utils.validation import require_integer

DEFAULT_LIMIT = 20
DEFAULT_MIN_FACTS = 10

# The number of facts that are scored between two calls of the callback.
_BLOCK_SIZE = 256


@dataclass(frozen=True)
class AnomalySearch:
    """The arguments of `Predictor.anomalies`."""

    since: TimeValue | None = None
    limit: int | None = DEFAULT_LIMIT
    until: TimeValue | None = None
    relation: Labels | None = None
    among: Labels | None = None
    having: Labels | None = None
    min_facts: int = DEFAULT_MIN_FACTS
    offset: int = 0


def find_anomalies(
    snapshot: Snapshot,
    search: AnomalySearch,
    callback: Callable[[], None] | None = None,
    max_fact_count: int | None = None,
) -> tuple[pl.DataFrame, int]:
    """Return the result of `Predictor.anomalies`, and its number of rows without `limit` and `offset`.

    Args:
        snapshot: The model and its facts.
        search: The facts to rank, and the number of rows.
        callback: As for `Predictor.predict`.
        max_fact_count: The maximum number of facts to score, or None for any number.

    Raises:
        ColdlinkError: An argument is invalid, the model lacks an ability, or there are too many facts.
    """
    graph, abilities = snapshot.graph, snapshot.model.abilities
    if not (abilities.probabilities and abilities.keeps_to_past):
        raise ColdlinkError(
            "This model cannot give probabilities from past facts alone, so it cannot rank anomalies: "
            "use the evidence model."
        )
    if not len(graph.facts):
        raise ColdlinkError("The graph contains no facts, so it has no anomalies.")
    if search.limit is not None:
        require_integer("limit", search.limit)
    require_integer("offset", search.offset, minimum=0)
    require_integer("min_facts", search.min_facts)
    facts = _select_facts(snapshot, search)
    if max_fact_count is not None and len(facts) > max_fact_count:
        raise ColdlinkError(
            t"The period has {len(facts):,} facts to score, and the limit is {max_fact_count:,}: "
            t"set a later {Parameter('since')}.",
            "since",
        )

    # Each run of steps contributes its own best rows, so only one set of statistics is in memory at a time.
    step_times = graph.axis.floor_to_step(facts.time)
    max_rank = None if search.limit is None else search.offset + search.limit
    tables, total_count = [], 0
    for cutoff_time, run in surprise.iter_recount_runs(graph, step_times):
        model = snapshot.model.recount_statistics(graph.slice_before(cutoff_time))
        surprises, probabilities = _score_facts(model, graph, facts[run], callback)
        rows = surprise.rank_entity_pairs(graph, facts[run], surprises)
        total_count += len(rows)
        rows = rows[:max_rank]
        tables.append(
            _build_table(
                replace(snapshot, model=model), facts[run][rows], surprises[rows], probabilities[rows]
            )
        )
    if not tables:
        tables.append(_build_table(snapshot, facts, np.empty(0), np.empty(0)))
    table = pl.concat(tables, how="vertical_relaxed").sort("surprise", descending=True, maintain_order=True)
    table = table.select(pl.int_range(1, pl.len() + 1).alias("rank"), pl.all())
    return table[search.offset : max_rank], total_count


def _select_facts(snapshot: Snapshot, search: AnomalySearch) -> Facts:
    """Return the facts to score, in time order, and warn with their number."""
    graph = snapshot.graph
    period = _resolve_period(snapshot, search)
    facts = graph.facts.slice_before(period.end_time).get_since(period.start_time)
    if search.relation is not None:
        facts = facts[np.isin(facts.relation, find_relation_ids(graph, search.relation))]
    if search.among is not None:
        facts = _select_incident_facts(facts, _find_named_entities(graph, search.among))
    if search.having is not None:
        facts = _select_incident_facts(facts, find_entities_by_concept(graph, search.having))
    is_scored = surprise.mark_established_facts(graph, facts, search.min_facts)
    is_scored &= take_or_default(
        snapshot.build_query_encoder(graph).is_usable_relation, facts.relation, False
    )
    warn(
        t"Scored {np.count_nonzero(is_scored):,} of {format_count(len(facts), 'fact')} "
        t"{period.describe(graph.axis)}: those between two entities that each have "
        t"{format_count(search.min_facts, 'earlier fact')} or more ({Parameter('min_facts')})."
    )
    return facts[is_scored]


def _select_incident_facts(facts: Facts, entity_ids: Array) -> Facts:
    return facts[np.isin(facts.subject, entity_ids) | np.isin(facts.object, entity_ids)]


def _find_named_entities(graph: Graph, among: Labels) -> Array:
    """Return the ids of `among`. In a two-sided graph, a name without a type stands for both sides.

    Raises:
        ColdlinkError: A name is unknown.
    """
    names: list[Any] = list(among) if is_collection(among) else [among]  # type: ignore[arg-type]
    if any(map(is_collection, names)):
        raise ColdlinkError(t"{Parameter('among')} must be a flat list of labels, not a nested one.", "among")
    with attribute_errors_to("among"):
        table = pl.DataFrame({side: io.read_labels(names, graph, side) for side in SIDES})
    table = resolve_entities(graph, table, SIDES, "among")
    entity_ids = np.stack([graph.entities.get_ids(table[side]) for side in SIDES])
    if (unknown_rows := np.flatnonzero((entity_ids < 0).all(axis=0))).size:
        raise build_entity_error(graph, table["subject"][int(unknown_rows[0])], "among")
    return entity_ids[entity_ids >= 0]


def _resolve_period(snapshot: Snapshot, search: AnomalySearch) -> Period:
    """Return the period of `search`. By default, it starts with the latest step with facts up to `now`."""
    graph = snapshot.graph
    start_time, end_time = parse_time_bounds(graph, search.since, search.until)
    if start_time is not None:
        return Period(start_time, end_time)
    if search.until is None:
        end_time = graph.axis.get_next_step(graph.now if snapshot.now is None else snapshot.now)
    steps, _ = graph.facts.slice_before(end_time).count_per_step(graph.axis)
    return Period(steps[-1] if len(steps) else end_time - graph.axis.step, end_time)


def _score_facts(
    model: Model[Any], graph: Graph, facts: Facts, callback: Callable[[], None] | None
) -> tuple[Array, Array]:
    """Return the surprise of each of `facts`, which are in time order, and the probability of its object."""
    step_times = graph.axis.floor_to_step(facts.time)
    surprises, probabilities = np.empty(len(facts)), np.empty(len(facts))
    for step_rows in iter_run_slices(step_times):
        view = graph.slice_before(step_times[step_rows.start])
        indices = np.arange(step_rows.start, step_rows.stop)
        for block in split_into_slices(len(indices), _BLOCK_SIZE):
            rows = indices[block]
            links = replace(facts[rows], time=step_times[rows]).to_links()
            log_probabilities = model.score_absent_links(view, links).reshape(2, -1)
            surprises[rows] = surprise.compute_surprise(view, facts[rows], log_probabilities)
            probabilities[rows] = np.exp(log_probabilities[0])
            if callback is not None:
                callback()
    return surprises, probabilities


def _build_table(snapshot: Snapshot, facts: Facts, surprises: Array, probabilities: Array) -> pl.DataFrame:
    """Return the columns after `rank`, with the top answer to each fact's subject and relation."""
    graph = snapshot.graph
    step_times = graph.axis.floor_to_step(facts.time)
    queries = Queries(facts.subject, to_directed_relation(facts.relation), step_times)
    _, answer_filter = build_answer_filter(
        snapshot, graph, queries, FilterArguments("seen", None, None, None)
    )
    result_builder = snapshot.create_result_builder(graph, explain=False, within=None)
    ranker = BatchRanker(result_builder, answer_filter, top=1, past_only=True)
    answers = pl.DataFrame({"query": np.arange(len(facts))}).join(
        ranker.rank_answers(queries, None, None), "query", "left", maintain_order="left"
    )
    subject_counts, object_counts = surprise.count_earlier_facts(graph, facts)
    columns = build_fact_columns(graph, facts) | {
        "surprise": surprises,
        "probability": probabilities,
        "expected": answers["object"],
        "expected_probability": answers["probability"],
        "subject_facts": subject_counts,
        "object_facts": object_counts,
    }
    if graph.titles:
        columns |= {
            "subject_title": graph.titles.get_text(facts.subject),
            "object_title": graph.titles.get_text(facts.object),
            "expected_title": answers["entity_title"],
        }
    return pl.DataFrame(columns)
