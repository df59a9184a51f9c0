"""Which row lies so many steps of time before each row, within its unit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.labels import find, plain
from gramfit.core.numbering import by_position, distinct, factorize, places
from gramfit.core.tables import TEXT_TYPES, frame_of
from gramfit.core.times import instants, is_time
from gramfit.design.formula.columns import check_key
from gramfit.design.formula.functions.dates import compact_dates
from gramfit.design.formula.shifts import Shifted
from gramfit.design.formula.steps import (
    Intervals,
    Step,
    Steps,
    counts_on,
    find_steps,
    irregular_times,
    periods_on,
)

_FARTHEST = 2**62  # beyond any time, and within 64 bits
_LEAST_DATE = 100001  # as a number: January of the year 1000


@dataclass(frozen=True, eq=False)
class GroupSteps:
    """The steps of groups that don't all have the same one."""

    keys: list[pl.Series]  # each is `plain`
    steps: Steps


class Timing(NamedTuple):
    """How the rows follow one another. Without `time`, each is one step after the last."""

    time: str | None = None
    unit: tuple[str, ...] = ()
    step: Step | None = None  # learned from the times, if anything is shifted
    # The rest are for many fits, in which each group learns its own step from dates.
    by: tuple[str, ...] | None = None  # None for a single fit
    group_steps: GroupSteps | None = None  # a group that isn't among them goes by `step`
    longer_intervals: int = 0  # the most that come in any group before its first of one step

    @property
    def columns(self) -> tuple[str, ...]:
        return self.unit if self.time is None else (*self.unit, self.time)

    @property
    def sources(self) -> tuple[str, ...]:
        """All the columns that say where a shift leads."""
        return (*self.columns, *(self.by or ()))

    @property
    def note(self) -> str:
        order = "in the order of the rows"
        if self.time is not None:
            order = f"by steps of {self.step} in {self.time}"
        return f"Lags go {order}{', within ' * bool(self.unit)}{' and '.join(self.unit)}."


IN_ORDER = Timing()


class _Grid(NamedTuple):
    """The rows that have a unit and a period, sorted by both."""

    rows: np.ndarray
    ranks: np.ndarray  # for each, its place among the `periods`
    cells: np.ndarray  # for each, unit * len(periods) + rank
    periods: np.ndarray  # the distinct ones, ascending

    def earlier(self, steps: int, size: int, height: int) -> np.ndarray:
        """For each of all the rows, the one of its unit that is so many steps before it; or -1."""
        span, own = max(-_FARTHEST, min(steps * size, _FARTHEST)), self.ranks
        then = _places(self.periods, self.periods - span, steps)[own]
        at = _places(self.cells, self.cells - own + then, steps)
        at[then < 0] = -1
        found = np.full(height, -1)
        found[self.rows] = np.where(at < 0, -1, self.rows[at])
        return found

    def intervals(self) -> Intervals:
        """Between the neighbouring times of each unit, all as one group."""
        units = self.cells - self.ranks
        at = np.flatnonzero((units[1:] == units[:-1]) & (self.cells[1:] > self.cells[:-1]))
        return Intervals(self.rows[at], self.rows[at + 1], np.zeros(1, np.intp))


def _grid(units: np.ndarray, periods: pl.Series) -> _Grid:
    is_known = units >= 0
    if periods.has_nulls():
        is_known &= periods.is_not_null().to_numpy()
    values, ranks = factorize(periods.filter(pl.Series(is_known)))
    if not values.is_sorted():
        ascending, moved = np.unique(values.to_numpy(), return_inverse=True)
        values, ranks = pl.Series(ascending), moved[ranks]
    rows = np.flatnonzero(is_known)
    cells = units[rows] * len(values) + ranks
    if (cells[1:] < cells[:-1]).any():
        order = cells.argsort()
        rows, ranks, cells = rows[order], ranks[order], cells[order]
    return _Grid(rows, ranks, cells, values.to_numpy())


def _finest_grid(units: np.ndarray, times: pl.Series) -> _Grid:
    return _grid(units, periods_on(times, "microsecond" if is_time(times.dtype) else "number"))


def _places(ascending: np.ndarray, wanted: np.ndarray, steps: int) -> np.ndarray:
    """Where each value is; or -1. Without gaps, each is so many steps before its own place."""
    size = len(ascending)
    at = np.arange(-steps, size - steps)
    misses = np.flatnonzero((at < 0) | (at >= size) | (ascending.take(at, mode="clip") != wanted))
    near = ascending.searchsorted(wanted[misses])
    at[misses] = np.where(ascending.take(near, mode="clip") == wanted[misses], near, -1)
    return at


def shifted_columns(
    frame: pl.DataFrame,
    shifts: Mapping[str, Shifted],
    timing: Timing,
    locate: Callable[[int], str],
    blank: np.ndarray | None,
) -> tuple[pl.DataFrame, Timing]:
    """From all the rows of a table. The timing has learned its step, unless it had one.

    The rows marked `blank` belong to no unit.
    """
    units = _units([frame[name] for name in timing.unit], frame.height)
    if blank is not None:
        units = np.where(blank, -1, units)
    if timing.time is None:
        grid, size = _grid(units, _in_order(units)), 1
    else:
        times = as_times(frame[timing.time], timing.step)
        grid = _finest_grid(units, times)
        if timing.step is None:
            groups = [frame[name] for name in timing.by or ()]
            timing = _with_steps(timing, times, grid.intervals(), shifts, groups)
        assert timing.step is not None
        size, scale = timing.step
        if timing.group_steps:
            grid, size = _grid_of_groups(frame, units, times, timing), 1
        elif scale in ("month", "day"):
            grid = _grid(units, periods_on(times, scale))
    _refuse_repeats(grid, frame, timing, locate)

    @cache
    def rows_before(steps: int) -> pl.Series:
        rows = grid.earlier(steps, size, frame.height)
        return pl.Series(rows).cast(pl.UInt32, strict=False)  # -1 becomes null

    columns = []
    for name, shifted in shifts.items():
        column = frame[shifted.column]
        for steps in shifted.steps:
            column = column[rows_before(steps)]
        columns.append(column.alias(name))
    return frame_of(columns), timing


def period_numbers(times: pl.Series) -> np.ndarray:
    """Times, none of them missing, as whole numbers that are 1 apart for one step."""
    times = as_times(times, None)
    intervals = _finest_grid(_units([], len(times)), times).intervals()
    step = _with_steps(IN_ORDER, times, intervals, {}, []).step
    assert step is not None
    return counts_on(times, step.scale) // step.size


def _units(keys: list[pl.Series], height: int) -> np.ndarray:
    """A number for each row's unit; -1 where a key is missing."""
    if not keys:
        return np.zeros(height, np.int64)
    for key in keys:
        check_key(key.name, key.dtype)
    if len(keys) == 1 and not keys[0].dtype.is_float() and not keys[0].has_nulls():
        return factorize(keys[0])[1]
    frame = by_position(k.alias("").fill_nan(None) if k.dtype.is_float() else k for k in keys)
    return places(frame, distinct(frame))


def _in_order(units: np.ndarray) -> pl.Series:
    """Periods that count up by one within each unit."""
    periods = np.empty_like(units)
    periods[units.argsort(kind="stable")] = np.arange(len(units))
    return pl.Series(periods)


def as_times(column: pl.Series, step: Step | None) -> pl.Series:
    """Dates, or whole numbers. Values that all read as dates, such as 202001, are dates."""
    name, column = column.name, column.alias("")
    column = column.fill_nan(None) if column.dtype.is_float() else column
    is_number, scale = column.dtype.is_numeric(), step.scale if step else None
    if scale != "number" and (is_time(column.dtype) or _are_dates(column)):
        return compact_dates(column).alias(name)
    if (is_number or column.dtype in TEXT_TYPES) and scale in ("number", None):
        whole = (column if is_number else column.cast(pl.String)).cast(pl.Int64, strict=False)
        if whole.null_count() == column.null_count() and (not is_number or (whole == column).all()):
            return whole.alias(name)
    wanted = "whole numbers or dates"
    if scale:
        wanted = f"{'whole numbers' if scale == 'number' else 'dates'}, as it did in the fit"
    raise GramfitError(
        f"For lags, the time in column {name!r} must hold {wanted}. Convert it, or number the "
        "periods 1, 2, 3 and so on."
    )


def _are_dates(column: pl.Series) -> bool:
    if not column.dtype.is_numeric() and column.dtype not in TEXT_TYPES:
        return False
    if column.dtype.is_numeric() and column.cast(pl.Float64).lt(_LEAST_DATE).any():
        return False
    return not compact_dates(column.drop_nulls().unique()).has_nulls()


def _with_steps(
    timing: Timing,
    times: pl.Series,
    intervals: Intervals,
    shifts: Mapping[str, Shifted],
    groups: list[pl.Series],
) -> Timing:
    """The step is 1 for numbers. Dates show theirs, in each group that these columns name."""
    if not is_time(times.dtype):
        _check_spacing(times, intervals, shifts)
        return timing._replace(step=Step(1, "number"))
    if not len(intervals.later):
        return timing._replace(step=Step(1, "day"))
    if groups:
        intervals = _within_groups(intervals, _units(groups, len(times)))
    steps, is_one_step = find_steps(times, intervals)
    is_regular = intervals.each(np.logical_or, is_one_step)
    if not is_regular.any():
        raise irregular_times(times.name)
    timing = timing._replace(step=steps.one(int(is_regular.argmax())))
    if np.ptp(steps.sizes) or np.ptp(steps.scales):
        keys = [plain(key[intervals.later[intervals.starts]]) for key in groups]
        timing = timing._replace(group_steps=GroupSteps(keys, steps))
    if timing.by is None or is_one_step.all():
        return timing
    ends = counts_on(times, "microsecond")[intervals.later]
    first = intervals.each(np.minimum, np.where(is_one_step, ends, _FARTHEST))
    longer = intervals.each(np.add, ~is_one_step & (ends <= intervals.spread(first)))
    return timing._replace(longer_intervals=int(longer.max()))


def _check_spacing(times: pl.Series, intervals: Intervals, shifts: Mapping[str, Shifted]) -> None:
    spacing = int(np.gcd.reduce(intervals.lengths(counts_on(times, "number")))) or 1
    if any(k % spacing for shifted in shifts.values() for k in shifted.steps):
        raise GramfitError(
            f"Lags go by the value of {times.name!r}, and its values are multiples of "
            f"{spacing:,} apart. For one such period, write lag(x, {spacing}) or "
            f"diff(x, {spacing})."
        )


def _within_groups(intervals: Intervals, labels: np.ndarray) -> Intervals:
    """Those that lie within a group. If none does, as in fits by date, all stay as one group."""
    earlier, later, _ = intervals
    at = np.flatnonzero((labels[earlier] == labels[later]) & (labels[later] >= 0))
    if not len(at):
        return intervals
    at = at[labels[later[at]].argsort(kind="stable")]
    return Intervals(earlier[at], later[at], np.flatnonzero(np.diff(labels[later[at]], prepend=-1)))


def _grid_of_groups(
    frame: pl.DataFrame, units: np.ndarray, times: pl.Series, timing: Timing
) -> _Grid:
    """Periods that count each row's own steps."""
    assert timing.by and timing.step and timing.group_steps
    groups = find([frame[name] for name in timing.by], timing.group_steps.keys)
    steps = timing.group_steps.steps.followed_by(timing.step).take(groups)
    periods, remainders = np.divmod(steps.periods(times), steps.sizes)
    # Rows are whole steps apart only if they have the same step, and the same remainder by it.
    series = _units([pl.Series(key) for key in (units, *steps, remainders)], len(units))
    series[(units < 0) | times.is_null().to_numpy()] = -1
    return _grid(series, pl.Series(periods))


def _refuse_repeats(
    grid: _Grid, frame: pl.DataFrame, timing: Timing, locate: Callable[[int], str]
) -> None:
    repeated = grid.cells[1:][grid.cells[1:] == grid.cells[:-1]]
    if not len(repeated):
        return
    among = np.isin(grid.cells, repeated)
    cell = grid.cells[among][grid.rows[among].argmin()]
    first, second = np.sort(grid.rows[grid.cells == cell])[:2].tolist()
    values = ", ".join(f"{name} is {instants(frame[name])[second]}" for name in timing.columns)
    raise GramfitError(
        f"Lags need one row for each time{' in each unit' * bool(timing.unit)}, but "
        f"{locate(second)} repeats {locate(first)}: {values}. Remove one, or name the column that "
        "tells them apart as unit= (--unit)."
    )
