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
    """Arrays over a model's columns count the ones as column 0, with or without an intercept."""

    upper: Moments  # with U in place of the Gram matrix; see `kernels.cholesky`
    pivots: np.ndarray
    intercept: bool
    rank: int
    clarity: float  # the least among the kept columns; the coefficients err by 1e-30 / clarity²

    @property
    def kept(self) -> np.ndarray:
        return self.pivots[cholesky.INVERSE, : self.upper.predictors + 1] != 0


class Relations(NamedTuple):
    """Each of some columns less its regression on the kept columns before it.

    Column c's residual is sum over k of multipliers[k, c] * (x[k] - shift[k]) * scale[k].
    """

    multipliers: np.ndarray
    origin: np.ndarray  # what multipliers[0] would be, were no column shifted


def factorise(moments: Moments, intercept: bool) -> Factor:
    """Factor in column order, dropping each column that rounding can't tell from earlier ones."""
    predictors, targets, rows, log_weight, gram, frame = moments
    upper, size, width = gram.copy(), gram.shape[1], 1 + predictors + targets
    frame = frame if intercept else frame.copy()
    pivots, relation = np.empty((cholesky.PIVOT_ROWS, size)), np.empty((2, size, LANES))
    rank, clarity = 0, cholesky.CLEAR
    panel = _PANEL if width > 2 * _PANEL else width
    for start in range(0, predictors + 1, panel):
        stop = min(start + panel, width)
        kept, least = cholesky.eliminate(
            upper, frame, pivots, relation, intercept, predictors, width, start, stop, rows - rank
        )
        rank, clarity = rank + kept, min(clarity, least)
        if kept and stop < width:
            shares = thread_count() if width - stop > 4 * _PANEL else 1
            update = partial(cholesky.update_trailing, upper, pivots, start, stop, shares=shares)
            list(in_order(update, range(shares)))
    factored = Moments(predictors, targets, rows, log_weight, upper, frame)
    return Factor(factored, pivots, intercept, rank, clarity)


def relations(factor: Factor, columns: np.ndarray) -> Relations:
    """The relations of `columns`, which ascend. Each entry is right to its last digit."""
    upper, count = factor.upper, factor.upper.predictors + 1
    multipliers, origin = np.zeros((count, len(columns))), np.empty(len(columns))
    groups = columns // LANES

    def fill(some: np.ndarray) -> None:
        relation, at_origin = np.empty((2, count, LANES)), np.empty(LANES)
        for group in some.tolist():
            first, stop = group * LANES, min((group + 1) * LANES, count)
            cholesky.relate(
                upper.gram, upper.frame, factor.pivots, relation, first, stop, at_origin
            )
            wanted = slice(*np.searchsorted(groups, [group, group + 1]))
            multipliers[:stop, wanted] = relation[0][:stop, columns[wanted] - first]
            origin[wanted] = at_origin[columns[wanted] - first]

    shares = thread_count() if count > 2 * _PANEL else 1
    list(in_order(fill, [np.unique(groups)[share::shares] for share in range(shares)]))
    return Relations(multipliers, origin)


def inverse_root(factor: Factor) -> Relations:
    """The kept columns' relations, each scaled to norm 1: the columns of R⁻¹, where G = RᵀR.

    So `multipliers` whitens rows, and times its own transpose is the inverse of the Gram matrix.
    """
    kept = np.flatnonzero(factor.kept)
    multipliers, origin = relations(factor, kept)
    lengths = np.sqrt(factor.pivots[cholesky.INVERSE, kept])
    multipliers *= lengths
    return Relations(multipliers, origin * lengths)


def effects(factor: Factor, target: int = 0) -> np.ndarray:
    """Qᵀy, in the target's units: the squares are the sequential sums of squares.

    Entry 0 belongs to the shifted target, and means nothing.
    """
    count = factor.upper.predictors + 1
    lengths = np.sqrt(factor.pivots[cholesky.INVERSE, :count])
    column = count + target
    return factor.upper.gram[0, :count, column] * lengths / factor.upper.scales[column]
