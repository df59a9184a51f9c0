"""A result and its rows as the arrays that its pictures show."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Source
from gramfit.estimators.base import CrossValidation
from gramfit.inference import goodness, prediction
from gramfit.inference.covariance import covariance
from gramfit.inference.result import Result
from gramfit.report import plots

_GRID = 200

# A column's label, its value in each row, and the function from other values to new rows.
Axis = tuple[str, np.ndarray, Callable[[np.ndarray], Source[Part]]]


def figure(
    result: Result, source: Source[Part] | None, axis: Axis | None, index: Any = None
) -> Any:
    """Every picture that the model and the rows, if any are given, allow."""
    solution, residuals, line = result.solution, None, None
    if source is not None:
        cholesky, columns = solution.cholesky, prediction.diagnostics(result, source)
        rank, df = (cholesky.rank, goodness.df_resid(result)) if cholesky else (0, 0)
        residuals = plots.Residuals(**columns, rank=rank, df_resid=df, index=index)
        line = _line(result, axis, columns["fitted"] + columns["residual"])
    elif solution.loss_history is None and solution.cross_validation is None:
        raise GramfitError("A model holds no rows, so give `plot` the data.")
    return plots.plot(
        result.design.text,
        residuals=residuals,
        line=line,
        loss_history=solution.loss_history,
        cross_validation=None
        if solution.cross_validation is None
        else _choice(solution.cross_validation),
    )


def row_index(*arguments: Any) -> Any:
    """The index of the first argument that is a pandas frame or series, if any is."""
    pandas = sys.modules.get("pandas")
    kinds = (pandas.DataFrame, pandas.Series) if pandas else ()
    return next((each.index for each in arguments if isinstance(each, kinds)), None)


def _choice(curve: CrossValidation) -> plots.CrossValidation:
    chosen = float(curve.alphas[curve.chosen])
    return plots.CrossValidation(curve.alphas, curve.errors, chosen, curve.std_errors)


def _line(result: Result, axis: Axis | None, y: np.ndarray) -> plots.Line | None:
    """The curve and its band, where one numeric column decides the prediction."""
    # With an aliased column, the data don't settle the curve between the rows.
    if axis is None or result.aliased or not np.isfinite(y).any():
        return None
    label, x, rows_at = axis
    used = x[np.isfinite(y)]
    grid = np.linspace(used.min(), used.max(), _GRID)
    predict = prediction.point_predictor(result)
    if np.isfinite(covariance(result).units).all():
        predict = prediction.interval_predictor(result, "confidence", 0.95, None)
    try:
        curve = prediction.joined(map(predict, rows_at(grid).batches()))
    except GramfitError:  # between the rows a term has no value, as factor(x) or 1/x may not
        return None
    response = result.design.response
    return plots.Line(
        label, response, x, y, grid, curve["fit"], curve.get("low"), curve.get("high")
    )
