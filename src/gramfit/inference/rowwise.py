"""A value for each row: predictions, their intervals, and each row's influence on the fit."""

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Part, Rows
from gramfit.inference import existence, goodness
from gramfit.inference.basis import Basis, in_chunks, stays_sparse, variances
from gramfit.inference.distributions import t_multiplier
from gramfit.inference.result import Result
from gramfit.linalg.linear_predictor import fitted_in_parts

_INFLUENCE = "fitted", "residual", "leverage", "studentized", "cooks_distance"


def margins(
    result: Result, basis: Basis, rows: Rows, level: float, weights: np.ndarray | float | None
) -> np.ndarray:
    """Half the width of each interval: for the mean, or given their weights, for new responses."""
    multiplier = t_multiplier(level, goodness.df_tests(result)) * goodness.sigma(result)
    sparse, sandwich = stays_sparse(rows), result.sandwich

    def forms(matrix: np.ndarray | None) -> np.ndarray:
        of = variances(basis, sparse, matrix)
        return np.concatenate(list(in_chunks(lambda _, some: of(some), rows, sparse)))

    with np.errstate(invalid="ignore", divide="ignore"):
        variance = forms(sandwich.meat if sandwich else None)
        if sandwich and existence.is_singular(sandwich.meat):
            variance[existence.undefined(result, forms)] = np.nan
        if weights is not None:
            variance += 1 / weights
        return multiplier * np.sqrt(variance, out=variance)


def influence(result: Result, basis: Basis | None, part: Part) -> dict[str, np.ndarray]:
    """Fitted values and residuals; then, as R's hatvalues, rstudent and cooks.distance.

    With frequency weights, they are those of one copy of the row.
    """
    sparse, table = stays_sparse(part.rows), np.empty((len(_INFLUENCE), part.rows.size))
    leverages = None if basis is None else variances(basis, sparse)
    parameters = result.inference.parameters if result.inference else 0
    sigma, df = goodness.sigma(result) or np.nan, float(goodness.df_resid(result))

    @np.errstate(all="ignore")
    def fill(start: int, rows: Rows) -> None:
        some = table[:, start : start + rows.size]
        fit, errors, leverage, studentized, cooks = some
        fit[:], low = fitted_in_parts(result.solution.linear_predictor, rows)
        errors[:] = rows.y - fit - low
        leverage[:] = leverages(rows) if leverages else np.nan
        if rows.offset is not None:
            fit += rows.offset
        if result.absorbed:
            leverage += np.nan if part.leverage is None else part.leverage[start:][: rows.size]
        if rows.weights is not None:
            leverage[rows.weights == 0] = np.nan
            if not result.options.frequency:
                leverage *= rows.weights
                errors = errors * np.sqrt(rows.weights, dtype=float)
        kernels.measure_influence(errors, leverage, sigma, df, parameters, studentized, cooks)

    list(in_chunks(fill, part.rows, sparse))
    return dict(zip(_INFLUENCE, map(part.spread, table), strict=True))
