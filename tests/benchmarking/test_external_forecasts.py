import polars as pl
import pytest

import coldlink
from coldlink import ColdlinkError
from coldlink.datasets import synthetic

CUTOFF = 4
ORDERS = pl.DataFrame(
    [
        *[(1, 1, 1), (2, 1, 2), (2, 2, 2), (3, 3, 3)],
        *[(1, 2, 4), (1, 3, 4), (4, 4, 4)],  # User 1's query has two answers, and both 4s are new.
        (3, 4, 5),
    ],
    ["userId", "movieId", "time"],
    orient="row",
)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    directory = tmp_path_factory.mktemp("forecast")
    coldlink.write_queries(ORDERS, directory, since=CUTOFF)
    return {path.stem: pl.read_csv(path, separator="\t") for path in directory.iterdir()}


def test_write_queries_exports_each_distinct_forecast_query_once(tables):
    queries = tables["queries"]

    assert (len(tables["background"]), len(tables["later"])) == (4, 4)
    assert queries["query"].to_list() == list(range(7))
    assert (queries["subject"].is_null() != queries["object"].is_null()).all()
    assert queries["horizon"].to_list() == [4, 4, 4, 4, 4, 5, 5]


def test_evaluate_ranks_forecasts_with_filter_sides_and_misses(tables):
    # The first entity has no fact before time 4. Among movies, user:3 is on the wrong side.
    ordered_answers = ["movie:4", "user:3", "movie:1", "movie:3", "movie:2", "user:1"]
    rows = [(query, entity, rank) for query in range(7) for rank, entity in enumerate(ordered_answers)]

    table = coldlink.evaluate(ORDERS, pl.DataFrame(rows, ["query", "entity", "rank"], orient="row"), since=4)

    # Time 4: both movies and, twice, user 1 have rank 2; the two new entities are misses. Time 5: rank 1.
    assert table.select("protocol", "queries", "mrr").row(0) == ("forecast", 8, (4 * 0.5 + 2) / 8)


def test_evaluate_matches_backtest_of_same_model(tmp_path):
    facts = synthetic.generate_tables(400, days=12).facts
    coldlink.write_queries(facts, tmp_path, since="2024-01-10")
    model = coldlink.fit(tmp_path / "background.tsv", "recurrency")
    model.add(tmp_path / "later.tsv")

    predictions = model.predict(tmp_path / "queries.tsv", past_only=True, top=10_000)

    actual = coldlink.evaluate(facts, predictions.select("query", "entity", "score"), since="2024-01-10")
    expected = coldlink.backtest(facts, "2024-01-10", "recurrency", baselines=False).runs
    assert actual["mrr"].item() == pytest.approx(expected["mrr"].item())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": CUTOFF}, "Queries without a prediction: 6.*same since and until"),
        ({"since": CUTOFF, "part": "valid"}, "does not apply to a backtest"),
        ({"until": 5}, "need a cutoff"),
    ],
)
def test_evaluate_rejects_mismatched_forecast_options(options, message):
    with pytest.raises(ColdlinkError, match=message):
        coldlink.evaluate(ORDERS, pl.DataFrame({"query": [0], "entity": ["movie:1"], "rank": [1]}), **options)
