"""Several files or frames as one table, with their columns matched by name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.tables import TEXT_TYPES, Batch, Reading, combined, fold, frame_of
from gramfit.core.times import as_offset_times, has_offsets, is_zoned, offset_type
from gramfit.data.table import LocalTable


def stack(tables: Sequence[LocalTable], files: Sequence[str]) -> LocalTable:
    """The rows of the tables in turn, under the first one's names."""
    first = tables[0]
    if len(tables) == 1:
        return first
    spellings = [_spellings(first, t, files[0], f) for t, f in zip(tables, files, strict=True)]
    shared = [name for name in first.schema if all(name in own for own in spellings)]
    types = {
        name: [table.schema[own[name]] for table, own in zip(tables, spellings, strict=True)]
        for name in shared
    }
    common = {name: _common_type(types[name]) for name in shared}
    schema = {name: common[name] or first.schema[name] for name in shared}

    def pairs(
        names: Sequence[str], copy: bool, numbers: Sequence[int] = range(len(tables))
    ) -> Iterator[tuple[Batch, pl.DataFrame]]:
        for name in names:
            if common[name] is None:
                raise _clash(name, types[name], files)
        start = 0
        for number in numbers:
            table, own = tables[number], spellings[number]
            asked = [own[name] for name in names]
            parts = table.copy(asked) if copy else ((b, b.frame) for b in table.read(asked))
            for batch, cells in parts:
                columns = [
                    _cast(batch.frame[own[name]], schema[name]).alias(name) for name in names
                ]
                frame = frame_of(columns, batch.frame.height)
                yield batch._replace(frame=frame, start=start, file=number), cells
                start += batch.frame.height

    readings: dict[str, list[Reading]] = {}
    for table, own in zip(tables, spellings, strict=True):
        for name in shared:
            if own[name] in table.readings:
                readings.setdefault(name, []).append(table.readings[own[name]])

    def copy(names: Sequence[str]) -> Iterator[tuple[Batch, pl.DataFrame]]:
        """With the columns of all the files, which may differ beyond those that are read."""
        found: dict[str, list[pl.DataType]] = {}
        for number in range(len(tables)):
            for column in next(pairs(names, True, [number]))[1]:
                found.setdefault(column.name, []).append(column.dtype)
        union = {name: _common_type(each) or pl.String() for name, each in found.items()}
        for batch, cells in pairs(names, copy=True):
            blank = pl.Series(dtype=pl.Null).clear(cells.height)
            columns = (
                _cast(cells.get_column(n, default=blank), t).alias(n) for n, t in union.items()
            )
            yield batch, frame_of(list(columns))

    def of_file(number: int) -> LocalTable:
        return replace(
            tables[number],
            schema=schema,
            read=lambda names: (batch for batch, _ in pairs(names, False, [number])),
            copy=lambda names: pairs(names, True, [number]),
        )

    return replace(
        first,
        of_file=of_file,
        schema=schema,
        readings={name: combined(each) for name, each in readings.items()},
        read=lambda names: (batch for batch, _ in pairs(names, copy=False)),
        copy=copy,
        index=tuple(name for name in first.index if name in schema),
        remarks=tuple(dict.fromkeys(remark for table in tables for remark in table.remarks)),
        table_notes=lambda: tuple(note for table in tables for note in table.table_notes()),
    )


def _spellings(
    first: LocalTable, table: LocalTable, first_file: str, file: str
) -> Mapping[str, str]:
    """The table's name for each column of the first. Only index columns may be unmatched."""
    spare = {fold(name): name for name in table.schema if name not in first.schema}
    own = {
        name: match
        for name in first.schema
        if (match := name if name in table.schema else spare.pop(fold(name), None)) is not None
    }
    for name in first.schema:
        if name not in own and name not in first.index:
            raise _unmatched(name, first_file, file)
    for name in table.schema:
        if name not in own.values() and name not in table.index:
            raise _unmatched(name, file, first_file)
    return own


def _common_type(types: Sequence[pl.DataType]) -> pl.DataType | None:
    types = [dtype for dtype in types if dtype != pl.Null] or types
    if all(dtype == types[0] for dtype in types):
        return types[0]
    if all(dtype.is_numeric() for dtype in types):
        whole = all(dtype.is_integer() and dtype != pl.UInt64 for dtype in types)
        return pl.Int64() if whole else pl.Float64()
    if any(map(is_zoned, types)):  # a time without a zone is no instant
        return offset_type() if all(map(is_zoned, types)) else None
    if all(dtype in (pl.Date, pl.Datetime) for dtype in types):
        return pl.Datetime("us")
    if all(isinstance(dtype, pl.Enum) for dtype in types):
        orders = [dtype.categories.to_list() for dtype in types]  # type: ignore[attr-defined]
        longest = max(orders, key=len)
        if all(list(filter(set(own).__contains__, longest)) == own for own in orders):
            return pl.Enum(longest)
    if all(dtype in TEXT_TYPES for dtype in types):
        return pl.String()
    return None


def _cast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype == dtype:
        return column
    if column.dtype == pl.Null:
        return pl.Series(dtype=dtype).clear(len(column))
    if column.dtype == pl.Enum:
        column = column.cast(pl.String)
    return as_offset_times(column) if has_offsets(dtype) else column.cast(dtype)


def _unmatched(name: str, having: str, lacking: str) -> GramfitError:
    return GramfitError(
        f"Column {name!r} is in {having} but not in {lacking}. "
        "In place of '.', name the columns that all the files have."
    )


def _clash(name: str, types: Sequence[pl.DataType], files: Sequence[str]) -> GramfitError:
    one = next(at for at, dtype in enumerate(types) if dtype != pl.Null)
    other = next(at for at, dtype in enumerate(types) if not _common_type([types[one], dtype]))
    a, b = ("times with a zone" if is_zoned(t) else t for t in (types[one], types[other]))
    return GramfitError(
        f"Column {name!r} is {a} in {files[one]} but {b} in {files[other]}. "
        "Give it one type in all of them."
    )
