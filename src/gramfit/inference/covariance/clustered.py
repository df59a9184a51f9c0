"""Clustered errors: the meat is G/(G-1) (n-1)/(n-K) Σ s sᵀ, over each cluster's summed score s.

With several ways of clustering, the sum is taken by inclusion and exclusion (Cameron, Gelbach and
Miller, 2011): by firm, plus by year, less by both. G is then the smallest count of clusters. K
leaves out the absorbed effects that are nested in the clusters.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np

from gramfit.core.documents import items, require, typed
from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part
from gramfit.estimators.base import setting
from gramfit.inference.basis import in_chunks, stays_sparse
from gramfit.inference.covariance.base import CovarianceEstimator, Sandwich, SandwichEstimator
from gramfit.inference.covariance.cells import (
    Cells,
    Labels,
    cells_of,
    crossed,
    numbered,
    sum_by_group,
    united,
)
from gramfit.inference.covariance.scores import Matrix, Scores, keys_with_weight

_ROUNDING = 1e-12  # of the largest eigenvalue: a negative one within this of zero is no fault
_FEW_SUMS = 1 << 14  # so few are united at once, which keeps what Dask sends small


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
        pieces = in_chunks(lambda _, rows: scores.of(rows, sparse), part.rows, sparse)
        labels = [numbered(keys_with_weight(part, name)) for name in self.columns]
        return [cells_of(labels, pieces)]

    def merge(self, scores: Scores, first: list[Cells], second: list[Cells]) -> list[Cells]:
        """Many cells are united only once they have multiplied, so the work is linear in them."""
        pieces = first + second
        waiting = sum(piece.size for piece in pieces[1:])
        are_few = (pieces[0].size + waiting) * scores.rank < _FEW_SUMS
        if waiting < 2 * pieces[0].size and not are_few:
            return pieces
        return [united(pieces, scores.basis.transform)]

    def finish(self, scores: Scores, sums: list[Cells]) -> tuple[CovarianceEstimator, Sandwich]:
        cells = united(sums, scores.basis.transform)
        counts = tuple(len(way.keys) for way in cells.ways)
        if (least := min(counts)) < 2:
            raise GramfitError(self.too_few(counts.index(least)))
        meat = scores.dense_square(reduce(operator.add, _signed_squares(cells)))
        if scores.corrected:
            free = scores.df_resid + scores.inference.nested
            meat = cluster_correction(least, scores.n, free) * meat
        meat, repaired = semi_definite(meat) if len(counts) > 1 else (meat, False)
        return Clustered(self.columns, counts, bool(repaired)), Sandwich(meat)

    def too_few(self, way: int) -> str:
        by = f" by {self.columns[way]!r}" if len(self.columns) > 1 else ""
        return f"Clustered errors need two clusters or more, but there is one{by}."

    def ways(self) -> list[SandwichEstimator[list[Cells]]]:
        return [replace(self, columns=(name,)) for name in self.columns]

    def tags(self, part: Part, frequency: bool) -> tuple[np.ndarray, bool]:
        keys, groups = numbered(part.keys[self.columns[0]])
        return (keys.hash().to_numpy() / 2.0**64)[groups], False

    def check_saved(self, rows: int) -> None:
        counted = len(self.clusters) == len(self.columns) > 0
        require(counted and all(2 <= count <= rows for count in self.clusters), "count of clusters")


def cluster_correction(clusters: Any, n: Any, df_resid: Any) -> Any:
    return clusters / (clusters - 1) * (n - 1) / df_resid


def signed_subsets(ways: Sequence[Labels]) -> Iterator[tuple[int, tuple[Labels, ...]]]:
    """The terms of inclusion and exclusion."""
    for size in range(1, len(ways) + 1):
        for some in combinations(ways, size):
            yield (-1) ** (size + 1), some


def _signed_squares(cells: Cells) -> Iterator[Matrix]:
    """±Σ s sᵀ for the clusters of each subset of the ways."""
    for sign, ways in signed_subsets(cells.ways):
        totals = cells.totals
        if len(ways) < len(cells.ways):
            totals = sum_by_group([totals], *crossed(ways))
        yield sign * (totals.T @ totals)


def semi_definite(meat: np.ndarray) -> tuple[np.ndarray, Any]:
    """The nearest positive semi-definite matrix, and whether it is another; or each of a stack's.

    Any two orthonormal bases of the columns differ by a rotation, which this commutes with. So the
    repair doesn't depend on the predictors' units, origins or order.
    """
    values, vectors = np.linalg.eigh(meat)
    repaired = values.min(-1, initial=0.0) < -_ROUNDING * abs(values).max(-1, initial=0.0)
    root = vectors * np.sqrt(np.maximum(values, 0.0))[..., None, :]
    return np.where(repaired[..., None, None], root @ root.swapaxes(-1, -2), meat), repaired
