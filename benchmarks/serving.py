"""The HTTP stage of `speed.py`: 16 clients send single queries to `coldlink serve` for a minute.

It reads `batch.csv` and `model.coldlink` in the working directory. An argument is another number of seconds.
"""

import csv
import http.client
import itertools
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import quantiles
from typing import NamedTuple

import psutil

CLIENT_COUNT = 16
# The server's memory is measured after this share of the time and at the end, so that a leak shows.
WARMUP_SHARE = 1 / 6


class RequestResult(NamedTuple):
    seconds: float
    status: int


def read_request_bodies() -> list[str]:
    """Return each query of `batch.csv` as JSON, without its empty cells."""
    with Path("batch.csv").open(encoding="utf-8") as stream:
        return [
            json.dumps({column: cell for column, cell in row.items() if cell})
            for row in csv.DictReader(stream)
        ]


def wait_for_port(server: subprocess.Popen[str]) -> int:
    """Return the port in the address that the server logs when it is ready."""
    for line in server.stderr:
        if match := re.search(r":(\d+)/", line):
            return int(match[1])
    sys.exit("coldlink serve exited before it logged its address.")


def send_requests(port: int, bodies: list[str], deadline: float) -> list[RequestResult]:
    """Post `bodies` in a cycle over one connection, until `time.perf_counter()` passes `deadline`."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    results = []
    for body in itertools.cycle(bodies):
        start_time = time.perf_counter()
        if start_time > deadline:
            break
        connection.request("POST", "/predict", body.encode(), {"Content-Type": "application/json"})
        response = connection.getresponse()
        response.read()
        results.append(RequestResult(time.perf_counter() - start_time, response.status))
    return results


def measure_memory_mb(process_id: int) -> float:
    return psutil.Process(process_id).memory_info().rss / 1e6


def measure_cpu_seconds(process_id: int) -> float:
    cpu_times = psutil.Process(process_id).cpu_times()
    return cpu_times.user + cpu_times.system


def main(duration_seconds: float = 60) -> None:
    bodies = read_request_bodies()
    command = [sys.executable, "-m", "coldlink", "serve", "model.coldlink", "--port", "0"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server,
        ThreadPoolExecutor(CLIENT_COUNT) as executor,
    ):
        try:
            port = wait_for_port(server)
            send_requests(port, bodies, time.perf_counter() + 0.1)  # The first request loads the kernels.
            start_cpu_seconds = measure_cpu_seconds(server.pid)
            deadline = time.perf_counter() + duration_seconds
            clients = [
                executor.submit(send_requests, port, bodies[client_index::CLIENT_COUNT], deadline)
                for client_index in range(CLIENT_COUNT)
            ]
            time.sleep(duration_seconds * WARMUP_SHARE)
            warm_memory_mb = measure_memory_mb(server.pid)
            results = [result for client in clients for result in client.result()]
            final_memory_mb = measure_memory_mb(server.pid)
            cpu_seconds = measure_cpu_seconds(server.pid) - start_cpu_seconds
        finally:
            server.terminate()
    percentiles = quantiles([result.seconds for result in results], n=100)
    measurements = {
        "HTTP (queries/s)": len(results) / duration_seconds,
        "HTTP, server CPU for a request (ms)": 1_000 * cpu_seconds / len(results),
        "HTTP, median (ms)": 1_000 * percentiles[49],
        "HTTP, 99th percentile (ms)": 1_000 * percentiles[98],
        "HTTP errors": sum(result.status != 200 for result in results),
        f"server after {duration_seconds * WARMUP_SHARE:g} s (MB)": warm_memory_mb,
        f"server after {duration_seconds:g} s (MB)": final_memory_mb,
    }
    print(json.dumps(measurements))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
