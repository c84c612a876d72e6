"""The tables that an external program reads and writes, under any protocol."""

from dataclasses import replace

import numpy as np
import polars as pl

from coldlink.api.results import build_fact_columns
from coldlink.exceptions import ColdlinkError
from coldlink.graph import Facts, Graph, Links
from coldlink.graph.relations import is_inverse
from coldlink.task.scores import Lists, Scores
from coldlink.utils.arrays import Array
from coldlink.utils.messages import Parameter


def decode_facts(graph: Graph, facts: Facts) -> pl.DataFrame:
    """Return `facts` as a table of labels."""
    # Without conventions, the labels keep any implicit type, so that one name is one entity in all files.
    return pl.DataFrame(build_fact_columns(replace(graph, conventions={}), facts))


def build_query_table(graph: Graph, links: Links) -> pl.DataFrame:
    """Return the facts of `links`, numbered, with null in place of each answer."""
    answer_is_subject = pl.Series(is_inverse(links.relation))
    queries = decode_facts(graph, links.to_facts()).with_columns(
        subject=pl.when(~answer_is_subject).then("subject"), object=pl.when(answer_is_subject).then("object")
    )
    return queries.with_row_index("query")


def validate_query_ids(query_ids: Array, query_count: int, parameters: tuple[str, str]) -> None:
    """Raise `ColdlinkError` unless the distinct `query_ids` are exactly `range(query_count)`.

    The message names `parameters`, which determine the queries.
    """
    hint = (
        t"There are {query_count:,} queries, numbered from 0. Use the same {Parameter(parameters[0])} and "
        t"{Parameter(parameters[1])} as when they were written."
    )
    unknown_ids = query_ids[(query_ids < 0) | (query_ids >= query_count)]
    if len(unknown_ids):
        raise ColdlinkError(t"There is no query {unknown_ids[0]}. {hint}")
    missing_ids = np.setdiff1d(np.arange(query_count), query_ids)
    if len(missing_ids):
        raise ColdlinkError(
            t"Queries without a prediction: {len(missing_ids):,}, starting with query {missing_ids[0]}. "
            t"{hint}"
        )


def build_scores(view: Graph, predictions: pl.DataFrame, query_ids: Array) -> Scores:
    """Return one block with the `predictions` of each of `query_ids`, for entities with a visible fact."""
    predictions = predictions.filter(view.degrees[predictions["entity"].to_numpy()] > 0)
    queries = pl.DataFrame({"query": query_ids}).with_row_index("query_index")
    rows = queries.join(predictions, "query", maintain_order="left")
    candidates = Lists.from_pairs(rows["query_index"].to_numpy(), rows["entity"].to_numpy(), len(queries))
    scores = rows["score"].to_numpy(writable=True)
    return Scores(candidates, scores, np.zeros(len(queries)), np.zeros(len(view.entities)))


def mark_listed_answers(predictions: pl.DataFrame, query_ids: Array, answer_ids: Array) -> Array:
    """Return a mask of the pairs (query, answer) that `predictions` has."""
    pairs = pl.DataFrame({"query": query_ids, "entity": answer_ids})
    matches = pairs.join(predictions, ["query", "entity"], how="left", maintain_order="left")
    return matches["score"].is_not_null().to_numpy()
