"""The calibration of a backtest's probabilities.

A *case* is a row with a predicted probability, `stated`, and a Boolean outcome, `observed`. It also has the
`model`, the answer's `rank`, and `askers`: whether the query entity is among the "newcomers" or the "others".
"""

import polars as pl

from coldlink.task import calibration
from coldlink.utils.arrays import Array

MAX_NEWCOMER_FACTS = 3
"""For the top answer's calibration, a newcomer is a query entity with at most this many earlier facts."""

_SUMMARY_SCHEMA = frozendict(
    cases=pl.Int64,
    stated=pl.Float64,
    observed=pl.Float64,
    calibration_error=pl.Float64,
    brier=pl.Float64,
    base_rate_brier=pl.Float64,
)


def select_top_answer_cases(queries: pl.DataFrame) -> pl.DataFrame:
    """Return a case for each row of `Backtest.queries` whose top answer has a probability."""
    return queries.drop_nulls("top_probability").select(
        "model",
        askers=_label_entity_group(pl.col("earlier_facts") <= MAX_NEWCOMER_FACTS),
        rank=1,
        stated="top_probability",
        observed="top_is_right",
    )


def select_link_cases(windows: pl.DataFrame, group_name: str | None = None) -> pl.DataFrame:
    """Return a case for each row of `Backtest.windows`. `question` names the kind of its query's relation."""
    is_any_relation = pl.col("relation").is_null()
    return windows.select(
        "model",
        askers=_label_entity_group(pl.col("newcomer")),
        rank="rank",
        question=pl.when(is_any_relation)
        .then(pl.lit("any relation"))
        .otherwise(pl.lit(group_name or "one relation")),
        stated="link_probability",
        observed="happened",
    )


def get_probabilities_and_outcomes(cases: pl.DataFrame) -> tuple[Array, Array]:
    return cases["stated"].to_numpy(), cases["observed"].to_numpy()


def summarize_calibration(cases: pl.DataFrame, group_columns: list[str]) -> pl.DataFrame:
    """Return a row for each group of `cases`: its size, means, calibration error and Brier scores."""
    rows = []
    for group_key, group in cases.sort(group_columns).group_by(group_columns, maintain_order=True):
        probabilities, outcomes = get_probabilities_and_outcomes(group)
        base_rates = calibration.compute_base_rates(outcomes, group["rank"].to_numpy())
        rows.append(
            (
                *group_key,
                len(group),
                probabilities.mean(),
                outcomes.mean(),
                calibration.compute_calibration_error(probabilities, outcomes),
                calibration.compute_brier_score(probabilities, outcomes),
                calibration.compute_brier_score(base_rates, outcomes),
            )
        )
    schema = {**dict.fromkeys(group_columns, pl.String), **_SUMMARY_SCHEMA}
    return pl.DataFrame(rows, schema, orient="row")


def _label_entity_group(is_newcomer: pl.Expr) -> pl.Expr:
    return pl.when(is_newcomer).then(pl.lit("newcomers")).otherwise(pl.lit("others"))
