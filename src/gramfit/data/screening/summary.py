"""What a pass notes of one file: a minimum, a maximum and a sum for each column of each batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.data.screening.codes import ValueRange, value_range
from gramfit.data.screening.digest import Digest, extended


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
        columns = [_array(series) for series in numbers]
        extents = tuple(map(value_range, columns))
        digest = extended(self.digest, columns, [extent.peak for extent in extents])
        if self.extents:
            extents = tuple(map(ValueRange.merge, self.extents, extents))
        return FileSummary(extents, digest, last_label)


def _array(series: pl.Series) -> np.ndarray:
    """A view where NumPy has the type. A null is NaN."""
    foreign = series.dtype in (pl.Int128, pl.UInt128, pl.Float16)
    return (series.cast(pl.Float64) if foreign else series).to_numpy()
