"""A fitted linear function, held to about 30 digits, and its value on rows."""

from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Rows
from gramfit.core.threads import in_order, row_ranges
from gramfit.linalg.moments import sparse_arguments


class LinearPredictor(NamedTuple):
    """f(x) = f(centre) + slopes · (x - centre), which keeps its digits far from the origin."""

    centre: np.ndarray  # 0 for the ones, then a value for each predictor
    coef: np.ndarray  # high and low parts of: the intercept, the slopes, and f(centre)


def fitted(linear_predictor: LinearPredictor, rows: Rows) -> np.ndarray:
    """f on each row. It isn't finite where a value in the row isn't."""
    return fitted_in_parts(linear_predictor, rows)[0]


def fitted_in_parts(linear_predictor: LinearPredictor, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """f on each row, as high and low parts."""
    return _combine(linear_predictor, rows, None)


def predictor_through(
    centre: np.ndarray, high: np.ndarray, low: np.ndarray | float = 0.0
) -> LinearPredictor:
    """The function with these values of [f(centre), slopes], each given in one part or two."""
    coef = np.empty((2, len(centre) + 1))
    coef[0, :-1], coef[1, :-1] = high, low
    coef[:, -1] = coef[:, 0]
    width = len(centre) - 1
    origin = Rows(1, width, (np.zeros((1, width)),))
    coef[:, :1] = _combine(LinearPredictor(centre, coef), origin, None)
    return LinearPredictor(centre, coef)


def residuals(linear_predictor: LinearPredictor, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """y - f on each row, as high and low parts."""
    return _combine(linear_predictor, rows, rows.y)


def _combine(
    linear_predictor: LinearPredictor, rows: Rows, y: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    # As the kernel has them: f(centre) for the ones, the slopes, and then a place for y.
    coef, centre = linear_predictor.coef.copy(), np.append(linear_predictor.centre, 0.0)
    coef[:, 0] = coef[:, -1]
    coef[:, -1] = -1.0, 0.0
    arrays, dense = [*rows.dense], np.arange(rows.width + 1)
    if rows.dense_at is not None:
        dense = np.append(0, rows.dense_at + 1).astype(np.intp)
    if y is not None:
        coef, arrays, dense = -coef, [*arrays, y], np.append(dense, rows.width + 1)
    dense_coef, dense_centre = np.ascontiguousarray(coef[:, dense]), centre[dense]
    centre[dense] = 0.0
    high, low = np.empty(rows.size), np.empty(rows.size)

    def fill(span: tuple[int, int]) -> None:
        for first, size, description in kernels.chunks(arrays, *span, len(dense)):
            out = high[first : first + size], low[first : first + size]
            kernels.linear_combination(description, size, dense_coef, dense_centre, *out)
            if rows.sparse is not None:
                kernels.add_sparse_combination(
                    *sparse_arguments(rows, first, first + size), coef, centre, *out
                )

    list(in_order(fill, row_ranges(rows.size, 6 * len(dense) + 20)))
    if rows.rounding is None:
        return high, low
    at, errors = rows.rounding
    slopes = np.pad(coef[:, 1 + at], ((0, 0), (1, 1)))
    with np.errstate(invalid="ignore"):  # the value stays not finite
        return kernels.dd_add(
            (high, low), _combine(LinearPredictor(np.zeros(1 + len(at)), slopes), errors, None)
        )
