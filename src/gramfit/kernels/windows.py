"""The moments of sliding windows, from merges alone: no row is ever subtracted.

A window is split at a pivot row. Its moments merge those of its rows up to the pivot, from a
stack that was built backwards, with those of its rows after it. When a window has passed the
pivot, its own last row becomes the next. All are measured from the pivot, which is in the window,
so a row that has left can't even affect the rounding.
"""

import numpy as np

from gramfit.kernels.centring import add_row
from gramfit.kernels.compiling import bare_kernel, kernel
from gramfit.kernels.fits import Arrays, copy, solve_one
from gramfit.kernels.layout import ADDRESS, STRIDE, lay_out
from gramfit.kernels.scaling import PEAK, SHIFT, add_aligned, are_aligned, merge_into
from gramfit.kernels.vector import peek

# Places among the moments that `slide` works with. The stack follows them, and then its marks.
EMPTY, _AFTER, _SPARE, _SCRATCH, STACK = range(5)


@kernel
def first_after(times: np.ndarray, limits: np.ndarray, starts: np.ndarray) -> None:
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


@bare_kernel
def slide(
    description: np.ndarray,
    layout: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    grams: np.ndarray,
    scalings: np.ndarray,
    depth: int,
    space: Arrays,
    intercept: bool,
    left_out: np.ndarray,
    results: Arrays,
) -> None:
    """Solve each window of rows order[start:stop] that has any. The stops don't decrease.

    The stack holds `depth` moments. For longer windows it is refilled from marks, which keep
    every `depth`th. The weights are described last. `layout` is room for `lay_out`.
    """
    z = grams[_SCRATCH]
    width, marks = lay_out(description, layout) - 1, STACK + depth
    earliest, pivot, end, filled = 0, -1, 0, -1
    for fit in range(len(starts)):
        start, stop = starts[fit], stops[fit]
        if start == stop:
            continue
        if not earliest <= start <= pivot:
            earliest, pivot, end, filled = start, stop - 1, stop, -1
            for j in range(1, width):
                x = peek(layout[ADDRESS, j] + order[pivot] * layout[STRIDE, j])
                scalings[EMPTY, SHIFT, j], scalings[EMPTY, PEAK, j] = x * intercept, abs(x)
            copy(grams, scalings, EMPTY, grams[_AFTER], scalings[_AFTER])
            copy(grams, scalings, EMPTY, grams[marks], scalings[marks])
            for mark in range((pivot - start) // depth):
                gram, scaling = grams[marks + mark + 1], scalings[marks + mark + 1]
                copy(grams, scalings, marks + mark, gram, scaling)
                for back in range(mark * depth, (mark + 1) * depth):
                    add_row(gram, scaling, layout, width, order[pivot - back], z)
        mark, level = divmod(pivot - start, depth)
        if mark != filled:
            filled = mark
            for at in range(min(depth, pivot - earliest - mark * depth + 1)):
                gram, scaling = grams[STACK + at], scalings[STACK + at]
                copy(grams, scalings, STACK + at - 1 if at else marks + mark, gram, scaling)
                add_row(gram, scaling, layout, width, order[pivot - mark * depth - at], z)
        for row in range(end, stop):
            add_row(grams[_AFTER], scalings[_AFTER], layout, width, order[row], z)
        end = stop
        copy(grams, scalings, STACK + level, space[0], space[1])
        if are_aligned(space[1], scalings[_AFTER], width):
            add_aligned(space[0], space[1], grams[_AFTER], scalings[_AFTER], width)
        else:
            copy(grams, scalings, _AFTER, grams[_SPARE], scalings[_SPARE])
            merge_into(space[0], space[1], grams[_SPARE], scalings[_SPARE])
        solve_one(space, intercept, stop - start, left_out, results, fit)
