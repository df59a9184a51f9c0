"""The scores w e z, where e is a residual over sigma and z is its row in orthonormal columns.

A sandwich's meat is their covariance. Estimators differ in which they add up before squaring.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Part, Rows
from gramfit.estimators.base import Inference
from gramfit.inference.basis import (
    Basis,
    compressed,
    in_chunks,
    kernel_arguments,
    orthonormal,
    sparse_form,
    stays_sparse,
)
from gramfit.inference.high_leverage import HIGH_LEVERAGE, is_precise, one_minus_leverage
from gramfit.linalg.linear_predictor import LinearPredictor

if TYPE_CHECKING:
    import polars as pl
    from scipy.sparse import csr_array

# A sparse one still awaits `Basis.transform`, which would make it dense.
Matrix: TypeAlias = "np.ndarray | csr_array"

_ZEROS, _ONES = (np.broadcast_to(value, 1 << 48) for value in (0.0, 1.0))  # they take no memory


class Squares(NamedTuple):
    total: Matrix  # Σ s sᵀ
    full_leverage: int | None  # the first row of leverage 1, which leaves the sum undefined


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

    def of(self, rows: Rows, sparse: bool = False) -> Matrix:
        """The score of each row that has weight."""
        if sparse:
            z, errors, weights = self.factors(rows, sparse)
            return scale_rows(z, errors * weights)
        values = np.empty((self.rank, rows.size))
        for arguments in self._kernel_arguments(rows, None):
            arguments += (
                0.0,
                False,
                1.0,
                values,
                _empty_meat(0),
            )  # no correction for leverage
            kernels.score_rows(*arguments)
        return with_weight(values.T, rows)

    def squares(self, rows: Rows, power: float, absorbed: np.ndarray | None) -> Squares:
        """For scores divided by (1 - leverage)^power. `absorbed` is `Part.leverage`."""
        added = absorbed if power else None
        if power and self.real_basis is not None:
            added = self._two_stage_excess(rows) + (0.0 if added is None else added)
        if not stays_sparse(rows):
            meat, no_scores = _empty_meat(self.rank), np.empty((0, 0))
            rest = power, self.frequency, HIGH_LEVERAGE, no_scores, meat
            calls = (arguments + rest for arguments in self._kernel_arguments(rows, added))
            if all(kernels.score_rows(*arguments) for arguments in calls):
                return Squares(symmetric(meat), None)
        return self._squares_in_steps(rows, power, added)

    def _kernel_arguments(self, rows: Rows, added: np.ndarray | None) -> Iterator[tuple[Any, ...]]:
        (centre, coef), x, y = self.linear_predictor, rows, rows.y
        if rows.rounding is not None or type(self.inference).scores is not Inference.scores:
            # The residual isn't y less a fit to these columns, so the kernel is given it as y.
            with np.errstate(all="ignore"):  # a row of weight zero may hold anything finite
                x, y = self.inference.scores(self.linear_predictor, rows)
            centre, coef = np.zeros(1), np.zeros((2, 2))
        assert y is not None
        weights = _ONES[: rows.size] if rows.weights is None else rows.weights
        added = _ZEROS[: rows.size] if added is None else added
        fit = np.ascontiguousarray(coef), np.ascontiguousarray(centre), self.sigma
        return ((*each, *fit) for each in kernel_arguments(self.basis, x, y, weights, added))

    def _two_stage_excess(self, rows: Rows) -> np.ndarray:
        """With instruments the leverage is xᵀ (X̂ᵀWX̂)⁻¹ x̂. This is what it has beyond zᵀz."""
        real_basis = self.real_basis
        assert real_basis is not None

        def of_chunk(_start: int, some: Rows) -> np.ndarray:
            with np.errstate(all="ignore"):
                (z, _), (real, _) = orthonormal(self.basis, some), orthonormal(real_basis, some)
                return np.einsum("ij,ij->i", z, real - z)

        return np.concatenate(list(in_chunks(of_chunk, rows, sparse=False)))

    @np.errstate(all="ignore")
    def factors(self, rows: Rows, sparse: bool) -> tuple[Matrix, np.ndarray, np.ndarray]:
        """z, e and w, for the rows that have weight."""
        weights = np.ones(rows.size) if rows.weights is None else rows.weights.astype(float)
        x, residuals = self.inference.scores(self.linear_predictor, rows)
        z = compressed(self.basis, x) if sparse else orthonormal(self.basis, x)[0]
        errors = residuals / self.sigma
        return with_weight(z, rows), with_weight(errors, rows), with_weight(weights, rows)

    def _squares_in_steps(self, rows: Rows, power: float, added: np.ndarray | None) -> Squares:
        """For what the kernel doesn't take: sparse rows, and leverage near 1."""
        sparse, cholesky = stays_sparse(rows), self.inference.cholesky
        z, errors, weights = self.factors(rows, sparse)
        leverage = np.zeros(len(errors))
        if power:
            leverage = sparse_form(self.basis)(z) if sparse else np.einsum("ij,ij->i", z, z)
        if added is not None:
            leverage += with_weight(added, rows)
        kernels.weigh_residuals(errors, weights, leverage, power, self.frequency)
        high, full = leverage > HIGH_LEVERAGE, leverage > kernels.FULL_LEVERAGE
        places = with_weight(np.arange(rows.size), rows)
        if full.any():
            return Squares(np.zeros((self.rank, self.rank)), int(places[full.argmax()]))
        is_plain = added is None and type(self.inference) is Inference
        if high.any() and is_plain and is_precise(cholesky):
            exact = one_minus_leverage(cholesky, rows, places[high], self.frequency)
            errors[high] *= ((1 - leverage[high]) / exact) ** power
        values = scale_rows(z, errors)
        return Squares(values.T @ values, None)

    def transformed(self, matrix: np.ndarray) -> Scores:
        """With z @ matrix in place of z."""

        def of(basis: Basis) -> Basis:
            return basis._replace(transform=np.asfortranarray(basis.transform @ matrix))

        return self._replace(
            basis=of(self.basis), real_basis=self.real_basis and of(self.real_basis)
        )

    def dense_square(self, square: Matrix) -> np.ndarray:
        """A sum of products z zᵀ, with any transform that it awaits."""
        if isinstance(square, np.ndarray):
            return square
        return self.basis.transform.T @ (square @ self.basis.transform)


def _empty_meat(rank: int) -> np.ndarray:
    """Where the kernels add up products, in the lower triangle and in two parts."""
    return np.zeros((2, rank, kernels.padded(rank)))


def symmetric(meat: np.ndarray) -> np.ndarray:
    """The matrix that the kernels have left in an `_empty_meat`."""
    at = np.arange(meat.shape[1])
    lower = meat[0, :, : len(at)]
    return np.where(at[:, None] >= at, lower, lower.T)


def squared_sums(values: np.ndarray, window: int) -> np.ndarray:
    """Σ m mᵀ, where each m is a sum of `window` neighbouring rows."""
    meat = _empty_meat(values.shape[1])
    kernels.add_squared_windows(meat, np.ascontiguousarray(values.T), window)
    return symmetric(meat)


def with_weight(values: Matrix, rows: Rows) -> Matrix:
    """From a value or a row for each of the rows, to those for the rows that have weight."""
    if rows.weights is None or rows.weights.all():
        return values
    return values[np.flatnonzero(rows.weights)]


def keys_with_weight(part: Part, name: str) -> pl.Series:
    """A column of keys, for the rows that have weight."""
    keys, weights = part.keys[name], part.rows.weights
    return keys if weights is None or weights.all() else keys.filter(weights != 0)


def scale_rows(z: Matrix, factors: np.ndarray) -> Matrix:
    """Multiply each row by its factor, in place."""
    if isinstance(z, np.ndarray):
        z *= factors[:, None]
    else:
        z.data *= np.repeat(factors, np.diff(z.indptr))
    return z
