"""Cells that repeat, as labels and dates do, need to be looked at only once."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

_SAMPLE = 4000


def often_repeat(cells: pl.Series) -> bool:
    """Whether it pays to find the distinct cells first."""
    return len(cells) > _SAMPLE and cells.head(_SAMPLE).n_unique() < 0.8 * _SAMPLE


class Tally(NamedTuple):
    """Cells, none of them null, and how many of a column's each stands for."""

    text: pl.Series
    times: np.ndarray

    def only(self, flags: pl.Series) -> "Tally":
        return Tally(self.text.filter(flags), self.times[_array(flags)])

    def total(self, flags: pl.Series | None = None) -> int:
        """Of the flagged cells, or of all."""
        return int(self.times.sum() if flags is None else self.times @ _array(flags))

    def counter(self, values: pl.Series) -> Counter[str]:
        """How often each of these is, given one for each cell. Nulls are left out."""
        frame = pl.DataFrame({"value": values, "times": self.times}).drop_nulls()
        return Counter(dict(frame.group_by("value").sum().rows()))


def tally(cells: pl.Series) -> Tally:
    cells = cells.alias("").drop_nulls()
    if not often_repeat(cells):
        return Tally(cells, np.ones(len(cells), np.int64))
    text, times = cells.value_counts().get_columns()
    return Tally(text, times.to_numpy().astype(np.int64))


def _array(flags: pl.Series) -> np.ndarray:
    return (flags.fill_null(False) if flags.has_nulls() else flags).to_numpy()
