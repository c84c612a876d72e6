from datetime import date, timedelta

import polars as pl
import pytest

import coldlink
from coldlink.api import Predictor

CUTOFF = "2024-02-20"
MEMBERS = ["Consult", "Praise"]


@pytest.fixture(scope="module")
def graph(facts):
    return coldlink.read(facts, relation_groups={"contact": MEMBERS})


@pytest.fixture(scope="module")
def group_result(graph, stub_model):
    models = ["recurrency", stub_model]
    return coldlink.backtest(graph, CUTOFF, models, "7d", relation="contact", baselines=False)


def test_backtest_ranks_each_fact_of_a_group_as_predict_does(facts, group_result):
    test_facts = facts.filter(pl.col("time") >= CUTOFF, pl.col("relation").is_in(MEMBERS))
    queries = group_result.queries.filter(model="recurrency", asked_for="object")
    predictor = Predictor(group_result.split.graph, group_result.models["recurrency"])

    assert sorted(queries.select(facts.columns).rows()) == sorted(test_facts.rows())
    assert "queries for 'contact'" in group_result.protocol
    query_rows = [(subject, "contact", None, time) for subject, time in queries["subject", "time"].rows()]
    expected = predictor.predict(query_rows, past_only=True, top=1)
    assert queries["top_answer"].to_list() == expected["entity"].to_list()
    assert queries["top_score"].to_list() == pytest.approx(expected["score"].to_list())


def test_backtest_filters_the_answers_of_other_members():
    facts = [
        ("Ada", relation, name, time) for time in range(4) for relation, name in zip("ab", "BC", strict=True)
    ]
    facts += [("Ada", "c", "D", time) for time in range(4)]

    result = coldlink.backtest(facts, 3, "recurrency", relation=["a", "b"], baselines=False)

    assert result.queries.filter(asked_for="object")["object", "rank"].rows() == [("B", 1), ("C", 1)]


def test_windows_of_a_group_count_only_its_members(facts, group_result):
    windows = group_result.windows.filter(relation="contact", asked_for="object")
    member_facts = facts.filter(pl.col("relation").is_in(MEMBERS)).rows()
    times_by_pair = {}
    for subject, _, object, time in member_facts:
        times_by_pair.setdefault((subject, object), []).append(date.fromisoformat(time))

    expected = [
        any(
            timedelta(0) <= time - date.fromisoformat(start_time) < timedelta(7)
            for time in times_by_pair.get((query_entity, entity), ())
        )
        for query_entity, entity, start_time in windows["asker", "entity", "time"].rows()
    ]

    assert any(expected)
    assert windows["happened"].to_list() == expected
    assert set(group_result.link_calibration["question"]) == {"contact", "any relation"}


def test_backtest_of_a_group_has_its_own_run_record(graph, tmp_path):
    for relation in (None, "contact", "contact"):
        coldlink.backtest(graph, CUTOFF, "popularity", relation=relation, baselines=False, records=tmp_path)

    assert set(coldlink.results(tmp_path)["preset"]) == {"default", "default relation=contact"}


@pytest.mark.parametrize(
    ("relation", "message"), [("late", "no fact before"), ("erly", "closest are 'early'")]
)
def test_backtest_rejects_a_relation_that_it_cannot_evaluate(relation, message):
    facts = [("Ada", "early", "Bo", 0), ("Ada", "early", "Bo", 1), ("Ada", "late", "Bo", 2)]

    with pytest.raises(coldlink.ColdlinkError, match=message):
        coldlink.backtest(facts, 2, "popularity", relation=relation)
