"""Rows predicted by many fits, and whether a fit that lacks full rank can predict them."""

import math

import numpy as np

from gramfit.kernels.arithmetic import residual_share, scale_for
from gramfit.kernels.constants import (
    COLUMN_NOISE,
    INPUT_ROUNDING,
    INVERSE_PIVOT,
    PEAK,
    SHIFT,
    SLACK,
)
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import kernel, subroutine
from gramfit.kernels.source.elimination import back_substitute
from gramfit.kernels.source.exact_columns import Columns, Described, exact_cell, laid_out
from gramfit.kernels.source.fit_arrays import Space
from gramfit.kernels.source.layout import cell
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Ints1D, Out


@subroutine
def keep_estimable(
    space: Space, intercept: bool, rows: int, points: Columns, asked: np.ndarray
) -> None:
    """Set to -1 each of the `asked` rows of `points` that the factor in `space` can't predict.

    Such a row breaks a linear dependence that the fitted rows keep. The rule is that of
    `linalg.collinearity.estimability_test`.
    """
    upper, scaling, pivots, auxiliary = space[:4]
    width, weight = space.width, upper[0, 0, 0]
    per_row = math.sqrt(rows / (weight * residual_share(upper, scaling, intercept)))
    for k in range(1, width - 1):
        if pivots[INVERSE_PIVOT, k] != 0.0:
            continue
        back_substitute(upper, pivots, k, k + 1, auxiliary)
        for at in range(len(asked)):
            if asked[at] < 0:
                continue
            gap = allowed = 0.0
            for i in range(k + 1):
                a, scale = auxiliary[0, i, 0], scale_for(scaling[PEAK, i])
                gap += a * (exact_cell(points, asked[at], i)[0] - scaling[SHIFT, i]) * scale
                slack = SLACK * pivots[COLUMN_NOISE, i] / math.sqrt(weight)
                allowed += abs(a) * (slack + pivots[INPUT_ROUNDING, i] * per_row)
            if not abs(gap) <= allowed:
                asked[at] = -1


@kernel
def predict_each(
    points: Described,
    asked: Ints1D,
    estimates: Floats2D,
    lows: Floats2D,
    fitted: Out[Floats1D],
    residuals: Out[Floats1D],
) -> None:
    """Predict row asked[i] of `points` by fit i. NaN for row -1."""
    columns = laid_out(points, len(estimates) + 1)
    for fit in range(len(asked)):
        fitted[fit] = residuals[fit] = math.nan
        row = asked[fit]
        if row >= 0:
            total = 0.0, 0.0
            for k in range(len(estimates)):
                if not math.isnan(estimates[k, fit]):
                    coef = estimates[k, fit], lows[k, fit]
                    total = dd.add(total, dd.multiply(coef, exact_cell(columns, row, k)))
            fitted[fit] = total[0]
            residuals[fit] = 0.0 - dd.add(total, (-cell(columns[0], row, len(estimates)), 0.0))[0]
