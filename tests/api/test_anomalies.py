import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import coldlink
from coldlink.api import open_source

GROUP_COUNT, GROUP_SIZE, LAST_TIME = 6, 4, 11
PLANTED_FACT = ("e0", "visits", "e23", LAST_TIME)


def generate_facts():
    """Return synthetic facts in which each entity visits only the members of its own group."""
    rng = np.random.default_rng(0)
    return [
        (f"e{first + index}", "visits", f"e{first + (index + offset) % GROUP_SIZE}", time)
        for time in range(LAST_TIME + 1)
        for first in range(0, GROUP_COUNT * GROUP_SIZE, GROUP_SIZE)
        for index, offset in enumerate(rng.integers(1, GROUP_SIZE, GROUP_SIZE))
    ]


@pytest.fixture
def predictor():
    graph = coldlink.read([*generate_facts(), PLANTED_FACT], {"e23": ["Media"]})
    return open_source(graph)


def list_facts(anomalies):
    return anomalies.select("subject", "relation", "object", "time").rows()


def test_anomalies_ranks_a_swapped_object_first_and_names_the_expected_one(predictor):
    anomalies = predictor.anomalies(limit=5)

    assert list_facts(anomalies)[0] == PLANTED_FACT
    assert anomalies["rank"].to_list() == [1, 2, 3, 4, 5]
    assert anomalies["surprise"].is_sorted(descending=True)
    first_row = anomalies.row(0, named=True)
    assert first_row["expected"] in ("e1", "e2", "e3")
    assert first_row["expected_probability"] > 10 * first_row["probability"]
    earlier_facts = [fact for fact in generate_facts() if fact[3] < LAST_TIME]
    assert first_row["subject_facts"] == sum("e0" in fact for fact in earlier_facts)


def test_anomalies_omits_entities_with_few_earlier_facts(predictor):
    predictor.add([("rare", "visits", "e5", LAST_TIME - 1), ("e12", "visits", "rare", LAST_TIME)])

    assert "rare" not in predictor.anomalies(limit=None)["object"]
    assert "rare" in predictor.anomalies(limit=None, min_facts=1)["object"]


def test_anomalies_lists_a_fact_and_its_mirror_once(predictor):
    predictor.add([("e23", "visits", "e0", LAST_TIME)])

    pairs = [{subject, object} for subject, _, object, _ in list_facts(predictor.anomalies())]

    assert pairs[0] == {"e0", "e23"}
    assert pairs.count({"e0", "e23"}) == 1


def test_anomalies_scores_do_not_depend_on_since(predictor):
    all_steps = predictor.anomalies(since=0, limit=None).filter(time=LAST_TIME)

    assert_frame_equal(all_steps.drop("rank"), predictor.anomalies(limit=None).drop("rank"))


@pytest.mark.parametrize("options", [{"having": "Media"}, {"among": ["E23"]}])
def test_anomalies_filters_facts_by_either_end(predictor, options):
    expected = [fact for fact in list_facts(predictor.anomalies(limit=None)) if "e23" in fact]

    assert list_facts(predictor.anomalies(**options)) == expected


def test_anomalies_filters_facts_by_relation_group(predictor):
    predictor.add([("e4", "calls", "e5", LAST_TIME)], relation_groups={"remote": ["calls"]})

    assert list_facts(predictor.anomalies(relation="remote")) == [("e4", "calls", "e5", LAST_TIME)]


def test_anomalies_default_period_ends_with_now(predictor):
    predictor.now = LAST_TIME - 1

    assert set(predictor.anomalies()["time"]) == {LAST_TIME - 1}


def test_anomalies_keeps_its_columns_when_empty(predictor):
    empty_table = predictor.anomalies(since=LAST_TIME + 1)

    assert empty_table.is_empty()
    assert empty_table.columns == predictor.anomalies().columns


def test_anomalies_gives_titles_and_expects_only_objects_in_a_two_sided_graph():
    rows = [(int(subject[1:]), int(object[1:]), time) for subject, _, object, time in generate_facts()]
    orders = pl.DataFrame([*rows, (0, 23, LAST_TIME)], ["customer_id", "product_id", "time"], orient="row")
    products = pl.DataFrame({"product_id": range(24), "title": [f"Tea {index}" for index in range(24)]})

    row = open_source(orders, attributes=products).anomalies(min_facts=3).row(0, named=True)

    assert (row["subject"], row["object"], row["object_title"]) == (0, 23, "Tea 23")
    assert row["expected_title"] == f"Tea {row['expected']}"


@pytest.mark.parametrize(
    "options",
    [
        {"limit": 0},
        {"min_facts": 0},
        {"since": "soon"},
        {"relation": "calls"},
        {"having": "Sport"},
        {"among": "e99"},
    ],
)
def test_anomalies_names_the_invalid_parameter(predictor, options):
    with pytest.raises(coldlink.ColdlinkError) as error:
        predictor.anomalies(**options)
    assert [error.value.parameter] == list(options)


def test_anomalies_rejects_a_model_without_probabilities():
    with pytest.raises(coldlink.ColdlinkError, match="cannot rank anomalies"):
        coldlink.fit(generate_facts(), "popularity").anomalies()
