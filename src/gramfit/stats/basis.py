"""Rows in the model's orthonormal columns, z = x R⁻¹. Leverage and robust errors start here.

In that basis float64 is enough. The few columns whose own forming would cancel digits are
formed in double-double.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gramfit.kernels.compressed import quadratic_forms
from gramfit.kernels.layout import read_only
from gramfit.kernels.threads import in_order
from gramfit.rows import Rows
from gramfit.solvers.factor import Factor, inverse_root, relations
from gramfit.solvers.line import Line, fitted, line_through

T = TypeVar("T")

_CANCELLING = 1e3  # the size of a column's terms, over that of their sum
_WIDE = 64  # sparse rows wider than this stay sparse
_CHUNK_CELLS = 1 << 17


class Basis(NamedTuple):
    """z = [(x - shifts) * scales, then each of `exact`] @ transform."""

    shifts: np.ndarray
    scales: np.ndarray
    exact: tuple[Line, ...]
    transform: np.ndarray


def basis_of(factor: Factor) -> Basis:
    inverse, _ = inverse_root(factor)
    shifts, scales = factor.upper.shifts[: len(inverse)], factor.upper.scales[: len(inverse)]
    hard = np.flatnonzero(np.linalg.norm(inverse * factor.noise[:, None], axis=0) > _CANCELLING)
    columns = np.flatnonzero(factor.kept)[hard]
    high, low, _ = relations(factor, columns)
    exact = tuple(
        line_through(shifts, a * scales, b * scales) for a, b in zip(high.T, low.T, strict=True)
    )
    picks = np.zeros((len(hard), factor.rank))
    picks[np.arange(len(hard)), hard] = np.sqrt(factor.inverse_pivots[columns])
    inverse[:, hard] = 0.0
    return Basis(shifts, scales, exact, np.vstack([inverse, picks]))


def stays_sparse(rows: Rows) -> bool:
    """Whether these rows are best taken by `compressed`, and transformed only once summed."""
    return rows.sparse is not None and rows.width > _WIDE


def in_chunks(task: Callable[[int, Rows], T], rows: Rows, sparse: bool) -> Iterator[T]:
    """task(first row, rows) on pieces that fit the cache; on one at least."""
    step = _CHUNK_CELLS if sparse else max(256, _CHUNK_CELLS // (rows.width + 1))
    starts = range(0, max(rows.size, 1), step)
    return in_order(lambda start: task(start, rows.between(start, start + step)), starts)


def orthonormal(basis: Basis, rows: Rows) -> np.ndarray:
    """z for each row."""
    count = rows.width + 1
    by_column = not any(array.ndim == 2 and array.flags.c_contiguous for array in rows.dense)
    matrix = np.zeros((rows.size, len(basis.transform)), order="F" if by_column else "C")
    if rows.sparse is not None:
        starts, columns, values = rows.sparse
        stored = values != 0
        in_row = np.repeat(np.arange(rows.size), np.diff(starts))
        matrix[in_row[stored], columns[stored] + 1] = values[stored]
    at = 1
    for array in rows.dense:
        table = array[:, None] if array.ndim == 1 else array
        stop = at + table.shape[1]
        places = slice(at, stop) if rows.dense_at is None else 1 + rows.dense_at[at - 1 : stop - 1]
        matrix[:, places], at = table, stop
    matrix[:, 0] = 1.0
    if basis.shifts.any():
        matrix[:, :count] -= basis.shifts
    if (basis.scales != 1).any():
        matrix[:, :count] *= basis.scales
    for j, line in enumerate(basis.exact):
        matrix[:, count + j] = fitted(line, rows)
    return matrix @ basis.transform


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
    dense = np.column_stack([dense, *(fitted(line, rows) for line in basis.exact)])
    at = np.append(at, np.arange(rows.width + 1, shape[1]))
    full_rows = dense.ravel(), np.tile(at, rows.size), len(at) * np.arange(rows.size + 1)
    return matrix + sparse.csr_array(full_rows, shape)


def sparse_form(basis: Basis, meat: np.ndarray | None = None) -> Callable[[Any], np.ndarray]:
    """The function from `compressed` rows to zᵀ meat z."""
    transform = basis.transform
    middle = (transform if meat is None else transform @ meat) @ transform.T

    def forms(matrix: Any) -> np.ndarray:
        out = np.empty(matrix.shape[0])
        starts, columns = read_only(matrix.indptr, np.int64), read_only(matrix.indices, np.int32)
        quadratic_forms(starts, columns, read_only(matrix.data, np.float64), middle, out)
        return out

    return forms


def variances(basis: Basis, rows: Rows, meat: np.ndarray | None = None) -> np.ndarray:
    """zᵀ meat z for each row: the variance of its fitted value, over sigma²."""
    forms = sparse_form(basis, meat) if stays_sparse(rows) else None

    def task(_: int, chunk: Rows) -> np.ndarray:
        if forms:
            return forms(compressed(basis, chunk))
        z = orthonormal(basis, chunk)
        return np.einsum("ij,ij->i", z if meat is None else z @ meat, z)

    return np.maximum(np.concatenate(list(in_chunks(task, rows, forms is not None))), 0.0)
