"""Least squares by the normal equation, XᵀWX b = XᵀWy."""

from dataclasses import dataclass

from gramfit.estimators.base import Estimator, Inference, Solution
from gramfit.estimators.problem import Problem
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.least_squares import least_squares


@dataclass(frozen=True)
class LeastSquares(Estimator):
    """The default. Of columns that are linearly dependent, the last is dropped."""

    def fit(self, problem: Problem) -> list[Solution]:
        cholesky = factorise(problem.moments, problem.intercept)
        inference, solutions = Inference(cholesky, cholesky.rank), []
        for response in range(problem.moments.responses):
            linear_predictor, norm, warnings = least_squares(cholesky, problem.reread, response)
            solutions.append(Solution(self, linear_predictor, norm, inference, "", warnings))
        return solutions
