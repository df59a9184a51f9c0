"""The Cholesky factor of moments, and what is read from it: rank, effects, the inverse.

With G the Gram matrix, G = Uᵀ D⁻¹ U, where D is the diagonal of U. So R = D^(-1/2) U is the R of
the columns' QR decomposition.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.threads import in_order, thread_count
from gramfit.linalg.moments import Moments

_PANEL = 64  # rows eliminated one by one, before tiles take them out of all the rest


class Cholesky(NamedTuple):
    """Arrays count the ones as column 0, with or without an intercept, and are in scaled units."""

    upper: Moments  # with U in place of the Gram matrix; see `kernels.source.elimination`
    pivots: np.ndarray
    intercept: bool
    rank: int
    rcond: float  # the least among the kept columns; the coefficients err by 1e-30 / rcond²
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
        return self.pivots[kernels.COLUMN_NOISE, : self.upper.predictors + 1]

    @property
    def spread(self) -> np.ndarray:
        """Each column's norm: about its mean, if there is an intercept."""
        return np.sqrt(self.pivots[kernels.CENTRED_SQUARES, : self.upper.predictors + 1])

    @property
    def rounding(self) -> np.ndarray:
        """The norm of the rounding errors that each column may have come with."""
        return self.pivots[kernels.INPUT_ROUNDING, : self.upper.predictors + 1]

    @property
    def row_rounding(self) -> np.ndarray:
        """A bound on the rounding error that any one row has in each column."""
        upper = self.upper
        share = kernels.residual_share(upper.gram, upper.scaling, self.intercept)
        bounds: np.ndarray = self.rounding * np.sqrt(upper.rows / (upper.weight * share))
        return bounds

    @property
    def inverse_pivots(self) -> np.ndarray:
        """1 / the sum of squares that earlier columns leave in each; 0 if it was dropped."""
        return self.pivots[kernels.INVERSE_PIVOT, : self.upper.predictors + 1]


class AuxiliaryRegressions(NamedTuple):
    """Each of some columns less its regression on the kept columns before it.

    Column c's residual is sum over k of multipliers[k, c] * (x[k] - shift[k]) * scale[k].
    """

    multipliers: np.ndarray
    low: np.ndarray  # the multipliers' next 16 digits
    origin: np.ndarray  # what multipliers[0] would be, were no column shifted


def factorise(moments: Moments, intercept: bool, *, give_up: bool = False) -> Cholesky:
    """Factor in column order, dropping each column that rounding can't tell from earlier ones.

    With `give_up`, it stops soon after a column that is dropped or nearly dependent. Such a factor
    is good only for its `rank` and `rcond`, which show that.
    """
    predictors, width, size = moments.predictors, moments.width, moments.gram.shape[1]
    upper = moments.gram.copy()
    scaling = moments.scaling if intercept else moments.scaling.copy()  # whose shifts are undone
    pivots, auxiliary = np.empty((kernels.PIVOT_ROWS, size)), np.empty((2, size, kernels.LANES))
    eliminate = partial(
        kernels.eliminate, upper, scaling, pivots, auxiliary, intercept, predictors, width
    )
    rank, rcond, tolerance = 0, kernels.ONE_PASS_RCOND, 1.0
    panel = _PANEL if width > 2 * _PANEL else width
    for start in range(0, predictors + 1, panel):
        stop = min(start + panel, width)
        kept, panel_rcond, panel_tolerance = eliminate(start, stop, moments.rows - rank)
        rank += kept
        rcond, tolerance = min(rcond, panel_rcond), min(tolerance, panel_tolerance)
        full_rank = min(stop, predictors + 1) - 1 + intercept
        if give_up and (rank < full_rank or rcond < kernels.ONE_PASS_RCOND):
            break
        if kept and stop < width:
            tasks = thread_count() if width - stop > 4 * _PANEL else 1
            update = partial(kernels.update_trailing, upper, pivots, start, stop, tasks)
            list(in_order(update, range(tasks)))
    factored = moments._replace(gram=upper, scaling=scaling)
    return Cholesky(factored, pivots, intercept, rank, rcond, tolerance)


def auxiliary_regressions(cholesky: Cholesky, columns: np.ndarray) -> AuxiliaryRegressions:
    """Those of `columns`, which ascend. Each entry is right to its last digit."""
    upper, count = cholesky.upper, cholesky.upper.predictors + 1
    multipliers, origin = np.zeros((2, count, len(columns))), np.empty(len(columns))
    arrays = upper.gram, upper.scaling, cholesky.pivots, columns, multipliers, origin
    tasks = thread_count() if count > 2 * _PANEL else 1
    list(in_order(partial(kernels.regress_columns, *arrays, tasks), range(tasks)))
    return AuxiliaryRegressions(multipliers[0], multipliers[1], origin)


def inverse_root(cholesky: Cholesky) -> tuple[np.ndarray, np.ndarray]:
    """R⁻¹, where RᵀR is the Gram matrix, with a column for each kept column; and its `origin`.

    It turns shifted, scaled rows into orthonormal columns.
    """
    kept = np.flatnonzero(cholesky.kept)
    multipliers, _, origin = auxiliary_regressions(cholesky, kept)
    lengths = np.sqrt(cholesky.inverse_pivots[kept])
    return multipliers * lengths, origin * lengths


def unit_errors(cholesky: Cholesky) -> np.ndarray:
    """√(G⁻¹)ⱼⱼ for the intercept and the slopes, in the data's units; 0 for a dropped column."""
    inverse, origin = inverse_root(cholesky)
    inverse[0] = origin
    errors: np.ndarray = np.linalg.norm(inverse, axis=1) * cholesky.upper.scales[: len(inverse)]
    return errors


def root(cholesky: Cholesky) -> np.ndarray:
    """R: a row for each kept column, and a column for every one, aliased or not."""
    count, kept = cholesky.upper.predictors + 1, cholesky.kept
    upper = np.triu(cholesky.upper.gram[0, :count, :count])
    return upper[kept] * np.sqrt(cholesky.inverse_pivots[kept])[:, None]


def effects(cholesky: Cholesky, response: int = 0) -> np.ndarray:
    """Qᵀy, in the response's units: the squares are the sequential sums of squares.

    Entry 0 belongs to the shifted response, and means nothing.
    """
    count = cholesky.upper.predictors + 1
    lengths = np.sqrt(cholesky.inverse_pivots)
    column = count + response
    return cholesky.upper.gram[0, :count, column] * lengths / cholesky.upper.scales[column]
