"""The base class of protocols: the graph that a model trains on, and the sets that it is evaluated on."""

import copy
from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, Self

from coldlink.graph import Graph, Links
from coldlink.recording.configs import compute_data_hash
from coldlink.task.evaluator import EvaluationSet
from coldlink.task.few_shot import Shots
from coldlink.utils.validation import require_choice

VALIDATION_SAMPLE_SIZE = 1_000
"""A protocol with many validation facts selects checkpoints on a sample of about this many."""


class BenchmarkProtocol(ABC):
    """A data set, divided into a training graph and held-out queries."""

    name: ClassVar[str]
    dataset: str
    part: str = "test"
    """The held-out part that `build_evaluation_set` queries: "test" or "valid"."""
    full_graph: Graph
    training_graph: Graph

    @abstractmethod
    def build_evaluation_set(self, shots: Shots) -> EvaluationSet:
        """Return the queries of `part`, with `shots` support facts for each query entity."""

    @abstractmethod
    def build_validation_set(self, shots: Shots) -> EvaluationSet:
        """Return the queries that select a checkpoint. Their view and filters contain no test fact."""

    @property
    def label(self) -> str:
        """The value of the `protocol` column: `name`, and any option that changes what a query sees."""
        return self.name

    def select_part(self, part: str) -> Self:
        """Return a copy that evaluates on `part`, and shares the training graph."""
        require_choice("part", part, ("test", "valid"))
        protocol = copy.copy(self)
        protocol.part = part
        vars(protocol).pop("data_hash", None)  # The cached value depends on the part.
        return protocol

    def describe_inputs(self, names: bool) -> str:
        """Return the value of the `inputs` column. `names` is whether models may read entity names."""
        inputs = ["facts"]
        if len(self.training_graph.concepts.get_memberships()):
            inputs.append("concepts")
        if names:
            inputs.append("names")
        return ", ".join(inputs)

    @cached_property
    def data_hash(self) -> str:
        """A hash of all labels, facts and concepts, the training facts, and the queries of `part`.

        It identifies the data in stored run records and studies, so its definition must not change.
        """
        return self._hash_data(self.build_evaluation_set(shots=0).links)

    def _hash_data(self, links: Links) -> str:
        graph = self.full_graph
        tables = (
            graph.facts.get_visible(),
            graph.concepts.get_memberships(),
            self.training_graph.facts.get_visible(),
            links,
        )
        columns = (column for table in tables for column in table.get_columns())
        return compute_data_hash([graph.entities, graph.relations, graph.concepts.labels], columns)
