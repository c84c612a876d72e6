"""The `serve` command."""

from pathlib import Path
from typing import Annotated

import typer

from coldlink.cli.options import (
    ConceptsOption,
    NowOption,
    ReadOptionValues,
    SourcesArgument,
    add_read_options,
)
from coldlink.utils.extras import import_extra
from coldlink.utils.logging import log_info
lazy from coldlink.api.sources import resolve_source
lazy from coldlink.server.app import bind_socket, create_app, create_server
lazy from coldlink.server.reloader import ModelReloader


@add_read_options
def run_serve(
    sources: SourcesArgument,
    *,
    port: Annotated[
        int, typer.Option(min=0, max=65_535, metavar="N", help="The TCP port. 0 selects a free one.")
    ] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to bind. Any but loopback requires a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", envvar="COLDLINK_TOKEN", help="The bearer token that clients must send."
        ),
    ] = None,
    concepts: ConceptsOption = None,
    now: NowOption = None,
    read_options: ReadOptionValues,
) -> None:
    """Serve a model's HTTP API and its browser explorer."""
    for module_name in ("fastapi", "uvicorn"):
        import_extra(module_name, "serve", "The server")
    with bind_socket(host, port, token) as listener:
        source = resolve_source(sources, concepts, **read_options)
        watched_path = None if source.model_path is None else Path(source.model_path).expanduser()
        # Not memory-mapped: overwriting a mapped file in place would crash the server.
        reloader = ModelReloader(lambda: source.open_predictor(now, mapped=False), watched_path)
        url_host = f"[{host}]" if ":" in host else host  # A URL encloses an IPv6 address in brackets.
        bound_port = listener.getsockname()[1]
        log_info(f"Serving at http://{url_host}:{bound_port}/ until you press Ctrl+C.")
        create_server(create_app(reloader, token)).run([listener])
