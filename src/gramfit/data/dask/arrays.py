"""The arguments of `fit`, where some are Dask arrays, frames or series."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, row_name
from gramfit.data.arrays.conversion import as_array, numbers
from gramfit.data.arrays.in_memory import Arrays, Zones, open_local
from gramfit.data.arrays.matching import matched
from gramfit.data.dask.partitions import Blocks, Partitions, Reader
from gramfit.data.values import is_dask

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")


class DaskArrays(NamedTuple):
    """A source of a part for each partition."""

    partitions: Partitions
    read: Reader[Part]
    width: int
    labels: tuple[str, ...] | None
    zoned: Zones

    def batches(self) -> Iterator[Part]:
        return self.partitions.fetch(self.read)

    def reduce(self, summarise: Callable[[Part], T], merge: Callable[[T, T], T]) -> T:
        return self.partitions.reduce(self.read, summarise, merge)


def open_dask_arrays(given: Mapping[str, Any], several_responses: bool) -> DaskArrays:
    """Check types and shapes on no rows, so that nothing is computed yet."""
    given = {name: _prepared(name, value) for name, value in given.items() if value is not None}
    weights = given.pop("weights") if np.isscalar(given.get("weights")) else None
    open_blocks = partial(open_local, weights=weights, several_responses=several_responses)
    empty = open_blocks(**{name: _without_rows(value) for name, value in given.items()})
    read = partial(_part, open_blocks, empty.labels, empty.width, empty.part.keys)
    inputs = {name: _blocks(value) for name, value in given.items()}
    return DaskArrays(Partitions(inputs), read, empty.width, empty.labels, empty.zoned)


def _prepared(name: str, value: Any) -> Any:
    """Something that has a shape, known but for its rows, and can be cut by rows."""
    if is_dask(value):
        if getattr(value, "ndim", 0) == 0:
            return np.asarray(value.compute())[()]
        if hasattr(value, "chunks") and any(map(math.isnan, value.shape[1:])):
            return value.copy().compute_chunk_sizes()
        return value
    if isinstance(value, dict):
        columns = open_local(value).part.rows.dense
        return dict(zip(value, columns, strict=True))
    if hasattr(value, "shape") or hasattr(value, "collect") or np.isscalar(value):
        return value
    return as_array(value, name) if name.startswith("cluster") else numbers(value, name)


def _without_rows(value: Any) -> Any:
    if not is_dask(value):
        if isinstance(value, dict):
            return {label: column[:0] for label, column in value.items()}
        if not getattr(value, "shape", ()):
            return value  # to be refused
        value = value.tocsr() if hasattr(value, "tocsr") else value
        return getattr(value, "iloc", value)[:0]
    return np.empty((0, *value.shape[1:]), value.dtype) if hasattr(value, "chunks") else value._meta


def _blocks(value: Any) -> Blocks:
    """Graphs are taken as they are. Optimised one by one, X and y would each repeat the work that
    they share, and two runs of a shuffle would put their rows in different orders."""
    if not is_dask(value):
        column = next(iter(value.values())) if isinstance(value, dict) else value
        return Blocks([value], [column.shape[0]])
    if not hasattr(value, "chunks"):
        return Blocks(value.to_delayed(optimize_graph=False), None)
    if value.ndim == 2:
        value = value.rechunk({1: -1}, method="tasks")
    sizes = None if math.isnan(value.shape[0]) else value.chunks[0]
    return Blocks(value.to_delayed(optimize_graph=False).ravel().tolist(), sizes)


def _part(
    open_blocks: Callable[..., Arrays],
    labels: tuple[str, ...] | None,
    width: int,
    declared_keys: "Mapping[str, pl.Series]",
    blocks: Mapping[str, Any],
    start: int,
) -> Part:
    def locate(row: int) -> str:
        return row_name(start + row)

    X = blocks["X"]
    try:
        X = matched(X, labels, width) if hasattr(X, "columns") else X
        part = open_blocks(**{**blocks, "X": X}).part
    except GramfitError as error:  # it counts from this partition's first row
        if found := re.fullmatch(r"(.* in )row (\d+)(.*)", str(error), re.DOTALL):
            raise GramfitError(found[1] + locate(int(found[2])) + found[3]) from None
        raise
    if part.rows.width != width:
        raise GramfitError(
            f"X is declared to have {width:,} columns, but from {locate(0)} it has "
            f"{part.rows.width:,}. Correct its chunks or its meta."
        )
    for name, declared in declared_keys.items():
        from gramfit.data.dask.declared import as_declared

        keys = as_declared(part.keys[name].alias(name), declared.dtype, locate, key=True)
        part = part._replace(keys={**part.keys, name: keys})
    return part._replace(start=start, locate=locate)
