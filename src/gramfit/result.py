"""Everything that is known of a fit, as one plain value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gramfit.moments import Moments
from gramfit.solvers.solution import Method, Solution

if TYPE_CHECKING:
    from gramfit.formula import Design, Dropped, Term

INTERCEPT = "(Intercept)"
ERRORS = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")
CLUSTERED = "clustered"


class Columns(NamedTuple):
    """The design of a fit to arrays: the columns as they are. It answers as a `Design` does."""

    width: int
    intercept: bool
    labels: tuple[str, ...] | None
    response: str = "y"
    zoned: tuple[bool | None, ...] = ()  # by predictor, None unless times; () if none is

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels or tuple(f"x{j + 1}" for j in range(self.width))

    @property
    def terms(self) -> tuple[Term, ...]:
        from gramfit.formula import Term

        return tuple(Term(name, (j,), frozenset([name])) for j, name in enumerate(self.names))

    @property
    def text(self) -> str:
        names = self.names if self.width <= 6 else (*self.names[:2], "...", self.names[-1])
        return f"{self.response} ~ {' + '.join(names if self.intercept else ('0', *names)) or 1}"

    @property
    def notes(self) -> tuple[str, ...]:
        return ()


class Options(NamedTuple):
    method: Method | None = None
    errors: str = "classical"  # one of ERRORS, or CLUSTERED
    lags: int | None = None
    cluster: str | None = None  # the column, for a formula
    weighted: bool = False
    frequency: bool = False
    na_values: Sequence[str] | None = None  # they mean the same in the files read later


class Sandwich(NamedTuple):
    """Robust errors."""

    meat: np.ndarray  # the covariance of the orthonormal columns' coefficients, over sigma²
    clusters: int | None = None
    lags: int | None = None
    undefined: str = ""  # the reason, if there are no such errors for these rows
    blind: np.ndarray | None = None  # orthonormal rows: the directions that one cluster decides


class Result(NamedTuple):
    design: Design | Columns
    options: Options
    moments: Moments
    solution: Solution
    dropped: Dropped | None = None
    sandwich: Sandwich | None = None
    notes: tuple[str, ...] = ()  # on how the data was read

    @property
    def shown(self) -> slice:
        """The model's coefficients among [ones, predictors]."""
        return slice(0 if self.design.intercept else 1, self.moments.predictors + 1)

    @property
    def names(self) -> tuple[str, ...]:
        return (INTERCEPT, *self.design.names)[self.shown]

    @property
    def aliased(self) -> tuple[str, ...]:
        factor, names = self.solution.factor, self.design.names
        return () if factor is None else tuple(names[j - 1] for j in factor.aliased)

    @property
    def alpha(self) -> float | None:
        return getattr(self.options.method, "alpha", None)

    @property
    def n_dropped(self) -> int:
        return self.dropped.missing if self.dropped else 0
