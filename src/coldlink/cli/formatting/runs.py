"""The layout of the tables of runs that `benchmark`, `backtest`, `evaluate` and `results` print."""

lazy import polars as pl

from coldlink.cli.options import BenchmarkFormat
from coldlink.cli.output import print_frame, print_lines
lazy from coldlink.benchmarking.tables import format_latex_table, format_markdown_table

HITS_COLUMNS = frozendict({"Hits@1": "hits_at_1", "Hits@3": "hits_at_3", "Hits@10": "hits_at_10"})

# By main metric: its heading, and the other metrics that are printed with it.
_LAYOUTS = frozendict(mrr=("MRR", HITS_COLUMNS), ndcg_at_10=("nDCG@10", {"Recall@10": "recall_at_10"}))
# The columns that move to the title if all rows have the same value.
_TITLE_TEMPLATES = frozendict(
    dataset="{}",
    protocol="{} protocol",
    since="since {}",
    part="{} set",
    inputs="inputs: {}",
    seeds="seeds: {}",
)
_KEY_COLUMNS = ("model", "preset", "filter", "subjects", "shots", "queries")


def print_run_table(table: pl.DataFrame, output_format: BenchmarkFormat) -> None:
    """Print a table of `coldlink.results`: every column in CSV and JSON, and else the main ones."""
    if output_format == "csv" or output_format == "json":
        print_frame(table, output_format)
        return
    for index, metric in enumerate(name for name in _LAYOUTS if name in table.columns):
        if index:
            print()
        _print_metric_rows(table.drop_nulls(metric), metric, output_format)


def format_intervals(table: pl.DataFrame, metric: str, separator: str) -> pl.Series:
    """Return each row's interval of `metric` as text, which is empty where the interval is null."""
    bounds = table.select(f"{metric}_low", f"{metric}_high").rows()
    return pl.Series(["" if low is None else f"{low:.3f}{separator}{high:.3f}" for low, high in bounds])


def _print_metric_rows(table: pl.DataFrame, metric: str, output_format: BenchmarkFormat) -> None:
    filled_columns = {column.name for column in table if column.count()}
    if "since" in filled_columns and not table["since"].has_nulls():
        filled_columns -= {"shots", "part"}  # They are the same in every backtest.
    title_columns = [name for name in _TITLE_TEMPLATES if name in filled_columns]
    constant_columns = [name for name in title_columns if table[name].n_unique() == 1]
    title = "; ".join(_TITLE_TEMPLATES[name].format(table[name][0]) for name in constant_columns)
    key_columns = [name for name in (*title_columns, *_KEY_COLUMNS) if name in filled_columns]
    metrics = table.select(*key_columns, **_build_metric_columns(table, metric)).drop(constant_columns)
    if output_format == "table":
        print_frame(metrics, "table", title)
    elif output_format == "markdown":
        print_lines(format_markdown_table(metrics, title))
    else:
        print_lines(format_latex_table(metrics, title))


def _build_metric_columns(table: pl.DataFrame, metric: str) -> dict[str, str | pl.Expr | pl.Series]:
    """Return the metric columns by heading, starting with `metric`."""
    heading, other_metrics = _LAYOUTS[metric]
    columns: dict[str, str | pl.Expr | pl.Series] = {
        heading: metric,
        "95% interval": format_intervals(table, metric, "-"),
    }
    if f"{metric}_gain" in table.columns:
        columns["gain"] = f"{metric}_gain"
        columns["its interval"] = format_intervals(table, f"{metric}_gain", " to ")
    columns.update(other_metrics)
    columns["fit (s)"] = pl.col("fit_seconds").round().cast(pl.Int64)
    return columns
