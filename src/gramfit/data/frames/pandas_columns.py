"""pandas columns as Polars columns, with or without pyarrow."""

import datetime
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.rows import row_name
from gramfit.core.tables import fold
from gramfit.core.times import knows_zone, offset_times
from gramfit.data.frames.objects import from_array
from gramfit.data.table import level_text


def labels_of(columns: Iterable[Any]) -> list[str]:
    """A frame's column labels as text. The levels of a nested label are joined by underscores."""
    return [
        "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
        for label in columns
    ]


def named_levels(index: pd.Index, labels: Sequence[str]) -> dict[str, int]:
    """The positions of the index's levels, by name. A column hides a level of the same name."""
    names = {name: at for at, name in enumerate(index.names) if isinstance(name, str)}
    hidden = set(map(fold, labels)) if names else set()
    return {name: at for name, at in names.items() if fold(name) not in hidden}


def from_series(
    name: str, series: Any, factor: bool = False, locate: Callable[[int], str] = row_name
) -> pl.Series:
    """One Series, Index or pandas array."""
    series = series if isinstance(series, pd.Series) else pd.Series(series)
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(name, series.values)
    if isinstance(dtype, pd.CategoricalDtype):
        return _categories(name, series)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _zoned(series).alias(name)
    if isinstance(dtype, pd.PeriodDtype):
        return from_array(name, series.dt.to_timestamp().to_numpy())
    if isinstance(series.array, pd.arrays.ArrowExtensionArray):
        from gramfit.data.frames.arrow_columns import from_arrow

        return from_arrow(name, series.array.__arrow_array__())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):  # nullable
        filled = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return from_array(name, filled).set(pl.Series(series.isna().to_numpy()), None)
    if pd.api.types.infer_dtype(series) == "string":
        codes, levels = pd.factorize(series)
        return _spread(pl.Series(name, levels.tolist(), pl.String), codes)
    return from_array(name, np.asarray(series), factor, locate)


def _zoned(series: pd.Series) -> pl.Series:
    """In their own zone if it has an IANA name, and else with the offsets that pandas finds."""
    zone = series.dtype.tz
    utc = from_array("", series.dt.tz_convert(None).to_numpy())
    name = "UTC" if zone is datetime.UTC else getattr(zone, "key", getattr(zone, "zone", None))
    if name and knows_zone(name):
        return utc.dt.convert_time_zone(name)
    clock = from_array("", series.dt.tz_localize(None).to_numpy())
    return offset_times(utc, (clock - utc).dt.total_seconds())


def _categories(name: str, series: pd.Series) -> pl.Series:
    levels = [level_text(level) for level in series.dtype.categories.tolist()]
    if len(set(levels)) < len(levels):
        raise GramfitError(f"Two categories of column {name!r} look the same as text. Rename one.")
    return _spread(pl.Series(name, levels, pl.Enum(levels)), series.array.codes)


def _spread(levels: pl.Series, codes: np.ndarray) -> pl.Series:
    """The level of each row. Code -1 is missing, and becomes null in the cast."""
    places = pl.Series(codes).cast(pl.UInt32, strict=False)
    return levels[places]
