"""The layout of a backtest's metrics."""

lazy import polars as pl

from coldlink.cli.formatting.runs import HITS_COLUMNS, format_intervals
from coldlink.cli.output import print_frame, print_lines
lazy from coldlink.api.display import convert_result_time
lazy from coldlink.backtesting.results import Backtest

# A backtest summary starts with the group, the model and the number of queries.
_BACKTEST_KEY_COLUMN_COUNT = 3
_RELATION_COUNT = 5
_PERIOD_COUNT = 4


def print_backtest(result: Backtest) -> None:
    """Print the headline, the ranking metrics, the calibration tables and the protocol."""
    print_lines([], result.headline)
    if len(result.models) > 1:
        _print_comparisons(result.comparisons, "hits_at_10", "Hits@10")
    if len(result.new_links):
        _print_new_links(result)
    for (direction,), summary in result.by_direction.group_by("direction", maintain_order=True):
        print_ranking_metrics(summary.drop("direction"), f"{direction}, by the number of earlier facts")
    print_ranking_metrics(result.by_history, "Both directions, by the query entity's number of earlier facts")
    if len(result.by_type):
        print_ranking_metrics(result.by_type, "By the types of the query entity and of the answer")
    print_ranking_metrics(result.by_novelty, "Repeated and new links")
    print_ranking_metrics(result.by_relation(most=_RELATION_COUNT), "The most frequent query relations")
    over_time = result.over_time(periods=_PERIOD_COUNT)
    period_times = [convert_result_time(time, result.split.graph.axis) for time in over_time["time"]]
    print_ranking_metrics(over_time.with_columns(time=pl.Series(period_times)), "Over time")
    calibration_tables = {
        "Calibration of the top answer's probability": result.calibration,
        "Calibration of the link probability in the window": result.link_calibration,
    }
    for title, table in calibration_tables.items():
        if len(table):
            print()
            print_frame(table, "table", title)
    print_lines(["", result.protocol])


def print_ranking_metrics(table: pl.DataFrame, title: str) -> None:
    """Print a blank line and a backtest summary, such as `Backtest.by_history`."""
    metrics = table.select(
        *table.columns[:_BACKTEST_KEY_COLUMN_COUNT],
        pl.col("mrr").alias("MRR"),
        format_intervals(table, "mrr", "-").alias("95% interval"),
        **HITS_COLUMNS,
    )
    print()
    print_frame(metrics, "table", title)


def _print_new_links(result: Backtest) -> None:
    table = result.new_links
    metrics = table.select(
        *table.columns[:_BACKTEST_KEY_COLUMN_COUNT],
        pl.col("ndcg_at_10").alias("nDCG@10"),
        format_intervals(table, "ndcg_at_10", "-").alias("95% interval"),
        pl.col("recall_at_10").alias("Recall@10"),
        "coverage",
    )
    print()
    print_frame(metrics, "table", "New links of new subjects after 1, 3 or 10 objects, and of known subjects")
    if len(result.models) > 1:
        _print_comparisons(result.new_link_comparisons, "ndcg_at_10", "nDCG@10")


def _print_comparisons(table: pl.DataFrame, metric: str, heading: str) -> None:
    """Print a blank line and a table such as `Backtest.comparisons`, in which `metric` has `heading`."""
    columns = table.select(
        *table.columns[: table.get_column_index("model")],
        "entities",
        pl.col(metric).alias(heading),
        "baseline",
        pl.col(f"baseline_{metric}").alias(f"its {heading}"),
        format_intervals(table, "difference", " to ").alias("difference, 95%"),
        "conclusion",
    )
    print()
    print_frame(columns, "table", f"{table['model'][0]} against the best other model")
