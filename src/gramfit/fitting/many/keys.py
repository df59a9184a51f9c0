"""The columns that name groups: their distinct values, and each row's place among those."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.numbering import by_position, comparable, distinct, places
from gramfit.core.tables import Batch, Table, frame_of


def key_names(by: object) -> tuple[str, ...]:
    """The argument `by`, with each name once."""
    names = by if isinstance(by, list | tuple) else [] if by is None else [by]
    for name in names:
        if not isinstance(name, str):
            raise GramfitError(
                f"by must be the name of a column or a list of names, not {type(name).__name__}."
            )
    return tuple(dict.fromkeys(names))


def distinct_keys(table: Table, names: Sequence[str]) -> pl.DataFrame:
    """Each complete combination of these columns' values, in order."""
    return in_key_order(table.select(names).reduce(_distinct, _union))


def in_key_order(found: pl.DataFrame) -> pl.DataFrame:
    keys = by_position(found)
    if any(dtype.is_float() for dtype in keys.dtypes):
        keys = keys.fill_nan(None)
    if keys.width == 1:
        keys = keys.to_series().drop_nulls().sort().to_frame()
    else:
        keys = keys.drop_nulls().sort(keys.columns)
    return frame_of([key.alias(name) for key, name in zip(keys, found.columns, strict=True)])


def labels_of(frame: pl.DataFrame, keys: pl.DataFrame) -> np.ndarray:
    """Each row's place in `keys`, or -1."""
    return places(frame_of([frame[name] for name in keys.columns]), keys)


def with_keys(keys: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """The keys, then the table. A key with the name of another column gets "_key" after it."""
    taken, renamed = {*table.columns}, []
    for key in comparable(keys):
        name = key.name
        while name in taken or name != key.name and name in keys.columns:
            name += "_key"
        taken.add(name)
        renamed.append(key.alias(name))
    return frame_of([*renamed, *table])


def _distinct(batch: Batch) -> pl.DataFrame:
    return distinct(batch.frame)


def _union(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    return distinct(pl.concat([first, second]))
