"""Each fitted row's residual and influence, as R's hatvalues, rstudent and cooks.distance.

With frequency weights, they are those of one copy of the row.
"""

import numpy as np

from gramfit import kernels
from gramfit.core.errors import warn
from gramfit.core.rows import Part, Rows, Source
from gramfit.inference import goodness
from gramfit.inference.absorbed import TOO_MANY_LEVELS
from gramfit.inference.agreement import fitted_rows, with_response_as_predictor
from gramfit.inference.basis import Basis, basis_of, in_chunks, stays_sparse, variances
from gramfit.inference.high_leverage import HIGH_LEVERAGE, is_precise, one_minus_leverage
from gramfit.inference.prediction import joined
from gramfit.inference.result import Result
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.linear_predictor import fitted_in_parts

_COLUMNS = "fitted", "residual", "leverage", "studentized", "cooks_distance"
_NOTHING_LEFT = 1e-24  # of the residual sum of squares: the other rows are fitted perfectly


def diagnostics(result: Result, source: Source[Part]) -> dict[str, np.ndarray]:
    inference = None if result.design.endogenous else result.inference
    basis = basis_of(inference.cholesky, inference.row_columns) if inference else None
    table = joined(_of_part(result, basis, part) for part in fitted_rows(source, result).batches())
    if basis and result.absorbed and np.isnan(table["leverage"]).all():
        warn(f"Leverage, and what rests on it, is NaN: {TOO_MANY_LEVELS}.")
    return table


def _of_part(result: Result, basis: Basis | None, part: Part) -> dict[str, np.ndarray]:
    sparse, table = stays_sparse(part.rows), np.empty((len(_COLUMNS), part.rows.size))
    leverages = None if basis is None else variances(basis, sparse)
    parameters = result.inference.parameters if result.inference else 0
    sigma, df = goodness.sigma(result) or np.nan, float(goodness.df_resid(result))

    @np.errstate(all="ignore")
    def fill(start: int, rows: Rows) -> None:
        span = slice(start, start + rows.size)
        fit, errors, leverage, studentized, cooks = table[:, span]
        fit[:], low = fitted_in_parts(result.solution.linear_predictor, rows)
        errors[:] = rows.y - fit - low
        leverage[:] = leverages(rows) if leverages else np.nan
        if rows.offset is not None:
            fit += rows.offset
        if result.absorbed:
            leverage += np.nan if part.leverage is None else part.leverage[span]
        if rows.weights is not None:
            leverage[rows.weights == 0] = np.nan
            if not result.options.frequency:
                leverage *= rows.weights
                errors = errors * np.sqrt(rows.weights, dtype=float)
        extreme = kernels.measure_influence(
            errors, leverage, sigma, df, parameters, HIGH_LEVERAGE, studentized, cooks
        )
        if extreme and result.is_plain:
            _refine(result, rows, errors / sigma, leverage, studentized, cooks)

    list(in_chunks(fill, part.rows, sparse))
    return dict(zip(_COLUMNS, map(part.spread, table), strict=True))


def _refine(
    result: Result,
    rows: Rows,
    errors: np.ndarray,
    leverage: np.ndarray,
    studentized: np.ndarray,
    cooks: np.ndarray,
) -> None:
    """Rewrite the last two for rows of high leverage, and gross outliers. `errors` are in sigmas.

    Let g = h + e² / RSS be a row's leverage among the columns [X, y]. Without the row, RSS shrinks
    by the factor (1 - g) / (1 - h).
    """
    cholesky, df = goodness.require_cholesky(result, "leverage"), goodness.df_resid(result)
    at = np.flatnonzero((leverage + errors**2 / df > HIGH_LEVERAGE) & (leverage < 1))
    if not len(at) or df <= 1 or not is_precise(cholesky):
        return
    moments, frequency = result.moments, result.options.frequency
    with_y = factorise(moments._replace(predictors=rows.width + 1, responses=0), cholesky.intercept)
    if with_y.rank == cholesky.rank or not is_precise(with_y):
        return
    one_minus_h = one_minus_leverage(cholesky, rows, at, frequency)
    one_minus_g = one_minus_leverage(with_y, with_response_as_predictor(rows), at, frequency)
    one_minus_g[one_minus_g < _NOTHING_LEFT] = 0.0
    studentized[at] = errors[at] * np.sqrt((df - 1) / (df * one_minus_g))
    cooks[at] = (errors[at] / one_minus_h) ** 2 * leverage[at] / cholesky.rank
