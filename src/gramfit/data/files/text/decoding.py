"""From a file's bytes to blocks of UTF-8 in which every line ends with a line feed."""

import codecs
from collections.abc import Generator, Iterator
from encodings import utf_8
from typing import IO

import numpy as np

from gramfit.data.files.file import File, NotATable, progress
from gramfit.data.files.text.positions import NEWLINE, places
from gramfit.data.options import hint

FIRST_BLOCK = 1 << 20  # holds the cells that types are first judged by
BLOCK = 12 << 20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def text_blocks(file: File, encoding: str | None, size: int | None = None) -> Generator[bytes]:
    """The text, in blocks that as a rule end where a line does. `size` is for a look at its top."""
    encoding = file.encoding or encoding
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    held = b""  # a carriage return whose line feed may be in the next block
    try:
        for block in _raw_blocks(file, size or FIRST_BLOCK, size or BLOCK):
            if decoder is None and not block.isascii():
                found = _detect(block, file)
                file.assumed_1252 = found == "cp1252"
                decoder = codecs.getincrementaldecoder(found)()
            if decoder is not None:
                text = decoder.decode(block)  # of UTF-8, this only checks the bytes
                block = block if isinstance(decoder, utf_8.IncrementalDecoder) else text.encode()
                block = block.removeprefix(codecs.BOM_UTF8)
            if b"\0" in block:
                raise _not_text(file)
            block, held = held + block, b""
            if b"\r" in block:
                block, held = (block[:-1], b"\r") if block.endswith(b"\r") else (block, b"")
                block = _with_line_feeds(block)
            yield block
        if decoder is not None:
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise _not_text(file, f" ({error})") from None


def is_one_block(file: File) -> bool:
    if not file.packing:
        return file.size <= _with_remainder(FIRST_BLOCK)
    if file.size > FIRST_BLOCK:
        return False
    with file.open() as (stream, _):  # a small gzip file may hold much text
        return len(stream.read(FIRST_BLOCK + 1)) <= FIRST_BLOCK


def _with_line_feeds(block: bytes) -> bytes:
    following = np.frombuffer(block, np.uint8)[1:]
    if block.endswith(b"\n") and (following[places(block, ord("\r"))] == NEWLINE).all():
        return block.replace(b"\r", b"")  # one byte is found far sooner than two
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _raw_blocks(file: File, first_size: int, size: int) -> Iterator[bytes]:
    with file.open() as (stream, position):
        if block := _next_block(stream, first_size, file):
            yield block
        if len(block) >= first_size:
            with progress(file.name, file.size, "B") as show:
                while block := _next_block(stream, size, file):
                    show(position())
                    yield block


def _with_remainder(size: int) -> int:
    """A block takes in the end of the file, if that would be much shorter than a block."""
    return size + size // 2


def _next_block(stream: IO[bytes], size: int, file: File) -> bytes:
    """So many bytes, and the rest of their last line."""
    if file.packing:
        return stream.read(size) + stream.readline(FIRST_BLOCK)
    start = stream.tell()
    if 0 < file.size - start <= _with_remainder(size):
        return stream.read(file.size - start)
    stream.seek(start + size)  # finding the line's end first saves a copy of the block
    rest = stream.readline(FIRST_BLOCK)
    stream.seek(start)
    return stream.read(size + len(rest))


def _detect(block: bytes, file: File) -> str:
    from charset_normalizer import from_bytes

    if b"\0" in block:  # the block may end inside a two-byte line feed
        block = block[: len(block) // 2 * 2]
    # Tables are unlike prose, so the library's ranking misleads: it can prefer â‚¬ to €.
    # It only says which encodings are possible, and the strictest of those wins.
    matches = from_bytes(block, cp_isolation=ENCODINGS, threshold=100)
    possible = [name for match in matches for name in match.could_be_from_charset]
    if not possible:
        raise _not_text(file)
    return min(possible, key=ENCODINGS.index)


def _not_text(file: File, detail: str = "") -> NotATable:
    return NotATable(
        f"Can't read {file.name} as text{detail}. It is damaged, or not a table in a known "
        f"format, or its encoding needs naming, as in {hint('encoding', 'utf-16-le')}."
    )
