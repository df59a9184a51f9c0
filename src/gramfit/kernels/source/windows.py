"""The moments of sliding windows, from merges alone: no row is ever subtracted.

This is the two-stack method. A window is split at an anchor row. Its moments merge those of its
rows up to the anchor, from a stack that was built backwards, with those of its rows after it. When
a window has passed the anchor, its own last row becomes the next. All are measured from the
anchor, which is in the window, so a row that has left can't even affect the rounding.
"""

from gramfit.kernels.constants import PEAK, SHIFT, WINDOW_EMPTY, WINDOW_STACK
from gramfit.kernels.source.centring import add_row
from gramfit.kernels.source.compiling import kernel, nonallocating_kernel
from gramfit.kernels.source.fits import Results, Space, copy_moments, solve_one
from gramfit.kernels.source.layout import cell, lay_out
from gramfit.kernels.source.scaling import add_aligned, are_aligned, merge_into
from gramfit.kernels.source.signatures import Bools2D, Floats3D, Floats4D, Ints1D, Ints2D, Out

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


@nonallocating_kernel
def solve_windows(
    description: Ints1D,
    layout: Out[Ints2D],
    order: Ints1D,
    starts: Ints1D,
    stops: Ints1D,
    grams: Out[Floats4D],
    scalings: Out[Floats3D],
    depth: int,
    space: Space,
    intercept: bool,
    left_out: Bools2D,
    results: Results,
) -> None:
    """Solve each window of rows order[start:stop] that has any. The stops don't decrease.

    The stack holds `depth` moments. For longer windows it is refilled from checkpoints, which
    keep every `depth`th. The weights are described last. `layout` is room for `lay_out`.
    """
    z = grams[_SCRATCH]
    width, checkpoints = lay_out(description, layout) - 1, WINDOW_STACK + depth
    earliest, anchor, end, filled = 0, -1, 0, -1
    for fit in range(len(starts)):
        start, stop = starts[fit], stops[fit]
        if start == stop:
            continue
        if not earliest <= start <= anchor:
            earliest, anchor, end, filled = start, stop - 1, stop, -1
            for j in range(1, width):
                x = cell(layout, order[anchor], j)
                scalings[WINDOW_EMPTY, SHIFT, j], scalings[WINDOW_EMPTY, PEAK, j] = (
                    x * intercept,
                    abs(x),
                )
            copy_moments(grams, scalings, WINDOW_EMPTY, grams[_AFTER], scalings[_AFTER])
            copy_moments(grams, scalings, WINDOW_EMPTY, grams[checkpoints], scalings[checkpoints])
            for checkpoint in range((anchor - start) // depth):
                gram, scaling = (
                    grams[checkpoints + checkpoint + 1],
                    scalings[checkpoints + checkpoint + 1],
                )
                copy_moments(grams, scalings, checkpoints + checkpoint, gram, scaling)
                for back in range(checkpoint * depth, (checkpoint + 1) * depth):
                    add_row(gram, scaling, layout, width, order[anchor - back], z)
        checkpoint, level = divmod(anchor - start, depth)
        if checkpoint != filled:
            filled = checkpoint
            for at in range(min(depth, anchor - earliest - checkpoint * depth + 1)):
                gram, scaling = grams[WINDOW_STACK + at], scalings[WINDOW_STACK + at]
                copy_moments(
                    grams,
                    scalings,
                    WINDOW_STACK + at - 1 if at else checkpoints + checkpoint,
                    gram,
                    scaling,
                )
                add_row(gram, scaling, layout, width, order[anchor - checkpoint * depth - at], z)
        for row in range(end, stop):
            add_row(grams[_AFTER], scalings[_AFTER], layout, width, order[row], z)
        end = stop
        copy_moments(grams, scalings, WINDOW_STACK + level, space[0], space[1])
        if are_aligned(space[1], scalings[_AFTER], width):
            add_aligned(space[0], space[1], grams[_AFTER], scalings[_AFTER], width)
        else:
            copy_moments(grams, scalings, _AFTER, grams[_SPARE], scalings[_SPARE])
            merge_into(space[0], space[1], grams[_SPARE], scalings[_SPARE])
        solve_one(space, intercept, stop - start, left_out, results, fit)
