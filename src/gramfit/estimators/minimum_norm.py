"""Least squares as the singular value decomposition gives it: the slopes of least norm."""

from collections.abc import Sequence

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Rounding, Rows
from gramfit.estimators.base import Solution
from gramfit.linalg.cholesky import Cholesky, auxiliary_regressions, factorise, root
from gramfit.linalg.least_squares import least_squares
from gramfit.linalg.linear_predictor import LinearPredictor, predictor_through, residuals
from gramfit.linalg.moments import moments_of

_CANCELLED = 1e-2  # c ignores the slopes' low parts, so slopes that shrank this far are refined


def minimum_norm(solutions: Sequence[Solution]) -> list[LinearPredictor]:
    """The same fits to the same columns, with the slopes of least squares made shortest.

    For null vectors N, where XN = 0, every b + Nc has the same fit. The shortest is what is left
    of b after regressing it on N: b - N (NᵀN)⁻¹ Nᵀb.
    """
    found = {at: solution.linear_predictor for at, solution in enumerate(solutions)}
    exact = {at: each.inference.cholesky for at, each in enumerate(solutions) if each.inference}
    if exact:
        shortest = _shortest(exact[min(exact)], [found[at] for at in exact])
        found.update(zip(exact, shortest, strict=True))
    return list(found.values())


def _shortest(cholesky: Cholesky, fits: list[LinearPredictor]) -> list[LinearPredictor]:
    count = cholesky.upper.predictors + 1
    if cholesky.rank - cholesky.intercept == count - 1:
        return fits
    aliased, scales = cholesky.aliased, cholesky.upper.scales[:count]
    high, low, _ = auxiliary_regressions(cholesky, aliased)
    units = scales[:, None] / scales[aliased]
    high, low = high * units, low * units
    given = np.array([fit.coef[:, [-1, *range(1, count)]] for fit in fits])
    found = _remainders(given, high, low)
    if (abs(found[:, 0, 1:]) < _CANCELLED * abs(given[:, 0, 1:])).any():
        found = _remainders(found, high, low)
    return [predictor_through(fit.centre, *coef) for fit, coef in zip(fits, found, strict=True)]


def _remainders(given: np.ndarray, high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Each [f(centre), slopes] less the mixture of null vectors that is nearest to its slopes."""
    count, width = high.shape

    def rows(first: int, y: np.ndarray) -> Rows:
        errors = Rounding(np.arange(width), Rows(count - first, width, (low[first:],)))
        return Rows(count - first, width, (high[first:],), y, rounding=errors)

    cholesky, found = factorise(moments_of(rows(1, given[:, 0, 1:].T)), False), []
    for at, (own, own_low) in enumerate(given):
        mixture = least_squares(cholesky, None, at).linear_predictor
        found.append(kernels.dd_add(residuals(mixture, rows(0, own)), (own_low, 0.0)))
    return np.array(found)


def singular_values(cholesky: Cholesky) -> np.ndarray:
    """Those of the weighted predictors, centred if there is an intercept."""
    upper, count = cholesky.upper, cholesky.upper.predictors
    triangle = root(cholesky)[int(cholesky.intercept) :, 1:] / upper.scales[1 : count + 1]
    values = np.linalg.svd(triangle, compute_uv=False)
    return np.pad(values, (0, min(upper.rows, count) - len(values)))
