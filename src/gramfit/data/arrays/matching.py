"""New predictors, held to the order, shape and time zones of the fitted ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gramfit.core.errors import GramfitError, suggestion
from gramfit.data.arrays.conversion import as_array
from gramfit.data.arrays.in_memory import Zones, is_frame, is_sparse, refuse_lazy
from gramfit.data.arrays.labels import column_labels, named_row
from gramfit.data.values import is_dask


def matched(X: Any, labels: Sequence[str] | None, width: int) -> Any:
    """New predictors arranged as the fitted ones were: by name where both have names."""
    if type(X) is not np.ndarray:
        if is_sparse(X):
            return X
        refuse_lazy(X)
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
    if not is_frame(X):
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
