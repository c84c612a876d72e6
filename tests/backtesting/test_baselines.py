import polars as pl
import pytest

import coldlink
from coldlink.backtesting import baselines
from coldlink.backtesting.baselines import choose_baselines


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"subject": ["a", "a"], "relation": ["r", "s"], "object": ["b", "c"]}, []),
        ({"subject": ["a", "a"], "relation": ["r", "s"], "object": ["b", "b"]}, ["edgebank"]),
        ({"subject": ["a", "a"], "object": ["b", "b"]}, ["edgebank", "item-knn", "als"]),
        ({"userId": [1, 1], "relation": ["r", "s"], "movieId": [1, 2]}, ["item-knn", "als"]),
    ],
)
def test_choose_baselines_follows_graph_structure(columns, expected):
    assert choose_baselines(coldlink.read(pl.DataFrame(columns | {"time": [1, 2]}))) == expected


def test_large_graph_gets_no_collaborative_baselines(ratings, monkeypatch):
    monkeypatch.setattr(baselines, "MAX_COLLABORATIVE_FACTS", len(ratings) - 1)

    assert choose_baselines(coldlink.read(ratings)) == []


def test_many_live_horizons_omit_collaborative_baselines_with_a_warning(ratings, caplog):
    assert choose_baselines(coldlink.read(ratings), live_horizon_count=2_001) == []
    assert "item-knn and als are omitted" in caplog.text


def test_backtest_chooses_baselines_from_training_facts(ratings):
    repeated_rating = ratings.head(1).with_columns(time=pl.lit(44, pl.Int64))

    result = coldlink.backtest(pl.concat([ratings, repeated_rating]), 42, [])

    assert list(result.models) == ["recurrency", "popularity", "trending", "item-knn", "als"]
