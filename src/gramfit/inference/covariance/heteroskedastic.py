"""Heteroskedasticity-consistent errors: the meat is Σ s sᵀ, over each row's own score s."""

from functools import partial, reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Part, Rows
from gramfit.inference.basis import in_chunks, sparse_form, stays_sparse
from gramfit.inference.covariance.base import CovarianceEstimator, Sandwich, SandwichEstimator
from gramfit.inference.covariance.scores import Matrix, Scores, scale_rows


class _Squares(NamedTuple):
    total: Matrix
    full_leverage: str  # the place of the first row of leverage 1, if there is one


class HC0(SandwichEstimator[_Squares]):
    """White's estimator. The others correct it for small samples."""

    name = "HC0"
    leverage_power: ClassVar[float] = 0.0  # each residual is divided by (1 - h) to this power

    def correction(self, n: Any, df_resid: Any) -> Any:
        return 1.0

    def undefined_at(self, place: str) -> str:
        return f"{place} has leverage 1, where {self.name} is undefined; HC1 is defined"

    def summarise(self, scores: Scores, part: Part) -> _Squares:
        power = self.leverage_power if scores.corrected else 0.0
        two_stage = bool(power) and scores.real_basis is not None
        sparse = stays_sparse(part.rows) and not two_stage
        sparse_squares = sparse_form(scores.basis) if sparse and power else None

        def of_chunk(start: int, rows: Rows) -> _Squares:
            z, errors, weights, squares = scores.factors(rows, sparse)
            leverage, place = None, ""
            if power:
                leverage = sparse_squares(z) if sparse_squares else squares
                leverage = scores.two_stage_leverages(rows, z) if two_stage else leverage
                assert leverage is not None
                if part.leverage is not None:  # the absorbed effects' share
                    leverage = leverage + part.leverage[start : start + rows.size]
            factors, full = self.row_factors(errors, weights, leverage, scores.frequency)
            for row in full[:1]:
                row = row if rows.weights is None else np.flatnonzero(rows.weights)[row]
                place = part.place(start + int(row))
            scaled = scale_rows(z, factors)
            return _Squares(scaled.T @ scaled, place)

        return reduce(partial(self.merge, scores), in_chunks(of_chunk, part.rows, sparse))

    def row_factors(
        self, errors: np.ndarray, weights: np.ndarray, leverage: np.ndarray | None, frequency: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """What makes each row's z its score, and the rows of leverage 1.

        `leverage` is for a weight of one, or None for no such correction.
        """
        factors = errors * (np.sqrt(weights) if frequency else weights)
        if leverage is None:
            return factors, np.empty(0, np.intp)
        leverage = leverage if frequency else leverage * weights
        factors /= (1 - np.minimum(leverage, kernels.FULL_LEVERAGE)) ** self.leverage_power
        return factors, np.flatnonzero(leverage > kernels.FULL_LEVERAGE)

    def merge(self, scores: Scores, first: _Squares, second: _Squares) -> _Squares:
        a, b, place = first.total, second.total, first.full_leverage or second.full_leverage
        if isinstance(a, np.ndarray) == isinstance(b, np.ndarray):
            return _Squares(a + b, place)
        # Only the dense sum is transformed yet. Mostly it is zero, from a batch without rows.
        dense, sparse = (a, b) if isinstance(a, np.ndarray) else (b, a)
        return _Squares(dense + scores.dense_square(sparse) if dense.any() else sparse, place)

    def finish(self, scores: Scores, sums: _Squares) -> tuple[CovarianceEstimator, Sandwich]:
        if place := sums.full_leverage:
            reason = self.undefined_at(place)
            return self, Sandwich(np.zeros((scores.rank, scores.rank)), undefined=reason)
        correction = self.correction(scores.n, scores.df_resid) if scores.corrected else 1.0
        return self, Sandwich(scores.dense_square(sums.total) * correction)


class HC1(HC0):
    name = "HC1"

    def correction(self, n: Any, df_resid: Any) -> Any:
        return n / df_resid


class HC2(HC0):
    name = "HC2"
    leverage_power = 0.5


class HC3(HC0):
    name = "HC3"
    leverage_power = 1.0
