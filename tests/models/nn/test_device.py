import os

import numpy as np
import pytest
import torch

import coldlink
from coldlink.datasets import synthetic
from coldlink.exceptions import ColdlinkError
from coldlink.models.nn.device import CPU, configure_torch

SHORT_META_TRAINING = {"pretraining_steps": 10, "episodes": 10}
GPU_CASES = [
    ("filt", SHORT_META_TRAINING),
    ("filt", SHORT_META_TRAINING | {"preset": "paper", "aggregation_steps": 2}),
    *(("filt", SHORT_META_TRAINING | {"encoder": name}) for name in ("rgcn", "time2vec", "attention")),
    ("gen", SHORT_META_TRAINING),
    ("gen", SHORT_META_TRAINING | {"transductive": True}),
    ("complex", {"preset": "paper", "most_steps": 10}),
    ("tntcomplex", {"preset": "paper", "most_steps": 10}),
    ("mean", {"padded": True, "most_steps": 10}),
    *((name, {"most_steps": 10}) for name in ("bique-fair", "telm-fair", "tero-fair", "mean", "lan")),
]


@pytest.fixture(scope="module")
def graph():
    return synthetic.generate_graph(3_000)


def predict_scores(predictor):
    """Return the scores of all entities, for a query from a known entity and for one from a newcomer."""
    known_entity = predictor.graph.entities.text[0]
    fact = ("Ada", predictor.graph.relations.text[0], known_entity, predictor.now)
    facts = [fact] if predictor.model.abilities.uses_new_facts else None
    tables = [predictor.predict(subject=name, facts=facts, top=10**6) for name in (known_entity, "Ada")]
    return np.concatenate([table.sort("entity")["score"] for table in tables])


def test_fit_rejects_missing_device_and_lists_valid_ones(graph):
    with pytest.raises(ColdlinkError, match="no device 'cuda:99' here: choose from auto, cpu"):
        coldlink.fit(graph, "complex", device="cuda:99")


def test_fit_reads_device_from_environment_unless_it_is_passed(graph, monkeypatch):
    monkeypatch.setenv("COLDLINK_DEVICE", "invalid")

    with pytest.raises(ColdlinkError, match="no device 'invalid'"):
        coldlink.fit(graph, "complex", most_steps=1)
    assert coldlink.fit(graph, "complex", most_steps=1, device="cpu").model.device == CPU


@pytest.mark.parametrize("workspace", [None, ":16:8"])
def test_configure_torch_restores_process_settings_after_error(monkeypatch, workspace):
    monkeypatch.delenv("CUBLAS_WORKSPACE_CONFIG", raising=False)
    if workspace:
        monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", workspace)
    original_thread_count = torch.get_num_threads()
    monkeypatch.setenv("COLDLINK_THREADS", str(original_thread_count + 1))

    with pytest.raises(KeyboardInterrupt), configure_torch(torch.device("cuda")):
        assert torch.are_deterministic_algorithms_enabled()
        assert not torch.utils.deterministic.fill_uninitialized_memory
        assert os.environ["CUBLAS_WORKSPACE_CONFIG"] == (workspace or ":4096:8")
        assert torch.get_num_threads() == original_thread_count + 1
        raise KeyboardInterrupt

    assert not torch.are_deterministic_algorithms_enabled()
    assert torch.utils.deterministic.fill_uninitialized_memory
    assert os.environ.get("CUBLAS_WORKSPACE_CONFIG") == workspace
    assert torch.get_num_threads() == original_thread_count


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize(("name", "settings"), GPU_CASES)
def test_fit_on_gpu_is_reproducible_matches_cpu_and_loads_on_cpu(graph, tmp_path, name, settings):
    original_workspace = os.environ.get("CUBLAS_WORKSPACE_CONFIG")

    predictor = coldlink.fit(graph, name, **settings)

    assert all(weight.is_cuda for weight in predictor.model.weights.values())
    assert not torch.are_deterministic_algorithms_enabled()
    assert os.environ.get("CUBLAS_WORKSPACE_CONFIG") == original_workspace
    scores = predict_scores(predictor)
    np.testing.assert_array_equal(
        predict_scores(coldlink.fit(graph, name, device="cuda", **settings)), scores
    )
    cpu_scores = predict_scores(coldlink.fit(graph, name, device="cpu", **settings))
    assert np.corrcoef(cpu_scores, scores)[0, 1] > 0.99
    predictor.save(tmp_path / "model")
    np.testing.assert_allclose(predict_scores(coldlink.load(tmp_path / "model")), scores, atol=1e-4)
