"""Error responses. Each has the body `{"detail": message, "field": the invalid field or null}`.

For an unknown name, it also has that name as `value`, and a list of `suggestions`.
"""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response

from coldlink.exceptions import ColdlinkError

# These fields are unions, for which pydantic's first error describes only the first alternative.
_EXPECTED_FORMATS = frozendict(
    facts="a list of [subject, relation, object, time], or of objects with those keys",
    concepts="an object from entities to lists of concepts, or a list of [entity, concept]",
    queries="a list of [subject, relation, object, time] with null for the entity to predict, "
    "or of objects with those keys",
    pairs="a list of [subject, relation, object, time], or of objects with those keys",
)
_MAX_FIELD_NAME_LENGTH = 100  # The name of an unknown field is the client's text.
_CLIENT_CLOSED_REQUEST = 499
_HEADERS_BY_STATUS = frozendict(
    {
        HTTPStatus.UNAUTHORIZED: frozendict({"www-authenticate": "Bearer"}),
        HTTPStatus.SERVICE_UNAVAILABLE: frozendict({"retry-after": "1"}),
    }
)


class RequestRejectedError(Exception):
    """A request that is rejected with `status` before its route runs."""

    def __init__(self, status: HTTPStatus, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.field = field


def build_error_response(status: int, field: str | None, message: str, **details: object) -> JSONResponse:
    """Return an error response. `field` names the invalid body field, query parameter or header."""
    if field is not None:
        field = _replace_surrogates(field[:_MAX_FIELD_NAME_LENGTH])
    detail = _replace_surrogates(message if field is None else f"{field}: {message}")
    return JSONResponse(
        {"detail": detail, "field": field, **details}, status, _HEADERS_BY_STATUS.get(HTTPStatus(status))
    )


def convert_validation_errors(errors: Sequence[Any]) -> ColdlinkError:
    """Return the first of pydantic's errors for a body. Each `loc` starts with the invalid field."""
    field, *inner_location = errors[0]["loc"] or ("body",)
    is_format_error = bool(inner_location) or errors[0]["type"] == "list_type"
    if field not in _EXPECTED_FORMATS or not is_format_error:
        return ColdlinkError(f"{errors[0]['msg']}.", field)
    # In the union of `concepts`, the location starts with the name of the alternative.
    row_locations = (error["loc"][1:3] for error in errors if error["loc"][0] == field)
    row_index = next((part for location in row_locations for part in location if isinstance(part, int)), None)
    prefix = "" if row_index is None else f"Row {row_index} is invalid. "
    return ColdlinkError(f"{prefix}Expected {_EXPECTED_FORMATS[field]}.", field)


def register_error_handlers(app: FastAPI) -> None:
    """Make `app` convert library, validation and routing errors with `build_error_response`."""
    app.exception_handler(ColdlinkError)(_handle_library_error)
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    app.exception_handler(HTTPException)(_handle_http_error)
    app.exception_handler(RequestRejectedError)(_handle_rejection)
    app.exception_handler(ClientDisconnect)(_handle_disconnect)
    app.exception_handler(MemoryError)(_handle_memory_error)


def _replace_surrogates(text: str) -> str:
    """Replace any lone surrogate from the request, which UTF-8 cannot encode."""
    return text.encode(errors="replace").decode()


async def _handle_library_error(request: Request, error: ColdlinkError) -> JSONResponse:
    # The parameter `name` of `GET /entity` identifies the requested resource.
    is_not_found = error.parameter == "name" and request.method == "GET"
    status = HTTPStatus.NOT_FOUND if is_not_found else HTTPStatus.UNPROCESSABLE_CONTENT
    # The error is part of a reference cycle, so its frames would keep the body until a garbage collection.
    error.__traceback__ = error.__context__ = None
    details = (
        {}
        if error.value is None
        else {"value": _replace_surrogates(error.value), "suggestions": error.suggestions}
    )
    return build_error_response(status, error.parameter, str(error), **details)


async def _handle_validation_error(_: Request, error: RequestValidationError) -> JSONResponse:
    """Report an invalid query parameter. A body is validated earlier, by `ValidatingRoute`."""
    first_error = error.errors()[0]
    parameter = first_error["loc"][1]
    return build_error_response(HTTPStatus.UNPROCESSABLE_CONTENT, parameter, f"{first_error['msg']}.")


async def _handle_http_error(_: Request, error: HTTPException) -> JSONResponse:
    return build_error_response(error.status_code, None, f"{error.detail}. /openapi.json lists the routes.")


async def _handle_rejection(_: Request, error: RequestRejectedError) -> JSONResponse:
    return build_error_response(error.status, error.field, str(error))


async def _handle_disconnect(_request: Request, _error: ClientDisconnect) -> Response:
    return Response(status_code=_CLIENT_CLOSED_REQUEST)


async def _handle_memory_error(_request: Request, _error: MemoryError) -> JSONResponse:
    message = "The server is out of memory. Retry later, or send a smaller request."
    return build_error_response(HTTPStatus.SERVICE_UNAVAILABLE, None, message)
