"""Ridge's leave-one-out residuals, without refitting: e / (1 - h), for h a row's leverage.

With the centred, weighted X = U S Vᵀ and z = (x - mean) V, a row's fit is Σ z S Uᵀy / (S² + alpha),
and h = w (1 / Σw + Σ z² / (S² + alpha)).
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Rows
from gramfit.core.threads import in_order
from gramfit.linalg.cholesky import effects, factorise, root
from gramfit.linalg.moments import Moments

T = TypeVar("T")
# From some rows and their residuals, which it may overwrite: [response, alpha, row].
Summarise = Callable[[Rows, np.ndarray], T]

_CHUNK_CELLS = 1 << 17
_LEAST_ROWS = 256


class _Rotation(NamedTuple):
    """z = ([1, x] - shifts) @ multipliers.T. With an intercept, its first entry is 1."""

    shifts: np.ndarray
    multipliers: np.ndarray
    inverses: np.ndarray  # [alpha, entry]: 1 / (S² + alpha)
    coef: np.ndarray  # [response, alpha, entry]
    centres: np.ndarray  # the responses' shifts


def from_moments(
    rows: Rows, moments: Moments, intercept: bool, alphas: np.ndarray, summarise: Summarise[T]
) -> Iterator[T]:
    """For each chunk of rows. The SVD is of the Cholesky factor, so no condition is squared."""
    rotation = _rotation(moments, intercept, alphas)
    step = max(_LEAST_ROWS, _CHUNK_CELLS // max(rows.width, rows.responses * len(alphas)))

    def of_chunk(start: int) -> T:
        some = rows.between(start, min(start + step, rows.size))
        return summarise(some, _residuals(rotation, some))

    return in_order(of_chunk, range(0, rows.size, step))


def _rotation(moments: Moments, intercept: bool, alphas: np.ndarray) -> _Rotation:
    cholesky, count = factorise(moments, intercept), moments.predictors + 1
    upper, kept = cholesky.upper, np.flatnonzero(cholesky.kept)[int(intercept) :]
    factor = root(cholesky)[int(intercept) :, 1:] / upper.scales[1:count]
    left, values, right = np.linalg.svd(factor, full_matrices=False)
    projections = np.array([effects(cholesky, k)[kept] for k in range(moments.responses)]) @ left
    inverses = 1 / (values**2 + alphas[:, None])
    coef = (projections * values)[:, None] * inverses
    # The means, counted from the shifts, keep their digits far from the origin.
    means = intercept * upper.gram[0, 0, : upper.width] / moments.weight / upper.scales
    multipliers = np.column_stack([-right @ means[1:count], right])
    if intercept:
        multipliers = np.vstack([np.eye(1, count), multipliers])
        inverses = np.insert(inverses, 0, 1 / moments.weight, axis=1)
        coef = np.insert(coef, 0, means[count:, None], axis=2)
    return _Rotation(upper.shifts[:count], multipliers, inverses, coef, upper.shifts[count:])


def _residuals(rotation: _Rotation, rows: Rows) -> np.ndarray:
    shifts, multipliers, inverses, coef, centres = rotation
    room = rows.size + -rows.size % kernels.TRANSFORM_STEP
    z, arrays = np.empty((len(multipliers), room)), [np.asarray(x, float) for x in rows.all_dense()]
    *_, description = next(kernels.chunks(arrays, 0, rows.size, len(shifts)))
    kernels.transform_rows(
        description, rows.size, shifts, np.ones(len(shifts)), multipliers, z, np.empty(room)
    )
    z = z[:, : rows.size]
    errors = coef @ z
    np.subtract((_responses(rows) - centres).T[:, None], errors, out=errors)
    leverages = inverses @ np.square(z, out=z)
    if rows.weights is not None:
        leverages *= rows.weights
    with np.errstate(divide="ignore", invalid="ignore"):  # a single row can't be left out
        return np.divide(errors, np.subtract(1, leverages, out=leverages), out=errors)


def from_rows(rows: Rows, X: Any, intercept: bool, alphas: np.ndarray) -> np.ndarray:
    """For wide data, where 1 - h would cancel. X holds the predictors, as an array or sparse.

    With H = (XXᵀ + alpha)⁻¹ in the space orthogonal to the ones, a residual is (Hy)ᵢ / Hᵢᵢ.
    """
    weights = np.ones(rows.size) if rows.weights is None else rows.weights.astype(float)
    roots, y = np.sqrt(weights), _responses(rows)
    if intercept:
        y = y - np.average(y, axis=0, weights=weights)
        X = X - np.average(X, axis=0, weights=weights) if isinstance(X, np.ndarray) else X
    outer = X @ X.T
    outer = (outer if isinstance(outer, np.ndarray) else outer.toarray()) * np.outer(roots, roots)
    basis = np.linalg.qr(roots[:, None], "complete")[0][:, int(intercept) :]
    values, vectors = np.linalg.eigh(basis.T @ outer @ basis)
    vectors, inverses = basis @ vectors, 1 / (np.maximum(values, 0.0) + alphas[:, None])
    duals = ((y.T * roots) @ vectors)[:, None] * inverses @ vectors.T
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(roots > 0, duals / (inverses @ vectors.T**2) / roots, 0.0)


def _responses(rows: Rows) -> np.ndarray:
    assert rows.y is not None
    return rows.y.reshape(rows.size, -1).astype(float, copy=False)
