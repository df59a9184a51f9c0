"""The lasso and the elastic net by working sets, in float64.

The optimality conditions are aⱼᵀr - l2 βⱼ = l1 sign(βⱼ) where βⱼ ≠ 0, and |aⱼᵀr| ≤ l1 elsewhere.
Each round checks them on all the columns, and then solves for a few: those in use, and those that
come nearest to breaking the inequality.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.estimators.wide.centred import Centred, Strength, norm
from gramfit.estimators.wide.newton import newton, newton_cost

MOST_SWEEPS = 50_000  # at one alpha
_MOST_ROUNDS = 200
_LEAST_ENTERING = 50
_LEAST_SWEEPS = 10  # between Newton's steps
_ROUNDING = 5e-15  # of a unit column's product with the residuals, relative to the response
_STAGE = 0.3  # a fit far from the last is reached through penalties that fall by this factor
_MOST_STAGES = 30
_ROUGH = 0.02  # of l1: by so much a stage may fail the conditions


class Point(NamedTuple):
    coef: np.ndarray
    residuals: np.ndarray
    products: np.ndarray  # Aᵀr


def lasso_path(
    A: Centred, target: np.ndarray, goals: Iterable[tuple[Strength, float]]
) -> Iterator[tuple[np.ndarray, bool]]:
    """β at each strength, from the ones before; and whether it is optimal.

    Each strength comes with a tolerance: no condition may fail by more than that times ‖aⱼ‖ ‖r‖.
    """
    point = Point(np.zeros(len(A.scales)), target, A.products(target))
    reached = abs(point.products).max()  # the l1 at which the point is optimal
    before, last_fall = point.coef, 0.0  # the point before it, and how far l1 fell between them
    longest = math.sqrt(A.squares.max())
    for strength, tolerance in goals:
        for _ in range(_MOST_STAGES):
            if not 0 < strength.l1 < reached * _STAGE:
                break
            reached, last_fall = reached * _STAGE, 0.0
            rough = _ROUGH * reached / longest / (norm(point.residuals) or 1.0)
            point, _ = _minimise(A, target, strength._replace(l1=reached), point, point.coef, rough)
        fall = reached - strength.l1
        guess = _continued(before, point.coef, fall / last_fall if 0 < fall <= last_fall else 0.0)
        before, reached, last_fall = point.coef, strength.l1, fall
        point, converged = _minimise(A, target, strength, point, guess, tolerance)
        yield point.coef, converged


def _continued(before: np.ndarray, last: np.ndarray, ratio: float) -> np.ndarray:
    """While no sign changes, the lasso is linear in l1."""
    guess, used = last.copy(), np.flatnonzero(last != 0)
    ahead = last[used] + (last[used] - before[used]) * ratio
    guess[used] = ahead * (ahead * last[used] > 0)
    return guess


def _minimise(
    A: Centred,
    target: np.ndarray,
    strength: Strength,
    point: Point,
    guess: np.ndarray,
    tolerance: float,
) -> tuple[Point, bool]:
    """`point` chooses the first working set, and the descent on that starts from `guess`."""
    floor, sweeps, ranks = _ROUNDING * norm(target), MOST_SWEEPS, np.empty(len(guess))
    for _ in range(_MOST_ROUNDS):
        worst = kernels.rank_columns(point.products, point.coef, A.squares, strength, ranks)
        allowed = max(tolerance * norm(point.residuals), floor)
        if worst <= allowed:
            return point, True
        if sweeps <= 0:
            break
        working, is_crowded = _working_set(ranks, allowed)
        # While many columns are still to enter, there is no use in solving closely.
        wanted = max(0.3 * allowed, 0.1 * worst * is_crowded)
        some, residuals, spent = _descend(A, working, target, strength, guess, wanted, sweeps)
        guess, sweeps = np.zeros(len(guess)), sweeps - spent
        guess[working] = some
        point = Point(guess, residuals, A.products(residuals))
    return point, False


def _working_set(ranks: np.ndarray, allowed: float) -> tuple[np.ndarray, bool]:
    """At most twice the columns in use; and whether that leaves out some that should enter."""
    near = np.flatnonzero(ranks > -np.inf)
    ranks = ranks[near]
    used = int(np.count_nonzero(ranks == np.inf))
    spare = len(near) - used - max(_LEAST_ENTERING, used)
    if spare <= 0:
        return near, False
    order = np.argpartition(ranks, spare - 1)
    return np.sort(near[order[spare:]]), bool(ranks[order[spare - 1]] > allowed)


def _descend(
    A: Centred,
    working: np.ndarray,
    target: np.ndarray,
    strength: Strength,
    guess: np.ndarray,
    wanted: float,
    most: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    """The working set's β, once no step moves the fit by `wanted`; its residuals; the sweeps.

    Coordinate descent crawls when columns are correlated. So whenever it has taken as long as
    Newton's method would, that has a turn.
    """
    A, coef, residuals, spent = A.take(working), guess[working], np.empty(len(target)), 0
    columns = *A.columns(), A.offsets, A.roots, A.squares
    owed = 0.0  # the sweeps since Newton's last turn
    while spent < most:
        cost = newton_cost(A, strength, coef)
        if owed >= cost:
            coef, owed = newton(A, target, strength, coef, residuals), 0.0
        turn = int(min(max(cost - owed, _LEAST_SWEEPS), max(spent, 200), most - spent))
        sweeps = kernels.descend_on_rows(*columns, target, strength, wanted, turn, coef, residuals)
        spent, owed = spent + sweeps, owed + sweeps
        if sweeps <= turn:
            break
    return coef, residuals, spent
