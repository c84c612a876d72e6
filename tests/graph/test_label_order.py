import pickle
from unittest.mock import patch

import numpy as np
import pytest
from graph_builders import build_fact_table, build_graph
from hypothesis import given
from hypothesis import strategies as st

from coldlink.graph import TimeAxis, fact_set
from coldlink.graph.lookup import ALL_RELATIONS
from coldlink.graph.relations import to_directed_relation

entity_labels = st.sampled_from("abcdeé")
fact_lists = st.lists(
    st.tuples(entity_labels, st.sampled_from("pqr"), entity_labels, st.integers(0, 2)),
    min_size=1,
    max_size=25,
)


def read_labelled_facts(view, time, max_links):
    """Return the results of every kind of read, for the entities and relations with a fact in label order."""
    entities = np.argsort(view.entities.sort_ranks)
    entities = entities[view.degrees[entities] > 0]
    relations = np.argsort(view.relations.sort_ranks)
    relations = relations[view.relation_counts[relations] > 0]
    reads = [view.facts.get_relation_facts(relations)[1]]
    for relation in (ALL_RELATIONS, *to_directed_relation(relations, inverse=True)):
        reads.append(view.facts.near(entities, time, max_links, relation)[1].to_facts())
    return [view.decode_facts(facts).rows() for facts in reads]


@given(st.lists(fact_lists, min_size=2, max_size=4), st.booleans(), st.integers(0, 3), st.integers(1, 9))
def test_reads_equal_those_of_graph_read_at_once(batches, compacts, time, max_links):
    view = build_graph(batches[0][:1])
    for rows in batches:
        view = (view.compact() if compacts else view).add_tables(build_fact_table(rows))
    removed = {row for rows in batches for row in rows[1::3]} - {batches[0][0]}
    if removed:
        view = view.remove_tables(build_fact_table(list(removed)))
    fresh = build_graph(list({row for rows in batches for row in rows} - removed))

    expected = read_labelled_facts(fresh, time, max_links)
    for variant in (view, view.compact(), pickle.loads(pickle.dumps(view))):
        assert read_labelled_facts(variant, time, max_links) == expected


@pytest.mark.parametrize("compacts", [False, True])
def test_large_batch_with_equal_times_is_read_in_label_order(compacts):
    rows = [(f"e{i % 70}", f"r{i % 3}", f"e{i % 71}", i % 2) for i in range(3_000)]

    view = build_graph(rows[40:50]).add_tables(build_fact_table(rows))

    expected = read_labelled_facts(build_graph(rows), 1, 20)
    assert read_labelled_facts(view.compact() if compacts else view, 1, 20) == expected


def test_view_with_new_labels_shares_stored_index():
    graph = build_graph([("m", "q", "n", 0), ("n", "q", "m", 0)])

    view = graph.add_tables(build_fact_table([("a", "p", "m", 0)]))

    assert view.facts.layers.stored is graph.facts.layers.stored


@given(st.lists(fact_lists, min_size=3, max_size=5))
def test_merged_index_equals_built_one(batches):
    view = build_graph(batches[0][:1])
    axis = TimeAxis(calendar=False, step=2, binned=True)
    with patch.multiple(fact_set, _MIN_FACTS_TO_MERGE=1, _MIN_RATIO_TO_MERGE=0):
        for rows in batches:
            view = view.add_tables(build_fact_table(rows))
    merged, built = view.facts.added, fact_set.FactSet(view.facts.added.facts)

    def list_derived_values(facts):
        arrays = *facts.get_index(view.facts.order), *facts.count_per_step(axis, float("inf"))
        return [(array.dtype, array.tolist()) for array in arrays]

    assert list_derived_values(merged) == list_derived_values(built)
