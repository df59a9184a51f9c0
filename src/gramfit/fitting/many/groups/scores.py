"""The scores of every group's rows: `inference.covariance.scores` for many fits."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Part, Rows, row_name
from gramfit.fitting.many.dense_rows import DenseRows
from gramfit.fitting.many.groups.bases import Bases
from gramfit.fitting.many.groups.passes import Groups
from gramfit.fitting.many.groups.solver import residuals_of

_CANCELLED = 0.01  # below this, 1 - h in float64 has lost two digits


class Scored(NamedTuple):
    """Some rows, and the factors of their scores."""

    part: Part  # with their weights and keys alone
    dense: DenseRows
    labels: np.ndarray
    z: np.ndarray  # padded with zeros to whole vectors; zero too in a column that was dropped
    errors: np.ndarray
    weights: np.ndarray

    def scores(self) -> np.ndarray:
        return self.z * (self.errors * self.weights)[:, None]


class GroupScores(NamedTuple):
    """What a pass needs of the fits. Each array has a place for each group."""

    groups: Groups
    bases: Bases
    coef: np.ndarray
    sigma: np.ndarray
    n: np.ndarray
    df_resid: np.ndarray
    frequency: bool

    def read(self, wanted: np.ndarray) -> Iterator[Scored]:
        """A pass over the rows of the groups in this mask."""
        lengths, start = self.bases.padded(np.sqrt(self.bases.inverse_pivots)), 0
        wanted = np.append(wanted, False)  # for the label -1
        for piece in self.groups.read():
            dense, labels, keys = piece.dense, piece.labels, piece.keys
            used = wanted[labels]
            if not used.all():
                dense, labels = dense.take(np.flatnonzero(used)), labels[used]
                keys = {name: key.filter(used) for name, key in keys.items()}
            size = len(labels)
            if size:
                rows = Rows(size, 0, (), weights=dense.weights)
                yield Scored(
                    Part(rows, start, size, row_name, keys=keys),
                    dense,
                    labels,
                    self.bases.transformed(dense, labels, lengths),
                    residuals_of(dense, labels, self.coef)[0] / self.sigma[labels],
                    np.ones(size) if dense.weights is None else dense.weights,
                )
                start += size

    def reorthogonalise(self, wanted: np.ndarray) -> None:
        """A factor of nearly singular moments leaves z a little oblique, which a pass can measure.

        This is CholeskyQR2. Each correction is itself rounded, so there are two.
        """
        for _ in range(2 if wanted.any() else 0):
            sums = (self.products(some.labels, some.z, some.weights) for some in self.read(wanted))
            self.bases.reorthogonalise(np.flatnonzero(wanted), reduce(np.add, sums)[wanted])

    def leverage_complements(self, some: Scored) -> np.ndarray:
        """1 - h for each row. With frequency weights, h is that of one copy."""
        leverage = np.einsum("ij,ij->i", some.z, some.z)
        complements = 1 - (leverage if self.frequency else leverage * some.weights)
        near = np.flatnonzero(complements < _CANCELLED)
        if len(near):
            dense = some.dense.take(near)
            dense = dense._replace(weights=None) if self.frequency else dense
            complements[near] = self.bases.leverage_complements(dense, some.labels[near])
        return complements

    def products(
        self,
        labels: np.ndarray,
        left: np.ndarray,
        weights: np.ndarray | float = 1.0,
        right: np.ndarray | None = None,
    ) -> np.ndarray:
        """Σ weight · left rightᵀ over each group's rows. By default, `right` is `left`."""
        groups, _, count, size = self.bases.multipliers.shape
        sums, right = kernels.aligned_zeros(groups, count, size), left if right is None else right
        weights = np.ascontiguousarray(np.broadcast_to(weights, len(labels)), float)
        kernels.add_products_by_group(left, right, weights, labels, sums)
        return sums[:, :, :count]
