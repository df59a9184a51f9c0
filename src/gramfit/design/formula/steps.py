"""The step of time that some dates show, for one series or for each of many groups."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.times import instants, wall_clock

Scale = Literal["number", "month", "day", "microsecond"]
SCALES: tuple[Scale, ...] = ("number", "month", "day", "microsecond")

_SHORTEST_MONTH = 25  # days from one month's last trading day to the next one's
_MULTIPLES = {
    "number": {"": 1},
    "month": {"year": 12, "month": 1},
    "day": {"week": 7, "day": 1},
    "microsecond": {"hour": 3600 * 10**6, "minute": 60 * 10**6, "second": 10**6, "microsecond": 1},
}


class Step(NamedTuple):
    """The time from one period to the next."""

    size: int
    scale: Scale

    def __str__(self) -> str:
        word, size = next(m for m in _MULTIPLES[self.scale].items() if self.size % m[1] == 0)
        count = self.size // size
        return f"{count:,} {word}{'s' * (count > 1)}".strip()


class Steps(NamedTuple):
    """Many steps, side by side."""

    sizes: np.ndarray
    scales: np.ndarray  # places in SCALES

    def one(self, at: int) -> Step:
        return Step(int(self.sizes[at]), SCALES[self.scales[at]])

    def take(self, at: np.ndarray) -> "Steps":
        return Steps(self.sizes[at], self.scales[at])

    def followed_by(self, step: Step) -> "Steps":
        scale = SCALES.index(step.scale)
        return Steps(np.append(self.sizes, step.size), np.append(self.scales, scale))

    def periods(self, times: pl.Series) -> np.ndarray:
        """Each time as a whole number on the scale of its own step; 0 if it is missing."""
        found = np.zeros(len(times), np.int64)
        for scale in np.flatnonzero(np.bincount(self.scales)):
            np.copyto(found, counts_on(times, SCALES[scale]), where=self.scales == scale)
        return found


class Intervals(NamedTuple):
    """Pairs of rows of which one comes next after the other in time, sorted by group."""

    earlier: np.ndarray
    later: np.ndarray
    starts: np.ndarray  # where each group's pairs begin. Every group has one at least

    def lengths(self, counts: np.ndarray) -> np.ndarray:
        return np.asarray(counts[self.later] - counts[self.earlier])

    def each(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        """One value for each group, from one for each pair."""
        return np.asarray(reduction.reduceat(values, self.starts))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """One value for each pair, from one for each group."""
        return values.repeat(np.diff(self.starts, append=len(self.later)))

    def are_equal(self, *values: np.ndarray) -> np.ndarray:
        """For each group, whether all its pairs have one value throughout these arrays."""
        first = self.spread(values[0][self.starts])
        return self.each(np.logical_and, np.all([each == first for each in values], axis=0))


def periods_on(times: pl.Series, scale: Scale) -> pl.Series:
    """The times as whole numbers. Months and days follow the clock, across summer time too."""
    if scale == "number":
        return times
    times = times.alias("")
    if scale == "microsecond":
        return instants(times).dt.epoch("us")
    clock = wall_clock(times).dt
    counts = clock.epoch("d") if scale == "day" else clock.year() * 12 + clock.month()
    return counts.cast(pl.Int64)


def counts_on(times: pl.Series, scale: Scale) -> np.ndarray:
    """`periods_on`, with 0 for a missing time."""
    return _filled(periods_on(times, scale))


def find_steps(times: pl.Series, intervals: Intervals) -> tuple[Steps, np.ndarray]:
    """In each group, the longest step that divides every interval between its dates.

    Also which intervals are one step long. A group that has no such interval is irregular.
    """
    clock = wall_clock(times).alias("")
    days, months = (intervals.lengths(counts_on(times, scale)) for scale in ("day", "month"))
    lengths, scales = days, np.full(len(intervals.starts), SCALES.index("day"))

    def is_constant(field: pl.Series) -> np.ndarray:
        values = _filled(field.to_physical())
        return intervals.are_equal(values[intervals.earlier], values[intervals.later])

    if clock.dtype != pl.Date and not (at_one_time := is_constant(clock.dt.time())).all():
        scales[~at_one_time] = SCALES.index("microsecond")
        exact = intervals.lengths(counts_on(times, "microsecond"))
        lengths = np.where(intervals.spread(at_one_time), days, exact)
    shortest = intervals.each(np.minimum, days)
    is_monthly = (shortest >= _SHORTEST_MONTH) & (intervals.each(np.minimum, months) > 0)
    if is_monthly.any():
        # Times that are always 30 days apart can pass over February, and are not monthly.
        is_fixed = (intervals.each(np.gcd, days) == shortest) & ~intervals.are_equal(months)
        is_monthly &= ~is_fixed | is_constant(clock.dt.day())
        scales[is_monthly] = SCALES.index("month")
        lengths = np.where(intervals.spread(is_monthly), months, lengths)
    sizes = np.maximum(intervals.each(np.gcd, lengths), 1)
    return Steps(sizes, scales), lengths <= intervals.spread(sizes)


def irregular_times(name: str) -> GramfitError:
    return GramfitError(
        f"The times in column {name!r} have no regular step, so lags can't go by them. "
        "Round them, number the periods, or sort the rows and leave out time= (--time)."
    )


def _filled(numbers: pl.Series) -> np.ndarray:
    return (numbers.fill_null(0) if numbers.has_nulls() else numbers).to_numpy()
