"""The protocols that split facts by time: that of TGB, and that of emerging entities."""

import hashlib
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import override

import numpy as np

from coldlink.benchmarking.base_protocol import VALIDATION_SAMPLE_SIZE, BenchmarkProtocol
from coldlink.datasets.download import download, resolve_published_name
from coldlink.exceptions import ColdlinkError, InsufficientDataError
from coldlink.graph import Concepts, Facts, Graph, Links
from coldlink.io import TableSource
from coldlink.io.readers.graph import get_single_path, read_graph
from coldlink.io.readers.tgb_directory import TgbDataset, is_tgb_directory, read_tgb_directory
from coldlink.io.readers.triple_directory import has_three_splits, read_completion_splits
from coldlink.task.evaluator import EvaluationSet
from coldlink.task.few_shot import Shots
from coldlink.task.forecast_sets import EmergingSet, TgbSet, argsort_links
from coldlink.task.scores import Lists
from coldlink.utils.arrays import Array, compute_offsets
from coldlink.utils.messages import Parameter
from coldlink.utils.validation import require_integer

_TGB_QUANTILES = (0.70, 0.85)
# TGB makes this exception, to approach the split that is usual for YAGO.
_TGB_QUANTILES_BY_NAME = frozendict({"tkgl-yago": (0.8, 0.9)})
_EMERGING_TENTHS = (5, 7)


class ForecastProtocol(BenchmarkProtocol):
    """A graph split by time into training, validation and test facts.

    Every graph has the labels of all entities, with ids in label order, which leaks nothing about time.
    """

    def _split_graph(
        self, graph: Graph, edges: Facts, last_times: tuple[float, float], concepts: bool
    ) -> None:
        """Split `edges`, the facts of `graph` in time order, after the last training and validation times."""
        training_stop, valid_stop = edges.time.searchsorted(last_times, "right")
        if not 0 < training_stop < valid_stop < len(edges):
            raise InsufficientDataError(
                f"The facts of {self.dataset} have too few distinct times for a training, a validation and "
                f"a test part under the protocol {self.name}."
            )
        self._edges_by_part = {"valid": edges[training_stop:valid_stop], "test": edges[valid_stop:]}
        self._test_start_time = float(edges.time[valid_stop])
        self.full_graph = replace(
            graph.compact(),
            axis=graph.axis.infer_step(edges.time[:training_stop]),
            concepts=graph.concepts.compact() if concepts else Concepts(),
            split=None,
        )
        self.training_graph = self.full_graph.slice_before(edges.time[training_stop]).compact()

    @property
    def _part_view(self) -> Graph:
        """The graph up to the end of `part`."""
        return self.full_graph if self.part == "test" else self.full_graph.slice_before(self._test_start_time)

    @abstractmethod
    def _list_links(self, edges: Facts) -> Links:
        """Return the links of `edges` that the protocol queries."""

    def build_validation_set(self, shots: Shots) -> EvaluationSet:
        """Return a sample of the validation queries, to be answered from the training facts alone."""
        edges = self._edges_by_part["valid"]
        links = self._list_links(edges)
        links = links[:: max(1, len(links) // (2 * VALIDATION_SAMPLE_SIZE))]
        trained_relations = self.training_graph.relation_counts > 0
        return EvaluationSet(self.training_graph, links, edges, trained_relations, "time-aware")


class TgbProtocol(ForecastProtocol):
    """The protocol of the Temporal Graph Benchmark, on one of its data sets or on any table of facts."""

    name = "tgb"

    def __init__(self, source: Graph | TableSource, concepts: bool, batch_size: int | None) -> None:
        if batch_size is not None:
            require_integer("batch_size", batch_size)
        self._batch_size = batch_size
        self._tgb_dataset: TgbDataset | None = None
        self.dataset = _get_dataset_name(source)
        path = get_single_path(source)
        last_times = None
        if path is not None and is_tgb_directory(path):
            self._tgb_dataset = read_tgb_directory(path)
            self.dataset, graph = self._tgb_dataset.name, self._tgb_dataset.graph
            edges = self._tgb_dataset.edges[np.argsort(self._tgb_dataset.edges.time, kind="stable")]
            self._asks_both_ends = self._tgb_dataset.has_relations
        else:
            if path is not None and has_three_splits(path):
                graph, splits = read_completion_splits(path)
                last_times = _find_split_times(*splits)
            else:
                graph = _read_source(source)
            edges = graph.facts.get_visible()
            self._asks_both_ends = bool(np.count_nonzero(graph.relation_counts) > 1)
        if last_times is None:
            quantiles = _TGB_QUANTILES_BY_NAME.get(self.dataset if self._tgb_dataset else "", _TGB_QUANTILES)
            last_times = tuple(np.quantile(edges.time, quantiles))
        self._split_graph(graph, edges, last_times, concepts)

    @property
    @override
    def label(self) -> str:
        return self.name if self._batch_size is None else f"{self.name} batch_size={self._batch_size}"

    @cached_property
    def data_hash(self) -> str:
        """`BenchmarkProtocol.data_hash`, together with the supplied negatives."""
        evaluation_set = self.build_evaluation_set(shots=0)
        digest = hashlib.sha256(self._hash_data(evaluation_set.links).encode())
        for array in evaluation_set.negatives or ():
            digest.update(array.data)
        return digest.hexdigest()[:16]

    def build_evaluation_set(self, shots: Shots) -> TgbSet:
        edges = self._edges_by_part[self.part]
        cutoff_times = edges.time
        if self._batch_size is not None:
            cutoff_times = cutoff_times[np.arange(len(edges)) // self._batch_size * self._batch_size]
        links = self._list_links(edges)
        cutoff_times = np.resize(cutoff_times, len(links))
        order = argsort_links(links)
        order = order[np.argsort(cutoff_times[order], kind="stable")]
        return TgbSet(
            self._part_view,
            links[order],
            edges,
            self.training_graph.relation_counts > 0,
            cutoff_times=cutoff_times[order],
            allowed=None if self._asks_both_ends else self._mark_objects(),
            negatives=self._read_negatives(links[order]),
        )

    def _list_links(self, edges: Facts) -> Links:
        return edges.to_links() if self._asks_both_ends else edges.to_links()[: len(edges)]

    def _mark_objects(self) -> Array:
        objects = self.full_graph.facts.get_visible().object
        return np.bincount(objects, minlength=len(self.full_graph.entities)) > 0

    def _read_negatives(self, links: Links) -> Lists | None:
        if self._tgb_dataset is None or not (lists := self._tgb_dataset.read_negatives(self.part, links)):
            return None
        return Lists(compute_offsets(np.array(list(map(len, lists)))), np.concatenate(lists))


class EmergingProtocol(ForecastProtocol):
    """The protocol of TransFIR (ICLR 2026): the facts at which an entity first appears, from both ends."""

    name = "emerging"

    def __init__(self, source: Graph | TableSource, concepts: bool) -> None:
        self.dataset = _get_dataset_name(source)
        graph = _read_source(source)
        edges = graph.facts.get_visible()
        times = np.unique(edges.time)
        last_training_time, last_valid_time = (times[len(times) * n // 10 - 1] for n in _EMERGING_TENTHS)
        self._split_graph(graph, edges, (last_training_time, last_valid_time), concepts)

    @override
    def build_validation_set(self, shots: Shots) -> EvaluationSet:
        return replace(super().build_validation_set(shots), ranks_unseen=True)

    def build_evaluation_set(self, shots: Shots) -> EmergingSet:
        edges = self._edges_by_part[self.part]
        links = self._list_links(edges)
        if not len(links):
            raise InsufficientDataError(f"No entity first appears in the {self.part} part of {self.dataset}.")
        links = links[argsort_links(links)]
        trained_relations = self.training_graph.relation_counts > 0
        return EmergingSet(self._part_view, links, edges, trained_relations, cutoff_times=links.time)

    def _list_links(self, edges: Facts) -> Links:
        subject_counts, object_counts = (
            self.full_graph.facts.count_links(entities, cutoff_times=edges.time)
            for entities in (edges.subject, edges.object)
        )
        return edges[(subject_counts == 0) | (object_counts == 0)].to_links()


def reject_forecast_options(protocol_name: str, concepts: bool, batch_size: int | None) -> None:
    """Raise `ColdlinkError` if an option is set that the protocol `protocol_name` does not have."""
    if batch_size is not None and protocol_name != TgbProtocol.name:
        raise ColdlinkError(t"{Parameter('batch_size')} needs {Parameter('protocol', TgbProtocol.name)}.")
    if not concepts and protocol_name not in (TgbProtocol.name, EmergingProtocol.name):
        raise ColdlinkError(
            f"The protocols tgb and emerging can ignore concepts, but {protocol_name} cannot."
        )


def _get_dataset_name(source: Graph | TableSource) -> str:
    if isinstance(source, Graph):
        return "graph" if source.split is None else source.split.name
    path = get_single_path(source)
    return "table" if path is None else path.resolve().name


def _read_source(source: Graph | TableSource) -> Graph:
    """Return the graph of `source`, which may be the name of a published benchmark."""
    if isinstance(source, str) and not Path(source).expanduser().exists() and resolve_published_name(source):
        source = download(source)
    graph = source if isinstance(source, Graph) else read_graph(source)
    if not len(graph.facts):
        raise InsufficientDataError("The graph has no facts to benchmark.")
    return graph


def _find_split_times(train: Facts, valid: Facts, test: Facts) -> tuple[float, float] | None:
    """Return the last training and validation times, or None unless the parts follow each other in time."""
    is_chronological = train.time.max() < valid.time.min() and valid.time.max() < test.time.min()
    return (train.time.max(), valid.time.max()) if is_chronological else None
