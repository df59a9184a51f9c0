"""One pass over windows of rows, each of which ends no earlier than the one before.

The kernel slides along the rows, and merges each window's moments from a stack of partial sums.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.fitting.many.dense_rows import DenseRows
from gramfit.fitting.many.fits import Fits, empty_fits, moments_bytes, stacked_moments, workspace
from gramfit.fitting.many.reference_levels import left_out_of
from gramfit.fitting.many.windows.bounds import Bounds

_STACK_BYTES = 1 << 19  # stays in the cache
_NOTHING = np.empty((0, 0))


class Windows(NamedTuple):
    """Some windows, and what is wanted of them."""

    dense: DenseRows  # with weights that include any growth; see `decay`
    bounds: Bounds
    left_out: np.ndarray  # see `reference_levels`
    intercept: bool
    errors: bool
    points: np.ndarray = _NOTHING  # rows of [1, x, y]
    asked: np.ndarray = np.empty((0, 2), np.intp)  # for each window, the points it should predict

    def some(self, which: slice | np.ndarray) -> "Windows":
        return self._replace(
            bounds=self.bounds.some(which),
            left_out=left_out_of(self.left_out, which),
            asked=left_out_of(self.asked, which),
        )

    def rows_at(self, places: np.ndarray, labels: np.ndarray) -> DenseRows:
        """The rows order[places], each with its weight in the window that its label picks."""
        dense, (order, _, stops, decay) = self.dense, self.bounds
        rows = order[places]
        weights = None if dense.weights is None else dense.weights[rows]
        if len(decay.eras):
            weights = weights * decay.from_era(places, stops[labels] - 1, labels)
        return DenseRows(tuple(x[rows] for x in dense.columns), weights, dense.epsilons)


class Solved(NamedTuple):
    """The last two have no rows, unless there are points to predict."""

    fits: Fits
    lows: np.ndarray  # the next 16 digits of the estimates, by column and window
    asked: np.ndarray  # as given, but -1 for a point that the window can't estimate


def slide(windows: Windows, basis: np.ndarray = _NOTHING) -> Solved:
    """`basis` is described in `kernels.source.rebasing`."""
    dense, (order, starts, stops, decay), left_out, intercept, errors, points, asked = windows
    width, longest = dense.width, int((stops - starts).max(initial=1))
    # The stack has `depth` moments, and is refilled from a checkpoint at every `depth`th row.
    fitting = _STACK_BYTES // moments_bytes(width)
    depth = min(longest, max(math.isqrt(longest), fitting))
    stack = stacked_moments(kernels.WINDOW_STACK + depth + longest // depth + 1, width)
    if not len(basis):
        stack[1][kernels.WINDOW_EMPTY, kernels.EPSILON, :width] = dense.epsilons
    if dense.weights is None:
        dense = dense._replace(weights=np.broadcast_to(1.0, len(dense.columns[0])))
    fits = empty_fits(len(starts), dense.predictors, 1, errors)
    solved = Solved(fits, np.zeros(((width - 1) * bool(len(asked)), len(starts))), asked.copy())
    kernels.solve_windows(
        dense.description(),
        (order, starts, stops, decay.eras, decay.fades),
        basis,
        stack,
        depth,
        stacked_moments(kernels.LANES if fitting else 1, width),
        workspace(dense.predictors, 1),
        intercept,
        left_out,
        fits[:],
        solved.lows,
        points,
        solved.asked,
    )
    return solved
