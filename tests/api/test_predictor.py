import math

import pandas as pd
import polars as pl
import pytest

import coldlink
from coldlink import ColdlinkError
from coldlink.api import open_source

FACT_COLUMNS = ["subject", "relation", "object", "time"]


def test_predict_defaults_to_the_step_after_now(predictor, tmp_path):
    assert predictor.predict(subject="Kenya")["time"].unique().to_list() == ["2024-01-06"]

    predictor.now = "2024-01-02"
    predictor.save(tmp_path / "model.coldlink")

    assert coldlink.load(tmp_path / "model.coldlink").predict(subject="Kenya")["time"][0] == "2024-01-03"


def test_predict_returns_facts_in_the_direction_of_the_query(predictor):
    answers = predictor.predict(object="Kenya", relation="Praise", time="2024-01-05")

    assert answers.filter("known").select(FACT_COLUMNS).rows() == [("Togo", "Praise", "Kenya", "2024-01-05")]


def test_predict_without_a_relation_returns_the_most_likely_one(predictor):
    relations = dict(predictor.predict(subject="Ada Okoro").select("entity", "likeliest_relation").rows())

    assert (relations["Ghana"], relations["Kenya"]) == ("Make a visit", "Consult")


def test_predict_returns_integer_labels_as_integers():
    facts = pd.DataFrame({"subject": [1, 2, 10], "object": [2, 10, 1], "time": [1, 2, 3]})

    assert sorted(open_source(facts).predict(subject=1)["entity"]) == [2, 10]


def test_predict_and_score_accept_an_empty_table(predictor):
    empty_table = pl.DataFrame(schema=dict.fromkeys(FACT_COLUMNS, pl.String))

    assert predictor.predict(empty_table, explain=True, within="3d", past_only=True).is_empty()
    assert predictor.score(empty_table).is_empty()


def test_predict_has_no_candidates_before_the_first_fact(predictor):
    assert predictor.predict(subject="Kenya", time="2023-12-31", past_only=True, explain=True).is_empty()


@pytest.mark.parametrize(
    ("arguments", "message", "parameter"),
    [
        ({}, "either a subject or an object", "subject"),
        ({"subject": "Kenya", "object": "Togo"}, "either a subject or an object", "subject"),
        ({"subject": "Kenya", "queries": []}, "not both", "queries"),
        ({"subject": "Kenya", "time": "soon"}, "'soon'", "time"),
        ({"subject": "Kenya", "relation": "Sue"}, "no relation 'Sue'", "relation"),
        ({"subject": "Kenya", "top": 0}, "top must be an integer of at least 1, not 0", "top"),
        ({"subject": "Kenya", "new": True}, "new must be 'relation' or 'pair', not True", "new"),
        ({"subject": "Kenya", "having": "Pirate"}, "No entity has the concept 'Pirate'", "having"),
    ],
)
def test_predict_names_the_invalid_argument(predictor, arguments, message, parameter):
    with pytest.raises(ColdlinkError, match=message) as raised:
        predictor.predict(**arguments)

    assert raised.value.parameter == parameter


def test_score_accepts_pairs_of_unknown_entities(predictor):
    pairs = [("Peru", "Consult", "Chile", "2024-01-03"), ("Mali", "Consult", "Cuba", "2024-01-03")]
    # The pretrained weights' score for two entities with no facts, concepts or shared name tokens.
    expected_score = -6.06884

    scores = predictor.score(pairs)

    assert scores.select(FACT_COLUMNS).rows() == pairs
    assert scores.select("query", "known").rows() == [(0, False), (1, False)]
    assert scores["score"].to_list() == pytest.approx([expected_score] * 2, abs=1e-3)
    assert scores["probability"].to_list() == pytest.approx([math.exp(expected_score)] * 2, rel=1e-3)


def test_add_applies_aliases_to_existing_facts_new_facts_and_later_queries(predictor):
    predictor.add([("Togo", "Praise", "Peru", "2024-01-06")], aliases={"Togo": "Ghana"})

    assert predictor.facts_of("Ghana", limit=2).rows() == [
        ("Ghana", "Praise", "Peru", "2024-01-06"),
        ("Ghana", "Praise", "Kenya", "2024-01-05"),
    ]
    assert predictor.predict(subject="Togo")["subject"].unique().to_list() == ["Ghana"]


def test_add_keeps_the_graph_if_a_table_is_invalid(predictor):
    original_graph = predictor.graph

    with pytest.raises(ColdlinkError, match="'soon'"):
        predictor.add([("Togo", "Praise", "Peru", "soon")], aliases={"Togo": "Ghana"})

    assert predictor.graph is original_graph


@pytest.mark.parametrize("method_name", ["add", "remove", "newcomers"])
def test_methods_reject_an_unknown_option(predictor, method_name):
    with pytest.raises(ColdlinkError, match="has no option 'colour'"):
        getattr(predictor, method_name)(colour="red")


@pytest.mark.parametrize("method_name", ["search", "facts_of", "newcomers"])
@pytest.mark.parametrize("limit", [0, 1.5, True])
def test_methods_reject_a_limit_that_is_not_a_positive_integer(predictor, method_name, limit):
    arguments = [] if method_name == "newcomers" else ["Kenya"]

    with pytest.raises(ColdlinkError, match=f"limit must be an integer of at least 1, not {limit}"):
        getattr(predictor, method_name)(*arguments, limit=limit)
