"""Each group's orthogonal columns, from which robust errors and estimability are read."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.threads import in_order, row_ranges
from gramfit.fitting.many.dense_rows import DenseRows
from gramfit.fitting.many.fits import solving_work
from gramfit.fitting.many.groups.solver import Problems


class Bases(NamedTuple):
    """`linalg.cholesky.auxiliary_regressions` of every column. Each first axis is the group.

    The last axis of the first two is padded with zeros to whole vectors.
    """

    multipliers: np.ndarray  # high and low parts, by column and by the column regressed
    origins: np.ndarray  # the multipliers of the ones, for columns that aren't shifted
    frames: np.ndarray  # the columns' shifts, and their scales
    pivots: np.ndarray
    shares: np.ndarray  # of `kernels.residual_share`

    @property
    def scales(self) -> np.ndarray:
        return self.frames[:, 1]

    @property
    def inverse_pivots(self) -> np.ndarray:
        return self.pivots[:, kernels.INVERSE_PIVOT]

    def inverse_roots(self) -> np.ndarray:
        """Each group's R⁻¹, where RᵀR = XᵀWX, for columns that are scaled but not shifted."""
        count = self.multipliers.shape[2]
        roots = self.multipliers[:, 0, :, :count].copy()
        roots[:, 0] = self.origins[:, :count]
        return np.asarray(roots * np.sqrt(self.inverse_pivots)[:, None, :])

    def padded(self, lengths: np.ndarray) -> np.ndarray:
        """A number for each group and column, as `transformed` takes them."""
        return np.pad(lengths, [(0, 0), (0, self.origins.shape[1] - lengths.shape[1])])

    def transformed(self, dense: DenseRows, labels: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """What is left of each row's columns after the earlier ones, times its group's lengths."""
        z = kernels.aligned_zeros(len(labels), lengths.shape[1])
        arrays = dense.described(), labels, self.multipliers, self.frames, lengths, z
        spans = row_ranges(len(labels), 8 * self.multipliers[0].size)
        list(in_order(lambda span: kernels.transform_by_group(*arrays, *span), spans))
        return z

    def leverage_complements(self, dense: DenseRows, labels: np.ndarray) -> np.ndarray:
        """1 - h for each row, with every digit however near h is to 1."""
        dense, complements = dense.with_weights(), np.empty(dense.size)
        arrays = self.multipliers, self.frames, self.pivots
        kernels.leverage_complements(dense.described(), labels, *arrays, complements)
        return complements

    def reorthogonalise(self, groups: np.ndarray, products: np.ndarray) -> None:
        """Make some groups' z orthonormal, in place, given their Σ w z zᵀ = L Lᵀ: z ← z L⁻ᵀ."""
        count, lengths = products.shape[1], np.sqrt(self.inverse_pivots[groups])
        identity, is_dropped = np.eye(count), (lengths == 0)[:, None]
        lower = np.linalg.cholesky(products + identity * is_dropped)
        change = np.linalg.inv(lower).swapaxes(1, 2) - identity
        change *= lengths[:, :, None] / np.where(is_dropped, 1.0, lengths[:, None])
        high, low = self.multipliers[groups, :, :, :count].swapaxes(0, 1)
        moved = kernels.dd_add((high, low), (high @ change, 0.0))
        self.multipliers[groups, :, :, :count] = np.stack(moved, axis=1)
        self.origins[groups, :count] += (self.origins[groups, None, :count] @ change)[:, 0]


def group_bases(problems: Problems, wanted: np.ndarray) -> Bases:
    """Those of the groups in the mask `wanted`; zeros for the rest."""
    moments, intercept, left_out, _ = problems
    groups, count, zeros = len(wanted), moments.predictors + 1, kernels.aligned_zeros
    size, chosen = kernels.padded(count), np.flatnonzero(wanted)
    bases = Bases(
        zeros(groups, 2, count, size),
        zeros(groups, size),
        zeros(groups, 2, count),
        zeros(groups, kernels.PIVOT_ROWS, count),
        zeros(groups),
    )
    arrays = moments.grams, moments.scalings, moments.rows, intercept, left_out, bases[:]
    shares = [chosen[slice(*span)] for span in row_ranges(len(chosen), solving_work(count))]
    list(in_order(partial(kernels.factor_groups, *arrays), shares))
    return bases
