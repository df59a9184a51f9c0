"""Columns from NumPy arrays and from Python objects."""

import datetime
from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from gramfit.core.days import in_usual_unit
from gramfit.core.errors import GramfitError
from gramfit.core.rows import row_name
from gramfit.core.times import offset_times
from gramfit.data.datetimes import DURATIONS, MOMENTS, as_numpy_time, check_one_clock
from gramfit.data.files.cells.conversion import numbers_or_text
from gramfit.data.values import is_missing, label_text

TYPED_KINDS = "biufMmU"  # the kinds of NumPy array that Polars has a type for


def from_array(
    name: str, values: np.ndarray, factor: bool = False, locate: Callable[[int], str] = row_name
) -> pl.Series:
    """A column that shares the array's memory where it can."""
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise GramfitError(f"Column {name!r} must have one dimension, not shape {values.shape}.")
    if isinstance(values, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(values)
        if values.dtype.kind not in TYPED_KINDS:  # what is masked has no say in the type
            return from_objects(name, values.tolist(), factor, locate)
        return from_array("", values.data).set(pl.Series(mask), None).alias(name)
    kind = values.dtype.kind
    if kind not in TYPED_KINDS:
        return from_objects(name, values.tolist(), factor, locate)
    dtype = values.dtype.newbyteorder("=")
    if kind == "f" and dtype.itemsize > 8:
        dtype = np.dtype(np.float64)
    values = values.astype(dtype, copy=False)
    return pl.Series(name, in_usual_unit(values) if kind in "Mm" else values)


def from_objects(
    name: str, values: Sequence[Any], factor: bool = False, locate: Callable[[int], str] = row_name
) -> pl.Series:
    """Numbers if the objects are numbers, text if they are text, and so on.

    A `factor` may mix numbers and words.
    """
    types = set(map(type, values)) - {type(None)}
    if types != {float}:
        if not types <= {int, str, bool}:
            values = [None if is_missing(value) else value for value in values]
            types = set(map(type, values)) - {type(None)}
        if types and _all(types, bool, np.bool_):
            return pl.Series(name, [v if v is None else bool(v) for v in values], pl.Boolean)
        if types and _all(types, str):
            return pl.Series(name, values, pl.String)
        if types and (_all(types, *MOMENTS) or {each.__name__ for each in types} == {"Period"}):
            return _dates(name, values, types)
        if types and _all(types, *DURATIONS):
            return from_array(name, _times(values, "m8[us]"))
        if types == {datetime.time}:
            return pl.Series(name, values, pl.Time)
        if types and _all(types, Integral):
            whole = [v if v is None else int(v) for v in values]
            if all(v is None or abs(v) < 2**63 for v in whole):
                return pl.Series(name, whole, pl.Int64)
            if factor:  # as floats, neighbouring ids would be one label
                return pl.Series(name, [v if v is None else str(v) for v in whole], pl.String)
    if _all(types, Real, Decimal):
        dtype = pl.Float32 if types == {np.float32} else pl.Float64
        return pl.Series(name, [v if v is None else _float(v) for v in values], dtype)
    if _all(types, Real, Decimal, str):
        return _numbers_and_words(name, values, factor, locate)
    return pl.Series(name, values, pl.Object)


def _all(types: set[type], *bases: type) -> bool:
    return all(issubclass(each, bases) for each in types)


def _float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf


def _dates(name: str, values: Sequence[Any], types: set[type]) -> pl.Series:
    if types == {datetime.date}:
        return pl.Series(name, values, pl.Date)
    utc = pl.Series(name, _times(values, "M8[us]"))
    if not check_one_clock((v for v in values if v is not None), f"Column {name!r}"):
        return utc
    east = [None if v is None else int(v.utcoffset().total_seconds()) for v in values]
    return offset_times(utc, pl.Series(east, dtype=pl.Int32))


def _times(values: Sequence[Any], dtype: str) -> np.ndarray:
    return np.array([v if v is None else as_numpy_time(v) for v in values], dtype)


def _numbers_and_words(
    name: str, values: Sequence[Any], factor: bool, locate: Callable[[int], str]
) -> pl.Series:
    """A mixture is judged like the cells of a file: a stray word is named, never made a level."""
    cells = pl.Series(name, [v if v is None else label_text(v) for v in values], pl.String)
    return numbers_or_text(cells, factor, locate)
