"""The stages of `speed.py` that call the Python interface.

Each reads the files of `tables.py` from the working directory, and prints its measurements as JSON.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import coldlink

type Call = Callable[[], object]

STATISTICS = frozendict(
    {"median": np.median, "99th percentile": partial(np.percentile, q=99), "mean": np.mean, "worst": np.max}
)
LEARNED_BASELINES = ("complex", "bique", "tntcomplex", "telm", "tero", "mean", "lan", "gen")


class Measurements(dict[str, float]):
    """Values by label. A label ends with its unit."""

    @contextmanager
    def record_seconds(self, name: str) -> Iterator[None]:
        start_time = time.perf_counter()
        yield
        self[f"{name} (s)"] = time.perf_counter() - start_time

    def record_latency(
        self, name: str, calls: Iterable[Call], statistics: Sequence[str] = ("median",)
    ) -> None:
        """Time each of `calls`, and record `statistics` over all but the first, which is a warm-up."""
        milliseconds = [1_000 * measure_seconds(call) for call in calls]
        for statistic in statistics:
            self[f"{name}, {statistic} (ms)"] = float(STATISTICS[statistic](milliseconds[1:]))


def measure_seconds(call: Call) -> float:
    start_time = time.perf_counter()
    call()
    return time.perf_counter() - start_time


def read_graph() -> coldlink.Graph:
    return coldlink.read("facts.csv", concepts="concepts.csv")


def iter_newcomer_calls(model: coldlink.Predictor, facts: pl.DataFrame) -> Iterator[Call]:
    """Yield a prediction for each of `facts`, about a new entity that takes the place of its subject."""
    newcomer = "Ada Okoro"
    for _, relation, target, timestamp in facts.rows():
        fact = (newcomer, relation, target, timestamp)
        yield partial(
            model.predict, subject=newcomer, relation=relation, facts=[fact], concepts={newcomer: "Media"}
        )


def measure_read(measurements: Measurements) -> coldlink.Graph:
    with measurements.record_seconds("read"):
        graph = read_graph()
    measurements.update(facts=len(graph.facts), entities=len(graph.entities), relations=len(graph.relations))
    return graph


def measure_fit(measurements: Measurements) -> None:
    graph = measure_read(measurements)
    query_count = json.loads(sys.argv[2])
    with measurements.record_seconds("fit"):
        model = coldlink.fit(graph, **({"queries": query_count} if query_count else {}))
    with measurements.record_seconds("save"):
        model.save("model.coldlink")
    measurements["model file (GB)"] = Path("model.coldlink").stat().st_size / 1e9


def measure_queries(measurements: Measurements) -> None:
    queries = pl.read_csv("batch.csv", infer_schema=False)
    later_facts = pl.read_csv("later.csv", infer_schema=False)
    rows = queries.head(500).to_dicts()
    with measurements.record_seconds("load"):
        model = coldlink.load("model.coldlink")
    with measurements.record_seconds("first query"):
        model.predict(**rows[0])

    def iter_query_calls(count: int, **options: bool) -> Iterator[Call]:
        return (partial(model.predict, **row, **options) for row in rows[:count])

    median_and_tail = ("median", "99th percentile")
    measurements.record_latency("one query", iter_query_calls(500), median_and_tail)
    newcomer_calls = iter_newcomer_calls(model, later_facts.head(500))
    measurements.record_latency("a newcomer with a fact", newcomer_calls, median_and_tail)
    zero_shot_calls = (partial(model.predict, subject=f"Ada {index}") for index in range(50))
    measurements.record_latency("a newcomer with none", zero_shot_calls)
    measurements.record_latency("one query, past only", iter_query_calls(100, past_only=True))
    measurements.record_latency("one query with reasons", iter_query_calls(30, explain=True))
    measurements["batch (queries/s)"] = len(queries) / measure_seconds(partial(model.predict, queries))
    with measurements.record_seconds("newcomers"):
        model.newcomers(limit=100)
    add_calls = (partial(model.add, facts) for facts in later_facts.iter_slices(1_000))
    measurements.record_latency("add 1,000", add_calls, ("median", "mean", "worst"))
    measurements.record_latency("a newcomer after those", iter_newcomer_calls(model, later_facts.head(100)))


def measure_bulk_queries(measurements: Measurements) -> None:
    model = coldlink.load("model.coldlink")
    with measurements.record_seconds("100,000 queries, top 100"):
        model.predict("bulk.csv", top=100)


def measure_backtest(measurements: Measurements) -> None:
    graph = read_graph()
    with measurements.record_seconds("backtest"):
        result = coldlink.backtest(graph)
    measurements["backtest MRR"] = result.queries.filter(model="evidence")["reciprocal_rank"].mean()


def measure_filt_step(measurements: Measurements) -> None:
    """Time one step of the `paper` preset at K = 3, as the difference between a long and a short training."""
    graph = coldlink.split(read_graph())
    fit_filt = partial(
        coldlink.fit, graph, "filt", preset="paper", pretraining_steps=10, validate_every=10**6
    )
    fit_filt(episodes=10)  # A warm-up.
    short_seconds = measure_seconds(partial(fit_filt, episodes=100))
    long_seconds = measure_seconds(partial(fit_filt, episodes=600))
    measurements["a step of FILT's paper preset (ms)"] = 1_000 * (long_seconds - short_seconds) / (600 - 100)


def measure_baselines(measurements: Measurements) -> None:
    """Time each learned baseline's default fit on the first 5,000 facts."""
    graph = coldlink.read(pl.read_csv("facts.csv", infer_schema=False, n_rows=5_000))
    for model_name in LEARNED_BASELINES:
        with measurements.record_seconds(f"{model_name} on 5,000 facts"):
            coldlink.fit(graph, model_name)


STAGE_FUNCTIONS = frozendict(
    read=measure_read,
    fit=measure_fit,
    ask=measure_queries,
    bulk=measure_bulk_queries,
    backtest=measure_backtest,
    filt=measure_filt_step,
    baselines=measure_baselines,
)


def main() -> None:
    measurements = Measurements()
    STAGE_FUNCTIONS[sys.argv[1]](measurements)
    print(json.dumps(measurements))


if __name__ == "__main__":
    main()
