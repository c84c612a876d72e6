"""Produce the run records in `runs/` from the jobs of `jobs.py`, and then regenerate the pages.

    python results/record.py DATA --list
    python results/record.py DATA --model evidence --replace --seeds 1

DATA is a directory with the paths of `sources.SOURCE_PATHS`. Recorded runs are skipped, so the same command
resumes. Every job gets its first seed before any gets its second.
"""

import argparse
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from jobs import JOBS, Job
from kept_runs import RUNS_DIRECTORY
from page import write_pages
from sources import SOURCE_PATHS, get_recorded_name

from coldlink import ColdlinkError
from coldlink.recording.records import get_run_directory, load_runs
from coldlink.utils.filesystem import compute_source_digest

SELECTORS = ("model", "protocol", "dataset")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    for name in SELECTORS:
        choices = sorted({getattr(job, name) for job in JOBS})
        parser.add_argument(f"--{name}", action="append", choices=choices, help="Run only these. Repeatable.")
    parser.add_argument("--seeds", type=int, metavar="N", help="Run at most N seeds of each job.")
    parser.add_argument(
        "--replace",
        action="store_true",
        help="First delete the selected records that other source code produced.",
    )
    parser.add_argument("--list", action="store_true", help="Print the selected jobs, and run none.")
    return parser


def select_jobs(arguments: argparse.Namespace) -> list[Job]:
    selections = {name: values for name in SELECTORS if (values := getattr(arguments, name))}
    return [job for job in JOBS if all(getattr(job, name) in values for name, values in selections.items())]


def delete_outdated_runs(jobs: Sequence[Job], records_directory: Path) -> None:
    """Delete the runs with a job's model, protocol and data set that other source code produced."""
    keys = {
        (job.recorded_model_name, job.protocol, get_recorded_name(job.protocol, job.dataset)) for job in jobs
    }
    for run in load_runs(records_directory):
        is_selected = (run.config["model"], run.config["protocol"].split()[0], run.config["dataset"]) in keys
        if is_selected and run.fit_info["environment"].get("source_digest") != compute_source_digest():
            shutil.rmtree(get_run_directory(run.config, records_directory))


def run_jobs(jobs: Sequence[Job], max_seeds: int, data_directory: Path, records_directory: Path) -> list[Job]:
    """Run `jobs` one seed at a time, and return those that failed."""
    failed_jobs = []
    for seed_count in range(1, max_seeds + 1):
        for job in jobs:
            if seed_count > job.seeds or job in failed_jobs:
                continue
            start_time = time.perf_counter()
            try:
                job.run(data_directory, records_directory, seed_count)
                status = f"{time.perf_counter() - start_time:.0f} s"
            except ColdlinkError as error:
                failed_jobs.append(job)
                status = f"failed: {error}"
            print(f"{job}, seed {seed_count - 1}: {status}", flush=True)
    return failed_jobs


def main() -> int:
    parser = build_parser()
    arguments = parser.parse_args()
    jobs = select_jobs(arguments)
    if not jobs:
        parser.error("no job matches all of --model, --protocol and --dataset")
    if arguments.list:
        print(*(f"{job}, seeds: {job.seeds}" for job in jobs), sep="\n")
        return 0
    if arguments.seeds is not None and arguments.seeds < 1:
        parser.error(f"--seeds must be at least 1, not {arguments.seeds}")
    for job in jobs:  # Before any record is deleted.
        if not (path := arguments.data_directory / SOURCE_PATHS[job.dataset]).exists():
            parser.error(f"{path} does not exist: add it, or select other data sets with --dataset")
    if arguments.replace:
        if not arguments.model:
            parser.error("--replace needs --model")
        delete_outdated_runs(jobs, RUNS_DIRECTORY)
    max_seeds = arguments.seeds or max(job.seeds for job in jobs)
    try:
        return 1 if run_jobs(jobs, max_seeds, arguments.data_directory, RUNS_DIRECTORY) else 0
    finally:
        write_pages()


if __name__ == "__main__":
    sys.exit(main())
