"""The steps of a lasso or elastic net from the rows, in float64.

A working set's column j is x - offsets[j] · roots, where x has values[spans[0, j]:spans[1, j]].
Those are in the same span of `rows`; or, without `rows`, there is one for every row.
The penalty is (l1, l2, positive), for l1 Σ |β| + l2 Σ β² / 2.
"""

import math

import numpy as np

from gramfit.kernels.source.compiling import inline, kernel, nonallocating_kernel, subroutine
from gramfit.kernels.source.penalised import soft_threshold
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Int32s1D, Ints2D, Out
from gramfit.kernels.source.wide import add_multiple, dot, sparse_add_multiple, sparse_dot

_HISTORY = 9  # the sweeps between extrapolations
_NEAR = 0.9  # of l1: a column whose product with the residuals is this large may soon enter

Penalty = tuple[float, float, bool]
Columns = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # spans, values, offsets, roots


@nonallocating_kernel
def rank_columns(
    products: Floats1D, coef: Floats1D, squares: Floats1D, penalty: Penalty, ranks: Out[Floats1D]
) -> float:
    """Return the most by which an optimality condition fails, over its column's norm.

    `ranks` gets that for the columns near to entering, ∞ for those in use, and -∞ for the rest.
    """
    l1, l2, positive = penalty
    worst = 0.0
    for j in range(len(coef)):
        ranks[j], pull = -math.inf, products[j] if positive else abs(products[j])
        if coef[j] != 0.0:
            slack = abs(products[j] - l2 * coef[j] - math.copysign(l1, coef[j]))
            ranks[j], worst = math.inf, max(worst, slack / math.sqrt(squares[j] + l2))
        elif pull > _NEAR * l1 and squares[j] > 0.0:
            ranks[j] = (pull - l1) / math.sqrt(squares[j] + l2)
            worst = max(worst, ranks[j])
    return worst


@kernel
def descend_on_rows(
    spans: Ints2D,
    rows: Int32s1D | None,
    values: Floats1D,
    offsets: Floats1D,
    roots: Floats1D,
    squares: Floats1D,
    target: Floats1D,
    penalty: Penalty,
    wanted: float,
    most: int,
    coef: Out[Floats1D],
    residuals: Out[Floats1D],
) -> int:
    """Coordinate descent with Anderson extrapolation, until no step moves the fit by `wanted`.

    Returns the number of sweeps, which is over `most` if it didn't get there. Sets `residuals`.
    """
    columns, size = (spans, values, offsets, roots), len(target)
    coefs, fits = np.empty((_HISTORY, len(coef))), np.empty((_HISTORY, size))
    system, shares = np.empty((_HISTORY - 1, _HISTORY - 1)), np.empty(_HISTORY - 1)
    _set_residuals(columns, rows, target, coef, residuals)
    sweeps, is_calm = 1, False
    while sweeps <= most:
        at = (sweeps - 1) % _HISTORY
        is_whole = is_calm or at == 0  # the other sweeps pass over the zeros
        is_calm = _sweep(columns, rows, squares, penalty, is_whole, coef, residuals) <= wanted**2
        if is_calm and is_whole:
            break
        _copy(coef, coefs[at])
        _copy(residuals, fits[at])
        if at == _HISTORY - 1:
            _anderson_shares(fits, system, shares)
            step, moved = coefs[0], fits[0]
            _mix(coefs, shares, step)
            _step_if_better(columns, rows, penalty, step, moved, coef, residuals)
        sweeps += 1
    _set_residuals(columns, rows, target, coef, residuals)  # free of all the steps' rounding
    return sweeps


@inline
def _copy(source: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = source[i]


@inline
def _product(columns: Columns, rows: np.ndarray | None, j: int, vector: np.ndarray) -> float:
    start, stop = columns[0][0, j], columns[0][1, j]
    if rows is None:
        return dot(columns[1][start:stop], vector)
    return sparse_dot(rows[start:stop], columns[1][start:stop], vector)


@inline
def _add(columns: Columns, rows: np.ndarray | None, j: int, times: float, out: np.ndarray) -> None:
    start, stop = columns[0][0, j], columns[0][1, j]
    if rows is None:
        add_multiple(columns[1][start:stop], times, out)
    else:
        sparse_add_multiple(rows[start:stop], columns[1][start:stop], times, out)


@subroutine
def _set_product(
    columns: Columns, rows: np.ndarray | None, coef: np.ndarray, out: np.ndarray
) -> None:
    """Aβ."""
    _, _, offsets, roots = columns
    out[:] = 0.0
    for j in range(len(coef)):
        if coef[j] != 0.0:
            _add(columns, rows, j, coef[j], out)
    add_multiple(roots, -dot(offsets, coef), out)


@subroutine
def _set_residuals(
    columns: Columns, rows: np.ndarray | None, target: np.ndarray, coef: np.ndarray, out: np.ndarray
) -> None:
    _set_product(columns, rows, coef, out)
    for i in range(len(out)):
        out[i] = target[i] - out[i]


@subroutine
def _sweep(
    columns: Columns,
    rows: np.ndarray | None,
    squares: np.ndarray,
    penalty: Penalty,
    is_whole: bool,
    coef: np.ndarray,
    residuals: np.ndarray,
) -> float:
    """Returns the largest step's square, in the units of the residuals.

    The offsets' part of the residuals is owed until the end, so that a step stays sparse.
    """
    (_, _, offsets, roots), (l1, l2, positive) = columns, penalty
    weight, total = dot(roots, roots), dot(roots, residuals)
    largest = owed = 0.0
    for j in range(len(coef)):
        if is_whole or coef[j] != 0.0:
            product = _product(columns, rows, j, residuals) + offsets[j] * (owed * weight - total)
            best = soft_threshold(product + squares[j] * coef[j], l1, positive) / (squares[j] + l2)
            step, coef[j] = best - coef[j], best
            if step != 0.0:
                _add(columns, rows, j, -step, residuals)
                owed += step * offsets[j]
                largest = max(largest, step * step * (squares[j] + l2))
    add_multiple(roots, owed, residuals)
    return largest


@subroutine
def _anderson_shares(fits: np.ndarray, system: np.ndarray, shares: np.ndarray) -> None:
    """Those of the iterates whose steps S most nearly cancel: (SSᵀ)⁻¹ 1. It overwrites `fits`."""
    count = len(shares)
    for k in range(count):
        add_multiple(fits[k + 1], -1.0, fits[k])
    for k in range(count):
        for other in range(k + 1):
            system[k, other] = system[other, k] = dot(fits[k], fits[other])
        system[k, k] *= 1 + 1e-12
        shares[k] = 1.0
    for k in range(count):  # Gauss-Jordan elimination
        for other in range(count):
            if other != k:
                ratio = system[other, k] / system[k, k]
                add_multiple(system[k], -ratio, system[other])
                shares[other] -= ratio * shares[k]
    for k in range(count):
        shares[k] /= system[k, k]


@subroutine
def _mix(coefs: np.ndarray, shares: np.ndarray, step: np.ndarray) -> None:
    """The step from the last iterate to their mixture, or to zero where that has another sign."""
    whole = 0.0
    for share in shares:
        whole += share
    for j in range(len(step)):
        last, change = coefs[-1, j], 0.0
        for k in range(len(shares)):
            change += shares[k] / whole * (coefs[k + 1, j] - last)
        step[j] = change if (last + change) * last > 0.0 else -last


@subroutine
def _step_if_better(
    columns: Columns,
    rows: np.ndarray | None,
    penalty: Penalty,
    step: np.ndarray,
    moved: np.ndarray,
    coef: np.ndarray,
    residuals: np.ndarray,
) -> None:
    """The gain comes from differences, as it may be below the objective's rounding."""
    l1, l2, _ = penalty
    _set_product(columns, rows, step, moved)
    gain = dot(moved, residuals) - dot(moved, moved) / 2
    for j in range(len(coef)):
        gain -= step[j] * (math.copysign(l1, coef[j]) + l2 * (coef[j] + step[j] / 2))
    if gain > 0.0:
        add_multiple(step, 1.0, coef)
        add_multiple(moved, -1.0, residuals)


@kernel
def newton_within_signs(factor: Out[Floats2D], descent: Out[Floats1D], coef: Out[Floats1D]) -> None:
    """Move `coef` by H⁻¹ descent, where H = UᵀU for the upper triangle `factor`.

    A coefficient that reaches zero on the way is dropped, and the others go on without it.
    """
    size, step = len(coef), np.empty(len(coef))
    for _ in range(size):
        _copy(descent, step)
        for j in range(size):
            if coef[j] != 0.0:
                step[j] /= factor[j, j]
                add_multiple(factor[j, j + 1 :], -step[j], step[j + 1 :])
        share, gone = 1.0, -1
        for j in range(size - 1, -1, -1):
            rest = step[j] - dot(factor[j, j + 1 :], step[j + 1 :])
            step[j] = rest / factor[j, j] if coef[j] != 0.0 else 0.0
            if coef[j] * (coef[j] + share * step[j]) < 0.0:
                share, gone = -coef[j] / step[j], j
        for j in range(size):
            moved = coef[j] + share * step[j]
            descent[j] *= 1.0 - share
            if coef[j] != 0.0 and (j == gone or moved * coef[j] <= 0.0):
                moved = 0.0
                _drop(factor, coef, j)
            coef[j] = moved
        if gone < 0:
            return


@subroutine
def _drop(factor: np.ndarray, coef: np.ndarray, gone: int) -> None:
    """Givens rotations fold a row of the factor into those below it that are still in use."""
    for j in range(gone + 1, len(coef)):
        if coef[j] != 0.0:
            kept, spare = factor[j, j:], factor[gone, j:]
            length = math.sqrt(kept[0] ** 2 + spare[0] ** 2)
            cos, sin = kept[0] / length, spare[0] / length
            for k in range(len(kept)):
                kept[k], spare[k] = cos * kept[k] + sin * spare[k], cos * spare[k] - sin * kept[k]
