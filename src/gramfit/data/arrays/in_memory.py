"""Arrays, sparse matrices and frames in this process's memory, as rows."""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Rows, Sparse, check_length, row_name
from gramfit.data.arrays.conversion import as_array, numbers
from gramfit.data.arrays.labels import check_indexes, column_labels
from gramfit.data.datetimes import zoned
from gramfit.data.values import refuse_dask_columns

T = TypeVar("T")


# For each predictor, whether its times have a zone, or None. Empty if there are no times.
Zones = tuple[bool | None, ...]


class Arrays(NamedTuple):
    """A source of one part."""

    part: Part
    labels: tuple[str, ...] | None  # of the predictors, if they have any
    zoned: Zones = ()

    @property
    def width(self) -> int:
        return self.part.rows.width

    def batches(self) -> Iterator[Part]:
        yield self.part

    def reduce(self, summarise: Callable[[Part], T], merge: Callable[[T, T], T]) -> T:
        return summarise(self.part)


def open_local(
    X: Any,
    y: Any = None,
    weights: Any = None,
    *,
    several_responses: bool = False,
    **clusters: Any,
) -> Arrays:
    """`open_arrays` for what is in this process's memory."""
    check_indexes({"X": X, "y": y, "weights": weights, **clusters})
    size, width, dense, sparse, labels, zones = _predictors(X)
    if y is not None:
        y = _column(y, "y", size, several_responses)
    if weights is not None:
        weights = np.broadcast_to(weights, size) if np.isscalar(weights) else weights
        weights = _column(weights, "weights", size, False)
    dense_at = None if sparse is None else np.empty(0, np.intp)
    rows = Rows(size, width, dense, y, weights, sparse, dense_at)
    keys = {}
    for name, cluster in clusters.items():
        from gramfit.data.arrays.clusters import cluster_keys

        keys[name] = cluster_keys(cluster, name)
        check_length(len(keys[name]), name, size)
    has_times = zones.count(None) < len(zones)
    return Arrays(Part(rows, 0, size, row_name, keys=keys), labels, zones if has_times else ())


def is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def refuse_lazy(X: Any) -> None:
    if hasattr(type(X), "collect"):
        raise GramfitError("`fit` takes frames in memory. Use `lm` for a lazy one, or collect it.")


def is_frame(X: Any) -> bool:
    return isinstance(X, Mapping) or hasattr(X, "columns")


class _Predictors(NamedTuple):
    size: int
    width: int
    dense: tuple[np.ndarray, ...]
    sparse: Sparse | None = None
    labels: tuple[str, ...] | None = None
    zones: Zones = ()


def _predictors(X: Any) -> _Predictors:
    if type(X) is not np.ndarray:
        if is_sparse(X):
            X = (X.reshape(-1, 1) if X.ndim == 1 else X).tocsr()
            if not X.has_canonical_format:
                X = X.copy()
                X.sum_duplicates()
            sparse = Sparse(X.indptr, X.indices, numbers(X.data, "X"))
            return _Predictors(X.shape[0], X.shape[1], (), sparse)
        refuse_lazy(X)
        if is_frame(X):
            return _frame_predictors(X)
    given = X if type(X) is np.ndarray else as_array(X, "X")
    array = numbers(given, "X")
    if array.ndim not in (1, 2):
        raise GramfitError(
            f"X must be a table of rows and columns, or one column, but its shape is {array.shape}."
        )
    name = getattr(X, "name", None)  # of a series
    labels = (name,) if name and isinstance(name, str) else None
    zones: Zones = ()
    if given.dtype.kind in "MO":
        zones = (zoned(X),) if array.ndim == 1 else tuple(map(zoned, given.T))
    width = 1 if array.ndim == 1 else array.shape[1]
    return _Predictors(len(array), width, (array,), None, labels, zones)


def columns_of(X: Any) -> list[Any]:
    """The columns of a dict, or of a pandas, Polars or Arrow frame."""
    if hasattr(X, "items"):
        return [column for _, column in X.items()]
    return X.get_columns() if hasattr(X, "get_columns") else list(X.columns)


def _frame_predictors(X: Any) -> _Predictors:
    if isinstance(X, Mapping):
        refuse_dask_columns(X)
    labels, series = column_labels(X), columns_of(X)
    if series and (not hasattr(series[0], "__len__") or getattr(series[0], "ndim", 1) == 0):
        raise GramfitError("Each column of X must be a list, array or Series, not a single value.")
    size = len(series[0]) if series else len(X)
    dense = tuple(
        _column(column, f"column {labels[at] if labels else at!r} of X", size, False)
        for at, column in enumerate(series)
    )
    return _Predictors(size, len(dense), dense, None, labels, tuple(map(zoned, series)))


def _column(values: Any, name: str, size: int, several: bool) -> np.ndarray:
    array = numbers(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 and not (several and array.ndim == 2):
        advice = " For several responses, use gramfit.sklearn." if name == "y" else ""
        raise GramfitError(f"{name} must be one column, but its shape is {array.shape}.{advice}")
    check_length(len(array), name, size)
    return array
