"""Searching a chunk's bytes for what Polars doesn't report, a whole array at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

QUOTE, NEWLINE = ord('"'), ord("\n")
_STEP = 1 << 18  # bytes, few enough to stay in the cache


class RecordIndex(NamedTuple):
    """Where a chunk's records lie, and their form. Each array has one value for each record."""

    starts: np.ndarray  # in bytes
    ends: np.ndarray  # where its last line feed is
    fields: np.ndarray
    lines: np.ndarray
    blank: np.ndarray
    comment: np.ndarray
    lone: np.ndarray  # only separators follow the first field


def count(data: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    return sum(int(np.count_nonzero(part == ord(character))) for part in _parts(data))


def places(data: bytes, byte: int) -> np.ndarray:
    found = [np.flatnonzero(part == byte) + at * _STEP for at, part in enumerate(_parts(data))]
    return np.concatenate(found)


def has_leading_zeros(data: bytes, separator: str) -> bool:
    """Whether any field starts as 007 does, perhaps after a quote or spaces."""

    def is_edge(text: np.ndarray) -> np.ndarray:
        return np.asarray((text <= QUOTE) | (text == ord(separator)))

    for text in *_parts(b"\n\n" + data[:3]), *_parts(data, overlap=3):
        found = is_edge(text[1:-2]) & (text[2:-1] == ord("0")) & (text[3:] - ord("0") < 10)
        if found.any() and (found & (is_edge(text[:-3]) | (text[1:-2] != ord(" ")))).any():
            return True
    return False


def index_records(data: bytes, first_line: int, separator: str) -> RecordIndex:
    """Polars pads short rows and, when it reads only some columns, cuts long ones, in silence."""
    text = np.frombuffer(data, np.uint8)
    separators_before = _ranks(data, lambda part: part == ord(separator))
    ends = places(data, NEWLINE)
    last_lines, in_quotes = np.arange(len(ends)), np.zeros(1, np.int64)
    if b'"' in data:
        quotes = places(data, QUOTE)
        earlier = quotes.searchsorted(ends)
        last_lines = np.flatnonzero(earlier % 2 == 0)
        within = np.diff(separators_before(quotes), prepend=0)[1::2]
        ends, in_quotes = ends[last_lines], np.append(0, within.cumsum())[earlier[last_lines] // 2]
    starts, passed = np.append(0, ends[:-1] + 1), separators_before(ends)
    fields = np.diff(passed - in_quotes, prepend=0) + 1

    def is_content(part: np.ndarray) -> np.ndarray:
        filler = (part == ord(separator)) | (part == QUOTE) | (part == ord(" "))
        return np.asarray(~(filler | (part == ord("\t")) | (part == NEWLINE)))

    first, last = text[starts], text[ends - 1]
    lone, blank = (last == ord(separator)) | (fields == 1), ~(is_content(first) | is_content(last))
    at = np.flatnonzero(lone)
    lone[at] = passed[at] - separators_before(ends[at] - fields[at] + 1) == fields[at] - 1
    at = np.flatnonzero(blank & (ends - starts >= fields))  # with more than separators
    probes = starts[at, None] + (ends - starts)[at, None] * np.arange(1, 7) // 7
    blank[at] = ~is_content(text[probes]).any(axis=1)
    if len(at := at[blank[at]]):
        content_before = _ranks(data, is_content)
        blank[at] = content_before(starts[at]) == content_before(ends[at])
    lines = first_line + np.append(0, last_lines[:-1] + 1)
    comment = (first == ord("#")) & (ends == starts + 1)
    return RecordIndex(starts, ends, fields, lines, blank, comment, lone)


def _ranks(
    data: bytes, test: Callable[[np.ndarray], np.ndarray]
) -> Callable[[np.ndarray], np.ndarray]:
    """A function that tells how many bytes before each position pass the test.

    It is the rank of a bit vector: the bits set in earlier words, and then in part of one.
    """
    bits = [np.packbits(test(part), bitorder="little") for part in _parts(data)]
    words = np.concatenate([*bits, np.zeros(-sum(map(len, bits)) % 8, np.uint8)]).view("<u8")
    through = np.bitwise_count(words).cumsum(dtype=np.int64)
    return lambda at: through[at >> 6] - np.bitwise_count(words[at >> 6] >> (at & 63).view("u8"))


def _parts(data: bytes, overlap: int = 0) -> list[np.ndarray]:
    text = np.frombuffer(data, np.uint8)
    return [text[start : start + _STEP + overlap] for start in range(0, len(text), _STEP)]
