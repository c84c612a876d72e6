import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coldlink.api import open_source
from coldlink.datasets import synthetic
from coldlink.task.relations import MAX_SCORED_MEMBERS


@pytest.fixture(scope="module")
def facts():
    return synthetic.generate_tables(1_000).facts


@pytest.fixture(scope="module")
def predictor(facts):
    return open_source(facts)


@settings(max_examples=12)
@given(data=st.data())
def test_link_probability_grows_with_the_set_of_relations_and_is_equal_from_both_ends(facts, predictor, data):
    subject, _, object, time = facts.row(data.draw(st.integers(0, len(facts) - 1)))
    object = data.draw(st.sampled_from([object, facts["object"][0], "Nobody"]))
    time = data.draw(st.sampled_from([time, None]))
    relations = data.draw(st.permutations(facts["relation"].unique().sort().to_list()))
    nested_sets = [" or ".join(relations[:count]) for count in (1, 2, 9, len(relations))]
    pairs = [(subject, relation, object, time) for relation in (*nested_sets, None)]
    options = {"within": data.draw(st.sampled_from(["1d", "30d"])), "past_only": data.draw(st.booleans())}

    forward, backward = (
        predictor.score(pairs, ask=ask, **options)["link_probability"].to_numpy()
        for ask in ("object", "subject")
    )

    assert (np.diff(forward, prepend=0, append=1) >= 0).all()
    assert forward[-2] == forward[-1]
    np.testing.assert_allclose(backward, forward, rtol=1e-9)


def test_predict_gives_one_link_probability_from_both_ends(facts, predictor):
    subject, relation, *_ = facts.row(-1)
    answer = predictor.predict(subject=subject, relation=relation, within="30d").row(0, named=True)

    subjects = predictor.predict(object=answer["object"], relation=relation, within="30d", among=[subject])

    assert 0.01 < answer["link_probability"] == pytest.approx(subjects["link_probability"].item())


def test_large_group_costs_a_bounded_number_of_queries(facts, predictor, monkeypatch):
    relations = facts["relation"].unique().sort().to_list()[1:]
    subject = facts.filter(pl.col("relation").is_in(relations))["subject"][-1]
    score, query_counts = type(predictor.model).score, []

    def count_queries(model, view, queries):
        query_counts.append(len(queries))
        return score(model, view, queries)

    monkeypatch.setattr(type(predictor.model), "score", count_queries)
    predictor.predict(subject=subject, relation=relations)

    assert sum(query_counts) == MAX_SCORED_MEMBERS < len(relations)
