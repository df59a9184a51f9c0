"""Cross-validation over a path of alphas, from the moments of the folds alone."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.threads import in_order
from gramfit.estimators.base import CrossValidation
from gramfit.estimators.penalised.active_set import minimise, sweeps_worth_trying
from gramfit.estimators.penalised.objective import (
    CentredProducts,
    Objective,
    PenaltyForm,
    centred_products,
    objective_at,
    penalties_at,
)
from gramfit.linalg.moments import Moments, merge

_ALPHAS = 100
_PER_DECADE = 8  # a longer path has more alphas
_MOST_DECADES = 40
_SETTLED = 1e-16  # the held-out errors then have about 7 digits
_NEGLIGIBLE = 1e-3  # the path ends where the penalty adds at most this share to the RSS
_THREADED = 40  # with fewer predictors a path is mostly Python, which threads would only slow


def cross_validate(folds: Sequence[Moments], intercept: bool, form: PenaltyForm) -> CrossValidation:
    """Each fold is predicted from the others, which are standardised without it."""
    folds = [fold for fold in folds if fold.rows]
    require_folds(len(folds))
    whole = centred_products(reduce(merge, folds), intercept)
    alphas, unit = _alpha_path(whole, form), whole.units[-1]
    task = partial(held_out_errors, intercept, form, alphas, unit)
    splits = list(zip(_complements(folds), folds, strict=True))
    at_once = len(folds) if whole.predictors >= _THREADED else 1
    errors = np.array(list(in_order(task, splits, at_once)))
    shares = np.array([fold.weight for fold in folds]) / whole.weight
    return curve_of(alphas, errors, shares, unit, sum(fold.rows for fold in folds))


def require_folds(count: int) -> None:
    if count < 2:
        raise GramfitError(
            "There are too few rows to choose alpha by cross-validation. Give alpha."
        )


def curve_of(
    alphas: np.ndarray, errors: np.ndarray, shares: np.ndarray, unit: float, rows: int
) -> CrossValidation:
    """From each fold's mean of (unit · e)² at each alpha, and its share of the weight."""
    with np.errstate(over="ignore", invalid="ignore"):
        mean = np.nan_to_num(shares @ errors, nan=np.inf)
        std_error = np.sqrt(shares @ (errors - mean) ** 2 / (len(shares) - 1))
        curve = np.nan_to_num(np.array([mean, std_error]) / unit / unit)
    return CrossValidation(alphas, curve[0], curve[1], int(mean.argmin()), len(shares), rows)


def within_one_std_error(curve: CrossValidation) -> CrossValidation:
    """Choose the largest alpha whose error is within one standard error of the least.

    The least is that of the alpha chosen so far.
    """
    limit = float(curve.errors[curve.chosen]) + float(curve.std_errors[curve.chosen])
    if not 0 < limit < np.finfo(float).max:  # the errors are beyond the range of float64
        return curve
    return curve._replace(chosen=int(np.argmax(curve.errors <= limit)))


def standardised_path(
    moments: Moments, intercept: bool, form: PenaltyForm, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Alphas that span `alpha`, and at each the slopes times their columns' standard deviations."""
    data = centred_products(moments, intercept)
    alphas = _alpha_path(data, form)
    alphas = np.geomspace(max(alphas[0], alpha), min(alphas[-1], alpha), len(alphas))
    path = _coefficient_path(data, form, alphas)
    return alphas, path * np.sqrt(data.squares / data.weight) / data.units[-1]


def _complements(folds: Sequence[Moments]) -> list[Moments]:
    """All but each one. They are merged, as subtracting from the whole would lose digits."""
    before, after = list(accumulate(folds[:-1], merge)), list(accumulate(folds[:0:-1], merge))[::-1]
    return [after[0], *map(merge, before[:-1], after[1:]), before[-1]]


def _alpha_path(data: CentredProducts, form: PenaltyForm) -> np.ndarray:
    """Geometric steps from an alpha that shrinks every slope away, to one that hardly shrinks any.

    All slopes are zero from alpha = max |xᵀy| / l1 on. A ridge penalty halves a lone slope at
    alpha = xᵀx / l2.
    """
    unit = objective_at(data, 0, form, 1.0)
    usable = unit.l1 < np.inf
    l1, l2, products = unit.l1[usable], unit.l2[usable], abs(data.gram[0, -1, :-1][usable])
    if not products.any():  # every alpha gives the same fit
        return alphas_between(1.0, 1e-3)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        top, bottom = path_ends(np.nanmax(products / l1), np.max(data.squares[usable] / l2))
        # At the optimum, RSS exceeds the least by at most twice the penalty on least squares.
        coef = minimise(objective_at(data, 0, form._replace(l1_ratio=0.0), 0.0)).coef
        if np.count_nonzero(coef[0]) < data.max_rank:
            squares = max(data.residuals(0, coef)[0], 1e-12 * data.gram[0, -1, -1])
            sizes = abs(coef[0, usable])
            bottom = min(bottom, _NEGLIGIBLE * squares / (2 * l1 @ sizes + l2 @ sizes**2))
    return alphas_between(top, bottom)


def path_ends(all_zero: float, halving: float) -> tuple[float, float]:
    """From the alpha that makes every slope zero, and the one that halves a lone slope."""
    all_zero *= 1 + 1e-9
    return min(all_zero, 1e3 * halving), min(1e-3 * all_zero, 1e-4 * halving)


def alphas_between(top: float, bottom: float) -> np.ndarray:
    top = float(np.clip(top, 1e-260, 1e300))
    bottom = float(np.clip(bottom, top / 10.0**_MOST_DECADES, top / 1e3))
    count = max(_ALPHAS, math.ceil(_PER_DECADE * math.log10(top / bottom)))
    return np.geomspace(top, bottom, count)


def held_out_errors(
    intercept: bool,
    form: PenaltyForm,
    alphas: np.ndarray,
    unit: float,
    split: tuple[Moments, Moments],
) -> np.ndarray:
    """At each alpha, the held-out mean of (unit · e)²: the residuals' variance plus their mean²."""
    train, test = (centred_products(moments, intercept) for moments in split)
    path = _coefficient_path(train, form, alphas)
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = ((test.shifts - train.shifts) + (test.means[0] - train.means[0])) * train.units
        bias = (gaps[-1] - path @ gaps[:-1]) * (unit / train.units[-1])
        ratios = train.units / test.units
        coef = np.zeros((len(path), 2, train.predictors))
        coef[:, 0] = np.where(path != 0, path * (ratios[:-1] / ratios[-1]), 0.0)
        kernels.path_squares(test.gram, coef, squares := np.empty(len(path)))
        return squares / test.weight * (unit / test.units[-1]) ** 2 + bias**2


def _coefficient_path(data: CentredProducts, form: PenaltyForm, alphas: np.ndarray) -> np.ndarray:
    """Coefficients along descending alphas: by descent, or exactly where that is slow."""
    l1, l2 = penalties_at(data, 0, form, alphas)
    path, ratios = np.zeros(l1.shape), np.full(len(alphas), np.nan)
    usable = np.flatnonzero(l1[-1] < np.inf)
    if form.is_smooth and alphas[-1] > 0 and (l2[-1, usable] > 1e-150).all():
        path[:, usable] = _ridge_guesses(data, usable, l2[-1, usable], alphas / alphas[-1])
    else:
        steps, ratios[1:] = np.diff(alphas), 0.0
        np.divide(steps[1:], steps[:-1], out=ratios[2:], where=steps[:-1] != 0)
    limits = _SETTLED, sweeps_worth_trying(data.predictors)
    descend = partial(kernels.descend_path, data.gram, l1, l2, form.positive, *limits, ratios)
    at = -1
    while (at := descend(at + 1, path)) < len(path):
        path[at] = minimise(Objective(data, 0, l1[at], l2[at], form), path[at]).coef[0]
    return path


def _ridge_guesses(
    data: CentredProducts, usable: np.ndarray, l2: np.ndarray, multiples: np.ndarray
) -> np.ndarray:
    """Ridge at multiples m of a penalty, in float64: with G = V Λ Vᵀ, b = V (Λ + m)⁻¹ Vᵀ Xᵀy."""
    gram, roots = data.gram[0], np.sqrt(l2)
    values, vectors = np.linalg.eigh(gram[usable[:, None], usable] / np.outer(roots, roots))
    effects = (gram[-1, usable] / roots) @ vectors
    return np.asarray((effects / (abs(values) + multiples[:, None])) @ vectors.T / roots)
