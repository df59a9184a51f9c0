"""Least squares for windows of rows, each of which ends no earlier than the one before.

The kernel slides along the rows, and merges each window's moments from a stack of partial sums.
A window that those leave unresolved is fitted again from its own rows, and refined.
"""

import math
from collections.abc import Iterator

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
from gramfit.fitting.many.solver import MOMENTS_BYTES, Labelled, group_moments, solve_groups
from gramfit.fitting.many.windows.bounds import Bounds

_STACK_BYTES = 1 << 19  # stays in the cache
_REFITTED_BYTES = MOMENTS_BYTES // 16  # of moments, for each thread
_ROWS_AT_ONCE = 1 << 18


def fit_windows(
    dense: DenseRows, bounds: Bounds, left_out: np.ndarray, intercept: bool, errors: bool
) -> Iterator[tuple[slice, Fits]]:
    """The windows' fits, a range at a time."""
    longest = int((bounds.stops - bounds.starts).max(initial=1))
    at_once = max(1, _REFITTED_BYTES // moments_bytes(dense.width))

    def fit(some: slice) -> Fits:
        windows, omitted = bounds.some(some), left_out_of(left_out, some)
        fits = _slide(dense, windows, omitted, intercept, errors, longest)
        unresolved = fits.unresolved()
        for first in range(0, len(unresolved), at_once):
            which = unresolved[first : first + at_once]
            refitted = _refit(dense, windows.some(which), left_out_of(omitted, which), intercept)
            for old, new in zip(fits, refitted, strict=True):
                old[..., which] = new[: len(old)]
        return fits

    # Each range must first sum the rows of one whole window.
    work = solving_work(dense.predictors)
    ranges = [slice(*span) for span in row_ranges(len(bounds.starts), work, work * longest / 4)]
    return zip(ranges, in_order(fit, ranges), strict=True)


def _slide(
    dense: DenseRows,
    bounds: Bounds,
    left_out: np.ndarray,
    intercept: bool,
    errors: bool,
    longest: int,
) -> Fits:
    # The stack has `depth` moments, and is refilled from a checkpoint at every `depth`th row.
    width = dense.width
    depth = min(longest, max(math.isqrt(longest), _STACK_BYTES // moments_bytes(width)))
    grams, scalings = stacked_moments(kernels.WINDOW_STACK + depth + longest // depth + 1, width)
    scalings[kernels.WINDOW_EMPTY, kernels.EPSILON, :width] = dense.epsilons
    if dense.weights is None:
        dense = dense._replace(weights=np.broadcast_to(1.0, len(dense.columns[0])))
    fits = empty_fits(len(bounds.starts), dense.predictors, 1, errors)
    rows = dense.description(), np.empty((2, width + 1), np.intp)
    space = workspace(dense.predictors, 1)
    kernels.solve_windows(
        *rows, *bounds, grams, scalings, depth, space, intercept, left_out, fits[:]
    )
    return fits


def _refit(dense: DenseRows, bounds: Bounds, left_out: np.ndarray, intercept: bool) -> Fits:
    """Lay the windows' rows end to end, and fit each window as a group."""
    edges = np.cumsum(bounds.stops - bounds.starts)

    def read() -> Labelled:
        for first in range(0, edges[-1], _ROWS_AT_ONCE):
            places = np.arange(first, min(first + _ROWS_AT_ONCE, edges[-1]))
            labels = np.searchsorted(edges, places, side="right")
            rows = bounds.order[places + (bounds.stops - edges)[labels]]
            weights = None if dense.weights is None else dense.weights[rows]
            yield DenseRows(tuple(x[rows] for x in dense.columns), weights, dense.epsilons), labels

    moments = group_moments(read(), len(edges), dense.predictors)
    return solve_groups(moments, intercept, left_out, read)
