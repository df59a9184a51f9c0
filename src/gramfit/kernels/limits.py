"""Moments that no fit may use, as their rows have lost digits on the way in."""

import numpy as np

from gramfit.kernels.centring import centred_squares
from gramfit.kernels.compiling import inline
from gramfit.kernels.scaling import EPSILON, PEAK

ROUNDED_INTEGERS = 2.0**-53  # the EPSILON of integers that float64 can't hold
_MOST_ROUNDING = 1e-10  # of their standard deviation


@inline
def is_blurred(gram: np.ndarray, scaling: np.ndarray, j: int) -> bool:
    """Whether column j holds integers whose spread is too small to survive their rounding."""
    if scaling[EPSILON, j] != ROUNDED_INTEGERS or scaling[PEAK, j] * ROUNDED_INTEGERS < 1.0:
        return False
    least = ROUNDED_INTEGERS * scaling[PEAK, j] / _MOST_ROUNDING
    return bool(centred_squares(gram, j) < least * least * gram[0, 0, 0])
