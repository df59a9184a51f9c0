"""The steps of a penalised fit, on a symmetric double-double matrix of centred products.

Its columns are the predictors, then the responses. The objective for one response is
RSS / 2 + Σ l1 |b| + Σ l2 b² / 2, where an infinite l1 holds a coefficient at zero.
"""

import math

import numpy as np

from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline, kernel
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Int32s1D, Ints1D, Out


@kernel
def equilibrate(
    upper: Floats3D,
    scales: Floats1D,
    gram: Out[Floats3D],
    ratios: Out[Floats1D],
    means: Out[Floats2D],
) -> None:
    """Fill `gram` from a Gram matrix whose row of ones has been taken out of the rest.

    Each column is multiplied by its ratio, a power of two that brings its mean square near 1.
    `means` are in the data's units, and count from the shifts.
    """
    size, per_weight = len(ratios), dd.reciprocal(dd.entry(upper, 0, 0))
    for j in range(size):
        squares = upper[0, j + 1, j + 1] * per_weight[0]
        ratios[j] = math.ldexp(1.0, -(math.frexp(squares)[1] // 2)) if squares > 0.0 else 1.0
        high, low = dd.multiply(dd.entry(upper, 0, j + 1), per_weight)
        means[0, j], means[1, j] = dd.two_sum(high / scales[j], low / scales[j])
    for half in range(2):
        for i in range(size):
            for j in range(i, size):
                product = upper[half, i + 1, j + 1] * ratios[i] * ratios[j]
                gram[half, i, j] = gram[half, j, i] = product


@kernel
def fill_active_system(
    gram: Floats3D,
    columns: Ints1D,
    l2: Floats1D,
    subgradient: Floats1D,
    upper: Out[Floats3D],
) -> None:
    """Copy some predictors and responses into `upper`, from its column 1 on, with the penalties.

    That gives the normal equation of the active set, (XᵀX + diag(l2)) b = Xᵀy - subgradient, where
    y is the last response.
    """
    size = len(columns)
    for half in range(2):
        for i in range(size):
            row = gram[half, columns[i]]
            for j in range(i, size):
                upper[half, i + 1, j + 1] = row[columns[j]]
    for i in range(len(l2)):
        dd.add_to_entry(upper, i + 1, i + 1, (l2[i], 0.0))
        dd.add_to_entry(upper, i + 1, size, (-subgradient[i], 0.0))


@inline
def soft_threshold(value: float, l1: float, positive: bool) -> float:
    """S(value, l1): it moves toward zero by l1, and stops there."""
    excess = (value if positive else abs(value)) - l1
    return math.copysign(excess, value) if excess > 0.0 else 0.0


@kernel
def coordinate_descent(
    gram: Floats3D,
    response: int,
    l1: Floats1D,
    l2: Floats1D,
    positive: bool,
    tolerance: float,
    sweeps: int,
    coef: Out[Floats1D],
) -> bool:
    """Improve `coef` by coordinate descent in float64.

    Each step is b = S(xᵀr + xᵀx b, l1) / (xᵀx + l2), for the residuals r and the soft threshold S.
    True once no step of a sweep is worth more than `tolerance` times the RSS.
    """
    size, products = len(coef), gram[0, response]
    gradient = np.empty(size)  # each predictor's product with the residuals
    for k in range(size):
        gradient[k] = products[k]
    for j in range(size):
        row, step = gram[0, j], coef[j]
        if step != 0.0:
            for k in range(size):
                gradient[k] -= step * row[k]
    for _ in range(sweeps):
        largest = 0.0
        for j in range(size):
            row = gram[0, j]
            partial, curvature = gradient[j] + row[j] * coef[j], row[j] + l2[j]
            best = soft_threshold(partial, l1[j], positive)
            best = best / curvature if best != 0.0 else 0.0
            step, coef[j] = best - coef[j], best
            if step != 0.0:
                largest = max(largest, step * step * curvature)
                for k in range(size):
                    gradient[k] -= step * row[k]
        squares = products[response]
        for j in range(size):
            squares -= coef[j] * (products[j] + gradient[j])
        if largest <= tolerance * abs(squares):
            return True
    return False


@kernel
def descend_path(
    gram: Floats3D,
    l1: Floats2D,
    l2: Floats2D,
    positive: bool,
    tolerance: float,
    sweeps: int,
    ratios: Floats1D,
    first: int,
    path: Out[Floats2D],
) -> int:
    """`coordinate_descent` for each row of penalties from `first`. Returns where it didn't settle.

    A row with a ratio starts on the line through the two before, that many of their steps ahead,
    as the lasso is linear in alpha while no sign changes. With NaN it starts as it is.
    """
    size = path.shape[1]
    for at in range(first, len(path)):
        if not math.isnan(ratios[at]):
            for j in range(size):
                last = path[at - 1, j]
                ahead = last + (last - path[max(at - 2, 0), j]) * ratios[at]
                path[at, j] = ahead if ahead * last > 0.0 else 0.0
        if not coordinate_descent(
            gram, size, l1[at], l2[at], positive, tolerance, sweeps, path[at]
        ):
            return at
    return len(path)


@kernel
def duality_gap(
    squares: float, products: Floats1D, coef: Floats1D, l1: Floats1D, l2: Floats1D, positive: bool
) -> float:
    """A bound on the objective's excess over its optimum, from the RSS and Xᵀr.

    With g = Xᵀr - l2 b, the residuals times c = min(1, l1 / |g|) are a feasible dual point, whose
    gap is (1 - c)² (RSS + Σ l2 b²) / 2 + Σ l1 |b| - c bᵀg. Without l1, the residuals themselves
    are. With no penalty at all there is no finite gap, and ‖g‖² stands in for it. If coefficients
    must be `positive`, a pull towards negative values counts for nothing.
    """
    c, has_l1 = 1.0, False
    penalty = along = smooth = 0.0
    for j in range(len(coef)):
        if l1[j] < math.inf:
            gradient = products[j] - l2[j] * coef[j]
            pull, excused = (gradient, min(products[j], 0.0)) if positive else (abs(gradient), 0.0)
            c, has_l1 = min(c, l1[j] / pull) if pull > 0.0 else c, has_l1 or l1[j] != 0.0
            squares += l2[j] * coef[j] ** 2
            penalty += l1[j] * abs(coef[j])
            along += coef[j] * gradient
            smooth += (gradient**2 - excused**2) / (2 * l2[j] if l2[j] else 1.0)
    return max((1 - c) ** 2 * squares / 2 + penalty - c * along if has_l1 else smooth, 0.0)


@kernel
def residual_products(gram: Floats3D, response: int, coef: Floats2D, out: Out[Floats2D]) -> float:
    """Set `out` to each predictor's product with the residuals, and return the RSS.

    These are g = Xᵀy - XᵀXb and yᵀy - bᵀ(Xᵀy + g). `coef` and `out` have high and low parts.
    """
    size, high, low = coef.shape[1], out[0], out[1]
    for k in range(size):
        high[k], low[k] = dd.entry(gram, response, k)
    for j in range(size):
        minus, row, row_low = (-coef[0, j], -coef[1, j]), gram[0, j], gram[1, j]
        if minus[0] != 0.0:
            for k in range(size):
                term = dd.multiply(minus, (row[k], row_low[k]))
                high[k], low[k] = dd.add_term((high[k], low[k]), term)
    squares = dd.entry(gram, response, response)
    for j in range(size):
        high[j], low[j] = gradient = dd.two_sum(high[j], low[j])
        both = dd.add(gradient, dd.entry(gram, response, j))
        squares = dd.add(squares, dd.multiply((-coef[0, j], -coef[1, j]), both))
    return max(squares[0], 0.0)


@kernel
def path_squares(gram: Floats3D, path: Floats3D, out: Out[Floats1D]) -> None:
    """Set `out` to the first response's RSS for each set of coefficients."""
    products = np.empty((2, path.shape[2]))
    for at in range(len(path)):
        out[at] = residual_products(gram, path.shape[2], path[at], products)


@kernel
def unscale_coefficients(
    coef: Floats2D,
    response: int,
    units: Floats1D,
    shifts: Floats1D,
    means: Floats2D,
    out: Out[Floats2D],
) -> None:
    """Fill `out`, in the data's units: the intercept, the slopes, and the fit at the shifts."""
    size = coef.shape[1]
    at_shifts = dd.add((means[0, response], means[1, response]), (shifts[response], 0.0))
    to_origin = 0.0, 0.0
    for j in range(size):
        ratio = units[j] / units[response] if coef[0, j] != 0.0 else 0.0
        out[0, j + 1], out[1, j + 1] = slope = coef[0, j] * ratio, coef[1, j] * ratio
        at_shifts = dd.add(at_shifts, dd.multiply(slope, (-means[0, j], -means[1, j])))
        to_origin = dd.add(to_origin, dd.multiply(slope, (-shifts[j], 0.0)))
    out[0, 0], out[1, 0] = dd.add(at_shifts, to_origin)
    out[0, size + 1], out[1, size + 1] = at_shifts


@kernel
def assign_folds(positions: Ints1D, seed: np.uint64, folds: Out[Int32s1D], count: int) -> None:
    """Give each position one of `count` folds.

    Each run of `count` positions takes the folds in turn, from one that a hash of the run picks.
    So the folds are equal in size, yet no period in the rows can line up with them.
    """
    first, offset = -count, np.int64(0)
    for row in range(len(positions)):
        if not first <= positions[row] < first + count:
            run = positions[row] // count
            # SplitMix64
            bits = seed + np.uint64(run + 1) * np.uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
            first, offset = run * count, np.int64(bits >> np.uint64(32)) % count
        fold = positions[row] - first + offset
        folds[row] = fold - count if fold >= count else fold
