"""A Dask frame as a table."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import pandas as pd
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.rows import row_name
from gramfit.core.tables import Batch, Reading, frame_of
from gramfit.data.columns import Request, choose
from gramfit.data.dask.declared import as_declared
from gramfit.data.dask.partitions import Blocks, Partitions
from gramfit.data.frames.pandas_columns import from_series, labels_of
from gramfit.data.table import index_columns
from gramfit.data.values import label_text

T = TypeVar("T")

_DATA = "the data"


class _Column(NamedTuple):
    label: str  # in the frame, which may spell it differently
    dtype: pl.DataType
    key: bool  # it names levels, clusters or groups


@dataclass(frozen=True)
class DaskTable:
    """A `Table` with a batch for each partition.

    A batch keeps its own width of number or unit of time, except in columns that are keys.
    """

    partitions: Partitions
    columns: Mapping[str, _Column]
    notes: tuple[str, ...] = ()

    @property
    def schema(self) -> Mapping[str, pl.DataType]:
        return {name: column.dtype for name, column in self.columns.items()}

    @property
    def index(self) -> tuple[str, ...]:
        return index_columns(self.columns)

    @property
    def readings(self) -> Mapping[str, Reading]:
        return {}

    def select(self, columns: Sequence[str]) -> "DaskTable":
        return replace(self, columns={name: self.columns[name] for name in columns})

    def batches(self) -> Iterator[Batch]:
        return self.partitions.fetch(partial(_batch, self.columns))

    def reduce(self, summarise: Callable[[Batch], T], merge: Callable[[T, T], T]) -> T:
        return self.partitions.reduce(partial(_batch, self.columns), summarise, merge)


def open_dask_frame(frame: Any, request: Request) -> DaskTable:
    """The rows are read now only if the declared types leave something open."""
    meta = frame._meta
    labels = labels_of(meta)
    positions = choose(labels, request, _DATA)
    # Columns are chosen once, since Dask may partition another choice of them differently.
    if meta.columns.is_unique and meta.columns.nlevels == 1:
        frame = frame[list(meta.columns[[*positions.values()] or slice(1)])]
    partitions = Partitions({_DATA: Blocks(frame.to_delayed(), None)})
    columns = {}
    for name, at in positions.items():
        declared = from_series(name, meta.iloc[:, at]).dtype
        columns[name] = _Column(labels[at], declared, name in request.factors)
    if undeclared := [name for name, at in positions.items() if _is_open(meta.iloc[:, at])]:
        asked = [columns[name] for name in undeclared]
        found = partitions.reduce(partial(_survey, asked), list, operator.add)
        for name, seen in zip(undeclared, zip(*found, strict=True), strict=True):
            columns[name] = columns[name]._replace(dtype=_settled(seen, columns[name].key))
    return DaskTable(partitions, columns)


def _is_open(declared: pd.Series) -> bool:
    """Objects may be anything, and each partition may have categories of its own."""
    from dask.dataframe.utils import has_known_categories

    if isinstance(declared.dtype, pd.CategoricalDtype):
        return not has_known_categories(declared)
    return declared.dtype == object


def _series(blocks: Mapping[str, Any], columns: Sequence[_Column]) -> list[pd.Series]:
    """By label, since a partition's order may not be the declared one."""
    frame, labels = blocks[_DATA], [column.label for column in columns]
    positions = choose(labels_of(frame), Request(labels), "a partition of the data")
    return [frame.iloc[:, positions[label]] for label in labels]


def _batch(columns: Mapping[str, _Column], blocks: Mapping[str, Any], start: int) -> Batch:
    def locate(row: int) -> str:
        return row_name(start + row)

    converted = []
    for name, series in zip(columns, _series(blocks, [*columns.values()]), strict=True):
        _, dtype, key = columns[name]
        if key and dtype == pl.String and series.dtype == object:  # its words may be elsewhere
            series = series.map(label_text, na_action="ignore")
        converted.append(as_declared(from_series(name, series, key, locate), dtype, locate, key))
    return Batch(frame_of(converted, len(blocks[_DATA])), start, locate)


def _survey(columns: Sequence[_Column], blocks: Mapping[str, Any], start: int) -> list[list[Any]]:
    return [list(map(_seen, columns, _series(blocks, columns)))]


def _seen(column: _Column, series: pd.Series) -> pd.Index | pl.DataType | None:
    """The categories, or else the type; None if this partition has nothing to say."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.cat.categories if len(series) else None
    try:
        return from_series("", series, column.key).dtype if series.notna().any() else None
    except GramfitError:  # raised again, with its row, if the column is used
        return None


def _settled(seen: Sequence[Any], key: bool) -> pl.DataType:
    """One type for all partitions. Where they clash, reading the column says so."""
    if categories := [each for each in seen if isinstance(each, pd.Index)]:
        return _all_categories(categories)
    types = list(dict.fromkeys(dtype for dtype in seen if dtype is not None))
    if key and pl.String in types:
        return pl.String()
    if len(types) == 1 or (types and not types[0].is_numeric() and types[0] != pl.Date):
        return types[0]
    return pl.Datetime("us") if types[:1] == [pl.Date] else pl.Float64()


def _all_categories(lists: Sequence[pd.Index]) -> pl.DataType:
    """Sorted, if each partition's are; else in their declared order, the fullest list first."""
    levels = list(dict.fromkeys(x for each in sorted(lists, key=len, reverse=True) for x in each))
    is_mixed = pd.api.types.infer_dtype(levels) in ("mixed", "mixed-integer")  # so has no order
    if not is_mixed and all(each.is_monotonic_increasing for each in lists):
        levels = sorted(levels)
    return from_series("", pd.Series(pd.Categorical([], levels))).dtype
