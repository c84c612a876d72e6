"""Time each feature from Python, from the command line and over HTTP, at 1 and 10 times its usual size.

    python benchmarks/features.py
    python benchmarks/features.py --match past_only --scale 1 --interface Python

The usual size is 50,000 facts, and 200 queries in a batch. Both grow with the scale. A command's time
includes starting Python and loading the model. The models have the pretrained weights, and the kernels must
be compiled already. `speed.py` times `fit`, and plain queries on larger graphs.
"""

import argparse
import contextlib
import http.client
import json
import logging
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlencode

import polars as pl
from feature_tables import write_tables
from serving import wait_for_port

import coldlink

INTERFACES = "Python", "command", "HTTP"
TABLE_ARGUMENTS = "queries", "pairs"
COLDLINK_COMMAND = sys.executable, "-m", "coldlink"


class Feature(NamedTuple):
    """The calls of one feature. An interface that lacks it has None."""

    name: str
    python: Callable[[coldlink.Predictor], object] | None
    command: list[str] | None
    request: tuple[str, str, str | None] | None = None
    """The method, the target and the body."""
    model_name: str = "shop"
    """The model that `python` and `request` get. `command` has a copy of it, `copy.coldlink`."""


def build_query_feature(name: str, model_name: str, method: str, **arguments: Any) -> Feature:
    """Return a feature that is the same call of `Predictor` in all three interfaces."""
    command = [method, "copy.coldlink", "--format", "csv"]
    for key, value in arguments.items():
        flag = "--" + key.replace("_", "-")
        for item in value if isinstance(value, list) else [value]:
            command += [flag] if item is True else [flag, str(item)]
    if method in ("predict", "score"):
        tables = {key: pl.read_csv(arguments[key]).to_dicts() for key in TABLE_ARGUMENTS if key in arguments}
        request = "POST", f"/{method}", json.dumps(arguments | tables)
    else:
        request = "GET", f"/{method}?{urlencode(arguments, doseq=True)}", None
    return Feature(name, lambda model: getattr(model, method)(**arguments), command, request, model_name)


def list_query_features() -> list[Feature]:
    customers, actors = (
        pl.read_csv(f"{name}-queries.csv")["subject"].to_list() for name in ("shop", "events")
    )
    shop = partial(build_query_feature, model_name="shop", method="predict")
    events = partial(build_query_feature, model_name="events", method="predict")
    past_shop = partial(shop, queries="shop-queries.csv", past_only=True)
    past_events = partial(events, queries="events-queries.csv", past_only=True)
    few_actors, few_customers = actors[: len(actors) // 20], customers[: len(customers) // 20]
    search = "GET", "/entities?search=product+12", None
    return [
        shop("a list of subjects, shop", subject=customers),
        events("a list of subjects, events", subject=actors, relation="Consult"),
        events("no relation", subject=actors),
        events("a relation group", subject=actors, relation="contact"),
        events("a list of relations", subject=actors, relation=["Consult", "Reject"]),
        events("strict", subject=actors, relation="Consult", strict=True),
        events("misspelled names", subject=[f"{actor}x" for actor in few_actors]),
        events("within", subject=actors, relation="Consult", within="7d"),
        events("explain, events", subject=few_actors, relation="Consult", explain=True),
        shop("explain, shop", subject=few_customers, explain=True),
        shop("new pairs", subject=customers, new="pair"),
        shop("having an attribute", subject=customers, having="Category 7"),
        shop("unseen candidates", subject=customers, candidates="unseen"),
        shop("all candidates", subject=customers, candidates="all"),
        past_shop("past_only, shop"),
        past_events("past_only, no relation"),
        past_shop("past_only, all candidates", candidates="all"),
        past_shop("past_only, within", within="7d", top=3),
        shop("score", method="score", pairs="shop-pairs.csv"),
        shop("score, past_only", method="score", pairs="shop-pairs.csv", past_only=True),
        past_shop("past_only, explain", explain=True, top=1)._replace(
            request=None
        ),  # Over a request's limit.
        events("newcomers having", method="newcomers", since="2024-03-01", having="Government", limit=100),
        events("anomalies, events", method="anomalies"),
        shop("anomalies, shop", method="anomalies"),
        Feature("search in titles", lambda model: model.search("product 12"), None, search),
    ]


def build_read_feature(name: str, source: str, flags: str = "", **options: Any) -> Feature:
    return Feature(name, lambda _: coldlink.read(source, **options), ["info", source, *flags.split()])


def list_file_features() -> list[Feature]:
    """Return the features that read or write files or edit a model, which HTTP does not offer."""
    all_subjects = ["predict", "copy.coldlink", "--all-subjects", "-o", "answers.parquet"]
    return [
        build_read_feature("read two sides", "orders.csv"),
        build_read_feature(
            "read attributes", "orders.csv", "--attributes products.csv", attributes="products.csv"
        ),
        build_read_feature("read bins", "orders.csv", "--bin rating=3.5", bins={"rating": [3.5]}),
        build_read_feature("read SQLite", "shop.db"),
        build_read_feature("read partitioned Parquet", "orders"),
        build_read_feature("read ACLED", "acled.csv"),
        build_read_feature("read POLECAT", "polecat.txt"),
        Feature("all subjects to Parquet", None, all_subjects),
        *(
            Feature(
                f"output {suffix}",
                None,
                f"predict copy.coldlink --queries shop-queries.csv -o answers.{suffix}".split(),
            )
            for suffix in ("json", "xlsx")
        ),
        *(
            Feature(
                f"export {suffix}",
                partial(coldlink.Predictor.export, path=f"exported.{suffix}"),
                ["export", "copy.coldlink", "-o", f"held.{suffix}"],
            )
            for suffix in ("csv", "parquet", "xlsx")
        ),
        Feature(
            "add attributes",
            lambda model: model.add(attributes="products.csv"),
            ["add", "copy.coldlink", "--attributes", "products.csv"],
        ),
        Feature(
            "erase an entity",
            lambda model: model.remove(entities=["customer:7"]),
            ["remove", "copy.coldlink", "--entity", "customer:7"],
        ),
    ]


def list_evaluation_features() -> list[Feature]:
    """Return the features that train. The evidence model gets few queries, so that the rest shows."""
    return [
        Feature(
            "refit on 1,000 queries",
            lambda model: coldlink.fit(model, queries=1_000),
            ["fit", "copy.coldlink", "--set", "queries=1000"],
        ),
        Feature(
            "backtest of the baselines, with new links",
            lambda _: coldlink.backtest("orders.csv", models="trending", new_links=True),
            ["backtest", "orders.csv", "--model", "trending", "--new-links"],
        ),
        *(
            Feature(
                f"the {protocol} protocol, recurrency",
                lambda _, protocol=protocol: coldlink.benchmark(
                    "events.csv", "recurrency", protocol=protocol
                ),
                ["benchmark", "events.csv", "--model", "recurrency", "--protocol", protocol],
            )
            for protocol in ("tgb", "emerging")
        ),
    ]


@contextlib.contextmanager
def run_server(model_name: str) -> Iterator[int]:
    """Yield the port of a server that has answered one query."""
    command = [*COLDLINK_COMMAND, "serve", f"{model_name}.coldlink", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = wait_for_port(server)
            send_request(port, "POST", "/predict", '{"subject": 1}')
            yield port
        finally:
            server.terminate()


def send_request(port: int, method: str, target: str, body: str | None) -> None:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, target, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        content = response.read()
    if response.status != 200:
        sys.exit(f"{method} {target} failed ({response.status}): {content.decode()}")


def run_command(arguments: list[str]) -> None:
    process = subprocess.run(
        [*COLDLINK_COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if process.returncode:
        sys.exit(f"coldlink {arguments[0]} failed: {process.stderr.decode()}")


def measure_feature(feature: Feature, interface: str, ports: dict[str, int]) -> str:
    """Return the seconds of one call as a table's cell, which is empty if `interface` lacks the feature."""
    model_path = f"{feature.model_name}.coldlink"
    if interface == "Python" and feature.python:
        model = coldlink.load(model_path)
        model.predict(subject=1)
        call = partial(feature.python, model)
    elif interface == "command" and feature.command:
        shutil.copy(model_path, "copy.coldlink")
        call = partial(run_command, feature.command)
    elif interface == "HTTP" and feature.request:
        call = partial(send_request, ports[feature.model_name], *feature.request)
    else:
        return ""
    start_time = time.perf_counter()
    call()
    return f"{time.perf_counter() - start_time:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--match", default="", help="A regular expression that selects features by name.")
    parser.add_argument("--scale", action="append", type=int, help="By default, 1 and 10.")
    parser.add_argument("--interface", action="append", choices=INTERFACES, help="By default, all.")
    arguments = parser.parse_args()
    interfaces = arguments.interface or INTERFACES
    logging.getLogger("coldlink").setLevel(logging.ERROR)
    for scale in arguments.scale or (1, 10):
        with contextlib.ExitStack() as stack:
            stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
            write_tables(scale)
            ports = {
                name: stack.enter_context(run_server(name))
                for name in ("shop", "events")
                if "HTTP" in interfaces
            }
            print(f"\n| seconds at scale {scale} | {' | '.join(interfaces)} |")
            print("| --- |" + " ---: |" * len(interfaces))
            for feature in (*list_query_features(), *list_file_features(), *list_evaluation_features()):
                if re.search(arguments.match, feature.name):
                    cells = [measure_feature(feature, interface, ports) for interface in interfaces]
                    print(f"| {feature.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
