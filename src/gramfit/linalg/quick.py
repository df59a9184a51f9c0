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

_ROWS_PER_JUDGED_COLUMN = 64  # so that the sample is a small share of the work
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
        sample = _sample(rows, 2 * _judged_columns(rows) + 64)
        found = _looks_well_conditioned(rows, sample) and _factored(rows, _means(sample))
        return _refined(rows, *found) if found else None


def _pays(rows: Rows) -> bool:
    return (
        _LEAST_COLUMNS <= rows.width <= MAX_COLUMNS
        and rows.size >= max(_LEAST_ROWS_PER_COLUMN * rows.width, _LEAST_PRODUCTS / rows.width**2)
        and rows.sparse is None
        and rows.rounding is None
        and rows.responses == 1
    )


def _judged_columns(rows: Rows) -> int:
    return min(rows.width, rows.size // _ROWS_PER_JUDGED_COLUMN)


def _sample(rows: Rows, size: int) -> Rows:
    """A row from each of so many stretches, as one matrix. No period in the data falls in step."""
    stretch = np.arange(min(size, rows.size))
    step = rows.size // len(stretch)
    some = rows.take(stretch * rows.size // len(stretch) + stretch**3 % 1_000_003 % step)
    return some._replace(dense=(np.ascontiguousarray(np.column_stack(some.dense), float),))


def _means(sample: Rows) -> np.ndarray:
    """Of [predictors, response]."""
    assert sample.y is not None
    weights = np.ones(sample.size) if sample.weights is None else sample.weights.astype(float)
    sums = np.append((sample.dense[0] * weights[:, None]).sum(axis=0), (sample.y * weights).sum())
    means: np.ndarray = sums / weights.sum()
    return means


def _looks_well_conditioned(rows: Rows, sample: Rows) -> bool:
    """A guess from the sample's last columns, which only saves time: all the rows are judged later.

    A column that is constant in the sample may be a rare dummy, so more of its rows are looked at.
    """
    (X,) = sample.dense
    varies = (X[0] != X).any(axis=0)
    if not varies.all():
        step = max(1, rows.size // (_ROWS_PER_JUDGED_COLUMN * sample.size)) | 1
        columns = [each for array in rows.dense for each in array.reshape(rows.size, -1)[::step].T]
        if any((columns[j] == X[0, j]).all() for j in np.flatnonzero(~varies)):
            return False
    X = X[:, np.flatnonzero(varies)[-_judged_columns(rows) :]]
    unweighted = Rows(sample.size, X.shape[1], (X,), np.arange(float(sample.size)))
    return _factored(unweighted, _means(unweighted), _SAMPLE_ALLOWANCE) is not None


def _factored(
    rows: Rows, shifts: np.ndarray, allowance: float = 1
) -> tuple[Moments, np.ndarray, Cholesky] | None:
    """Float64 moments and their factor, if they are precise enough to need no choice of rank."""
    if (found := _quick_moments(rows, shifts)) is None:
        return None
    moments, centre = found
    cholesky = factorise(moments, True, give_up=True)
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
