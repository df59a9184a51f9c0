"""Text files: separated by commas, semicolons, tabs or pipes, or aligned with spaces."""

import io
import itertools
import operator
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple, TypeVar

import polars as pl

from gramfit.data.columns import Request
from gramfit.data.files.cells.column_types import Dialect
from gramfit.data.files.cells.numerals import evident_mark, fractional_columns
from gramfit.data.files.file import File, NotATable
from gramfit.data.files.layout.body import Body, for_predictions, notes, warn_of_omissions
from gramfit.data.files.layout.header import HEAD_ROWS, Header, find_header, has_data, no_header
from gramfit.data.files.raw import RawBatch, RawTable
from gramfit.data.files.text import decoding
from gramfit.data.files.text.parsing import Parser, split_rows
from gramfit.data.files.text.records import Chunk, Syntax, chunks, select_lines
from gramfit.data.options import ReadOptions, line_range
from gramfit.data.table import ahead

T = TypeVar("T")

SEPARATORS = ",;\t| "
_FEW_ROWS = 8
_MARKUP = re.compile(r"\s*<(!doctype|\?xml|html|head|meta|body|table|style)\b", re.IGNORECASE)


class Head(NamedTuple):
    """The first rows under one separator."""

    separator: str
    rows: list[list[str]]
    starts: list[int]  # how many lines lie above each row, and above the one that comes next


def open_text(file: File, request: Request, options: ReadOptions) -> RawTable:
    """Find the separator and the header, which has the requested names."""
    allowed = line_range(options.lines)

    def text() -> Generator[bytes]:
        return decoding.text_blocks(file, options.encoding)

    with closing(text()) as blocks:
        selected = select_lines(blocks, allowed, file.name)
        first = b"".join(itertools.islice(selected, 1 if allowed.start == 1 else 2))
    single = decoding.is_one_block(file)
    head, header = _layout(first, request.names, options, file.place)
    lines = [allowed.start + above for above in head.starts]
    if request.keep_blank:
        header = for_predictions(header, options, f"line {lines[header.last_row]} of {file.place}")
    syntax = Syntax(head.separator, len(header.labels), header.comments)
    top = head.rows[: header.last_row + 1]
    said: tuple[str, ...] = ()

    def chunks_from(line: int) -> Generator[Chunk]:
        with closing(text()) as blocks:
            yield from chunks(blocks, syntax, range(line, allowed.stop), file.place)

    def batches(types: Mapping[int, pl.DataType]) -> Generator[RawBatch]:
        nonlocal said
        body = Body(
            header, options, lambda line: f"line {line} of {file.place}", request.keep_blank
        )
        parser = Parser(body, syntax.mark, request.keep_blank, chunks_from)

        def parsed(records: Iterator[Chunk]) -> Generator[RawBatch]:
            while not body.ended and (chunk := next(records, None)):
                file.check_unchanged()
                yield parser.parse(chunk, types)

        file.check_unchanged()
        raw = None
        with ExitStack() as stack:

            def stage(steps: Generator[T]) -> Generator[T]:
                return stack.enter_context(closing(steps if single else ahead(steps)))

            for raw in stage(parsed(stage(chunks_from(lines[header.last_row + 1])))):
                yield raw
        file.check_unchanged()
        if not said:
            said = notes(body, top, lines, "line", file.name)
            if request.keep_blank:
                warn_of_omissions(body, said)
        if raw is None:
            yield RawBatch({at: pl.Series(dtype=dtype) for at, dtype in types.items()}, 0, str)

    rows = [row for row in head.rows[header.last_row + 1 :] if row and row[0][:1] != "#"]
    dialect = Dialect(head.separator, evident_mark(rows))
    fractional = fractional_columns(rows[:_FEW_ROWS])
    return RawTable(file.place, header, dialect, batches, single, lambda: said, fractional, file)


def _layout(
    text: bytes, names: Sequence[str], options: ReadOptions, place: str
) -> tuple[Head, Header]:
    lines = [line.decode() for line in itertools.islice(io.BytesIO(text), 2 * HEAD_ROWS)]
    sample = "".join(lines)
    if not sample.strip():
        raise no_header([], names, options, place)
    if _MARKUP.match(sample):
        raise NotATable(
            f"{place} is a web page (HTML or XML), whatever its name says. Open it in a "
            "spreadsheet, and save it as xlsx or CSV."
        )
    present = [mark for mark in SEPARATORS if mark in sample]
    unused = [mark for mark in SEPARATORS if mark not in sample][:1]  # for a single column
    heads, found = [], []
    for separator in options.separator or present + unused:
        heads.append(head := _head(lines, separator))
        if header := find_header(head.rows, names, options, _may_have_row_names(head, lines)):
            found.append((head, header))
            if _rank(head, header) <= (False, 0, 0, 0):
                break
    if not found:
        raise no_header([head.rows for head in heads], names, options, place)
    found = [
        (head, header)
        for head, header in found
        if not any(has_data(other, its.rows[: max(header.row, 0)]) for its, other in found)
    ]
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
    # A quote in a comment must not swallow the lines below it.
    left = iter(
        [
            line.replace('"', "") if line[0] == "#" and line.count('"') % 2 else line
            for line in lines
        ]
    )
    head = Head(separator, [], [0])
    for row in itertools.islice(split_rows(left, separator), HEAD_ROWS):
        head.rows.append(row)
        head.starts.append(len(lines) - operator.length_hint(left))
    return head


def _may_have_row_names(head: Head, lines: Sequence[str]) -> bool:
    """Whether an extra field can't as well be half of 2,5 or of a name with a space in it."""
    last = next((at for at in reversed(range(len(head.rows))) if any(head.rows[at])), 0)
    if not last:
        return False
    row, line = head.rows[last], lines[head.starts[last]]
    if line.startswith('"'):
        return True
    split_number = any(a[-1:].isdigit() and b.isdigit() for a, b in itertools.pairwise(row))
    return len(row) > 2 and not (head.separator == "," and split_number)
