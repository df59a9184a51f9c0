"""Typed tables that are streamed: lazy frames, and what they share with files."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from gramfit.core.errors import GramfitError, first_line
from gramfit.core.rows import LONG_TO_COPY, by_column
from gramfit.core.tables import Batch, frame_of
from gramfit.core.times import as_text, has_offsets
from gramfit.data.columns import Request, choose
from gramfit.data.files.file import File, is_library_fault, progress
from gramfit.data.table import LocalTable, as_levels, batch_at, batch_rows, index_columns, normalise

# For Polars' scans: the path is no pattern, gives no columns, and needs no cloud's credentials.
AS_ONE_FILE: dict[str, Any] = {
    "glob": False,
    "hive_partitioning": False,
    "credential_provider": None,
}
_QUICKLY_READ = 1 << 24  # bytes

Stream = Callable[[Sequence[str], int], Iterator[pl.DataFrame]]  # columns, and rows to a frame


def open_lazy(frame: pl.LazyFrame, request: Request) -> LocalTable:
    """A table that runs the query once for each pass."""
    with _querying():
        empty = without_rows(frame.collect_schema())

    def stream(kept: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        with _querying(), progress("rows", None, " rows") as show:
            done = 0
            for part in streamed(frame, empty, kept, rows):
                done += part.height
                show(done)
                yield part

    return _streamed_table(empty, stream, choose(empty.columns, request, "the data"), None)


def without_rows(schema: pl.Schema) -> pl.DataFrame:
    """Polars is slow to make a column, so there is one for each type, under many names."""
    blanks = {dtype: pl.Series(dtype=dtype) for dtype in set(schema.values())}
    return frame_of([blanks[dtype].alias(name) for name, dtype in schema.items()])


def file_table(
    file: File,
    kind: str,
    empty: pl.DataFrame,
    frames: Stream,
    positions: Mapping[str, int],
    height: int | None,
    *faults: type[Exception],
) -> LocalTable:
    """The table of a file whose columns have types. `faults` are its library's errors."""

    def stream(kept: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        file.check_unchanged()
        with reading(file, kind, *faults), progress(file.name, height, " rows") as show:
            done = 0
            for part in frames(kept, rows):
                file.check_unchanged()
                done += part.height
                show(done)
                yield part

    return _streamed_table(empty, stream, positions, file.name)


@contextlib.contextmanager
def reading(file: File, kind: str, *faults: type[Exception]) -> Iterator[None]:
    """Report a library's failure as damage to the file."""
    try:
        yield
    except BaseException as error:
        if not is_library_fault(error, pl.exceptions.PolarsError, OSError, *faults):
            raise
        raise file.damaged(kind, error) from None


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


def _streamed_table(
    empty: pl.DataFrame, stream: Stream, positions: Mapping[str, int], file: str | None
) -> LocalTable:
    """The table of the columns at `positions` in a stream, whose frames are typed as `empty`."""
    labels = empty.columns

    def pairs(names: Sequence[str], kept: Sequence[str]) -> Iterator[tuple[Batch, pl.DataFrame]]:
        def pair(part: pl.DataFrame) -> tuple[Batch, pl.DataFrame]:
            columns = [normalise(part[labels[positions[name]]].alias(name)) for name in names]
            return batch_at(frame_of(columns, part.height), start, file), part

        start = 0
        for part in stream(kept, batch_rows(len(kept))):
            yield pair(part)
            start += part.height
        if not start:
            yield pair(empty)

    def read(names: Sequence[str]) -> Generator[Batch]:
        kept = [labels[positions[name]] for name in names] or labels[:1]
        return (batch for batch, _ in pairs(names, kept))

    def copy(names: Sequence[str]) -> Iterator[tuple[Batch, pl.DataFrame]]:
        for batch, part in pairs(names, labels):
            yield batch, frame_of([as_text(x) if has_offsets(x.dtype) else x for x in part])

    schema = {name: normalise(empty.to_series(at)).dtype for name, at in positions.items()}
    return LocalTable(schema, read, copy, index_columns(positions))


@contextlib.contextmanager
def _querying() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise GramfitError(f"The lazy frame's query failed: {first_line(error)}") from error
