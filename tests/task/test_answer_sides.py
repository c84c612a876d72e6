"""The types that may answer a query."""

import numpy as np
import polars as pl
import pytest
from graph_builders import build_fact_table, build_graph

import coldlink
from coldlink.graph import Queries
from coldlink.task.answer_sides import iter_side_queries, mark_possible_queries

# 12 users and 11 films, with one fact at each time.
WATCHES = [(f"u{time % 12}", "watched", f"f{time % 11}", time) for time in range(80)]


def list_allowed_prefixes(view, relation, inverse=False, cutoff_time=np.inf):
    """Return the first letters of the allowed entities that have a fact before `cutoff_time`."""
    relation_id = -1 if relation is None else view.relations.get_ids([relation])[0]
    queries = Queries(np.int32([0]), np.int32([2 * relation_id + inverse]), np.zeros(1))
    ((_, group),) = iter_side_queries(view, queries, np.array([cutoff_time]))
    is_allowed = (view.slice_before(cutoff_time).degrees > 0) & (group.allowed is None or group.allowed)
    return {label[0] for label in view.entities.text.filter(is_allowed)}


def read_typed_graph(residence_count):
    rows = [(user, relation, film, time, "film") for user, relation, film, time in WATCHES]
    rows += [(f"u{index}", "lives in", f"c{index % 3}", index, "city") for index in range(residence_count)]
    table = pl.DataFrame(rows, ["subject", "relation", "object", "time", "category"], orient="row")
    return coldlink.read(table, subject_type="user", object_type="category")


def test_explicit_types_are_restricted_by_relation_and_direction():
    graph = read_typed_graph(10)

    assert list_allowed_prefixes(graph, "lives in") == {"c"}
    assert list_allowed_prefixes(graph, "watched") == {"f"}
    assert list_allowed_prefixes(graph, None) == {"c", "f"}
    assert list_allowed_prefixes(graph, "lives in", inverse=True) == {"u"}


def test_relation_with_few_facts_is_restricted_only_by_direction():
    assert list_allowed_prefixes(read_typed_graph(9), "lives in") == {"c", "f"}
    assert list_allowed_prefixes(read_typed_graph(10), "lives in", cutoff_time=9) == {"c", "f"}


def test_sides_are_inferred_only_from_enough_facts():
    assert list_allowed_prefixes(build_graph(WATCHES), "watched") == {"f"}
    assert list_allowed_prefixes(build_graph(WATCHES[:20]), "watched") == {"f", "u"}
    assert list_allowed_prefixes(build_graph([("u1", "follows", "u2", 0), *WATCHES]), None) == {"f", "u"}


def test_fact_within_one_side_changes_only_its_relation_and_direction():
    view = build_graph(WATCHES).add_tables(build_fact_table([("u1", "follows", "u2", 90)]))

    assert list_allowed_prefixes(view, "follows") == {"f", "u"}
    assert list_allowed_prefixes(view, "watched") == {"f"}
    assert list_allowed_prefixes(view, "follows", inverse=True) == {"u"}


@pytest.mark.parametrize("time", [-1, 5, 60, 90])
@pytest.mark.parametrize("cutoff_time", [20, 55, 70, np.inf])
@pytest.mark.parametrize("ends", [("u1", "u2"), ("u1", "u99"), ("f1", "u2")])
def test_views_allow_what_a_new_graph_of_their_visible_facts_allows(ends, time, cutoff_time):
    fact = (ends[0], "watched", ends[1], time)
    table, graph = build_fact_table([fact]), build_graph([*WATCHES, fact])
    views = [
        (graph, [fact]),
        (build_graph(WATCHES).add_tables(table), [fact]),
        (graph.remove_tables(table), []),
    ]

    for view, extra_facts in views:
        expected_graph = build_graph([row for row in WATCHES + extra_facts if row[3] < cutoff_time])
        for inverse in (False, True):
            expected = list_allowed_prefixes(expected_graph, "watched", inverse)
            assert list_allowed_prefixes(view, "watched", inverse, cutoff_time) == expected


def test_mark_possible_queries_rejects_role_that_type_never_takes():
    graph = build_graph(WATCHES)
    queries = Queries(
        graph.entities.get_ids(["u1", "u1", "f1", "f1"]), np.int32([-2, -1, -2, -1]), np.zeros(4)
    )

    assert mark_possible_queries(graph, queries).tolist() == [True, False, False, True]
