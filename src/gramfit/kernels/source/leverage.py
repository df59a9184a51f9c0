"""Rows in orthonormal columns, and their influence on a fit. Here float64 is enough."""

import math

import numpy as np

from gramfit.kernels.constants import FULL_LEVERAGE, LANES, TRANSFORM_STEP
from gramfit.kernels.source.compiling import kernel
from gramfit.kernels.source.layout import ADDRESS, STRIDE, aligned_empty, lay_out
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Ints1D, Out
from gramfit.kernels.source.vector import fma, load, load_column, splat, store


@kernel
def transform_rows(
    description: Ints1D,
    rows: int,
    shifts: Floats1D,
    scales: Floats1D,
    multipliers: Floats2D,
    z: Out[Floats2D],
    squares: Out[Floats1D],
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
    x = aligned_empty(width * TRANSFORM_STEP)
    x.fill(0.0)
    for start in range(0, rows, TRANSFORM_STEP):
        for j in range(width):
            stride = layout[STRIDE, j]
            for row in range(start, min(start + TRANSFORM_STEP, rows), LANES):
                values = load_column(layout[ADDRESS, j] + row * stride, stride, rows - row)
                store(x, j * TRANSFORM_STEP + row - start, (values - shifts[j]) * scales[j])
        zeros = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
        lengths = zeros
        for c in range(rank):
            a, b, d, e = zeros
            for j in range(ends[c]):
                m, at = multipliers[c, j], j * TRANSFORM_STEP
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
    errors: Floats1D,
    leverage: Out[Floats1D],
    sigma: float,
    df: float,
    rank: int,
    studentized: Out[Floats1D],
    cooks: Out[Floats1D],
) -> None:
    """Fill in R's rstudent and cooks.distance. A leverage that is 1 but for rounding becomes 1.

    With leverage h and r = e / (sigma √(1 - h)), they are r √((df - 1) / (df - r²)) and
    r² h / (rank (1 - h)).
    """
    for row in range(len(errors)):
        h = 1.0 if abs(leverage[row] - 1.0) < 1.0 - FULL_LEVERAGE else leverage[row]
        one_minus_h = 1.0 - h if h < 1.0 else math.nan
        error = errors[row] / sigma
        square = error * error / one_minus_h
        rest = df - square  # RSS / sigma² without the row
        rest = 0.0 if abs(rest) < 1e-13 * df else rest
        leverage[row], cooks[row] = h, square * h / (one_minus_h * rank)
        studentized[row] = (
            error * math.sqrt((df - 1.0) / (rest * one_minus_h)) if df > 1.0 else math.nan
        )
