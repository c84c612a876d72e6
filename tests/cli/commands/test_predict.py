from pathlib import Path

import pytest

import coldlink
from coldlink.cli.main import run_command

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.fixture(scope="module")
def synthetic_model_path(synthetic_facts_path):
    path = synthetic_facts_path.with_suffix(".coldlink")
    coldlink.fit(synthetic_facts_path, model="recurrency").save(path)
    return path


def test_predict_matches_the_python_call(run_json):
    expected = coldlink.load("model").predict(
        subject="Cy", relation="Visit", facts=[("Cy", "Visit", "Chad", "2024-04-03")], top=3
    )

    rows = run_json(
        "predict model --subject Cy --relation Visit --top 3 --fact Cy Visit Chad 2024-04-03 --concept X"
    )

    assert rows == expected.to_dicts()
    assert rows[0]["entity"] == "Chad"


def test_predict_combines_inline_facts_with_a_fact_file(run_json):
    Path("more.csv").write_text("Cy,Visit,Peru,2024-04-03\n")

    rows = run_json(
        "predict model --subject Cy --relation Visit --top 2 --facts more.csv --fact Cy Visit Mali 2024-04-03"
    )

    assert {row["entity"] for row in rows} == {"Mali", "Peru"}


def test_predict_applies_among_new_and_now(run_json):
    command_line = "predict model --subject Ada --relation Visit"

    assert [row["entity"] for row in run_json(f"{command_line} --among Chad")] == ["Chad"]
    assert {row["entity"] for row in run_json(f"{command_line} --new relation")} == {"Bo", "Chad"}
    assert run_json(f"{command_line} --now 2024-04-01")[0]["time"] == "2024-04-02"


def test_predict_prints_each_query_as_a_title(run_cli):
    Path("queries.csv").write_text("subject,relation,object\nAda,Visit,?\n?,,Chad\n")

    lines = run_cli("predict model --queries queries.csv --top 1").stdout.splitlines()

    assert lines[0] == "Ada | Visit | ? | 2024-04-04"
    assert lines[2].split()[:2] == ["1", "Kenya"]
    assert lines[4] == "? | any relation | Chad | 2024-04-04"


def test_score_returns_a_row_for_each_pair_in_order(run_cli, run_json):
    Path("pairs.csv").write_text("Ada,Visit,Chad,2024-04-04\nAda,Visit,Kenya,2024-04-02\n")

    rows = run_json("score model --pairs pairs.csv")
    lines = run_cli("score model --pairs pairs.csv").stdout.splitlines()

    assert [(row["object"], row["known"]) for row in rows] == [("Chad", False), ("Kenya", True)]
    assert [line.split()[2] for line in lines] == ["object", "Chad", "Kenya"]


def test_newcomers_lists_twenty_in_a_table_and_all_in_json(synthetic_model_path, run_cli, run_json):
    result = run_cli("newcomers", synthetic_model_path)
    rows = run_json("newcomers --top 1", synthetic_model_path)

    assert result.exit_status == 0
    assert result.stdout.count(": first seen 2024-02-") == 20
    assert "The data starts at 2024-01-01" in result.stderr
    expected = coldlink.load(synthetic_model_path).newcomers(top=1)
    assert [row["entity"] for row in rows] == expected["entity"].to_list()
    assert len({row["newcomer"] for row in rows}) > 20


def test_anomalies_prints_and_writes_the_rows_of_python(synthetic_facts_path, run_cli, run_json, tmp_path):
    expected = coldlink.api.open_source(synthetic_facts_path).anomalies(limit=3, min_facts=2)
    command_line = "anomalies --limit 3 --min-facts 2"

    assert run_json(command_line, synthetic_facts_path) == expected.to_dicts()
    assert f"expected: {expected['expected'][0]}" in run_cli(command_line, synthetic_facts_path).stdout
    for _ in range(2):  # The second run replaces the result of the first.
        assert run_cli(command_line, synthetic_facts_path, "-o", tmp_path / "rows.xlsx").exit_status == 0


def test_newcomers_succeeds_if_there_are_none(synthetic_model_path, run_cli):
    result = run_cli("newcomers --since 2024-03-01", synthetic_model_path)

    assert (result.exit_status, result.stdout) == (0, "")
    assert "0 entities were first seen" in result.stderr


def test_tables_print_the_likeliest_relation_apart_from_the_link(run_cli):
    Path("pairs.csv").write_text("subject,relation,object\nAda,,Kenya\n")

    for command_line in ("score model --pairs pairs.csv", "predict model --subject Ada --top 1"):
        output = run_cli(command_line).stdout

        header, row = output.splitlines()[-2:]
        assert "any relation" in output
        assert row.index("Visit") == header.index("likeliest relation") > header.index("score")


def test_predict_passes_candidates_and_strict(run_json, capsys):
    coldlink.fit(coldlink.read([("Ann", "Visit", "Chad", 1)], {"Mali": "Country"}), "popularity").save(
        "small"
    )

    rows = run_json("predict small --subject ann --candidates unseen")
    status = run_command(["predict", "small", "--subject", "ann", "--strict"])

    assert [(row["subject"], row["entity"], row["query_known"]) for row in rows] == [("Ann", "Mali", True)]
    assert status == 1
    assert "Did you mean 'Ann'?" in capsys.readouterr().err
