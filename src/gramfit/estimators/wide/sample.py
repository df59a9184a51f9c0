"""The rows of a wide problem as one matrix, and products with it in double-double."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gramfit import kernels
from gramfit.core.blas import one_blas_thread
from gramfit.core.errors import GramfitError
from gramfit.core.faults import find_fault
from gramfit.core.rows import Part, Rows, Sparse
from gramfit.core.threads import in_order, row_ranges
from gramfit.design.base import Design
from gramfit.linalg.epsilons import epsilon_of, rounded_integer_column, rounded_integers_message
from gramfit.linalg.linear_predictor import LinearPredictor, fitted_in_parts
from gramfit.linalg.moments import moments_of

FEW_ROWS = 1000  # systems of so many unknowns are too small for BLAS threads to pay

Matrix = Any  # float64: a NumPy array in C order, or SciPy's compressed columns


class Sample(NamedTuple):
    """Rows of positive weight."""

    X: Matrix
    y: np.ndarray  # a column for each response
    weights: np.ndarray
    positions: np.ndarray  # of the rows in the data, which decide their folds
    epsilons: np.ndarray  # for each predictor, the spacing of its type if coarser than float64

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @property
    def wants_blas_threads(self) -> bool:
        return not self.is_sparse and len(self.y) > FEW_ROWS

    def threads(self) -> AbstractContextManager[None]:
        """Solve within this, so that the cores go either to our threads or to BLAS's."""
        return nullcontext() if self.wants_blas_threads else one_blas_thread()

    def take(self, at: np.ndarray) -> "Sample":
        return Sample(self.X[at], self.y[at], self.weights[at], self.positions[at], self.epsilons)

    def with_columns(self, at: np.ndarray) -> "Sample":
        X = self.X[:, at] if self.is_sparse else self.X.take(at, axis=1)  # which keeps C order
        return self._replace(X=X, epsilons=self.epsilons[at])

    def without_empty_columns(self) -> "Sample":
        """A sparse matrix of hashed features may be mostly those."""
        if not self.is_sparse or not self.X.nnz:
            return self
        return self.with_columns(np.flatnonzero(np.diff(self.X.indptr)))

    def written_out(self) -> "Sample":
        return self._replace(X=self.X.toarray(order="C")) if self.is_sparse else self

    def rows_of(self, columns: np.ndarray, response: int) -> Rows:
        """Some predictors and one response, as the exact solver takes them."""
        weights = None if (self.weights == 1).all() else self.weights
        some = self.X[:, columns]
        rows = _as_rows(some.tocsr() if self.is_sparse else some)
        return rows._replace(y=self.y[:, response], weights=weights)

    def residuals(self, response: int, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """y - Xb. Like b, it has high and low parts."""
        fit = np.zeros((2, len(self.y)))
        if self.is_sparse:
            kernels.add_sparse_columns(*compressed(self.X), slopes, fit)
        else:
            spans = row_ranges(len(self.y), 8 * self.X.shape[1])
            list(in_order(partial(kernels.long_row_products, self.X, slopes, fit), spans))
        return kernels.dd_add((self.y[:, response], 0.0), (-fit[0], -fit[1]))

    def column_products(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Xᵀv, in high and low parts."""
        coef = np.zeros((2, len(vector) + 2))
        coef[0, 1:-1] = vector
        return fitted_in_parts(LinearPredictor(np.zeros(len(vector) + 1), coef), _as_rows(self.X.T))


def sample_of(parts: Sequence[Part], design: Design) -> Sample:
    """It checks the predictors' values. One array of float64 in C order isn't copied."""
    pieces = [_checked(_piece(part), part, design) for part in parts if part.rows.size]
    whole = pieces[0]
    if len(pieces) > 1:
        matrices, y, weights, positions, epsilons = zip(*pieces, strict=True)
        is_sparse = any(piece.is_sparse for piece in pieces)
        X = sparse.vstack([*map(sparse.csc_array, matrices)], "csc") if is_sparse else None
        whole = Sample(
            np.concatenate(matrices) if X is None else X,
            np.concatenate(y),
            np.concatenate(weights),
            np.concatenate(positions),
            np.max(epsilons, axis=0),
        )
    return whole if whole.weights.all() else whole.take(np.flatnonzero(whole.weights))


def compressed(matrix: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sparse columns, in the types that the kernels take."""
    return (
        matrix.indptr.astype(np.int64, copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data,
    )


def _as_rows(matrix: Matrix) -> Rows:
    """From an array, or compressed rows."""
    size, width = matrix.shape
    if isinstance(matrix, np.ndarray):
        return Rows(size, width, (matrix,))
    stored = Sparse(matrix.indptr, matrix.indices, matrix.data)
    return Rows(size, width, (), sparse=stored, dense_at=np.empty(0, np.intp))


def _checked(piece: Sample, part: Part, design: Design) -> Sample:
    """The names are made only for a message, as there may be millions."""
    values = piece.X.data if piece.is_sparse else piece.X.ravel()
    if not np.isfinite(kernels.dot(values, values)) and (fault := find_fault(part, design.names)):
        raise fault
    for j in np.flatnonzero(piece.epsilons == kernels.ROUNDED_INTEGERS):
        moments = moments_of(piece.rows_of(np.array([j]), 0))
        moments.scaling[kernels.EPSILON, 1] = kernels.ROUNDED_INTEGERS
        if rounded_integer_column(moments.gram, moments.scaling):
            raise GramfitError(rounded_integers_message(design.names, int(j) + 1))
    return piece


@np.errstate(over="ignore")
def _piece(part: Part) -> Sample:
    rows = part.rows
    assert rows.y is not None
    blocks = [block.reshape(rows.size, -1) for block in rows.dense] or [np.empty((rows.size, 0))]
    X: Matrix = np.ascontiguousarray(blocks[0] if len(blocks) == 1 else np.hstack(blocks), float)
    epsilons = np.concatenate([np.full(block.shape[1], epsilon_of(block)) for block in blocks])
    if rows.sparse is not None and rows.dense_at is not None:
        starts, columns, values = rows.sparse
        block, of_dense, shape = X, epsilons, (rows.size, rows.width)
        X = sparse.csr_array((values.astype(float, copy=False), columns, starts), shape)
        if block.any():
            dense = sparse.csr_array(block)
            X = X + sparse.csr_array(
                (dense.data, rows.dense_at[dense.indices], dense.indptr), shape
            )
        X, epsilons = X.tocsc(), np.full(rows.width, epsilon_of(values))
        epsilons[rows.dense_at] = of_dense
    return Sample(
        X,
        np.asarray(rows.y, float).reshape(rows.size, -1),
        np.ones(rows.size) if rows.weights is None else np.array(rows.weights, float),
        part.start + (np.arange(rows.size) if part.kept is None else part.kept.astype(np.int64)),
        epsilons,
    )
