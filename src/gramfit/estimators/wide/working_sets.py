"""The lasso and the elastic net by working sets, in float64.

The optimality conditions are aⱼᵀr - l2 βⱼ = l1 sign(βⱼ) where βⱼ ≠ 0, and |aⱼᵀr| ≤ l1 elsewhere.
Each round checks them on all the columns, and then solves for a few: those in use, and those that
come nearest to breaking the inequality.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.estimators.wide.centred import Centred, norm
from gramfit.estimators.wide.newton import Strength, newton, newton_cost
from gramfit.estimators.wide.sample import compressed

MOST_SWEEPS = 50_000  # at one alpha
_MOST_ROUNDS = 200
_LEAST_ENTERING = 50
_ROUNDING = 5e-15  # of a unit column's product with the residuals, relative to the response
_HISTORY = 6  # the sweeps between extrapolations
_STAGE = 0.3  # a fit far from the last is reached through penalties that fall by this factor
_MOST_STAGES = 30
_ROUGH = 1e-3


class Point(NamedTuple):
    coef: np.ndarray
    residuals: np.ndarray
    products: np.ndarray  # Aᵀr


def lasso_path(
    A: Centred, target: np.ndarray, strengths: Iterable[Strength], tolerance: float
) -> Iterator[tuple[np.ndarray, bool]]:
    """β at each strength, from the one before; and whether it is optimal.

    It is if no condition fails by more than `tolerance` times ‖aⱼ‖ ‖r‖.
    """
    point = Point(np.zeros(len(A.scales)), target, A.products(target))
    reached = abs(point.products).max()
    for strength in strengths:
        for _ in range(_MOST_STAGES):
            if not 0 < strength.l1 < (reached := reached * _STAGE):
                break
            point, _ = _minimise(A, target, strength._replace(l1=reached), point, _ROUGH)
        point, converged = _minimise(A, target, strength, point, tolerance)
        reached = strength.l1
        yield point.coef, converged


def _minimise(
    A: Centred, target: np.ndarray, strength: Strength, point: Point, tolerance: float
) -> tuple[Point, bool]:
    l1, l2, positive = strength
    norms = np.sqrt(A.squares + l2)
    norms[A.squares == 0] = np.inf
    floor, sweeps = _ROUNDING * norm(target), MOST_SWEEPS
    for _ in range(_MOST_ROUNDS):
        coef, residuals, products = point
        used = np.flatnonzero(coef)
        excess = ((products if positive else abs(products)) - l1) / norms
        excess[used] = -np.inf
        slack = abs(products[used] - l2 * coef[used] - l1 * np.sign(coef[used])) / norms[used]
        worst, allowed = excess.max(), max(tolerance * norm(residuals), floor)
        if max(worst, slack.max(initial=0.0)) <= allowed:
            return point, True
        if sweeps <= 0:
            break
        near = np.flatnonzero((excess > -0.1 * l1 / norms) & (A.squares > 0))
        if len(near) > (room := max(_LEAST_ENTERING, len(used))):
            near = near[np.argpartition(-excess[near], room)[:room]]
        working = np.sort(np.concatenate((used, near)))
        # While many columns are still to enter, there is no use in solving closely.
        is_crowded = np.count_nonzero(excess > allowed) > room
        wanted = max(0.2 * allowed, (0.1 if is_crowded else 0.0) * worst)
        some, coef = A.take(working), np.zeros(len(coef))
        coef[working], spent = _descend(some, target, strength, point.coef[working], wanted, sweeps)
        sweeps -= spent
        residuals = target - some.times(coef[working])
        point = Point(coef, residuals, A.products(residuals))
    return point, False


def _descend(
    A: Centred, target: np.ndarray, strength: Strength, coef: np.ndarray, wanted: float, most: int
) -> tuple[np.ndarray, int]:
    """Coordinate descent, until no step moves the fit by `wanted`. Also returns the sweeps.

    It crawls when columns are correlated. So it is extrapolated; and whenever it has taken as long
    as Newton's method would, that has a turn.
    """
    sweep, residuals, work = _sweeper(A, strength), target - A.times(coef), 0.0
    coefs, fits = np.empty((_HISTORY, len(coef))), np.empty((_HISTORY, len(target)))
    for sweeps in range(1, most + 1):
        if sweep(coef, residuals) <= wanted * wanted:
            break
        coefs[(sweeps - 1) % _HISTORY], fits[(sweeps - 1) % _HISTORY] = coef, residuals
        if sweeps % _HISTORY:
            continue
        work += _HISTORY * (A.stored + 10_000)
        if work >= newton_cost(A, strength, coef):
            work, guess = 0.0, newton(A, target, strength, coef)
        else:
            guess = _extrapolated(coefs, fits)
        if strength.positive:
            guess = np.maximum(guess, 0.0)
        moved = A.times(guess - coef)
        if _gain(strength, coef, guess, residuals, moved) > 0:
            coef, residuals = guess, residuals - moved
    return coef, sweeps


def _sweeper(A: Centred, strength: Strength) -> Callable[[np.ndarray, np.ndarray], float]:
    penalty = float(strength.l1), float(strength.l2), strength.positive
    if A.is_sparse:
        centring = A.offsets, A.roots, A.weight
        return partial(kernels.sweep_sparse, *compressed(A.matrix), *centring, A.squares, penalty)
    return partial(kernels.sweep_dense, A.matrix.T, A.squares, penalty)


def _extrapolated(coefs: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """Anderson's: the mixture of the iterates whose steps most nearly cancel."""
    steps = np.diff(fits, axis=0)
    gram = np.einsum("ik,jk->ij", steps, steps)
    gram = gram / (gram.trace() or 1.0) + 1e-12 * np.eye(len(gram))
    shares = np.linalg.solve(gram, np.ones(len(gram)))
    guess = coefs[-1] + np.einsum("i,ij->j", shares / shares.sum(), coefs[1:] - coefs[-1])
    return np.where(guess * coefs[-1] > 0, guess, 0.0)


def _gain(
    strength: Strength, old: np.ndarray, new: np.ndarray, residuals: np.ndarray, moved: np.ndarray
) -> float:
    """The fall in the objective, from differences, as it may be below the objective's rounding."""
    penalty = strength.l1 * (abs(new) - abs(old)) + strength.l2 * (new - old) * (new + old) / 2
    return float((moved * (residuals - moved / 2)).sum() - penalty.sum())
