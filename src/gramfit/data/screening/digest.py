"""A file's numbers in bounded memory: the rows that could be totals, and the sums between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

HEAD = 1000  # the first rows are all kept, and show subtotals of short runs
_LARGE = 20  # a later row is kept if it is so many times the head's mean size
_MOST = 1000  # of the later rows, at most so many of the largest


class Digest(NamedTuple):
    """Entries in the file's order. Each is one row, or the sum of neighbouring rows."""

    values: np.ndarray  # columns by entries; a blank is NaN
    counts: np.ndarray  # how many rows each entry stands for

    @property
    def rows(self) -> np.ndarray:
        """The number of rows before each entry."""
        return self.counts.cumsum() - self.counts


def extended(
    digest: Digest,
    columns: Sequence[np.ndarray],
    peaks: np.ndarray,
    sums: np.ndarray,
    last: np.ndarray,
) -> Digest:
    """A digest that has its head, with more rows.

    `peaks` bound the columns' sizes, and `sums` are those of all the rows but the `last`.
    """
    head, size = np.abs(digest.values[:, :HEAD]), len(columns[0])
    usual = np.fmax(head, 0, out=head).mean(axis=1)
    kept = []
    for at in np.flatnonzero(peaks > _LARGE * usual).tolist():
        column, least = columns[at], _LARGE * usual[at]
        large = np.flatnonzero((column > least) | (column < -least))
        kept.append(large[_largest(np.abs(column[large]), _MOST // len(columns) + 1)])
    if kept or size <= 2:
        later = _around(np.concatenate([*kept, [size - 1]]), columns, np.ones(1, dtype=np.int64))
    else:
        later = Digest(np.column_stack([sums, last]), np.array([size - 1, 1]))
    return _thinned(joined(digest, later), usual)


def joined(first: Digest | None, second: Digest) -> Digest:
    if first is None or not len(second.counts):
        return first or second
    return Digest(np.hstack([first.values, second.values]), np.append(first.counts, second.counts))


def _largest(sizes: np.ndarray, most: int) -> np.ndarray:
    return np.argpartition(sizes, max(len(sizes) - most, 0))[-most:]


def _around(kept: np.ndarray, columns: Sequence[np.ndarray], counts: np.ndarray) -> Digest:
    """The `kept` entries, of which one is the last, and the sums of those between them."""
    starts = np.unique(np.r_[0, kept, kept + 1])[:-1]
    counts = np.add.reduceat(np.broadcast_to(counts, len(columns[0])), starts)
    values = np.empty((len(columns), len(starts)))
    for sums, column in zip(values, columns, strict=True):
        sums[:] = np.add.reduceat(column, starts, dtype=np.float64)
        if np.isnan(sums).any():
            known = np.add.reduceat(np.where(np.isnan(column), 0, column), starts, dtype=np.float64)
            sums[counts > 1] = known[counts > 1]
    return Digest(values, counts)


def _thinned(digest: Digest, usual: np.ndarray) -> Digest:
    values, counts = digest
    if len(counts) <= HEAD + 4 * _MOST:
        return digest
    sizes = np.nan_to_num(np.abs(values) / usual[:, None]).max(axis=0) * (counts == 1)
    kept = np.r_[np.arange(HEAD), HEAD + _largest(sizes[HEAD:], _MOST), len(counts) - 1]
    return _around(kept, list(values), counts)
