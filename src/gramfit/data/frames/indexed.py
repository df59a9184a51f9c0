"""pandas in, pandas out: a table with a row for each row given keeps those rows' index."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from gramfit.data.values import is_indexed

if TYPE_CHECKING:
    import pandas as pd

RowTable: TypeAlias = "pl.DataFrame | pd.DataFrame"


def indexed_like(
    table: pl.DataFrame, *given: Any, keys: Iterable[str | None] = (), as_row: bool = False
) -> RowTable:
    """The table under the index of the first pandas object given; as it is, if there is none.

    `keys` are the columns that the table copied from the rows. Those that came from the index
    are left out, since pandas can't group or sort by a name that is both a level and a column.
    With `as_row`, a Series is one row, which its name labels.
    """
    rows = next(filter(is_indexed, given), None)
    if rows is None:
        return table
    import pandas as pd

    is_one_row = rows.ndim == 1 and (as_row or len(rows) != table.height)
    index = pd.Index([0 if rows.name is None else rows.name]) if is_one_row else rows.index
    levels = set(index.names).difference(getattr(rows, "columns", ()), [None]).intersection(keys)
    copies = {f"{name}_key" if f"{name}_key" in table else name for name in levels}
    columns = {column.name: _values(column) for column in table if column.name not in copies}
    return pd.DataFrame(columns, index=index, copy=False)


def _values(column: pl.Series) -> Any:
    """Through NumPy, since Polars' own conversion needs pyarrow."""
    import pandas as pd

    values = column.to_numpy(writable=True)
    if isinstance(column.dtype, pl.Enum):
        return pd.Categorical(values, column.dtype.categories.to_list())
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(column.dtype.time_zone)
    return values
