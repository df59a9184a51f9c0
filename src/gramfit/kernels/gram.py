"""The Gram pass over dense columns: pack a block of rows into panels, then sum its tiles."""

import math

import numpy as np

from gramfit.kernels.compiling import kernel, part
from gramfit.kernels.frame import FRACTION, PEAK, SHIFT, raise_peak, reshift, scale_for
from gramfit.kernels.layout import ADDRESS, STRIDE, lay_out
from gramfit.kernels.tile import HEIGHT, add_tile
from gramfit.kernels.vector import (
    LANES,
    across,
    fma,
    lane,
    lanes_of,
    larger,
    load,
    nearest_whole,
    peek,
    splat,
    store,
)
from gramfit.rows import MAX_WEIGHT

BLOCK = 256
INVALID = -1  # in place of a count of rows: a value or a weight isn't allowed


@kernel
def accumulate(
    gram: np.ndarray, frame: np.ndarray, description: np.ndarray, rows: int, weighted: bool
) -> tuple[int, float]:
    """Add rows to a Gram matrix. If `weighted`, the last column described is the weights.

    Returns the number of rows of positive weight, or INVALID, and the sum of their log weights.
    """
    size = gram.shape[1]
    layout = np.empty((2, size + 1), np.intp)
    lay_width = lay_out(description, layout)
    work = np.empty(work_size(size))
    return add_rows(gram, frame, layout, lay_width - weighted, rows, weighted, work)


@part
def work_size(size: int) -> int:
    """The doubles of scratch space that `add_rows` needs, for a Gram matrix of this size."""
    return (size + 2 * LANES + 1) * BLOCK + 2 * size + LANES


@part
def add_rows(
    gram: np.ndarray,
    frame: np.ndarray,
    layout: np.ndarray,
    width: int,
    rows: int,
    weighted: bool,
    work: np.ndarray,
) -> tuple[int, float]:
    """`accumulate`, given the layout, which it uses up. Any weights are in column `width`."""
    size = gram.shape[1]
    work = work[-(work.ctypes.data // 8) % LANES :]  # aligned for whole vectors
    panels, rest = work[: size * BLOCK], work[size * BLOCK :]
    left, left_low = rest[: LANES * BLOCK], rest[LANES * BLOCK :]
    weights, norms = left_low[LANES * BLOCK :], left_low[(LANES + 1) * BLOCK :]
    scales = norms[size:]
    weights_at, weights_stride = layout[ADDRESS, width], layout[STRIDE, width]
    layout[ADDRESS, width], layout[STRIDE, width] = layout[ADDRESS, 0] + 8, 0
    count, log_weight = 0, 0.0
    for start in range(0, rows, BLOCK):
        block = min(BLOCK, rows - start)
        used, heaviest, logs = block, 0, 0.0
        if weighted:
            first = weights_at + start * weights_stride
            used, heaviest, logs = _read_weights(first, weights_stride, block, weights)
            if used == INVALID:
                return INVALID, 0.0
        if used and gram[0, 0, 0] == 0.0:
            _choose_shifts(frame, layout, width, heaviest)
        for j in range(0, width, LANES):
            panel = panels[j * BLOCK :]
            if not _pack(gram, frame, layout, j, block, weighted, weights, panel, norms, scales):
                return INVALID, 0.0
        for i in range(0, width, HEIGHT):
            first = i - i % LANES
            panel = panels[first * BLOCK :]
            if weighted and i == first:
                _weigh(panel, weights, block, left, left_low)
            for j in range(first, width, LANES):
                right, at = panels[j * BLOCK :], i - first
                if weighted:
                    add_tile(gram, i, j, block, norms, left[at:], left_low[at:], right, None)
                else:
                    add_tile(gram, i, j, block, norms, panel[at:], None, right, None)
        for j in range(width):
            layout[ADDRESS, j] += BLOCK * layout[STRIDE, j]
        count += used
        log_weight += logs
    return count, log_weight


@part
def _read_weights(
    address: int, stride: int, rows: int, weights: np.ndarray
) -> tuple[int, int, float]:
    """Copy a block's weights. Returns how many are positive, the heaviest, and their log sum."""
    used, heaviest, most, logs, product = 0, 0, 0.0, 0.0, 1.0
    for row in range(rows):
        weights[row] = weight = peek(address + row * stride)
        if weight > most:
            heaviest, most = row, weight
        if weight > 0.0:
            used += 1
            longer = product * weight  # a logarithm for each row would cost as much as the tiles
            if 1e-290 < longer < 1e290:
                product = longer
            else:
                logs, product = logs + math.log(product), weight
        elif weight != 0.0:
            return INVALID, 0, 0.0
    return (used if most <= MAX_WEIGHT else INVALID), heaviest, logs + math.log(product)


@part
def _choose_shifts(frame: np.ndarray, layout: np.ndarray, width: int, row: int) -> None:
    """Shift each column by its value in `row`. `_pack` undoes that where it isn't exact."""
    for j in range(1, width):
        frame[SHIFT, j] = value = peek(layout[ADDRESS, j] + row * layout[STRIDE, j])
        frame[FRACTION, j] = abs(value - nearest_whole(value))


@part
def _pack(
    gram: np.ndarray,
    frame: np.ndarray,
    layout: np.ndarray,
    j: int,
    rows: int,
    weighted: bool,
    weights: np.ndarray,
    panel: np.ndarray,
    norms: np.ndarray,
    scales: np.ndarray,
) -> bool:
    """Copy LANES columns from j into a panel, and note their norms. False on NaN or infinity.

    If the rows don't suit the frame, the frame changes and they are copied again.
    """
    addresses, strides = lanes_of(layout, (ADDRESS, j)), lanes_of(layout, (STRIDE, j))
    settled = False
    while not settled:
        whole = False
        for k in range(j, j + LANES):
            scales[k] = scale_for(frame[PEAK, k])
            whole |= frame[FRACTION, k] == 0.0 and layout[STRIDE, k] != 0
        shift, scale = load(frame, (SHIFT, j)), load(scales, j)
        fraction = load(frame, (FRACTION, j))
        reach = squares = splat(0.0)
        for row in range(rows):
            x = across(addresses, strides, row) - shift
            if weighted:
                x = x * (1.0 if weights[row] > 0.0 else 0.0)
            if whole:
                fraction = larger(fraction, abs(x - nearest_whole(x)))
            reach = larger(reach, abs(x))
            x = x * scale
            store(panel, row * LANES, x)
            squares = fma(x * weights[row] if weighted else x, x, squares)
        store(frame, (FRACTION, j), fraction)
        store(norms, j, squares)
        settled = True
        for k in range(j, j + LANES):
            far, centre = lane(reach, k - j), abs(frame[SHIFT, k])
            # Subtraction is exact only between numbers within a factor of two.
            if centre != 0.0 and not far <= 0.5 * centre:
                reshift(gram, frame, k, 0.0)
                settled = False
            elif not far < math.inf:
                return False
            elif raise_peak(gram, frame, k, min(far + centre, 1.7e308)):
                settled = False
    for k in range(j, j + LANES):
        norms[k] = math.sqrt(norms[k])
        if not norms[k] < math.inf:
            return False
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
