"""The columns that name groups: their distinct values, and each row's place among those."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.numbering import comparable, distinct, places, sorted_keys
from gramfit.core.tables import Batch, Table, frame_of

_LEAST_HASHED = 20_000  # rows; for fewer, Polars alone is as quick
_MOST_HASHES = 1 << 18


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
    found = table.select(names).reduce(_distinct, _union)
    if found.width == 1 and found.dtypes[0].is_integer():  # often in order, and then no query runs
        column = found.to_series()
        if not column.has_nulls() and column.is_sorted():
            return found
    return sorted_keys(found)


def labels_of(frame: pl.DataFrame, keys: pl.DataFrame) -> np.ndarray:
    """Each row's place in `keys`, or -1."""
    frame = frame_of([frame[name] for name in keys.columns])
    if (numbered := _numbered_text(frame)) is None:
        return places(frame, keys)
    values, codes = numbered
    return places(values, keys).take(codes)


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
    numbered = _numbered_text(batch.frame)
    return distinct(batch.frame) if numbered is None else numbered[0]


def _numbered_text(frame: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray] | None:
    """One long column of text as its distinct values, and each row's place among them.

    Numbering their hashes is far quicker than a join. None if there are too many, or two collide.
    """
    if frame.height < _LEAST_HASHED or frame.dtypes != [pl.String]:
        return None
    column, codes = frame.to_series(), np.empty(frame.height, np.int32)
    hashes = column.hash().to_numpy().view(np.int64)
    slots, (known, firsts) = (
        np.zeros(2 * _MOST_HASHES, np.int32),
        np.empty((2, _MOST_HASHES), np.int64),
    )
    done, count = kernels.number_keys(hashes, slots, known, 0, codes, firsts)
    if done < len(hashes):
        return None
    values = column.gather(firsts[:count])
    return (
        (values.to_frame(), codes) if values.gather(codes.view(np.uint32)).equals(column) else None
    )


def _union(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    return distinct(pl.concat([first, second]))
