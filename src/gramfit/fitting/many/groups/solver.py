"""Every group's coefficients: `linalg.least_squares`, by its rules, for many fits at once."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.threads import in_order, row_ranges
from gramfit.fitting.many.dense_rows import DenseRows
from gramfit.fitting.many.fits import Fits, empty_fits, solving_work, some_of
from gramfit.fitting.many.groups.moments import (
    GroupMoments,
    Labelled,
    Reread,
    group_moments,
    recentre,
)
from gramfit.linalg.least_squares import refinement_passes, rounding_zeros


class Problems(NamedTuple):
    """A least-squares problem for each group."""

    moments: GroupMoments
    intercept: bool
    left_out: np.ndarray  # see `reference_levels`
    reread: Reread


def solve_groups(problems: Problems) -> Fits:
    """From the moments, after `recentre`. Some fits may need `refine`."""
    moments, intercept, left_out, reread = problems
    if intercept:
        recentre(moments, reread)
    rows, grams, scalings, predictors, responses, _ = moments
    fits = empty_fits(len(rows), predictors, responses)

    def fill(span: tuple[int, int]) -> None:
        kernels.solve_each(grams, scalings, rows, intercept, left_out, fits[:], *span)

    list(in_order(fill, row_ranges(len(rows), solving_work(predictors))))
    return fits


def refine(problems: Problems, fits: Fits) -> None:
    """Iterative refinement of the unresolved fits, in place. The hardest decides on the passes."""
    chosen = fits.unresolved()
    if not len(chosen):
        return
    moments, coef = problems.moments, fits.estimates[0][:, chosen]
    for _ in range(refinement_passes(fits.rcond[chosen].min())):
        correction = _fit_of_residuals(problems, chosen, coef)
        coef = coef + correction.estimates[0] + np.nan_to_num(correction.estimates[1])
    centres = moments.scalings[chosen, kernels.SHIFT, : moments.width].T
    spreads, known = moments.spreads(chosen)[1], np.nan_to_num(coef)
    if not problems.intercept:
        centres, spreads = np.zeros_like(centres), np.hypot(centres, spreads)
    # These residuals are formed about the origin, so the terms at the centre are rounded too.
    size = spreads[-1] + abs(centres[-1]) + abs(known * centres[:-1]).sum(axis=0)
    rms = correction.residual_norm / np.sqrt(correction.weight)
    peaks = moments.scalings[chosen, kernels.PEAK, : len(known)].T
    figures = known, rms, centres[:-1], spreads[:-1], size, peaks
    zeros, perfect = rounding_zeros(*figures)
    inflation = fits.unit_errors[:, chosen] * spreads[:-1] * np.sqrt(correction.weight)
    zeros |= perfect & rounding_zeros(*figures, inflation[1:])[0]
    perfect |= correction.figures[kernels.FIT_RANK] == moments.rows[chosen]
    fits.estimates[0][:, chosen] = np.where(zeros & ~np.isnan(coef), 0.0, coef)
    fits.residual_norm[chosen] = np.where(perfect, 0.0, correction.residual_norm)


def exact_coefficients(problems: Problems, fits: Fits) -> np.ndarray:
    """By group, the high and low parts of each coefficient; zero where there is none.

    Residuals need the low parts, which are what one more step of refinement would add.
    """
    estimates = fits.estimates[0]
    correction = _fit_of_residuals(problems, np.arange(estimates.shape[1]), estimates)
    coef = _in_parts(estimates)
    coef[:, 1] = (np.nan_to_num(correction.estimates).sum(axis=0) * ~np.isnan(estimates)).T
    return coef


def residuals_of(dense: DenseRows, labels: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """The high and low parts of each row's residual, given its group's `exact_coefficients`."""
    parts = np.zeros((2, len(labels)))
    fill = partial(kernels.group_residuals, dense.described(), labels, coef, parts)
    list(in_order(lambda span: fill(*span), row_ranges(len(labels), 40 * dense.width)))
    return parts


def _in_parts(coef: np.ndarray) -> np.ndarray:
    """Coefficients by column and group, laid out as `exact_coefficients` are."""
    parts = np.zeros((coef.shape[1], 2, len(coef)))
    parts[:, 0] = np.nan_to_num(coef.T)
    return parts


def _fit_of_residuals(problems: Problems, chosen: np.ndarray, coef: np.ndarray) -> Fits:
    """For the chosen groups. The two parts of the residuals from `coef` are two responses."""
    moments, intercept, left_out, reread = problems
    renumbered, parts = np.full(len(moments.rows) + 1, -1), _in_parts(coef)
    renumbered[chosen] = np.arange(len(chosen))  # the last place keeps the label -1

    def read() -> Labelled:
        for dense, old_labels in reread():
            labels = renumbered[old_labels]
            columns = (*dense.columns[:-1], *residuals_of(dense, labels, parts))
            epsilons = np.append(dense.epsilons[:-1], [0.0, 0.0])
            yield dense._replace(columns=columns, epsilons=epsilons), labels

    again = group_moments(read(), len(chosen), moments.predictors, 2)
    return solve_groups(Problems(again, intercept, some_of(left_out, chosen), read))
