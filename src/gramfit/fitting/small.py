"""Small arrays in one call of compiled code, since the pipeline's steps would outlast their sums.

The call runs the pipeline's own kernels. It serves only a fit about which nothing needs saying,
and leaves every fault, dropped column and warning to the pipeline.
"""

from dataclasses import dataclass

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Rows
from gramfit.design.arrays import ArrayDesign
from gramfit.estimators.base import Inference, Solution
from gramfit.estimators.least_squares import LeastSquares
from gramfit.inference.result import Options, Result
from gramfit.linalg.cholesky import Cholesky
from gramfit.linalg.epsilons import epsilon_of
from gramfit.linalg.least_squares import is_resolved, least_squares
from gramfit.linalg.linear_predictor import LinearPredictor
from gramfit.linalg.moments import Moments

_MOST_COLUMNS = 40
_MOST_CELLS = 1 << 17  # beyond that, threads pay
_FLOAT64 = np.dtype(np.float64)

# The kernel's arrays are squares in one allocation. Moments take three: high, low and scaling.
_GRAM, _SCALING, _FACTOR, _PIVOTS, _PLANES = 0, 2, 3, 6, 7


@dataclass(slots=True)
class SmallFit:
    """What `kernels.sum_and_solve` found. It becomes a result when more than `coef` is asked."""

    intercept: bool
    weighted: bool
    planes: np.ndarray
    coef: np.ndarray
    norm: float
    rcond: float
    tolerance: float
    rows: int
    log_weight: float

    def coefficients(self) -> np.ndarray:
        return self.coef[0, 1 - self.intercept : -1] + 0.0  # a copy, without -0.0

    def cholesky(self) -> Cholesky:
        upper, pivots = self._moments(_FACTOR), self.planes[_PIVOTS, : kernels.PIVOT_ROWS]
        rank = upper.predictors + self.intercept
        return Cholesky(upper, pivots, self.intercept, rank, self.rcond, self.tolerance)

    def result(self) -> Result:
        moments, cholesky = self._moments(_GRAM), self.cholesky()
        fit = LinearPredictor(cholesky.upper.shifts[:-1], self.coef)
        solution = Solution(LeastSquares(), fit, self.norm, Inference(cholesky, cholesky.rank))
        design = ArrayDesign(moments.predictors, self.intercept, None)
        return Result(design, Options(weighted=self.weighted), moments, (solution,))

    def _moments(self, plane: int) -> Moments:
        gram = self.planes[plane : plane + 2]
        scaling = self.planes[plane + 2, : kernels.SCALING_ROWS]
        return Moments(self.coef.shape[1] - 2, 1, self.rows, self.log_weight, gram, scaling)


def small_fit(X: object, y: object, weights: object, intercept: object) -> SmallFit | None:
    """Least squares, if these are small arrays of numbers and the fit is an ordinary one."""
    if not (type(X) is np.ndarray and type(y) is np.ndarray and type(intercept) is bool):
        return None
    if X.ndim != 2 or y.ndim != 1:
        return None
    rows, columns = X.shape
    width = columns + 2
    if not (0 < columns <= _MOST_COLUMNS and width <= rows == len(y) <= _MOST_CELLS // width):
        return None
    if not (weights is None or (type(weights) is np.ndarray and weights.shape == y.shape)):
        return None
    size = kernels.padded(width)
    planes, coef = np.zeros((_PLANES, size, size)), np.empty((2, width))
    if not (X.dtype is y.dtype is _FLOAT64 and (weights is None or weights.dtype is _FLOAT64)):
        if any(each.dtype.kind not in "fiub" for each in (X, y, weights) if each is not None):
            return None
        epsilons = planes[_SCALING, kernels.EPSILON]
        epsilons[1 : width - 1], epsilons[width - 1] = epsilon_of(X), epsilon_of(y)
        if kernels.ROUNDED_INTEGERS in epsilons.tolist():
            return None
        X, y = np.asarray(X, float), np.asarray(y, float)
        weights = None if weights is None else np.asarray(weights, float)
    figures = kernels.sum_and_solve(X, y, weights, intercept, planes, coef)
    rank, rcond, tolerance, norm, noise, used, log_weight = figures
    if not used > rank == columns + intercept or tolerance < kernels.NEARLY_COLLINEAR:
        return None
    weighted = weights is not None
    fit = SmallFit(intercept, weighted, planes, coef, norm, rcond, tolerance, used, log_weight)
    if not is_resolved(rcond, norm, noise):
        given = Rows(rows, columns, (X,), y, weights)
        refined = least_squares(fit.cholesky(), lambda summarise: summarise(given), 0, [given])
        fit.coef, fit.norm = refined.linear_predictor.coef, refined.residual_norm
    return fit
