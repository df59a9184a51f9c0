"""Robust, Newey-West and clustered errors, from one more pass over the rows.

Each is the covariance of the scores w e z, where e is a residual over sigma and z is its row
in orthonormal columns. The three differ in which scores are added up before squaring.
"""

import math
import operator
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Rows, Source
from gramfit.inference import goodness
from gramfit.inference.basis import (
    Basis,
    basis_of,
    compressed,
    in_chunks,
    orthonormal,
    sparse_form,
    stays_sparse,
)
from gramfit.inference.existence import is_singular
from gramfit.inference.result import CLUSTERED, Result, Sandwich
from gramfit.kernels.compressed import add_by_group
from gramfit.kernels.leverage import FULL_LEVERAGE
from gramfit.linalg.linear_predictor import LinearPredictor, residuals

_LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}  # the residual is divided by (1 - h) to this power
_ONE_TAG = 1e-12  # a variance of tags, which lie between 0 and 1, that is only rounding


class _Scoring(NamedTuple):
    """What a pass needs of the fit."""

    linear_predictor: LinearPredictor
    sigma: float
    basis: Basis
    frequency: bool

    def terms(self, rows: Rows, sparse: bool) -> tuple[Any, np.ndarray, np.ndarray, Any]:
        """z, e, w and zᵀz for the rows that have weight.

        If `sparse`, z still awaits its transform, and zᵀz is None.
        """
        weights = np.ones(rows.size) if rows.weights is None else rows.weights.astype(float)
        with np.errstate(all="ignore"):  # a row of weight zero may hold anything finite
            errors = residuals(self.linear_predictor, rows)[0] / self.sigma
            if sparse:
                z, squares = compressed(self.basis, rows), None
            else:
                z, squares = orthonormal(self.basis, rows)
        if weights.all():
            return z, errors, weights, squares
        used = np.flatnonzero(weights)
        return z[used], errors[used], weights[used], None if squares is None else squares[used]

    def finished(self, meat: Any) -> np.ndarray:
        if isinstance(meat, np.ndarray):
            return meat
        return self.basis.transform.T @ (meat @ self.basis.transform)


def sandwich(source: Source[Part], result: Result) -> Sandwich | None:
    """The errors that the options ask for. None if there is no error to measure."""
    cholesky, options, sigma = result.solution.cholesky, result.options, goodness.sigma(result)
    if cholesky is None or not sigma > 0:
        return None
    scoring = _Scoring(
        result.solution.linear_predictor, sigma, basis_of(cholesky), options.frequency
    )
    found = _sandwich(source, result, scoring)
    if found.undefined or not is_singular(found.meat):
        return found
    return found._replace(blind=_blind_directions(source, scoring))


def _sandwich(source: Source[Part], result: Result, scoring: _Scoring) -> Sandwich:
    options, rank = result.options, scoring.basis.transform.shape[1]
    n, df = goodness.observations(result), goodness.df_resid(result)
    if options.errors == CLUSTERED:
        keys, sums = source.reduce(
            partial(_cluster_sums, scoring), partial(_merge_clusters, scoring)
        )
        if len(keys) < 2:
            raise GramfitError("Clustered errors need two clusters or more, but there is one.")
        correction = len(keys) / (len(keys) - 1) * (n - 1) / df
        return Sandwich(correction * scoring.finished(sums.T @ sums), clusters=len(keys))
    if options.errors == "HAC":
        lags = math.floor(4 * (n / 100) ** (2 / 9)) if options.lags is None else options.lags
        if lags >= n:
            raise GramfitError(f"lags must be less than the number of rows, {n:,}, not {lags:,}.")
        join = partial(_join, lags)
        run = source.reduce(partial(_run, scoring, lags), join)
        edge = _run_of(lags, np.zeros((lags, rank)))
        return Sandwich(join(join(edge, run), edge).squares / (lags + 1), lags=lags)
    power = _LEVERAGE_POWERS.get(options.errors, 0.0)
    meat, place = source.reduce(partial(_squares, scoring, power), partial(_merge_squares, scoring))
    if place:
        reason = f"{place} has leverage 1, where {options.errors} is undefined; HC1 is defined"
        return Sandwich(np.zeros((rank, rank)), undefined=reason)
    return Sandwich(scoring.finished(meat) * (n / df if options.errors == "HC1" else 1))


def _blind_directions(source: Source[Part], scoring: _Scoring) -> np.ndarray | None:
    """The combinations of columns that are zero outside one cluster; without clusters, one row.

    Each cluster gets a random tag t. Such a combination v is then an eigenvector of Σ t w z zᵀ,
    and the only kind for which the tags have no variance under the weights w (zᵀv)².
    """
    first, second = source.reduce(partial(_tagged_squares, scoring), operator.add)
    means, vectors = np.linalg.eigh(first)
    variances = np.einsum("ij,ij->j", second @ vectors, vectors) - means**2
    blind = vectors.T[variances < _ONE_TAG]
    return blind if len(blind) else None


def _tagged_squares(scoring: _Scoring, part: Part) -> np.ndarray:
    """Σ t w z zᵀ and Σ t² w z zᵀ."""
    sparse = stays_sparse(part.rows)
    if part.clusters is None:
        tags = np.random.default_rng(part.start).random(part.rows.size)
    else:
        tags = _plain(part.clusters).hash().to_numpy() / 2.0**64

    def task(start: int, rows: Rows) -> list[Any]:
        z, _, weights, _ = scoring.terms(rows, sparse)
        own = tags[start : start + rows.size]
        own = own if rows.weights is None else own[rows.weights != 0]
        # The copies of a row count as different rows, so their tags have a variance.
        repeated = (weights > 1) & (scoring.frequency and part.clusters is None)
        return [z.T @ _scaled(z.copy(), weights * t) for t in (own, own**2 + repeated)]

    pieces = in_chunks(task, part.rows, sparse)
    sums = reduce(lambda first, second: list(map(operator.add, first, second)), pieces)
    return np.array([scoring.finished(total) for total in sums])


def _scaled(z: Any, factors: np.ndarray) -> Any:
    if isinstance(z, np.ndarray):
        z *= factors[:, None]
    else:
        z.data *= np.repeat(factors, np.diff(z.indptr))
    return z


def _squares(scoring: _Scoring, power: float, part: Part) -> tuple[Any, str]:
    """The sum of each row's own square, and the place of the first row of leverage 1."""
    sparse = stays_sparse(part.rows)
    forms = sparse_form(scoring.basis) if sparse and power else None

    def task(start: int, rows: Rows) -> tuple[Any, str]:
        z, errors, weights, squares = scoring.terms(rows, sparse)
        factors, place = errors * (np.sqrt(weights) if scoring.frequency else weights), ""
        if power:
            leverage = forms(z) if forms else squares
            leverage *= 1 if scoring.frequency else weights
            for row in np.flatnonzero(leverage > FULL_LEVERAGE)[:1]:
                row = row if rows.weights is None else np.flatnonzero(rows.weights)[row]
                place = part.place(start + int(row))
            factors /= (1 - np.minimum(leverage, FULL_LEVERAGE)) ** power
        scores = _scaled(z, factors)
        return scores.T @ scores, place

    return reduce(partial(_merge_squares, scoring), in_chunks(task, part.rows, sparse))


def _merge_squares(
    scoring: _Scoring, first: tuple[Any, str], second: tuple[Any, str]
) -> tuple[Any, str]:
    (a, b), place = (first[0], second[0]), first[1] or second[1]
    if isinstance(a, np.ndarray) == isinstance(b, np.ndarray):
        return a + b, place
    # Only the dense sum is transformed yet. Mostly it is zero, from a batch without rows.
    dense, sparse = (a, b) if isinstance(a, np.ndarray) else (b, a)
    return dense + scoring.finished(sparse) if dense.any() else sparse, place


def _cluster_sums(scoring: _Scoring, part: Part) -> tuple[Any, Any]:
    """The clusters' keys, and the sum of the scores in each."""
    weights, sparse = part.rows.weights, stays_sparse(part.rows)
    keys, groups = _numbered(
        part.clusters if weights is None else part.clusters.filter(weights != 0)
    )

    def task(_: int, rows: Rows) -> Any:
        z, errors, weights, _ = scoring.terms(rows, sparse)
        return _scaled(z, errors * weights)

    return keys, _sum_by_group(in_chunks(task, part.rows, sparse), groups, len(keys))


def _merge_clusters(
    scoring: _Scoring, first: tuple[Any, Any], second: tuple[Any, Any]
) -> tuple[Any, Any]:
    if not len(first[0]) or not len(second[0]):  # an empty batch's keys may be of any type
        return first if len(first[0]) else second
    keys, groups = _numbered(first[0].clone().append(second[0]))
    sums = [first[1], second[1]]
    if any(isinstance(each, np.ndarray) for each in sums):  # only sparse ones await the transform
        sums = [s if isinstance(s, np.ndarray) else s @ scoring.basis.transform for s in sums]
    return keys, _sum_by_group(sums, groups, len(keys))


def _numbered(labels: Any) -> tuple[Any, np.ndarray]:
    """The different labels of a Polars series, and each label's position among them."""
    from gramfit.core.numbering import distinct, places

    frame = _plain(labels).to_frame()
    keys = distinct(frame)
    return keys.to_series(), places(frame, keys)


def _plain(labels: Any) -> Any:
    """Labels that mean the same in every batch, as a category's codes may not."""
    import polars as pl

    return labels.cast(pl.String) if labels.dtype in (pl.Categorical, pl.Enum) else labels


def _sum_by_group(pieces: Any, groups: np.ndarray, count: int) -> Any:
    """Rows that come in pieces, dense or sparse, added up by their group."""
    dense, compressed_sums, start = None, [], 0
    for piece in pieces:
        size = piece.shape[0]
        some, start = groups[start : start + size], start + size
        if isinstance(piece, np.ndarray):
            dense = np.zeros((count, piece.shape[1])) if dense is None else dense
            add_by_group(np.ascontiguousarray(piece.T), some, dense)
        else:
            from scipy.sparse import csr_array

            members = csr_array((np.ones(size), (some, np.arange(size))), (count, size))
            compressed_sums.append(members @ piece)
    return reduce(operator.add, compressed_sums) if dense is None else dense


class _Run(NamedTuple):
    """Consecutive scores. Bartlett's weights arise from squaring their moving sums of lags + 1."""

    squares: np.ndarray  # of the moving sums that lie wholly within the run
    head: np.ndarray  # its first `lags` scores
    tail: np.ndarray  # and its last


def _run_of(lags: int, scores: np.ndarray) -> _Run:
    totals = np.zeros((len(scores) + 1, scores.shape[1]), order="F")
    np.cumsum(scores, axis=0, out=totals[1:])
    sums = totals[lags + 1 :] - totals[: max(len(scores) - lags, 0)]
    return _Run(sums.T @ sums, scores[:lags].copy(), _last(scores, lags).copy())


def _run(scoring: _Scoring, lags: int, part: Part) -> _Run:
    def task(_: int, rows: Rows) -> _Run:
        z, errors, weights, _ = scoring.terms(rows, sparse=False)
        if not scoring.frequency:
            return _run_of(lags, _scaled(z, errors * weights))
        if (weights % 1).any():
            raise GramfitError("For HAC errors, frequency weights must be whole numbers.")
        # Beyond lags + 1 copies of a row, each further one adds the same moving sum.
        scores, copies = _scaled(z, errors), np.minimum(weights, lags + 1)
        run = _run_of(lags, np.repeat(scores, copies.astype(np.intp), axis=0))
        more = _scaled(scores, (lags + 1) * np.sqrt(weights - copies))
        return run._replace(squares=run.squares + more.T @ more)

    return reduce(partial(_join, lags), in_chunks(task, part.rows, sparse=False))


def _join(lags: int, first: _Run, second: _Run) -> _Run:
    seam = _run_of(lags, np.vstack([first.tail, second.head]))
    return _Run(
        first.squares + seam.squares + second.squares,
        np.vstack([first.head, second.head])[:lags],
        _last(np.vstack([first.tail, second.tail]), lags),
    )


def _last(scores: np.ndarray, count: int) -> np.ndarray:
    return scores[max(len(scores) - count, 0) :]
