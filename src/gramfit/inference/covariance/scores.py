"""The scores w e z, where e is a residual over sigma and z is its row in orthonormal columns.

A sandwich's meat is their covariance. Estimators differ in which they add up before squaring.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from gramfit.core.rows import Part, Rows
from gramfit.estimators.base import Inference
from gramfit.inference.basis import Basis, compressed, orthonormal
from gramfit.linalg.linear_predictor import LinearPredictor

if TYPE_CHECKING:
    import polars as pl
    from scipy.sparse import csr_array

# A sparse one still awaits `Basis.transform`, which would make it dense.
Matrix: TypeAlias = "np.ndarray | csr_array"


class Factors(NamedTuple):
    """Those of the scores, for the rows that have weight."""

    z: Matrix
    errors: np.ndarray
    weights: np.ndarray
    squares: np.ndarray | None  # zᵀz, where z is dense


class Scores(NamedTuple):
    """What a pass needs of the fit."""

    inference: Inference
    linear_predictor: LinearPredictor
    basis: Basis
    sigma: float
    n: float
    df_resid: float
    frequency: bool
    real_basis: Basis | None = None  # with instruments: for the regressors, not their fitted values
    corrected: bool = True  # whether to correct for a small sample

    @property
    def rank(self) -> int:
        """The length of a score."""
        return self.inference.cholesky.rank

    def factors(self, rows: Rows, sparse: bool) -> Factors:
        weights = np.ones(rows.size) if rows.weights is None else rows.weights.astype(float)
        with np.errstate(all="ignore"):  # a row of weight zero may hold anything finite
            x, residuals = self.inference.scores(self.linear_predictor, rows)
            errors = residuals / self.sigma
            z, squares = (compressed(self.basis, x), None) if sparse else orthonormal(self.basis, x)
        if weights.all():
            return Factors(z, errors, weights, squares)
        used = np.flatnonzero(weights)
        squares = None if squares is None else squares[used]
        return Factors(z[used], errors[used], weights[used], squares)

    def two_stage_leverages(self, rows: Rows, z: np.ndarray) -> np.ndarray:
        """xᵀ (X̂ᵀWX̂)⁻¹ x̂: how far each row's fit follows its response, for a unit of weight."""
        assert self.real_basis is not None
        with np.errstate(all="ignore"):
            real, _ = orthonormal(self.real_basis, rows)
        return np.einsum("ij,ij->i", z, real if rows.weights is None else real[rows.weights != 0])

    def dense_square(self, square: Matrix) -> np.ndarray:
        """A sum of products z zᵀ, with any transform that it awaits."""
        if isinstance(square, np.ndarray):
            return square
        return self.basis.transform.T @ (square @ self.basis.transform)


def keys_with_weight(part: Part, name: str) -> pl.Series:
    """A column of keys, for the rows that `Scores.factors` keeps."""
    keys, weights = part.keys[name], part.rows.weights
    return keys if weights is None or weights.all() else keys.filter(weights != 0)


def scale_rows(z: Matrix, factors: np.ndarray) -> Matrix:
    """Multiply each row by its factor, in place."""
    if isinstance(z, np.ndarray):
        z *= factors[:, None]
    else:
        z.data *= np.repeat(factors, np.diff(z.indptr))
    return z
