"""The fit at one alpha, by whichever solver suits the penalty and the matrix."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from gramfit import kernels
from gramfit.core.rows import MAX_COLUMNS
from gramfit.estimators.base import Estimator, Solution
from gramfit.estimators.penalised.active_set import minimise
from gramfit.estimators.penalised.objective import PenaltyForm, centred_products, objective_at
from gramfit.estimators.wide.centred import (
    MOST_WRITTEN_OUT,
    Centred,
    OutOfRange,
    Strength,
    centred,
    norm,
    strength_of,
)
from gramfit.estimators.wide.dominant import by_elimination
from gramfit.estimators.wide.dual import refined, solver_for, spectrum
from gramfit.estimators.wide.exact import polished
from gramfit.estimators.wide.primal import primal_fits
from gramfit.estimators.wide.sample import Sample
from gramfit.estimators.wide.slopes import Slopes
from gramfit.estimators.wide.working_sets import lasso_path
from gramfit.linalg.linear_predictor import LinearPredictor, residuals
from gramfit.linalg.moments import moments_of

T = TypeVar("T")

STOPPED_SHORT = (
    "The iteration stopped short of the optimality conditions, so the coefficients may have few "
    "correct digits. Use a stronger penalty, or put the columns on one scale."
)
_SIGNS_SETTLED = 1e-6  # a tolerance of `lasso_path`
_WEAKEST = 1e-9  # l2 over a column's squares
_SMALL = 1 << 23  # cells: least squares writes out so small a sparse matrix, and learns its rank


def wide_fit(
    sample: Sample, intercept: bool, form: PenaltyForm, alpha: float, blank: Solution
) -> list[Solution] | None:
    """One for each response. None where the moments would do better, and there is room for them.

    `blank` has the estimator, the title and the like.
    """
    found = within_range(sample, partial(_solutions, sample, intercept, form, alpha, blank))
    if found and (sample.X.shape[1] > MAX_COLUMNS or all(each.converged for each in found)):
        return found
    return None


def minimum_norm_fit(
    sample: Sample, intercept: bool, estimator: Estimator
) -> list[Solution] | None:
    """`wide_fit` without a penalty."""
    reason = "with so many columns, the fit of least norm is found without their moments"
    blank = blank_solution(estimator, "Least squares of minimum norm", reason)
    return wide_fit(sample, intercept, PenaltyForm(0.0, False, False), 0.0, blank)


def refitted_residuals(
    train: Sample, test: Sample, intercept: bool, form: PenaltyForm, alpha: float
) -> tuple[np.ndarray, bool]:
    """The first response's held-out residuals from a whole fit, and whether that converged.

    It is for when the shortcuts of cross-validation lack the digits.
    """
    train, columns = train._replace(y=train.y[:, :1]), np.arange(train.X.shape[1])
    if found := wide_fit(train, intercept, form, alpha, blank_solution(Estimator(), "", "")):
        fit, converged = found[0].linear_predictor, bool(found[0].converged)
    else:
        data = centred_products(moments_of(train.rows_of(columns, 0)), intercept)
        best = minimise(objective_at(data, 0, form, alpha))
        fit, converged = data.linear_predictor(0, best.coef), True
    return residuals(fit, test.rows_of(columns, 0))[0], converged


def within_range(sample: Sample, solve: Callable[[], T]) -> T | None:
    """None if the values are out of range, and the moments can take over."""
    try:
        with sample.threads():
            return solve()
    except OutOfRange:
        if sample.X.shape[1] > MAX_COLUMNS:
            raise
        return None


def blank_solution(estimator: Estimator, title: str, no_inference: str) -> Solution:
    nothing = LinearPredictor(np.empty(0), np.empty(0))
    return Solution(estimator, nothing, math.nan, None, no_inference, title=title)


def _solutions(
    sample: Sample, intercept: bool, form: PenaltyForm, alpha: float, blank: Solution
) -> list[Solution]:
    size, width = sample.X.shape
    if form.is_smooth and not alpha and size * width <= _SMALL and size <= width:
        sample = sample.written_out()
    A = centred(sample, intercept, form.standardize)
    solution = partial(_solution, A, form, alpha, blank)
    if not form.is_smooth:
        return list(map(solution, _by_working_sets(sample, A, form, alpha)))
    fits, values = _ridge_fits(sample, A, form, alpha)
    return [solution(fit)._replace(singular_values=None if alpha else values) for fit in fits]


def _ridge_fits(
    sample: Sample, A: Centred, form: PenaltyForm, alpha: float
) -> tuple[list[Slopes], np.ndarray | None]:
    """One for each response; and A's singular values, if they were found on the way."""

    def again(other: Sample) -> tuple[list[Slopes], np.ndarray | None]:
        return _ridge_fits(other, centred(other, A.intercept, form.standardize), form, alpha)

    (size, width), l2 = sample.X.shape, strength_of(form, alpha, A.weight).l2
    epsilon = float(sample.epsilons.min())
    if fits := not form.standardize and by_elimination(sample, A, l2, lambda rest: again(rest)[0]):
        return fits, None if alpha or sample.is_sparse else spectrum(A, epsilon).values
    if sample.is_sparse and size > width:
        fits = primal_fits(sample, A, l2)
        if width <= MAX_COLUMNS or all(fit.converged for fit in fits):
            return fits, None
    solve, found = solver_for(A, l2, epsilon)
    fits = [refined(sample, A, response, l2, solve) for response in range(sample.y.shape[1])]
    can_write_out = sample.is_sparse and size * width <= MOST_WRITTEN_OUT
    if can_write_out and not all(fit.converged for fit in fits):
        return again(sample.written_out())
    return fits, found.values if found else None


def _by_working_sets(
    sample: Sample, A: Centred, form: PenaltyForm, alpha: float
) -> Iterator[Slopes]:
    strength = strength_of(form, alpha, A.weight)
    for response, y in enumerate(sample.y.T):
        # The exact step needs only the signs. Where it can't be taken, the descent goes on.
        goals = (strength, _SIGNS_SETTLED), (strength, 0.0)
        for coef, converged in lasso_path(A, A.target(y), goals):
            guess = np.array([coef * A.scales, 0 * coef])
            exact = polished(sample, A, response, form, alpha, guess[0])
            if exact or not converged:
                break
        found = exact or Slopes(guess, sample.residuals(response, guess), converged, 1)
        yield found._replace(converged=False) if _is_undecided(A, strength, found) else found


def _is_undecided(A: Centred, strength: Strength, found: Slopes) -> bool:
    """Whether l2 alone shares the fit among dependent columns, and is lost in their rounding."""
    used = A.squares[found.coef[0] != 0]
    return len(used) > len(A.roots) and 0 < strength.l2 < _WEAKEST * used.mean()


def _solution(
    A: Centred, form: PenaltyForm, alpha: float, blank: Solution, slopes: Slopes
) -> Solution:
    """With the intercept that makes the residuals' mean zero."""
    high, low = slopes.residuals
    mean = A.mean(high)
    left = (high - mean) + low
    intercept = np.array(kernels.two_sum(mean, A.mean(left)))[:, None]
    coef = np.hstack((intercept, slopes.coef, intercept))
    errors, gap = A.target(left), math.nan
    if form.per_row:
        scaled = slopes.coef[0] / np.where(A.scales, A.scales, 1.0)
        l1, l2, positive = strength_of(form, alpha, A.weight)
        penalty = np.full(len(scaled), l1), np.full(len(scaled), l2), positive
        gap = kernels.duality_gap(norm(errors) ** 2, A.products(errors), scaled, *penalty)
    return blank._replace(
        dual_gap=gap / A.weight,
        linear_predictor=LinearPredictor(np.zeros(len(A.scales) + 1), coef),
        residual_norm=norm(errors),
        warnings=() if slopes.converged else (STOPPED_SHORT,),
        converged=slopes.converged,
        linear_systems=slopes.linear_systems,
    )
