"""Whether neighbouring rows' errors are correlated: Durbin-Watson's p-value and Breusch-Godfrey.

Both come from products of the rows u = √w [z, e] with the rows before them, where z is a row in
the orthonormal columns and e its residual. A row with a frequency weight is that many neighbours.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from gramfit.core.rows import Rows
from gramfit.inference.basis import Basis, compressed, in_chunks, orthonormal, stays_sparse
from gramfit.inference.distributions import negative_probability

_EXACT_BELOW = 100  # rows, as in lmtest
_NO_VARIANCE = 1e-12


class Neighbours(NamedTuple):
    rows: int  # with their copies
    lagged: np.ndarray  # Σ u[t] u[t-1]ᵀ
    twice_lagged: float  # Σ z[t] · z[t-2]
    head: np.ndarray  # the first rows, as many as the exact test takes
    tail: np.ndarray  # the last two


def neighbours(basis: Basis, frequency: bool, rows: Rows) -> Neighbours:
    """For rows that have their residuals as the response."""
    sparse = stays_sparse(rows)
    chunks = in_chunks(lambda _, some: _of_chunk(basis, frequency, sparse, some), rows, sparse)
    return reduce(merge_neighbours, chunks)


def _of_chunk(basis: Basis, frequency: bool, sparse: bool, rows: Rows) -> Neighbours:
    assert rows.y is not None
    if sparse:  # the rows are transformed only once they are summed
        from scipy.linalg import block_diag
        from scipy.sparse import hstack

        u = hstack([compressed(basis, rows), rows.y[:, None]], format="csr")
        transform = block_diag(basis.transform, 1.0)
    else:
        u = np.vstack([orthonormal(basis, rows)[0].T, rows.y]).T
        transform = np.eye(u.shape[1])
    copies, repeats = np.ones(rows.size, np.int64), u[:0].T @ u[:0]
    order: np.ndarray = np.arange(rows.size)
    run = u
    if rows.weights is not None:
        copies = np.ceil(np.minimum(rows.weights, 2.0**40) if frequency else rows.weights > 0)
        copies = copies.astype(np.int64)
        if not frequency:
            u = u * np.sqrt(rows.weights, dtype=float)[:, None]
            u = u.tocsr() if sparse else u
        # A row's third and later copies only meet copies of itself.
        order, many = order.repeat(np.minimum(copies, 2)), np.flatnonzero(copies > 2)
        run, repeats = u[order], u[many].T @ (u[many] * (copies[many, None] - 2.0))
    lagged = run[1:].T @ run[:-1] + repeats
    if sparse:
        twice = run[2:].T @ run[:-2] + repeats
        lagged, twice = (transform.T @ (matrix @ transform) for matrix in (lagged, twice))
        twice_lagged = twice.diagonal()[:-1].sum()
    else:  # only the diagonal is needed
        twice_lagged = np.einsum("ij,ij->", run[2:, :-1], run[:-2, :-1]) + np.trace(
            repeats[:-1, :-1]
        )
    first = np.flatnonzero(copies)[:_EXACT_BELOW]
    first = first.repeat(np.minimum(copies[first], _EXACT_BELOW))[:_EXACT_BELOW]
    head, tail = (u[at] @ transform for at in (first, order[-2:]))
    return Neighbours(int(copies.sum()), lagged, twice_lagged, head, tail)


def merge_neighbours(a: Neighbours, b: Neighbours) -> Neighbours:
    if not a.rows or not b.rows:
        return a if a.rows else b
    seam = np.vstack([a.tail, b.head[:2]])[:, :-1]
    return Neighbours(
        a.rows + b.rows,
        a.lagged + b.lagged + np.outer(b.head[0], a.tail[-1]),
        a.twice_lagged + b.twice_lagged + (seam[2:] * seam[:-2]).sum(),
        np.vstack([a.head, b.head])[:_EXACT_BELOW],
        np.vstack([a.tail, b.tail])[-2:],
    )


def durbin_watson_p_value(statistic: float, sums: Neighbours) -> float:
    """The chance of a statistic this small, if the errors are independent and normal.

    The statistic is eᵀAe / eᵀe, where A takes second differences. With few rows its distribution
    comes from A's eigenvalues on the residuals' space. With more it is taken as normal, with the
    exact mean and variance (Durbin and Watson's P and Q).
    """
    n, k = sums.rows, len(sums.lagged) - 1
    if n - k < 2:
        return math.nan
    if n < _EXACT_BELOW:
        steps = np.diff(np.linalg.qr(sums.head[:, :-1], mode="complete")[0][:, k:], axis=0)
        return negative_probability(np.linalg.eigvalsh(steps.T @ steps) - statistic)
    ends, inner = (np.array([sums.head[j, :-1], sums.tail[-1 - j, :-1]]) for j in (0, 1))
    lagged = sums.lagged[:-1, :-1]
    zaz = 2 * np.eye(k) - ends.T @ ends - lagged - lagged.T
    trace_zaaz = 6 * k - 8 * lagged.trace() + 2 * sums.twice_lagged
    trace_zaaz += (ends * (2 * inner - 4 * ends)).sum()
    p = 2 * (n - 1) - zaz.trace()
    q = 2 * (3 * n - 4) - 2 * trace_zaaz + (zaz * zaz).sum()
    mean = p / (n - k)
    variance = 2 * (q - p * mean) / ((n - k) * (n - k + 2))
    return math.erfc((mean - statistic) / np.sqrt(2 * variance)) / 2


def breusch_godfrey(sums: Neighbours, squares: float) -> float:
    """n R² of the residuals on the columns and the residual before, which starts at zero."""
    explained = sums.lagged[:-1, -1]
    left = squares - sums.tail[-1, -1] ** 2 - explained @ explained
    if sums.rows - len(explained) < 2 or left <= _NO_VARIANCE * squares:
        return math.nan
    return float(sums.rows * sums.lagged[-1, -1] ** 2 / (left * squares))
