"""A whole small fit in one call: the Gram pass, the factorisation and back substitution."""

import math

import numpy as np

from gramfit.core.rows import MIN_WEIGHT
from gramfit.kernels.constants import (
    BLOCK_ROWS,
    INVALID,
    LANES,
    PIVOT_ROWS,
    SCALING_ROWS,
)
from gramfit.kernels.source.centring import is_off_centre
from gramfit.kernels.source.compiling import kernel
from gramfit.kernels.source.describing import describe_matrix, describe_vector
from gramfit.kernels.source.elimination import eliminate, solve_response
from gramfit.kernels.source.gram import accumulate
from gramfit.kernels.source.scaling import centre_shifted
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Out, Strided

_FAILURE = 0, math.nan, math.nan, math.nan, math.nan, 0, math.nan


@kernel
def sum_and_solve(
    X: Strided[Floats2D],
    y: Strided[Floats1D],
    weights: Strided[Floats1D] | None,
    intercept: bool,
    planes: Out[Floats3D],
    coef: Out[Floats2D],
) -> tuple[int, float, float, float, float, int, float]:
    """Returns rank, rcond and tolerance, the residuals' norm and noise, and what `accumulate` does.

    Rank 0 is failure. `planes` is seven squares of zeros, but for any epsilons. They receive the
    Gram matrix and its scaling (0 to 2), the factor and its scaling (3 to 5), and the pivots (6).
    """
    predictors, description = X.shape[1], np.empty(16, np.int64)
    gram, scaling = planes[0:2], planes[2][:SCALING_ROWS]
    coef[0, 0] = 1.0  # until it is solved for, this cell is the column of ones
    describe_vector(coef[0], 0, description, 0)
    description[1] = 0  # for every row
    describe_matrix(X, 0, description, 4)
    describe_vector(y, 0, description, 8)
    if weights is None:
        rows, log_weight = accumulate(gram, scaling, description[:12], len(y), None)
    else:
        describe_vector(weights, 0, description, 12)
        rows, log_weight = accumulate(gram, scaling, description, len(y), np.empty(BLOCK_ROWS))
    if rows == INVALID or gram[0, 0, 0] < MIN_WEIGHT:
        return _FAILURE
    centre_shifted(gram, scaling)
    for j in range(1, 0 if weights is None else predictors + 2):
        if is_off_centre(gram, scaling, j):
            return _FAILURE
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
    return rank, rcond, tolerance, norm, noise, rows, log_weight
