"""Small functions that callers run as plain Python, and that are also compiled into kernels."""

import math
from typing import Any

import numpy as np

from gramfit.kernels.constants import (
    EPSILON,
    FLOAT64_ROUNDING,
    PEAK,
    ROUNDED_INTEGERS,
    SQUARED_WEIGHTS,
)

# A double-double number (high, low). The parts are floats, NumPy arrays or, in kernels, vectors.
DD = tuple[Any, Any]

_MOST_ROUNDING = 1e-10  # of long integers, relative to their standard deviation


def two_sum(a: Any, b: Any) -> DD:
    """a + b, exactly: the rounded sum and its error (Knuth's TwoSum)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def dd_add(a: DD, b: DD) -> DD:
    """a + b, with an error near 1e-32 times the larger of them."""
    total, error = two_sum(a[0], b[0])
    error = error + (a[1] + b[1])
    high = total + error
    return high, error - (high - total)


def scale_for(peak: float) -> float:
    """A power of two that brings `peak` within 2^±100 of one. It is 1 for ordinary data."""
    if peak == 0.0 or 2.0**-100 <= peak <= 2.0**100:
        return 1.0
    return math.ldexp(1.0, -200 * int(math.floor(math.log2(peak) / 200 + 0.5)))


def centred_squares(gram: np.ndarray, j: int) -> float:
    """Column j's sum of squares about its mean, Σwz² - (Σwz)² / Σw, in float64."""
    return gram[0, j, j] - gram[0, 0, j] * (gram[0, 0, j] / gram[0, 0, 0])


def residual_share(gram: np.ndarray, scaling: np.ndarray, intercept: bool) -> float:
    """The share of independent errors' weighted squares that is left about their mean.

    It is 1 - Σw² / (Σw)²: nearly 1, unless the intercept follows one very heavy row.
    """
    share = 1.0 - intercept * scaling[SQUARED_WEIGHTS] / gram[0, 0, 0] / gram[0, 0, 0]
    return float(max(share, FLOAT64_ROUNDING))


def has_rounded_integers(gram: np.ndarray, scaling: np.ndarray, j: int) -> bool:
    """Whether column j holds integers whose spread is too small to survive their rounding."""
    if scaling[EPSILON, j] != ROUNDED_INTEGERS or scaling[PEAK, j] * ROUNDED_INTEGERS < 1.0:
        return False
    least = ROUNDED_INTEGERS * scaling[PEAK, j] / _MOST_ROUNDING
    return bool(centred_squares(gram, j) < least * least * gram[0, 0, 0])
