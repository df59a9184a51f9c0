"""Least squares for many well-conditioned columns: float64 moments, refined by exact residuals.

Sums in float64 take a quarter of the work, and give G̃ = G + Δ. Their *precision* is the least ρ
with |vᵀΔv| ≤ ρ vᵀGv for every v. So it bounds the relative error of every variance and pivot, for
any subset or combination of the columns, and it can only fall as rows are added.

A pass then takes r = y - Xb and g = XᵀWr exactly, and b ← b + G̃⁻¹g leaves ρ of the error. It also
corrects the response's moments, to those of Xb + r. So the moments give the refined fit, and err
for other coefficients only in proportion to their distance from it.

A cautious bound on ρ decides whether this way is taken. The first g is Δ times [b, -1], so it then
measures ρ, which is most often some hundred times smaller. The moments keep that measure.

Whatever doesn't suit this gets None, and is left to the exact moments.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import reduce
from itertools import takewhile
from threading import Event
from typing import NamedTuple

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
    is_settled,
    precision_bound,
    sum_error,
)
from gramfit.linalg.epsilons import note_epsilons, rounded_integer_column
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
)
from gramfit.linalg.sampling import Subsample, all_vary, row_count, subsample_of

# Below any of these, the exact pass is as quick.
_LEAST_COLUMNS = 48 if kernels.LANES == 8 else 32  # for each response
_LEAST_ROWS_PER_COLUMN = 8
_LEAST_PRODUCTS = 1e8

_JUDGING_WORK = 2  # judging a sample takes as long as summing so many times its rows
_MOST_OFFSET = 1e3  # of a column that the exact residuals can't centre, in units of its spread
_SAFE_SIZE = 2.0**100  # up to this, and down to its inverse, a column needs no scale

# The error of sums in float64, in the units of `correction.sum_error`, as seen in trials.
_LEAST_ERROR = 1e-18  # of values that never repeat
_REPEATED_ERROR = 2e-16  # of values that always do


class QuickFit(NamedTuple):
    moments: Moments
    cholesky: Cholesky
    fits: list[LeastSquaresFit]  # one for each response


class _Refined(NamedTuple):
    fit: LeastSquaresFit
    first_error: float  # ‖X(b - b̃)‖ for the unrefined b̃, over the norm of the terms of Xb̃ - y


def quick_fit(batches: Sequence[Rows], intercept: bool) -> QuickFit | None:
    """The fit to all the batches, if this way is quicker and gives all the promised digits."""
    if not (_pays(batches) and are_plain(batches)):
        return None
    with np.errstate(all="ignore"):  # what isn't finite is found in the sums
        sample = subsample_of(batches)
        summed = _summed_if_promising(batches, sample, intercept)
        completed = summed and _completed(summed, batches, intercept)
        if not completed:
            return None
        moments, centre = completed
        cholesky = factorise(moments, intercept, give_up=True)
        has_full_rank = cholesky.rank == moments.predictors + intercept
        bound = precision_bound(cholesky) if has_full_rank else math.inf
        if not bound <= WORST_PRECISION:
            return None
        fits, errors = [], []
        for response in range(moments.responses):
            refined = _refined(batches, response, moments, centre, cholesky, bound)
            if refined is None:
                return None
            fits.append(refined.fit)
            errors.append(refined.first_error)
    precision = _measured_precision(moments, bound, max(errors), sample)
    moments.scaling[PRECISION] = cholesky.upper.scaling[PRECISION] = precision
    return QuickFit(moments, cholesky, fits)


def is_wide_enough(width: int, responses: int = 1) -> bool:
    """Whether so many predictors could make this way the quicker."""
    return _LEAST_COLUMNS * responses <= width <= MAX_COLUMNS


def _pays(batches: Sequence[Rows]) -> bool:
    width = batches[0].width
    return is_wide_enough(width, batches[0].responses) and row_count(batches) >= max(
        _LEAST_ROWS_PER_COLUMN * width, _LEAST_PRODUCTS / width**2
    )


def _measured_precision(moments: Moments, bound: float, error: float, sample: Subsample) -> float:
    """A typical ρ, from the `error` that refinement found.

    That shows Δ only in the columns that the response depends on, so repeated values in any column
    set a floor.
    """
    inverse_norm = bound / sum_error(moments)
    floor = max(_LEAST_ERROR, _REPEATED_ERROR * sample.repetition()) * math.sqrt(moments.width)
    return min(bound, max(error, floor) * math.sqrt(inverse_norm))


def _looks_well_conditioned(
    batches: Sequence[Rows], X: np.ndarray, means: np.ndarray, intercept: bool
) -> bool:
    """A guess from a sample X, which only saves time: all the rows are judged later.

    A column that is constant in the sample may be a rare dummy, so more of its rows are looked at.
    """
    size, width = X.shape
    constants = X[0] * intercept  # without an intercept, only zeros are redundant
    is_constant = (constants == X).all(axis=0)
    if is_constant.any() and not all_vary(batches, constants, np.flatnonzero(is_constant), size):
        return False
    shifts = np.where(is_constant, constants, means[:width] * intercept)
    moments = _range_moments([Rows(size, width, (X,))], shifts, [(0, size)])
    moments.gram[0, 0] *= intercept
    pivots = np.zeros((kernels.PIVOT_ROWS, moments.gram.shape[1]))
    if not kernels.factor_roughly(moments.gram, pivots, moments.width):
        return False
    # By the Marchenko-Pastur law, few rows for each column shrink the least eigenvalue so much.
    shrinkage = (1 - math.sqrt(width / size)) ** 2
    inverse_norm = kernels.inverse_norm(moments.gram, pivots, moments.width) * shrinkage
    return sum_error(moments) * inverse_norm <= WORST_PRECISION


def _completed(
    moments: Moments, batches: Sequence[Rows], intercept: bool
) -> tuple[Moments, np.ndarray] | None:
    """The moments, and those of their shifts that can be subtracted exactly, with 0 for the rest.

    None for values that need a scale or a shift of two parts, or that the exact pass would refuse.
    """
    moments = moments._replace(rows=row_count(batches))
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
        and rounded_integer_column(gram, scaling) is None
    )
    return (moments, centre) if suits else None


def _summed_if_promising(
    batches: Sequence[Rows], sample: Subsample, intercept: bool
) -> Moments | None:
    """The float64 sums of all the rows, unless the sample looks ill-conditioned.

    The first task judges it, and has fewer rows for that. The others begin, and stop if it fails.
    """
    shifts, size, failed = sample.shifts(), row_count(batches), Event()
    width = 1 + len(shifts)
    lead, step = _JUDGING_WORK * len(sample.X), max(1024, size // 32)

    def task(span: tuple[int, int]) -> Moments:
        with np.errstate(all="ignore"):  # each thread has its own setting
            if span[0] == 0 and not _looks_well_conditioned(batches, sample.X, shifts, intercept):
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
    batches: Sequence[Rows],
    response: int,
    moments: Moments,
    centre: np.ndarray,
    cholesky: Cholesky,
    bound: float,
) -> _Refined | None:
    """Refine once, or twice for a coefficient or residuals near zero. It corrects its arguments."""
    linear_predictor, _, noise = solve(cholesky, response)
    slope_terms = linear_predictor.coef[0, 1:-1] * cholesky.noise[1:]
    response_term = cholesky.pivots[kernels.COLUMN_NOISE, moments.predictors + 1 + response]
    gains = []
    for _ in range(2):
        correction = corrected(batches, response, linear_predictor, cholesky, centre)
        if correction is None:
            return None
        _correct_response(moments, cholesky, response, linear_predictor, correction)
        linear_predictor, norm = correction.linear_predictor, math.sqrt(correction.rss)
        gains.append(abs(correction.gain))
        if is_settled(correction, cholesky, bound):
            break
    first_error = math.sqrt(gains[0]) / math.hypot(response_term, *slope_terms.tolist())
    if is_resolved(cholesky.rcond, norm, noise):
        return _Refined(LeastSquaresFit(linear_predictor, norm), first_error)
    return _Refined(without_rounding(linear_predictor, norm, cholesky, response), first_error)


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
