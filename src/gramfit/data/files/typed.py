"""Typed tables from files of untyped cells, which text files and workbooks both are."""

import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing

import polars as pl

from gramfit.core.tables import Batch, frame_of
from gramfit.core.threads import in_order
from gramfit.data.columns import Request, distinct
from gramfit.data.files.cells.column_types import TEXT, choose_type, column_request
from gramfit.data.files.cells.conversion import check_fractions, convert
from gramfit.data.files.cells.counts import CellCounts
from gramfit.data.files.cells.missing import as_written
from gramfit.data.files.examining import ExaminedTable, examine_table
from gramfit.data.files.raw import RawBatch, RawTable, Types
from gramfit.data.options import ReadOptions, hint
from gramfit.data.table import LocalTable

FILES_AT_ONCE = 3
KEPT_BYTES = 128 << 20  # of what is parsed to find the types, so much is kept for the fit


def typed_tables(
    tables: Sequence[RawTable], request: Request, options: ReadOptions
) -> list[LocalTable]:
    """The tables of files that are read together, so that a column is of one type in all."""

    def examine(table: RawTable) -> ExaminedTable:
        return examine_table(table, request, options, KEPT_BYTES // len(tables))

    examined = list(in_order(examine, tables, FILES_AT_ONCE))
    pooled: dict[str, CellCounts] = {}
    for each in examined:
        for name, found in each.counts.items():
            key = each.keys[name]
            pooled[key] = pooled[key].merge(found) if key in pooled else found
    return [_typed(each, pooled, request, options) for each in examined]


def _typed(
    examined: ExaminedTable,
    pooled: Mapping[str, CellCounts],
    request: Request,
    options: ReadOptions,
) -> LocalTable:
    """The table of one examined file. `pooled` has the counts of all the files."""
    table, positions, counts, keys = examined
    column_types = dict.fromkeys(positions, TEXT)
    for name, found in counts.items():
        in_all, asked = pooled[keys[name]], column_request(name, request)
        column_types[name] = choose_type(found, in_all, table.dialect, options, asked)

    # Samples of the file's text that the summary may show, to tell whether its encoding matters.
    shown = {*positions, *(each.note for each in column_types.values())}

    def converted(names: Sequence[str], types: Types) -> Iterator[tuple[Batch, RawBatch]]:
        start = 0
        with closing(table.batches(types)) as batches:
            for raw in batches:
                columns = [values(raw, name) for name in names]
                frame = frame_of(columns, raw.height)
                yield Batch(frame, start, raw.locate, last_label=raw.last_label), raw
                start += raw.height

    def values(raw: RawBatch, name: str) -> pl.Series:
        column = raw.columns[positions[name]].alias(name)
        if column.dtype != pl.String:
            check_fractions(column, column_types[name].fitted, raw.locate)
            return column.cast(pl.Float64) if column.dtype != column_types[name].dtype else column
        column = convert(column, column_types[name], options.na_values, raw.locate)
        if column.dtype == pl.String and table.file.assumed_1252:
            shown.update(column.filter(column.str.len_bytes() != column.str.len_chars()).head(1))
        return column

    def notes() -> tuple[str, ...]:
        said = table.notes()
        if not table.file.assumed_1252 or "".join([*shown, *said]).isascii():
            return said
        return (
            *said,
            f"Text in {os.path.basename(table.file.name)} is read as Windows-1252. If its "
            f"letters look wrong, name its encoding, as in {hint('encoding', 'cp1251')}.",
        )

    def read(names: Sequence[str]) -> Generator[Batch]:
        types = {
            positions[n]: column_types[n].dtype if column_types[n].tidy else pl.String()
            for n in names
        }
        return (batch for batch, _ in converted(names, types))

    def copy(names: Sequence[str]) -> Iterator[tuple[Batch, pl.DataFrame]]:
        labels = distinct(table.header.labels)
        for batch, raw in converted(names, dict.fromkeys(range(len(labels)), pl.String())):
            columns = (as_written(raw.columns[at]) for at in range(len(labels)))
            yield batch, pl.DataFrame(dict(zip(labels, columns, strict=True)))

    commas = [n for n, found in counts.items() if found.marks[","] or found.doubtful_marks[","]]
    own_mark = column_types[commas[0]].reading.mark if commas else None
    return LocalTable(
        {name: chosen.dtype for name, chosen in column_types.items()},
        read,
        copy,
        index=tuple(name for name, at in positions.items() if table.header.is_index(at)),
        remarks=tuple(
            (name, chosen.remark(name)) for name, chosen in column_types.items() if chosen.note
        ),
        separator=table.dialect.separator or ",",
        decimal=options.decimal or table.dialect.mark or own_mark or ".",
        readings={name: k.reading for name, k in column_types.items() if k.reading.kind != "text"},
        table_notes=notes,
    )
