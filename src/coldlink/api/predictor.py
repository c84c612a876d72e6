"""`Predictor`: a fitted model with its graph, and their edits. Its base classes answer the queries."""

import threading
from dataclasses import replace
from typing import Any, Unpack

from coldlink import io
from coldlink.api.erasing import erase_named_entities
from coldlink.api.exploration import ExplorationMethods
from coldlink.api.exporting import export_graph
from coldlink.api.snapshot import Snapshot
from coldlink.api.types import Labels, TimeValue
from coldlink.api.updates import add_sources, remove_sources
from coldlink.exceptions import attribute_errors_to
from coldlink.graph import Graph
from coldlink.models import registry
from coldlink.models.base import Model
from coldlink.utils.arrays import Array
from coldlink.utils.filesystem import StrPath, locked


class Predictor(ExplorationMethods):
    """A fitted model with its facts, as `coldlink.fit` and `coldlink.load` return it.

    It is thread-safe: edits are serialized, and each query reads the state from before or after an edit.

    Args:
        graph: The facts and concepts to predict from. `add` and `remove` replace this attribute.
        model: The fitted model.
        trained_relations: For each relation, whether the training graph had a fact with it. By default,
            `graph` is the training graph.
    """

    def __init__(self, graph: Graph, model: Model[Any], trained_relations: Array | None = None) -> None:
        if trained_relations is None:
            trained_relations = graph.relation_counts > 0
        self.__setstate__(Snapshot(graph, model, trained_relations))

    def __getstate__(self) -> Snapshot:
        return self.snapshot

    def __setstate__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._edit_lock = threading.RLock()  # Held from reading `snapshot` until replacing it.

    def __repr__(self) -> str:
        return f"<Predictor: {registry.get_model_name(type(self.model))} on {self.graph!r}>"

    @property
    def graph(self) -> Graph:
        """The held facts and concepts."""
        return self.snapshot.graph

    @graph.setter
    def graph(self, graph: Graph) -> None:
        with self._edit_lock:
            self.snapshot = replace(self.snapshot, graph=graph)

    @property
    def model(self) -> Model[Any]:
        """The fitted model."""
        return self.snapshot.model

    @model.setter
    def model(self, model: Model[Any]) -> None:
        with self._edit_lock:
            self.snapshot = replace(self.snapshot, model=model, fit_options=None)

    @property
    def now(self) -> TimeValue:
        """The current time. A query without a time refers to the next time step.

        By default it is the step of the latest fact, ignoring any that is over 365 steps later than the fact
        before it, or than today. Assigning None restores that default.
        """
        return self.snapshot.format_now()

    @now.setter
    def now(self, time: TimeValue | None) -> None:
        with self._edit_lock:
            now = None if time is None else io.parse_time(time, self.graph)
            self.snapshot = replace(self.snapshot, now=now)

    def add(
        self,
        facts: io.TableSource | None = None,
        concepts: io.TableSource | None = None,
        **options: Unpack[io.ReadKeywords],
    ) -> None:
        """Add facts, concepts and aliases to `graph`. They take effect immediately, without a refit.

        Args:
            facts: Any source of facts that `coldlink.read` accepts. Duplicates are ignored.
            concepts: A table of `entity` and `concept`, or a dict from each entity to its concepts.
            **options: The options of `coldlink.read`. `aliases` also applies to the existing facts and
                concepts, and is stored for later tables and queries.

        Raises:
            ColdlinkError: An option, a table or a row is invalid. `graph` is then unchanged.
        """
        read_options = io.ReadOptions.from_keywords(options)
        with self._edit_lock:
            graph = add_sources(self.graph, facts, concepts, read_options).compact_if_needed()
            history = self.snapshot.history
            if concepts is not None or read_options.attributes is not None:
                history = replace(history, has_added_concepts=True)
            self.snapshot = replace(self.snapshot, graph=graph, history=history)

    def remove(
        self,
        facts: io.TableSource | None = None,
        concepts: io.TableSource | None = None,
        *,
        entities: Labels | None = None,
        **options: Unpack[io.ReadKeywords],
    ) -> None:
        """Remove facts and (entity, concept) pairs from `graph`, and erase entities.

        Args:
            facts: Any source of facts that `coldlink.read` accepts. Those that `graph` lacks are ignored.
            concepts: A table of `entity` and `concept`, or a dict from each entity to its concepts.
            entities: Labels or aliases. Each entity's facts, concepts, aliases and name are erased.
            **options: The options of `coldlink.read`.

        Raises:
            ColdlinkError: An option, a table or a row is invalid, or one of `entities` is unknown. `graph` is
                then unchanged.
        """
        read_options = io.ReadOptions.from_keywords(options)
        with self._edit_lock:
            graph, model = remove_sources(self.graph, facts, concepts, read_options), self.model
            if entities is not None:
                with attribute_errors_to("entities"):
                    graph, model = erase_named_entities(graph, model, entities)
            removes_concepts = concepts is not None or entities is not None
            history = self.snapshot.history.record_removal(self.graph, graph, removes_concepts)
            self.snapshot = replace(
                self.snapshot,
                graph=graph.compact_if_needed(),
                model=model,
                history=history,
                has_removals=True,
            )

    def save(self, path: StrPath) -> None:
        """Write the graph, the model, its fit options and `now` to one file, which `coldlink.load` reads.

        Args:
            path: The model file. An existing model file is replaced atomically.

        Raises:
            ColdlinkError: `path` cannot be written, is another kind of file, or is from a newer version.
        """
        with locked(path):  # Taken before `snapshot` is read, so that the last writer saves the latest one.
            self.snapshot.save(path)

    def export(self, path: StrPath, *, concepts_output: StrPath | None = None, force: bool = False) -> None:
        """Write the held facts as a table, from which `coldlink.read` gives the same facts.

        Args:
            path: A .csv, .tsv, .parquet, .jsonl, .ndjson, .json or .xlsx file.
            concepts_output: A second such file, for the table of `entity` and `concept`.
            force: Whether to replace an existing file with other content. A model is never replaced.

        Raises:
            ColdlinkError: A file exists, cannot be written, or has an unknown extension.
        """
        export_graph(self.graph, path, concepts_output, force)

    @classmethod
    def from_file(cls, model_file: io.ModelFile, model: type[Model[Any]] | None = None) -> Predictor:
        """Rebuild the predictor that `save` wrote. `model` overrides the class that the file names."""
        return cls.from_snapshot(Snapshot.from_file(model_file, model))

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Predictor:
        predictor = cls(snapshot.graph, snapshot.model, snapshot.trained_relations)
        predictor.snapshot = snapshot
        return predictor
