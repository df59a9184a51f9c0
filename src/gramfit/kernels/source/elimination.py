"""The square-root-free Cholesky factorisation in double-double, and the choice of rank.

G = Uᵀ D⁻¹ U, where U is upper triangular and D is its diagonal, the pivots. Step k of Gaussian
elimination is U[i, j] -= U[k, i] U[k, j] / U[k, k], for k < i <= j.

Columns are taken in order, so of a dependent set the later one goes, as in R. A column that is
dropped, or is a response, gets an inverse pivot of zero, which leaves it out of every later step.
"""

import math

import numpy as np

from gramfit.kernels.arithmetic import DD, centred_squares, residual_share, scale_for
from gramfit.kernels.constants import (
    CENTRED_SQUARES,
    COLUMN_NOISE,
    COLUMN_RCOND,
    EARLIER_SQUARES,
    EPSILON,
    FLOAT64_ROUNDING,
    FRACTION,
    INPUT_ROUNDING,
    INVERSE_PIVOT,
    LANES,
    ONE_PASS_RCOND,
    PEAK,
    SAFE_NORM,
    SHIFT,
    SINGULAR_RCOND,
)
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline, kernel, nonallocating_kernel, subroutine
from gramfit.kernels.source.scaling import reshift
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Ints1D, Out
from gramfit.kernels.source.tile import SIDE, add_tile, column_start
from gramfit.kernels.source.vector import address_of, load, load_column, prefetch, splat, store

_CACHED_ROWS = 256  # a smaller factor stays in the cache
TINY = 1e-270  # a smaller pivot has lost its low part to underflow


@subroutine
def _initial_pivots(
    upper: np.ndarray, scaling: np.ndarray, pivots: np.ndarray, intercept: bool
) -> None:
    """Fill in `pivots` as they are before the first step. With no intercept, undo the shifts."""
    weight, share = upper[0, 0, 0], residual_share(upper, scaling, intercept)
    for j in range(upper.shape[1]):
        if not intercept:
            reshift(upper, scaling, j, 0.0)
        peak, epsilon = scaling[PEAK, j], scaling[EPSILON, j]
        total, squares, shift = upper[0, 0, j], upper[0, j, j], scaling[SHIFT, j] * scale_for(peak)
        mean = shift + total / weight
        norm = math.sqrt(max(centred_squares(upper, j), 0.0) + share * weight * mean * mean)
        exact = scaling[FRACTION, j] == 0.0 and 1.0 <= peak <= 2.0 / max(epsilon, 2.0**-52)
        pivots[INVERSE_PIVOT, j] = pivots[INVERSE_PIVOT + 1, j] = 0.0
        pivots[COLUMN_NOISE, j] = math.sqrt(abs(squares) + scaling[EARLIER_SQUARES, j] * (j > 0))
        pivots[INPUT_ROUNDING, j] = 0.0 if exact else max(FLOAT64_ROUNDING, 4.0 * epsilon) * norm
        pivots[COLUMN_RCOND, j] = ONE_PASS_RCOND
        pivots[CENTRED_SQUARES, j] = squares
        pivots[SAFE_NORM, j] = pivots[INPUT_ROUNDING, j] + ONE_PASS_RCOND * pivots[COLUMN_NOISE, j]


@inline
def multiplier(upper: np.ndarray, inverse: DD, k: int, stop: int, auxiliary: np.ndarray) -> DD:
    """A step of back substitution: a[k] = -Σ U[k, j] a[j] / U[k, k], over k < j < stop."""
    total = splat(0.0), splat(0.0)
    for j in range(stop - 1, k, -1):
        if upper.ndim == 3:  # noqa: SIM102 (the compiler settles this test, if it stands alone)
            if stop > _CACHED_ROWS:  # the next row's turn comes soon
                prefetch(address_of(upper, (j % 2, k - 1, j)))
        total = dd.add_term(total, dd.multiply(dd.entry(upper, k, j), dd.entries(auxiliary, j, 0)))
    total = dd.multiply((-inverse[0], -inverse[1]), dd.two_sum(total[0], total[1]))
    return dd.two_sum(total[0], total[1])


@subroutine
def back_substitute(
    upper: np.ndarray, pivots: np.ndarray, first: int, stop: int, auxiliary: np.ndarray
) -> None:
    """Regress columns [first, stop), LANES at most, each on the kept columns before it.

    auxiliary[:, k, lane] becomes column k's multiplier in the residual of column c = first + lane:
    a[c] = 1, and the rest follow from it.
    """
    for k in range(stop - 1, -1, -1):
        total = splat(0.0), splat(0.0)
        if pivots[INVERSE_PIVOT, k] != 0.0:
            inverse = pivots[INVERSE_PIVOT, k], pivots[INVERSE_PIVOT + 1, k]
            total = multiplier(upper, inverse, k, stop, auxiliary)
        dd.set_entries(auxiliary, k, 0, total)
        if k >= first:
            auxiliary[0, k, k - first] = 1.0


@subroutine
def _is_independent(upper: np.ndarray, pivots: np.ndarray, k: int, auxiliary: np.ndarray) -> bool:
    """Whether more is left of column k than rounding, the input's and ours, can explain.

    With its multipliers a, that is √pivot > ‖a · rounding‖₂ + SINGULAR_RCOND ‖a · noise‖₁.
    Two bounds settle nearly every column without finding a.
    """
    if not upper[0, k, k] > TINY:
        return False
    left = math.sqrt(upper[0, k, k])
    if left > pivots[SAFE_NORM, k]:
        return True
    if left <= pivots[INPUT_ROUNDING, k] + SINGULAR_RCOND * pivots[COLUMN_NOISE, k]:
        return False
    back_substitute(upper, pivots, k, k + 1, auxiliary)
    noise = squares = total = 0.0
    for i in range(k + 1):
        size = abs(auxiliary[0, i, 0])
        rounding = size * pivots[INPUT_ROUNDING, i]
        noise += size * pivots[COLUMN_NOISE, i]
        squares += rounding * rounding
        total += rounding
    pivots[SAFE_NORM, k] = total + ONE_PASS_RCOND * noise
    if left <= math.sqrt(squares) + SINGULAR_RCOND * noise:
        return False
    pivots[COLUMN_RCOND, k] = min(ONE_PASS_RCOND, left / noise)
    return True


@nonallocating_kernel
def eliminate(
    upper: Out[Floats3D],
    scaling: Out[Floats2D],
    pivots: Out[Floats2D],
    auxiliary: Out[Floats3D],
    intercept: bool,
    predictors: int,
    width: int,
    start: int,
    stop: int,
    max_rank: int,
) -> tuple[int, float, float]:
    """Turn rows [start, stop) of the Gram matrix into rows of U, keeping `max_rank` at most.

    Columns 1 to `predictors` may be kept; those from there to `width` are responses. Rows from
    `stop` on are left to `update_trailing`. `auxiliary` is scratch space of shape (2, size, LANES).
    Returns the number of columns kept, and the least rcond and tolerance among them.
    """
    if start == 0:
        _initial_pivots(upper, scaling, pivots, intercept)
    kept, rcond, tolerance = 0, ONE_PASS_RCOND, 1.0
    for k in range(max(start, 1 - intercept), min(stop, predictors + 1)):
        if kept == max_rank or not _is_independent(upper, pivots, k, auxiliary):
            continue
        kept += 1
        rcond = min(rcond, pivots[COLUMN_RCOND, k])
        tolerance = min(tolerance, upper[0, k, k] / pivots[CENTRED_SQUARES, k])
        pivots[INVERSE_PIVOT, k], pivots[INVERSE_PIVOT + 1, k] = inverse = dd.reciprocal(
            dd.entry(upper, k, k)
        )
        minus = -inverse[0], -inverse[1]
        for i in range(k + 1, width):
            factor = dd.multiply(minus, dd.entry(upper, k, i))
            pivots[SAFE_NORM, i] += abs(factor[0]) * pivots[SAFE_NORM, k]
            if k == 0:
                left = dd.add(dd.entry(upper, i, i), dd.multiply(factor, dd.entry(upper, k, i)))
                pivots[CENTRED_SQUARES, i] = max(left[0], 0.0)
            if i < stop and factor[0] != 0.0:
                for j in range(i - i % LANES, width, LANES):
                    dd.add_to_entries(upper, i, j, dd.multiply(factor, dd.entries(upper, k, j)))
    return kept, rcond, tolerance


@kernel
def update_trailing(
    upper: Out[Floats3D], pivots: Floats2D, start: int, stop: int, tasks: int, task: int
) -> None:
    """The Schur complement: the rest -= Vᵀ D⁻¹ V, for V the finished rows [start, stop) of U.

    Those are whole vectors of rows. Of so many `tasks` that share the work, this is number `task`.
    """
    size, rows = upper.shape[1], stop - start
    panels, left = np.empty((2, size * rows)), np.empty((2, SIDE * rows))
    for half in range(2):
        for row in range(0, rows, LANES):
            for j in range(stop, size):
                address = address_of(upper, (half, start + row, j))
                at = column_start(j, rows) + row * SIDE
                store(panels, (half, at), load_column(address, 8 * size, LANES))
    for i in range(stop + task * SIDE, size, tasks * SIDE):
        for at in range(0, SIDE * rows, LANES):
            row = start + at // (SIDE * LANES) * LANES
            minus = -load(pivots, (INVERSE_PIVOT, row)), -load(pivots, (INVERSE_PIVOT + 1, row))
            values = load(panels, (0, i * rows + at)), load(panels, (1, i * rows + at))
            high, low = dd.multiply(minus, values)
            store(left, (0, at), high)
            store(left, (1, at), low)
        for j in range(i, size, SIDE):
            high, low = panels[0, j * rows :], panels[1, j * rows :]
            add_tile(upper, i, j, rows, pivots[COLUMN_NOISE], left[0], left[1], high, low, None)


@subroutine
def _at_origin(scaling: np.ndarray, auxiliary: np.ndarray, stop: int) -> DD:
    """The multiplier of the ones without shifts: a[0] - Σ a[k] shift[k] scale[k]."""
    total = dd.entries(auxiliary, 0, 0)
    for k in range(1, stop):
        shift = -scaling[SHIFT, k] * scale_for(scaling[PEAK, k])
        total = dd.add_term(total, dd.multiply((shift, 0.0), dd.entries(auxiliary, k, 0)))
    return dd.two_sum(total[0], total[1])


@nonallocating_kernel
def solve_response(
    upper: Floats3D,
    scaling: Floats2D,
    pivots: Floats2D,
    auxiliary: Out[Floats3D],
    response: int,
    coef: Out[Floats2D],
) -> tuple[float, float]:
    """Fill `coef`, in the data's units: the intercept, the slopes, and the fit at the shifts.

    Returns the norm of the residuals, and the noise in it. That is NaN if a coefficient is
    outside the range of float64.
    """
    back_substitute(upper, pivots, response, response + 1, auxiliary)
    predictors = coef.shape[1] - 2
    unit = 1.0 / scale_for(scaling[PEAK, response])
    noise = pivots[COLUMN_NOISE, response]
    for k in range(predictors + 1):
        high, low = dd.entry(auxiliary, k, 0)
        noise += abs(high) * pivots[COLUMN_NOISE, k]
        ratio = -unit * scale_for(scaling[PEAK, k]) if high != 0.0 else 0.0
        coef[0, k], coef[1, k] = high * ratio, low * ratio
        matters = (
            k > 0 and abs(high) * pivots[COLUMN_NOISE, k] > 1e-20 * pivots[COLUMN_NOISE, response]
        )
        if not abs(coef[0, k]) < math.inf or (matters and abs(coef[0, k]) < 1e-305):
            noise = math.nan
    centred = dd.add((coef[0, 0], coef[1, 0]), (scaling[SHIFT, response], 0.0))
    coef[0, predictors + 1], coef[1, predictors + 1] = centred
    dd.set_entries(auxiliary, 0, 0, _at_origin(scaling, auxiliary, response + 1))
    coef[0, 0], coef[1, 0] = 0.0 - unit * auxiliary[0, 0, 0], 0.0 - unit * auxiliary[1, 0, 0]
    return unit * math.sqrt(max(upper[0, response, response], 0.0)), unit * noise


@subroutine
def regress_on_earlier(
    upper: np.ndarray,
    scaling: np.ndarray,
    pivots: np.ndarray,
    auxiliary: np.ndarray,
    first: int,
    stop: int,
    origin: np.ndarray,
) -> None:
    """`back_substitute`, and the multipliers of the ones before shifting in `origin`."""
    back_substitute(upper, pivots, first, stop, auxiliary)
    store(origin, 0, _at_origin(scaling, auxiliary, stop)[0])


@kernel
def regress_columns(
    upper: Floats3D,
    scaling: Floats2D,
    pivots: Floats2D,
    columns: Ints1D,
    multipliers: Out[Floats3D],
    origin: Out[Floats1D],
    tasks: int,
    task: int,
) -> None:
    """`regress_on_earlier` for one task's share of the ascending `columns`.

    Column c's results go to multipliers[:, :, c] and origin[c].
    """
    count = multipliers.shape[1]
    auxiliary, at_origin, first = np.empty((2, count, LANES)), np.empty(LANES), -1
    for c in range(len(columns)):
        vector, lane = columns[c] // LANES, columns[c] % LANES
        if vector % tasks == task:
            stop = min((vector + 1) * LANES, count)
            if first != vector * LANES:
                first = vector * LANES
                regress_on_earlier(upper, scaling, pivots, auxiliary, first, stop, at_origin)
            origin[c] = at_origin[lane]
            for half in range(2):
                for k in range(stop):
                    multipliers[half, k, c] = auxiliary[half, k, lane]
