"""What formulas need of a table, whatever frame or file it comes from."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import polars as pl

from gramfit.rows import Source


class Batch(NamedTuple):
    """Neighbouring rows of a table."""

    frame: pl.DataFrame
    start: int  # the number of rows before these, in the whole table
    locate: Callable[[int], str]  # a row of the frame -> "line 7 of a.csv" or "row 5", for errors
    file: int = 0  # which of a list of files the rows are from
    last_label: str = ""  # the first cell of the last row of values, whichever columns are read

    def slices(self, rows: int) -> Iterator[Batch]:
        """The same rows in batches of at most so many."""
        for at in range(0, max(self.frame.height, 1), rows):
            locate = partial(_locate_after, self.locate, at)
            yield Batch(self.frame.slice(at, rows), self.start + at, locate, self.file)


def _locate_after(locate: Callable[[int], str], skipped: int, row: int) -> str:
    return locate(skipped + row)


class Table(Source[Batch], Protocol):
    """Named columns, read in batches.

    A column is a float, an integer, Boolean, Date, Datetime, offset times (see `times`), String,
    Categorical (text) or Enum (text in a declared order). Missing values are null, or NaN. Other
    types pass through unchanged, for the formula to refuse if it uses them.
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


def frame_of(columns: Sequence[pl.Series], height: int = 0) -> pl.DataFrame:
    """Far quicker than the constructor. Without columns, the frame still has its height."""
    if not columns:
        return pl.DataFrame(height=height)
    return columns[0].to_frame().hstack(list(columns[1:]))


def fold(name: str) -> str:
    """A name without the differences that a reader wouldn't see, or wouldn't care about."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return plain.removeprefix("# ")  # NumPy's savetxt starts the header so
