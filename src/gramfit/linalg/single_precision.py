"""Fitted values in float32, for which sums in float64 are as good as exact ones."""

from collections.abc import Sequence

import numpy as np

from gramfit.core.threads import in_order, row_ranges
from gramfit.linalg.linear_predictor import LinearPredictor

_PRODUCTS = 1 << 18  # so few stay in the cache, and BLAS starts no threads for them
_LEAST_ROWS = 64


def fitted_in_float32(linear_predictors: Sequence[LinearPredictor], X: np.ndarray) -> np.ndarray:
    """A column for each function. It isn't finite where a value in the row isn't."""
    coef = np.array([each.coef[0, :-1] for each in linear_predictors]).T
    values = np.empty((len(X), coef.shape[1]), np.float32)
    step = max(_LEAST_ROWS, _PRODUCTS // coef.size)

    @np.errstate(all="ignore")
    def fill(span: tuple[int, int]) -> None:
        for start in range(*span, step):
            rows = slice(start, min(start + step, span[1]))
            values[rows] = np.dot(X[rows].astype(float), coef[1:]) + coef[0]

    list(in_order(fill, row_ranges(len(X), 4 * coef.size)))
    return values
