"""Validating a request's query parameters and body before its route runs, in bounded time and memory."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from typing import Any, get_args, get_origin, override

import anyio.to_thread
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError

from coldlink.exceptions import ColdlinkError
from coldlink.server.errors import RequestRejectedError, convert_validation_errors
from coldlink.server.json_decoding import INVALID_BODY_MESSAGE, decode_json_object

MAX_TOTAL_BODY_BYTES = 30_000_000
"""The limit on all large bodies in progress. A decoded body takes up to about 15 times its size."""
BODY_TIMEOUT_SECONDS = 60.0

# A smaller body is validated on the event loop, and counts towards no limit.
_MIN_LARGE_BODY_BYTES = 4_096
_MAX_VALIDATION_WAIT_SECONDS = 0.75
# The event loop accepts one connection in each iteration, so fast uploads must not be read in every one.
_MIN_THROTTLED_CHUNK_BYTES = 65_536
_CHUNK_DELAY_SECONDS = 0.01
_BUSY_MESSAGE = "The server is busy with other large requests. Retry later."


class ValidatingRoute(APIRoute):
    """A route that rejects unknown query parameters, and gets its body from a `BodyReader`."""

    @override
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        run_route = super().get_route_handler()
        parameter_names = [field.alias for field in self.dependant.query_params]
        list_names = [
            field.alias for field in self.dependant.query_params if _is_list(field.field_info.annotation)
        ]
        schema = next((field.field_info.annotation for field in self.dependant.body_params), None)

        async def handle_request(request: Request) -> Response:
            _check_query_parameters(request, parameter_names, list_names)
            if schema is None:
                return await run_route(request)
            async with request.app.state.body_reader.open_body(request, schema) as body:
                return await run_route(_ValidatedRequest(request, body))

        return handle_request


class BodyReader:
    """Reads and validates the bodies of one application. Its methods run on the event loop."""

    def __init__(self) -> None:
        self._total_bytes = 0
        # Validation needs the GIL, so a second thread would only take more memory.
        self._thread_limiter = anyio.CapacityLimiter(1)

    @asynccontextmanager
    async def open_body(self, request: Request, schema: type[BaseModel]) -> AsyncIterator[BaseModel]:
        """Yield the validated body. A large one counts towards `MAX_TOTAL_BODY_BYTES` during the block.

        Raises:
            ColdlinkError: The body does not match `schema`.
            RequestRejectedError: The body is not received in time, or other large bodies leave no capacity.
        """
        if int(request.headers.get("content-length", 0)) < _MIN_LARGE_BODY_BYTES:
            async with _limit_upload_time():
                small_content = await request.body()
            yield _parse_body(request, small_content, schema)
            return
        content = bytearray()
        try:
            await self._receive_large_body(request, content)
            yield await self._parse_large_body(request, content, schema)
        finally:
            self._release_content(content)

    async def _receive_large_body(self, request: Request, content: bytearray) -> None:
        """Append the body to `content`. Only received bytes count, so that an idle upload reserves none."""
        is_rejected = False
        async with _limit_upload_time():
            # A client that is still sending would miss the response, so a rejected body is read to its end.
            async for chunk in request.stream():
                is_rejected = is_rejected or self._total_bytes + len(chunk) > MAX_TOTAL_BODY_BYTES
                if is_rejected:
                    self._release_content(content)
                else:
                    content += chunk
                    self._total_bytes += len(chunk)
                if len(chunk) >= _MIN_THROTTLED_CHUNK_BYTES:
                    await asyncio.sleep(_CHUNK_DELAY_SECONDS)
        if is_rejected:
            raise RequestRejectedError(HTTPStatus.SERVICE_UNAVAILABLE, _BUSY_MESSAGE)

    async def _parse_large_body(
        self, request: Request, content: bytearray, schema: type[BaseModel]
    ) -> BaseModel:
        # The timeout applies only to the wait for the thread: `run_sync` shields a call that has started.
        with anyio.move_on_after(_MAX_VALIDATION_WAIT_SECONDS):
            return await anyio.to_thread.run_sync(
                _parse_body, request, content, schema, limiter=self._thread_limiter
            )
        raise RequestRejectedError(HTTPStatus.SERVICE_UNAVAILABLE, _BUSY_MESSAGE)

    def _release_content(self, content: bytearray) -> None:
        self._total_bytes -= len(content)
        content.clear()


class _ValidatedRequest(Request):
    """A request whose JSON is already a model instance, which FastAPI does not validate again."""

    def __init__(self, request: Request, validated_body: BaseModel) -> None:
        super().__init__(request.scope, request.receive)
        self._validated_body = validated_body

    @override
    async def body(self) -> bytes:
        return b"{}"  # FastAPI calls `json` only if the body is not empty.

    @override
    async def json(self) -> BaseModel:
        return self._validated_body


def _is_list(annotation: Any) -> bool:
    """Return whether `annotation` is an optional list."""
    return any(get_origin(member) is list for member in get_args(annotation))


def _check_query_parameters(
    request: Request, valid_names: Collection[str], list_names: Collection[str]
) -> None:
    """Raise `RequestRejectedError` for a parameter that is unknown, or has several values and is no list."""
    status = HTTPStatus.UNPROCESSABLE_CONTENT
    for name, value in request.query_params.multi_items():
        if name not in valid_names:
            expected = ", ".join(valid_names) or "none"
            raise RequestRejectedError(status, f"Unknown query parameter; this route takes {expected}.", name)
        if name not in list_names and value != request.query_params[name]:
            raise RequestRejectedError(status, "The parameter is repeated with different values.", name)


@asynccontextmanager
async def _limit_upload_time() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
            yield
    except TimeoutError:
        message = f"The body was not received within {BODY_TIMEOUT_SECONDS:g} seconds."
        raise RequestRejectedError(HTTPStatus.REQUEST_TIMEOUT, message) from None


def _parse_body(request: Request, content: bytes | bytearray, schema: type[BaseModel]) -> BaseModel:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not (media_type.startswith("application/") and media_type.endswith(("/json", "+json"))):
        raise ColdlinkError(INVALID_BODY_MESSAGE, "body")
    try:
        return schema.model_validate(decode_json_object(content, partial(_check_field, schema)))
    except ValidationError as error:
        raise convert_validation_errors(error.errors(include_input=False)) from None


def _check_field(schema: type[BaseModel], name: str, value: object) -> None:
    """Raise `ColdlinkError` if `value` is invalid for the field `name`. Other fields may be missing."""
    try:
        schema.model_validate({name: value})
    except ValidationError as error:
        if errors := [item for item in error.errors(include_input=False) if item["loc"][:1] == (name,)]:
            raise convert_validation_errors(errors) from None
