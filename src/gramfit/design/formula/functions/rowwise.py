"""Transforms that see each row alone."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from gramfit.design.formula.functions.base import Call, Kind, Transform


class Elementwise(Transform):
    """A NumPy function of numbers."""

    def __init__(self, compute: Callable[..., np.ndarray]) -> None:
        self.compute = compute

    def apply(self, call: Call, *values: np.ndarray) -> np.ndarray:
        return self.compute(*values)


class DatePart(Transform):
    """A field of the calendar or the clock, named as in Polars' `Series.dt`."""

    takes = ("dates",)

    def __init__(self, field: str) -> None:
        self.field = field

    def apply(self, call: Call, *values: pl.Series) -> np.ndarray:
        part: pl.Series = getattr(values[0].dt, self.field)()
        return part.cast(pl.Float64).to_numpy()


class Identity(Transform):
    """I(), inside which operators compute with values and don't combine terms."""

    takes = ("anything",)

    def kind(self, arguments: Sequence[Kind]) -> Kind:
        return arguments[0]

    def powers(self, call: Call) -> range:
        return range(1, 2)

    def apply(self, call: Call, *values: np.ndarray) -> np.ndarray:
        return values[0]


class ReadAs(Transform):
    """number(), whose work the table has done by the time that its column arrives."""

    takes = ("column",)
    reads_as: Kind

    def __init__(self, kind: Kind) -> None:
        self.reads_as = kind

    def kind(self, arguments: Sequence[Kind]) -> Kind:
        return self.reads_as

    def apply(self, call: Call, *values: np.ndarray) -> np.ndarray:
        return values[0]
