"""From a chunk of text to the columns of the table's rows in it."""

import contextlib
import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.data.files.layout.body import NEARBY_ROWS, Body, Records, last_label
from gramfit.data.files.raw import RawBatch, Types
from gramfit.data.files.text.positions import has_leading_zeros, index_records
from gramfit.data.files.text.records import GAP, Chunk
from gramfit.data.options import hint


class Parser(NamedTuple):
    """Reads one file's chunks, in order."""

    body: Body
    separator: str
    mark: str  # the decimal mark of the columns that are read as floats
    chunks_from: Callable[[int], Iterable[Chunk]]  # from this line on, to look ahead

    def cells(self, chunk: Chunk, types: Types) -> pl.DataFrame:
        """Of all its records. This is most of the work, and needs no earlier chunk."""
        header = self.body.header
        checked = dict.fromkeys(range(len(header.labels) - 1, max(header.fields)), pl.String())
        return self._typed_if_possible(chunk.data, checked | dict(types))

    def batch(self, chunk: Chunk, frame: pl.DataFrame, types: Types) -> RawBatch:
        """Those of the chunk's `cells` that are in the table's rows."""
        body, separator = self.body, self.separator
        width, widest = len(body.header.labels), max(body.header.fields)

        # If every row reaches the last column and no separator is to spare, all are plain data.
        even = widest == width and chunk.separators == frame.height * (width - 1)
        if even and (b"#" not in chunk.data if width == 1 else _is_filled(frame[str(width - 1)])):
            kept: np.ndarray | slice = slice(None)
            body.last_line, end = chunk.line + chunk.newlines - 1, len(chunk.data)
        else:
            kept, end = self._kept_rows(chunk, frame)
            frame = frame if kept.all() else frame.filter(pl.Series(kept))

        def locate(row: int) -> str:
            return body.locate(index_records(chunk.data, chunk.line, separator).lines[kept][row])

        tail = itertools.islice(_lines_upward(chunk.data, end), NEARBY_ROWS)
        cells = (row for line in tail for row in split_rows([line], separator))
        frame = frame.rechunk()
        columns = {at: frame.get_column(str(at)) for at in types}
        return RawBatch(columns, frame.height, locate, last_label(cells), text_size=len(chunk.data))

    def _typed_if_possible(self, data: bytes, types: Types) -> pl.DataFrame:
        """If a cell isn't of its type, the caller gets text, to clean or to name in an error."""
        widest = max(self.body.header.fields)
        whole = {at: pl.String() for at, dtype in types.items() if dtype == pl.Int64}
        attempts = [{**types, **whole}]
        if whole and not has_leading_zeros(data, self.separator):  # which Polars would drop
            attempts.insert(0, dict(types))
        for attempt in attempts:
            with contextlib.suppress(pl.exceptions.ComputeError):
                return self._with_mark(data, attempt, widest)
        return _read(data, dict.fromkeys(types, pl.String()), widest, self.separator)

    def _with_mark(self, data: bytes, types: Types, width: int) -> pl.DataFrame:
        """Told of decimal commas, Polars takes points as well. But here 1.234 is no fraction."""
        floats = {at: dtype for at, dtype in types.items() if dtype == pl.Float64}
        if self.mark == "." or not floats or b"." not in data:
            return _read(data, types, width, self.separator, self.mark)
        frame = _read(data.replace(b".", b"?"), floats, width, self.separator, self.mark)
        others = {at: dtype for at, dtype in types.items() if at not in floats}
        return frame.hstack(_read(data, others, width, self.separator)) if others else frame

    def _kept_rows(self, chunk: Chunk, frame: pl.DataFrame) -> tuple[np.ndarray, int]:
        """Which of the chunk's records are rows of the table, and at which byte they end."""
        header, separator = self.body.header, self.separator
        width, widest = len(header.labels), max(header.fields)
        index = index_records(chunk.data, chunk.line, separator)
        starts, ends, fields = index.starts, index.ends, index.fields
        fits = np.logical_or.reduce([fields == allowed for allowed in header.fields])
        ragged = ~index.blank & ~fits
        for at in range(width, widest):
            ragged |= ~_is_blank(frame[str(at)]).to_numpy()

        def text_of(rows: np.ndarray) -> pl.DataFrame:
            spans = map(slice, starts[rows].tolist(), (ends[rows] + 1).tolist())
            data = b"".join(map(chunk.data.__getitem__, spans))
            return _read(data, dict.fromkeys(range(width), pl.String()), widest, separator)

        def cells_from(row: int) -> Iterator[Sequence[str]]:
            yield from _cells(chunk.data, starts[row], separator)
            for later in self.chunks_from(chunk.line + chunk.newlines):
                yield from _cells(later.data, 0, separator)

        inside = self.body.take(
            Records(
                index.lines, index.blank, index.comment, index.lone, ragged, text_of, cells_from
            )
        )
        if (ragged & inside).any():
            row = int((ragged & inside).argmax())
            text = chunk.data[starts[row] :].split(b"\n", 1)[0].decode().replace(GAP, " ")
            raise _ragged(text, fields[row], width, int(index.lines[row]), self.body.locate)
        end = int(ends[inside].max(initial=-1)) + 1
        if width == 1:  # in a single column, a blank line is a missing value
            return inside, end
        return inside & (~index.blank | (self.body.every_row & (fields > 1))), end


def split_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Rows of trimmed cells, for a look at a few of them. Polars reads the data."""
    left = iter(lines)
    try:
        for line in left:
            if '"' in line or separator == " ":
                whole = itertools.chain([line], left)  # a cell may go on in the next line
                row = next(csv.reader(whole, delimiter=separator, skipinitialspace=True))
            else:
                row = line.split(separator)  # ten times as fast
            yield list(map(str.strip, row))
    except csv.Error:  # a cell of over 128 kB, which is data rather than a name or a note
        yield ["0"]


def _lines_upward(data: bytes, end: int) -> Iterator[str]:
    while end > 0:
        start = data.rfind(b"\n", 0, end - 1) + 1
        yield data[start:end].decode()
        end = start


def _cells(data: bytes, start: int, separator: str) -> Iterator[list[str]]:
    stream = io.BytesIO(data)
    stream.seek(start)
    return split_rows(map(bytes.decode, stream), separator)


def _read(data: bytes, types: Types, width: int, separator: str, mark: str = ".") -> pl.DataFrame:
    typed = [str(at) for at, dtype in types.items() if dtype != pl.String]
    # Polars takes the width from the first row, and "x^" for the start of a zlib stream.
    # Where either would mislead it, it gets a dummy row first.
    needs_dummy = data.startswith(b"x") or len(next(_cells(data, 0, separator))) != width
    frame = pl.read_csv(
        f"0{separator * (width - 1)}\n".encode() + data if needs_dummy else data,
        has_header=False,
        separator=separator,
        schema={str(at): types.get(at, pl.String()) for at in range(width)},
        columns=sorted(types) if len(types) < width else None,
        null_values=dict.fromkeys(typed, "NA") if typed and b"N" in data else None,
        quote_char='"' if b'"' in data else None,  # which is quicker
        decimal_comma=mark == ",",
        infer_schema_length=0,
        truncate_ragged_lines=True,
        credential_provider=None,  # which takes time to set up, even for bytes
    )
    return frame.slice(1) if needs_dummy else frame


def _is_blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars_start() == "").fill_null(True)


def _is_filled(column: pl.Series) -> bool:
    """Whether surely no cell is blank. Blanks sort before all other text."""
    return not column.has_nulls() and (column.dtype != pl.String or str(column.min())[:1] > " ")


def _ragged(
    text: str, fields: int, width: int, line: int, locate: Callable[[int], str]
) -> GramfitError:
    advice = (
        "Put quotes around a value that contains the separator."
        if fields > width
        else "Complete the row, or delete it if it is a note or the file was cut short."
    )
    return GramfitError(
        f"There {'is 1 field' if fields == 1 else f'are {fields} fields'} in {locate(line)}, "
        f"but the table has {width}: {text[:100]!r}. {advice} "
        f"If the table ends above it, pass {hint('lines', f':{line - 1}')}."
    )
