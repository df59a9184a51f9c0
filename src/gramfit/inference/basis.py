"""Rows in the model's orthonormal columns, z = x R⁻¹. Leverage and robust errors start here.

In that basis float64 is enough. The few columns whose own forming would cancel digits are
formed in double-double.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.rows import Rows
from gramfit.core.threads import in_order, row_ranges
from gramfit.linalg.blocks import block_arguments
from gramfit.linalg.cholesky import Cholesky, auxiliary_regressions, inverse_root
from gramfit.linalg.combinations import Combinations, product
from gramfit.linalg.linear_predictor import LinearPredictor, fitted, predictor_through

T = TypeVar("T")
Variances = Callable[[Rows], np.ndarray]

_CANCELLING = 1e3  # the size of a column's terms, over that of their sum
_WIDE = 64  # columns: narrower rows are always written out
_SPARSE_COST = 8  # a stored value of a sparse row takes as long as so many of a dense one
_CHUNK_CELLS = 1 << 18
_LEAST_ROWS = 1024
_FAR_APART = "The predictors differ in size by more than float64's range. Change their units."


class Basis(NamedTuple):
    """z = (([1, x, each of `exact`] - shifts) * scales) @ transform."""

    shifts: np.ndarray
    scales: np.ndarray
    exact: tuple[LinearPredictor, ...]
    transform: np.ndarray


def basis_of(cholesky: Cholesky, derived: Combinations | None = None) -> Basis:
    """`derived` gives the factor's columns, if they are only combinations of the rows' own."""
    inverse, _ = inverse_root(cholesky)
    moments, terms = cholesky.upper, inverse * cholesky.noise[:, None]
    if derived is not None:
        moments, multipliers = derived.of, derived.multipliers[:, :-1, :-1]
        terms = abs(multipliers[0] * derived.noise[:-1, None]) @ abs(inverse)
        inverse = multipliers[0] @ inverse
    shifts, scales = moments.shifts[: len(inverse)], moments.scales[: len(inverse)]
    hard = np.flatnonzero((terms**2).sum(axis=0) > _CANCELLING**2)
    if not len(hard):
        return Basis(shifts, scales, (), np.asfortranarray(inverse))
    columns = np.flatnonzero(cholesky.kept)[hard]
    high, low, _ = auxiliary_regressions(cholesky, columns)
    if derived is not None:
        high, low = product(multipliers, np.array([high, low]))
    with np.errstate(over="ignore", invalid="ignore"):
        exact = tuple(
            predictor_through(shifts, a * scales, b * scales)
            for a, b in zip(high.T, low.T, strict=True)
        )
    if not all(np.isfinite(each.coef).all() for each in exact):
        raise GramfitError(_FAR_APART)
    picks = np.zeros((len(hard), cholesky.rank))
    picks[np.arange(len(hard)), hard] = np.sqrt(cholesky.inverse_pivots[columns])
    inverse[:, hard] = 0.0
    shifts, scales = np.append(shifts, np.zeros(len(hard))), np.append(scales, np.ones(len(hard)))
    return Basis(shifts, scales, exact, np.asfortranarray(np.vstack([inverse, picks])))


def stays_sparse(rows: Rows) -> bool:
    """Whether these rows are best taken by `compressed`, and transformed only once summed."""
    if rows.sparse is None or rows.width <= _WIDE:
        return False
    stored = len(rows.dense) + len(rows.sparse.values) / max(rows.size, 1)
    return rows.width > _SPARSE_COST * stored


def in_chunks(task: Callable[[int, Rows], T], rows: Rows, sparse: bool) -> Iterator[T]:
    """task(first row, rows) on pieces that fit the cache; on one at least."""
    step = _CHUNK_CELLS if sparse else max(_LEAST_ROWS, _CHUNK_CELLS // (rows.width + 1))
    if rows.size <= step:
        return iter([task(0, rows)])
    starts = range(0, rows.size, step)
    return in_order(lambda start: task(start, rows.between(start, start + step)), starts)


def ranges(rows: Rows) -> list[tuple[int, int]]:
    """Longer pieces than `in_chunks` takes, for a task that holds no z for its dense rows."""
    if stays_sparse(rows):
        return [(at, at + _CHUNK_CELLS) for at in range(0, max(rows.size, 1), _CHUNK_CELLS)]
    width = rows.width + 1
    return row_ranges(rows.size, width * (width / 2 + 20), _LEAST_ROWS * width * width)


def kernel_arguments(basis: Basis, rows: Rows, *further: np.ndarray) -> Iterator[tuple[Any, ...]]:
    """The leading arguments of `kernels.transform_rows`, for each call that these rows take."""
    exact = [fitted(column, rows) for column in basis.exact]
    for arguments in block_arguments(rows, [*exact, *further]):
        yield *arguments, basis.shifts, basis.scales, basis.transform.T


def orthonormal(basis: Basis, rows: Rows, keep: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """z for each row, if it is to be kept; and zᵀz."""
    z, squares = np.empty((basis.transform.shape[1] * keep, rows.size)), np.empty((1, rows.size))
    for arguments in kernel_arguments(basis, rows):
        kernels.transform_rows(*arguments, z, squares)  # type: ignore[call-arg]
    return z.T, squares[0]


def compressed(basis: Basis, rows: Rows) -> Any:
    """A SciPy matrix that gives z when multiplied by `basis.transform`."""
    from scipy import sparse

    assert rows.sparse is not None and rows.dense_at is not None
    starts, columns, values = rows.sparse
    shape = rows.size, len(basis.transform)
    matrix = sparse.csr_array((values * basis.scales[columns + 1], columns + 1, starts), shape)
    shifted = np.setdiff1d(np.flatnonzero(basis.shifts), rows.dense_at + 1)
    at = np.concatenate([[0], rows.dense_at + 1, shifted]).astype(np.intp)
    dense = np.column_stack([np.ones(rows.size), *rows.dense, np.zeros((rows.size, len(shifted)))])
    dense = (dense - basis.shifts[at]) * basis.scales[at]
    dense = np.column_stack(
        [dense, *(fitted(linear_predictor, rows) for linear_predictor in basis.exact)]
    )
    at = np.append(at, np.arange(rows.width + 1, shape[1]))
    full_rows = dense.ravel(), np.tile(at, rows.size), len(at) * np.arange(rows.size + 1)
    return matrix + sparse.csr_array(full_rows, shape)


def sparse_form(basis: Basis, meat: np.ndarray | None = None) -> Callable[[Any], np.ndarray]:
    """The function from `compressed` rows to zᵀ meat z."""
    transform = basis.transform
    middle = (transform if meat is None else transform @ meat) @ transform.T

    def forms(matrix: Any) -> np.ndarray:
        out = np.empty(matrix.shape[0])
        starts, columns = (
            kernels.read_only(matrix.indptr, np.int64),
            kernels.read_only(matrix.indices, np.int32),
        )
        kernels.quadratic_forms(
            starts, columns, kernels.read_only(matrix.data, np.float64), middle, out
        )
        return out

    return forms


def variances(basis: Basis, sparse: bool, meat: np.ndarray | None = None) -> Variances:
    """The function from a chunk to each row's zᵀ meat z: its fit's variance, over sigma²."""
    forms = sparse_form(basis, meat) if sparse else None

    def of(rows: Rows) -> np.ndarray:
        if forms:
            return np.maximum(forms(compressed(basis, rows)), 0.0)
        z, squares = orthonormal(basis, rows, keep=meat is not None)
        return squares if meat is None else np.maximum(np.einsum("ij,ij->i", z @ meat, z), 0.0)

    return of
