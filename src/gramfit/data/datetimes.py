"""Dates, times and durations, whichever library made them.

Every such object takes one way to a number: `as_numpy_time`, and then `core.days.in_days`.
"""

import datetime
from collections.abc import Iterable
from typing import Any

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.data.values import is_instance, is_missing

MOMENTS = (datetime.date, np.datetime64)
DURATIONS = (datetime.timedelta, np.timedelta64)


def is_time_object(value: object) -> bool:
    return isinstance(value, MOMENTS + DURATIONS) or _is_period(value)


def as_numpy_time(value: Any) -> np.datetime64 | np.timedelta64:
    """A date, time or duration object. A zoned time is in UTC, and a period is its start."""
    value = value.start_time if _is_period(value) else value
    if hasattr(value, "to_numpy"):  # pandas' own, which may have nanoseconds
        return value.to_numpy()
    if isinstance(value, DURATIONS):
        return np.timedelta64(value)
    if isinstance(value, datetime.datetime) and (offset := value.utcoffset()) is not None:
        return np.datetime64(value.replace(tzinfo=None)) - np.timedelta64(offset)
    return np.datetime64(value)


def zoned(values: Any) -> bool | None:
    """Whether a column's times have a zone. None if it doesn't hold times."""
    dtype: Any = getattr(values, "dtype", getattr(values, "type", None))
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    if is_instance(values, "polars", "Series") and not dtype.is_object():
        from gramfit.core.times import is_time, is_zoned

        return is_zoned(dtype) if is_time(dtype) else None
    if is_instance(dtype, "pyarrow", "DataType"):
        is_time_type = str(dtype).startswith(("timestamp", "date"))
        return getattr(dtype, "tz", None) is not None if is_time_type else None
    if (kind := getattr(dtype, "kind", "O")) != "O":
        return getattr(dtype, "tz", None) is not None if kind == "M" else None
    first = _first_present(values)
    return _has_zone(first) if isinstance(first, MOMENTS) or _is_period(first) else None


def holds_times(values: Any) -> bool:
    """Whether a NumPy or pandas column holds dates, times or durations."""
    if values.dtype.kind != "O":
        return values.dtype.kind in "Mm"
    return is_time_object(_first_present(values))


def check_one_clock(moments: Iterable[object], name: str) -> bool:
    """Whether these date and time objects have zones, which all must or none."""
    found = {_has_zone(moment) for moment in moments}
    if len(found) > 1:
        raise GramfitError(
            f"{name} mixes times that have a time zone with times that have none. "
            "Give each its zone."
        )
    return True in found


def _has_zone(value: object) -> bool:
    return isinstance(value, datetime.datetime) and value.utcoffset() is not None


def _is_period(value: object) -> bool:
    return is_instance(value, "pandas", "Period")


def _first_present(values: Iterable[object]) -> object:
    return next((value for value in values if not is_missing(value)), None)
