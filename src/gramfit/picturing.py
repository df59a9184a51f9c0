"""A result and its rows as the arrays that its pictures show."""

import sys
from typing import Any

import numpy as np

from gramfit import inputs, prediction
from gramfit.errors import GramfitError
from gramfit.report import plots
from gramfit.result import Columns, Result
from gramfit.rows import Part, Source
from gramfit.solvers.solution import Curve
from gramfit.stats import goodness
from gramfit.stats.covariance import covariance

_GRID = 200
_DAY = 86_400_000_000  # in microseconds


def figure(result: Result, source: Source[Part] | None, index: Any = None) -> Any:
    """Every picture that the model and the rows, if any are given, allow."""
    solution, residuals, line = result.solution, None, None
    if source is not None:
        factor, columns = solution.factor, prediction.diagnostics(result, source)
        rank, df = (factor.rank, goodness.df_resid(result)) if factor else (0, 0)
        residuals = plots.Residuals(**columns, rank=rank, df_resid=df, index=index)
        line = _line(result, source, columns["fitted"] + columns["residual"])
    elif solution.loss_history is None and solution.curve is None:
        raise GramfitError("A model holds no rows, so give `plot` the data.")
    return plots.plot(
        result.design.text,
        residuals=residuals,
        line=line,
        loss_history=solution.loss_history,
        cross_validation=None if solution.curve is None else _choice(solution.curve),
    )


def row_index(*arguments: Any) -> Any:
    """The index of the first argument that is a pandas frame or series, if any is."""
    pandas = sys.modules.get("pandas")
    kinds = (pandas.DataFrame, pandas.Series) if pandas else ()
    return next((each.index for each in arguments if isinstance(each, kinds)), None)


def _choice(curve: Curve) -> plots.CrossValidation:
    chosen = float(curve.alphas[curve.chosen])
    return plots.CrossValidation(curve.alphas, curve.errors, chosen, curve.std_errors)


def _line(result: Result, source: Source[Part], y: np.ndarray) -> plots.Line | None:
    """The curve and its band, where one numeric column decides the prediction."""
    found = _sole_predictor(result, source)
    if found is None or not np.isfinite(y).any():
        return None
    name, x, is_date = found
    used = x[np.isfinite(y)]
    grid: Any = np.linspace(used.min(), used.max(), _GRID)
    new = grid
    if not isinstance(result.design, Columns):
        new = {name: (grid * _DAY).astype("datetime64[us]") if is_date else grid}
    # With an aliased column, the data don't settle the curve between the rows.
    if result.aliased:
        return None
    predict = prediction.point_predictor(result)
    if np.isfinite(covariance(result).units).all():
        predict = prediction.interval_predictor(result, "confidence", 0.95, None)
    try:
        curve = prediction.joined(map(predict, inputs.new_rows(result, new, {}).batches()))
    except GramfitError:  # between the rows a term has no value, as factor(x) or 1/x may not
        return None
    label = f"{name} (days since 1970-01-01)" if is_date else name
    response = result.design.response
    return plots.Line(
        label, response, x, y, grid, curve["fit"], curve.get("low"), curve.get("high")
    )


def _sole_predictor(result: Result, source: Source[Part]) -> tuple[str, np.ndarray, bool] | None:
    """Its name, its value in every row, and whether it is a date."""
    design = result.design
    if isinstance(design, Columns):
        dense = [part.rows.dense for part in source.batches()] if design.width == 1 else []
        if not dense or not all(dense):
            return None
        return design.names[0], np.concatenate([d[0].ravel() for d in dense]).astype(float), False
    if len(design.predict_columns) != 1:
        return None
    (name,) = design.predict_columns
    if design.kinds[name] not in ("number", "date"):
        return None
    assert isinstance(source, inputs.Encoded)
    columns = [batch.frame[name] for batch in source.table.select([name]).batches()]
    if is_date := design.kinds[name] == "date":
        columns = [column.dt.epoch("us") / _DAY for column in columns]
    return name, np.concatenate([column.cast(float).to_numpy() for column in columns]), is_date
