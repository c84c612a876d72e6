"""Answering the single queries of several callers as one batch, which shares the fixed cost of a call."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.batching import BatchRanker
from coldlink.api.filters import FilterArguments, build_answer_filter
from coldlink.api.queries import QueryFields
from coldlink.api.snapshot import Snapshot
from coldlink.api.types import NoveltyFilter
from coldlink.graph import Graph, Queries
from coldlink.graph.relations import is_inverse
from coldlink.io.formatting import has_integer_ids
from coldlink.io.parsing.conventions import SIDES
from coldlink.utils.logging import capture_warnings


def predict_known_queries(
    snapshot: Snapshot, calls: Sequence[QueryFields], top: int, new: NoveltyFilter | None
) -> list[pl.DataFrame | None]:
    """Return the table of `Predictor.predict` for each of `calls`, or None if it needs a call of its own.

    That is so for a query that is invalid, causes a warning, or has a group or an entity without facts.
    """
    view = snapshot.graph
    encoder = snapshot.build_query_encoder(view)
    queries_by_call = {}
    for index, fields in enumerate(calls):
        with capture_warnings() as warnings:
            if (query := encoder.try_encode_known_query(view, fields)) is not None and not warnings:
                queries_by_call[index] = query
    if not queries_by_call:
        return [None] * len(calls)
    queries = Queries.concatenate(*queries_by_call.values())
    _, answer_filter = build_answer_filter(snapshot, view, queries, FilterArguments("seen", new, None, None))
    ranker = BatchRanker(snapshot.create_result_builder(view, False, None), answer_filter, top, False)
    table = ranker.rank_answers(queries, None, None)
    tables = dict(zip(queries_by_call, _split_by_query(table, view, queries), strict=True))
    return [tables.get(index) for index in range(len(calls))]


def _split_by_query(table: pl.DataFrame, view: Graph, queries: Queries) -> Sequence[pl.DataFrame | None]:
    """Return each query's rows, with the types and formats that they have without the other rows."""
    if len(queries) == 1:
        return [table]
    # One label that is no integer turns a column of integer ids into text.
    if any(has_integer_ids(view, side) and table[side].dtype == pl.String for side in SIDES):
        return [None] * len(queries)
    offsets = table["query"].to_numpy().searchsorted(np.arange(len(queries) + 1)).tolist()
    parts: list[pl.DataFrame | None] = []
    for index, (start, stop) in enumerate(pairwise(offsets)):
        rows = table.slice(start, stop - start)
        answer_side = "subject" if is_inverse(queries.relation[index]) else "object"
        for column in (
            pl.Series("query", [0] * len(rows), pl.Int64),
            rows.get_column(answer_side).alias("entity"),
            io.format_times(queries.time[index : index + 1], view.axis).new_from_index(0, len(rows)),
        ):
            rows.replace_column(rows.get_column_index(column.name), column)
        parts.append(rows)
    return parts
