"""Newton's method for a working set, on whichever is smaller: the columns in use, or the rows."""

import math
from typing import NamedTuple

import numpy as np

from gramfit.estimators.wide.centred import Centred

_LARGEST = 3000  # unknowns: the system is dense
_DAMPING = 1e-12  # it turns a step among dependent columns into one that drops a column
_MOST_STEPS = 30
_FLOPS_PER_VALUE = 10  # a factorisation's, in the time that a sweep spends on a stored value


class Strength(NamedTuple):
    """The penalty l1 Σ |β| + l2 Σ β² / 2."""

    l1: float
    l2: float
    positive: bool


def newton_cost(A: Centred, strength: Strength, coef: np.ndarray) -> float:
    """About the time that `newton` takes, as a number of stored values to sweep."""
    used = int(np.count_nonzero(coef))
    size = len(A.roots) if _is_dual(A, strength, used) else used
    if not 0 < size <= _LARGEST:
        return math.inf
    return (size**3 * (5 if A.is_sparse else 1) + size * A.stored / 4) / _FLOPS_PER_VALUE


def newton(A: Centred, target: np.ndarray, strength: Strength, coef: np.ndarray) -> np.ndarray:
    """A better guess than `coef`, but for rounding."""
    used = np.flatnonzero(coef)
    if _is_dual(A, strength, len(used)):
        return _on_rows(A, target, strength, target - A.times(coef))
    guess = np.zeros(len(coef))
    guess[used] = _on_columns(A.take(used), target, strength, coef[used])
    return guess


def _is_dual(A: Centred, strength: Strength, used: int) -> bool:
    return used > len(A.roots) and strength.l2 > _DAMPING * A.squares.sum()


def _on_columns(A: Centred, target: np.ndarray, strength: Strength, coef: np.ndarray) -> np.ndarray:
    """Go toward the optimum for these signs. Drop each coefficient that reaches zero on the way."""
    hessian = A.gram()
    hessian[np.diag_indices(len(coef))] += strength.l2 + _DAMPING * A.squares
    descent = A.products(target - A.times(coef)) - strength.l1 * np.sign(coef) - strength.l2 * coef
    inverse = np.linalg.inv(hessian)
    step = inverse @ descent
    for _ in range(len(coef)):
        crossing = np.flatnonzero(coef * (coef + step) < 0)
        if not len(crossing):
            return np.asarray(coef + step)
        shares = -coef[crossing] / step[crossing]
        gone, share = crossing[shares.argmin()], shares.min()
        coef, step = coef + share * step, (1 - share) * step
        if not inverse[gone, gone] > 0:
            break
        # Gaussian elimination gives the step and the inverse without that column.
        column = inverse[gone] / inverse[gone, gone]
        step -= column * step[gone]
        inverse -= np.outer(column, inverse[gone])
        coef[gone] = step[gone] = inverse[gone] = inverse[:, gone] = 0.0
    return coef


def _on_rows(
    A: Centred, target: np.ndarray, strength: Strength, residuals: np.ndarray
) -> np.ndarray:
    """Semismooth Newton on the dual, ‖r - y‖² / 2 + l2 ‖β(r)‖² / 2, for β(r) = S(Aᵀr, l1) / l2."""
    l1, l2, positive = strength

    def at(residuals: np.ndarray) -> tuple[np.ndarray, float]:
        products = A.products(residuals)
        coef = (products - np.clip(products, -np.inf if positive else -l1, l1)) / l2
        return coef, np.square(residuals - target).sum() + l2 * np.square(coef).sum()

    coef, value = at(residuals)
    for _ in range(_MOST_STEPS):
        some = A.take(np.flatnonzero(coef))
        hessian = some.matrix @ some.matrix.T
        if A.is_sparse:
            ones = A.roots / math.sqrt(A.weight) * A.intercept
            hessian = hessian.toarray()
            hessian -= np.outer(ones, ones @ hessian)
            hessian -= np.outer(hessian @ ones, ones)
        hessian[np.diag_indices(len(target))] += l2
        step = l2 * np.linalg.solve(hessian, target - residuals - A.times(coef))
        for share in 0.5 ** np.arange(40):
            new, new_value = at(residuals + share * step)
            if new_value <= value * (1 + 1e-14):
                break
        is_final = share == 1 and np.array_equal(np.sign(new), np.sign(coef))
        residuals, coef, value = residuals + share * step, new, new_value
        if is_final:
            break
    return coef
