"""Checks of the arguments, kept here so that the algorithms can be read without them."""

import math
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from numbers import Integral, Rational, Real
from typing import Any

from gramfit.core.errors import GramfitError
from gramfit.scratch.arithmetic import Matrix, Number, Vector


def checked_matrix(rows: Any, name: str) -> Matrix:
    """A copy of `rows`, which must be equally long lists of finite numbers."""
    matrix = [
        _checked_vector(row, f"{name}[{i}]")
        for i, row in enumerate(_as_list(rows, name, "rows, such as [[1, 2], [3, 4]]"))
    ]
    for i, row in enumerate(matrix):
        if len(row) != len(matrix[0]):
            raise GramfitError(
                f"{name} is ragged: {name}[0] has length {len(matrix[0])}, "
                f"but {name}[{i}] has length {len(row)}."
            )
    return matrix


def _checked_vector(values: Any, name: str) -> Vector:
    """A copy of `values`, which must be finite numbers."""
    vector = _as_list(values, name, "numbers, such as [1] or [1, 2]")
    for i, value in enumerate(vector):
        if type(value) not in (float, int, Decimal):
            value = vector[i] = _plain_number(value, f"{name}[{i}]")
        if value != value or abs(value) == math.inf:
            raise GramfitError(f"{name}[{i}] is {value}. Every value must be a finite number.")
    return vector


def checked_data(X: Any, y: Any) -> tuple[Matrix, Vector]:
    """Copies of the features and the targets, which must match row for row."""
    X = _as_list(X, "X", "rows, such as [[1, 2], [3, 4]]")
    if not any(isinstance(row, Iterable) for row in X):  # a flat list is one feature
        X = [[value] for value in _checked_vector(X, "X")]
    X, y = checked_matrix(X, "X"), _checked_vector(y, "y")
    if len(X) != len(y):
        raise GramfitError(f"X has {len(X)} rows, but y has {len(y)} values. They must match.")
    return X, y


def _as_list(items: Any, name: str, of: str) -> list[Any]:
    if not isinstance(items, Iterable) or isinstance(items, str | bytes | Mapping | Set):
        raise GramfitError(f"{name} must be a list of {of}, not {items!r:.40}.")
    if not (copy := list(items)):
        raise GramfitError(f"{name} is empty. It must be a list of {of}.")
    return copy


def _plain_number(value: Any, name: str) -> Number:
    """Python's own number for another library's, whose integers may overflow."""
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return value if isinstance(value, Rational) else float(value)
    raise GramfitError(f"{name} is {value!r:.40}, which is not a real number.")
