"""Products with the columns of a matrix that is too wide for its Gram matrix.

Sparse columns are compressed: column j has values[starts[j]:starts[j + 1]], in those `rows`.
"""

import numpy as np

from gramfit.kernels.constants import LANES
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline, kernel, nonallocating_kernel
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Int32s1D, Ints1D, Out
from gramfit.kernels.source.vector import fma, load, splat, store, total

_STRIP = 256  # columns, which stay in the cache from one pass to the next


@nonallocating_kernel
def dot(first: Floats1D, second: Floats1D) -> float:
    """Without BLAS, whose idle threads would spin against ours."""
    size, even, odd = len(first), splat(0.0), splat(0.0)
    whole = size - size % (2 * LANES)
    for i in range(0, whole, 2 * LANES):
        even = fma(load(first, i), load(second, i), even)
        odd = fma(load(first, i + LANES), load(second, i + LANES), odd)
    rest = 0.0
    for i in range(whole, size):
        rest += first[np.uint64(i)] * second[np.uint64(i)]
    return total(even + odd) + rest


@nonallocating_kernel
def compensated_sum(values: Floats1D) -> float:
    """As if summed in double-double, and then rounded."""
    summed = 0.0, 0.0
    for value in values:
        summed = dd.add_term(summed, (value, 0.0))
    return summed[0] + summed[1]


@inline
def add_multiple(values: np.ndarray, times: float, out: np.ndarray) -> None:
    whole = len(values) - len(values) % LANES
    for i in range(0, whole, LANES):
        store(out, i, fma(splat(times), load(values, i), load(out, i)))
    for i in range(whole, len(values)):
        out[np.uint64(i)] += times * values[np.uint64(i)]


@nonallocating_kernel
def dense_spreads(
    matrix: Floats2D, weights: Floats1D, weight: float, intercept: bool, out: Out[Floats2D]
) -> None:
    """Set `out` to each column's weighted mean (0 without an intercept) and squares about it."""
    heaviest = 0  # the mean is counted from this row, so that a constant column's is exact
    for i in range(len(weights)):
        heaviest = i if weights[i] > weights[heaviest] else heaviest
    out[:] = 0.0
    for start in range(0, matrix.shape[1], _STRIP):
        strip = slice(start, start + _STRIP)
        means, squares, origin = out[0, strip], out[1, strip], matrix[heaviest, strip]
        if intercept:
            for i in range(len(weights)):
                row, share = matrix[i, strip], weights[i] / weight
                for j in range(len(row)):
                    means[j] += share * (row[j] - origin[j])
            for j in range(len(means)):
                means[j] += origin[j]
        for i in range(len(weights)):
            row, own = matrix[i, strip], weights[i]
            for j in range(len(row)):
                squares[j] += own * (row[j] - means[j]) ** 2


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
    """`dense_spreads` for sparse columns."""
    for j in range(len(starts) - 1):
        summed = stored = squares = 0.0
        for at in range(starts[j], starts[j + 1]):
            summed += weights[rows[at]] * values[at]
            stored += weights[rows[at]]
        mean = summed / weight if intercept else 0.0
        for at in range(starts[j], starts[j + 1]):
            squares += weights[rows[at]] * (values[at] - mean) ** 2
        if starts[j + 1] - starts[j] < len(weights):
            squares += max(weight - stored, 0.0) * mean * mean
        out[0, j], out[1, j] = mean, squares


@inline
def sparse_dot(rows: np.ndarray, values: np.ndarray, vector: np.ndarray) -> float:
    a = b = c = d = 0.0  # four sums, so that none need wait for another
    whole = len(rows) & ~3
    for at in range(0, whole, 4):
        a += _term(rows, values, vector, at)
        b += _term(rows, values, vector, at + 1)
        c += _term(rows, values, vector, at + 2)
        d += _term(rows, values, vector, at + 3)
    for at in range(whole, len(rows)):
        a += _term(rows, values, vector, at)
    return (a + b) + (c + d)


@inline
def _term(rows: np.ndarray, values: np.ndarray, vector: np.ndarray, at: int) -> float:
    """Unsigned indexes need no test for counting from the end."""
    return float(values[np.uint64(at)] * vector[np.uint32(rows[np.uint64(at)])])


@inline
def sparse_add_multiple(
    rows: np.ndarray, values: np.ndarray, times: float, vector: np.ndarray
) -> None:
    for at in range(len(rows)):
        vector[np.uint32(rows[at])] += times * values[at]


@nonallocating_kernel
def sparse_products(
    starts: Ints1D, rows: Int32s1D, values: Floats1D, vector: Floats1D, out: Out[Floats1D]
) -> None:
    """Set `out` to Xᵀv."""
    for j in range(len(out)):
        start, stop = starts[j], starts[j + 1]
        out[j] = sparse_dot(rows[start:stop], values[start:stop], vector)


@nonallocating_kernel
def sparse_outer_product(
    starts: Ints1D, rows: Int32s1D, values: Floats1D, vector: Floats1D, out: Out[Floats1D]
) -> float:
    """Add X Xᵀv to `out`, reading each column once. Returns ‖Xᵀv‖²."""
    squares = 0.0
    for j in range(len(starts) - 1):
        own_rows, own = rows[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]]
        product = sparse_dot(own_rows, own, vector)
        sparse_add_multiple(own_rows, own, product, out)
        squares += product * product
    return squares


@nonallocating_kernel
def shifted_steps(
    shifts: Floats1D,
    residual: Floats1D,
    lengths: tuple[float, float, float],
    least: float,
    zetas: Out[Floats2D],
    directions: Out[Floats2D],
    solutions: Out[Floats2D],
) -> None:
    """A step for each system (M + shift) a = y, from that of conjugate residuals for M itself.

    `lengths` are its step, its last step, and the old direction's share in the new. Each system's
    residual is ζ times M's; `zetas` holds ζ and the last ζ. One stays put once ζ² is `least`.
    """
    step, last_step, turn = lengths
    for k in range(len(shifts)):
        now, old = zetas[0, k], zetas[1, k]
        if now * now > least:
            damping = 1 + step * shifts[k]
            ratio = old * last_step / (step * turn * (old - now) + old * last_step * damping)
            kept, direction, solution = turn * (now / old) ** 2, directions[k], solutions[k]
            for i in range(len(residual)):
                direction[i] = kept * direction[i] + now * residual[i]
                solution[i] += step * ratio * direction[i]
            zetas[0, k], zetas[1, k] = now * ratio, now
        else:
            zetas[0, k] = 0.0


@nonallocating_kernel
def weigh(weights: Floats1D, high: Out[Floats1D], low: Out[Floats1D]) -> None:
    """Multiply values that have high and low parts by their weights."""
    for i in range(len(weights)):
        high[i], low[i] = dd.multiply((high[i], low[i]), (weights[i], 0.0))


@kernel
def long_row_products(
    matrix: Floats2D, coef: Floats2D, out: Out[Floats2D], span: tuple[int, int]
) -> None:
    """Set a span of `out` to matrix @ coef. Both have high and low parts."""
    size, lanes = matrix.shape[1], np.empty((2, LANES))
    whole = size - size % LANES
    for i in range(*span):
        sums = splat(0.0), splat(0.0)
        for j in range(0, whole, LANES):
            slopes = load(coef, (0, j)), load(coef, (1, j))
            sums = dd.add_term(sums, dd.multiply(slopes, (load(matrix, (i, j)), 0.0)))
        store(lanes, (0, 0), sums[0])
        store(lanes, (1, 0), sums[1])
        row = 0.0, 0.0
        for lane in range(LANES):
            row = dd.add_term(row, (lanes[0, lane], lanes[1, lane]))
        for j in range(whole, size):
            row = dd.add_term(row, dd.multiply((coef[0, j], coef[1, j]), (matrix[i, j], 0.0)))
        out[0, i], out[1, i] = dd.two_sum(row[0], row[1])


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
