"""scikit-learn's rules for input. Plain numbers skip its checks: the kernels find bad values."""

import sys
from numbers import Number
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from gramfit.errors import GramfitError
from gramfit.sources.arrays import Arrays, open_arrays

_FEW_ROWS = 5000  # copying so short a column is quicker than asking a frame for it


def rows_to_predict(estimator: Any, X: Any) -> Arrays:
    return _open(_predictors(estimator, X, reset=False), None, None)


def rows_to_fit(estimator: Any, X: Any, y: Any, weights: Any, reset: bool) -> tuple[Arrays, int]:
    """The rows, and the number of dimensions that y was given with."""
    if y is None:
        raise GramfitError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    _check_order(X, y=y, sample_weight=weights)
    X, y = _predictors(estimator, X, reset), _numbers(y, "y")
    if weights is not None and not isinstance(weights, Number):
        weights = _numbers(weights, "sample_weight")
    return _open(X, y, weights), y.ndim


def _open(X: Any, y: Any, weights: Any) -> Arrays:
    source = open_arrays(X, y, weights, several_targets=True)
    assert isinstance(source, Arrays)  # scikit-learn's checks bring anything else into memory
    return source


def _predictors(estimator: Any, X: Any, reset: bool) -> Any:
    is_plain = _is_plain_array(X) or _is_plain_frame(X)
    if is_plain and len(X.shape) == 2 and all(X.shape):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        is_small_frame = hasattr(X, "columns") and X.shape[0] <= _FEW_ROWS
        return X.to_numpy() if is_small_frame and len(set(X.dtypes)) == 1 else X
    return validate_data(estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)


def _numbers(values: Any, name: str) -> np.ndarray:
    array = values.to_numpy() if hasattr(values, "to_numpy") else values
    if _is_plain_array(array) and array.size:
        return array
    return check_array(
        values, dtype=np.float64, ensure_2d=False, ensure_all_finite=False, input_name=name
    )


def _is_plain_array(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype.kind in "fiub"


def _is_plain_frame(X: Any) -> bool:
    """Whether it's a frame of numbers, whose columns can be read where they are."""
    if isinstance(X, _class("polars", "DataFrame")):
        return all(dtype.is_numeric() for dtype in X.dtypes)
    return isinstance(X, _class("pandas", "DataFrame")) and all(
        isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in X.dtypes
    )


def _check_order(X: Any, **others: Any) -> None:
    """Rows pair up by position. Refuse that only where the labels show another pairing."""
    labelled = _class("pandas", "DataFrame"), _class("pandas", "Series")
    for name, other in others.items():
        if isinstance(X, labelled) and isinstance(other, labelled):
            mine, theirs = X.index, other.index
            if len(mine) == len(theirs) and not mine.equals(theirs) and set(mine) == set(theirs):
                raise GramfitError(
                    f"X and {name} have the same pandas index in different orders, so their rows "
                    f"may not match. Align them with {name}.loc[X.index], or pair them by "
                    f"position with {name}.to_numpy()."
                )


def _class(module: str, name: str) -> Any:
    """A class for `isinstance`. If its module isn't loaded, nothing is an instance."""
    return getattr(sys.modules.get(module), name, ())
