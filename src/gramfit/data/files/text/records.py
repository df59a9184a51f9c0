"""Cutting text into chunks of whole records for Polars."""

import re
import sys
from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.data.files.cells.missing import QUOTED_NA
from gramfit.data.files.layout.comments import Comments, comment_or_data
from gramfit.data.files.text.positions import NEWLINE, QUOTE, close_gaps, count, count_both, places

LONGEST_RECORD = 32 << 20
GAP = "\x1f"  # stands for a run of spaces between the fields of aligned text


class Syntax(NamedTuple):
    """How a file's records are written."""

    separator: str  # a space for aligned text
    width: int
    comments: Comments

    @property
    def mark(self) -> str:
        """What parts the fields in a chunk."""
        return GAP if self.separator == " " else self.separator


class Chunk(NamedTuple):
    """Whole records, quoted as RFC 4180 has it. Of a comment, only the # is left."""

    data: bytes
    line: int  # the number of its first line in the file
    newlines: int
    separators: int  # how many it has, in quotes or not


def select_lines(blocks: Iterable[bytes], lines: range, place: str) -> Generator[bytes]:
    """Blocks of whole lines, with only those whose numbers are in the range."""
    line = 1
    for block in _whole_lines(blocks, place) if lines else ():
        if line < lines.start or lines.stop < sys.maxsize:
            first, line = line, line + count(block, "\n")
            if line <= lines.start:
                continue
            if line > lines.stop:
                block = block.rsplit(b"\n", line - lines.stop + 1)[0] + b"\n"
            if first < lines.start:
                block = block.split(b"\n", lines.start - first)[-1]
        yield block
        if line >= lines.stop:
            return


def chunks(blocks: Iterable[bytes], syntax: Syntax, lines: range, place: str) -> Generator[Chunk]:
    """The records in these lines. Empty lines at the end are left out.

    A blank line is kept for the next chunk, since it may set off a footer or another table.
    """
    line, rest, mark = lines.start, b"", syntax.mark
    for block in select_lines(blocks, lines, place):
        data = rest + (close_gaps(block, GAP) if mark == GAP else block)
        if b"#" in data:
            data = _empty_comments(data, syntax, line, place)
        end = len(data)
        if b'"' in data:
            data, quotes = _regular_quotes(data, mark, line, place)
            _refuse_ditto_marks(data, quotes, syntax, line, place)
            end = _end_of_records(data, len(quotes))
        if end == len(data):
            end = _start_of_gap(data, mark)
        data, rest = data[:end], data[end:]
        if len(rest) > LONGEST_RECORD and b'"' in rest:
            break
        if data:
            chunk = Chunk(data, line, *count_both(data, "\n", mark))
            yield chunk
            line += chunk.newlines
    if b'"' in rest:
        raise _unclosed(line + rest.count(b"\n", 0, rest.find(b'"')), place)
    if rest.strip(b" \n"):
        yield Chunk(rest, line, *count_both(rest, "\n", mark))


def _start_of_gap(data: bytes, mark: str) -> int:
    """Where the empty lines at the end start; or else the last line, if it is blank."""
    if data == b"\n" or data.endswith(b"\n\n"):
        end = len(data.rstrip(b"\n"))
        return end + 1 if end else 0
    start = data.rfind(b"\n", 0, -1) + 1
    return len(data) if data[start:].strip(b" #\n" + mark.encode()) else start


def _empty_comments(data: bytes, syntax: Syntax, line: int, place: str) -> bytes:
    """Leave only the # of each comment, as its quotes and separators mean nothing."""
    comment, mark = syntax.comments.start.pattern.encode(), re.escape(syntax.mark).encode()
    if not data.startswith(b"#") and not re.search(rb"(?m)\n(?=#)" + comment, data):
        return data

    def without_marks(cell: re.Match[str]) -> str:
        return cell[0].replace(syntax.mark, " ")

    def emptied(found: re.Match[bytes]) -> bytes:
        if found[1]:
            return found[1]
        row = re.sub(r'"[^"]*"', without_marks, found[0].decode()).split(syntax.mark)
        if len(row) in syntax.comments.kept and found[0] != b"#":
            return found[0]
        if syntax.comments.may_be_data(row, syntax.width):
            number = line + data.count(b"\n", 0, found.start())
            raise comment_or_data(row[0], f"line {number} of {place}")
        return b"#"

    quoted = rb'(?<![^%b\n]) *"(?:[^"]|"")*+"?' % mark  # a line within a cell is no comment
    return re.sub(rb"(?m)(%b)|^%b.*" % (quoted, comment), emptied, data)


def _refuse_ditto_marks(
    data: bytes, quotes: np.ndarray, syntax: Syntax, line: int, place: str
) -> None:
    """Two lone quotes in one column would make a single cell of all the rows between them."""
    mark, text = syntax.mark.encode(), np.frombuffer(data, np.uint8)
    opens, closes = quotes[:-1:2], quotes[1::2]
    after = text[opens + 1]
    if not (lone := (after == mark[0]) | (after == NEWLINE)).any():
        return
    lone &= np.isin(text[closes - 1], list(mark + b" \n"))
    lone &= (text[opens - 1] != QUOTE) & (text[closes + 1] != QUOTE)  # "" stands for a quote
    for start, end in zip(opens[lone], closes[lone], strict=True):
        rows = data.count(b"\n", start, end)
        if rows and data.count(mark, start, end) >= max(syntax.width - 1, rows // 2):
            line += data.count(b"\n", 0, start)
            raise GramfitError(
                f'There is a lone " in line {line} of {place}, and another in line {line + rows}. '
                "As quotes, they would make one cell of the rows between them. If they are ditto "
                "marks, write the values out."
            )


def _whole_lines(blocks: Iterable[bytes], place: str) -> Generator[bytes]:
    rest = b""
    for block in blocks:
        block = rest + block
        end = block.rfind(b"\n") + 1
        block, rest = block[:end], block[end:]
        if len(rest) > LONGEST_RECORD:
            raise GramfitError(f"A line of {place} is over {LONGEST_RECORD >> 20} MB long.")
        if block:
            yield block
    if rest:
        yield rest + b"\n"


def _regular_quotes(data: bytes, separator: str, line: int, place: str) -> tuple[bytes, np.ndarray]:
    """Make quotes safe for Polars, which fails on 5" or on a space before a quoted field.

    Also returns where the quotes then are.
    """
    given = data
    text, quotes = np.frombuffer(data, np.uint8), places(data, QUOTE)
    # The data ends with a line feed, which index -1 also finds before a quote at the start.
    around = np.append(text[quotes[::2] - 1], text[quotes[1::2] + 1])
    mark = re.escape(separator).encode()
    if not ((around == ord(separator)) | (around == NEWLINE) | (around == QUOTE)).all():

        def mend(field: re.Match[bytes]) -> bytes:
            if field[1] or field[2]:
                return field[1] or field[2]
            if field[0].lstrip().startswith(b'"') and field[0].count(b'"') == 1:
                raise _unclosed(line + data.count(b"\n", 0, field.start()), place)
            return b'"' + field[0].replace(b'"', b'""') + b'"'

        quoted, unfinished = rb' *("(?:[^"]|"")*+") *(?=[%b\n])' % mark, rb' *("(?:[^"]|"")*+\Z)'
        stray = rb'[^%b\n"]*+"[^%b\n]*' % (mark, mark)
        data = re.sub(rb"(?<![^%b\n])(?:%b|%b|%b)" % (mark, quoted, unfinished, stray), mend, data)
    if b"N" in data and b'"NA"' in data:  # Polars reads NA alike with and without quotes
        data = re.sub(rb'"NA"(?<!""NA")(?=[%b\n])' % mark, f'"{QUOTED_NA}"'.encode(), data)
    return data, quotes if data is given else places(data, QUOTE)


def _end_of_records(data: bytes, quotes: int) -> int:
    """Where the last line that doesn't end inside quotes ends, given how many quotes there are."""
    end = len(data)
    while quotes % 2:
        start = data.rfind(b"\n", 0, data.rfind(b'"', 0, end)) + 1
        quotes -= data.count(b'"', start, end)
        end = start
    return end


def _unclosed(line: int, place: str) -> GramfitError:
    return GramfitError(
        f"A quote in line {line} of {place} is never closed. Is the file cut short? "
        "If not, close the quote or remove it."
    )
