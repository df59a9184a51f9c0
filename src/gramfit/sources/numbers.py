"""Anything like an array, as a NumPy array of real numbers."""

import sys
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from gramfit.errors import GramfitError

_REAL = "fiub"


def numbers(values: Any, name: str) -> np.ndarray:
    """A view where possible. What is missing becomes NaN, and dates become days since 1970."""
    if type(values) is np.ndarray and values.dtype.kind in _REAL:
        return values
    if getattr(getattr(values, "dtype", None), "tz", None) is not None:
        values = values.dt.tz_localize(None)
    try:
        array = np.asarray(values)
    except ValueError:
        raise GramfitError(f"The rows of {name} differ in length. Give each the same.") from None
    if array.dtype.kind == "M":
        array = (array - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    elif array.dtype.kind == "m":
        array = array / np.timedelta64(1, "D")
    elif array.dtype.kind == "c":
        raise GramfitError(f"{name} is complex. Fit its real and imaginary parts separately.")
    elif array.dtype.kind not in _REAL:
        array = _from_objects(np.asarray(values, dtype=object), name)
    mask = getattr(values, "mask", None) if isinstance(values, np.ndarray) else None
    return array if mask is None or not mask.any() else np.where(mask, np.nan, array)


def _from_objects(objects: np.ndarray, name: str) -> np.ndarray:
    flat = objects.ravel()
    gaps = {type(None), type(getattr(sys.modules.get("pandas"), "NA", None))}
    kinds = set(map(type, flat))
    strange = {kind for kind in kinds - gaps if not issubclass(kind, Real | Decimal | np.bool_)}
    if strange:
        at = next(at for at, value in enumerate(flat) if type(value) in strange)
        place = zip(("row", "column"), np.unravel_index(at, objects.shape), strict=False)
        where = ", ".join(f"{axis} {index}" for axis, index in place)
        raise GramfitError(
            f"{name} must hold numbers, but has {repr(flat[at])[:60]}{where and ' in '}{where}. "
            "Convert it, or use `lm`, which takes text as categories."
        )
    if kinds & gaps:
        flat = np.array([np.nan if type(value) in gaps else value for value in flat], dtype=object)
    try:
        return flat.astype(float).reshape(objects.shape)
    except OverflowError:
        raise GramfitError(f"{name} has a number beyond float64. Change its units.") from None
