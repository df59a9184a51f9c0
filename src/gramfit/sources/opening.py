"""From whatever the user holds to a table."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from gramfit.errors import GramfitError, suggestion
from gramfit.sources.options import ReadOptions
from gramfit.sources.table import LocalTable
from gramfit.tables import Batch


def open_table(
    data: Any,
    names: Sequence[str],
    *,
    everything: bool = False,
    text: Sequence[str] = (),
    options: ReadOptions = ReadOptions(),  # noqa: B008
) -> LocalTable:
    """Open a frame or a file as a table that has the columns `names`, or all if `everything`."""
    if isinstance(data, str | os.PathLike):
        frame = pl.read_csv(os.fspath(data), glob=False, infer_schema_length=None, null_values="NA")
        frame = frame.cast({name: pl.String for name in text if name in frame.columns})
    else:
        frame = data.collect() if isinstance(data, pl.LazyFrame) else pl.DataFrame(data)
    for name in names:
        if name not in frame.columns:
            raise GramfitError(f"No column is named {name!r}.{suggestion(name, frame.columns)}")

    def read(columns: Sequence[str]) -> Iterator[Batch]:
        part = frame.select(columns) if columns else pl.DataFrame(height=frame.height)
        yield Batch(part, 0, lambda row: f"row {row}")

    return LocalTable({c: t for c, t in frame.schema.items() if everything or c in names}, read)
