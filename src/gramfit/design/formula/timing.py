"""Which row lies so many steps of time before each row, within its unit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.numbering import distinct, factorize, places
from gramfit.core.tables import TEXT_TYPES, frame_of
from gramfit.core.times import instants, is_time, wall_clock
from gramfit.design.formula.columns import check_key
from gramfit.design.formula.functions.dates import compact_dates
from gramfit.design.formula.shifts import Shifted

Scale = Literal["number", "month", "day", "microsecond"]
SCALES: tuple[Scale, ...] = ("number", "month", "day", "microsecond")

_FARTHEST = 2**62  # beyond any time, and within 64 bits
_LEAST_DATE = 100001  # as a number: January of the year 1000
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


class Timing(NamedTuple):
    """How the rows follow one another. Without `time`, each is one step after the last."""

    time: str | None = None
    unit: tuple[str, ...] = ()
    step: Step | None = None  # learned from the times, if anything is shifted

    @property
    def columns(self) -> tuple[str, ...]:
        return self.unit if self.time is None else (*self.unit, self.time)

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
    return _grid(units, _periods(times, "microsecond" if is_time(times.dtype) else "number"))


def _places(ascending: np.ndarray, wanted: np.ndarray, steps: int) -> np.ndarray:
    """Where each value is; or -1. Without gaps, each is so many steps before its own place."""
    size = len(ascending)
    at = np.arange(size)
    at -= min(max(steps, -size), size)
    at.clip(0, size - 1, out=at)
    misses = np.flatnonzero(ascending[at] != wanted)
    near = np.minimum(ascending.searchsorted(wanted[misses]), size - 1)
    at[misses] = np.where(ascending[near] == wanted[misses], near, -1)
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
        units[blank] = -1
    if timing.time is None:
        grid, size = _grid(units, _in_order(units)), 1
    else:
        times = _times(frame[timing.time], timing.step)
        grid = _finest_grid(units, times)
        step = timing.step or _step(times, grid, shifts)
        if step.scale in ("month", "day"):
            grid = _grid(units, _periods(times, step.scale))
        timing, size = timing._replace(step=step), step.size
    _refuse_repeats(grid, frame, timing, locate)

    @cache
    def rows_before(steps: int) -> pl.Series:
        rows = grid.earlier(steps, size, frame.height)
        return pl.Series(rows).cast(pl.UInt32, strict=False)  # -1 becomes null

    columns = []
    for name, shifted in shifts.items():
        column = frame[shifted.column].alias("")
        for steps in shifted.steps:
            column = column.gather(rows_before(steps))
        columns.append(column.alias(name))
    return frame_of(columns), timing


def period_numbers(times: pl.Series) -> np.ndarray:
    """Times, none of them missing, as whole numbers that are 1 apart for one step."""
    times = _times(times, None)
    step = _step(times, _finest_grid(_units([], len(times)), times), {})
    return _periods(times, step.scale).to_numpy() // step.size


def _units(keys: list[pl.Series], height: int) -> np.ndarray:
    """A number for each row's unit; -1 where a key is missing."""
    if not keys:
        return np.zeros(height, np.int64)
    for key in keys:
        check_key(key.name, key.dtype)
    if len(keys) == 1 and not keys[0].dtype.is_float() and not keys[0].has_nulls():
        return factorize(keys[0])[1].astype(np.int64)
    keys = [key.alias(str(i)) for i, key in enumerate(keys)]
    frame = frame_of([key.fill_nan(None) if key.dtype.is_float() else key for key in keys])
    return places(frame, distinct(frame)).astype(np.int64)


def _in_order(units: np.ndarray) -> pl.Series:
    """Periods that count up by one within each unit."""
    periods = np.empty_like(units)
    periods[units.argsort(kind="stable")] = np.arange(len(units))
    return pl.Series(periods)


def _times(column: pl.Series, step: Step | None) -> pl.Series:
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


def _periods(times: pl.Series, scale: Scale) -> pl.Series:
    """The times as whole numbers. Months and days follow the clock, across summer time too."""
    if scale == "number":
        return times
    times = times.alias("")
    if scale == "microsecond":
        return instants(times).dt.epoch("us")
    clock = wall_clock(times).dt
    counts = clock.epoch("d") if scale == "day" else clock.year() * 12 + clock.month()
    return counts.cast(pl.Int64)


def _step(times: pl.Series, grid: _Grid, shifts: Mapping[str, Shifted]) -> Step:
    """1 for numbers. For dates, the longest step that divides every interval within a unit."""
    units = grid.cells - grid.ranks
    follows = np.flatnonzero((units[1:] == units[:-1]) & (grid.cells[1:] > grid.cells[:-1]))

    def intervals(scale: Scale) -> np.ndarray:
        periods = _periods(times, scale)
        counts = (periods.fill_null(0) if periods.has_nulls() else periods).to_numpy()[grid.rows]
        return counts[follows + 1] - counts[follows]

    if not is_time(times.dtype):
        spacing = int(np.gcd.reduce(intervals("number"))) or 1
        if any(k % spacing for shifted in shifts.values() for k in shifted.steps):
            raise GramfitError(
                f"Lags go by the value of {times.name!r}, and its values are multiples of "
                f"{spacing:,} apart. For one such period, write lag(x, {spacing}) or "
                f"diff(x, {spacing})."
            )
        return Step(1, "number")
    if not len(follows):
        return Step(1, "day")
    scale = _scale(
        wall_clock(times).alias("").gather(grid.rows), intervals("day"), intervals("month")
    )
    found = intervals(scale)
    step = Step(int(np.gcd.reduce(found)) or 1, scale)
    if step.size < found.min():
        raise GramfitError(
            f"The times in column {times.name!r} have no regular step, so lags can't go by them. "
            "Round them, number the periods, or sort the rows and leave out time= (--time)."
        )
    return step


def _scale(clock: pl.Series, days: np.ndarray, months: np.ndarray) -> Scale:
    """The scale on which the times are regular, from the intervals between neighbours."""
    # Times that are always 30 days apart can pass over February, and are not monthly.
    is_fixed = days.min() and not (days % days.min()).any() and (months != months[0]).any()
    is_sparse = days.min() >= _SHORTEST_MONTH and months.min() > 0
    if is_sparse and (not is_fixed or clock.dt.day().n_unique() == 1):
        return "month"
    at_one_time = clock.dtype == pl.Date or clock.dt.time().n_unique() == 1
    return "day" if at_one_time else "microsecond"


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
    advice = "name the column that tells them apart as unit= (--unit)"
    raise GramfitError(
        f"Lags need one row for each time{' in each unit' * bool(timing.unit)}, but "
        f"{locate(second)} repeats {locate(first)}: {values}. Remove one, or {advice}."
    )
