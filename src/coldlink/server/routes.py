"""The routes. Each translates a request into one call of `coldlink.api`, and none modifies the predictor.

`/openapi.json` shows each route's docstring, and derives its operation id from `name`.
"""

import copy
import json
from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Query, Request, Response

from coldlink.api import Predictor, summaries
from coldlink.api.anomalies import DEFAULT_LIMIT, DEFAULT_MIN_FACTS, AnomalySearch, find_anomalies
from coldlink.api.coalescing import predict_known_queries
from coldlink.api.interruption import wrap_model
from coldlink.api.newcomers import find_newcomers
from coldlink.api.queries import QueryFields
from coldlink.exceptions import ColdlinkError
from coldlink.io.export import iter_csv_chunks
from coldlink.io.limits import MAX_LABEL_BYTES
from coldlink.server import schemas
from coldlink.server.scheduling import Checkpoint, is_batch
from coldlink.server.validation import ValidatingRoute
from coldlink.utils.logging import CapturedWarnings, capture_warnings
from coldlink.utils.scalars import require_scalars

router = APIRouter(route_class=ValidatingRoute)

TableFormat = Literal["json", "csv"]
CountParameter = Annotated[int, Query(ge=1, le=schemas.MAX_QUERIES)]
OffsetParameter = Annotated[int, Query(ge=0, lt=2**31)]
TextParameter = Annotated[str, Query(max_length=MAX_LABEL_BYTES)]
LabelsParameter = Annotated[list[schemas.Text] | None, Query(description="Repeatable.")]

# Clients and proxies limit the size of a header.
_MAX_HEADER_WARNINGS = 3
_MAX_WARNING_LENGTH = 250
_MAX_DETAILS_LENGTH = 600
_JSON_SLICE_ROWS = 1_000
_TOTAL_COUNT_HEADER = "coldlink-total-count"


@router.get("/health", name="health")
async def get_health(request: Request, response: Response, strict: bool = False) -> dict[str, str]:
    """Return the `status` of the served model: `ok`, `reloading`, or `stale` if its file failed to load.

    It needs no token. With `strict`, a stale model has the HTTP status 503.
    """
    status = request.app.state.reloader.get_status()
    if strict and status == "stale":
        response.status_code = HTTPStatus.SERVICE_UNAVAILABLE
    return {"status": status}


@router.get("/openapi.json", include_in_schema=False)
def get_openapi_description(request: Request) -> dict[str, Any]:
    return request.app.openapi()


@router.get("/info", name="info")
def get_info(request: Request) -> dict[str, Any]:
    """Return the model's name and abilities, and the graph's counts and most frequent labels."""
    return summaries.summarize_predictor(_get_predictor(request))


@router.post("/predict", name="predict")
async def predict_links(request: Request, body: schemas.Predict, format: TableFormat = "json") -> Response:
    """Return the rows of `model.predict`, for one query or a batch."""
    if format == "json" and body.is_plain_query() and (response := await _predict_coalesced(request, body)):
        return response
    query_count = len(body.list_queries())

    def predict(predictor: Predictor, checkpoint: Checkpoint | None) -> pl.DataFrame:
        body.check_result_size(len(predictor.graph.entities))
        return predictor.predict(**body.to_arguments(), callback=checkpoint)

    as_batch = is_batch(query_count, body.top, body.explain, body.count_rows())
    return await _compute_table_response(request, predict, format, as_batch)


@router.post("/score", name="score")
async def score_links(request: Request, body: schemas.Score, format: TableFormat = "json") -> Response:
    """Return the rows of `model.score`."""

    def score(predictor: Predictor, checkpoint: Checkpoint | None) -> pl.DataFrame:
        return predictor.score(**body.to_arguments(), callback=checkpoint)

    as_batch = is_batch(len(body.pairs), row_count=body.count_rows())
    return await _compute_table_response(request, score, format, as_batch)


@router.post("/evidence", name="evidence")
async def get_evidence(request: Request, body: schemas.Predict) -> Response:
    """Return the reasons for one query's top answer. Each fact has its `offset` from the query, in steps."""
    if body.queries is not None:
        raise ColdlinkError("/evidence takes a single query: send subject or object instead.", "queries")
    require_scalars(subject=body.subject, object=body.object)

    def build_response(_: Checkpoint | None) -> Response:
        with capture_warnings():
            reasons = summaries.summarize_evidence(_get_predictor(request), **body.to_arguments())
        return Response(json.dumps(reasons), media_type="application/json")

    as_batch = is_batch(1, row_count=body.count_rows())
    return await request.app.state.scheduler.run_job(request, build_response, as_batch)


@router.post("/titles", name="titles")
def get_titles(request: Request, body: schemas.Titles) -> dict[str, str]:
    """Return an object from each of `entities` that has a title to that title."""
    return summaries.get_entity_titles(_get_predictor(request), body.entities)


@router.get("/time", name="time")
def get_time_summary(request: Request, time: TextParameter) -> dict[str, int]:
    """Return `later_facts`: the number of facts at or after `time`, which `past_only` hides."""
    return summaries.summarize_time(_get_predictor(request), time)


@router.get("/entities", name="entities")
def search_entities(request: Request, search: TextParameter = "", limit: CountParameter = 10) -> Response:
    """Return the entities whose name or title has the words of `search`, by decreasing number of facts."""
    with capture_warnings() as warnings:
        table = summaries.summarize_search(_get_predictor(request), search, limit)
    return _build_table_response(table, warnings, "json")


@router.get("/entity", name="entity")
def get_entity(request: Request, name: TextParameter, limit: CountParameter = 100) -> dict[str, Any]:
    """Return an entity's number of `facts`, its `concepts`, and its `latest_facts`."""
    with capture_warnings():
        return summaries.summarize_entity(_get_predictor(request), name, limit)


@router.get("/newcomers", name="newcomers")
async def list_newcomers(
    request: Request,
    since: TextParameter | None = None,
    until: TextParameter | None = None,
    having: LabelsParameter = None,
    relation: LabelsParameter = None,
    limit: CountParameter = 20,
    offset: OffsetParameter = 0,
    order: Literal["newest", "facts"] = "newest",
    top: CountParameter = 3,
    within: TextParameter | None = None,
    explain: bool = False,
    new: Literal["relation", "pair"] | None = None,
    format: TableFormat = "json",
) -> Response:
    """Return the rows of `model.newcomers`. `Coldlink-Total-Count` counts the newcomers on all pages."""
    query_count = 2 * limit  # Each newcomer is queried as a subject and as an object.
    schemas.check_answer_count(query_count * top, explain)
    headers = {}

    def predict(predictor: Predictor, checkpoint: Checkpoint | None) -> pl.DataFrame:
        # `newcomers` takes no callback, so it runs on a shallow copy whose model calls the checkpoint.
        interruptible = copy.copy(predictor)
        interruptible.model = wrap_model(predictor.model, checkpoint)
        with capture_warnings():  # `newcomers` repeats them.
            entity_ids, _ = find_newcomers(interruptible.snapshot, since, until, having)
        headers[_TOTAL_COUNT_HEADER] = str(len(entity_ids))
        return interruptible.newcomers(
            since,
            until=until,
            having=having,
            relation=relation,
            top=top,
            limit=limit,
            offset=offset,
            order=order,
            within=within,
            explain=explain,
            new=new,
        )

    response = await _compute_table_response(request, predict, format, is_batch(query_count, top, explain))
    response.headers.update(headers)
    return response


@router.get("/anomalies", name="anomalies")
async def list_anomalies(
    request: Request,
    since: TextParameter | None = None,
    until: TextParameter | None = None,
    limit: CountParameter = DEFAULT_LIMIT,
    offset: OffsetParameter = 0,
    relation: LabelsParameter = None,
    among: LabelsParameter = None,
    having: LabelsParameter = None,
    min_facts: CountParameter = DEFAULT_MIN_FACTS,
    format: TableFormat = "json",
) -> Response:
    """Return the rows of `model.anomalies`. `Coldlink-Total-Count` counts the rows on all pages."""
    search = AnomalySearch(since, limit, until, relation, among, having, min_facts, offset)
    headers = {}

    def find_rows(predictor: Predictor, checkpoint: Checkpoint | None) -> pl.DataFrame:
        anomalies, total_count = find_anomalies(predictor.snapshot, search, checkpoint, schemas.MAX_ROWS)
        headers[_TOTAL_COUNT_HEADER] = str(total_count)
        return anomalies

    response = await _compute_table_response(request, find_rows, format, as_batch=True)
    response.headers.update(headers)
    return response


async def _predict_coalesced(request: Request, body: schemas.Predict) -> Response | None:
    """Answer a plain query in one batch with concurrent ones, or return None if it needs its own call."""

    def predict_group(calls: list[QueryFields]) -> list[tuple[bytes | None, str]]:
        predictor, version = request.app.state.reloader.get_served_model()
        tables = predict_known_queries(predictor.snapshot, calls, body.top, body.new)
        return [(None if table is None else _encode_json(table), version) for table in tables]

    fields = QueryFields(body.subject, body.relation, body.object, body.time)
    content, request.state.model_version = await request.app.state.scheduler.run_coalesced_job(
        (body.top, body.new), fields, predict_group
    )
    return None if content is None else Response(content, media_type="application/json")


async def _compute_table_response(
    request: Request,
    compute_table: Callable[[Predictor, Checkpoint | None], pl.DataFrame],
    table_format: TableFormat,
    as_batch: bool,
) -> Response:
    """Compute and serialize a table in a worker thread."""

    def build_response(checkpoint: Checkpoint | None) -> Response:
        with capture_warnings() as warnings:
            table = compute_table(_get_predictor(request), checkpoint)
        return _build_table_response(table, warnings, table_format)

    return await request.app.state.scheduler.run_job(request, build_response, as_batch)


def _get_predictor(request: Request) -> Predictor:
    """Return the served predictor, and record its version for the `Coldlink-Model` response header."""
    predictor, request.state.model_version = request.app.state.reloader.get_served_model()
    return predictor


def _build_table_response(
    table: pl.DataFrame, warnings: CapturedWarnings, table_format: TableFormat
) -> Response:
    """Return `table` as the body, `warnings` as `Coldlink-Notes`, and their details as `Coldlink-Names`."""
    headers = {}
    if warnings:
        truncated = [warning[:_MAX_WARNING_LENGTH] for warning in warnings[:_MAX_HEADER_WARNINGS]]
        headers["coldlink-notes"] = _encode_header(truncated)
    if details := [item for item in warnings.details if len(_encode_header(item)) <= _MAX_DETAILS_LENGTH]:
        headers["coldlink-names"] = _encode_header(details[:_MAX_HEADER_WARNINGS])
    if table_format == "csv":
        return Response(
            b"".join(map(str.encode, iter_csv_chunks(table))), headers=headers, media_type="text/csv"
        )
    return Response(_encode_json(table), headers=headers, media_type="application/json")


def _encode_json(table: pl.DataFrame) -> bytes:
    """Return `table.write_json()`, in slices: for a whole table it takes several times the result's size."""
    if len(table) <= _JSON_SLICE_ROWS:
        return table.write_json().encode()
    chunks = [rows.write_json()[1:-1].encode() for rows in table.iter_slices(_JSON_SLICE_ROWS)]
    chunks[0] = b"[" + chunks[0]
    chunks[-1] += b"]"
    return b",".join(chunks)


def _encode_header(value: object) -> str:
    """Return `value` as JSON in printable ASCII, which is valid in a header."""
    return json.dumps(value).replace("\x7f", "\\u007f")
