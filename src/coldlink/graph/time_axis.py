"""The time axis. A time is a float: Unix seconds on a calendar axis, and otherwise the user's own number."""

from dataclasses import dataclass, replace
from time import time as get_current_time
from typing import Protocol

import numpy as np

from coldlink.graph.time_zones import DAY, UTC_ZONE, get_utc_offsets, to_local_times, to_unix_times
from coldlink.utils.arrays import Array

MONTH = 30 * DAY
"""The nominal length of a month. A step that is a multiple of it may stand for calendar months."""
MAX_TIME = np.finfo(np.float64).max
"""The facts nearest to this time are the latest, and those nearest to its negative the earliest."""

_SHORTEST_MONTH = 28 * DAY
# Times of day are binned by the largest of a day, an hour and a minute that gives enough steps.
_CALENDAR_BIN_WIDTHS = (DAY, 3_600.0, 60.0)
_MIN_CALENDAR_BINS = 5
# Numeric times with more distinct values than the maximum are binned, into roughly the target count or fewer.
_MAX_NUMERIC_STEPS = 10_000
_MAX_TO_TARGET_RATIO = 10
# A date that is this many steps later than the previous fact, or than today, is a typo.
_MAX_PLAUSIBLE_GAP_STEPS = 365


class FactTimes(Protocol):
    """What `TimeAxis.revise_step` reads of a `FactStore`."""

    def __len__(self) -> int: ...
    def get_time_range(self) -> tuple[float, float]: ...
    def count_per_step(self) -> tuple[Array, Array]: ...


@dataclass(frozen=True)
class TimeAxis:
    """The unit, notation and resolution of a graph's times. The field names are part of the file format."""

    calendar: bool
    """Whether times are Unix seconds, as opposed to years or step numbers."""
    style: str = ""
    """The notation of the user's times. Only the `io` layer interprets it."""
    step: float = 1.0
    """The resolution of the data: the spacing of regular times, or the bin width of irregular ones."""
    binned: bool = False
    """Whether times are finer than `step`."""
    zone: str = UTC_ZONE
    """The time zone in which calendar steps start: an IANA name, or an offset such as `+03:00`."""

    def infer_step(self, times: Array) -> TimeAxis:
        """Return this axis with `step` and `binned` inferred from `times`."""
        times = np.unique(times)
        local_times = to_local_times(times, self.zone)
        if len(times) < 2:
            has_time_of_day = self.calendar and bool(np.any(local_times % DAY))
            return replace(self, step=self._unit, binned=has_time_of_day)
        if (spacing := self._find_regular_spacing(local_times)) is not None:
            return replace(self, step=spacing, binned=False)
        return replace(self, step=self._choose_bin_width(times), binned=True)

    def floor_to_step(self, times: Array) -> Array:
        """Return the start of each time's step: local midnight, for times of day in daily steps."""
        if not self.binned:
            return times
        if self.zone == UTC_ZONE:
            return np.floor(times / self.step) * self.step
        offsets = get_utc_offsets(times, self.zone)
        local_starts = np.floor((times + offsets) / self.step) * self.step
        # The offset may change within a day. An hour that daylight saving repeats is two steps.
        return to_unix_times(local_starts, self.zone) if self.step >= DAY else local_starts - offsets

    def get_next_step(self, time: float) -> float:
        """Return the start of the step after the one that contains `time`."""
        start = self.floor_to_step(np.array([time]))
        if not self.calendar or self.step < DAY:
            return float(start[0] + self.step)
        local_start = to_local_times(start, self.zone)
        if self.step % MONTH == 0 and _truncate_to_month(local_start) == local_start:
            next_start = _truncate_to_month(local_start, month_offset=int(self.step / MONTH))
        else:
            next_start = local_start + self.step
        return float(to_unix_times(next_start, self.zone)[0])

    def infer_now(self, steps: Array, fact_counts: Array) -> float:
        """Return the step of the latest fact that is not over 365 steps after the previous one, or today.

        Such a fact has a mistyped year, or a placeholder date such as 9999-12-31.

        Args:
            steps: The sorted steps that have facts.
            fact_counts: The number of facts in each step.
        """
        max_gap = _MAX_PLAUSIBLE_GAP_STEPS * self.step
        is_plausible = (fact_counts > 1) | ~self.mark_distant_steps(steps)
        if self.calendar and steps[0] <= (today := get_current_time()):  # Else the data is not about today.
            is_plausible &= steps <= today + max(max_gap, _MAX_PLAUSIBLE_GAP_STEPS * DAY)
        return float(steps[is_plausible][-1])

    def mark_distant_steps(self, steps: Array) -> Array:
        """Return a mask of the sorted `steps` that are over 365 steps after the previous one."""
        return np.diff(steps, prepend=steps[:1]) > _MAX_PLAUSIBLE_GAP_STEPS * self.step

    def revise_step(self, facts: FactTimes) -> TimeAxis:
        """Return `infer_step` of the times of `facts`, without reading them all if they are many."""
        if not len(facts):
            return self
        first_time, last_time = to_local_times(np.array(facts.get_time_range()), self.zone)
        duration = last_time - first_time
        if self.calendar and duration >= _MIN_CALENDAR_BINS * DAY and duration % DAY:
            return replace(self, step=DAY, binned=True)
        if self.binned and not self.calendar and len(facts) > _MAX_NUMERIC_STEPS:
            return self  # A bin width is a power of ten, which so many facts rarely change.
        return self.infer_step(facts.count_per_step()[0])

    def has_final_step(self, facts: FactTimes, added_times: Array) -> bool:
        """Return whether `facts` are daily dates that stay so with `added_times`, without reading them."""
        if not (self.calendar and self.step == DAY and len(facts)) or self.binned or self.zone != UTC_ZONE:
            return False
        first_time, last_time = facts.get_time_range()
        return first_time < last_time and not np.any((added_times - first_time) % DAY)

    @property
    def _unit(self) -> float:
        return DAY if self.calendar else 1.0

    def _find_regular_spacing(self, times: Array) -> float | None:
        """Return the spacing of sorted local `times` in whole months or units, or else None."""
        gaps = np.diff(times)
        if self.calendar and gaps.min() >= _SHORTEST_MONTH and np.all(_truncate_to_month(times) == times):
            return MONTH * round(gaps.min() / MONTH)
        has_too_many_steps = not self.calendar and len(times) > _MAX_NUMERIC_STEPS
        if has_too_many_steps or gaps.min() <= 0 or np.any(gaps % self._unit):
            return None
        gaps_in_units = (gaps / self._unit).astype(np.int64)
        return self._unit * float(np.gcd.reduce(gaps_in_units))

    def _choose_bin_width(self, times: Array) -> float:
        """Return a round step for sorted, distinct `times`: a calendar unit, or a power of ten."""
        if self.calendar:
            duration = times[-1] - times[0]
            widths = (width for width in _CALENDAR_BIN_WIDTHS if duration >= _MIN_CALENDAR_BINS * width)
            return next(widths, 1.0)
        times_per_bin = max(1.0, _MAX_TO_TARGET_RATIO * len(times) / _MAX_NUMERIC_STEPS)
        width = np.median(np.diff(times)) * times_per_bin
        return float(10 ** np.round(np.log10(width)))


def _truncate_to_month(times: Array, month_offset: int = 0) -> Array:
    """Return the start of each time's calendar month, or of the month `month_offset` months later."""
    months = times.astype(np.int64).astype("datetime64[s]").astype("datetime64[M]")
    months += np.timedelta64(month_offset, "M")
    return months.astype("datetime64[s]").astype(np.float64)
