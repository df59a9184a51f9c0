"""The exact optimum of a penalised objective, by an active-set method.

With A the non-zero coefficients and s their signs, the optimality (KKT) conditions are

    (G + l2)[A, A] b[A] = (Xᵀy)[A] - l1[A] s        and        |Xᵀ(y - Xb)| <= l1 elsewhere.

Coordinate descent guesses A and s. Each step then solves the linear system, and drops a
coefficient that changed sign or adds those that break the inequality.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.estimators.penalised.objective import Objective, factorise_some
from gramfit.linalg.cholesky import Cholesky, auxiliary_regressions
from gramfit.linalg.least_squares import least_squares

_TIE = 1e-14  # penalties that differ by less than this, relatively, are equal
_NOISE = 1e-29  # the relative error of a product with the residuals
_SIGNS_SETTLED = 1e-12


class Optimum(NamedTuple):
    coef: np.ndarray  # high and low parts
    rcond: float  # as a Cholesky factor's; zero if columns were lost in our own rounding
    linear_systems: int  # how many were solved


def sweeps_worth_trying(predictors: int) -> int:
    """So many of coordinate descent take about as long as an exact solution."""
    return 2_000_000 // (predictors + 25) ** 2 + predictors // 2


def minimise(objective: Objective, start: np.ndarray | None = None) -> Optimum:
    """`start` is a guess, which only saves time."""
    data, response, l1, l2, form = objective
    if form.is_smooth:
        return smooth_optima(objective, range(response, response + 1))[0]
    if start is None:
        count, start = data.predictors, np.zeros(data.predictors)
        limits = _SIGNS_SETTLED, sweeps_worth_trying(count)
        kernels.coordinate_descent(
            data.gram, count + response, l1, l2, form.positive, *limits, start
        )
    return _active_set(objective, start.copy())


def smooth_optima(objective: Objective, responses: range) -> list[Optimum]:
    """Ridge, for several responses from one factor."""
    active = np.flatnonzero(objective.l1 < np.inf)
    cholesky = _factorise_active(objective, active, responses, np.zeros(len(active)))
    rcond = cholesky.rcond if cholesky.rank == len(active) else 0.0
    return [
        Optimum(_solution(objective, active, cholesky, at), rcond, 1)
        for at in range(len(responses))
    ]


def _active_set(objective: Objective, coef: np.ndarray) -> Optimum:
    """Each move lowers the objective, and there are finitely many patterns of signs."""
    signs, linear_systems, visits = np.sign(coef), 0, Counter[bytes]()
    responses = range(objective.response, objective.response + 1)
    while True:
        active, linear_systems = np.flatnonzero(signs), linear_systems + 1
        subgradient = objective.l1[active] * signs[active]
        cholesky = _factorise_active(objective, active, responses, subgradient)
        if cholesky.rank < len(active):
            _drop_dependent(coef, signs, active, subgradient, cholesky)
            continue
        best = _solution(objective, active, cholesky, 0)
        wrong = active[best[0, active] * signs[active] <= 0]
        if len(stuck := wrong[coef[wrong] == 0]):
            signs[stuck] = 0.0
            continue
        if len(wrong):
            _step_to_boundary(coef, signs, active, best[0, active] - coef[active])
            continue
        coef = best[0].copy()
        violators, directions = _violations(objective, best)
        # Many enter at once. Should that lead back here they enter singly, the worst first: one
        # that then leaves again was only rounding.
        pattern = signs.astype(np.int8).tobytes()
        visit, visits[pattern] = visits[pattern], visits[pattern] + 1
        room = (
            len(violators) if objective.l2.any() else max(1, objective.data.max_rank - len(active))
        )
        entering = violators[visit - 1 : visit] if visit else violators[:room]
        if not len(entering):
            return Optimum(best, cholesky.rcond, linear_systems)
        signs[entering] = directions[entering]


def _factorise_active(
    objective: Objective, active: np.ndarray, responses: range, subgradient: np.ndarray
) -> Cholesky:
    data, l2 = objective.data, objective.l2[active]
    # With no penalty to hold it back, a fit would lean on the input's rounding errors.
    noise = data.noise if l2.any() or subgradient.any() else data.floor / kernels.SINGULAR_RCOND
    return factorise_some(data, active, responses, l2, subgradient, noise)


def _solution(objective: Objective, active: np.ndarray, cholesky: Cholesky, at: int) -> np.ndarray:
    coef = np.zeros((2, objective.data.predictors))
    coef[:, active] = least_squares(cholesky, None, at).linear_predictor.coef[:, 1:-1]
    return coef


def _violations(objective: Objective, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The zeros with |xᵀe| > l1, the furthest over first; and the sign of every xᵀe."""
    data, response, l1, _, form = objective
    products, noise = data.residuals(response, coef)[1], data.noise[: data.predictors]
    rounding = _NOISE * noise * (abs(coef[0]) @ noise + data.noise[data.predictors + response])
    excess = (products if form.positive else abs(products)) - rounding - l1
    violators = np.flatnonzero((excess > _TIE * l1) & (coef[0] == 0))
    return violators[np.argsort(-excess[violators], kind="stable")], np.sign(products)


def _step_to_boundary(
    coef: np.ndarray, signs: np.ndarray, active: np.ndarray, direction: np.ndarray
) -> int:
    """Move until a coefficient reaches zero, and drop it. Returns its place in `active`."""
    closing = -direction * signs[active]
    distances = np.full(len(active), np.inf)
    with np.errstate(over="ignore"):
        np.divide(abs(coef[active]), closing, out=distances, where=closing > 0)
    first = int(distances.argmin())
    moved = coef[active] + distances[first] * direction
    moved[first] = signs[active[first]] = 0.0
    coef[active] = np.where(moved * signs[active] > 0, moved, 0.0)
    return first


def _drop_dependent(
    coef: np.ndarray,
    signs: np.ndarray,
    active: np.ndarray,
    subgradient: np.ndarray,
    cholesky: Cholesky,
) -> None:
    """Make the active columns independent: drop one for each null vector v, where Xv = 0.

    b + tv has the same fit for any t. So step along v, in the direction that doesn't raise the
    penalty, until a coefficient is zero. Where the penalty has no preference, the later column
    goes. Gaussian elimination then takes that column out of the remaining null vectors.
    """
    null_vectors = auxiliary_regressions(cholesky, cholesky.aliased).multipliers[1:].T.copy()
    for at, own in enumerate(cholesky.aliased - 1):
        direction = null_vectors[at] * -(signs[active[own]] or 1.0)
        direction[abs(direction) < _TIE * abs(direction[own])] = 0.0
        if subgradient @ direction > _TIE * (abs(subgradient) @ abs(direction)):
            direction = -direction
        if not (direction * signs[active] < 0).any():
            return  # rounding has spoilt the remaining directions; the next factor renews them
        gone, rest = _step_to_boundary(coef, signs, active, direction), null_vectors[at + 1 :]
        if gone != own:
            rest -= np.outer(rest[:, gone] / direction[gone], direction)
            rest[:, gone] = 0.0
