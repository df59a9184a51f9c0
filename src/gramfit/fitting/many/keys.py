"""The columns that name groups: their distinct values, and each row's place among those."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.numbering import comparable, distinct, places, sorted_keys
from gramfit.core.tables import Batch, Table, frame_of


def key_names(by: object) -> tuple[str, ...]:
    """The argument `by`, with each name once."""
    names: Sequence[Any] = by if isinstance(by, list | tuple) else [] if by is None else [by]
    for name in names:
        if not isinstance(name, str):
            raise GramfitError(
                f"by must be the name of a column or a list of names, not {type(name).__name__}."
            )
    return tuple(dict.fromkeys(names))


def distinct_keys(table: Table, names: Sequence[str]) -> pl.DataFrame:
    """Each complete combination of these columns' values, in order."""
    return sorted_keys(table.select(names).reduce(_distinct, _union))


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
