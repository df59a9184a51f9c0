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
    types = _number_types(table)

    def typed(column: pl.Series, batch: Batch, cells: pl.DataFrame) -> pl.Series:
        if column.dtype != pl.String:
            return column
        name = read.get(fold(column.name))
        if name and (name == column.name or name not in cells):
            return batch.frame[name].alias(column.name)
        return column.cast(types.get(column.name, pl.String), strict=False)

    for batch, cells in table.verbatim():
        yield batch, cells.with_columns(typed(column, batch, cells) for column in cells)


def _number_types(table: LocalTable) -> dict[str, type[pl.DataType]]:
    """The columns of text that hold only plain numbers. The last row could spoil one."""
    whole: dict[str, bool] = {}
    real: dict[str, bool] = {}
    pattern = _WHOLE if table.decimal == "," else _REAL  # there a point parts thousands
    for _, cells in table.verbatim():
        for column in (each for each in cells if each.dtype == pl.String):
            name, values = column.name, column.filter(~column.is_in(_MISSING))
            if len(values):
                whole[name] = whole.get(name, True) and values.str.contains(_WHOLE).all()
                real[name] = real.get(name, True) and values.str.contains(pattern).all()
    return {
        name: pl.Int64 if whole[name] else pl.Float64 for name in real if whole[name] or real[name]
    }
