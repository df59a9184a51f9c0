"""Predictions for new rows: the steps that `Model` and `gramfit predict` share."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from gramfit.core.errors import MissingColumn
from gramfit.data.arrays import check_indexes
from gramfit.fitting.inputs import inputs_for
from gramfit.inference import prediction
from gramfit.inference.result import Result

if TYPE_CHECKING:
    import polars as pl

    from gramfit.data.table import LocalTable

T = TypeVar("T")


def intervals(
    result: Result,
    new: Any,
    read: Mapping[str, Any],
    kind: prediction.Interval,
    level: float,
    weights: Any,
) -> dict[str, np.ndarray]:
    """The columns `fit`, `low` and `high`, for all the new rows."""
    check_indexes({"new": new, "weights": weights})
    open_rows = inputs_for(result, new, read).to_predict
    source, predict = _for_intervals(result, kind, level, weights, open_rows)
    return prediction.joined(map(predict, prediction.checked_length(source.batches(), weights)))


def copy_with_predictions(
    result: Result,
    file: str,
    read: Mapping[str, Any],
    kind: prediction.Interval | None,
    level: float,
    weights: str | None,
) -> tuple["LocalTable", Iterator["pl.DataFrame"]]:
    """The file's table, and batches of its cells with `fit` added, or a `kind` of interval too."""
    import polars as pl

    from gramfit.fitting.table_inputs import table_to_predict

    open_rows = partial(table_to_predict, result, file, read)
    if kind is None:
        (opened, encode), predict = open_rows(None), prediction.point_predictor(result)
    else:
        (opened, encode), predict = _for_intervals(result, kind, level, weights, open_rows)
    table = cast("LocalTable", opened)  # as every file's is

    def frames() -> Iterator[pl.DataFrame]:
        for batch, cells in table.verbatim():
            for name, values in predict(encode(batch)).items():
                name = f"{name}[{result.design.response}]"
                while name in cells.columns:  # from an earlier prediction, which must survive
                    name += "_"
                cells = cells.with_columns(pl.Series(name, values))
            yield cells

    return table, frames()


def _for_intervals(
    result: Result,
    kind: prediction.Interval,
    level: float,
    weights: Any,
    open_rows: Callable[[str | None], T],
) -> tuple[T, prediction.Predictor]:
    """The rows, opened with their column of weights if one is needed, and what predicts them."""
    column = prediction.weight_column(result, kind, weights)
    predict = prediction.interval_predictor(result, kind, level, weights)
    try:
        return open_rows(column), predict
    except MissingColumn as error:
        raise prediction.explained(error, column) from None
