"""The arguments `since` and `until` of the calls that list what is recent."""

from typing import NamedTuple

import numpy as np

from coldlink import io
from coldlink.api.display import format_display_time
from coldlink.api.types import TimeValue
from coldlink.exceptions import ColdlinkError, attribute_errors_to
from coldlink.graph import Graph, TimeAxis
from coldlink.utils.messages import Parameter
from coldlink.utils.scalars import require_scalars


class Period(NamedTuple):
    """The times from `start_time` up to, and excluding, `end_time`, which may be infinite."""

    start_time: float
    end_time: float

    def describe(self, axis: TimeAxis) -> str:
        """Return text such as `since 2024-03-01 and before 2024-03-08`."""
        text = f"since {format_display_time(self.start_time, axis)}"
        if self.end_time == np.inf:
            return text
        return f"{text} and before {format_display_time(self.end_time, axis)}"


def parse_time_bounds(
    graph: Graph, since: TimeValue | None, until: TimeValue | None
) -> tuple[float | None, float]:
    """Return `since`, which stays None if it is omitted, and `until`, which is then infinite.

    Raises:
        ColdlinkError: A time is unreadable, or `until` is not after `since`.
    """
    require_scalars(since=since, until=until)
    with attribute_errors_to("since"):
        start_time = None if since is None else io.parse_time(since, graph)
    with attribute_errors_to("until"):
        end_time = np.inf if until is None else io.parse_time(until, graph)
    if start_time is not None and end_time <= start_time:
        raise ColdlinkError(
            t"{Parameter('until')} is excluded from the period, so it must be after {Parameter('since')}: "
            t"{until} is not after {since}.",
            "until",
        )
    return start_time, end_time
