"""Rows in orthonormal columns, their scores, and their influence on a fit.

Rows are taken in `blocks`. Only residuals need more than float64. Each long step takes some
addresses of the next block as `ahead`, and fetches them at an even pace.
"""

import math

import numpy as np

from gramfit.kernels.constants import FULL_LEVERAGE, LANES
from gramfit.kernels.source import dd
from gramfit.kernels.source.blocks import (
    LINE,
    ROWS,
    RUN,
    SPAN,
    fetch,
    four,
    multiply,
    new_block,
    plus_multiple,
    read_dense,
    read_sparse,
    row_ends,
    varying,
    write,
)
from gramfit.kernels.source.compiling import kernel, nonallocating_kernel, subroutine
from gramfit.kernels.source.layout import ADDRESS, lay_out
from gramfit.kernels.source.reading import advance, plan_prefetch
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Int32s1D, Ints1D, Out
from gramfit.kernels.source.vector import fma, load, splat, store, totals


@subroutine
def _clear_weightless(x: np.ndarray, weights: np.ndarray, lines: int, rows: int) -> None:
    """A row of weight zero may hold values so large that its z would overflow."""
    count = 0
    for row in range(rows):
        count += weights[row] == 0.0
    for row in range(rows if count else 0):
        if weights[row] == 0.0:
            for j in range(lines):
                x[j * LINE + row] = 0.0


@subroutine
def _subtract_fit(
    y: np.ndarray, x: np.ndarray, rows: int, coef: np.ndarray, centre: np.ndarray, ahead: np.ndarray
) -> None:
    """Make y the residual from a `LinearPredictor`, which is summed in double-double."""
    share = len(ahead) * LANES // ROWS + 1
    for row in range(0, rows, LANES):
        fetch(ahead, row // LANES, share)
        total = dd.add_term((load(y, row), splat(0.0)), (-coef[0, -1], -coef[1, -1]))
        for j in range(1, len(centre)):
            slope, value = (-coef[0, j], -coef[1, j]), load(x, j * LINE + row)
            if centre[j] == 0.0:
                total = dd.add_term(total, dd.multiply(slope, (value, 0.0)))
            else:
                total = dd.add_term(total, dd.multiply(slope, dd.two_sum(value, -centre[j])))
        store(y, row, total[0] + total[1])


@subroutine
def _transform(
    z: np.ndarray,
    x: np.ndarray,
    rows: int,
    shifts: np.ndarray,
    scales: np.ndarray,
    multipliers: np.ndarray,
    ends: np.ndarray,
    ahead: np.ndarray,
) -> None:
    """z[c] = the sum over j of multipliers[c, j] * (x[j] - shifts[j]) * scales[j]. It spoils x."""
    share = len(ahead) * RUN // ROWS + 1
    for j in range(len(shifts)):
        shift, scale = shifts[j], scales[j]
        for at in range(j * LINE, j * LINE + rows, LANES):
            store(x, at, (load(x, at) - shift) * scale)
    for row in range(0, rows, RUN):
        fetch(ahead, row // RUN, share)
        multiply(z[row:], x[row:], RUN, multipliers, ends)


@subroutine
def _add_lengths(squares: np.ndarray, z: np.ndarray, rank: int, rows: int) -> None:
    """Add each row's zᵀz."""
    for row in range(0, rows, LANES):
        total = load(squares, row)
        for at in range(row, rank * LINE, LINE):
            total = fma(load(z, at), load(z, at), total)
        store(squares, row, total)


@subroutine
def _add_products(meat: np.ndarray, z: np.ndarray, rank: int, rows: int, ahead: np.ndarray) -> None:
    """meat += Σ z zᵀ, on and below the diagonal. A block's sums are added without rounding."""
    zeros = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
    share = len(ahead) // max(rank, 1) + 1
    for j in range(0, rank, SPAN):
        for i in range(j, rank):
            if j == 0:
                fetch(ahead, i, share)
            left = right = zeros
            for row in range(0, rows, LANES):
                value = load(z, i * LINE + row)
                left = plus_multiple(left, value, four(z, j * LINE + row, LINE))
                right = plus_multiple(right, value, four(z, (j + 4) * LINE + row, LINE))
            dd.add_to_entries(meat, i, j, (totals(left + right), 0.0))
            if LANES < SPAN:
                dd.add_to_entries(meat, i, j + 4, (totals(right + left), 0.0))


@kernel
def transform_rows(
    description: Ints1D,
    lines: Ints1D,
    starts: Ints1D,
    columns: Int32s1D,
    values: Floats1D,
    first: int,
    stop: int,
    shifts: Floats1D,
    scales: Floats1D,
    multipliers: Floats2D,
    out: Out[Floats2D],
    squares: Out[Floats2D],
) -> None:
    """For rows [first, stop): z, unless `out` has no rows; and zᵀz, as the one row of `squares`.

    The described columns begin at row `first`, and `lines` has the place of each among all the
    columns. The others are in compressed rows, if there are any `starts`.
    """
    (rank, width), ends = multipliers.shape, row_ends(multipliers)
    layout = np.empty((2, len(lines)), np.intp)
    lay_out(description, layout)
    x, z, lengths = new_block(width), new_block(width), np.empty(ROWS)
    plan, count = plan_prefetch(layout, varying(layout), ROWS, stop - first)
    for start in range(first, stop, ROWS):
        rows = min(ROWS, stop - start)
        if len(starts):
            read_sparse(x, width, starts[start : start + rows + 1], columns, values)
        read_dense(x, z, layout, lines, start - first, rows)
        advance(plan, count)
        _transform(z, x, rows, shifts, scales, multipliers, ends, plan[ADDRESS, :count])
        lengths.fill(0.0)
        _add_lengths(lengths, z, rank, rows)
        write(out, start, z, rows)
        write(squares, start, lengths, rows)


@nonallocating_kernel
def weigh_residuals(
    errors: Out[Floats1D], weights: Floats1D, leverage: Out[Floats1D], power: float, copies: bool
) -> None:
    """Multiply each residual by w / (1 - h)^power, for a power of 0, 1/2 or 1.

    `leverage` is for a weight of one, and becomes h. With `copies`, a row stands for w rows of
    weight one, whose squared scores add up, so it gets √w.
    """
    for row in range(len(errors)):
        errors[row] *= math.sqrt(weights[row]) if copies else weights[row]
    for row in range(len(errors) if power else 0):
        leverage[row] = h = leverage[row] * (1.0 if copies else weights[row])
        rest = 1.0 - (h if h < FULL_LEVERAGE else FULL_LEVERAGE)
        errors[row] /= rest if power == 1.0 else math.sqrt(rest)


@kernel
def score_rows(
    description: Ints1D,
    lines: Ints1D,
    starts: Ints1D,
    columns: Int32s1D,
    values: Floats1D,
    first: int,
    stop: int,
    shifts: Floats1D,
    scales: Floats1D,
    multipliers: Floats2D,
    coef: Floats2D,
    centre: Floats1D,
    sigma: float,
    power: float,
    copies: bool,
    high: float,
    out: Out[Floats2D],
    meat: Out[Floats3D],
) -> int:
    """Each row's score s: its z, as in `transform_rows`, times `weigh_residuals` of e / sigma.

    Three more columns are described: y, w, and what to add to zᵀz for the leverage. The scores go
    to `out`; or if that has no rows, Σ s sᵀ is added to the lower triangle of `meat`.
    It gives up at a row whose leverage is above `high`, and then returns 0.
    """
    (rank, width), ends = multipliers.shape, row_ends(multipliers)
    layout = np.empty((2, len(lines)), np.intp)
    lay_out(description, layout)
    x, z = new_block(width + 3), new_block(width + 3)
    plan, count = plan_prefetch(layout, varying(layout), ROWS, stop - first)
    ahead, part = plan[ADDRESS, :count], count // (2 if len(out) else 3)
    y, w, leverage = x[width * LINE :], x[(width + 1) * LINE :], x[(width + 2) * LINE :]
    for start in range(first, stop, ROWS):
        rows = min(ROWS, stop - start)
        if len(starts):
            read_sparse(x, width, starts[start : start + rows + 1], columns, values)
        read_dense(x, z, layout, lines, start - first, rows)
        advance(plan, count)
        _clear_weightless(x, w, width + 3, rows)
        _subtract_fit(y, x, rows, coef, centre, ahead[:part])
        _transform(z, x, rows, shifts, scales, multipliers, ends, ahead[part : 2 * part])
        if power:
            _add_lengths(leverage, z, rank, rows)
        for row in range(0, rows, LANES):
            store(y, row, load(y, row) / sigma)
        weigh_residuals(y[:rows], w, leverage, power, copies)
        above = 0
        for row in range(rows if power else 0):
            above += (leverage[row] > high) & (w[row] > 0.0)
        if above:
            return 0
        y[rows:ROWS].fill(0.0)
        for row in range(0, rows, LANES):
            factor = load(y, row)
            for at in range(row, rank * LINE, LINE):
                store(z, at, load(z, at) * factor)
        if len(out):
            write(out, start, z, rows)
        else:
            _add_products(meat, z, rank, rows, ahead[2 * part :])
    return 1


@kernel
def add_squared_windows(meat: Out[Floats3D], scores: Floats2D, window: int) -> None:
    """Add Σ m mᵀ to the lower triangle, where each m is a sum of `window` neighbouring scores."""
    rank, size = scores.shape
    sums, carried, nothing = new_block(rank), np.zeros(rank), np.empty(0, np.intp)
    for c in range(rank):
        for row in range(min(window - 1, size)):
            carried[c] += scores[c, row]
    for start in range(0, size - window + 1, ROWS):
        rows = min(ROWS, size - window + 1 - start)
        for c in range(rank):
            leaving, entering = scores[c, start:], scores[c, start + window - 1 :]
            line, total = sums[c * LINE :], carried[c]
            for row in range(rows):
                line[row] = total + entering[row]
                total += entering[row] - leaving[row]
            line[rows:ROWS].fill(0.0)
            carried[c] = total
        _add_products(meat, sums, rank, rows, nothing)


@kernel
def measure_influence(
    errors: Floats1D,
    leverage: Out[Floats1D],
    sigma: float,
    df: float,
    rank: int,
    high: float,
    studentized: Out[Floats1D],
    cooks: Out[Floats1D],
) -> int:
    """Fill in R's rstudent and cooks.distance. A leverage that is 1 but for rounding becomes 1.

    With leverage h and r = e / (sigma √(1 - h)), they are r √((df - 1) / (df - r²)) and
    r² h / (rank (1 - h)). They lose digits as h + e² / RSS nears 1, so it returns the number of
    rows in which that is above `high`.
    """
    above = 0
    for row in range(len(errors)):
        h = 1.0 if abs(leverage[row] - 1.0) < 1.0 - FULL_LEVERAGE else leverage[row]
        one_minus_h = 1.0 - h if h < 1.0 else math.nan
        error = errors[row] / sigma
        square = error * error / one_minus_h
        above += error * error > (high - h) * df
        rest = df - square  # RSS / sigma² without the row
        rest = 0.0 if abs(rest) < 1e-13 * df else rest
        leverage[row], cooks[row] = h, square * h / (one_minus_h * rank)
        studentized[row] = (
            error * math.sqrt((df - 1.0) / (rest * one_minus_h)) if df > 1.0 else math.nan
        )
    return above
