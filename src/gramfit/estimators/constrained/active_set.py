"""Which inequalities bind, by a dual active-set method (Goldfarb and Idnani).

With restrictions aᵢᵀb ≥ cᵢ, the optimality (KKT) conditions are

    XᵀW(Xb - y) = Σ λᵢ aᵢ,    λᵢ ≥ 0,    and λᵢ = 0 unless aᵢᵀb = cᵢ.

Each step fits with the active restrictions as equalities. It then drops one whose multiplier λ has
turned negative, or adds those that the fit breaks. The multipliers play the part that the
coefficients have in `penalised.active_set`. No feasible start is needed, and where there are
many inequalities the search starts from a `guess`, which it seldom has to correct.

The method needs a single optimum. So where columns are dependent, it first runs with a slight ridge
penalty, and then goes on from there without it.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.estimators.constrained.equalities import (
    Coefficients,
    Reduced,
    coefficients_of,
    constant_beyond_rounding,
    eliminated,
    expanded,
    predictor_of,
    reduced,
)
from gramfit.estimators.constrained.guess import likely_binding
from gramfit.estimators.constrained.restrictions import Restriction, contradiction
from gramfit.linalg.cholesky import Cholesky
from gramfit.linalg.combinations import columns, product
from gramfit.linalg.echelon import CONSTANT, Echelon, Row
from gramfit.linalg.least_squares import least_squares
from gramfit.linalg.moments import Moments
from gramfit.linalg.substitution import as_fractions, magnitudes

_NOISE = 1e-27  # relative to its terms, what our rounding leaves in a coefficient or a gradient
_INPUT_NOISE = 1e-14  # and what the data's own rounding does
_RIDGE = 1e-7  # of a column's norm. Its square shows in the moments, but hardly in the fit
_MOST_ROUNDS = 100

Restrictions = Mapping[int, Restriction]  # by label
Multipliers = dict[int, float]  # of the active inequalities, by label


class Optimum(NamedTuple):
    problem: Reduced  # with the equalities and the binding inequalities
    binding: list[int]
    is_unique: bool


class _Point(NamedTuple):
    """Where a search ended."""

    problem: Reduced
    coef: Coefficients
    active: Multipliers
    firm: list[int]  # the active inequalities whose multipliers are more than rounding
    is_held: bool  # whether the data left some coefficient unsettled


def minimise(full: Cholesky, moments: Moments, restrictions: Restrictions) -> Optimum:
    is_settled = not len(full.aliased)
    if not is_settled:
        echelon = _imposed(moments, restrictions, ())
        plain = reduced(full, moments, echelon.rows)
        if not _violators(moments, restrictions, echelon, _coefficients(plain)):
            return Optimum(plain, [], True)
        is_settled = not len(plain.aliased)
    search, ridge = partial(_search, full, restrictions), _ridge(full)
    guess = likely_binding(full, ridge, restrictions)
    start = dict.fromkeys(_independent(restrictions, guess), 0.0)
    if is_settled:
        found = search(moments, start)
        return Optimum(found.problem, sorted(found.active), True)
    near = search(_with_ridge(moments, ridge), start)
    found = search(moments, near.active, near)
    loose = found.problem
    if found.firm != list(found.active) or found.is_held:
        loose = reduced(full, moments, _imposed(moments, restrictions, found.firm).rows)
    return Optimum(found.problem, sorted(found.active), not len(loose.aliased))


def _independent(restrictions: Restrictions, labels: list[int]) -> list[int]:
    """Those that follow neither from the equalities nor from each other."""
    used = {j for k in labels for j in restrictions[k].form}
    echelon = Echelon(lambda j, _: (j not in used, j))  # such pivots keep the remainders short
    for k, each in restrictions.items():
        if labels and each.is_equality:
            echelon.add(k, each.form)
    return [k for k in labels if echelon.add(k, restrictions[k].form) is None]


def _ridge(full: Cholesky) -> np.ndarray:
    """For each column, the root of a slight penalty. The ones have none."""
    norms = np.maximum(_RIDGE * full.noise, 100 * full.rounding)[1:]
    return np.append(0.0, np.where(norms > 0, norms, _RIDGE * np.sqrt(full.upper.weight)))


def _with_ridge(moments: Moments, ridge: np.ndarray) -> Moments:
    """As if with a further row for each column."""
    gram, scaling, at = moments.gram.copy(), moments.scaling.copy(), np.arange(len(ridge))
    gram[:, at, at] = kernels.dd_add(tuple(gram[:, at, at]), (ridge**2, 0.0))
    peaks = scaling[kernels.PEAK, : len(ridge)]
    peaks[peaks == 0] = 1.0  # a column of zeros has a value in its row, so sums must include it
    return moments._replace(gram=gram, scaling=scaling, rows=moments.rows + len(ridge))


def _imposed(moments: Moments, restrictions: Restrictions, active: Collection[int]) -> Echelon:
    chosen = {k: each for k, each in restrictions.items() if each.is_equality or k in active}
    return eliminated(chosen, moments)


def _coefficients(problem: Reduced) -> Coefficients:
    fit = least_squares(problem.cholesky, None).linear_predictor
    return expanded(problem.solved, coefficients_of(fit))


def _search(
    full: Cholesky,
    restrictions: Restrictions,
    moments: Moments,
    active: Multipliers,
    near: _Point | None = None,
) -> _Point:
    """Each move raises the dual objective, and there are finitely many active sets.

    A search from `near` holds each coefficient that the data don't settle at its value there.
    """
    noise, visits = _INPUT_NOISE if near else _NOISE, Counter[frozenset[int]]()
    while True:
        echelon = _imposed(moments, restrictions, active)
        problem = reduced(full, moments, echelon.rows)
        is_held = near is not None and len(problem.aliased) > 0
        if near and is_held:
            held = _imposed(moments, restrictions, active)
            for j in problem.aliased.tolist():
                held.add(-j, {j: Fraction(1), CONSTANT: -near.coef[j]})
            problem = reduced(full, moments, held.rows)
        coef = _coefficients(problem)
        best, sizes = _multipliers(moments, echelon, coef, active)
        if wrong := [k for k in active if best[k] < -noise * sizes[k]]:
            if stuck := {k for k in wrong if not active[k]}:
                active = {k: value for k, value in active.items() if k not in stuck}
            else:
                active = _step_to_boundary(active, {k: best[k] - active[k] for k in active})[0]
            continue
        active = {k: max(value, 0.0) for k, value in best.items()}
        if not (violators := _violators(moments, restrictions, echelon, coef)):
            firm = [k for k in active if active[k] > _INPUT_NOISE * sizes[k]]
            return _Point(problem, coef, active, firm, is_held)
        # Many enter at once. Should rounding lead back here they enter singly, the worst first.
        pattern = frozenset(active)
        visit = visits[pattern]
        visits[pattern] += 1
        if visit > len(violators) or visits.total() > _MOST_ROUNDS + 3 * len(restrictions):
            raise GramfitError(
                "The columns are too nearly dependent to tell which restrictions bind. "
                "Take the redundant terms out of the model."
            )
        entering = violators[visit - 1 : visit] if visit else violators
        active = _entered(restrictions, echelon, active, entering)


def _multipliers(
    moments: Moments, echelon: Echelon, coef: Coefficients, active: Multipliers
) -> tuple[Multipliers, Multipliers]:
    """λ, from the gradient at the pivots; and the size of the terms that cancel in each."""
    if not active:
        return {}, {}
    found, sizes = dict.fromkeys(active, Fraction(0)), dict.fromkeys(active, 0.0)
    own, shifts, scales = columns(moments), moments.shifts, moments.scales
    residual = own.residual(predictor_of(coef, shifts[:-1])).multipliers
    kernels.mirror(moments.gram, gram := np.empty((2, moments.width, moments.width)))
    products = as_fractions(product(gram, residual)[:, :, 0])
    noise = own.noise
    noise = (noise / scales + abs(shifts) * noise[0]) * (abs(residual[0, :, 0]) @ noise)
    for j, (_, origins) in echelon.rows.items():
        if labels := [k for k in origins if k in active]:
            gradient = -products[j] / Fraction(scales[j]) - products[0] * Fraction(shifts[j])
            for k in labels:
                found[k] += gradient * origins[k]
                sizes[k] += noise[j] * abs(float(origins[k]))
    return {k: float(value) for k, value in found.items()}, sizes


def _violators(
    moments: Moments, restrictions: Restrictions, echelon: Echelon, coef: Coefficients
) -> list[int]:
    """The inequalities that the fit breaks by more than rounding, the worst first."""
    sizes = magnitudes(moments)
    units = sizes[-1] / sizes  # what each coefficient would be, if it explained all of y
    values, excess = [*coef, Fraction(1)], {}
    for k, (_, form, is_equality) in restrictions.items():
        slack = sum(value * values[j] for j, value in form.items())
        if is_equality or slack >= 0:
            continue
        size = sum(abs(value) * units[j] for j, value in form.items() if j != CONSTANT)
        left = echelon.remainder(form)
        if left.form.keys() - {CONSTANT}:
            is_broken = -slack > _NOISE * size
        else:
            left.origins[k] = Fraction(1)
            is_broken = constant_beyond_rounding(left, restrictions) < 0
        if is_broken:
            excess[k] = slack / size if size else -np.inf
    return sorted(excess, key=excess.__getitem__)


def _entered(
    restrictions: Restrictions, echelon: Echelon, active: Multipliers, entering: list[int]
) -> Multipliers:
    """With those that are independent of the active ones. If none is, the first replaces one."""
    left: dict[int, Row | None] = {k: echelon.add(k, restrictions[k].form) for k in entering}
    if added := [k for k, row in left.items() if row is None]:
        return active | dict.fromkeys(added, 0.0)
    row = left[entering[0]]
    assert row is not None
    # Σ mᵢ aᵢ = 0, so λ + tm has the same gradient. If no λ falls with t, the dual is unbounded.
    direction = {k: float(row.origins.get(k, 0)) for k in active}
    if min(direction.values(), default=0.0) >= 0:
        raise contradiction(restrictions[k] for k in sorted(row.origins))
    moved, distance = _step_to_boundary(active, direction)
    return moved | {entering[0]: distance}


def _step_to_boundary(active: Multipliers, direction: Multipliers) -> tuple[Multipliers, float]:
    """Move until a multiplier reaches zero, and drop it. Also returns how far that was."""
    distance, first = min((active[k] / -step, k) for k, step in direction.items() if step < 0)
    moved = {k: max(value + distance * direction[k], 0.0) for k, value in active.items()}
    del moved[first]
    return moved, distance
