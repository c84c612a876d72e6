from dataclasses import replace

import numpy as np
import pytest

import coldlink
from coldlink.graph import Queries
from coldlink.graph.relations import to_directed_relation
from coldlink.models.evidence.kernels.simd import WIDTH
from coldlink.models.evidence.query_blocks import build_query_block
from coldlink.models.evidence.schema import CHANNELS, GROUP, SHORTLIST_SIZE, TOP_COUNT, TRAINING_LIST_SIZE
from coldlink.models.evidence.statistics import compute_statistics
from coldlink.sampling.queries import sample_completion_queries


def test_traverse_gives_equal_results_with_and_without_degree_table(graph, model):
    facts = graph.facts.get_visible()
    view = graph.mask_facts(facts[::7]).slice_before(facts.time[-500])
    block = build_query_block(view, model.statistics, facts[-20:].to_links().to_queries())
    without_table = model.traverser.build_context(view, model.statistics, model.options, query_count=0)
    assert len(without_table.degrees) == 0

    results = []
    for context in (without_table, without_table._replace(degrees=view.degrees)):
        with model.traverser.traverse(context, model._prerankers, block) as (result, _):
            results.append([result.entities.copy(), result.features[:, :SHORTLIST_SIZE].copy()])

    np.testing.assert_equal(*results)


def test_traverse_reuses_workspace_only_after_it_is_released(graph, model):
    context = model.traverser.build_context(graph, model.statistics, model.options, query_count=1)
    arguments = (
        context,
        model._prerankers,
        build_query_block(graph, model.statistics, graph.facts.get_visible()[:1].to_links().to_queries()),
    )

    with (
        model.traverser.traverse(*arguments) as (_, outer),
        model.traverser.traverse(*arguments) as (_, inner),
    ):
        assert inner is not outer
    with replace(model).traverser.traverse(*arguments) as (_, reused):
        assert reused is outer


def test_traverse_sums_channels_of_partner_facts(run_traversal):
    graph = coldlink.read(
        [("new", "met", "p", 10), ("p", "met", "c", 10), ("p", "paid", "c", 11), ("p", "met", "d", 500)]
    )
    relation = to_directed_relation(graph.relations.get_ids(["met"]))
    queries = Queries(graph.entities.get_ids(["new"]), relation, np.array([10.0]))
    expected_sums = {
        ("any", "constant"): 2,
        ("same", "constant"): 1,
        ("any", "instant"): 1,
        ("any", "days"): 1 + np.exp(-1 / 2),
    }

    result = run_traversal(graph, compute_statistics(graph, use_names=True), queries)

    row = result.entities[0].tolist().index(graph.entities.get_ids(["c"])[0])
    channels = result.features[0, row, GROUP.partners * WIDTH :]
    for channel, total in expected_sums.items():
        # The only partner has weight 1 and four facts, so its damping is 1 / 2. The logarithm is within 0.09.
        expected = np.log2(1 + 1_024 * np.sqrt(total) / 2)
        assert channels[CHANNELS.index(channel)] == pytest.approx(expected, abs=0.09)


def test_traverse_ignores_hidden_facts_of_simulated_newcomers(graph, model, run_traversal):
    view, group = sample_completion_queries(graph, 300, np.random.default_rng(0))
    links = group.links
    statistics = compute_statistics(view, use_names=True)
    hidden = view.facts.hidden.facts
    altered = replace(hidden, object=np.roll(hidden.object, 1), time=hidden.time + 0.5)
    altered_view = replace(view, facts=view.add_facts(altered).compact().facts).mask_facts(altered)

    expected, actual = (
        run_traversal(source, statistics, links[:64].to_queries(), model.weights.preranker)
        for source in (view, altered_view)
    )

    assert not view.facts.contains(links.to_facts()).any()
    np.testing.assert_array_equal(actual.entities, expected.entities)
    np.testing.assert_array_equal(actual.features, expected.features)
    np.testing.assert_array_equal(actual.query_features, expected.query_features)


def test_traverse_samples_shortlist_with_answer_and_unchanged_features(graph, model, run_traversal):
    queries = graph.facts.get_visible()[-1:].to_links()[:1].to_queries()
    arguments = graph, model.statistics, queries, model.weights.preranker
    full = run_traversal(*arguments)
    answer_row, stride = TOP_COUNT + 7, 3
    expected_rows = [*range(TOP_COUNT), *range(TOP_COUNT + 1, SHORTLIST_SIZE, stride)]

    sampled = run_traversal(*arguments, targets=full.entities[0, answer_row], sample_stride=stride)

    assert answer_row in expected_rows
    assert (
        sampled.entities[0, : sampled.shortlist_sizes[0]].tolist() == full.entities[0, expected_rows].tolist()
    )
    np.testing.assert_array_equal(sampled.features[0, :TRAINING_LIST_SIZE], full.features[0, expected_rows])
