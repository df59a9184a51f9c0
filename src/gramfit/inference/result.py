"""Everything that is known of a fit, as one plain value."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gramfit.core.dropped import Dropped
from gramfit.core.rows import MAX_COLUMNS
from gramfit.design.base import INTERCEPT, Design
from gramfit.estimators.base import Inference, Solution
from gramfit.estimators.wide.unsummed import Unsummed
from gramfit.inference.absorbed import Absorbed
from gramfit.inference.covariance.base import CovarianceEstimator, Sandwich, SandwichEstimator
from gramfit.inference.covariance.classical import Classical
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.moments import Moments, select_responses

REMEMBERED = ("na_values", "comments", "totals", "codes")


class Options(NamedTuple):
    covariance: CovarianceEstimator = Classical()  # with a sandwich, as its `finish` returned it
    weighted: bool = False
    frequency: bool = False
    # Options for reading, which mean the same in the files read later.
    na_values: Sequence[str] | None = None
    comments: str | None = None
    totals: str | None = None
    codes: str | None = None

    @property
    def robust(self) -> bool:
        """Whether the errors depend on each row's residual."""
        return isinstance(self.covariance, SandwichEstimator)


class Result(NamedTuple):
    """Statistics are those of a result with one response; see `of_response`."""

    design: Design
    options: Options
    moments: Moments  # of the responses alone, unless it `has_moments`
    solutions: tuple[Solution, ...]  # one for each response
    dropped: Dropped | None = None
    sandwich: Sandwich | None = None
    notes: tuple[str, ...] = ()  # on how the data was read
    absorbed: Absorbed | None = None  # with it, the moments are of the residualised rows
    unsummed: Unsummed | None = None  # a wide fit's rows, for `with_moments`

    @property
    def solution(self) -> Solution:
        (only,) = self.solutions
        return only

    @property
    def inference(self) -> Inference | None:
        return self.solution.inference

    def with_absorbed(self, absorbed: Absorbed) -> "Result":
        """With these effects, counted among its parameters."""
        assert self.inference is not None
        parameters = min(self.inference.parameters + absorbed.parameters, self.moments.rows)
        inference = replace(self.inference, parameters=parameters, nested=absorbed.nested)
        solution = self.solution._replace(inference=inference)
        if parameters == self.moments.rows:  # the fit passes through every row
            solution = solution._replace(residual_norm=0.0)
        return self._replace(solutions=(solution,), absorbed=absorbed)

    @property
    def has_moments(self) -> bool:
        """Whether the moments include the predictors'. Those of a wide fit don't."""
        return self.moments.predictors == self.design.width

    def with_moments(self, most: int = MAX_COLUMNS) -> "Result":
        """With any rows that it holds summed, unless they have over `most` columns."""
        if self.unsummed is None or self.design.width > most:
            return self
        return self._replace(moments=self.unsummed.moments(), unsummed=None)

    @property
    def has_constant(self) -> bool:
        """Whether the fit spans the ones, so that R² is about the mean."""
        return self.design.intercept or self.absorbed is not None

    @property
    def is_plain(self) -> bool:
        """Whether the residuals are what a projection on the model's own columns leaves."""
        return type(self.inference) is Inference and self.absorbed is None

    @property
    def n_singletons(self) -> int:
        return self.absorbed.singletons if self.absorbed else 0

    def of_response(self, response: int) -> "Result":
        moments, solution = select_responses(self.moments, [response]), self.solutions[response]
        if solution.inference is not None:
            cholesky = factorise(moments, self.design.intercept)
            solution = solution._replace(inference=replace(solution.inference, cholesky=cholesky))
        unsummed = self.unsummed and self.unsummed.of_response(response)
        return self._replace(moments=moments, solutions=(solution,), unsummed=unsummed)

    @property
    def shown(self) -> slice:
        """The model's coefficients among [ones, predictors]."""
        return slice(0 if self.design.intercept else 1, self.design.width + 1)

    @property
    def names(self) -> tuple[str, ...]:
        return (INTERCEPT, *self.design.names)[self.shown]

    @property
    def aliased(self) -> tuple[str, ...]:
        inference, names = self.inference, self.design.names
        return tuple(names[j - 1] for j in inference.aliased) if inference else ()

    @property
    def alpha(self) -> float | None:
        return getattr(self.solution.estimator, "alpha", None)

    @property
    def n_dropped(self) -> int:
        return self.dropped.missing if self.dropped else 0
