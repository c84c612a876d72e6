"""Resolving the names of a call."""

import polars as pl
import pytest

import coldlink
from coldlink.io.folding import fold_labels, fold_name
from coldlink.utils.logging import capture_warnings

FACTS = [
    ("Recep Tayyip Erdoğan", "Consult", "Vladimir Putin", 1),
    ("Vladimir Putin", "Consult", "Uganda", 2),
    ("Police (Uganda)", "Consult", "Uganda", 3),
    ("ACME", "Consult", "Acme", 3),
    ("Depot 12", "Consult", "Uganda", 3),
]


@pytest.fixture(scope="module")
def model():
    return coldlink.fit(coldlink.read(FACTS, {"Vladimir Putin": "Russian Federation"}), "recurrency")


def describe_newcomer(partner):
    return {"subject": "Ada", "facts": [("Ada", "Consult", partner, 3)]}


def test_fold_labels_agrees_with_fold_name_on_long_columns():
    names = ["Erdoğan", "İSTANBUL", "Łódź", "Straße", "ΟΔΌΣ", "हिन्दी", "Plain", ""]

    assert [fold_name(name) for name in names] == [
        "erdogan",
        "istanbul",
        "lodz",
        "strasse",
        "οδοσ",
        "हिन्दी",
        "plain",
        "",
    ]
    assert fold_labels(pl.Series([*names, None] * 30)).to_list() == [*map(fold_name, names), None] * 30


@pytest.mark.parametrize(
    ("build_arguments", "variant", "name"),
    [
        (describe_newcomer, "uganda", "Uganda"),
        (lambda name: {"subject": name}, "recep tayyip erdogan", "Recep Tayyip Erdoğan"),
        (lambda name: {"object": ["ACME", name]}, "UGANDA", "Uganda"),
        (lambda name: {"subject": "ACME", "among": name}, "uganda", "Uganda"),
        (lambda name: {"subject": "ACME", "having": name}, "russian federation", "Russian Federation"),
        (
            lambda name: {"subject": "ACME", "concepts": {name: "State"}, "having": "State"},
            "uganda",
            "Uganda",
        ),
    ],
)
def test_predict_reads_case_and_accent_variant_as_known_name(model, build_arguments, variant, name, caplog):
    assert model.predict(**build_arguments(variant)).equals(model.predict(**build_arguments(name)))
    assert f"{variant!r} is read as {name!r}" in caplog.text


def test_predict_does_not_choose_between_two_variants(model, caplog):
    assert not model.predict(subject="acme")["query_known"].any()
    assert "Did you mean 'ACME', 'Acme'?" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "field", "value", "suggestion"),
    [
        ({"subject": "Erdogan"}, "subject", "Erdogan", "Recep Tayyip Erdoğan"),
        ({"queries": [("Putin", None, None, None)]}, "queries", "Putin", "Vladimir Putin"),
        ({"subject": "ACME", "among": "Putin"}, "among", "Putin", "Vladimir Putin"),
        (describe_newcomer("Ugnada"), "facts", "Ugnada", "Uganda"),
        ({"subject": "Ada", "concepts": {"Ada": "Russia"}}, "concepts", "Russia", "Russian Federation"),
    ],
)
def test_unknown_name_is_warning_by_default_and_error_with_strict(model, arguments, field, value, suggestion):
    with capture_warnings() as warnings:
        model.predict(**arguments)
    with pytest.raises(coldlink.ColdlinkError, match="Did you mean") as error:
        model.predict(**arguments, strict=True)

    assert warnings.details == [
        {"field": field, "value": value, "replacement": None, "suggestions": [suggestion]}
    ]
    assert (error.value.parameter, error.value.value, error.value.suggestions) == (field, value, [suggestion])


def test_likely_misspelling_in_facts_is_no_answer_unless_it_is_described(model):
    def list_answers(partner, **arguments):
        return model.predict(**describe_newcomer(partner), **arguments)["entity"].to_list()

    assert "Ugnada" not in list_answers("Ugnada")
    assert list_answers("Ugnada", concepts={"Ugnada": "Band"})[0] == "Ugnada"
    assert list_answers("Ugnada", among="Ugnada") == ["Ugnada"]
    assert list_answers("Depot 13", strict=True)[0] == "Depot 13"


def test_query_known_needs_a_fact_or_a_concept(model):
    answers = model.predict(subject=["Uganda", "Ada", "Bo"], concepts={"Bo": "Band"}, top=1)

    assert answers["query_known"].to_list() == [True, False, True]


def test_score_resolves_both_ends_unless_strict(model):
    pairs = [("vladimir putin", "Consult", "uganda", 2)]

    assert model.score(pairs).select("subject", "object", "known").rows() == [
        ("Vladimir Putin", "Uganda", True)
    ]
    with pytest.raises(coldlink.ColdlinkError, match=r"no entity 'uganda'\. Did you mean 'Uganda'"):
        model.score([("ACME", "Consult", "uganda", 2)], strict=True)


def test_search_ignores_case_and_accents(model):
    assert model.search("ERDOGAN")["entity"].to_list() == ["Recep Tayyip Erdoğan"]
    assert model.search("ugánda")["entity"].to_list() == ["Uganda", "Police (Uganda)"]


def test_titles_are_searched_suggested_and_scored(caplog):
    orders = pl.DataFrame({"customer_id": [1, 2], "product_id": [7, 9], "time": [1, 2]})
    products = pl.DataFrame(
        {"product_id": [7, 9], "title": ["Café Table", "Kettle"], "color": ["Red", "Blue"]}
    )
    model = coldlink.fit(coldlink.read(orders, attributes=products), "popularity")

    assert model.search("table cafe").rows() == [(7, "Café Table", 1)]
    assert model.score([(1, None, 9, 3)]).select("subject_title", "object_title").rows() == [(None, "Kettle")]
    assert model.predict(subject=1, having="blue")["entity"].to_list() == [9]
    model.predict(object="kettle")
    assert "Did you mean '9'?" in caplog.text
