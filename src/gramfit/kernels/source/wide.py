"""Products with the columns of a matrix that is too wide for its Gram matrix.

Sparse columns are compressed: column j has values[starts[j]:starts[j + 1]], in those `rows`.
"""

import math

import numpy as np

from gramfit.kernels.constants import LANES
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline, kernel, nonallocating_kernel
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Int32s1D, Ints1D, Out
from gramfit.kernels.source.vector import fma, load, splat, store


@nonallocating_kernel
def sparse_spreads(
    starts: Ints1D,
    rows: Int32s1D,
    values: Floats1D,
    weights: Floats1D,
    weight: float,
    intercept: bool,
    out: Out[Floats2D],
) -> None:
    """Set `out` to each column's weighted mean (0 without an intercept) and squares about it."""
    for j in range(len(starts) - 1):
        total = stored = squares = 0.0
        for at in range(starts[j], starts[j + 1]):
            total += weights[rows[at]] * values[at]
            stored += weights[rows[at]]
        mean = total / weight if intercept else 0.0
        for at in range(starts[j], starts[j + 1]):
            squares += weights[rows[at]] * (values[at] - mean) ** 2
        if starts[j + 1] - starts[j] < len(weights):
            squares += max(weight - stored, 0.0) * mean * mean
        out[0, j], out[1, j] = mean, squares


@inline
def _sparse_dot(rows: np.ndarray, values: np.ndarray, vector: np.ndarray) -> float:
    even = odd = 0.0  # two sums, so that one needn't wait for the other
    for pair in range(len(rows) // 2):
        even += values[2 * pair] * vector[np.uint32(rows[2 * pair])]
        odd += values[2 * pair + 1] * vector[np.uint32(rows[2 * pair + 1])]
    if len(rows) % 2:
        even += values[-1] * vector[rows[-1]]
    return even + odd


@inline
def _sparse_add(rows: np.ndarray, values: np.ndarray, times: float, vector: np.ndarray) -> None:
    for at in range(len(rows)):
        vector[np.uint32(rows[at])] += times * values[at]


@nonallocating_kernel
def sparse_outer_product(
    starts: Ints1D, rows: Int32s1D, values: Floats1D, vector: Floats1D, out: Out[Floats1D]
) -> float:
    """Add X Xᵀv to `out`, reading each column once. Returns ‖Xᵀv‖²."""
    squares = 0.0
    for j in range(len(starts) - 1):
        own_rows, own = rows[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]]
        product = _sparse_dot(own_rows, own, vector)
        _sparse_add(own_rows, own, product, out)
        squares += product * product
    return squares


@inline
def _best(partial: float, curvature: float, l1: float, positive: bool) -> float:
    """The optimum along one coordinate: a soft threshold."""
    excess = (partial if positive else abs(partial)) - l1
    return math.copysign(excess, partial) / curvature if excess > 0.0 else 0.0


@nonallocating_kernel
def sweep_sparse(
    starts: Ints1D,
    rows: Int32s1D,
    values: Floats1D,
    offsets: Floats1D,
    roots: Floats1D,
    weight: float,
    squares: Floats1D,
    penalty: tuple[float, float, bool],
    coef: Out[Floats1D],
    residuals: Out[Floats1D],
) -> float:
    """One sweep of coordinate descent on the columns x - offset · roots, where Σ roots² = weight.

    The offsets' part of the residuals is added once, at the end. Returns the largest step's
    square, in the units of the residuals.
    """
    l1, l2, positive = penalty
    largest = owed = 0.0
    for j in range(len(coef)):
        own_rows, own = rows[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]]
        product = _sparse_dot(own_rows, own, residuals) + owed * offsets[j] * weight
        best = _best(product + squares[j] * coef[j], squares[j] + l2, l1, positive)
        step, coef[j] = best - coef[j], best
        if step != 0.0:
            _sparse_add(own_rows, own, -step, residuals)
            owed += step * offsets[j]
            largest = max(largest, step * step * (squares[j] + l2))
    for i in range(len(residuals)):
        residuals[i] += owed * roots[i]
    return largest


@kernel
def sweep_dense(
    columns: Floats2D,
    squares: Floats1D,
    penalty: tuple[float, float, bool],
    coef: Out[Floats1D],
    residuals: Out[Floats1D],
) -> float:
    """`sweep_sparse` for centred columns, which are the rows of `columns`."""
    l1, l2, positive = penalty
    size, lanes, largest = len(residuals), np.empty(LANES), 0.0
    whole = size - size % LANES
    for j in range(len(coef)):
        sums = splat(0.0)
        for i in range(0, whole, LANES):
            sums = fma(load(columns, (j, i)), load(residuals, i), sums)
        store(lanes, 0, sums)
        product = 0.0
        for lane in range(LANES):
            product += lanes[lane]
        for i in range(whole, size):
            product += columns[j, i] * residuals[i]
        best = _best(product + squares[j] * coef[j], squares[j] + l2, l1, positive)
        step, coef[j] = best - coef[j], best
        if step != 0.0:
            for i in range(size):
                residuals[i] -= step * columns[j, i]
            largest = max(largest, step * step * (squares[j] + l2))
    return largest


@kernel
def long_row_products(matrix: Floats2D, coef: Floats2D, out: Out[Floats2D]) -> None:
    """Set `out` to matrix @ coef. Both have high and low parts."""
    size, lanes = matrix.shape[1], np.empty((2, LANES))
    whole = size - size % LANES
    for i in range(matrix.shape[0]):
        sums = splat(0.0), splat(0.0)
        for j in range(0, whole, LANES):
            slopes = load(coef, (0, j)), load(coef, (1, j))
            sums = dd.add_term(sums, dd.multiply(slopes, (load(matrix, (i, j)), 0.0)))
        store(lanes, (0, 0), sums[0])
        store(lanes, (1, 0), sums[1])
        total = 0.0, 0.0
        for lane in range(LANES):
            total = dd.add_term(total, (lanes[0, lane], lanes[1, lane]))
        for j in range(whole, size):
            total = dd.add_term(total, dd.multiply((coef[0, j], coef[1, j]), (matrix[i, j], 0.0)))
        out[0, i], out[1, i] = dd.two_sum(total[0], total[1])


@nonallocating_kernel
def add_sparse_columns(
    starts: Ints1D, rows: Int32s1D, values: Floats1D, coef: Floats2D, out: Out[Floats2D]
) -> None:
    """Add X @ coef to `out`. Both have high and low parts."""
    for j in range(len(starts) - 1):
        if coef[0, j] != 0.0:
            for at in range(starts[j], starts[j + 1]):
                i, term = rows[at], dd.multiply((coef[0, j], coef[1, j]), (values[at], 0.0))
                out[0, i], out[1, i] = dd.add_term((out[0, i], out[1, i]), term)
