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


def keeping(table: RawTable, room: int) -> RawTable:
    """The same table, whose first batches are parsed only once, as far as `room` bytes go."""
    kept: list[RawBatch] = []

    def batches(types: Types) -> Generator[RawBatch]:
        nonlocal kept
        table.file.check_unchanged()
        if not all(_serves(raw, types) for raw in kept):
            kept = []
        own = kept.copy()
        yield from own
        if (read := own[-1].rest if own else table.batches) is None:
            return
        # Fractions alone are fitted in one pass. Text and whole numbers take one more.
        again = table.file.size <= room and any(dtype != pl.Float64 for dtype in types.values())
        if again and own:
            types = {at: column.dtype for at, column in own[-1].columns.items()} | dict(types)
        free, whole = room - sum(map(_size, own)), True
        with closing(read(types)) as later:
            for raw in later:
                free -= _size(raw)
                if whole := whole and free >= 0 and (again or not own):
                    kept = own = [*own, raw]
                yield raw
        if whole:
            kept = [*own[:-1], own[-1]._replace(rest=None)]

    return table._replace(batches=batches)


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
