"""The moments of each fold of a cross-validation, from one pass over the rows."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import InvalidRows, Part, Rows, Sparse
from gramfit.core.threads import in_order
from gramfit.linalg.moments import Moments, merge, moments_of

_GATHERED_CELLS = 1 << 17  # few enough to stay in the cache until the Gram pass reads them
_LEAST_ROWS = 2048  # enough to outweigh clearing and merging their moments
_BYTES_AT_ONCE = 1 << 30  # of unmerged moments


class Split(NamedTuple):
    """Positions of rows, which may repeat."""

    train: np.ndarray
    test: np.ndarray


def folds_of(positions: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The fold of the row at each position in the data, whatever batch it comes in."""
    folds = np.empty(len(positions), np.int32)
    kernels.assign_folds(positions, np.uint64(seed), folds, count)
    return folds


def fold_moments(part: Part, count: int, seed: int) -> list[Moments]:
    """Raises InvalidRows as `moments_of` does."""
    rows = part.rows
    width = rows.width + 2
    step = count * max(_LEAST_ROWS, _GATHERED_CELLS // width)
    if rows.sparse is not None:  # such rows are small beside their moments
        step = max(step, rows.size)
    task = partial(_piece_moments, part, count, seed, step)
    at_once = _BYTES_AT_ONCE // (16 * count * width * width)
    return reduce(_merge_each, in_order(task, range(0, max(rows.size, 1), step), at_once))


def _merge_each(first: Sequence[Moments], second: Sequence[Moments]) -> list[Moments]:
    return list(map(merge, first, second))


def _piece_moments(part: Part, count: int, seed: int, step: int, start: int) -> list[Moments]:
    stop = min(start + step, part.rows.size)
    rows = part.rows.between(start, stop)
    places = np.arange(start, stop) if part.kept is None else part.kept[start:stop]
    folds = folds_of(places.astype(np.int64, copy=False) + part.start, count, seed)
    try:
        return [moments_of(gather(rows, np.flatnonzero(folds == k))) for k in range(count)]
    except InvalidRows:
        raise InvalidRows(start) from None


def gather(rows: Rows, at: np.ndarray) -> Rows:
    """The rows at these positions. Unlike `Rows.take`, it keeps sparse ones sparse."""

    def take(array: np.ndarray) -> np.ndarray:
        # `take` is the quicker, but would first copy an array that isn't in C order.
        return array.take(at, axis=0) if array.flags.c_contiguous else array[at]

    sparse = rows.sparse
    if sparse is not None:
        lengths = sparse.starts[at + 1] - sparse.starts[at]
        starts = np.concatenate(([0], np.cumsum(lengths)))
        stored = np.arange(starts[-1]) + np.repeat(sparse.starts[at] - starts[:-1], lengths)
        sparse = Sparse(starts, sparse.columns[stored], sparse.values[stored])
    y, weights = (None if array is None else take(array) for array in (rows.y, rows.weights))
    dense = tuple(map(take, rows.dense))
    return rows._replace(size=len(at), dense=dense, y=y, weights=weights, sparse=sparse)
