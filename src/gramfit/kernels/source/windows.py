"""The moments of sliding windows, from merges alone: no row is ever subtracted.

This is the two-stack method. A window is split at an anchor row. Its moments merge those of its
rows up to the anchor, from a stack that was built backwards, with those of its rows after it. When
a window has passed the anchor, its own last row becomes the next. All are measured from the
anchor, which is in the window, so a row that has left can't even affect the rounding.

With a half-life, time is cut into *eras* of that length, and a row's weight is given as at the
start of its era. Moments pass from one era to another by a power of two, which is exact, so
weights neither drift nor overflow. The stack is in the anchor's era.

Hard windows are *rotated*: the same steps are taken with the factors of `rotations` for moments.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit.kernels.constants import (
    FIT_NOISE,
    FIT_RANK,
    FIT_RCOND,
    PEAK,
    SHIFT,
    WINDOW_EMPTY,
    WINDOW_STACK,
)
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline, kernel, subroutine
from gramfit.kernels.source.elimination import eliminate
from gramfit.kernels.source.exact_columns import Columns, Described, exact_cell, laid_out
from gramfit.kernels.source.fit_arrays import ResultArrays, Results, Space, copy_moments, fit_space
from gramfit.kernels.source.fits import solve_several
from gramfit.kernels.source.forecasts import keep_estimable
from gramfit.kernels.source.lanes import lane_space
from gramfit.kernels.source.layout import cell
from gramfit.kernels.source.plain_sums import Stack, add_row, fade_sums, merge_sums
from gramfit.kernels.source.rotations import (
    choose_rank,
    fade_factor,
    merge_factors,
    rotate_row,
    solve_factor,
)
from gramfit.kernels.source.signatures import Bools2D, Floats1D, Floats2D, Ints1D, Ints2D, Out

# The scratch places among the moments, between WINDOW_EMPTY and WINDOW_STACK.
_AFTER = 1  # the rows after the anchor
_ROW = 2  # one row, as it came and as it is summed


class Rows(NamedTuple):
    """The rows, and how they are summed. A window counts them in this `order`."""

    columns: Columns  # the weights come last
    width: int
    order: np.ndarray
    eras: np.ndarray  # empty without a half-life
    intercept: bool
    rotated: bool


class Position(NamedTuple):
    """How far the sliding has come."""

    earliest: int  # the first row that the stack can reach
    anchor: int
    end: int  # of the rows after the anchor
    checkpoint: int  # the one from which the stack was filled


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
    described: Described,
    sequence: tuple[Ints1D, Ints1D],
    windows: tuple[Ints1D, Ints1D, Floats1D],
    rotated: bool,
    stack: Stack,
    depth: int,
    batch: Stack,
    intercept: bool,
    left_out: Bools2D,
    arrays: ResultArrays,
    lows: Out[Floats2D],
    points: Described,
    asked: Out[Ints2D],
) -> None:
    """Solve each window of rows order[start:stop]. The stops don't decrease.

    `sequence` is the rows' order and eras, and `windows` their starts, stops and fades. The `stack`
    holds `depth` moments, and for longer windows is refilled from checkpoints, which keep every
    `depth`th. `batch` holds those that are solved together. Any of these may have no rows: the eras
    and fades, `lows` (see `solve_several`) and `asked` (see `keep_estimable`).
    """
    results, (order, eras), (grams, scalings) = Results(*arrays), sequence, batch
    width, figures, z = len(results.roles) + 1, results.figures, stack[0][_ROW]
    rows = Rows(laid_out(described, width), width, order, eras, intercept, rotated)
    space, lanes = fit_space(grams.shape[2], width), lane_space(width)
    point_columns, lengths = laid_out(points, width), np.empty(len(grams), np.intp)
    position = Position(0, -1, 0, -1)
    for first in range(0, figures.shape[1], len(grams)):
        count = min(len(grams), figures.shape[1] - first)
        sizes = lengths[:count]
        position, extreme = _fill(rows, windows, stack, depth, position, batch, sizes, first)
        if rotated:
            for at in range(count):
                copy_moments(grams, scalings, at, space.upper, space.scaling)
                solve_factor(space, intercept, sizes[at], left_out, results, first + at, z)
                for k in range(len(lows)):
                    lows[k, first + at] = space.coef[1, k]
        else:
            spaces, some, units = (space, lanes), grams[:count], scalings[:count]
            solve_several(some, units, sizes, spaces, intercept, left_out, results, lows, first)
        for at in range(count):
            rank = figures[FIT_RANK, first + at]
            if extreme >> at & 1 and not math.isnan(rank):  # it is left for rotations
                figures[FIT_RCOND, first + at] = figures[FIT_NOISE, first + at] = 0.0
            elif len(asked) and rank < width - 2 + intercept:
                # With no column left out, a row at a missing reference level breaks a dependence.
                copy_moments(grams, scalings, at, space.upper, space.scaling)
                _factorise(rows, space, sizes[at], left_out[:0], z)
                keep_estimable(space, intercept, sizes[at], point_columns, asked[first + at])


@inline
def _factorise(rows: Rows, space: Space, size: int, left_out: np.ndarray, z: np.ndarray) -> None:
    upper, scaling, pivots, auxiliary = space[:4]
    width, intercept = rows.width, rows.intercept
    if rows.rotated:
        choose_rank(space, intercept, size, left_out, 0, z)
    else:
        eliminate(upper, scaling, pivots, auxiliary, intercept, width - 2, width, 0, width, size)


@subroutine
def _fill(
    rows: Rows,
    windows: tuple[np.ndarray, np.ndarray, np.ndarray],
    stack: Stack,
    depth: int,
    position: Position,
    batch: Stack,
    sizes: np.ndarray,
    first: int,
) -> tuple[Position, int]:
    """Put the moments of the windows from `first` on in `batch`, and their lengths in `sizes`.

    Also returns a bit for each window with a column too large or too small for `plain_sums`.
    """
    (starts, stops, fades), eras = windows, rows.eras
    earliest, anchor, end, filled = position
    checkpoints, extreme = WINDOW_STACK + depth, 0
    for at in range(len(sizes)):
        start, stop = starts[first + at], stops[first + at]
        sizes[at] = stop - start
        if start == stop:
            copy_moments(stack[0], stack[1], WINDOW_EMPTY, batch[0][at], batch[1][at])
            continue
        if not earliest <= start <= anchor:
            earliest, anchor, end, filled = start, stop - 1, stop, -1
            _set_anchor(rows, stack, depth, start, anchor)
        checkpoint = 0 if anchor - start < depth else (anchor - start) // depth
        top = anchor - checkpoint * depth
        if checkpoint != filled:
            filled, below = checkpoint, checkpoints + checkpoint
            for level in range(min(depth, top - earliest + 1)):
                _add(rows, stack, below, WINDOW_STACK + level, top - level, anchor)
                below = WINDOW_STACK + level
        for row in range(end, stop):
            if len(eras) and eras[row] != eras[row - 1]:
                _fade(rows, stack, _AFTER, _halved(eras, row - 1, row))
            _add(rows, stack, _AFTER, _AFTER, row, row)
        end = stop
        place, share = WINDOW_STACK + top - start, _halved(eras, anchor, stop - 1)
        extreme |= _merge(rows, stack, place, share, batch, at) << at
        if len(eras):
            _fade(rows, batch, at, fades[first + at])
    return Position(earliest, anchor, end, filled), extreme


@subroutine
def _set_anchor(rows: Rows, stack: Stack, depth: int, start: int, anchor: int) -> None:
    """Measure from a new anchor, and sum the checkpoints from there back to `start`."""
    grams, scalings = stack
    for j in range(1, rows.width):
        x = cell(rows.columns[0], rows.order[anchor], j)
        scalings[WINDOW_EMPTY, SHIFT, j] = x if rows.intercept and not rows.rotated else 0.0
        scalings[WINDOW_EMPTY, PEAK, j] = abs(x)
    place = WINDOW_STACK + depth
    copy_moments(grams, scalings, WINDOW_EMPTY, grams[_AFTER], scalings[_AFTER])
    copy_moments(grams, scalings, WINDOW_EMPTY, grams[place], scalings[place])
    for top in range(anchor, start + depth - 1, -depth):
        source, place = place, place + 1
        for row in range(top, top - depth, -1):
            _add(rows, stack, source, place, row, anchor)
            source = place


@inline
def _add(rows: Rows, stack: Stack, source: int, target: int, at: int, latest: int) -> None:
    """Make `target` the `source` and row order[at]. Both are in the era of row order[latest]."""
    grams, scalings = stack
    columns, width, row, z = rows.columns, rows.width, rows.order[at], grams[_ROW]
    for j in range(width):
        dd.set_entry(z, 0, j, exact_cell(columns, row, j))
    weight = cell(columns[0], row, width) * _halved(rows.eras, at, latest)
    if rows.rotated:
        copy_moments(grams, scalings, source, grams[target], scalings[target])
        rotate_row(grams[target], scalings[target], width, weight, z)
    else:
        add_row(stack, source, target, width, weight, z)


@inline
def _merge(rows: Rows, stack: Stack, place: int, share: float, batch: Stack, at: int) -> bool:
    """Put in the batch the rows after the anchor, and some of the stack's times `share`."""
    (grams, scalings), width = stack, rows.width
    if not rows.rotated:
        return merge_sums(stack, place, share, _AFTER, width, batch, at)
    factor, scaling = batch[0][at], batch[1][at]
    copy_moments(grams, scalings, _AFTER, factor, scaling)
    merge_factors(factor, scaling, grams[place], scalings[place], width, share, grams[_ROW])
    return False


@inline
def _fade(rows: Rows, stack: Stack, place: int, share: float) -> None:
    if rows.rotated:
        fade_factor(stack[0][place], stack[1][place], rows.width, share)
    else:
        fade_sums(stack, place, rows.width, share)


@inline
def _halved(eras: np.ndarray, earlier: int, later: int) -> float:
    """What is left of a weight, from one row's era to another's."""
    return math.ldexp(1.0, max(eras[earlier] - eras[later], -2000)) if len(eras) else 1.0
