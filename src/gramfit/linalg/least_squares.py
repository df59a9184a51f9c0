"""Least squares by the normal equations XᵀWX b = XᵀWy, with iterative refinement.

The Gram matrix has about 30 digits, so one pass over the rows gives b to 30 + 2 log₁₀(rcond), and
gives RSS, which is a difference of its entries, to 30 + 2 log₁₀(‖r‖ / noise). Here `noise` is the
size of the terms that cancel in the residuals. Where either is too few, each further pass takes

    r = y - Xb, in double-double;    XᵀWX d = XᵀWr;    b ← b + d,

and gains as many digits again. RSS is then that of r on X, in which little cancels.

`is_resolved`, `refinement_passes` and `rounding_zeros` are the rules for one fit and for many.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.rows import Rows
from gramfit.linalg.cholesky import Cholesky, factorise, unit_errors
from gramfit.linalg.correction import (
    WORST_PRECISION,
    Correction,
    are_plain,
    corrected,
    precision_bound,
    with_response,
)
from gramfit.linalg.linear_predictor import LinearPredictor, residuals
from gramfit.linalg.moments import Moments, moments_of, recentred

_GRAM_DIGITS = 30
_WANTED_DIGITS = 20  # of a refined coefficient
_MOST_PASSES = 3
_ONE_PASS_RESIDUAL = 1e-8  # residuals this far above their noise have a norm right to 14 digits
_ROUNDING = 1e-29  # relative to the terms that made it, a refined value below this may be zero
_FLOAT64_ROUNDING = 2.0**-53

OUT_OF_RANGE = (
    "A coefficient is beyond the range of float64, 1e-305 to 1e308. "
    "Change the units of the response or of the predictors."
)
NEARLY_PERFECT = "The fit is so nearly perfect that sigma, the standard errors and the tests"

# Reads all the rows again, and merges the moments that the given function makes of each batch.
Reread = Callable[[Callable[[Rows], Moments]], Moments]

Value = TypeVar("Value", float, np.ndarray)


class LeastSquaresFit(NamedTuple):
    linear_predictor: LinearPredictor
    residual_norm: float  # NaN if it is too small to resolve
    warnings: tuple[str, ...] = ()


def least_squares(
    cholesky: Cholesky, reread: Reread | None, response: int = 0, batches: Sequence[Rows] = ()
) -> LeastSquaresFit:
    """Solve for one response. The rows are read again only for a fit that needs it.

    Without `reread`, such a fit has warnings about the figures that are unresolved. All the
    `batches`, if they are at hand, can make the second reading quicker.
    """
    linear_predictor, norm, noise = solve(cholesky, response)
    if cholesky.rank == cholesky.upper.rows:
        norm = noise = 0.0
    if is_resolved(cholesky.rcond, norm, noise):
        return LeastSquaresFit(linear_predictor, norm)
    if reread is None:
        return _unrefined(linear_predictor, cholesky, norm, noise)
    correction = _corrected_if_plain(batches, response, linear_predictor, cholesky)
    if correction is not None:
        linear_predictor, norm = correction.linear_predictor, math.sqrt(correction.rss)
    else:
        for _ in range(refinement_passes(cholesky.rcond)):
            linear_predictor, norm = _refine(linear_predictor, cholesky, reread, response)
    return without_rounding(linear_predictor, norm if noise else 0.0, cholesky, response)


def is_resolved(rcond: Value, norm: Value, noise: Value | float) -> bool | np.ndarray:
    """Whether one pass gave every digit of the coefficients and of the residuals' norm."""
    return (rcond >= kernels.ONE_PASS_RCOND) & (norm >= _ONE_PASS_RESIDUAL * noise)


def refinement_passes(rcond: float) -> int:
    """The further passes that an unresolved fit needs."""
    return min(_MOST_PASSES, max(1, math.ceil(_WANTED_DIGITS / _digits(rcond)) - 1))


def rounding_zeros(
    coef: np.ndarray,
    rms: Value,
    centre: np.ndarray,
    spreads: np.ndarray,
    response_size: Value,
    peaks: np.ndarray,
    inflation: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Which refined coefficients are only our own rounding, and whether the residuals are.

    With sⱼ the root mean square of column j about its centre cⱼ, a residual errs by up to
    e = 1e-29 (Σ |bⱼ| sⱼ + response_size). The residuals are zero if their `rms` ≤ e. A slope errs
    by e / sⱼ, times the `inflation` that collinearity gives its standard error, and is zero if it
    is no larger. The intercept, f(c) - Σ bⱼ cⱼ, is allowed the error of each term too.

    Rows of very little weight hardly count in sⱼ, and yet may settle a slope. So no coefficient is
    zero whose term, at the column's peak, would show in a fitted value in float64.

    Arrays count the ones as column 0, and may have a last axis with a place for each fit.
    """
    terms = abs(coef[1:]) * spreads[1:]
    size = terms.sum(axis=0) + response_size
    error = _ROUNDING * size
    slopes = terms <= error * inflation
    slopes &= abs(coef[1:]) * peaks[1:] <= _FLOAT64_ROUNDING * size
    to_origin = abs(coef[1:] * centre[1:]) * np.where(slopes, 1.0, _ROUNDING * inflation)
    intercept = abs(coef[:1]) <= error + to_origin.sum(axis=0)
    return np.concatenate([intercept, slopes]), rms <= error


def solve(cholesky: Cholesky, response: int) -> tuple[LinearPredictor, float, float]:
    """The fit by back substitution, the norm of its residuals, and their noise."""
    upper, count = cholesky.upper, cholesky.upper.predictors + 1
    coef, multipliers = np.empty((2, count + 1)), np.empty((2, upper.gram.shape[1], kernels.LANES))
    norm, noise = kernels.solve_response(
        upper.gram, upper.scaling, cholesky.pivots, multipliers, count + response, coef
    )
    if math.isnan(noise):
        raise GramfitError(OUT_OF_RANGE)
    return LinearPredictor(upper.scaling[0, :count], coef), norm, noise


def _corrected_if_plain(
    batches: Sequence[Rows], response: int, linear_predictor: LinearPredictor, cholesky: Cholesky
) -> Correction | None:
    """The quicker step, for well-conditioned dense columns with neither shifts nor scales."""
    upper = cholesky.upper
    if not (batches and are_plain(batches)) or upper.shifts.any() or (upper.scales != 1).any():
        return None
    if not (cholesky.rank and precision_bound(cholesky) <= WORST_PRECISION):
        return None
    return corrected(batches, response, linear_predictor, cholesky, upper.shifts)


def _refine(
    linear_predictor: LinearPredictor, cholesky: Cholesky, reread: Reread, response: int
) -> tuple[LinearPredictor, float]:
    """One pass of refinement. The two parts of the residuals are two responses."""
    moments = recentred(
        reread(partial(residual_moments, linear_predictor, response)), linear_predictor.centre
    )
    again = factorise(moments, cholesky.intercept)
    (high, norm, _), (low, _, _) = solve(again, 0), solve(again, 1)
    coef = kernels.dd_add(
        tuple(linear_predictor.coef), kernels.dd_add(tuple(high.coef), tuple(low.coef))
    )
    return LinearPredictor(linear_predictor.centre, np.array(coef)), norm


def residual_moments(linear_predictor: LinearPredictor, response: int, rows: Rows) -> Moments:
    parts = np.array(residuals(linear_predictor, with_response(rows, response)))
    if rows.weights is not None:
        parts[:, rows.weights == 0] = 0.0  # such a row may be far enough away to overflow
    return moments_of(rows._replace(y=parts.T))


def without_rounding(
    linear_predictor: LinearPredictor, norm: float, cholesky: Cholesky, response: int
) -> LeastSquaresFit:
    """Set to zero what is only our own rounding, so that a perfect fit shows as one."""
    centre, coef = linear_predictor
    upper, count = cholesky.upper, len(centre)
    root_weight = math.sqrt(upper.weight)
    spreads = cholesky.pivots[kernels.COLUMN_NOISE, : upper.width] / upper.scales / root_weight
    size = spreads[count + response] + abs(coef[0, -1])  # about the centre, and at it
    peaks = upper.scaling[kernels.PEAK, :count]
    figures = coef[0, :count], norm / root_weight, centre, spreads[:count], size, peaks
    zeros, perfect = rounding_zeros(*figures)
    if perfect:  # only then is the inflation worth an inverse
        inflation = unit_errors(cholesky) * spreads[:count] * root_weight
        zeros |= rounding_zeros(*figures, inflation[1:])[0]
    coef[:, :count][:, zeros] = 0.0
    return LeastSquaresFit(linear_predictor, 0.0 if perfect else norm)


def _unrefined(
    linear_predictor: LinearPredictor, cholesky: Cholesky, norm: float, noise: float
) -> LeastSquaresFit:
    """Warn of what the moments alone leave unresolved, and withhold a norm that is only noise."""
    doubts = []
    digits = _digits(cholesky.rcond)
    if digits < 14:
        doubts.append(
            "The columns are so nearly dependent that the coefficients may have only "
            f"{digits:.0f} correct digits."
        )
    if norm < kernels.SINGULAR_RCOND * noise:
        norm = math.nan
        doubts.append(f"{NEARLY_PERFECT} are unresolved.")
    elif norm < _ONE_PASS_RESIDUAL * noise:
        doubts.append(f"{NEARLY_PERFECT} may have only {_digits(norm / noise):.0f} correct digits.")
    advice = " Fit all the rows at once to resolve them."
    return LeastSquaresFit(linear_predictor, norm, tuple(doubt + advice for doubt in doubts))


def _digits(rcond: float) -> float:
    """The correct digits that one pass over the rows gives, or that a further one adds."""
    return _GRAM_DIGITS + 2 * math.log10(rcond)
