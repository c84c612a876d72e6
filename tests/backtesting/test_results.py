import numpy as np
import polars as pl
import pytest

import coldlink
from coldlink.cli.formatting.metrics import print_backtest


def test_ranking_summaries_partition_all_queries(result):
    reciprocal_ranks = result.queries.filter(model="recurrency")["reciprocal_rank"]
    by_history = result.by_history.filter(pl.col("history") != "all")

    for summary in (
        by_history,
        result.by_direction.filter(history="all"),
        result.by_novelty,
        result.by_relation(None),
        result.over_time(5),
    ):
        rows = summary.filter(model="recurrency")
        assert rows["queries"].sum() == len(reciprocal_ranks)
        assert (rows["mrr"] * rows["queries"]).sum() == pytest.approx(reciprocal_ranks.sum())
        assert ((rows["mrr_low"] <= rows["mrr"]) & (rows["mrr"] <= rows["mrr_high"])).all()


def test_over_time_labels_periods_with_first_day(result):
    assert result.over_time(2)["time"].unique(maintain_order=True).to_list() == ["2024-02-10", "2024-02-20"]


def test_headline_compares_newcomer_hits_with_best_baseline(result):
    newcomer_queries = result.queries.filter(pl.col("earlier_facts").is_between(1, 3))
    hits_at_10 = dict(newcomer_queries.group_by("model").agg((pl.col("rank") <= 10).mean()).rows())
    model_hits = hits_at_10.pop("StubModel")
    baseline_hits = max(hits_at_10.values())

    assert result.headline.startswith(f"For {newcomer_queries['asker'].n_unique()} entities with 1 to 3")
    assert f"top 10 in {model_hits:.0%} of cases" in result.headline
    assert f"against {baseline_hits:.0%}" in result.headline


def test_calibration_covers_only_models_with_probabilities(result):
    queries = result.queries.filter(pl.col("earlier_facts") > 3, model="StubModel")
    accuracy = np.mean([row["top_answer"] == row[row["asked_for"]] for row in queries.iter_rows(named=True)])

    row = result.calibration.row(by_predicate=pl.col("askers") == "others", named=True)

    assert set(result.calibration["model"]) == {"StubModel"}
    assert (row["calibration_error"], row["brier"]) == pytest.approx((abs(0.5 - accuracy), 0.25))


def test_link_calibration_compares_with_base_rate_per_rank(result):
    cases = result.windows.filter(pl.col("relation").is_null(), newcomer=True)
    base_rate = pl.col("happened").mean().over("rank")

    row = result.link_calibration.filter(askers="newcomers", question="any relation").row(0, named=True)

    assert row["calibration_error"] == pytest.approx(abs(cases["happened"].mean() - 0.1))
    assert row["base_rate_brier"] == pytest.approx(cases.select((base_rate * (1 - base_rate)).mean()).item())


def test_by_type_splits_directions_by_type_column(ratings, result, tmp_path, capsys):
    table = ratings.select("time", subject="userId", object="movieId").with_columns(
        category=pl.when(pl.col("object") < 10).then(pl.lit("book")).otherwise(pl.lit("film"))
    )
    graph = coldlink.read(table, subject_type="user", object_type="category")
    typed_result = coldlink.backtest(graph, 20, "popularity", baselines=False)

    typed_result.report(tmp_path / "report.html")
    print_backtest(typed_result)

    counts = table.filter(pl.col("time") >= 20)["category"].value_counts().rows()
    assert dict(typed_result.tables()["by_type"].select("types", "queries").rows()) == {
        types: count for name, count in counts for types in (f"user → {name}", f"{name} → user")
    }
    assert "user → book" in capsys.readouterr().out
    assert "Ranks, by entity type" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert result.by_type.is_empty()
