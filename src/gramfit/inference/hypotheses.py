"""Linear restrictions on the coefficients, as orthonormal directions and distances along them.

Restrictions on nearly dependent columns, such as the powers of a year, are nearly parallel. QR
in float64 would lose as many digits as their condition number has. So they are first multiplied,
in double-double, by the inverse of that QR's triangle, which leaves them nearly orthonormal.
"""

import numpy as np

from gramfit.core.rows import Rows
from gramfit.estimators.constrained.inference import Restricted
from gramfit.inference.result import Result
from gramfit.linalg.cholesky import Cholesky, auxiliary_regressions, inverse_root
from gramfit.linalg.collinearity import estimable
from gramfit.linalg.linear_predictor import LinearPredictor, fitted_in_parts

_WELL_CONDITIONED = 1e3


def values_of(result: Result, multipliers: np.ndarray) -> np.ndarray:
    """Each row of `multipliers` times the coefficients, in high and low parts."""
    coef = result.solution.linear_predictor.coef[:, result.shown]
    return _product(multipliers, coef[:, :, None])[:, :, 0]


def are_estimable(result: Result, multipliers: np.ndarray) -> np.ndarray:
    """Whether the data settle each row of `multipliers` times the coefficients."""
    assert result.inference is not None
    return estimable(result.inference.cholesky, _with_ones(result, multipliers))


def in_free_coefficients(
    result: Result, root: np.ndarray, multipliers: np.ndarray
) -> tuple[Cholesky, np.ndarray, np.ndarray]:
    """The leading arguments of `coordinates` and `orthonormalised`.

    Where a fit imposed equalities, its factor is that of the coefficients that they leave free.
    """
    assert result.inference is not None
    cholesky = result.inference.cholesky
    if not isinstance(result.inference, Restricted):
        return cholesky, root, multipliers
    root, origin = inverse_root(cholesky)
    root[0] = origin
    shown = slice(1 - cholesky.intercept, None)
    return cholesky, root[shown], _with_ones(result, multipliers)[:, shown]


def _with_ones(result: Result, multipliers: np.ndarray) -> np.ndarray:
    """The multipliers of each of the factor's columns."""
    with_ones = np.zeros((len(multipliers), result.moments.predictors + 1))
    with_ones[:, result.shown] = multipliers
    inference = result.inference
    return inference.of_free(with_ones) if isinstance(inference, Restricted) else with_ones


def coordinates(
    cholesky: Cholesky, root: np.ndarray, multipliers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row of `multipliers` in the orthonormal columns, times 2 to its entry in `exponents`."""
    multipliers, exponents = _scaled(cholesky, multipliers)
    z, sizes = multipliers @ root, abs(multipliers) @ np.linalg.norm(root, axis=1)
    cancelling = np.linalg.norm(z, axis=1) * _WELL_CONDITIONED < sizes
    if cancelling.any():
        spans = _product(multipliers[cancelling], _exact_root(cholesky))
        z[cancelling] = spans[0] * np.sqrt(cholesky.inverse_pivots[cholesky.kept])
    return z, exponents


def orthonormalised(
    cholesky: Cholesky, root: np.ndarray, multipliers: np.ndarray, gaps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Directions, as columns, and how far the fit is from the restrictions along each.

    `multipliers` has a row for each restriction and a column for each coefficient, as `root`,
    that of `Covariance`, has a row. `gaps` are the restrictions' values, in high and low parts.
    """
    if not len(multipliers):
        return np.zeros((cholesky.rank, 0)), np.zeros(0)
    multipliers, exponents = _scaled(cholesky, multipliers)
    gaps = np.ldexp(gaps, exponents)
    used = multipliers.any(axis=0)
    directions, triangle = np.linalg.qr((multipliers[:, used] @ root[used]).T)
    sizes = abs(multipliers[:, used]) @ np.linalg.norm(root[used], axis=1)
    if np.linalg.svd(triangle / sizes, compute_uv=False)[-1] * _WELL_CONDITIONED > 1:
        return directions, np.linalg.solve(triangle.T, gaps[0])
    spans = _product(multipliers, _exact_root(cholesky))
    lengths = np.sqrt(cholesky.inverse_pivots[cholesky.kept])
    both = np.concatenate([spans, gaps[:, :, None]], axis=2)
    for _ in range(2):  # each round takes up to 16 digits off the condition number
        _, triangle = np.linalg.qr((both[0, :, :-1] * lengths).T)
        both = _product(np.linalg.inv(triangle).T, both)
    directions, triangle = np.linalg.qr((both[0, :, :-1] * lengths).T)
    return directions, np.linalg.solve(triangle.T, both[0, :, -1])


def _scaled(cholesky: Cholesky, multipliers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The multipliers of the scaled columns, each row brought near 1; and the exponents of that."""
    shown = slice(1 - cholesky.intercept, cholesky.upper.predictors + 1)
    multipliers = multipliers * cholesky.upper.scales[shown]
    exponents = -np.frexp(abs(multipliers).max(axis=1, initial=0.0))[1]
    return np.ldexp(multipliers, exponents[:, None]), exponents


def _exact_root(cholesky: Cholesky) -> np.ndarray:
    """R⁻¹ for unshifted columns, in high and low parts, before its columns get their lengths."""
    high, low, _ = auxiliary_regressions(cholesky, np.flatnonzero(cholesky.kept))
    root, count = np.array([high, low]), len(high)
    origin = np.append(1.0, -(cholesky.upper.shifts * cholesky.upper.scales)[1:count])
    root[:, :1] = _product(origin[None], root)
    return root[:, 1 - cholesky.intercept :]


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, where `right` and the product have high and low parts."""
    rows, centre = Rows(len(left), left.shape[1], (left,)), np.zeros(left.shape[1] + 1)
    coefs = np.zeros((right.shape[2], 2, left.shape[1] + 2))  # with no constant
    coefs[:, :, 1:-1] = right.transpose(2, 0, 1)
    return np.stack(
        [fitted_in_parts(LinearPredictor(centre, coef), rows) for coef in coefs], axis=2
    )
