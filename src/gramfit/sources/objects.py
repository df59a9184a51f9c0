"""Columns from NumPy arrays and from Python objects."""

import datetime
from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from gramfit.errors import GramfitError
from gramfit.sources.conversion import convert
from gramfit.sources.evidence import examine
from gramfit.sources.kinds import Kind, family
from gramfit.sources.options import ReadOptions
from gramfit.sources.table import row_name


def from_array(
    name: str, values: np.ndarray, factor: bool = False, locate: Callable[[int], str] = row_name
) -> pl.Series:
    """A column that shares the array's memory where it can."""
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise GramfitError(f"Column {name!r} must have one dimension, not shape {values.shape}.")
    if isinstance(values, np.ma.MaskedArray):
        return from_array(name, values.data).set(pl.Series(np.ma.getmaskarray(values)), None)
    kind = values.dtype.kind
    if kind not in "biufMmU":
        return from_objects(name, values.tolist(), factor, locate)
    dtype = values.dtype.newbyteorder("=")
    if kind == "f" and dtype.itemsize > 8:
        dtype = np.dtype(np.float64)
    elif kind in "Mm" and np.datetime_data(dtype)[0] not in ("ms", "us", "ns"):
        dtype = np.dtype(f"{kind}8[ms]")
    return pl.Series(name, values.astype(dtype, copy=False))


def from_objects(
    name: str, values: Sequence[Any], factor: bool = False, locate: Callable[[int], str] = row_name
) -> pl.Series:
    """Numbers if the objects are numbers, text if they are text, and so on.

    A `factor` may mix numbers and words.
    """
    types = set(map(type, values)) - {type(None)}
    if types != {float}:
        if not types <= {int, str, bool}:
            values = [None if _is_missing(value) else value for value in values]
            types = set(map(type, values)) - {type(None)}
        if types and _all(types, bool, np.bool_):
            return pl.Series(name, [v if v is None else bool(v) for v in values], pl.Boolean)
        if types and _all(types, str):
            return pl.Series(name, values, pl.String)
        if types and _all(types, datetime.date, np.datetime64):
            return _dates(name, values, types)
        if types and _all(types, Integral):
            whole = [v if v is None else int(v) for v in values]
            if all(v is None or abs(v) < 2**63 for v in whole):
                return pl.Series(name, whole, pl.Int64)
    if _all(types, Real, Decimal):
        dtype = pl.Float32 if types == {np.float32} else pl.Float64
        return pl.Series(name, [v if v is None else _float(v) for v in values], dtype)
    if _all(types, Real, Decimal, str):
        return _numbers_and_words(name, values, factor, locate)
    return pl.Series(name, values, pl.Object)


def _all(types: set[type], *bases: type) -> bool:
    return all(issubclass(each, bases) for each in types)


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating | np.datetime64 | Decimal):
        return bool(value != value)
    return type(value).__name__ in ("NAType", "NaTType")  # pandas' own


def _float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf


def _dates(name: str, values: Sequence[Any], types: set[type]) -> pl.Series:
    if types == {datetime.date}:
        return pl.Series(name, values, pl.Date)
    naive = [
        v.astimezone(datetime.UTC).replace(tzinfo=None) if getattr(v, "tzinfo", None) else v
        for v in values
    ]
    return pl.Series(name, np.array(naive, dtype="M8[us]"))


def _numbers_and_words(
    name: str, values: Sequence[Any], factor: bool, locate: Callable[[int], str]
) -> pl.Series:
    """A mixture is judged like the cells of a file: a stray word is named, never made a level."""
    cells = pl.Series(name, [v if v is None else str(v) for v in values], pl.String)
    if family(examine([cells.alias("")], ReadOptions())[0], factor) != "number":
        return cells
    return convert(cells, Kind(pl.Float64(), mark="."), None, locate)
