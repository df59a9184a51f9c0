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
from collections.abc import Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import MAX_COLUMNS, MIN_WEIGHT, InvalidRows, Rows
from gramfit.core.threads import in_order, row_ranges
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.linalg.least_squares import LeastSquaresFit, is_resolved, solve, without_rounding
from gramfit.linalg.linear_predictor import LinearPredictor, fitted_in_parts
from gramfit.linalg.moments import (
    PRECISION,
    Moments,
    empty_moments,
    moments_of,
    note_epsilons,
    rounded_integer_column,
)

# Below any of these, the exact pass is as quick.
_LEAST_COLUMNS = 8 * kernels.LANES
_LEAST_ROWS_PER_COLUMN = 8
_LEAST_PRODUCTS = 1e8

# ‖Δ‖₂ / √columns, with each column of length one. Values that repeat round the same way for a whole
# block of rows, and come nearest to this. Others stay a hundred times below it.
_SUM_ERROR = 2e-15
_WORST_PRECISION = 1e-11  # of a variance, and so half that of a standard error
_SAMPLE_ALLOWANCE = 10  # twice as many rows as columns make the condition about so much worse
_INVERSE_ITERATIONS = 6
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
    moments.scaling[PRECISION] = precision = _sum_error(moments) * _inverse_norm(cholesky)
    return (moments, centre, cholesky) if precision <= allowance * _WORST_PRECISION else None


def _sum_error(moments: Moments) -> float:
    return _SUM_ERROR * math.sqrt(moments.width)


def _arrays(rows: Rows) -> list[np.ndarray]:
    return [each for each in (*rows.dense, rows.y, rows.weights) if each is not None]


def _chunks(rows: Rows, span: tuple[int, int]) -> Iterator[tuple[np.ndarray, int, bool]]:
    """The last arguments of either pass's kernel."""
    for _, size, description in kernels.chunks(_arrays(rows), *span, rows.width + 2):
        yield description, size, rows.weights is not None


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
    note_epsilons(scaling, _arrays(rows)[: len(rows.dense) + 1], (0, rows.size))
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
    for arguments in _chunks(rows, span):
        kernels.accumulate_quickly(moments.gram, moments.scaling, *arguments)
    return moments


def _merge_into(total: Moments, part: Moments) -> Moments:
    kernels.merge_into(total.gram, total.scaling, part.gram, part.scaling)
    return total


def _solve_roughly(cholesky: Cholesky, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What elimination makes of `vector` as one more column of G̃, and G̃⁻¹ times it."""
    upper, count = cholesky.upper.gram, len(vector)
    eliminated, solution = np.zeros((2, upper.shape[1]))
    eliminated[:count] = vector
    kernels.solve_roughly(upper, cholesky.pivots, count, eliminated, solution)
    return eliminated[:count], solution[:count]


def _inverse_norm(cholesky: Cholesky) -> float:
    """‖G̃⁻¹‖₂ with each column of length one, by inverse iteration from a patternless start."""
    lengths, growth = cholesky.noise, 1.0
    vector = np.sin(np.arange(1.0, len(lengths) + 1) ** 2)
    for _ in range(_INVERSE_ITERATIONS):
        vector = lengths * _solve_roughly(cholesky, lengths * vector / growth)[1]
        growth = math.sqrt((vector * vector).sum())
    return growth


def _refined(
    rows: Rows, moments: Moments, centre: np.ndarray, cholesky: Cholesky
) -> QuickFit | None:
    """Refine once, or twice for a coefficient or residuals near zero. It corrects its arguments."""
    linear_predictor, _, noise = solve(cholesky, 0)
    for _ in range(2):
        gradient, squares = _residual_products(rows, linear_predictor, centre)
        eliminated, step = _solve_roughly(cholesky, gradient)
        gain = float((gradient * step).sum())  # the fall in RSS
        if not math.isfinite(gain + squares):
            return None
        rss = max(squares - gain, 0.0)
        # The response's products become those of Xb + r. By the normal equations, Xb has its own.
        high, upper, y = linear_predictor.coef[0], cholesky.upper.gram, len(step)
        fit = np.append(high[-1] - moments.shifts[-1], high[1:-1])
        change = squares - upper[0, y, y] + 2 * (gradient * fit).sum()
        _add_to_response(moments.gram, np.append(gradient, change))
        _add_to_response(upper, np.append(eliminated, 0.0))
        upper[:, y, y] = rss, 0.0
        linear_predictor = _moved(linear_predictor, step)
        if _is_settled(moments, cholesky, linear_predictor, abs(gain), rss):
            break
    norm = math.sqrt(rss)
    if is_resolved(cholesky.rcond, norm, noise):
        return QuickFit(moments, cholesky, LeastSquaresFit(linear_predictor, norm))
    return QuickFit(moments, cholesky, without_rounding(linear_predictor, norm, cholesky, 0))


def _residual_products(
    rows: Rows, linear_predictor: LinearPredictor, centre: np.ndarray
) -> tuple[np.ndarray, float]:
    """XᵀWr for the shifted [ones, predictors], and rᵀWr. The pass measures from `centre`."""
    width, size = len(centre), kernels.padded(len(centre))
    high, low = fitted_in_parts(linear_predictor, Rows(1, rows.width, (centre[None, 1:-1],)))
    multipliers, padded_centre = np.zeros((2, 1, size)), np.append(centre, [0.0] * (size - width))
    multipliers[:, 0, :width] = -linear_predictor.coef
    multipliers[:, 0, 0] = kernels.dd_add((centre[-1], 0.0), (-high[0], -low[0]))
    multipliers[:, 0, width - 1] = 1.0, 0.0

    def of_range(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        products = np.zeros((2, 2, size))
        for arguments in _chunks(rows, span):
            kernels.add_residual_products(products, multipliers, padded_centre, *arguments)
        return products[0], products[1]

    parts = in_order(of_range, row_ranges(rows.size, 4 * width))
    products, squares = reduce(kernels.dd_add, parts)[0]
    gradient = products[: width - 1] - (linear_predictor.centre - centre[:-1]) * products[0]
    return gradient, float(squares.sum())


def _add_to_response(gram: np.ndarray, change: np.ndarray) -> None:
    column = gram[:, : len(change), len(change) - 1]
    column[:] = kernels.dd_add(tuple(column), (change, 0.0))


def _moved(linear_predictor: LinearPredictor, step: np.ndarray) -> LinearPredictor:
    """Plus a step in [f(centre), slopes]."""
    centre, coef = linear_predictor
    change = np.concatenate([[step[0] - (step * centre).sum()], step[1:], step[:1]])
    return LinearPredictor(centre, np.array(kernels.dd_add(tuple(coef), (change, 0.0))))


def _is_settled(
    moments: Moments, cholesky: Cholesky, linear_predictor: LinearPredictor, gain: float, rss: float
) -> bool:
    """Whether every coefficient and RSS has its digits, after a step that lowered RSS by `gain`.

    The fitted values err by ρ √gain at most, and coefficient j by that times √(G⁻¹)ⱼⱼ.
    """
    inverse_norm = moments.precision / _sum_error(moments)
    errors = moments.precision * math.sqrt(gain * inverse_norm) / cholesky.noise
    errors[0] = math.hypot(errors[0], *(errors * linear_predictor.centre))
    settled = (errors <= 1e-15 * abs(linear_predictor.coef[0, :-1])).all()
    return bool(settled and moments.precision * gain <= _WORST_PRECISION * rss)
