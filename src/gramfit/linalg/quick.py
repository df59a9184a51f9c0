"""Least squares for many well-conditioned columns: float64 moments, refined by exact residuals.

Sums in float64 take a quarter of the work, and give G̃ = G + Δ. Their *precision* is the least ρ
with |vᵀΔv| ≤ ρ vᵀGv for every v. So it bounds the relative error of every variance and pivot, for
any subset or combination of the columns, and it can only fall as rows are added.

A pass then takes r = y - Xb and g = XᵀWr exactly, and b ← b + G̃⁻¹g leaves ρ of the error. It also
corrects the response's moments, to those of Xb + r. So the moments give the refined fit, and err
for other coefficients only in proportion to their distance from it.

Whatever doesn't suit this gets None, and is left to the exact moments.
"""

import math
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import MAX_COLUMNS, MIN_WEIGHT, InvalidRows, Rows
from gramfit.core.threads import in_order, row_ranges
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.linalg.correction import (
    WORST_PRECISION,
    Correction,
    corrected,
    described,
    float64_precision,
    is_settled,
)
from gramfit.linalg.least_squares import LeastSquaresFit, is_resolved, solve, without_rounding
from gramfit.linalg.linear_predictor import LinearPredictor
from gramfit.linalg.moments import (
    PRECISION,
    Moments,
    empty_moments,
    moments_of,
    note_epsilons,
    rounded_integer_column,
)

# Below any of these, the exact pass is as quick.
_LEAST_COLUMNS = 48 if kernels.LANES == 8 else 32
_LEAST_ROWS_PER_COLUMN = 8
_LEAST_PRODUCTS = 1e8

_SAMPLE_ALLOWANCE = 10  # twice as many rows as columns make the condition about so much worse
_MOST_OFFSET = 1e3  # of a column that the exact residuals can't centre, in units of its spread
_SAFE_SIZE = 2.0**100  # up to this, and down to its inverse, a column needs no scale


class QuickFit(NamedTuple):
    moments: Moments
    cholesky: Cholesky
    fit: LeastSquaresFit


def quick_fit(rows: Rows) -> QuickFit | None:
    """The fit with an intercept, if this way is quicker and gives all the promised digits."""
    if not _pays(rows):
        return None
    with np.errstate(all="ignore"):  # what isn't finite is found in the sums
        sample = _every(rows, rows.size // (2 * rows.width + 64))
        shifts = _rough_means(sample)
        if rows.size >= 32 * sample.size and not _factored(sample, shifts, _SAMPLE_ALLOWANCE):
            return None
        found = _factored(rows, shifts)
        return found and _refined(rows, *found)


def _pays(rows: Rows) -> bool:
    return (
        _LEAST_COLUMNS <= rows.width <= MAX_COLUMNS
        and rows.size >= max(_LEAST_ROWS_PER_COLUMN * rows.width, _LEAST_PRODUCTS / rows.width**2)
        and rows.sparse is None
        and rows.rounding is None
        and rows.responses == 1
    )


def _every(rows: Rows, step: int) -> Rows:
    """Evenly spaced rows, as views."""
    y, weights = (None if each is None else each[::step] for each in (rows.y, rows.weights))
    dense = tuple(array[::step] for array in rows.dense)
    return Rows(len(dense[0]), rows.width, dense, y, weights)


def _rough_means(sample: Rows) -> np.ndarray:
    """Of [predictors, response], from some of the sample."""
    few = _every(sample, max(1, sample.size // 256))
    assert few.y is not None
    values = np.ascontiguousarray(np.column_stack([*few.dense, few.y]), float)
    weights = np.ones(few.size) if few.weights is None else few.weights.astype(float)
    means: np.ndarray = (values * weights[:, None]).sum(axis=0) / weights.sum()
    return means


def _factored(
    rows: Rows, shifts: np.ndarray, allowance: float = 1
) -> tuple[Moments, np.ndarray, Cholesky] | None:
    """Float64 moments and their factor, if they are precise enough to need no choice of rank."""
    if (found := _quick_moments(rows, shifts)) is None:
        return None
    moments, centre = found
    cholesky = factorise(moments, True)
    if cholesky.rank <= rows.width or cholesky.rcond < kernels.ONE_PASS_RCOND:
        return None
    moments.scaling[PRECISION] = precision = float64_precision(cholesky)
    return (moments, centre, cholesky) if precision <= allowance * WORST_PRECISION else None


def _quick_moments(rows: Rows, shifts: np.ndarray) -> tuple[Moments, np.ndarray] | None:
    """The moments, and those of their shifts that can be subtracted exactly, with 0 for the rest.

    None for values that need a scale or a shift of two parts, or that the exact pass would refuse.
    """
    width = rows.width + 2
    ranges = row_ranges(rows.size, width * (width / 8 + 6), 600 * width * width)
    parts = in_order(partial(_range_moments, rows, shifts), ranges, (2 << 30) // (16 * width**2))
    moments = reduce(_merge_into, parts)._replace(rows=rows.size)
    gram, scaling = moments.gram, moments.scaling
    scaling[kernels.EARLIER_SQUARES, 0] = rows.size
    if rows.weights is not None:  # their own sums count observations, and must be exact
        try:
            alone = moments_of(Rows(rows.size, 0, (), None, rows.weights))
        except InvalidRows:
            return None
        gram[:, 0, 0], scaling[:, 0] = alone.gram[:, 0, 0], alone.scaling[:, 0]
        moments = moments._replace(rows=alone.rows, log_weight=alone.log_weight)
    reach, offsets = scaling[kernels.PEAK, :width].copy(), abs(moments.shifts)
    scaling[kernels.PEAK, :width] = peaks = reach + offsets
    assert rows.y is not None
    note_epsilons(scaling, [*rows.dense, rows.y], (0, rows.size))
    # Subtraction is exact between numbers within a factor of two.
    centre = np.where(reach < 0.5 * offsets, moments.shifts, 0.0)
    spreads = np.sqrt(gram[0].diagonal()[:width] / moments.weight)
    suits = (
        moments.weight >= MIN_WEIGHT
        and ((spreads >= 1 / _SAFE_SIZE) & (spreads < math.inf) & (peaks <= _SAFE_SIZE)).all()
        and (abs(moments.shifts - centre) <= _MOST_OFFSET * spreads).all()
        and rounded_integer_column(moments) is None
    )
    return (moments, centre) if suits else None


def _range_moments(rows: Rows, shifts: np.ndarray, span: tuple[int, int]) -> Moments:
    moments = empty_moments(rows.width, 1)
    moments.scaling[kernels.SHIFT, 1 : moments.width] = shifts
    for chunk in described(rows, span):
        kernels.accumulate_quickly(moments.gram, moments.scaling, *chunk)
    return moments


def _merge_into(total: Moments, part: Moments) -> Moments:
    kernels.merge_into(total.gram, total.scaling, part.gram, part.scaling)
    return total


def _refined(
    rows: Rows, moments: Moments, centre: np.ndarray, cholesky: Cholesky
) -> QuickFit | None:
    """Refine once, or twice for a coefficient or residuals near zero. It corrects its arguments."""
    linear_predictor, _, noise = solve(cholesky, 0)
    for _ in range(2):
        if (correction := corrected(rows, linear_predictor, cholesky, centre)) is None:
            return None
        _correct_response(moments, cholesky, linear_predictor, correction)
        linear_predictor, norm = correction.linear_predictor, math.sqrt(correction.rss)
        if is_settled(correction, cholesky, moments.precision):
            break
    if is_resolved(cholesky.rcond, norm, noise):
        return QuickFit(moments, cholesky, LeastSquaresFit(linear_predictor, norm))
    return QuickFit(moments, cholesky, without_rounding(linear_predictor, norm, cholesky, 0))


def _correct_response(
    moments: Moments, cholesky: Cholesky, before: LinearPredictor, correction: Correction
) -> None:
    """Make Xᵀy = G̃b + g and yᵀy = bᵀG̃b + 2bᵀg + rᵀr, in the moments and their factor.

    By the normal equations, they are G̃b and bᵀG̃b + RSS so far, with RSS the last pivot.
    """
    upper, y, gradient = cholesky.upper.gram, moments.width - 1, correction.gradient
    b = np.append(before.coef[0, -1] - moments.shifts[y], before.coef[0, 1:-1])
    change = correction.squares - upper[0, y, y] + 2 * (b * gradient).sum()
    for column, terms in (
        (moments.gram[:, : y + 1, y], np.append(gradient, change)),
        (upper[:, :y, y], correction.eliminated),
    ):
        column[:] = kernels.dd_add(tuple(column), (terms, 0.0))
    upper[:, y, y] = correction.rss, 0.0
