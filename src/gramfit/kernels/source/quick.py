"""Sums of products in float64, for `linalg.quick`, and their factor. No column is scaled."""

import math
from typing import Any

import numpy as np

from gramfit.kernels.constants import COLUMN_NOISE, FRACTION, INVERSE_PIVOT, LANES, PEAK, SHIFT
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline, kernel, subroutine
from gramfit.kernels.source.layout import ADDRESS, aligned_empty, cell, lay_out
from gramfit.kernels.source.reading import advance, plan_prefetch, read_rows
from gramfit.kernels.source.signatures import Floats2D, Floats3D, Ints1D, Out
from gramfit.kernels.source.vector import (
    address_of,
    fma,
    larger,
    load,
    nearest_whole,
    prefetch,
    splat,
    store,
)

_ROWS = 128  # in a block, whose sums are added to the low parts of the Gram matrix
_CARRY_ROWS = 16 * _ROWS  # after so many, those are carried to the high parts, without error
_STRIP = 384  # columns whose panels stay in the cache while all those to their right pass by
_UNROLLED = 4  # rows
_SPAN = 3 * LANES  # a tile is LANES x _SPAN sums, which fill three quarters of the registers


@inline
def _step(sums: Any, left: np.ndarray, at: int, right: Any) -> Any:
    x = left[np.uintp(at)]
    return fma(x, right[0], sums[0]), fma(x, right[1], sums[1]), fma(x, right[2], sums[2])


@inline
def _steps(sums: Any, left: np.ndarray, at: int, right: Any) -> Any:
    """`_step` for four columns on the left."""
    return (
        _step(sums[0], left, at, right),
        _step(sums[1], left, at + 1, right),
        _step(sums[2], left, at + 2, right),
        _step(sums[3], left, at + 3, right),
    )


@inline
def _add_vector(gram: np.ndarray, i: int, j: int, sums: Any) -> None:
    store(gram, (1, i, j), load(gram, (1, i, j)) + sums)


@inline
def _add_row(gram: np.ndarray, i: int, j: int, skip: int, sums: Any) -> None:
    if skip < 1:
        _add_vector(gram, i, j, sums[0])
    if skip < 2:
        _add_vector(gram, i, j + LANES, sums[1])
    _add_vector(gram, i, j + 2 * LANES, sums[2])


@inline
def _add_rows(gram: np.ndarray, i: int, j: int, skip: int, sums: Any) -> None:
    _add_row(gram, i, j, skip, sums[0])
    _add_row(gram, i + 1, j, skip, sums[1])
    _add_row(gram, i + 2, j, skip, sums[2])
    _add_row(gram, i + 3, j, skip, sums[3])


@inline
def _add_tile(
    gram: np.ndarray, panels: np.ndarray, i: int, j: int, skip: int, ahead: np.ndarray
) -> None:
    """Add a block's sums to the tile at gram[i, j], but for its first `skip` vectors of columns.

    `skip` is a constant, so the compiler drops those sums, as it does `bottom` with four lanes.
    Meanwhile it fetches the addresses in `ahead`, at an even pace.
    """
    zeros = splat(0.0), splat(0.0), splat(0.0)
    top = bottom = zeros, zeros, zeros, zeros
    left = panels[i * _ROWS :]
    for row in range(i, i + LANES):  # a wide Gram matrix doesn't stay in the cache
        for column in range(j, j + _SPAN, 8):
            prefetch(address_of(gram, (1, row, column)))
    for first in range(0, _ROWS, _UNROLLED):
        prefetch(ahead[np.uintp(first * len(ahead)) // np.uintp(_ROWS)])
        prefetch(ahead[np.uintp((first + _UNROLLED // 2) * len(ahead)) // np.uintp(_ROWS)])
        for row in range(_UNROLLED):
            at = (first + row) * LANES
            right = (
                load(panels, j * _ROWS + at) if skip < 1 else zeros[0],
                load(panels, (j + LANES) * _ROWS + at) if skip < 2 else zeros[0],
                load(panels, (j + 2 * LANES) * _ROWS + at),
            )
            top, bottom = _steps(top, left, at, right), _steps(bottom, left, at + LANES - 4, right)
    _add_rows(gram, i, j, skip, top)
    if LANES > 4:
        _add_rows(gram, i + 4, j, skip, bottom)


@subroutine
def _add_tiles(
    gram: np.ndarray, panels: np.ndarray, first: int, width: int, ahead: np.ndarray
) -> None:
    """gram += ZᵀZ, above the diagonal from column `first`. Tiles take even shares of `ahead`."""
    sides = (width + LANES - 1) // LANES
    share, fetched = min(len(ahead), 6 * len(ahead) // (sides * (sides + 3)) + 1), 0
    for strip in range(first, width, _STRIP):
        for stop in range(sides * LANES, strip, -_SPAN):
            j = stop - _SPAN
            for i in range(strip, min(strip + _STRIP, stop), LANES):
                addresses = ahead[fetched : fetched + share]
                fetched = min(fetched + share, len(ahead) - share)
                if i <= j:
                    _add_tile(gram, panels, i, j, 0, addresses)
                elif i == j + LANES:
                    _add_tile(gram, panels, i, j, 1, addresses)
                else:
                    _add_tile(gram, panels, i, j, 2, addresses)


@inline
def _carry(gram: np.ndarray, width: int) -> None:
    for i in range(width):
        for j in range(i - i % LANES, width, LANES):
            high, low = dd.two_sum(load(gram, (0, i, j)), load(gram, (1, i, j)))
            store(gram, (0, i, j), high)
            store(gram, (1, i, j), low)


@inline
def _centre(scaling: np.ndarray, j: int, roots: np.ndarray, rows: int, panel: np.ndarray) -> None:
    """From x to √w (x - shift), noting peaks and fractions. Zeros fill up the block."""
    shift = load(scaling, (SHIFT, j))
    peak, fraction = load(scaling, (PEAK, j)), load(scaling, (FRACTION, j))
    for row in range(rows):
        x = load(panel, row * LANES)
        store(panel, row * LANES, (x - shift) * roots[row])
        if roots[row] > 0.0:
            peak = larger(peak, abs(x - shift))
            fraction = larger(fraction, abs(x - nearest_whole(x)))
    for row in range(rows, _ROWS):
        store(panel, row * LANES, splat(0.0))
    store(scaling, (PEAK, j), peak)
    store(scaling, (FRACTION, j), fraction)


@kernel
def accumulate_quickly(
    gram: Out[Floats3D], scaling: Out[Floats2D], description: Ints1D, rows: int, weighted: bool
) -> None:
    """gram += ZᵀWZ about the shifts in `scaling`. A value that isn't finite spoils its sums.

    The peaks are measured from the shifts too. If `weighted`, the last column holds the weights.
    """
    size = gram.shape[1]
    layout = np.zeros((2, size + 1), np.intp)
    described = lay_out(description, layout)
    width = described - weighted
    panels, roots = aligned_empty(size * _ROWS), np.ones(_ROWS)
    ahead, lines = plan_prefetch(layout, described, _ROWS, rows)
    for start in range(0, rows, _ROWS):
        block = min(_ROWS, rows - start)
        if weighted:
            for row in range(block):
                roots[row] = math.sqrt(cell(layout, start + row, width))
        for j in range(0, width, LANES):
            read_rows(layout, width, j, start, block, panels[j * _ROWS :])
            _centre(scaling, j, roots, block, panels[j * _ROWS :])
        advance(ahead, lines)
        _add_tiles(gram, panels, 0, width, ahead[ADDRESS, :lines])
        if (start + block) % _CARRY_ROWS == 0 or start + block == rows:
            _carry(gram, width)


@kernel
def factor_roughly(gram: Out[Floats3D], pivots: Out[Floats2D], count: int) -> bool:
    """`elimination` in float64, for so many columns. False if a pivot isn't positive.

    A column of zeros is left out. Each block of rows of R = D^(-1/2) U is found in panels, and the
    tiles then sum its products where the low parts were.
    """
    size = gram.shape[1]
    panels, inverse_roots = aligned_empty(size * _ROWS), np.empty(_ROWS)
    nowhere = np.full(1, address_of(panels, 0))
    for i in range(count):
        pivots[COLUMN_NOISE, i] = math.sqrt(gram[0, i, i])
        for j in range(i - i % LANES, count, LANES):
            store(gram, (1, i, j), splat(0.0))
    for start in range(0, count, _ROWS):
        for j in range(start, count, LANES):
            panel, rows = panels[j * _ROWS :], min(_ROWS, j + LANES - start, count - start)
            for k in range(rows):
                left = load(gram, (0, start + k, j)) - load(gram, (1, start + k, j))
                store(panel, k * LANES, left)
            for k in range(rows):
                i = start + k
                store(gram, (0, i, j), load(panel, k * LANES))
                if i >= j:
                    if pivots[COLUMN_NOISE, i] != 0.0 and not gram[0, i, i] > 0.0:
                        return False
                    pivots[INVERSE_PIVOT, i] = 1.0 / gram[0, i, i] if gram[0, i, i] else 0.0
                    inverse_roots[k] = math.sqrt(pivots[INVERSE_PIVOT, i])
                row = load(panel, k * LANES) * inverse_roots[k]
                store(panel, k * LANES, row)
                for group in range(k - k % LANES, rows, LANES):
                    factors = panels[(start + group) * _ROWS + k * LANES :]
                    for lane in range(LANES):
                        if group + lane > k:
                            at = (group + lane) * LANES
                            store(panel, at, fma(-factors[lane], row, load(panel, at)))
        _add_tiles(gram, panels, start + _ROWS, count, nowhere)
    return True
