"""Rows in orthonormal columns, and their influence on a fit. Here float64 is enough."""

import math

import numpy as np

from gramfit.kernels.compiling import kernel
from gramfit.kernels.layout import ADDRESS, STRIDE, lay_out
from gramfit.kernels.vector import LANES, down, fma, load, splat, store

STEP = 4 * LANES  # rows taken at once: outputs need room for a multiple of it
FULL_LEVERAGE = 1 - 1e-10  # above this, a row's leverage is 1 but for rounding


@kernel
def transform_rows(
    description: np.ndarray,
    rows: int,
    shifts: np.ndarray,
    scales: np.ndarray,
    multipliers: np.ndarray,
    z: np.ndarray,
    squares: np.ndarray,
) -> None:
    """z[c] = the sum over j of multipliers[c, j] * (column j - shifts[j]) * scales[j].

    `squares` gets the sum over c of z[c]². Where that is all that is wanted, `z` has no rows.
    """
    rank, width = multipliers.shape
    layout, ends = np.empty((2, width), np.intp), np.empty(rank, np.intp)
    lay_out(description, layout)
    for c in range(rank):  # most of each row's end is zero, as the matrix is nearly triangular
        ends[c] = width
        while ends[c] and multipliers[c, ends[c] - 1] == 0.0:
            ends[c] -= 1
    x = np.zeros(width * STEP + LANES)
    x = x[-(x.ctypes.data // 8) % LANES :]  # aligned for whole vectors
    for start in range(0, rows, STEP):
        for j in range(width):
            stride = layout[STRIDE, j]
            for row in range(start, min(start + STEP, rows), LANES):
                values = down(layout[ADDRESS, j] + row * stride, stride, rows - row)
                store(x, j * STEP + row - start, (values - shifts[j]) * scales[j])
        zeros = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
        lengths = zeros
        for c in range(rank):
            a, b, d, e = zeros
            for j in range(ends[c]):
                m, at = multipliers[c, j], j * STEP
                a, b = fma(m, load(x, at), a), fma(m, load(x, at + LANES), b)
                d, e = fma(m, load(x, at + 2 * LANES), d), fma(m, load(x, at + 3 * LANES), e)
            p, q, r, s = lengths
            lengths = fma(a, a, p), fma(b, b, q), fma(d, d, r), fma(e, e, s)
            if len(z):
                for k, vector in enumerate((a, b, d, e)):
                    store(z, (c, start + k * LANES), vector)
        for k, vector in enumerate(lengths):
            store(squares, start + k * LANES, vector)


@kernel
def measure_influence(
    errors: np.ndarray,
    leverage: np.ndarray,
    sigma: float,
    df: float,
    rank: int,
    studentized: np.ndarray,
    cooks: np.ndarray,
) -> None:
    """Fill in R's rstudent and cooks.distance. A leverage that is 1 but for rounding becomes 1."""
    for row in range(len(errors)):
        h = 1.0 if abs(leverage[row] - 1.0) < 1.0 - FULL_LEVERAGE else leverage[row]
        spare = 1.0 - h if h < 1.0 else math.nan
        error = errors[row] / sigma
        square = error * error / spare
        rest = df - square  # RSS / sigma² without the row
        rest = 0.0 if abs(rest) < 1e-13 * df else rest
        leverage[row], cooks[row] = h, square * h / (spare * rank)
        studentized[row] = error * math.sqrt((df - 1.0) / (rest * spare)) if df > 1.0 else math.nan
