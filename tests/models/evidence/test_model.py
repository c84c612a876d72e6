from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import coldlink
from coldlink.api import open_source
from coldlink.graph import Links
from coldlink.graph.relations import to_directed_relation
from coldlink.models.evidence.schema import build_feature_mask


def apply_hardswish(values):
    return values * np.clip(values / 6 + 0.5, 0, 1)


def compute_reference_logits(ranker, features, query_features):
    """Return the logits of the rows of `features`, and the residual logit, in plain NumPy."""
    logits, residual_logits = [], []
    for first, second, third, bias_weights, output, residual in zip(*ranker, strict=True):
        biases = np.split(np.append(query_features, 1) @ bias_weights, 3)
        hidden = features
        for weights, bias in zip((first, second, third), biases, strict=True):
            hidden = apply_hardswish(hidden @ weights + bias)
        logits.append(hidden @ output)
        residual_logits.append(np.append(apply_hardswish(biases[2]), 1) @ residual)
    return np.mean(logits, axis=0), np.mean(residual_logits)


def flatten_predictor(predictor, flattening):
    weights = predictor.model.weights._replace(flattening=flattening)
    return coldlink.Predictor(predictor.graph, replace(predictor.model, weights=weights))


def test_flattening_evens_out_the_best_answers_and_keeps_their_order(predictor, hub):
    flattened = flatten_predictor(predictor, 0.6)

    plain_answers, answers = (p.predict(subject=hub) for p in (flatten_predictor(predictor, 0), flattened))

    assert answers["entity"].equals(plain_answers["entity"])
    assert 0 < -answers["score"].diff()[1] < -0.6 * plain_answers["score"].diff()[1]
    assert flattened.predict(subject=hub, top=10_000)["probability"].sum() <= 1
    assert flattened.predict(subject=["Nobody", hub]).filter(query=1)["score"].equals(answers["score"])


def test_fit_calibrates_queries_with_several_simultaneous_answers():
    """A subject keeps its 4 objects for years, so each of them answers a quarter of its facts."""
    rng = np.random.default_rng(0)
    rows = [
        (f"s{subject}", "r", f"o{target}", year)
        for subject in range(250)
        for target in rng.choice(400, 4, replace=False)
        for year in range(rng.integers(12), 16)
    ]

    answers = coldlink.fit(rows, queries=12_000).predict(subject=[f"s{index}" for index in range(50)], top=1)

    assert answers["probability"].mean() == pytest.approx(0.25, abs=0.1)


def test_predict_leaves_probability_for_residual_class(predictor, hub):
    answers = predictor.predict([(hub, "Consult", None, None), ("Nobody", "Praise", None, None)], top=10_000)

    totals = answers.group_by("query").agg(pl.col("probability").sum())["probability"]

    assert ((totals > 0.5) & (totals < 1)).all()


def test_score_ranks_pairs_outside_shortlist_by_their_own_features(predictor, model, hub, run_traversal):
    graph, limits = predictor.graph, model.options.limits
    predictor = flatten_predictor(predictor, 0)
    answers = predictor.predict(subject=hub, relation="Consult", top=10_000)[limits.shortlist + 50 :]
    query = graph.entities.get_ids([hub]), to_directed_relation(graph.relations.get_ids(["Consult"]))
    time = np.array([graph.axis.get_next_step(graph.now)])
    expected = {}
    for entity in answers["entity"].gather_every(5):
        link = Links(*query, time, graph.entities.get_ids([entity]))
        result = run_traversal(
            graph, model.statistics, link.to_queries(), model.weights.preranker, link.other, limits=limits
        )
        assert result.target_rows[0] == limits.shortlist
        logits, residual_logit = compute_reference_logits(
            model.weights.ranker, result.features[0], result.query_features[0]
        )
        log_normalizer = np.logaddexp.reduce([*logits[: limits.shortlist], residual_logit])
        expected[entity] = min(logits[limits.shortlist], residual_logit) - log_normalizer

    scored = predictor.score(answers.select("subject", "relation", "object", "time"))

    scores = dict(scored.select("object", "score").rows())
    assert len(expected) >= 5
    assert {entity: scores[entity] for entity in expected} == pytest.approx(expected, abs=1e-3)
    assert not np.allclose(scored["score"], answers["score"])
    assert scored["score"].n_unique() > 0.9 * len(scored)


def test_predict_is_invariant_to_time_scale(tables, hub):
    facts = tables.facts.with_columns(pl.col("time").cast(pl.Int64) - 19_000)

    original, scaled = (
        open_source(facts.with_columns(pl.col("time") * scale)).predict(subject=hub, relation="Consult")
        for scale in (1, 7)
    )

    assert original.drop("time").equals(scaled.drop("time"))


@pytest.mark.parametrize("use_names", [False, True])
def test_fit_reads_names_only_when_enabled(use_names, graph, hub):
    predictor = coldlink.fit(graph, names=use_names, queries=600)

    similar_name, unrelated_name = (
        predictor.predict(subject=subject, relation="Consult")["score"]
        for subject in (f"New {hub}", "Nobody")
    )

    assert similar_name.equals(unrelated_name) == (not use_names)


def test_fit_uses_pretrained_weights_for_small_graph(caplog):
    facts = [("a", "met", "b", 1), ("a", "met", "b", 2), ("c", "met", "d", 2), ("e", "met", "d", 3)]

    answers = coldlink.fit(facts).predict(subject="a", relation="met")

    assert "pretrained weights" in caplog.text
    assert answers["entity"][0] == "b"


def test_fit_gives_no_weight_to_omitted_kinds(graph):
    ranker = coldlink.fit(graph, kinds="own,activity", queries=600).model.weights.ranker

    assert np.abs(ranker.first_weights[:, build_feature_mask("own")]).max() > 0
    assert np.abs(ranker.first_weights[:, build_feature_mask("peers")]).max() == 0
