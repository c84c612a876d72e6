"""The standard layout of link prediction datasets: `train.txt`, `valid.txt`, `test.txt` and id files."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, override

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Facts, Graph
from coldlink.io.formats import text
from coldlink.io.formats.table import LoadedColumns, Table
from coldlink.io.options import DEFAULT_OPTIONS, ReadOptions, TableSource
from coldlink.io.parsing.adapter import TableAdapter
from coldlink.io.parsing.column_mapping import ColumnMapping
from coldlink.io.parsing.column_names import Roles
from coldlink.io.readers.assembly import assemble_graph
from coldlink.io.readers.facts import FactReader
from coldlink.io.readers.report import TableReport
from coldlink.utils.arrays import compute_offsets
from coldlink.utils.filesystem import StrPath
from coldlink.utils.text import quote_value

_SPLIT_NAMES = ("train", "valid", "test")
_CONCEPT_FILE = Path("auxiliary", "ent2sec.json")
# The files that may name each role's ids. The last one that exists is used.
_ID_FILE_NAMES = frozendict(
    subject=("entity2id.txt",),
    relation=("relation2id.txt",),
    object=("entity2id.txt",),
    time=("time2id.txt", "ts2id.txt"),
)


class _IdFile(NamedTuple):
    path: Path
    names_by_id: dict[str, str]


class _SplitFileAdapter(TableAdapter):
    layout = "benchmark directory"
    has_fixed_column_order = True

    @override
    def infer_roles(self, table: Table, mapping: ColumnMapping) -> Roles:
        if table.header is not None or mapping.requested:
            return super().infer_roles(table, mapping)
        if len(table.sample_row) < 4:
            raise ColdlinkError(f"{table.name} has no time column, and every fact needs a time.")
        # A fifth column is an end if it contains dates, and otherwise padding such as 0 or -1.
        has_end = len(table.sample_row) > 4 and "-" in table.sample_row[4][1:]
        time_roles = ("start", "end") if has_end else ("time",)
        return {role: index for index, role in enumerate(("subject", "relation", "object", *time_roles))}


def is_triple_directory(directory: StrPath) -> bool:
    """Return whether `directory` contains at least two split files."""
    return len(_list_split_files(Path(directory))) >= 2


def has_three_splits(directory: Path) -> bool:
    """Return whether `directory` contains a train, a valid and a test file."""
    return len(_list_split_files(directory)) == len(_SPLIT_NAMES)


def read_triple_graph(directory: StrPath, options: ReadOptions = DEFAULT_OPTIONS) -> Graph:
    """Return the union of the split files, with the names, dates and concepts that `directory` provides."""
    graph, _ = read_triple_directory(Path(directory), None, options)
    return graph


def read_triple_directory(
    directory: Path, concepts: TableSource | None, options: ReadOptions
) -> tuple[Graph, list[TableReport]]:
    """As `read_triple_graph`, with additional `concepts`, and a report for each non-empty split file."""
    reader = _read_split_files(directory, options)
    return _assemble_with_concepts(reader, directory, concepts), reader.reports


def read_completion_splits(directory: Path) -> tuple[Graph, list[Facts]]:
    """Return the graph of all splits, and the facts of the train, valid and test files."""
    if not has_three_splits(directory):
        raise ColdlinkError(f"{directory} needs train.txt, valid.txt and test.txt.")
    reader = _read_split_files(directory, DEFAULT_OPTIONS)
    fact_frame = reader.collect_facts()  # Before assembly, which releases the reader's rows.
    graph = _assemble_with_concepts(reader, directory, None)
    if len(reader.reports) != len(_SPLIT_NAMES):
        raise ColdlinkError(f"One of the train, valid and test files in {directory} is empty.")
    facts = graph.encode_facts(fact_frame)
    fact_counts = np.array([report.rows - report.skipped.total() for report in reader.reports])
    return graph, [facts[start:stop] for start, stop in pairwise(compute_offsets(fact_counts))]


def read_id_names(path: Path, encoding: str = "utf-8") -> dict[str, str]:
    """Return the name of each id in a file such as `entity2id.txt`, whose lines have a name and an id."""
    with path.open("rb") as stream:
        lines = text.read_lines(stream, str(path), encoding).to_list()
    names_by_id: dict[str, str] = {}
    for line_number, line in enumerate(lines, 1):
        cells = line.split("\t") if "\t" in line else line.rsplit(maxsplit=1)
        cells = [cell.strip() for cell in cells]
        is_count_line = line_number == 1 and len(cells) == 1  # Some files start with their line count.
        if is_count_line or not any(cells):
            continue
        is_id_first = len(cells) == 2 and cells[0].isdecimal() and not cells[1].isdecimal()
        if is_id_first:
            cells.reverse()
        if len(cells) < 2 or not cells[1].isdecimal() or cells[1] in names_by_id:
            raise ColdlinkError(
                f"{path}, line {line_number:,}: expected a name and a unique id, not {quote_value(line)}."
            )
        names_by_id[cells[1]] = cells[0]
    return names_by_id


def _list_split_files(directory: Path) -> list[Path]:
    paths = (directory / (name + suffix) for name in _SPLIT_NAMES for suffix in (".txt", ".tsv", ""))
    return [path for path in paths if path.is_file()]


def _read_split_files(directory: Path, options: ReadOptions) -> FactReader:
    id_files = _read_id_files(directory, options.encoding)
    adapter = _SplitFileAdapter()
    reader = FactReader(options)
    for table in reader.open_source(_list_split_files(directory)):
        if not table.sample_row:
            continue
        # The published datasets with intervals contain a few unreadable dates.
        has_intervals = "end" in adapter.infer_roles(table, reader.column_mapping)
        reader.options = replace(options, skip_bad_rows=options.skip_bad_rows or has_intervals)
        reader.read_table(_attach_id_files(table, id_files), [adapter])
    reader.resolve_relations()
    return reader


def _assemble_with_concepts(reader: FactReader, directory: Path, concepts: TableSource | None) -> Graph:
    concept_sources: list[TableSource] = []
    if (directory / _CONCEPT_FILE).is_file():
        concept_sources.append(directory / _CONCEPT_FILE)
    if concepts is not None:
        concept_sources.append(concepts)
    return assemble_graph(reader, concept_sources, warn_about_content=False)


def _read_id_files(directory: Path, encoding: str) -> dict[str, _IdFile]:
    """Return the id file of each role that has one. Subjects and objects share a file, which is read once."""
    paths = {
        role: directory / name
        for role, names in _ID_FILE_NAMES.items()
        for name in names
        if (directory / name).is_file()
    }
    id_files = {path: _IdFile(path, read_id_names(path, encoding)) for path in dict.fromkeys(paths.values())}
    return {role: id_files[path] for role, path in paths.items()}


def _attach_id_files(table: Table, id_files: Mapping[str, _IdFile]) -> Table:
    """Return a table that loads names in place of the ids in `table`."""

    def load_columns(roles: Mapping[str, int]) -> LoadedColumns:
        frame, ragged_rows, _ = table.load_columns(roles)
        for role, id_file in id_files.items():
            if role in roles and table.sample_row[roles[role]].isdecimal():
                frame = frame.with_columns(_decode_ids(frame, role, id_file, table.name))
        return LoadedColumns(frame, ragged_rows)

    return replace(table, load_columns=load_columns, load_encoded_columns=None)


def _decode_ids(frame: pl.DataFrame, role: str, id_file: _IdFile, table_name: str) -> pl.Series:
    """Return the names of the ids in the column `role`."""
    ids = frame[role].str.strip_chars()
    names = ids.replace_strict(id_file.names_by_id, default=None, return_dtype=pl.String)
    is_unknown = names.is_null() & ids.is_not_null()
    if not is_unknown.any():
        return names
    # Some datasets have id files although their facts use names, which may be numbers such as years.
    if ids.drop_nulls().is_in(list(id_file.names_by_id.values())).all():
        return ids
    row = is_unknown.arg_true()[0]
    raise ColdlinkError(
        f"{table_name}, line {frame['line'][row]:,}: the {role} {quote_value(ids[row])} "
        f"is not in {id_file.path.name}."
    )
