"""Moments: the cross-products of rows, to about 30 digits, in a value that merges."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.rows import MAX_COLUMNS, InvalidRows, Rows
from gramfit.core.threads import in_order, row_ranges
from gramfit.linalg.epsilons import epsilon_of, note_epsilons
from gramfit.linalg.rounding import fold_errors, with_errors_as_columns

_CACHED_SIZE = 48  # a smaller Gram matrix stays in the cache, and isn't worth aligning
_BYTES_AT_ONCE = 2 << 30  # of unmerged moments

PRECISION = kernels.EPSILON, 0  # in `scaling`. The ones bring no rounding, so their place is free


class Moments(NamedTuple):
    """Weighted sums of products of the columns [ones, predictors, responses]. Never changed.

    `kernels.constants` describes the two arrays.
    """

    predictors: int
    responses: int
    rows: int  # those of positive weight
    log_weight: float  # the sum of their log weights, for the likelihood
    gram: np.ndarray
    scaling: np.ndarray
    drift: float = 0.0  # of the fit since quick moments were refined; see `fitting.drift`

    @property
    def width(self) -> int:
        return 1 + self.predictors + self.responses

    @property
    def weight(self) -> float:
        """The sum of the weights."""
        return float(self.gram[0, 0, 0])

    @property
    def precision(self) -> float:
        """The relative error that sums in float64 left, as measured; 0 if none. See `quick`."""
        return float(self.scaling[PRECISION])

    @property
    def shifts(self) -> np.ndarray:
        return self.scaling[kernels.SHIFT, : self.width]

    @property
    def scales(self) -> np.ndarray:
        scales = np.empty(self.width)
        kernels.fill_scales(self.scaling[kernels.PEAK, : self.width], scales)
        return scales

    @property
    def means(self) -> np.ndarray:
        sums = self.gram[0, 0, : self.width]
        return np.asarray(self.shifts + sums / sums[0] / self.scales)


def moments_of(rows: Rows) -> Moments:
    """ZᵀWZ, for Z = [1, X, y]. Raises InvalidRows for NaN, infinity or a weight out of range.

    It takes one pass over the rows, and a second if a column is off centre, as described in
    `kernels.source.centring`.
    """
    if rows.width > MAX_COLUMNS:
        raise GramfitError(
            f"X has {rows.width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "It should have a row for each observation: is it transposed? If not, use a "
            "penalty, such as method=gf.Ridge(), or gramfit.sklearn's `fit`: those take any width."
        )
    if rows.rounding is None:
        return _exact_moments(rows)
    moments = _exact_moments(with_errors_as_columns(rows))
    fold_errors(moments.gram, moments.scaling, rows.width, rows.rounding.at)
    return select_predictors(moments, range(rows.width))


def _exact_moments(rows: Rows) -> Moments:
    moments = _by_ranges(_range_moments, rows)
    if rows.weights is None and rows.sparse is None:
        return moments
    marks = np.zeros((1, moments.width), bool)
    if not kernels.mark_off_centre(moments.gram[None], moments.scaling[None], marks):
        return moments
    rows = rows.with_dense(np.flatnonzero(marks[0, 1 : 1 + rows.width]))
    again = _by_ranges(partial(_centred_moments, moments), rows)
    return moments._replace(gram=again.gram, scaling=again.scaling)


def _by_ranges(summarise: Callable[[Rows, tuple[int, int]], Moments], rows: Rows) -> Moments:
    responses = rows.responses
    width = 1 + rows.width + responses
    dense = width if rows.dense_at is None else 1 + len(rows.dense_at) + responses
    work = dense * (dense / 2 + 12)
    if rows.sparse is not None:
        stored = len(rows.sparse.values) / max(rows.size, 1)
        work += stored * (8 * dense + 20 * stored)
    # Each range brings a matrix of its own to clear and merge.
    ranges = row_ranges(rows.size, work, 2500 * width * width)
    if len(ranges) == 1:
        return summarise(rows, ranges[0])
    return reduce(
        merge_in_place, in_order(partial(summarise, rows), ranges, moments_at_once(width))
    )


def moments_at_once(width: int) -> int:
    """How many unmerged moments there is room for."""
    return _BYTES_AT_ONCE // (16 * width * width)


def empty_moments(predictors: int, responses: int) -> Moments:
    """The moments of no rows."""
    return Moments(predictors, responses, 0, 0.0, *_zeros(1 + predictors + responses))


def _zeros(width: int) -> tuple[np.ndarray, np.ndarray]:
    """The `gram` and `scaling` of no rows."""
    size = kernels.padded(width)
    gram = (
        kernels.aligned_zeros(2, size, size) if size > _CACHED_SIZE else np.zeros((2, size, size))
    )
    return gram, np.zeros((kernels.SCALING_ROWS, size))


def merge(first: Moments, second: Moments) -> Moments:
    """The moments of the rows of both."""
    return merge_in_place(_copy(first), _copy(second))


def recentred(moments: Moments, shifts: np.ndarray) -> Moments:
    """The same moments, with the leading columns measured from `shifts` (0 for the ones)."""
    moved = _copy(moments)
    kernels.recentre(moved.gram, moved.scaling, np.array(shifts))
    return moved


def embed_predictors(
    moments: Moments, predictors: int, positions: Sequence[int] | np.ndarray
) -> Moments:
    """Spread the predictors to `positions` among more of them, the others being all zero."""
    gram, scaling = _zeros(1 + predictors + moments.responses)
    at, width = _gram_columns(positions, predictors, moments.responses), moments.width
    rows, columns = np.nonzero(np.arange(width)[:, None] <= np.arange(width))
    low, high = np.minimum(at[rows], at[columns]), np.maximum(at[rows], at[columns])
    gram[:, low, high] = moments.gram[:, rows, columns]
    scaling[:, at] = moments.scaling[:, :width]
    return moments._replace(predictors=predictors, gram=gram, scaling=scaling)


def select_predictors(moments: Moments, positions: Sequence[int] | np.ndarray) -> Moments:
    """The moments of only the predictors at `positions`, which ascend."""
    at = _gram_columns(positions, moments.predictors, moments.responses)
    gram, scaling = _zeros(len(at))
    gram[:, : len(at), : len(at)] = moments.gram[:, at[:, None], at]
    scaling[:, : len(at)] = moments.scaling[:, at]
    return moments._replace(predictors=len(positions), gram=gram, scaling=scaling)


def select_responses(moments: Moments, responses: Sequence[int]) -> Moments:
    """The moments of only these responses, which ascend."""
    count = moments.predictors
    columns = moments._replace(predictors=count + moments.responses, responses=0)
    some = select_predictors(columns, [*range(count), *(count + at for at in responses)])
    return some._replace(predictors=count, responses=len(responses))


def centred(moments: Moments, intercept: bool) -> np.ndarray:
    """Sums of products about the means, or about zero without an intercept, rounded to float64.

    That is Σw z zᵀ - (Σwz)(Σwz)ᵀ / Σw.
    It is symmetric, over [predictors, responses], each times its entry in `scales`.
    """
    width = moments.width
    gram = recentred(moments, moments.means * intercept * (np.arange(width) > 0)).gram
    upper = np.triu(gram[0, 1:width, 1:width])
    products = upper + np.triu(upper, 1).T
    sums = gram[0, 0, 1:width] * intercept  # not quite zero, as the means were rounded
    return products - np.outer(sums, sums / moments.weight)


def _gram_columns(
    positions: Sequence[int] | np.ndarray, predictors: int, responses: int
) -> np.ndarray:
    """Where the ones, some predictors and the responses stand in a Gram matrix."""
    return 1 + np.concatenate([[-1], positions, predictors + np.arange(responses)]).astype(np.intp)


def _copy(moments: Moments) -> Moments:
    return moments._replace(gram=moments.gram.copy(), scaling=moments.scaling.copy())


def merge_in_place(total: Moments, part: Moments) -> Moments:
    """`merge` for moments that nobody else holds: it overwrites both."""
    kernels.merge_into(total.gram, total.scaling, part.gram, part.scaling)
    return total._replace(
        rows=total.rows + part.rows,
        log_weight=total.log_weight + part.log_weight,
        drift=max(total.drift, part.drift),
    )


def _range_moments(rows: Rows, span: tuple[int, int]) -> Moments:
    responses, weighted = rows.responses, rows.weights is not None
    predictors = rows.width if rows.dense_at is None else len(rows.dense_at)
    width = 1 + predictors + responses
    gram, scaling = _zeros(width)
    arrays = [*rows.dense] if rows.y is None else [*rows.dense, rows.y]
    if rows.weights is not None:
        arrays.append(rows.weights)
    count, log_weight, space = 0, 0.0, np.empty(kernels.BLOCK_ROWS) if weighted else None
    for first, size, description in kernels.chunks(arrays, *span, width):
        used, logs = kernels.accumulate(gram, scaling, description, size, space)
        if used == kernels.INVALID:
            raise InvalidRows(first)
        count, log_weight = count + used, log_weight + logs
    note_epsilons(scaling, arrays[: len(arrays) - weighted], span)
    moments = Moments(predictors, responses, count, log_weight, gram, scaling)
    if rows.sparse is not None:
        moments = _with_sparse(moments, rows, arrays, span)
    kernels.centre_shifted(moments.gram, moments.scaling)
    return moments


def _centred_moments(first: Moments, rows: Rows, span: tuple[int, int]) -> Moments:
    """`_range_moments` about the means that a `first` pass found. It doesn't count the rows."""
    dense_at = np.arange(rows.width) if rows.dense_at is None else rows.dense_at
    moments = empty_moments(len(dense_at), first.responses)
    at = _gram_columns(dense_at, rows.width, first.responses)
    known = slice(kernels.EARLIER_SQUARES)  # the rows of `scaling` that the sums don't change
    moments.scaling[known, : len(at)] = first.scaling[known, at]
    moments.scaling[kernels.SHIFT, 1 : len(at)] = first.means[at[1:]]
    weights = np.broadcast_to(1.0, rows.size) if rows.weights is None else rows.weights
    arrays = [*rows.dense, weights] if rows.y is None else [*rows.dense, rows.y, weights]
    stack = np.ones(1, np.intp), moments.gram[None], moments.scaling[None]  # one group, with shifts
    for _, size, description in kernels.chunks(arrays, *span, len(at)):
        without_low_parts, labels = (description, description[:0]), np.zeros(size, np.intp)
        kernels.accumulate_exactly(stack, without_low_parts, len(at), labels, (0, 1))
    if rows.sparse is None:
        return moments
    return _with_sparse(moments, rows._replace(weights=weights), arrays, span)


def _with_sparse(
    dense: Moments, rows: Rows, arrays: list[np.ndarray], span: tuple[int, int]
) -> Moments:
    assert rows.sparse is not None and rows.dense_at is not None
    moments, weighted = embed_predictors(dense, rows.width, rows.dense_at), rows.weights is not None
    at = _gram_columns(rows.dense_at, rows.width, dense.responses)
    is_sparse = np.ones(moments.width, bool)
    is_sparse[at] = False
    stored = rows.sparse.values[rows.sparse.starts[span[0]] : rows.sparse.starts[span[1]]]
    moments.scaling[kernels.EPSILON, : moments.width][is_sparse] = epsilon_of(stored)
    for first, size, description in kernels.chunks(arrays, *span, dense.width):
        sparse = sparse_arguments(rows, first, first + size)
        if not kernels.accumulate_sparse(
            moments.gram, moments.scaling, description, weighted, at, *sparse
        ):
            raise InvalidRows(first)
    return moments


def sparse_arguments(
    rows: Rows, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows [start, stop) of the sparse part, in the types that the kernels take."""
    assert rows.sparse is not None
    starts, columns, values = rows.sparse
    stored = slice(starts[start], starts[stop])
    return (
        kernels.read_only(starts[start : stop + 1], np.int64),
        kernels.read_only(columns[stored], np.int32),
        kernels.read_only(values[stored], np.float64),
    )
