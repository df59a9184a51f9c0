"""Running Polars' lazy queries a few rows at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from gramfit.core.rows import LONG_TO_COPY, by_column
from gramfit.core.tables import frame_of
from gramfit.data.files.file import File
from gramfit.data.table import as_levels

# For Polars' scans: the path is no pattern, gives no columns, and needs no cloud's credentials.
AS_ONE_FILE: dict[str, Any] = {
    "glob": False,
    "hive_partitioning": False,
    "credential_provider": None,
}
_QUICKLY_READ = 1 << 24  # bytes


def without_rows(schema: pl.Schema) -> pl.DataFrame:
    """Polars is slow to make a column, so there is one for each type, under many names."""
    blanks = {dtype: pl.Series(dtype=dtype) for dtype in set(schema.values())}
    return frame_of([blanks[dtype].alias(name) for name, dtype in schema.items()])


def streamed(
    frame: pl.LazyFrame, empty: pl.DataFrame, labels: Sequence[str], rows: int
) -> Iterator[pl.DataFrame]:
    """The engine keeps several chunks in flight, so they are smaller than other batches."""
    query = _only_columns(frame, empty, labels)
    return query.collect_batches(chunk_size=max(rows // 4, 1), lazy=True)


def slices(
    frame: pl.LazyFrame, empty: pl.DataFrame, labels: Sequence[str], rows: int
) -> Iterator[pl.DataFrame]:
    """For a file with an index of its rows. Nothing is read ahead, or stays mapped."""
    query, start, height = _only_columns(frame, empty, labels), 0, rows
    while height == rows:
        part = _rechunked(query.slice(start, rows).collect())
        start, height = start + rows, part.height
        if height:
            yield part
        del part  # before the next is read


def height_for_progress(file: File, frame: pl.LazyFrame) -> int | None:
    """Counting takes a query, which a file that is read in a moment can do without."""
    return frame.select(pl.len()).collect().item() if file.size > _QUICKLY_READ else None


def _rechunked(part: pl.DataFrame) -> pl.DataFrame:
    """Each column in one piece, so that the guards and the design can both have views of it."""
    columns = by_column(pl.Series.rechunk, part.get_columns(), part.height >= LONG_TO_COPY)
    return frame_of(columns, part.height)


def with_levels(levels: Mapping[str, Sequence[object]], part: pl.DataFrame) -> pl.DataFrame:
    """The frame, in which the columns that have declared levels are factors in that order."""
    declared = [(at, levels[x]) for at, x in enumerate(part.columns) if levels.get(x)]
    return part.with_columns(as_levels(pl.nth(at), x) for at, x in declared) if declared else part


def _only_columns(frame: pl.LazyFrame, empty: pl.DataFrame, labels: Sequence[str]) -> pl.LazyFrame:
    """Selected by their position in `empty`, since Polars reads a name such as ^a$ as a pattern."""
    if list(labels) == empty.columns:
        return frame
    return frame.select(pl.nth([empty.get_column_index(label) for label in labels]))
