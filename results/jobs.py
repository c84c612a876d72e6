"""The list of jobs that produce the kept run records."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Self

from few_shot_tables import ABLATION_DATASETS, AGGREGATOR_SCHEDULE, DATASETS, EMBEDDING_NAMES, TEXT_ENCODER
from protocol_tables import FORECAST_DATASETS, NEW_LINK_BASELINES, NEW_LINK_DATASETS
from sources import FORECAST_CUTOFFS, SOURCE_PATHS, compute_new_link_cutoff, read_interactions

import coldlink
from coldlink.backtesting.fits import LazyFit
from coldlink.backtesting.new_links import build_new_link_cases
from coldlink.backtesting.runs import NewLinkEvaluation, collect_runs
from coldlink.graph import Graph
from coldlink.models import registry
from coldlink.models.evidence.model import Evidence
from coldlink.models.evidence.settings import EvidenceSettings
from coldlink.task.evaluator import EvaluationSet
from coldlink.task.walk_forward import WalkForwardSplit

PAPER_SEED_COUNT = 5
ALL_SHOTS = (1, 3, 5, "random")
BOTH_PARTS = ("test", "valid")


class PretrainedEvidence(Evidence):
    """The evidence model with the package's weights. It is fair only on data that they never saw."""

    @classmethod
    def fit(cls, graph: Graph, settings: EvidenceSettings, validation: EvaluationSet | None = None) -> Self:
        return cls.from_pretrained(graph, settings)


@dataclass(frozen=True)
class Job:
    """One model under one protocol on one data set."""

    protocol: str
    dataset: str
    model: str
    options: Mapping[str, Any] = frozendict()
    """Keywords of `coldlink.backtest` under the forecast protocol, and otherwise of `coldlink.benchmark`."""
    seeds: int = 1
    pretrained: bool = False

    def __str__(self) -> str:
        options = (f"{name}={value}" for name, value in self.options.items())
        return " ".join([self.protocol, self.dataset, self.recorded_model_name, *options])

    @property
    def recorded_model_name(self) -> str:
        return PretrainedEvidence.__name__ if self.pretrained else self.model

    def run(self, data_directory: Path, records_directory: Path, seed_count: int) -> None:
        """Record the seeds below `seed_count` that `records_directory` lacks."""
        path = data_directory / SOURCE_PATHS[self.dataset]
        model = PretrainedEvidence if self.pretrained else self.model
        keywords = {"seeds": seed_count, "records": records_directory, **self.options}
        if self.protocol == "new-links":
            self._record_new_links(path, records_directory, seed_count)
        elif self.protocol == "forecast":
            since = FORECAST_CUTOFFS.get(self.dataset)
            coldlink.backtest(path, since, model, baselines=False, dataset=self.dataset, **keywords)
        else:
            coldlink.benchmark(path, model, protocol=self.protocol, **keywords)

    def _record_new_links(self, path: Path, records_directory: Path, seed_count: int) -> None:
        """Record what `backtest(new_links=True)` does, without its forecasts, which take far longer."""
        graph = read_interactions(self.dataset, path)
        split = WalkForwardSplit.from_graph(graph, compute_new_link_cutoff(graph))
        evaluation = NewLinkEvaluation(split, self.dataset, build_new_link_cases(split, seed=0))
        model_class = registry.get_model_class(self.model)
        for seed in range(seed_count):
            fit = LazyFit(model_class, model_class.build_settings(seed=seed), split.training_graph)
            collect_runs([evaluation], [fit], records_directory, needs_details=False)


def iter_evidence_jobs() -> Iterator[Job]:
    """Yield the default model's jobs, the most prominent figures first."""
    for dataset in DATASETS:
        yield Job("few-shot", dataset, "evidence", {"shots": ALL_SHOTS, "part": BOTH_PARTS})
        yield Job("few-shot", dataset, "evidence", seeds=PAPER_SEED_COUNT)
        yield Job("few-shot", dataset, "evidence", {"names": True}, PAPER_SEED_COUNT)
    yield Job("few-shot", "ICEWS18", "evidence", {"names": True}, pretrained=True)
    for dataset in NEW_LINK_DATASETS:
        yield Job("new-links", dataset, "evidence", seeds=3)
    for settings in ({}, {"unseen_weight": 1}, {"text_encoder": TEXT_ENCODER}):
        yield Job("emerging", "ICEWS14", "evidence", {"names": True, "concepts": False, "settings": settings})
    yield Job("tgb", "wikipedia", "evidence")
    yield Job("tgb", "yago", "evidence")
    for dataset in FORECAST_DATASETS:
        yield Job("forecast", dataset, "evidence", {"names": False, "concepts": False})
    yield Job("forecast", "icews-daily", "evidence", {"within": "30d"})
    for dataset in ("ICEWS14", "ICEWS18"):
        yield Job("forecast", dataset, "evidence")
    for dataset in DATASETS:
        yield Job("few-shot", dataset, "evidence", {"names": True, "settings": {"thorough": True}})
    yield Job("few-shot", "ICEWS14", "evidence", {"names": True, "settings": {"text_encoder": TEXT_ENCODER}})


def iter_baseline_jobs() -> Iterator[Job]:
    yield Job("emerging", "ICEWS14", "recurrency", {"concepts": False})
    yield Job("tgb", "wikipedia", "edgebank", {"settings": {"window": 0}, "batch_size": 200})
    yield Job("tgb", "wikipedia", "recurrency")
    yield Job("tgb", "yago", "recurrency")
    for dataset in FORECAST_DATASETS:
        for model in ("recurrency", "trending", "popularity"):
            yield Job("forecast", dataset, model, {"names": False, "concepts": False})
    for dataset in NEW_LINK_DATASETS:
        for model in NEW_LINK_BASELINES:
            yield Job("new-links", dataset, model)


def iter_paper_jobs() -> Iterator[Job]:
    """Yield the jobs of FILT and of the baselines of its paper."""
    for dataset in DATASETS:
        yield Job("few-shot", dataset, "filt", {"shots": ALL_SHOTS, "part": BOTH_PARTS})
        yield Job("few-shot", dataset, "filt", seeds=PAPER_SEED_COUNT)
        for shots in (1, 3):
            settings = {"min_shots": shots, "max_shots": shots}
            yield Job(
                "few-shot", dataset, "filt", {"settings": settings, "train_shots": shots, "shots": ALL_SHOTS}
            )
        for name in map(str.lower, EMBEDDING_NAMES):
            yield Job("few-shot", dataset, name)
            yield Job("few-shot", dataset, f"{name}-fair")
        yield Job("few-shot", dataset, "mean")
        yield Job("few-shot", dataset, "lan")
        yield Job("few-shot", dataset, "gen", {"vary": {"transductive": [True]}})
    for model in ("mean", "lan"):
        yield Job("few-shot", "ICEWS14", model, {"preset": "paper", "settings": AGGREGATOR_SCHEDULE})
    yield Job("few-shot", "ICEWS14", "mean", {"settings": {"reciprocal": False}})
    for dataset, shots in product(DATASETS, (1, 3)):
        options = {"preset": "paper", "train_shots": shots, "shots": ALL_SHOTS, "part": BOTH_PARTS}
        yield Job("few-shot", dataset, "filt", options)
    ablations = {
        "branches": ["none", "upper", "lower"],
        "encoder": ["rgcn", "time2vec", "functional", "attention"],
    }
    for dataset in ABLATION_DATASETS:
        yield Job("few-shot", dataset, "filt", {"vary": ablations})
    for model, settings in (
        ("telm", {"size": 200, "negatives": 1024, "most_steps": 3000, "checkpoints": 3}),
        ("telm", {"size": 800, "negatives": 1024, "most_steps": 3000, "checkpoints": 3}),
        ("tero", {"epochs": 100, "checkpoints": 2}),
        ("tntcomplex", {"size": 600, "epochs": 16, "checkpoints": 4}),
        ("tntcomplex", {"size": 600, "negatives": 1024}),
    ):
        yield Job("completion", "ICEWS14", model, {"preset": "paper", "settings": settings})


JOBS = (*iter_evidence_jobs(), *iter_baseline_jobs(), *iter_paper_jobs())
