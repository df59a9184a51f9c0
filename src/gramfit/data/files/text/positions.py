"""Searching a chunk's bytes for what Polars doesn't report. Every chunk ends with a line feed."""

from typing import NamedTuple

import numpy as np

from gramfit import kernels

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
    """Many times as fast as `bytes.count`."""
    return count_both(data, character, character)[0]


def count_both(data: bytes, first: str, second: str) -> tuple[int, int]:
    return kernels.count_bytes(_array(data), ord(first), ord(second))


def places(data: bytes, byte: int) -> np.ndarray:
    text, starts = _array(data), range(0, len(data), _STEP)
    return np.concatenate([at + np.flatnonzero(text[at : at + _STEP] == byte) for at in starts])


def has_leading_zeros(data: bytes, separator: str) -> bool:
    """Whether any field starts as 007 does, perhaps after a quote or spaces."""
    return kernels.has_leading_zeros(_array(data), ord(separator))


def close_gaps(data: bytes, gap: str) -> bytes:
    """Aligned text, with one `gap` in place of the spaces between two fields."""
    closed = np.empty(2 * len(data), np.uint8)
    return closed[: kernels.close_gaps(_array(data), ord(gap), closed)].tobytes()


def index_records(data: bytes, first_line: int, separator: str) -> RecordIndex:
    """Polars pads short rows and, when it reads only some columns, cuts long ones, in silence."""
    text, most = _array(data), count(data, "\n")
    numbers, flags = np.empty((4, most), np.int64), np.empty((2, most), bool)
    found = kernels.index_records(text, ord(separator), numbers, flags)
    starts, ends, fields, lines_above = numbers[:, :found]
    blank, lone = flags[:, :found]
    comment = ends == starts + 1  # only the # is left of a comment
    comment[comment] = text[starts[comment]] == ord("#")
    return RecordIndex(starts, ends, fields, first_line + lines_above, blank, comment, lone)


def _array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)
