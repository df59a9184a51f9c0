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
_PER_TASK = 250_000  # stored values
_MOST_TASKS = 8

Outer = Callable[[np.ndarray], tuple[np.ndarray, float]]  # v -> AAᵀv and ‖Aᵀv‖²


def conjugate_residuals(
    A: Centred, outer: Outer, target: np.ndarray, l2: np.ndarray, tolerance: float
) -> tuple[np.ndarray, bool]:
    """A row of duals for each penalty, and whether ‖Aᵀr‖ fell by the `tolerance` for all."""
    trace = A.squares.sum()
    unit = (trace + l2.min()) or 1.0  # dividing the system by it keeps all squares in range
    least, shifts = l2.min() / unit, (l2 - l2.min()) / unit
    # Where no fit passes through every row, Aᵀr can't fall below the rounding of r.
    noise = _ROUNDING**2 * trace / unit
    duals, directions = np.zeros((2, len(l2), len(target)))
    residual, image = target.copy(), np.zeros(len(target))
    zetas = np.ones((2, len(l2)))
    step, before, first = 1.0, np.inf, 0.0
    for _ in range(min(MOST_STEPS, 200 + 20 * len(target))):
        product, energy = outer(residual)
        squares = kernels.dot(residual, residual)
        energy = energy / unit + least * squares
        first = first or energy
        if energy <= (wanted := max(tolerance**2 * first, noise * squares)):
            return duals / unit, True
        turn, before, last_step = energy / before, energy, step
        image *= turn
        image += product / unit + least * residual
        step = energy / kernels.dot(image, image)
        lengths = step, last_step, turn
        kernels.shifted_steps(shifts, residual, lengths, wanted / energy, zetas, directions, duals)
        residual -= step * image
    return duals / unit, False


def outer_product(A: Centred) -> Outer:
    if not A.is_sparse:
        return lambda vector: (A.times(half := A.products(vector)), kernels.dot(half, half))
    matrix, tasks = A.matrix, 1
    if A.stored > _PER_TASK:
        # The columns' order doesn't matter, and in order of length their loops' ends are foreseen.
        lengths = np.minimum(np.diff(matrix.indptr), 255).astype(np.uint8)
        matrix = matrix[:, np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]]
        tasks = (
            min(_MOST_TASKS, 1 << (A.stored // (_PER_TASK + 20 * len(A.roots))).bit_length() >> 1)
            or 1
        )
    starts, rows, values = compressed(matrix)
    work = starts + 3 * np.arange(len(starts))  # a column costs about as much as three values
    cuts = np.searchsorted(work, np.linspace(0, work[-1], tasks + 1))
    spans = [starts[first : last + 1] for first, last in pairwise(cuts)]
    ones = A.roots / np.sqrt(A.weight) * A.intercept

    def of_span(vector: np.ndarray, span: np.ndarray) -> tuple[np.ndarray, float]:
        out = np.zeros(len(vector))
        return out, kernels.sparse_outer_product(span, rows, values, vector, out)

    def outer(vector: np.ndarray) -> tuple[np.ndarray, float]:
        # Centring the columns is projecting the ones out of the vectors.
        task = partial(of_span, vector - ones * kernels.dot(ones, vector))
        products, squares = zip(*in_order(task, spans), strict=True)
        product = sum(products[1:], products[0])
        return product - ones * kernels.dot(ones, product), sum(squares)

    return outer
