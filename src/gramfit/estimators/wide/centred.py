"""The matrix that the solvers work on: A = √W (X - 1 meansᵀ) / sizes, in float64.

With β = sizes · b, every objective is ‖√W (y - ȳ) - Aβ‖² / 2 + l1 Σ |β| + l2 Σ β² / 2.
"""

import math
import operator
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.threads import in_order, row_ranges
from gramfit.estimators.penalised.objective import PenaltyForm
from gramfit.estimators.wide.sample import FEW_ROWS, Matrix, Sample, compressed

MOST_WRITTEN_OUT = 1 << 26  # cells of a sparse matrix, where a dense copy gives more digits

_RANGE = 1e100  # for sums of squares, so that their products stay within float64's
_PRINTED = 1e-14  # the rounding of a value that was computed, or written with 15 digits
_UNDERFLOW = 1e-280
_LARGEST = 1e305  # a penalty that leaves nothing of any slope, and is finite
_OFF_CENTRE = 3.0  # a mean of so many standard deviations would cost digits


class OutOfRange(GramfitError):
    """The solvers for wide data don't rescale it, as the moments do."""

    def __str__(self) -> str:
        return (
            "With so many columns, the predictors and the response, times the roots of any "
            "weights, must be from about 1e-50 to 1e50 in size. Change their units."
        )


class Strength(NamedTuple):
    """The penalty l1 Σ |β| + l2 Σ β² / 2."""

    l1: float
    l2: float
    positive: bool


def strength_of(form: PenaltyForm, alpha: float, weight: float) -> Strength:
    alpha *= weight if form.per_row else 1.0
    l1, l2 = (alpha * share if share else 0.0 for share in (form.l1_ratio, 1 - form.l1_ratio))
    return Strength(min(l1, _LARGEST), min(l2, _LARGEST), form.positive)


class Centred(NamedTuple):
    """A = matrix - roots offsetsᵀ, which spares a copy, and keeps zeros. Constant columns are 0."""

    matrix: Matrix
    offsets: np.ndarray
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
        return kernels.dot(self.roots, self.roots)

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean of a value for each row; zero without an intercept."""
        return float((self.roots**2 * values).sum()) / self.weight if self.intercept else 0.0

    def target(self, y: np.ndarray) -> np.ndarray:
        """√W (y - ȳ)."""
        y = y - self.mean(y)
        target: np.ndarray = self.roots * (y - self.mean(y))
        return target

    def times(self, coef: np.ndarray) -> np.ndarray:
        """Aβ."""
        product: np.ndarray = self.matrix @ coef - self.roots * kernels.dot(self.offsets, coef)
        return product

    def products(self, residuals: np.ndarray) -> np.ndarray:
        """Aᵀr."""
        if self.is_sparse:  # SciPy takes longer to transpose a small matrix than to multiply it
            products = np.empty(len(self.scales))
            kernels.sparse_products(*compressed(self.matrix), residuals, products)
        else:
            products = residuals @ self.matrix
        products -= self.offsets * kernels.dot(self.roots, residuals)
        return products

    def gram(self) -> np.ndarray:
        """AᵀA, for a few columns."""
        matrix = self.matrix
        if self.is_sparse and len(self.roots) <= FEW_ROWS:
            matrix = matrix.toarray()
        gram = _as_array(matrix.T @ matrix)
        if self.offsets.any():
            gram -= np.outer(self.weight * self.offsets, self.offsets)
        return gram

    def row_gram(self) -> np.ndarray:
        """AAᵀ, for a few rows. Centring the columns projects the roots out of both its sides."""
        size, width = self.matrix.shape
        blocks = [self.matrix]
        if not self.is_sparse and size <= FEW_ROWS:
            blocks = [self.matrix[:, slice(*span)] for span in row_ranges(width, size**2 / 64)]
        gram = reduce(operator.iadd, in_order(lambda block: _as_array(block @ block.T), blocks))
        if self.intercept:
            unit = self.roots / math.sqrt(self.weight)
            along = gram @ unit
            along -= unit * (unit @ along) / 2
            gram -= np.array([unit, along]).T @ np.array([along, unit])
        return gram

    def written_out(self) -> "Centred":
        """A dense copy with no offsets, and with contiguous columns."""
        matrix = np.outer(self.offsets, self.roots).T
        np.subtract(_as_array(self.matrix), matrix, out=matrix)
        return self._replace(matrix=matrix, offsets=0 * self.offsets)

    def columns(self) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """The spans, rows and values that `kernels.descend_on_rows` takes, after `take`."""
        if self.is_sparse:
            starts, rows, values = compressed(self.matrix)
        else:
            values, rows = self.matrix.ravel("F"), None
            starts = np.arange(0, len(values) + 1, len(self.roots))
        return np.array([starts[:-1], starts[1:]]), rows, values

    def take(self, at: np.ndarray) -> "Centred":
        """Some columns. Those of an array are made contiguous."""
        matrix = self.matrix[:, at] if self.is_sparse else self.matrix.T[at].T
        offsets, means, scales = self.offsets[at], self.means[at], self.scales[at]
        return Centred(matrix, offsets, self.roots, self.intercept, means, scales, self.squares[at])


def _as_array(matrix: Matrix) -> np.ndarray:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(order="C"))


def norm(vector: np.ndarray) -> float:
    return math.sqrt(kernels.dot(vector, vector))


@np.errstate(over="ignore", invalid="ignore")
def centred(sample: Sample, intercept: bool, standardize: bool) -> Centred:
    """Raises OutOfRange."""
    weights, weight = sample.weights, float(sample.weights.sum())
    matrix, (means, squares) = sample.X, _spreads(sample.X, weights, intercept)
    offsets, far = means, np.flatnonzero(abs(means) > _OFF_CENTRE * np.sqrt(squares / weight))
    if len(far):
        matrix = _shifted(matrix, far, weights) if sample.is_sparse else matrix - means
        offsets, squares = _spreads(matrix, weights, intercept)
    varies = _varies(sample, means, np.sqrt(squares / weight))
    scales = varies.astype(float)
    if standardize:
        faint = np.flatnonzero(squares < _UNDERFLOW)
        if not np.isfinite(squares).all() or abs(matrix[:, faint]).sum():
            raise OutOfRange
        scales[varies] = np.sqrt(weight / squares[varies])
    roots = np.sqrt(weights)
    if (scales[squares != 0] != 1).any() or (weights != 1).any():
        matrix = _scaled(matrix, roots, scales, in_place=matrix is not sample.X)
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


def _spreads(matrix: Matrix, weights: np.ndarray, intercept: bool) -> np.ndarray:
    """Each column's mean, and its sum of squares about that."""
    out = np.empty((2, matrix.shape[1]))
    if isinstance(matrix, np.ndarray):
        kernels.dense_spreads(matrix, weights, float(weights.sum()), intercept, out)
    else:
        kernels.sparse_spreads(*compressed(matrix), weights, float(weights.sum()), intercept, out)
    return out


def _shifted(matrix: Matrix, far: np.ndarray, weights: np.ndarray) -> Matrix:
    """Subtract one row's values from the sparse columns `far` from zero, which have few zeros."""
    shifts = matrix[:, far][[weights.argmax()]].toarray()[0]
    row = sparse.csr_array((shifts, far, [0, len(far)]), (1, matrix.shape[1]))
    return (matrix - sparse.csc_array(np.ones((len(weights), 1))) @ row).tocsc()


def _scaled(matrix: Matrix, roots: np.ndarray, scales: np.ndarray, in_place: bool) -> Matrix:
    is_weighted = (roots != 1).any()
    if isinstance(matrix, np.ndarray):
        matrix = np.multiply(matrix, scales, out=matrix if in_place else None)
        return np.multiply(matrix, roots[:, None], out=matrix) if is_weighted else matrix
    values = np.repeat(scales, np.diff(matrix.indptr))
    values *= matrix.data * roots[matrix.indices] if is_weighted else matrix.data
    return sparse.csc_array((values, matrix.indices, matrix.indptr), matrix.shape)


def _varies(sample: Sample, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Whether each column differs by more than its rounding. Whole numbers have none."""
    rounding = np.maximum(_PRINTED, 4 * sample.epsilons) * abs(means)
    varies: np.ndarray = spreads > rounding
    doubtful = np.flatnonzero(~varies & (spreads > 0))
    if len(doubtful):
        values = sample.with_columns(doubtful).written_out().X
        largest = 2 / np.maximum(sample.epsilons[doubtful], 2.0**-52)
        varies[doubtful] = ((values % 1 == 0) & (abs(values) <= largest)).all(axis=0)
    return varies
