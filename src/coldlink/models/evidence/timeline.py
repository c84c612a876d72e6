"""How the model measures time: a period without any data does not count as inactivity.

An *outage* is a gap between two steps with facts that is far longer than is usual in the graph, such as that
before a fact which is described a year after the data ends. It counts as one step. Likewise a query far
past the last fact is answered as if it were only a few time units past it.
"""

from typing import Any, NamedTuple

import numpy as np

from coldlink.graph import Graph
from coldlink.utils.arrays import Array, take_or_default

# A gap is an outage if it exceeds this many steps, and this multiple of the longest usual gap.
_MIN_OUTAGE_STEPS = 7
_OUTAGE_RATIO = 3
# This many of the longest gaps are not usual.
_UNUSUAL_GAP_COUNT = 3


class Timeline(NamedTuple):
    steps: Array
    """The steps that have a visible fact."""
    step_length: float
    horizon: float
    """The end of the present: the step after `now` or, if times are finer than a step, the last fact."""
    outages: Array
    """[outages, 2]: the first step after each, and the time that does not count."""

    def limit_times(self, times: Array, max_lead: float, step_counts: Array | int, horizons: Any) -> Array:
        """Return `times`, each at most `max_lead` after its horizon or the end of a later step with facts.

        Only the first `step_counts` of `steps` are visible, for all times or for each.
        """
        last_indices = np.minimum(self.steps.searchsorted(times, "right"), step_counts) - 1
        last_steps = take_or_default(self.steps, last_indices, np.inf)
        return np.minimum(times, np.maximum(horizons, last_steps + self.step_length) + max_lead)


def compute_max_idle_time(view: Graph) -> float:
    """Return the length above which a gap between two steps of `view`, or of a later view, is an outage."""
    steps, _ = view.facts.count_per_step(view.axis)
    usual_gaps = np.sort(np.diff(steps))[:-_UNUSUAL_GAP_COUNT]
    return float(max(_MIN_OUTAGE_STEPS * view.axis.step, _OUTAGE_RATIO * usual_gaps.max(initial=0)))


def get_timeline(view: Graph, max_idle_time: float) -> Timeline:
    """Return the timeline of `view`, which caches it."""
    key = __name__, max_idle_time
    if key not in view.cache:
        steps, _ = view.facts.count_per_step(view.axis)
        gaps = np.diff(steps)
        outages = np.column_stack([steps[1:], gaps - view.axis.step])[gaps > max_idle_time]
        view.cache[key] = Timeline(steps, view.axis.step, _compute_horizon(view), outages)
    return view.cache[key]


def close_outages(outages: Array, time: Any) -> Any:
    """Return a time, or an array of times, less the `outages` that have ended by then."""
    closed_time = time
    for index in range(len(outages)):
        closed_time = closed_time - outages[index, 1] * (time >= outages[index, 0])
    return closed_time


def _compute_horizon(view: Graph) -> float:
    if not len(view.facts):
        return -np.inf
    next_step = view.axis.get_next_step(view.now)
    if not view.axis.binned:
        return next_step
    return view.facts.slice_before(view.axis.get_next_step(next_step)).get_time_range()[1]
