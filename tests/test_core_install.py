"""Without PyTorch and PyArrow, the core works, and each other feature names the extra that it needs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

DATA_DIRECTORY = Path(__file__).parent / "compatibility" / "data" / "format_1"
NEURAL_MODELS = ["filt", "complex", "tero-fair", "mean", "lan", "gen"]
PROGRAM = """
import json, sqlite3, sys
from importlib.machinery import PathFinder

MISSING_PACKAGES = "torch", "pyarrow"


class CoreFinder(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in MISSING_PACKAGES else super().find_spec(name, path, target)

    @classmethod
    def find_distributions(cls, context):
        return iter([]) if context.name in MISSING_PACKAGES else super().find_distributions(context)


sys.meta_path[sys.meta_path.index(PathFinder)] = CoreFinder
# This also records an import whose failure is caught.
import_attempts = []
sys.addaudithook(lambda event, arguments: event == "import" and import_attempts.append(arguments[0]))

import pandas as pd
from fastapi.testclient import TestClient

import coldlink
from coldlink.cli.main import run_command
from coldlink.datasets import synthetic
from coldlink.recording.environment import describe_environment
from coldlink.server.app import create_app
from coldlink.server.reloader import ModelReloader

graph = synthetic.generate_graph(700, entities=60, days=30)
coldlink.fit(graph, "evidence", queries=300).save("model.coldlink")
predictor = coldlink.load("model.coldlink")
query = {"subject": graph.entities.text[0], "top": 3, "within": "7d", "explain": True}
with TestClient(create_app(ModelReloader(lambda: predictor), None), base_url="http://127.0.0.1") as client:
    status_code = client.post("/predict", json=query).status_code
predictor.export("facts.parquet")
predictor.export("facts.xlsx")
predictor.export("facts.csv")
frame = pd.read_csv("facts.csv", parse_dates=["time"])
zoned_frame = frame.assign(time=frame["time"].dt.tz_localize("Asia/Tokyo"))
sources = ["facts.parquet", "facts.xlsx", frame, zoned_frame]
results = {
    "fact_counts": [len(graph.facts), *(len(coldlink.read(source).facts) for source in sources)],
    "answer_count": len(predictor.predict(**query)),
    "status_code": status_code,
    "backtest_models": list(coldlink.backtest(graph, "2024-01-27").models),
    "environment": describe_environment(),
    "import_attempts": import_attempts,
}
print(json.dumps(results))

data_directory, *models = sys.argv[1:]
for model in models:
    run_command(["fit", f"{data_directory}/facts.parquet", "--model", model, "-o", "neural.coldlink"])
run_command(["predict", f"{data_directory}/filt.coldlink", "--subject", "Ada"])
run_command(["plot", "concepts", "model.coldlink", "-o", "concepts.svg"])
sqlite3.connect("facts.db").execute("CREATE TABLE facts (subject, object, time)")
run_command(["info", "facts.db"])
"""


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    command = [sys.executable, "-c", PROGRAM, DATA_DIRECTORY, *NEURAL_MODELS]
    process = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path_factory.mktemp("core"))
    assert process.returncode == 0, process.stderr
    return process


def test_fit_save_load_predict_backtest_and_serve_never_import_torch(process):
    results = json.loads(process.stdout)

    assert "numba" in results["import_attempts"] and "torch" not in results["import_attempts"]
    assert (results["answer_count"], results["status_code"]) == (3, 200)
    assert "evidence" in results["backtest_models"]
    assert "numpy" in results["environment"] and "torch" not in results["environment"]


def test_parquet_xlsx_and_pandas_need_no_pyarrow(process):
    expected_count, *fact_counts = json.loads(process.stdout)["fact_counts"]

    assert fact_counts == 4 * [expected_count]


def test_neural_features_and_databases_name_their_extra(process):
    features = [*(f"The model {model!r}" for model in [*NEURAL_MODELS, "filt"]), "A concept map"]

    errors = [line for line in process.stderr.splitlines() if line.startswith("coldlink: ")]

    assert errors == [
        *(f"coldlink: {feature} needs torch: install coldlink[neural]." for feature in features),
        "coldlink: A database needs pyarrow: install coldlink[sql].",
    ]
