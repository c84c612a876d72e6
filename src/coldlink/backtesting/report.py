"""Rendering of a backtest as one self-contained HTML page, with no script. The page is `templates/`."""

from dataclasses import dataclass
from typing import NamedTuple

import jinja2
import polars as pl

from coldlink.backtesting import charts
from coldlink.backtesting.calibration import MAX_NEWCOMER_FACTS, get_probabilities_and_outcomes
from coldlink.backtesting.examples import Example
from coldlink.task.calibration import Reliability, compute_calibration_error, compute_reliability

_MIN_CASES_PER_BIN = 10  # The observed rate of a smaller bin is mostly noise.


@dataclass(frozen=True, eq=False, kw_only=True)
class ReportContent:
    """The variables of the template. Those named like a member of `Backtest` hold its value."""

    headline: str
    protocol: str
    model_names: list[str]
    cutoff: str
    window: str | None
    """The window length, such as `30 days`."""
    training_fact_count: int
    test_fact_count: int
    by_history: pl.DataFrame
    by_direction: pl.DataFrame
    by_type: pl.DataFrame
    comparisons: pl.DataFrame
    new_links: pl.DataFrame
    new_link_comparisons: pl.DataFrame
    by_relation: pl.DataFrame
    by_novelty: pl.DataFrame
    over_time: pl.DataFrame
    """With `time` as text."""
    calibration: pl.DataFrame
    link_calibration: pl.DataFrame
    top_answer_cases: pl.DataFrame
    link_cases: pl.DataFrame
    examples: list[Example]


class _ReliabilityCurve(NamedTuple):
    entity_group: str
    calibration_error: float
    bins: Reliability


def render_report(content: ReportContent) -> str:
    """Return the HTML of the page."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("coldlink.backtesting"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["format_as"] = format
    environment.globals.update(charts=charts, compute_reliability_curves=_compute_reliability_curves)
    return environment.get_template("report.html.jinja").render(
        **vars(content), max_newcomer_facts=MAX_NEWCOMER_FACTS, min_cases_per_bin=_MIN_CASES_PER_BIN
    )


def _compute_reliability_curves(cases: pl.DataFrame) -> list[_ReliabilityCurve]:
    """Return a curve for each group of query entities in one model's `cases`, without the small bins."""
    curves = []
    for (entity_group,), group_cases in cases.sort("askers").group_by("askers", maintain_order=True):
        probabilities, outcomes = get_probabilities_and_outcomes(group_cases)
        calibration_error = compute_calibration_error(probabilities, outcomes)
        bins = compute_reliability(probabilities, outcomes)
        curves.append(
            _ReliabilityCurve(entity_group, calibration_error, bins[bins.counts >= _MIN_CASES_PER_BIN])
        )
    return curves
