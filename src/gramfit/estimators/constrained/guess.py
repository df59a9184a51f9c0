"""A guess, in float64, at which inequalities bind. It spares the exact search most of its steps.

With R the columns' factor and b₀ their unrestricted fit, u = R(b - b₀) turns the problem into that
of the shortest u with Eu ≥ d. Its multipliers are, but for a factor, the non-negative least-squares
solution of [Eᵀ; dᵀ] λ = [0; 1] (Lawson and Hanson's least distance programming).
"""

from collections.abc import Mapping

import numpy as np

from gramfit.estimators.constrained.restrictions import Restriction
from gramfit.linalg.cholesky import Cholesky, effects, root
from gramfit.linalg.echelon import CONSTANT

_FEW = 20  # inequalities: up to so many, the search takes less time than importing SciPy
_STRONGER = 100  # than the ridge of the search, which float64 couldn't follow


@np.errstate(all="ignore")
def likely_binding(
    full: Cholesky, ridge: np.ndarray, restrictions: Mapping[int, Restriction]
) -> list[int]:
    """Their labels, the firmest first. `ridge` has the roots of a penalty for dependent columns."""
    labels = [k for k, each in restrictions.items() if not each.is_equality]
    if len(labels) <= _FEW:
        return []
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    equalities = [k for k, each in restrictions.items() if each.is_equality]
    forms = _in_units_of(full, [restrictions[k] for k in labels + equalities])
    forms = np.vstack([forms, -forms[len(labels) :]])  # an equality is two inequalities
    used = slice(1 - full.intercept, len(full.kept))
    factor, fitted = root(full)[:, used], effects(full)[full.kept]
    if len(full.aliased):
        penalty = np.diag(_STRONGER * ridge[used])
        stacked = np.block([[factor, fitted[:, None]], [penalty, np.zeros((len(penalty), 1))]])
        both = np.asarray(np.linalg.qr(stacked, "r"))[: len(penalty)]
        factor, fitted = both[:, :-1], both[:, -1]
    normals = solve_triangular(factor, forms[:, used].T, "T", check_finite=False)
    lengths = np.linalg.norm(normals, axis=0)
    gaps = -(fitted @ normals + forms[:, CONSTANT]) / lengths
    system = np.vstack([normals / lengths, gaps / gaps.max()])
    if not (gaps.max() > 0 and np.isfinite(system).all()):
        return []
    try:
        multipliers = nnls(system, np.append(np.zeros(len(normals)), 1.0))[0][: len(labels)]
    except RuntimeError:  # it ran out of steps, and the search must do without
        return []
    return [labels[i] for i in np.argsort(-multipliers)[: np.count_nonzero(multipliers)]]


def _in_units_of(full: Cholesky, restrictions: list[Restriction]) -> np.ndarray:
    """The forms, in the coefficients of the shifted and scaled columns, and their constants."""
    forms, shifts = np.zeros((len(restrictions), full.upper.width)), full.upper.shifts
    for row, each in zip(forms, restrictions, strict=True):
        row[list(each.form)] = list(each.form.values())
    forms[:, 1:-1] -= forms[:, :1] * shifts[1:-1]
    forms[:, 1:-1] *= full.upper.scales[1:-1]
    forms[:, CONSTANT] += forms[:, 0] * shifts[-1]
    return forms
