"""What formulas need of a table, whatever frame or file it comes from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

from gramfit.rows import Source

if TYPE_CHECKING:
    import polars as pl


class Batch(NamedTuple):
    """Neighbouring rows of a table."""

    frame: pl.DataFrame
    start: int  # the number of rows before these, in the whole table
    locate: Callable[[int], str]  # a row of the frame -> "line 7 of a.csv" or "row 5", for errors

    def slices(self, rows: int) -> Iterator[Batch]:
        """The same rows in batches of at most so many."""
        for at in range(0, max(self.frame.height, 1), rows):
            locate = partial(_locate_after, self.locate, at)
            yield Batch(self.frame.slice(at, rows), self.start + at, locate)


def _locate_after(locate: Callable[[int], str], skipped: int, row: int) -> str:
    return locate(skipped + row)


class Table(Source[Batch], Protocol):
    """Named columns, read in batches.

    A column is a float, an integer, Boolean, Date, Datetime, String, Categorical (text) or Enum
    (text in a declared order). Missing values are null, or NaN. Other types pass through
    unchanged, for the formula to refuse if it uses them.
    """

    @property
    def schema(self) -> Mapping[str, pl.DataType]:
        """The columns in order, with the types that every batch has."""

    @property
    def index(self) -> tuple[str, ...]:
        """The columns that only number or name the rows, and have no name of their own."""

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences for the summary, on choices made in reading the columns."""

    def select(self, columns: Sequence[str]) -> Table:
        """The same rows, reading only these columns."""
