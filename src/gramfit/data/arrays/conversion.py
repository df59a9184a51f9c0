"""Anything like an array, as a NumPy array of real numbers."""

import sys
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from gramfit.core.days import in_days
from gramfit.core.errors import GramfitError
from gramfit.data.datetimes import MOMENTS, as_numpy_time, check_one_clock, is_time_object
from gramfit.data.values import is_instance, is_missing

_REAL = "fiub"  # NumPy's kinds: float, integer, unsigned and Boolean


def numbers(values: Any, name: str) -> np.ndarray:
    """A view where possible. What is missing becomes NaN, and times become days since 1970."""
    if type(values) is np.ndarray and values.dtype.kind in _REAL:
        return values
    array = as_array(values, name)
    if isinstance(array, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(array)
        if not mask.any():
            return numbers(array.data, name)
        shown = np.array(array.tolist(), object) if array.dtype == object else array.data
        return np.where(mask, np.nan, numbers(shown, name))
    if array.dtype.kind in "Mm":
        return in_days(array)
    if array.dtype.kind == "c":
        raise GramfitError(f"{name} is complex. Fit its real and imaginary parts separately.")
    return array if array.dtype.kind in _REAL else _from_objects(array.astype(object), name)


def as_array(values: Any, name: str) -> np.ndarray:
    """The values in NumPy, with their mask. Zoned times are in UTC, unless they are objects."""
    if isinstance(values, np.ma.MaskedArray):
        return values
    if getattr(dtype := getattr(values, "dtype", None), "tz", None) is not None:  # pandas
        return np.asarray(values, dtype=dtype.base)  # type: ignore[union-attr]
    if is_instance(values, "polars", "Series"):
        values = _for_numpy(values, name)
    is_list = isinstance(values, list | tuple)
    try:
        if is_list and "numpy.ma" in sys.modules and np.ma.MaskedArray in set(map(type, values)):
            return np.ma.stack(values)
        array = np.asarray(values)
    except ValueError:
        raise GramfitError(f"The rows of {name} differ in length. Give each the same.") from None
    except (TypeError, NotImplementedError) as error:
        raise GramfitError(f"{name} can't be made a NumPy array ({error}). Convert it.") from None
    # One word in a list would turn its numbers into text.
    return np.asarray(values, dtype=object) if is_list and array.dtype.kind in "US" else array


def _for_numpy(column: Any, name: str) -> Any:
    """A Polars column in a type that NumPy has."""
    import polars as pl

    from gramfit.core.times import instants

    column = instants(column).alias("")
    if column.dtype.is_nested() and column.dtype != pl.Array:
        raise GramfitError(f"{name} must hold numbers, but holds {column.dtype}. Convert it.")
    is_wide = column.dtype in (pl.Int128, pl.UInt128, pl.Decimal)
    return column.cast(pl.Float64) if is_wide else column


def _from_objects(objects: np.ndarray, name: str) -> np.ndarray:
    flat = objects.ravel()
    kinds = set(map(type, flat))
    is_whole = kinds and all(issubclass(kind, Integral) and _is_number(kind) for kind in kinds)
    if is_whole and flat.min() >= -(2**63) and flat.max() < 2**63:
        return objects.astype(np.int64)
    others = {kind for kind in kinds if not _is_number(kind)}
    if others:
        flat = flat.copy()
        for at in [at for at, value in enumerate(flat) if type(value) in others]:
            if is_missing(value := flat[at]):
                flat[at] = np.nan
            elif is_time_object(value):
                flat[at] = float(in_days(np.asarray(as_numpy_time(value))))
            else:
                raise _not_a_number(value, at, objects.shape, name)
    if objects.ndim in (1, 2) and any(issubclass(kind, MOMENTS) for kind in others):
        for column in objects.reshape(len(objects), -1).T:
            _check_times([value for value in column if not is_missing(value)], name)
    try:
        return flat.astype(float).reshape(objects.shape)
    except (OverflowError, ValueError):
        raise GramfitError(f"{name} has a number beyond float64. Change its units.") from None


def _is_number(kind: type) -> bool:
    return issubclass(kind, Real | Decimal | np.bool_) and kind is not np.timedelta64


def _check_times(column: list[Any], name: str) -> None:
    moments = [value for value in column if isinstance(value, MOMENTS)]
    if 0 < len(moments) < len(column):
        raise GramfitError(f"{name} mixes times and numbers in one column. Make it one or other.")
    check_one_clock(moments, name)


def _not_a_number(value: Any, at: int, shape: tuple[int, ...], name: str) -> GramfitError:
    place = zip(("row", "column"), np.unravel_index(at, shape), strict=False)
    where = ", ".join(f"{axis} {index}" for axis, index in place)
    return GramfitError(
        f"{name} must hold numbers, but has {repr(value)[:60]}{where and ' in '}{where}. "
        "Convert it, or use `lm`, which takes text as categories."
    )
