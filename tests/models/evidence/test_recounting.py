import polars as pl
from polars.testing import assert_frame_equal

from coldlink.api import open_source
from coldlink.datasets import synthetic


def test_anomalies_do_not_depend_on_mirrors_or_later_facts():
    facts, concepts = synthetic.generate_tables(2_000)
    time = facts["time"].sort()[1_500]
    past_facts = facts.filter(pl.col("time") <= time)
    mirrors = facts.filter(time=time).rename({"subject": "object", "object": "subject"}).select(facts.columns)
    key = ["subject", "relation", "object"]

    expected = open_source(past_facts, concepts).anomalies(time, None, min_facts=2)
    predictor = open_source(pl.concat([facts, mirrors]), concepts)
    predictor.now = time
    # A pair's row is its least expected fact, which may now be a mirror.
    actual = predictor.anomalies(limit=None, min_facts=2).join(expected, key, "semi").drop("rank").sort(key)

    assert len(actual) > 3
    assert_frame_equal(actual, expected.join(actual, key, "semi").drop("rank").sort(key))
