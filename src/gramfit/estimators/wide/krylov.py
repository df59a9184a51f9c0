"""Iterative solvers in float64, which need only products with the matrix."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from gramfit import kernels
from gramfit.core.threads import in_order
from gramfit.estimators.wide.centred import Centred
from gramfit.estimators.wide.sample import Matrix, compressed

MOST_STEPS = 20_000
_ROUNDING = 1e-16
_GRADIENT_FALL = 1e-8  # two solutions by conjugate gradients then give every digit
_FLATTEST = 1e-9  # a direction's curvature, over what it would be if the columns were orthogonal
_PER_TASK = 150_000  # stored values
_MOST_TASKS = 8

Outer = Callable[[np.ndarray], tuple[np.ndarray, float]]  # v -> Mv and vᵀMv


def conjugate_residuals(
    A: Centred, outer: Outer, target: np.ndarray, l2: np.ndarray, tolerance: float
) -> tuple[np.ndarray, bool]:
    """For (AAᵀ + l2) a = y: a row for each penalty, and whether ‖Aᵀr‖ fell by the `tolerance`.

    Without a penalty, Aᵀa goes through the iterates of LSQR, to the fit of least norm. Systems that
    differ by a multiple of the identity have parallel residuals, so one product serves them all.
    """
    trace = A.squares.sum()
    unit = (trace + l2.min()) or 1.0  # dividing the system by it keeps all squares in range
    least, shifts = l2.min() / unit, (l2 - l2.min()) / unit
    # Where no fit passes through every row, Aᵀr can't fall below the rounding of r.
    noise = _ROUNDING**2 * trace / unit
    duals, directions = np.zeros((2, len(l2), len(target)))
    residual, image = target.copy(), np.zeros(len(target))
    zetas = np.ones((2, len(l2)))
    step, before, first = 1.0, np.inf, 0.0  # the last step's length; the last and first rᵀMr
    for _ in range(min(MOST_STEPS, 200 + 20 * len(target))):
        product, energy = outer(residual)
        squares = kernels.dot(residual, residual)
        energy = energy / unit + least * squares
        first = first or energy
        wanted = max(tolerance**2 * first, noise * squares)
        if energy <= wanted:
            return duals / unit, True
        turn, before, last_step = energy / before, energy, step
        image *= turn
        image += product / unit + least * residual
        step = energy / kernels.dot(image, image)
        lengths = step, last_step, turn
        kernels.shifted_steps(shifts, residual, lengths, wanted / energy, zetas, directions, duals)
        residual -= step * image
    return duals / unit, False


def conjugate_gradients(
    times: Callable[[np.ndarray], np.ndarray],
    diagonal: np.ndarray,
    gains: np.ndarray,
    most: int,
    target: np.ndarray,
) -> tuple[np.ndarray, float] | None:
    """M⁻¹ target, preconditioned by `gains`; and its relative error.

    That is the residual's fall times M's condition, for which the flattest direction stands.
    None after `most` steps, or if M is nearly singular.
    """
    residual, solution, direction = target.copy(), np.zeros(len(target)), np.zeros(len(target))
    before, first, flattest = np.inf, 0.0, 1.0
    for _ in range(min(most, MOST_STEPS)):
        scaled = gains * residual
        energy = kernels.dot(residual, scaled)
        first = first or energy
        if energy <= _GRADIENT_FALL**2 * first:
            return solution, _GRADIENT_FALL / flattest
        direction, before = scaled + energy / before * direction, energy
        image = times(direction)
        curvature = kernels.dot(direction, image)
        if_orthogonal = kernels.dot(direction, diagonal * direction)
        if not curvature > _FLATTEST * if_orthogonal:
            break
        flattest = min(flattest, curvature / if_orthogonal)
        solution += energy / curvature * direction
        residual -= energy / curvature * image
    return None


def row_gram_product(A: Centred) -> Outer:
    """With AAᵀ. Centring the columns is projecting the roots out of the vectors."""
    if not A.is_sparse:
        return lambda vector: (A.times(half := A.products(vector)), kernels.dot(half, half))
    outer, unit = outer_products(A.matrix), A.roots / np.sqrt(A.weight) * A.intercept

    def centred(vector: np.ndarray) -> tuple[np.ndarray, float]:
        product, squares = outer(vector - unit * kernels.dot(unit, vector))
        return product - unit * kernels.dot(unit, product), squares

    return centred


def outer_products(matrix: Matrix) -> Outer:
    """With Σ xxᵀ, over the lines x of a sparse matrix: its compressed columns, or rows."""
    # Lines are sorted by length, so that the branch that ends each loop is predicted.
    lengths = np.minimum(np.diff(matrix.indptr), 255).astype(np.uint8)
    order = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
    lines = matrix[order] if matrix.format == "csr" else matrix[:, order].T
    starts, at, values = compressed(lines)
    work = starts + 3 * np.arange(len(starts))  # a line costs about as much as three values
    pairs = min(_MOST_TASKS, work[-1] // (_PER_TASK + 10 * lines.shape[1])) // 2
    cuts = np.searchsorted(work, np.linspace(0, work[-1], max(2 * pairs, 1) + 1))
    spans = [starts[first : last + 1] for first, last in pairwise(cuts)]

    def of_span(vector: np.ndarray, span: np.ndarray) -> tuple[np.ndarray, float]:
        out = np.zeros(len(vector))
        return out, kernels.sparse_outer_product(span, at, values, vector, out)

    def outer(vector: np.ndarray) -> tuple[np.ndarray, float]:
        products, squares = zip(*in_order(partial(of_span, vector), spans), strict=True)
        return sum(products[1:], products[0]), sum(squares)

    return outer
