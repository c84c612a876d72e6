"""Building a graph from the facts that were read, with warnings about likely misreadings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Facts, Graph, TimeAxis
from coldlink.graph.encoded_text import get_dictionary, is_encoded
from coldlink.io.formatting import describe_time_style, format_time
from coldlink.io.limits import require_memory_for_labels
from coldlink.io.options import TableSource
from coldlink.io.parsing.time_styles import EPOCH_STYLES, ISO_DATE, NUMBER
from coldlink.io.readers.attributes import drop_fact_options
from coldlink.io.readers.concepts import read_concepts
from coldlink.io.readers.facts import FactReader
from coldlink.io.readers.report import TableReport, count_skipped_rows, log_read_report
from coldlink.io.spelling import find_similar_labels
from coldlink.utils.logging import warn
from coldlink.utils.messages import Parameter
from coldlink.utils.text import format_count, format_list

_INTEGER_PATTERN = r"^(?:0|-?[1-9]\d*)$"
# A spreadsheet's day numbers from 1982 to 2050.
_MIN_SPREADSHEET_DAY = 30_000
_MAX_SPREADSHEET_DAY = 55_000


def assemble_graph(
    reader: FactReader, concept_sources: Sequence[TableSource], warn_about_content: bool = True
) -> Graph:
    """Return the graph of the tables that `reader` has read, and release their rows.

    Args:
        reader: A reader that was started without a graph.
        concept_sources: Concept tables to add.
        warn_about_content: Whether to warn about shared integer ids, similar labels and inferred time units.
    """
    log_read_report(reader.reports)
    reader.unify_zones()
    if reader.axis is None:
        raise _build_no_facts_error(reader.reports)
    graph, encoded_facts = _encode_facts(reader.collect_facts(), reader.axis)
    has_integer_labels = bool(graph.entities.text.str.contains(_INTEGER_PATTERN).all())
    graph = replace(
        graph,
        integer_ids=reader.has_integer_ids and has_integer_labels,
        conventions=reader.conventions.to_json(),
    )

    concept_options = drop_fact_options(reader.options)
    concept_frames = [read_concepts(source, graph, concept_options) for source in concept_sources]
    if (row_concepts := reader.collect_concepts(concept_frames)) is not None:
        concept_frames.append(row_concepts)
    reader.release_rows()

    graph = graph.replace_facts(encoded_facts)
    if concept_frames:
        graph = graph.add_tables(concepts=pl.concat(concept_frames)).compact()
    if warn_about_content:
        facts = graph.facts.get_visible()
        if has_integer_labels:
            _warn_about_shared_ids(facts, len(graph.entities))
        _warn_about_similar_labels(graph)
        if reader.options.time_format is None:
            _warn_about_time_unit(facts, graph.axis)
    return graph


def _encode_facts(facts: pl.DataFrame, axis: TimeAxis) -> tuple[Graph, Facts]:
    labels = pl.concat([facts["subject"], facts["object"]], rechunk=False)
    require_memory_for_labels(get_dictionary(labels) if is_encoded(labels) else labels)
    return Graph.encode_table(facts, axis)


def _build_no_facts_error(reports: Sequence[TableReport]) -> ColdlinkError:
    table_names = ", ".join(report.name for report in reports[:3]) or "the source"
    reason = ", since every row was skipped" if count_skipped_rows(reports) else ""
    return ColdlinkError(f"There is no fact in {table_names}{reason}.")


def _warn_about_shared_ids(facts: Facts, entity_count: int) -> None:
    is_subject = np.bincount(facts.subject, minlength=entity_count) > 0
    is_object = np.bincount(facts.object, minlength=entity_count) > 0
    if shared_count := int(np.sum(is_subject & is_object)):
        warn(
            t"{format_count(shared_count, 'integer id')} among both the subjects and the objects: each is "
            t"read as one entity. If the two sides have different types, such as customers and products, "
            t"pass {Parameter('subject_type')} and {Parameter('object_type')}."
        )


def _warn_about_similar_labels(graph: Graph) -> None:
    spelling_hint = t"To merge them, spell them identically"
    for noun, vocabulary, hint in (
        ("entities", graph.entities, t"To merge them, pass {Parameter('aliases')}"),
        ("relations", graph.relations, spelling_hint),
        ("concepts", graph.concepts.labels, spelling_hint),
    ):
        if groups := find_similar_labels(vocabulary.text):
            example = format_list(groups[0], 3)
            warn(t"Some {noun} differ only by case, spacing or a trailing period, such as {example}. {hint}.")


def _warn_about_time_unit(facts: Facts, axis: TimeAxis) -> None:
    first_time, last_time = facts.time[[0, -1]]
    if axis.style in EPOCH_STYLES:
        iso_axis = replace(axis, style=ISO_DATE)
        first_date = format_time(first_time, iso_axis)[: len("YYYY-MM-DD")]
        last_date = format_time(last_time, iso_axis)[: len("YYYY-MM-DD")]
        warn(
            t"Read the times as {describe_time_style(axis)}, from {first_date} to {last_date}. "
            t"To override that, pass {Parameter('time_format')}."
        )
    elif axis.style == NUMBER and first_time > _MIN_SPREADSHEET_DAY and last_time < _MAX_SPREADSHEET_DAY:
        warn(
            t"Read the times as step numbers. If they are spreadsheet dates, "
            t"pass {Parameter('time_format', 'excel')}."
        )
