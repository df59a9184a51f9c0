"""The results of many fits, side by side, and the room in which the kernels make them."""

from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.linalg.least_squares import is_clear


class Fits(NamedTuple):
    """As `kernels.fits` describes them: each array's last axis has a place for each fit."""

    estimates: np.ndarray
    unit_errors: np.ndarray
    figures: np.ndarray
    roles: np.ndarray

    def unclear(self) -> np.ndarray:
        """The fits that the moments alone don't resolve."""
        rcond, norm, noise = (
            self.figures[kernels.FIT_RCOND],
            self.figures[kernels.FIT_RESIDUAL_NORM],
            self.figures[kernels.FIT_NOISE],
        )
        matters = noise if len(self.unit_errors) else 0.0  # the coefficients don't need the norm
        return np.flatnonzero(~is_clear(rcond, norm, matters) & ~np.isnan(noise))

    def observations(self, rows: np.ndarray, frequency: bool) -> np.ndarray:
        return self.figures[kernels.FIT_WEIGHT] if frequency else rows

    def df_resid(self, observations: np.ndarray) -> np.ndarray:
        """NaN where there are none."""
        df = observations - self.figures[kernels.FIT_RANK]
        return np.where(df > 0, df, np.nan)

    def std_errors(self, df_resid: np.ndarray) -> np.ndarray:
        errors = self.unit_errors * (self.figures[kernels.FIT_RESIDUAL_NORM] / np.sqrt(df_resid))
        errors[np.isnan(self.estimates[0])] = np.nan
        return errors


def no_fits(fits: int, predictors: int, responses: int = 1, errors: bool = True) -> Fits:
    shapes = (responses, predictors + 1), ((predictors + 1) * errors,), (kernels.FIGURE_ROWS,)
    estimates, unit_errors, figures = (np.full((*shape, fits), np.nan) for shape in shapes)
    return Fits(estimates, unit_errors, figures, np.zeros((predictors + 1, fits), np.int8))


def stacked_moments(count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """So many Gram matrices and frames, of no rows."""
    size = kernels.padded(width)
    return kernels.aligned_zeros(count, 2, size, size), kernels.aligned_zeros(
        count, kernels.SCALING_ROWS, size
    )


def moments_bytes(width: int) -> int:
    return 8 * kernels.padded(width) * (2 * kernels.padded(width) + kernels.SCALING_ROWS)


def workspace(predictors: int, responses: int) -> tuple[np.ndarray, ...]:
    """The `space` of `solve_one`."""
    grams, scalings = stacked_moments(1, 1 + predictors + responses)
    size = scalings.shape[2]
    pivots, relation = (
        kernels.aligned_zeros(kernels.PIVOT_ROWS, size),
        kernels.aligned_zeros(2, size, kernels.LANES),
    )
    return (
        grams[0],
        scalings[0],
        pivots,
        relation,
        kernels.aligned_zeros(2, predictors + 2),
        kernels.aligned_zeros(kernels.LANES),
    )


def solving_work(predictors: int) -> float:
    """What one fit costs, in the products that `row_ranges` counts."""
    return 2000 + 4 * (predictors + 2) ** 3
