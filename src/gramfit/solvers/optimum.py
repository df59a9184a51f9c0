"""The exact optimum of a penalised objective.

Once the signs of the coefficients are known, it is the solution of a linear system. Coordinate
descent guesses the signs; an active-set method corrects them until the optimality conditions hold.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from gramfit.kernels import cholesky, penalised
from gramfit.solvers.exact import least_squares
from gramfit.solvers.factor import Factor, relations
from gramfit.solvers.objective import Objective, factorise_some

_TIE = 1e-14  # penalties that differ by less than this, relatively, are equal
_NOISE = 1e-29  # the relative error of a product with the residuals
_SIGNS_SETTLED = 1e-12


class Optimum(NamedTuple):
    coef: np.ndarray  # high and low parts
    clarity: float  # as a factor's; zero if columns were lost in our own rounding
    steps: int  # the linear systems solved


def descend(objective: Objective, coef: np.ndarray, tolerance: float) -> bool:
    """Improve `coef` in place, for about the time that an exact solution takes. True if settled."""
    data, target, l1, l2, shape = objective
    count = data.predictors
    sweeps = 2_000_000 // (count + 25) ** 2 + count // 2
    return penalised.descend(
        data.gram, count + target, l1, l2, shape.positive, tolerance, sweeps, coef
    )


def minimise(objective: Objective, start: np.ndarray | None = None) -> Optimum:
    """`start` is a guess, which only saves time."""
    if objective.shape.is_smooth:
        return smooth_optima(objective, range(objective.target, objective.target + 1))[0]
    if start is None:
        start = np.zeros(objective.data.predictors)
        descend(objective, start, _SIGNS_SETTLED)
    return _active_set(objective, start.copy())


def smooth_optima(objective: Objective, targets: range) -> list[Optimum]:
    """Ridge, for several targets from one factor."""
    active = np.flatnonzero(objective.l1 < np.inf)
    factor = _factor(objective, active, targets, np.zeros(len(active)))
    clarity = factor.clarity if factor.rank == len(active) else 0.0
    return [
        Optimum(_solution(objective, active, factor, at), clarity, 1) for at in range(len(targets))
    ]


def _active_set(objective: Objective, coef: np.ndarray) -> Optimum:
    """Each move lowers the objective, and there are finitely many patterns of signs."""
    signs, steps, visits = np.sign(coef), 0, Counter[bytes]()
    targets = range(objective.target, objective.target + 1)
    while True:
        active, steps = np.flatnonzero(signs), steps + 1
        pull = objective.l1[active] * signs[active]
        factor = _factor(objective, active, targets, pull)
        if factor.rank < len(active):
            _shed_dependent(coef, signs, active, pull, factor)
            continue
        best = _solution(objective, active, factor, 0)
        wrong = active[best[0, active] * signs[active] <= 0]
        if len(stuck := wrong[coef[wrong] == 0]):
            signs[stuck] = 0.0
            continue
        if len(wrong):
            _advance(coef, signs, active, best[0, active] - coef[active])
            continue
        coef = best[0].copy()
        wanted, directions = _violations(objective, best)
        # Many enter at once. Should that lead back here they enter singly, the worst first: one
        # that then leaves again was only rounding.
        pattern = signs.astype(np.int8).tobytes()
        visit, visits[pattern] = visits[pattern], visits[pattern] + 1
        room = len(wanted) if objective.l2.any() else max(1, objective.data.room - len(active))
        entering = wanted[visit - 1 : visit] if visit else wanted[:room]
        if not len(entering):
            return Optimum(best, factor.clarity, steps)
        signs[entering] = directions[entering]


def _factor(objective: Objective, active: np.ndarray, targets: range, pull: np.ndarray) -> Factor:
    data, l2 = objective.data, objective.l2[active]
    # With no penalty to hold it back, a fit would lean on the input's rounding errors.
    noise = data.noise if l2.any() or pull.any() else data.floor / cholesky.LOST
    return factorise_some(data, active, targets, l2, pull, noise)


def _solution(objective: Objective, active: np.ndarray, factor: Factor, at: int) -> np.ndarray:
    coef = np.zeros((2, objective.data.predictors))
    coef[:, active] = least_squares(factor, None, at).line.coef[:, 1:-1]
    return coef


def _violations(objective: Objective, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The zero coefficients that would rather not be, the keenest first; and every one's sign."""
    data, target, l1, _, shape = objective
    products, noise = data.residuals(target, coef)[1], data.noise[: data.predictors]
    doubt = _NOISE * noise * (abs(coef[0]) @ noise + data.noise[data.predictors + target])
    excess = (products if shape.positive else abs(products)) - doubt - l1
    wanted = np.flatnonzero((excess > _TIE * l1) & (coef[0] == 0))
    return wanted[np.argsort(-excess[wanted], kind="stable")], np.sign(products)


def _advance(coef: np.ndarray, signs: np.ndarray, active: np.ndarray, direction: np.ndarray) -> int:
    """Move until a coefficient reaches zero, and release it. Returns its place in `active`."""
    closing = -direction * signs[active]
    distances = np.full(len(active), np.inf)
    with np.errstate(over="ignore"):
        np.divide(abs(coef[active]), closing, out=distances, where=closing > 0)
    first = int(distances.argmin())
    moved = coef[active] + distances[first] * direction
    moved[first] = signs[active[first]] = 0.0
    coef[active] = np.where(moved * signs[active] > 0, moved, 0.0)
    return first


def _shed_dependent(
    coef: np.ndarray, signs: np.ndarray, active: np.ndarray, pull: np.ndarray, factor: Factor
) -> None:
    """Release a column for each dependence, by moves that keep the fit and don't raise the penalty.

    Where the penalty has no preference, the later column goes.
    """
    free = relations(factor, factor.aliased).multipliers[1:].T.copy()
    for at, own in enumerate(factor.aliased - 1):
        direction = free[at] * -(signs[active[own]] or 1.0)
        direction[abs(direction) < _TIE * abs(direction[own])] = 0.0
        if pull @ direction > _TIE * (abs(pull) @ abs(direction)):
            direction = -direction
        if not (direction * signs[active] < 0).any():
            return  # rounding has spoilt the remaining directions; the next factor renews them
        gone, rest = _advance(coef, signs, active, direction), free[at + 1 :]
        if gone != own:
            rest -= np.outer(rest[:, gone] / direction[gone], direction)
            rest[:, gone] = 0.0
