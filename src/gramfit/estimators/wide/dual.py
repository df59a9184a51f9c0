"""Ridge and the minimum-norm fit in their dual form: β = Aᵀa, where (AAᵀ + l2) a = y.

That system has an unknown for each row. It is solved in float64, by a factorisation for an array
and by iteration for a sparse matrix. Then it is solved again for what the exact residuals leave,
until the slopes stop changing.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from gramfit import kernels
from gramfit.estimators.wide.centred import MOST_WRITTEN_OUT, Centred, norm
from gramfit.estimators.wide.krylov import Outer, conjugate_residuals, row_gram_product
from gramfit.estimators.wide.sample import Sample
from gramfit.estimators.wide.slopes import SETTLED, Slopes, centred_residuals, exact_products

# From y and a tolerance, which only iteration needs, to a and whether it got there.
Solver = Callable[[np.ndarray, float], tuple[np.ndarray, bool]]

_SAFE_FOR_CHOLESKY = 1e-11  # l2 over the trace of AAᵀ
_SAFE_TO_SQUARE = 1e-4  # the least eigenvalue of AAᵀ over the largest
# For each round. The first goes far, so that the second is small enough to apply in float64.
_TOLERANCES = (1e-13, 1e-3, *[1e-8] * 10)
_PATH_TOLERANCE = 1e-9
_OPTIMAL = 3e-15  # a column's product with the dual residuals, over its norm and the response's
_PATH_OPTIMAL = 1e-7  # the same, for held-out errors
_STALLED = 1e-10  # that product and the relative step, where rounding keeps them from falling
_ROUNDING = 1e-15
_SMALL = 1e-10  # of the slopes: a correction that float64 can apply
_ALPHAS_AT_ONCE = 20


class Spectrum(NamedTuple):
    """A's left singular vectors and its singular values, which are zero below their rounding."""

    vectors: np.ndarray
    values: np.ndarray

    def solve(self, l2: float, target: np.ndarray) -> np.ndarray:
        kept = self.values > 0
        gains = np.divide(1.0, self.values**2 + l2, out=np.zeros(len(kept)), where=kept)
        return np.asarray(self.vectors @ (gains * (target @ self.vectors)))


def spectrum(A: Centred, epsilon: float = 0.0, l2: float = 0.0) -> Spectrum:
    """For few rows, and penalties from l2 up. `epsilon` is that of the data's type, if coarse."""
    size, width = A.matrix.shape
    if size <= width:
        squares, vectors = (each[..., ::-1] for each in np.linalg.eigh(A.row_gram()))
        rank = size - A.intercept
        is_safe = rank and squares[rank - 1] + l2 > _SAFE_TO_SQUARE * squares[0]
        if is_safe or (A.is_sparse and size * width > MOST_WRITTEN_OUT):
            squares[rank:] = 0.0
            return Spectrum(np.ascontiguousarray(vectors), np.sqrt(np.maximum(squares, 0.0)))
    # Aᵀ = QR, so Rᵀ has A's singular values, with no digits lost to squaring.
    matrix = A.written_out().matrix
    small = np.transpose(np.linalg.qr(matrix.T, mode="r")) if size < width else matrix
    vectors, values, _ = np.linalg.svd(small, full_matrices=False)
    # Rounding to a coarse type is a matrix of independent errors, whose norm is about this.
    entries = math.sqrt((A.squares.sum() + A.weight * np.square(A.means * A.scales).sum()) / size)
    rounding = max(_ROUNDING * math.sqrt(max(size, width)) * values[0], epsilon * entries)
    values[values <= rounding] = 0.0
    values[size - A.intercept :] = 0.0
    return Spectrum(vectors, values)


def path_spectrum(A: Centred, l2: float) -> Spectrum:
    """For held-out errors, which need five digits fewer than a fit."""
    return spectrum(A, l2=1e5 * l2)


def solver_for(A: Centred, l2: float, epsilon: float) -> tuple[Solver, Spectrum | None]:
    """With the spectrum, if it was needed."""
    size, width = A.matrix.shape
    if A.is_sparse or size > 2 * width:
        return partial(_iterate, A, row_gram_product(A), l2), None
    if l2 > _SAFE_FOR_CHOLESKY * A.squares.sum():
        system = A.row_gram()
        system[np.diag_indices(size)] += l2
        substitute = partial(cho_solve, (np.linalg.cholesky(system).T, False), check_finite=False)
        return lambda target, _: (substitute(target), True), None
    found = spectrum(A, 0.0 if l2 else epsilon)
    return lambda target, _: (found.solve(l2, target), True), found


def _iterate(
    A: Centred, outer: Outer, l2: float, target: np.ndarray, tolerance: float
) -> tuple[np.ndarray, bool]:
    duals, converged = conjugate_residuals(A, outer, target, np.array([l2]), tolerance)
    return duals[0], converged


def refined(sample: Sample, A: Centred, response: int, l2: float, solve: Solver) -> Slopes:
    """Iterative refinement. The slopes stay a combination of the rows, so their norm is least."""
    left = A.target(sample.y[:, response])
    target_norm, matrix_norm = norm(left), math.sqrt(A.squares.sum())
    coef, dual = np.zeros((2, len(A.scales))), np.zeros(len(left))
    residuals = sample.y[:, response], np.zeros(len(left))
    coef_norm, last_size = 0.0, math.inf  # ‖β‖ after the first round; the last relative change
    is_still, at_worst = False, _STALLED if l2 else max(_STALLED, 4 * sample.epsilons.min())
    for rounds, tolerance in enumerate(_TOLERANCES, 1):
        step, converged = solve(left, tolerance)
        dual += step
        # Aᵀ step is right to 1e-16 ‖A‖ ‖step‖ in float64, which is enough for a small correction.
        is_small = matrix_norm * norm(step) < _SMALL * coef_norm
        products = A.products(step) if is_small else exact_products(sample, A, A.roots * step)
        change, coef_norm = products * A.scales, coef_norm or norm(products)
        coef = np.array(kernels.dd_add((coef[0], coef[1]), (change, 0.0)))
        if is_small:
            residuals = kernels.dd_add(residuals, (-(sample.X @ change), 0.0))
        else:
            residuals = sample.residuals(response, coef)
        left = centred_residuals(A, (residuals[0], residuals[1] - l2 * dual / A.roots))
        size = norm(change) / (norm(coef[0]) or 1.0)
        was_still = is_still
        is_still = size <= SETTLED or last_size / 2 < size < _STALLED
        # Each round leaves about the same share, so the second may show that a third is needless.
        is_enough = rounds == 2 and size * max(size, tolerance) <= SETTLED
        # One small step proves little: an iteration may have mended only the largest columns.
        allowed = at_worst if is_still and was_still else _OPTIMAL
        if (is_still or is_enough) and _is_orthogonal(A, left, allowed * target_norm):
            return Slopes(coef, residuals, True, rounds)
        if not converged:
            break
        last_size = size
    return Slopes(coef, residuals, False, rounds)


def _is_orthogonal(A: Centred, left: np.ndarray, allowed: float) -> bool:
    """The optimality condition, for each column over its norm."""
    return norm(left) <= allowed or bool(
        (abs(A.products(left)) <= allowed * np.sqrt(A.squares)).all()
    )


def ridge_path(A: Centred, target: np.ndarray, l2: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """β at each penalty, in float64; and whether it is optimal. A huge column can spoil that."""
    allowed = _PATH_OPTIMAL * norm(target)
    if A.is_sparse or len(target) > 2 * len(A.scales):
        duals, _ = conjugate_residuals(A, row_gram_product(A), target, l2, _PATH_TOLERANCE)
        for each, dual in zip(l2, duals, strict=True):
            coef = A.products(dual)
            yield coef, _is_orthogonal(A, target - A.times(coef) - each * dual, allowed)
        return
    found = path_spectrum(A, l2.min())
    for start in range(0, len(l2), _ALPHAS_AT_ONCE):
        some = l2[start : start + _ALPHAS_AT_ONCE]
        duals = np.array([found.solve(each, target) for each in some])
        coefs = duals @ A.matrix - np.outer(duals @ A.roots, A.offsets)
        fits = coefs @ A.matrix.T - np.outer(coefs @ A.offsets, A.roots)
        for coef, left in zip(coefs, target - fits - some[:, None] * duals, strict=True):
            yield coef, _is_orthogonal(A, left, allowed)
