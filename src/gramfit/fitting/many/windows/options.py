"""The arguments that describe windows, and their checks."""

import math
import re
from collections.abc import Mapping
from datetime import timedelta
from numbers import Integral, Real
from typing import NamedTuple, TypeGuard

import numpy as np
import polars as pl

from gramfit.core.arguments import flag, whole_number
from gramfit.core.errors import GramfitError
from gramfit.core.times import is_time
from gramfit.fitting.many.keys import key_names

_SPAN = re.compile(r"(?:[0-9]{1,12}(?:ns|us|ms|s|mo|m|h|d|w|q|y))+")
_PANDAS_UNITS = {"min": "m", "D": "d", "H": "h", "W": "w"}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6} | {k: s * 10**9 for k, s in _SECONDS.items()}


class WindowOptions(NamedTuple):
    """A window reaches back so many `rows`, or a `span` of time; with neither, it expands."""

    rows: int | None
    span: str | None  # as Polars writes a duration
    on: str | None
    by: tuple[str, ...]
    min_rows: int | None
    std_errors: bool
    statistics: bool
    halflife_rows: float | None
    halflife_span: int | None  # in nanoseconds

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that put the rows in order."""
        return self.by if self.on is None or self.on in self.by else (*self.by, self.on)

    @property
    def warm_up(self) -> int:
        """The rows that a group must have reached, usable or not, for its first fit."""
        return self.rows if self.rows and not self.min_rows else 0

    @property
    def is_timed(self) -> bool:
        """Whether `on` measures time, and doesn't just order the rows."""
        return bool(self.span or self.halflife_span)


def window_options(
    window: object,
    on: object,
    by: object,
    min_rows: object,
    std_errors: object,
    statistics: object,
    halflife: object,
) -> WindowOptions:
    groups = key_names(by)
    rows, span = _rows_or_span(window)
    halflife_rows, halflife_span = _halflife(halflife)
    if on is None and (span or halflife_span):
        subject = f"window of {window}" if span else f"halflife of {halflife}"
        raise GramfitError(f"A {subject} needs `on`: the name of the column of times.")
    if on is not None and not isinstance(on, str):
        raise GramfitError(f"on must be the name of a column, not a {type(on).__name__}.")
    least = None if min_rows is None else whole_number("min_rows", min_rows, least=1)
    if least and rows and least > rows:
        raise GramfitError(f"min_rows is {least}, which a window of {rows} can never hold.")
    wanted = flag("std_errors", std_errors), flag("statistics", statistics)
    return WindowOptions(rows, span, on, groups, least, *wanted, halflife_rows, halflife_span)


def check_against_data(
    options: WindowOptions, coefficients: int, schema: Mapping[str, pl.DataType]
) -> None:
    rows, on = options.warm_up, options.on
    if 0 < rows < coefficients:
        raise GramfitError(f"A window of {rows} is too short for {coefficients:,} coefficients.")
    if on is None or is_time(dtype := schema[on]):
        return
    if options.is_timed:
        subject = "window" if options.span else "halflife"
        raise GramfitError(
            f"A {subject} of time needs dates or times, but column {on!r} holds {dtype}. Convert "
            f"it, or give the {subject} as a number of rows."
        )
    if not (dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Enum):
        raise GramfitError(
            f"Column {on!r} holds {dtype}, which doesn't put rows in order of time. Convert it "
            "to dates or numbers."
        )


def _rows_or_span(window: object) -> tuple[int | None, str | None]:
    if span := _span(window):
        return None, span
    if _is_number(window) and isinstance(window, Integral) and int(window) > 0:
        return min(int(window), 2**62), None
    if isinstance(window, str) and window == "expanding":
        return None, None
    raise GramfitError(
        "window must be a number of rows, 1 or more; a span such as '30d', '12h', '15m' or '6mo', "
        f"or a timedelta; or 'expanding'. It is {window!r}."
    )


def _halflife(halflife: object) -> tuple[float | None, int | None]:
    """In rows, or in nanoseconds."""
    if halflife is None:
        return None, None
    if span := _span(halflife):
        parts = re.findall("([0-9]+)([a-z]+)", span)
        if any(unit not in NANOSECONDS for _, unit in parts):
            raise GramfitError(
                f"A halflife of {span} has no fixed length. Give it in days, such as '30d'."
            )
        return None, sum(int(count) * NANOSECONDS[unit] for count, unit in parts)
    if _is_number(halflife) and 0 < halflife < math.inf:
        return float(min(halflife, 1e100)), None
    raise GramfitError(
        "halflife must be a number of rows above 0, or a span such as '30d' or '12h', or a "
        f"timedelta. It is {halflife!r}."
    )


def _is_number(value: object) -> TypeGuard[float]:
    """NumPy counts its spans among the integers."""
    return isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)


def _span(value: object) -> str | None:
    """A positive span of time as Polars writes it; None for anything else."""
    if isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, timedelta) and value > timedelta(0):
        return f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, str):
        span = re.sub("|".join(_PANDAS_UNITS), lambda unit: _PANDAS_UNITS[unit[0]], value)
        if _SPAN.fullmatch(span) and re.search("[1-9]", span):
            return span
    return None
