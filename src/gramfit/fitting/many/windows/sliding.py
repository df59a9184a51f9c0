"""The fits of windows, each of which ends no earlier than the one before.

The kernel slides along the rows, and merges each window's moments from a stack of partial sums.
Windows that those leave unresolved get a second pass, by rotations. Neither costs more for a
longer window.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from gramfit import kernels
from gramfit.core.threads import in_order, row_ranges
from gramfit.fitting.many.dense_rows import DenseRows
from gramfit.fitting.many.fits import (
    Fits,
    empty_fits,
    moments_bytes,
    solving_work,
    stacked_moments,
    workspace,
)
from gramfit.fitting.many.reference_levels import left_out_of
from gramfit.fitting.many.windows.bounds import Bounds
from gramfit.linalg.least_squares import is_resolved

T = TypeVar("T")

_STACK_BYTES = 1 << 19  # stays in the cache
_NEARLY_ZERO = 1e-12  # of the largest coefficient
_NO_COLUMNS = np.empty(0, np.int64)


class Windows(NamedTuple):
    """Some windows, and what is wanted of them."""

    dense: DenseRows  # with weights that include any growth; see `decay`
    bounds: Bounds
    left_out: np.ndarray  # see `reference_levels`
    intercept: bool
    errors: bool
    points: DenseRows | None = None
    asked: np.ndarray = np.empty((0, 2), np.intp)  # for each window, the points it should predict

    def some(self, which: slice | np.ndarray) -> "Windows":
        return self._replace(
            bounds=self.bounds.some(which),
            left_out=left_out_of(self.left_out, which),
            asked=left_out_of(self.asked, which),
        )


class Solved(NamedTuple):
    """The last two have no rows, unless there are points to predict."""

    fits: Fits
    lows: np.ndarray  # the next 16 digits of the estimates, by column and window
    asked: np.ndarray  # as given, but -1 for a point that the window can't estimate


def fit_windows(windows: Windows, use: Callable[[slice, Solved], T]) -> Iterator[T]:
    """Fit a range of windows at a time, and `use` the fits on the thread that made them."""
    lengths = windows.bounds.lengths
    # Each range must first sum the rows of one whole window.
    work = solving_work(windows.dense.predictors)
    spans = row_ranges(len(lengths), work, work * lengths.max(initial=1) / 4)
    return in_order(lambda some: use(some, _fit(windows.some(some))), [slice(*s) for s in spans])


def described(dense: DenseRows | None) -> tuple[np.ndarray, np.ndarray]:
    """As `kernels.source.exact_columns` takes them. It is valid while the rows live."""
    if dense is None:
        return _NO_COLUMNS, _NO_COLUMNS
    return dense.description(), dense.low_description() if dense.lows else _NO_COLUMNS


def _fit(windows: Windows) -> Solved:
    fits, lows, asked = solved = _slide(windows, rotated=False)
    if len(hard := _unresolved(fits, windows)):
        again = _slide(windows.some(hard)._replace(errors=True), rotated=True)
        for old, new in zip((*fits, lows), (*again.fits, again.lows), strict=True):
            old[..., hard] = new[: len(old)]
        if len(asked):
            asked[hard] = again.asked
    return solved


def _unresolved(fits: Fits, windows: Windows) -> np.ndarray:
    """The places of the fits whose moments left a figure that is wanted short of digits."""
    rcond, noise = fits.figures[kernels.FIT_RCOND], fits.figures[kernels.FIT_NOISE]
    resolved = is_resolved(rcond, fits.residual_norm, noise)
    hard = np.flatnonzero(fits.is_solved & np.logical_not(resolved))
    # With weights, the sums may be measured from a row that hardly counts, and whose response is
    # far from the rest. That shows as noise in the residuals, but spoils the coefficients too.
    if windows.errors or windows.dense.weights is not None or not len(hard):
        return hard
    # Otherwise a nearly perfect fit has its coefficients, unless one may be a zero.
    sizes = abs(fits.estimates[0][:, hard])
    has_zero = (sizes < _NEARLY_ZERO * np.fmax.reduce(sizes)).any(axis=0)
    return hard[has_zero | (rcond[hard] < kernels.ONE_PASS_RCOND)]


def _slide(windows: Windows, rotated: bool) -> Solved:
    dense, (order, starts, stops, decay), left_out, intercept, errors, points, asked = windows
    width, longest = dense.width, int((stops - starts).max(initial=1))
    # The stack has `depth` moments, and is refilled from a checkpoint at every `depth`th row.
    fitting = _STACK_BYTES // moments_bytes(width)
    depth = min(longest, max(math.isqrt(longest), fitting))
    stack = stacked_moments(kernels.WINDOW_STACK + depth + longest // depth + 1, width)
    stack[1][kernels.WINDOW_EMPTY, kernels.EPSILON, :width] = dense.epsilons
    if dense.weights is None:
        dense = dense._replace(weights=np.broadcast_to(1.0, dense.size))
    fits = empty_fits(len(starts), dense.predictors, 1, errors)
    solved = Solved(fits, np.zeros(((width - 1) * bool(len(asked)), len(starts))), asked.copy())
    kernels.solve_windows(
        described(dense),
        (order, starts, stops, decay.eras, decay.fades),
        rotated,
        stack,
        depth,
        stacked_moments(kernels.LANES if fitting else 1, width),
        workspace(dense.predictors, 1),
        intercept,
        left_out,
        fits[:],
        solved.lows,
        described(points),
        solved.asked,
    )
    return solved
