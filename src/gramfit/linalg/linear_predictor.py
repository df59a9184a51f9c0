"""A fitted linear function, held to about 30 digits, and its value on rows."""

from collections.abc import Sequence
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


def predictor_through(
    centre: np.ndarray, high: np.ndarray, low: np.ndarray | float = 0.0
) -> LinearPredictor:
    """The function with these values of [f(centre), slopes], each given in one part or two."""
    coef = np.empty((2, len(centre) + 1))
    coef[0, :-1], coef[1, :-1] = high, low
    coef[:, -1] = coef[:, 0]
    width = len(centre) - 1
    origin = Rows(1, width, (np.zeros((1, width)),))
    coef[:, :1] = fitted_in_parts(LinearPredictor(centre, coef), origin)
    return LinearPredictor(centre, coef)


def fitted(linear_predictor: LinearPredictor, rows: Rows) -> np.ndarray:
    """f on each row. It isn't finite where a value in the row isn't."""
    values: np.ndarray = each_fitted([linear_predictor], rows)[0]
    return values


def each_fitted(linear_predictors: Sequence[LinearPredictor], rows: Rows) -> np.ndarray:
    """`fitted` for several functions, in one pass. The result has a row for each function."""
    values: np.ndarray = _evaluate(linear_predictors, rows, None, with_low=False)[0]
    return values


def fitted_in_parts(linear_predictor: LinearPredictor, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """f on each row, as high and low parts."""
    high, low = _evaluate([linear_predictor], rows, None)[:, 0]
    return high, low


def residuals(linear_predictor: LinearPredictor, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """y - f on each row, as high and low parts."""
    high, low = _evaluate([linear_predictor], rows, rows.y)[:, 0]
    return high, low


def _evaluate(
    functions: Sequence[LinearPredictor], rows: Rows, y: np.ndarray | None, with_low: bool = True
) -> np.ndarray:
    """f, or y - f, by part, function and row. Without `with_low`, the low parts may be missing."""
    # The columns are [ones, predictors, y], and f(centre) multiplies the ones.
    coefs = np.array([each.coef for each in functions])
    coefs[:, :, 0] = coefs[:, :, -1]
    coefs[:, :, -1] = -1.0, 0.0
    centres = np.zeros((len(functions), rows.width + 2))
    centres[:, :-1] = [each.centre for each in functions]
    if y is not None:
        coefs = -coefs
    values = _combinations(coefs, centres, rows, y, with_low or rows.rounding is not None)
    if rows.rounding is None:
        return values
    at, errors = rows.rounding
    slopes = np.pad(coefs.take(1 + at, axis=2), ((0, 0), (0, 0), (1, 0)))
    of_errors = _combinations(slopes, np.zeros_like(slopes[:, 0]), errors, None, True)
    with np.errstate(invalid="ignore"):  # the value stays not finite
        return np.array(kernels.dd_add(tuple(values), tuple(of_errors)))


def _combinations(
    coefs: np.ndarray, centres: np.ndarray, rows: Rows, y: np.ndarray | None, with_low: bool
) -> np.ndarray:
    """Σⱼ coefs[f, :, j] (column j - centres[f, j]), over the dense columns and then the sparse."""
    arrays, dense = [*rows.dense], np.arange(rows.width + 1)
    if rows.dense_at is not None:
        dense = np.append(0, rows.dense_at + 1).astype(np.intp)
    if y is not None:
        arrays, dense = [*arrays, y], np.append(dense, rows.width + 1)
    dense_coefs, dense_centres = coefs.take(dense, axis=2), centres.take(dense, axis=1)
    row_work = 6 * len(dense) + 20
    if rows.sparse is not None:
        sparse_centres, with_low = centres.copy(), True
        sparse_centres[:, dense] = 0.0
        row_work += 40 * len(rows.sparse.values) // max(rows.size, 1)
    out = np.empty((1 + with_low, len(coefs), rows.size))

    def fill(span: tuple[int, int]) -> None:
        for first, size, description in kernels.chunks(arrays, *span, len(dense)):
            kernels.linear_combinations(description, size, dense_coefs, dense_centres, out, first)
        if rows.sparse is not None:
            sparse = sparse_arguments(rows, *span)
            for f, (coef, centre) in enumerate(zip(coefs, sparse_centres, strict=True)):
                kernels.add_sparse_combination(*sparse, coef, centre, *out[:, f, slice(*span)])

    list(in_order(fill, row_ranges(rows.size, row_work * len(coefs))))
    return out
