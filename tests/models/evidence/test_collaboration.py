"""Votes and factors: they find what similar entities chose, from the visible facts alone."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import coldlink
from coldlink.api.results import build_fact_columns
from coldlink.datasets.synthetic_logs import generate_log
from coldlink.graph import Facts, Queries
from coldlink.models.evidence.factors import FACTOR_COUNT, compute_factors, list_leading_rows
from coldlink.models.evidence.schema import FEATURE_NAMES
from coldlink.models.evidence.statistics import compute_statistics


def read_feature(result, view, name):
    """Return a feature of each shortlisted entity of the first query, by label."""
    entities = result.entities[0, : result.shortlist_sizes[0]]
    values = result.features[0, : len(entities), FEATURE_NAMES.index(name)]
    return dict(zip(view.entities.text.gather(entities), values.tolist(), strict=True))


def test_votes_distinguish_what_came_before_with_and_after_a_partner(run_traversal):
    sequence = [("before", 1), ("shared", 2), ("together", 2), ("after", 3), ("last", 4)]
    facts = [(f"voter {i}", "chose", item, time + 5 * i) for i in range(40) for item, time in sequence]
    view = coldlink.read([*facts, ("stranger", "chose", "unrelated", 9), ("new", "chose", "shared", 300)])
    queries = Queries(view.entities.get_ids(["new"]), np.zeros(1, np.int32), np.array([301.0]))

    result = run_traversal(view, compute_statistics(view, use_names=False), queries)

    def list_voted(name):
        votes = read_feature(result, view, f"votes.{name}")
        return sorted((label for label in votes if votes[label] and label != "shared"), key=votes.get)

    assert list_voted("preceding") == ["before"]
    assert list_voted("simultaneous") == ["together"]
    assert list_voted("next") == ["last", "after"]
    assert set(list_voted("co_occurrence")) == {"before", "together", "after", "last"}
    assert set(list_voted("voter_age")) == {"together", "after", "last"}
    assert "unrelated" in list_voted("long_trend")


def test_compute_factors_spans_the_leading_singular_vectors():
    rng = np.random.default_rng(0)
    subjects = rng.integers(200, size=6_000).astype(np.int32)
    objects = (200 + 4 * rng.integers(25, size=6_000) + subjects % 4).astype(np.int32)

    entities, factors = compute_factors(Facts(subjects, 0 * subjects, objects, np.zeros(6_000)))

    assert factors.shape == (300, 2, FACTOR_COUNT)
    assert not factors[:200, 0].any()
    assert not factors[200:, 1].any()
    vectors = factors[200:, 0, :4] / np.linalg.norm(factors[200:, 0, :4], axis=1, keepdims=True)
    is_same_group = entities[200:, None] % 4 == entities[200:] % 4
    np.testing.assert_allclose(vectors @ vectors.T, is_same_group, atol=0.05)


def test_predict_reads_factors_only_after_the_facts_that_they_were_fitted_on(log_predictor):
    graph, model = log_predictor.graph, log_predictor.model
    statistics = model.statistics._replace(factors=model.statistics.factors[::-1].copy())
    altered = coldlink.Predictor(graph, replace(model, statistics=statistics))
    facts = pl.DataFrame(build_fact_columns(graph, graph.facts.get_visible()[-40:]))
    queries = facts.with_columns(object=None)

    assert_frame_equal(altered.score(facts), log_predictor.score(facts))
    assert_frame_equal(
        altered.predict(queries, past_only=True), log_predictor.predict(queries, past_only=True)
    )
    assert not altered.predict(subject=facts["subject"][0]).equals(
        log_predictor.predict(subject=facts["subject"][0])
    )


def test_predict_retrieves_entities_by_their_factors_unless_their_facts_are_removed(log_predictor):
    """Only its factors, which are made those of the query entity's partner, lead to the oldest item."""
    graph, model = log_predictor.graph, log_predictor.model
    facts = graph.decode_facts(graph.facts.get_visible())
    last_times = facts.group_by("object").agg(pl.col("time").max()).sort("time", "object")
    item, partner = last_times["object"].gather([0, -1])
    item_row, partner_row = model.statistics.factor_entities.searchsorted(
        graph.entities.get_ids([item, partner])
    )
    factors = model.statistics.factors.copy()
    factors[item_row] = 10 * factors[partner_row]
    statistics = model.statistics._replace(factors=factors, leading_factor_rows=list_leading_rows(factors))
    options = model.options._replace(limits=model.options.limits._replace(candidates=64))

    def is_listed(view, statistics):
        view = view.add_tables(facts.tail(1).with_columns(subject=pl.lit("new"), object=pl.lit(partner)))
        queries = Queries(
            view.entities.get_ids(["new"]), np.zeros(1, np.int32), np.array([view.now + 86_400])
        )
        (scores,) = replace(model, statistics=statistics, options=options).score(view, queries)
        return graph.entities.get_ids([item])[0] in scores.listed.entity

    assert not is_listed(graph, model.statistics)
    assert is_listed(graph, statistics)
    assert not is_listed(graph.remove_tables(facts.filter(object=item)), statistics)


def test_score_before_ignores_later_facts(log, log_cutoff, log_predictor):
    later_facts = log.facts.get_since(log_cutoff)
    queries = later_facts[:200:5].to_links()[:40].to_queries()
    hidden = log.facts.get_since(queries.time[-1])
    altered = log.mask_facts(hidden).add_facts(replace(hidden, object=np.roll(hidden.object, 7)))

    def collect_scores(view):
        blocks = log_predictor.model.score_before(view, queries, queries.time)
        return np.concatenate([block.scores.value for block in blocks])

    expected = [
        next(log_predictor.model.score(log.slice_before(time).compact(), queries[index : index + 1])).value
        for index, time in enumerate(queries.time)
    ]

    np.testing.assert_array_equal(collect_scores(log), np.concatenate(expected))
    np.testing.assert_array_equal(collect_scores(altered), np.concatenate(expected))


def test_remove_erases_the_factors_of_an_entity(log_predictor):
    predictor = coldlink.Predictor(log_predictor.graph, log_predictor.model)
    entity = predictor.model.statistics.factor_entities[0]

    predictor.remove(entities=[predictor.graph.entities[entity]])

    statistics = predictor.model.statistics
    assert entity not in statistics.factor_entities
    np.testing.assert_array_equal(statistics.factors, log_predictor.model.statistics.factors[1:])


@pytest.mark.parametrize(
    ("repeat_share", "fact_count", "expected"), [(0, 3_000, False), (0.01, 3_000, True), (0, 60, True)]
)
def test_compute_statistics_finds_that_pairs_never_repeat_only_beyond_chance(
    repeat_share, fact_count, expected
):
    log = generate_log(
        fact_count, seed=0, repeat_share=repeat_share, user_count=100, item_count=200, has_time_of_day=True
    )

    assert compute_statistics(log, use_names=True).has_repeats == expected


def test_predict_omits_seen_objects_where_pairs_never_repeat(log_predictor):
    graph = log_predictor.graph
    facts = graph.decode_facts(graph.facts.get_visible())

    answers = log_predictor.predict(subject=facts["subject"].unique().sort()[:30].to_list(), top=500)

    assert answers.join(facts, on=["subject", "object"]).is_empty()
    assert answers.group_by("query").len()["len"].min() > 200
