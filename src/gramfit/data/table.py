"""The table that every frame and file on this machine is opened as."""

import functools
import itertools
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TypeVar

import polars as pl

from gramfit.core.holding import HeldBatch
from gramfit.core.rows import row_name
from gramfit.core.tables import Batch, Reading, Table

A = TypeVar("A")
T = TypeVar("T")

BATCH_CELLS = 16_000_000
BATCH_ROWS = 1_000_000
_HELD_FILE_CELLS = 1 << 23
_HELD_FRAME_CELLS = 1 << 25  # more, since a frame's cells are in memory anyway
# What pandas, readr and pyarrow call a column that had no name.
UNNAMED = re.compile(r"|Unnamed: [0-9]+|\.\.\.[0-9]+|__index_level_[0-9]+__")


@dataclass(frozen=True)
class LocalTable:
    """A `Table` whose batches are read one after another, in this process."""

    schema: Mapping[str, pl.DataType]
    read: Callable[[Sequence[str]], Generator[Batch]]  # at least one batch of these columns
    copy: Callable[[Sequence[str]], Iterator[tuple[Batch, pl.DataFrame]]]  # see `verbatim`
    index: tuple[str, ...] = ()
    remarks: tuple[tuple[str, str], ...] = ()  # a column, and a note on it
    separator: str = ","  # as found in a text file, so that output can match
    decimal: str = "."
    table_notes: Callable[[], tuple[str, ...]] = tuple  # complete after a full pass
    from_files: bool = False
    readings: Mapping[str, Reading] = field(default_factory=dict)
    of_file: "Callable[[int], LocalTable] | None" = None  # the rows of one of several files

    @property
    def notes(self) -> tuple[str, ...]:
        on_columns = (note for name, note in self.remarks if name in self.schema)
        return (*self.table_notes(), *on_columns)

    def select(self, columns: Sequence[str]) -> "LocalTable":
        return replace(
            self,
            schema={name: self.schema[name] for name in columns},
            index=tuple(name for name in self.index if name in columns),
        )

    def batches(self) -> Generator[Batch]:
        return self.read(list(self.schema))

    def reduce(self, summarise: Callable[[Batch], T], merge: Callable[[T, T], T]) -> T:
        with closing(self.batches()) as batches:  # an error or Ctrl-C also ends the reading
            return functools.reduce(merge, map(summarise, batches))

    def verbatim(self) -> Iterator[tuple[Batch, pl.DataFrame]]:
        """Each batch, with the same rows of all the input's columns, as the cells stood.

        Of an iterator or a stream, only the columns that were asked for are kept.
        """
        return self.copy(list(self.schema))


def held(table: Table) -> Table:
    """The same table for several passes. If it is small, it keeps its batches from the first."""
    if not isinstance(table, LocalTable):
        return table
    kept: dict[tuple[str, ...], list[Batch]] = {}

    def read(names: Sequence[str]) -> Generator[Batch]:
        if tuple(names) in kept:
            yield from kept[tuple(names)]
            return
        room = _HELD_FILE_CELLS if table.from_files else _HELD_FRAME_CELLS
        so_far: list[Batch] = []
        with closing(table.read(names)) as batches:
            for batch in batches:
                room -= batch.frame.height * len(names)
                if room < 0:
                    so_far.clear()
                    yield batch
                else:
                    so_far.append(batch if isinstance(batch, HeldBatch) else HeldBatch(*batch))
                    yield so_far[-1]
        if so_far:
            kept[tuple(names)] = so_far

    return replace(table, read=read)


def ahead(steps: Generator[T]) -> Generator[T]:
    """Work on the next step while the caller works on this one."""
    with closing(steps), ThreadPoolExecutor(1) as thread:
        yield from itertools.islice(steps, 1)  # which is often all that is wanted
        coming = thread.submit(next, steps, None)
        while (step := coming.result()) is not None:
            coming = thread.submit(next, steps, None)
            yield step


def mapped_ahead(task: Callable[[A], T], items: Iterator[A]) -> Generator[tuple[A, T]]:
    """Each item with its result. Two are worked on at once, so one fills the other's pauses."""
    with ThreadPoolExecutor(2) as pool:
        begun = ahead((item, pool.submit(task, item)) for item in items)
        with closing(begun):
            for item, future in begun:
                yield item, future.result()


def batch_rows(width: int) -> int:
    """How many rows of so many columns make a batch."""
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(width, 1)))


def normalise(column: pl.Series) -> pl.Series:
    """Decimals, and a column of only nulls, as floats. Whole decimals may be ids: they stay so."""
    if isinstance(dtype := column.dtype, pl.Decimal) and dtype.scale == 0:
        return column.to_physical()
    return column.cast(pl.Float64) if isinstance(dtype, pl.Decimal | pl.Null) else column


def level_text(level: object) -> str:
    """The name of a declared category, which is the same for 4 and 4.0."""
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def hides_levels(dtype: pl.DataType) -> bool:
    """Whether Polars reads categories of this type as plain values."""
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Datetime)


def as_levels(column: pl.Expr, levels: Sequence[object]) -> pl.Expr:
    """Values that were declared to be categories, as a factor in the order of `levels`."""
    labels = [level_text(level) for level in levels]
    return column.replace_strict(levels, labels, return_dtype=pl.Enum(labels))


def index_columns(names: Iterable[str]) -> tuple[str, ...]:
    """Those of a frame's columns that have no name of their own."""
    return tuple(filter(UNNAMED.fullmatch, names))


def batch_at(frame: pl.DataFrame, start: int, file: str | None = None) -> Batch:
    """A batch whose rows are known by their position."""
    return Batch(frame, start, lambda row: row_name(start + row) + (f" of {file}" if file else ""))
