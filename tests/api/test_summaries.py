from datetime import date

import polars as pl
import pytest

import coldlink
from coldlink.api import summaries

FACTS = [
    ("Ada", "met", "Bo", date(2024, 1, 1)),
    ("Ada", "praised", "Bo", date(2024, 1, 2)),
    ("Bo", "praised", "Cy", date(2024, 1, 3)),
    ("Ada", "praised", "Bo", date(2024, 1, 8)),
]
CONCEPTS = {"Ada": ["Media", "Government"], "Bo": ["Media"]}


@pytest.fixture(scope="module")
def predictor():
    return coldlink.api.open_source(coldlink.read(FACTS, CONCEPTS))


def test_summarize_predictor_returns_counts_and_labels_by_frequency(predictor):
    summary = summaries.summarize_predictor(predictor)

    assert summary.pop("abilities")["explains"] is True
    assert summary == {
        "model": "evidence",
        "facts": 4,
        "entities": 3,
        "relations": 2,
        "start": date(2024, 1, 1),
        "now": date(2024, 1, 8),
        "calendar": True,
        "time_scale": None,
        "has_titles": False,
        "relation_names": ["praised", "met"],
        "relation_groups": [],
        "side_types": None,
        "concept_names": ["Media", "Government"],
    }


def test_summarize_predictor_limits_label_lists(predictor, monkeypatch):
    monkeypatch.setattr(summaries, "MAX_LISTED_LABELS", 1)

    summary = summaries.summarize_predictor(predictor)

    assert (summary["relation_names"], summary["concept_names"]) == (["praised"], ["Media"])


def test_summarize_entity_limits_latest_facts_but_counts_all(predictor):
    assert summaries.summarize_entity(predictor, "Ada", limit=1) == {
        "entity": "Ada",
        "facts": 3,
        "concepts": ["Government", "Media"],
        "latest_facts": [{"subject": "Ada", "relation": "praised", "object": "Bo", "time": "2024-01-08"}],
    }


def test_summarize_evidence_adds_signed_offset_and_distance(predictor):
    reasons = summaries.summarize_evidence(predictor, subject="Ada", time="2024-01-05", among=["Bo"])

    offsets = {
        (fact["time"], fact["offset"], fact["distance"]) for reason in reasons for fact in reason["facts"]
    }

    assert offsets >= {("2024-01-02", -3, "3 days"), ("2024-01-08", 3, "3 days")}


def test_summarize_evidence_marks_additional_facts_as_not_stored(predictor):
    additional_facts = [("Ada", "praised", "Bo", "2024-01-07"), FACTS[3]]

    reasons = summaries.summarize_evidence(predictor, subject="Ada", facts=additional_facts, among=["Bo"])

    stored_by_time = {fact["time"]: fact["stored"] for reason in reasons for fact in reason["facts"]}
    assert (stored_by_time["2024-01-07"], stored_by_time["2024-01-08"]) == (False, True)


def test_summarize_time_counts_facts_at_or_after_time(predictor):
    counts = [summaries.summarize_time(predictor, f"2024-01-0{day}")["later_facts"] for day in (1, 3, 9)]

    assert counts == [4, 2, 0]


@pytest.fixture(scope="module")
def shop():
    orders = pl.DataFrame({"customer_id": [7, 8], "product_id": [7, 9], "time": [1, 2]})
    products = pl.DataFrame({"product_id": [7], "title": ["Kettle"]})
    return coldlink.fit(coldlink.read(orders, attributes=products), "popularity")


def test_summarize_search_adds_side(shop):
    assert set(summaries.summarize_search(shop, "", 10).select("entity", "entity_title", "side").rows()) == {
        ("customer:7", None, "subject"),
        ("product:7", "Kettle", "object"),
        ("8", None, "subject"),
        ("9", None, "object"),
    }
    assert summaries.summarize_search(shop, "nobody", 10).is_empty()


def test_get_entity_titles_omits_unknown_and_untitled_entities(shop):
    titles = summaries.get_entity_titles(shop, ["product:0", "customer:7", "product:7", 9])

    assert titles == {"product:7": "Kettle"}


def test_summarize_evidence_is_empty_without_answer(predictor):
    assert summaries.summarize_evidence(predictor, subject="Ada", among=["Bo"], new="pair") == []
