"""The entities that `predict` ranks."""

import polars as pl
import pytest

import coldlink
from coldlink.models.baselines.popularity import Popularity

WATCHES = [(f"u{time % 12}", "watched", f"f{time % 11}", time) for time in range(80)]
FILMS = {f"f{index}" for index in range(11)}
CONCEPTS = {"f1": "Horror", "new film": "Horror", "u1": "Paris", "new user": "Paris"}


@pytest.fixture(params=[("subject", "object"), ("user", "movie")], ids=["untyped", "two-sided"])
def model(request):
    subject, object = request.param
    table = pl.DataFrame(WATCHES, [subject, "relation", object, "time"], orient="row")
    return coldlink.fit(coldlink.read(table, CONCEPTS), "popularity")


def list_answers(model, **arguments):
    return model.predict(**{"subject": "u0", "top": 50} | arguments)["entity"].to_list()


def test_predict_lists_unseen_entities_of_answer_side_only_on_request(model, caplog):
    assert set(list_answers(model)) == FILMS
    assert "no fact" not in caplog.text
    assert list_answers(model, candidates="unseen") == ["new film"]
    assert list_answers(model, candidates="all") == [*list_answers(model), "new film"]
    assert list_answers(model, subject=None, object="f0", candidates="unseen") == ["new user"]
    assert "lists them last" in caplog.text


def test_unseen_entities_include_described_ones_but_no_erased_or_created_query_entity(model):
    model.remove(entities="new film")
    concepts = {"Ann": "Horror", "Bob": "Horror", "sequel": "Horror"}

    assert (
        list_answers(model, subject=["Ann", "Bob"], concepts=concepts, candidates="unseen") == ["sequel"] * 2
    )


def test_past_only_lists_no_entity_that_only_a_later_fact_reveals(model):
    later_facts = {"subject": "u1", "relation": "watched", "object": ["late", "new film"], "time": 90}
    model.add(pl.DataFrame(later_facts | {"object_concepts": "Horror"}))

    assert list_answers(model, candidates="unseen") == []
    assert list_answers(model, candidates="unseen", time=85, past_only=True) == ["new film"]


@pytest.mark.parametrize("past_only", [False, True])
def test_among_ranks_entities_without_facts(model, past_only):
    assert list_answers(model, among=["zzz", "new film", "f3"], past_only=past_only) == [
        "f3",
        "new film",
        "zzz",
    ]


def test_predict_rejects_unknown_candidates(model):
    with pytest.raises(coldlink.ColdlinkError, match="candidates"):
        list_answers(model, candidates="new")


def test_predict_omits_existing_pairs_if_they_never_repeat(model, monkeypatch):
    monkeypatch.setattr(Popularity, "may_repeat_pairs", lambda _: False)
    watched = {film for user, _, film, _ in WATCHES if user == "u0"}

    assert set(list_answers(model)) == FILMS - watched
    assert set(list_answers(model, among=watched)) == watched
    assert "f0" in list_answers(model, time=0.5, past_only=True, among="f0")
    assert set(list_answers(model, time=12, past_only=True)) & FILMS == FILMS - {"f0"}


def test_model_receives_the_filters_of_the_call(model, monkeypatch):
    received, score = [], Popularity.score
    monkeypatch.setattr(
        Popularity,
        "score",
        lambda self, view, queries: received.append((view, queries)) or score(self, view, queries),
    )

    list_answers(model, among=["new film", "f3"], new="pair")

    ((view, queries),) = received
    assert (queries.candidates, queries.new) == ("all", "pair")
    assert {label.removeprefix("movie:") for label in view.entities.text.filter(queries.allowed)} == {
        "new film",
        "f3",
    }
