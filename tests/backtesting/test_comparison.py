import numpy as np
import polars as pl
import pytest

import coldlink
from coldlink.backtesting.comparison import compare_models, format_headline
from coldlink.models.baselines.popularity import Popularity
from coldlink.task.scores import Scores


class ConstantModel(Popularity):
    """Gives every entity of both sides the same score."""

    def score(self, view, queries):
        yield Scores.dense(view, np.zeros((len(queries), len(view.entities))))


def build_rows(entity_indices, **hits_by_model):
    return pl.concat(
        pl.DataFrame({"model": model, "entity_index": entity_indices, "hits_at_10": hits.astype(float)})
        for model, hits in hits_by_model.items()
    )


@pytest.mark.parametrize(
    ("entity_count", "hit_count", "expected_text"),
    [
        (200, 110, "The tested model is better than strong."),
        (200, 101, "The tested model is no better than strong"),
        (200, 90, "The tested model is worse than strong."),
        (29, 200, "The sample is too small"),
    ],
)
def test_headline_states_conclusion_of_paired_interval(entity_count, hit_count, expected_text):
    indices = np.arange(200)
    rows = build_rows(
        indices % entity_count, tested=indices < hit_count, weak=indices < 5, strong=indices < 100
    )

    comparison = compare_models(rows, "hits_at_10")

    assert comparison["difference"] == pytest.approx((hit_count - 100) / 200)
    assert expected_text in format_headline(comparison | {"history": "all"}, None, None)


def test_two_sided_headline_covers_only_subjects(ratings):
    result = coldlink.backtest(ratings, 30, "popularity", baselines=False)
    queries = result.queries.filter(pl.col("earlier_facts") <= 3, asked_for="object")

    assert result.headline.startswith(
        f"For {queries['asker'].n_unique()} user entities with at most 3 earlier facts ({len(queries)} "
        f"queries), the right movie was in the top 10 in {(queries['rank'] <= 10).mean():.0%}"
    )
    assert set(result.comparisons["direction"]) == {"user → movie", "movie → user"}


def test_two_sided_backtest_ranks_only_the_answer_side(ratings):
    result = coldlink.backtest(ratings, 30, ConstantModel, baselines=False)
    queries = result.queries.filter(pl.col("rank").is_finite(), asked_for="object")

    for time, rank in queries.select("time", "rank").rows():
        assert rank == (ratings.filter(pl.col("time") < time)["movieId"].n_unique() + 1) / 2
    assert len(queries) > 50
