"""Access control, the request size limit and security headers, applied before every route."""

import ipaddress
import secrets
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coldlink.server.errors import build_error_response
from coldlink.server.schemas import MAX_BODY_BYTES

_CONTENT_SECURITY_POLICY = b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_SECURITY_HEADERS = (
    (b"content-security-policy", _CONTENT_SECURITY_POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
)


class SecurityMiddleware:
    """ASGI middleware that rejects unauthorized and oversized requests, and adds headers to every response.

    Args:
        app: The application to protect.
        token: The bearer token that clients must send. If it is None, the `Host` header must be loopback.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return

        request_state = scope.setdefault("state", {})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_SECURITY_HEADERS]
                if model_version := request_state.get("model_version"):  # Set by a route that read the model.
                    message["headers"].append((b"coldlink-model", model_version.encode()))
            await send(message)

        error_response = self._check_request(scope["path"], Headers(scope=scope))
        handler = self.app if error_response is None else error_response
        await handler(scope, receive, send_with_headers)

    def _check_request(self, path: str, headers: Headers) -> JSONResponse | None:
        """Return the response that rejects a request, or None if the request may proceed."""
        # DNS rebinding: another site can resolve its own name to 127.0.0.1, which only `Host` reveals.
        if self.token is None and not is_loopback(_parse_hostname(headers.get("host", ""))):
            message = "Without a token, the host must be localhost or a loopback address."
            return build_error_response(HTTPStatus.FORBIDDEN, "Host", message)
        if _is_public_path(path):
            return None
        if _is_cross_origin(headers):
            message = "Cross-origin requests are not allowed."
            return build_error_response(HTTPStatus.FORBIDDEN, "Origin", message)
        if self.token and not _has_bearer_token(headers, self.token):
            message = "Send the server's token, as Bearer TOKEN."
            return build_error_response(HTTPStatus.UNAUTHORIZED, "Authorization", message)
        if "transfer-encoding" in headers:
            message = "Send the body's length; Transfer-Encoding is not supported."
            return build_error_response(HTTPStatus.LENGTH_REQUIRED, "Content-Length", message)
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            message = f"The body exceeds the limit of {MAX_BODY_BYTES:,} bytes."
            return build_error_response(HTTPStatus.CONTENT_TOO_LARGE, "Content-Length", message)
        return None


def is_loopback(host: str) -> bool:
    """Return whether `host` is `localhost` or a loopback IP address. No name is resolved."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _parse_hostname(host_header: str) -> str:
    """Return the `Host` header without its port and IPv6 brackets, or "" if it is malformed."""
    try:
        return urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return ""


def _is_public_path(path: str) -> bool:
    """Return whether `path` is the health check or a file of the explorer, which contain no user data."""
    return path in ("/", "/health") or path.startswith("/explorer/")


def _is_cross_origin(headers: Headers) -> bool:
    origin = headers.get("origin")
    if origin is not None and origin.partition("//")[2] != headers.get("host", ""):
        return True
    return headers.get("sec-fetch-site") in ("cross-site", "same-site")


def _has_bearer_token(headers: Headers, token: str) -> bool:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(credentials.encode(), token.encode())
