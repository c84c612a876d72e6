import numpy as np
import pytest
from graph_builders import build_links

import coldlink
from coldlink.api.results import ResultBuilder


def test_predict_without_a_relation_separates_the_likeliest_one(predictor):
    answers = predictor.predict([("Ada Okoro", None, None, None), ("Ada Okoro", "Praise", None, None)])

    assert answers.columns[-3:] == ["time", "likeliest_relation", "query_known"]
    assert answers.filter(entity="Ghana").select("relation", "likeliest_relation").rows() == [
        (None, "Make a visit"),
        ("Praise", None),
    ]


def test_predict_names_the_only_relation_of_a_graph():
    predictor = coldlink.fit([("Ada", "Call", "Bo", 1), ("Bo", "Call", "Cy", 2)], "recurrency")

    assert set(predictor.predict(subject="Ada").select("relation", "likeliest_relation").rows()) == {
        ("Call", None)
    }


def test_known_without_a_relation_matches_any_fact_in_that_direction(predictor):
    predictor.add([("Ada Okoro", "Praise", "Ghana", "2024-01-04")])

    answers = predictor.predict(subject="Ada Okoro", time="2024-01-04")
    scores = predictor.score(
        [("Ada Okoro", None, "Ghana", "2024-01-04"), ("Ghana", None, "Ada Okoro", "2024-01-04")]
    )

    assert answers.filter("known").select("entity", "likeliest_relation").rows() == [
        ("Ghana", "Make a visit")
    ]
    assert scores["known"].to_list() == [True, False]


@pytest.mark.parametrize(("stored", "added"), [("Call", "Visit"), ("Visit", "Call")])
def test_likeliest_relation_breaks_ties_by_label(stored, added):
    predictor = coldlink.fit([("Ada", stored, "Bo", 1)], "recurrency")
    predictor.add([("Ada", added, "Bo", 1)])

    assert predictor.predict(subject="Ada")["likeliest_relation"].to_list() == ["Call"]


@pytest.mark.parametrize("relation", [-2, 0])
def test_build_columns_with_mask_pairs_ignores_the_pairs_facts_at_its_time(predictor, relation):
    original_view = predictor.graph
    predictor.add([("Togo", "Praise", "Ghana", "2024-01-04"), ("Ghana", "Consult", "Togo", "2024-01-04")])
    entity, other = original_view.entities.get_ids(["Togo", "Ghana"])
    links = build_links([(entity, relation, coldlink.io.parse_time("2024-01-04", original_view.axis), other)])

    expected, actual = (
        ResultBuilder(predictor.model, view, False, 1e6).build_columns(
            view, links, np.log([0.1]), mask_pairs=True
        )
        for view in (original_view, predictor.graph)
    )

    for name in ("link_probability", "likeliest_relation"):
        assert list(actual[name]) == list(expected[name])
