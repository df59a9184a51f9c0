"""Which rows each window holds."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.times import instants, is_zoned, unit_of, wall_clock
from gramfit.fitting.many.keys import group_labels, rows_by_time
from gramfit.fitting.many.windows.decay import NO_DECAY, Clock, Decay, row_clock, time_clock
from gramfit.fitting.many.windows.options import WindowOptions

_CALENDAR_UNIT = re.compile("mo|q|y")


class Bounds(NamedTuple):
    """Window i is the usable rows order[starts[i] : stops[i]]. It is empty if it has too few."""

    order: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    decay: Decay = NO_DECAY

    @property
    def lengths(self) -> np.ndarray:
        lengths: np.ndarray = self.stops - self.starts
        return lengths

    def some(self, which: slice | np.ndarray) -> "Bounds":
        decay = self.decay
        if len(decay.fades):
            decay = decay._replace(fades=decay.fades[which])
        return Bounds(self.order, self.starts[which], self.stops[which], decay)

    def have(self, marks: np.ndarray) -> np.ndarray:
        """Which windows hold one of the usable rows that are marked."""
        before = np.append(0, np.cumsum(marks[self.order[: self.stops.max(initial=0)]]))
        return np.asarray(before[self.stops] > before[self.starts])

    def empty(self, which: np.ndarray) -> None:
        """Leave these windows no rows, in place."""
        self.starts[which] = self.stops[which]


class Places(NamedTuple):
    """Where the windows stand among the rows given."""

    ends: np.ndarray | None  # the row at which each ends; None if window i ends at row i
    group_starts: np.ndarray  # the first window of each one's group

    def at_ends(self, values: np.ndarray) -> np.ndarray:
        """For each window, the value of its own row."""
        return values if self.ends is None else values[self.ends]


def window_places(keys: pl.DataFrame, rows: int, options: WindowOptions) -> Places:
    """A window for each row that has its keys, by group and then by time."""
    ends = None if options.on is None else rows_by_time(keys[options.on])
    if not options.by:
        return Places(ends, np.zeros(rows if ends is None else len(ends), np.intp))
    ends = np.arange(rows) if ends is None else ends
    # Sorting numbers that hold both the group and the place is quicker than a stable sort.
    labels = group_labels(keys, options.by)[ends].astype(np.int64)
    both = np.sort(labels << 32 | np.arange(len(ends)))
    both = both[np.searchsorted(both, 0) :]
    sizes = np.bincount(both >> 32)
    return Places(ends[both & (2**32 - 1)], np.repeat(np.cumsum(sizes) - sizes, sizes))


def window_bounds(
    keys: pl.DataFrame, places: Places, usable: np.ndarray, options: WindowOptions
) -> Bounds:
    """A window's length counts the rows given; it then holds the usable ones among them.

    It is left empty during the warm-up, or if it has fewer than a `min_rows` that was given.
    """
    ends, group_starts = places
    starts, stops = group_starts, np.arange(1, len(group_starts) + 1)
    times = None
    if options.is_timed and options.on is not None and ends is not None:
        times = keys[options.on].gather(ends)
    if options.rows:
        starts = np.maximum(stops - options.rows, group_starts)
    elif options.span and times is not None:
        starts = _span_starts(options.span, times, group_starts)
    too_short = stops - starts < options.warm_up
    clock = _clock(options, times, group_starts)
    weighted_starts = clock.within_lifetime(starts) if clock else starts
    order = np.arange(np.count_nonzero(usable)) if ends is None else ends
    used = places.at_ends(usable)
    if not usable.all():  # count in usable rows from here on
        if ends is not None:
            order = (np.cumsum(usable) - 1)[ends[used]]
        before = np.append(0, np.cumsum(used))
        starts, weighted_starts, stops = before[starts], before[weighted_starts], before[stops]
    if options.min_rows:
        too_short = stops - starts < options.min_rows
    decay = clock.decay(used, stops) if clock else NO_DECAY
    return Bounds(order, np.where(too_short, stops, weighted_starts), stops, decay)


def _clock(
    options: WindowOptions, times: pl.Series | None, group_starts: np.ndarray
) -> Clock | None:
    if options.halflife_span and times is not None:
        return time_clock(times, options.halflife_span)
    return row_clock(group_starts, options.halflife_rows) if options.halflife_rows else None


def _span_starts(span: str, times: pl.Series, group_starts: np.ndarray) -> np.ndarray:
    """For each of the sorted times, the first in its group that is less than `span` before it."""
    # Months are counted on the clock as written, and the rest in UTC, where a day has 24 hours.
    on_clock = is_zoned(times.dtype) and _CALENDAR_UNIT.search(span)
    name, times = times.name, (wall_clock if on_clock else instants)(times).alias("")
    unit = unit_of(times.dtype)
    times = times.dt.epoch(unit).cast(pl.Datetime(unit))
    try:
        limits = times.dt.offset_by(f"-{span}")
        reaches_back = (limits < times).all()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        reaches_back = False
    if not reaches_back:
        raise GramfitError(
            f"A span of {span} is too long or too short for the times in {name!r}. "
            "For all earlier rows, use window='expanding'."
        )
    if on_clock:  # clocks can go back, and the search needs times that don't
        rows = pl.DataFrame({"time": times, "group": group_starts})
        times = rows.select(pl.col("time").cum_max().over("group")).to_series()
    starts = group_starts.copy()
    ticks, edges = (x.to_physical().to_numpy(writable=True) for x in (times, limits))
    kernels.window_starts(ticks, edges, starts)
    return starts
