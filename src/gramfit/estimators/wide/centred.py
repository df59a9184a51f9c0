"""The matrix that the solvers work on: A = √W (X - 1 meansᵀ) / sizes, in float64.

With β = sizes · b, every objective is ‖√W (y - ȳ) - Aβ‖² / 2 + l1 Σ |β| + l2 Σ β² / 2.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.estimators.wide.sample import Matrix, Sample, compressed

_RANGE = 1e100  # for sums of squares, so that their products stay within float64's
_PRINTED = 1e-14  # the rounding of a value that was computed, or written with 15 digits
_UNDERFLOW = 1e-280
_OFF_CENTRE = 10.0  # a mean of so many standard deviations would cost digits


class OutOfRange(GramfitError):
    """The solvers for wide data don't rescale it, as the moments do."""

    def __str__(self) -> str:
        return (
            "With so many columns, the predictors and the response, times the roots of any "
            "weights, must be from about 1e-50 to 1e50 in size. Change their units."
        )


class Centred(NamedTuple):
    """A = matrix - roots offsetsᵀ, which leaves a sparse matrix sparse. Constant columns are 0."""

    matrix: Matrix
    offsets: np.ndarray  # zero for an array
    roots: np.ndarray  # of the weights
    intercept: bool
    means: np.ndarray  # zero without an intercept
    scales: np.ndarray  # 1 / sizes; zero for a constant column
    squares: np.ndarray  # each column's sum of them

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @property
    def weight(self) -> float:
        return float(np.square(self.roots).sum())

    @property
    def stored(self) -> int:
        return int(self.matrix.size)

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean of a value for each row; zero without an intercept."""
        return float((self.roots**2 * values).sum() / self.weight) if self.intercept else 0.0

    def target(self, y: np.ndarray) -> np.ndarray:
        """√W (y - ȳ)."""
        y = y - self.mean(y)
        target: np.ndarray = self.roots * (y - self.mean(y))
        return target

    def times(self, coef: np.ndarray) -> np.ndarray:
        """Aβ."""
        product: np.ndarray = self.matrix @ coef - self.roots * (self.offsets * coef).sum()
        return product

    def products(self, residuals: np.ndarray) -> np.ndarray:
        """Aᵀr."""
        products: np.ndarray = self.matrix.T @ residuals
        return products - self.offsets * (self.roots * residuals).sum()

    def gram(self) -> np.ndarray:
        """AᵀA, for a few columns."""
        gram: np.ndarray = self.matrix.T @ self.matrix
        if self.is_sparse:
            return np.asarray(gram - self.weight * np.outer(self.offsets, self.offsets))
        return gram

    def take(self, at: np.ndarray) -> "Centred":
        """Some columns. Those of an array are made contiguous."""
        matrix = self.matrix[:, at] if self.is_sparse else np.asfortranarray(self.matrix[:, at])
        offsets, means, scales = self.offsets[at], self.means[at], self.scales[at]
        return Centred(matrix, offsets, self.roots, self.intercept, means, scales, self.squares[at])


def norm(vector: np.ndarray) -> float:
    """Without BLAS, whose idle threads would spin against ours."""
    return math.sqrt(np.einsum("i,i", vector, vector))


@np.errstate(over="ignore", invalid="ignore")
def centred(sample: Sample, intercept: bool, standardize: bool) -> Centred:
    """Raises OutOfRange."""
    weights, weight = sample.weights, float(sample.weights.sum())
    matrix, means, offsets, squares = (_sparse if sample.is_sparse else _dense)(sample, intercept)
    varies = _varies(sample, means, np.sqrt(squares / weight))
    scales = varies.astype(float)
    if standardize:
        faint = np.flatnonzero(squares < _UNDERFLOW)
        if not np.isfinite(squares).all() or abs(matrix[:, faint]).sum():
            raise OutOfRange
        scales[varies] = np.sqrt(weight / squares[varies])
    roots, is_weighted = np.sqrt(weights), (weights != 1).any()
    if sample.is_sparse:
        values = np.repeat(scales, np.diff(matrix.indptr))
        values *= matrix.data * roots[matrix.indices] if is_weighted else matrix.data
        matrix = sparse.csc_array((values, matrix.indices, matrix.indptr), matrix.shape)
    else:
        if (scales != 1).any():
            matrix *= scales
        if is_weighted:
            matrix *= roots[:, None]
    A = Centred(matrix, offsets * scales, roots, intercept, means, scales, squares * scales**2)
    if not 1 / _RANGE < A.squares.max() < _RANGE and (varies.any() or _has_faint(sample)):
        raise OutOfRange
    for target in map(A.target, sample.y.T):
        if target.any() and not 1 / _RANGE < np.square(target).sum() < _RANGE:
            raise OutOfRange
    return A


def _has_faint(sample: Sample) -> bool:
    """Whether columns only seem constant, as their squares are out of range."""
    peak = abs(sample.X).max()
    return bool(peak and not 1 / _RANGE < peak * peak < _RANGE)


def _dense(sample: Sample, intercept: bool) -> tuple[Matrix, np.ndarray, np.ndarray, np.ndarray]:
    """A centred copy, the means, no offsets, and the sums of squares."""
    weights, zeros = sample.weights, np.zeros(sample.X.shape[1])
    shares = weights / weights.sum()
    means = shares @ sample.X if intercept else zeros
    matrix = sample.X - means
    squares = _squares(matrix, weights)
    far = _off_centre(means, squares, weights)
    if len(far):  # the rounding of such a mean shows in what is left
        matrix[:, far] = some = (first := matrix[:, far]) - first[0]
        matrix[:, far] = some = some - shares @ some
        squares[far] = _squares(some, weights)
    return matrix, means, zeros, squares


def _squares(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if (weights == 1).all():
        return np.asarray(np.einsum("ij,ij->j", matrix, matrix))
    return np.asarray(np.einsum("i,ij,ij->j", weights, matrix, matrix))


def _sparse(sample: Sample, intercept: bool) -> tuple[Matrix, np.ndarray, np.ndarray, np.ndarray]:
    """As `_dense`, but only columns far from zero are shifted. Few of their values are zeros."""
    weights, matrix = sample.weights, sample.X

    def spreads(matrix: Matrix) -> np.ndarray:
        out = np.empty((2, matrix.shape[1]))
        kernels.sparse_spreads(*compressed(matrix), weights, float(weights.sum()), intercept, out)
        return out

    means, squares = offsets, _ = spreads(matrix)
    far = _off_centre(means, squares, weights)
    if len(far):
        shifts = matrix[:, far][[weights.argmax()]].toarray()[0]
        row = sparse.csr_array((shifts, far, [0, len(far)]), (1, len(means)))
        matrix = (matrix - sparse.csc_array(np.ones((len(weights), 1))) @ row).tocsc()
        offsets, squares = spreads(matrix)
    return matrix, means, offsets, squares


def _off_centre(means: np.ndarray, squares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.flatnonzero(abs(means) * math.sqrt(weights.sum()) > _OFF_CENTRE * np.sqrt(squares))


def _varies(sample: Sample, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Whether each column differs by more than its rounding. Whole numbers have none."""
    rounding = np.maximum(_PRINTED, 4 * sample.epsilons) * abs(means)
    varies: np.ndarray = spreads > rounding
    doubtful = np.flatnonzero(~varies & (spreads > 0))
    if len(doubtful):
        values = sample._replace(X=sample.X[:, doubtful]).written_out().X
        largest = 2 / np.maximum(sample.epsilons[doubtful], 2.0**-52)
        varies[doubtful] = ((values % 1 == 0) & (abs(values) <= largest)).all(axis=0)
    return varies
