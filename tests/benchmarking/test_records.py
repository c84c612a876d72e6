import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import coldlink
from coldlink import ColdlinkError
from coldlink.datasets import synthetic
from coldlink.recording.records import Run, get_run_directory, load_runs

COST_COLUMNS = ("fit_seconds", "peak_memory_mb")
STORED_RUN_DIRECTORY = Path(__file__).parents[2] / "results/runs/ICEWS05-15-bique-test-k1-seed0-0a653272a9"


def test_benchmark_resumes_from_records_with_same_result(benchmark_graph, stub_model, tmp_path):
    stub_model.interrupt_after = 2
    with pytest.raises(KeyboardInterrupt):
        coldlink.benchmark(benchmark_graph, stub_model, seeds=3, records=tmp_path)

    resumed = coldlink.benchmark(benchmark_graph, stub_model, seeds=3, records=tmp_path)

    assert [settings.seed for settings in stub_model.fitted_settings] == [0, 1, 2]
    uninterrupted = coldlink.benchmark(benchmark_graph, stub_model, seeds=3)
    assert_frame_equal(resumed.drop(COST_COLUMNS), uninterrupted.drop(COST_COLUMNS))
    assert_frame_equal(coldlink.results(tmp_path), resumed)


def test_benchmark_reuses_record_only_for_same_settings_and_data(benchmark_graph, stub_model, tmp_path):
    other_graph = coldlink.split(synthetic.generate_graph(2_000), min_facts=6, ratios=(1, 1, 1), seed=1)
    calls = [(benchmark_graph, {}), (benchmark_graph, {"scale": 2}), (other_graph, {}), (benchmark_graph, {})]

    for graph, settings in calls:
        coldlink.benchmark(graph, stub_model, shots=1, settings=settings, records=tmp_path)

    assert len(stub_model.fitted_settings) == len(list(tmp_path.iterdir())) == 3


def test_benchmark_records_settings_metrics_and_costs(benchmark_graph, stub_model, tmp_path):
    table = coldlink.benchmark(benchmark_graph, stub_model, shots=1, records=tmp_path)

    record = json.loads(next(tmp_path.glob("*/run.json")).read_text())
    assert record["plan"]["settings"] == {"names": False, "scale": 1, "unused": 0}
    assert record["metrics"]["static"]["mrr"] == pytest.approx(table["mrr"][0])
    assert record["fit"]["parameters"] == 7
    assert len(record["fit"]["curve"]) == 3
    assert record["fit"]["environment"]["numpy"] == np.__version__
    # Runs are grouped by the text of their config, so the key order is part of the format too.
    assert list(record["plan"]) == list(Run.load(STORED_RUN_DIRECTORY).config)


def test_save_reproduces_stored_record(tmp_path):
    run = Run.load(STORED_RUN_DIRECTORY)

    run.save(tmp_path)

    directory = tmp_path / STORED_RUN_DIRECTORY.name
    assert (directory / "run.json").read_text() == (STORED_RUN_DIRECTORY / "run.json").read_text()
    assert_frame_equal(Run.load(directory).ranks, run.ranks)


def test_save_keeps_record_that_another_process_wrote_first(tmp_path):
    run = Run.load(STORED_RUN_DIRECTORY)
    run.save(tmp_path)

    replace(run, fit_info={"seconds": 0}).save(tmp_path)

    assert list(tmp_path.iterdir()) == [get_run_directory(run.config, tmp_path)]
    assert load_runs(tmp_path)[0].fit_info == run.fit_info


def test_save_reports_unwritable_directory(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(ColdlinkError, match="Cannot write"):
        Run.load(STORED_RUN_DIRECTORY).save(tmp_path / "file")


def test_load_runs_rejects_missing_and_damaged_records(tmp_path):
    with pytest.raises(ColdlinkError, match="contains no run record"):
        load_runs(tmp_path)

    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "run.json").write_text("{")
    with pytest.raises(ColdlinkError, match="is damaged"):
        load_runs(tmp_path)


def test_load_reports_record_of_a_newer_version(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 99}')

    with pytest.raises(ColdlinkError, match="newer coldlink: upgrade"):
        Run.load(tmp_path)
