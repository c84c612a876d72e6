"""The two baselines that only count facts: popularity and recurrency."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from graph_builders import build_graph

from coldlink import ColdlinkError
from coldlink.datasets import synthetic
from coldlink.graph import ANY_RELATION, DAY, Queries
from coldlink.graph.relations import to_directed_relation
from coldlink.models.baselines.popularity import Popularity
from coldlink.models.baselines.recurrency import Recurrency
from coldlink.task.ranking import predict_top_k

FACTS = [
    ("a", "meets", "b", 0),
    ("a", "meets", "b", 1),
    ("a", "meets", "c", 3),
    ("d", "meets", "c", 2),
    ("e", "meets", "c", 2),
    ("a", "pays", "d", 3),
    ("e", "pays", "a", 1),
]


@pytest.fixture(scope="module")
def graph():
    return build_graph(FACTS)


def predict_scores(model_class, graph, query_entity, relation, time, inverse=False, **settings):
    """Return a dictionary from each candidate's label to its score, best first. `relation` may be None."""
    fitted = model_class.fit(graph, model_class.build_settings(**settings))
    model = model_class.from_state(fitted.state())
    relation_id = ANY_RELATION if relation is None else graph.relations.get_ids([relation])[0]
    relations = np.array([to_directed_relation(relation_id, inverse)], np.int32)
    queries = Queries(graph.entities.get_ids([query_entity]), relations, np.array([time]))
    top_k = predict_top_k(model.score, graph, queries, len(graph.entities))
    return {graph.entities[entity]: score for entity, score in zip(top_k.entity, top_k.score, strict=True)}


def test_popularity_ranks_by_answer_share_and_then_by_degree(graph):
    scores = predict_scores(Popularity, graph, "d", "meets", 4.0)

    assert list(scores) == ["c", "b", "a", "e"]
    assert (scores["c"], scores["b"]) == (3 / 5, 2 / 5)


def test_popularity_counts_subjects_for_inverse_relation(graph):
    assert predict_scores(Popularity, graph, "c", "meets", 4.0, inverse=True)["a"] == 3 / 5


def test_popularity_counts_all_facts_for_any_relation(graph):
    assert predict_scores(Popularity, graph, "e", None, 4.0)["c"] == 3 / 7
    assert predict_scores(Popularity, graph, "e", None, 4.0, inverse=True)["a"] == 4 / 7


def test_popularity_lists_only_300_most_frequent_answers():
    graph = synthetic.generate_graph(20_000).add_entities(pl.Series(["newcomer"]))
    facts = graph.decode_facts(graph.facts.get_visible()).filter(relation="Consult")
    counts = Counter(facts["object"])
    expected_shares = [count / len(facts) for _, count in counts.most_common(300)]

    scores = predict_scores(Popularity, graph, "newcomer", "Consult", 0.0)

    assert len(counts) > 300
    assert [score for score in scores.values() if score > 0] == expected_shares


@pytest.mark.parametrize("unit", [1.0, 10.0, DAY])
def test_recurrency_follows_formula_in_any_time_unit(unit):
    graph = build_graph([(*triple, time * unit) for *triple, time in FACTS], calendar=unit == DAY)
    normalizer = 1 / 2 + 1 / 4 + 1 / 8 + 1 / 16

    scores = predict_scores(Recurrency, graph, "a", "meets", 4 * unit, decay=1, alpha=0.5)

    assert scores["b"] == pytest.approx(0.5 * (1 / 16 + 1 / 8) / normalizer + 0.5 * 2 / 5)
    assert scores["c"] == pytest.approx(0.5 * (1 / 2) / normalizer + 0.5 * 3 / 5)


@pytest.mark.parametrize(("time", "expected"), [(-1.0, "b"), (2.9, "c")])
def test_recurrency_counts_facts_after_query_time(graph, time, expected):
    best_entity, *_ = predict_scores(Recurrency, graph, "a", "meets", time, decay=1)

    assert best_entity == expected


def test_recurrency_keeps_direction_for_any_relation(graph):
    objects = list(predict_scores(Recurrency, graph, "a", None, 4.0))
    subjects = list(predict_scores(Recurrency, graph, "a", None, 4.0, inverse=True))

    assert set(objects[:3]) == {"b", "c", "d"}
    assert subjects[0] == "e"


def test_recurrency_counts_other_relations_unless_same_relation(graph):
    assert predict_scores(Recurrency, graph, "e", "meets", 4.0)["a"] < 0
    assert predict_scores(Recurrency, graph, "e", "meets", 4.0, same_relation=False)["a"] > 0.1


def test_recurrency_selects_decay_for_each_relation():
    # An employer is the latest one. A visit is to the usual town, which a detour at each fourth step hides.
    jobs = [
        (f"p{i}", "works at", f"firm {i} {(time + i) // 10}", time) for i in range(40) for time in range(40)
    ]
    visits = [
        (f"p{i}", "visits", f"town {i} {time if (time + i) % 4 == 0 else 'home'}", time)
        for i in range(40)
        for time in range(40)
    ]
    graph = build_graph(jobs + visits)

    assert next(iter(predict_scores(Recurrency, graph, "p2", "works at", 40.0))) == "firm 2 4"
    assert next(iter(predict_scores(Recurrency, graph, "p1", "visits", 40.0))) == "town 1 home"
    assert next(iter(predict_scores(Recurrency, graph, "p2", "works at", 40.0, decay=0.02))) == "firm 2 3"
    assert (
        next(iter(predict_scores(Recurrency, graph, "p1", "visits", 40.0, decay=2, alpha=1))) == "town 1 39"
    )


def test_recurrency_settings_reject_alpha_above_one():
    with pytest.raises(ColdlinkError, match=r"alpha from 0 to 1, not .*alpha=2"):
        Recurrency.build_settings(alpha=2)


@pytest.mark.parametrize("model_class", [Popularity, Recurrency])
def test_score_gives_no_answer_for_view_without_facts(graph, model_class):
    assert predict_scores(model_class, graph.slice_before(0), "a", "meets", 0.0) == {}
