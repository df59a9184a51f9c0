"""Ridge's leave-one-out residuals. `estimators.tuning.leave_one_out` has the method.

A block holds a few rows of some columns, one column after another.
"""

from typing import Any

import numpy as np

from gramfit.kernels.constants import LANES
from gramfit.kernels.source.compiling import inline, kernel, subroutine
from gramfit.kernels.source.layout import ADDRESS, STRIDE, aligned_empty, lay_out
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Ints1D, Out
from gramfit.kernels.source.vector import fma, load, load_column, prefetch, splat, store, total

_ROWS = 48  # in a block
_SPAN = 3 * LANES  # four sums of so many rows are enough to keep the multipliers busy


@inline
def _add_multiple(sums: Any, factor: float, x: Any) -> Any:
    return fma(factor, x[0], sums[0]), fma(factor, x[1], sums[1]), fma(factor, x[2], sums[2])


@inline
def _store_span(block: np.ndarray, at: int, sums: Any) -> None:
    store(block, at, sums[0])
    store(block, at + LANES, sums[1])
    store(block, at + 2 * LANES, sums[2])


@subroutine
def _multiply(matrix: np.ndarray, block: np.ndarray, product: np.ndarray) -> None:
    """Column i of the product is Σ matrix[i, j] · column j. The last may be found repeatedly."""
    last = len(matrix) - 1
    for i in range(0, len(matrix), 4):
        places = i, min(i + 1, last), min(i + 2, last), min(i + 3, last)
        p, q, r, s = matrix[places[0]], matrix[places[1]], matrix[places[2]], matrix[places[3]]
        for row in range(0, _ROWS, _SPAN):
            a = b = c = d = splat(0.0), splat(0.0), splat(0.0)
            for j in range(len(p)):
                at = j * _ROWS + row
                x = load(block, at), load(block, at + LANES), load(block, at + 2 * LANES)
                a, b = _add_multiple(a, p[j], x), _add_multiple(b, q[j], x)
                c, d = _add_multiple(c, r[j], x), _add_multiple(d, s[j], x)
            for k, sums in enumerate((a, b, c, d)):
                _store_span(product, places[k] * _ROWS + row, sums)


@subroutine
def _read(layout: np.ndarray, shifts: np.ndarray, start: int, rows: int, block: np.ndarray) -> None:
    """The columns less their shifts, from row `start`. Zeros fill up the block."""
    for j in range(len(shifts)):
        stride = layout[STRIDE, j]
        address = layout[ADDRESS, j] + start * stride
        for row in range(0, _ROWS, LANES):
            prefetch(address + (_ROWS + row + j % LANES) * stride)  # some of the next block
            x = load_column(address + row * stride, stride, rows - start - row)
            store(block, j * _ROWS + row, x - shifts[j] * (load(block, row) if j else x))


@kernel
def left_out_residuals(
    description: Ints1D,
    rows: int,
    shifts: Floats1D,
    multipliers: Floats2D,
    inverses: Floats2D,
    coef: Floats3D,
    squares: Out[Floats2D],
    residuals: Out[Floats3D],
) -> None:
    """For each response and alpha, e = (y - coef · z) / (1 - w inverses · z²), and squares += w e².

    The columns are [1, X, y, w], each less its shift, and z = multipliers · [1, X].
    `residuals` gets each row's e, unless it has room for no rows.
    """
    (rank, count), (responses, alphas) = multipliers.shape, squares.shape
    layout = np.empty((2, len(shifts)), np.intp)
    lay_out(description, layout)
    x, z = aligned_empty(len(shifts) * _ROWS), aligned_empty(2 * rank * _ROWS)
    fits, leverages = aligned_empty(alphas * _ROWS), aligned_empty(alphas * _ROWS)
    weights, squared = x[(count + responses) * _ROWS :], z[rank * _ROWS :]
    for start in range(0, rows, _ROWS):
        _read(layout, shifts, start, rows, x)
        _multiply(multipliers, x, z)
        for at in range(0, rank * _ROWS, LANES):
            store(squared, at, load(z, at) * load(z, at))
        _multiply(inverses, squared, leverages)
        for k in range(responses):
            _multiply(coef[k], z, fits)
            for alpha in range(alphas):
                sums = splat(0.0)
                for row in range(0, _ROWS, LANES):
                    at, w = alpha * _ROWS + row, load(weights, row)
                    error = load(x, (count + k) * _ROWS + row) - load(fits, at)
                    error = error / (1.0 - w * load(leverages, at))
                    sums = fma(w * error, error, sums)
                    store(fits, at, error)
                squares[k, alpha] += total(sums)
                for row in range(min(_ROWS, residuals.shape[2] - start)):
                    residuals[k, alpha, start + row] = fits[alpha * _ROWS + row]
