"""Least squares for each group of labelled rows: `linalg.least_squares`, for many fits at once.

The groups are those of `lm_by`, or windows that must be refined.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.threads import in_order, row_ranges, thread_count
from gramfit.fitting.many.dense_rows import DenseRows
from gramfit.fitting.many.fits import Fits, empty_fits, solving_work, stacked_moments, workspace
from gramfit.fitting.many.reference_levels import left_out_of
from gramfit.linalg.least_squares import refinement_passes, rounding_zeros
from gramfit.linalg.moments import means_of

# Rows, and the number of each one's group, as intp: -1 for none.
Labelled = Iterable[tuple[DenseRows, np.ndarray]]
Reread = Callable[[], Labelled]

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
    for dense, labels in batches:
        _add(moments, dense, labels)
        weighted = dense.weights is not None
        epsilons = np.maximum(epsilons, dense.epsilons)
    if epsilons.any():
        moments.scalings[:, kernels.EPSILON, : len(epsilons)] = epsilons
    return moments._replace(weighted=weighted)


def solve_groups(
    moments: GroupMoments, intercept: bool, left_out: np.ndarray, reread: Reread
) -> Fits:
    """The rows are read again only if a group needs it, and then for all such groups at once."""
    fits = _solve(moments, intercept, left_out, reread)
    if len(chosen := fits.unresolved()):
        _refine(fits, chosen, moments, intercept, left_out_of(left_out, chosen), reread)
    return fits


def exact_coefficients(
    fits: Fits, moments: GroupMoments, intercept: bool, left_out: np.ndarray, reread: Reread
) -> np.ndarray:
    """By group, the high and low parts of each coefficient; zero where there is none.

    Residuals need the low parts, which are what one more step of refinement would add.
    """
    coef = in_parts(fits.estimates[0])
    read = partial(_residuals, reread, np.append(np.arange(len(coef)), -1), coef)
    residual_moments = group_moments(read(), len(coef), moments.predictors, 2)
    correction = _solve(residual_moments, intercept, left_out, read)
    low = np.nan_to_num(correction.estimates).sum(axis=0) * ~np.isnan(fits.estimates[0])
    coef[:, 1] = low.T
    return coef


def residuals_of(dense: DenseRows, labels: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """The high and low parts of each row's residual, given its group's `exact_coefficients`."""
    parts, description = np.zeros((2, len(labels))), dense._replace(weights=None).description()
    fill = partial(kernels.group_residuals, description, labels, coef, parts)
    list(in_order(lambda span: fill(*span), row_ranges(len(labels), 40 * dense.width)))
    return parts


def in_parts(coef: np.ndarray) -> np.ndarray:
    """Coefficients by column and group, laid out as `exact_coefficients` are."""
    parts = np.zeros((coef.shape[1], 2, len(coef)))
    parts[:, 0] = np.nan_to_num(coef.T)
    return parts


def _refine(
    fits: Fits,
    chosen: np.ndarray,
    moments: GroupMoments,
    intercept: bool,
    left_out: np.ndarray,
    reread: Reread,
) -> None:
    """Iterative refinement of the chosen fits, in place. The hardest decides on the passes."""
    renumbered = np.full(len(moments.rows) + 1, -1)  # the last place keeps the label -1
    renumbered[chosen] = np.arange(len(chosen))
    coef = fits.estimates[0][:, chosen]
    for _ in range(refinement_passes(fits.figures[kernels.FIT_RCOND, chosen].min())):
        read = partial(_residuals, reread, renumbered, in_parts(coef))
        residual_moments = group_moments(read(), len(chosen), moments.predictors, 2)
        correction = _solve(residual_moments, intercept, left_out, read)
        coef = coef + correction.estimates[0] + np.nan_to_num(correction.estimates[1])
    centres, spreads = _centres_and_spreads(moments, chosen, intercept)
    known = np.nan_to_num(coef)
    # These residuals are formed about the origin, so the terms at the centre are rounded too.
    size = spreads[-1] + abs(centres[-1]) + abs(known * centres[:-1]).sum(axis=0)
    rms = correction.residual_norm / np.sqrt(correction.weight)
    zeros, perfect = rounding_zeros(known, rms, centres[:-1], spreads[:-1], size)
    perfect |= correction.figures[kernels.FIT_RANK] == moments.rows[chosen]
    fits.estimates[0][:, chosen] = np.where(zeros & ~np.isnan(coef), 0.0, coef)
    fits.residual_norm[chosen] = np.where(perfect, 0.0, correction.residual_norm)


def _centres_and_spreads(
    moments: GroupMoments, chosen: np.ndarray, intercept: bool
) -> tuple[np.ndarray, np.ndarray]:
    """By column and group: the centre of the fit, and the root mean square distance from it."""
    columns = np.arange(moments.predictors + 2)[:, None]
    squares = abs(moments.grams[chosen, 0, columns, columns])
    shifts, peaks = (
        moments.scalings[chosen, row, columns] for row in (kernels.SHIFT, kernels.PEAK)
    )
    spreads = np.sqrt(squares / squares[0])
    extremes = peaks.max(), peaks.min(initial=1.0, where=peaks > 0)
    if any(kernels.scale_for(peak) != 1 for peak in extremes):  # ordinary data isn't scaled
        spreads /= np.vectorize(kernels.scale_for)(peaks)
    return (shifts, spreads) if intercept else (np.zeros_like(shifts), np.hypot(shifts, spreads))


def _add(moments: GroupMoments, dense: DenseRows, labels: np.ndarray) -> None:
    counts = np.zeros_like(moments.rows)
    kernels.count_labels(labels, counts)
    moments.rows[:] += counts
    description, width = dense.description(), dense.width

    def fill(span: tuple[int, int]) -> None:
        space = None if dense.weights is None else np.empty(kernels.BLOCK_ROWS)
        buffer = np.empty(np.minimum(counts[slice(*span)], kernels.BLOCK_ROWS).sum() * width)
        stacks = moments.grams, moments.scalings
        kernels.accumulate_groups(*stacks, description, labels, counts, *span, buffer, space)

    # Each share reads all the labels. How the groups are shared out changes no result.
    shares = min(thread_count(), len(row_ranges(len(labels), width * (width / 2 + 24))))
    ends = np.cumsum(counts)
    cuts = np.searchsorted(ends, ends[-1:] * np.arange(1, shares) / shares, side="right")
    list(in_order(fill, list(pairwise([0, *cuts.tolist(), len(counts)]))))


def _recentre(moments: GroupMoments, reread: Reread) -> None:
    """Sum again, about their means, the groups that uneven weights have left off centre."""
    grams, scalings = moments.grams, moments.scalings
    marks = np.zeros((len(grams), 1 + moments.predictors + moments.responses), bool)
    if not (moments.weighted and kernels.mark_off_centre(grams, scalings, marks)):
        return
    chosen = np.append(marks.any(axis=1), False)
    for group in np.flatnonzero(chosen).tolist():
        scalings[group, kernels.SHIFT, 1:] = means_of(grams[group], scalings[group])[1:]
        grams[group] = scalings[group, kernels.EARLIER_SQUARES] = 0.0
    for dense, labels in reread():
        picked = np.where(chosen[labels], labels, -1)
        kernels.accumulate_centred(grams, scalings, dense.description(), picked)


def _solve(moments: GroupMoments, intercept: bool, left_out: np.ndarray, reread: Reread) -> Fits:
    if intercept:
        _recentre(moments, reread)
    predictors, responses, rows, grams, scalings, _ = moments
    fits = empty_fits(len(rows), predictors, responses)

    def fill(span: tuple[int, int]) -> None:
        space = workspace(predictors, responses)
        kernels.solve_each(grams, scalings, rows, space, intercept, left_out, fits[:], *span)

    list(in_order(fill, row_ranges(len(rows), solving_work(predictors))))
    return fits


def _residuals(reread: Reread, renumbered: np.ndarray, coef: np.ndarray) -> Labelled:
    """The rows with the two parts of their exact residuals as responses."""
    for dense, old_labels in reread():
        labels = renumbered[old_labels]
        high, low = residuals_of(dense, labels, coef)
        columns, epsilons = (*dense.columns[:-1], high, low), np.append(dense.epsilons, 0.0)
        epsilons[-2] = 0.0
        yield DenseRows(columns, dense.weights, epsilons), labels
