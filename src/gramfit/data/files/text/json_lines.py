"""JSON Lines. JSON has no dates, and a key's values may be of any type, so they are cells too."""

import contextlib
import io
import itertools
import json
import re
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from gramfit.core.errors import GramfitError, first_line
from gramfit.core.tables import fold
from gramfit.data.columns import Request, choose
from gramfit.data.files.cells.column_types import Dialect
from gramfit.data.files.file import File
from gramfit.data.files.layout.header import plain_header
from gramfit.data.files.raw import RawBatch, RawTable, Types
from gramfit.data.files.text.decoding import is_one_block, text_blocks
from gramfit.data.files.text.positions import count
from gramfit.data.files.text.records import select_lines
from gramfit.data.options import ReadOptions, line_range
from gramfit.data.table import ahead

_FEW_LINES = 20
_MOST_KEYS = 1000  # for one pattern
_PLAIN_KEY = re.compile(r"[\w ]{1,100}")  # which is written alike in JSON and in a pattern
_NAN = re.compile(rb'("(?:[^"\\\n]|\\.)*+")|NaN')  # Python writes it, though JSON has none


def open_json_lines(file: File, request: Request, options: ReadOptions) -> RawTable:
    """A table with a column for each key. A line that lacks a key has a missing value there."""
    allowed = line_range(options.lines)
    reader = _Reader(file, options.encoding, allowed.stop)
    wanted = set(map(fold, [*request.names, *request.optional]))
    keys: dict[str, pl.DataType] = {}  # with their types where they first stand
    with _parsing(reader, allowed.start), contextlib.closing(reader.blocks(allowed.start)) as text:
        for sample in _samples(text):
            keys |= _new_keys(sample, keys)
            if not request.takes_all and wanted <= set(map(fold, keys)):
                break
    labels = list(keys)
    choose(labels, request, file.place)
    likely = {at: dtype for at, dtype in enumerate(keys.values()) if dtype == pl.Float64}

    header, read = plain_header(labels), partial(reader.batches, labels, allowed.start)
    dialect, single = Dialect(None, "."), is_one_block(file)
    return RawTable(file, file.place, header, dialect, read, single, tuple, likely)


class _Reader(NamedTuple):
    """Reads from a given line on."""

    file: File
    encoding: str | None
    stop: int

    def blocks(self, line: int) -> Generator[bytes]:
        text = text_blocks(self.file, self.encoding)
        for block in select_lines(text, range(line, self.stop), self.file.name):
            has_nan = b"N" in block and b"NaN" in block  # one letter is far quicker to rule out
            yield _NAN.sub(lambda found: found[1] or b"null", block) if has_nan else block

    def batches(self, labels: Sequence[str], line: int, types: Types) -> Generator[RawBatch]:
        return ahead(self._parsed(labels, line, types))

    def _parsed(self, labels: Sequence[str], line: int, types: Types) -> Generator[RawBatch]:
        schema = {labels[at]: dtype for at, dtype in types.items()} or {labels[0]: pl.String()}
        with contextlib.closing(ahead(self.blocks(line))) as text:
            for block in text:
                self.file.check_unchanged()
                first, line = line, line + count(block, "\n")
                if block.isspace():
                    continue
                with _parsing(self, first):
                    frame = _read(block, schema).rechunk()
                columns = {at: frame[labels[at]] for at in types}
                locate = partial(_locate, self.file, block, first)
                rest = partial(self.batches, labels, line)
                yield RawBatch(columns, frame.height, locate, rest=rest, text_size=len(block))


def _samples(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The first few lines, which as a rule have all the keys; then all the text."""
    for number, block in enumerate(itertools.filterfalse(bytes.isspace, blocks)):
        if number == 0:
            yield b"\n".join(block.lstrip().split(b"\n", _FEW_LINES)[:_FEW_LINES])
        yield block


def _new_keys(block: bytes, known: Collection[str]) -> dict[str, pl.DataType]:
    """Finding the types is several times as slow as reading, so lines of known keys are spared."""
    if plain := "|".join(filter(_PLAIN_KEY.fullmatch, itertools.islice(known, _MOST_KEYS))):
        member = rf' *"(?:{plain})" *: *(?:"(?:[^"\\]|\\.)*" *|[^"]*),?'
        lines = pl.Series([block.decode()]).str.split("\n").explode().to_frame("line").lazy()
        others = lines.filter(~pl.col("line").str.contains(rf"^(?:\{{(?:{member})*\}})?$"))
        block = "\n".join(others.collect().to_series()).encode()
    if not block.strip():
        return {}
    found = pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
    return {key: dtype for key, dtype in found.items() if key not in known}


def _read(block: bytes, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    try:
        return pl.read_ndjson(block, schema=schema)
    except pl.exceptions.ComputeError:
        # A value isn't of its type. The caller cleans it, or names it in an error.
        return pl.read_ndjson(block, schema=dict.fromkeys(schema, pl.String()))


def _locate(file: File, block: bytes, first: int, row: int) -> str:
    filled = (number for number, line in enumerate(block.split(b"\n"), first) if line.strip())
    return f"line {next(itertools.islice(filled, row, None), first)} of {file.place}"


@contextlib.contextmanager
def _parsing(reader: _Reader, first: int) -> Iterator[None]:
    """Polars doesn't say which line it can't read, so that is looked for, from `first` on."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = first_line(error)[:200]
        with contextlib.closing(reader.blocks(first)) as text:
            lines = (line.strip() for block in text for line in io.BytesIO(block))
            for number, line in enumerate(lines, first):
                if line and not _is_object(line):
                    reason = f"line {number} is {line.decode()[:60]!r}"
                    break
        raise GramfitError(
            f"Can't read {reader.file.name} as JSON Lines ({reason}). Each line must hold one "
            "whole object. Leave out others at the top or the end with lines= (--lines)."
        ) from None


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line, parse_constant=int), dict)  # int refuses Infinity
    except (ValueError, RecursionError):
        return False
