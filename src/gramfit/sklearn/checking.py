"""scikit-learn's rules for input. Plain numbers skip its checks: the kernels find bad values.

So do times and masked arrays, which it would read as counts of ticks, and without their mask.
"""

import math
from collections.abc import Callable
from numbers import Number, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import _get_feature_names, check_array, check_scalar, validate_data

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Rows
from gramfit.data.arrays import (
    Arrays,
    as_array,
    columns_of,
    matched,
    named_row,
    numbers,
    open_arrays,
)
from gramfit.data.datetimes import holds_times
from gramfit.data.values import is_indexed, is_instance
from gramfit.design.arrays import ArrayDesign
from gramfit.inference.result import Options

_FEW_ROWS = 5000  # copying so short a column is quicker than asking a frame for it


class Training(NamedTuple):
    """The arguments of `fit`, in gramfit's terms."""

    source: Arrays
    design: ArrayDesign
    options: Options
    is_flat: bool  # whether y was given with one dimension

    @property
    def rows(self) -> Rows:
        return self.source.part.rows


def rows_to_predict(estimator: Any, X: Any) -> Arrays:
    labels = getattr(estimator, "feature_names_in_", None)
    width = getattr(estimator, "n_features_in_", None)
    if labels is None and _is_plain_array(X) and X.shape[1:] == (width,) and len(X):
        return _open(X, None, None)  # nothing is left for scikit-learn to check
    if labels is not None and (row := named_row(X, labels)):
        return _open(matched(row, labels, len(labels)), None, None)
    return _open(_predictors(estimator, X, reset=False), None, None)


def training_of(estimator: Any, X: Any, y: Any, weights: Any, reset: bool = True) -> Training:
    """With `reset`, the estimator learns the columns' number and names. Else they must match."""
    if y is None:
        raise GramfitError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    y, weights = response_and_weights(X, y, weights)
    source = _open(_predictors(estimator, X, reset), y, weights)
    names = getattr(estimator, "feature_names_in_", None)
    labels = None if names is None else tuple(names)
    design = ArrayDesign(source.width, bool(estimator.fit_intercept), labels, "y", source.zoned)
    return Training(source, design, Options(weighted=weights is not None), y.ndim == 1)


def response_and_weights(X: Any, y: Any, weights: Any) -> tuple[np.ndarray, Any]:
    _check_order(X, y=y, sample_weight=weights)
    if weights is not None and not isinstance(weights, Number):
        weights = _numbers(weights, "sample_weight")
    return _numbers(y, "y"), weights


def checked_alphas(alphas: Any, may_be_zero: bool) -> np.ndarray:
    """As a vector of floats."""
    given = np.atleast_1d(np.asarray(alphas, object))
    if given.ndim > 1 or not len(given):
        raise GramfitError("alphas must be a list of one number or more.")
    bounds = {"min_val": 0.0, "include_boundaries": "left" if may_be_zero else "neither"}
    for at, alpha in enumerate(given):
        if not math.isfinite(as_ours(check_scalar, alpha, f"alphas[{at}]", Real, **bounds)):
            raise GramfitError(f"alphas[{at}] == {alpha}, must be finite.")
    return given.astype(float)


def float_type(rows: Rows, *others: np.dtype) -> type[np.floating]:
    """That of the results. As in scikit-learn, float32 if that is the predictors' common type."""
    arrays = rows.dense if rows.sparse is None else (*rows.dense, rows.sparse.values)
    common = np.result_type(*{array.dtype for array in arrays}, *others)
    return np.float32 if common == np.float32 else np.float64


def as_ours(check: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Run a function of scikit-learn's. Its conventions fix the words of its errors."""
    try:
        return check(*args, **options)
    except ValueError as error:
        raise GramfitError(str(error)) from error
    except TypeError as error:
        raise WrongType(str(error)) from error


class WrongType(GramfitError, TypeError):
    """Values that aren't numbers, for which scikit-learn's conventions ask a TypeError."""


def _open(X: Any, y: Any, weights: Any) -> Arrays:
    source = open_arrays(X, y, weights, several_responses=True)
    assert isinstance(source, Arrays)  # scikit-learn's checks bring anything else into memory
    return source


def _predictors(estimator: Any, X: Any, reset: bool) -> Any:
    X = as_array(X, "X") if isinstance(X, list | tuple) else X
    matrix = _as_matrix(X)
    is_ours = matrix is not None or _is_plain_frame(X) or _is_misread(X)
    if is_ours and len(X.shape) == 2 and all(X.shape):
        as_ours(validate_data, estimator, _with_names(X), reset=reset, skip_check_array=True)
        return X if matrix is None else matrix
    rules = {"accept_sparse": "csr", "ensure_all_finite": False}
    return as_ours(validate_data, estimator, X, reset=reset, **rules)


def _as_matrix(X: Any) -> np.ndarray | None:
    """X as one plain array, where that is quicker than taking a frame's columns one by one."""
    if is_instance(X, "pandas", "DataFrame"):
        head = X.iloc[:1]
        if np.may_share_memory(head.to_numpy(), head.to_numpy()):  # they are views, not copies
            X = X.to_numpy()
    if _is_plain_frame(X) and len(X) <= _FEW_ROWS and len(set(X.dtypes)) == 1:
        X = X.to_numpy()
    return X if _is_plain_array(X) else None


def _with_names(X: Any) -> Any:
    """X, or a stand-in if this scikit-learn can't find the names in this Polars."""
    is_missed = is_instance(X, "polars", "DataFrame") and _get_feature_names(X) is None
    return _Interchange(X) if is_missed else X


class _Interchange:
    """The shape and names of a frame, by the interchange protocol that older versions ask for."""

    def __init__(self, frame: Any) -> None:
        self.shape, self._names = frame.shape, frame.columns

    def __len__(self) -> int:
        return int(self.shape[0])

    def __dataframe__(self) -> "_Interchange":
        return self

    def column_names(self) -> list[str]:
        return list(self._names)


def _numbers(values: Any, name: str) -> np.ndarray:
    is_listed = isinstance(values, list | tuple) or hasattr(values, "to_numpy")
    array = as_array(values, name) if is_listed else values
    if _is_plain_array(array) and array.size:
        return array
    if _is_misread(array):
        return numbers(array, name)
    rules = {"dtype": np.float64, "ensure_2d": False, "ensure_all_finite": False}
    return as_ours(check_array, array, input_name=name, **rules)


def _is_plain_array(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype.kind in "fiub"


def _is_plain_frame(X: Any) -> bool:
    """Whether it's a frame of numbers that NumPy holds as they are."""
    if is_instance(X, "polars", "DataFrame"):
        return all(dtype.is_float() or _is_numpy_integer(dtype) for dtype in X.dtypes)
    return is_instance(X, "pandas", "DataFrame") and all(
        isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in X.dtypes
    )


def _is_numpy_integer(dtype: Any) -> bool:
    return dtype.is_integer() and not str(dtype).endswith("128")


def _is_misread(values: Any) -> bool:
    """Whether scikit-learn's conversion would fail, or differ from that of `gramfit.fit`."""
    if is_instance(values, "pandas", "DataFrame"):
        return any(map(holds_times, columns_of(values)))
    if is_instance(values, "polars", "DataFrame") or is_instance(values, "pyarrow", "Table"):
        return True
    if not isinstance(values, np.ndarray) or values.ndim not in (1, 2) or not values.size:
        return False
    columns = values.reshape(len(values), -1).T
    return isinstance(values, np.ma.MaskedArray) or any(map(holds_times, columns))


def _check_order(X: Any, **others: Any) -> None:
    """Rows pair up by position. Refuse that only where the labels show another pairing."""
    for name, other in others.items():
        if is_indexed(X) and is_indexed(other):
            mine, theirs = X.index, other.index
            if len(mine) == len(theirs) and not mine.equals(theirs) and set(mine) == set(theirs):
                raise GramfitError(
                    f"X and {name} have the same pandas index in different orders, so their rows "
                    f"may not match. Align them with {name}.loc[X.index], or pair them by "
                    f"position with {name}.to_numpy()."
                )
