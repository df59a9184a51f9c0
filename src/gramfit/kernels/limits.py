"""Moments that no fit may use, as their rows have lost digits on the way in."""

import numpy as np

from gramfit.kernels.centring import centred_squares
from gramfit.kernels.compiling import inline
from gramfit.kernels.frame import EPSILON, PEAK

ROUNDED_INTEGERS = 2.0**-53  # the EPSILON of integers that float64 can't hold
_MOST_ROUNDING = 1e-10  # of their standard deviation


@inline
def is_blurred(gram: np.ndarray, frame: np.ndarray, j: int) -> bool:
    """Whether column j holds integers whose spread is too small to survive their rounding."""
    if frame[EPSILON, j] != ROUNDED_INTEGERS or frame[PEAK, j] * ROUNDED_INTEGERS < 1.0:
        return False
    least = ROUNDED_INTEGERS * frame[PEAK, j] / _MOST_ROUNDING
    return bool(centred_squares(gram, j) < least * least * gram[0, 0, 0])
