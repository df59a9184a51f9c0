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
from gramfit.fitting.many.dense_rows import NO_COLUMNS, DenseRows
from gramfit.fitting.many.fits import (
    Fits,
    empty_fits,
    moments_bytes,
    solving_work,
    some_of,
    stacked_moments,
)
from gramfit.fitting.many.windows.bounds import Bounds

T = TypeVar("T")

_STACK_BYTES = 1 << 19  # stays in the cache
_NEARLY_ZERO = 1e-12  # of the largest coefficient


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
            left_out=some_of(self.left_out, which),
            asked=some_of(self.asked, which),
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


def _fit(windows: Windows) -> Solved:
    solved = _slide(windows, rotated=False)
    hard = _unresolved(solved.fits, windows)
    if len(hard):
        again = _slide(windows.some(hard)._replace(errors=True), rotated=True)
        for old, new in zip((*solved.fits, solved.lows), (*again.fits, again.lows), strict=True):
            old[..., hard] = new[: len(old)]
        if windows.points is not None:
            solved.asked[hard] = again.asked
    return solved


def _unresolved(fits: Fits, windows: Windows) -> np.ndarray:
    """The places of the fits whose moments left a figure that is wanted short of digits."""
    hard = fits.unresolved()
    # With weights, the sums may be measured from a row that hardly counts, and whose response is
    # far from the rest. That shows as noise in the residuals, but spoils the coefficients too.
    if windows.errors or windows.dense.weights is not None or not len(hard):
        return hard
    # Otherwise a nearly perfect fit has its coefficients, unless one may be a zero.
    sizes = abs(fits.estimates[0][:, hard])
    has_zero = (sizes < _NEARLY_ZERO * np.fmax.reduce(sizes)).any(axis=0)
    return hard[has_zero | (fits.rcond[hard] < kernels.ONE_PASS_RCOND)]


def _slide(windows: Windows, rotated: bool) -> Solved:
    dense, bounds, points = windows.dense.with_weights(), windows.bounds, windows.points
    width, count = dense.width, len(bounds.starts)
    longest = int(bounds.lengths.max(initial=1))
    # The stack has `depth` moments, and is refilled from a checkpoint at every `depth`th row.
    cached = _STACK_BYTES // moments_bytes(width)
    depth = min(longest, max(math.isqrt(longest), cached))
    grams, scalings = stacked_moments(kernels.WINDOW_STACK + depth + longest // depth + 1, width)
    scalings[kernels.WINDOW_EMPTY, kernels.EPSILON, :width] = dense.epsilons
    fits = empty_fits(count, dense.predictors, 1, windows.errors)
    lows = np.zeros((0 if points is None else width - 1, count))
    asked = windows.asked.copy()
    kernels.solve_windows(
        dense.described(),
        (bounds.order, bounds.decay.eras),
        (bounds.starts, bounds.stops, bounds.decay.fades),
        rotated,
        (grams, scalings),
        depth,
        stacked_moments(kernels.LANES if cached else 1, width),
        windows.intercept,
        windows.left_out,
        fits[:],
        lows,
        (NO_COLUMNS, NO_COLUMNS) if points is None else points.described(),
        asked,
    )
    return Solved(fits, lows, asked)
