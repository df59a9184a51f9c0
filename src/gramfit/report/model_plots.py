"""A result and its rows as the arrays that its pictures show."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Source
from gramfit.data.values import is_indexed
from gramfit.estimators.base import Solution
from gramfit.estimators.penalised.cross_validation import standardised_path
from gramfit.estimators.penalised.penalties import Penalty
from gramfit.estimators.wide.unsummed import MOST_SAVED
from gramfit.inference import goodness, influence, prediction
from gramfit.inference.covariance_matrix import covariance
from gramfit.inference.prediction import SolePredictor
from gramfit.inference.result import Result
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.least_squares import least_squares
from gramfit.report import plots
from gramfit.report.plot_data import CoefficientPath, CrossValidation, Line, Residuals

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_GRID = 200


def figure(
    result: Result,
    source: Source[Part] | None,
    predictor: SolePredictor | None,
    index: pd.Index | None = None,
) -> Figure:
    """Every picture that the model and the rows, if any are given, allow."""
    result = result.with_moments(MOST_SAVED)
    solution, residuals, line = result.solution, None, None
    path = _coefficient_path(result)
    if source is not None:
        inference, columns = result.inference, influence.diagnostics(result, source)
        rank, df = (inference.parameters, goodness.df_resid(result)) if inference else (0, 0)
        residuals = Residuals(**columns, rank=rank, df_resid=df, index=index)
        line = _line(result, predictor, columns["fitted"] + columns["residual"])
    elif solution.loss_history is None and solution.cross_validation is None and path is None:
        raise GramfitError("A model holds no rows, so give `plot` the data.")
    return plots.plot(
        result.design.text,
        residuals=residuals,
        line=line,
        loss_history=solution.loss_history,
        least_loss=math.nan if solution.loss_history is None else _least_loss(result),
        cross_validation=_cross_validation(solution),
        path=path,
    )


def row_index(*arguments: Any) -> pd.Index | None:
    """The index of the first argument that is a pandas frame or series, if any is."""
    return next((each.index for each in arguments if is_indexed(each)), None)


def _least_loss(result: Result) -> float:
    """The mean squared error of exact least squares; NaN if it is too small to resolve."""
    exact = least_squares(factorise(result.moments, result.design.intercept), None)
    return exact.residual_norm / result.moments.weight * exact.residual_norm


def _cross_validation(solution: Solution) -> CrossValidation | None:
    if (curve := solution.cross_validation) is None:
        return None
    chosen, least = float(curve.alphas[curve.chosen]), float(curve.alphas[curve.errors.argmin()])
    one_se = getattr(solution.estimator, "one_se", False)
    return CrossValidation(
        curve.alphas, curve.errors, chosen, curve.std_errors, least if one_se else None
    )


def _coefficient_path(result: Result) -> CoefficientPath | None:
    penalty, design = result.solution.estimator, result.design
    if not (isinstance(penalty, Penalty) and penalty.alpha and design.width and result.has_moments):
        return None
    alphas, coef = standardised_path(result.moments, design.intercept, penalty.form, penalty.alpha)
    return CoefficientPath(alphas, coef, design.names, penalty.alpha)


def _line(result: Result, predictor: SolePredictor | None, y: np.ndarray) -> Line | None:
    """The curve and its band, where one numeric column decides the prediction."""
    # With an aliased column, the data don't settle the curve between the rows.
    if predictor is None or result.aliased or not np.isfinite(y).any():
        return None
    label, x, rows_at = predictor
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
    return Line(label, response, x, y, grid, curve["fit"], curve.get("low"), curve.get("high"))
