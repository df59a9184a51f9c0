"""The conjugate residual method for (AAᵀ + l2) a = y, at many penalties at once.

Without a penalty, Aᵀa goes through the iterates of LSQR, to the least-squares fit of least norm.
The residuals of systems that differ by a multiple of the identity are parallel, so one product
with A serves them all: each has ζ times the residual of the weakest penalty.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from gramfit import kernels
from gramfit.core.threads import in_order
from gramfit.estimators.wide.centred import Centred
from gramfit.estimators.wide.sample import compressed

MOST_STEPS = 20_000
_ROUNDING = 1e-16
_SHARED = 500_000  # stored values, from which a product is worth two threads


def conjugate_residuals(
    A: Centred, target: np.ndarray, l2: np.ndarray, tolerance: float
) -> tuple[np.ndarray, bool]:
    """A row of duals for each penalty, and whether ‖Aᵀr‖ fell by the `tolerance` for all."""
    outer, trace = _outer_product(A), A.squares.sum()
    unit = (trace + l2.min()) or 1.0  # dividing the system by it keeps all squares in range
    least, shifts = l2.min() / unit, (l2 - l2.min()) / unit
    # Where no fit passes through every row, Aᵀr can't fall below the rounding of r.
    noise = _ROUNDING**2 * trace / unit
    duals, directions = np.zeros((2, len(l2), len(target)))
    residual, image = target.copy(), np.zeros(len(target))
    zeta, earlier = np.ones((2, len(l2)))
    step, before, first, unsettled = 1.0, np.inf, 0.0, np.arange(len(l2))
    for _ in range(min(MOST_STEPS, 200 + 20 * len(target))):
        product, energy = outer(residual)
        squares = _dot(residual, residual)
        energy = energy / unit + least * squares
        first = first or energy
        wanted = max(tolerance**2 * first, noise * squares)
        unsettled = unsettled[zeta[unsettled] ** 2 * energy > wanted]
        if not len(unsettled):
            return duals / unit, True
        turn, before, last_step = energy / before, energy, step
        image *= turn
        image += product / unit + least * residual
        step = energy / _dot(image, image)
        for k in unsettled:
            now, old = zeta[k], earlier[k]
            damping = 1 + step * shifts[k]
            ratio = old * last_step / (step * turn * (old - now) + old * last_step * damping)
            directions[k] *= turn * (now / old) ** 2
            directions[k] += now * residual
            duals[k] += step * ratio * directions[k]
            zeta[k], earlier[k] = now * ratio, now
        residual -= step * image
    return duals / unit, False


def _dot(first: np.ndarray, second: np.ndarray) -> float:
    """Without BLAS, whose idle threads would spin against ours."""
    return float(np.einsum("i,i", first, second))


def _outer_product(A: Centred) -> Callable[[np.ndarray], tuple[np.ndarray, float]]:
    """The function from v to AAᵀv and ‖Aᵀv‖²."""
    if not A.is_sparse:
        return lambda vector: (A.times(half := A.products(vector)), _dot(half, half))
    starts, rows, values = compressed(A.matrix)
    # A column costs about as much as ten of its values.
    work = starts + 10 * np.arange(len(starts))
    middle = [int(np.searchsorted(work, work[-1] // 2))] if A.stored > _SHARED else []
    spans = [starts[first : last + 1] for first, last in pairwise([0, *middle, len(starts) - 1])]
    ones = A.roots / np.sqrt(A.weight) * A.intercept

    def of_span(vector: np.ndarray, span: np.ndarray) -> tuple[np.ndarray, float]:
        out = np.zeros(len(vector))
        return out, kernels.sparse_outer_product(span, rows, values, vector, out)

    def outer(vector: np.ndarray) -> tuple[np.ndarray, float]:
        # Centring the columns is projecting the ones out of the vectors.
        task = partial(of_span, vector - ones * _dot(ones, vector))
        products, squares = zip(*in_order(task, spans), strict=True)
        product = sum(products[1:], products[0])
        return product - ones * _dot(ones, product), sum(squares)

    return outer
