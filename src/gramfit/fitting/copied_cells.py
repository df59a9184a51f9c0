"""The cells of a text file or workbook, with types, for the formats that have them."""

from collections.abc import Collection, Iterator

import polars as pl

from gramfit.core.tables import Batch, fold
from gramfit.data.table import LocalTable

# No leading zeros or plus signs, and no more digits than the type keeps: those mark labels.
_WHOLE = r"^(0|-?[1-9][0-9]{0,17})$"
_REAL = r"^-?((0|[1-9][0-9]{0,14})|(0|[1-9][0-9]*)(\.[0-9]+|(\.[0-9]+)?[eE][-+]?[0-9]{1,2}))$"
_MISSING = ["", "NA"]


def typed_cells(
    table: LocalTable, amounts: Collection[str]
) -> Iterator[tuple[Batch, pl.DataFrame]]:
    """As `verbatim`, but `amounts` are as the model read them, and plain numbers are numbers."""
    read = {
        fold(name): name
        for name, dtype in table.schema.items()
        if name in amounts and not dtype.is_nested()
    }
    types = _number_types(table, skipped=read.values())

    def typed(column: pl.Series, batch: Batch, cells: pl.DataFrame) -> pl.Series:
        if column.dtype != pl.String:
            return column
        name = read.get(fold(column.name))
        if name and (name == column.name or name not in cells):
            return batch.frame[name].alias(column.name)
        return column.cast(types.get(column.name, pl.String), strict=False)

    for batch, cells in table.verbatim():
        yield batch, cells.with_columns(typed(column, batch, cells) for column in cells)


def _number_types(table: LocalTable, skipped: Collection[str]) -> dict[str, type[pl.DataType]]:
    """The columns of text that hold only plain numbers. The last row could spoil one."""
    patterns: dict[type[pl.DataType], str] = {pl.Int64: _WHOLE, pl.Float64: _REAL}
    if table.decimal == ",":  # there a point parts thousands
        del patterns[pl.Float64]
    possible: dict[str, list[type[pl.DataType]]] = {}
    filled: set[str] = set()
    for _, cells in table.verbatim():
        for column in cells:
            if column.dtype == pl.String and column.name not in skipped:
                types = possible.setdefault(column.name, list(patterns))
                values = column.alias("").filter(~column.is_in(_MISSING)) if types else column
                types[:] = [each for each in types if _all_match(values, patterns[each])]
                if len(values):
                    filled.add(column.name)
        if not any(possible.values()):
            break
    return {name: types[0] for name, types in possible.items() if types and name in filled}


def _all_match(values: pl.Series, pattern: str) -> bool:
    """The first few cells mostly tell that they don't."""
    return all(part.str.contains(pattern).all() for part in (values.head(), values))
