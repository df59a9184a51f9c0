"""Clustered errors: the meat is G/(G-1) (n-1)/(n-k) Σ s sᵀ, over each cluster's summed score s."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.documents import require, typed
from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Rows
from gramfit.estimators.base import setting
from gramfit.inference.basis import in_chunks, stays_sparse
from gramfit.inference.covariance.base import CovarianceEstimator, Sandwich, SandwichEstimator
from gramfit.inference.covariance.scores import Matrix, Scores, scale_rows

if TYPE_CHECKING:
    import polars as pl


class _ClusterSums(NamedTuple):
    keys: pl.Series
    totals: Matrix  # a row for each key


@dataclass(frozen=True)
class Clustered(SandwichEstimator[_ClusterSums]):
    name = "clustered"
    correlation_advice = (
        "This model's clustered standard errors allow for that within each cluster."
    )
    unit = "cluster"
    singular_when = "fewer clusters than restrictions"

    column: str | None = setting(None, lambda _, value: typed(value, str))  # for a formula
    clusters: int | None = setting(None, lambda _, value: typed(value, int))  # G, once counted

    @property
    def label(self) -> str:
        by = f" by {self.column}" if self.column else ""
        return f"clustered{by} ({self.clusters:,} clusters)"

    def df_tests(self, df_resid: float) -> float:
        assert self.clusters is not None
        return self.clusters - 1

    def summarise(self, scores: Scores, part: Part) -> _ClusterSums:
        weights, sparse = part.rows.weights, stays_sparse(part.rows)
        labels = part.clusters if weights is None else part.clusters.filter(weights != 0)
        keys, groups = _factorize(labels)

        def of_chunk(_: int, rows: Rows) -> Matrix:
            factors = scores.factors(rows, sparse)
            return scale_rows(factors.z, factors.errors * factors.weights)

        chunks = in_chunks(of_chunk, part.rows, sparse)
        return _ClusterSums(keys, _sum_by_group(chunks, groups, len(keys)))

    def merge(self, scores: Scores, first: _ClusterSums, second: _ClusterSums) -> _ClusterSums:
        if not len(first.keys) or not len(second.keys):  # an empty batch's keys may be of any type
            return first if len(first.keys) else second
        keys, groups = _factorize(first.keys.clone().append(second.keys))
        totals = [first.totals, second.totals]
        if any(isinstance(each, np.ndarray) for each in totals):
            totals = [
                t if isinstance(t, np.ndarray) else t @ scores.basis.transform for t in totals
            ]
        return _ClusterSums(keys, _sum_by_group(totals, groups, len(keys)))

    def finish(self, scores: Scores, sums: _ClusterSums) -> tuple[CovarianceEstimator, Sandwich]:
        count = len(sums.keys)
        if count < 2:
            raise GramfitError("Clustered errors need two clusters or more, but there is one.")
        correction = count / (count - 1) * (scores.n - 1) / scores.df_resid
        meat = correction * scores.dense_square(sums.totals.T @ sums.totals)
        return Clustered(self.column, count), Sandwich(meat)

    def tags(self, part: Part, frequency: bool) -> tuple[np.ndarray, bool]:
        keys, groups = _factorize(part.clusters)
        return (keys.hash().to_numpy() / 2.0**64)[groups], False

    def check_saved(self, rows: int) -> None:
        require(2 <= (self.clusters or 0) <= rows, "count of clusters")


def _factorize(labels: pl.Series) -> tuple[pl.Series, np.ndarray]:
    from gramfit.core.numbering import factorize  # which imports Polars

    return factorize(labels)


def _sum_by_group(pieces: Iterable[Matrix], groups: np.ndarray, count: int) -> Matrix:
    """Rows that come in pieces, all dense or all sparse, added up by their group."""
    dense, sparse_sums, start = None, [], 0
    for piece in pieces:
        size = piece.shape[0]
        some, start = groups[start : start + size], start + size
        if isinstance(piece, np.ndarray):
            dense = np.zeros((count, piece.shape[1])) if dense is None else dense
            kernels.add_by_group(np.ascontiguousarray(piece.T), some, dense)
        else:
            from scipy.sparse import csr_array

            members = csr_array((np.ones(size), (some, np.arange(size))), (count, size))
            sparse_sums.append(members @ piece)
    return reduce(operator.add, sparse_sums) if dense is None else dense
