"""Rows predicted by many fits, and whether a fit that lacks full rank can predict them."""

import math

import numpy as np

from gramfit.kernels.arithmetic import residual_share, scale_for
from gramfit.kernels.constants import COLUMN_NOISE, INPUT_ROUNDING, INVERSE_PIVOT, PEAK, SHIFT
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import kernel, subroutine
from gramfit.kernels.source.elimination import back_substitute, eliminate
from gramfit.kernels.source.fits import Space
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Ints1D, Out

_SLACK = 1e-7  # as in `linalg.collinearity`


@subroutine
def keep_estimable(
    space: Space, intercept: bool, rows: int, points: np.ndarray, asked: np.ndarray
) -> None:
    """Set to -1 each of the `asked` rows of `points` that the moments in `space` can't predict.

    Such a row breaks a linear dependence that the fitted rows keep. The rule is that of
    `linalg.collinearity.estimability_test`. The moments are overwritten.
    """
    upper, scaling, pivots, auxiliary = space[0], space[1], space[2], space[3]
    width, weight = points.shape[1], upper[0, 0, 0]
    per_row = math.sqrt(rows / (weight * residual_share(upper, scaling, intercept)))
    eliminate(upper, scaling, pivots, auxiliary, intercept, width - 2, width, 0, width, rows)
    for k in range(1, width - 1):
        if pivots[INVERSE_PIVOT, k] != 0.0:
            continue
        back_substitute(upper, pivots, k, k + 1, auxiliary)
        for at in range(len(asked)):
            gap = allowed = 0.0
            for i in range((k + 1) * (asked[at] >= 0)):
                a, scale = auxiliary[0, i, 0], scale_for(scaling[PEAK, i])
                gap += a * (points[asked[at], i] - scaling[SHIFT, i]) * scale
                slack = _SLACK * pivots[COLUMN_NOISE, i] / math.sqrt(weight)
                allowed += abs(a) * (slack + pivots[INPUT_ROUNDING, i] * per_row)
            if not abs(gap) <= allowed:
                asked[at] = -1


@kernel
def predict_each(
    points: Floats2D,
    asked: Ints1D,
    estimates: Floats2D,
    lows: Floats2D,
    fitted: Out[Floats1D],
    residuals: Out[Floats1D],
) -> None:
    """Predict row asked[i] of `points`, which is [1, x, y], by fit i. NaN for row -1."""
    for fit in range(len(asked)):
        fitted[fit] = residuals[fit] = math.nan
        row = asked[fit]
        if row >= 0:
            total = 0.0, 0.0
            for k in range(len(estimates)):
                if not math.isnan(estimates[k, fit]):
                    coef = estimates[k, fit], lows[k, fit]
                    total = dd.add(total, dd.multiply(coef, (points[row, k], 0.0)))
            fitted[fit] = total[0]
            residuals[fit] = 0.0 - dd.add(total, (-points[row, len(estimates)], 0.0))[0]
