"""Backtests of graphs with explicit types."""

import polars as pl
import pytest

import coldlink


@pytest.fixture(scope="module")
def typed_ratings(ratings):
    """`ratings` under a header that implies no type. The items are books and films."""
    category = pl.when(pl.col("movieId") % 2 == 0).then(pl.lit("book")).otherwise(pl.lit("film"))
    return ratings.select("time", subject="userId", object="movieId", category=category)


def run_backtest(table, **read_options):
    graph = coldlink.read(table, **read_options)
    return coldlink.backtest(graph, 20, ["edgebank", "popularity"], new_links=True, baselines=False)


@pytest.mark.parametrize(("object_type", "side_name"), [("movie", "movie"), ("category", "book or film")])
def test_backtest_ranks_only_types_of_answer_side(ratings, typed_ratings, object_type, side_name):
    expected = run_backtest(ratings).queries

    result = run_backtest(typed_ratings, subject_type="user", object_type=object_type)

    # EdgeBank ties all new pairs, so its ranks count the candidates.
    assert sorted(result.queries["rank"]) == sorted(expected["rank"])
    answers_user = result.queries["top_answer"].str.starts_with("user:")
    assert answers_user.to_list() == (result.queries["asked_for"] == "subject").to_list()
    assert not result.new_link_queries["top_answers"].explode().str.starts_with("user:").any()
    assert set(result.queries["direction"]) == {f"user → {side_name}", f"{side_name} → user"}
    assert "user entities" in result.headline


def test_backtest_ranks_type_that_occurs_on_both_sides(typed_ratings):
    follows = pl.DataFrame({"time": [0, 30], "subject": [0, 25], "object": [1, 2], "category": "user"})

    result = run_backtest(pl.concat([typed_ratings, follows]), subject_type="user", object_type="category")

    assert result.queries.filter(types="user → user")["rank"].is_finite().sum() == 4
    assert result.queries.filter(asked_for="subject")["top_answer"].str.starts_with("user:").all()
    assert set(result.queries["direction"]) == {"user → object", "object → user"}


def test_backtest_ranks_only_answer_side_of_untyped_graph_with_disjoint_sides(ratings):
    table = ratings.select("time", subject=pl.format("u{}", "userId"), object=pl.format("m{}", "movieId"))

    assert sorted(run_backtest(table).queries["rank"]) == sorted(run_backtest(ratings).queries["rank"])
