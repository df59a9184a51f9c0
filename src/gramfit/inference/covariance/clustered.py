"""Clustered errors: the meat is G/(G-1) (n-1)/(n-K) Σ s sᵀ, over each cluster's summed score s.

With several ways of clustering, the sum is taken by inclusion and exclusion (Cameron, Gelbach and
Miller, 2011): by firm, plus by year, less by both. G is then the smallest count of clusters. K
leaves out the absorbed effects that are nested in the clusters.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations

import numpy as np

from gramfit.core.documents import items, require, typed
from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Rows
from gramfit.estimators.base import setting
from gramfit.inference.basis import in_chunks, stays_sparse
from gramfit.inference.covariance.base import CovarianceEstimator, Sandwich, SandwichEstimator
from gramfit.inference.covariance.cells import (
    Cells,
    cells_of,
    crossed,
    numbered,
    sum_by_group,
    united,
)
from gramfit.inference.covariance.scores import Matrix, Scores, keys_with_weight, scale_rows

_ROUNDING = 1e-12  # of the largest eigenvalue: a negative one within this of zero is no fault
_FEW_SUMS = 1 << 23  # so many may wait to be added up


@dataclass(frozen=True)
class Clustered(SandwichEstimator[list[Cells]]):
    name = "clustered"
    correlation_advice = (
        "This model's clustered standard errors allow for that within each cluster."
    )
    unit = "cluster"

    columns: tuple[str, ...] = setting(("cluster",), lambda _, value: items(value, str))
    clusters: tuple[int, ...] = setting((), lambda _, value: items(value, int))  # once counted
    repaired: bool = setting(False, lambda _, value: typed(value, bool))

    @property
    def cluster_columns(self) -> tuple[str, ...]:
        return self.columns

    @property
    def label(self) -> str:
        by = "" if self.columns[0] == "cluster" else f" by {' and '.join(self.columns)}"
        return f"clustered{by} ({' and '.join(f'{count:,}' for count in self.clusters)} clusters)"

    @property
    def notes(self) -> tuple[str, ...]:
        note = (
            "The clustered covariance was not positive semi-definite, so it was repaired: in "
            "orthonormal columns, its negative eigenvalues were set to zero. Joint tests, such as "
            "F, may then overstate the evidence."
        )
        return (note,) * self.repaired

    @property
    def singular_when(self) -> str:
        return (
            "any that had to be repaired" if self.repaired else "fewer clusters than restrictions"
        )

    def df_tests(self, df_resid: float) -> float:
        return min(self.clusters) - 1

    def summarise(self, scores: Scores, part: Part) -> list[Cells]:
        sparse = stays_sparse(part.rows)

        def of_chunk(_: int, rows: Rows) -> Matrix:
            factors = scores.factors(rows, sparse)
            return scale_rows(factors.z, factors.errors * factors.weights)

        labels = [numbered(keys_with_weight(part, name)) for name in self.columns]
        return [cells_of(labels, in_chunks(of_chunk, part.rows, sparse))]

    def merge(self, scores: Scores, first: list[Cells], second: list[Cells]) -> list[Cells]:
        """Cells are united only once they have multiplied, so the work is linear in them."""
        pieces = first + second
        waiting = sum(piece.size for piece in pieces[1:])
        if waiting < 2 * pieces[0].size or waiting * scores.rank < _FEW_SUMS:
            return pieces
        return [united(pieces, scores.basis.transform)]

    def finish(self, scores: Scores, sums: list[Cells]) -> tuple[CovarianceEstimator, Sandwich]:
        cells = united(sums, scores.basis.transform)
        counts = tuple(len(way.keys) for way in cells.ways)
        if (least := min(counts)) < 2:
            by = f" by {self.columns[counts.index(least)]!r}" if len(counts) > 1 else ""
            raise GramfitError(f"Clustered errors need two clusters or more, but there is one{by}.")
        meat = scores.dense_square(reduce(operator.add, _signed_squares(cells)))
        if scores.corrected:
            free = scores.df_resid + scores.inference.nested
            meat = least / (least - 1) * (scores.n - 1) / free * meat
        repaired = _repaired(meat) if len(counts) > 1 else None
        counted = Clustered(self.columns, counts, repaired is not None)
        return counted, Sandwich(meat if repaired is None else repaired)

    def ways(self) -> list[SandwichEstimator[list[Cells]]]:
        return [replace(self, columns=(name,)) for name in self.columns]

    def tags(self, part: Part, frequency: bool) -> tuple[np.ndarray, bool]:
        keys, groups = numbered(part.keys[self.columns[0]])
        return (keys.hash().to_numpy() / 2.0**64)[groups], False

    def check_saved(self, rows: int) -> None:
        counted = len(self.clusters) == len(self.columns) > 0
        require(counted and all(2 <= count <= rows for count in self.clusters), "count of clusters")


def _signed_squares(cells: Cells) -> list[Matrix]:
    """±Σ s sᵀ for the clusters of each subset of the ways."""
    squares = []
    for size in range(1, len(cells.ways) + 1):
        for ways in combinations(cells.ways, size):
            totals = cells.totals
            if size < len(cells.ways):
                totals = sum_by_group([totals], *crossed(ways))
            squares.append((-1) ** (size + 1) * (totals.T @ totals))
    return squares


def _repaired(meat: np.ndarray) -> np.ndarray | None:
    """The nearest positive semi-definite matrix, or None if this is one.

    Any two orthonormal bases of the columns differ by a rotation, which this commutes with. So the
    repair doesn't depend on the predictors' units, origins or order.
    """
    values, vectors = np.linalg.eigh(meat)
    if not len(values) or values[0] >= -_ROUNDING * abs(values).max():
        return None
    root = vectors * np.sqrt(np.maximum(values, 0.0))
    return root @ root.T
