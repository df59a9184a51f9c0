"""The time zones in the Arrow schema that a Parquet file carries.

Polars panics at the mere sight of a zone that it doesn't know, and pyarrow is optional and slow to
load. So they are read here from the FlatBuffer, by Arrow's Message.fbs and Schema.fbs.
"""

import base64
from collections.abc import Iterator, Mapping
from struct import unpack_from

# The slots of the fields that lead to a zone.
_MESSAGE_HEADER, _SCHEMA_FIELDS, _TIMESTAMP_ZONE = 2, 1, 1
_FIELD_TYPE_TAG, _FIELD_TYPE, _FIELD_CHILDREN = 2, 3, 5
_TIMESTAMP = 10  # its tag among the types


def time_zones(metadata: Mapping[str, str]) -> set[str]:
    """The zones of all the columns, nested ones too. A damaged schema may raise `struct.error`."""
    message = base64.b64decode(metadata.get("ARROW:schema", ""))
    buffer = message.removeprefix(b"\xff" * 4)[4:]  # after a marker, and the length
    if not buffer:
        return set()
    schema = _child(buffer, _follow(buffer, 0), _MESSAGE_HEADER)
    return set(_zones(buffer, _child(buffer, schema, _SCHEMA_FIELDS)))


def _zones(buffer: bytes, fields: int) -> Iterator[str]:
    for at in _elements(buffer, fields, 4):
        field = _follow(buffer, at)
        tag = _slot(buffer, field, _FIELD_TYPE_TAG)
        if tag and unpack_from("B", buffer, tag)[0] == _TIMESTAMP:
            zone = _child(buffer, _child(buffer, field, _FIELD_TYPE), _TIMESTAMP_ZONE)
            if text := _elements(buffer, zone, 1):
                yield buffer[text.start : text.stop].decode(errors="replace")
        yield from _zones(buffer, _child(buffer, field, _FIELD_CHILDREN))


def _slot(buffer: bytes, table: int, slot: int) -> int:
    """Where a table's field is, or 0 if it was left out. The table's vtable lists the offsets."""
    vtable = table - unpack_from("<i", buffer, table)[0]
    (size,), entry = unpack_from("<H", buffer, vtable), 4 + 2 * slot
    offset = unpack_from("<H", buffer, vtable + entry)[0] if entry < size else 0
    return table + offset if offset else 0


def _child(buffer: bytes, table: int, slot: int) -> int:
    """Where the table, vector or text is that a field points to, or 0."""
    at = _slot(buffer, table, slot)
    return _follow(buffer, at) if at else 0


def _follow(buffer: bytes, at: int) -> int:
    return at + unpack_from("<I", buffer, at)[0]


def _elements(buffer: bytes, vector: int, size: int) -> range:
    """Where each element of a vector or a text is. Their count comes first."""
    count = unpack_from("<I", buffer, vector)[0] if vector else 0
    return range(vector + 4, vector + 4 + count * size, size)
