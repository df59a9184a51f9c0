"""Arrays, and whatever holds them, as rows. Nothing large is copied."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from gramfit.core.errors import GramfitError, suggestion
from gramfit.core.rows import Part, Rows, Sparse
from gramfit.data.labels import check_indexes, cluster_labels, column_labels, named_row
from gramfit.data.numbers import as_array, numbers
from gramfit.data.values import zoned

if TYPE_CHECKING:
    from gramfit.data.dask.arrays import DaskArrays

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


def open_arrays(
    X: Any, y: Any, weights: Any = None, cluster: Any = None, *, several_responses: bool = False
) -> "Arrays | DaskArrays":
    """Check types and shapes. The kernels check the values, as they read them anyway."""
    if "dask" in sys.modules and any(map(is_dask, (X, y, weights, cluster))):
        from gramfit.data.dask.arrays import open_dask_arrays

        given = {"X": X, "y": y, "weights": weights, "cluster": cluster}
        return open_dask_arrays(given, several_responses)
    return open_local(X, y, weights, cluster, several_responses=several_responses)


def is_dask(value: Any) -> bool:
    """Whether this is a Dask array, frame, series or scalar. It doesn't import Dask."""
    return hasattr(type(value), "to_delayed")


def refuse_dask_columns(columns: Mapping[Any, Any]) -> None:
    if any(map(is_dask, columns.values())):
        raise GramfitError(
            "A dict of Dask columns would be brought to this machine whole. Join them with "
            "dask.dataframe.concat(columns, axis=1), or compute() them."
        )


def open_local(
    X: Any,
    y: Any = None,
    weights: Any = None,
    cluster: Any = None,
    *,
    several_responses: bool = False,
) -> Arrays:
    """`open_arrays` for what is in this process's memory."""
    check_indexes({"X": X, "y": y, "weights": weights, "cluster": cluster})
    size, width, dense, sparse, labels, zones = _predictors(X)
    if y is not None:
        y = _column(y, "y", size, several_responses)
    if weights is not None:
        weights = np.broadcast_to(weights, size) if np.isscalar(weights) else weights
        weights = _column(weights, "weights", size, False)
    dense_at = None if sparse is None else np.empty(0, np.intp)
    rows = Rows(size, width, dense, y, weights, sparse, dense_at)
    if cluster is not None:
        cluster = cluster_labels(cluster)
        check_length(len(cluster), "cluster", size)
    has_times = any(zone is not None for zone in zones)
    return Arrays(Part(rows, 0, size, _row, None, cluster), labels, zones if has_times else ())


def matched(X: Any, labels: Sequence[str] | None, width: int) -> Any:
    """New predictors arranged as the fitted ones were: by name where both have names."""
    if type(X) is not np.ndarray:
        if _is_sparse(X):
            return X
        _refuse_lazy(X)
        X = named_row(X, labels) or X
    given = column_labels(X._meta if is_dask(X) else X)
    if labels is not None and given is not None:
        position = {label: at for at, label in enumerate(given)}
        for label in labels:
            if label not in position:
                raise GramfitError(f"The data has no column {label!r}.{suggestion(label, given)}")
        at = [position[label] for label in labels]
        if isinstance(X, Mapping):
            keys = list(X)
            return {keys[j]: X[keys[j]] for j in at}
        if at == list(range(len(given))):
            return X
        return X.select(at) if hasattr(X, "column_names") else getattr(X, "iloc", X)[:, at]
    if is_dask(X):
        is_row = width > 1 and hasattr(X, "chunks") and X.shape == (width,)
        return X.reshape(1, -1) if is_row else X
    if not _is_frame(X):
        array = as_array(X, "X")
        if array.ndim == 0 or (array.ndim == 1 and width > 1 and len(array) == width):
            return array.reshape(1, -1)
        return array if isinstance(X, list | tuple) else X
    return X


def check_zones(fitted: Zones, given: Zones, names: Sequence[str]) -> None:
    """Refuse naive times for zoned ones, and the reverse: they'd be off by the zone's offset."""
    for name, was, now in zip(names, fitted, given, strict=False):
        if {was, now} == {True, False}:
            had, advice = ("a", "Give them theirs") if was else ("no", "Take it off")
            raise GramfitError(
                f"The times in column {name!r} had {had} time zone when the model was fitted, but "
                f"here they have {'none' if was else 'one'}. {advice}, as pandas' tz_localize or "
                "Polars' replace_time_zone does."
            )


def _row(row: int) -> str:
    return f"row {row}"


def _is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def _refuse_lazy(X: Any) -> None:
    if hasattr(type(X), "collect"):
        raise GramfitError("`fit` takes frames in memory. Use `lm` for a lazy one, or collect it.")


def _is_frame(X: Any) -> bool:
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
        if _is_sparse(X):
            X = (X.reshape(-1, 1) if X.ndim == 1 else X).tocsr()
            if not X.has_canonical_format:
                X = X.copy()
                X.sum_duplicates()
            sparse = Sparse(X.indptr, X.indices, numbers(X.data, "X"))
            return _Predictors(X.shape[0], X.shape[1], (), sparse)
        _refuse_lazy(X)
        if _is_frame(X):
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
        advice = " For several targets, use gramfit.sklearn." if name == "y" else ""
        raise GramfitError(f"{name} must be one column, but its shape is {array.shape}.{advice}")
    check_length(len(array), name, size)
    return array


def check_length(length: int, name: str, size: int) -> None:
    if length != size:
        raise GramfitError(
            f"X has {size:,} rows but {name} has {length:,}. Give one value for each row of X."
        )
