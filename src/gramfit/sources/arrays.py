"""Arrays, and whatever holds them, as rows. Nothing large is copied."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from gramfit.errors import GramfitError, listing, suggestion
from gramfit.rows import MAX_COLUMNS, MAX_WEIGHT, Part, Rows, Sparse
from gramfit.sources.numbers import numbers

if TYPE_CHECKING:
    from gramfit.sources.dask_arrays import DaskArrays

T = TypeVar("T")

_SEARCHED_CELLS = 1 << 20


class Arrays(NamedTuple):
    """A source of one part."""

    part: Part
    labels: tuple[str, ...] | None  # of the predictors, if they have any

    @property
    def width(self) -> int:
        return self.part.rows.width

    def batches(self) -> Iterator[Part]:
        yield self.part

    def reduce(self, summarise: Callable[[Part], T], merge: Callable[[T, T], T]) -> T:
        return summarise(self.part)


def open_arrays(
    X: Any, y: Any, weights: Any = None, cluster: Any = None, *, several_targets: bool = False
) -> "Arrays | DaskArrays":
    """Check types and shapes. The kernels check the values, as they read them anyway."""
    if "dask" in sys.modules and any(map(is_dask, (X, y, weights, cluster))):
        from gramfit.sources.dask_arrays import open_dask_arrays

        given = {"X": X, "y": y, "weights": weights, "cluster": cluster}
        return open_dask_arrays(given, several_targets)
    return open_local(X, y, weights, cluster, several_targets=several_targets)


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
    several_targets: bool = False,
) -> Arrays:
    """`open_arrays` for what is in this process's memory."""
    if "pandas" in sys.modules:
        _check_indexes({"X": X, "y": y, "weights": weights, "cluster": cluster})
    size, width, dense, sparse, labels = _predictors(X)
    if width > MAX_COLUMNS:
        raise GramfitError(
            f"X has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "It should have a row for each observation: is it transposed?"
        )
    if y is not None:
        y = _column(y, "y", size, several_targets)
    if weights is not None:
        weights = np.broadcast_to(weights, size) if np.isscalar(weights) else weights
        weights = _column(weights, "weights", size, False)
    dense_at = None if sparse is None else np.empty(0, np.intp)
    rows = Rows(size, width, dense, y, weights, sparse, dense_at)
    keys = None if cluster is None else _keys(cluster, size)
    return Arrays(Part(rows, 0, size, _row, None, keys), labels)


def matched(X: Any, labels: Sequence[str] | None, width: int) -> Any:
    """New predictors arranged as the fitted ones were: by name where both have names."""
    given = _labels(X._meta if is_dask(X) else X)
    if labels is not None and given is not None:
        position = {label: at for at, label in enumerate(given)}
        for label in labels:
            if label not in position:
                raise GramfitError(f"The data has no column {label!r}.{suggestion(label, given)}")
        if isinstance(X, dict):
            return {key: X[key] for key in (list(X)[position[label]] for label in labels)}
        at = [position[label] for label in labels]
        return X if at == list(range(len(given))) else getattr(X, "iloc", X)[:, at]
    if is_dask(X):
        is_row = width > 1 and hasattr(X, "chunks") and X.shape == (width,)
        return X.reshape(1, -1) if is_row else X
    if given is None and not _is_sparse(X) and not hasattr(X, "columns"):
        X = numbers(X, "X")
        if X.ndim == 0 or (X.ndim == 1 and width > 1 and len(X) == width):
            return X.reshape(1, -1)
    return X


def find_fault(part: Part, names: Sequence[str], start: int = 0) -> GramfitError | None:
    """The error for the first row, from `start` on, with a value that can't be fitted."""
    step = max(1, _SEARCHED_CELLS // (part.rows.width + 1))
    for first in range(start, part.rows.size, step):
        rows = part.rows.between(first, first + step)
        faults = list(_faults(rows, names, lambda values: ~np.isfinite(values)))
        if rows.weights is not None:
            weights = rows.weights.astype(float)
            for row in np.flatnonzero(~((weights >= 0) & (weights <= MAX_WEIGHT)))[:1]:
                faults.append((row, "weights", weights[row]))
        if faults:
            return _fault(part, first, *min(faults, key=lambda fault: fault[0]))
    return None


def refuse_infinity(part: Part, names: Sequence[str], results: np.ndarray) -> None:
    """Raise if a result isn't finite because a value is infinite, and not merely missing."""
    if not np.isfinite(results).all():
        for fault in _faults(part.rows, names, np.isinf):
            raise _fault(part, 0, *fault)


def _faults(
    rows: Rows, names: Sequence[str], is_bad: Callable[[np.ndarray], np.ndarray]
) -> Iterator[tuple[int, str, float]]:
    """The first bad (row, column, value) of each array."""
    places = np.arange(rows.width) if rows.dense_at is None else rows.dense_at
    at = 0
    for array in [*rows.dense, *([] if rows.y is None else [rows.y])]:
        table = array[:, None] if array.ndim == 1 else array
        with np.errstate(over="ignore"):
            bad = is_bad(table.astype(float) if table.dtype.itemsize > 8 else table)
        if bad.any():
            row, column = np.unravel_index(bad.argmax(), bad.shape)
            name = f"column {names[places[at + column]]!r}" if at < len(places) else "y"
            yield int(row), name, table[row, column]
        at += table.shape[1]
    if rows.sparse is not None:
        starts, columns, values = rows.sparse
        for at in np.flatnonzero(is_bad(values))[:1]:
            row = np.searchsorted(starts, at, side="right") - 1
            yield int(row), f"column {names[columns[at]]!r}", values[at]


def _fault(part: Part, first: int, row: int, name: str, value: float) -> GramfitError:
    where = f"{part.place(first + int(row))} of {name}"
    if np.isnan(value):
        return GramfitError(
            f"There is a missing value (NaN) in {where}. Remove or fill such rows, "
            "or use `lm`, which leaves them out and counts them."
        )
    if name == "weights" and np.isfinite(value):
        rule = "negative" if value < 0 else f"above {MAX_WEIGHT:g}"
        return GramfitError(f"A weight can't be {rule}, but {where} is {value:g}. Correct it.")
    return GramfitError(f"There is an infinite value in {where}. Correct it, or remove the row.")


def _row(row: int) -> str:
    return f"row {row}"


def _is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def _labels(X: Any) -> tuple[str, ...] | None:
    """A frame's column names. The numbers that pandas puts in their place aren't names."""
    columns = list(X) if isinstance(X, dict) else getattr(X, "columns", None)
    if columns is None or [*columns] == list(range(len(columns))):
        return None
    labels = tuple(map(str, getattr(X, "column_names", columns)))
    if len(set(labels)) < len(labels):
        repeated = dict.fromkeys(label for label in labels if labels.count(label) > 1)
        raise GramfitError(f"Several columns are named {listing(repeated)}. Rename them.")
    return labels


def _predictors(
    X: Any,
) -> tuple[int, int, tuple[np.ndarray, ...], Sparse | None, tuple[str, ...] | None]:
    if type(X) is not np.ndarray:
        if _is_sparse(X):
            X = (X.reshape(-1, 1) if X.ndim == 1 else X).tocsr()
            if not X.has_canonical_format:
                X = X.copy()
                X.sum_duplicates()
            return (
                X.shape[0],
                X.shape[1],
                (),
                Sparse(X.indptr, X.indices, numbers(X.data, "X")),
                None,
            )
        if isinstance(X, dict) or hasattr(X, "columns"):
            return _frame_predictors(X)
    array = numbers(X, "X")
    if array.ndim not in (1, 2):
        raise GramfitError(
            f"X must be a table of rows and columns, or one column, but its shape is {array.shape}."
        )
    name = getattr(X, "name", None)  # of a series
    labels = (name,) if name and isinstance(name, str) else None
    return len(array), 1 if array.ndim == 1 else array.shape[1], (array,), None, labels


def _frame_predictors(
    X: Any,
) -> tuple[int, int, tuple[np.ndarray, ...], None, tuple[str, ...] | None]:
    if hasattr(X, "collect"):
        raise GramfitError("`fit` takes frames in memory. Use `lm` for a lazy one, or collect it.")
    if isinstance(X, dict):
        refuse_dask_columns(X)
    labels = _labels(X)
    series = [column for _, column in X.items()] if hasattr(X, "items") else X
    series = X.get_columns() if hasattr(X, "get_columns") else getattr(series, "columns", series)
    size = len(series[0]) if series else len(X)
    dense = tuple(
        _column(column, f"column {labels[at] if labels else at!r} of X", size, False)
        for at, column in enumerate(series)
    )
    return size, len(dense), dense, None, labels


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


def _keys(cluster: Any, size: int) -> Any:
    import polars as pl

    if not isinstance(cluster, pl.Series):
        array = np.asarray(cluster)
        if array.ndim != 1:
            raise GramfitError("For `fit`, cluster is an array with one label for each row.")
        if array.dtype == object:
            missing = sys.modules["pandas"].isna(array) if "pandas" in sys.modules else None
            if missing is None:
                missing = [key is None or key != key for key in array]
            keys = zip(array, missing, strict=True)
            cluster = pl.Series([None if gone else str(key) for key, gone in keys], dtype=pl.String)
        else:
            cluster = pl.Series(array)
    check_length(len(cluster), "cluster", size)
    cluster = cluster.alias("")  # Polars reads a name such as ^a$ as a pattern
    cluster = cluster.fill_nan(None) if cluster.dtype.is_float() else cluster
    if cluster.has_nulls():
        row = cluster.is_null().arg_max()
        raise GramfitError(f"There is a missing value in row {row} of cluster. Give it a label.")
    return cluster


def _check_indexes(arguments: dict[str, Any]) -> None:
    """Rows are paired by position, which is wrong for pandas objects in different orders."""
    pandas, first = sys.modules["pandas"], None
    for name, value in arguments.items():
        if isinstance(value, pandas.Series | pandas.DataFrame):
            first = first or name
            index = arguments[first].index
            if len(index) == len(value) and not index.equals(value.index):
                raise GramfitError(
                    f"The pandas indexes of {first} and {name} differ, so their rows may not "
                    f"match. Align them with {name}.loc[{first}.index], or pair them by position "
                    f"with {name}.to_numpy()."
                )
