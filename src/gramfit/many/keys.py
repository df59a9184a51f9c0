"""The columns that name groups: their distinct values, and each row's place among those."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gramfit.errors import GramfitError
from gramfit.formula.columns import column_kind
from gramfit.tables import Batch, Table


def check_key(name: str, dtype: pl.DataType) -> None:
    if column_kind(dtype) is None and not dtype.is_temporal():
        raise GramfitError(
            f"Column {name!r} holds {dtype}, which can't name groups. Make it text or numbers."
        )


def distinct_keys(table: Table, names: Sequence[str]) -> pl.DataFrame:
    """Each complete combination of these columns' values, in order."""
    return in_key_order(table.select(names).reduce(_distinct, _union))


def in_key_order(distinct: pl.DataFrame) -> pl.DataFrame:
    keys = distinct.fill_nan(None).drop_nulls()
    return keys.sort([pl.nth(i) for i in range(keys.width)])


def labels_of(frame: pl.DataFrame, keys: pl.DataFrame) -> np.ndarray:
    """Each row's place in `keys`, or -1."""
    # By position: a name might be "index", or read as a pattern.
    on = [str(i) for i in range(keys.width)]
    left, right = (
        pl.DataFrame([part[name].alias(str(i)) for i, name in enumerate(keys.columns)])
        for part in (frame, keys)
    )
    found = left.join(right.with_row_index(), on, how="left", maintain_order="left")["index"]
    return found.cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def beside(keys: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """The keys, then the table. A key with the name of another column gets "_key" after it."""
    taken, renamed = {*table.columns}, []
    for key in keys:
        name = key.name
        while name in taken or name != key.name and name in keys.columns:
            name += "_key"
        taken.add(name)
        renamed.append(key.alias(name))
    return pl.DataFrame([*renamed, *table])


def _distinct(batch: Batch) -> pl.DataFrame:
    return batch.frame.unique()


def _union(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([first, second]).unique()
