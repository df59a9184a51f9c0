"""What the labels of columns, rows and clusters say about arrays."""

import datetime
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from gramfit.core.errors import GramfitError, listing
from gramfit.data.numbers import as_array
from gramfit.data.values import is_instance, is_missing

if TYPE_CHECKING:
    import polars as pl


def column_labels(X: Any) -> tuple[str, ...] | None:
    """A frame's column names. The numbers that pandas puts in their place aren't names."""
    columns = list(X) if isinstance(X, Mapping) else getattr(X, "columns", None)
    if columns is None:
        return None
    columns = list(getattr(X, "column_names", columns))
    if columns == list(range(len(columns))):
        return None
    labels = tuple(map(str, columns))
    if len(set(labels)) < len(labels):
        repeated = dict.fromkeys(label for label in labels if labels.count(label) > 1)
        raise GramfitError(f"Several columns are named {listing(repeated)}. Rename them.")
    return labels


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | bytes) or not (
        isinstance(value, Iterable) or hasattr(value, "__len__")
    )


def named_row(X: Any, labels: Sequence[str] | None) -> dict[Any, list[Any]] | None:
    """A dict of scalars, or a pandas Series indexed by column names, as columns of one row.

    For a model with one predictor a Series is that column, unless its index has the name.
    """
    if isinstance(X, Mapping):
        is_row = bool(X) and all(map(is_scalar, X.values()))
    elif labels is None or not is_instance(X, "pandas", "Series"):
        is_row = False
    elif len(labels) == 1:
        is_row = X.name != labels[0] and X.index.inferred_type == "string" and labels[0] in X.index
    else:
        is_row = not X.index.equals(sys.modules["pandas"].RangeIndex(len(X)))
    return {key: [value] for key, value in distinct_items(X)} if is_row else None


def distinct_items(row: Any) -> list[tuple[Any, Any]]:
    """The (name, value) pairs of a dict or of a pandas Series."""
    if not isinstance(row, Mapping) and not row.index.is_unique:
        repeated = dict.fromkeys(row.index[row.index.duplicated()])
        raise GramfitError(f"Several values of the row are named {listing(repeated)}. Rename them.")
    return list(row.items())


def check_indexes(arguments: Mapping[str, Any]) -> None:
    """Rows are paired by position, which is wrong for pandas objects in different orders."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    named: dict[str, Any] = {}
    for name, value in arguments.items():
        is_dict = isinstance(value, Mapping)
        named |= {f"{name}[{key!r}]": v for key, v in value.items()} if is_dict else {name: value}
    first = None
    for name, value in named.items():
        if isinstance(value, pandas.Series | pandas.DataFrame):
            first = first or name
            index = named[first].index
            if len(index) == len(value) and not index.equals(value.index):
                raise GramfitError(
                    f"The pandas indexes of {first} and {name} differ, so their rows may not "
                    f"match. Align them with {name}.loc[{first}.index], or pair them by position "
                    f"with {name}.to_numpy()."
                )


def label_text(label: Any) -> str:
    """One text for labels that are equal: 1 and 1.0, or an instant in any zone."""
    if isinstance(label, str):
        return label
    if isinstance(label, Real | Decimal) and not isinstance(label, bool | np.timedelta64):
        number: Any = label
        return str(int(number) if abs(number) != np.inf and number == int(number) else number)
    if isinstance(label, datetime.datetime) and label.utcoffset() is not None:
        return str(label.astimezone(datetime.UTC))
    return str(label)


def cluster_labels(cluster: Any) -> "pl.Series":
    """A column in which equal labels are equal values. None may be missing."""
    import polars as pl

    from gramfit.core.times import instants
    from gramfit.data.frames.objects import from_array

    if isinstance(cluster, pl.Series) and not cluster.dtype.is_object():
        keys = instants(cluster).alias("")  # Polars reads a name such as ^a$ as a pattern
        if keys.dtype.is_nested():
            raise GramfitError(f"cluster holds {keys.dtype}. Make its labels text or numbers.")
    elif (array := as_array(cluster, "cluster")).ndim != 1:
        raise GramfitError("For `fit`, cluster is an array with one label for each row.")
    elif array.dtype.kind in "biufMmU":
        keys = from_array("", array)
    else:
        texts = [None if is_missing(label) else label_text(label) for label in array.tolist()]
        keys = pl.Series(texts, dtype=pl.String)
    keys = keys.fill_nan(None) if keys.dtype.is_float() else keys
    if keys.has_nulls():
        row = keys.is_null().arg_max()
        raise GramfitError(f"There is a missing value in row {row} of cluster. Give it a label.")
    return keys
