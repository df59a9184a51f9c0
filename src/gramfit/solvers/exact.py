"""Least squares by the normal equation, in double-double, refined where even that runs short."""

import math
from functools import partial
from typing import Any

import numpy as np

from gramfit.errors import GramfitError
from gramfit.kernels import cholesky, dd
from gramfit.kernels.vector import LANES
from gramfit.moments import Moments, moments_of, recentred
from gramfit.rows import Rows
from gramfit.solvers.factor import Factor, factorise
from gramfit.solvers.line import Line, residuals
from gramfit.solvers.solution import Reread, Solution

_GRAM_DIGITS = 30
CLEAR_RESIDUAL = 1e-8  # residuals this far above their noise have a norm right to 14 digits
ZERO = 1e-29  # relative to its noise, a refined value below this can't be told from zero


def least_squares(factor: Factor, reread: Reread | None, target: int = 0) -> Solution:
    """Solve for one target. The rows are read again only for a fit that needs it.

    Without `reread`, such a fit has warnings about the figures that are unresolved.
    """
    line, norm, noise = _solve(factor, target)
    if factor.rank == factor.upper.rows:
        norm = noise = 0.0
    if is_clear(factor.clarity, norm, noise):
        return Solution(line, norm, factor)
    if reread is None:
        return _unrefined(line, factor, norm, noise)
    for _ in range(refinements(factor.clarity)):
        line, norm = _refine(line, factor, reread, target)
    return _without_noise(line, norm if noise else 0.0, factor, target)


def is_clear(clarity: Any, norm: Any, noise: Any) -> Any:
    """Whether one pass gave every digit of the coefficients and of the residuals' norm."""
    return (clarity >= cholesky.CLEAR) & (norm >= CLEAR_RESIDUAL * noise)


def refinements(clarity: float) -> int:
    """The further passes that a fit needs, if it isn't clear."""
    return min(3, max(1, math.ceil(20 / _digits(clarity)) - 1))


def _solve(factor: Factor, target: int) -> tuple[Line, float, float]:
    upper, count = factor.upper, factor.upper.predictors + 1
    coef, relation = np.empty((2, count + 1)), np.empty((2, upper.gram.shape[1], LANES))
    norm, noise = cholesky.solve_target(
        upper.gram, upper.frame, factor.pivots, relation, count + target, coef
    )
    if math.isnan(noise):
        raise GramfitError(
            "A coefficient is beyond the range of float64, 1e-305 to 1e308. "
            "Change the units of the response or of the predictors."
        )
    return Line(upper.frame[0, :count], coef), norm, noise


def _refine(line: Line, factor: Factor, reread: Reread, target: int) -> tuple[Line, float]:
    """Regress the exact residuals on the same columns, and add that fit to the line."""
    moments = recentred(reread(partial(_residual_moments, line, target)), line.centre)
    again = factorise(moments, factor.intercept)
    (high, norm, _), (low, _, _) = _solve(again, 0), _solve(again, 1)
    coef = dd.add(tuple(line.coef), dd.add(tuple(high.coef), tuple(low.coef)))
    return Line(line.centre, np.array(coef)), norm


def _residual_moments(line: Line, target: int, rows: Rows) -> Moments:
    assert rows.y is not None
    y = rows.y if rows.y.ndim == 1 else rows.y[:, target]
    parts = np.array(residuals(line, rows._replace(y=y)))
    if rows.weights is not None:
        parts[:, rows.weights == 0] = 0.0  # such a row may be far enough away to overflow
    return moments_of(rows._replace(y=parts.T))


def _without_noise(line: Line, norm: float, factor: Factor, target: int) -> Solution:
    """Set to zero what is only our own rounding, so that a perfect fit shows as one."""
    centre, coef = line
    upper, count = factor.upper, len(centre)
    root_weight = math.sqrt(upper.weight)
    spreads = factor.pivots[cholesky.NOISE, : upper.width] / upper.scales / root_weight
    sizes = abs(coef[0, 1:count]) * spreads[1:count]
    noise = ZERO * (sizes.sum() + spreads[count + target] + abs(coef[0, -1]))
    coef[:, 1:count][:, sizes <= noise] = 0.0
    if abs(coef[0, 0]) <= noise + ZERO * abs(coef[0, 1:count] * centre[1:]).sum():
        coef[:, 0] = 0.0
    return Solution(line, 0.0 if norm <= noise * root_weight else norm, factor)


def _unrefined(line: Line, factor: Factor, norm: float, noise: float) -> Solution:
    """Warn of what the moments alone leave unresolved, and withhold a norm that is only noise."""
    doubts = []
    if (digits := _digits(factor.clarity)) < 14:
        doubts.append(
            "The columns are so nearly dependent that the coefficients may have only "
            f"{digits:.0f} correct digits."
        )
    perfect = "The fit is so nearly perfect that sigma, the standard errors and the tests"
    if norm < cholesky.LOST * noise:
        norm = math.nan
        doubts.append(f"{perfect} are unresolved.")
    elif norm < CLEAR_RESIDUAL * noise:
        doubts.append(f"{perfect} may have only {_digits(norm / noise):.0f} correct digits.")
    advice = " Fit all the rows at once to resolve them."
    return Solution(line, norm, factor, tuple(doubt + advice for doubt in doubts))


def _digits(clarity: float) -> float:
    """The correct digits that one pass over the rows gives, or that a further one adds."""
    return _GRAM_DIGITS + 2 * math.log10(clarity)
