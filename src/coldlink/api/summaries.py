"""Summaries of a predictor, an entity and the evidence for an answer, as dicts and lists."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api import search
from coldlink.api.predictor import Predictor
from coldlink.api.types import Label, TimeValue
from coldlink.exceptions import attribute_errors_to
from coldlink.graph import Facts, Graph, TimeAxis
from coldlink.io.parsing.conventions import SIDES
from coldlink.io.parsing.sides import get_implicit_types, split_type
from coldlink.io.parsing.time_styles import EPOCH_STYLES, UNIX_STYLES
from coldlink.models import registry
from coldlink.utils.arrays import Array

MAX_LISTED_LABELS = 2_000
"""The number of relation labels, and of concept labels, that `summarize_predictor` lists at most."""


def summarize_predictor(predictor: Predictor) -> dict[str, Any]:
    """Return the model's name and abilities, and the graph's counts and most frequent labels."""
    graph = predictor.graph
    concept_counts = np.bincount(graph.concepts.get_memberships().concept)
    return {
        "model": registry.get_model_name(type(predictor.model)),
        "abilities": vars(predictor.model.abilities),
        "facts": len(graph.facts),
        "entities": int(np.count_nonzero(graph.degrees)),
        "relations": int(np.count_nonzero(graph.relation_counts)),
        "start": _format_first_time(graph) if len(graph.facts) else None,
        "now": predictor.now if len(graph.facts) else None,
        "calendar": graph.axis.calendar,
        "time_scale": _describe_time_scale(graph.axis),
        "side_types": dict(zip(SIDES, get_implicit_types(graph), strict=False)) or None,
        "has_titles": bool(graph.titles),
        "relation_names": _list_most_frequent(graph.relations.text, graph.relation_counts),
        "relation_groups": list(graph.conventions.get("relation_groups", ()))[:MAX_LISTED_LABELS],
        "concept_names": _list_most_frequent(graph.concepts.labels.text, concept_counts),
    }


def summarize_entity(predictor: Predictor, name: str, limit: int) -> dict[str, Any]:
    """Return an entity's number of `facts`, its `concepts`, and up to `limit` `latest_facts`."""
    latest_facts = _to_json_rows(predictor.facts_of(name, limit))
    return search.describe_entity(predictor.graph, name) | {"latest_facts": latest_facts}


def summarize_search(predictor: Predictor, text: str, limit: int) -> pl.DataFrame:
    """Return the rows of `Predictor.search`, in a two-sided graph with the `side` of each entity."""
    graph = predictor.graph
    table = predictor.search(text, limit)
    if types := get_implicit_types(graph):
        labels = io.read_labels(table["entity"], graph)
        side_by_type = dict(zip(types, SIDES, strict=True))
        sides = [side_by_type.get(split_type(label, types)[0]) for label in labels]
        table = table.with_columns(side=pl.Series(sides, dtype=pl.String))
    return table


def summarize_time(predictor: Predictor, time: TimeValue) -> dict[str, int]:
    """Return `later_facts`: the number of facts at or after `time`, which `past_only` hides."""
    graph = predictor.graph
    with attribute_errors_to("time"):
        cutoff_time = io.parse_time(time, graph)
    return {"later_facts": len(graph.facts) - len(graph.facts.slice_before(cutoff_time))}


def get_entity_titles(predictor: Predictor, entities: Sequence[Label]) -> dict[str, str]:
    """Return the title of each of `entities` that has one, by the name as it was passed."""
    graph = predictor.graph
    with attribute_errors_to("entities"):
        entity_ids = graph.entities.get_ids(io.read_labels(entities, graph))
    known_rows = np.flatnonzero(entity_ids >= 0)
    titles = graph.titles.get_text(entity_ids[known_rows])
    return {
        str(entities[row]): title for row, title in zip(known_rows.tolist(), titles, strict=True) if title
    }


def summarize_evidence(predictor: Predictor, **predict_arguments: Any) -> list[dict[str, Any]]:
    """Return the `reasons` for the top answer of one query, or an empty list if it has no answer.

    Each fact gains `offset`, its time minus the query's in time steps, `distance`, the absolute
    difference as text, such as `3 days`, and `stored`, which is false if only the argument `facts` has it.

    Args:
        predictor: A predictor whose model can explain.
        **predict_arguments: Those of `Predictor.predict` for one query. `top` and `explain` are ignored.
    """
    axis = predictor.graph.axis
    has_additional_facts = predict_arguments.get("facts") is not None
    predict_arguments.update(top=1, explain=True)
    answers = predictor.predict(**predict_arguments)
    if answers.is_empty():
        return []
    query_time = io.parse_time(answers["time"][0], axis)
    # Times are parsed from the typed table, because JSON turns dates and datetimes into strings.
    typed_reasons = answers["reasons"][0]
    reasons = _to_json_rows(answers)[0]["reasons"]
    for reason, typed_reason in zip(reasons, typed_reasons, strict=True):
        for fact, typed_fact in zip(reason["facts"], typed_reason["facts"], strict=True):
            fact_time = io.parse_time(typed_fact["time"], axis)
            time_difference = fact_time - query_time
            fact["stored"] = not has_additional_facts or _contains_fact(predictor.graph, fact, fact_time)
            fact["offset"] = time_difference / axis.step
            fact["distance"] = io.format_duration(time_difference, axis)
    return reasons


def _contains_fact(graph: Graph, fact: dict[str, Any], time: float) -> bool:
    """Return whether `graph` has the labels of a result row as a fact at `time`."""
    subject_ids, object_ids = (
        graph.entities.get_ids(io.read_labels([fact[side]], graph, side)) for side in SIDES
    )
    relation_ids = graph.relations.get_ids([fact["relation"]])
    if min(subject_ids[0], relation_ids[0], object_ids[0]) < 0:
        return False
    return bool(graph.facts.contains(Facts(subject_ids, relation_ids, object_ids, np.array([time])))[0])


def _format_first_time(graph: Graph) -> TimeValue:
    first_time, _ = graph.facts.get_time_range()
    return io.format_times(np.array([first_time]), graph.axis)[0]


def _describe_time_scale(axis: TimeAxis) -> dict[str, Any] | None:
    """Return what converts a tick count to a date, or None if the times of `axis` are not tick counts."""
    if axis.style not in EPOCH_STYLES:
        return None
    # A spreadsheet day number is already a local time.
    return EPOCH_STYLES[axis.style]._asdict() | {"zone": axis.zone if axis.style in UNIX_STYLES else "UTC"}


def _list_most_frequent(labels: pl.Series, counts: Array) -> list[str]:
    """Return up to `MAX_LISTED_LABELS` labels with a nonzero count, by decreasing count."""
    label_count = min(np.count_nonzero(counts), MAX_LISTED_LABELS)
    return labels[np.argsort(-counts, kind="stable")[:label_count]].to_list()


def _to_json_rows(table: pl.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.write_json())
