"""What formulas need of a table, whatever frame or file it comes from."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from gramfit.core.plain import plain
from gramfit.core.rows import Source

T = TypeVar("T")

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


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

    def columns_at(self, names: Iterable[str], rows: np.ndarray | None) -> dict[str, pl.Series]:
        """These columns, in the rows at these positions, or in all."""
        return {n: self.frame[n] if rows is None else self.frame[n][rows] for n in names}


def _locate_after(locate: Callable[[int], str], skipped: int, row: int) -> str:
    return locate(skipped + row)


class Reading(NamedTuple):
    """How a column of numbers or dates was read. A model keeps it, for the data it meets later."""

    kind: str  # "number" or "date"
    mark: str | None = None  # the decimal mark, if anything showed it
    own_mark: bool = False  # the rest of its file has the other mark
    unit: str = ""  # a currency, a percent sign, or a word such as kg
    ceiling: float = 0.0  # for percentages: the largest plain number that passes for a fraction
    scaled: bool = False  # K, M and B multiply
    loose: bool = False  # whatever stands around the number is ignored, as number() asks
    order: str | None = None  # of day, month and year, if anything showed it
    last_century: bool = False  # it has two-digit years from 69 to 99
    zoned: bool | None = None  # its times have a zone or an offset; None if unknown


def combined(readings: Sequence[Reading]) -> Reading:
    """One reading for a column of several files. What they disagree on is left open."""

    def agreed(values: Iterable[T | None]) -> T | None:
        known = {value for value in values if value is not None}
        return known.pop() if len(known) == 1 else None

    return Reading(
        readings[0].kind,
        mark=agreed(r.mark for r in readings),
        own_mark=any(r.own_mark for r in readings),
        unit=next((r.unit for r in readings if r.unit), ""),
        ceiling=max(r.ceiling for r in readings),
        scaled=any(r.scaled for r in readings),
        loose=any(r.loose for r in readings),
        order=agreed(r.order for r in readings),
        last_century=any(r.last_century for r in readings),
        zoned=agreed(r.zoned for r in readings),
    )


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

    @property
    def readings(self) -> Mapping[str, Reading]:
        """How cells were read as numbers or dates. A column that came with its type has none."""

    def select(self, columns: Sequence[str]) -> Table:
        """The same rows, reading only these columns."""


def frame_of(columns: Sequence[pl.Series], height: int = 0) -> pl.DataFrame:
    """Far quicker than the constructor. Without columns, the frame still has its height."""
    if not columns:
        return pl.DataFrame(height=height)
    return columns[0].to_frame().hstack(list(columns[1:]))


def fold(name: str) -> str:
    """A name without the differences that a reader wouldn't see, or wouldn't care about."""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return folded.removeprefix("# ")  # NumPy's savetxt starts the header so


def as_frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    """A table for users, in which what is undefined is null."""
    return frame_of([_series(name, values) for name, values in columns.items()])


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, np.ndarray):
        return pl.Series(name, values, nan_to_null=True)
    if all(type(value) is str for value in values):
        return pl.Series(name, values, dtype=pl.String)
    cells = [plain(value) for value in values]
    kinds = set(map(type, cells))
    counts_only = kinds - {type(None)} == {int}
    is_text = str in kinds or all(value is None for value in values)
    dtype = pl.String if is_text else pl.Int64 if counts_only else pl.Float64
    return pl.Series(name, cells, dtype)
