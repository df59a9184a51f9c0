"""Tables in memory: Polars, pandas and Arrow frames, and dicts of columns."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.tables import Batch, fold, frame_of
from gramfit.data.columns import Request, choose, distinct
from gramfit.data.frames.objects import from_array, from_objects
from gramfit.data.table import LocalTable, batch_at, batch_rows, index_columns, normalise
from gramfit.data.values import distinct_items, is_instance, is_scalar, refuse_dask_columns


def open_frame(data: Any, request: Request) -> LocalTable:
    """A table over columns that are in memory. Only the requested ones are converted."""
    if isinstance(data, pl.DataFrame):
        return _table(data.columns, data.to_series, data.height, request)
    if _is_pandas(data, "DataFrame"):
        return _open_pandas(data, request)
    if isinstance(data, Mapping):
        return _open_dict(data, request)
    if _is_pandas(data, "Series") and data.index.inferred_type in ("string", "mixed-integer"):
        return _open_dict({key: [value] for key, value in distinct_items(data)}, request)  # a row
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _open_dict({name: data[name] for name in data.dtype.names}, request)
    if isinstance(data, list | tuple) and data and all(isinstance(r, Mapping) for r in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return _open_dict({key: [row.get(key) for row in data] for key in keys}, request)
    if hasattr(data, "column_names") and hasattr(data, "num_rows") and hasattr(data, "column"):
        return _table(data.column_names, data.column, data.num_rows, request)
    if isinstance(data, pl.Series):
        columns = data.struct.unnest() if data.dtype == pl.Struct else data.to_frame()
        return open_frame(columns, request)
    raise GramfitError(
        f"The data must have named columns, and this {type(data).__name__} has none. Pass a "
        "pandas, Polars, Arrow or Dask frame, a dict of columns, a path, a folder, an open file, "
        "or a list or iterator of those."
    )


def _open_pandas(frame: Any, request: Request) -> LocalTable:
    """The named levels of the index are columns too, but not ones that `.` takes."""
    from gramfit.data.frames.pandas_columns import labels_of, named_levels

    own = frame.columns.tolist()
    labels = labels_of(own)
    levels = named_levels(frame.index, labels)
    if levels and request.everything:
        asked = set(map(fold, request.names))
        levels = {name: at for name, at in levels.items() if fold(name) in asked}

    # A column is found by its label in half the time, where that names it alone.
    by_label = own == labels and len(set(own)) == len(own)

    def column_at(at: int) -> Any:
        if at < len(labels):
            return frame[own[at]] if by_label else frame.iloc[:, at]
        return frame.index.get_level_values(list(levels.values())[at - len(labels)])

    table = _table([*labels, *levels], column_at, len(frame), request)
    if not levels:
        return table
    folded = set(map(fold, levels))
    return replace(table, index=(*table.index, *(n for n in table.schema if fold(n) in folded)))


def _open_dict(data: Mapping[Any, Any], request: Request) -> LocalTable:
    refuse_dask_columns(data)
    labels, columns = [str(key) for key in data], list(data.values())
    used = {name: columns[at] for name, at in choose(labels, request, "the data").items()}
    used = used or dict(zip(labels, columns, strict=True))
    series = [(name, column) for name, column in used.items() if _is_pandas(column, "Series")]
    for name, column in series[1:]:
        if not column.index.equals(series[0][1].index):
            raise GramfitError(
                f"Columns {series[0][0]!r} and {name!r} are pandas Series with different indexes, "
                "so their rows may not match. Align them with pandas.DataFrame(data), or pass "
                "their .to_numpy() to pair them by position."
            )
    heights = {name: _height(name, c) for name, c in used.items() if not is_scalar(c)}
    first, height = next(iter(heights.items()), ("", int(bool(data))))
    for name, other in heights.items():
        if other != height:
            raise GramfitError(
                f"Columns must be equally long, but {first!r} has {height:,} values "
                f"and {name!r} has {other:,}."
            )

    def column_at(at: int) -> Any:
        return [columns[at]] * height if is_scalar(columns[at]) else columns[at]

    return _table(labels, column_at, height, request)


def _height(name: str, column: Any) -> int:
    if isinstance(column, Mapping | set | frozenset | Iterator) or getattr(column, "ndim", 1) == 0:
        raise GramfitError(
            f"Column {name!r} must be a list, array or Series, not a {type(column).__name__}."
        )
    return len(column)


def _table(
    labels: Sequence[str], column_at: Callable[[int], Any], height: int, request: Request
) -> LocalTable:
    positions = choose(labels, request, "the data")
    columns: dict[str, pl.Series] = {}
    faults: dict[str, str] = {}  # raised only if the column is read
    for name, at in positions.items():
        try:
            columns[name] = _series(name, column_at(at), name in request.factors)
        except GramfitError as fault:
            columns[name], faults[name] = pl.Series(name, dtype=pl.Float64), str(fault)

    def read(names: Sequence[str]) -> Generator[Batch]:
        for name in names:
            if name in faults:
                raise GramfitError(faults[name])
        step = batch_rows(len(names))
        for start in range(0, max(height, 1), step):
            parts = [columns[name].slice(start, step) for name in names]
            yield batch_at(frame_of(parts, min(step, height - start)), start)

    def copy(names: Sequence[str]) -> Iterator[tuple[Batch, pl.DataFrame]]:
        whole = [_series(name, column_at(at), True) for at, name in enumerate(distinct(labels))]
        for batch in read(names):
            parts = [column.slice(batch.start, batch.frame.height) for column in whole]
            yield batch, frame_of(parts, batch.frame.height)

    schema = {name: column.dtype for name, column in columns.items()}
    return LocalTable(schema, read, copy, index_columns(positions))


def _series(name: str, column: Any, factor: bool) -> pl.Series:
    if type(column).__module__.startswith("pandas") or _is_pandas(column, "Series"):
        from gramfit.data.frames.pandas_columns import from_series

        return from_series(name, column, factor)
    if isinstance(column, np.ndarray):
        return from_array(name, column, factor)
    if type(column).__module__.startswith("pyarrow"):
        from gramfit.data.frames.arrow_columns import from_arrow

        return from_arrow(name, column)
    if not isinstance(column, pl.Series):
        return from_objects(name, list(column), factor)
    if column.dtype == pl.Object:
        return from_objects(name, column.to_list(), factor)
    return normalise(column.alias(name))


def _is_pandas(value: Any, kind: str) -> bool:
    return is_instance(value, "pandas", kind)
