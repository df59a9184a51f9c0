"""A step of refinement that sums only the residuals' products, and uses the same factor again.

With r = y - Xb and g = XᵀWr in double-double, the step is G⁻¹g in float64. It suits dense columns
that are well conditioned and need no scale, and costs p products a row where moments cost p² / 2.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Rows
from gramfit.core.threads import in_order, row_ranges
from gramfit.linalg.cholesky import Cholesky
from gramfit.linalg.linear_predictor import LinearPredictor
from gramfit.linalg.moments import Moments
from gramfit.linalg.sampling import row_count

WORST_PRECISION = 1e-11  # of a variance, and so twice the relative error of a standard error

# `sum_error` over √columns. Values that repeat round the same way throughout a block of rows, and
# come nearest to this.
_SUM_ERROR = 2e-15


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
    batches: Sequence[Rows],
    response: int,
    linear_predictor: LinearPredictor,
    cholesky: Cholesky,
    centre: np.ndarray,
) -> Correction | None:
    """One step, or None if a row of no weight is so far away that it overflows.

    `centre` has a value for each column of the moments, which subtracts exactly: its shift, or 0.
    """
    (shifts, coef), upper = linear_predictor, cholesky.upper
    count, batches = len(shifts), [with_response(rows, response) for rows in batches]
    centre = np.concatenate([centre[:count], centre[count + response, None]])
    bounds = upper.scaling[kernels.PEAK, :count] - abs(centre[:-1])

    def of_range(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        products = np.zeros((2, count + 1))
        for chunk in described(batches, span):
            kernels.add_residual_products(products, coef, shifts, centre, bounds, *chunk)
        return products[0], products[1]

    with np.errstate(all="ignore"):
        ranges = row_ranges(row_count(batches), 6 * count + 10)
        products = reduce(kernels.dd_add, in_order(of_range, ranges))[0]
        gradient, squares = products[:-1] - (shifts - centre[:-1]) * products[0], products[-1]
    gradient[0] *= cholesky.intercept
    eliminated, moved = np.zeros(upper.gram.shape[1]), coef.copy()
    gain = kernels.take_step(upper.gram, cholesky.pivots, shifts, gradient, eliminated, moved)
    if not math.isfinite(gain + squares):
        return None
    return Correction(LinearPredictor(shifts, moved), gradient, eliminated[:count], squares, gain)


def sum_error(moments: Moments) -> float:
    """A cautious ‖Δ‖₂, for Δ the error of sums in float64 over columns of length one."""
    return _SUM_ERROR * math.sqrt(moments.width)


def precision_bound(cholesky: Cholesky) -> float:
    """‖Δ‖₂ ‖G⁻¹‖₂: the relative error that float64 may leave in a solution with G."""
    if cholesky.rcond < kernels.ONE_PASS_RCOND:  # the factor may not have been finished
        return math.inf
    upper = cholesky.upper
    inverse_norm = kernels.inverse_norm(upper.gram, cholesky.pivots, upper.predictors + 1)
    return sum_error(upper) * inverse_norm


def is_settled(correction: Correction, cholesky: Cholesky, precision: float) -> bool:
    """Whether every coefficient and RSS has its digits.

    The fitted values err by precision √gain at most, and coefficient j by that times √(G⁻¹)ⱼⱼ.
    """
    (centre, coef), gain = correction.linear_predictor, abs(correction.gain)
    errors = precision * math.sqrt(gain * precision / sum_error(cholesky.upper)) / cholesky.noise
    errors[0] = math.hypot(errors[0], *(errors * centre))
    has_digits = (errors <= 1e-15 * abs(coef[0, :-1]))[cholesky.kept].all()
    return bool(has_digits and precision * gain <= WORST_PRECISION * correction.rss)


def with_response(rows: Rows, response: int) -> Rows:
    """With only this one."""
    assert rows.y is not None
    return rows if rows.y.ndim == 1 else rows._replace(y=rows.y[:, response])


def are_plain(batches: Sequence[Rows]) -> bool:
    """Whether they have only dense columns, each in one part."""
    return all(rows.sparse is None and rows.rounding is None for rows in batches)


def described(
    batches: Sequence[Rows], span: tuple[int, int]
) -> Iterator[tuple[np.ndarray, int, bool]]:
    """Chunks of a span of the rows of all the batches, as the last arguments of a kernel."""
    start, stop = span
    for rows in batches:
        if max(start, 0) < min(stop, rows.size):
            arrays = [each for each in (*rows.dense, rows.y, rows.weights) if each is not None]
            within = max(start, 0), min(stop, rows.size)
            for _, size, description in kernels.chunks(arrays, *within, rows.width + 2):
                yield description, size, rows.weights is not None
        start, stop = start - rows.size, stop - rows.size
