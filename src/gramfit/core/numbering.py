"""The distinct rows of some key columns, and each row's place among them."""

import numpy as np
import polars as pl

from gramfit.core.times import has_offsets, instants

_SPAN = 1 << 21  # whole numbers within this of one another index a table, which beats hashing


def factorize(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """A column's distinct values, and each row's place among them.

    Categories become text, so that the values of different batches can be compared.
    """
    if column.dtype in (pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
    frame = column.to_frame()
    keys = distinct(frame)
    return keys.to_series(), places(frame, keys)


def distinct(frame: pl.DataFrame) -> pl.DataFrame:
    """Each row once, in an order that is the same from run to run."""
    frame = comparable(frame)
    if (narrow := _narrow(frame)) is None:
        return frame.unique(maintain_order=True)
    values, least, span = narrow
    seen = np.zeros(span, bool)
    seen[values - least if least else values] = True
    column = frame.to_series()
    return pl.Series(column.name, np.flatnonzero(seen) + least).cast(column.dtype).to_frame()


def places(frame: pl.DataFrame, keys: pl.DataFrame) -> np.ndarray:
    """Each row's place in `keys`, whose rows are distinct, or -1. Columns pair up by position."""
    frame = comparable(frame)
    known = _whole_numbers(keys) if frame.dtypes == keys.dtypes else None
    if known is not None and (narrow := _narrow(frame)):
        values, least, span = narrow
        table = np.full(span, -1)
        inside = np.flatnonzero((known >= least) & (known < least + span))
        table[known[inside].astype(np.intp) - least] = inside
        return table.take(values - least if least else values)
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
    """One column of whole numbers that are close together: the values, an origin and the span."""
    if (values := _whole_numbers(frame)) is None:
        return None
    least, most = int(values.min()), int(values.max())
    least = 0 if least >= 0 and most < len(values) else least
    if most - least >= min(_SPAN, 1024 + 8 * len(values)) or max(most, -least) > 2**62:
        return None
    return values.astype(np.intp, copy=False), least, most - least + 1


def _whole_numbers(frame: pl.DataFrame) -> np.ndarray | None:
    if frame.width != 1 or not frame.height:
        return None
    column = frame.to_series().to_physical() if frame.dtypes == [pl.Date] else frame.to_series()
    fits = column.dtype.is_integer() and column.dtype not in (pl.Int128, pl.UInt128)
    return column.to_numpy() if fits and not column.has_nulls() else None
