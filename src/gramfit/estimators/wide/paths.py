"""Fits along a path of alphas, and cross-validation by them, from the rows."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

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
from gramfit.estimators.penalised.folds import folds_of
from gramfit.estimators.penalised.objective import PenaltyForm
from gramfit.estimators.wide.centred import Centred, centred, strength_of
from gramfit.estimators.wide.dual import ridge_path
from gramfit.estimators.wide.sample import Sample
from gramfit.estimators.wide.working_sets import lasso_path

TOLERANCE = 1e-7  # of `lasso_path`. The held-out errors then have 5 digits or more
_LEAST_THREADED = 2_000_000  # stored values times rows: with fewer, a path is mostly Python

Split = tuple[np.ndarray, np.ndarray]  # the positions of the rows to train on, and to test on


class Step(NamedTuple):
    """The fit at one alpha, in the data's units."""

    intercept: float
    slopes: np.ndarray
    converged: bool


def steps(
    sample: Sample,
    intercept: bool,
    form: PenaltyForm,
    alphas: np.ndarray,
    tolerance: float,
) -> Iterator[Step]:
    """For the first response, one at a time, since together they may outweigh the data."""
    A, y = centred(sample, intercept, form.standardize), sample.y[:, 0]
    strengths = [strength_of(form, alpha, A.weight) for alpha in alphas.tolist()]
    if form.is_smooth:
        path = ridge_path(A, A.target(y), np.array([each.l2 for each in strengths]))
    else:
        A = A if A.is_sparse else A.written_out()  # its columns will be taken many times
        path = lasso_path(A, A.target(y), strengths, tolerance)
    mean = A.mean(y)
    for coef, converged in path:
        slopes = coef * A.scales
        yield Step(mean - kernels.dot(A.means, slopes), slopes, converged)


def cross_validate(
    sample: Sample, intercept: bool, form: PenaltyForm, count: int, seed: int
) -> CrossValidation:
    """With the same folds as the moments would have."""
    labels = folds_of(sample.positions, count, seed)
    folds = [labels == label for label in np.unique(labels)]
    require_folds(len(folds))
    alphas = _alpha_path(centred(sample, intercept, form.standardize), sample.y[:, 0], form)
    splits = [(np.flatnonzero(~fold), np.flatnonzero(fold)) for fold in folds]
    errors = errors_on_splits(sample, intercept, form, alphas, splits)
    shares = np.array([sample.weights[fold].sum() for fold in folds]) / sample.weights.sum()
    return curve_of(alphas, errors, shares, 1.0, len(labels))


def errors_on_splits(
    sample: Sample,
    intercept: bool,
    form: PenaltyForm,
    alphas: np.ndarray,
    splits: Sequence[Split],
    tolerance: float = TOLERANCE,
) -> np.ndarray:
    """The held-out mean square for each split and alpha."""
    task = partial(_held_out_errors, sample, intercept, form, alphas, tolerance)
    is_small = sample.X.size * len(sample.y) < _LEAST_THREADED
    at_once = 1 if is_small or sample.wants_blas_threads else len(splits)
    with sample.threads():
        errors, converged = zip(*in_order(task, splits, at_once), strict=True)
    if not all(converged):
        warn(
            "In cross-validation, the iteration stopped short at some alphas, so their held-out "
            "errors are rough. Give alpha, or put the columns on one scale."
        )
    return np.array(errors)


def _alpha_path(A: Centred, y: np.ndarray, form: PenaltyForm) -> np.ndarray:
    l1, l2, _ = strength_of(form, 1.0, A.weight)
    largest = abs(A.products(A.target(y))).max()
    if not largest:  # every alpha gives the same fit
        return alphas_between(1.0, 1e-3)
    all_zero = largest / l1 if l1 else math.inf
    top, bottom = path_ends(all_zero, A.squares.max() / l2 if l2 else math.inf)
    if l2:  # many columns together outweigh a penalty that would stop any one
        top = max(top, min(all_zero, 100 * A.squares.sum() / len(y) / l2))
    return alphas_between(top, bottom)


def _held_out_errors(
    sample: Sample,
    intercept: bool,
    form: PenaltyForm,
    alphas: np.ndarray,
    tolerance: float,
    split: Split,
) -> tuple[list[float], bool]:
    train, test = map(sample.take, split)
    errors, converged, shares = [], True, test.weights / test.weights.sum()
    for step in steps(train, intercept, form, alphas, tolerance):
        residuals = test.y[:, 0] - step.intercept - test.X @ step.slopes
        errors.append(kernels.dot(residuals * shares, residuals))
        converged &= step.converged
    return errors, converged
