"""What a fit from quick moments loses, when it moves and the rows can't be read again.

Refinement made those moments exact for one fit. For another, at a distance d = ‖X(b - b₀)‖ on their
rows, coefficient j errs by up to precision · d · √(G⁻¹)ⱼⱼ. That error is spread over all the
columns, so each is expected to have 1 / √columns of it.

The *drift* is d over the response's norm. It adds up as the fit moves again, and merges by the
maximum.
"""

import math

import numpy as np

from gramfit import kernels
from gramfit.core.errors import listing
from gramfit.core.rows import Rows
from gramfit.estimators.base import Solution
from gramfit.inference.result import Result
from gramfit.linalg.cholesky import factorise, unit_errors
from gramfit.linalg.linear_predictor import LinearPredictor, fitted_in_parts
from gramfit.linalg.moments import Moments

_PROMISED_ERROR = 1e-14


def with_drift(result: Result, earlier: Result) -> Result:
    """With a warning for the coefficients that may have lost digits since the `earlier` result.

    That must have the same columns. Only its moments and its residuals' norms are used.
    """
    moments, inference = result.moments, result.solutions[0].inference
    if not moments.precision:
        return result
    cholesky = inference.cholesky if inference else factorise(moments, result.design.intercept)
    responses = slice(moments.predictors + 1, moments.width)
    norms = cholesky.pivots[kernels.COLUMN_NOISE, responses] / moments.scales[responses]
    moves = [
        _distance(earlier.moments, at, old.residual_norm, new.linear_predictor)
        for at, (old, new) in enumerate(zip(earlier.solutions, result.solutions, strict=True))
    ]
    drift = moments.drift + float(max(moves / norms))
    errors = moments.precision / math.sqrt(moments.width) * drift * unit_errors(cholesky)
    solutions = tuple(
        each._replace(warnings=each.warnings + _doubts(result, each, errors * norm))
        for each, norm in zip(result.solutions, norms, strict=True)
    )
    return result._replace(moments=moments._replace(drift=drift), solutions=solutions)


def _distance(moments: Moments, response: int, least_norm: float, fit: LinearPredictor) -> float:
    """d, on the rows of these moments: d² is what `fit` adds to their least sum of squares."""
    count, shifts = moments.predictors + 1, moments.shifts
    high, low = fitted_in_parts(fit, Rows(1, count - 1, (shifts[None, 1:count],)))
    # The residuals are -Zv, for Z the shifted and scaled columns.
    v = np.zeros(moments.width)
    v[:count], v[count + response] = fit.coef[0, :-1], -1.0
    v[0] = high[0] - shifts[count + response] + low[0]
    scale = moments.scales[count + response]
    v *= scale / moments.scales
    upper = np.triu(moments.gram[0, : len(v), : len(v)])
    squares = 2 * np.einsum("i,ij,j", v, upper, v) - (upper.diagonal() * v * v).sum()
    least_squares = np.nan_to_num(least_norm * scale) ** 2
    return float(math.sqrt(max(squares - least_squares, 0.0)) / scale)


def _doubts(result: Result, solution: Solution, errors: np.ndarray) -> tuple[str, ...]:
    sizes, errors = abs(solution.linear_predictor.coef[0, result.shown]), errors[result.shown]
    short = np.flatnonzero(errors > _PROMISED_ERROR * sizes)
    if not len(short):
        return ()
    digits = -math.log10(max(errors[short] / np.maximum(sizes, errors)[short]))
    return (
        f"Coefficients that are small beside the change in the fit may have only {int(digits)} "
        f"correct digits: {listing([result.names[j] for j in short])}. The earlier rows were "
        "summed in float64, and can't be read again. Fit all the rows at once for every digit.",
    )
