"""Ridge and the minimum-norm fit, when a few columns dwarf the rest, as a timestamp does words.

In float64, AAᵀ then holds nothing of the rest. So the few, H, are eliminated. Ridge on the rest is
linear in its response z, with slopes B(z) and residuals R(z). That leaves, for H's own slopes g,

    minimise ‖R(y) - R(H) g‖² + l2 (‖B(y) - B(H) g‖² + ‖g‖²),

which is least squares with a few unknowns.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.estimators.wide.centred import Centred
from gramfit.estimators.wide.sample import Sample
from gramfit.estimators.wide.slopes import Slopes, centred_residuals

_MOST = 16
_DWARFING = 1e10  # a column's squares, over those of all the rest together
_ASKEW = 0.01  # columns that can't be made more nearly orthogonal are dependent
_FITTED = 1e-10  # a residual so far below its response is only the solver's error
_CANCELLING = 10  # a correction, over the slopes that it leaves
_MOST_ROUNDS = 4


class _Terms(NamedTuple):
    """Of the fits to some responses, with a column for each."""

    objective: np.ndarray  # the residuals above √l2 times the slopes: their squares add up to it
    slopes: np.ndarray  # on all the columns


def by_elimination(
    sample: Sample, A: Centred, l2: float, fit: Callable[[Sample], list[Slopes]]
) -> list[Slopes] | None:
    """One for each response, for columns that aren't standardised.

    None if no columns dominate, or those that do are dependent. `fit` solves the same problem for
    a sample without them.
    """
    if not len(few := _dominant_columns(sample, A)):
        return None
    own, rest = sample.with_columns(few), np.delete(np.arange(len(A.scales)), few)
    turn, turned = _orthogonal(own, A.take(few))
    if abs(turned.T @ turned - np.eye(len(few))).max() > _ASKEW:
        return None
    others, fits = sample.with_columns(rest), []

    def terms(targets: np.ndarray, own_slopes: np.ndarray) -> _Terms:
        fits.extend(found := fit(others._replace(y=targets / A.roots[:, None])))
        left = np.column_stack([centred_residuals(A, each.residuals) for each in found])
        slopes = np.empty((len(A.scales), len(found)))
        slopes[rest], slopes[few] = np.column_stack([each.coef[0] for each in found]), own_slopes
        return _Terms(np.vstack([left, math.sqrt(l2) * slopes]), slopes)

    of_few, g = terms(turned, -turn), np.zeros((2, len(few), sample.y.shape[1]))
    # Where H explains most of y, B(y) - B(H) g cancels. So y - Hg is then fitted afresh.
    for _ in range(_MOST_ROUNDS):
        of_y = terms(_left_by(own, A, g), g[0])
        change = -of_few.slopes @ _least_then_least(of_few, of_y)
        slopes = of_y.slopes + change
        g = np.array(kernels.dd_add((g[0], g[1]), (change[few], 0.0)))
        sizes = np.linalg.norm([change, slopes], axis=1)
        if is_settled := bool((sizes[0] <= _CANCELLING * sizes[1]).all()):
            break
    converged = is_settled and all(each.converged for each in fits)
    systems = sum(each.linear_systems for each in fits)
    coefs = [np.array([b, 0 * b]) for b in slopes.T]
    return [Slopes(b, sample.residuals(k, b), converged, systems) for k, b in enumerate(coefs)]


def _dominant_columns(sample: Sample, A: Centred) -> np.ndarray:
    """A float32 column's rounding goes with its mean too."""
    if len(A.squares) <= _MOST:
        return np.empty(0, np.intp)
    rest = np.partition(A.squares, -_MOST)[:-_MOST].sum()
    squares = A.squares + A.weight * np.square(A.means * A.scales * (sample.epsilons > 0))
    found = np.flatnonzero(squares > (_DWARFING * rest or np.inf))
    return found if len(found) <= _MOST else found[:0]


def _orthogonal(own: Sample, H: Centred) -> tuple[np.ndarray, np.ndarray]:
    """T, and HT with orthonormal columns, in which what similar columns share cancels exactly."""
    sizes = np.sqrt(H.squares)
    unit = H.written_out().matrix / sizes
    turn = np.linalg.eigh(unit.T @ unit)[1] / sizes[:, None]
    turned = _left_by(own._replace(y=0 * unit), H, np.array([-turn, 0 * turn]))
    lengths = np.linalg.norm(turned, axis=0)
    lengths[lengths == 0] = 1.0
    return turn / lengths, turned / lengths


def _left_by(own: Sample, A: Centred, g: np.ndarray) -> np.ndarray:
    """y - Hg for each response, centred and weighted. g has high and low parts."""
    left = (own.residuals(k, np.ascontiguousarray(g[..., k])) for k in range(g.shape[2]))
    return np.column_stack([centred_residuals(A, each) for each in left])


def _least_then_least(X: _Terms, y: _Terms) -> np.ndarray:
    """Least squares in the objective's terms; and among equally good fits, in the slopes."""
    left, values, right = np.linalg.svd(X.objective, full_matrices=False)
    seen = values > _FITTED
    amounts = right[seen].T / values[seen] @ (left[:, seen].T @ y.objective)
    free, wanting = right[~seen].T, y.slopes - X.slopes @ amounts
    return np.asarray(amounts + free @ np.linalg.lstsq(X.slopes @ free, wanting)[0])
