"""Executing the runs of a benchmark: recorded runs are reused, and evaluations share fits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from coldlink.benchmarking.configs import EvaluationConfig, ModelConfig
from coldlink.recording.records import Run, find_run
from coldlink.utils.distributed import Cluster, open_workers


class _RunKey(NamedTuple):
    model_index: int
    seed: int
    evaluation_index: int


@dataclass(frozen=True)
class _FitJob:
    """One fit and the evaluations that it serves. It has indices, as workers already have the configs."""

    model_index: int
    seed: int
    evaluation_indices: list[int]


@dataclass(frozen=True)
class RunGrid:
    """A run for each combination of model, seed and evaluation."""

    models: Sequence[ModelConfig]
    seed_count: int
    evaluations: Sequence[EvaluationConfig]

    def collect_runs(self, records_directory: Path | None, cluster: Cluster) -> list[Run]:
        """Return all runs, ordered by model, seed and evaluation.

        Runs that `records_directory` contains are loaded. The others are executed, and saved there as each
        fit finishes.
        """
        indices = product(range(len(self.models)), range(self.seed_count), range(len(self.evaluations)))
        keys = list(map(_RunKey._make, indices))
        runs = {key: run for key in keys if (run := find_run(self._build_run_config(key), records_directory))}
        jobs = self._group_by_fit(key for key in keys if key not in runs)
        with open_workers(cluster, RunGrid._run_job, self) as run_jobs:
            for job, job_runs in zip(jobs, run_jobs(jobs), strict=True):
                for evaluation_index, run in zip(job.evaluation_indices, job_runs, strict=True):
                    runs[_RunKey(job.model_index, job.seed, evaluation_index)] = run
                    if records_directory is not None:
                        run.save(records_directory)
        return [runs[key] for key in keys]

    def _build_run_config(self, key: _RunKey) -> dict[str, Any]:
        return self.models[key.model_index].build_run_config(self.evaluations[key.evaluation_index], key.seed)

    def _group_by_fit(self, keys: Iterable[_RunKey]) -> list[_FitJob]:
        evaluations_by_fit: dict[tuple[int, int, str], list[int]] = defaultdict(list)
        for model_index, seed, evaluation_index in keys:
            fit_config = self.models[model_index].resolve_fit_config(self.evaluations[evaluation_index], seed)
            # Keyed by `repr`, because a setting's value may be unhashable.
            evaluations_by_fit[model_index, seed, repr(fit_config)].append(evaluation_index)
        return [
            _FitJob(model_index, seed, evaluation_indices)
            for (model_index, seed, _), evaluation_indices in evaluations_by_fit.items()
        ]

    def _run_job(self, job: _FitJob) -> list[Run]:
        evaluations = [self.evaluations[index] for index in job.evaluation_indices]
        return self.models[job.model_index].fit_and_evaluate(evaluations, job.seed)
