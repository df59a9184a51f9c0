"""The columns that name groups or put rows in order: their values, and each row's place."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.numbering import comparable, distinct, factorize, places, sorted_keys
from gramfit.core.tables import Batch, Table, frame_of
from gramfit.core.threads import in_order, row_ranges, thread_count
from gramfit.core.times import instants

_LEAST_NUMBERED = 20_000  # rows; for fewer, `core.numbering` alone is as quick
_ROOMS = 1 << 10, 1 << 14, 1 << 18  # for keys: the first that is enough stays in the nearest cache
_SAMPLED = 1024
_ROW_WORK = 12  # in the products that `row_ranges` counts
_WHOLE = pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64


class _Numbered(NamedTuple):
    """Keys, in ranges of rows that threads have numbered apart."""

    values: pl.DataFrame  # the distinct keys of each range in turn
    counts: Sequence[int]  # how many each has
    codes: Sequence[np.ndarray]  # for each range, its rows' places among its own keys


def key_names(by: object) -> tuple[str, ...]:
    """The argument `by`, with each name once."""
    names: Sequence[Any] = by if isinstance(by, list | tuple) else [] if by is None else [by]
    for name in names:
        if not isinstance(name, str):
            raise GramfitError(
                f"by must be the name of a column or a list of names, not {type(name).__name__}."
            )
    return tuple(dict.fromkeys(names))


def distinct_keys(table: Table, names: Sequence[str]) -> tuple[pl.DataFrame, np.ndarray | None]:
    """Each complete combination of these columns' values, in order.

    Also each row's place among them, if that came with no more work, as for a table in memory.
    """
    found, numbered = table.select(names).reduce(_distinct, _union)
    keys = _sorted(found)
    return keys, None if numbered is None else _labels(numbered, keys)


def labels_of(frame: pl.DataFrame, keys: pl.DataFrame) -> np.ndarray:
    """Each row's place in `keys`, or -1."""
    frame = frame_of([frame[name] for name in keys.columns])
    numbered = _numbered(frame)
    return places(frame, keys) if numbered is None else _labels(numbered, keys)


def group_labels(frame: pl.DataFrame, names: Sequence[str]) -> np.ndarray:
    """A number for each row's group, or -1. With no names, all rows are one group."""
    if not names:
        return np.zeros(frame.height, np.intp)
    return labels_of(frame, _sorted(distinct(frame_of([frame[name] for name in names]))))


def rows_by_time(times: pl.Series) -> np.ndarray:
    """The rows that have a time, in its order. Rows of one time keep theirs."""
    times = times.fill_nan(None) if times.dtype.is_float() else instants(times)
    rows = np.arange(len(times))
    if times.has_nulls():
        rows, times = rows[times.is_not_null().to_numpy()], times.drop_nulls()
    if not times.is_sorted():
        rows[times.rank("ordinal").to_numpy() - 1] = rows.copy()
    return rows


def with_keys(keys: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """The keys, then the table. A key with the name of another column gets "_key" after it."""
    taken, renamed = {*table.columns}, []
    for key in comparable(keys):
        name = key.name
        while name in taken or name != key.name and name in keys.columns:
            name += "_key"
        taken.add(name)
        renamed.append(key.alias(name))
    return frame_of([*renamed, *table])


def _sorted(found: pl.DataFrame) -> pl.DataFrame:
    """`sorted_keys`. Whole numbers are often in order already, and then no query need run."""
    column = found.to_series()
    is_sorted = found.width == 1 and column.dtype.is_integer() and column.is_sorted()
    return found if is_sorted and not column.has_nulls() else sorted_keys(found)


def _distinct(batch: Batch) -> tuple[pl.DataFrame, _Numbered | None]:
    numbered = _numbered(batch.frame)
    return distinct(batch.frame if numbered is None else numbered.values), numbered


def _union(
    first: tuple[pl.DataFrame, object], second: tuple[pl.DataFrame, object]
) -> tuple[pl.DataFrame, None]:
    return distinct(pl.concat([first[0], second[0]])), None


def _numbered(frame: pl.DataFrame) -> _Numbered | None:
    """Far quicker than a join. None for few rows, for too many keys, or if two hashes collide."""
    if _is_whole(frame) and _look_close(frame.to_series()):
        values, codes = factorize(frame.to_series())
        return _Numbered(values.to_frame(), [len(values)], [codes])
    if frame.height < _LEAST_NUMBERED:
        return None
    work = _ROW_WORK * (1 if _is_whole(frame) else 8)  # hashes must be made, and checked
    count = min(thread_count(), len(row_ranges(frame.height, work)))
    edges = [frame.height * i // count for i in range(count + 1)]
    found = [*in_order(_number_range, [frame[start:stop] for start, stop in pairwise(edges)])]
    ranges = [each for each in found if each is not None]
    if len(ranges) < len(found):
        return None
    frames, their_codes = zip(*ranges, strict=True)
    return _Numbered(pl.concat(frames), [each.height for each in frames], their_codes)


def _number_range(frame: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray] | None:
    """The distinct rows, and each row's place among them. All but whole numbers go by a hash."""
    numbers, is_whole = frame.to_series(), _is_whole(frame)
    if not is_whole:
        numbers = numbers.hash() if frame.width == 1 else frame.hash_rows()
    whole = numbers.to_numpy().astype(np.int64, copy=False)
    codes = np.empty(len(frame), np.int32)
    for room in _ROOMS:
        slots = np.zeros(4 * room, np.int32)
        known, firsts = np.empty((2, room), np.int64)
        done, count = kernels.number_keys(whole, slots, known, 0, codes, firsts)
        if done == len(codes):
            values = _rows_at(frame, firsts[:count].astype(np.uint32))
            is_right = is_whole or _rows_at(values, codes.view(np.uint32)).equals(frame)
            return (values, codes) if is_right else None
    return None


def _is_whole(frame: pl.DataFrame) -> bool:
    column = frame.to_series()
    return frame.width == 1 and type(column.dtype) in _WHOLE and not column.has_nulls()


def _look_close(column: pl.Series) -> bool:
    """Whether a sample of whole numbers spans so few that they can index a table, unhashed."""
    sample = column.to_numpy()[:: len(column) // _SAMPLED + 1]
    return len(sample) > 0 and int(sample.max()) - int(sample.min()) < len(column) // 2


def _rows_at(frame: pl.DataFrame, at: np.ndarray) -> pl.DataFrame:
    """A column at a time, which leaves Polars' own threads asleep."""
    return frame_of([column[pl.Series(at)] for column in frame])


def _labels(numbered: _Numbered, keys: pl.DataFrame) -> np.ndarray:
    values, counts, codes = numbered
    if len(codes) == 1:
        own = codes[0] if values.equals(keys) else places(values, keys)[codes[0]]
        return kernels.read_only(own, np.intp)
    labels = np.empty(sum(map(len, codes)), np.intp)
    tables = np.split(places(values, keys), np.cumsum(counts[:-1], dtype=int))
    ranges = np.split(labels, np.cumsum([*map(len, codes[:-1])], dtype=int))
    list(in_order(lambda each: kernels.relabel(*each), [*zip(codes, tables, ranges, strict=True)]))
    return labels
