"""The emerging-entity protocol."""

import numpy as np
import pytest
from graph_builders import build_graph

from coldlink import ColdlinkError
from coldlink.benchmarking.protocols import open_protocol
from coldlink.graph import TIMELESS
from coldlink.task.scores import Lists, Scores

# Times 0 to 4 are for training, 5 and 6 for validation, and 7 to 9 for testing.
FACTS = [
    *(("a", "meets", "b", time) for time in range(10)),
    ("c", "meets", "a", 5),
    ("z", "meets", "b", 7),
    ("z", "meets", "a", 8),
    ("y", "meets", "x", 9),
]


@pytest.fixture(scope="module")
def protocol():
    return open_protocol(build_graph(FACTS), "emerging")


def list_links(protocol):
    links = protocol.build_evaluation_set(0).links
    labels = protocol.full_graph.entities
    return [(labels[entity], labels[other]) for entity, other in zip(links.entity, links.other, strict=True)]


def test_queries_are_both_ends_of_facts_where_an_entity_first_appears(protocol):
    assert list_links(protocol) == [("b", "z"), ("z", "b"), ("x", "y"), ("y", "x")]
    assert list_links(protocol.select_part("valid")) == [("a", "c"), ("c", "a")]


def test_training_graph_has_all_labels_in_label_order_and_no_later_fact(protocol):
    assert protocol.training_graph.entities.text.to_list() == ["a", "b", "c", "x", "y", "z"]
    assert protocol.training_graph.facts.stored.facts.time.tolist() == [0, 1, 2, 3, 4]


def test_answers_are_ranked_in_one_list_and_apart(protocol):
    calls = []

    def score_in_label_order(view, queries):
        calls.append((queries.candidates, len(queries), view.facts.stored.facts.time.max(), queries.time[0]))
        entities = np.tile(np.arange(6), len(queries))
        listed = Lists.from_pairs(np.repeat(np.arange(len(queries)), 6), entities, len(queries))
        yield Scores(listed, 9.0 - entities, np.zeros(len(queries)), np.zeros(6))

    ranks = protocol.build_evaluation_set(0).compute_ranks(score_in_label_order)

    np.testing.assert_equal(
        ranks,
        {"raw": [5, 2, 4, 4], "raw-known": [np.nan, 2, np.nan, np.nan], "raw-unseen": [3, np.nan, 1, 1]},
    )
    assert calls == [("all", 2, 6, 7), ("all", 2, 8, 9), ("unseen", 1, 6, 7), ("unseen", 2, 8, 9)]


def test_concepts_can_be_turned_off():
    graph = build_graph(FACTS, [("z", "embassy", TIMELESS)])

    assert open_protocol(graph, "emerging").describe_inputs(names=True) == "facts, concepts, names"
    assert open_protocol(graph, "emerging", concepts=False).describe_inputs(names=True) == "facts, names"


def test_part_without_a_new_entity_is_rejected():
    with pytest.raises(ColdlinkError, match="No entity first appears in the test part"):
        open_protocol(FACTS[:11], "emerging").build_evaluation_set(0)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("emerging", {"batch_size": 200}, "batch_size"), ("few-shot", {"concepts": False}, "concepts")],
)
def test_option_of_another_protocol_is_rejected(name, options, message):
    with pytest.raises(ColdlinkError, match=message):
        open_protocol(FACTS, name, **options)
