"""Parquet files. Polars reads them, and pyarrow, if it is there, whatever Polars can't."""

import binascii
import contextlib
import json
import struct
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.tables import frame_of
from gramfit.core.times import knows_zone
from gramfit.data.columns import Request, choose
from gramfit.data.files.file import File
from gramfit.data.frames.arrow_schema import time_zones
from gramfit.data.frames.scans import (
    AS_ONE_FILE,
    height_for_progress,
    slices,
    with_levels,
    without_rows,
)
from gramfit.data.frames.streamed_tables import file_table, reading
from gramfit.data.options import ReadOptions
from gramfit.data.table import LocalTable, batch_rows, hides_levels

if TYPE_CHECKING:
    import pyarrow as pa

_KIND = "Parquet"
_MAX_DIGITS = 38  # of a decimal in Polars
_SORTED = (
    "has categories from pandas, whose order isn't read from Parquet, so its levels are sorted. "
    "Choose the reference with factor(..., ref = ...)."
)


def open_parquet(file: File, request: Request, options: ReadOptions) -> LocalTable:
    """A table that reads one slice at a time."""
    file = file.on_disk()
    with reading(file, _KIND, binascii.Error, struct.error):
        metadata = pl.read_parquet_metadata(file.path, credential_provider=None)
        reader = _reader(file, metadata)
        labels, categories = reader.empty.columns, _pandas_categories(metadata)
        positions = choose(labels, request, file.name)
        only_copied = set(labels) - {labels[at] for at in positions.values()}
        levels: dict[str, list[Any]] = {}
        remarks = []
        for name, at in positions.items():
            label, dtype = labels[at], reader.empty.to_series(at).dtype
            if dtype == pl.Categorical and find_spec("pyarrow"):
                levels[label] = _declared_levels(file, label, label in categories)
            elif label in categories:
                remarks.append((name, f"{name!r} {_SORTED}"))
                if hides_levels(dtype):
                    levels[label] = _sorted_values(reader.frames([label], batch_rows(1)))

    def frames(kept: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        return (with_levels(levels, part) for part in reader.frames(kept, rows, only_copied))

    empty = with_levels(levels, reader.empty)
    table = file_table(file, _KIND, empty, frames, positions, reader.height)
    return replace(table, remarks=tuple(remarks))


def _reader(file: File, metadata: dict[str, str]) -> "_PolarsReader | _ArrowReader":
    """Polars, unless a column has a time zone or a decimal that is beyond it."""
    if not all(map(knows_zone, time_zones(metadata))):
        return _ArrowReader(file)
    frame = pl.scan_parquet(file.path, **AS_ONE_FILE)
    schema = frame.collect_schema()
    digits = (dtype.precision or 0 for dtype in schema.values() if isinstance(dtype, pl.Decimal))
    if max(digits, default=0) > _MAX_DIGITS:
        return _ArrowReader(file)
    return _PolarsReader(file, frame, schema)


class _PolarsReader:
    def __init__(self, file: File, frame: pl.LazyFrame, schema: pl.Schema) -> None:
        self._frame = frame
        self.empty = without_rows(schema)
        self.height = height_for_progress(file, frame)

    def frames(
        self, labels: Sequence[str], rows: int, only_copied: Container[str] = ()
    ) -> Iterator[pl.DataFrame]:
        return slices(self._frame, self.empty, labels, rows)


class _ArrowReader:
    def __init__(self, file: File) -> None:
        if not find_spec("pyarrow"):
            raise GramfitError(
                f"{file.name} has times in a zone that Polars lacks, such as +05:30, or decimals "
                f"of more than {_MAX_DIGITS} digits. To read it, run: pip install pyarrow"
            )
        self._file = file
        with _with_pyarrow(file) as parquet:
            self.empty = frame_of([*map(_empty_column, parquet.schema_arrow)])
            self.height = parquet.metadata.num_rows

    def frames(
        self, labels: Sequence[str], rows: int, only_copied: Container[str] = ()
    ) -> Iterator[pl.DataFrame]:
        with _with_pyarrow(self._file) as parquet:
            for batch in parquet.iter_batches(rows, columns=list(labels)):
                columns = [_column(x, batch[x], x in only_copied) for x in labels]
                yield frame_of(columns, batch.num_rows)


def _empty_column(field: "pa.Field") -> pl.Series:
    """A column that can't be converted gets a stand-in, and is refused only if it is read."""
    import pyarrow as pa

    try:
        return _column(field.name, pa.nulls(0, field.type))
    except GramfitError:
        return pl.Series(field.name, dtype=pl.Float64)


def _column(name: str, column: "pa.Array", only_copied: bool = False) -> pl.Series:
    """Dictionaries are read as plain text or values: their levels are those of the whole file."""
    import pyarrow as pa

    from gramfit.data.frames.arrow_columns import from_arrow

    if pa.types.is_dictionary(column.type):
        return pl.Series(name, column)
    if pa.types.is_decimal256(column.type):  # of one type in every batch, whatever it holds
        return from_arrow("", column).cast(pl.Float64).alias(name)
    try:
        return from_arrow(name, column)
    except GramfitError:
        if not (only_copied and pa.types.is_timestamp(column.type)):
            raise
    # In a zone that nobody knows the clock is lost, but the instant can still be written out.
    return from_arrow(name, column.cast(pa.timestamp(column.type.unit, "UTC")))


def _declared_levels(file: File, label: str, from_pandas: bool) -> list[Any]:
    """The order of a dictionary of text, or nothing if the writer declared none."""
    from gramfit.data.frames.arrow_columns import levels_of

    with _with_pyarrow(file) as parquet:
        kind = parquet.schema_arrow.field(label).type
        if not hasattr(kind, "ordered") or not (from_pandas or kind.ordered):
            return []
        groups = range(parquet.num_row_groups)
        return levels_of(parquet.read_row_group(group, [label])[label] for group in groups)


def _sorted_values(parts: Iterator[pl.DataFrame]) -> list[Any]:
    columns = (part.to_series().alias("").drop_nulls() for part in parts)
    return sorted({value for column in columns for value in column.unique()})


def _pandas_categories(metadata: dict[str, str]) -> set[str]:
    """The columns that pandas saved as categorical. It doesn't list their levels."""
    try:
        columns = json.loads(metadata.get("pandas", "{}")).get("columns", [])
        return {each["field_name"] for each in columns if each["pandas_type"] == "categorical"}
    except (ValueError, KeyError):  # another writer's imitation, which the data doesn't need
        return set()


@contextlib.contextmanager
def _with_pyarrow(file: File) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with reading(file, _KIND, pa.ArrowException), pq.ParquetFile(pa.OSFile(file.path)) as parquet:
        yield parquet
