"""Typed tables from files of untyped cells, which text files and workbooks both are."""

import os
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from gramfit.core.tables import Batch, fold, frame_of
from gramfit.data.columns import Request, choose, distinct
from gramfit.data.files.cells.column_types import TEXT, choose_type, column_request, is_settled
from gramfit.data.files.cells.conversion import check_fractions, convert
from gramfit.data.files.cells.counts import CellCounts, examine, parsed_numbers
from gramfit.data.files.cells.missing import as_written
from gramfit.data.files.cells.numerals import OTHER_MARK
from gramfit.data.files.raw import RawBatch, RawTable, Types, keeping
from gramfit.data.options import ReadOptions, hint
from gramfit.data.table import LocalTable

KEPT_BYTES = 128 << 20  # so much is kept from one pass to the next, rather than parsed again


class ExaminedTable(NamedTuple):
    """The requested columns of a file, and what they were seen to hold."""

    table: RawTable
    positions: Mapping[str, int]
    counts: Mapping[str, CellCounts]  # none for the columns that are text regardless
    lookalikes: Counter[str]  # how many of the names fold to each
    options: ReadOptions


def typed_tables(
    tables: Sequence[RawTable], request: Request, options: ReadOptions
) -> list[LocalTable]:
    """The tables of files that are read together, so that a column is of one type in all."""
    examined = [_examine(keeping(t, KEPT_BYTES // len(tables)), request, options) for t in tables]
    pooled = _pooled_counts(examined)
    return [_typed(each, pooled, request) for each in examined]


def _examine(table: RawTable, request: Request, options: ReadOptions) -> ExaminedTable:
    """Examine the first batch, and read on in the columns that a later cell could change."""
    labels = table.header.named()
    places = list(labels)
    chosen = choose(list(labels.values()), request, table.place)
    positions = {name: places[at] for name, at in chosen.items()}
    dialect = table.dialect._replace(mark=options.decimal or table.dialect.mark)

    asked = {name: column_request(name, request) for name in positions}
    year_first = any(reading.order == "ymd" for reading in request.fitted.values())
    examining = replace(options, date_order="ymd") if year_first else options

    # Most columns are bare numbers. That Polars can parse them says all there is to know.
    bare = options.na_values is None and options.decimal in (None, dialect.parsed_mark)

    def first_type(name: str) -> pl.DataType:
        dtype = table.likely.get(positions[name], TEXT.dtype)
        keys = asked[name].factor and dtype.is_float()
        return dtype if bare and not (asked[name].loose or keys) else TEXT.dtype

    def counts_in(raw: RawBatch, name: str) -> CellCounts:
        column = raw.columns[positions[name]]
        if column.dtype != pl.String:
            return parsed_numbers(column, dialect.parsed_mark)
        return examine(column, examining, asked[name].loose)

    def count_cells(names: Sequence[str], first_only: bool) -> dict[str, CellCounts]:
        found: dict[str, CellCounts] = {}
        if not names:
            return found
        # The first batch is kept for the fit, so it has all the columns.
        types = dict.fromkeys(positions.values() if first_only else (), TEXT.dtype)
        types |= {positions[name]: first_type(name) for name in names}
        with closing(table.batches(types)) as batches:
            for raw in batches:
                seen = {name: counts_in(raw, name) for name in names}
                found = {name: found[name] + seen[name] for name in names} if found else seen
                if not table.single and (first_only or not unsettled(found)):
                    return {name: replace(found[name], partial=True) for name in names}
        return found

    def unsettled(found: Mapping[str, CellCounts]) -> list[str]:
        return [n for n in found if not is_settled(found[n], dialect, asked[n])]

    typed = [
        name
        for name, position in positions.items()
        if name not in request.text
        and (name in request.names or not table.header.is_index(position))
    ]
    counts = count_cells(typed, first_only=True)
    if not table.single:
        counts |= count_cells(unsettled(counts), first_only=False)
    marks = [mark for mark in OTHER_MARK if any(found.marks[mark] for found in counts.values())]
    if table.dialect.mark is None and len(marks) == 1 and not request.fitted:
        # 9.30 may be a time of day, but not in a column that is fitted.
        table = table._replace(dialect=table.dialect._replace(mark=marks[0]))
    return ExaminedTable(table, positions, counts, Counter(map(fold, positions)), options)


def _pooled_counts(tables: Sequence[ExaminedTable]) -> dict[str, CellCounts]:
    pooled: dict[str, CellCounts] = {}
    for each in tables:
        for name, found in each.counts.items():
            key = _key(name, each)
            pooled[key] = pooled[key] + found if key in pooled else found
    return pooled


def _key(name: str, examined: ExaminedTable) -> str:
    """What a column is known by in all the files, which may differ in spaces and case."""
    return name if examined.lookalikes[fold(name)] > 1 else fold(name)


def _typed(
    examined: ExaminedTable, pooled: Mapping[str, CellCounts], request: Request
) -> LocalTable:
    """The table of one examined file."""
    table, positions, counts, _, options = examined
    column_types = dict.fromkeys(positions, TEXT)
    for name, found in counts.items():
        in_all, asked = pooled[_key(name, examined)], column_request(name, request)
        column_types[name] = choose_type(found, in_all, table.dialect, options, asked)

    shown = {*positions, *(each.note for each in column_types.values())}  # some of the file's text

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

    marked = (
        name for name, found in counts.items() if found.marks[","] or found.doubtful_marks[","]
    )
    marks = (column_types[name].reading.mark for name in marked)
    return LocalTable(
        {name: chosen.dtype for name, chosen in column_types.items()},
        read,
        copy,
        index=tuple(name for name, at in positions.items() if table.header.is_index(at)),
        remarks=tuple(
            (name, chosen.remark(name)) for name, chosen in column_types.items() if chosen.note
        ),
        separator=table.dialect.separator or ",",
        decimal=options.decimal or table.dialect.mark or next(marks, None) or ".",
        readings={name: k.reading for name, k in column_types.items() if k.reading.kind != "text"},
        table_notes=notes,
    )
