"""How a model was fitted and edited. The field names are keys in saved files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from coldlink.graph import Graph
from coldlink.io.model_file.tensors import convert_numpy_value
from coldlink.io.parsing.conventions import Conventions
from coldlink.models.base import Model, Settings
from coldlink.utils.logging import warn


@dataclass(frozen=True)
class FitOptions:
    """The arguments of `coldlink.fit` that a refit repeats, other than the model's class."""

    preset: str = "default"
    settings: Mapping[str, Any] = frozendict()
    """The overrides of the preset's settings, including `seed`."""

    @classmethod
    def from_model(cls, model: Model[Any]) -> FitOptions:
        """Return the settings that the state of `model` contains, and that differ from the defaults."""
        meta = model.state().meta
        values = meta["settings"] if isinstance(meta.get("settings"), dict) else meta
        defaults = vars(model.build_settings())
        changed_names = [name for name, default in defaults.items() if values.get(name, default) != default]
        return cls(settings={name: values[name] for name in changed_names})

    def select_shared_settings(self) -> FitOptions:
        """Return the options that apply to a model of any class."""
        names = {field.name for field in fields(Settings)}
        return FitOptions(settings={name: value for name, value in self.settings.items() if name in names})

    def to_json(self) -> dict[str, Any]:
        """Return the fields. A setting without a JSON form is omitted, with a warning."""
        settings = {}
        for name, value in self.settings.items():
            try:
                settings[name] = json.loads(json.dumps(value, default=convert_numpy_value))
            except TypeError:
                warn(f"The setting {name} is not a JSON value, so it is not saved. Pass it again to a refit.")
        return {"preset": self.preset, "settings": settings}


@dataclass(frozen=True)
class EditHistory:
    """The kinds of edit that the original tables do not reflect. It contains no label."""

    has_added_concepts: bool = False
    has_removed_facts: bool = False
    has_removed_concepts: bool = False
    time_range: tuple[float, float] | None = None
    """The first and last time of the facts that were held at any removal, which may have narrowed it."""

    @classmethod
    def from_graph(cls, graph: Graph) -> EditHistory:
        """Infer the history of a format 1 file, in which an unused entity label shows a removal."""
        is_used = np.zeros(len(graph.entities), bool)
        facts = graph.facts.get_visible()
        alias_ids = graph.entities.get_ids(Conventions.from_graph(graph).aliases)
        concept_entity_ids = graph.concepts.get_memberships().entity
        for ids in (facts.subject, facts.object, concept_entity_ids, alias_ids[alias_ids >= 0]):
            is_used[ids] = True
        return cls(has_added_concepts=True, has_removed_facts=not is_used.all())

    def record_removal(self, before: Graph, after: Graph, removes_concepts: bool) -> EditHistory:
        """Return this history plus a removal. Concepts are compared only if `removes_concepts`."""
        has_fewer_facts = len(after.facts) < len(before.facts)
        has_fewer_concepts = removes_concepts and count_concept_pairs(after) < count_concept_pairs(before)
        if not (has_fewer_facts or has_fewer_concepts):
            return self
        return replace(
            self,
            has_removed_facts=self.has_removed_facts or has_fewer_facts,
            has_removed_concepts=self.has_removed_concepts or has_fewer_concepts,
            time_range=self.widen_time_range(before),
        )

    def widen_time_range(self, graph: Graph) -> tuple[float, float] | None:
        """Return the range that covers `time_range` and the facts of `graph`, or None if both are empty."""
        times = [*(self.time_range or ()), *(graph.facts.get_time_range() if len(graph.facts) else ())]
        return (min(times), max(times)) if times else None


def count_concept_pairs(graph: Graph) -> int:
    return len(graph.concepts.get_memberships())
