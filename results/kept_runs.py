"""The run records in `runs/` and the figures in `published.csv`, and their formatting as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from coldlink.recording.records import Run, load_runs
from coldlink.recording.results import SeedGroup, group_by_config
from coldlink.task.metrics import summarize_metrics

RESULTS_DIRECTORY = Path(__file__).parent
RUNS_DIRECTORY = RESULTS_DIRECTORY / "runs"
PROVENANCE_HEADER = ("seeds", "code")


@dataclass(frozen=True)
class KeptRuns:
    """The recorded and the published results."""

    groups: list[SeedGroup]
    published: pl.DataFrame

    @classmethod
    def load(cls) -> Self:
        return cls.from_runs(load_runs(RUNS_DIRECTORY))

    @classmethod
    def from_runs(cls, runs: Iterable[Run]) -> Self:
        published = pl.read_csv(RESULTS_DIRECTORY / "published.csv", schema_overrides={"shots": pl.String})
        return cls(group_by_config(runs), published)

    def find_group(self, *, names: bool = False, **config: Any) -> SeedGroup | None:
        """Return the runs that have the values of `config`, compared as text, or None if there is none.

        Raises:
            ValueError: Runs with different settings or data match, so some of them are outdated.
        """
        config = {"part": "test", "preset": "default"} | config
        groups = [
            group
            for group in self.groups
            if all(str(group.config.get(key)) == str(value) for key, value in config.items())
            and ("names" in group.config["inputs"]) == names
        ]
        if len(groups) > 1:
            raise ValueError(
                f"Runs with different settings or data match {config}: delete the outdated ones."
            )
        return groups[0] if groups else None

    def find_published_row(self, **columns: str) -> dict[str, Any]:
        """Return the row of `published.csv` that has the values of `columns`, or an empty dict."""
        return next(self.published.filter(**columns).iter_rows(named=True), {})


def compute_mean(group: SeedGroup | None, filter_name: str | None, metric: str) -> float | None:
    """Return the mean of `metric` over the queries and seeds of `group`, or None if it has no query."""
    if group is None or not len(group.query_entity_ids):
        return None
    return float(group.average_query_metrics(filter_name)[metric].mean())


def average_calibration(
    group: SeedGroup | None, column: str, askers: str, question: str | None = None
) -> float | None:
    """Return the mean over the seeds of a `column` of `Run.calibration`, or None if no run has that row."""
    values = [
        row[column]
        for run in (group.runs if group else ())
        for row in run.calibration
        if (row["askers"], row.get("question")) == (askers, question)
    ]
    return float(np.mean(values)) if values else None


def format_metric(value: float | None, sign: str = "", decimals: int = 3) -> str:
    """Return `value` without a leading zero. `sign` is that of a format specification."""
    return "" if value is None else f"{value:{sign}.{decimals}f}".replace("0.", ".")


def format_metrics(values: Iterable[float | None]) -> str:
    """Return `values` as one cell, which is empty if all are None."""
    texts = list(map(format_metric, values))
    return " / ".join(texts) if any(texts) else ""


def format_estimate(summary: dict[str, float], name: str, sign: str = "") -> str:
    """Return the mean `name` of a result of `summarize_metrics`, and its interval."""
    mean, low, high = (format_metric(summary[name + end], sign) for end in ("", "_low", "_high"))
    return f"{mean} ({low} to {high})"


def format_mean_with_interval(group: SeedGroup | None, filter_name: str | None, metric: str) -> str:
    """Return the mean of `metric` and its 95% interval, or nothing if `group` has no query."""
    if group is None or not len(group.query_entity_ids):
        return ""
    values = group.average_query_metrics(filter_name)[metric]
    return format_estimate(summarize_metrics({metric: values}, group.query_entity_ids), metric)


def format_provenance(groups: Iterable[SeedGroup | None]) -> list[str]:
    """Return the cells of `PROVENANCE_HEADER`: the seed counts, and the commits or versions measured."""
    recorded_groups = [group for group in groups if group]
    seed_counts = sorted({len(group.runs) for group in recorded_groups})
    code_labels = sorted({label for group in recorded_groups for label in group.code_labels})
    return [" or ".join(map(str, seed_counts)), ", ".join(code_labels)]


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a Markdown table. It is not padded, so that a changed result changes only its own line."""
    if not rows:
        return "No run is recorded for this table.\n"
    separator = ["---"] * len(header)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, separator, *rows))
