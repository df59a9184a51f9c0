"""scikit-learn's path of alphas for the elastic net."""

from collections.abc import Sequence

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.estimators.penalised.objective import centred_products
from gramfit.estimators.problem import Problem
from gramfit.estimators.wide.centred import centred

_LEAST_ALPHA = 1e-15  # the whole path, if no slope is ever other than zero


def alpha_grids(
    problem: Problem, l1_ratios: Sequence[float], count: int, eps: float, positive: bool
) -> np.ndarray:
    """For each ratio, geometric steps from the least alpha that leaves no slope to eps times it."""
    if 0 in l1_ratios:
        raise GramfitError(
            "Automatic alpha grid generation is not supported for l1_ratio=0. Please supply a "
            "grid by providing your estimator with the appropriate `alphas=` argument."
        )
    covariances = _covariances(problem)
    largest = (covariances if positive else abs(covariances)).max()
    if largest <= 0:
        return np.full((len(l1_ratios), count), _LEAST_ALPHA)
    return np.outer(largest / np.array(l1_ratios), np.geomspace(1, eps, count))


def _covariances(problem: Problem) -> np.ndarray:
    """Xᵀy / Σw, about the means if there is an intercept."""
    if sample := problem.sample:
        A = centred(sample, problem.intercept, standardize=False)
        return A.products(A.target(sample.y[:, 0])) / A.weight
    data = centred_products(problem.moments, problem.intercept)
    return np.asarray(data.gram[0, -1, :-1] / data.units[:-1] / data.units[-1] / data.weight)
