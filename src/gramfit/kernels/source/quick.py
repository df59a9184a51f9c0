"""The two passes of a quick fit: float64 sums of products, and exact ones with the residuals.

`linalg.quick` has the method. The panels are those of `squares`, and no column is scaled. In both
kernels, `weighted` says that one more column is described, and holds the weights.
"""

import math
from typing import Any

import numpy as np

from gramfit.kernels.constants import FRACTION, LANES, PEAK, SHIFT
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import allocating, inline, kernel, subroutine
from gramfit.kernels.source.gram import plan_prefetch
from gramfit.kernels.source.layout import ADDRESS, STRIDE, aligned_empty, cell, lay_out
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Ints1D, Out
from gramfit.kernels.source.squares import read_panel, transpose
from gramfit.kernels.source.vector import (
    address_of,
    fma,
    larger,
    load,
    nearest_whole,
    prefetch,
    splat,
    store,
    total,
)

_ROWS = 128  # in a block, whose sums are added to the low parts of the Gram matrix
_CARRY_ROWS = 16 * _ROWS  # after so many, those are carried to the high parts, without error
_STRIP = 384  # columns whose panels stay in the cache while all those to their right pass by
_UNROLLED = 4  # rows
_RESIDUAL_ROWS = 64
_SPAN = 3 * LANES  # a tile is LANES x _SPAN sums, which fill three quarters of the registers


@allocating
def _lines_ahead(layout: np.ndarray, width: int, rows: int) -> tuple[np.ndarray, int]:
    """The plan for prefetching blocks of so many rows, and its length, which is at least one."""
    ahead = np.zeros((2, (width + 16) * rows // 4), np.intp)
    return ahead, max(1, plan_prefetch(layout, width, rows, ahead))


@inline
def _advance(ahead: np.ndarray, lines: int) -> None:
    addresses, steps = ahead[ADDRESS], ahead[STRIDE]
    for line in range(lines):
        addresses[line] += steps[line]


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
def _add_tiles(gram: np.ndarray, panels: np.ndarray, width: int, ahead: np.ndarray) -> None:
    """gram += ZᵀZ, on and above the diagonal. The tiles take even shares of `ahead`."""
    sides = (width + LANES - 1) // LANES
    share, fetched = min(len(ahead), 6 * len(ahead) // (sides * (sides + 3)) + 1), 0
    for strip in range(0, width, _STRIP):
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

    The peaks are measured from the shifts too.
    """
    size = gram.shape[1]
    layout = np.zeros((2, size + 1), np.intp)
    described = lay_out(description, layout)
    width = described - weighted
    panels, roots = aligned_empty(size * _ROWS), np.ones(_ROWS)
    ahead, lines = _lines_ahead(layout, described, _ROWS)
    for start in range(0, rows, _ROWS):
        block = min(_ROWS, rows - start)
        if weighted:
            for row in range(block):
                roots[row] = math.sqrt(cell(layout, start + row, width))
        for j in range(0, width, LANES):
            read_panel(layout, width, j, start, block, panels[j * _ROWS :])
            _centre(scaling, j, roots, block, panels[j * _ROWS :])
        _advance(ahead, lines)
        _add_tiles(gram, panels, width, ahead[ADDRESS, :lines])
        if (start + block) % _CARRY_ROWS == 0 or start + block == rows:
            _carry(gram, width)


@inline
def _add_terms(
    panel: np.ndarray,
    rows: int,
    centre: Any,
    multipliers: Any,
    terms: np.ndarray,
    ahead: np.ndarray,
) -> None:
    """Centre a panel, and add it times its multipliers to each row's vector of `terms`."""
    for row in range(rows):
        prefetch(ahead[np.uintp(row * len(ahead)) // np.uintp(_RESIDUAL_ROWS)])
        z = load(panel, row * LANES) - centre
        store(panel, row * LANES, z)
        high, low = dd.add_term(dd.entries(terms, row, 0), _times(multipliers, z))
        store(terms, (0, row, 0), high)
        store(terms, (1, row, 0), low)


@inline
def _times(a: Any, b: Any) -> Any:
    """A double-double times a float."""
    high = a[0] * b
    return high, fma(a[1], b, fma(a[0], b, -high))


@inline
def _sum_lanes(terms: np.ndarray, row: int) -> Any:
    """The total of each of LANES rows' terms, as one vector."""
    transpose(address_of(terms, (0, row, 0)))
    transpose(address_of(terms, (1, row, 0)))
    sums = dd.entries(terms, row, 0)
    for lane in range(1, LANES):
        sums = dd.add_term(sums, dd.entries(terms, row + lane, 0))
    return dd.two_sum(sums[0], sums[1])


@inline
def _panel_products(
    panel: np.ndarray, rows: int, residuals: np.ndarray, bias: Any, ahead: np.ndarray
) -> Any:
    """Each column's sum of products with the residuals, from a `bias` as in `tile`."""
    high, low = bias, splat(0.0)
    for row in range(rows):
        prefetch(ahead[np.uintp(row * len(ahead)) // np.uintp(_RESIDUAL_ROWS)])
        z, residual = load(panel, row * LANES), residuals[0, row]
        new = fma(z, residual, high)
        high, low = new, low + fma(z, residuals[1, row], fma(z, residual, high - new))
    return high - bias, low


@kernel
def add_residual_products(
    products: Out[Floats3D],
    multipliers: Floats3D,
    centre: Floats1D,
    bounds: Floats1D,
    description: Ints1D,
    rows: int,
    weighted: bool,
) -> None:
    """With Z the columns less `centre`, and r = Z multipliers[:, 0], all in double-double:

    products[:, 0] += ZᵀWr, and the sum of products[:, 1] gains rᵀWr. Z must need no rounding,
    and lie within `bounds` on rows of positive weight.
    """
    size = len(centre)
    layout = np.zeros((2, size + 1), np.intp)
    described = lay_out(description, layout)
    width = described - weighted
    panels, weights = aligned_empty(size * _RESIDUAL_ROWS), np.ones(_RESIDUAL_ROWS)
    terms, residuals = np.empty((2, _RESIDUAL_ROWS, LANES)), np.empty((2, _RESIDUAL_ROWS))
    ahead, lines = _lines_ahead(layout, described, _RESIDUAL_ROWS)
    share = -(-lines // (2 * ((width + LANES - 1) // LANES)))
    for start in range(0, rows, _RESIDUAL_ROWS):
        block, fetched = min(_RESIDUAL_ROWS, rows - start), 0
        _advance(ahead, lines)
        for row in range(0, terms.size, LANES):
            store(terms, (0, 0, row), splat(0.0))
        for j in range(0, width, LANES):
            panel, addresses = panels[j * _RESIDUAL_ROWS :], ahead[ADDRESS, fetched:][:share]
            fetched = min(fetched + share, lines - share)
            read_panel(layout, width, j, start, block, panel)
            _add_terms(
                panel, block, load(centre, j), dd.entries(multipliers, 0, j), terms, addresses
            )
        if weighted:
            for row in range(block):
                weights[row] = cell(layout, start + row, width)
        sizes = splat(0.0)
        for row in range(0, block, LANES):
            residual = _sum_lanes(terms, row)
            high, low = _times(residual, load(weights, row))
            sizes = sizes + abs(high)
            store(residuals, (0, row), high)
            store(residuals, (1, row), low)
            dd.add_to_entries(products, 1, 0, dd.multiply((high, low), residual))
        for j in range(0, width, LANES):
            panel, addresses = panels[j * _RESIDUAL_ROWS :], ahead[ADDRESS, fetched:][:share]
            fetched = min(fetched + share, lines - share)
            bias = 4.0 * total(sizes) * load(bounds, j)
            gain = _panel_products(panel, block, residuals, bias, addresses)
            dd.add_to_entries(products, 0, j, gain)
