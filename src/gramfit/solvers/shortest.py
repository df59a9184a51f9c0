"""Least squares as the singular value decomposition gives it: the slopes of least norm."""

from collections.abc import Sequence

import numpy as np

from gramfit.kernels import dd
from gramfit.moments import moments_of
from gramfit.rows import Rows
from gramfit.solvers.exact import least_squares
from gramfit.solvers.factor import Factor, factorise, relations, root
from gramfit.solvers.line import Line, line_through, residuals

_CANCELLED = 1e-2  # the mixture is found from high parts, so what shrank this far needs it again


def shortest(factor: Factor, lines: Sequence[Line]) -> list[Line]:
    """Lines with the same fit, whose slopes are shared out among the dependent columns.

    Adding a relation among the columns leaves the fit alone. So the shortest slopes are what is
    left after regressing any others on the relations.
    """
    count = factor.upper.predictors + 1
    if factor.rank - factor.intercept == count - 1:
        return list(lines)
    aliased, scales = factor.aliased, factor.upper.scales[:count]
    high, low, _ = relations(factor, aliased)
    units = scales[:, None] / scales[aliased]
    high, low = high * units, low * units
    given = np.array([line.coef[:, [-1, *range(1, count)]] for line in lines])
    found = _remainders(given, high, low)
    if (abs(found[:, 0, 1:]) < _CANCELLED * abs(given[:, 0, 1:])).any():
        found = _remainders(found, high, low)
    return [line_through(line.centre, *coef) for line, coef in zip(lines, found, strict=True)]


def _remainders(given: np.ndarray, high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Each [f(centre), slopes] less the mixture of relations that is nearest to its slopes."""
    count, width = high.shape
    moments = moments_of(Rows(count - 1, width, (high[1:],), given[:, 0, 1:].T))
    factor, found = factorise(moments, False), []
    for at, (own, own_low) in enumerate(given):
        mixture = least_squares(factor, None, at).line
        left = residuals(mixture, Rows(count, width, (high,), own))
        found.append(dd.add(left, (own_low - low @ mixture.coef[0, 1:-1], 0.0)))
    return np.array(found)


def singular_values(factor: Factor) -> np.ndarray:
    """Those of the weighted predictors, centred if there is an intercept."""
    upper, count = factor.upper, factor.upper.predictors
    triangle = root(factor)[int(factor.intercept) :, 1:] / upper.scales[1 : count + 1]
    values = np.linalg.svd(triangle, compute_uv=False)
    return np.pad(values, (0, min(upper.rows, count) - len(values)))
