"""The distinct rows of some key columns, and each row's place among them."""

from functools import partial

import numpy as np
import polars as pl

from gramfit.core.threads import in_order, row_ranges
from gramfit.core.times import has_offsets, instants

_SPAN = 1 << 21  # whole numbers within this of one another index a table, which beats hashing
_SHORT = 1000  # rows, which a dict numbers before Polars has begun
_SAMPLE = 1 << 14  # rows
_LOOKUP_WORK = 100  # a row's, in products


def factorize(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """A column's distinct values, and each row's place among them, in any type of integer.

    Categories become text, so that the values of different batches can be compared.
    """
    is_text = isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)
    if is_text and not column.has_nulls() and (found := _factorize_text(column.alias(""))):
        return found[0].alias(column.name), found[1]
    frame = comparable((column.cast(pl.String) if is_text else column).to_frame())
    if (narrow := _narrow(frame)) is None:
        keys = distinct(frame)
        return keys.to_series(), places(frame, keys)
    keys, seen = _seen(frame, *narrow)
    offsets = narrow[0]
    return keys.to_series(), offsets if seen.all() else (seen.cumsum(dtype=np.int32) - 1)[offsets]


def _factorize_text(text: pl.Series) -> tuple[pl.Series, np.ndarray] | None:
    """None if the values are many. Looking a row up is quicker than learning from it, so they
    are taken from a sample, and only the rows that have none of those are looked at again.
    """
    if len(text) <= _SHORT:
        numbers: dict[str, int] = {}
        own = [numbers.setdefault(value, len(numbers)) for value in text.to_list()]
        return pl.Series(list(numbers), dtype=pl.String), np.array(own, np.intp)
    if isinstance(text.dtype, pl.Enum):
        used, codes = factorize(text.to_physical())
        return text.dtype.categories.gather(used), codes
    values = text.gather_every(len(text) // _SAMPLE + 1).unique(maintain_order=True).cast(pl.String)
    if len(values) > _SAMPLE // 3:
        return None
    ranges = row_ranges(len(text), _LOOKUP_WORK)
    found = pl.concat(in_order(partial(_look_up, text, pl.Enum(values)), ranges))
    if not found.has_nulls():
        return values, found.to_numpy()
    is_new, codes = found.is_null(), found.fill_null(0).to_numpy().astype(np.intp)
    rest = text.filter(is_new).cast(pl.String).to_frame()
    codes[is_new.to_numpy()] = len(values) + places(rest, more := distinct(rest))
    return pl.concat([values, more.to_series()]), codes


def _look_up(text: pl.Series, known: pl.Enum, span: tuple[int, int]) -> pl.Series:
    return text.slice(span[0], span[1] - span[0]).cast(known, strict=False).to_physical()


def distinct(frame: pl.DataFrame) -> pl.DataFrame:
    """Each row once, in an order that is the same from run to run."""
    frame = comparable(frame)
    narrow = _narrow(frame)
    return frame.unique(maintain_order=True) if narrow is None else _seen(frame, *narrow)[0]


def _seen(
    frame: pl.DataFrame, offsets: np.ndarray, least: int, span: int
) -> tuple[pl.DataFrame, np.ndarray]:
    """The distinct values of a `_narrow` frame, and which places in the span they take."""
    seen, column = np.zeros(span, bool), frame.to_series()
    seen[offsets[:_SAMPLE]] = True
    if not seen.all():  # as a rule a few levels all come early
        seen[offsets[_SAMPLE:]] = True
    return pl.Series(column.name, np.flatnonzero(seen) + least).cast(column.dtype).to_frame(), seen


def places(frame: pl.DataFrame, keys: pl.DataFrame) -> np.ndarray:
    """Each row's place in `keys`, whose rows are distinct, or -1. Columns pair up by position."""
    frame = comparable(frame)
    known = _whole_numbers(keys) if frame.dtypes == keys.dtypes else None
    if known is not None and (narrow := _narrow(frame)):
        offsets, least, span = narrow
        table = np.full(span, -1)
        inside = np.flatnonzero((known >= least) & (known < least + span))
        table[known[inside].astype(np.intp) - least] = inside
        return table.take(offsets)
    left, right = _by_position(frame), _by_position(keys).with_row_index()
    found = left.join(right, left.columns, how="left", maintain_order="left")["index"]
    return found.cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def sorted_keys(found: pl.DataFrame) -> pl.DataFrame:
    """The rows in which no key is missing or NaN, in ascending order."""
    keys = _by_position(found)
    if any(dtype.is_float() for dtype in keys.dtypes):
        keys = keys.fill_nan(None)
    if keys.width == 1:  # a series is sorted without a query, which is quicker
        keys = keys.to_series().drop_nulls().sort().to_frame()
    else:
        keys = keys.drop_nulls().sort(keys.columns)
    keys.columns = found.columns
    return keys


def comparable(frame: pl.DataFrame) -> pl.DataFrame:
    """Keys whose values are equal when they mean the same: a time is its instant."""
    if not any(map(has_offsets, frame.dtypes)):
        return frame
    return pl.DataFrame([instants(column) for column in frame])


def _by_position(frame: pl.DataFrame) -> pl.DataFrame:
    """The columns as "0", "1" and so on: a name might be "index", or be read as a pattern."""
    renamed = frame.clone()
    renamed.columns = [str(i) for i in range(frame.width)]
    return renamed


def _narrow(frame: pl.DataFrame) -> tuple[np.ndarray, int, int] | None:
    """One column of whole numbers that are close together: offsets, their origin and span."""
    if (values := _whole_numbers(frame)) is None:
        return None
    least, most = int(values.min()), int(values.max())
    least = 0 if least >= 0 and most < len(values) else least
    if most - least >= min(_SPAN, 1024 + 8 * len(values)) or max(most, -least) > 2**62:
        return None
    # Offsets keep a narrow type, but NumPy would add UInt64 to a signed integer as floats.
    is_offset = not least and values.dtype != np.uint64
    return (
        values if is_offset else values.astype(np.intp, copy=False) - least,
        least,
        most - least + 1,
    )


def _whole_numbers(frame: pl.DataFrame) -> np.ndarray | None:
    if frame.width != 1 or not frame.height:
        return None
    column = frame.to_series().to_physical() if frame.dtypes == [pl.Date] else frame.to_series()
    fits = column.dtype.is_integer() and column.dtype not in (pl.Int128, pl.UInt128)
    return column.to_numpy() if fits and not column.has_nulls() else None
