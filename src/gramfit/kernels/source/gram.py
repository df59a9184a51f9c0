"""The Gram pass over dense columns: pack a block of rows into panels, then sum its tiles.

`weights` is None, or space for a block's weights. Numba compiles each case on its own, without
the other's branches.
"""

import math

import numpy as np

from gramfit.kernels.constants import BLOCK_ROWS, INVALID, LANES, SHIFT, SQUARED_WEIGHTS
from gramfit.kernels.source.compiling import inline, kernel
from gramfit.kernels.source.layout import ADDRESS, STRIDE, aligned_empty, cell, lay_out
from gramfit.kernels.source.packing import apply_weights, pack, read_weights
from gramfit.kernels.source.reading import advance, plan_prefetch, read_columns
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Ints1D, Out
from gramfit.kernels.source.tile import SIDE, STEP, add_diagonal_tile, add_tile, column_start
from gramfit.kernels.source.vector import splat, store

_STRIP = 96  # columns whose panels stay in the cache while all those to their left pass by


@kernel
def accumulate(
    gram: Out[Floats3D],
    scaling: Out[Floats2D],
    description: Ints1D,
    rows: int,
    weights: Out[Floats1D] | None,
) -> tuple[int, float]:
    """gram += ZᵀWZ for the rows described. With `weights`, the last column described holds them.

    Returns the number of rows of positive weight, or INVALID, and the sum of their log weights.
    """
    size = gram.shape[1]
    work = aligned_empty((size + 2 * SIDE + 1) * BLOCK_ROWS + size)
    norms, present, weighted = work, work[size:], work[size + BLOCK_ROWS :]
    panels = weighted[2 * SIDE * BLOCK_ROWS :]
    layout = np.empty((2, size + 1), np.intp)
    described = lay_out(description, layout)
    width = described if weights is None else described - 1
    _clear_padding(panels, norms, width, rows)
    ahead, lines = plan_prefetch(layout, described, BLOCK_ROWS, rows)
    count, log_weight, was_used = 0, 0.0, 0
    for start in range(0, rows, BLOCK_ROWS):
        block = min(BLOCK_ROWS, rows - start)
        used, logs = _mark_present(scaling, layout, width, start, block, weights, present)
        if used == INVALID:
            return INVALID, 0.0
        count, log_weight = count + used, log_weight + logs
        if used > 0 and gram[0, 0, 0] == 0.0:
            _shift_to_row(scaling, layout, width, start + _heaviest_row(weights, block))
        has_ones = int(used == was_used == BLOCK_ROWS)  # left by the last block
        read_columns(layout, has_ones, width, start, block, panels, BLOCK_ROWS)
        for j in range(has_ones if weights is None else 0, width):
            column = panels[column_start(j, BLOCK_ROWS) :]
            norms[j] = pack(gram, scaling, j, block, used, weights, present, column)
            if not norms[j] < math.inf:
                return INVALID, 0.0
        advance(ahead, lines)
        _add_tiles(gram, panels, norms, width, block, weights, weighted, ahead[ADDRESS, :lines])
        was_used = used
    return count, log_weight


@inline
def _clear_padding(panels: np.ndarray, norms: np.ndarray, width: int, rows: int) -> None:
    """Fill up the last panel with columns of zeros."""
    for j in range(width, width + -width % SIDE):
        norms[j] = 0.0
        for row in range(0, min(rows + STEP, BLOCK_ROWS), LANES):
            store(panels, column_start(j, BLOCK_ROWS) + row * SIDE, splat(0.0))


@inline
def _mark_present(
    scaling: np.ndarray,
    layout: np.ndarray,
    width: int,
    start: int,
    rows: int,
    weights: np.ndarray | None,
    present: np.ndarray,
) -> tuple[int, float]:
    """Read a block's weights, and set `present` to 1 for each row that counts and 0 for the rest.

    Returns how many count, or INVALID, and the sum of their log weights.
    """
    if weights is None:
        if start == 0 or rows < BLOCK_ROWS:  # otherwise it is as the last block left it
            for row in range(rows + -rows % STEP):
                present[row] = row < rows
        return rows, 0.0
    address, stride = layout[ADDRESS, width], layout[STRIDE, width]
    used, logs, squares = read_weights(address + start * stride, stride, rows, weights, present)
    scaling[SQUARED_WEIGHTS] += squares
    return used, logs


@inline
def _heaviest_row(weights: np.ndarray | None, rows: int) -> int:
    heaviest = 0
    if weights is not None:
        for row in range(rows):
            heaviest = row if weights[row] > weights[heaviest] else heaviest
    return heaviest


@inline
def _shift_to_row(scaling: np.ndarray, layout: np.ndarray, width: int, row: int) -> None:
    """Measure each column from its value in this row. `pack` undoes a shift that isn't exact."""
    for j in range(1, width):
        scaling[SHIFT, j] = cell(layout, row, j)


@inline
def _add_tiles(
    gram: np.ndarray,
    panels: np.ndarray,
    norms: np.ndarray,
    width: int,
    rows: int,
    weights: np.ndarray | None,
    weighted: np.ndarray,
    ahead: np.ndarray,
) -> None:
    """gram += ZᵀWZ, on and above the diagonal, for the block Z in `panels`.

    `weighted` is room for the high and low parts of one panel times its weights. The tiles take
    even shares of the addresses in `ahead` to prefetch.
    """
    high, low = weighted, weighted[SIDE * BLOCK_ROWS :]
    sides, lines = (width + SIDE - 1) // SIDE, len(ahead)
    share, fetched = max(1, -(-2 * lines // (sides * (sides + 1)))), 0
    for strip in range(0, width, _STRIP):
        stop = min(strip + _STRIP, width)
        for i in range(0, stop, SIDE):
            left = panels[i * BLOCK_ROWS :]
            if weights is not None:
                apply_weights(left, weights, rows, high, low)
            for j in range(max(i, strip), stop, SIDE):
                right, addresses = panels[j * BLOCK_ROWS :], ahead[fetched : fetched + share]
                fetched = min(fetched + share, max(lines - share, 0))
                if weights is None:
                    if i == j:
                        add_diagonal_tile(gram, i, rows, norms, left, None, right, addresses)
                    else:
                        add_tile(gram, i, j, rows, norms, left, None, right, None, addresses)
                elif i == j:
                    add_diagonal_tile(gram, i, rows, norms, high, low, right, addresses)
                else:
                    add_tile(gram, i, j, rows, norms, high, low, right, None, addresses)
