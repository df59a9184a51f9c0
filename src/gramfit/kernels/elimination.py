"""The double-double factor G = Uᵀ D⁻¹ U, with D the diagonal of U, and the choice of rank.

Columns are taken in order, so of a dependent set the later one goes, as in R. A column that is
dropped, or is a target, gets an inverse pivot of zero, which leaves it out of every later step.
"""

import math

import numpy as np

from gramfit.kernels import dd
from gramfit.kernels.centring import centred_squares
from gramfit.kernels.compiling import bare_kernel, inline, kernel, part
from gramfit.kernels.scaling import (
    EPSILON,
    FRACTION,
    MASS,
    PEAK,
    SHIFT,
    SQUARED_WEIGHTS,
    reshift,
    scale_for,
)
from gramfit.kernels.tile import SIDE, add_tile, column_start
from gramfit.kernels.vector import LANES, address_of, down, load, prefetch, splat, store

# The rows of `pivots`, which has a column for each column of the Gram matrix.
INVERSE = 0  # 1 / pivot, with its low part in the next row
NOISE = 2  # the norm to which our own rounding errors in the column are relative
ROUNDING = 3  # the norm of the rounding errors that the input brought
RCOND = 4  # what is independent in the column, over the noise in that; capped at CLEAR
SPREAD = 5  # the sum of squares about the mean; about zero without an intercept
_BOUND = 6  # if sqrt(pivot) is above this, the column is kept and clear
PIVOT_ROWS = 7

CLEAR = 1e-6  # at this clarity one pass gives about 18 digits
LOST = 1e-13  # at this clarity a pivot can't be told from zero
NEARLY_REDUNDANT = 1e-8  # 1 - R² on the earlier columns: a variance inflation of 1e8
_FLOAT64_ROUNDING = 1e-14  # allows for values that were computed, or printed to 15 digits
_CACHED_ROWS = 256  # a smaller factor stays in the cache
_TINY = 1e-270  # a smaller pivot has lost its low part to underflow


@inline
def unabsorbed(gram: np.ndarray, scaling: np.ndarray, intercept: bool) -> float:
    """The share of independent errors' weighted squares that is left about their mean.

    It is 1 - Σw² / (Σw)²: nearly 1, unless the intercept follows one very heavy row.
    """
    share = 1.0 - intercept * scaling[SQUARED_WEIGHTS] / gram[0, 0, 0] / gram[0, 0, 0]
    return float(max(share, _FLOAT64_ROUNDING))


@part
def _prepare(upper: np.ndarray, scaling: np.ndarray, pivots: np.ndarray, intercept: bool) -> None:
    weight, share = upper[0, 0, 0], unabsorbed(upper, scaling, intercept)
    for j in range(upper.shape[1]):
        if not intercept:
            reshift(upper, scaling, j, 0.0)
        peak, epsilon = scaling[PEAK, j], scaling[EPSILON, j]
        total, squares, shift = upper[0, 0, j], upper[0, j, j], scaling[SHIFT, j] * scale_for(peak)
        mean = shift + total / weight
        norm = math.sqrt(max(centred_squares(upper, j), 0.0) + share * weight * mean * mean)
        exact = scaling[FRACTION, j] == 0.0 and 1.0 <= peak <= 2.0 / max(epsilon, 2.0**-52)
        pivots[INVERSE, j] = pivots[INVERSE + 1, j] = 0.0
        pivots[NOISE, j] = math.sqrt(abs(squares) + scaling[MASS, j] * (j > 0))
        pivots[ROUNDING, j] = 0.0 if exact else max(_FLOAT64_ROUNDING, 4.0 * epsilon) * norm
        pivots[RCOND, j] = CLEAR
        pivots[SPREAD, j] = squares
        pivots[_BOUND, j] = pivots[ROUNDING, j] + CLEAR * pivots[NOISE, j]


@part
def back_substitute(
    upper: np.ndarray, pivots: np.ndarray, first: int, stop: int, relation: np.ndarray
) -> None:
    """Regress columns [first, stop), LANES at most, each on the kept columns before it.

    relation[:, k, lane] becomes column k's multiplier in the residual of column first + lane.
    """
    for k in range(stop - 1, -1, -1):
        total = splat(0.0), splat(0.0)
        if pivots[INVERSE, k] != 0.0:
            for j in range(stop - 1, k, -1):
                if stop > _CACHED_ROWS:  # the next row's turn comes soon
                    prefetch(address_of(upper, (j % 2, k - 1, j)))
                term = dd.multiply(dd.entry(upper, k, j), dd.entries(relation, j, 0))
                total = dd.gather(total, term)
            inverse = -pivots[INVERSE, k], -pivots[INVERSE + 1, k]
            total = dd.multiply(inverse, dd.two_sum(total[0], total[1]))
            total = dd.two_sum(total[0], total[1])
        store(relation, (0, k, 0), total[0])
        store(relation, (1, k, 0), total[1])
        if k >= first:
            relation[0, k, k - first] = 1.0


@part
def _is_independent(upper: np.ndarray, pivots: np.ndarray, k: int, relation: np.ndarray) -> bool:
    """Whether more is left of column k than rounding, the input's and ours, can explain."""
    if not upper[0, k, k] > _TINY:
        return False
    left = math.sqrt(upper[0, k, k])
    if left > pivots[_BOUND, k]:
        return True
    if left <= pivots[ROUNDING, k] + LOST * pivots[NOISE, k]:
        return False
    back_substitute(upper, pivots, k, k + 1, relation)
    noise = squares = total = 0.0
    for i in range(k + 1):
        size = abs(relation[0, i, 0])
        rounding = size * pivots[ROUNDING, i]
        noise += size * pivots[NOISE, i]
        squares += rounding * rounding
        total += rounding
    pivots[_BOUND, k] = total + CLEAR * noise
    if left <= math.sqrt(squares) + LOST * noise:
        return False
    pivots[RCOND, k] = min(CLEAR, left / noise)
    return True


@bare_kernel
def eliminate(
    upper: np.ndarray,
    scaling: np.ndarray,
    pivots: np.ndarray,
    relation: np.ndarray,
    intercept: bool,
    predictors: int,
    width: int,
    start: int,
    stop: int,
    most: int,
) -> tuple[int, float, float]:
    """Turn rows [start, stop) of a copy of the Gram matrix into rows of U, keeping `most` at most.

    Columns 1 to `predictors` may be kept; those from there to `width` are targets. Rows from
    `stop` on are left to `update_trailing`. `relation` is scratch space of shape (2, size, LANES).
    Returns the number of columns kept, and the least clarity and tolerance among them.
    """
    if start == 0:
        _prepare(upper, scaling, pivots, intercept)
    kept, rcond, tolerance = 0, CLEAR, 1.0
    for k in range(max(start, 1 - intercept), min(stop, predictors + 1)):
        if kept == most or not _is_independent(upper, pivots, k, relation):
            continue
        kept += 1
        rcond = min(rcond, pivots[RCOND, k])
        tolerance = min(tolerance, upper[0, k, k] / pivots[SPREAD, k])
        pivots[INVERSE, k], pivots[INVERSE + 1, k] = inverse = dd.reciprocal(dd.entry(upper, k, k))
        minus = -inverse[0], -inverse[1]
        for i in range(k + 1, width):
            factor = dd.multiply(minus, dd.entry(upper, k, i))
            pivots[_BOUND, i] += abs(factor[0]) * pivots[_BOUND, k]
            if k == 0:
                left = dd.add(dd.entry(upper, i, i), dd.multiply(factor, dd.entry(upper, k, i)))
                pivots[SPREAD, i] = max(left[0], 0.0)
            if i < stop and factor[0] != 0.0:
                for j in range(i - i % LANES, width, LANES):
                    dd.add_to_entries(upper, i, j, dd.multiply(factor, dd.entries(upper, k, j)))
    return kept, rcond, tolerance


@kernel
def update_trailing(
    upper: np.ndarray, pivots: np.ndarray, start: int, stop: int, share: int, shares: int
) -> None:
    """Take the finished rows [start, stop), whole vectors of them, out of a share of the rest."""
    size, rows = upper.shape[1], stop - start
    panels, left = np.empty((2, size * rows)), np.empty((2, SIDE * rows))
    for half in range(2):
        for row in range(0, rows, LANES):
            for j in range(stop, size):
                address = address_of(upper, (half, start + row, j))
                at = column_start(j, rows) + row * SIDE
                store(panels, (half, at), down(address, 8 * size, LANES))
    for i in range(stop + share * SIDE, size, shares * SIDE):
        for at in range(0, SIDE * rows, LANES):
            row = start + at // (SIDE * LANES) * LANES
            minus = -load(pivots, (INVERSE, row)), -load(pivots, (INVERSE + 1, row))
            values = load(panels, (0, i * rows + at)), load(panels, (1, i * rows + at))
            high, low = dd.multiply(minus, values)
            store(left, (0, at), high)
            store(left, (1, at), low)
        for j in range(i, size, SIDE):
            high, low = panels[0, j * rows :], panels[1, j * rows :]
            add_tile(upper, i, j, rows, pivots[NOISE], left[0], left[1], high, low, None)


@part
def _at_origin(scaling: np.ndarray, relation: np.ndarray, stop: int) -> dd.DD:
    """The multiplier of the ones in each relation, had the columns not been shifted."""
    total = dd.entries(relation, 0, 0)
    for k in range(1, stop):
        shift = -scaling[SHIFT, k] * scale_for(scaling[PEAK, k])
        total = dd.gather(total, dd.multiply((shift, 0.0), dd.entries(relation, k, 0)))
    return dd.two_sum(total[0], total[1])


@bare_kernel
def solve_response(
    upper: np.ndarray,
    scaling: np.ndarray,
    pivots: np.ndarray,
    relation: np.ndarray,
    response: int,
    coef: np.ndarray,
) -> tuple[float, float]:
    """Fill `coef`, in the data's units: the intercept, the slopes, and the fit at the shifts.

    Returns the norm of the residuals, and the noise in it. That is NaN if a coefficient is
    outside the range of float64.
    """
    back_substitute(upper, pivots, response, response + 1, relation)
    predictors = coef.shape[1] - 2
    unit = 1.0 / scale_for(scaling[PEAK, response])
    noise = pivots[NOISE, response]
    for k in range(predictors + 1):
        high, low = dd.entry(relation, k, 0)
        noise += abs(high) * pivots[NOISE, k]
        ratio = -unit * scale_for(scaling[PEAK, k]) if high != 0.0 else 0.0
        coef[0, k], coef[1, k] = high * ratio, low * ratio
        matters = k > 0 and abs(high) * pivots[NOISE, k] > 1e-20 * pivots[NOISE, response]
        if not abs(coef[0, k]) < math.inf or (matters and abs(coef[0, k]) < 1e-305):
            noise = math.nan
    centred = dd.add((coef[0, 0], coef[1, 0]), (scaling[SHIFT, response], 0.0))
    coef[0, predictors + 1], coef[1, predictors + 1] = centred
    high, low = _at_origin(scaling, relation, response + 1)
    store(relation, (0, 0, 0), high)
    store(relation, (1, 0, 0), low)
    coef[0, 0], coef[1, 0] = 0.0 - unit * relation[0, 0, 0], 0.0 - unit * relation[1, 0, 0]
    return unit * math.sqrt(max(upper[0, response, response], 0.0)), unit * noise


@part
def relate(
    upper: np.ndarray,
    scaling: np.ndarray,
    pivots: np.ndarray,
    relation: np.ndarray,
    first: int,
    stop: int,
    origin: np.ndarray,
) -> None:
    """`back_substitute`, and the multipliers of the ones before shifting in `origin`."""
    back_substitute(upper, pivots, first, stop, relation)
    store(origin, 0, _at_origin(scaling, relation, stop)[0])


@kernel
def relate_columns(
    upper: np.ndarray,
    scaling: np.ndarray,
    pivots: np.ndarray,
    columns: np.ndarray,
    multipliers: np.ndarray,
    origin: np.ndarray,
    share: int,
    shares: int,
) -> None:
    """`relate` one share of `columns`, which ascend, into multipliers[:, :, c] and origin[c]."""
    count = multipliers.shape[1]
    relation, at_origin, first = np.empty((2, count, LANES)), np.empty(LANES), -1
    for c in range(len(columns)):
        vector, lane = columns[c] // LANES, columns[c] % LANES
        if vector % shares == share:
            stop = min((vector + 1) * LANES, count)
            if first != vector * LANES:
                first = vector * LANES
                relate(upper, scaling, pivots, relation, first, stop, at_origin)
            origin[c] = at_origin[lane]
            for half in range(2):
                for k in range(stop):
                    multipliers[half, k, c] = relation[half, k, lane]
