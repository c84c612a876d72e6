"""Tables of facts, read into the frames that a graph accepts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph, TimeAxis
from coldlink.graph.encoded_text import create_encoded_dtype, encode_column, is_encoded
from coldlink.graph.time_zones import UTC_ZONE, to_unix_times
from coldlink.io import limits
from coldlink.io.formats.dispatch import has_database, open_tables
from coldlink.io.formats.table import Table
from coldlink.io.formatting import describe_time_style
from coldlink.io.options import DEFAULT_OPTIONS, ReadOptions, SourceWithOptions, TableSource, unwrap_source
from coldlink.io.parsing.adapter import TableAdapter
from coldlink.io.parsing.column_mapping import ColumnMapping
from coldlink.io.parsing.column_names import FACT_ROLES
from coldlink.io.parsing.concepts import extract_type_concepts, merge_fact_concepts, merge_source_concepts
from coldlink.io.parsing.conventions import SIDES, Conventions
from coldlink.io.parsing.fast_path import try_parse_facts
from coldlink.io.parsing.roles import list_ignored_columns
from coldlink.io.parsing.row_times import compute_row_times, set_row_times
from coldlink.io.parsing.schema import FACT_DTYPES, infer_schema
from coldlink.io.parsing.zones import WrittenTimes, infer_zone, revise_zone
from coldlink.io.readers.aliases import read_aliases
from coldlink.io.readers.fact_labels import FactLabelLoader
from coldlink.io.readers.feeds import FEED_ADAPTERS, record_feed
from coldlink.io.readers.relation_groups import (
    collect_layout_groups,
    merge_groups,
    store_groups,
    update_user_groups,
)
from coldlink.io.readers.relation_splitting import RelationSplitter
from coldlink.io.readers.report import TableReport, log_read_report
from coldlink.utils.messages import Parameter

_ADAPTERS = (*FEED_ADAPTERS, TableAdapter())


def read_facts(
    source: TableSource, graph: Graph, options: ReadOptions = DEFAULT_OPTIONS
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Read additional facts for a graph, with the conventions of its own facts.

    Args:
        source: Any table source, or a list of `SourceWithOptions`.
        graph: The graph whose column names, time format, types and aliases apply.
        options: How to read `source`.

    Returns:
        The facts, in order and with duplicates; and the concepts in their rows, or None if they have none.

    Raises:
        ColdlinkError: `source` is unreadable or ambiguous, or a row is invalid.
    """
    facts, concepts, _ = read_facts_with_graph(source, graph, options)
    return facts, concepts


def read_facts_with_graph(
    source: TableSource, graph: Graph, options: ReadOptions = DEFAULT_OPTIONS
) -> tuple[pl.DataFrame, pl.DataFrame | None, Graph]:
    """As `read_facts`, with `graph` as it is to receive them: with their zone and relation groups."""
    if isinstance(source, list) and source and isinstance(source[0], SourceWithOptions):
        fact_frames, concept_frames, graphs = zip(
            *(read_facts_with_graph(part, graph) for part in source), strict=True
        )
        concepts = merge_source_concepts(concept_frames, fact_frames, graph)
        groups = merge_groups(Conventions.from_graph(part).relation_groups for part in graphs)
        revised_graph = next((part for part in graphs if part.axis != graph.axis), graph)
        return pl.concat(fact_frames), concepts, store_groups(revised_graph, groups)

    source, options = unwrap_source(source, options)
    result = try_parse_facts(source, graph) if options == DEFAULT_OPTIONS else None
    if result is not None and not _needs_relation_check(result[0], graph):
        return *result, graph
    reader = FactReader(options, graph)
    reader.read_source(source)
    log_read_report(reader.reports)
    if (zone := revise_zone(graph, reader.zoned_times)) != graph.axis.zone:
        graph = replace(graph, axis=replace(graph.axis, zone=zone))
    graph = store_groups(graph, reader.conventions.relation_groups)
    return reader.collect_facts(), reader.collect_concepts(), graph


def _needs_relation_check(facts: pl.DataFrame, graph: Graph) -> bool:
    """Return whether `facts` has a new relation, which may be the name of a group or need a bin."""
    return "relation_groups" in graph.conventions and bool(
        (graph.relations.get_ids(facts["relation"]) < 0).any()
    )


@dataclass
class _ParsedTable:
    adapter: TableAdapter
    facts: pl.DataFrame
    concept_parts: list[pl.DataFrame]
    """The result of `adapter.extract_concepts`."""
    zoned_times: WrittenTimes | None
    """The times with the zones that they state, or None if none states one."""


class FactReader:
    """Accumulates the facts and concepts of several tables, each of which has its own schema.

    Args:
        options: How to read the tables.
        graph: The graph that the facts extend, or None if they are the first facts of a new graph.

    Attributes:
        conventions: The conventions of `graph` and `options`, plus the entity types read so far.
        axis: The time axis of `graph`, or else of the first table with a fact; None until then.
        has_integer_ids: Whether all entity columns so far contain integers rather than text.
        reports: One report for each table.
    """

    def __init__(self, options: ReadOptions, graph: Graph | None = None) -> None:
        self.options = options
        self.graph = graph
        self.conventions = _build_conventions(options, graph)
        self.axis = None if graph is None else graph.axis
        self.has_integer_ids = True
        self.reports: list[TableReport] = []
        self._tables: list[_ParsedTable] = []
        self._label_dtypes: dict[str, pl.Categorical] = {}
        self._splitter = RelationSplitter(options.bins, graph)

    @property
    def column_mapping(self) -> ColumnMapping:
        return ColumnMapping(self.options.column_mapping, self.conventions.columns)

    @property
    def zoned_times(self) -> list[WrittenTimes]:
        """The times of each table that states a zone."""
        return [table.zoned_times for table in self._tables if table.zoned_times is not None]

    def open_source(self, source: TableSource) -> Iterator[Table]:
        """Yield the tables of `source`, without parsing their rows. Load each before the next."""
        header_detector = self.column_mapping.build_header_detector(FACT_ROLES, has_times=True)
        if self.options.query is not None and not has_database(source):
            raise ColdlinkError(t"The source of the facts is not a database: omit {Parameter('query')}.")
        options = replace(
            self.options,
            sheet=self.options.sheet or self.conventions.sheet,
            query=self.options.query or self.conventions.query,
        )
        return open_tables(source, "facts", header_detector, options, is_streamed=True)

    def read_source(self, source: TableSource) -> None:
        """Read every table of `source`, and then call `resolve_relations`."""
        adapters = [adapter.bind_graph(self.graph) for adapter in _ADAPTERS]
        for table in self.open_source(source):
            if table.sample_row:
                self.read_table(table, adapters)
            else:
                self.reports.append(TableReport(table.name))
        self.resolve_relations()

    def read_table(self, table: Table, adapters: Sequence[TableAdapter]) -> None:
        """Read a non-empty table with the first of `adapters` that recognizes it."""
        graph_axis = None if self.graph is None else self.graph.axis
        earlier_row_count = sum(report.rows for report in self.reports)
        loader = FactLabelLoader(self.options, self.conventions, self.graph, earlier_row_count)
        load_rows = partial(self._splitter.load_rows, loader)
        schema, rows, time_columns = infer_schema(
            table, adapters, load_rows, self.options, self.conventions, self.graph
        )
        self.conventions = loader.conventions
        if self.graph is None:
            self.conventions = record_feed(self.conventions, schema.adapter)
        bin_roles = self._splitter.find_roles(rows.table, schema.roles)
        roles = {**schema.roles, **bin_roles}
        times = compute_row_times(rows, time_columns, schema.time_formats, graph_axis)
        del time_columns  # They may contain copies of the cells.
        set_row_times(rows, times, graph_axis)

        if len(rows.frame):
            self._merge_axis(times.axis, table.name)
            self.has_integer_ids &= loader.has_integer_ids
            facts = pl.DataFrame([rows.frame[name] for name in (*FACT_DTYPES, *bin_roles)])
            concept_parts = schema.adapter.extract_concepts(rows.frame, schema.separators)
            zoned_times = None if times.written.offsets is None else times.written
            self._tables.append(_ParsedTable(schema.adapter, facts, concept_parts, zoned_times))
        report = TableReport(
            name=table.name,
            layout=schema.adapter.layout,
            rows=len(rows.frame) + rows.skipped.total(),
            columns={role: rows.table.get_column_name(index) for role, index in roles.items()},
            ignored=list_ignored_columns(rows.table, roles),
            times=describe_time_style(times.axis),
            skipped=rows.skipped,
            doubts=times.warnings,
        )
        self.reports.append(report)
        self._encode_labels(self._tables[-1:])

    def resolve_relations(self) -> None:
        """Split the relations of all tables by `bins`, and store edges and groups in `conventions`."""
        if self.graph is None and not self._tables:
            return
        all_groups = [self.conventions.relation_groups]
        for adapter in dict.fromkeys(table.adapter for table in self._tables):
            frames = [table.facts for table in self._tables if table.adapter is adapter]
            all_groups.append(collect_layout_groups(adapter, frames, self.graph))
        frames = self._splitter.split_relations([table.facts for table in self._tables])
        for table, facts in zip(self._tables, frames, strict=True):
            table.facts = facts
        self._encode_labels(self._tables)
        groups = merge_groups([*all_groups, self._splitter.groups])
        self.conventions = replace(self.conventions, bins=self._splitter.get_edges(), relation_groups=groups)
        self.conventions = update_user_groups(self.conventions, frames, self.graph, self.options)

    def unify_zones(self) -> None:
        """Infer a new graph's zone from all tables, and interpret the tables that state none in it."""
        if self.axis is None or len(self._tables) == 1:
            return
        zone = infer_zone(self.zoned_times)
        self.axis = replace(self.axis, zone=zone)
        for table in self._tables:
            if table.zoned_times is None and zone != UTC_ZONE:
                table.facts = _convert_local_times(table.facts, zone)
                table.concept_parts = [_convert_local_times(part, zone) for part in table.concept_parts]

    def collect_facts(self) -> pl.DataFrame:
        """Return the facts of all tables, in order and with duplicates. A new graph's may be encoded."""
        if not self._tables:
            return pl.DataFrame(schema=dict(FACT_DTYPES))
        return pl.concat([table.facts for table in self._tables], rechunk=False)

    def collect_concepts(self, user_concepts: Sequence[pl.DataFrame] = ()) -> pl.DataFrame | None:
        """Return the concepts in the rows of all tables, or None if they have none.

        No concept is imputed for an entity that has one in the frames `user_concepts` or in the graph.
        """
        frames = []
        for adapter in dict.fromkeys(table.adapter for table in self._tables):
            parts = [
                part for table in self._tables if table.adapter is adapter for part in table.concept_parts
            ]
            frames += adapter.combine_concepts(parts, self._iter_described_entities(user_concepts))
        facts = self.collect_facts()
        if (type_concepts := extract_type_concepts(facts, self.conventions)) is not None:
            frames.append(type_concepts)
        return merge_fact_concepts(pl.concat(frames), facts, self.graph) if frames else None

    def release_rows(self) -> None:
        """Free the accumulated frames, whose text takes several times the memory of the encoded facts."""
        self._tables, self._label_dtypes = [], {}

    def _encode_labels(self, tables: Sequence[_ParsedTable]) -> None:
        """Encode the labels of `tables` with shared dictionaries, once the tables of a new graph are long."""
        if not self._label_dtypes:
            # The text of a single table is in memory already, so encoding it would not lower the peak.
            row_count = sum(report.rows for report in self.reports)
            is_long = len(self._tables) > 1 and row_count >= limits.MIN_ROWS_TO_ENCODE
            has_encoded_column = any(is_encoded(column) for table in tables for column in table.facts)
            if self.graph is not None or not (is_long or has_encoded_column):
                return
            self._label_dtypes = dict.fromkeys(SIDES, create_encoded_dtype())
            self._label_dtypes["relation"] = create_encoded_dtype()
            tables = self._tables
        for table in tables:
            columns = (encode_column(table.facts[name], dtype) for name, dtype in self._label_dtypes.items())
            table.facts = table.facts.with_columns(columns)

    def _iter_described_entities(self, user_concepts: Sequence[pl.DataFrame]) -> Iterator[str]:
        """Yield the entities that have concepts; lazily, because most adapters never ask for them."""
        for frame in user_concepts:
            yield from frame["entity"]
        if self.graph is not None:
            yield from self.graph.decode_concepts()["entity"].unique()

    def _merge_axis(self, table_axis: TimeAxis, table_name: str) -> None:
        self.axis = self.axis or table_axis
        if table_axis.calendar != self.axis.calendar:
            raise ColdlinkError(
                t"{table_name} has {describe_time_style(table_axis)}, but the tables before it have "
                t"{describe_time_style(self.axis)}. Convert them to one scale, or pass "
                t"{Parameter('time_format')}."
            )


def _convert_local_times(frame: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Return a frame of facts or concepts, with its local times in `zone` as Unix times."""
    names = [name for name in ("time", "since") if name in frame.columns]
    return frame.with_columns(pl.Series(name, to_unix_times(frame[name].to_numpy(), zone)) for name in names)


def _build_conventions(options: ReadOptions, graph: Graph | None) -> Conventions:
    if graph is None:
        conventions = Conventions(options.column_mapping, sheet=options.sheet, query=options.query)
    else:
        conventions = Conventions.from_graph(graph)
    aliases = conventions.aliases
    if options.aliases is not None:
        aliases = read_aliases(options.aliases, options, aliases)
    concept_separator = options.concept_separator or conventions.concept_separator
    return replace(conventions, aliases=aliases, concept_separator=concept_separator)
