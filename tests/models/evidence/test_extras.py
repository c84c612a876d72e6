"""Entities without a fact, and those that replace the candidates which a filter removes."""

from dataclasses import replace

import numpy as np
import pytest

import coldlink
from coldlink.api import open_source
from coldlink.benchmarking.protocols import open_protocol
from coldlink.datasets.synthetic_logs import generate_log
from coldlink.models.evidence.model import Evidence
from coldlink.models.evidence.schema import CANDIDATE_COUNT


def get_scores(answers):
    return dict(answers.select("entity", "score").rows())


@pytest.fixture(scope="module")
def catalog_predictor(log_predictor):
    """The log with a new item of each group, which has only its concept."""
    predictor = coldlink.Predictor(log_predictor.graph, log_predictor.model)
    predictor.add(concepts={f"launch {group}": [f"i group {group}"] for group in range(4)})
    return predictor


@pytest.fixture(scope="module")
def users_by_group(log, log_predictor):
    """For each group, a user who chose many of its items."""
    facts = log.decode_facts(log_predictor.graph.facts.get_visible())
    counts = (
        facts.join(log.decode_concepts(), left_on="object", right_on="entity")
        .group_by("subject", "concept")
        .len()
    )
    return [
        counts.filter(concept=f"i group {group}").sort("len", "subject")["subject"][-3] for group in range(4)
    ]


def test_predict_ranks_unseen_entities_by_their_attributes(catalog_predictor, users_by_group):
    launches = [f"launch {group}" for group in range(4)]

    answers = catalog_predictor.predict(subject=users_by_group, among=launches)

    assert answers.filter(rank=1)["entity"].to_list() == launches


def test_predict_gives_unseen_entities_the_same_probability_in_every_call(catalog_predictor, users_by_group):
    user = users_by_group[0]
    seen, unseen, both = (
        catalog_predictor.predict(subject=user, candidates=candidates, top=top)
        for candidates, top in (("seen", 100), ("unseen", 3), ("all", 2_000))
    )

    scored = catalog_predictor.score(unseen.select("subject", "relation", "object", "time"))

    assert (get_scores(seen) | get_scores(unseen)).items() <= get_scores(both).items()
    assert scored["score"].to_list() == pytest.approx(unseen["score"].to_list())
    assert 0.3 < both["probability"].sum() <= 1


def test_unseen_weight_multiplies_odds_of_unseen_entities(catalog_predictor, users_by_group):
    weighted = coldlink.Predictor(catalog_predictor.graph, replace(catalog_predictor.model, unseen_weight=50))
    plain_answers, answers = (
        predictor.predict(subject=users_by_group[0], candidates="all", top=2_000)
        for predictor in (catalog_predictor, weighted)
    )
    launch = answers.filter(entity="launch 0")

    plain_scores, scores = get_scores(plain_answers), get_scores(answers)
    best = catalog_predictor.predict(subject=users_by_group[0])["entity"][0]
    assert scores["launch 0"] - scores[best] == pytest.approx(
        plain_scores["launch 0"] - plain_scores[best] + np.log(50)
    )
    assert scores[best] < plain_scores[best]
    assert answers["probability"].sum() <= 1
    assert weighted.score(launch.select("subject", "relation", "object", "time"))["score"][
        0
    ] == pytest.approx(scores["launch 0"])
    assert weighted.predict(subject=users_by_group[0]).equals(
        catalog_predictor.predict(subject=users_by_group[0])
    )


def test_fit_sets_unseen_weight_only_for_validation_that_ranks_unseen_entities(graph):
    protocol = open_protocol(graph, "emerging")
    validation = protocol.build_validation_set(shots=0)

    def fit_weight(validation, **settings):
        settings = Evidence.build_settings(queries=500, **settings)
        model = Evidence.fit(protocol.training_graph, settings, validation)
        return Evidence.from_state(model.state()).unseen_weight

    assert fit_weight(validation) > 2
    assert fit_weight(validation, unseen_weight=1.5) == 1.5
    assert fit_weight(replace(validation, ranks_unseen=False)) == 1


def test_predict_explains_unseen_entity_by_its_attribute(catalog_predictor, users_by_group):
    answers = catalog_predictor.predict(subject=users_by_group[2], among=["launch 2"], explain=True)

    assert 'the concept "i group 2"' in answers["reasons"][0][0]["words"]


def test_predict_ranks_new_objects_of_subject_with_more_objects_than_candidates():
    log = generate_log(
        20_000,
        seed=0,
        user_count=800,
        item_count=1_600,
        group_count=2,
        group_preference=1_000,
        popularity_spread=0.3,
        item_lifetime=1e4,
        repeat_share=0.3,
        sequel_share=0,
        item_concept_accuracy=1.0,
    )
    group_items = log.decode_concepts().filter(concept="i group 0")["entity"]
    items = group_items.filter(log.degrees[log.entities.get_ids(group_items)] > 0).sort().to_list()
    predictor = open_source(log)
    predictor.add([("heavy", "chose", item, predictor.now) for item in items[: CANDIDATE_COUNT + 100]])

    answers = predictor.predict(subject="heavy", new="pair", top=20)

    assert len(answers) == 20
    assert set(answers["entity"]) <= set(items[CANDIDATE_COUNT + 100 :])


def test_predict_scores_every_entity_of_among_and_changes_no_candidate(predictor, hub):
    subject = predictor.graph.entities[int(np.flatnonzero(predictor.graph.degrees == 1)[0])]
    unfiltered = predictor.predict(subject=subject, relation="Consult", top=10_000)
    among = [*unfiltered["entity"][:100:10], *unfiltered["entity"][-10:]]

    scores = get_scores(predictor.predict(subject=subject, relation="Consult", among=among, top=20))

    expected = get_scores(unfiltered)
    assert [scores[entity] for entity in among[:10]] == [expected[entity] for entity in among[:10]]
    assert len({scores[entity] for entity in among[10:]}) > len({expected[entity] for entity in among[10:]})
