"""`Model.score_before` against `Model.score` on a view for each cutoff time."""

from dataclasses import replace

import numpy as np
import pytest
from graph_builders import build_graph, list_rows

from coldlink.graph import DAY, TIMELESS, Queries
from coldlink.models import registry
from coldlink.models.baselines import popularity
from coldlink.task import past_ranking, ranking
from coldlink.task.cutoffs import (
    iter_past_blocks,
    iter_scores_with_priors,
    iter_step_views,
    iter_views_by_time,
)
from coldlink.task.scores import Lists

MODEL_SETTINGS = {
    "evidence": {},
    "popularity": {},
    "recurrency": {},
    "edgebank": {"window": 2},
    "trending": {"half_life": 2, "exclude_seen": True},
    "item-knn": {"half_life": 2, "exclude_seen": False, "trend_weight": 0.5, "neighbours": 5, "shrinkage": 1},
}
FACT_COUNT = 300
FIRST_TEST_ROW = 276


def generate_rows(seed):
    """Return facts over 12 days with times of day, some of them equal. Later facts have new entities."""
    rng = np.random.default_rng(seed)
    times = np.sort(rng.integers(12 * 24, size=FACT_COUNT)) * DAY / 24
    return [
        (f"e{rng.integers(5 + row // 8)}", f"r{rng.integers(3)}", f"e{rng.integers(5 + row // 8)}", time)
        for row, time in enumerate(times)
    ]


@pytest.fixture(scope="module")
def graph():
    rows = generate_rows(0)
    concepts = [("e1", "early", TIMELESS), ("e2", "early", TIMELESS), ("e2", "late", rows[285][3])]
    return build_graph(rows, [*concepts, ("e3", "late", rows[280][3])], calendar=True)


@pytest.fixture(scope="module")
def links(graph):
    links = graph.facts.get_visible()[FIRST_TEST_ROW:].to_links()
    return links[np.argsort(links.time, kind="stable")]


@pytest.fixture(scope="module", params=MODEL_SETTINGS)
def model(request, graph, links):
    model_class = registry.resolve_model_class(request.param)
    settings = model_class.build_settings(**MODEL_SETTINGS[request.param])
    training_graph = graph.slice_before(links.time[0]).compact()
    return model_class.from_pretrained(training_graph, settings) or model_class.fit(training_graph, settings)


@pytest.fixture(autouse=True)
def shorten_popularity_lists(monkeypatch):
    """Make the limit on a relation's listed answers split a tie in these small graphs."""
    monkeypatch.setattr(popularity, "_MAX_LISTED_ANSWERS", 7)


def describe_scores(scores, row=0):
    """Return one query's list as a dict, and the scores that all entities would have if unlisted."""
    scores = scores.select_queries(np.array([row]))
    listed = dict(zip(scores.listed.entity.tolist(), scores.value.tolist(), strict=True))
    return listed, (scores.floor[0] + scores.prior_scores).tolist()


def list_past_scores(model, view, queries, cutoff_times):
    return [
        describe_scores(scores, row)
        for rows, block in iter_past_blocks(model.score_before(view, queries, cutoff_times))
        for _, scores, _ in iter_scores_with_priors(
            view, block, cutoff_times[rows], np.arange(len(block.scores))
        )
        for row in range(len(scores))
    ]


def test_score_before_equals_score_on_a_view_for_each_cutoff(model, graph, links):
    # The first queries have no visible fact, and every seventh is for any relation.
    relations = np.where(np.arange(len(links)) % 7, links.relation, -2).astype(np.int32)
    queries = replace(links.to_queries(), relation=relations)
    cutoff_times = np.where(np.arange(len(links)) < 2, -1.0, links.time)
    view = graph.mask_facts(graph.facts.get_visible()[278::10])

    actual = list_past_scores(model, view, queries, cutoff_times)

    assert len(actual) == len(queries)
    for row, (listed, unlisted) in enumerate(actual):
        (scores,) = model.score(view.slice_before(cutoff_times[row]), queries[row : row + 1])
        expected_listed, expected_unlisted = describe_scores(scores)
        assert listed == pytest.approx(expected_listed, rel=1e-12)
        assert unlisted == expected_unlisted


def test_score_before_ignores_facts_at_and_after_the_cutoff(model, graph, links):
    middle_time = links.time[len(links) // 2]
    facts = graph.facts.get_visible()
    later_facts = facts[facts.time >= middle_time]
    changed_graph = graph.mask_facts(later_facts).add_facts(
        replace(later_facts, object=later_facts.object[::-1])
    )
    earlier_count = np.count_nonzero(links.time <= middle_time)

    original = list_past_scores(model, graph, links.to_queries(), links.time)
    changed = list_past_scores(model, changed_graph.compact(), links.to_queries(), links.time)

    assert changed[:earlier_count] == original[:earlier_count]
    assert changed[earlier_count:] != original[earlier_count:]


@pytest.mark.parametrize(
    ("model", "candidates"),
    [("evidence", "seen"), ("trending", "seen"), ("popularity", "unseen"), ("edgebank", "all")],
    indirect=["model"],
)
def test_compute_past_ranks_equals_ranks_on_a_view_for_each_cutoff(model, graph, links, candidates):
    allowed = np.arange(len(graph.entities)) % 5 > 0
    excluded = Lists.from_pairs(np.arange(len(links)), links.other[::-1], len(links))
    expected = []
    for row, time in enumerate(links.time):
        view, link = graph.slice_before(time), links[row : row + 1]
        (scores,) = model.score(view, link.to_queries())
        link_excluded = excluded.select_queries(np.array([row]))
        expected += ranking.compute_ranks(view, scores, link, link_excluded, allowed, candidates).tolist()

    blocks = past_ranking.score_distinct_queries(model.score_before, graph, links.to_queries(), links.time)
    actual = [
        past_ranking.compute_past_ranks(
            graph,
            block,
            links[rows],
            links.time[rows],
            excluded.select_queries(np.arange(len(links))[rows]),
            allowed,
            candidates,
        )
        for rows, block in blocks
    ]

    assert np.concatenate(actual).tolist() == expected
    assert np.isfinite(expected).any()


@pytest.mark.parametrize(("model", "top"), [("edgebank", 1), ("recurrency", 9)], indirect=["model"])
def test_select_past_top_k_equals_top_k_on_a_view_for_each_cutoff(model, graph, links, top):
    queries = links.to_queries()

    for rows, block in iter_past_blocks(model.score_before(graph, queries, queries.time)):
        actual = past_ranking.select_past_top_k(graph, block, queries.entity[rows], queries.time[rows], top)

        for index, row in enumerate(range(rows.start, rows.stop)):
            view = graph.slice_before(queries.time[row])
            expected = ranking.predict_top_k(model.score, view, queries[row : row + 1], top)
            assert list_rows(actual[actual.query == index]) == list_rows(
                replace(expected, query=expected.query + index)
            )


@pytest.mark.parametrize("model", ["evidence"], indirect=True)
def test_score_links_before_equals_scores_on_a_view_for_each_time(model, graph, links):
    expected = [
        model.score_links(graph.slice_before(time), links[row : row + 1])[0]
        for row, time in enumerate(links.time)
    ]

    assert model.score_links_before(graph, links).tolist() == expected


def test_iter_views_by_time_updates_degrees_as_they_are_counted(graph, links):
    view = graph.mask_facts(graph.facts.get_visible()[::7])
    times = links.time[::-1]

    for past_view, rows in iter_views_by_time(view, times, past_only=True, reads_degrees=True):
        assert past_view.degrees.tolist() == view.slice_before(times[rows[0]]).degrees.tolist()


def test_iter_step_views_splits_where_a_distant_step_becomes_now():
    times = [0.5, 1.5, 2.5, 6.5, 900.25, 900.5, 900.75]
    graph = build_graph([("a", "r", "b", time * DAY) for time in times], calendar=True)
    cutoff_times = np.array([7, 900.3, 900.6, 901]) * DAY

    nows = [view.now for view, rows in iter_step_views(graph, cutoff_times) for _ in cutoff_times[rows]]

    assert nows == [6 * DAY, 6 * DAY, 900 * DAY, 900 * DAY]


def test_queries_keep_candidates_when_indexed_and_concatenated(links):
    queries = links.to_queries("unseen")

    assert queries[:3].concatenate(queries[np.array([5])]).candidates == "unseen"
    assert Queries(*queries.get_columns()).candidates == "seen"
