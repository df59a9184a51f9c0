"""Which rows each window holds."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.numbering import distinct, sorted_keys
from gramfit.core.tables import frame_of
from gramfit.core.times import instants, is_zoned, unit_of, wall_clock
from gramfit.fitting.many.keys import labels_of
from gramfit.fitting.many.windows.decay import NO_DECAY, Decay, row_clock, time_clock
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


class Places(NamedTuple):
    """Where the windows stand among the rows given."""

    ends: np.ndarray | None  # the row at which each ends; None if window i ends at row i
    group_starts: np.ndarray  # the first window of each one's group


def window_bounds(
    keys: pl.DataFrame, usable: np.ndarray, options: WindowOptions, coefficients: int
) -> tuple[Bounds, Places]:
    """A window's length counts the rows given; it then holds the usable ones among them."""
    ends, group_starts = (
        _in_order(keys, options) if keys.width else (None, np.zeros(len(usable), np.intp))
    )
    times = None
    if options.is_timed and options.on is not None and ends is not None:
        times = keys[options.on].gather(ends)
    starts, stops = group_starts, np.arange(1, len(group_starts) + 1)
    if options.rows:
        starts = stops - options.rows
        too_short = (starts < group_starts) & (not options.min_rows)
        np.maximum(starts, group_starts, out=starts)
    else:
        too_short = np.zeros(len(stops), bool)
        if options.span and times is not None:
            starts = _span_starts(options.span, times, starts)
    clock = None
    if options.halflife_rows:
        clock = row_clock(group_starts, options.halflife_rows)
    elif options.halflife_span and times is not None:
        clock = time_clock(times, options.halflife_span)
    weighted = clock.within_lifetime(starts) if clock else starts
    order = np.arange(np.count_nonzero(usable)) if ends is None else ends
    used = usable if ends is None else usable[ends]
    if not usable.all():  # count in usable rows from here on
        if ends is not None:
            order = (np.cumsum(usable) - 1)[ends[used]]
        before = np.append(0, np.cumsum(used))
        starts, weighted, stops = before[starts], before[weighted], before[stops]
    too_short |= stops - starts < (options.min_rows or coefficients)
    decay = clock.decay(used, stops) if clock else NO_DECAY
    bounds = Bounds(order, np.where(too_short, stops, weighted), stops, decay)
    return bounds, Places(ends, group_starts)


def _in_order(keys: pl.DataFrame, options: WindowOptions) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have their keys, by group and time; and where each one's group begins.

    Rows of one time keep their order.
    """
    rows = np.arange(keys.height) if options.on is None else _by_time(instants(keys[options.on]))
    if not options.by:
        return rows, np.zeros(len(rows), np.intp)
    labels = labels_of(keys, sorted_keys(distinct(frame_of([keys[name] for name in options.by]))))
    # Sorting numbers that hold both the group and the place is quicker than a stable sort.
    both = np.sort(labels[rows].astype(np.int64) << 32 | np.arange(len(rows)))
    both = both[np.searchsorted(both, 0) :]
    sizes = np.bincount(both >> 32)
    return rows[both & (2**32 - 1)], np.repeat(np.cumsum(sizes) - sizes, sizes)


def _by_time(times: pl.Series) -> np.ndarray:
    """The rows that have a time, in its order."""
    if times.dtype.is_float():
        times = times.fill_nan(None)
    rows = np.arange(len(times))
    if times.has_nulls():
        rows, times = rows[times.is_not_null().to_numpy()], times.drop_nulls()
    if not times.is_sorted():
        rows[times.rank("ordinal").to_numpy() - 1] = rows.copy()
    return rows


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
