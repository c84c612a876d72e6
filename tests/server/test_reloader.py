import copy
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import Mock

import httpx
import pytest

import coldlink
from coldlink.cli.main import run_command
from coldlink.exceptions import ColdlinkError
from coldlink.server import reloader

TIMEOUT_SECONDS = 30


@contextmanager
def run_serve_command(model_path):
    """Yield a client of a `coldlink serve` process, and that process's standard error."""
    command = [sys.executable, "-m", "coldlink", "serve", str(model_path), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(match[0] for line in process.stderr if (match := re.search(r"http://127\S+", line)))
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield client, process.stderr
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()


@contextmanager
def send_requests_continuously(client):
    """Send requests from another thread during the block, and yield the set of their status codes."""
    status_codes = set()
    stop_event = threading.Event()

    def send_requests():
        while not stop_event.is_set():
            status_codes.add(client.post("/predict", json={"subject": "Ada"}).status_code)

    with ThreadPoolExecutor() as executor:
        future = executor.submit(send_requests)
        try:
            yield status_codes
        finally:
            stop_event.set()
        future.result()


def test_serve_reloads_replaced_file_and_ignores_corrupt_one_without_failed_request(predictor, hub, tmp_path):
    model_path = tmp_path / "model.coldlink"
    predictor.save(model_path)
    facts_path = tmp_path / "facts.csv"
    facts_path.write_text(f"subject,relation,object,time\nAda,Consult,{hub},2024-04-28\n")

    with run_serve_command(model_path) as (client, log), send_requests_continuously(client) as status_codes:
        assert run_command(["add", str(model_path), str(facts_path)]) == 0
        assert "Reloaded" in log.readline()
        assert client.get("/entity?name=Ada").json()["facts"] == 1

        model_path.write_bytes(b"corrupt")
        assert "Still serving" in log.readline()
        assert client.get("/entity?name=Ada").json()["facts"] == 1
        assert client.get("/health").json() == {"status": "stale"}
        assert [client.get(path).status_code for path in ("/health", "/health?strict=true")] == [200, 503]

        predictor.save(model_path)
        # Each retry that fails before the save is logged too.
        assert "Reloaded" in next(line for line in log if "Still serving" not in line)
        assert client.get("/health?strict=true").json() == {"status": "ok"}

    assert status_codes == {200}


class FakeLoader:
    """A `load_predictor` that blocks until the test supplies a predictor to return or an error to raise."""

    def __init__(self, first_predictor):
        self.calls = threading.Semaphore(0)
        self.outcomes = queue.Queue()
        self.outcomes.put(first_predictor)

    def __call__(self):
        self.calls.release()
        outcome = self.outcomes.get(timeout=TIMEOUT_SECONDS)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def wait_for_call(self):
        assert self.calls.acquire(timeout=TIMEOUT_SECONDS)


@pytest.mark.parametrize("error", [ColdlinkError("Corrupt."), MemoryError(), KeyError(), BaseException()])
def test_reloader_retries_unchanged_file_with_backoff_and_reports_status(
    predictor, tmp_path, monkeypatch, error
):
    delays = []
    reloaded = threading.Event()
    sleep = time.sleep
    fake_time = Mock(monotonic=time.monotonic, sleep=lambda delay: (delays.append(delay), sleep(delay)))
    monkeypatch.setattr(reloader, "time", fake_time)
    monkeypatch.setattr(reloader, "MIN_RETRY_DELAY_SECONDS", 0.001)
    monkeypatch.setattr(reloader, "MAX_RETRY_DELAY_SECONDS", 0.003)
    monkeypatch.setattr(reloader, "log_info", lambda _: reloaded.set())
    monkeypatch.setattr(reloader, "warn", warn := Mock())
    path = tmp_path / "model.coldlink"
    new_predictor = copy.copy(predictor)
    loader = FakeLoader(predictor)
    model_reloader = reloader.ModelReloader(loader, path)
    loader.wait_for_call()
    assert model_reloader.get_status() == "ok"

    path.touch()
    assert model_reloader.get_status() == "reloading"
    loader.wait_for_call()
    for _ in range(3):
        loader.outcomes.put(error)
        loader.wait_for_call()
        assert model_reloader.get_status() == "stale"
        assert model_reloader.get_predictor() is predictor
    loader.outcomes.put(new_predictor)

    assert reloaded.wait(TIMEOUT_SECONDS)
    assert model_reloader.get_predictor() is new_predictor
    assert model_reloader.get_status() == "ok"
    assert delays == [0.001, 0.002, 0.003]
    assert warn.call_count == 1


def test_model_header_changes_only_when_file_is_replaced(run_server, tmp_path):
    model_path = tmp_path / "model.coldlink"
    coldlink.fit([("Ada", "met", "Bo", 1)], "popularity").save(model_path)

    with (
        run_server(reloader.ModelReloader(lambda: coldlink.load(model_path), model_path)) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        responses = [client.get("/info"), client.post("/predict", json={"subject": "Ada"})]
        coldlink.fit([("Ada", "met", "Cy", 1)], "popularity").save(model_path)
        responses += [client.get("/info"), client.get("/entity?name=Bo")]

    versions = [response.headers["coldlink-model"] for response in responses]
    assert versions[0] == versions[1] != versions[2] == versions[3]
