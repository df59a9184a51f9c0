"""The saved form of absorbed effects: each level's keys and its estimate."""

import math
from typing import TYPE_CHECKING

from gramfit.core.documents import Json, array, entries, items, require
from gramfit.design.base import Design
from gramfit.inference.absorbed import Absorbed, Effects

if TYPE_CHECKING:
    import polars as pl

# Numbers are text, since JSON has no infinity.
_JSON_TYPES = {"whole": int, "number": str, "logical": bool, "text": str}


def encode_absorbed(absorbed: Absorbed) -> Json:
    factors = [
        {"keys": [*map(_encode_key, each.keys)], "estimates": each.estimates, "null": each.null}
        for each in absorbed.factors
    ]
    return absorbed._asdict() | {"factors": factors}


def decode_absorbed(data: Json, design: Design, rows: int) -> Absorbed:
    saved = items(data["factors"], dict)
    require(len(saved) == len(design.absorbed), "count of absorbed factors")
    absorbed = Absorbed(
        tuple(map(_effects, saved, design.absorbed)),
        **entries(data, parameters=int, nested=int, singletons=int, total_norm=float),
    )
    require(0 <= absorbed.nested < absorbed.parameters <= rows, "count of absorbed effects")
    require(absorbed.singletons >= 0 and 0 <= absorbed.total_norm < math.inf, "absorbed effects")
    return absorbed


def _effects(data: Json, columns: tuple[str, ...]) -> Effects:
    size, keys = len(data["estimates"]), tuple(map(_decode_key, data["keys"]))
    require(size and [*map(len, keys)] == [size] * len(columns), "count of absorbed levels")
    null = None if data["null"] is None else array(data["null"], size)
    return Effects(columns, keys, array(data["estimates"], size), null)


def _encode_key(key: "pl.Series") -> Json:
    from gramfit.core.labels import TYPES

    kind = next(name for name, dtype in TYPES.items() if key.dtype == dtype)
    return {"type": kind, "values": (key.cast(str) if kind == "number" else key).to_list()}


def _decode_key(data: Json) -> "pl.Series":
    import polars as pl

    from gramfit.core.labels import TYPES

    kind = data["type"]
    require(kind in TYPES, "type of absorbed level")
    values = items(data["values"], _JSON_TYPES[kind])
    key = pl.Series(values, strict=False).cast(TYPES[kind], strict=False)
    require(not key.has_nulls(), "absorbed level")
    return key
