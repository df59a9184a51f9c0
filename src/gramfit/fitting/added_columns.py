"""Columns that a table gains before a design reads it: shifted ones, and weights from an array.

They are held whole, while the table's own columns still stream.
"""

from bisect import bisect_right
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import accumulate

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.tables import Batch, Table, frame_of
from gramfit.data.arrays import check_indexes, numbers
from gramfit.data.table import LocalTable
from gramfit.design.formula.shifts import Shifted
from gramfit.design.formula.timing import Timing, shifted_columns

GIVEN_WEIGHTS = "(weights)"  # the column that an array of weights becomes


def with_shifts(
    table: Table, shifts: Mapping[str, Shifted], timing: Timing, keep_blank: bool = False
) -> tuple[Table, Timing]:
    """The table with these columns too, and the timing with its step. It takes a pass.

    With `keep_blank`, a file's blank rows are in the table. As in a fit, they are no periods.
    """
    if not shifts:
        return table, timing
    if not isinstance(table, LocalTable):
        raise GramfitError(
            "lag(), lead() and diff() need all the rows in one place, so they can't take a Dask "
            "frame. Give its files or data.compute(), or shift the column in Dask."
        )
    for name in shifts.keys() & table.schema.keys():
        raise GramfitError(
            f"The column {name!r} has the name of a shift in the formula. Rename it."
        )
    sources = dict.fromkeys([*(shifted.column for shifted in shifts.values()), *timing.sources])
    source, blank = table.select(list(sources)), None
    if keep_blank and table.from_files and timing.time is None:
        marked = [(batch, _blank_rows(cells)) for batch, cells in source.verbatim()]
        batches = [batch for batch, _ in marked]
        blank = np.concatenate([marks for _, marks in marked])
    else:
        batches = list(source.batches())
    starts = [0, *accumulate(batch.frame.height for batch in batches)]

    def locate(row: int) -> str:
        at = bisect_right(starts, row) - 1
        return batches[at].locate(row - starts[at])

    frame = pl.concat(batch.frame for batch in batches)
    columns, timing = shifted_columns(frame, shifts, timing, locate, blank)
    return _with_columns(table, columns), timing


def with_weights(table: Table, weights: object, data: object) -> Table:
    """The table of the user's `data`, with an array as its column `GIVEN_WEIGHTS`."""
    check_indexes({"data": data, "weights": weights})
    if not isinstance(table, LocalTable) or table.from_files:
        raise GramfitError(
            "Weights can be an array only for a frame in memory. Give the name of a column, or "
            "an expression such as '1 / h'."
        )
    values = numbers(weights, "weights")
    if values.ndim != 1:
        raise _unequal()
    return _with_columns(table, pl.Series(GIVEN_WEIGHTS, values).to_frame())


def _blank_rows(cells: pl.DataFrame) -> np.ndarray:
    """In a single column, or among typed ones, an empty cell is a missing value instead."""
    if cells.width == 1 or set(cells.dtypes) != {pl.String}:
        return np.zeros(cells.height, bool)
    is_empty = pl.all().str.strip_chars().fill_null("") == ""
    return cells.select(pl.all_horizontal(is_empty)).to_series().to_numpy()


def _with_columns(table: LocalTable, added: pl.DataFrame) -> LocalTable:
    def own(names: Sequence[str]) -> list[str]:
        return [name for name in names if name not in added.columns] or list(table.schema)[:1]

    def joined(batch: Batch, start: int, names: Sequence[str]) -> Batch:
        more = added.slice(start, batch.frame.height)
        if more.height < batch.frame.height:
            raise _unequal()
        columns = {column.name: column for column in (*batch.frame, *more)}
        return batch._replace(frame=frame_of([columns[name] for name in names], more.height))

    def read(names: Sequence[str]) -> Generator[Batch]:
        start = 0
        with closing(table.read(own(names))) as batches:
            for batch in batches:
                yield joined(batch, start, names)
                start += batch.frame.height
        if start < added.height:
            raise _unequal()

    def copy(names: Sequence[str]) -> Iterator[tuple[Batch, pl.DataFrame]]:
        start = 0
        for batch, cells in table.copy(own(names)):
            yield joined(batch, start, names), cells
            start += batch.frame.height

    return replace(table, schema={**table.schema, **added.schema}, read=read, copy=copy)


def _unequal() -> GramfitError:
    return GramfitError("An array of weights needs one number for each row of the data.")
