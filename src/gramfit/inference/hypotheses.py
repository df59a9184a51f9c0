"""Linear restrictions on the coefficients, as orthonormal directions and distances along them.

Restrictions on nearly dependent columns, such as the powers of a year, are nearly parallel. QR
in float64 would lose as many digits as their condition number has. So they are first multiplied,
in double-double, by the inverse of that QR's triangle, which leaves them nearly orthonormal.
"""

import numpy as np

from gramfit.core.rows import Rows
from gramfit.linalg.cholesky import Cholesky, auxiliary_regressions
from gramfit.linalg.linear_predictor import fitted_in_parts, predictor_through

_WELL_CONDITIONED = 1e3


def orthonormalised(
    cholesky: Cholesky, root: np.ndarray, multipliers: np.ndarray, gaps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Directions, as columns, and how far the fit is from the restrictions along each.

    `multipliers` has a row for each restriction and a column for each coefficient, as `root`,
    that of `Covariance`, has a row. `gaps` are the restrictions' values, in high and low parts.
    """
    if not len(multipliers):
        return np.zeros((cholesky.rank, 0)), np.zeros(0)
    shown = slice(1 - cholesky.intercept, cholesky.upper.predictors + 1)
    multipliers = multipliers * cholesky.upper.scales[shown]
    exponents = -np.frexp(abs(multipliers).max(axis=1))[1]
    multipliers, gaps = np.ldexp(multipliers, exponents[:, None]), np.ldexp(gaps, exponents)
    used = multipliers.any(axis=0)
    directions, triangle = np.linalg.qr((multipliers[:, used] @ root[used]).T)
    sizes = abs(multipliers[:, used]) @ np.linalg.norm(root[used], axis=1)
    if np.linalg.svd(triangle / sizes, compute_uv=False)[-1] * _WELL_CONDITIONED > 1:
        return directions, np.linalg.solve(triangle.T, gaps[0])
    spans = _product(multipliers, _exact_root(cholesky)[:, shown])
    lengths = np.sqrt(cholesky.inverse_pivots[cholesky.kept])
    both = np.concatenate([spans, gaps[:, :, None]], axis=2)
    for _ in range(2):  # each round takes up to 16 digits off the condition number
        _, triangle = np.linalg.qr((both[0, :, :-1] * lengths).T)
        both = _product(np.linalg.inv(triangle).T, both)
    directions, triangle = np.linalg.qr((both[0, :, :-1] * lengths).T)
    return directions, np.linalg.solve(triangle.T, both[0, :, -1])


def _exact_root(cholesky: Cholesky) -> np.ndarray:
    """R⁻¹ for unshifted columns, in high and low parts, before its columns get their lengths."""
    high, low, _ = auxiliary_regressions(cholesky, np.flatnonzero(cholesky.kept))
    root, count = np.array([high, low]), len(high)
    origin = np.append(1.0, -(cholesky.upper.shifts * cholesky.upper.scales)[1:count])
    root[:, :1] = _product(origin[None], root)
    return root


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, where `right` and the product have high and low parts."""
    rows, centre = Rows(len(left), left.shape[1], (left,)), np.zeros(left.shape[1] + 1)
    linear_predictors = (
        predictor_through(centre, *np.insert(column.T, 0, 0.0, axis=1)) for column in right.T
    )
    return np.stack(
        [fitted_in_parts(linear_predictor, rows) for linear_predictor in linear_predictors], axis=2
    )
