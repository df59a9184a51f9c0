"""A whole small fit in one call: the Gram pass, the factorisation and back substitution."""

import math

import numpy as np

from gramfit.kernels.constants import INVALID, LANES, PIVOT_ROWS, SCALING_ROWS
from gramfit.kernels.source.compiling import kernel
from gramfit.kernels.source.elimination import eliminate, solve_response
from gramfit.kernels.source.gram import accumulate
from gramfit.kernels.source.scaling import centre_shifted
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Out, Strided


@kernel
def sum_and_solve(
    X: Strided[Floats2D],
    y: Strided[Floats1D],
    intercept: bool,
    planes: Out[Floats3D],
    coef: Out[Floats2D],
) -> tuple[int, float, float, float, float]:
    """Returns the rank, rcond and tolerance, and the residuals' norm and noise. Rank 0 is failure.

    `planes` is seven squares of zeros. They receive the Gram matrix and its scaling (0 to 2), the
    factor and its scaling (3 to 5), and the pivots (6).
    """
    rows, predictors = X.shape
    description = np.zeros(12, np.int64)
    coef[0, 0] = 1.0  # until it is solved for, this cell is the column of ones
    description[0], description[3] = coef.ctypes.data, 1
    description[4], description[7] = X.ctypes.data, predictors
    description[5], description[6] = X.strides
    description[8], description[9], description[11] = y.ctypes.data, y.strides[0], 1
    gram, scaling = planes[0:2], planes[2][:SCALING_ROWS]
    if accumulate(gram, scaling, description, rows, None)[0] == INVALID:
        return 0, math.nan, math.nan, math.nan, math.nan
    centre_shifted(gram, scaling)
    size, width = planes.shape[1], predictors + 2
    for plane in range(3):
        for i in range(size):
            for j in range(size):
                planes[plane + 3, i, j] = planes[plane, i, j]
    upper, scaling, pivots = planes[3:5], planes[5][:SCALING_ROWS], planes[6][:PIVOT_ROWS]
    auxiliary = np.empty((2, size, LANES))
    rank, rcond, tolerance = eliminate(
        upper, scaling, pivots, auxiliary, intercept, predictors, width, 0, width, rows
    )
    norm, noise = solve_response(upper, scaling, pivots, auxiliary, width - 1, coef)
    return rank, rcond, tolerance, norm, noise
