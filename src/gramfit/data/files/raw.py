"""What a text file and a sheet are both opened as: a table whose cells are still text."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import NamedTuple

import polars as pl

from gramfit.data.files.cells.column_types import Dialect
from gramfit.data.files.file import File
from gramfit.data.files.layout.header import Header

Types = Mapping[int, pl.DataType]  # by position
Read = Callable[[Types], Generator["RawBatch"]]


class RawBatch(NamedTuple):
    """Neighbouring rows of a file, without the blank ones."""

    columns: Mapping[int, pl.Series]  # by position; text, unless the type asked for fitted
    height: int
    locate: Callable[[int], str]
    last_label: str = ""  # the first cell of the last row of values, whichever columns are read
    rest: Read | None = None  # reads the batches after this one; None if there are surely none
    text_size: int = 0  # the bytes that it holds besides the columns


class RawTable(NamedTuple):
    """A text file or a sheet whose header has been found."""

    file: File
    place: str
    header: Header
    dialect: Dialect
    batches: Read  # one at least
    single: bool  # known to be one batch
    notes: Callable[[], tuple[str, ...]] = tuple  # on the whole table; complete after a full pass
    likely: Types = {}  # of the columns that start with bare numbers


class KeptBatches:
    """A table's first batches, as they were parsed to find its types, as far as `room` bytes go.

    What a fit's own passes share is kept by `table.held`.
    """

    def __init__(self, table: RawTable, room: int) -> None:
        self._table, self._room = table, room
        self._kept: list[RawBatch] = []

    def read(self, types: Types, keep: bool = False) -> Generator[RawBatch]:
        """All the table's batches. With `keep`, those that it parses are kept too."""
        self._table.file.check_unchanged()
        if not all(_serves(raw, types) for raw in self._kept):
            self._kept = []
        kept = self._kept
        yield from kept
        rest = kept[-1].rest if kept else self._table.batches
        if rest is None:
            return
        if kept:
            keep = keep and self._table.file.size <= self._room
            if keep:  # the later batches need all the columns that the first has
                types = {at: column.dtype for at, column in kept[-1].columns.items()} | dict(types)
        free = self._room - sum(map(_size, kept))
        with closing(rest(types)) as later:
            for raw in later:
                free -= _size(raw)
                keep = keep and free >= 0
                if keep:
                    self._kept = kept = [*kept, raw]
                yield raw
        if keep:
            self._kept = [*kept[:-1], kept[-1]._replace(rest=None)]


def _serves(raw: RawBatch, types: Types) -> bool:
    """Text serves for any type, and whole numbers for fractions."""
    return all(
        at in raw.columns
        and (
            (have := raw.columns[at].dtype) in (dtype, pl.String)
            or (have, dtype) == (pl.Int64, pl.Float64)
        )
        for at, dtype in types.items()
    )


def _size(raw: RawBatch) -> int:
    """A cell takes 8 bytes as a number, and 16 as text, besides a long one's own."""
    texts = sum(column.dtype == pl.String for column in raw.columns.values())
    return 8 * raw.height * (len(raw.columns) + texts) + raw.text_size * (1 + bool(texts))
