"""What the labels of columns and rows say about arrays."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gramfit.core.errors import GramfitError, listing
from gramfit.data.values import distinct_items, is_instance, is_scalar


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


def check_indexes(arguments: Mapping[str, Any]) -> None:
    """Rows are paired by position, which is wrong for pandas objects in different orders."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    named: dict[str, Any] = {}
    for name, value in arguments.items():
        if value is None or type(value) is np.ndarray:  # the usual case, which must be quick
            continue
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
