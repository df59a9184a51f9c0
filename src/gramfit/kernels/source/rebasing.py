"""Nearly singular windows, in columns that a neighbouring window has made nearly orthogonal.

Let that window's columns be Z = Z'M, with Z' orthogonal and M, the *basis*, unit upper triangular.
Any row z then has a z' with z = z'M, found in double-double by forward substitution. In windows
like the first, the moments of the z' are well conditioned, so their factor U' has every digit,
and U = U'M is the factor of the columns as given. This is the second step of CholeskyQR2.
"""

import math

import numpy as np

from gramfit.kernels.constants import (
    COLUMN_NOISE,
    FIT_EXPLAINED_NORM,
    FIT_NOISE,
    FIT_RCOND,
    FIT_RESIDUAL_NORM,
    INVERSE_PIVOT,
)
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import subroutine
from gramfit.kernels.source.fits import Results, Space, solve_one, write_errors, write_estimates
from gramfit.kernels.source.layout import cell

_MOST_GROWTH = 100.0  # of a new column's norm over what it would be in the window's own basis


@subroutine
def rebase_row(basis: np.ndarray, layout: np.ndarray, row: int, z: np.ndarray) -> None:
    """Put a row's z' in z[:, 1]."""
    for j in range(len(basis)):
        total = cell(layout, row, j), 0.0
        for i in range(j):
            total = dd.add(total, dd.multiply((-basis[i, j], 0.0), dd.entry(z, 1, i)))
        dd.set_entry(z, 1, j, total)


@subroutine
def solve_rebased(
    space: Space,
    basis: np.ndarray,
    intercept: bool,
    rows: int,
    left_out: np.ndarray,
    results: Results,
    fit: int,
) -> None:
    """`solve_one` for moments of z'. FIT_RCOND is 0 if the basis doesn't suit the window."""
    upper, pivots, figures, response = space[0], space[2], results[2], len(basis) - 1
    solve_one(space, intercept, rows, left_out, results, fit)
    noise = figures[FIT_NOISE, fit]
    if math.isnan(noise):
        return
    suits = True
    for k in range(response):
        suits &= pivots[COLUMN_NOISE, k] * math.sqrt(pivots[INVERSE_PIVOT, k]) <= _MOST_GROWTH
        for j in range(response, k, -1):
            for i in range(k, j):
                dd.add_to_entry(upper, k, j, dd.multiply((basis[i, j], 0.0), dd.entry(upper, k, i)))
    write_estimates(space, True, results, fit)
    write_errors(space, results, fit)
    spread = max(figures[FIT_EXPLAINED_NORM, fit], figures[FIT_RESIDUAL_NORM, fit])
    suits &= pivots[COLUMN_NOISE, response] <= _MOST_GROWTH * spread
    figures[FIT_RCOND, fit] *= suits and not math.isnan(figures[FIT_NOISE, fit])
    figures[FIT_NOISE, fit] = noise
