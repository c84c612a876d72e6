"""The learned baselines: that they learn, and their batched code against plain loops."""

from itertools import islice

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

import coldlink
from coldlink.datasets import synthetic
from coldlink.graph import Links
from coldlink.graph.relations import invert_relation, to_base_relation, to_directed_relation
from coldlink.models import registry
from coldlink.models.baselines import lan
from coldlink.models.baselines.aggregators import AggregatorTrainer
from coldlink.models.baselines.messages import build_messages
from coldlink.models.baselines.neighborhoods import sample_neighbors
from coldlink.models.nn.training import iter_grouped_batches

SMALL_EMBEDDINGS = {"size": 32, "batch": 200, "epochs": 8}


@pytest.fixture(scope="module")
def graph():
    return coldlink.split(synthetic.generate_graph(1_500), min_facts=5, ratios=(2, 1, 2))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, SMALL_EMBEDDINGS) for name in ("complex", "bique", "tntcomplex", "telm")),
        ("complex", SMALL_EMBEDDINGS | {"negatives": 0}),
        ("complex", SMALL_EMBEDDINGS | {"loss": "logistic", "negatives": 10}),
        ("tero", SMALL_EMBEDDINGS | {"margin": 6}),
        *((name, {"size": 32, "epochs": 20}) for name in ("mean", "lan")),
        ("gen", {"size": 32, "episodes": 20}),
    ],
)
def test_fit_scores_training_facts_above_corrupted_ones(graph, name, settings):
    predictor = coldlink.fit(graph, name, checkpoints=1, **settings)
    links = predictor.graph.facts.get_visible()[::10].to_links()
    shuffled_targets = np.random.default_rng(0).permutation(links.other)
    corrupted_links = Links(links.entity, links.relation, links.time, shuffled_targets)

    true_scores = predictor.model.score_absent_links(predictor.graph, links)
    corrupted_scores = predictor.model.score_absent_links(predictor.graph, corrupted_links)

    assert np.mean(true_scores > corrupted_scores) > 0.75


@pytest.mark.parametrize(("name", "overrides"), [("complex", {}), ("tero", {"margin": 6})])
def test_fine_tuning_beats_mean_embedding(graph, name, overrides):
    settings = SMALL_EMBEDDINGS | {"checkpoints": 1} | overrides

    table = coldlink.benchmark(graph, [name, f"{name}-fair"], 3, settings=settings)

    base_mrr, fine_tuned_mrr = table["mrr"][::2]
    assert fine_tuned_mrr > base_mrr + 0.05


def compute_lan_weights(model, relations, messages, query_relation):
    """Return the neural attention plus the logic weight of each neighbor of one entity."""
    weights = model.weights
    rule_ids = model.statistics["rule_ids"]
    confidences = model.statistics["confidences"][rule_ids][:, rule_ids]
    query = weights["query_relations"][query_relation] @ weights["query_weight"]
    logits = []
    logic_weights = []
    for relation, message in zip(relations, messages, strict=True):
        logits.append(weights["attention_vector"][0] @ (query + message @ weights["key_weight"]).tanh())
        redundancy = max([0, *(confidences[other, relation] for other in relations if other != relation)])
        logic_weights.append(confidences[relation, query_relation] / (1 + redundancy))
    return torch.stack(logits).softmax(0) + torch.tensor(logic_weights).float()


@pytest.mark.parametrize(("name", "reciprocal"), [("mean", True), ("mean", False), ("lan", True)])
def test_aggregator_score_matches_sum_of_neighbor_messages(graph, name, reciprocal):
    predictor = coldlink.fit(graph, name, size=8, epochs=1, reciprocal=reciprocal, device="cpu")
    model = predictor.model
    hub, second_hub = predictor.graph.entities.text[np.argsort(-predictor.graph.degrees)[:2]]
    predictor.add([("Ada", "Consult", hub, "2024-02-01"), (second_hub, "Praise", "Ada", "2024-02-02")])
    view = predictor.graph
    entities = model.build_entity_table(view)

    def embed_entity(entity_id, query_relation):
        _, links = view.facts.near(np.array([entity_id]), -1e18, model.settings.neighbours)
        messages = []
        for relation, neighbor_id in zip(links.relation, links.other, strict=True):
            normal = normalize(model.weights["normals"][relation], dim=0)
            messages.append(entities[neighbor_id] - (normal @ entities[neighbor_id]) * normal)
        neighbor_weights = torch.ones(len(messages))
        if name == "lan":
            neighbor_weights = compute_lan_weights(model, links.relation, messages, query_relation)
        return normalize(neighbor_weights @ torch.stack(messages), dim=0)

    head_id, tail_id = view.entities.get_ids(["Ada", second_hub])
    accuse = to_directed_relation(int(view.relations.get_ids(["Accuse"])[0]))
    inverse = invert_relation(accuse)
    translations = normalize(model.weights["translations"])
    head, tail = embed_entity(head_id, accuse), embed_entity(tail_id, inverse)
    inverse_translation = translations[inverse] if reciprocal else -translations[accuse]
    differences = [head + translations[accuse] - tail, tail + inverse_translation - head]
    ends = np.array([head_id, tail_id])

    scores = model.score_absent_links(view, Links(ends, np.array([accuse, inverse]), np.zeros(2), ends[::-1]))

    assert scores == pytest.approx([-difference.abs().sum().item() for difference in differences], abs=1e-4)


@pytest.mark.parametrize("name", ["mean", "lan"])
def test_aggregator_trainer_embeds_a_batch_as_the_whole_graph(graph, name):
    model = coldlink.fit(graph, name, size=8, epochs=1, padded=True, device="cpu").model
    entity_ids = np.flatnonzero(graph.degrees)[[7, 2, 7, 7, 0]]
    query_relations = np.array([0, 1, 3, 0, 3])
    edges = model.build_neighborhoods(graph)
    messages = build_messages(edges, model.weights["entities"], model.weights["normals"])
    aggregator = model.build_aggregator(messages)
    expected = [
        aggregator(np.full(len(graph.entities), relation))[entity_id]
        for entity_id, relation in zip(entity_ids, query_relations, strict=True)
    ]

    trainer = AggregatorTrainer(model, graph, np.random.default_rng(0))

    torch.testing.assert_close(
        trainer.aggregate_neighbors(entity_ids, query_relations), torch.stack(expected)
    )


def test_iter_grouped_batches_yields_each_link_once_in_groups_of_one_relation():
    link_ids = np.arange(24)
    links = Links(link_ids, link_ids % 3, np.zeros(24), link_ids)

    batches = list(islice(iter_grouped_batches(links, 12, 4, np.random.default_rng(0)), 2))

    assert sorted(np.concatenate([batch.entity for batch in batches])) == list(link_ids)
    assert all(len(set(group)) == 1 for batch in batches for group in batch.relation.reshape(3, 4))


def test_shuffled_neighbors_span_all_times_and_one_added_fact_replaces_at_most_one():
    predictor = coldlink.fit([("hub", "meet", f"e{day}", day) for day in range(0, 400, 2)], "mean", epochs=1)
    (hub_id,) = predictor.graph.entities.get_ids(["hub"])

    def sample_hub_times():
        links = sample_neighbors(predictor.graph, 16, "shuffled")
        return set(links.time[links.entity == hub_id])

    original_times = sample_hub_times()
    predictor.add([("hub", "meet", "Ada", 1)])

    assert len(original_times) == 16
    assert {time // 100 for time in original_times} == {0, 1, 2, 3}
    assert len(original_times & sample_hub_times()) >= 15


def test_lan_confidences_are_entity_fractions_and_zero_for_rare_relations(monkeypatch):
    monkeypatch.setattr(lan, "_MAX_RULE_RELATIONS", 4)
    rows = ["a meet x", "b meet x", "c meet x", "a call y", "d call y", "a sue z"]
    predictor = coldlink.fit([(*row.split(), 1) for row in rows], "lan", size=4, epochs=1)
    relations = to_directed_relation(predictor.graph.relations.get_ids(["meet", "call", "sue"]))

    confidences = predictor.model.statistics["confidences"]
    meet, call, sue = predictor.model.statistics["rule_ids"][relations]

    assert confidences.shape == (5, 5)
    assert confidences[[meet, call, sue, meet], [call, meet, meet, sue]] == pytest.approx(
        [1 / 3, 1 / 2, 0, 0]
    )


def test_inductive_gen_score_matches_mean_of_basis_messages(graph):
    predictor = coldlink.fit(graph, "gen", size=8, bases=3, episodes=3, pretraining_steps=5, device="cpu")
    view = predictor.graph
    weights = predictor.model.weights
    hub_id, second_hub_id = np.argsort(-view.degrees)[:2]
    consult, praise = to_directed_relation(view.relations.get_ids(["Consult", "Praise"]))
    facts = [
        ("Ada", "Consult", view.entities[hub_id], "2024-02-01"),
        (view.entities[second_hub_id], "Praise", "Ada", "2024-02-02"),
    ]

    def compute_message(neighbor_id, relation):
        coefficients = weights["inductive.coefficients"][relation]
        bases = weights["inductive.bases"].chunk(3, dim=1)
        matrix = sum(coefficient * basis for coefficient, basis in zip(coefficients, bases, strict=True))
        relation_embedding = weights["relations"][to_directed_relation(to_base_relation(relation))]
        return torch.cat([weights["entities"][neighbor_id], relation_embedding]) @ matrix

    newcomer = (
        compute_message(hub_id, consult) + compute_message(second_hub_id, invert_relation(praise))
    ) / 2
    expected = (newcomer * weights["relations"][praise]) @ weights["entities"][hub_id]

    table = predictor.score([("Ada", "Praise", view.entities[hub_id], "2024-02-03")], facts=facts)

    assert table["score"][0] == pytest.approx(expected.item(), abs=1e-5)


@pytest.mark.parametrize(
    "name", [name for name in registry.MODELS if "paper" in registry.get_model_class(name).presets]
)
def test_fit_with_paper_preset_gives_finite_scores(graph, name):
    settings_type = registry.get_model_class(name).settings_type
    limits = {"size": 16, "most_steps": 2, "episodes": 2, "pretraining_steps": 2, "checkpoints": 1}
    settings = {setting: value for setting, value in limits.items() if hasattr(settings_type, setting)}

    predictor = coldlink.fit(graph, name, preset="paper", **settings)

    assert predictor.predict(subject="Ada")["score"].is_finite().all()
