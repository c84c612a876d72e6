"""The exceptions that invalid input raises."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from string.templatelib import Template

from coldlink.utils.messages import Message


class ColdlinkError(ValueError):
    """Invalid input or an impossible request.

    Args:
        message: One line that names the cause and the fix. A t-string may interpolate `Parameter` objects,
            which each interface formats in its own syntax.
        parameter: The parameter of the public call whose value is invalid, if there is one.
        value: The name that the graph lacks, if that is the cause.
        suggestions: The known names that resemble `value`, the likeliest first.
    """

    def __init__(
        self,
        message: str | Template | Message,
        parameter: str | None = None,
        value: str | None = None,
        suggestions: Sequence[str] = (),
    ) -> None:
        self.message = Message.from_text(message)
        self.parameter = parameter
        self.value = value
        self.suggestions = list(suggestions)
        super().__init__(str(self.message))


class InsufficientDataError(ColdlinkError):
    """The graph has too few facts to train on, split or backtest."""


@contextmanager
def attribute_errors_to(parameter: str) -> Iterator[None]:
    """Set `parameter` on any `ColdlinkError` of the block that does not name one yet."""
    try:
        yield
    except ColdlinkError as error:
        error.parameter = error.parameter or parameter
        raise
