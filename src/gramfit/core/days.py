"""Times and durations as numbers. It needs only NumPy, as a fit to arrays does."""

from typing import Literal

import numpy as np

Unit = Literal["ms", "us", "ns"]  # those that Polars has

_TICKS_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def in_usual_unit(times: np.ndarray) -> np.ndarray:
    """datetime64 or timedelta64 in one of the units that Polars has."""
    unit = np.datetime_data(times.dtype)[0]
    if unit not in _TICKS_A_DAY:
        unit = "ns" if unit in ("ps", "fs", "as") else "ms"
    return times.astype(f"{times.dtype.kind}8[{unit}]", copy=False)


def in_days(times: np.ndarray) -> np.ndarray:
    """datetime64 as days since 1970-01-01, and timedelta64 as days. NaN where missing.

    Whole days are split off first, so that a moment gives the same number in any unit.
    """
    times = in_usual_unit(times)
    ticks_a_day = _TICKS_A_DAY[np.datetime_data(times.dtype)[0]]
    ticks = times.view(np.int64)
    if times.dtype.kind == "m":  # not split: a short negative duration would be -1 + 0.999...
        return np.where(np.isnat(times), np.nan, ticks / ticks_a_day)
    whole, part = np.divmod(ticks, ticks_a_day)
    return np.where(np.isnat(times), np.nan, whole + part / ticks_a_day)


def from_days(days: np.ndarray, unit: Unit) -> np.ndarray:
    """The inverse of `in_days` for moments: datetime64, rounded to the unit."""
    return np.rint(days * _TICKS_A_DAY[unit]).astype(f"M8[{unit}]")
