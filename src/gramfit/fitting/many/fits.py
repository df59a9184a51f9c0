"""The results of many fits, side by side, and the room in which the kernels make them."""

from typing import NamedTuple

import numpy as np

from gramfit.kernels import elimination
from gramfit.kernels.fits import FIGURES, NOISE, NORM, RANK, RCOND, WEIGHT
from gramfit.kernels.layout import aligned_zeros
from gramfit.kernels.scaling import SCALING_ROWS, padded
from gramfit.kernels.vector import LANES
from gramfit.linalg.least_squares import is_clear


class Fits(NamedTuple):
    """As `kernels.fits` describes them: each array's last axis has a place for each fit."""

    estimates: np.ndarray
    unit_errors: np.ndarray
    figures: np.ndarray
    roles: np.ndarray

    def unclear(self) -> np.ndarray:
        """The fits that the moments alone don't resolve."""
        rcond, norm, noise = self.figures[RCOND], self.figures[NORM], self.figures[NOISE]
        matters = noise if len(self.unit_errors) else 0.0  # the coefficients don't need the norm
        return np.flatnonzero(~is_clear(rcond, norm, matters) & ~np.isnan(noise))

    def observations(self, rows: np.ndarray, frequency: bool) -> np.ndarray:
        return self.figures[WEIGHT] if frequency else rows

    def df_resid(self, observations: np.ndarray) -> np.ndarray:
        """NaN where there are none."""
        df = observations - self.figures[RANK]
        return np.where(df > 0, df, np.nan)

    def std_errors(self, df_resid: np.ndarray) -> np.ndarray:
        errors = self.unit_errors * (self.figures[NORM] / np.sqrt(df_resid))
        errors[np.isnan(self.estimates[0])] = np.nan
        return errors


def no_fits(fits: int, predictors: int, responses: int = 1, errors: bool = True) -> Fits:
    shapes = (responses, predictors + 1), ((predictors + 1) * errors,), (FIGURES,)
    estimates, unit_errors, figures = (np.full((*shape, fits), np.nan) for shape in shapes)
    return Fits(estimates, unit_errors, figures, np.zeros((predictors + 1, fits), np.int8))


def stacked_moments(count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """So many Gram matrices and frames, of no rows."""
    size = padded(width)
    return aligned_zeros(count, 2, size, size), aligned_zeros(count, SCALING_ROWS, size)


def moments_bytes(width: int) -> int:
    return 8 * padded(width) * (2 * padded(width) + SCALING_ROWS)


def workspace(predictors: int, responses: int) -> tuple[np.ndarray, ...]:
    """The `space` of `solve_one`."""
    grams, scalings = stacked_moments(1, 1 + predictors + responses)
    size = scalings.shape[2]
    pivots, relation = aligned_zeros(elimination.PIVOT_ROWS, size), aligned_zeros(2, size, LANES)
    return (
        grams[0],
        scalings[0],
        pivots,
        relation,
        aligned_zeros(2, predictors + 2),
        aligned_zeros(LANES),
    )


def solving_work(predictors: int) -> float:
    """What one fit costs, in the products that `row_ranges` counts."""
    return 2000 + 4 * (predictors + 2) ** 3
