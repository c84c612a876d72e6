"""Metamorphic tests: a change of the input that carries no information costs under 10% of accuracy."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from coldlink.api import open_source
from coldlink.graph import DAY

SUPPORT_SIZE = 3


@pytest.fixture(scope="module")
def newcomer_facts(log, log_cutoff):
    """The facts of the users that are first seen after the cutoff, with their position for each user."""
    facts = log.decode_facts(log.facts.get_visible())
    facts = facts.filter(
        pl.col("time").min().over("subject") >= log_cutoff, pl.len().over("subject") > SUPPORT_SIZE
    )
    # Each user starts at the cutoff, so that no other fact is missing.
    time = pl.col("time") - pl.col("time").min().over("subject") + log_cutoff
    return facts.with_columns(time=time, position=pl.int_range(pl.len()).over("subject"))


@pytest.fixture(scope="module", params=["fitted", "pretrained"])
def compute_ndcg(request, log, log_predictor, newcomer_facts):
    """A function that returns the mean nDCG@10 of the newcomers, given their first facts."""
    predictor = log_predictor if request.param == "fitted" else open_source(log_predictor.graph)
    concepts = dict(log.decode_concepts().select("entity", "concept").rows())
    discounts = 1 / np.log2(np.arange(10) + 2)

    def compute_ndcg(name="u99999", delay_days=0, has_concept=True):
        values = []
        for (user,), facts in newcomer_facts.group_by("subject"):
            time = pl.from_epoch((pl.col("time") + delay_days * DAY).cast(pl.Int64))
            support = facts.head(SUPPORT_SIZE).select(
                pl.lit(name).alias("subject"), "relation", "object", time
            )
            answers = predictor.predict(
                subject=name,
                time=support["time"].max() + timedelta(seconds=1),
                facts=support,
                concepts={name: [concepts[user]]} if has_concept else None,
                new="pair",
            )
            relevant = facts["object"][SUPPORT_SIZE:].to_list()
            values.append(
                discounts @ answers["entity"].is_in(relevant).to_numpy() / discounts[: len(relevant)].sum()
            )
        return np.mean(values)

    compute_ndcg.baseline = compute_ndcg()
    assert compute_ndcg.baseline > 0.05  # A random list scores about 0.02.
    return compute_ndcg


@pytest.mark.parametrize(
    "change",
    [
        {"name": "a new user from elsewhere"},
        {"delay_days": 60},
        {"delay_days": 3_000},
        {"has_concept": False},
    ],
    ids=str,
)
def test_accuracy_survives_uninformative_change(change, compute_ndcg):
    assert compute_ndcg(**change) > 0.9 * compute_ndcg.baseline


@pytest.mark.parametrize("has_late_fact", [False, True])
def test_link_probability_does_not_count_time_without_data_as_inactivity(has_late_fact, predictor, hub):
    answer = predictor.predict(subject=hub, within="30d", top=1)
    late_time = answer["time"][0] + timedelta(days=300)
    facts = (
        [("Zia Newman", "Consult", "Abe Newman", late_time - timedelta(days=1))] if has_late_fact else None
    )

    late_answer = predictor.predict(
        subject=hub, within="30d", time=late_time, facts=facts, among=answer["entity"]
    )

    assert answer["link_probability"][0] > 0.3
    assert late_answer["link_probability"][0] == pytest.approx(answer["link_probability"][0], rel=0.2)
