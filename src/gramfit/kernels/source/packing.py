"""A block of rows made ready for the tiles: each column shifted and scaled, and the weights."""

import math

import numpy as np

from gramfit.core.rows import MAX_WEIGHT
from gramfit.kernels.arithmetic import scale_for
from gramfit.kernels.constants import FRACTION, INVALID, LANES, PEAK, SHIFT
from gramfit.kernels.source.compiling import inline, subroutine
from gramfit.kernels.source.scaling import raise_peak, reshift
from gramfit.kernels.source.tile import SIDE, STEP
from gramfit.kernels.source.vector import (
    fma,
    larger,
    largest,
    load,
    load_column,
    nearest_whole,
    product,
    splat,
    store,
    total,
)

_MANTISSA, _BITS_OF_ONE = (1 << 52) - 1, 1023 << 52
_LIFT = 100  # a power of two that makes every allowed weight a normal float


@subroutine
def read_weights(
    address: int, stride: int, rows: int, weights: np.ndarray, present: np.ndarray
) -> tuple[int, float, float]:
    """Copy a block's weights, and set `present` to 1 or 0 as they are positive or not.

    Returns how many are, or INVALID, and the sums of their logarithms and of their squares.
    """
    padded = rows + -rows % STEP
    for row in range(0, padded, LANES):
        store(weights, row, load_column(address + row * stride, stride, rows - row))
    # A logarithm for each row would cost more than the tiles: multiply mantissas, add exponents.
    used = allowed = exponents = 0
    for row in range(padded):
        weight = weights[row]
        used += weight > 0.0
        allowed += (weight >= 0.0) & (weight <= MAX_WEIGHT)
        bits = np.float64((weight if weight > 0.0 else 1.0) * 2.0**_LIFT).view(np.int64)
        exponents += int(bits >> 52) - 1023 - _LIFT
        present[row] = np.int64(bits & _MANTISSA | _BITS_OF_ONE).view(np.float64)
    mantissas, squares = splat(1.0), splat(0.0)
    for row in range(0, padded, LANES):
        mantissas = mantissas * load(present, row)
        squares = fma(load(weights, row), load(weights, row), squares)
    for row in range(padded):
        present[row] = weights[row] > 0.0
    logs = math.log(product(mantissas)) + exponents * math.log(2.0)
    return used if allowed == padded else INVALID, logs, total(squares)


@inline
def pack(
    gram: np.ndarray,
    scaling: np.ndarray,
    j: int,
    rows: int,
    used: int,
    weights: np.ndarray | None,
    present: np.ndarray,
    column: np.ndarray,
) -> float:
    """Shift and scale column j in its panel, and clear all but the `used` rows that are present.

    If the rows don't suit the shift or scale, those change first. Returns the column's norm, which
    isn't finite if a value isn't.
    """
    padded = rows + -rows % STEP
    while True:
        shift, scale = scaling[SHIFT, j], scale_for(scaling[PEAK, j])
        is_ready = shift == 0.0 and scale == 1.0 and used == padded
        largest_gap = other_gap = squares = other_squares = splat(0.0)  # two short chains of each
        for row in range(0, padded, LANES):
            x = gap = load(column, row * SIDE)
            if not is_ready:
                gap = (x - shift) * load(present, row)
                x = gap * scale
            largest_gap, other_gap = other_gap, larger(largest_gap, abs(gap))
            weighted = x if weights is None else x * load(weights, row)
            squares, other_squares = other_squares, fma(weighted, x, squares)
        far, norm = (
            largest(larger(largest_gap, other_gap)),
            math.sqrt(total(squares + other_squares)),
        )
        peak = min(far + abs(shift), 1.7e308)
        # Subtraction is exact only between numbers within a factor of two. At two itself,
        # `far` may have been rounded down.
        if shift != 0.0 and not (far < 0.5 * abs(shift) and norm == norm):
            reshift(gram, scaling, j, 0.0)
        elif peak <= scaling[PEAK, j] or far == math.inf or not raise_peak(gram, scaling, j, peak):
            break
    for row in range(0, 0 if is_ready else padded, LANES):
        store(column, row * SIDE, (load(column, row * SIDE) - shift) * load(present, row) * scale)
    if scaling[FRACTION, j] == 0.0 and j > 0:
        fraction = splat(abs(shift - nearest_whole(shift)))
        for row in range(0, padded, LANES):
            x = load(column, row * SIDE)
            fraction = larger(fraction, abs(x - nearest_whole(x)))
        scaling[FRACTION, j] = largest(fraction)
    return norm


@subroutine
def apply_weights(
    panel: np.ndarray, weights: np.ndarray, rows: int, high: np.ndarray, low: np.ndarray
) -> None:
    """A panel times its rows' weights, exactly."""
    for row in range(0, rows + -rows % STEP, LANES):
        weight = load(weights, row)
        for column in range(SIDE):
            at = row * SIDE + column * LANES
            x = load(panel, at)
            store(high, at, x * weight)
            store(low, at, fma(x, weight, -(x * weight)))
