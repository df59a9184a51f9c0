"""The Gram pass over dense columns: pack a block of rows into panels, then sum its tiles.

`weights` is None, or space for a block's weights. Numba compiles each case on its own, without
the other's branches.
"""

import math
from typing import Any

import numpy as np

from gramfit.kernels.compiling import kernel, part
from gramfit.kernels.frame import FRACTION, PEAK, SHIFT, raise_peak, reshift, scale_for
from gramfit.kernels.layout import ADDRESS, STRIDE, lay_out
from gramfit.kernels.tile import HEIGHT, add_tile
from gramfit.kernels.vector import (
    LANES,
    across,
    fma,
    lanes_of,
    larger,
    load,
    nearest_whole,
    peek,
    prefetch,
    splat,
    store,
)
from gramfit.rows import MAX_WEIGHT

BLOCK = 256
INVALID = -1  # in place of a count of rows: a value or a weight isn't allowed

_LINE = 64  # bytes that the cache loads at once
_MOST_LINES = 4096  # fetched ahead; beyond that, the tiles take far longer than memory does


@kernel
def accumulate(
    gram: np.ndarray, frame: np.ndarray, description: np.ndarray, rows: int, weights: Any
) -> tuple[int, float]:
    """Add rows to a Gram matrix. With `weights`, the last column described holds them.

    Returns the number of rows of positive weight, or INVALID, and the sum of their log weights.
    """
    size = gram.shape[1]
    work = np.empty((size + 2 * LANES) * BLOCK + 3 * size + LANES)
    work = work[-(work.ctypes.data // 8) % LANES :]  # aligned for whole vectors
    norms, left, left_low = work, work[3 * size :], work[3 * size + LANES * BLOCK :]
    panels = left_low[LANES * BLOCK :]
    layout, ahead = np.empty((2, size + 1), np.intp), np.empty((2, _MOST_LINES), np.intp)
    width = lay_out(description, layout)
    lines = _plan_ahead(layout, width, ahead) if rows > 16 * BLOCK else 0
    if weights is not None:  # they give their place in the layout back to the padding
        width -= 1
        weights_at, weights_stride = layout[ADDRESS, width], layout[STRIDE, width]
        layout[ADDRESS, width], layout[STRIDE, width] = layout[ADDRESS, 0] + 8, 0
    tiles = (width + HEIGHT - 1) // HEIGHT * (width + 2 * LANES - 1) // (2 * LANES)
    share = (lines + tiles - 1) // tiles
    count, log_weight = 0, 0.0
    for start in range(0, rows, BLOCK):
        block = used = min(BLOCK, rows - start)
        fetched = 0
        if weights is not None:
            first = weights_at + start * weights_stride
            used, logs = _read_weights(first, weights_stride, block, weights)
            if used == INVALID:
                return INVALID, 0.0
            log_weight += logs
        count += used
        if used and gram[0, 0, 0] == 0.0:
            heaviest = 0
            if weights is not None:
                for row in range(block):
                    heaviest = row if weights[row] > weights[heaviest] else heaviest
            for j in range(1, width):  # `_pack` undoes each shift that turns out not to be exact
                frame[SHIFT, j] = peek(layout[ADDRESS, j] + heaviest * layout[STRIDE, j])
        for j in range(0, width, LANES):
            if not _pack(gram, frame, layout, j, block, weights, panels[j * BLOCK :], norms):
                return INVALID, 0.0
        for i in range(0, width, HEIGHT):
            at = i % LANES
            panel = panels[(i - at) * BLOCK :]
            if weights is not None and at == 0:
                _weigh(panel, weights, block, left, left_low)
            for j in range(i - at, width, LANES):
                for line in range(fetched, min(fetched + share, lines)):
                    ahead[ADDRESS, line] += ahead[STRIDE, line]
                    prefetch(ahead[ADDRESS, line])
                fetched += share
                right = panels[j * BLOCK :]
                if weights is None:
                    add_tile(gram, i, j, block, norms, panel[at:], None, right, None)
                else:
                    add_tile(gram, i, j, block, norms, left[at:], left_low[at:], right, None)
        for j in range(width):
            layout[ADDRESS, j] += BLOCK * layout[STRIDE, j]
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
                if lines == _MOST_LINES:
                    return 0
                ahead[ADDRESS, lines] = address + run * stride + offset
                ahead[STRIDE, lines] = BLOCK * stride
                lines += 1
    return lines


@part
def _read_weights(address: int, stride: int, rows: int, weights: np.ndarray) -> tuple[int, float]:
    """Copy a block's weights. Returns how many are positive, or INVALID, and their log sum."""
    used, logs, product = rows, 0.0, 1.0
    for row in range(rows):
        weights[row] = weight = peek(address + row * stride)
        longer = product * weight  # a logarithm for each row would cost as much as the tiles
        if 1e-200 < longer < 1e100 and weight <= MAX_WEIGHT:
            product = longer
        elif 0.0 < weight <= MAX_WEIGHT:
            logs, product = logs + math.log(product), weight
        elif weight == 0.0:
            used -= 1
        else:
            return INVALID, 0.0
    return used, logs + math.log(product)


@part
def _pack(
    gram: np.ndarray,
    frame: np.ndarray,
    layout: np.ndarray,
    j: int,
    rows: int,
    weights: Any,
    panel: np.ndarray,
    norms: np.ndarray,
) -> bool:
    """Copy LANES columns from j into a panel, and note their norms. False on NaN or infinity.

    If the rows don't suit the frame, the frame changes and they are copied again.
    """
    addresses, strides = lanes_of(layout, (ADDRESS, j)), lanes_of(layout, (STRIDE, j))
    scales, reaches = norms[gram.shape[1] :], norms[2 * gram.shape[1] :]
    settled = whole = False
    while not settled:
        for k in range(j, j + LANES):
            scales[k] = scale_for(frame[PEAK, k])
        shift, scale = load(frame, (SHIFT, j)), load(scales, j)
        reach = squares = other_squares = splat(0.0)
        for row in range(rows):
            x = across(addresses, strides, row) - shift
            if weights is not None and weights[row] == 0.0:
                x = x * 0.0  # NaN still shows
            reach = larger(reach, abs(x))
            x = x * scale
            store(panel, row * LANES, x)
            weighted = x if weights is None else x * weights[row]
            squares, other_squares = other_squares, fma(weighted, x, squares)  # two short chains
        store(norms, j, squares + other_squares)
        store(reaches, j, reach)
        settled = True
        for k in range(j, j + LANES):
            far, centre = reaches[k], abs(frame[SHIFT, k])
            norms[k] = math.sqrt(norms[k])
            whole |= frame[FRACTION, k] == 0.0 and layout[STRIDE, k] != 0
            # Subtraction is exact only between numbers within a factor of two.
            if centre != 0.0 and not far <= 0.5 * centre:
                reshift(gram, frame, k, 0.0)
                settled = False
            elif far < math.inf and raise_peak(gram, frame, k, min(far + centre, 1.7e308)):
                settled = False
            elif not norms[k] < math.inf:
                return False
    if whole:
        fraction = larger(load(frame, (FRACTION, j)), abs(shift - nearest_whole(shift)))
        for row in range(rows):
            x = load(panel, row * LANES)
            fraction = larger(fraction, abs(x - nearest_whole(x)))
        store(frame, (FRACTION, j), fraction)
    return True


@part
def _weigh(
    panel: np.ndarray, weights: np.ndarray, rows: int, high: np.ndarray, low: np.ndarray
) -> None:
    """A panel times its rows' weights, exactly."""
    for row in range(rows):
        x = load(panel, row * LANES)
        product = x * weights[row]
        store(high, row * LANES, product)
        store(low, row * LANES, fma(x, weights[row], -product))
