import numpy as np
from graph_builders import build_facts, list_rows
from hypothesis import given
from hypothesis import strategies as st

from coldlink.graph import FactStore, TimeAxis
from coldlink.graph.index import RELATION_ENTRY
from coldlink.graph.lookup import ALL_RELATIONS

# Rows of (subject, relation, object, time), from ranges so small that many rows coincide.
fact_lists = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 1), st.integers(0, 3), st.integers(0, 5)), max_size=60
)
reference_times = st.integers(0, 6)
link_limits = st.integers(1, 9)


@st.composite
def draw_view(draw):
    """Return a store with an overlay and a cutoff, its visible facts, and facts to look up in it."""
    stored, added, masked, added_again = (draw(fact_lists) for _ in range(4))
    masked += stored[::3]
    cutoff_time = draw(st.integers(1, 7))
    view = (
        FactStore.from_facts(build_facts(stored))
        .add_facts(build_facts(added))
        .mask_facts(build_facts(masked))
        .add_facts(build_facts(added_again))
        .slice_before(cutoff_time)
    )
    present = ({*stored, *added} - {*masked}) | {*added_again}
    return view, {fact for fact in present if fact[3] < cutoff_time}, stored + added


@given(draw_view())
def test_view_counts_and_contains_only_visible_facts(case):
    view, visible, given_facts = case
    ends = [entity for subject, _, object_, _ in visible for entity in (subject, object_)]
    relations = [relation for _, relation, _, _ in visible]
    times = sorted(time for *_, time in visible)
    binned_axis = TimeAxis(calendar=False, step=2, binned=True)

    assert len(view) == len(visible)
    assert set(list_rows(view.get_visible())) == visible
    assert view.contains(build_facts(given_facts)).tolist() == [fact in visible for fact in given_facts]
    assert set(list_rows(view.filter_visible(lambda facts: facts.subject > 1))) == {
        fact for fact in visible if fact[0] > 1
    }
    assert view.compute_degrees(5).tolist() == [ends.count(entity) for entity in range(5)]
    assert view.count_per_relation(2).tolist() == [relations.count(0), relations.count(1)]
    assert not visible or view.get_time_range() == (times[0], times[-1])
    latest_times = [max((time for time in times if time < cutoff), default=-np.inf) for cutoff in range(8)]
    assert view.find_latest_times(np.arange(8.0)).tolist() == latest_times
    assert np.repeat(*view.count_per_step()).tolist() == times
    assert np.repeat(*view.count_per_step(binned_axis)).tolist() == [time // 2 * 2 for time in times]


@given(draw_view(), reference_times, link_limits)
def test_view_reads_equal_those_of_fresh_store(case, time, max_links):
    view, visible, _ = case
    fresh = FactStore.from_facts(build_facts(visible))

    assert list_rows(view.get_visible()) == list_rows(fresh.get_visible())
    for relation in (ALL_RELATIONS, 0, 3):
        _, links = view.near(np.arange(5), time, max_links, relation)
        _, expected_links = fresh.near(np.arange(5), time, max_links, relation)
        assert list_rows(links) == list_rows(expected_links)

    relations = np.array([1, 2, 0])
    indices, facts = view.get_relation_facts(relations)
    sorted_rows = list_rows(fresh.get_visible())
    assert list_rows(facts) == [fact for relation in relations for fact in sorted_rows if fact[1] == relation]
    assert relations[indices].tolist() == facts.relation.tolist()


@given(fact_lists, reference_times, link_limits)
def test_near_returns_links_closest_in_time(rows, time, max_links):
    link_times = [row[3] for row in set(rows) for entity in (row[0], row[2]) if entity == 0]
    distances = sorted(abs(link_time - time) for link_time in link_times)

    _, links = FactStore.from_facts(build_facts(rows)).near(np.array([0]), time, max_links)

    assert sorted(np.abs(links.time - time)) == distances[:max_links]


@given(fact_lists, st.sampled_from([1, 1_000]))
def test_index_has_each_entry_in_its_row_and_in_order(rows, id_spacing):
    facts = {(id_spacing * s, r, id_spacing * o, t) for s, r, o, t in rows}
    # As (entity, time, directed relation, other).
    links = [(s, t, 2 * r, o) for s, r, o, t in facts] + [(o, t, 2 * r + 1, s) for s, r, o, t in facts]
    links_by_relation = sorted(links, key=lambda link: (link[0], link[2], link[1], link[3]))
    facts_by_relation = sorted((r, t, s, o) for s, r, o, t in facts)
    entities = np.arange(3 * id_spacing + 2)
    degrees = np.bincount([link[0] for link in links], minlength=len(entities))

    store = FactStore.from_facts(build_facts(facts))

    index = store.layers.stored
    assert index.by_time.tolist() == [link[1:] for link in sorted(links)]
    assert index.by_relation.tolist() == [link[1:] for link in links_by_relation]
    assert index.relation_entries.view(RELATION_ENTRY).tolist() == [fact[1:] for fact in facts_by_relation]
    assert store.count_links(entities).tolist() == degrees.tolist()


def test_derived_store_shares_indexes_of_unchanged_layers():
    store = FactStore.from_facts(build_facts([(0, 0, 1, 0)]))

    view = store.add_facts(build_facts([(1, 0, 2, 1)])).slice_before(5)

    assert view.layers.stored is store.layers.stored
    assert view.layers.hidden is store.layers.hidden
