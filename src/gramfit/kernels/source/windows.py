"""The moments of sliding windows, from merges alone: no row is ever subtracted.

This is the two-stack method. A window is split at an anchor row. Its moments merge those of its
rows up to the anchor, from a stack that was built backwards, with those of its rows after it. When
a window has passed the anchor, its own last row becomes the next. All are measured from the
anchor, which is in the window, so a row that has left can't even affect the rounding.

With a half-life, time is cut into *eras* of that length, and a row's weight is given as at the
start of its era. Moments pass from one era to another by a power of two, which is exact, so
weights neither drift nor overflow. The stack is in the anchor's era.
"""

import math

import numpy as np

from gramfit.kernels.constants import (
    EARLIER_SQUARES,
    FIT_RANK,
    FRACTION,
    LANES,
    PEAK,
    SHIFT,
    SQUARED_WEIGHTS,
    WINDOW_EMPTY,
    WINDOW_STACK,
)
from gramfit.kernels.source import dd
from gramfit.kernels.source.centring import add_products, centre_row
from gramfit.kernels.source.compiling import inline, kernel, subroutine
from gramfit.kernels.source.fits import Results, Space, copy_moments, solve_several
from gramfit.kernels.source.forecasts import keep_estimable
from gramfit.kernels.source.lanes import lane_space
from gramfit.kernels.source.layout import cell, lay_out
from gramfit.kernels.source.plain_sums import add_plain_row, merge_plain
from gramfit.kernels.source.rebasing import rebase_row, solve_rebased
from gramfit.kernels.source.scaling import add_aligned, are_aligned, merge_into
from gramfit.kernels.source.signatures import (
    Bools2D,
    Floats1D,
    Floats2D,
    Floats3D,
    Floats4D,
    Ints1D,
    Ints2D,
    Out,
)

Stack = tuple[Out[Floats4D], Out[Floats3D]]  # Gram matrices and their scalings
Windows = tuple[Ints1D, Ints1D, Ints1D, Ints1D, Floats1D]  # order, starts, stops, eras and fades
Rows = tuple[
    np.ndarray, int, np.ndarray, np.ndarray, np.ndarray
]  # layout, width, order, eras, basis

# The scratch places among the moments, between WINDOW_EMPTY and WINDOW_STACK.
_AFTER = 1  # the rows after the anchor
_SPARE = 2
_SCRATCH = 3


@kernel
def window_starts(times: Ints1D, limits: Ints1D, starts: Out[Ints1D]) -> None:
    """Move each of `starts` from its series' first row to the first that is after its limit."""
    at = 0
    for row in range(len(times)):
        first = starts[row]
        at = max(at, first)
        while at > first and times[at - 1] > limits[row]:  # a month back isn't always later
            at -= 1
        while at < row and times[at] <= limits[row]:
            at += 1
        starts[row] = at


@kernel
def solve_windows(
    description: Ints1D,
    windows: Windows,
    basis: Floats2D,
    stack: Stack,
    depth: int,
    batch: Stack,
    space: Space,
    intercept: bool,
    left_out: Bools2D,
    results: Results,
    lows: Out[Floats2D],
    points: Floats2D,
    asked: Out[Ints2D],
) -> None:
    """Solve each window of rows order[start:stop]. The stops don't decrease.

    The weights are described last. The `stack` holds `depth` moments, and for longer windows is
    refilled from checkpoints, which keep every `depth`th. `batch` holds those solved together.
    Any of these may have no rows: the eras and fades, `basis` (see `rebasing`), `lows` (see
    `solve_several`) and `asked`, which has a row for each window (see `keep_estimable`).
    """
    order, starts, stops, eras, fades = windows
    layout = np.empty((2, space[1].shape[1] + 1), np.intp)
    width = lay_out(description, layout) - 1
    rows, spaces = (layout, width, order, eras, basis), (space, lane_space(width))
    grams, scalings = batch
    sizes, state = np.empty(len(grams), np.intp), (0, -1, 0, -1)
    for first in range(0, len(starts), len(grams)):
        count = min(len(grams), len(starts) - first)
        state = _fill(rows, windows, stack, depth, intercept, state, batch, sizes[:count], first)
        if len(basis):
            for at in range(count):
                copy_moments(grams, scalings, at, space[0], space[1])
                solve_rebased(space, basis, intercept, sizes[at], left_out, results, first + at)
                for k in range(len(lows)):
                    lows[k, first + at] = space[4][1, k]
            continue
        some = grams[:count], scalings[:count], sizes[:count]
        solve_several(some[0], some[1], some[2], spaces, intercept, left_out, results, lows, first)
        for at in range(len(asked) and count):
            if results[2][FIT_RANK, first + at] < width - 2 + intercept:
                copy_moments(grams, scalings, at, space[0], space[1])
                keep_estimable(space, intercept, sizes[at], points, asked[first + at])


@subroutine
def _fill(
    rows: Rows,
    windows: Windows,
    stack: Stack,
    depth: int,
    intercept: bool,
    state: tuple[int, int, int, int],
    batch: Stack,
    sizes: np.ndarray,
    first: int,
) -> tuple[int, int, int, int]:
    """Put the moments of the windows from `first` on in `batch`, and their lengths in `sizes`.

    The state is the earliest row that the stack can reach, the anchor, the end of the rows after
    it, and the checkpoint from which the stack was filled.
    """
    _, starts, stops, eras, fades = windows
    earliest, anchor, end, filled = state
    grams, scalings = stack
    width, checkpoints = rows[1], WINDOW_STACK + depth
    for at in range(len(sizes)):
        start, stop = starts[first + at], stops[first + at]
        sizes[at] = stop - start
        if start == stop:
            copy_moments(grams, scalings, WINDOW_EMPTY, batch[0][at], batch[1][at])
            continue
        if not earliest <= start <= anchor:
            earliest, anchor, end, filled = start, stop - 1, stop, -1
            _set_anchor(rows, stack, depth, intercept, start, anchor)
        checkpoint = 0 if anchor - start < depth else (anchor - start) // depth
        top = anchor - checkpoint * depth
        if checkpoint != filled:
            filled, below = checkpoint, checkpoints + checkpoint
            for level in range(min(depth, top - earliest + 1)):
                _add(rows, stack, below, WINDOW_STACK + level, top - level, anchor)
                below = WINDOW_STACK + level
        for row in range(end, stop):
            if len(eras) and eras[row] != eras[row - 1]:
                _fade(grams[_AFTER], scalings[_AFTER], width, _halved(eras, row - 1, row))
            _add(rows, stack, _AFTER, _AFTER, row, row)
        end = stop
        place = WINDOW_STACK + top - start
        if len(eras):
            _merge(stack, place, width, _halved(eras, anchor, stop - 1), batch, at)
            _fade(batch[0][at], batch[1][at], width, fades[first + at])
        elif not merge_plain(grams, scalings, place, _AFTER, width, batch[0], batch[1], at):
            _merge(stack, place, width, 1.0, batch, at)
    return earliest, anchor, end, filled


@subroutine
def _set_anchor(
    rows: Rows, stack: Stack, depth: int, intercept: bool, start: int, anchor: int
) -> None:
    """Measure from a new anchor, and sum the checkpoints from there back to `start`."""
    layout, width, order, _, basis = rows
    grams, scalings = stack
    for j in range(1, width):
        if len(basis):  # those columns are centred already, and aren't whole numbers
            scalings[WINDOW_EMPTY, FRACTION, j] = 0.5
        else:
            x = cell(layout, order[anchor], j)
            scalings[WINDOW_EMPTY, SHIFT, j] = x * intercept
            scalings[WINDOW_EMPTY, PEAK, j] = abs(x)
    place = WINDOW_STACK + depth
    copy_moments(grams, scalings, WINDOW_EMPTY, grams[_AFTER], scalings[_AFTER])
    copy_moments(grams, scalings, WINDOW_EMPTY, grams[place], scalings[place])
    for top in range(anchor, start + depth - 1, -depth):
        copy_moments(grams, scalings, place, grams[place + 1], scalings[place + 1])
        place += 1
        for row in range(top, top - depth, -1):
            _add(rows, stack, place, place, row, anchor)


@inline
def _add(rows: Rows, stack: Stack, source: int, target: int, at: int, latest: int) -> None:
    """Make `target` the `source` and row order[at]. Both are in the era of row order[latest]."""
    layout, width, order, eras, basis = rows
    grams, scalings, row = stack[0], stack[1], order[at]
    weight = cell(layout, row, width) * (_halved(eras, at, latest) if len(eras) else 1.0)
    z = grams[_SCRATCH]
    if len(basis) or not add_plain_row(
        grams, scalings, source, target, layout, width, row, weight, z
    ):
        _add_any(rows, stack, source, target, row, weight)


@subroutine
def _add_any(rows: Rows, stack: Stack, source: int, target: int, row: int, weight: float) -> None:
    layout, width, _, _, basis = rows
    gram, scaling, z = stack[0][target], stack[1][target], stack[0][_SCRATCH]
    copy_moments(stack[0], stack[1], source, gram, scaling)
    if len(basis):
        rebase_row(basis, layout, row, z)
    else:
        centre_row(gram, scaling, layout, width, row, z)
    add_products(gram, scaling, width, weight, z)


@subroutine
def _merge(stack: Stack, place: int, width: int, factor: float, batch: Stack, at: int) -> None:
    """Put in the batch some moments of the stack, times `factor`, and those after the anchor."""
    grams, scalings = stack
    gram, scaling = batch[0][at], batch[1][at]
    copy_moments(grams, scalings, place, gram, scaling)
    _fade(gram, scaling, width, factor)
    if are_aligned(scaling, scalings[_AFTER], width):
        add_aligned(gram, scaling, grams[_AFTER], scalings[_AFTER], width)
    else:
        copy_moments(grams, scalings, _AFTER, grams[_SPARE], scalings[_SPARE])
        merge_into(gram, scaling, grams[_SPARE], scalings[_SPARE])


@inline
def _halved(eras: np.ndarray, earlier: int, later: int) -> float:
    """What is left of a weight, from one row's era to another's."""
    return math.ldexp(1.0, max(eras[earlier] - eras[later], -2000))


@inline
def _fade(gram: np.ndarray, scaling: np.ndarray, width: int, factor: float) -> None:
    """Multiply every weight by `factor`."""
    for j in range(0, width, LANES):
        for i in range(min(j + LANES, width)):
            dd.set_entries(gram, i, j, dd.multiply((factor, 0.0), dd.entries(gram, i, j)))
    for j in range(width):
        scaling[EARLIER_SQUARES, j] *= factor
    scaling[SQUARED_WEIGHTS] *= factor
