"""Typed tables that Polars streams: Parquet files and lazy frames."""

import contextlib
import json
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace

import polars as pl

from gramfit.errors import GramfitError
from gramfit.sources.columns import Request, choose
from gramfit.sources.files import File, progress
from gramfit.sources.table import (
    LocalTable,
    as_levels,
    batch_rows,
    hides_levels,
    index_columns,
    normalise,
    numbered,
)
from gramfit.tables import Batch, frame_of

Stream = Callable[[pl.LazyFrame, int], Iterator[pl.DataFrame]]  # a query, and rows to a frame
_SORTED = (
    "has categories from pandas, whose order isn't read from Parquet, so its levels are sorted. "
    "Choose the reference with factor(..., ref = ...)."
)


def open_lazy(frame: pl.LazyFrame, request: Request) -> LocalTable:
    """A table that runs the query once for each pass."""

    def stream(query: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
        # The engine keeps several chunks in flight, so they are smaller than other batches.
        frames = query.collect_batches(chunk_size=max(rows // 4, 1), lazy=True)
        with progress("rows", None, " rows") as show:
            done = 0
            for part in frames:
                show(done := done + part.height)
                yield part

    return _table(frame, stream, request, None)


def open_parquet(file: File, request: Request) -> LocalTable:
    """A table that reads one slice at a time, so that nothing is read ahead or stays mapped."""
    frame = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    remarks = []
    with _reading(file.name):
        schema, categories = frame.collect_schema(), _pandas_categories(file)
        for name, at in choose(labels := schema.names(), request, file.name).items():
            if labels[at] not in categories:
                continue
            if hides_levels(schema[labels[at]]):
                levels = frame.select(pl.nth(at).drop_nulls().unique().sort()).collect()
                frame = frame.with_columns(as_levels(pl.nth(at), levels.to_series().to_list()))
            remarks.append((name, f"{name!r} {_SORTED}"))

    def stream(query: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
        file.check_unchanged()
        height = frame.select(pl.len()).collect().item()
        with progress(file.name, height, " rows") as show:
            for start in range(0, height, rows):
                part = query.slice(start, rows).collect()
                file.check_unchanged()
                show(start + part.height)
                yield part

    return replace(_table(frame, stream, request, file.name), remarks=tuple(remarks))


def _pandas_categories(file: File) -> set[str]:
    """The columns that pandas saved as categorical. It doesn't list their levels."""
    saved = pl.read_parquet_metadata(file.path).get("pandas", "{}")
    try:
        columns = json.loads(saved).get("columns", [])
        return {each["field_name"] for each in columns if each["pandas_type"] == "categorical"}
    except (ValueError, KeyError):  # another writer's imitation, which the data doesn't need
        return set()


def _table(frame: pl.LazyFrame, stream: Stream, request: Request, file: str | None) -> LocalTable:
    with _reading(file):
        empty = pl.DataFrame(schema=frame.collect_schema())
    labels = empty.columns
    positions = choose(labels, request, file or "the data")

    def pairs(names: Sequence[str], kept: Sequence[str]) -> Iterator[tuple[Batch, pl.DataFrame]]:
        def pair(part: pl.DataFrame) -> tuple[Batch, pl.DataFrame]:
            columns = [normalise(part[labels[positions[name]]].alias(name)) for name in names]
            return numbered(frame_of(columns, part.height), start, file), part

        start = 0
        with _reading(file):
            # By position, since Polars reads a name such as ^a$ as a pattern.
            query = frame.select(pl.nth([labels.index(label) for label in kept]))
            for part in stream(query, batch_rows(len(kept))):
                yield pair(part)
                start += part.height
        if not start:
            yield pair(empty)

    def read(names: Sequence[str]) -> Generator[Batch]:
        kept = [labels[positions[name]] for name in names] or labels[:1]
        return (batch for batch, _ in pairs(names, kept))

    schema = {name: normalise(empty.to_series(at)).dtype for name, at in positions.items()}
    return LocalTable(schema, read, lambda names: pairs(names, labels), index_columns(positions))


@contextlib.contextmanager
def _reading(file: str | None) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        if file is None:
            raise GramfitError(f"The lazy frame's query failed: {reason}") from error
        raise GramfitError(
            f"{file} is a damaged or incomplete Parquet file ({reason}). Get a fresh copy."
        ) from None
