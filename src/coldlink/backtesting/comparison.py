"""Paired comparisons of the model under test with the best other model, and the headline that states one."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from coldlink.backtesting.calibration import MAX_NEWCOMER_FACTS
from coldlink.recording.results import summarize_difference
from coldlink.task import metrics

MIN_QUERY_ENTITIES = 30
"""A bootstrap interval over fewer query entities is too unreliable for a conclusion."""

POOLED_DIRECTION = "both"

HISTORY_FILTERS = frozendict(
    {
        "1-3": pl.col("earlier_facts").is_between(1, MAX_NEWCOMER_FACTS),
        "0-3": pl.col("earlier_facts") <= MAX_NEWCOMER_FACTS,
        "all": pl.lit(True),
    }
)
"""The groups of query entities that are compared, in the headline's order of preference."""

_HISTORY_PHRASES = frozendict(
    {
        "1-3": f"with 1 to {MAX_NEWCOMER_FACTS} earlier facts",
        "0-3": f"with at most {MAX_NEWCOMER_FACTS} earlier facts",
        "all": "with any number of earlier facts",
    }
)
_CONCLUSION_TEMPLATES = frozendict(
    {
        "better": "{model} is better than {baseline}.",
        "no better": "{model} is no better than {baseline}: the interval includes zero.",
        "worse": "{model} is worse than {baseline}.",
        "too few entities": f"The sample is too small to tell: it has under {MIN_QUERY_ENTITIES} entities.",
    }
)


def compare_models(rows: pl.DataFrame, metric: str) -> dict[str, Any]:
    """Compare the first model of `rows` with the other model that has the highest mean of `metric`.

    Args:
        rows: The columns `model`, `entity_index` and `metric`. Each model has the same queries, in order.
        metric: The name of a column with a value for each query.

    Returns:
        The counts, the first model's mean, the baseline's, their paired `difference`, and a `conclusion`.
        With a single model, the values about the baseline are None.
    """
    model_rows, *other_rows = rows.partition_by("model", maintain_order=True)
    entity_indices = model_rows["entity_index"].to_numpy()
    entity_count = model_rows["entity_index"].n_unique()
    values = model_rows[metric].to_numpy()
    summary = metrics.summarize_metrics({metric: values}, entity_indices)
    baseline_name = baseline_mean = None
    if other_rows:
        baseline_rows = max(other_rows, key=lambda table: table[metric].to_numpy().mean())
        baseline_values = baseline_rows[metric].to_numpy()
        baseline_name, baseline_mean = baseline_rows["model"][0], float(baseline_values.mean())
        summary |= summarize_difference("difference", values, baseline_values, entity_indices)
    low, high = summary.get("difference_low"), summary.get("difference_high")
    return {
        "model": model_rows["model"][0],
        "entities": entity_count,
        "queries": len(model_rows),
        **{name: summary[name] for name in (metric, f"{metric}_low", f"{metric}_high")},
        "baseline": baseline_name,
        f"baseline_{metric}": baseline_mean,
        "difference": summary.get("difference"),
        "difference_low": low,
        "difference_high": high,
        "conclusion": _choose_conclusion(entity_count, low, high),
    }


def select_headline_row(comparisons: pl.DataFrame) -> dict[str, Any]:
    """Return the row of `Backtest.comparisons` that the headline states. Only counts decide, never results.

    It has the first direction. Entities with no fact are included if those with 1 to 3 are too few.
    """
    direction_rows = comparisons.filter(direction=comparisons["direction"][0]).to_dicts()
    rows = {row["history"]: row for row in direction_rows}
    if "0-3" not in rows:
        return rows["all"]
    if "1-3" in rows and rows["1-3"]["entities"] >= MIN_QUERY_ENTITIES:
        return rows["1-3"]
    return rows["0-3"]


def format_headline(row: Mapping[str, Any], query_type: str | None, answer_type: str | None) -> str:
    """State a row of `Backtest.comparisons`. The types are None if it pools both directions."""
    entities = "entity" if row["entities"] == 1 else "entities"
    if query_type is not None:
        entities = f"{query_type} {entities}"
    queries = "query" if row["queries"] == 1 else "queries"
    headline = (
        f"For {row['entities']:,} {entities} {_HISTORY_PHRASES[row['history']]} "
        f"({row['queries']:,} {queries}), the right {answer_type or 'partner'} was in the top 10 in "
        f"{row['hits_at_10']:.0%} of cases "
        f"(95% interval {row['hits_at_10_low']:.0%} to {row['hits_at_10_high']:.0%})"
    )
    if row["baseline"] is not None:
        headline += (
            f", against {row['baseline_hits_at_10']:.0%} for {row['baseline']}, the best other model: "
            f"a difference of {100 * row['difference']:+.1f} points "
            f"({100 * row['difference_low']:+.1f} to {100 * row['difference_high']:+.1f})"
        )
    if row["conclusion"] is None:
        return f"{headline}."
    conclusion = _CONCLUSION_TEMPLATES[row["conclusion"]].format(
        model=f"The {row['model']} model", baseline=row["baseline"]
    )
    return f"{headline}. {conclusion}"


def _choose_conclusion(entity_count: int, low: float | None, high: float | None) -> str | None:
    """Return what the interval of a difference shows, or None if there is no baseline."""
    if entity_count < MIN_QUERY_ENTITIES:
        return "too few entities"
    if low is None or high is None:
        return None
    if low > 0:
        return "better"
    return "worse" if high < 0 else "no better"
