"""A `tgbl` or `tkgl` data set of the Temporal Graph Benchmark (Huang et al., 2023; Gastinger et al., 2024).

| file                            | content                                                     |
| ------------------------------- | ----------------------------------------------------------- |
| `NAME_edgelist[_vN].csv`        | A header, and a row for each edge. Features are not read.   |
| `NAME_{val,test}_ns[_vN].pkl`   | Optional: a dict from each held-out edge to its negatives   |

The pickles refer to the *node ids* that `py-tgb` assigns as it reads the edge list.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Facts, Graph, Links
from coldlink.graph.relations import is_inverse, to_base_relation
from coldlink.io.formats.restricted_pickle import read_restricted_pickle
from coldlink.io.options import DEFAULT_OPTIONS, ReadOptions
from coldlink.io.readers.assembly import assemble_graph
from coldlink.io.readers.facts import FactReader
from coldlink.io.readers.report import TableReport
from coldlink.utils.arrays import Array, take_or_default

_EDGE_LIST_PATTERN = re.compile(r"(?P<name>t(?:gb|kg)l-[^_]+)_edgelist(?:_v(?P<version>\d+))?\.csv")
# These sets have the layout of JODIE, which numbers sources and destinations apart, each from 0.
_JODIE_NAMES = frozenset({"tgbl-wiki", "tgbl-subreddit", "tgbl-lastfm", "tgbl-uci", "tgbl-enron"})
_PICKLE_PART_NAMES = frozendict(valid="val", test="test")


class _EdgeList(NamedTuple):
    version: int
    name: str
    path: Path


@dataclass(frozen=True, eq=False)
class TgbDataset:
    """A graph, with what is needed to look up the negatives of its edges."""

    name: str
    graph: Graph
    edges: Facts
    """The rows of the edge list, in order and with duplicates."""
    reports: list[TableReport]
    edge_list_path: Path
    table: pl.DataFrame
    """The text of `edges`, with the node ids as the labels of a JODIE set."""

    @property
    def has_relations(self) -> bool:
        """Whether this is a `tkgl` set."""
        return self.name.startswith("tkgl")

    def read_negatives(self, part: str, links: Links) -> list[Array] | None:
        """Return the entity ids that each of `links`, those of `part`, is ranked among.

        It is None if the pickle is absent, or holds the true answers of each query, as in most `tkgl` sets.

        Raises:
            ColdlinkError: The pickle is damaged, lacks a link, or names a node that the edge list lacks.
        """
        file_name = self.edge_list_path.name.replace("_edgelist", f"_{_PICKLE_PART_NAMES[part]}_ns")
        path = self.edge_list_path.with_name(file_name).with_suffix(".pkl")
        if not path.is_file():
            return None
        nodes_by_key = read_restricted_pickle(path)
        node_ids = self._compute_node_ids()
        try:
            node_lists = [np.asarray(nodes_by_key[key], np.int64) for key in self._list_keys(links, node_ids)]
        except KeyError as error:
            raise ColdlinkError(
                f"{path} has no negatives for {error.args[0]}, an edge of {self.edge_list_path.name}."
            ) from error
        except (TypeError, ValueError, IndexError) as error:
            raise ColdlinkError(f"{path} is not a dict from edges to arrays of node ids.") from error
        if all(answer in nodes for answer, nodes in zip(node_ids[links.other], node_lists, strict=True)):
            return None
        entity_ids = np.full(node_ids.max() + 1, -1, np.int32)
        entity_ids[node_ids] = np.arange(len(node_ids))
        negatives = [take_or_default(entity_ids, nodes.ravel(), -1) for nodes in node_lists]
        if any(entities.min(initial=0) < 0 for entities in negatives):
            raise ColdlinkError(f"{path} names a node that is not in {self.edge_list_path.name}.")
        return negatives

    def _compute_node_ids(self) -> Array:
        """Return the node id of each entity."""
        if self.name in _JODIE_NAMES:
            return self.graph.entities.text.cast(pl.Int64).to_numpy()
        return _number_by_first_appearance(np.stack([self.edges.subject, self.edges.object], axis=1).ravel())

    def _list_keys(self, links: Links, node_ids: Array) -> list[tuple[int, int, int]]:
        """Return (source, destination, time) for `tgbl`, and (time, source, relation) for `tkgl`."""
        distinct_times, first_rows = np.unique(self.edges.time, return_index=True)
        # A time that is written as a date has its Unix seconds as its key.
        numbers = self.table["time"].gather(first_rows).cast(pl.Float64, strict=False).to_numpy()
        times = np.where(np.isnan(numbers), distinct_times, numbers)[distinct_times.searchsorted(links.time)]
        columns = [node_ids[links.entity], node_ids[links.other], times.astype(np.int64)]
        if self.has_relations:
            labels = self.graph.relations.text.cast(pl.Int64, strict=False)
            relation_ids = (
                _number_by_first_appearance(self.edges.relation) if labels.has_nulls() else labels.to_numpy()
            )
            relations = relation_ids[to_base_relation(links.relation)]
            columns = [columns[2], columns[0], relations + len(relation_ids) * is_inverse(links.relation)]
        return list(zip(*(column.tolist() for column in columns), strict=True))


def is_tgb_directory(directory: Path) -> bool:
    """Return whether `directory` contains the edge list of a `tgbl` or `tkgl` set."""
    return bool(_find_edge_lists(directory))


def read_tgb_directory(directory: Path, options: ReadOptions = DEFAULT_OPTIONS) -> TgbDataset:
    """Read the latest version of the edge list in `directory`.

    Raises:
        ColdlinkError: `directory` has the edge lists of several sets, or a row is invalid.
    """
    edge_lists = _find_edge_lists(directory)
    if len(names := sorted({edge_list.name for edge_list in edge_lists})) > 1:
        raise ColdlinkError(f"{directory} has {' and '.join(names)}: give each set a directory of its own.")
    _, name, path = max(edge_lists)
    table = _read_edge_list(path, name)
    reader = FactReader(options)
    try:
        reader.read_source(table)
    except ColdlinkError as error:
        raise ColdlinkError(t"{path} is not a valid edge list. {error.message}") from error
    fact_frame = reader.collect_facts()  # Before assembly, which releases the reader's rows.
    graph = assemble_graph(reader, [], warn_about_content=False)
    return TgbDataset(name, graph, graph.encode_facts(fact_frame), reader.reports, path, table)


def _find_edge_lists(directory: Path) -> list[_EdgeList]:
    matches = (_EDGE_LIST_PATTERN.fullmatch(path.name) for path in directory.glob("*.csv"))
    return [
        _EdgeList(int(match["version"] or 1), match["name"], directory / match[0])
        for match in matches
        if match
    ]


def _read_edge_list(path: Path, name: str) -> pl.DataFrame:
    """Return the leading columns as text. The header is skipped: that of a JODIE set has too few names."""
    column_names = ["subject", "object", "time"] if name in _JODIE_NAMES else ["time", "subject", "object"]
    if name.startswith("tkgl"):
        column_names.append("relation")
    try:
        with path.open("rb") as stream:
            table = pl.read_csv(
                stream,
                has_header=False,
                skip_rows=1,
                columns=list(range(len(column_names))),
                infer_schema=False,
                truncate_ragged_lines=True,
            )
        table.columns = column_names
        if name in _JODIE_NAMES:
            sources, destinations = pl.col("subject").cast(pl.Int64), pl.col("object").cast(pl.Int64)
            table = table.with_columns(sources, destinations + sources.max() + 1)
    except pl.exceptions.PolarsError as error:
        raise ColdlinkError(
            f"{path} is not an edge list of {name}, whose rows start with {', '.join(column_names)}."
        ) from error
    return table


def _number_by_first_appearance(ids: Array) -> Array:
    """Return for each distinct value of `ids`, in ascending order, its rank by first appearance."""
    _, first_positions = np.unique(ids, return_index=True)
    return np.argsort(np.argsort(first_positions))
