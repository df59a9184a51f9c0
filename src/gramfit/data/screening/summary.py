"""What a pass notes of one file: a minimum, a maximum and a sum for each column of each batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.threads import in_order, row_ranges
from gramfit.data.screening.codes import ValueRange, value_range
from gramfit.data.screening.digest import HEAD, Digest, extended, joined

_CELL_WORK = 8  # reading a cell from memory takes as long as so many products
_QUICK_FILL = 10_000  # rows, from which Polars makes NaN of nulls sooner than NumPy's conversion


class FileSummary(NamedTuple):
    extents: tuple[ValueRange, ...] = ()
    digest: Digest | None = None
    last_label: str = ""

    @np.errstate(all="ignore")
    def after(self, numbers: Sequence[pl.Series], last_label: str = "") -> "FileSummary":
        """The summary with the next batch, of which these are the numeric columns."""
        last_label = last_label or self.last_label
        if not numbers or numbers[0].is_empty():
            return self._replace(last_label=last_label)
        columns, size = [_array(series) for series in numbers], len(numbers[0])
        seen = 0 if self.digest is None else int(self.digest.counts.sum())
        in_head = min(size, max(HEAD - seen, 0))  # these rows are kept one by one
        head = np.array([column[:in_head] for column in columns], dtype=np.float64)
        digest = joined(self.digest, Digest(head, np.ones(in_head, dtype=np.int64)))
        lows = np.fmin.reduce(head, axis=1, initial=np.inf)
        highs = np.fmax.reduce(head, axis=1, initial=-np.inf)
        if in_head < size:
            rest = [column[in_head:] for column in columns]
            last = np.array([column[-1] for column in rest], dtype=np.float64)
            low, high, sums = _extents(rest, size - in_head - 1)
            lows, highs = np.fmin.reduce([lows, low, last]), np.fmax.reduce([highs, high, last])
            digest = extended(digest, rest, np.maximum(-lows, highs), sums, last)
        extents = tuple(map(value_range, columns, lows.tolist(), highs.tolist()))
        if self.extents:
            extents = tuple(map(ValueRange.merge, self.extents, extents))
        return FileSummary(extents, digest, last_label)


def _extents(columns: Sequence[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The least and greatest value and the sum of each column's first rows."""

    def between(ends: tuple[int, int]) -> np.ndarray:
        found = np.array([[np.inf, -np.inf, 0.0]] * len(columns))
        for _, size, description in kernels.chunks(columns, *ends, len(columns)):
            kernels.widen_extents(description, size, found)
        return found

    parts = np.array(list(in_order(between, row_ranges(rows, _CELL_WORK * len(columns)))))
    return parts[..., 0].min(axis=0), parts[..., 1].max(axis=0), parts[..., 2].sum(axis=0)


def _array(series: pl.Series) -> np.ndarray:
    """A view where NumPy has the type. A null is NaN."""
    if series.has_nulls() and len(series) > _QUICK_FILL:
        return series.alias("").cast(pl.Float64).fill_null(np.nan).to_numpy()
    foreign = isinstance(series.dtype, pl.Int128 | pl.UInt128 | pl.Float16)
    return (series.cast(pl.Float64) if foreign else series).to_numpy()
