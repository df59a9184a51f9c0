"""Least squares by the normal equation, in double-double, refined where even that runs short."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.rows import Rows
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.linalg.linear_predictor import LinearPredictor, residuals
from gramfit.linalg.moments import Moments, moments_of, recentred

_GRAM_DIGITS = 30
CLEAR_RESIDUAL = 1e-8  # residuals this far above their noise have a norm right to 14 digits
ZERO = 1e-29  # relative to its noise, a refined value below this can't be told from zero
NEARLY_PERFECT = "The fit is so nearly perfect that sigma, the standard errors and the tests"

# Reads all the rows again, and merges the moments that the given function makes of each batch.
Reread = Callable[[Callable[[Rows], Moments]], Moments]


class LeastSquaresFit(NamedTuple):
    linear_predictor: LinearPredictor
    residual_norm: float  # NaN if it is too small to resolve
    warnings: tuple[str, ...] = ()


def least_squares(cholesky: Cholesky, reread: Reread | None, response: int = 0) -> LeastSquaresFit:
    """Solve for one target. The rows are read again only for a fit that needs it.

    Without `reread`, such a fit has warnings about the figures that are unresolved.
    """
    linear_predictor, norm, noise = _solve(cholesky, response)
    if cholesky.rank == cholesky.upper.rows:
        norm = noise = 0.0
    if is_clear(cholesky.rcond, norm, noise):
        return LeastSquaresFit(linear_predictor, norm)
    if reread is None:
        return _unrefined(linear_predictor, cholesky, norm, noise)
    for _ in range(refinements(cholesky.rcond)):
        linear_predictor, norm = _refine(linear_predictor, cholesky, reread, response)
    return _without_noise(linear_predictor, norm if noise else 0.0, cholesky, response)


def is_clear(rcond: Any, norm: Any, noise: Any) -> Any:
    """Whether one pass gave every digit of the coefficients and of the residuals' norm."""
    return (rcond >= kernels.ONE_PASS_RCOND) & (norm >= CLEAR_RESIDUAL * noise)


def refinements(rcond: float) -> int:
    """The further passes that a fit needs, if it isn't clear."""
    return min(3, max(1, math.ceil(20 / _digits(rcond)) - 1))


def _solve(cholesky: Cholesky, response: int) -> tuple[LinearPredictor, float, float]:
    upper, count = cholesky.upper, cholesky.upper.predictors + 1
    coef, relation = np.empty((2, count + 1)), np.empty((2, upper.gram.shape[1], kernels.LANES))
    norm, noise = kernels.solve_response(
        upper.gram, upper.scaling, cholesky.pivots, relation, count + response, coef
    )
    if math.isnan(noise):
        raise GramfitError(
            "A coefficient is beyond the range of float64, 1e-305 to 1e308. "
            "Change the units of the response or of the predictors."
        )
    return LinearPredictor(upper.scaling[0, :count], coef), norm, noise


def _refine(
    linear_predictor: LinearPredictor, cholesky: Cholesky, reread: Reread, response: int
) -> tuple[LinearPredictor, float]:
    """Regress the exact residuals on the same columns, and add that fit to the line."""
    moments = recentred(
        reread(partial(_residual_moments, linear_predictor, response)), linear_predictor.centre
    )
    again = factorise(moments, cholesky.intercept)
    (high, norm, _), (low, _, _) = _solve(again, 0), _solve(again, 1)
    coef = kernels.dd_add(
        tuple(linear_predictor.coef), kernels.dd_add(tuple(high.coef), tuple(low.coef))
    )
    return LinearPredictor(linear_predictor.centre, np.array(coef)), norm


def _residual_moments(linear_predictor: LinearPredictor, response: int, rows: Rows) -> Moments:
    assert rows.y is not None
    y = rows.y if rows.y.ndim == 1 else rows.y[:, response]
    parts = np.array(residuals(linear_predictor, rows._replace(y=y)))
    if rows.weights is not None:
        parts[:, rows.weights == 0] = 0.0  # such a row may be far enough away to overflow
    return moments_of(rows._replace(y=parts.T))


def _without_noise(
    linear_predictor: LinearPredictor, norm: float, cholesky: Cholesky, response: int
) -> LeastSquaresFit:
    """Set to zero what is only our own rounding, so that a perfect fit shows as one."""
    centre, coef = linear_predictor
    upper, count = cholesky.upper, len(centre)
    root_weight = math.sqrt(upper.weight)
    spreads = cholesky.pivots[kernels.COLUMN_NOISE, : upper.width] / upper.scales / root_weight
    sizes = abs(coef[0, 1:count]) * spreads[1:count]
    noise = ZERO * (sizes.sum() + spreads[count + response] + abs(coef[0, -1]))
    coef[:, 1:count][:, sizes <= noise] = 0.0
    if abs(coef[0, 0]) <= noise + ZERO * abs(coef[0, 1:count] * centre[1:]).sum():
        coef[:, 0] = 0.0
    return LeastSquaresFit(linear_predictor, 0.0 if norm <= noise * root_weight else norm)


def _unrefined(
    linear_predictor: LinearPredictor, cholesky: Cholesky, norm: float, noise: float
) -> LeastSquaresFit:
    """Warn of what the moments alone leave unresolved, and withhold a norm that is only noise."""
    doubts = []
    if (digits := _digits(cholesky.rcond)) < 14:
        doubts.append(
            "The columns are so nearly dependent that the coefficients may have only "
            f"{digits:.0f} correct digits."
        )
    if norm < kernels.SINGULAR_RCOND * noise:
        norm = math.nan
        doubts.append(f"{NEARLY_PERFECT} are unresolved.")
    elif norm < CLEAR_RESIDUAL * noise:
        doubts.append(f"{NEARLY_PERFECT} may have only {_digits(norm / noise):.0f} correct digits.")
    advice = " Fit all the rows at once to resolve them."
    return LeastSquaresFit(linear_predictor, norm, tuple(doubt + advice for doubt in doubts))


def _digits(rcond: float) -> float:
    """The correct digits that one pass over the rows gives, or that a further one adds."""
    return _GRAM_DIGITS + 2 * math.log10(rcond)
