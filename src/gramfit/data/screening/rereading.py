"""A second look at a file, for what the fit's own pass doesn't read."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from gramfit.core.tables import Batch, fold
from gramfit.data.screening.digest import HEAD, Digest
from gramfit.data.screening.summary import FileSummary
from gramfit.data.table import LocalTable


class FitInputs(Protocol):
    """What a fit takes from a table. A formula's design is one."""

    @property
    def fit_columns(self) -> tuple[str, ...]: ...

    @property
    def measured_columns(self) -> tuple[str, ...]: ...

    def fitted(self, batch: Batch) -> np.ndarray: ...


class Row(NamedTuple):
    position: int
    fitted: bool
    cells: tuple[str, ...]  # of all the file's columns, trimmed


class Sample(NamedTuple):
    """Some of a file's rows, by their position in it."""

    names: list[str]
    rows: dict[int, Row]


class Rereader(NamedTuple):
    """The table of one file. Each method reads it again."""

    table: LocalTable
    inputs: FitInputs
    groups: Sequence[str]  # the columns by whose values the rows are fitted apart

    def first_fitted(self, name: str, value: float) -> str | None:
        """Where a column first has a value, in the rows that are fitted."""
        for batch in self.table.read(self.inputs.fit_columns):
            hits = (batch.frame[name].alias("") == value).fill_null(False).to_numpy()
            if len(rows := np.flatnonzero(hits & self.inputs.fitted(batch))):
                return batch.locate(int(rows[0]))
        return None

    def whole_digest(self) -> Digest | None:
        """The digest of all the file's columns of numbers, whether the fit uses them or not."""
        summary, unused = FileSummary(), None
        for batch, cells in self._copies():
            if unused is None:
                used = set(map(fold, self.inputs.fit_columns))
                others = (column for column in cells if fold(column.name) not in used)
                unused = [c.name for c in others if self._numbers(c.head(HEAD)).count() > 2]
            numbers = [column for column in batch.frame if column.dtype.is_numeric()]
            summary = summary.after(numbers + [self._numbers(cells[name]) for name in unused])
        return summary.digest

    def sample(self, positions: Sequence[int], tail: int = 0) -> Sample:
        """The rows at these positions, the first ones, and the last `tail`."""
        wanted, start = np.r_[np.arange(HEAD // 5), positions].astype(np.int64), 0
        sample = Sample([], {})
        for batch, cells in self._copies():
            size, fitted = cells.height, self.inputs.fitted(batch)
            here = wanted[(start <= wanted) & (wanted < start + size)] - start
            here = np.union1d(here, np.arange(max(size - tail, 0), size))
            sample.names[:] = cells.columns
            columns = [_text(column.alias("").gather(here)) for column in cells]
            for at, texts in zip(here.tolist(), zip(*columns, strict=True), strict=True):
                sample.rows[start + at] = Row(start + at, bool(fitted[at]), texts)
            start += size
        return sample

    def places(self, rows: Sequence[Row]) -> list[str]:
        """Such as 'line 7 of a.csv'."""
        places: list[str] = []
        for batch in self.table.read(self.inputs.fit_columns):
            here = (row.position - batch.start for row in rows)
            places += [batch.locate(at) for at in here if 0 <= at < batch.frame.height]
        return places

    def _copies(self) -> Iterator[tuple[Batch, pl.DataFrame]]:
        pairs = self.table.copy(self.inputs.fit_columns)
        return (pair for pair in pairs if pair[1].height)

    def _numbers(self, cells: pl.Series) -> pl.Series:
        """A rough reading, which is enough for evidence: currencies and grouping are dropped."""
        cells, mark = cells.alias(""), self.table.decimal
        if cells.dtype == pl.String:
            cells = cells.str.replace_all(rf"[^\w{mark}/:-]", "").str.replace(",", ".")
        elif not cells.dtype.is_numeric():
            cells = pl.Series(dtype=pl.Float64).extend_constant(None, len(cells))
        return cells.cast(pl.Float64, strict=False)


def _text(cells: pl.Series) -> list[str]:
    """Of a date or a list, all that matters is whether it is there."""
    if not cells.dtype.is_numeric() and cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        cells = cells.is_not_null().cast(pl.Int8).replace(0, None)
    return cells.cast(pl.String).str.strip_chars().fill_null("").to_list()
