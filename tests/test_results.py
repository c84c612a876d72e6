"""The scripts of `results/`, and the accuracy figures that they generate in the README and the manual."""

import importlib
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from coldlink.datasets import synthetic
from coldlink.recording.records import Run, load_runs
from coldlink.utils.filesystem import compute_source_digest

RESULTS_DIRECTORY = Path(__file__).parents[1] / "results"


def import_script(name):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(RESULTS_DIRECTORY)
        return importlib.import_module(name)


page, record = import_script("page"), import_script("record")
PAGES = {path.name: path.read_text(encoding="utf-8") for path in page.list_page_paths()}


def build_run(ranks, seed=0, model="evidence", source_digest="old", **settings):
    config = {"dataset": "ICEWS14", "data_hash": "0", "protocol": "few-shot", "part": "test", "shots": 1}
    config |= {"model": model, "preset": "default", "inputs": "facts", "seed": seed, "settings": settings}
    environment = {"commit": "abc1234", "source_digest": source_digest}
    return Run(config, {"environment": environment}, pl.DataFrame({"asker": [0, 1], "static": ranks}))


def render_region(name, runs):
    return page.render_page(f"<!-- {name} -->\n| stale | .999 |\n<!-- end -->", page.KeptRuns.from_runs(runs))


def test_pages_match_run_records():
    kept = page.KeptRuns.load()

    outdated_pages = [name for name, text in PAGES.items() if page.render_page(text, kept) != text]

    assert outdated_pages == [], "Run python results/page.py."


def test_pages_have_each_region_once_and_no_other_accuracy_figure():
    region_names = [name for text in PAGES.values() for name in page.REGION_PATTERN.findall(text)]
    figures = {name: page.find_unrecorded_figures(text) for name, text in PAGES.items()}

    assert sorted(region_names) == sorted(page.RENDERERS)
    assert {name: values for name, values in figures.items() if values} == {}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It reaches .447 (.405 to .542).", [".447", ".405", ".542"]),
        ("Its MRR is 0.45, and Hits@10 is 64%.", ["0.45", "64%"]),
        ("| model | nDCG@10 |\n| --- | --- |\n| als | 0.089 |", ["0.089"]),
        ("MRR has a 95% interval with `decay=0.02`. It takes 0.14 s on 15% of the facts.", []),
        ("```console\nMRR 0.447\n```\n\n<!-- main -->\n.447\n<!-- end -->", []),
    ],
)
def test_find_unrecorded_figures_finds_metrics_outside_regions_and_code(text, expected):
    assert page.find_unrecorded_figures(text) == expected


def test_render_page_averages_seeds_and_omits_rows_without_runs():
    text = render_region("summary", [build_run([1.0, 2.0]), build_run([4.0, 4.0], seed=1)])

    assert "concepts | .500 /  |  |  | 2 | abc1234 |" in text
    assert "names" not in text
    assert ".999" not in text


@pytest.mark.parametrize("name", page.RENDERERS)
def test_render_page_needs_no_run(name):
    assert ".999" not in render_region(name, [])


def test_render_page_rejects_runs_with_different_settings():
    with pytest.raises(ValueError, match="delete the outdated ones"):
        render_region("summary", [build_run([1.0, 2.0], size=1), build_run([1.0, 2.0], size=2)])


def test_delete_outdated_runs_keeps_other_models_and_current_code(tmp_path):
    outdated, other_model = build_run([1.0, 2.0]), build_run([1.0, 2.0], model="filt")
    current = build_run([1.0, 2.0], seed=1, source_digest=compute_source_digest())
    for run in (outdated, other_model, current):
        run.save(tmp_path)

    record.delete_outdated_runs([record.Job("few-shot", "ICEWS14", "evidence")], tmp_path)

    assert [run.config for run in load_runs(tmp_path)] == [current.config, other_model.config]


def test_run_jobs_limits_seeds_and_continues_after_failure(tmp_path):
    facts = synthetic.generate_tables(400, days=12).facts
    (tmp_path / "commits").mkdir()
    commits = facts.select(author="subject", file="object", time=pl.col("time").dt.epoch("s"))
    commits.write_parquet(tmp_path / "commits" / "commits.parquet")
    job = record.Job("new-links", "commits", "popularity", seeds=3)
    unreadable_job = replace(job, protocol="forecast", dataset="collegemsg")

    failed_jobs = record.run_jobs([unreadable_job, job], 2, tmp_path, tmp_path / "runs")

    runs = load_runs(tmp_path / "runs")
    assert failed_jobs == [unreadable_job]
    assert [run.config["seed"] for run in runs] == [0, 1]
    assert "| commits |" in render_region("new_links", runs)
