"""Least squares by the normal equation, XᵀWX b = XᵀWy."""

from dataclasses import dataclass

from gramfit.core.rows import MAX_COLUMNS
from gramfit.estimators.base import Estimator, Inference, Solution
from gramfit.estimators.problem import Problem
from gramfit.estimators.wide.choice import MOST_KEPT
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.least_squares import least_squares


@dataclass(frozen=True)
class LeastSquares(Estimator):
    """The default. Of columns that are linearly dependent, the last is dropped."""

    def fit(self, problem: Problem) -> list[Solution]:
        if problem.aims.minimum_norm and (shortest := self._wide_fit(problem)):
            return shortest
        if quick := problem.fit_quickly():
            inference = Inference(quick.cholesky, quick.cholesky.rank)
            return [Solution(self, quick.fit.linear_predictor, quick.fit.residual_norm, inference)]
        cholesky = factorise(problem.moments, problem.intercept)
        inference, solutions = Inference(cholesky, cholesky.rank), []
        for response in range(problem.moments.responses):
            linear_predictor, norm, warnings = least_squares(
                cholesky, problem.reread, response, problem.rows
            )
            solutions.append(Solution(self, linear_predictor, norm, inference, "", warnings))
        return solutions

    def _wide_fit(self, problem: Problem) -> list[Solution] | None:
        """Rows enough for standard errors are worth the moments, where there is room for them."""
        width = problem.design.width
        if width <= MOST_KEPT or not (sample := problem.sample):
            return None
        if width <= min(len(sample.y), MAX_COLUMNS):
            return None
        from gramfit.estimators.penalised.objective import PenaltyForm
        from gramfit.estimators.wide.fits import blank_solution, wide_fit

        reason = "with so many columns, the fit of least norm is found without their moments"
        blank = blank_solution(self, "Least squares of minimum norm", reason)
        return wide_fit(sample, problem.intercept, PenaltyForm(0.0, False, False), 0.0, blank)
