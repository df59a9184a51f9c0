"""Windows with every digit: one pass, and more for those that it leaves unresolved.

A run of long windows is slid over again in the basis of its first, which costs the same at any
length. What that leaves, and any short window, is refined from its own rows.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Rows
from gramfit.core.threads import in_order, row_ranges
from gramfit.fitting.many.fits import moments_bytes, solving_work
from gramfit.fitting.many.solver import (
    MOMENTS_BYTES,
    Labelled,
    exact_coefficients,
    group_moments,
    solve_groups,
)
from gramfit.fitting.many.windows.sliding import Solved, Windows, slide
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.least_squares import is_resolved, rounding_zeros
from gramfit.linalg.moments import moments_of

T = TypeVar("T")

_REFITTED_BYTES = MOMENTS_BYTES // 16  # of moments, for each thread
_ROWS_AT_ONCE = 1 << 18
_LONG = 100  # rows: a shorter window is refined for less than a basis costs
_ROUNDS = 6  # of new bases, for the windows that earlier ones didn't suit
_NORM_ROUNDING = 1e-15  # a norm that is a difference of moments errs by this much of its noise


def fit_windows(windows: Windows, use: Callable[[slice, Solved], T]) -> Iterator[T]:
    """Fit a range of windows at a time, and `use` the fits on the thread that made them."""
    lengths = windows.bounds.lengths
    # Each range must first sum the rows of one whole window.
    work = solving_work(windows.dense.predictors)
    spans = row_ranges(len(lengths), work, work * lengths.max(initial=1) / 4)
    return in_order(lambda some: use(some, _fit(windows.some(some))), [slice(*s) for s in spans])


def _fit(windows: Windows) -> Solved:
    solved = slide(windows)
    if not len(left := solved.fits.unresolved()):
        return solved
    is_sure = ~(solved.fits.roles[:, left] & kernels.ROLE_UNSURE).any(axis=0)
    waiting = left[is_sure & (windows.bounds.lengths[left] >= _LONG)]
    done = np.zeros(len(windows.bounds.starts), bool)
    for _ in range(_ROUNDS):
        for run in _runs(windows, waiting):
            done[_rebase(windows, run, solved)] = True
        waiting = waiting[~done[waiting]]
    left, at_once = left[~done[left]], max(1, _REFITTED_BYTES // moments_bytes(windows.dense.width))
    for first in range(0, len(left), at_once):
        _refit(windows, left[first : first + at_once], solved)
    return solved


def _runs(windows: Windows, chosen: np.ndarray) -> Iterator[np.ndarray]:
    """Runs of the chosen windows that overlap their first, and reach at most its length past it."""
    starts, stops, first = windows.bounds.starts[chosen], windows.bounds.stops[chosen], 0
    while first < len(chosen):
        end = np.searchsorted(stops, 2 * stops[first] - starts[first], side="right")
        apart = np.flatnonzero(starts[first:end] >= stops[first])
        end = first + apart[0] if len(apart) else end
        yield chosen[first:end]
        first = int(end)


def _rebase(windows: Windows, run: np.ndarray, solved: Solved) -> np.ndarray:
    """Solve a run of windows in the basis of its first. Returns those that this resolved."""
    bounds, count = windows.bounds, windows.dense.predictors + 1
    places = np.arange(bounds.starts[run[0]], bounds.stops[run[0]])
    dense = windows.rows_at(places, run[:1])
    aliased = np.isnan(solved.fits.estimates[0][1:, run])
    columns = tuple(x * ~gone for x, gone in zip(dense.columns[:-1], aliased[:, 0], strict=True))
    rows = Rows(len(places), count - 1, columns, dense.columns[-1], dense.weights)
    factor = factorise(moments_of(rows), windows.intercept)
    upper = factor.upper
    if (upper.scales != 1).any() or (factor.kept[1:] == aliased[:, 0]).any():
        return run[:0]
    basis = np.zeros((count + 1, count + 1))
    basis[:count] = np.triu(upper.gram[0, :count, : count + 1], 1) * factor.inverse_pivots[:, None]
    basis[0, 1:] += upper.shifts[1 : count + 1]

    alike = (aliased == aliased[:, :1]).all(axis=0)
    run, left_out = run[alike], aliased[:, alike].T.copy()
    again, lows, _ = slide(windows.some(run)._replace(left_out=left_out, errors=True), basis)
    norm, noise = again.residual_norm, again.figures[kernels.FIT_NOISE]
    spreads = factor.pivots[kernels.COLUMN_NOISE, : count + 1, None] / np.sqrt(upper.weight)
    centres, known = upper.shifts[: count + 1, None], np.nan_to_num(again.estimates[0])
    rms = (norm + _NORM_ROUNDING * noise) / np.sqrt(again.weight)
    zeros, perfect = rounding_zeros(
        known, rms, centres[:-1], spreads[:-1], spreads[-1] + abs(centres[-1])
    )
    again.estimates[0][zeros & (known != 0)] = norm[perfect] = 0.0
    noise = np.where(perfect | (not windows.errors), 0.0, noise)
    good = again.is_solved & is_resolved(again.figures[kernels.FIT_RCOND], norm, noise)
    good &= again.figures[kernels.FIT_RANK] == factor.rank
    for old, new in zip((*solved.fits[:3], solved.lows), (*again[:3], lows), strict=True):
        old[..., run[good]] = new[: len(old)][..., good]  # the roles are those of the first pass
    resolved: np.ndarray = run[good]
    return resolved


def _refit(windows: Windows, which: np.ndarray, solved: Solved) -> None:
    """Lay some windows' rows end to end, and fit each window as a group."""
    some = windows.some(which)
    edges = np.cumsum(some.bounds.lengths)

    def read() -> Labelled:
        for first in range(0, edges[-1], _ROWS_AT_ONCE):
            places = np.arange(first, min(first + _ROWS_AT_ONCE, edges[-1]))
            labels = np.searchsorted(edges, places, side="right")
            yield some.rows_at(places + (some.bounds.stops - edges)[labels], labels), labels

    moments = group_moments(read(), len(edges), some.dense.predictors)
    fits = solve_groups(moments, some.intercept, some.left_out, read)
    for old, new in zip(solved.fits, fits, strict=True):
        old[..., which] = new[: len(old)]
    if len(solved.lows):  # large coefficients that cancel need more digits to predict with
        coef = exact_coefficients(fits, moments, some.intercept, some.left_out, read)
        solved.lows[:, which] = coef[:, 1].T
        full = fits.figures[kernels.FIT_RANK] == some.dense.predictors + some.intercept
        solved.asked[which[full]] = some.asked[full]
