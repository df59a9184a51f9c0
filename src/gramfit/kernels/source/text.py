"""Searching the bytes of a text file for what Polars doesn't report. Every text ends a line."""

from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gramfit.kernels.source.compiling import inline, nonallocating_kernel
from gramfit.kernels.source.signatures import Array, Bools2D, Ints2D, Out

Text = Annotated[np.ndarray, Array("uint8", 1)]

_STEP = 32  # so many bytes are compared at once
_TAB, _NEWLINE, _SPACE, _QUOTE, _ZERO, _NINE = b'\t\n "09'


@nonallocating_kernel
def count_bytes(text: Text, first: int, second: int) -> tuple[int, int]:
    """How often each of two bytes occurs."""
    firsts, seconds = 0, 0
    for at in range(0, len(text), _STEP):
        firsts += _ones(_matches(text, at, first))
        seconds += _ones(_matches(text, at, second))
    return firsts, seconds


@nonallocating_kernel
def index_records(text: Text, separator: int, numbers: Out[Ints2D], flags: Out[Bools2D]) -> int:
    """Fill a column of both arrays for each record, and return how many there are.

    `numbers` are where it starts, where its last line feed is, its fields, and the lines above it.
    `flags` are whether it is blank, and whether only separators follow its first field.
    """
    records, start, fields, lines, lines_above, in_quotes = 0, 0, 1, 0, 0, False
    for at in range(0, len(text), _STEP):
        separators = _matches(text, at, separator)
        stops = _matches(text, at, _NEWLINE) | _matches(text, at, _QUOTE)
        while stops:
            earlier = (stops - 1) & ~stops  # the bits below the lowest one
            place = at + _ones(earlier)
            if not in_quotes:
                fields += _ones(separators & earlier)
            separators &= ~earlier
            stops &= stops - 1
            if text[place] == _QUOTE:
                in_quotes = not in_quotes
                continue
            lines += 1
            if not in_quotes:
                numbers[0, records], numbers[1, records] = start, place
                numbers[2, records], numbers[3, records] = fields, lines_above
                flags[0, records] = _is_blank(text[start:place], separator)
                flags[1, records] = _is_all(text[place - fields + 1 : place], separator)
                records, start, fields, lines_above = records + 1, place + 1, 1, lines
        if not in_quotes:
            fields += _ones(separators)
    return records


@nonallocating_kernel
def has_leading_zeros(text: Text, separator: int) -> bool:
    """Whether any field starts as 007 does, perhaps after a quote or spaces."""
    for at in range(0, len(text), _STEP):
        zeros = _matches(text, at, _ZERO)
        while zeros:
            place = at + _ones((zeros - 1) & ~zeros)
            zeros &= zeros - 1
            previous = place - 2 if place and text[place - 1] == _SPACE else place - 1
            starts = previous < 0 or text[previous] <= _QUOTE or text[previous] == separator
            if starts and _ZERO <= text[place + 1] <= _NINE:
                return True
    return False


@nonallocating_kernel
def close_gaps(text: Text, gap: int, closed: Out[Text]) -> int:
    """Copy aligned text with one `gap` between fields. Returns the length, at most double."""
    at, size, is_first = 0, 0, True
    while at < len(text):
        if text[at] == _NEWLINE:
            closed[size] = _NEWLINE
            at, size, is_first = at + 1, size + 1, True
        elif text[at] == _SPACE or text[at] == _TAB:
            at += 1
        else:
            if not is_first:
                closed[size] = gap
                size += 1
            end = _end_of_field(text, at)
            field, target = text[at:end], closed[size:]
            for k in range(len(field)):
                target[k] = field[k]
            at, size, is_first = end, size + len(field), False
    return size


@inline
def _end_of_field(text: np.ndarray, start: int) -> int:
    """Spaces end a field of aligned text, unless it is in quotes that close on its line."""
    end = start
    while text[end] == _QUOTE:
        closing = _next_of(text, end + 1, _QUOTE, _QUOTE)
        if text[closing] != _QUOTE:
            break
        end = closing + 1
    return end if end > start else _next_of(text, start, _SPACE, _TAB)


@inline
def _next_of(text: np.ndarray, at: int, one: int, other: int) -> int:
    """Where the next of two bytes is, or else the line's end."""
    while True:
        found = _matches(text, at, one) | _matches(text, at, other) | _matches(text, at, _NEWLINE)
        if found:
            return at + _ones((found - 1) & ~found)
        at += _STEP


@inline
def _is_blank(record: np.ndarray, separator: int) -> bool:
    for byte in record:
        if byte != separator and byte not in (_QUOTE, _SPACE, _TAB, _NEWLINE):
            return False
    return True


@inline
def _is_all(text: np.ndarray, wanted: int) -> bool:
    for byte in text:  # noqa: SIM110 (Numba has no `all`)
        if byte != wanted:
            return False
    return True


@inline
def _matches(text: np.ndarray, at: int, byte: int) -> int:
    """A number whose bit k says whether text[at + k] is this byte, for the next `_STEP` bytes."""
    if at + _STEP <= len(text):
        return _compare(text, at, byte)
    bits = 0
    for k in range(len(text) - at):
        bits |= (text[at + k] == byte) << k
    return bits


@intrinsic
def _compare(_: Any, text: Any, at: Any, byte: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), _STEP)
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())
        wanted = ir.Constant(vector, None)
        for k in range(_STEP):
            wanted = builder.insert_element(wanted, args[2], ir.IntType(32)(k))
        equal = builder.icmp_unsigned("==", builder.load(address, align=1, typ=vector), wanted)
        return builder.zext(builder.bitcast(equal, ir.IntType(_STEP)), ir.IntType(64))

    return types.int64(text, types.int64, types.uint8), emit


@intrinsic
def _ones(_: Any, bits: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])
