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
        if problem.aims.minimum_norm and (sample := problem.sample):
            from gramfit.estimators.wide.fits import minimum_norm_fit  # which imports SciPy

            if shortest := minimum_norm_fit(sample, problem.intercept, self):
                return shortest
        if quick := problem.fit_quickly():
            _, cholesky, fits = quick
        else:
            cholesky = factorise(problem.moments, problem.intercept)
            fits = [
                least_squares(cholesky, problem.reread, response, problem.batches)
                for response in range(problem.moments.responses)
            ]
        inference = Inference(cholesky, cholesky.rank)
        return [Solution(self, fit, norm, inference, "", doubts) for fit, norm, doubts in fits]
