"""The `cluster` argument of `fit`, as a column of keys. It alone makes such a fit load Polars."""

from typing import Any

import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.times import instants
from gramfit.data.arrays.conversion import as_array
from gramfit.data.frames.objects import TYPED_KINDS, from_array
from gramfit.data.values import is_missing, label_text


def cluster_keys(cluster: Any, name: str = "cluster") -> pl.Series:
    """A column in which equal labels are equal values. No label may be missing."""
    if isinstance(cluster, pl.Series) and not cluster.dtype.is_object():
        keys = instants(cluster).alias("")  # Polars reads a name such as ^a$ as a pattern
        if keys.dtype.is_nested():
            raise GramfitError(f"{name} holds {keys.dtype}. Make its labels text or numbers.")
    elif (array := as_array(cluster, name)).ndim != 1:
        raise GramfitError(f"For `fit`, {name} is an array with one label for each row.")
    elif array.dtype.kind in TYPED_KINDS:
        keys = from_array("", array)
    else:
        texts = [None if is_missing(label) else label_text(label) for label in array.tolist()]
        keys = pl.Series(texts, dtype=pl.String)
    keys = keys.fill_nan(None) if keys.dtype.is_float() else keys
    if keys.has_nulls():
        row = keys.is_null().arg_max()
        raise GramfitError(f"There is a missing value in row {row} of {name}. Give it a label.")
    return keys
