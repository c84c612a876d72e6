"""The baselines that select their own settings: trending, edgebank, item-knn and als."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from graph_builders import build_graph
from scipy.sparse import csr_array

import coldlink
from coldlink import ColdlinkError
from coldlink.models.baselines.als import AlsSettings, solve_factors
from coldlink.models.erasure import erase_entities

TRENDING = {"half_life": 1, "exclude_seen": False}
SETTINGS = {
    "item-knn": TRENDING | {"trend_weight": 0, "neighbours": 10, "shrinkage": 1},
    "als": TRENDING | {"trend_weight": 0, "factors": 2, "regularization": 0.1, "confidence": 5},
}
# Two groups of users, which share no item. Each user lacks one item of the group.
GROUP_FACTS = [
    (f"{group} user {user}", "buys", f"{group} item {item}", item)
    for group in "ab"
    for user in range(4)
    for item in range(4)
    if user != item
]
FACTS = [("u", "buys", "x", 0), ("v", "buys", "x", 1), ("u", "buys", "y", 3), ("w", "buys", "z", 2)]


def fit_model(name, facts, **settings):
    return coldlink.fit(build_graph(facts), name, **SETTINGS.get(name, {}) | settings)


def predict_scores(predictor, **query):
    return dict(predictor.predict(top=99, **query).select("entity", "score").rows())


def list_positive_answers(predictor, **query):
    return [entity for entity, score in predict_scores(predictor, **query).items() if score > 0]


def test_trending_halves_weights_in_each_half_life():
    scores = predict_scores(fit_model("trending", FACTS, **TRENDING), subject="u")

    assert [scores[item] for item in "xyz"] == pytest.approx([3 / 15, 8 / 15, 4 / 15])


def test_trending_excludes_seen_answers():
    predictor = fit_model("trending", FACTS, half_life=1, exclude_seen=True)

    assert list_positive_answers(predictor, subject="u") == ["z"]
    assert list_positive_answers(predictor, object="x") == ["w"]


@pytest.mark.parametrize(("window", "expected"), [(0, ["x", "y"]), (4, ["x", "y"]), (3, ["y"])])
def test_edgebank_scores_directed_pairs_in_window(window, expected):
    scores = predict_scores(
        fit_model("edgebank", [*FACTS, ("z", "buys", "u", 3)], window=window), subject="u"
    )

    assert scores == {entity: float(entity in expected) for entity in "vwxyz"}


def test_item_knn_ranks_shrunk_cosine_above_trending_shares():
    scores = predict_scores(fit_model("item-knn", FACTS), subject="v")

    assert [scores[item] for item in "xyz"] == pytest.approx([1 + 2 / 3, 1 + 1 / (2**0.5 + 1), 4 / 15])


def test_trend_weight_multiplies_affinity_by_power_of_share():
    scores = predict_scores(fit_model("item-knn", FACTS, trend_weight=0.5), subject="v")

    assert scores["x"] == pytest.approx(1 + 2 / 3 * (3 / 15) ** 0.5)


def test_item_knn_keeps_nearest_neighbours_only():
    assert predict_scores(fit_model("item-knn", FACTS, neighbours=1), subject="v")["y"] == pytest.approx(
        8 / 15
    )


def test_solve_factors_matches_normal_equations():
    rng = np.random.default_rng(0)
    # The histories are empty, shorter than the number of factors, and longer.
    histories, fixed = rng.random((40, 60)) < np.linspace(0, 1, 40)[:, None], rng.normal(size=(60, 16))
    settings = AlsSettings(regularization=2, confidence=10)

    actual = solve_factors(csr_array(histories, dtype=float), fixed, settings)

    for history, factors in zip(histories, actual, strict=True):
        weighted = fixed.T * np.where(history, 10, 1)
        expected = np.linalg.solve(weighted @ fixed + 2 * np.eye(16), weighted @ history)
        np.testing.assert_allclose(factors, expected, atol=1e-10)


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("group", "ab")
def test_new_facts_count_at_once_in_both_directions(name, group):
    predictor = fit_model(name, GROUP_FACTS, exclude_seen=True)

    predictor.add([("new user", "buys", f"{group} item 0", 4), (f"{group} user 0", "buys", "new item", 4)])

    items = list_positive_answers(predictor, subject="new user")[:3]
    users = list_positive_answers(predictor, object="new item")[:3]
    assert set(items) == {f"{group} item {index}" for index in (1, 2, 3)}
    assert set(users) == {f"{group} user {index}" for index in (1, 2, 3)}


@pytest.mark.parametrize("name", SETTINGS)
def test_new_item_leads_to_related_items(name):
    predictor = fit_model(name, GROUP_FACTS, exclude_seen=True)

    predictor.add([(user, "buys", "new item", 4) for user in ("b user 0", "b user 1", "new user")])

    assert set(list_positive_answers(predictor, subject="new user")[:4]) == {f"b item {i}" for i in range(4)}


@pytest.mark.parametrize("name", SETTINGS)
def test_past_only_ignores_later_training_facts(name):
    other_future = [("a user 1", "buys", "b item 0", 3), ("a user 2", "buys", "b item 1", 3)]
    query = {"subject": "a user 1", "time": 3, "past_only": True}

    expected, actual = (predict_scores(fit_model(name, GROUP_FACTS + f), **query) for f in ([], other_future))

    assert actual == expected


@pytest.mark.parametrize("name", SETTINGS)
def test_erasure_removes_learned_values_of_entity(name):
    predictor = fit_model(name, GROUP_FACTS)
    entity_ids = predictor.graph.entities.get_ids(["a item 0"])

    def count_values(model):
        arrays = model.directions[0].arrays
        if name == "als":
            return np.count_nonzero(arrays["answer_factors"][entity_ids])
        return np.diff(arrays["offsets"])[entity_ids].sum() + np.isin(arrays["neighbours"], entity_ids).sum()

    graph, model = erase_entities(predictor.graph, predictor.model, entity_ids)

    assert count_values(predictor.model) > 0 == count_values(model)
    assert list_positive_answers(coldlink.Predictor(graph, model), subject="a user 1")[0].startswith("a item")


def test_fit_selects_short_half_life_for_drifting_answers_unless_set():
    # A new item takes over in every fifth step, and the first item has the most facts.
    facts = [(f"user {time} {i}", "buys", f"item {time // 5}", time) for time in range(40) for i in range(3)]
    facts += [(f"early user {i}", "buys", "item 0", 0) for i in range(100)]

    selected, fixed = (fit_model("trending", facts, **settings).model for settings in ({}, {"half_life": 50}))

    assert selected.directions[0].settings.half_life == 1
    assert fixed.directions[0].settings.half_life == 50


@pytest.mark.parametrize("name", SETTINGS)
def test_fit_selects_trend_weight_from_sessions_within_one_step(name):
    # Each user has one session in one day, so no query has a history at the start of its step. All sessions
    # start with the same item, and the item that follows it changes every 20 days.
    rows = [
        (f"user {day}", item, datetime(2024, 1, 1, hour) + timedelta(day))
        for day in range(100)
        for hour, item in enumerate(["first", f"item {day // 20}"])
    ]
    graph = coldlink.read(pl.DataFrame(rows, ["subject", "object", "time"], orient="row"))

    predictor = coldlink.fit(graph, name, **SETTINGS[name] | {"trend_weight": None})

    assert predictor.model.directions[0].settings.trend_weight > 0


@pytest.mark.parametrize("repeats", [False, True])
def test_fit_excludes_seen_answers_only_if_pairs_never_repeat(repeats):
    shift = 0 if repeats else 1
    facts = [(f"user {i}", "buys", f"item {(i + shift * t) % 10}", t) for t in range(10) for i in range(10)]

    assert fit_model("trending", facts, half_life=5).model.directions[0].settings.exclude_seen != repeats


@pytest.mark.parametrize("name", ["trending", "edgebank", "item-knn", "als"])
def test_fit_and_predict_accept_one_fact_and_empty_past(name):
    predictor = coldlink.fit(build_graph(FACTS[:1]), name)

    assert list(predict_scores(predictor, subject="u")) == ["x"]
    assert predict_scores(predictor, subject="u", time=0, past_only=True) == {}


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("trending", "half_life", 0),
        ("trending", "exclude_seen", "yes"),
        ("edgebank", "window", -1),
        ("item-knn", "neighbours", 1.5),
        ("als", "regularization", 0),
    ],
)
def test_fit_rejects_invalid_setting(name, setting, value):
    with pytest.raises(ColdlinkError, match=f"The setting {setting} must be"):
        fit_model(name, FACTS, **{setting: value})
