"""Whether neighbouring rows' errors are correlated: Durbin-Watson's p-value and Breusch-Godfrey.

Both come from the rows in order, each times the root of its precision weight: z is a row in the
orthonormal columns, and e its residual. A row with a frequency weight is that many neighbours.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from gramfit.core.rows import Rows
from gramfit.inference.basis import Basis, compressed, in_chunks, orthonormal, stays_sparse
from gramfit.inference.covariance.scores import scale_rows, squared_sums
from gramfit.inference.distributions import negative_probability

_EXACT_BELOW = 100  # rows, as in lmtest
_NO_VARIANCE = 1e-12


class Neighbours(NamedTuple):
    rows: int  # with their copies
    steps: np.ndarray  # Σ d dᵀ, where d = z[t] - z[t-1]
    step_products: float  # Σ d[t] · d[t-1]
    lagged: np.ndarray  # Σ [z, e][t] e[t-1]
    head: np.ndarray  # the first rows of [z, e], as many as the exact test takes
    tail: np.ndarray  # the last two


def neighbours(basis: Basis, frequency: bool, rows: Rows) -> Neighbours:
    """For rows that have their residuals as the response."""
    sparse = stays_sparse(rows)
    chunks = in_chunks(lambda _, some: _of_chunk(basis, frequency, sparse, some), rows, sparse)
    return reduce(merge_neighbours, chunks)


def _of_chunk(basis: Basis, frequency: bool, sparse: bool, rows: Rows) -> Neighbours:
    assert rows.y is not None
    z = compressed(basis, rows) if sparse else orthonormal(basis, rows)[0]
    errors, copies = rows.y, np.ones(rows.size, np.int64)
    if rows.weights is not None:
        copies = np.ceil(np.minimum(rows.weights, 2.0**40) if frequency else rows.weights > 0)
        if not frequency:
            roots = np.sqrt(rows.weights, dtype=float)
            z, errors = scale_rows(z, roots), errors * roots
        # A row's third and later copies make no further steps, so two at most are written out.
        written = np.minimum(copies, 2).astype(np.intp)
        order = np.arange(rows.size).repeat(written)
        z, errors = z[order], errors[order]
        is_second = np.diff(order, prepend=-1) == 0
        copies = np.where(is_second, copies[order] - 1, 1).astype(np.int64)  # that each stands for
    before = np.append(0.0, errors)[:-1] + (copies - 1) * errors  # summed over a row's copies
    steps = z[1:] - z[:-1]
    first = np.arange(len(errors))[:_EXACT_BELOW]
    first = first.repeat(np.minimum(copies[first], _EXACT_BELOW))[:_EXACT_BELOW]
    head, tail = z[first], z[-2:]
    if sparse:  # the rows are transformed only once they are summed
        transform = basis.transform
        squares = transform.T @ (steps.T @ steps @ transform)
        products = (transform * (steps[1:].T @ steps[:-1] @ transform)).sum()
        lagged, head, tail = before @ z @ transform, head @ transform, tail @ transform
    else:  # not by BLAS, whose threads would compete with ours
        squares = squared_sums(steps, 1)
        products = np.einsum("ij,ij->", steps[1:], steps[:-1])
        lagged = np.einsum("i,ij->j", before, z)
    return Neighbours(
        int(copies.sum()),
        squares,
        products,
        np.append(lagged, (before * errors).sum()),
        np.column_stack([head, errors[first]]),
        np.column_stack([tail, errors[-2:]]),
    )


def merge_neighbours(a: Neighbours, b: Neighbours) -> Neighbours:
    if not a.rows or not b.rows:
        return a if a.rows else b
    step = (b.head[0] - a.tail[-1])[:-1]
    seam = np.diff(np.vstack([a.tail, b.head[:2]])[:, :-1], axis=0)
    return Neighbours(
        a.rows + b.rows,
        a.steps + b.steps + np.outer(step, step),
        a.step_products + b.step_products + (seam[1:] * seam[:-1]).sum(),
        a.lagged + b.lagged + b.head[0] * a.tail[-1, -1],
        np.vstack([a.head, b.head])[:_EXACT_BELOW],
        np.vstack([a.tail, b.tail])[-2:],
    )


def durbin_watson_p_value(statistic: float, sums: Neighbours) -> float:
    """The chance of a statistic this small, if the errors are independent and normal.

    The statistic is eᵀAe / eᵀe, where A takes second differences. With few rows its distribution
    comes from A's eigenvalues on the residuals' space. With more it is taken as normal, with the
    exact mean and variance (Durbin and Watson's P and Q).
    """
    n, k = sums.rows, len(sums.steps)
    if n - k < 2:
        return math.nan
    if n < _EXACT_BELOW:
        steps = np.diff(np.linalg.qr(sums.head[:, :-1], mode="complete")[0][:, k:], axis=0)
        return negative_probability(np.linalg.eigvalsh(steps.T @ steps) - statistic)
    zaz = sums.steps
    trace_zaaz = 2 * (zaz.trace() - sums.step_products)  # the rows of AZ are d[t] - d[t+1]
    p = 2 * (n - 1) - zaz.trace()
    q = 2 * (3 * n - 4) - 2 * trace_zaaz + (zaz * zaz).sum()
    mean = p / (n - k)
    variance = 2 * (q - p * mean) / ((n - k) * (n - k + 2))
    return math.erfc((mean - statistic) / np.sqrt(2 * variance)) / 2


def breusch_godfrey(sums: Neighbours, squares: float) -> float:
    """n R² of the residuals on the columns and the residual before, which starts at zero."""
    explained = sums.lagged[:-1]
    left = squares - sums.tail[-1, -1] ** 2 - explained @ explained
    if sums.rows - len(explained) < 2 or left <= _NO_VARIANCE * squares:
        return math.nan
    return float(sums.rows * sums.lagged[-1] ** 2 / (left * squares))
