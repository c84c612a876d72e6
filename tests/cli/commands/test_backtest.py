import io
import re

import polars as pl
import pytest

BASELINE_BACKTEST = "backtest --model recurrency --since 2024-02-10"


def test_backtest_prints_the_headline_first_and_writes_the_report(synthetic_facts_path, tmp_path, run_cli):
    report_path = tmp_path / "report.html"

    result = run_cli(BASELINE_BACKTEST, synthetic_facts_path, "--new-links", "--report", report_path)

    assert result.exit_status == 0
    headline, *_, protocol = result.stdout.splitlines()
    assert "entities with 1 to 3 earlier facts" in headline
    assert "recurrency against the best other model" in result.stdout
    assert protocol.startswith("Forecast protocol")
    assert headline in report_path.read_text(encoding="utf-8")
    assert "Recall@10" in result.stdout
    assert "Recall@10" in report_path.read_text(encoding="utf-8")


def test_backtest_json_summarizes_the_csv_rows(synthetic_facts_path, run_cli, run_json):
    csv_text = run_cli(BASELINE_BACKTEST, synthetic_facts_path, "--format", "csv").stdout
    rows = pl.read_csv(io.StringIO(csv_text)).filter(model="edgebank")

    summary = run_json(BASELINE_BACKTEST, synthetic_facts_path)["by_history"][-1]

    assert (summary["history"], summary["model"], summary["queries"]) == ("all", "edgebank", len(rows))
    assert summary["mrr"] == pytest.approx(rows["reciprocal_rank"].mean())


@pytest.mark.parametrize(
    ("report_name", "message"),
    [("events.csv", "ends in .html"), ("missing/report.html", "no such directory")],
)
def test_backtest_rejects_an_invalid_report_path_before_reading(tmp_path, run_cli, report_name, message):
    result = run_cli("backtest unread.csv --report", tmp_path / report_name)

    assert result.exit_status == 1
    (line,) = result.stderr.splitlines()
    assert message in line


def test_backtest_refuses_to_replace_another_page_before_reading(tmp_path, run_cli):
    path = tmp_path / "index.html"
    path.write_text("<h1>Home</h1>")

    result = run_cli("backtest unread.csv --report", path)

    assert "is not a report" in result.stderr
    assert (result.exit_status, path.read_text()) == (1, "<h1>Home</h1>")


def test_backtest_records_runs_that_results_prints(synthetic_facts_path, tmp_path, run_cli):
    options = "--since 2024-02-10 --model recurrency --new-links --seeds 2 --against popularity --records"

    backtest_output = run_cli(f"backtest {options}", tmp_path / "runs", synthetic_facts_path).stdout
    results_output = run_cli("results --against popularity", tmp_path / "runs").stdout

    for output in (backtest_output, results_output):
        assert f"{synthetic_facts_path.stem}; forecast protocol; since 2024-02-10" in output
        assert re.search(r"new-links protocol.*\n.*nDCG@10 +95% interval +gain", output)
