"""What each solver returns, and the exact residuals by which they all correct themselves."""

from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.estimators.wide.centred import Centred
from gramfit.estimators.wide.sample import Sample

SETTLED = 1e-13  # the error that refinement may leave in the slopes, relative to their norm


class Slopes(NamedTuple):
    coef: np.ndarray  # in the data's units; high and low parts
    residuals: tuple[np.ndarray, np.ndarray]  # y - Xb, likewise
    converged: bool
    linear_systems: int


def centred_residuals(A: Centred, residuals: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """y - Xb as the solvers see it: centred, weighted, and only then rounded."""
    high, low = residuals
    return A.target((high - A.mean(high)) + low)


def exact_products(sample: Sample, A: Centred, weighted: np.ndarray) -> np.ndarray:
    """Aᵀv from √W v and the data as it was given, with one rounding."""
    high, low = sample.column_products(weighted)
    return np.asarray((high + (low - A.means * kernels.compensated_sum(weighted))) * A.scales)
