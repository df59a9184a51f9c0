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
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import reduce
from itertools import takewhile
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import MAX_COLUMNS, MIN_WEIGHT, InvalidRows, Rows
from gramfit.core.threads import in_order, row_ranges
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.linalg.correction import (
    WORST_PRECISION,
    Correction,
    are_plain,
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
    merge,
    merge_in_place,
    moments_at_once,
    moments_of,
    note_epsilons,
    rounded_integer_column,
)

# Below any of these, the exact pass is as quick.
_LEAST_COLUMNS = 48 if kernels.LANES == 8 else 32  # for each response
_LEAST_ROWS_PER_COLUMN = 8
_LEAST_PRODUCTS = 1e8

_SAMPLED_SHARE = 1 / 64  # of the rows, unless the columns need more
_JUDGING_WORK = 2  # judging a sample takes as long as summing so many times its rows
_MOST_OFFSET = 1e3  # of a column that the exact residuals can't centre, in units of its spread
_SAFE_SIZE = 2.0**100  # up to this, and down to its inverse, a column needs no scale


class QuickFit(NamedTuple):
    moments: Moments
    cholesky: Cholesky
    fits: list[LeastSquaresFit]  # one for each response


def quick_fit(batches: Sequence[Rows], intercept: bool) -> QuickFit | None:
    """The fit to all the batches, if this way is quicker and gives all the promised digits."""
    if not (_pays(batches) and are_plain(batches)):
        return None
    with np.errstate(all="ignore"):  # what isn't finite is found in the sums
        sample = _sample(batches)
        shifts = _means(sample)
        summed = _summed_if_promising(batches, sample, shifts, intercept)
        if summed is None or (found := _completed(summed, batches, intercept)) is None:
            return None
        moments, centre = found
        if (cholesky := _precise_factor(moments, intercept)) is None:
            return None
        fits = [_refined(batches, at, moments, centre, cholesky) for at in range(moments.responses)]
    return QuickFit(moments, cholesky, [*filter(None, fits)]) if all(fits) else None


def is_wide_enough(width: int, responses: int = 1) -> bool:
    """Whether so many predictors could make this way the quicker."""
    return _LEAST_COLUMNS * responses <= width <= MAX_COLUMNS


def _size(batches: Sequence[Rows]) -> int:
    return sum(rows.size for rows in batches)


def _pays(batches: Sequence[Rows]) -> bool:
    width = batches[0].width
    return is_wide_enough(width, batches[0].responses) and _size(batches) >= max(
        _LEAST_ROWS_PER_COLUMN * width, _LEAST_PRODUCTS / width**2
    )


def _sample(batches: Sequence[Rows]) -> Rows:
    """A row from each of some stretches, as one matrix. No period in the data falls in step."""
    size, width = _size(batches), batches[0].width
    count = min(size, max(min(int(size * _SAMPLED_SHARE), 4 * width), width + width // 8) + 64)
    stretch = np.arange(count)
    at = stretch * size // count + stretch**3 % 1_000_003 % (size // count)
    starts = np.cumsum([0, *(rows.size for rows in batches)])
    places = np.split(at, np.searchsorted(at, starts[1:-1]))
    parts = [
        rows.take(own - start) for rows, own, start in zip(batches, places, starts, strict=False)
    ]
    X = _stacked(
        [part.dense[0] if len(part.dense) == 1 else np.column_stack(part.dense) for part in parts]
    )
    y = _stacked([part.y for part in parts])
    weights = None if parts[0].weights is None else _stacked([part.weights for part in parts])
    return Rows(count, width, (X.reshape(count, width),), y, weights)


def _stacked(arrays: list[Any]) -> np.ndarray:
    """In float64 and C order, so that sums over it have the same bits for any input."""
    return np.ascontiguousarray(arrays[0] if len(arrays) == 1 else np.concatenate(arrays), float)


def _means(sample: Rows) -> np.ndarray:
    """Of [predictors, responses]."""
    assert sample.y is not None
    weights = np.ones(sample.size) if sample.weights is None else sample.weights
    sums = np.einsum("i,ij", weights, sample.dense[0]), np.einsum("i,i...", weights, sample.y)
    means: np.ndarray = np.append(*sums) / weights.sum()
    return means


def _looks_well_conditioned(
    batches: Sequence[Rows], sample: Rows, means: np.ndarray, intercept: bool
) -> bool:
    """A guess from the sample, which only saves time: all the rows are judged later.

    A column that is blank in the sample may be a rare dummy, so more of its rows are looked at.
    """
    (X,) = sample.dense
    blanks = X[0] * intercept
    is_blank = (blanks == X).all(axis=0)
    if is_blank.any() and not _all_vary(batches, blanks, np.flatnonzero(is_blank), sample.size):
        return False
    shifts = np.where(is_blank, blanks, means[: sample.width] * intercept)
    moments = _range_moments([Rows(sample.size, sample.width, (X,))], shifts, [(0, sample.size)])
    moments.gram[0, 0] *= intercept
    pivots = np.zeros((kernels.PIVOT_ROWS, moments.gram.shape[1]))
    if not kernels.factor_roughly(moments.gram, pivots, moments.width):
        return False
    # By the Marchenko-Pastur law, few rows for each column shrink the least eigenvalue so much.
    shrinkage = (1 - math.sqrt(sample.width / sample.size)) ** 2
    return float64_precision(moments, pivots) * shrinkage <= WORST_PRECISION


def _all_vary(batches: Sequence[Rows], blanks: np.ndarray, at: np.ndarray, sampled: int) -> bool:
    """Whether each of the columns `at` has another value, among many more rows than the sample."""
    step = max(1, int(_size(batches) * _SAMPLED_SHARE) // sampled) | 1
    for rows in filter(lambda rows: rows.size, batches):
        columns = [each for array in rows.dense for each in array.reshape(rows.size, -1)[::step].T]
        at = at[[(columns[j] == blanks[j]).all() for j in at]]
        if not len(at):
            return True
    return False


def _precise_factor(moments: Moments, intercept: bool) -> Cholesky | None:
    """The factor, if the moments are precise enough to need no choice of rank. It notes that."""
    cholesky = factorise(moments, intercept, give_up=True)
    if cholesky.rank < moments.predictors + intercept or cholesky.rcond < kernels.ONE_PASS_RCOND:
        return None
    precision = float64_precision(cholesky.upper, cholesky.pivots)
    moments.scaling[PRECISION] = cholesky.upper.scaling[PRECISION] = precision
    return cholesky if precision <= WORST_PRECISION else None


def _completed(
    moments: Moments, batches: Sequence[Rows], intercept: bool
) -> tuple[Moments, np.ndarray] | None:
    """The moments, and those of their shifts that can be subtracted exactly, with 0 for the rest.

    None for values that need a scale or a shift of two parts, or that the exact pass would refuse.
    """
    moments = moments._replace(rows=_size(batches))
    gram, scaling, width = moments.gram, moments.scaling, moments.width
    scaling[kernels.SQUARED_WEIGHTS] = moments.rows
    if batches[0].weights is not None:  # their own sums count observations, and must be exact
        try:
            alone = reduce(
                merge, (moments_of(Rows(r.size, 0, (), None, r.weights)) for r in batches)
            )
        except InvalidRows:
            return None
        gram[:, 0, 0], scaling[:, 0] = alone.gram[:, 0, 0], alone.scaling[:, 0]
        moments = moments._replace(rows=alone.rows, log_weight=alone.log_weight)
    reach = scaling[kernels.PEAK, :width].copy()
    scaling[kernels.PEAK, :width] = peaks = reach + abs(moments.shifts)
    for rows in batches:
        assert rows.y is not None
        note_epsilons(scaling, [*rows.dense, rows.y], (0, rows.size))
    if not intercept:
        kernels.recentre(gram, scaling, np.zeros(width))
    # Subtraction is exact between numbers within a factor of two.
    centre = np.where(reach < 0.5 * abs(moments.shifts), moments.shifts, 0.0)
    spreads = np.sqrt(gram[0].diagonal()[:width] / moments.weight)
    suits = (
        moments.weight >= MIN_WEIGHT
        and ((spreads >= 1 / _SAFE_SIZE) & (spreads < math.inf) & (peaks <= _SAFE_SIZE)).all()
        and (abs(moments.shifts - centre) <= _MOST_OFFSET * spreads).all()
        and rounded_integer_column(moments) is None
    )
    return (moments, centre) if suits else None


def _summed_if_promising(
    batches: Sequence[Rows], sample: Rows, shifts: np.ndarray, intercept: bool
) -> Moments | None:
    """The float64 sums of all the rows, unless the sample looks ill-conditioned.

    The first task judges it, and has fewer rows for that. The others begin, and stop if it fails.
    """
    width, size, failed = 1 + len(shifts), _size(batches), Event()
    lead, step = _JUDGING_WORK * sample.size, max(1024, size // 32)

    def task(span: tuple[int, int]) -> Moments:
        with np.errstate(all="ignore"):  # each thread has its own setting
            if span[0] == 0 and not _looks_well_conditioned(batches, sample, shifts, intercept):
                failed.set()
        start, stop = span[0] - lead, span[1] - lead
        steps = ((at, min(at + step, stop)) for at in range(start, stop, step))
        return _range_moments(batches, shifts, takewhile(lambda _: not failed.is_set(), steps))

    ranges = row_ranges(lead + size, width * (width / 8 + 6), 600 * width * width)
    with closing(in_order(task, ranges, moments_at_once(width))) as parts:
        first = next(parts)
        return None if failed.is_set() else reduce(merge_in_place, parts, first)


def _range_moments(
    batches: Sequence[Rows], shifts: np.ndarray, spans: Iterable[tuple[int, int]]
) -> Moments:
    moments = empty_moments(batches[0].width, batches[0].responses)
    moments.scaling[kernels.SHIFT, 1 : moments.width] = shifts
    for span in spans:
        for chunk in described(batches, span):
            kernels.accumulate_quickly(moments.gram, moments.scaling, *chunk)
    return moments


def _refined(
    batches: Sequence[Rows], response: int, moments: Moments, centre: np.ndarray, cholesky: Cholesky
) -> LeastSquaresFit | None:
    """Refine once, or twice for a coefficient or residuals near zero. It corrects its arguments."""
    linear_predictor, _, noise = solve(cholesky, response)
    for _ in range(2):
        if (correction := corrected(batches, response, linear_predictor, cholesky, centre)) is None:
            return None
        _correct_response(moments, cholesky, response, linear_predictor, correction)
        linear_predictor, norm = correction.linear_predictor, math.sqrt(correction.rss)
        if is_settled(correction, cholesky, moments.precision):
            break
    if is_resolved(cholesky.rcond, norm, noise):
        return LeastSquaresFit(linear_predictor, norm)
    return without_rounding(linear_predictor, norm, cholesky, response)


def _correct_response(
    moments: Moments,
    cholesky: Cholesky,
    response: int,
    before: LinearPredictor,
    correction: Correction,
) -> None:
    """Make Xᵀy = G̃b + g and yᵀy = bᵀG̃b + 2bᵀg + rᵀr, in the moments and their factor.

    By the normal equations, they are G̃b and bᵀG̃b + RSS so far, with RSS the last pivot.
    """
    upper, count, gradient = cholesky.upper.gram, moments.predictors + 1, correction.gradient
    y = count + response
    b = np.append(before.coef[0, -1] - moments.shifts[y], before.coef[0, 1:-1])
    change = correction.squares - upper[0, y, y] + 2 * (b * gradient).sum()
    for sums, terms in (
        (moments.gram[:, :count, y], gradient),
        (moments.gram[:, y, y], change),
        (upper[:, :count, y], correction.eliminated),
    ):
        sums[:] = kernels.dd_add(tuple(sums), (terms, 0.0))
    upper[:, y, y] = correction.rss, 0.0
