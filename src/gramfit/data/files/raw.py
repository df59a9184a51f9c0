"""What a text file and a sheet are both opened as: a table whose cells are still text."""

from collections.abc import Callable, Generator, Mapping
from typing import NamedTuple

import polars as pl

from gramfit.data.files.cells.column_types import Dialect
from gramfit.data.files.file import File
from gramfit.data.files.layout.header import Header


class RawBatch(NamedTuple):
    """Neighbouring rows of a file, without the blank ones."""

    columns: Mapping[int, pl.Series]  # by position; text, unless the type asked for fitted
    height: int
    locate: Callable[[int], str]
    last_label: str = ""  # the first cell of the last row of values, whichever columns are read


class RawTable(NamedTuple):
    """A text file or a sheet whose header has been found."""

    place: str
    header: Header
    dialect: Dialect
    batches: Callable[[Mapping[int, pl.DataType]], Generator[RawBatch]]  # one at least
    single: bool  # known to be one batch
    notes: Callable[[], tuple[str, ...]] = tuple  # on the whole table; complete after a full pass
    fractional: frozenset[int] = frozenset()  # the columns that start with bare fractions
    text_file: File | None = None  # whose encoding may have been assumed
