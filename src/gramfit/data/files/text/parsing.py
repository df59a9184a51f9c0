"""From a chunk of text to the columns of the table's rows in it."""

import csv
import functools
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.data.files.layout.body import NEARBY_ROWS, Body, Records, last_label
from gramfit.data.files.raw import RawBatch
from gramfit.data.files.text.records import GAP, Chunk, index_records
from gramfit.data.options import hint


class Parser(NamedTuple):
    """Reads one file's chunks, in order."""

    body: Body
    separator: str
    keep_blank: bool
    chunks_from: Callable[[int], Iterable[Chunk]]  # from this line on, to look ahead

    def parse(self, chunk: Chunk, types: Mapping[int, pl.DataType]) -> RawBatch:
        body, separator = self.body, self.separator
        width, widest = len(body.header.labels), max(body.header.fields)
        checked = dict.fromkeys(range(width - 1, widest), pl.String())
        try:
            frame = _read(chunk.data, checked | dict(types), widest, separator)
        except pl.exceptions.ComputeError:
            # A cell isn't of its type. The caller cleans it, or names it in an error.
            as_text = checked | dict.fromkeys(types, pl.String())
            frame = _read(chunk.data, as_text, widest, separator)

        # If every row reaches the last column and no separator is to spare, all are plain data.
        plain = widest == width and chunk.separators == frame.height * (width - 1)
        if plain and (b"#" not in chunk.data if width == 1 else _is_filled(frame[str(width - 1)])):
            kept: np.ndarray | slice = slice(None)
            body.last_line, end = chunk.line + chunk.newlines - 1, len(chunk.data)
        else:
            kept, end = self._kept_rows(chunk, frame)
            frame = frame if kept.all() else frame.filter(pl.Series(kept))

        def locate(row: int) -> str:
            return body.locate(index_records(chunk, separator).lines[kept][row])

        tail = itertools.islice(_lines_upward(chunk.data, end), NEARBY_ROWS)
        cells = (row for line in tail for row in split_rows([line], separator))
        return RawBatch(
            {at: frame[str(at)] for at in types}, frame.height, locate, last_label(cells)
        )

    def _kept_rows(self, chunk: Chunk, frame: pl.DataFrame) -> tuple[np.ndarray, int]:
        """Which of the chunk's records are rows of the table, and at which byte they end."""
        header, separator = self.body.header, self.separator
        width, widest = len(header.labels), max(header.fields)
        starts, fields, lines, blank, comment, lone = index_records(chunk, separator)
        whole = np.isin(fields, list(header.fields))
        ragged = ~blank & ~whole
        for at in range(width, widest):
            ragged |= ~_is_blank(frame[str(at)]).to_numpy()

        @functools.cache
        def column(at: int) -> pl.Series:
            return _read(chunk.data, {at: pl.String()}, widest, separator).to_series()

        def cells_from(row: int) -> Iterator[Sequence[str]]:
            yield from _cells(chunk.data, starts[row], separator)
            for later in self.chunks_from(chunk.line + chunk.newlines):
                yield from _cells(later.data, 0, separator)

        inside = self.body.take(Records(lines, blank, comment, lone, ragged, column, cells_from))
        if (ragged & inside).any():
            row = int((ragged & inside).argmax())
            text = chunk.data[starts[row] :].split(b"\n", 1)[0].decode().replace(GAP, " ")
            raise _ragged(text, fields[row], width, int(lines[row]), self.body.locate)
        end = np.append(starts, len(chunk.data))[np.flatnonzero(inside).max(initial=-1) + 1]
        if width == 1:  # in a single column, a blank line is a missing value
            return inside, end
        return inside & (~blank | (self.keep_blank & (fields > 1))), end


def split_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Rows of trimmed cells, for a look at a few of them. Polars reads the data."""
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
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


def _read(
    data: bytes, types: Mapping[int, pl.DataType], width: int, separator: str
) -> pl.DataFrame:
    typed = [str(at) for at, dtype in types.items() if dtype != pl.String]
    # Polars takes the width from the first row, and "x^" for the start of a zlib stream.
    shield = data.startswith(b"x") or len(next(_cells(data, 0, separator))) != width
    frame = pl.read_csv(
        f"0{separator * (width - 1)}\n".encode() + data if shield else data,
        has_header=False,
        separator=separator,
        schema={str(at): types.get(at, pl.String()) for at in range(width)},
        columns=sorted(types) if len(types) < width else None,
        null_values=dict.fromkeys(typed, "NA") if typed and b"N" in data else None,
        quote_char='"' if b'"' in data else None,  # which is quicker
        infer_schema_length=0,
        truncate_ragged_lines=True,
    )
    return frame.slice(1) if shield else frame


def _is_blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars_start() == "").fill_null(True)


def _is_filled(column: pl.Series) -> bool:
    return not (_is_blank(column).any() if column.dtype == pl.String else column.has_nulls())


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
