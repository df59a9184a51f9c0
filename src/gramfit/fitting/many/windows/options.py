"""The arguments that describe windows, and their checks."""

import re
from collections.abc import Mapping
from datetime import timedelta
from numbers import Integral
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.arguments import flag, whole_number
from gramfit.core.errors import GramfitError
from gramfit.core.times import is_time
from gramfit.fitting.many.keys import key_names

_SPAN = re.compile(r"(?:[0-9]{1,12}(?:ns|us|ms|s|mo|m|h|d|w|q|y))+")
_PANDAS_UNITS = {"min": "m", "D": "d", "H": "h", "W": "w"}


class WindowOptions(NamedTuple):
    """A window reaches back so many `rows`, or a `span` of time; with neither, it expands."""

    rows: int | None
    span: str | None  # as Polars writes a duration
    on: str | None
    by: tuple[str, ...]
    min_rows: int | None
    std_errors: bool

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that put the rows in order."""
        return self.by if self.on is None or self.on in self.by else (*self.by, self.on)


def window_options(
    window: object, on: object, by: object, min_rows: object, std_errors: object
) -> WindowOptions:
    groups, (rows, span) = key_names(by), _rows_or_span(window)
    if on is None and span is not None:
        raise GramfitError(f"A window of {window} needs `on`: the name of the column of times.")
    if on is not None and not isinstance(on, str):
        raise GramfitError(f"on must be the name of a column, not a {type(on).__name__}.")
    least = None if min_rows is None else whole_number("min_rows", min_rows, least=1)
    if least and rows and least > rows:
        raise GramfitError(f"min_rows is {least}, which a window of {rows} can never hold.")
    return WindowOptions(rows, span, on, groups, least, flag("std_errors", std_errors))


def check_against_data(
    options: WindowOptions, coefficients: int, schema: Mapping[str, pl.DataType]
) -> None:
    rows, on = options.rows, options.on
    if rows and not options.min_rows and rows < coefficients:
        raise GramfitError(f"A window of {rows} is too short for {coefficients:,} coefficients.")
    if on is None or is_time(dtype := schema[on]):
        return
    if options.span is not None:
        raise GramfitError(
            f"A window of time needs dates or times, but column {on!r} holds {dtype}. Convert "
            "it, or give the window as a number of rows."
        )
    if not (dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Enum):
        raise GramfitError(
            f"Column {on!r} holds {dtype}, which doesn't put rows in order of time. Convert it "
            "to dates or numbers."
        )


def _rows_or_span(window: object) -> tuple[int | None, str | None]:
    if isinstance(window, np.timedelta64):  # first, as NumPy counts it among the integers
        window = window.astype("timedelta64[us]").item()
    elif isinstance(window, Integral) and not isinstance(window, bool) and int(window) > 0:
        return min(int(window), 2**62), None
    if isinstance(window, timedelta) and window > timedelta(0):
        return None, f"{window // timedelta(microseconds=1)}us"
    if isinstance(window, str):
        if window == "expanding":
            return None, None
        span = re.sub("|".join(_PANDAS_UNITS), lambda unit: _PANDAS_UNITS[unit[0]], window)
        if _SPAN.fullmatch(span) and re.search("[1-9]", span):
            return None, span
    raise GramfitError(
        "window must be a number of rows, 1 or more; a span such as '30d', '12h', '15m' or '6mo', "
        f"or a timedelta; or 'expanding'. It is {window!r}."
    )
