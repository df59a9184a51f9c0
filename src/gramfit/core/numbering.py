"""The distinct rows of some key columns, and each row's place among them, as `np.intp`."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.tables import TEXT_TYPES, frame_of
from gramfit.core.threads import in_order, row_ranges
from gramfit.core.times import has_offsets, instants

_SPAN = 1 << 21  # whole numbers within this of one another index a table, which beats hashing
_SHORT = 1000  # rows, up to which a dict is quicker than a Polars query
_SAMPLE = 1 << 14  # rows
_LOOKUP_WORK = 100  # for one row, in the products that `row_ranges` counts


class _CloseIntegers(NamedTuple):
    """Whole numbers that lie close enough together to index a table."""

    offsets: np.ndarray  # each row's value less the `origin`
    origin: int
    span: int  # the length of the table

    def occurring(self) -> np.ndarray:
        """Which places in the table some row has."""
        occurs = np.zeros(self.span, bool)
        occurs[self.offsets[:_SAMPLE]] = True
        if not occurs.all():  # as a rule a few levels all come early
            occurs[self.offsets[_SAMPLE:]] = True
        return occurs

    def values(self, chosen: np.ndarray, like: pl.Series) -> pl.Series:
        """Those at the chosen places in the table, with the name and type of a column."""
        return pl.Series(like.name, np.flatnonzero(chosen) + self.origin).cast(like.dtype)


def factorize(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """A column's distinct values, and each row's place among them.

    Categories become text, so that the values of different batches can be compared.
    """
    if isinstance(column.dtype, TEXT_TYPES):
        if column.has_nulls():
            return _by_hashing(column.cast(pl.String))
        values, codes = _factorize_text(column.alias(""))
        return values.alias(column.name), codes
    close = _close_integers(column.to_frame())
    if close is None:
        return _by_hashing(column)
    occurs = close.occurring()
    codes = close.offsets if occurs.all() else (occurs.cumsum() - 1)[close.offsets]
    return close.values(occurs, column), codes


def _factorize_text(text: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """Looking up known values is quicker than collecting them, so they come from a sample.

    Only the rows that have none of the sample's values are read again.
    """
    if len(text) <= _SHORT:
        numbers: dict[str, int] = {}
        own = [numbers.setdefault(value, len(numbers)) for value in text.to_list()]
        return pl.Series(list(numbers), dtype=pl.String), np.array(own, np.intp)
    if isinstance(text.dtype, pl.Enum):
        used, codes = factorize(text.to_physical())
        return text.dtype.categories[used], codes
    sample = text.gather_every(len(text) // _SAMPLE + 1)
    if len(text) > _SAMPLE:  # even steps alone can miss levels that come in turn, as months do
        sample = pl.concat([text.head(_SHORT), sample], rechunk=False)
    values = sample.unique(maintain_order=True).cast(pl.String)
    if len(values) > _SAMPLE // 3:  # so many that the sample will have missed many more
        return _by_hashing(text.cast(pl.String))
    codes = np.empty(len(text), np.intp)
    look_up = partial(_look_up, text, pl.Enum(values), codes)
    is_new = pl.concat(in_order(look_up, row_ranges(len(text), _LOOKUP_WORK)))
    if not is_new.any():
        return values, codes
    more, their_codes = _by_hashing(text.filter(is_new).cast(pl.String))
    codes[is_new.to_numpy()] = len(values) + their_codes
    return pl.concat([values, more]), codes


def _look_up(
    text: pl.Series, known: pl.Enum, codes: np.ndarray, span: tuple[int, int]
) -> pl.Series:
    """Fill in the codes of a span of rows. Returns which of those rows have no known value."""
    start, stop = span
    found = text[start:stop].cast(known, strict=False).to_physical()
    codes[start:stop] = (found.fill_null(0) if found.has_nulls() else found).to_numpy()
    return found.is_null()


def _by_hashing(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    frame = comparable(column.to_frame())
    keys = frame.unique(maintain_order=True)
    return keys.to_series(), places(frame, keys)


def distinct(frame: pl.DataFrame) -> pl.DataFrame:
    """Each row once, in an order that is the same from run to run."""
    close = _close_integers(frame)
    if close is None:
        return comparable(frame).unique(maintain_order=True)
    return close.values(close.occurring(), frame.to_series()).to_frame()


def places(frame: pl.DataFrame, keys: pl.DataFrame) -> np.ndarray:
    """Each row's place in `keys`, whose rows are distinct, or -1. Columns pair up by position."""
    frame = comparable(frame)
    known = _whole_numbers(keys) if frame.dtypes == keys.dtypes else None
    if known is not None and (close := _close_integers(frame)):
        table = np.full(close.span, -1)
        inside = np.flatnonzero((known >= close.origin) & (known < close.origin + close.span))
        table[known[inside].astype(np.intp) - close.origin] = inside
        return table.take(close.offsets)
    left, right = by_position(frame), by_position(keys).with_row_index()
    found = left.join(right, left.columns, how="left", maintain_order="left")["index"]
    return found.cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def sorted_keys(found: pl.DataFrame) -> pl.DataFrame:
    """The rows in which no key is missing or NaN, in ascending order."""
    keys = by_position(found)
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
    return frame_of([instants(column) for column in frame])


def by_position(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """The columns as "0", "1" and so on: a name might be "index", or be read as a pattern."""
    return frame_of([column.alias(str(at)) for at, column in enumerate(columns)])


def _close_integers(frame: pl.DataFrame) -> _CloseIntegers | None:
    values = _whole_numbers(frame)
    if values is None:
        return None
    least, most = int(values.min()), int(values.max())
    origin = 0 if least >= 0 and most < len(values) else least  # zero spares a subtraction
    if most - origin >= min(_SPAN, 1024 + 8 * len(values)) or max(most, -origin) > 2**62:
        return None
    values = values.astype(np.intp, copy=False)
    return _CloseIntegers(values - origin if origin else values, origin, most - origin + 1)


def _whole_numbers(frame: pl.DataFrame) -> np.ndarray | None:
    """The values of a frame that is one column of integers or dates, with none missing."""
    if frame.width != 1 or not frame.height:
        return None
    column = frame.to_series()
    if isinstance(column.dtype, pl.Date):
        column = column.to_physical()
    fits = column.dtype.is_integer() and not isinstance(column.dtype, pl.Int128 | pl.UInt128)
    return column.to_numpy() if fits and not column.has_nulls() else None
