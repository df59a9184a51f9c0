"""Linear combinations of columns in double-double: fitted values and residuals."""

from typing import Any

import numpy as np

from gramfit.kernels.arithmetic import DD
from gramfit.kernels.constants import LANES
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline, kernel, nonallocating_kernel
from gramfit.kernels.source.layout import ADDRESS, STRIDE, aligned_empty, lay_out
from gramfit.kernels.source.reading import advance, plan_prefetch, read_columns
from gramfit.kernels.source.signatures import (
    Floats1D,
    Floats2D,
    Floats3D,
    Int32s1D,
    Ints1D,
    Out,
    Strided,
)
from gramfit.kernels.source.tile import BIAS, SIDE, column_start
from gramfit.kernels.source.vector import address_of, fma, load_column, prefetch, splat, store

_ROWS = 64  # in a block
_HEIGHT = _ROWS + 8  # panels a power of two apart would compete for one place in the cache
_RUN = 4 * LANES  # rows whose sums stay in registers together
_LINES = _RUN // 8  # of the cache, that a run of one column fills


@inline
def times(a: DD, b: Any) -> DD:
    """A double-double times a float."""
    high = a[0] * b
    return high, fma(a[1], b, fma(a[0], b, -high))


@inline
def _run(places: np.ndarray, j: int, row: int) -> Any:
    """Four vectors of column j, from a row of the block."""
    stride = places[STRIDE, np.uintp(j)]
    address, step = places[ADDRESS, np.uintp(j)] + row * stride, LANES * stride
    return (
        load_column(address, 8, LANES),
        load_column(address + step, 8, LANES),
        load_column(address + 2 * step, 8, LANES),
        load_column(address + 3 * step, 8, LANES),
    )


@inline
def _plus_term(total: DD, slope: DD, x: Any, centre: float, is_biased: bool) -> DD:
    """total + slope (x - centre). As in `tile`, a bias in the total makes `high - new` exact."""
    high, low = total
    if centre != 0.0:
        x, x_low = dd.two_sum(x, -centre)
        low = fma(slope[0], x_low, low)
    if not is_biased:
        return dd.add_term((high, low), times(slope, x))
    new = fma(slope[0], x, high)
    return new, low + fma(slope[1], x, fma(slope[0], x, high - new))


@inline
def _biases(places: np.ndarray, row: int, coef: np.ndarray, centre: np.ndarray) -> Any:
    """For each row of a run, a multiple of the sum of its terms' sizes."""
    a = b = c = d = splat(0.0)
    for j in range(1, len(centre)):
        x, size, at = _run(places, j, row), abs(coef[0, j]), centre[j]
        a, b = fma(size, abs(x[0] - at), a), fma(size, abs(x[1] - at), b)
        c, d = fma(size, abs(x[2] - at), c), fma(size, abs(x[3] - at), d)
    return BIAS * a, BIAS * b, BIAS * c, BIAS * d


@inline
def _combine_block(
    places: np.ndarray,
    rows: int,
    coef: np.ndarray,
    centre: np.ndarray,
    ahead: np.ndarray,
    sums: np.ndarray,
    is_biased: bool,
) -> None:
    """One combination for a block's rows. Meanwhile it fetches the addresses in `ahead`."""
    fetched, zero = 0, splat(0.0)
    for row in range(0, rows, _RUN):
        biases = _biases(places, row, coef, centre) if is_biased else (zero, zero, zero, zero)
        a, b, c, d = (biases[0], zero), (biases[1], zero), (biases[2], zero), (biases[3], zero)
        for j in range(1, len(centre)):
            if fetched + _LINES <= len(ahead):
                for line in range(_LINES):
                    prefetch(ahead[np.uintp(fetched + line)])
                fetched += _LINES
            x, slope, at = _run(places, j, row), (coef[0, j], coef[1, j]), centre[j]
            a = _plus_term(a, slope, x[0], at, is_biased)
            b = _plus_term(b, slope, x[1], at, is_biased)
            c = _plus_term(c, slope, x[2], at, is_biased)
            d = _plus_term(d, slope, x[3], at, is_biased)
        for k, total in enumerate((a, b, c, d)):
            high, low = dd.add_term((coef[0, 0], coef[1, 0]), (total[0] - biases[k], total[1]))
            high, low = dd.two_sum(high, low)
            store(sums, (0, row + k * LANES), high)
            store(sums, (1, row + k * LANES), low)


@inline
def _place_block(
    layout: np.ndarray, start: int, rows: int, panels: np.ndarray, places: np.ndarray
) -> None:
    """Lay out a block in `places`, so that each vector of rows is contiguous.

    The last columns are read where they lie if they are contiguous. The others are copied.
    """
    width = copied = layout.shape[1]
    while rows == _ROWS and copied > 1 and layout[STRIDE, copied - 1] == 8:
        copied -= 1
    read_columns(layout, 1, copied, start, rows, panels, _HEIGHT)
    for j in range(1, copied):
        places[ADDRESS, j] = address_of(panels, column_start(j, _HEIGHT))
        places[STRIDE, j] = 8 * SIDE
    for j in range(copied, width):
        places[ADDRESS, j], places[STRIDE, j] = layout[ADDRESS, j] + 8 * start, 8


@kernel
def linear_combinations(
    description: Ints1D,
    rows: int,
    coefs: Floats3D,
    centres: Floats2D,
    out: Out[Floats3D],
    first: int,
) -> None:
    """For each f, the sum over j of coefs[f, :, j] * (column j - centres[f, j]).

    Column 0 is ones. The high parts go to out[0, f], from its place `first`, and the low parts to
    out[1, f] if there is one.
    """
    width = centres.shape[1]
    layout, places = np.empty((2, width), np.intp), np.empty((2, width), np.intp)
    lay_out(description, layout)
    sums, panels = np.empty((2, _ROWS)), aligned_empty((width + SIDE) * _HEIGHT)
    plan, lines = plan_prefetch(layout, width, _ROWS, rows)
    for start in range(0, rows, _ROWS):
        block = min(_ROWS, rows - start)
        _place_block(layout, start, block, panels, places)
        advance(plan, lines)
        for f in range(len(coefs)):
            ahead = plan[ADDRESS, f * lines // len(coefs) : (f + 1) * lines // len(coefs)]
            if len(out) == 1:  # a bias halves the work, and costs the low parts a digit
                _combine_block(places, block, coefs[f], centres[f], ahead, sums, True)
            else:
                _combine_block(places, block, coefs[f], centres[f], ahead, sums, False)
            for half in range(len(out)):
                target = out[half, f, first + start :]
                for row in range(block):
                    target[row] = sums[half, row]


@nonallocating_kernel
def add_sparse_combination(
    starts: Ints1D,
    columns: Int32s1D,
    values: Floats1D,
    coef: Floats2D,
    centre: Floats1D,
    high: Out[Floats1D],
    low: Out[Floats1D],
) -> None:
    """Add one such sum over sparse columns. `centre` is zero for all the others."""
    offset = 0.0, 0.0
    for j in range(len(centre)):
        if centre[j] != 0.0:
            offset = dd.add(offset, times((coef[0, j], coef[1, j]), -centre[j]))
    for row in range(len(starts) - 1):
        total = dd.add_term((high[row], low[row]), offset)
        for at in range(np.uintp(starts[row] - starts[0]), np.uintp(starts[row + 1] - starts[0])):
            column = np.uintp(columns[at] + 1)
            total = dd.add_term(total, times((coef[0, column], coef[1, column]), values[at]))
        high[row], low[row] = dd.two_sum(total[0], total[1])


@nonallocating_kernel
def combine_rows(multipliers: Strided[Floats3D], rows: Floats3D, out: Out[Floats3D]) -> None:
    """Add multipliersᵀ @ rows to `out`, which is zero. Most multipliers are, and cost nothing."""
    for i in range(out.shape[1]):
        for k in range(rows.shape[1]):
            if multipliers[0, k, i] != 0.0:
                factor = dd.entry(multipliers, k, i)
                for j in range(out.shape[2]):
                    term = dd.multiply(factor, dd.entry(rows, k, j))
                    dd.set_entry(out, i, j, dd.add_term(dd.entry(out, i, j), term))
        for j in range(out.shape[2]):
            dd.set_entry(out, i, j, dd.two_sum(out[0, i, j], out[1, i, j]))


@nonallocating_kernel
def mirror(gram: Floats3D, out: Out[Floats3D]) -> None:
    """The leading part of a Gram matrix, normalised, with both its triangles."""
    for i in range(out.shape[1]):
        for j in range(i, out.shape[1]):
            value = dd.two_sum(gram[0, i, j], gram[1, i, j])
            dd.set_entry(out, i, j, value)
            dd.set_entry(out, j, i, value)
