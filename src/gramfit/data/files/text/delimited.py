"""Text files: separated by commas, semicolons, tabs or pipes, or aligned with spaces."""

import copy
import io
import itertools
import operator
import re
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import polars as pl

from gramfit.data.columns import Request
from gramfit.data.files.cells.column_types import Dialect
from gramfit.data.files.cells.numerals import evident_mark, likely_types
from gramfit.data.files.file import File, NotATable
from gramfit.data.files.layout.body import Body, for_predictions, notes, warn_of_omissions
from gramfit.data.files.layout.header import (
    HEAD_ROWS,
    Grid,
    Header,
    find_header,
    has_data,
    no_header,
)
from gramfit.data.files.raw import RawBatch, RawTable, Types
from gramfit.data.files.text import decoding
from gramfit.data.files.text.parsing import Parser, split_rows
from gramfit.data.files.text.records import Chunk, Syntax, chunks, select_lines
from gramfit.data.options import ReadOptions, line_range
from gramfit.data.table import ahead, mapped_ahead

SEPARATORS = ",;\t| "
_SPACES = " \t\v\f\x1c\x1d\x1e\x1f"  # all that str.strip takes off a line of ASCII
_TOP_BLOCK = 1 << 16  # bytes
_MARKUP = re.compile(r"\s*<(!doctype|\?xml|html|head|meta|body|table|style)\b", re.IGNORECASE)


class Head(NamedTuple):
    """The first rows under one separator."""

    separator: str
    rows: list[list[str]]
    starts: list[int]  # how many lines lie above each row, and above the one that comes next


def open_text(file: File, request: Request, options: ReadOptions) -> RawTable:
    """Find the separator and the header, which has the requested names."""
    allowed = line_range(options.lines)
    head, header = _layout(_top_lines(file, allowed, options), request.names, options, file.place)
    lines = [allowed.start + above for above in head.starts]
    if request.keep_blank:
        header = for_predictions(header, options, f"line {lines[header.last_row]} of {file.place}")
    rows = [row for row in head.rows[header.last_row + 1 :] if row and row[0][:1] != "#"]
    mark = evident_mark(rows)
    commas = (options.decimal or mark) == "," and head.separator not in ",."
    dialect = Dialect(head.separator, mark, parsed_mark="," if commas else ".")
    reader = _Reader(
        file,
        Syntax(head.separator, len(header.labels), header.comments),
        dialect.parsed_mark,
        head.rows[: header.last_row + 1],
        lines,
        range(lines[header.last_row + 1], allowed.stop),
        options.encoding,
    )
    body = Body(header, options, lambda line: f"line {line} of {file.place}", request.keep_blank)
    read = partial(reader.batches, reader.below.start, body)
    single = decoding.is_one_block(file)
    likely = likely_types(rows, dialect.parsed_mark)
    return RawTable(file, file.place, header, dialect, read, single, lambda: reader.notes, likely)


@dataclass
class _Reader:
    """Makes the passes over the lines below a header."""

    file: File
    syntax: Syntax
    mark: str  # the decimal mark
    top: Grid  # the rows down to the header's last
    top_lines: Sequence[int]  # on which they start
    below: range
    encoding: str | None
    notes: tuple[str, ...] = ()

    def chunks_from(self, line: int) -> Generator[Chunk]:
        with closing(decoding.text_blocks(self.file, self.encoding)) as blocks:
            yield from chunks(blocks, self.syntax, range(line, self.below.stop), self.file.place)

    def batches(self, line: int, so_far: Body, types: Types) -> Generator[RawBatch]:
        """From this line on. In a long file, cutting, parsing and the caller's work overlap."""
        body, raw = copy.copy(so_far), None
        parser = Parser(body, self.syntax.mark, self.mark, self.chunks_from)
        cells, records = partial(parser.cells, types=types), self.chunks_from(line)
        if self.file.packing or self.file.size > decoding.BLOCK:
            batches = ahead(self._in_body(parser, mapped_ahead(cells, records), types))
        else:
            batches = self._in_body(parser, ((chunk, cells(chunk)) for chunk in records), types)
        with closing(records), closing(batches):
            for raw in batches:
                yield raw
        self.file.check_unchanged()
        if not self.notes:
            self.notes = notes(body, self.top, self.top_lines, "line", self.file.name)
            if body.every_row:
                warn_of_omissions(body, self.notes)
        if raw is None and line == self.below.start:
            yield RawBatch({at: pl.Series(dtype=dtype) for at, dtype in types.items()}, 0, str)

    def _in_body(
        self, parser: Parser, parsed: Generator[tuple[Chunk, pl.DataFrame]], types: Types
    ) -> Generator[RawBatch]:
        with closing(parsed):
            while not parser.body.ended and (step := next(parsed, None)):
                chunk, cells = step
                self.file.check_unchanged()
                raw = parser.batch(chunk, cells, types)
                line, so_far = chunk.line + chunk.newlines, copy.copy(parser.body)
                yield raw._replace(rest=partial(self.batches, line, so_far))


def _top_lines(file: File, allowed: range, options: ReadOptions) -> list[str]:
    """Enough of the first lines to find the header in, though some rows take several."""
    lines: list[str] = []
    size = 0
    with closing(decoding.text_blocks(file, options.encoding, _TOP_BLOCK)) as blocks:
        for block in select_lines(blocks, allowed, file.name):
            lines += map(bytes.decode, itertools.islice(io.BytesIO(block), 2 * HEAD_ROWS))
            size += len(block)
            if len(lines) >= 2 * HEAD_ROWS or size >= decoding.FIRST_BLOCK:
                break
    return lines[: 2 * HEAD_ROWS]


def _layout(
    lines: Sequence[str], names: Sequence[str], options: ReadOptions, place: str
) -> tuple[Head, Header]:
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
        head = _head(lines, separator)
        heads.append(head)
        if header := find_header(head.rows, names, options, _may_have_row_names(head, lines)):
            found.append((head, header))
            if _rank(head, header) <= (False, 0, 0, 0):  # it fits, without doubt, at the very top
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
    text = "".join(lines)
    if '"' not in text:  # each line is a row
        if text.isascii() and not any(
            space in text for space in _SPACES
        ):  # and has nothing to trim
            rows = [line[:-1].split(separator) for line in lines[:HEAD_ROWS]]
        else:
            rows = list(split_rows(lines[:HEAD_ROWS], separator))
        return Head(separator, rows, list(range(len(rows) + 1)))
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
