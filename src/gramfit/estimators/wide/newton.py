"""Newton's method for a working set, on whichever is smaller: the columns in use, or the rows."""

import math

import numpy as np

from gramfit import kernels
from gramfit.estimators.wide.centred import Centred, Strength

_LARGEST = 3000  # unknowns: the system is dense
_DAMPING = 1e-12  # it turns a step among dependent columns into one that drops a column
_MOST_STEPS = 30
_OVERHEAD = 400_000  # of a step, in the time that a sweep spends on a value of an array


def newton_cost(A: Centred, strength: Strength, coef: np.ndarray) -> float:
    """About the time that `newton` takes, as a number of sweeps."""
    used = int(np.count_nonzero(coef))
    size = len(A.roots) if _is_dual(A, strength, used) else used
    if not 0 < size <= _LARGEST:
        return math.inf
    swept = (A.matrix.size * used / len(coef) + 40 * used) * (4 if A.is_sparse else 1)
    products = size * swept / (2 if A.is_sparse else 10)
    return (_OVERHEAD * (4 if A.is_sparse else 1) + size**3 / 20 + 20 * size**2 + products) / swept


def newton(
    A: Centred, target: np.ndarray, strength: Strength, coef: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """A better guess than `coef`; or `coef` itself, if rounding spoils the method."""
    used, guess = np.flatnonzero(coef != 0), np.zeros(len(coef))
    try:
        if _is_dual(A, strength, len(used)):
            guess = _on_rows(A, target, strength, residuals)
        else:
            guess[used] = _on_columns(A.take(used), strength, coef[used], residuals)
    except np.linalg.LinAlgError:
        return coef
    # The gain comes from differences, as it may be below the objective's rounding.
    moved, (l1, l2, _) = A.times(guess - coef), strength
    penalty = l1 * (abs(guess) - abs(coef)) + l2 * (guess - coef) * (guess + coef) / 2
    return guess if kernels.dot(moved, residuals - moved / 2) > penalty.sum() else coef


def _is_dual(A: Centred, strength: Strength, used: int) -> bool:
    return used > len(A.roots) and strength.l2 > _DAMPING * A.squares.sum()


def _on_columns(
    A: Centred, strength: Strength, coef: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """Go toward the optimum for these signs. Drop each coefficient that reaches zero on the way."""
    hessian = A.gram()
    hessian.flat[:: len(coef) + 1] += strength.l2 + _DAMPING * A.squares
    descent = A.products(residuals) - strength.l1 * np.sign(coef) - strength.l2 * coef
    kernels.newton_within_signs(np.linalg.cholesky(hessian).T.copy(), descent, coef)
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
        hessian = A.take(np.flatnonzero(coef)).row_gram()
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
