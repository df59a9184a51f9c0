"""The within transformation: each column less its effects.

An error in the effects enters the slopes squared, so one solution is nearly always enough. Where
little is left of a column, or the weights are very uneven, they are refined in double-double.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import LONG_TO_COMPUTE, Rows, by_column
from gramfit.core.threads import in_order
from gramfit.fitting.absorbing.panel import Panel
from gramfit.fitting.absorbing.reading import Coded, columns_of, with_columns
from gramfit.fitting.absorbing.solver import Solver, not_converged
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.linalg.moments import Moments, merge, moments_of

_LITTLE_LEFT = 1e-4  # of a column's sum of squares, after the effects and the columns before it
_UNEVEN = 1e4  # a ratio of weights
_SETTLED = 1e-17  # a correction's sum of squares, over that of what is left
_NOISE = 1e-30  # of a column's sum of squares: about that of its values' rounding to float64
_OUR_ROUNDING = 1e-22  # of a column's norm: what refinement may leave of one that is absorbed
_MOST_ROUNDS = 10
_CHUNK_VALUES = 1 << 18
_LEAST_ROWS = 1 << 13


class Projection(NamedTuple):
    """The regression on the dummies of each column: the predictors, and then the response."""

    shifts: np.ndarray  # the means
    high: np.ndarray  # a row for each column, with the effect of each level
    low: np.ndarray | None  # their next 16 digits, once refined
    vanishes: np.ndarray  # whether only rounding is left of the column


def within(panel: Panel) -> tuple[Projection, Moments]:
    """The regression, and the moments of its residuals."""
    solver = panel.system and Solver(panel, panel.system)
    shifts, scales = panel.moments.means[1:], panel.moments.scales[1:]

    def effects_of(sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        effects = solver.solve(sums, _NOISE * squares) if solver else sums / panel.totals
        effects /= scales[:, None]
        return effects

    sums = _level_sums(panel, panel.reader.coded(), shifts, compensated=False)
    high = effects_of(sums, panel.squares)
    projection = Projection(shifts, high, None, np.zeros(len(high), bool))
    moments, totals = _moments(panel, projection), panel.squares
    # Each column's sum of squares after the effects and the columns before it, in the same units.
    inverses = _factorise_all(moments, False).inverse_pivots[1:]
    left = np.divide(1, inverses, out=np.zeros_like(inverses), where=inverses > 0)
    left *= (scales / moments.scales[1:] * (left > 0)) ** 2
    if (left > _LITTLE_LEFT * totals).all() and panel.weight_ratio <= _UNEVEN:
        return projection, moments
    rounding = np.maximum(
        _factorise_all(panel.moments, True).rounding[1:], _OUR_ROUNDING * np.sqrt(abs(totals))
    )
    return _refined(panel, projection, rounding, effects_of)


def residualised(panel: Panel, projection: Projection) -> Iterator[Coded]:
    """A pass over the rows, each column less its effects."""
    for part, codes in panel.reader.coded():
        columns = columns_of(part.rows)
        out = np.empty((len(columns), part.rows.size))
        fill = partial(_subtract, panel, projection, columns, codes, 0, out)
        by_column(fill, range(len(out)), part.rows.size >= LONG_TO_COMPUTE)
        yield part._replace(rows=with_columns(part.rows, list(out))), codes


def _refined(
    panel: Panel,
    projection: Projection,
    rounding: np.ndarray,
    effects_of: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[Projection, Moments]:
    """Add the residuals' own effects, until they are negligible or only `rounding` is left."""
    scales, low = panel.moments.scales[1:], np.zeros_like(projection.high)
    for _ in range(_MOST_ROUNDS):
        squares = np.zeros(len(scales))
        parts = _adding_squares(residualised(panel, projection._replace(low=low)), scales, squares)
        sums = _level_sums(panel, parts, np.zeros(len(scales)), compensated=True)
        vanishes = squares <= rounding**2
        sums[vanishes] = 0.0
        step = effects_of(sums, squares)
        high, low = kernels.two_sum(projection.high, low + step)
        projection = projection._replace(high=high)
        if (abs(np.einsum("ij,ij->i", step, sums)) * scales <= _SETTLED * squares).all():
            projection = projection._replace(low=low, vanishes=vanishes)
            return projection, _with_rounding(_moments(panel, projection), rounding, squares)
    raise not_converged()


def _subtract(
    panel: Panel,
    projection: Projection,
    columns: list[np.ndarray],
    codes: np.ndarray,
    first: int,
    out: np.ndarray,
    j: int,
) -> None:
    """Fill in out[j] with column j's residuals, from row `first` on."""
    shifts, high, low, vanishes = projection
    if vanishes[j]:
        out[j] = 0.0
        return
    values = np.ascontiguousarray(columns[j][first : first + out.shape[1]], float)
    own = None if low is None else low[j]
    kernels.subtract_effects(values, shifts[j], codes, first, panel.offsets, high[j], own, out[j])


def _moments(panel: Panel, projection: Projection) -> Moments:
    """Those of the residuals, which are made a few at a time so that they stay in the cache."""
    step = max(_LEAST_ROWS, _CHUNK_VALUES // len(projection.high))

    def of_chunk(rows: Rows, columns: list[np.ndarray], codes: np.ndarray, first: int) -> Moments:
        out = np.empty((len(columns), min(step, rows.size - first)))
        for j in range(len(out)):
            _subtract(panel, projection, columns, codes, first, out, j)
        weights = None if rows.weights is None else rows.weights[first : first + step]
        return moments_of(Rows(out.shape[1], rows.width, (out[:-1].T,), out[-1], weights))

    def chunks() -> Iterator[Moments]:
        for (rows, *_), codes in panel.reader.coded():
            task = partial(of_chunk, rows, columns_of(rows), codes)
            yield from in_order(task, range(0, rows.size, step))

    return reduce(merge, chunks())


def _adding_squares(
    parts: Iterator[Coded], scales: np.ndarray, squares: np.ndarray
) -> Iterator[Coded]:
    """The same parts. Each column's Σ w z², in scaled units, is added to `squares`."""
    for part, codes in parts:
        weights = 1.0 if part.rows.weights is None else part.rows.weights
        for j, column in enumerate(columns_of(part.rows)):
            squares[j] += (np.square(column * scales[j]) * weights).sum()
        yield part, codes


def _level_sums(
    panel: Panel, parts: Iterator[Coded], shifts: np.ndarray, compensated: bool
) -> np.ndarray:
    """For each column, Σ w (x - shift) scale in each of all the levels.

    Sums of residuals nearly cancel. Uncompensated, the factors' totals would then disagree, and
    singular equations would have no solution.
    """
    scales, high = panel.moments.scales[1:], np.zeros((len(shifts), len(panel.totals)))
    low = np.zeros_like(high) if compensated else None

    def add(
        columns: list[np.ndarray], weights: np.ndarray | None, codes: np.ndarray, j: int
    ) -> None:
        values, errors = np.ascontiguousarray(columns[j], float), None if low is None else low[j]
        kernels.sum_by_level(
            values, shifts[j], scales[j], weights, codes, panel.offsets, high[j], errors
        )

    for part, codes in parts:
        weights = part.rows.weights
        weights = None if weights is None else np.ascontiguousarray(weights, float)
        task = partial(add, columns_of(part.rows), weights, codes)
        by_column(task, range(len(high)), part.rows.size >= LONG_TO_COMPUTE)
    return high if low is None else high + low


def _factorise_all(moments: Moments, intercept: bool) -> Cholesky:
    """The factor in which the response is the last of the columns."""
    return factorise(moments._replace(predictors=moments.width - 1, responses=0), intercept)


def _with_rounding(moments: Moments, rounding: np.ndarray, squares: np.ndarray) -> Moments:
    """Moments that know the rounding which the columns came with, beside what is left of them.

    The choice of rank then drops a combination of columns that the effects absorb.
    """
    scaling = moments.scaling.copy()
    shares = np.divide(rounding, np.sqrt(squares), out=np.zeros_like(squares), where=squares > 0)
    scaling[kernels.EPSILON, 1 : moments.width] = np.where(shares < 1, shares / 4, 0.0)
    return moments._replace(scaling=scaling)
