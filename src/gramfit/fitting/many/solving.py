"""Least squares for each group of labelled rows: moments, the solver, and refinement."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.threads import in_order, row_ranges, thread_count
from gramfit.fitting.many.fits import Fits, no_fits, solving_work, stacked_moments, workspace
from gramfit.fitting.many.numbers import Numbers
from gramfit.linalg.least_squares import ZERO, refinements
from gramfit.linalg.moments import means_of

# Rows, and the number of each one's group, as intp: -1 for none.
Labelled = Iterable[tuple[Numbers, np.ndarray]]

MOMENTS_BYTES = 256 << 20  # held at once; further groups wait for another pass


class GroupMoments(NamedTuple):
    predictors: int
    responses: int
    rows: np.ndarray
    grams: np.ndarray
    scalings: np.ndarray
    weighted: bool = False


def group_moments(
    batches: Labelled, groups: int, predictors: int, responses: int = 1
) -> GroupMoments:
    stacks = stacked_moments(groups, 1 + predictors + responses)
    moments = GroupMoments(predictors, responses, np.zeros(groups, np.intp), *stacks)
    epsilons, weighted = np.zeros(1 + predictors + responses), False
    for numbers, labels in batches:
        _add(moments, numbers, labels)
        weighted = numbers.weights is not None
        epsilons = np.maximum(epsilons, numbers.epsilons)
    if epsilons.any():
        moments.scalings[:, kernels.EPSILON, : len(epsilons)] = epsilons
    return moments._replace(weighted=weighted)


def solve_groups(
    moments: GroupMoments, intercept: bool, left_out: np.ndarray, reread: Callable[[], Labelled]
) -> Fits:
    """The rows are read again only if a group needs it, and then for all such groups at once."""
    if intercept:
        _centre(moments, reread)
    fits = _solve(moments, intercept, left_out)
    unclear = fits.unclear()
    if not len(unclear):
        return fits
    renumbered = np.full(len(moments.rows) + 1, -1)
    renumbered[unclear] = np.arange(len(unclear))
    coef = fits.estimates[0][:, unclear]
    left_out = left_out[unclear] if len(left_out) else left_out
    for _ in range(refinements(fits.figures[kernels.FIT_RCOND, unclear].min())):
        line = np.ascontiguousarray(np.nan_to_num(coef))
        read = partial(_residuals, reread, renumbered, line)
        residual_moments = group_moments(read(), len(unclear), moments.predictors, 2)
        if intercept:
            _centre(residual_moments, read)
        again = _solve(residual_moments, intercept, left_out)
        coef = coef + again.estimates[0] + np.nan_to_num(again.estimates[1])
    # What is only our own rounding becomes zero, so that a perfect fit shows as one.
    peaks = np.maximum(moments.scalings[unclear, kernels.PEAK, : len(coef)].T, np.eye(len(coef), 1))
    noise = np.nansum(ZERO * abs(coef) * peaks, axis=0) * np.sqrt(again.figures[kernels.FIT_WEIGHT])
    fits.estimates[0][:, unclear] = np.where(abs(coef) <= noise * again.unit_errors, 0.0, coef)
    norm = again.figures[kernels.FIT_RESIDUAL_NORM]
    fits.figures[kernels.FIT_RESIDUAL_NORM, unclear] = norm * (
        (norm > noise) & (again.figures[kernels.FIT_RANK] < moments.rows[unclear])
    )
    return fits


def _add(moments: GroupMoments, numbers: Numbers, labels: np.ndarray) -> None:
    counts = np.bincount(labels + 1, minlength=len(moments.rows) + 1)[1:]
    moments.rows[:] += counts
    description, width = numbers.description(), len(numbers.epsilons)

    def fill(span: tuple[int, int]) -> None:
        space = None if numbers.weights is None else np.empty(kernels.BLOCK_ROWS)
        buffer = np.empty(np.minimum(counts[slice(*span)], kernels.BLOCK_ROWS).sum() * width)
        stacks = moments.grams, moments.scalings
        kernels.accumulate_groups(*stacks, description, labels, counts, *span, buffer, space)

    # Each share reads all the labels. How the groups are shared out changes no result.
    shares = min(thread_count(), len(row_ranges(len(labels), width * (width / 2 + 24))))
    ends = np.cumsum(counts)
    cuts = np.searchsorted(ends, ends[-1:] * np.arange(1, shares) / shares, side="right")
    list(in_order(fill, list(pairwise([0, *cuts.tolist(), len(counts)]))))


def _centre(moments: GroupMoments, reread: Callable[[], Labelled]) -> None:
    """Sum again, about their means, the groups that uneven weights have left off centre."""
    grams, scalings = moments.grams, moments.scalings
    marks = np.zeros((len(grams), 1 + moments.predictors + moments.responses), bool)
    if not (moments.weighted and kernels.mark_off_centre(grams, scalings, marks)):
        return
    chosen = np.append(marks.any(axis=1), False)
    for group in np.flatnonzero(chosen).tolist():
        scalings[group, kernels.SHIFT, 1:] = means_of(grams[group], scalings[group])[1:]
        grams[group] = scalings[group, kernels.EARLIER_SQUARES] = 0.0
    for numbers, labels in reread():
        picked = np.where(chosen[labels], labels, -1)
        kernels.accumulate_centred(grams, scalings, numbers.description(), picked)


def _solve(moments: GroupMoments, intercept: bool, left_out: np.ndarray) -> Fits:
    predictors, responses, rows, grams, scalings, _ = moments
    fits = no_fits(len(rows), predictors, responses)

    def fill(span: tuple[int, int]) -> None:
        space = workspace(predictors, responses)
        kernels.solve_each(grams, scalings, rows, space, intercept, left_out, tuple(fits), *span)

    list(in_order(fill, row_ranges(len(rows), solving_work(predictors))))
    return fits


def _residuals(
    reread: Callable[[], Labelled], renumbered: np.ndarray, coef: np.ndarray
) -> Labelled:
    """The rows with the two parts of their exact residuals as targets."""
    for numbers, old_labels in reread():
        labels = renumbered[old_labels]
        high, low = np.empty((2, len(labels)))
        kernels.residuals_by_group(
            numbers._replace(weights=None).description(), labels, coef, high, low
        )
        columns, epsilons = (*numbers.columns[:-1], high, low), np.append(numbers.epsilons, 0.0)
        epsilons[-2] = 0.0
        yield Numbers(columns, numbers.weights, epsilons), labels
