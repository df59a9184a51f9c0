"""Cutting text into chunks of whole records for Polars, and counting what it doesn't report."""

import re
from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.errors import GramfitError
from gramfit.sources.evidence import QUOTED_NA

LONGEST_RECORD = 32 << 20
GAP = "\x1f"  # stands for a run of spaces between the fields of aligned text
_QUOTE, _NEWLINE = ord('"'), ord("\n")


class Chunk(NamedTuple):
    """Whole records, quoted as RFC 4180 has it."""

    data: bytes
    line: int  # the number of its first line in the file
    separators: int  # how many it has, in quotes or not


class Shape(NamedTuple):
    """One value for each record of a chunk."""

    fields: np.ndarray
    lines: np.ndarray
    blank: np.ndarray


def chunks(blocks: Iterable[bytes], separator: str, skip: int, place: str) -> Generator[Chunk]:
    """The records that follow the first `skip` lines. Blank lines at the end are left out."""
    line, rest, aligned = skip + 1, b"", separator == " "
    mark = GAP if aligned else separator
    for block in _whole_lines(blocks, place):
        if skip:
            *skipped, block = block.split(b"\n", skip)
            skip -= len(skipped)
        data = rest + (_close_gaps(block) if aligned else block)
        end = len(data)
        if b'"' in data:
            data = _regular_quotes(data, mark, line, place)
            end = _end_of_records(data)
        if data.endswith(b"\n\n", 0, end):
            end = len(data[:end].rstrip(b"\n")) + 1
        data, rest = data[:end], data[end:]
        if len(rest) > LONGEST_RECORD:
            break
        if data:
            newlines, separators = _count(data, "\n" + mark)
            yield Chunk(data, line, separators)
            line += newlines
    if rest.strip():
        raise _unclosed(line + rest.count(b"\n", 0, rest.find(b'"')), place)


def shape(chunk: Chunk, separator: str) -> Shape:
    """Polars pads short rows and, when it reads only some columns, cuts long ones, in silence."""
    text = np.frombuffer(chunk.data, np.uint8)
    at = np.flatnonzero((text == ord(separator)) | (text == _NEWLINE) | (text == _QUOTE))
    marks = text[at]
    newlines = at[marks == _NEWLINE]
    if (quotes := marks == _QUOTE).any():
        outside = ~(np.logical_xor.accumulate(quotes) | quotes)
        at, marks = at[outside], marks[outside]
    ends = np.flatnonzero(marks == _NEWLINE)
    starts = np.append(0, at[ends[:-1]] + 1)
    content = bytes(byte not in b' \t\n"' + separator.encode() for byte in range(256))
    filled = np.frombuffer(content, bool)[text[starts]]
    if not filled.all():
        filled = np.logical_or.reduceat(np.frombuffer(chunk.data.translate(content), bool), starts)
    return Shape(np.diff(ends, prepend=-1), chunk.line + newlines.searchsorted(starts), ~filled)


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


def _count(data: bytes, characters: str) -> list[int]:
    """Several times as fast as `bytes.count`, in steps that stay in the cache."""
    text, step = np.frombuffer(data, np.uint8), 1 << 18
    parts = [text[start : start + step] for start in range(0, len(text), step)]
    counts = [[np.count_nonzero(part == ord(c)) for c in characters] for part in parts]
    return [int(sum(column)) for column in zip(*counts, strict=True)]


def _close_gaps(block: bytes) -> bytes:
    lines = pl.Series([block.decode()]).str.split("\n").explode()
    fields = lines.str.extract_all(r'(?:"[^"]*")+|[^ \t]+')
    return fields.list.join(GAP).str.join("\n").item().encode()


def _regular_quotes(data: bytes, separator: str, line: int, place: str) -> bytes:
    """Make quotes safe for Polars, which fails on 5" or on a space before a quoted field."""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == _QUOTE)
    # The data ends with a line feed, which index -1 also finds before a quote at the start.
    around = np.append(text[quotes[::2] - 1], text[quotes[1::2] + 1])
    mark = re.escape(separator).encode()
    if not ((around == ord(separator)) | (around == _NEWLINE) | (around == _QUOTE)).all():

        def mend(field: re.Match[bytes]) -> bytes:
            if field[1] or field[2]:
                return field[1] or field[2]
            if field[0].lstrip().startswith(b'"') and field[0].count(b'"') == 1:
                raise _unclosed(line + data.count(b"\n", 0, field.start()), place)
            return b'"' + field[0].replace(b'"', b'""') + b'"'

        quoted, unfinished = rb' *("(?:[^"]|"")*+") *(?=[%b\n])' % mark, rb' *("(?:[^"]|"")*+\Z)'
        stray = rb'[^%b\n"]*+"[^%b\n]*' % (mark, mark)
        data = re.sub(rb"(?<![^%b\n])(?:%b|%b|%b)" % (mark, quoted, unfinished, stray), mend, data)
    if b'"NA"' in data:  # Polars reads NA alike with and without quotes
        data = re.sub(rb'"NA"(?<!""NA")(?=[%b\n])' % mark, f'"{QUOTED_NA}"'.encode(), data)
    return data


def _end_of_records(data: bytes) -> int:
    """Where the last line that doesn't end inside quotes ends."""
    end, (quotes,) = len(data), _count(data, '"')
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
