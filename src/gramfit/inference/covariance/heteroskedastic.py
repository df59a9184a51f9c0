"""Heteroskedasticity-consistent errors: the meat is Σ s sᵀ, over each row's own score s."""

from functools import partial, reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gramfit.core.rows import Part
from gramfit.core.threads import in_order
from gramfit.inference.basis import ranges
from gramfit.inference.covariance.base import CovarianceEstimator, Sandwich, SandwichEstimator
from gramfit.inference.covariance.scores import Matrix, Scores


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

        def of_range(span: tuple[int, int]) -> _Squares:
            absorbed = None if part.leverage is None else part.leverage[slice(*span)]
            total, full = scores.squares(part.rows.between(*span), power, absorbed)
            return _Squares(total, "" if full is None else part.place(span[0] + full))

        return reduce(partial(self.merge, scores), in_order(of_range, ranges(part.rows)))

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
