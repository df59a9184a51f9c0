"""Cross-validation along a path of alphas, from the rows."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from gramfit import kernels
from gramfit.core.errors import warn
from gramfit.core.threads import in_order
from gramfit.estimators.base import CrossValidation
from gramfit.estimators.penalised.cross_validation import (
    alphas_between,
    curve_of,
    path_ends,
    require_folds,
)
from gramfit.estimators.penalised.folds import Split, folds_of
from gramfit.estimators.penalised.objective import PenaltyForm
from gramfit.estimators.wide.centred import Centred, centred, strength_of
from gramfit.estimators.wide.dual import ridge_path
from gramfit.estimators.wide.fits import refitted_residuals
from gramfit.estimators.wide.sample import Sample
from gramfit.estimators.wide.working_sets import lasso_path

ROUGH_ERRORS = (
    "In cross-validation, the iteration stopped short at some alphas, so their held-out errors are "
    "rough. Give alpha, or put the columns on one scale."
)
TOLERANCE = 1e-7  # of `lasso_path`. The held-out errors then have about 5 digits
# The lasso's smallest alphas take most of the time. With many columns in use, and an error well
# above its least, a fold is solved roughly. That is done again if such an alpha could be chosen.
_ROUGHER = 1000
_MANY_COLUMNS = 200
_WELL_ABOVE = 1.05
_CONTENDING = 1.01
_LEAST_THREADED = 2_000_000  # stored values times rows: with fewer, a path is mostly Python


def cross_validate(
    sample: Sample, intercept: bool, form: PenaltyForm, count: int, seed: int
) -> CrossValidation:
    """With the same folds as the moments would have."""
    labels = folds_of(sample.positions, count, seed)
    folds = [labels == label for label in np.unique(labels)]
    require_folds(len(folds))
    alphas = _alpha_path(centred(sample, intercept, form.standardize), sample.y[:, 0], form)
    splits = [Split(np.flatnonzero(~fold), np.flatnonzero(fold)) for fold in folds]
    shares = np.array([sample.weights[fold].sum() for fold in folds]) / sample.weights.sum()
    errors = errors_on_splits(sample, intercept, form, alphas, splits, shares=shares)
    return curve_of(alphas, errors, shares, 1.0, len(labels))


def errors_on_splits(
    sample: Sample,
    intercept: bool,
    form: PenaltyForm,
    alphas: np.ndarray,
    splits: Sequence[Split],
    tolerance: float = TOLERANCE,
    shares: np.ndarray | None = None,
) -> np.ndarray:
    """The held-out mean square for each split and alpha. `shares` are the splits' weights."""
    sample = sample.without_empty_columns()
    is_small = sample.X.size * len(sample.y) < _LEAST_THREADED
    at_once = 1 if is_small or sample.wants_blas_threads else len(splits)

    def along(alphas: np.ndarray, may_be_rough: bool) -> list[np.ndarray]:
        task = partial(_held_out_errors, sample, intercept, form, alphas, tolerance, may_be_rough)
        with sample.threads():
            return [np.array(each) for each in zip(*in_order(task, splits, at_once), strict=True)]

    errors, is_rough, converged = along(alphas, not form.is_smooth)
    mean = np.average(errors, axis=0, weights=shares)
    again = is_rough.any(axis=0) & (mean <= _CONTENDING * mean.min())
    if again.any():
        errors[:, again], _, converged[:, again] = along(alphas[again], False)
    if not converged.all():
        warn(ROUGH_ERRORS)
    return errors


def _alpha_path(A: Centred, y: np.ndarray, form: PenaltyForm) -> np.ndarray:
    l1, l2, _ = strength_of(form, 1.0, A.weight)
    largest = abs(A.products(A.target(y))).max()
    if not largest:  # every alpha gives the same fit
        return alphas_between(1.0, 1e-3)
    all_zero = largest / l1 if l1 else math.inf
    top, bottom = path_ends(all_zero, A.squares.max() / l2 if l2 else math.inf)
    if l2:  # many columns together outweigh a penalty that would stop any one
        top = max(top, min(all_zero, 100 * A.squares.sum() / len(y) / l2))
    if not l1:  # one huge column mustn't keep all the others shrunk away
        bottom *= np.median(A.squares[A.squares > 0]) / A.squares.max()
    return alphas_between(top, bottom)


def _held_out_errors(
    sample: Sample,
    intercept: bool,
    form: PenaltyForm,
    alphas: np.ndarray,
    tolerance: float,
    may_be_rough: bool,
    split: Split,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At each alpha: the mean square, whether it was solved roughly, and whether it converged."""
    train, test = map(sample.take, split)
    A, y = centred(train, intercept, form.standardize), train.y[:, 0]
    strengths = [strength_of(form, alpha, A.weight) for alpha in alphas.tolist()]
    errors = np.empty(len(alphas))
    is_rough, converged = np.zeros((2, len(alphas)), bool)
    # A path gives β at one alpha at a time, since together they may outweigh the data.
    if form.is_smooth:
        path = ridge_path(A, A.target(y), np.array([each.l2 for each in strengths]))
    else:
        A = A if A.is_sparse else A.written_out()  # whose columns are quick to take
        tolerances = (tolerance * (_ROUGHER if rough else 1) for rough in is_rough)  # read lazily
        path = lasso_path(A, A.target(y), zip(strengths, tolerances, strict=True))
    mean, shares = A.mean(y), test.weights / test.weights.sum()
    for at, (coef, is_optimal) in enumerate(path):
        slopes = coef * A.scales
        residuals = test.y[:, 0] - (mean - kernels.dot(A.means, slopes)) - test.X @ slopes
        if form.is_smooth and not is_optimal:
            residuals, is_optimal = refitted_residuals(train, test, intercept, form, alphas[at])
        errors[at], converged[at] = kernels.dot(residuals * shares, residuals), is_optimal
        if may_be_rough and errors[at] > _WELL_ABOVE * errors[: at + 1].min():
            is_rough[at + 1 : at + 2] = np.count_nonzero(coef != 0) > _MANY_COLUMNS
    return errors, is_rough, converged
