"""The two halves of a run's configuration: the model to fit, and the set to evaluate it on."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import polars as pl

from coldlink.benchmarking.calibration import measure_calibration
from coldlink.benchmarking.protocols import BenchmarkProtocol
from coldlink.exceptions import ColdlinkError
from coldlink.models import registry
from coldlink.models.base import BenchmarkContext, Model, Settings
from coldlink.recording.configs import describe_settings, format_preset
from coldlink.recording.environment import describe_environment, describe_fit
from coldlink.recording.records import QUERY_ENTITY_COLUMN, Run
from coldlink.task.evaluator import EvaluationSet
from coldlink.task.few_shot import VALIDATION_SHOTS, Shots

# A preset depends on the shot count if it resolves differently with this many more shots.
_SHOT_PROBE_OFFSET = 9


@dataclass(frozen=True, eq=False)
class EvaluationConfig:
    """The evaluation set of a protocol for one shot count."""

    protocol: BenchmarkProtocol
    shots: Shots
    evaluation_set: EvaluationSet

    @classmethod
    def from_protocol(cls, protocol: BenchmarkProtocol, shots: Shots) -> Self:
        return cls(protocol, shots, protocol.build_evaluation_set(shots))

    def get_labels(self) -> dict[str, Any]:
        """Return the keys of `Run.config` that identify the queries."""
        return {
            "dataset": self.protocol.dataset,
            "data_hash": self.protocol.data_hash,
            "protocol": self.protocol.label,
            "part": self.protocol.part,
            "shots": self.shots,
        }


class FitConfig(NamedTuple):
    """The resolved inputs of a fit. Evaluations for which they are equal share one fitted model."""

    settings: Settings
    validation_shots: int
    """The shot count of the validation set that selects the checkpoint."""


@dataclass(frozen=True)
class ModelConfig:
    """A model class with its preset and overrides. An invalid one raises `ColdlinkError` on construction."""

    model_class: type[Model[Any]]
    preset: str
    overrides: dict[str, Any]
    names: bool
    """Whether the model may read entity names."""
    train_shots: int | None = None
    """The shot count to train and validate for, in place of that of the evaluation."""
    device: str | None = None

    def __post_init__(self) -> None:
        if "seed" in self.overrides or "names" in self.overrides:
            raise ColdlinkError(
                "A benchmark or search sets seed and names itself: pass them as its options, not as settings."
            )
        self.model_class.build_settings(self.preset, **self.overrides)

    def add_overrides(self, overrides: dict[str, Any]) -> Self:
        """Return a validated copy in which `overrides` take precedence."""
        return replace(self, overrides=self.overrides | overrides)

    def resolve_fit_config(self, evaluation: EvaluationConfig, seed: int) -> FitConfig:
        """Return the inputs of the fit that serves `evaluation`.

        The fit is validated with `VALIDATION_SHOTS`, so that it serves every shot count, unless `train_shots`
        is set or the preset depends on the shot count.
        """
        dataset = evaluation.protocol.dataset
        evaluation_shots = VALIDATION_SHOTS if isinstance(evaluation.shots, str) else evaluation.shots
        shots = self.train_shots or evaluation_shots
        settings = self._build_settings(dataset, shots, seed)
        depends_on_shots = settings != self._build_settings(dataset, shots + _SHOT_PROBE_OFFSET, seed)
        return FitConfig(settings, shots if self.train_shots or depends_on_shots else VALIDATION_SHOTS)

    def build_run_config(self, evaluation: EvaluationConfig, seed: int) -> dict[str, Any]:
        """Return the `Run.config` for `evaluation` and `seed`. Its hash names the run's directory."""
        fit_config = self.resolve_fit_config(evaluation, seed)
        preset_labels = [format_preset(self.preset, self.overrides)]
        if fit_config != replace(self, train_shots=None).resolve_fit_config(evaluation, seed):
            preset_labels.append(f"train_shots={self.train_shots}")
        return evaluation.get_labels() | {
            "model": registry.get_model_name(self.model_class),
            "preset": " ".join(preset_labels),
            "inputs": evaluation.protocol.describe_inputs(self.names),
            "seed": int(fit_config.settings.seed),
            "validation_shots": fit_config.validation_shots,
            "settings": describe_settings(fit_config.settings),
        }

    def fit_model(
        self, protocol: BenchmarkProtocol, fit_config: FitConfig, callback: Callable[[float], None]
    ) -> Model[Any]:
        """Fit on the protocol's training graph, and call `callback` with the MRR of each validation."""
        validation = replace(protocol.build_validation_set(fit_config.validation_shots), callback=callback)
        return self.model_class.fit_on_device(
            protocol.training_graph, fit_config.settings, validation, self.device
        )

    def fit_and_evaluate(self, evaluations: Sequence[EvaluationConfig], seed: int) -> list[Run]:
        """Fit one model with `seed`, and return a `Run` for each item of `evaluations`.

        All items must resolve to the same `FitConfig`.
        """
        fit_config = self.resolve_fit_config(evaluations[0], seed)
        model, fit_info = self._fit_and_measure(evaluations[0].protocol, fit_config)
        runs = []
        for evaluation in evaluations:
            query_entity_ids = evaluation.evaluation_set.links.entity
            ranks_by_filter = evaluation.evaluation_set.evaluate_model(model)
            ranks = pl.DataFrame({QUERY_ENTITY_COLUMN: query_entity_ids, **ranks_by_filter})
            calibration = measure_calibration(model, evaluation.evaluation_set)
            runs.append(Run(self.build_run_config(evaluation, seed), fit_info, ranks, calibration))
        return runs

    def _build_settings(self, dataset: str, shots: int, seed: int) -> Settings:
        context = BenchmarkContext(dataset, shots)
        return self.model_class.build_settings(
            self.preset, context, **self.overrides, seed=seed, names=self.names
        )

    def _fit_and_measure(
        self, protocol: BenchmarkProtocol, fit_config: FitConfig
    ) -> tuple[Model[Any], dict[str, Any]]:
        """Return the fitted model and its `Run.fit_info`."""
        curve: list[list[float]] = []  # [seconds, validation MRR] at each checkpoint
        start_time = time.perf_counter()

        def record_validation(mrr: float) -> None:
            curve.append([round(time.perf_counter() - start_time, 3), round(mrr, 4)])

        model = self.fit_model(protocol, fit_config, record_validation)
        fit_info = {
            **describe_fit(time.perf_counter() - start_time, model.count_parameters()),
            "environment": describe_environment(),
            "curve": curve,
        }
        return model, fit_info
