"""The last step of a lasso: the exact solver, on the few columns that it needs."""

import numpy as np

from gramfit.estimators.penalised.active_set import minimise
from gramfit.estimators.penalised.objective import PenaltyForm, centred_products, objective_at
from gramfit.estimators.wide.centred import Centred, strength_of
from gramfit.estimators.wide.sample import Sample
from gramfit.estimators.wide.slopes import Slopes, centred_residuals
from gramfit.linalg.moments import moments_of

MOST_COLUMNS = 500  # beyond them it would take longer than all that came before
_ROUNDING = 1e-14  # of a product with the residuals, relative to the two norms


def polished(
    sample: Sample, A: Centred, response: int, form: PenaltyForm, alpha: float, guess: np.ndarray
) -> Slopes | None:
    """The optimum, from a guess at the slopes. None if that takes too many columns.

    The columns left out are checked against its residuals, and any that may belong are added.
    """
    l1, columns = strength_of(form, alpha, A.weight).l1, np.flatnonzero(guess)
    coef, linear_systems = np.array([guess, 0 * guess]), 0
    floor = _ROUNDING**2 * np.square(A.target(sample.y[:, response])).sum()  # a perfect fit's RSS
    while len(columns) <= MOST_COLUMNS:
        if len(columns):
            data = centred_products(moments_of(sample.rows_of(columns, response)), A.intercept)
            objective = objective_at(data, 0, form, alpha)
            start = coef[0, columns] * data.units[-1] / data.units[:-1]
            best = minimise(objective, np.where(objective.l1 < np.inf, start, 0.0))
            coef[:, columns] = data.linear_predictor(0, best.coef).coef[:, 1:-1]
            linear_systems += best.linear_systems
        high, low = sample.residuals(response, coef)
        residuals = centred_residuals(A, (high, low))
        products = A.products(residuals)
        rounding = _ROUNDING * np.sqrt(A.squares * (np.square(residuals).sum() + floor))
        excess = (products if form.positive else abs(products)) - l1 - rounding
        excess[columns] = 0.0
        if not len(entering := np.flatnonzero(excess > 0)):
            return Slopes(coef, (high, low), True, max(linear_systems, 1))
        columns = np.union1d(columns, entering[np.argsort(-excess[entering])[:50]])
    return None
