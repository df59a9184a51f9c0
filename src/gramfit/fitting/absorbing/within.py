"""The within transformation: each column less its effects.

An error in the effects enters the slopes squared, so one solution is nearly always enough. Where
little is left of a column, or the weights are very uneven, they are refined in double-double.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Part, Stream
from gramfit.core.threads import in_order
from gramfit.design.base import Design
from gramfit.estimators.problem import Problem
from gramfit.fitting.absorbing.panel import Panel
from gramfit.fitting.absorbing.reading import Coded, columns_of, with_columns
from gramfit.fitting.absorbing.solver import Solver, not_converged
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.linalg.moments import Moments, centred

_LITTLE_LEFT = 1e-4  # of a column's sum of squares, after the effects and the columns before it
_UNEVEN = 1e4  # a ratio of weights
_SETTLED = 1e-17  # a correction's sum of squares, over that of what is left
_OUR_ROUNDING = 1e-22  # of a column's norm: what refinement may leave of one that is absorbed
_MOST_ROUNDS = 10


class Projection(NamedTuple):
    """The regression on the dummies of each column: the predictors, and then the response."""

    shifts: np.ndarray  # the means
    high: np.ndarray  # a row for each column, with the effect of each level
    low: np.ndarray | None  # their next 16 digits, once refined
    vanishes: np.ndarray  # whether only rounding is left of the column


class Within(NamedTuple):
    projection: Projection
    coded: Callable[[], Iterator[Coded]]  # a pass over the residualised rows
    moments: Moments


def within(panel: Panel, design: Design) -> Within:
    solver = panel.system and Solver(panel.system, panel.totals, panel.free)
    shifts, scales = panel.moments.means[1:], panel.moments.scales[1:]

    def effects_of(sums: np.ndarray) -> np.ndarray:
        return solver.solve(sums) if solver else sums / panel.totals

    high = effects_of(_level_sums(panel, panel.reader.coded(), shifts))
    high /= scales[:, None]
    found = _residualise(panel, design, Projection(shifts, high, None, np.zeros(len(high), bool)))
    totals = centred(panel.moments, True).diagonal()
    pivots = _factorise_all(found.moments, False).inverse_pivots[1:]
    pivots = np.divide(1, pivots, out=np.zeros_like(pivots), where=pivots > 0)
    left = pivots * (scales / found.moments.scales[1:]) ** 2
    if (left >= _LITTLE_LEFT * totals).all() and panel.weight_ratio <= _UNEVEN:
        return found

    rounding = np.maximum(
        _factorise_all(panel.moments, True).rounding[1:], _OUR_ROUNDING * np.sqrt(abs(totals))
    )
    projection = found.projection._replace(low=np.zeros_like(high))
    for _ in range(_MOST_ROUNDS):
        squares = np.zeros(len(high))
        parts = _residual_parts(panel, projection, squares)
        sums = _level_sums(panel, parts, np.zeros(len(high)))
        vanishes = squares <= rounding**2
        sums[vanishes] = 0.0
        step = effects_of(sums)
        settled = abs(np.einsum("ij,ij->i", step, sums)) <= _SETTLED * squares
        high, low = kernels.two_sum(projection.high, projection.low + step / scales[:, None])
        projection = projection._replace(high=high, low=low)
        if settled.all():
            found = _residualise(panel, design, projection._replace(vanishes=vanishes))
            return found._replace(moments=_with_rounding(found.moments, rounding, squares))
    raise not_converged()


def _residual_part(panel: Panel, projection: Projection, part: Part, codes: np.ndarray) -> Part:
    shifts, high, low, vanishes = projection
    columns, out = columns_of(part.rows), np.empty((len(high), part.rows.size))

    def fill(j: int) -> None:
        values, own = kernels.read_only(columns[j], np.float64), None if low is None else low[j]
        kernels.subtract_effects(values, shifts[j], codes, panel.offsets, high[j], own, out[j])

    out[vanishes] = 0.0
    list(in_order(fill, np.flatnonzero(~vanishes).tolist()))
    return part._replace(rows=with_columns(part.rows, list(out)))


def _residualise(panel: Panel, design: Design, projection: Projection) -> Within:
    def again() -> Iterator[Coded]:
        for part, codes in panel.reader.coded():
            yield _residual_part(panel, projection, part, codes), codes

    coded = again if panel.reader.held is None else list(again()).__iter__
    source = Stream(lambda: (part for part, _ in coded()))
    return Within(projection, coded, Problem(source, design).moments)


def _residual_parts(panel: Panel, projection: Projection, squares: np.ndarray) -> Iterator[Coded]:
    """The residualised parts. Each column's Σ w z², in scaled units, is added to `squares`."""
    scales = panel.moments.scales[1:]
    for part, codes in panel.reader.coded():
        part = _residual_part(panel, projection, part, codes)
        weights = 1.0 if part.rows.weights is None else part.rows.weights
        for j, column in enumerate(columns_of(part.rows)):
            squares[j] += (np.square(column * scales[j]) * weights).sum()
        yield part, codes


def _level_sums(panel: Panel, parts: Iterator[Coded], shifts: np.ndarray) -> np.ndarray:
    """For each column, Σ w (x - shift) scale in each of all the levels."""
    scales, sums = panel.moments.scales[1:], np.zeros((len(shifts), len(panel.totals), 2))

    def add(columns: list[np.ndarray], weights: np.ndarray, codes: np.ndarray, j: int) -> None:
        values = kernels.read_only(columns[j], np.float64)
        kernels.sum_by_level(values, shifts[j], scales[j], weights, codes, panel.offsets, sums[j])

    for part, codes in parts:
        weights = part.rows.weights
        weights = None if weights is None else kernels.read_only(weights, np.float64)
        list(in_order(partial(add, columns_of(part.rows), weights, codes), range(len(sums))))
    return sums[..., 0] + sums[..., 1]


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
