"""Holding a partition's column to the type that the whole is declared to have."""

from collections.abc import Callable

import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.tables import TEXT_TYPES
from gramfit.core.times import as_offset_times, has_offsets, instants, is_time, is_zoned, unit_of


def as_declared(
    column: pl.Series, dtype: pl.DataType, locate: Callable[[int], str], key: bool
) -> pl.Series:
    """Dask only guesses types, so a value is never rounded to fit one.

    A `key` is compared across partitions and needs the very type. Any other column keeps its own,
    if that is of the same kind.
    """
    if column.dtype == dtype:
        return column
    values = column.fill_nan(None) if column.dtype.is_float() else column
    if values.null_count() == len(values):  # the type of nothing but gaps says nothing
        return pl.Series(column.name, dtype=dtype).clear(len(column))
    misfits = values.is_not_null()
    if _kind(column.dtype) == _kind(dtype):
        if not key:
            return column
        if has_offsets(dtype):
            return as_offset_times(column, unit_of(dtype))
        values = instants(values)
        values = values.cast(pl.String) if _kind(dtype) is pl.String else values
        cast = values.cast(dtype, strict=False)
        misfits = cast.cast(values.dtype, strict=False).ne_missing(values)
        if not misfits.any():
            return cast
    row = misfits.arg_true()[0]
    raise GramfitError(
        f"Column {column.name!r} is {_name(dtype)} by Dask's meta or in other partitions, but "
        f"{locate(row)} holds {repr(column[row])[:60]}. Give it one type in all partitions, "
        "with dtype= when reading or meta= when mapping."
    )


def _name(dtype: pl.DataType) -> str:
    return "zoned Datetime" if is_zoned(dtype) else str(dtype.base_type())


def _kind(dtype: pl.DataType) -> object:
    if dtype.is_numeric():
        return pl.Float64
    if dtype in TEXT_TYPES:
        return pl.String
    return (pl.Datetime, is_zoned(dtype)) if is_time(dtype) else dtype.base_type()
