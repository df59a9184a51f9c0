"""Each window's size and goodness of fit, and what it predicts for its last row and the next."""

import numpy as np

from gramfit import kernels
from gramfit.fitting.many.windows.bounds import Places
from gramfit.fitting.many.windows.reading import Points
from gramfit.fitting.many.windows.sliding import Solved
from gramfit.inference import definitions

STATISTICS = "n", "r_squared", "sigma", "fit", "residual", "forecast"


def rows_to_predict(places: Places, points: Points) -> np.ndarray:
    """For each window, the points of its own row and of the next in its group; -1 for none."""
    own = np.where(points.is_point, np.cumsum(points.is_point) - 1, -1)
    asked = np.full((len(places.group_starts), 2), -1)
    asked[:, 0] = places.at_ends(own)
    np.copyto(asked[:-1, 1], asked[1:, 0], where=np.diff(places.group_starts) == 0)
    return asked


@np.errstate(invalid="ignore", over="ignore")
def write_statistics(
    columns: np.ndarray,
    solved: Solved,
    n: np.ndarray,
    points: Points,
    is_fitted: np.ndarray,
) -> None:
    """Fill in the `STATISTICS` of some windows, each with its forecast of the row that follows.

    `is_fitted` marks those whose own row is one of their rows.
    """
    fits, described = solved.fits, points.rows.described()
    counts, r_squared, sigma, fit, residual, forecast = columns
    counts[:] = np.where(fits.is_solved, n, np.nan)
    r_squared[:] = np.where(fits.is_solved, fits.r_squared(), np.nan)
    sigma[:] = definitions.sigma(fits.residual_norm, fits.df_resid(counts))

    def predict(at: np.ndarray, fitted: np.ndarray, residuals: np.ndarray) -> None:
        at = np.where(fits.is_solved, at, -1)
        kernels.predict_each(described, at, fits.estimates[0], solved.lows, fitted, residuals)
        fitted += points.offsets[at]

    predict(solved.asked[:, 0], fit, residual)
    predict(solved.asked[:, 1], forecast, np.empty(len(n)))
    residual[is_fitted & (fits.residual_norm == 0)] = 0.0  # a perfect fit shows as one
