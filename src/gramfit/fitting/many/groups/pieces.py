"""A table's usable rows, a piece at a time, each row labelled with its group."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.tables import Batch, Table
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.dense_rows import DenseRows, dense_rows
from gramfit.fitting.many.keys import labels_of

_CELLS = 10_000_000  # of a slice, once its factors are spread into columns
_ROWS_EACH = 64  # for each group, a slice may have these anyway: fewer are slow to sum


class Piece(NamedTuple):
    """Some usable rows with their groups' numbers, and what was left out beside them."""

    dense: DenseRows
    labels: np.ndarray
    keys: Mapping[str, pl.Series]  # those that the standard errors read
    incomplete: np.ndarray  # the labels of the rows with a missing value
    dropped: Dropped


class GroupedTable(NamedTuple):
    """A table, and some of its groups. The rows of the others have the label -1."""

    table: Table
    keys: pl.DataFrame
    labels: np.ndarray | None  # of all the rows, if they are known
    error_keys: tuple[str, ...]  # the columns that the standard errors read

    def some(self, first: int, count: int) -> "GroupedTable":
        """With so many of its groups at most."""
        if count >= self.keys.height:
            return self
        labels = self.labels
        if labels is not None:
            labels = np.where((labels >= first) & (labels < first + count), labels - first, -1)
        return self._replace(keys=self.keys.slice(first, count), labels=labels)

    def batches(self, design: FormulaDesign) -> Iterator[tuple[Batch, np.ndarray]]:
        """Slices of the table, with their rows' labels."""
        for batch in slices_of(self.table, design, self.keys.height):
            if self.labels is None:
                yield batch, labels_of(batch.frame, self.keys)
            else:
                yield batch, self.labels[batch.start : batch.start + batch.frame.height]

    def pieces(self, design: FormulaDesign) -> Iterator[Piece]:
        return (self.piece(design, *each) for each in self.batches(design))

    def piece(self, design: FormulaDesign, batch: Batch, labels: np.ndarray) -> Piece:
        dense, kept, dropped = dense_rows(design, batch)
        incomplete = labels[design.incomplete(batch)] if dropped.missing else labels[:0]
        keys = {name: batch.frame[name] for name in self.error_keys}
        if kept is not None:
            labels, keys = labels[kept], {name: key.gather(kept) for name, key in keys.items()}
        return Piece(dense, labels, keys, incomplete, dropped)


def slices_of(table: Table, design: FormulaDesign, groups: int) -> Iterator[Batch]:
    """The table in batches that are small enough for dense columns."""
    most = max(1, _CELLS // (len(design.names) + 2), _ROWS_EACH * groups)
    for batch in table.batches():
        yield from batch.slices(most) if batch.frame.height > most else [batch]


def lows_only_in(wanted: np.ndarray, dense: DenseRows, labels: np.ndarray) -> DenseRows:
    """The rows with their `lows` in the groups of this mask, and as they were rounded elsewhere."""
    if not wanted.any():
        return dense._replace(lows=())
    if wanted.all():
        return dense
    is_wanted = wanted[labels]
    return dense._replace(lows=tuple(low * is_wanted for low in dense.lows))
