"""Frames that come one after another: from a list, an iterator or an Arrow stream."""

import io
import tempfile
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import polars as pl

from gramfit.core.errors import GramfitError, MissingColumn, first_line
from gramfit.core.tables import Batch, frame_of
from gramfit.data.columns import Request, choose
from gramfit.data.files.stacking import stack
from gramfit.data.frames.in_memory import open_frame
from gramfit.data.frames.streamed_tables import open_lazy
from gramfit.data.table import LocalTable, batch_at, index_columns
from gramfit.data.values import is_dask, is_indexed, is_instance, is_missing, is_scalar

Fetch = Callable[[Sequence[str]], pl.DataFrame]  # some columns of a frame that was put away

GROUP_BYTES = 16 << 20  # small frames are joined up to this size
IN_MEMORY = 32 << 20  # a spool goes to disk when it outgrows this


def is_frames(data: Any) -> bool:
    """Whether the data is several frames, rather than one frame or a list of rows."""
    if isinstance(data, list | tuple):
        first = data[0] if data else None
        if isinstance(first, Mapping):
            return bool(first) and not any(map(is_scalar, first.values()))
        return hasattr(first, "columns") or is_instance(first, "polars", "LazyFrame")
    return isinstance(data, Iterator) or _is_arrow_stream(data)


class Frames:
    """The first opening goes through the frames once, and keeps the columns that it asks for.

    Only then are the types known, as a later frame may have fractions where the first has none.
    Nor can a fit tell beforehand whether it will need a second pass.
    """

    def __init__(self, source: Any) -> None:
        self._source = source
        self._table: LocalTable | None = None

    def open(self, request: Request) -> LocalTable:
        if self._table is None:
            self._table = _gathered(self._source, request)
        return self._table.select(list(choose(list(self._table.schema), request, "the data")))


def _gathered(source: Any, request: Request) -> LocalTable:
    in_memory = isinstance(source, list | tuple) and not any(map(_is_streamed, source))
    put_away = _kept if in_memory else _Spool().add
    faults: dict[str, str] = {}  # raised only if the column is read
    tables, names = [], []
    for number, frame in _joined(_converted(source, request, faults)):
        tables.append(_table(frame, put_away(frame)))
        names.append(f"frame {number}")
    if not tables:
        raise GramfitError(
            "There are no frames in the data. An iterator or a stream can be read only once: "
            "make a new one."
        )
    table = stack(tables, names)
    schema = {name: pl.Float64() if t == pl.Null else t for name, t in table.schema.items()}

    def read(columns: Sequence[str]) -> Generator[Batch]:
        for name in faults.keys() & columns:
            raise GramfitError(faults[name])
        for batch in table.read(columns):
            typed = [column.cast(schema[column.name]) for column in batch.frame]
            yield batch_at(frame_of(typed, batch.frame.height), batch.start)

    return replace(table, schema=schema, read=read)


def _converted(
    source: Any, request: Request, faults: dict[str, str]
) -> Iterator[tuple[int, pl.DataFrame]]:
    """The requested columns of each frame, with the frame's number."""
    for number, frame in enumerate(_each_frame(source)):
        if is_dask(frame):
            raise GramfitError("Join Dask frames with dask.dataframe.concat, and pass the result.")
        try:
            table = (open_lazy if isinstance(frame, pl.LazyFrame) else open_frame)(frame, request)
        except MissingColumn as error:
            raise MissingColumn(f"In frame {number}: {error}", error.name) from None
        if isinstance(frame, pl.LazyFrame):
            yield from ((number, batch.frame) for batch in table.batches())
            continue
        height, columns = sum(batch.frame.height for batch in table.read([])), []
        for name in table.schema:
            try:
                column = pl.concat([batch.frame.to_series() for batch in table.read([name])])
            except GramfitError as fault:
                faults.setdefault(name, f"In frame {number}: {fault}")
                column = pl.Series(name, dtype=pl.Null).clear(height)
            columns.append(_untyped_if_empty(column))
        yield number, frame_of(columns, height)


def _untyped_if_empty(column: pl.Series) -> pl.Series:
    """pandas gives a chunk without values the type float, though the other chunks have text."""
    if column.dtype != pl.Float64 or not is_missing(column.first()):
        return column
    empty = column.alias("").is_nan().all()
    return pl.Series(column.name, dtype=pl.Null).clear(len(column)) if empty else column


def _joined(frames: Iterable[tuple[int, pl.DataFrame]]) -> Iterator[tuple[int, pl.DataFrame]]:
    """Neighbouring frames of the same types as one, under the first one's number."""
    group: list[pl.DataFrame] = []
    first, size = 0, 0.0
    for number, frame in frames:
        if group and (size >= GROUP_BYTES or frame.schema != group[0].schema):
            yield first, pl.concat(group)
            group = []
        if not group:
            first, size = number, 0
        group.append(frame)
        size += frame.estimated_size() + 1000 * (1 + frame.width)  # a frame's own bookkeeping
    if group:
        yield first, pl.concat(group)


def _table(frame: pl.DataFrame, fetch: Fetch) -> LocalTable:
    height = frame.height

    def read(names: Sequence[str]) -> Generator[Batch]:
        yield batch_at(fetch(names) if names else frame_of([], height), 0)

    def copy(names: Sequence[str]) -> Iterator[tuple[Batch, pl.DataFrame]]:
        return ((batch, batch.frame) for batch in read(names))

    return LocalTable(dict(frame.schema), read, copy, index_columns(frame.columns))


def _kept(frame: pl.DataFrame) -> Fetch:
    return lambda names: frame_of([frame[name] for name in names])


class _Spool:
    """Frames in a temporary file that has no name, so that it is private and can't be left over."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, frame: pl.DataFrame) -> Fetch:
        places = {column.name: self._write(column) for column in frame}
        return lambda names: frame_of([self._read(*places[name]).alias(name) for name in names])

    def _write(self, column: pl.Series) -> tuple[int, int]:
        content = column.alias("").rechunk().to_frame().write_ipc(None).getbuffer()
        try:
            return self._file.seek(0, io.SEEK_END), self._file.write(content)
        except OSError as error:
            raise GramfitError(
                f"Can't keep the rows in {tempfile.gettempdir()} for another pass: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from None

    def _read(self, start: int, size: int) -> pl.Series:
        self._file.seek(start)
        return pl.read_ipc(self._file.read(size)).to_series()


def _is_arrow_stream(data: Any) -> bool:
    """Frames offer their rows as a stream too, but their columns can be had directly."""
    in_memory = (
        isinstance(data, pl.DataFrame | pl.Series | pl.LazyFrame)
        or is_indexed(data)
        or hasattr(type(data), "num_rows")
    )
    return hasattr(type(data), "__arrow_c_stream__") and not in_memory


def _is_streamed(frame: Any) -> bool:
    return isinstance(frame, pl.LazyFrame) or _is_arrow_stream(frame)


def _each_frame(source: Any) -> Iterator[Any]:
    for each in [source] if _is_arrow_stream(source) else source:
        yield from _arrow_batches(each) if _is_arrow_stream(each) else [each]


def _arrow_batches(stream: Any) -> Iterator[Any]:
    """By pyarrow if it is there, since Polars drops a dictionary's order and refuses some zones."""
    if find_spec("pyarrow"):
        from gramfit.data.frames.arrow_columns import stream_batches

        yield from stream_batches(stream)
        return
    try:
        yield from pl.scan_arrow_c_stream(stream).collect_batches()
    except pl.exceptions.PolarsError as error:
        raise GramfitError(
            f"Polars can't read the data ({first_line(error)}). Install pyarrow."
        ) from None
