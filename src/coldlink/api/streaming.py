"""Predicting for every subject or every object, with the answers to a few queries in memory at a time."""

from collections.abc import Iterator

import polars as pl

from coldlink import io
from coldlink.api.batching import BatchRanker
from coldlink.api.entity_queries import encode_side_queries
from coldlink.api.filters import FilterArguments, build_answer_filter
from coldlink.api.queries import QueryFields
from coldlink.api.snapshot import Snapshot
from coldlink.api.types import Duration, FactEnd, Labels, NoveltyFilter, TimeValue
from coldlink.graph import Candidates
from coldlink.utils.distributed import Cluster

_MAX_QUERIES_PER_CHUNK = 1_024


def stream_answers(
    snapshot: Snapshot,
    side: FactEnd,
    *,
    relation: Labels | None,
    time: TimeValue | None,
    facts: io.TableSource | None,
    top: int,
    past_only: bool,
    explain: bool,
    within: Duration | None,
    new: NoveltyFilter | None,
    among: Labels | None,
    having: Labels | None,
    candidates: Candidates,
    strict: bool,
    cluster: Cluster,
) -> Iterator[pl.DataFrame]:
    """Return the result of `Predictor.predict` for all entities of `side`, in lazily computed chunks.

    The other arguments are those of `predict`, and are validated before this function returns.
    """
    view = snapshot.build_view(facts, None, past_only, strict)
    fields = QueryFields(relation=relation, time=time)
    view, queries = encode_side_queries(snapshot.build_query_encoder(view), view, side, fields)
    view, answer_filter = build_answer_filter(
        snapshot, view, queries, FilterArguments(candidates, new, among, having, strict)
    )
    ranker = BatchRanker(snapshot.create_result_builder(view, explain, within), answer_filter, top, past_only)
    return ranker.iter_answers(queries, cluster, _MAX_QUERIES_PER_CHUNK)
