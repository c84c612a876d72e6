from dataclasses import replace

import numpy as np
import pytest

from coldlink.models.evidence.options import EVENT_LIMITS, TraversalOptions
from coldlink.models.evidence.training import simulation
from coldlink.task.evaluator import EvaluationSet


@pytest.mark.parametrize("graph_name", ["graph", "log"])
def test_simulate_queries_keeps_answers_out_of_views_and_statistics(graph_name, request, monkeypatch):
    graph = request.getfixturevalue(graph_name)
    compute_statistics, counted_views = simulation.compute_statistics, {}

    def record_view(view, *arguments, **keywords):
        statistics = compute_statistics(view, *arguments, **keywords)
        counted_views[id(statistics)] = view
        return statistics

    monkeypatch.setattr(simulation, "compute_statistics", record_view)

    queries = simulation.simulate_queries(
        graph,
        TraversalOptions(True, EVENT_LIMITS),
        simulation.select_mix(graph, None),
        2_000,
        np.random.default_rng(0),
    )

    groups = [batch.group for batch in queries.ordinary]
    kinds = {(np.isinf(group.cutoff_times[0]), group.new_answers is None) for group in groups}
    assert kinds == {(True, True), (False, True), (False, False)}
    assert queries.emergence
    for batch in queries.ordinary + queries.emergence:
        links, cutoff_times = batch.group.links, batch.group.cutoff_times
        counted_view = counted_views[id(batch.statistics)]
        if np.isinf(cutoff_times[0]):
            assert not batch.view.facts.contains(links.to_facts()).any()
            assert not counted_view.facts.contains(links.to_facts()).any()
            assert not len(batch.statistics.factors)
        else:
            assert (cutoff_times <= links.time).all()
            assert counted_view.facts.get_time_range()[1] < cutoff_times.min()


def test_select_mix_favors_completion_for_a_log_without_history_or_with_past_validation(log):
    facts = log.facts.get_visible()
    undated_log = log.replace_facts(replace(facts, time=0 * facts.time))
    past, future = (
        EvaluationSet(
            log, replace(facts[:9], time=facts.time[:9] + shift).to_links(), facts, np.ones(1, bool)
        )
        for shift in (0, 1e9)
    )

    mixes = [
        simulation.select_mix(*case)
        for case in ((log, None), (log, future), (log, past), (undated_log, None))
    ]

    assert [mix.completion > mix.forecast for mix in mixes] == [False, False, True, True]
