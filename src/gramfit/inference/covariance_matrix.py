"""The coefficients' covariance matrix, and their standard errors."""

from typing import NamedTuple

import numpy as np

from gramfit.estimators.constrained.inference import Restricted
from gramfit.inference import existence, goodness
from gramfit.inference.hypotheses import coordinates, in_free_coefficients
from gramfit.inference.result import Result
from gramfit.linalg.cholesky import inverse_root


class Covariance(NamedTuple):
    """units · root · meat · rootᵀ · units, kept apart so that no product overflows."""

    units: np.ndarray  # NaN for a coefficient that has no variance
    root: np.ndarray  # a row for each coefficient, a column for each orthonormal column
    meat: np.ndarray | None  # None for the identity: classical errors

    def matrix(self) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.units[:, None] * (self._with_meat() @ self.root.T) * self.units

    def std_errors(self) -> np.ndarray:
        variances = np.einsum("ij,ij->i", self._with_meat(), self.root)
        return self.units * np.sqrt(np.maximum(variances, 0.0))

    def _with_meat(self) -> np.ndarray:
        return self.root if self.meat is None else self.root @ self.meat


def covariance(result: Result) -> Covariance:
    """sigma² (XᵀWX)⁻¹, or the sandwich."""
    if result.inference is None:
        count = len(result.names)
        return Covariance(np.full(count, np.nan), np.zeros((count, 0)), None)
    cholesky, shown, sandwich = result.inference.cholesky, result.shown, result.sandwich
    root, origin = inverse_root(cholesky)
    root[0] = origin  # the intercept's row, for columns that aren't shifted
    sigma = np.nan if sandwich and sandwich.undefined else goodness.sigma(result)
    units = np.where(cholesky.kept, sigma * cholesky.upper.scales[: len(root)], np.nan)
    root, units = root[shown], units[shown]
    if isinstance(result.inference, Restricted):  # each coefficient is a sum of free ones
        root, exponents = coordinates(*in_free_coefficients(result, root, np.eye(len(root))))
        units = np.where(root.any(axis=1), np.ldexp(sigma, -exponents), np.nan)
    if sandwich:
        units[existence.undefined(result, existence.forms_of(root))] = np.nan
    return Covariance(units, root, sandwich.meat if sandwich else None)
