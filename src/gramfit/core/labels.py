"""Keys in the four types that are saved, and matched against keys that were read another way."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gramfit.core.numbering import by_position, places
from gramfit.core.times import instants

TYPES = {"whole": pl.Int64, "number": pl.Float64, "logical": pl.Boolean, "text": pl.String}


def plain(key: pl.Series) -> pl.Series:
    """The key in one of `TYPES`. Times become ISO text, in which a midnight is its date."""
    key = instants(key.alias(""))
    if key.dtype.is_float():
        key = key.cast(pl.Float64)
    if key.dtype.is_numeric():
        whole = key.cast(pl.Int64, strict=False)
        if not whole.has_nulls() and (key.dtype.is_integer() or whole.cast(key.dtype).equals(key)):
            return whole
        if key.dtype.is_float():
            return key
    if isinstance(key.dtype, pl.Datetime):
        key = key.dt.convert_time_zone("UTC") if key.dtype.time_zone else key
        return key.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
    if key.dtype.is_temporal():
        return key.dt.to_string("iso")
    if key.dtype == pl.Binary:
        return key.bin.encode("hex")
    return key if key.dtype == pl.Boolean else key.cast(pl.String)


def find(keys: Sequence[pl.Series], known: Sequence[pl.Series]) -> np.ndarray:
    """Each row's place among the `known` rows, which are `plain`; or -1."""
    pairs = zip(keys, known, strict=True)
    return places(
        by_position([_as_type(plain(key), to.dtype) for key, to in pairs]), by_position(known)
    )


def ascending(keys: Sequence[pl.Series]) -> np.ndarray:
    """The order of the rows, by the first key and then the next."""
    if len(keys) == 1 and keys[0].dtype.is_numeric():  # which takes no query
        return keys[0].to_numpy().argsort()
    if len(keys) == 1:
        return keys[0].alias("").arg_sort().to_numpy()
    frame = by_position(keys)
    return frame.select(pl.arg_sort_by(frame.columns)).to_series().to_numpy()


def texts(keys: Sequence[pl.Series]) -> pl.Series:
    """A name for each row, with ^ between its keys."""
    return by_position(keys).select(pl.concat_str(pl.all(), separator="^")).to_series()


def _as_type(key: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Null for a value that has no equal in that type."""
    if key.dtype == dtype:
        return key
    if dtype == pl.Boolean:
        truths = {"true": True, "1": True, "false": False, "0": False}
        return key.cast(pl.String).str.to_lowercase().replace_strict(truths, default=None)
    if (key.dtype, dtype) == (pl.Float64, pl.Int64):
        key = key.set(key != key.floor(), None)
    return key.cast(dtype, strict=False)
