"""Plain fits, one in each lane of a vector.

A fit is plain if it has ordinary units and full rank, and the first bound of `elimination` shows
that every column is independent. Such fits take the same steps, so they can take them together.
The steps are those of `fits.solve_one`, in the same order, so the results have the same bits. A
lane that fails any test is left to that function.

A set of lanes is an integer with a bit for each.
"""

from typing import Any

import numpy as np

from gramfit.core.rows import MIN_WEIGHT
from gramfit.kernels.arithmetic import DD
from gramfit.kernels.constants import (
    EARLIER_SQUARES,
    EPSILON,
    FIT_EXPLAINED_NORM,
    FIT_NOISE,
    FIT_RANK,
    FIT_RCOND,
    FIT_RESIDUAL_NORM,
    FIT_WEIGHT,
    FLOAT64_ROUNDING,
    LANES,
    NEARLY_COLLINEAR,
    ONE_PASS_RCOND,
    PEAK,
    ROUNDED_INTEGERS,
    SHIFT,
)
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import allocating, inline, subroutine
from gramfit.kernels.source.elimination import TINY, multiplier
from gramfit.kernels.source.fit_arrays import Results
from gramfit.kernels.source.vector import (
    above,
    address_of,
    larger,
    load,
    load_column,
    splat,
    square_root,
    store,
)

# The scratch (upper, auxiliary, columns). Each has a last axis with a place for each lane.
Lanes = tuple[np.ndarray, np.ndarray, np.ndarray]

_ALL = (1 << LANES) - 1
_WIDEST = 64  # columns: a vector of larger factors would leave the cache

# The rows of `columns`. The first five are as in `scaling` and `pivots`.
_SHIFT, _NOISE, _SAFE_NORM, _CENTRED_SQUARES, _INVERSE, _INVERSE_LOW, _VARIANCE, _SPARE = range(8)


@allocating
def lane_space(width: int) -> Lanes:
    """Room for fits whose moments have so many columns, unless that is too many."""
    width = width if width <= _WIDEST else 0
    upper, auxiliary = np.empty((2, width, width, LANES)), np.empty((2, width, LANES))
    return upper, auxiliary, np.empty((_SPARE + 1, width, LANES))


@subroutine
def solve_lanes(
    grams: np.ndarray,
    scalings: np.ndarray,
    wanted: int,
    lanes: Lanes,
    intercept: bool,
    results: Results,
    lows: np.ndarray,
    first: int,
) -> int:
    """Solve those of the `wanted` moments that are plain, and return which they were."""
    upper, auxiliary, columns = lanes
    estimates, errors, figures = results.estimates[0], results.unit_errors, results.figures
    response = len(estimates)
    if not (wanted and upper.shape[1]):
        return 0
    plain = wanted & _gather(grams, scalings, upper, columns, intercept)
    plain &= _eliminate(upper, columns, intercept)
    if not plain:
        return 0
    spare = columns[_SPARE, 0]
    origin = _regress(lanes, response, intercept)
    noise = load(columns, (_NOISE, response, 0))
    for k in range(response):
        noise = noise + abs(load(auxiliary, (0, k, 0))) * load(columns, (_NOISE, k, 0))
    dd.set_entries(auxiliary, 0, 0, origin)
    for k in range(1 - intercept, response):
        _write(estimates, k, first, 0.0 - load(auxiliary, (0, k, 0)), plain, spare)
    for k in range(len(lows)):
        _write(lows, k, first, 0.0 - load(auxiliary, (1, k, 0)), plain, spare)
    squares = larger(splat(0.0), dd.entry(upper, response, response)[0])
    _write(figures, FIT_WEIGHT, first, dd.entry(upper, 0, 0)[0], plain, spare)
    _write(figures, FIT_RANK, first, splat(response - 1.0 + intercept), plain, spare)
    _write(figures, FIT_RCOND, first, splat(ONE_PASS_RCOND), plain, spare)
    _write(figures, FIT_RESIDUAL_NORM, first, square_root(squares), plain, spare)
    _write(figures, FIT_NOISE, first, noise, plain, spare)
    if len(errors):
        explained = _variances(lanes, response, intercept)
        _write(figures, FIT_EXPLAINED_NORM, first, square_root(explained), plain, spare)
        for k in range(response):
            _write(errors, k, first, square_root(load(columns, (_VARIANCE, k, 0))), plain, spare)
    return plain


@inline
def _across(stack: np.ndarray, index: tuple[int, ...]) -> Any:
    """stack[index], and the same entry of the members that follow."""
    return load_column(address_of(stack, index), stack.strides[0], len(stack))


@inline
def _gather(
    grams: np.ndarray, scalings: np.ndarray, upper: np.ndarray, columns: np.ndarray, intercept: bool
) -> int:
    """Put each of the moments in a lane. Returns those whose units need no care."""
    width = upper.shape[1]
    for i in range(width):
        for j in range(i, width):
            dd.set_entry(upper, i, j, (_across(grams, (0, 0, i, j)), _across(grams, (0, 1, i, j))))
    weight = dd.entry(upper, 0, 0)[0]
    ordinary = above(weight, MIN_WEIGHT) & above(dd.entry(upper, width - 1, width - 1)[0], TINY)
    for j in range(width):
        squares, shift = abs(dd.entry(upper, j, j)[0]), splat(0.0)
        epsilon = earlier = splat(0.0)
        if j:
            earlier = _across(scalings, (0, EARLIER_SQUARES, j))
            shift, peak = _across(scalings, (0, SHIFT, j)), _across(scalings, (0, PEAK, j))
            epsilon = _across(scalings, (0, EPSILON, j))
            ordinary &= above(peak, 2.0**-100) & above(2.0**100, peak)
            ordinary &= above(1 / ROUNDED_INTEGERS, peak) | ~above(epsilon, 0.0)
            if not intercept:
                ordinary &= ~above(abs(shift), 0.0)
        noise = square_root(squares + earlier)
        norm = noise + abs(shift) * square_root(weight)  # at least that of the column as it came
        rounding = larger(splat(FLOAT64_ROUNDING), 4.0 * epsilon) * norm
        store(columns, (_SHIFT, j, 0), shift)
        store(columns, (_NOISE, j, 0), noise)
        store(columns, (_SAFE_NORM, j, 0), 2.0 * (rounding + ONE_PASS_RCOND * noise))
        store(columns, (_CENTRED_SQUARES, j, 0), squares)
    return ordinary


@inline
def _eliminate(upper: np.ndarray, columns: np.ndarray, intercept: bool) -> int:
    """`eliminate`, keeping every column. Returns the lanes in which that is right."""
    width, independent = upper.shape[1], _ALL
    for k in range(1 - intercept, width - 1):
        pivot, safe = dd.entry(upper, k, k), load(columns, (_SAFE_NORM, k, 0))
        share = pivot[0] / load(columns, (_CENTRED_SQUARES, k, 0))
        independent &= above(pivot[0], TINY) & above(square_root(pivot[0]), safe)
        independent &= above(share, NEARLY_COLLINEAR)
        high, low = dd.reciprocal(pivot)
        store(columns, (_INVERSE, k, 0), high)
        store(columns, (_INVERSE_LOW, k, 0), low)
        for i in range(k + 1, width):
            factor = dd.multiply((-high, -low), dd.entry(upper, k, i))
            bound = load(columns, (_SAFE_NORM, i, 0)) + abs(factor[0]) * safe
            store(columns, (_SAFE_NORM, i, 0), bound)
            for j in range(i, width):
                dd.add_to_entry(upper, i, j, dd.multiply(factor, dd.entry(upper, k, j)))
            if k == 0:
                store(columns, (_CENTRED_SQUARES, i, 0), dd.entry(upper, i, i)[0])
    return independent


@inline
def _regress(lanes: Lanes, column: int, intercept: bool) -> DD:
    """`regress_on_earlier` for one column. Returns the multiplier of the ones before shifting."""
    upper, auxiliary, columns = lanes
    zero = splat(0.0)
    dd.set_entries(auxiliary, 0, 0, (zero, zero))
    dd.set_entries(auxiliary, column, 0, (splat(1.0), zero))
    for k in range(column - 1, 0 - intercept, -1):
        inverse = load(columns, (_INVERSE, k, 0)), load(columns, (_INVERSE_LOW, k, 0))
        dd.set_entries(auxiliary, k, 0, multiplier(upper, inverse, k, column + 1, auxiliary))
    total = dd.entries(auxiliary, 0, 0)
    for k in range(1, column + 1):
        shift = -load(columns, (_SHIFT, k, 0)), zero
        total = dd.add_term(total, dd.multiply(shift, dd.entries(auxiliary, k, 0)))
    return dd.two_sum(total[0], total[1])


@inline
def _variances(lanes: Lanes, response: int, intercept: bool) -> Any:
    """Fill in the diagonal of (XᵀWX)⁻¹. Returns the explained sum of squares."""
    upper, auxiliary, columns = lanes
    explained = splat(0.0)
    for k in range(response):
        store(columns, (_VARIANCE, k, 0), splat(0.0))
    for j in range(1 - intercept, response):
        store(auxiliary, (0, 0, 0), _regress(lanes, j, intercept)[0])
        inverse, effect = load(columns, (_INVERSE, j, 0)), dd.entry(upper, j, response)[0]
        for k in range(j + 1):
            a = load(auxiliary, (0, k, 0))
            store(columns, (_VARIANCE, k, 0), load(columns, (_VARIANCE, k, 0)) + a * inverse * a)
        if j:
            explained = explained + effect * inverse * effect
    return explained


@inline
def _write(
    table: np.ndarray, row: int, first: int, values: Any, which: int, spare: np.ndarray
) -> None:
    """Put some lanes of `values` in a row of `table`, where lane 0 belongs in column `first`."""
    if which == _ALL:
        store(table, (row, first), values)
        return
    store(spare, 0, values)
    for lane in range(LANES):
        if which >> lane & 1:
            table[row, first + lane] = spare[lane]
