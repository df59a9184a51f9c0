"""How far back a window reaches: so many rows, a span of time, or to the first row."""

import re
from datetime import timedelta
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.times import instants, is_time, is_zoned, unit_of, wall_clock

_SPAN = re.compile(r"(?:[0-9]{1,12}(?:ns|us|ms|s|mo|m|h|d|w|q|y))+")
_CALENDAR_UNIT = re.compile("mo|q|y")
_SPELLINGS = {"min": "m", "D": "d", "H": "h", "W": "w"}  # pandas's


class Window(NamedTuple):
    """With neither field, it expands."""

    rows: int | None = None
    span: str | None = None  # as Polars writes a duration


def read_window(window: Any) -> Window:
    if is_count(window):
        return Window(rows=min(int(window), 2**62))
    if isinstance(window, np.timedelta64):
        window = window.astype("timedelta64[us]").item()
    if isinstance(window, timedelta) and window > timedelta(0):
        return Window(span=f"{window // timedelta(microseconds=1)}us")
    if isinstance(window, str):
        if window == "expanding":
            return Window()
        span = re.sub("|".join(_SPELLINGS), lambda unit: _SPELLINGS[unit[0]], window)
        if _SPAN.fullmatch(span) and re.search("[1-9]", span):
            return Window(span=span)
    raise GramfitError(
        "window must be a number of rows, 1 or more; a span such as '30d', '12h', '15m' or '6mo', "
        f"or a timedelta; or 'expanding'. It is {window!r}."
    )


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def check_times(window: Window, name: str, dtype: pl.DataType) -> None:
    if is_time(dtype):
        return
    if window.span is not None:
        raise GramfitError(
            f"A window of time needs dates or times, but column {name!r} holds {dtype}. Convert "
            "it, or give the window as a number of rows."
        )
    if not (dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Enum):
        raise GramfitError(
            f"Column {name!r} holds {dtype}, which doesn't put rows in order of time. Convert it "
            "to dates or numbers."
        )


def window_starts(window: Window, firsts: np.ndarray, times: pl.Series | None) -> np.ndarray:
    """The first row of each sorted row's window, given the first row of its series."""
    if window.rows is not None:
        return np.maximum(firsts, np.arange(1 - window.rows, len(firsts) + 1 - window.rows))
    if window.span is None or times is None:
        return firsts
    # Months are counted on the clock as written, and the rest in UTC, where a day has 24 hours.
    on_clock = is_zoned(times.dtype) and _CALENDAR_UNIT.search(window.span)
    name, times = times.name, (wall_clock if on_clock else instants)(times).alias("")
    unit = unit_of(times.dtype)
    moments = times.dt.epoch(unit).cast(pl.Datetime(unit))
    try:
        limits = moments.dt.offset_by(f"-{window.span}")
        reaches_back = (limits < moments).all()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        reaches_back = False
    if not reaches_back:
        raise GramfitError(
            f"A span of {window.span} is too long or too short for the times in {name!r}. "
            "For all earlier rows, use window='expanding'."
        )
    if on_clock:  # clocks can go back, and the search needs times that don't
        rows = pl.DataFrame({"time": moments, "series": firsts})
        moments = rows.select(pl.col("time").cum_max().over("series")).to_series()
    starts = firsts.copy()
    ticks, edges = (x.to_physical().to_numpy(writable=True) for x in (moments, limits))
    kernels.window_starts(ticks, edges, starts)
    return starts
