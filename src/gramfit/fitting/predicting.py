"""Predictions for new rows: the steps that `Model` and `gramfit predict` share."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast, get_args

import numpy as np

from gramfit.core.arguments import choice
from gramfit.core.errors import MissingColumn
from gramfit.core.faults import checked
from gramfit.core.rows import Part
from gramfit.data.arrays import check_indexes
from gramfit.data.arrays.labels import named_row
from gramfit.design.arrays import ArrayDesign
from gramfit.fitting.array_inputs import ArrayInputs
from gramfit.fitting.inputs import inputs_for
from gramfit.inference import prediction
from gramfit.inference.result import Result
from gramfit.linalg import linear_predictor

if TYPE_CHECKING:
    import polars as pl

    from gramfit.data.table import LocalTable
    from gramfit.design.formula import FormulaDesign

T = TypeVar("T")
Unseen = Literal["error", "missing"]


def for_unseen(result: Result, unseen: Unseen) -> Result:
    """The result, set to treat a row with a new level as asked. Arrays have no levels."""
    if choice("unseen", unseen, get_args(Unseen)) == "error":
        return result
    return _with_formula(result, unseen=unseen)


def to_read_again(result: Result, data: Any) -> Any:
    """The rows, in a form that can be opened more than once, as an iterator can't."""
    if isinstance(result.design, ArrayDesign):
        return data
    from gramfit.data.opening import rereadable

    return rereadable(data)


def takes_as_row(result: Result, new: Any) -> bool:
    """Whether, if this is a pandas Series, the model takes it as a row and not as a column."""
    design = result.design
    return not isinstance(design, ArrayDesign) or named_row(new, design.labels) is not None


def points(result: Result, new: Any, read: Mapping[str, Any]) -> np.ndarray:
    parts = inputs_for(result, new, read).to_predict().batches()
    return prediction.joined(map(prediction.point_predictor(result), parts))["fit"]


def residuals(result: Result, data: Any, y: Any, read: Mapping[str, Any]) -> np.ndarray:
    """Response less prediction, for each row. The fit's weights and `where` play no part."""
    inputs = inputs_for(_with_formula(result, weights=None), data, read, y)
    source = inputs.unchecked() if isinstance(inputs, ArrayInputs) else inputs.to_score(None)

    def of_part(part: Part) -> np.ndarray:
        values, _ = linear_predictor.residuals(result.solution.linear_predictor, part.rows)
        if not np.isfinite(values).all():
            checked(result.design.names, part)
        return part.spread(values)

    return np.concatenate([*map(of_part, source.batches())])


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
    typed: bool = False,
) -> tuple["LocalTable", Iterator["pl.DataFrame"]]:
    """The file's table, and batches of its cells with `fit` added, or a `kind` of interval too.

    Cells stay as they stood. With `typed`, they are as `typed_cells` gives them.
    """
    import polars as pl

    from gramfit.fitting.copied_cells import typed_cells
    from gramfit.fitting.table_inputs import table_to_predict

    open_rows = partial(table_to_predict, result, file, read)
    if kind is None:
        (opened, encode), predict = open_rows(None), prediction.point_predictor(result)
    else:
        (opened, encode), predict = _for_intervals(result, kind, level, weights, open_rows)
    table = cast("LocalTable", opened)  # as every file's is
    design = cast("ArrayDesign | FormulaDesign", result.design)
    measured = design.names if isinstance(design, ArrayDesign) else design.measured_columns

    def frames() -> Iterator[pl.DataFrame]:
        for batch, cells in typed_cells(table, measured) if typed else table.verbatim():
            for name, values in predict(encode(batch)).items():
                name = f"{name}[{result.design.response}]"
                while name in cells.columns:  # from an earlier prediction, which must survive
                    name += "_"
                cells = cells.with_columns(pl.Series(name, values, nan_to_null=True))
            yield cells

    return table, frames()


def _with_formula(result: Result, **changes: Any) -> Result:
    if isinstance(result.design, ArrayDesign):
        return result
    return result._replace(design=replace(cast("FormulaDesign", result.design), **changes))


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
