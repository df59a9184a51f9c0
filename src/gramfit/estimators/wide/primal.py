"""Ridge and least squares for a sparse matrix with more rows than columns: (AᵀA + l2) β = Aᵀy.

Conjugate gradients solve it in float64, and then again for the gradient of the exact residuals.
Columns that are nearly dependent show in that gradient, and are left to the other solvers.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from gramfit import kernels
from gramfit.estimators.wide.centred import Centred, norm
from gramfit.estimators.wide.krylov import conjugate_gradients, outer_products
from gramfit.estimators.wide.sample import Sample
from gramfit.estimators.wide.slopes import SETTLED, Slopes, centred_residuals, exact_products

_ROUNDING = 1e-16
_OPTIMAL = 2e-15  # a column's gradient, over its norm and that of the residuals
_MOST_ROUNDS = 6
_LEAST_STEPS = 300


def primal_fits(sample: Sample, A: Centred, l2: float) -> list[Slopes]:
    """One for each response."""
    outer, weight = outer_products(A.matrix.tocsr()), A.weight

    def normal(vector: np.ndarray) -> np.ndarray:
        centring = weight * kernels.dot(A.offsets, vector)
        return outer(vector)[0] - centring * A.offsets + l2 * vector

    diagonal = np.where(A.squares, A.squares + l2, 0.0)
    # Without a penalty, preconditioning would lead to another solution than that of least norm.
    gains = np.divide(1.0, diagonal if l2 else 1.0, out=0 * diagonal, where=diagonal > 0)
    steps_of_a_factorisation = len(gains) ** 3 // (20 * A.matrix.size + 1)  # in the same time
    steps = max(_LEAST_STEPS, steps_of_a_factorisation)
    solve = partial(conjugate_gradients, normal, diagonal, gains, steps)
    return [_refined(sample, A, response, l2, solve) for response in range(sample.y.shape[1])]


def _refined(
    sample: Sample,
    A: Centred,
    response: int,
    l2: float,
    solve: Callable[[np.ndarray], tuple[np.ndarray, float] | None],
) -> Slopes:
    target, coef = A.target(sample.y[:, response]), np.zeros((2, len(A.scales)))
    residuals = sample.y[:, response], 0 * target
    gradient, worst_share = A.products(target), 0.0
    sizes = np.divide(1.0, A.scales, out=0 * A.scales, where=A.scales > 0)
    for rounds in range(1, _MOST_ROUNDS + 1):
        if (found := solve(gradient)) is None:
            break
        step, share = found
        worst_share = max(worst_share, share)  # a later round may miss the flattest direction
        coef = np.array(kernels.dd_add((coef[0], coef[1]), (step * A.scales, 0.0)))
        residuals = sample.residuals(response, coef)
        gradient = _exact_gradient(sample, A, residuals) - l2 * sizes * coef[0]
        size = norm(step * A.scales) / (norm(coef[0]) or 1.0)
        left = max(norm(centred_residuals(A, residuals)), _ROUNDING * norm(target))
        is_optimal = (abs(gradient) <= _OPTIMAL * left * np.sqrt(A.squares)).all()
        if is_optimal and size * worst_share <= SETTLED:
            return Slopes(coef, residuals, True, rounds)
    return Slopes(coef, residuals, False, rounds)


def _exact_gradient(
    sample: Sample, A: Centred, residuals: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Aᵀr. It is far smaller than its terms, so even their rounding counts."""
    for _ in range(2):  # far from the origin, the first mean's rounding outweighs the gradient
        residuals = kernels.dd_add(residuals, (-A.mean(residuals[0]), 0.0))
    high, low = residuals
    kernels.weigh(sample.weights, high, low)
    return exact_products(sample, A, high) + A.products(low / A.roots)
