"""pyarrow columns as Polars columns, with what Polars' own conversion loses or refuses."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa

from gramfit.core.errors import GramfitError, first_line
from gramfit.core.times import knows_zone, offset_times
from gramfit.data.table import as_levels, hides_levels, normalise


def from_arrow(name: str, column: Any) -> pl.Series:
    """An Array or a ChunkedArray."""
    try:
        return _converted(column).alias(name)
    except (pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise GramfitError(
            f"Column {name!r} holds {column.type}, which can't be read ({first_line(error)}). "
            "Convert it to numbers, text or dates."
        ) from None


def stream_batches(data: Any) -> Iterator[Any]:
    """The batches of an Arrow stream. A query that finds nothing gives one without rows."""
    try:
        with pa.RecordBatchReader.from_stream(data) as reader:
            if (first := next(reader, None)) is not None:
                yield first
                yield from reader
            elif not isinstance(data, Iterator):  # which may well have been read already
                yield reader.schema.empty_table()
    except Exception as error:  # whoever makes the stream raises errors of their own
        raise GramfitError(f"The Arrow stream can't be read as a table: {error}") from error


def levels_of(columns: Iterable[Any]) -> list[Any]:
    """The values of these columns' dictionaries, in the order in which they are declared."""
    chunks = (chunk for column in columns for chunk in getattr(column, "chunks", [column]))
    return list(dict.fromkeys(x for chunk in chunks for x in chunk.dictionary.drop_null().tolist()))


def _converted(column: Any) -> pl.Series:
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz is not None and not knows_zone(kind.tz):
        import pyarrow.compute as pc

        utc = pl.Series(column.cast(pa.timestamp(kind.unit)))
        return offset_times(utc, (pl.Series(pc.local_timestamp(column)) - utc).dt.total_seconds())
    if pa.types.is_decimal256(kind):
        text = pl.Series(column.cast(pa.string()))  # Arrow's own cast to floats rounds twice
        whole = text.cast(pl.Int128, strict=False)
        is_whole = kind.scale == 0 and whole.null_count() == text.null_count()
        return whole if is_whole else text.cast(pl.Float64)
    series = pl.Series(column).alias("")
    if pa.types.is_dictionary(kind) and (
        kind.ordered if series.dtype == pl.Categorical else hides_levels(series.dtype)
    ):
        return pl.select(as_levels(pl.lit(series), levels_of([column]))).to_series()
    return normalise(series)
