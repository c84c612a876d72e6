import numpy as np
import pytest
from safetensors.numpy import load_file

from coldlink import ColdlinkError
from coldlink.api import open_source
from coldlink.models.evidence.model import Evidence
from coldlink.models.evidence.serialization import serialize_weights
from coldlink.models.evidence.settings import EvidenceSettings
from coldlink.models.evidence.training.pretraining import pretrain_weights


def test_pretrain_weights_saves_joint_fit_of_three_graph_variants(graph, tmp_path, monkeypatch):
    path = tmp_path / "weights.safetensors"
    fit_jointly = Evidence.fit_jointly
    calls = []

    def record_fit(variants, settings, logs):
        models = fit_jointly(variants, settings, logs)
        calls.append((variants, settings, logs, models))
        return models

    monkeypatch.setattr(Evidence, "fit_jointly", record_fit)

    pretrain_weights([graph], path, queries=1_000, seed=5)

    ((variants, settings, logs, models),) = calls
    inputs = [
        (len(variant.facts), len(variant.concepts.labels), use_names) for variant, use_names in variants
    ]
    fact_count, concept_count = len(graph.facts), len(graph.concepts.labels)
    assert inputs == [(fact_count, concept_count, True), (fact_count, 0, True), (fact_count, 0, False)]
    assert settings == EvidenceSettings(queries=1_000, seed=5)
    assert len(logs) == 1
    for model in models:
        np.testing.assert_equal(load_file(path), serialize_weights(model.weights).arrays)


def test_pretrain_weights_replaces_only_pretrained_weights(tmp_path, monkeypatch):
    path = tmp_path / "weights.safetensors"
    predictor = open_source([("a", "r", "b", 1)])
    monkeypatch.setattr(Evidence, "fit_jointly", lambda *_: [predictor.model])
    pretrain_weights([], path, queries=300, seed=0)
    pretrain_weights([], path, queries=300, seed=0)
    path.unlink()
    predictor.save(path)

    with pytest.raises(ColdlinkError, match="is not a file of pretrained weights"):
        pretrain_weights([], path, queries=300, seed=0)
