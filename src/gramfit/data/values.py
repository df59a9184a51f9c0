"""What values are, whichever library made them: missing, scalar, Dask's, or equal as labels."""

import datetime
import sys
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from gramfit.core.errors import GramfitError, listing


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance` without the import. If a module isn't loaded, nothing is of its classes."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_indexed(value: Any) -> bool:
    """Whether this is a pandas frame or series."""
    return is_instance(value, "pandas", "DataFrame") or is_instance(value, "pandas", "Series")


def is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(value != value)
    if isinstance(value, Decimal):
        return value.is_nan()
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | bytes) or not (
        isinstance(value, Iterable) or hasattr(value, "__len__")
    )


def is_dask(value: Any) -> bool:
    """Whether this is a Dask array, frame, series or scalar. It doesn't import Dask."""
    return hasattr(type(value), "to_delayed")


def refuse_dask_columns(columns: Mapping[Any, Any]) -> None:
    if any(map(is_dask, columns.values())):
        raise GramfitError(
            "A dict of Dask columns would be brought to this machine whole. Join them with "
            "dask.dataframe.concat(columns, axis=1), or compute() them."
        )


def distinct_items(row: Any) -> list[tuple[Any, Any]]:
    """The (name, value) pairs of a dict or of a pandas Series."""
    if not isinstance(row, Mapping) and not row.index.is_unique:
        repeated = dict.fromkeys(row.index[row.index.duplicated()])
        raise GramfitError(f"Several values of the row are named {listing(repeated)}. Rename them.")
    return list(row.items())


def label_text(label: Any) -> str:
    """One text for labels that are equal: 1 and 1.0, or an instant in any zone."""
    if isinstance(label, str):
        return label
    if isinstance(label, Real | Decimal) and not isinstance(label, bool | np.timedelta64):
        number: Any = label
        return str(int(number) if abs(number) != np.inf and number == int(number) else number)
    if isinstance(label, datetime.datetime) and label.utcoffset() is not None:
        return str(label.astimezone(datetime.UTC))
    return str(label)
