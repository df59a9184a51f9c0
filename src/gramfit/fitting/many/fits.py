"""The results of many fits, side by side."""

from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.inference import definitions
from gramfit.linalg.least_squares import is_resolved


class Fits(NamedTuple):
    """Each array's last axis has a place for each fit. Column 0 is the ones."""

    estimates: np.ndarray  # by response and column; NaN where aliased
    unit_errors: np.ndarray  # the roots of the diagonal of (XᵀWX)⁻¹; no rows if not wanted
    figures: np.ndarray  # a row for each of `kernels.FIT_*`
    roles: np.ndarray  # by column, the bits `kernels.ROLE_*`

    @property
    def weight(self) -> np.ndarray:
        return self.figures[kernels.FIT_WEIGHT]

    @property
    def residual_norm(self) -> np.ndarray:
        return self.figures[kernels.FIT_RESIDUAL_NORM]

    @property
    def explained_norm(self) -> np.ndarray:
        return self.figures[kernels.FIT_EXPLAINED_NORM]

    @property
    def is_solved(self) -> np.ndarray:
        """False for a fit with no rows, or with rows that `lm` would refuse."""
        return ~np.isnan(self.figures[kernels.FIT_NOISE])

    @property
    def rcond(self) -> np.ndarray:
        return self.figures[kernels.FIT_RCOND]

    def unresolved(self) -> np.ndarray:
        """The places of the fits that their moments leave short of digits."""
        resolved = is_resolved(self.rcond, self.residual_norm, self.figures[kernels.FIT_NOISE])
        return np.flatnonzero(self.is_solved & np.logical_not(resolved))

    def observations(self, rows: np.ndarray, frequency: bool) -> np.ndarray:
        return definitions.observations(rows, self.weight, frequency)

    def df_resid(self, n: np.ndarray) -> np.ndarray:
        return definitions.df_resid(n, self.figures[kernels.FIT_RANK])

    def r_squared(self) -> np.ndarray:
        total_norm = np.hypot(self.explained_norm, self.residual_norm)
        return definitions.r_squared(self.explained_norm, total_norm)

    def std_errors(self, df_resid: np.ndarray) -> np.ndarray:
        errors = self.unit_errors * definitions.sigma(self.residual_norm, df_resid)
        errors[np.isnan(self.estimates[0])] = np.nan
        return errors


def empty_fits(count: int, predictors: int, responses: int = 1, errors: bool = True) -> Fits:
    columns = predictors + 1
    return Fits(
        estimates=np.full((responses, columns, count), np.nan),
        unit_errors=np.full((columns if errors else 0, count), np.nan),
        figures=np.full((kernels.FIGURE_ROWS, count), np.nan),
        roles=np.zeros((columns, count), np.int8),
    )


def some_of(array: np.ndarray, fits: slice | np.ndarray) -> np.ndarray:
    """Some rows of an array that has either a row for each fit or, if it isn't needed, none."""
    return array[fits] if len(array) else array


def stacked_moments(count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """So many Gram matrices and scalings, of no rows."""
    size, zeros = kernels.padded(width), kernels.aligned_zeros
    return zeros(count, 2, size, size), zeros(count, kernels.SCALING_ROWS, size)


def moments_bytes(width: int) -> int:
    size = kernels.padded(width)
    return 8 * size * (2 * size + kernels.SCALING_ROWS)


def solving_work(predictors: int) -> float:
    """What one fit costs, in the products that `row_ranges` counts."""
    return 2000 + 4 * (predictors + 2) ** 3
