"""A step of refinement that sums only the residuals' products, and uses the same factor again.

With r = y - Xb and g = XᵀWr in double-double, the step is G⁻¹g in float64. It suits dense columns
that are well conditioned and need no scale, and costs p products a row where moments cost p² / 2.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Rows
from gramfit.core.threads import in_order, row_ranges
from gramfit.linalg.cholesky import Cholesky
from gramfit.linalg.linear_predictor import LinearPredictor, fitted_in_parts

WORST_PRECISION = 1e-11  # of a variance, and so twice the relative error of a standard error

# ‖Δ‖₂ / √columns, for Δ the error of sums in float64 over columns of length one. Values that repeat
# round the same way for a whole block of rows, and come nearest to this.
_SUM_ERROR = 2e-15
_INVERSE_ITERATIONS = 6


class Correction(NamedTuple):
    linear_predictor: LinearPredictor  # after the step
    gradient: np.ndarray  # g, for the shifted [ones, predictors]
    eliminated: np.ndarray  # what elimination makes of g, as one more column of G
    squares: float  # rᵀWr before the step
    gain: float  # gᵀG⁻¹g, by which the step lowers that

    @property
    def rss(self) -> float:
        return max(self.squares - self.gain, 0.0)


def corrected(
    rows: Rows, linear_predictor: LinearPredictor, cholesky: Cholesky, centre: np.ndarray
) -> Correction | None:
    """One step, or None if a row of no weight is so far away that it overflows.

    `centre` has a value for each of [ones, predictors, response], which subtracts exactly.
    """
    with np.errstate(all="ignore"):
        bounds = cholesky.upper.scaling[kernels.PEAK, : len(centre)] - abs(centre)
        gradient, squares = _residual_products(rows, linear_predictor, centre, bounds)
        eliminated, step = _solve_roughly(cholesky, gradient)
        gain = float((gradient * step).sum())
    if not math.isfinite(gain + squares):
        return None
    return Correction(_moved(linear_predictor, step), gradient, eliminated, squares, gain)


def float64_precision(cholesky: Cholesky) -> float:
    """An estimate of ‖Δ‖₂ ‖G⁻¹‖₂: the relative error that float64 leaves in a solution with G.

    The second norm is found by inverse iteration, from a start without any pattern.
    """
    lengths, growth = cholesky.noise, 1.0
    vector = np.sin(np.arange(1.0, len(lengths) + 1) ** 2)
    for _ in range(_INVERSE_ITERATIONS):
        vector = lengths * _solve_roughly(cholesky, lengths * vector / growth)[1]
        growth = math.sqrt((vector * vector).sum())
    return _sum_error(cholesky) * growth


def is_settled(correction: Correction, cholesky: Cholesky, precision: float) -> bool:
    """Whether every coefficient and RSS has its digits.

    The fitted values err by precision √gain at most, and coefficient j by that times √(G⁻¹)ⱼⱼ.
    """
    (centre, coef), gain = correction.linear_predictor, abs(correction.gain)
    errors = precision * math.sqrt(gain * precision / _sum_error(cholesky)) / cholesky.noise
    errors[0] = math.hypot(errors[0], *(errors * centre))
    has_digits = (errors <= 1e-15 * abs(coef[0, :-1])).all()
    return bool(has_digits and precision * gain <= WORST_PRECISION * correction.rss)


def described(rows: Rows, span: tuple[int, int]) -> Iterator[tuple[np.ndarray, int, bool]]:
    """Chunks of a span of rows, as the last arguments of the kernels in `kernels.source.quick`."""
    arrays = [each for each in (*rows.dense, rows.y, rows.weights) if each is not None]
    for _, size, description in kernels.chunks(arrays, *span, rows.width + 2):
        yield description, size, rows.weights is not None


def _sum_error(cholesky: Cholesky) -> float:
    return _SUM_ERROR * math.sqrt(cholesky.upper.width)


def _residual_products(
    rows: Rows, linear_predictor: LinearPredictor, centre: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, float]:
    """g and rᵀWr."""
    width, size = len(centre), kernels.padded(len(centre))
    high, low = fitted_in_parts(linear_predictor, Rows(1, rows.width, (centre[None, 1:-1],)))
    multipliers, limits = np.zeros((2, 1, size)), np.zeros((2, size))
    limits[:, :width] = centre, bounds
    multipliers[:, 0, :width] = -linear_predictor.coef
    multipliers[:, 0, 0] = kernels.dd_add((centre[-1], 0.0), (-high[0], -low[0]))
    multipliers[:, 0, width - 1] = 1.0, 0.0

    def of_range(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        products = np.zeros((2, 2, size))
        for chunk in described(rows, span):
            kernels.add_residual_products(products, multipliers, limits[0], limits[1], *chunk)
        return products[0], products[1]

    parts = in_order(of_range, row_ranges(rows.size, 4 * width + 20))
    products, squares = reduce(kernels.dd_add, parts)[0]
    gradient = products[: width - 1] - (linear_predictor.centre - centre[:-1]) * products[0]
    return gradient, float(squares.sum())


def _solve_roughly(cholesky: Cholesky, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What elimination makes of `vector`, and G⁻¹ times it."""
    upper, count = cholesky.upper.gram, len(vector)
    eliminated, solution = np.zeros((2, upper.shape[1]))
    eliminated[:count] = vector
    kernels.solve_roughly(upper, cholesky.pivots, count, eliminated, solution)
    return eliminated[:count], solution[:count]


def _moved(linear_predictor: LinearPredictor, step: np.ndarray) -> LinearPredictor:
    """Plus a step in [f(centre), slopes]."""
    centre, coef = linear_predictor
    change = np.concatenate([[step[0] - (step * centre).sum()], step[1:], step[:1]])
    return LinearPredictor(centre, np.array(kernels.dd_add(tuple(coef), (change, 0.0))))
