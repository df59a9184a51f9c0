"""Text files: separated by commas, semicolons, tabs or pipes, or aligned with spaces."""

import csv
import io
import itertools
import re
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from gramfit.errors import GramfitError
from gramfit.sources import decoding
from gramfit.sources.cells import Cells, Piece
from gramfit.sources.files import File
from gramfit.sources.header import (
    HEAD_ROWS,
    TAIL_ROWS,
    Header,
    find_header,
    given_header,
    no_header,
    refuse_total,
)
from gramfit.sources.kinds import Habits
from gramfit.sources.numerals import evident_mark
from gramfit.sources.options import ReadOptions
from gramfit.sources.records import GAP, Chunk, chunks, shape

T = TypeVar("T")

SEPARATORS = ",;\t| "
_TAIL_BYTES = 1 << 16


class Head(NamedTuple):
    """The first rows under one separator."""

    separator: str
    rows: list[list[str]]
    ends: list[int]  # the line on which each row ends


def open_text(file: File, names: Sequence[str], options: ReadOptions) -> Cells:
    """Find the separator and the header, which is the row that has the `names`."""
    with closing(decoding.text_blocks(file, options.encoding)) as blocks:
        first = next(blocks, b"")
        single = file.size <= decoding.FIRST_BLOCK and next(blocks, None) is None
    head, header = _layout(first.decode(), names, options, file.name)
    skip = head.ends[header.row] if header.row >= 0 else 0
    separator = GAP if head.separator == " " else head.separator

    def parse(chunk: Chunk, types: Mapping[int, pl.DataType]) -> tuple[Chunk, Piece]:
        file.check_unchanged()
        return chunk, _parse(chunk, types, header, separator, file.name)

    def pieces(types: Mapping[int, pl.DataType]) -> Generator[Piece]:
        file.check_unchanged()
        blocks = decoding.text_blocks(file, options.encoding)
        last = None
        with ExitStack() as stack:

            def stage(steps: Generator[T]) -> Generator[T]:
                return stack.enter_context(closing(steps if single else _ahead(steps)))

            stack.callback(blocks.close)
            records = stage(chunks([first] if single else blocks, head.separator, skip, file.name))
            for chunk, piece in stage(parse(chunk, types) for chunk in records):
                last = chunk
                yield piece
        file.check_unchanged()
        if last is None:
            yield Piece({at: pl.Series(dtype=dtype) for at, dtype in types.items()}, 0, str)
        else:
            _check_total(last, header.positions(names), separator, file.name)

    body = list(itertools.chain.from_iterable(head.rows[header.row + 1 :]))
    habits = Habits(head.separator, evident_mark(pl.Series(body, dtype=pl.String)))
    return Cells(file.name, header, habits, pieces, single)


def _layout(
    text: str, names: Sequence[str], options: ReadOptions, place: str
) -> tuple[Head, Header]:
    lines = list(itertools.islice(io.StringIO(text), 2 * HEAD_ROWS))
    sample = "".join(lines)
    if not sample.strip():
        raise no_header([], names, place)
    present = [mark for mark in SEPARATORS if mark in sample]
    unused = [mark for mark in SEPARATORS if mark not in sample][:1]  # for a single column
    heads, found = [], []
    for separator in options.separator or present + unused:
        heads.append(head := _head(lines, separator))
        if options.names:
            header: Header | None = given_header(head.rows, options.names)
        else:
            header = find_header(head.rows, names, _may_have_row_names(head, lines))
        if header:
            found.append((head, header))
            if _rank(head, header) <= (False, 0, 0, 0):
                break
    if not found:
        raise no_header([head.rows for head in heads], names, place)
    return min(found, key=lambda pair: _rank(*pair))


def _rank(head: Head, header: Header) -> tuple[bool, int, int, int]:
    """Least for the likeliest reading. Any prose splits at spaces, and any line is one column."""
    doubt = 2 if len(header.labels) == 1 else 0
    if head.separator == " " and not doubt:
        body = itertools.chain.from_iterable(head.rows[header.row + 1 :])
        doubt = 1 if any(cell[-1:].isdigit() for cell in body) else 2
    return not header.fits, doubt, header.row, -len(header.labels)


def _head(lines: Sequence[str], separator: str) -> Head:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    head = Head(separator, [], [])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # a huge field ends the sample; Polars will read or refuse it
        for row in itertools.islice(reader, HEAD_ROWS):
            head.rows.append([cell.strip() for cell in row])
            head.ends.append(reader.line_num)
    return head


def _may_have_row_names(head: Head, lines: Sequence[str]) -> bool:
    """Whether an extra field can't as well be half of 2,5 or of a name with a space in it."""
    last = max((at for at, row in enumerate(head.rows) if any(row)), default=0)
    if not last:
        return False
    row, line = head.rows[last], lines[head.ends[last - 1]]
    if line.startswith('"'):
        return True
    split_number = any(a[-1:].isdigit() and b.isdigit() for a, b in itertools.pairwise(row))
    return len(row) > 2 and not (head.separator == "," and split_number)


def _ahead(steps: Generator[T]) -> Generator[T]:
    """Work on the next step while the caller works on this one."""
    with closing(steps), ThreadPoolExecutor(1) as thread:
        yield from itertools.islice(steps, 1)  # which is often all that is wanted
        coming = thread.submit(next, steps, None)
        while step := coming.result():
            coming = thread.submit(next, steps, None)
            yield step


def _parse(
    chunk: Chunk, types: Mapping[int, pl.DataType], header: Header, separator: str, place: str
) -> Piece:
    width, widest = len(header.labels), max(header.fields)
    checked = dict.fromkeys(range(width - 1, widest), pl.String())
    try:
        frame = _read(chunk.data, checked | dict(types), widest, separator)
    except pl.exceptions.ComputeError:  # a cell isn't of its type: the caller cleans or names it
        frame = _read(chunk.data, checked | dict.fromkeys(types, pl.String()), widest, separator)

    def piece(frame: pl.DataFrame, kept: np.ndarray | slice) -> Piece:
        def locate(row: int) -> str:
            return f"line {shape(chunk, separator).lines[kept][row]} of {place}"

        return Piece({at: frame[str(at)] for at in types}, frame.height, locate)

    # If every row reaches the last column and no separator is to spare, no row is ragged.
    exact = widest == width and chunk.separators == frame.height * (width - 1)
    if exact and (width == 1 or not _is_blank(frame[str(width - 1)]).any()):
        return piece(frame, slice(None))
    fields, lines, blank = shape(chunk, separator)
    ragged = ~blank & ~np.isin(fields, list(header.fields))
    for at in range(width, widest):
        ragged |= ~_is_blank(frame[str(at)]).to_numpy()
    if ragged.any():
        row = int(ragged.argmax())
        text = chunk.data.split(b"\n", lines[row] - chunk.line + 1)[lines[row] - chunk.line]
        raise _ragged(text.decode().replace(GAP, " "), fields[row], width, lines[row], place)
    if width == 1 or not blank.any():  # in a single column, a blank line is a missing value
        return piece(frame, slice(None))
    return piece(frame.filter(pl.Series(~blank)), ~blank)


def _read(
    data: bytes, types: Mapping[int, pl.DataType], width: int, separator: str
) -> pl.DataFrame:
    typed = [str(at) for at, dtype in types.items() if dtype != pl.String]
    shield = data.startswith(b"x")  # Polars would take "x^" for the start of a zlib stream
    return pl.read_csv(
        b"\n" + data if shield else data,
        skip_lines=int(shield),
        has_header=False,
        separator=separator,
        schema={str(at): types.get(at, pl.String()) for at in range(width)},
        columns=sorted(types),
        null_values=dict.fromkeys(typed, "NA") if typed and b"N" in data else None,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )


def _is_blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars_start() == "").fill_null(True)


def _check_total(chunk: Chunk, asked: set[int], separator: str, place: str) -> None:
    tail = chunk.data[-_TAIL_BYTES:].splitlines(keepends=True)[-TAIL_ROWS:]
    lines = [line.decode(errors="ignore").split(separator) for line in tail]

    def above(at: int) -> bytes:
        return chunk.data[: -sum(map(len, tail[at:]))]

    def is_level(label: str, at: int) -> bool:
        return bool(re.search(rb"\b%b(?!\w)" % label.encode(), above(at)))

    def locate(at: int) -> str:
        line = chunk.line + above(at).count(b"\n")
        return f"line {line} of {place}"

    refuse_total([[cell.strip(' "\n') for cell in line] for line in lines], asked, is_level, locate)


def _ragged(text: str, fields: int, width: int, line: int, place: str) -> GramfitError:
    advice = (
        "Put quotes around a value that contains the separator."
        if fields > width
        else "Complete the row, or delete it if it is a note or the file was cut short."
    )
    return GramfitError(
        f"There {'is 1 field' if fields == 1 else f'are {fields} fields'} in line {line} of "
        f"{place}, but the table has {width}: {text[:100]!r}. {advice}"
    )
