"""The tables of typed data that is streamed: a lazy frame, or a file whose columns have types."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence

import polars as pl

from gramfit.core.errors import GramfitError, first_line
from gramfit.core.tables import Batch, frame_of
from gramfit.core.times import as_text, has_offsets
from gramfit.data.columns import Request, choose
from gramfit.data.files.file import File, is_library_fault, progress
from gramfit.data.frames.scans import streamed, without_rows
from gramfit.data.table import LocalTable, batch_at, batch_rows, index_columns, normalise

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
