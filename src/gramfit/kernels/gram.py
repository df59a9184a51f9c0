"""The Gram pass over dense columns: pack a block of rows into panels, then sum its tiles.

`weights` is None, or space for a block's weights. Numba compiles each case on its own, without
the other's branches.
"""

import math
from typing import Any

import numpy as np

from gramfit.kernels.compiling import kernel, part
from gramfit.kernels.layout import ADDRESS, STRIDE, lay_out
from gramfit.kernels.packing import INVALID, pack, read_weights, weigh
from gramfit.kernels.scaling import SHIFT, SQUARED_WEIGHTS
from gramfit.kernels.tile import BLOCK, SIDE, STEP, add_tile, column_start
from gramfit.kernels.vector import LANES, peek, splat, store

_STRIP = 96  # columns whose panels stay in the cache while all those to their left pass by
_LINE = 64  # bytes that the cache loads at once
_MOST_LINES = 12_288  # fetched ahead; beyond that, the tiles take far longer than memory does


@kernel
def accumulate(
    gram: np.ndarray, scaling: np.ndarray, description: np.ndarray, rows: int, weights: Any
) -> tuple[int, float]:
    """Add rows to a Gram matrix. With `weights`, the last column described holds them.

    Returns the number of rows of positive weight, or INVALID, and the sum of their log weights.
    """
    size = gram.shape[1]
    work = np.empty((size + 2 * SIDE + 1) * BLOCK + size + LANES)
    work = work[-(work.ctypes.data // 8) % LANES :]  # aligned for whole vectors
    norms, present, left = work, work[size:], work[size + BLOCK :]
    left_low, panels = left[SIDE * BLOCK :], left[2 * SIDE * BLOCK :]
    layout = np.empty((2, size + 1), np.intp)
    ahead = np.empty((2, _MOST_LINES if rows > 16 * BLOCK else 1), np.intp)
    described = lay_out(description, layout)
    width = described if weights is None else described - 1
    for j in range(width, width + -width % SIDE):
        norms[j] = 0.0
        for row in range(0, min(rows + STEP, BLOCK), LANES):
            store(panels, column_start(j, BLOCK) + row * SIDE, splat(0.0))
    ahead[ADDRESS, 0] = description[0]  # without a plan, tiles fetch what is in the cache
    lines = _plan_ahead(layout, described, ahead)
    sides = (width + SIDE - 1) // SIDE
    share = max(1, -(-2 * lines // (sides * (sides + 1))))
    count, log_weight = 0, 0.0
    for start in range(0, rows, BLOCK):
        block = used = min(BLOCK, rows - start)
        if weights is not None:
            address = layout[ADDRESS, width] + start * layout[STRIDE, width]
            used, logs, squares = read_weights(
                address, layout[STRIDE, width], block, weights, present
            )
            if used == INVALID:
                return INVALID, 0.0
            log_weight += logs
            scaling[SQUARED_WEIGHTS] += squares
        elif start == 0 or block < BLOCK:
            for row in range(block + -block % STEP):
                present[row] = row < block
        count += used
        is_first, heaviest = used > 0 and gram[0, 0, 0] == 0.0, 0
        if weights is not None and is_first:
            for row in range(block):
                heaviest = row if weights[row] > weights[heaviest] else heaviest
        same_ones = weights is None and start > 0 and block == BLOCK
        for j in range(same_ones, width):
            stride = layout[STRIDE, j]
            address, column = layout[ADDRESS, j] + start * stride, panels[column_start(j, BLOCK) :]
            if is_first and j > 0:  # `pack` undoes a shift that turns out not to be exact
                scaling[SHIFT, j] = peek(address + heaviest * stride)
            norms[j] = pack(gram, scaling, j, address, stride, block, weights, present, column)
            if not norms[j] < math.inf:
                return INVALID, 0.0
        fetched = 0
        for line in range(lines):
            ahead[ADDRESS, line] += ahead[STRIDE, line]
        for strip in range(0, width, _STRIP):
            stop = min(strip + _STRIP, width)
            for i in range(0, stop, SIDE):
                panel = panels[i * BLOCK :]
                if weights is not None:
                    weigh(panel, weights, block, left, left_low)
                for j in range(max(i, strip), stop, SIDE):
                    some = ahead[ADDRESS, fetched : fetched + share]
                    fetched = min(fetched + share, max(lines - share, 0))
                    right = panels[j * BLOCK :]
                    if weights is None:
                        add_tile(gram, i, j, block, norms, panel, None, right, None, some)
                    else:
                        add_tile(gram, i, j, block, norms, left, left_low, right, None, some)
    return count, log_weight


@part
def _plan_ahead(layout: np.ndarray, width: int, ahead: np.ndarray) -> int:
    """List the cache lines of the first block, each with its step to the next. Returns how many.

    Each tile fetches a few of the next block's, so that memory works while the tiles do.
    """
    lines, j = 0, 1
    while j < width:
        address, stride, span = layout[ADDRESS, j], layout[STRIDE, j], 0
        while j < width and layout[ADDRESS, j] == address + span and layout[STRIDE, j] == stride:
            j, span = j + 1, span + 8
        runs, length = (1, BLOCK * stride) if 0 < stride < span + _LINE else (BLOCK, span)
        for run in range(runs):
            for offset in range(0, length, _LINE):
                if lines == ahead.shape[1]:
                    return 0
                ahead[ADDRESS, lines] = address + run * stride + offset
                ahead[STRIDE, lines] = BLOCK * stride
                lines += 1
    return lines
