"""Transforms that see each row alone."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import polars as pl

from gramfit.core.tables import TEXT_TYPES
from gramfit.core.times import days
from gramfit.design.formula.functions.base import Call, Kind, Option, Transform


class Elementwise(Transform):
    """A NumPy function of numbers, with its derivative if it has one."""

    def __init__(
        self,
        compute: Callable[..., np.ndarray],
        derivative: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self.compute, self.derivative = compute, derivative

    def derivatives(self, call: Call, *values: np.ndarray) -> list[np.ndarray] | None:
        return [self.derivative(values[0])] if self.derivative else None

    def apply(self, call: Call, *values: np.ndarray) -> np.ndarray:
        return self.compute(*values)


class Extreme(Elementwise):
    """pmin() and pmax(), of two arguments or more."""

    takes, variadic = ("numbers", "numbers"), True

    def apply(self, call: Call, *values: np.ndarray) -> np.ndarray:
        return reduce(self.compute, values)

    def derivatives(self, call: Call, *values: np.ndarray) -> list[np.ndarray]:
        """1 for the argument that is chosen: in a tie, the first."""
        chosen = (np.array(np.broadcast_arrays(*values)) == self.apply(call, *values)).argmax(0)
        return [1.0 * (chosen == k) for k in range(len(values))]


class Round(Transform):
    """As R rounds: to the nearer of the two neighbours as floats, and in a tie to the even one."""

    options = {
        "digits": Option(0, lambda n: type(n) is int and abs(n) <= 300, "a whole number up to 300")
    }

    def apply(self, call: Call, *values: np.ndarray) -> np.ndarray:
        if not (digits := call.options["digits"]):
            return np.rint(values[0])
        x, power = abs(values[0]), 10.0**digits
        whole = np.floor(x * power)
        down, up = whole / power, np.ceil(x * power) / power
        goes_down = (x - down < up - x) | ((x - down == up - x) & (whole % 2 == 0))
        # With more than 15 significant digits, there is nothing to round away.
        has_more = digits + (np.frexp(x)[1] - 0.5) * np.log10(2) <= 15
        return np.copysign(np.where(has_more, np.where(goes_down, down, up), x), values[0])


class IfElse(Transform):
    """ifelse(test, yes, no). What is not chosen may be undefined, as log(0) is."""

    takes = ("numbers", "anything", "anything")

    def kind(self, call: Call, arguments: Sequence[Kind]) -> Kind:
        _, yes, no = arguments
        if (yes == "text") != (no == "text"):
            raise call.node.error("In ifelse(), both results must be text, or neither.")
        return yes if yes == no != "date" else "number"

    def apply(self, call: Call, *values: np.ndarray | pl.Series) -> np.ndarray | pl.Series:
        test, yes, no = values
        if isinstance(yes, pl.Series) and yes.dtype in TEXT_TYPES:
            holds = pl.Series(np.atleast_1d(test), nan_to_null=True) != 0
            yes, no = (pl.Series(text).cast(pl.String) for text in (yes, no))
            return pl.select(pl.when(holds).then(yes).when(~holds).then(no)).to_series()
        yes, no = (days(v) if isinstance(v, pl.Series) else v for v in (yes, no))
        return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))

    def derivatives(self, call: Call, *values: np.ndarray) -> list[np.ndarray | float]:
        return [0.0, 1.0 * (values[0] != 0), 1.0 * (values[0] == 0)]


class DatePart(Transform):
    """A field of the calendar or the clock, named as in Polars' `Series.dt`."""

    takes = ("dates",)

    def __init__(self, field: str) -> None:
        self.field = field

    def apply(self, call: Call, *values: pl.Series) -> np.ndarray:
        times = values[0]
        if self.field == "hour" and times.dtype == pl.Date:  # a date is its midnight
            times = times.cast(pl.Datetime("ms"))
        part: pl.Series = getattr(times.dt, self.field)()
        return part.cast(pl.Float64).to_numpy()


class Identity(Transform):
    """I(), inside which operators compute with values and don't combine terms."""

    takes = ("anything",)

    def kind(self, call: Call, arguments: Sequence[Kind]) -> Kind:
        return arguments[0]

    def powers(self, call: Call) -> range:
        return range(1, 2)

    def apply(self, call: Call, *values: np.ndarray | pl.Series) -> np.ndarray | pl.Series:
        return values[0]

    def derivatives(self, call: Call, *values: np.ndarray) -> list[float]:
        return [1.0]


class Number(Transform):
    """number(), whose work the table has done by the time that its column arrives."""

    takes = ("column",)
    reads_as = "number"

    def apply(self, call: Call, *values: np.ndarray) -> np.ndarray:
        return values[0]

    def derivatives(self, call: Call, *values: np.ndarray) -> list[float]:
        return [1.0]
