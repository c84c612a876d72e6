"""Time every feature as users call it: from Python, from the command line, and over HTTP.

    python benchmarks/speed.py ICEWS18 synthetic:1e6 synthetic:1e6,entities=2e5,shades=100,letters=32

A graph is a published benchmark, anything that `coldlink.read` takes, or `synthetic:FACTS`. Each stage runs
in a new process, whose peak memory is reported. That peak starts from this process's memory, so this file
imports nothing large.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SCRIPT_DIRECTORY = Path(__file__).parent
COMMAND_ARGUMENTS = frozendict(
    {
        "--help": "--help",
        "info": "info facts.csv",
        "fit": "fit facts.csv --concepts concepts.csv -o other.coldlink",
        "predict": "predict model.coldlink --queries one.csv",
        "predict, a newcomer": "predict model.coldlink --queries newcomer.csv",
        "predict --explain": "predict model.coldlink --queries one.csv --explain",
        "predict, 10,000 queries": "predict model.coldlink --queries batch.csv --format csv",
        "newcomers": "newcomers model.coldlink",
        "add": "add model.coldlink more.csv",
        "predict, after add": "predict model.coldlink --queries one.csv",
        "backtest": "backtest facts.csv --concepts concepts.csv",
    }
)
PYTHON_STAGES = ("read", "fit", "ask", "bulk", "backtest", "filt", "baselines")
STAGES = (*PYTHON_STAGES, "http", *(f"coldlink {name}" for name in COMMAND_ARGUMENTS))


class ProcessResult(NamedTuple):
    stdout: str
    seconds: float
    peak_memory_gb: float


def run_python(arguments: list[str], directory: Path, discard_stdout: bool = False) -> ProcessResult:
    """Run Python with `arguments` in `directory`. If it fails, exit with its standard error."""
    start_time = time.perf_counter()
    with tempfile.TemporaryFile("w+") as stderr:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=directory,
            stdout=subprocess.DEVNULL if discard_stdout else subprocess.PIPE,
            stderr=stderr,
            text=True,
        )
        stdout = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            stderr.seek(0)
            sys.exit(f"{' '.join(arguments)} failed ({status}):\n{stderr.read()}")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return ProcessResult(stdout, time.perf_counter() - start_time, usage.ru_maxrss * bytes_per_unit / 1e9)


def measure_stage(stage: str, directory: Path, query_count: int | None) -> dict[str, float]:
    """Run one of `STAGES` on the files in `directory`, and return its measurements by label."""
    if stage == "http":
        return json.loads(run_python([str(SCRIPT_DIRECTORY / "serving.py")], directory).stdout)
    if stage in PYTHON_STAGES:
        result = run_python([str(SCRIPT_DIRECTORY / "stages.py"), stage, json.dumps(query_count)], directory)
        measurements = json.loads(result.stdout)
    else:
        arguments = COMMAND_ARGUMENTS[stage.removeprefix("coldlink ")].split()
        result = run_python(["-m", "coldlink", *arguments], directory, discard_stdout=True)
        measurements = {f"{stage} (s)": result.seconds}
    return measurements | {f"{stage}, peak (GB)": result.peak_memory_gb}


def prepare_directory(graph: str, work_directory: Path) -> Path:
    """Return the directory with the input tables of `graph`, writing them unless an earlier run has."""
    directory = work_directory / Path(graph).name.replace(":", "-")
    directory.mkdir(parents=True, exist_ok=True)
    if not (directory / "more.csv").exists():  # The last file that `tables.py` writes.
        source = str(Path(graph).resolve()) if Path(graph).exists() else graph
        run_python([str(SCRIPT_DIRECTORY / "tables.py"), source], directory)
    return directory


def format_measurement(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", nargs="+")
    parser.add_argument(
        "--stage",
        action="append",
        choices=STAGES,
        help="By default, all. Most need the model that fit saves.",
    )
    parser.add_argument("--work", type=Path, help="A directory that keeps the tables and models for reuse.")
    parser.add_argument("--queries", type=int, help="The setting `queries` of the fit stage.")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for graph in arguments.graphs:
            directory = prepare_directory(graph, arguments.work or Path(temporary_directory))
            print(f"\n| {Path(graph).name} | |\n| --- | ---: |")
            for stage in arguments.stage or STAGES:
                for label, value in measure_stage(stage, directory, arguments.queries).items():
                    print(f"| {label} | {format_measurement(value)} |", flush=True)


if __name__ == "__main__":
    main()
