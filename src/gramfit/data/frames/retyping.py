"""Frames and typed files under number(), missing-value codes and a model's readings.

Their columns have types already, so as a rule nothing is done, and the table is left as it is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from gramfit.core.rows import Mapped
from gramfit.core.tables import TEXT_TYPES, Batch, Reading, Table, frame_of
from gramfit.data.columns import Request
from gramfit.data.files.cells.column_types import ColumnType, Dialect, choose_type, column_request
from gramfit.data.files.cells.conversion import check_fractions, convert, without_codes
from gramfit.data.files.cells.counts import CellCounts, examine
from gramfit.data.options import ReadOptions
from gramfit.data.table import LocalTable


def spelt_columns(request: Request) -> list[str]:
    """The columns in which even a frame's text stands for numbers."""
    spelt = (name for name, r in request.fitted.items() if r.unit or r.scaled or r.loose)
    return [*request.numbers, *spelt]


def retyped(table: Table, request: Request, options: ReadOptions) -> Table:
    """The table with its spelt numbers read, its codes missing and its fractions checked."""
    spelt, schema = spelt_columns(request), table.schema
    if not spelt and not options.na_values:
        return table
    kinds = {n: _kind(table, n, request, options) for n in spelt if schema.get(n) in TEXT_TYPES}
    change = partial(_changed, kinds, request.fitted, options.na_values)
    schema = {name: kinds[name].dtype if name in kinds else schema[name] for name in schema}
    readings = {name: kind.reading for name, kind in kinds.items()}
    remarks = tuple((name, kind.remark(name)) for name, kind in kinds.items() if kind.note)
    if not isinstance(table, LocalTable):
        notes = (*table.notes, *(note for _, note in remarks))
        return _Changed(table, change, schema, readings, notes)
    read, copy = table.read, table.copy
    return replace(
        table,
        schema=schema,
        read=lambda names: (change(batch) for batch in read(names)),
        copy=lambda names: ((change(batch), cells) for batch, cells in copy(names)),
        readings={**table.readings, **readings},
        remarks=table.remarks + remarks,
    )


def _kind(table: Table, name: str, request: Request, options: ReadOptions) -> ColumnType:
    asked = column_request(name, request)._replace(factor=False)
    count = partial(_examined, asked.loose, options)
    found = table.select([name]).reduce(count, CellCounts.merge)
    return choose_type(found, found, Dialect(None, None), options, asked)


def _examined(loose: bool, options: ReadOptions, batch: Batch) -> CellCounts:
    return examine(batch.frame.to_series().alias("").cast(pl.String), options, loose)


def _changed(
    kinds: Mapping[str, ColumnType],
    fitted: Mapping[str, Reading],
    na_values: Sequence[str] | None,
    batch: Batch,
) -> Batch:
    def values(column: pl.Series) -> pl.Series:
        if column.name in kinds:
            return convert(column.cast(pl.String), kinds[column.name], na_values, batch.locate)
        column = without_codes(column, na_values)
        check_fractions(column, fitted.get(column.name), batch.locate)
        return column

    columns = [values(column) for column in batch.frame.get_columns()]
    return batch._replace(frame=frame_of(columns, batch.frame.height))


@dataclass(frozen=True)
class _Changed(Mapped[Batch]):
    """A table whose batches are changed wherever they are read, such as on Dask's workers."""

    source: Table
    schema: Mapping[str, pl.DataType]
    readings: Mapping[str, Reading]
    notes: tuple[str, ...]

    @property
    def index(self) -> tuple[str, ...]:
        return self.source.index

    def select(self, columns: Sequence[str]) -> "_Changed":
        schema = {name: self.schema[name] for name in columns}
        return replace(self, source=self.source.select(columns), schema=schema)
