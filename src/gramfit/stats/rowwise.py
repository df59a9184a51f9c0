"""A value for each row: predictions, their intervals, and each row's influence on the fit."""

import numpy as np

from gramfit.result import Result
from gramfit.rows import Part, Rows
from gramfit.solvers.line import fitted, residuals
from gramfit.stats import goodness
from gramfit.stats.basis import Basis, variances
from gramfit.stats.distributions import t_multiplier
from gramfit.stats.sandwich import FULL_LEVERAGE


def margins(
    result: Result, basis: Basis, rows: Rows, level: float, weights: np.ndarray | float | None
) -> np.ndarray:
    """Half the width of each interval: for the mean, or given their weights, for new responses."""
    multiplier = t_multiplier(level, goodness.df_tests(result)) * goodness.sigma(result)
    with np.errstate(invalid="ignore", divide="ignore"):
        variance = variances(basis, rows, result.sandwich.meat if result.sandwich else None)
        return multiplier * np.sqrt(variance if weights is None else variance + 1 / weights)


def influence(result: Result, basis: Basis | None, part: Part) -> dict[str, np.ndarray]:
    """Fitted values and residuals; then, as R's hatvalues, rstudent and cooks.distance.

    With frequency weights, they are those of one copy of the row.
    """
    rows, line = part.rows, result.solution.line
    errors = residuals(line, rows)[0]
    leverage, studentized, cooks = (np.full(rows.size, np.nan) for _ in range(3))
    if basis is not None:
        weights = 1.0 if rows.weights is None or result.options.frequency else rows.weights
        df, rank = goodness.df_resid(result), basis.transform.shape[1]
        with np.errstate(all="ignore"):
            leverage = variances(basis, rows) * weights
            leverage[abs(leverage - 1) < 1 - FULL_LEVERAGE] = 1.0
            spare = np.where(leverage < 1, 1 - leverage, np.nan)
            standardized = errors / (goodness.sigma(result) or np.nan) * np.sqrt(weights / spare)
            squares = standardized * standardized
            cooks = squares * leverage / (spare * rank)
            if df > 1:
                rest = df - squares  # RSS / sigma² without the row
                rest[abs(rest) < 1e-13 * df] = 0.0
                studentized = standardized * np.sqrt((df - 1) / rest)
        if rows.weights is not None:
            for values in (leverage, studentized, cooks):
                values[rows.weights == 0] = np.nan
    columns = {
        "fitted": fitted(line, rows),
        "residual": errors,
        "leverage": leverage,
        "studentized": studentized,
        "cooks_distance": cooks,
    }
    return {name: part.spread(values) for name, values in columns.items()}
