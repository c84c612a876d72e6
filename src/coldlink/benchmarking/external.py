"""Benchmarking a program in any language: the queries are exported as files, and its predictions are read."""

from os import PathLike
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.types import TimeValue
from coldlink.backtesting.runner import read_until
from coldlink.backtesting.runs import ForecastEvaluation
from coldlink.benchmarking.configs import EvaluationConfig
from coldlink.benchmarking.external_forecasts import ExternalForecast
from coldlink.benchmarking.external_tables import (
    build_query_table,
    build_scores,
    decode_facts,
    mark_listed_answers,
    validate_query_ids,
)
from coldlink.benchmarking.protocols import BenchmarkProtocol, BenchmarkSource, open_protocol
from coldlink.exceptions import ColdlinkError
from coldlink.io import TableSource
from coldlink.io.export import write_tsv
from coldlink.io.readers.predictions import read_predictions
from coldlink.recording.configs import get_dataset_name
from coldlink.recording.records import QUERY_ENTITY_COLUMN, Run
from coldlink.recording.results import tabulate_runs
from coldlink.task.evaluator import EvaluationSet, mark_scorable_links
from coldlink.task.few_shot import VALIDATION_SHOTS, Shots
from coldlink.task.walk_forward import WalkForwardSplit
from coldlink.utils.filesystem import StrPath, require_empty_directory, write_directory_atomically
from coldlink.utils.messages import Parameter
from coldlink.utils.scalars import require_scalars


def write_queries(
    source: BenchmarkSource | TableSource,
    output: StrPath,
    shots: Shots = VALIDATION_SHOTS,
    part: str = "test",
    *,
    since: TimeValue | None = None,
    until: TimeValue | None = None,
    nightly: bool = True,
) -> int:
    """Export all that a model may read of a few-shot benchmark or a backtest, for another program to answer.

    Args:
        source: A benchmark directory, the name of a published benchmark, or a graph with a split. With
            `since`, a graph or any source that `read` accepts.
        output: A new or empty directory for `background.tsv`, `support.tsv`, `concepts.tsv` and
            `queries.tsv`. A query is a numbered fact with an empty subject or object. A backtest has
            `later.tsv` in place of `support.tsv`: a query may read its facts before the query's `horizon`.
        shots: The number of support facts for each unseen entity, or "random" for 1, 3 or 5.
        part: "test" or "valid".
        since: The cutoff time of a backtest, whose queries are exported. `shots` is then ignored.
        until: As for `backtest`.
        nightly: As for `backtest`.

    Returns:
        The number of queries.

    Raises:
        ColdlinkError: `output` is not empty or cannot be written, `source` is not a few-shot benchmark,
            `part` is unknown, or `shots` or `since` leaves no query.
    """
    output_directory = Path(output).expanduser()
    require_empty_directory(output_directory)  # Before `source` is downloaded and read.
    if forecast := _open_forecast(source, since, until, nightly, part):
        tables = forecast.build_tables()
    else:
        tables = _build_few_shot_tables(open_protocol(cast(BenchmarkSource, source), part=part), shots)
    with write_directory_atomically(output_directory, "queries.tsv") as temporary_directory:
        for file_name, table in tables.items():
            write_tsv(table, temporary_directory / file_name)
    return len(tables["queries.tsv"])


def evaluate(
    source: BenchmarkSource | TableSource,
    predictions: TableSource,
    shots: Shots = VALIDATION_SHOTS,
    part: str = "test",
    *,
    since: TimeValue | None = None,
    until: TimeValue | None = None,
    nightly: bool = True,
) -> pl.DataFrame:
    """Score another program's answers to the queries of `write_queries`.

    Args:
        source: As for `write_queries`.
        predictions: A table with the columns `query`, `entity`, and `score` (higher is better) or `rank`.
            Every query needs at least one row. An answer that is not listed is a miss.
        shots: The value that was passed to `write_queries`.
        part: The value that was passed to `write_queries`.
        since: The value that was passed to `write_queries`.
        until: The value that was passed to `write_queries`.
        nightly: The value that was passed to `write_queries`.

    Returns:
        The table of `benchmark`, with a row for each filter.

    Raises:
        ColdlinkError: `predictions` omits a query, names an unknown query or entity, or has an invalid or
            duplicate row; or `write_queries` would reject the other arguments.
    """
    if forecast := _open_forecast(source, since, until, nightly, part):
        labels = ForecastEvaluation(forecast.split, get_dataset_name(source)).labels
        prediction_table = read_predictions(predictions, forecast.split.graph)
        validate_query_ids(prediction_table["query"].to_numpy(), forecast.query_count, ("since", "until"))
        ranks = forecast.rank_predictions(prediction_table)
    else:
        protocol = open_protocol(cast(BenchmarkSource, source), part=part)
        evaluation = EvaluationConfig.from_protocol(protocol, shots)
        labels, evaluation_set = evaluation.get_labels(), evaluation.evaluation_set
        prediction_table = read_predictions(predictions, evaluation_set.view)
        validate_query_ids(prediction_table["query"].to_numpy(), len(evaluation_set.links), ("shots", "part"))
        ranks = _rank_predictions(evaluation_set, prediction_table)
    model_name = Path(predictions).name if isinstance(predictions, str | PathLike) else "predictions"
    config = labels | {"model": model_name, "preset": "", "inputs": "unknown"}
    return tabulate_runs([Run(config, fit_info={}, ranks=ranks)])


def _open_forecast(
    source: BenchmarkSource | TableSource,
    since: TimeValue | None,
    until: TimeValue | None,
    nightly: bool,
    part: str,
) -> ExternalForecast | None:
    """Return the queries of a backtest of `source`, or None without `since`."""
    if since is None:
        if until is not None or not nightly:
            raise ColdlinkError(
                t"The options of a backtest's queries need a cutoff: set {Parameter('since')}."
            )
        return None
    if part != "test":
        raise ColdlinkError(
            t"{Parameter('part', part)} does not apply to a backtest: "
            t"use an earlier {Parameter('since')} and {Parameter('until')}."
        )
    require_scalars(since=since, until=until)
    graph = read_until(source, until)
    return ExternalForecast(WalkForwardSplit.from_graph(graph, io.parse_time(since, graph), nightly=nightly))


def _build_few_shot_tables(protocol: BenchmarkProtocol, shots: Shots) -> dict[str, pl.DataFrame]:
    """Return the tables to export, by file name."""
    evaluation_set = protocol.build_evaluation_set(shots)
    training_graph = protocol.training_graph
    visible_facts = evaluation_set.view.facts.get_visible()
    support_facts = visible_facts[~training_graph.facts.contains(visible_facts)]
    return {
        "background.tsv": decode_facts(training_graph, training_graph.facts.get_visible()),
        "support.tsv": decode_facts(training_graph, support_facts),
        "concepts.tsv": training_graph.decode_concepts().drop("since"),
        "queries.tsv": build_query_table(training_graph, evaluation_set.links),
    }


def _rank_predictions(evaluation_set: EvaluationSet, predictions: pl.DataFrame) -> pl.DataFrame:
    """Return the `Run.ranks` of `predictions`. An answer that they do not list has an infinite rank."""
    links = evaluation_set.links
    # The evaluator passes on only the queries whose relation was trained, in order.
    scored_ids = np.flatnonzero(mark_scorable_links(links, evaluation_set.trained_relations))
    ranks_by_filter = evaluation_set.compute_ranks(
        lambda view, _: iter([build_scores(view, predictions, scored_ids)])
    )
    is_listed = mark_listed_answers(predictions, np.arange(len(links)), links.other)
    columns = {name: np.where(is_listed, ranks, np.inf) for name, ranks in ranks_by_filter.items()}
    return pl.DataFrame({QUERY_ENTITY_COLUMN: links.entity, **columns})
