import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import coldlink
from coldlink import ColdlinkError
from coldlink.api import open_source
from coldlink.api.queries import QueryFields

CONFLICT = ["Criticize or denounce", "Sue"]
GROUPS = {"conflict": CONFLICT, "legal": ["Sue"], "everything": ["conflict", "Meet"]}


@pytest.fixture(scope="module")
def graph():
    facts = [("Ada", "Meet", "Friend", day) for day in range(20)]
    facts += [("Ada", "Sue", "Rival", day) for day in range(0, 20, 4)]
    facts += [("Ada", "Criticize or denounce", "Critic", day) for day in range(1, 20, 3)]
    facts += [("Ada", "Meet", "Rival", day) for day in range(0, 20, 2)]
    facts += [("Friend", "Meet", f"Guest {day}", day) for day in range(20)]
    return coldlink.read(facts, relation_groups=GROUPS)


@pytest.fixture(scope="module")
def predictor(graph):
    return open_source(graph)


def test_group_ranks_the_answers_of_its_members(predictor):
    answers = predictor.predict(subject="Ada", relation="conflict", top=2, explain=True)
    assert dict(answers.select("entity", "likeliest_relation").rows()) == {
        "Critic": "Criticize or denounce",
        "Rival": "Sue",
    }
    assert answers["relation"].to_list() == ["conflict"] * 2
    assert answers["reasons"].list.len().min() > 0


def test_group_probabilities_are_one_mixture_of_its_members(predictor):
    def get_probabilities(relation):
        return predictor.predict(subject="Ada", relation=relation, top=100).sort("entity")["probability"]

    members = np.column_stack([get_probabilities(relation) for relation in CONFLICT])
    weights, *_ = np.linalg.lstsq(members, get_probabilities("conflict"))
    np.testing.assert_allclose(weights, [7 / 12, 5 / 12])


@pytest.mark.parametrize(("group", "relation"), [("legal", "Sue"), ("everything", None)])
def test_group_of_one_or_all_relations_equals_the_plain_query(predictor, group, relation):
    columns = ["entity", "score", "link_probability"]
    answers, expected = (
        predictor.predict(subject="Ada", relation=name, within=3) for name in (group, relation)
    )
    assert_frame_equal(answers[columns], expected[columns])


def test_list_equals_group_and_its_rows_can_be_scored(predictor):
    answers = predictor.predict(subject="Ada", relation=CONFLICT, within=3, top=3)
    expected = predictor.predict(subject="Ada", relation="conflict", within=3, top=3)
    assert_frame_equal(answers.drop("relation"), expected.drop("relation"))
    assert answers["relation"][0] == "Criticize or denounce or Sue"
    scores = predictor.score(answers["subject", "relation", "object", "time"], within=3).drop("query")
    assert_frame_equal(scores, answers[scores.columns], rel_tol=1e-4)


@pytest.mark.parametrize("options", [{}, {"past_only": True}, {"callback": lambda: None}])
def test_query_table_mixes_groups_with_other_relations(predictor, options):
    queries = [("Ada", relation, None, 15) for relation in ("conflict", "Meet", None, "legal")]
    queries.append((None, "conflict", "Rival", 18))
    expected = pl.concat(predictor.predict([query], within=3, **options) for query in queries)
    assert_frame_equal(predictor.predict(queries, within=3, **options).drop("query"), expected.drop("query"))


def test_known_and_new_refer_to_the_members(predictor):
    pairs = [
        ("Ada", "conflict", "Rival", 4),
        ("Ada", "conflict", "Rival", 2),
        ("Rival", "conflict", "Ada", 4),
    ]
    assert predictor.score(pairs)["known"].to_list() == [True, False, False]
    entities = predictor.predict(subject="Ada", relation="conflict", new="relation", top=100)["entity"]
    assert {"Friend", "Rival", "Critic"} & set(entities) == {"Friend"}


def test_score_masks_the_scored_fact(graph, predictor):
    edited = open_source(graph)
    edited.remove([("Ada", "Sue", "Rival", 4), ("Ada", "Meet", "Rival", 4)])
    pair = [("Ada", "conflict", "Rival", 4)]
    assert_frame_equal(predictor.score(pair).drop("known"), edited.score(pair).drop("known"))


def test_model_without_probabilities_answers_groups(graph):
    answers = coldlink.fit(graph, "popularity").predict(subject="Ada", relation="conflict", top=2)
    assert set(answers["entity"]) == {"Critic", "Rival"}


def test_group_model_can_be_sent_to_cluster_workers(graph, predictor):
    encoder = predictor.snapshot.build_query_encoder(graph)
    view, queries = encoder.encode_single_query(graph, QueryFields("Ada", "conflict"))
    builder = predictor.snapshot.create_result_builder(view, False, None)
    copy = pickle.loads(pickle.dumps(builder))
    np.testing.assert_array_equal(
        next(copy.model.score(copy.full_view, queries)).value, next(builder.model.score(view, queries)).value
    )


@pytest.mark.parametrize(
    ("relation", "message"),
    [
        ("conflicts", "the closest are 'conflict'"),
        (["Sue", "Mete"], "no relation 'Mete'"),
        ("Sue or Mete", "no relation 'Mete'"),
        *((value, "flat, non-empty list") for value in ([], ["Sue", None], [["Sue"]], {"Sue": 1})),
    ],
)
def test_invalid_relation_is_rejected(predictor, relation, message):
    with pytest.raises(ColdlinkError, match=message) as error:
        predictor.predict(subject="Ada", relation=relation)
    assert error.value.parameter == "relation"


def test_lists_of_entities_and_newcomers_take_a_group(predictor):
    answers = predictor.predict(subject=["Ada", "Friend"], relation="conflict")
    newcomers = coldlink.newcomers(predictor, relation="conflict")
    for table in (answers, newcomers):
        assert set(table["relation"]) == {"conflict"}
        assert set(table["likeliest_relation"]) <= set(CONFLICT)
