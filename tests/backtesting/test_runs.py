import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import coldlink
from coldlink import ColdlinkError
from coldlink.models.baselines.popularity import Popularity
from coldlink.task.scores import Scores
from coldlink.utils.filesystem import compute_source_digest

CUTOFF = "2024-02-24"


@pytest.fixture
def seeded_model():
    class Seeded(Popularity):
        """Ranks at random by its seed. It lists the seed of each fit, and `interrupt_seed` stops one."""

        fitted_seeds = []  # noqa: RUF012
        interrupt_seed = None

        @classmethod
        def fit(cls, graph, settings, validation=None):
            if settings.seed == cls.interrupt_seed:
                raise KeyboardInterrupt
            cls.fitted_seeds.append(settings.seed)
            model = super().fit(graph, settings)
            object.__setattr__(model, "seed", settings.seed)
            return model

        def score(self, view, queries):
            entity_scores = np.random.default_rng(self.seed).random(len(view.entities))
            yield Scores.dense(view, np.tile(entity_scores, (len(queries), 1)))

    return Seeded


def test_backtest_averages_seeds_and_pairs_queries_with_baseline(facts, seeded_model):
    models = [seeded_model, "popularity"]

    result = coldlink.backtest(facts, CUTOFF, models, baselines=False, seed=1, seeds=2, against="popularity")

    second = coldlink.backtest(facts, CUTOFF, seeded_model, baselines=False, seed=2)
    seed_mrrs = [item.queries.filter(model="Seeded")["reciprocal_rank"].mean() for item in (result, second)]
    row, baseline_row = result.runs.to_dicts()
    assert seed_mrrs[0] != seed_mrrs[1]
    assert (row["seeds"], row["mrr"]) == (2, pytest.approx(np.mean(seed_mrrs)))
    assert row["mrr_gain"] == pytest.approx(row["mrr"] - baseline_row["mrr"])
    assert baseline_row["mrr_gain_low"] == baseline_row["mrr_gain_high"] == 0


def test_backtest_resumes_from_records_with_same_tables(facts, seeded_model, tmp_path):
    options = {"baselines": False, "new_links": True, "seeds": 2}
    seeded_model.interrupt_seed = 1
    with pytest.raises(KeyboardInterrupt):
        coldlink.backtest(facts, CUTOFF, seeded_model, records=tmp_path, **options)
    seeded_model.interrupt_seed = None

    resumed = coldlink.backtest(facts, CUTOFF, seeded_model, records=tmp_path, **options)

    assert seeded_model.fitted_seeds == [0, 1]
    expected = coldlink.backtest(facts, CUTOFF, seeded_model, **options)
    assert_frame_equal(resumed.queries, expected.queries)
    assert_frame_equal(resumed.new_link_queries, expected.new_link_queries)
    assert_frame_equal(coldlink.results(tmp_path), resumed.runs)
    assert resumed.models["Seeded"].seed == 0


def test_backtest_reuses_record_only_for_same_queries_and_inputs(facts, seeded_model, tmp_path):
    changed_facts = facts.head(len(facts) - 1)
    calls = [(facts, {}), (changed_facts, {}), (facts, {"names": False}), (facts, {"since": "2024-02-25"})]

    for source, options in [*calls, calls[0]]:
        arguments = {"since": CUTOFF, "models": seeded_model, "baselines": False} | options
        coldlink.backtest(source, records=tmp_path, **arguments)

    assert len(seeded_model.fitted_seeds) == len(list(tmp_path.iterdir())) == len(calls)


def test_backtest_repeats_run_whose_details_were_deleted(facts, tmp_path):
    expected = coldlink.backtest(facts, CUTOFF, "popularity", baselines=False, records=tmp_path)
    next(tmp_path.glob("*/details-queries.parquet")).unlink()

    actual = coldlink.backtest(facts, CUTOFF, "popularity", baselines=False, records=tmp_path)

    assert_frame_equal(actual.queries, expected.queries)


def test_backtest_records_new_links_calibration_and_code(facts, stub_model, tmp_path):
    result = coldlink.backtest(
        facts, CUTOFF, stub_model, within="3d", new_links=True, baselines=False, records=tmp_path
    )

    table = coldlink.results(tmp_path)

    top_answers = result.queries.drop_nulls("top_probability")
    expected_error = abs(0.5 - top_answers["top_is_right"].mean())
    assert table.filter(protocol="forecast")["calibration_error"].item() == pytest.approx(expected_error)
    known_cases = result.new_link_queries.filter(pl.col("history") == "known")
    known_row = table.filter(subjects="known").row(0, named=True)
    assert known_row["ndcg_at_10"] == pytest.approx(known_cases["ndcg_at_10"].mean())
    for path in tmp_path.glob("*/run.json"):
        assert json.loads(path.read_text())["fit"]["environment"]["source_digest"] == compute_source_digest()


@pytest.mark.parametrize(
    ("options", "message"), [({"against": "filt"}, "against must be one of"), ({"seeds": 0}, "seeds must be")]
)
def test_backtest_rejects_invalid_run_options_before_fitting(facts, seeded_model, options, message):
    with pytest.raises(ColdlinkError, match=message):
        coldlink.backtest(facts, CUTOFF, seeded_model, **options)

    assert seeded_model.fitted_seeds == []
