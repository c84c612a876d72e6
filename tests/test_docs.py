import ast
import inspect
import re
import shlex
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import typer

import coldlink
from coldlink.cli.main import build_app, run_command
from coldlink.cli.options import READ_OPTION_HELP, get_flag
from coldlink.models.evidence.model import Evidence
from coldlink.models.filt.model import Filt
from coldlink.server.reloader import ModelReloader

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
}
COMMANDS = typer.main.get_command(build_app()).commands
# For each page whose examples run: a pattern that the last output of a command, or of Python, must match.
EXPECTED_OUTPUTS = {
    "README.md": {"info": r"facts +2,4\d\d", "python": r"shape: \(10, 3\)"},
    "walkthrough.md": {"add": r"added \d+ facts.* 2,500 facts", "predict": r"Ada Okoro \| Consult \| \?"},
    "predicting.md": {"fit": r"Saved events.coldlink", "predict": r"rows to top10.parquet"},
    "forecasting.md": {
        "backtest": r"before 2024-02-10",
        "python": r"top 10 in \d+%",
    },
    "daily-job.md": {
        "add": r"2,500 facts",
        "predict": r"\n0,10,.*,Zanonia,Consult,",
        "fit": r"Saved events.coldlink, which contains 2,500 facts",
        "export": r"Wrote 2,500 facts",
    },
    "shop.md": {
        "fit": r"Saved shop.coldlink, which contains 606 facts",
        "backtest": r"before 2024-",
        "add": r"added .*6 facts",
        "predict": r"Wrote 61\d rows to recommendations.parquet",
        "python": r"\(610, 3\)",
    },
    "regional-brief.md": {
        "backtest": r"Criticise or Reject",
        "newcomers": r"Wrote [1-9]\d* rows to new-actors.xlsx",
        "anomalies": r"Zanonia.*\n +expected: ",
        "predict": r"Wrote 5 rows to watchlist.xlsx",
    },
    "anomalies.md": {"anomalies": r"Wrote 50 rows to unexpected.xlsx", "python": r"shape: \(5, 4\)"},
    "databases.md": {"fit": r"contains 600 facts", "add": r"added .*concept pairs"},
    "serving.md": {"python": r"^1 .+ 0\.\d+\n2 .+ 0\.\d+\n3 .+ 0\.\d+\n$"},
    "benchmarks.md": {"split": r"meta-test +[1-9]", "results": r"(?s)\\begin\{tabular\}.*evidence"},
    "protocols.md": {"benchmark": r"raw-unseen", "python": r"raw-known"},
    "own-models.md": {"benchmark": "Partners", "backtest": "Partners", "evaluate": r"forecast protocol"},
    "filt.md": {"fit": r"Saved events.coldlink"},
}
# These need real data or a cluster, or do not terminate. Their options are still checked.
NOT_RUN = re.compile(r"ICEWS|icews|collegemsg|yago|--cluster|coldlink serve")


def find_code_blocks(page):
    return re.findall(r"```(sh|console|python)\n(.*?)```", PAGES[page], re.S)


def split_shell_lines(block):
    return [line.strip().removeprefix("$ ") for line in block.replace("\\\n", " ").splitlines()]


def split_arguments(line):
    return shlex.split(line.replace("$(date +%F)", "today"), comments=True)


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    """A directory with the files that the examples assume."""
    directory = tmp_path_factory.mktemp("docs")
    assert run_command(["demo", "--write", str(directory)]) == 0
    coldlink.api.open_source(directory / "events.csv").save(directory / "events.coldlink")
    for source, copy in {"events.csv": "history", "today.csv": "incoming"}.items():
        (directory / copy).mkdir()
        shutil.copy(directory / source, directory / copy)
    shutil.copy(directory / "today.csv", directory / "late.csv")
    (directory / "watchlist.csv").write_text("subject,relation,object,time\nZanonia,Consult,?,\n")
    write_shop_tables(directory)
    return directory


def write_shop_tables(directory):
    """Write a synthetic shop, in which the ids of 60 customers and 40 products overlap."""
    rng = np.random.default_rng(0)
    product_rows = [(i, f"Product {i}", ("Tea", "Cups")[i % 2], 2.5 * i) for i in range(1, 41)]
    order_rows = [
        (i % 60 + 1, int(rng.integers(1, 41)), i % 7 + 1, str(datetime(2024, 1, 1) + timedelta(hours=3 * i)))
        for i in range(600)
    ]
    new_order_rows = [(61, i, 1, "2024-03-16 09:00:00") for i in range(1, 7)]
    product_columns = ["product_id", "title", "category", "price"]
    order_columns = ["customer_id", "product_id", "quantity", "ordered_at"]
    for name, rows, columns in (
        ("products", product_rows, product_columns),
        ("orders", order_rows, order_columns),
        ("new_orders", new_order_rows, order_columns),
    ):
        table = pl.DataFrame(rows, columns, orient="row")
        table.write_csv(directory / f"{name}.csv")
        table.write_database(name, f"sqlite:///{directory / 'shop.db'}", engine="adbc")


@pytest.mark.parametrize("page", EXPECTED_OUTPUTS)
def test_page_examples_run(page, example_directory, tmp_path, monkeypatch, capsys, run_server):
    monkeypatch.chdir(shutil.copytree(example_directory, tmp_path / "work"))
    # Other tests cover training, which would take minutes here.
    monkeypatch.setattr(
        Evidence, "fit", lambda graph, settings, *_: Evidence.from_pretrained(graph, settings)
    )
    monkeypatch.setattr(Filt, "get_preset", lambda *_: {"episodes": 5, "pretraining_steps": 5})
    model = coldlink.load("events.coldlink")
    outputs = {}
    namespace = {"coldlink": coldlink, "graph": model.graph, "model": model}

    with run_server(ModelReloader(lambda: model)) as address:
        for language, block in find_code_blocks(page):
            if file_name := re.match(r"# (\w+\.py)\n", block):
                Path(file_name[1]).write_text(block, encoding="utf-8")
            elif language == "python":
                exec(block.replace("http://127.0.0.1:8000", address), namespace)
            for line in split_shell_lines(block) if language != "python" else ():
                command, _, file = line.partition(" > ")
                if line.startswith("cd "):
                    monkeypatch.chdir(line[3:])
                elif line.startswith("coldlink ") and not NOT_RUN.search(line):
                    assert run_command(split_arguments(command)[1:]) == 0, (line, capsys.readouterr().err)
                    captured = capsys.readouterr()
                    output = captured.out or captured.err
                    if file:
                        Path(file).write_text(output, encoding="utf-8")

                    outputs[command.split()[1]] = output
            outputs["python"] = outputs.get("python", "") + capsys.readouterr().out

    for source, pattern in EXPECTED_OUTPUTS[page].items():
        assert re.search(pattern, outputs[source]), (source, outputs[source])


@pytest.mark.parametrize("page", ["README.md", "walkthrough.md"])
def test_shown_output_matches_command(page, example_directory, monkeypatch, capsys):
    monkeypatch.chdir(example_directory)
    (console_block,) = (block for language, block in find_code_blocks(page) if language == "console")
    command, *shown_lines = split_shell_lines(console_block)
    shown_text, ellipsis, _ = "\n".join(shown_lines).partition("...")

    assert run_command(split_arguments(command)[1:]) == 0

    actual, expected = (re.sub(r"\d%", "", text).split() for text in (capsys.readouterr().out, shown_text))
    assert (actual[: len(expected)] if ellipsis else actual) == expected


@pytest.mark.parametrize("page", sorted(PAGES))
def test_page_options_and_links_exist(page):
    for language, block in find_code_blocks(page):
        if language == "python":
            ast.parse(block)
        for line in split_shell_lines(block):
            if line.startswith("coldlink "):
                _, name, *arguments = split_arguments(line)
                options = {option for parameter in COMMANDS[name].params for option in parameter.opts}
                assert {word for word in arguments if word.startswith("-")} <= options, line

    directory = ROOT if (ROOT / page).exists() else ROOT / "docs"
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        assert (directory / (file or page)).exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[Path(file or page).name], re.M)
            assert anchor in [re.sub(r"[^\w -]", "", item).lower().replace(" ", "-") for item in headings]


def test_reference_lists_every_command_and_option():
    rows = re.findall(r"^\| `(\w+)[A-Z ]*`( \*)? \|([^|]*)\|[^|]*\|$", PAGES["reference.md"], re.M)
    read_flags = list(map(get_flag, READ_OPTION_HELP))

    listed = {
        name: {*re.findall(r"--[\w-]+", cell), *(read_flags if star else ())} for name, star, cell in rows
    }

    assert listed == {
        name: {option for item in command.params for option in item.opts if option.startswith("--")}
        for name, command in COMMANDS.items()
    }


def test_reference_lists_every_call_and_argument():
    calls = {f"coldlink.{name}": getattr(coldlink, name) for name in coldlink.__all__}
    calls |= {
        f"model.{name}": call for name, call in inspect.getmembers(coldlink.Predictor) if name[0] != "_"
    }

    listed = dict(re.findall(r"`((?:coldlink|model)\.\w+)\((.*?)\)`", PAGES["reference.md"]))

    assert {name: arguments.replace("*", "").split(", ") for name, arguments in listed.items()} == {
        name: [argument for argument in inspect.signature(call).parameters if argument != "self"]
        for name, call in calls.items()
        if inspect.isfunction(call)
    }
