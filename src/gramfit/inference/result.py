"""Everything that is known of a fit, as one plain value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramfit.core.dropped import Dropped
from gramfit.design.base import INTERCEPT, Design
from gramfit.estimators.base import Solution
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.moments import Moments, with_responses

ERRORS = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")
CLUSTERED = "clustered"


class Options(NamedTuple):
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
    """Statistics are those of a result with one response; see `of_response`."""

    design: Design
    options: Options
    moments: Moments
    solutions: tuple[Solution, ...]  # one for each response
    dropped: Dropped | None = None
    sandwich: Sandwich | None = None
    notes: tuple[str, ...] = ()  # on how the data was read

    @property
    def solution(self) -> Solution:
        (only,) = self.solutions
        return only

    def of_response(self, response: int) -> "Result":
        moments, solution = with_responses(self.moments, [response]), self.solutions[response]
        if solution.inference is not None:
            cholesky = factorise(moments, self.design.intercept)
            solution = solution._replace(inference=solution.inference._replace(cholesky=cholesky))
        return self._replace(moments=moments, solutions=(solution,))

    @property
    def shown(self) -> slice:
        """The model's coefficients among [ones, predictors]."""
        return slice(0 if self.design.intercept else 1, self.moments.predictors + 1)

    @property
    def names(self) -> tuple[str, ...]:
        return (INTERCEPT, *self.design.names)[self.shown]

    @property
    def aliased(self) -> tuple[str, ...]:
        inference, names = self.solution.inference, self.design.names
        return tuple(names[j - 1] for j in inference.cholesky.aliased) if inference else ()

    @property
    def alpha(self) -> float | None:
        return getattr(self.solution.estimator, "alpha", None)

    @property
    def n_dropped(self) -> int:
        return self.dropped.missing if self.dropped else 0
