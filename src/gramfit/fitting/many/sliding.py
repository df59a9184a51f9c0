"""Least squares for windows of rows, each of which ends no earlier than the one before."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.threads import in_order, row_ranges
from gramfit.fitting.many.fits import (
    Fits,
    moments_bytes,
    no_fits,
    solving_work,
    stacked_moments,
    workspace,
)
from gramfit.fitting.many.numbers import Numbers
from gramfit.fitting.many.solving import MOMENTS_BYTES, group_moments, solve_groups

_STACK_BYTES = 1 << 19  # stays in the cache
_ROWS_AT_ONCE = 1 << 18


class Windows(NamedTuple):
    """Window i is the rows order[starts[i] : stops[i]]."""

    order: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    left_out: np.ndarray  # see `solve_one`

    def some(self, which: slice | np.ndarray) -> "Windows":
        left_out = self.left_out[which] if len(self.left_out) else self.left_out
        return Windows(self.order, self.starts[which], self.stops[which], left_out)


def fit_windows(
    numbers: Numbers, windows: Windows, intercept: bool, errors: bool
) -> Iterator[tuple[slice, Fits]]:
    """The windows' fits, a range at a time."""
    work = solving_work(len(numbers.columns) - 1)
    longest = int((windows.stops - windows.starts).max(initial=1))
    # Each range must first sum the rows of one whole window.
    ranges = [slice(*span) for span in row_ranges(len(windows.starts), work, work * longest / 4)]
    fit = partial(_fit_range, numbers, intercept, errors, longest)
    return zip(ranges, in_order(fit, [windows.some(which) for which in ranges]), strict=True)


def _fit_range(
    numbers: Numbers, intercept: bool, errors: bool, longest: int, windows: Windows
) -> Fits:
    predictors, width = len(numbers.columns) - 1, len(numbers.epsilons)
    depth = min(longest, max(math.isqrt(longest), _STACK_BYTES // moments_bytes(width)))
    grams, scalings = stacked_moments(kernels.WINDOW_STACK + depth + longest // depth + 1, width)
    scalings[kernels.WINDOW_EMPTY, kernels.EPSILON, :width] = numbers.epsilons
    weighted = numbers
    if numbers.weights is None:
        weighted = numbers._replace(weights=np.broadcast_to(1.0, len(numbers.columns[0])))
    fits, space = no_fits(len(windows.starts), predictors, 1, errors), workspace(predictors, 1)
    order, starts, stops, left_out = windows
    description = weighted.description()
    kernels.solve_windows(
        description,
        np.empty((2, width + 1), np.intp),
        order,
        starts,
        stops,
        grams,
        scalings,
        depth,
        space,
        intercept,
        left_out,
        tuple(fits),
    )
    unclear, at_once = fits.unclear(), max(1, MOMENTS_BYTES // 16 // moments_bytes(width))
    for first in range(0, len(unclear), at_once):
        which = unclear[first : first + at_once]
        for into, refined in zip(
            fits, _as_groups(numbers, windows.some(which), intercept), strict=True
        ):
            into[..., which] = refined[: len(into)]
    return fits


def _as_groups(numbers: Numbers, windows: Windows, intercept: bool) -> Fits:
    """Fit each window from its own rows, which lets it be refined."""
    ends = np.cumsum(windows.stops - windows.starts)

    def read() -> Iterator[tuple[Numbers, np.ndarray]]:
        for first in range(0, ends[-1], _ROWS_AT_ONCE):
            places = np.arange(first, min(first + _ROWS_AT_ONCE, ends[-1]))
            labels = np.searchsorted(ends, places, side="right")
            rows = windows.order[places + (windows.stops - ends)[labels]]
            weights = None if numbers.weights is None else numbers.weights[rows]
            yield (
                Numbers(tuple(x[rows] for x in numbers.columns), weights, numbers.epsilons),
                labels,
            )

    moments = group_moments(read(), len(ends), len(numbers.columns) - 1)
    return solve_groups(moments, intercept, windows.left_out, read)
