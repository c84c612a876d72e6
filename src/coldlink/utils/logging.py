"""Warnings, status lines and progress bars, all on standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from string.templatelib import Template

lazy from rich.console import Console
lazy from rich.progress import track

from coldlink.utils.messages import Message

logger = logging.getLogger("coldlink")
"""The `msg` of each record is a `Message`, so that a handler can format its parameters."""


class CapturedWarnings(list[str]):
    """The text of each warning, and in `details` the structured form of those that have one."""

    def __init__(self) -> None:
        super().__init__()
        self.details: list[Mapping[str, object]] = []


_captured_warnings: ContextVar[CapturedWarnings | None] = ContextVar("captured_warnings", default=None)


def warn(message: str | Template, details: Mapping[str, object] | None = None) -> None:
    """Log something that affects how the result should be read. `details` says the same in JSON values."""
    if (captured := _captured_warnings.get()) is None:
        logger.warning(Message.from_text(message))
    else:
        captured.append(str(Message.from_text(message)))
        if details is not None:
            captured.details.append(details)


def log_info(message: str | Template) -> None:
    """Log a status line, such as the path of a written file, at level INFO."""
    if _captured_warnings.get() is None:
        logger.info(Message.from_text(message))


@contextmanager
def capture_warnings() -> Iterator[CapturedWarnings]:
    """Yield a list that receives this thread's `warn` messages, and drop those of `log_info`."""
    captured = CapturedWarnings()
    token = _captured_warnings.set(captured)
    try:
        yield captured
    finally:
        _captured_warnings.reset(token)


def track_progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, with a progress bar in a terminal or notebook unless the logger is silenced."""
    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    if is_interactive and logger.isEnabledFor(logging.WARNING):
        yield from track(items, description, total=total, console=Console(stderr=True), transient=True)
    else:
        yield from items
