"""Reading a graph from any source."""

from pathlib import Path

from coldlink.graph import Graph
from coldlink.io.formats.dispatch import is_path
from coldlink.io.options import DEFAULT_OPTIONS, ReadOptions, TableSource
from coldlink.io.readers.assembly import assemble_graph
from coldlink.io.readers.attributes import apply_attributes, drop_fact_options
from coldlink.io.readers.benchmark_directory import is_benchmark_directory, read_benchmark
from coldlink.io.readers.concepts import read_concepts
from coldlink.io.readers.facts import FactReader
from coldlink.io.readers.report import TableReport
from coldlink.io.readers.tgb_directory import is_tgb_directory, read_tgb_directory
from coldlink.io.readers.triple_directory import is_triple_directory, read_triple_directory


def read_graph(
    source: TableSource, concepts: TableSource | None = None, options: ReadOptions = DEFAULT_OPTIONS
) -> Graph:
    """Read facts, and optionally concepts, into a new graph.

    Args:
        source: Files, a glob, a directory of tables or of a benchmark, frames, or tuples.
        concepts: A concept table, a dict from entities to concepts, or a list of pairs.
        options: How to read the tables.

    Returns:
        The graph, which stores the conventions for reading later tables.

    Raises:
        ColdlinkError: A table is unreadable or ambiguous, a row is invalid, or there is no fact.
    """
    graph, _ = read_graph_with_reports(source, concepts, options)
    return graph


def read_graph_with_reports(
    source: TableSource, concepts: TableSource | None, options: ReadOptions
) -> tuple[Graph, list[TableReport]]:
    """As `read_graph`, with a report for each table of facts. A few-shot benchmark has no reports."""
    graph, reports = _read_facts_and_concepts(source, concepts, options)
    if options.attributes is not None:
        graph = apply_attributes(graph, drop_fact_options(options), reports).compact()
    return graph, reports


def _read_facts_and_concepts(
    source: TableSource, concepts: TableSource | None, options: ReadOptions
) -> tuple[Graph, list[TableReport]]:
    path = get_single_path(source)
    if path is not None and path.is_dir():
        if is_benchmark_directory(path):
            return _add_concepts(read_benchmark(path), concepts, options), []
        if is_tgb_directory(path):
            dataset = read_tgb_directory(path, options)
            return _add_concepts(dataset.graph, concepts, options), dataset.reports
        if is_triple_directory(path):
            return read_triple_directory(path, concepts, options)
    reader = FactReader(options)
    reader.read_source(source)
    return assemble_graph(reader, [] if concepts is None else [concepts]), reader.reports


def _add_concepts(graph: Graph, concepts: TableSource | None, options: ReadOptions) -> Graph:
    concept_table = None if concepts is None else read_concepts(concepts, graph, options)
    return graph.add_tables(concepts=concept_table).compact()


def get_single_path(source: object) -> Path | None:
    """Return the path if `source` is a path or a list of one path, and otherwise None."""
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    return Path(source).expanduser() if is_path(source) else None
