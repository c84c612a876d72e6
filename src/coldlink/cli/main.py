"""The command table, and the conversion of log records and errors to single lines on standard error."""

import gc
import logging
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, NoReturn
lazy from importlib import metadata

import typer

from coldlink.cli.command_class import StrictCommand
from coldlink.cli.commands import (
    anomalies,
    backtest,
    benchmark,
    data,
    demo,
    external,
    model,
    predict,
    results,
    serve,
)
from coldlink.cli.options import get_flag
from coldlink.exceptions import ColdlinkError
from coldlink.utils.logging import logger
from coldlink.utils.messages import Message, Parameter
from coldlink.utils.text import escape_control_characters, redact_passwords

# In the order of `--help`.
_COMMANDS: Mapping[str, Callable[..., None]] = frozendict(
    demo=demo.run_demo,
    info=data.run_info,
    predict=predict.run_predict,
    score=predict.run_score,
    fit=model.run_fit,
    add=model.run_add,
    remove=model.run_remove,
    export=model.run_export,
    newcomers=predict.run_newcomers,
    anomalies=anomalies.run_anomalies,
    backtest=backtest.run_backtest,
    serve=serve.run_serve,
    download=data.run_download,
    split=data.run_split,
    benchmark=benchmark.run_benchmark,
    results=results.run_results,
    queries=external.run_queries,
    evaluate=external.run_evaluate,
    tune=benchmark.run_tune,
    plot=results.run_plot,
    pretrain=model.run_pretrain,
)

_FAILURE_STATUS = 1
_INTERRUPTED_STATUS = 130  # 128 + SIGINT, as in a shell.
# Imports allocate many objects and create no garbage, so the default threshold only wastes time.
_GC_THRESHOLD = 100_000


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit with its status."""
    gc.set_threshold(_GC_THRESHOLD)
    exit_status = run_command()
    # Freezing skips the full collection at exit. PyTorch's GPU build would report frozen objects as leaks.
    if "torch" not in sys.modules:
        gc.freeze()
    sys.exit(exit_status)


def run_command(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default that of the process, and return its exit status."""
    try:
        with _log_to_stderr():
            exit_status = build_app()(arguments, prog_name="coldlink", standalone_mode=False) or 0
        sys.stdout.flush()
    except KeyboardInterrupt, typer.Abort:
        exit_status = _INTERRUPTED_STATUS
    except BrokenPipeError:
        # The reader, such as `head`, has exited. Redirect the output, or the flush at exit would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _FAILURE_STATUS
    except typer.TyperException as error:
        return _report_failure(f"{error.format_message().rstrip('.')}. See --help.", error.exit_code)
    except ColdlinkError as error:
        return _report_failure(error.message.render(format_flag))
    except OSError as error:
        return _report_failure(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except MemoryError:
        return _report_failure("Out of memory. Use fewer facts or queries in one run.")
    if exit_status == _INTERRUPTED_STATUS:  # Typer returns this status for an interrupt inside a command.
        return _report_failure("Interrupted.", exit_status)
    return exit_status


def build_app() -> typer.Typer:
    """Return the Typer application with all commands registered."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback(invoke_without_command=True)(_handle_global_options)
    for name, command in _COMMANDS.items():
        app.command(name, cls=StrictCommand)(command)
    return app


def format_flag(parameter: Parameter) -> str:
    """Return a parameter in shell syntax: `Parameter("time_format", "unix")` gives `--time-format unix`."""
    flag = get_flag(parameter.name)
    if parameter.value is None or parameter.value is True:
        return flag
    if isinstance(parameter.value, dict):
        return " ".join(f"{flag} {shlex.quote(f'{key}={value}')}" for key, value in parameter.value.items())
    return f"{flag} {shlex.quote(str(parameter.value))}"


def _handle_global_options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Predict the links of newly emerged entities in a temporal knowledge graph."""
    if version:
        print(f"coldlink {metadata.version('coldlink')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


class _SingleLineFormatter(logging.Formatter):
    """Formats a record as one line, with its parameters as flags."""

    def format(self, record: logging.LogRecord) -> str:
        text = record.msg.render(format_flag) if isinstance(record.msg, Message) else record.getMessage()
        return escape_control_characters(text)


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    """Print warnings and status lines during the block. Python callers see only warnings by default."""
    handler = logging.StreamHandler()
    handler.setFormatter(_SingleLineFormatter())
    original_level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(original_level)


def _report_failure(message: str, exit_status: int = _FAILURE_STATUS) -> int:
    """Print `message` as one line on standard error, and return `exit_status`."""
    print(f"coldlink: {escape_control_characters(redact_passwords(message))}", file=sys.stderr)
    return exit_status
