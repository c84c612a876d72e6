"""The fits of a backtest. Each is made on first use, so a run that is already recorded costs none."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from coldlink.exceptions import InsufficientDataError
from coldlink.graph import Graph
from coldlink.models import registry
from coldlink.models.base import Model, Settings
from coldlink.recording.environment import describe_fit
from coldlink.utils.messages import Parameter


@dataclass(frozen=True, eq=False)
class LazyFit:
    """A model class with its settings and training graph."""

    model_class: type[Model[Any]]
    settings: Settings
    training_graph: Graph
    overrides: dict[str, Any] = field(default_factory=dict)
    """The items of `settings` that the user set."""
    device: str | None = None

    @property
    def name(self) -> str:
        return registry.get_model_name(self.model_class)

    @property
    def model(self) -> Model[Any]:
        return self._result[0]

    @property
    def fit_info(self) -> dict[str, Any]:
        """`Run.fit_info` without the environment."""
        return self._result[1]

    @cached_property
    def _result(self) -> tuple[Model[Any], dict[str, Any]]:
        start_time = time.perf_counter()
        try:
            model = self.model_class.fit_on_device(self.training_graph, self.settings, None, self.device)
        except InsufficientDataError as error:
            raise InsufficientDataError(
                t"There are too few facts before the cutoff. {error.message} Use a later "
                t"{Parameter('since')}, or backtest the recurrency model, which needs no training."
            ) from error
        return model, describe_fit(time.perf_counter() - start_time, model.count_parameters()) | {"curve": []}


@dataclass(frozen=True, eq=False)
class FittedModels(Mapping[str, Model[Any]]):
    """Models by name. Reading one fits it, unless it has been fitted."""

    fits: dict[str, LazyFit]

    def __getitem__(self, name: str) -> Model[Any]:
        return self.fits[name].model

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)
