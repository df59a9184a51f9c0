"""The inner loop: exact sums of products, for a tile of SIDE x SIDE pairs of columns.

A panel is SIDE columns in a flat array: a vector of rows from each in turn, then the next rows.
"""

from typing import Any

import numpy as np

from gramfit.kernels.arithmetic import DD
from gramfit.kernels.constants import BLOCK_ROWS, LANES
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline
from gramfit.kernels.source.vector import (
    address_of,
    fma,
    load,
    load_halves,
    prefetch,
    splat,
    store_halves,
    totals,
)

STEP = 2 * LANES  # the most rows at a time. Zeros fill a panel up to a multiple of it
SIDE = 4
_HEIGHT = LANES // SIDE  # the rows of a tile whose sums fit in the registers, and in one vector
_ROWS_READ = BLOCK_ROWS * SIDE // _HEIGHT  # by a whole tile
_PACE_BITS = 24  # after the binary point

# A sum that starts at this multiple of its bound stays within a factor of two of itself.
BIAS = 3.001


@inline
def column_start(j: int, rows: int) -> int:
    """Where column j begins, among panels of so many rows. Its row r is SIDE * r further on."""
    return (j - j % SIDE) * rows + j % SIDE * LANES


@inline
def _step(total: DD, left: Any, left_low: Any, a: int, right: Any, right_low: Any, b: int) -> Any:
    """Add the vector at left[a] times that at right[b].

    The bias makes `high - new` exact, so the second fma is the rounding error of the first.
    """
    (high, low), x, y = total, load(left, a), load(right, b)
    new = fma(x, y, high)
    error = fma(x, y, high - new)
    if left_low is not None:
        low = fma(load(left_low, a), y, low)
    if right_low is not None:
        error = fma(x, load(right_low, b), error)
    return new, low + error


@inline
def _steps(
    sums: Any, skip: int, left: Any, left_low: Any, a: int, right: Any, right_low: Any, b: int
) -> Any:
    """`_step` for one column on the left and each on the right, but the first `skip`."""
    return (
        sums[0] if skip > 0 else _step(sums[0], left, left_low, a, right, right_low, b),
        sums[1] if skip > 1 else _step(sums[1], left, left_low, a, right, right_low, b + LANES),
        sums[2] if skip > 2 else _step(sums[2], left, left_low, a, right, right_low, b + 2 * LANES),
        _step(sums[3], left, left_low, a, right, right_low, b + 3 * LANES),
    )


@inline
def _biased(norms: np.ndarray, i: int, j: int) -> Any:
    bias, zero = splat(BIAS * norms[i]), splat(0.0)
    return (
        (bias * norms[j], zero),
        (bias * norms[j + 1], zero),
        (bias * norms[j + 2], zero),
        (bias * norms[j + 3], zero),
    )


@inline
def _gained(end: Any, start: Any) -> Any:
    """The high parts less their bias, and the low parts."""
    (a, b, c, d), (e, f, g, h) = end, start
    return (a[0] - e[0], b[0] - f[0], c[0] - g[0], d[0] - h[0]), (a[1], b[1], c[1], d[1])


@inline
def _fetch(ahead: np.ndarray | None, done: int) -> None:
    """The line that is due when a tile has read so many values of a panel, and the next."""
    if ahead is not None:
        pace = (len(ahead) << _PACE_BITS) // (SIDE * _ROWS_READ)
        address = ahead[np.uintp(done * pace >> _PACE_BITS)]
        prefetch(address)
        prefetch(address + 64)


@inline
def _add_rows(
    gram: np.ndarray,
    i: int,
    j: int,
    a: int,
    is_diagonal: bool,
    rows: int,
    norms: np.ndarray,
    left: np.ndarray,
    left_low: np.ndarray | None,
    right: np.ndarray,
    right_low: np.ndarray | None,
    ahead: np.ndarray | None,
) -> None:
    """_HEIGHT rows of a tile, from row `a`."""
    # Two vectors at a time save instructions, but with low parts, registers would run out.
    step, last = STEP if left_low is None else LANES, a + _HEIGHT - 1
    # At a height of one the compiler drops `bottom`, and fewer sums would only wait for each other.
    skips = (a, last) if is_diagonal and _HEIGHT > 1 else (0, 0)
    top, bottom = starts = _biased(norms, i + a, j), _biased(norms, i + last, j)
    for half in range(2):  # a wide Gram matrix doesn't stay in the cache
        for row in (i + a, i + last):
            prefetch(address_of(gram, (half, row, j)))
    before = a // _HEIGHT * BLOCK_ROWS  # rows that this tile has read
    for first in range(0, rows * SIDE, step * SIDE):
        for vector in range(step // LANES):
            at = first + vector * LANES * SIDE
            _fetch(ahead, before * SIDE + at)
            top = _steps(top, skips[0], left, left_low, at + a * LANES, right, right_low, at)
            bottom = _steps(
                bottom, skips[1], left, left_low, at + last * LANES, right, right_low, at
            )
    (high, low), (more_high, more_low) = _gained(top, starts[0]), _gained(bottom, starts[1])
    # The lanes shared one bias, so their high parts add up exactly.
    gain = totals(high + more_high), totals(low + more_low)
    apart = gram.shape[2] if _HEIGHT > 1 else LANES // 2
    old = load_halves(gram, (0, i + a, j), apart), load_halves(gram, (1, i + a, j), apart)
    new = dd.add(old, gain)
    store_halves(gram, (0, i + a, j), apart, new[0])
    store_halves(gram, (1, i + a, j), apart, new[1])


@inline
def add_tile(
    gram: np.ndarray,
    i: int,
    j: int,
    rows: int,
    norms: np.ndarray,
    left: np.ndarray,
    left_low: np.ndarray | None,
    right: np.ndarray,
    right_low: np.ndarray | None,
    ahead: np.ndarray | None,
) -> None:
    """Add the sums over rows r of left[r, a] * right[r, b] to gram[i + a, j + b].

    No sum over some of the rows may exceed norms[i + a] * norms[j + b]. The low panels, where
    given, are the second halves of double-double values. Meanwhile it fetches the addresses in
    `ahead`, at an even pace.
    """
    for a in range(0, SIDE, _HEIGHT):
        _add_rows(gram, i, j, a, False, rows, norms, left, left_low, right, right_low, ahead)


@inline
def add_diagonal_tile(
    gram: np.ndarray,
    i: int,
    rows: int,
    norms: np.ndarray,
    left: np.ndarray,
    left_low: np.ndarray | None,
    right: np.ndarray,
    ahead: np.ndarray,
) -> None:
    """`add_tile` at gram[i, i], without the sums below the diagonal."""
    _add_rows(gram, i, i, 0, True, rows, norms, left, left_low, right, None, ahead)
    for a in range(_HEIGHT, SIDE, _HEIGHT):
        _add_rows(gram, i, i, a, True, rows, norms, left, left_low, right, None, ahead)
