"""The Cholesky factor of moments, and what is read from it: rank, relations, the inverse."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit.kernels import cholesky
from gramfit.kernels.threads import in_order, thread_count
from gramfit.kernels.vector import LANES
from gramfit.moments import Moments

_PANEL = 64  # rows eliminated one by one, before tiles take them out of all the rest


class Factor(NamedTuple):
    """Arrays count the ones as column 0, with or without an intercept, and are in scaled units."""

    upper: Moments  # with U in place of the Gram matrix; see `kernels.cholesky`
    pivots: np.ndarray
    intercept: bool
    rank: int
    clarity: float  # the least among the kept columns; the coefficients err by 1e-30 / clarity²
    tolerance: float  # the least 1 - R² of a kept column on those before it

    @property
    def kept(self) -> np.ndarray:
        return self.inverse_pivots != 0

    @property
    def aliased(self) -> np.ndarray:
        """The positions of the predictors that were dropped."""
        return 1 + np.flatnonzero(~self.kept[1:])

    @property
    def noise(self) -> np.ndarray:
        """For each column, the norm to which rounding errors in it are relative."""
        return self.pivots[cholesky.NOISE, : self.upper.predictors + 1]

    @property
    def spread(self) -> np.ndarray:
        """Each column's norm: about its mean, if there is an intercept."""
        return np.sqrt(self.pivots[cholesky.SPREAD, : self.upper.predictors + 1])

    @property
    def rounding(self) -> np.ndarray:
        """The norm of the rounding errors that each column may have come with."""
        return self.pivots[cholesky.ROUNDING, : self.upper.predictors + 1]

    @property
    def row_rounding(self) -> np.ndarray:
        """A bound on the rounding error that any one row has in each column."""
        upper = self.upper
        share = cholesky.unabsorbed(upper.gram, upper.frame, self.intercept)
        bounds: np.ndarray = self.rounding * np.sqrt(upper.rows / (upper.weight * share))
        return bounds

    @property
    def inverse_pivots(self) -> np.ndarray:
        """1 / the sum of squares that earlier columns leave in each; 0 if it was dropped."""
        return self.pivots[cholesky.INVERSE, : self.upper.predictors + 1]


class Relations(NamedTuple):
    """Each of some columns less its regression on the kept columns before it.

    Column c's residual is sum over k of multipliers[k, c] * (x[k] - shift[k]) * scale[k].
    """

    multipliers: np.ndarray
    low: np.ndarray  # the multipliers' next 16 digits
    origin: np.ndarray  # what multipliers[0] would be, were no column shifted


def factorise(moments: Moments, intercept: bool) -> Factor:
    """Factor in column order, dropping each column that rounding can't tell from earlier ones."""
    predictors, targets, rows, log_weight, gram, frame = moments
    upper, size, width = gram.copy(), gram.shape[1], 1 + predictors + targets
    frame = frame if intercept else frame.copy()
    pivots, relation = np.empty((cholesky.PIVOT_ROWS, size)), np.empty((2, size, LANES))
    rank, clarity, tolerance = 0, cholesky.CLEAR, 1.0
    panel = _PANEL if width > 2 * _PANEL else width
    for start in range(0, predictors + 1, panel):
        stop = min(start + panel, width)
        kept, clear, tolerant = cholesky.eliminate(
            upper, frame, pivots, relation, intercept, predictors, width, start, stop, rows - rank
        )
        rank, clarity, tolerance = rank + kept, min(clarity, clear), min(tolerance, tolerant)
        if kept and stop < width:
            shares = thread_count() if width - stop > 4 * _PANEL else 1
            update = partial(cholesky.update_trailing, upper, pivots, start, stop, shares=shares)
            list(in_order(update, range(shares)))
    factored = Moments(predictors, targets, rows, log_weight, upper, frame)
    return Factor(factored, pivots, intercept, rank, clarity, tolerance)


def relations(factor: Factor, columns: np.ndarray) -> Relations:
    """The relations of `columns`, which ascend. Each entry is right to its last digit."""
    upper, count = factor.upper, factor.upper.predictors + 1
    multipliers, origin = np.zeros((2, count, len(columns))), np.empty(len(columns))
    arrays = upper.gram, upper.frame, factor.pivots, columns, multipliers, origin
    shares = thread_count() if count > 2 * _PANEL else 1
    list(in_order(partial(cholesky.relate_columns, *arrays, shares=shares), range(shares)))
    return Relations(multipliers[0], multipliers[1], origin)


def inverse_root(factor: Factor) -> tuple[np.ndarray, np.ndarray]:
    """R⁻¹, where RᵀR is the Gram matrix, with a column for each kept column; and its `origin`.

    It turns shifted, scaled rows into orthonormal columns.
    """
    kept = np.flatnonzero(factor.kept)
    multipliers, _, origin = relations(factor, kept)
    lengths = np.sqrt(factor.inverse_pivots[kept])
    return multipliers * lengths, origin * lengths


def root(factor: Factor) -> np.ndarray:
    """R: a row for each kept column, and a column for every one, aliased or not."""
    count, kept = factor.upper.predictors + 1, factor.kept
    upper = np.triu(factor.upper.gram[0, :count, :count])
    return upper[kept] * np.sqrt(factor.inverse_pivots[kept])[:, None]


def effects(factor: Factor, target: int = 0) -> np.ndarray:
    """Qᵀy, in the target's units: the squares are the sequential sums of squares.

    Entry 0 belongs to the shifted target, and means nothing.
    """
    count = factor.upper.predictors + 1
    lengths = np.sqrt(factor.inverse_pivots)
    column = count + target
    return factor.upper.gram[0, :count, column] * lengths / factor.upper.scales[column]
