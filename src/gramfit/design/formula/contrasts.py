"""Contrast codings: how the levels of a factor become columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

# One stored entry for each row: its column, and its value. None stands for ones.
Entry = tuple[np.ndarray, np.ndarray | None]


class Contrast(Protocol):
    def column_levels(self, count: int) -> Sequence[int]:
        """For each column, the position of the level, among `count`, that it is named for."""

    def entries(self, codes: np.ndarray, count: int) -> list[Entry]:
        """The contrast matrix at the rows' levels. In each row, the columns must increase."""


@dataclass(frozen=True)
class Indicators:
    """A column of 0 and 1 for every level, for a factor whose margin is not in the model."""

    def column_levels(self, count: int) -> range:
        return range(count)

    def entries(self, codes: np.ndarray, count: int) -> list[Entry]:
        return [(codes, None)]


@dataclass(frozen=True)
class Treatment:
    """A column of 0 and 1 for every level but the first, which is the reference."""

    def column_levels(self, count: int) -> range:
        return range(1, count)

    def entries(self, codes: np.ndarray, count: int) -> list[Entry]:
        """A row at the reference level stores a zero in the first column."""
        has_column = codes > 0
        return [(codes - has_column, has_column)]


@dataclass(frozen=True)
class Sum:
    """R's contr.sum: a column for every level but the last, which is -1 in all of them."""

    def column_levels(self, count: int) -> range:
        return range(count - 1)

    def entries(self, codes: np.ndarray, count: int) -> list[Entry]:
        is_last = (codes == count - 1).astype(np.float64)
        return [(np.full_like(codes, k), (codes == k) - is_last) for k in range(count - 1)]


INDICATORS, TREATMENT, SUM = Indicators(), Treatment(), Sum()
CONTRASTS: dict[str, Contrast] = {"treatment": TREATMENT, "sum": SUM}
