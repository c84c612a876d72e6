import polars as pl
import pytest

import coldlink

FACTS = [
    ("Kenya", "Consult", "Uganda", "2024-03-01"),
    ("Rwanda", "Consult", "Uganda", "2024-03-02"),
    ("Olga", "Visit", "Kenya", "2024-03-03"),
    ("Zed", "Visit", "Kenya", "2024-03-04"),
    ("Ada", "Visit", "Rwanda", "2024-03-08"),
    ("Uganda", "Consult", "Zed", "2024-03-09"),
    ("Olga", "Visit", "Kenya", "2024-03-10"),
]


@pytest.fixture
def predictor():
    facts = pl.DataFrame(FACTS, ["subject", "relation", "object", "time"], orient="row")
    concepts = pl.DataFrame({"entity": ["Zed", "Zed"], "concept": ["Media", "Business"]})
    return coldlink.fit(coldlink.read(facts, concepts), model="recurrency")


def test_newcomers_lists_the_last_week_by_decreasing_fact_count(predictor):
    profiles = predictor.newcomers(order="facts").unique("newcomer", maintain_order=True)
    assert profiles.select("newcomer", "first_seen", "facts", "concepts").rows() == [
        ("Zed", "2024-03-04", 2, ["Business", "Media"]),
        ("Ada", "2024-03-08", 1, []),
    ]
    assert [tuple(fact.values()) for fact in profiles["latest_facts"][0]] == [FACTS[3], FACTS[5]]


def test_newcomers_returns_the_links_of_predict_in_each_direction(predictor):
    links = coldlink.newcomers(predictor, top=2).filter(newcomer="Zed")
    for asked_for, query_end in (("object", "subject"), ("subject", "object")):
        expected = predictor.predict(**{query_end: "Zed"}, top=2).drop("query")
        assert links.filter(asked_for=asked_for).select(expected.columns).equals(expected)
    assert links.filter(rank=1)["entity"].to_list() == ["Kenya", "Uganda"]


def test_newcomers_reports_the_count_and_the_start_of_the_data(predictor, caplog):
    predictor.newcomers(limit=1)
    assert "2 entities were first seen since 2024-03-04 (listing the 1 newest)" in caplog.text
    assert "The data starts at 2024-03-01" in caplog.text


def test_newcomers_window_depends_on_since_and_now(predictor):
    assert set(predictor.newcomers("2024-03-05")["newcomer"]) == {"Ada"}
    predictor.now = "2024-03-09"
    assert set(predictor.newcomers()["newcomer"]) == {"Ada", "Olga", "Zed"}


def list_names(links):
    return links["newcomer"].unique(maintain_order=True).to_list()


def test_newcomers_pages_cover_all_newest_first(predictor):
    pages = [list_names(predictor.newcomers("2024-03-01", limit=4, offset=offset)) for offset in (0, 4, 8)]
    assert pages == [["Ada", "Zed", "Olga", "Rwanda"], ["Kenya", "Uganda"], []]


def test_newcomers_filters_by_concept_and_first_seen_time(predictor):
    links = predictor.newcomers(having=["Media"])
    assert list_names(links) == ["Zed"]
    assert "Kenya" in links["entity"]
    assert list_names(predictor.newcomers("2024-03-03", until="2024-03-08")) == ["Zed", "Olga"]


@pytest.mark.parametrize(
    "options", [{"order": "oldest"}, {"offset": -1}, {"until": "2024-03-02"}, {"having": "Sport"}]
)
def test_newcomers_names_the_invalid_parameter(predictor, options):
    with pytest.raises(coldlink.ColdlinkError) as error:
        predictor.newcomers("2024-03-03", **options)
    assert [error.value.parameter] == list(options)


def test_newcomers_omits_directions_that_a_type_never_takes():
    facts = [(f"user {index}", "rates", f"film {index % 3}", index) for index in range(30)]
    graph = coldlink.read(facts, subject_type="user", object_type="film")
    assert set(coldlink.fit(graph, "popularity").newcomers()["asked_for"]) == {"object"}


def test_newcomers_includes_entities_of_added_facts(predictor):
    predictor.add([("Bea", "Visit", "Kenya", "2024-03-10")])
    assert "Bea" in predictor.newcomers()["newcomer"]


def test_newcomers_keeps_its_columns_when_empty(predictor):
    empty_table = predictor.newcomers("2024-03-09")
    assert empty_table.is_empty()
    assert empty_table.columns == predictor.newcomers().columns
