"""Least squares under equalities, by substitution.

Elimination solves each equality for one coefficient, which leaves b = b₀ + Nt with t free. The fit
is then the ordinary regression of y - Xb₀ on XN. A free coefficient keeps its column's place, and
an eliminated one leaves a column of zeros.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.estimators.constrained.restrictions import Restriction, contradiction
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.linalg.combinations import Combinations
from gramfit.linalg.echelon import CONSTANT, ROUNDING, Echelon, Form, Row
from gramfit.linalg.least_squares import (
    LeastSquaresFit,
    Reread,
    least_squares,
    refinement_passes,
    residual_moments,
    without_rounding,
)
from gramfit.linalg.linear_predictor import LinearPredictor
from gramfit.linalg.moments import Moments
from gramfit.linalg.substitution import as_fractions, in_parts, magnitudes, substituted

_NEGLIGIBLE = 1e-22  # a term this far below the rest of an equality
_DIGITS_OF_A_ROUND = 15  # the least that the passes of one refinement gain

Coefficients = list[Fraction]  # of [ones, predictors]
Solved = Mapping[int, Row]  # the equalities, by the coefficient that each is solved for


def eliminated(restrictions: Mapping[int, Restriction], moments: Moments) -> Echelon:
    """The restrictions as equalities, without the redundant ones.

    The intercept goes first, so that the ones stay ones. Otherwise the pivot is the largest entry
    relative to its column's size, so that no column is swamped by a multiple of another.
    """
    units = [*map(Fraction, magnitudes(moments).tolist())]
    echelon = Echelon(lambda j, value: (j == 0, abs(value) / units[j], j))
    for label in sorted(restrictions, key=lambda label: len(restrictions[label].form)):
        left = echelon.add(label, restrictions[label].form)
        if left and constant_beyond_rounding(left, restrictions):
            raise contradiction(restrictions[origin] for origin in sorted(left.origins))
    return echelon


def constant_beyond_rounding(left: Row, restrictions: Mapping[int, Restriction]) -> Fraction:
    """What is left of a dependent restriction. Ten weights of 0.1 add up to 1, say."""
    constant = left.form.get(CONSTANT, Fraction(0))
    terms = (abs(m * restrictions[k].form.get(CONSTANT, 0)) for k, m in left.origins.items())
    return constant if abs(constant) > Fraction(ROUNDING) * sum(terms) else Fraction(0)


class Reduced(NamedTuple):
    """The regression on the free coefficients."""

    solved: Solved
    cholesky: Cholesky
    columns: Combinations

    @property
    def aliased(self) -> np.ndarray:
        """The free coefficients that the data don't settle."""
        return np.setdiff1d(self.cholesky.aliased, list(self.solved))


def reduced(full: Cholesky, moments: Moments, solved: Solved, with_b0: bool = True) -> Reduced:
    """`full` is the factor of the model's own columns, which knows their rounding."""
    count, intercept = moments.predictors + 1, full.intercept and 0 not in solved
    forms: list[Form] = [
        {} if j and j in solved else {j: Fraction(1)} for j in range(moments.width)
    ]
    for pivot, (form, _) in solved.items():
        for j, value in form.items():
            if j == CONSTANT and with_b0:
                forms[-1][pivot] = value
            elif j not in (pivot, CONSTANT):
                forms[j][pivot] = -value
    new, columns = substituted(moments, forms, intercept)
    # A difference of columns has the rounding errors of both, however small it is itself.
    gram, scaling = new.gram, new.scaling
    if sums := [j for j in range(1, count) if len(forms[j]) > 1]:
        rounding = full.rounding @ abs(columns.multipliers[0][:count, sums])
        means = (new.means * new.scales)[sums]
        squares = abs(gram[0, sums, sums] - gram[0, 0, sums] ** 2 / new.weight)
        squares += kernels.residual_share(gram, scaling, intercept) * new.weight * means**2
        scaling[kernels.EPSILON, sums] = rounding / (4 * np.sqrt(squares) + rounding + 1e-300)
    return Reduced(solved, factorise(new, intercept), columns)


def expanded(solved: Solved, free: Sequence[Fraction], with_b0: bool = True) -> Coefficients:
    """b₀ + Nt, or Nt alone."""
    known, coef = [*free, Fraction(with_b0)], list(free)
    for pivot, (form, _) in solved.items():
        coef[pivot] = -sum((v * known[j] for j, v in form.items() if j != pivot), Fraction(0))
    return coef


def coefficients_of(linear_predictor: LinearPredictor) -> Coefficients:
    return as_fractions(linear_predictor.coef[:, :-1])


def predictor_of(coef: Coefficients, centre: np.ndarray) -> LinearPredictor:
    terms = (b * Fraction(c) for b, c in zip(coef, centre.tolist(), strict=True) if c)
    at_centre = sum(terms, coef[0])
    return LinearPredictor(centre, np.array([*map(in_parts, [*coef, at_centre])]).T.copy())


def solve(full: Cholesky, problem: Reduced, reread: Reread | None) -> LeastSquaresFit:
    """The fit, in the model's own columns. It is refined as any least squares is, along N."""
    solved, centre = problem.solved, full.upper.shifts[:-1].copy()
    fit, norm, doubts = least_squares(problem.cholesky, None)
    free = coefficients_of(fit)
    if not doubts or reread is None:
        return LeastSquaresFit(predictor_of(expanded(solved, free), centre), norm, doubts)
    # Where Xb₀ dwarfs y, the digits that cancel between b₀ and Nt have to be won back too.
    sizes = [magnitudes(each.upper)[-1] for each in (problem.cholesky, full)]
    rounds = 1 + int(max(math.log10(sizes[0]) - math.log10(sizes[1]), 0) / _DIGITS_OF_A_ROUND)
    for _ in range(rounds * refinement_passes(problem.cholesky.rcond)):
        errors = reread(partial(residual_moments, predictor_of(expanded(solved, free), centre), 0))
        again = reduced(full, errors, solved, with_b0=False).cholesky
        high, low = (least_squares(again, None, part) for part in (0, 1))
        steps = (coefficients_of(each.linear_predictor) for each in (high, low))
        free, norm = [t + a + b for t, a, b in zip(free, *steps, strict=True)], high.residual_norm
    return _without_rounding(full, solved, predictor_of(expanded(solved, free), centre), norm)


def _without_rounding(
    full: Cholesky, solved: Solved, fit: LinearPredictor, norm: float
) -> LeastSquaresFit:
    """Set to zero what is only our own rounding, unless an equality would miss it."""
    coef, norm = fit.coef.copy(), 0.0 if math.isnan(norm) else norm
    rounded = without_rounding(fit, norm, full, 0)
    left = rounded.linear_predictor.coef
    for form, _ in solved.values():
        terms = {j: abs(float(v) * coef[0, j]) for j, v in form.items() if j != CONSTANT}
        kept = abs(float(form.get(CONSTANT, 0))) + sum(terms[j] for j in terms if left[0, j])
        needed = [j for j in terms if terms[j] > _NEGLIGIBLE * kept > 0]
        left[:, needed] = coef[:, needed]
    return rounded
