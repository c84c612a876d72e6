import asyncio
import json
import queue
import threading
from contextlib import contextmanager

import httpx
import pytest

from coldlink.api import Predictor
from coldlink.server import scheduling
from coldlink.server.reloader import ModelReloader

TIMEOUT_SECONDS = 30
JSON_HEADERS = {"content-type": "application/json"}
BATCH_BODY = json.dumps({"queries": [{"subject": "a"}] * 100})


@pytest.fixture
def run_blocking_server(run_server, predictor, monkeypatch):
    """A context manager for a server whose batches run until cancelled. It yields a client and events."""
    events = queue.Queue()
    test_finished = threading.Event()

    def block_batches(method):
        def run_method(self, *arguments, callback=None, **options):
            callback = callback or getattr(self.model, "callback", None)  # That of /newcomers.
            if callback is not None:
                events.put("started")
                try:
                    while not test_finished.wait(0.002):
                        callback()
                finally:
                    events.put("stopped")
            return method(self, *arguments, **options)

        return run_method

    for name in ("predict", "score"):
        monkeypatch.setattr(Predictor, name, block_batches(getattr(Predictor, name)))

    @contextmanager
    def run():
        with (
            run_server(ModelReloader(lambda: predictor)) as url,
            httpx.Client(base_url=url, trust_env=False, timeout=TIMEOUT_SECONDS) as client,
        ):
            try:
                yield client, events
            finally:
                test_finished.set()

    return run


def test_disconnect_cancels_batch_on_every_route(run_blocking_server, open_connection):
    requests = [
        ("POST", "/predict", BATCH_BODY),
        ("POST", "/predict", json.dumps({"subject": "a", "top": 100, "explain": True})),
        ("POST", "/score", json.dumps({"pairs": [["a", "Consult", "b", None]] * 1_000})),
        ("GET", "/newcomers?limit=1000", None),
    ]

    with run_blocking_server() as (client, events):
        for request in requests:
            connection = open_connection(client.base_url)
            connection.request(*request, JSON_HEADERS)
            assert events.get(timeout=TIMEOUT_SECONDS) == "started"
            connection.close()
            assert events.get(timeout=TIMEOUT_SECONDS) == "stopped"


def test_batches_at_capacity_leave_single_queries_served(
    run_blocking_server, open_connection, hub, monkeypatch
):
    monkeypatch.setattr(scheduling, "MAX_WAITING_BATCHES", 0)

    with run_blocking_server() as (client, events):
        for _ in range(scheduling.MAX_RUNNING_BATCHES):
            open_connection(client.base_url).request("POST", "/predict", BATCH_BODY, JSON_HEADERS)
            assert events.get(timeout=TIMEOUT_SECONDS) == "started"

        assert client.post("/predict", content=BATCH_BODY, headers=JSON_HEADERS).status_code == 503
        assert len(client.post("/predict", json={"subject": hub}).json()) == 10
        assert client.get("/newcomers?top=1&limit=24").status_code == 200
        assert client.get("/health").json() == {"status": "ok"}
        assert events.empty()


def test_batch_returns_same_rows_as_python(client, predictor):
    queries = [{"subject": entity} for entity in predictor.search("", 150)["entity"]]

    response = client.post("/predict", json={"queries": queries, "within": "7d"})

    assert response.json() == json.loads(predictor.predict(queries, within="7d").write_json())


def test_run_coalesced_job_groups_waiting_items_by_key_up_to_the_limit():
    groups = []

    def negate_items(items):
        groups.append(list(items))
        return [-item for item in items]

    async def submit_items():
        scheduler = scheduling.Scheduler()
        calls = (scheduler.run_coalesced_job(item < 60, item, negate_items) for item in range(63))
        return [*await asyncio.gather(*calls), await scheduler.run_coalesced_job(True, 63, negate_items)]

    assert asyncio.run(submit_items()) == [-item for item in range(64)]
    assert sorted(groups) == [list(range(50)), list(range(50, 60)), [60, 61, 62], [63]]
