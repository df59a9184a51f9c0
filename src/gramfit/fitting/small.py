"""Small arrays in one call of compiled code, since the pipeline's steps would outlast their sums.

The call runs the pipeline's own kernels. It serves only a fit about which nothing needs saying,
and leaves every fault, dropped column, warning and refinement to the pipeline.
"""

from dataclasses import dataclass

import numpy as np

from gramfit import kernels
from gramfit.design.arrays import ArrayDesign
from gramfit.estimators.base import Inference, Solution
from gramfit.estimators.least_squares import LeastSquares
from gramfit.inference.result import Options, Result
from gramfit.linalg.cholesky import Cholesky
from gramfit.linalg.least_squares import is_resolved
from gramfit.linalg.linear_predictor import LinearPredictor
from gramfit.linalg.moments import Moments

_MOST_COLUMNS = 40
_MOST_CELLS = 1 << 17  # beyond that, threads pay
_FLOAT64 = np.dtype(np.float64)


@dataclass(slots=True)
class SmallFit:
    """What `kernels.sum_and_solve` found. It becomes a result when more than `coef` is asked."""

    rows: int
    intercept: bool
    planes: np.ndarray
    coef: np.ndarray
    figures: tuple[int, float, float, float, float]

    def coefficients(self) -> np.ndarray:
        return self.coef[0, 1 - self.intercept : -1] + 0.0  # a copy, without -0.0

    def result(self) -> Result:
        planes, predictors = self.planes, self.coef.shape[1] - 2
        rank, rcond, tolerance, norm, _ = self.figures
        moments, upper = (
            Moments(predictors, 1, self.rows, 0.0, some[:2], some[2, : kernels.SCALING_ROWS])
            for some in (planes[:3], planes[3:6])
        )
        pivots = planes[6, : kernels.PIVOT_ROWS]
        inference = Inference(Cholesky(upper, pivots, self.intercept, rank, rcond, tolerance), rank)
        fit = LinearPredictor(upper.shifts[:-1], self.coef)
        solution = Solution(LeastSquares(), fit, norm, inference)
        return Result(
            ArrayDesign(predictors, self.intercept, None), Options(), moments, (solution,)
        )


def small_fit(X: object, y: object, intercept: object) -> SmallFit | None:
    """Least squares, if these are small float64 arrays and the fit is an ordinary one."""
    if not (type(X) is np.ndarray and type(y) is np.ndarray and type(intercept) is bool):
        return None
    if X.dtype is not _FLOAT64 or y.dtype is not _FLOAT64 or X.ndim != 2 or y.ndim != 1:
        return None
    rows, columns = X.shape
    width = columns + 2
    if not (0 < columns <= _MOST_COLUMNS and width <= rows == len(y) <= _MOST_CELLS // width):
        return None
    size = kernels.padded(width)
    planes, coef = np.zeros((7, size, size)), np.empty((2, width))
    rank, rcond, tolerance, norm, noise = figures = kernels.sum_and_solve(
        X, y, intercept, planes, coef
    )
    if rank < columns + intercept or tolerance < kernels.NEARLY_COLLINEAR:
        return None
    return (
        SmallFit(rows, intercept, planes, coef, figures)
        if is_resolved(rcond, norm, noise)
        else None
    )
