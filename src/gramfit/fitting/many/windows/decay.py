"""Weights that halve every so many rows, or every span of time.

A row at time t has, in the window that ends at T, the weight 2^((t - T) / halflife). Each of
t / halflife and T / halflife is a whole *era* and a fraction. The fractions make factors near 1,
and the eras an exact power of two, so no weight is the product of a long chain of roundings.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.times import instants, unit_of
from gramfit.fitting.many.windows.options import NANOSECONDS

_LIFETIME = 1075  # half-lives, after which a weight is zero in float64
_TICKS = np.iinfo(np.int64)


class Clock(NamedTuple):
    """The times of rows that are in order within their groups, and the half-life in those units."""

    ticks: np.ndarray
    halflife: float

    def within_lifetime(self, starts: np.ndarray) -> np.ndarray:
        """The windows' starts, moved past the rows that have no weight left."""
        reach = min(math.ceil(_LIFETIME * self.halflife), _TICKS.max)
        starts = starts.copy()
        limits = np.maximum(self.ticks, _TICKS.min + reach) - reach
        kernels.window_starts(self.ticks, limits, starts)
        return starts

    def decay(self, used: np.ndarray, stops: np.ndarray) -> "Decay":
        """For the rows that are `used`, and windows whose `stops` count those rows."""
        eras, rest = np.divmod(self.ticks, self.halflife)
        eras, growth = eras.astype(np.int64), np.exp2(rest / self.halflife)
        last = np.append(0, eras[used])[stops]
        fades = np.ldexp(1 / growth, np.clip(last - eras, -2 * _LIFETIME, 0))
        return Decay(growth[used], eras[used], fades)


class Decay(NamedTuple):
    """Row r has the weight growth[r] · 2^(eras[r] - eras[last]) · fades[i] in window i.

    Rows are counted in the windows' order, and `last` is that window's last row.
    """

    growth: np.ndarray
    eras: np.ndarray
    fades: np.ndarray


NO_DECAY = Decay(np.empty(0), np.empty(0, np.int64), np.empty(0))


def row_clock(group_starts: np.ndarray, halflife: float) -> Clock:
    halflife = max(halflife, 0.5 / _LIFETIME)  # a shorter one gives the same weights
    return Clock(np.arange(len(group_starts)) - group_starts, halflife)


def time_clock(times: pl.Series, nanoseconds: int) -> Clock:
    unit = unit_of(times.dtype)
    halflife, rest = divmod(nanoseconds, NANOSECONDS[unit])
    if rest or halflife > _TICKS.max:
        raise GramfitError(
            f"The times in {times.name!r} are counted in {unit}, and the halflife is too fine or "
            "too long for that. Round it, or shorten it."
        )
    return Clock(instants(times).alias("").dt.epoch(unit).to_numpy(), halflife)
