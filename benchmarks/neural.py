"""Time a training step of FILT and of the learned baselines, beside another checkout if one is given.

    python benchmarks/neural.py ICEWS14 --device cuda
    python benchmarks/neural.py ICEWS14 --model filt --preset paper --against OTHER/src
    python benchmarks/neural.py ICEWS14 --preset default --busy-cores 1

A step's time is the difference between a long and a short fit, so that setup and validation cancel. CPU time
is the sum over all threads. The configurations alternate, each in a new process, and medians are reported.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path

import numpy as np

import coldlink

MODELS = ("filt", "complex", "bique", "tntcomplex", "telm", "tero", "mean", "lan", "gen")
PRESETS = ("default", "paper")
SHORT_STEP_COUNT = 5

type Timings = dict[str, list[float]]
"""The wall-clock and CPU milliseconds of a step, by model and preset."""


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", help="A benchmark directory.")
    parser.add_argument("--model", action="append", choices=MODELS, help="Repeatable. By default, all.")
    parser.add_argument("--preset", action="append", choices=PRESETS, help="Repeatable. By default, both.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=300, help="The number of timed steps.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--against", type=Path, help="The src directory of another checkout.")
    parser.add_argument("--busy-cores", type=int, default=0, help="Also time beside N spinning processes.")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    return parser


def build_schedule(model: str, step_count: int) -> dict[str, int]:
    """Return the settings under which `model` trains for `step_count` steps, and validates once."""
    if model == "filt":
        return {"episodes": step_count, "most_turns": 10**6, "pretraining_steps": 10, "validate_every": 10**6}
    if model == "gen":
        return {"episodes": step_count, "most_turns": 10**6, "pretraining_steps": 10, "checkpoints": 1}
    return {"most_steps": step_count, "epochs": 10**6, "checkpoints": 1}


def measure_steps(arguments: argparse.Namespace) -> Timings:
    """Time each model and preset in this process."""
    graph = coldlink.read(arguments.source)

    def measure_fit(model: str, preset: str, step_count: int, seed: int) -> np.ndarray:
        start_times = np.array([time.perf_counter(), time.process_time()])
        coldlink.fit(graph, model, seed, preset, device=arguments.device, **build_schedule(model, step_count))
        return np.array([time.perf_counter(), time.process_time()]) - start_times

    timings = {}
    step_counts = (SHORT_STEP_COUNT, SHORT_STEP_COUNT, SHORT_STEP_COUNT + arguments.steps)
    for model, preset in product(arguments.model or MODELS, arguments.preset or PRESETS):
        # The first fit is a warm-up. Each has its own seed, so that none is served from a cache.
        _, short, long = (measure_fit(model, preset, count, seed) for seed, count in enumerate(step_counts))
        timings[f"{model}, {preset}"] = list(1_000 * (long - short) / arguments.steps)
    return timings


@contextmanager
def occupy_cores(core_count: int) -> Iterator[None]:
    """Run `core_count` spinning processes during the block."""
    with ExitStack() as stack:
        for _ in range(core_count):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
        yield


def run_worker(source_directory: Path | None, busy_core_count: int) -> Timings:
    """Return `measure_steps` from a new process, which imports the package from `source_directory`."""
    environment = os.environ | ({"PYTHONPATH": str(source_directory)} if source_directory else {})
    with occupy_cores(busy_core_count):
        return json.loads(subprocess.check_output([sys.executable, *sys.argv, "--worker"], env=environment))


def main() -> None:
    arguments = build_parser().parse_args()
    if arguments.worker:
        print(json.dumps(measure_steps(arguments)))
        return
    configurations = {"this checkout": (None, 0)}
    if arguments.against:
        configurations["other checkout"] = (arguments.against, 0)
    if arguments.busy_cores:
        configurations["busy cores"] = (None, arguments.busy_cores)
    repeats = [
        [run_worker(*configuration) for configuration in configurations.values()]
        for _ in range(arguments.repeats)
    ]
    for label in repeats[0][0]:
        medians = np.median([[timings[label] for timings in repeat] for repeat in repeats], axis=0)
        for name, (wall, cpu) in zip(configurations, medians, strict=True):
            wall_ratio, cpu_ratio = (wall, cpu) / medians[0]
            print(
                f"{label:<20}{name:<16}{wall:8.1f} ms ({wall_ratio:.2f}x){cpu:8.1f} CPU ms ({cpu_ratio:.2f}x)"
            )


if __name__ == "__main__":
    main()
