"""The immutable state of a predictor, and its form in a model file."""

from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from coldlink import io
from coldlink.api.derived_data import derive_query_data
from coldlink.api.provenance import EditHistory, FitOptions
from coldlink.api.queries import QueryEncoder
from coldlink.api.results import ResultBuilder
from coldlink.api.types import Duration, TimeValue
from coldlink.api.updates import add_sources
from coldlink.exceptions import ColdlinkError, attribute_errors_to
from coldlink.graph import Graph
from coldlink.models import registry
from coldlink.models.base import Model, State
from coldlink.models.grouping import wrap_model_for_groups
from coldlink.utils.arrays import Array
from coldlink.utils.filesystem import StrPath
from coldlink.utils.messages import Parameter

# In a model file, it separates the model's own arrays from the predictor's.
_MODEL_ARRAY_PREFIX = "model/"


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All the state of a predictor. An edit replaces it whole, so a call that reads it once needs no lock."""

    graph: Graph
    model: Model[Any]
    trained_relations: Array
    """[relations]: whether the training graph had a fact with the relation."""
    now: float | None = None
    """The current time, if the user set it."""
    fit_options: FitOptions | None = None
    """None if they are unknown, as for a file of format 1."""
    history: EditHistory = field(default_factory=EditHistory)
    has_removals: bool = False
    """Whether `Predictor.remove` was called since the fit or the load, so that `save` must write anew."""

    @classmethod
    def from_file(cls, model_file: io.ModelFile, model: type[Model[Any]] | None = None) -> Snapshot:
        """Rebuild the snapshot that `save` wrote. `model` overrides the class that the file names."""
        model_class = registry.get_model_class(model or model_file.model_name)
        model_arrays = {
            name.removeprefix(_MODEL_ARRAY_PREFIX): array
            for name, array in model_file.arrays.items()
            if name.startswith(_MODEL_ARRAY_PREFIX)
        }
        meta = model_file.meta
        return cls(
            model_file.graph,
            model_class.from_state(State(meta["model"], model_arrays)),
            model_file.arrays["trained_relations"],
            meta["now"],
            FitOptions(**meta["fit_options"]) if meta.get("fit_options") else None,
            read_history(model_file),
        )

    def save(self, path: StrPath) -> None:
        state = self.model.state()
        arrays = {_MODEL_ARRAY_PREFIX + name: array for name, array in state.arrays.items()}
        arrays["trained_relations"] = self.trained_relations
        meta = {
            "model": state.meta,
            "now": self.now,
            "fit_options": self.fit_options and self.fit_options.to_json(),
            "history": asdict(self.history),
        }
        model_name = registry.get_model_name(type(self.model))
        derive_data = partial(derive_query_data, model=self.model)
        io.write_model(
            path, self.graph, model_name, meta, arrays, compact=self.has_removals, derive_data=derive_data
        )

    def format_now(self) -> TimeValue:
        """Return the value of `Predictor.now`."""
        time = self.graph.now if self.now is None else self.now
        return io.format_times(np.array([time]), self.graph.axis)[0]

    def build_view(
        self,
        facts: io.TableSource | None,
        concepts: io.TableSource | None,
        past_only: bool,
        strict: bool = False,
    ) -> Graph:
        """Return `graph` with the additional tables of one call, if the model has the abilities for it."""
        if past_only and not self.model.abilities.keeps_to_past:
            raise ColdlinkError(
                t"This model cannot keep to the past, because its weights depend on all training facts: "
                t"omit {Parameter('past_only')}.",
                "past_only",
            )
        view = add_sources(self.graph, facts, concepts, resolve_names=not strict)
        if len(view.facts) > len(self.graph.facts) and not self.model.abilities.uses_new_facts:
            raise ColdlinkError(
                t"This model cannot use new facts: omit {Parameter('facts')}, or use the evidence model.",
                "facts",
            )
        return view

    def build_query_encoder(self, view: Graph, strict: bool = False) -> QueryEncoder:
        if self.model.abilities.uses_new_relations:
            return QueryEncoder(np.ones(len(view.relations), bool), self.now, strict)
        return QueryEncoder(self.trained_relations, self.now, strict)

    def create_result_builder(self, view: Graph, explain: bool, within: Duration | None) -> ResultBuilder:
        with attribute_errors_to("within"):
            window_length = None if within is None else io.parse_duration(within, view.axis)
        return ResultBuilder(wrap_model_for_groups(self.model, view), view, explain, window_length)


def read_history(model_file: io.ModelFile) -> EditHistory:
    """Return the edit history of a file, without loading its model."""
    if "history" not in model_file.meta:
        return EditHistory.from_graph(model_file.graph)
    return EditHistory(**model_file.meta["history"])
