"""The pass of `linalg.correction`: exact residuals, and their sums of products with the columns."""

from typing import Any

import numpy as np

from gramfit.kernels.constants import LANES
from gramfit.kernels.source import dd
from gramfit.kernels.source.combinations import times
from gramfit.kernels.source.compiling import inline, kernel
from gramfit.kernels.source.layout import ADDRESS, aligned_empty, lay_out
from gramfit.kernels.source.reading import advance, plan_prefetch, read_columns
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Ints1D, Out
from gramfit.kernels.source.tile import SIDE, column_start
from gramfit.kernels.source.vector import fma, largest, load, prefetch, splat, store

_ROWS = 64  # in a block
_LINES = 5  # fetched in a turn: over half of those that a column of a block fills


@inline
def _fetch(ahead: np.ndarray, turn: int) -> None:
    """A block has two turns for each column, which share the lines of the next."""
    for at in range(turn * _LINES, (turn + 1) * _LINES):
        prefetch(ahead[min(np.uintp(at), np.uintp(len(ahead) - 1))])


@inline
def _add_column(residuals: np.ndarray, multiplier: Any, column: np.ndarray, shift: float) -> None:
    for row in range(0, _ROWS, LANES):
        term = times(multiplier, load(column, row * SIDE) - shift)
        dd.set_entries(residuals, 0, row, dd.add_term(dd.entries(residuals, 0, row), term))


@inline
def _weigh(residuals: np.ndarray, weights: np.ndarray) -> tuple[float, Any]:
    """From r to wr. Returns the largest Σ|wr| of any lane, and each lane's Σwr²."""
    sizes, squares = splat(0.0), (splat(0.0), splat(0.0))
    for row in range(0, _ROWS, LANES):
        high, low = dd.entries(residuals, 0, row)
        residual = dd.two_sum(high, low)
        weighted = times(residual, load(weights, row * SIDE))
        dd.set_entries(residuals, 0, row, weighted)
        sizes = sizes + abs(weighted[0])
        squares = dd.add_term(squares, dd.multiply(weighted, residual))
    return largest(sizes), squares


@inline
def _products(residuals: np.ndarray, column: np.ndarray, shift: float, bias: float) -> Any:
    """Each lane's sum of products, from a `bias` as in `tile`."""
    high, low = splat(bias), splat(0.0)
    for row in range(0, _ROWS, LANES):
        z, residual = load(column, row * SIDE) - shift, dd.entries(residuals, 0, row)
        new = fma(z, residual[0], high)
        high, low = new, low + fma(z, residual[1], fma(z, residual[0], high - new))
    return high - bias, low


@kernel
def add_residual_products(
    products: Out[Floats2D],
    coef: Floats2D,
    shifts: Floats1D,
    centre: Floats1D,
    bounds: Floats1D,
    description: Ints1D,
    rows: int,
    weighted: bool,
) -> None:
    """products += [ZᵀWr, rᵀWr], for the residuals r of a linear predictor, in double-double.

    That is `coef` about `shifts`. Z is [ones, predictors] less `centre`, which goes on to the
    response, must subtract exactly, and has each shift or else zero. Z lies within `bounds` on rows
    of positive weight. If `weighted`, one more column holds the weights.
    """
    width = len(centre)
    layout = np.empty((2, width + 1), np.intp)
    described = lay_out(description, layout)
    panels, sums = aligned_empty((described + SIDE) * _ROWS), np.zeros((2, width, LANES))
    residuals = np.empty((2, 1, _ROWS))
    weights = panels[column_start(width * weighted, _ROWS) :]  # or the ones
    constant = dd.add((centre[-1], 0.0), (-coef[0, -1], -coef[1, -1]))
    for j in range(1, width - 1):
        constant = dd.add(constant, times((coef[0, j], coef[1, j]), shifts[j] - centre[j]))
    plan, lines = plan_prefetch(layout, described, _ROWS, rows)
    for start in range(0, rows, _ROWS):
        block, ahead = min(_ROWS, rows - start), plan[ADDRESS, :lines]
        advance(plan, lines)
        keeps_ones = start > 0 and block == _ROWS  # as the last block left them
        if not keeps_ones:
            for at in range(0, (described + SIDE) * _ROWS, LANES):
                store(panels, at, splat(0.0))
        read_columns(layout, int(keeps_ones), described, start, block, panels, _ROWS)
        for row in range(0, _ROWS, LANES):
            dd.set_entries(residuals, 0, row, (splat(constant[0]), splat(constant[1])))
        for j in range(1, width):
            _fetch(ahead, j - 1)
            multiplier = (-coef[0, j], -coef[1, j]) if j < width - 1 else (1.0, 0.0)
            _add_column(residuals, multiplier, panels[column_start(j, _ROWS) :], centre[j])
        size, squares = _weigh(residuals, weights)
        dd.add_to_entries(sums, width - 1, 0, squares)
        for j in range(width - 1):
            _fetch(ahead, width - 1 + j)
            column, bias = panels[column_start(j, _ROWS) :], 4.0 * size * bounds[j]
            dd.add_to_entries(sums, j, 0, _products(residuals, column, centre[j], bias))
    for j in range(width):
        for lane in range(LANES):
            products[0, j], products[1, j] = dd.add(
                (products[0, j], products[1, j]), dd.entry(sums, j, lane)
            )
