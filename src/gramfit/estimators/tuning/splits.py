"""The moments of both sides of any splits, from one pass over the rows where that can be done.

Test sets that don't overlap cut the rows into cells: those sets, and the rest. A training set that
is a union of cells, as with folds, groups or a time series, is merged from their moments. Any other
is summed from its own rows.
"""

from collections.abc import Iterator, Sequence
from functools import partial, reduce

import numpy as np

from gramfit.core.rows import InvalidRows, Rows
from gramfit.core.threads import in_order
from gramfit.estimators.penalised.folds import Split, gather
from gramfit.linalg.moments import Moments, merge, moments_of

_ROWS_PER_MERGE = 200  # summing so many takes about as long
_GATHERED_CELLS = 1 << 18  # few enough to stay in the cache until they are summed
_ROWS_PER_COLUMN = 20  # enough in a piece to outweigh merging its moments


def cells_of(splits: Sequence[Split], size: int) -> list[np.ndarray]:
    """Each test set and then the rest. All the rows are one cell, if tests overlap or are tiny."""
    tests, untested = [split.test for split in splits], np.ones(size, bool)
    for test in tests:
        untested[test] = False
    rest = np.flatnonzero(untested)
    if len(rest) + sum(map(len, tests)) != size or len(tests) * _ROWS_PER_MERGE > size:
        return [np.arange(size)]
    return [*tests, rest]


def cell_moments(rows: Rows, cells: Sequence[np.ndarray]) -> list[Moments]:
    """Raises InvalidRows as `moments_of` does."""
    try:
        return [_moments_at(rows, cell) for cell in cells]
    except InvalidRows:
        raise InvalidRows(0) from None


def split_moments(
    rows: Rows, splits: Sequence[Split], cells: Sequence[np.ndarray], summed: Sequence[Moments]
) -> Iterator[tuple[Moments, Moments]]:
    """Those of each split's training and test rows. `summed` are the cells'."""
    for k, (train, test) in enumerate(splits):
        if len(cells) == 1:
            yield _moments_at(rows, train), _moments_at(rows, test)
        elif union := _as_union(train, cells, rows.size):
            yield reduce(merge, [summed[at] for at in union]), summed[k]
        else:
            yield _moments_at(rows, train), summed[k]


def _as_union(positions: np.ndarray, cells: Sequence[np.ndarray], size: int) -> list[int]:
    """The cells that hold just these rows, once each. Empty if there are no such."""
    inside = np.zeros(size, bool)
    inside[positions] = True
    whole = [k for k, cell in enumerate(cells) if inside[cell[:1]].any() and inside[cell].all()]
    return whole if sum(len(cells[k]) for k in whole) == len(positions) else []


def _moments_at(rows: Rows, at: np.ndarray) -> Moments:
    if len(at) and (np.diff(at) == 1).all():
        return moments_of(rows.between(int(at[0]), int(at[-1]) + 1))
    step = max(_GATHERED_CELLS // (rows.width + 2), _ROWS_PER_COLUMN * rows.width)
    pieces = [at[start : start + step] for start in range(0, max(len(at), 1), step)]
    return reduce(merge, in_order(partial(_gathered_moments, rows), pieces))


def _gathered_moments(rows: Rows, at: np.ndarray) -> Moments:
    return moments_of(gather(rows, at))
