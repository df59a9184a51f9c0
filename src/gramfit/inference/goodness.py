"""How well a model fits, as R defines it. What a model lacks is NaN, and `absent` says why.

Sums of squares are carried as their roots, which stay in range for data in any units.
"""

import math

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.inference.result import Result
from gramfit.linalg.cholesky import Cholesky, effects
from gramfit.linalg.collinearity import estimable
from gramfit.linalg.moments import centred

_TESTS = ("t_value", "p_value", "f_value", "f_p_value")
_ERRORS = ("std_error", "conf_low", "conf_high", *_TESTS)
_LIKELIHOOD = ("log_likelihood", "aic", "bic")


def observations(result: Result) -> float:
    """n: with frequency weights, the number of rows that they stand for."""
    if not result.options.frequency:
        return result.moments.rows
    weight = result.moments.weight
    return int(weight) if weight.is_integer() else weight


def df_resid(result: Result) -> float:
    """n - rank."""
    cholesky = result.solution.cholesky
    return math.nan if cholesky is None else max(observations(result) - cholesky.rank, 0)


def df_tests(result: Result) -> float:
    """The degrees of freedom of t and F tests: G - 1 with G clusters."""
    clusters = result.sandwich and result.sandwich.clusters
    return clusters - 1 if clusters else df_resid(result)


def sigma(result: Result) -> float:
    """sqrt(RSS / (n - rank))."""
    df = df_resid(result)
    return result.solution.residual_norm / math.sqrt(df) if df > 0 else math.nan


def total_norm(result: Result) -> float:
    """sqrt(TSS): about the mean, or about zero without an intercept."""
    cholesky, moments = result.solution.cholesky, result.moments
    if cholesky is not None:
        return math.hypot(*effects(cholesky)[1:], _resolved_norm(result))
    squares = centred(moments, result.design.intercept)[-1, -1]
    return math.sqrt(max(squares, 0.0)) / moments.scales[-1]


def r_squared(result: Result) -> float:
    """1 - RSS / TSS."""
    cholesky, total = result.solution.cholesky, total_norm(result)
    if total == 0:
        return math.nan
    if cholesky is None:
        ratio = result.solution.residual_norm / total
        return 1 - ratio * ratio
    return (math.hypot(*effects(cholesky)[1:]) / total) ** 2  # keeps the digits of a tiny R²


def adj_r_squared(result: Result) -> float:
    """1 - (1 - R²) (n - 1) / (n - rank), with n in place of n - 1 without an intercept."""
    df, total = df_resid(result), total_norm(result)
    if not df > 0 or total == 0:
        return math.nan
    unexplained = (_resolved_norm(result) / total) ** 2
    return 1 - unexplained * (observations(result) - result.design.intercept) / df


def log_likelihood(result: Result) -> float:
    """(Σ log w - n (log 2π + 1 + log(RSS / n))) / 2, the first sum for precision weights only."""
    n, norm = observations(result), result.solution.residual_norm
    if result.solution.cholesky is None or not norm > 0:
        return math.nan
    log_weight = 0.0 if result.options.frequency else result.moments.log_weight
    return (log_weight - n * (math.log(2 * math.pi / n) + 1 + 2 * math.log(norm))) / 2


def aic(result: Result) -> float:
    """2k - 2 log L, where k counts the coefficients and sigma."""
    return 2 * _parameters(result) - 2 * log_likelihood(result)


def bic(result: Result) -> float:
    """k log n - 2 log L."""
    return _parameters(result) * math.log(observations(result)) - 2 * log_likelihood(result)


def coefficients(result: Result) -> np.ndarray:
    """NaN where aliased."""
    linear_predictor, cholesky = result.solution.linear_predictor, result.solution.cholesky
    coef = linear_predictor.coef[0, result.shown] + 0.0  # a copy, without negative zeros
    if cholesky is not None and cholesky.rank < len(coef):
        coef[~cholesky.kept[result.shown]] = np.nan
    return coef


def estimable_coefficients(result: Result) -> np.ndarray:
    """False for each coefficient that was dropped, or that depends on which column was."""
    cholesky = result.solution.cholesky
    if cholesky is None or not len(cholesky.aliased):
        return np.ones(len(result.names), bool)
    return estimable(cholesky, np.eye(len(cholesky.kept))[result.shown])


def absent(result: Result) -> dict[str, str]:
    """The reason for each statistic that the model doesn't have."""
    cholesky, norm = result.solution.cholesky, result.solution.residual_norm
    reasons: list[tuple[tuple[str, ...], str]] = []
    spread = ("sigma", *_ERRORS, *_LIKELIHOOD)
    if cholesky is None:
        reasons.append((("df_resid", "adj_r_squared", *spread), result.solution.no_inference))
    elif df_resid(result) == 0:
        reasons.append((("adj_r_squared", *spread), "there are no more rows than coefficients"))
    elif math.isnan(norm):
        reasons.append((spread, "the residuals are too small to resolve without the earlier rows"))
    if total_norm(result) == 0:
        shares = ("r_squared", "adj_r_squared")
        reasons.append(((*shares, *_TESTS, *_LIKELIHOOD), "the response is constant"))
    if norm == 0:
        reasons.append(
            ((*_TESTS, *_LIKELIHOOD), "the fit is perfect, so there is no error to measure")
        )
    if result.sandwich and result.sandwich.undefined:
        reasons.append((_ERRORS, result.sandwich.undefined))
    if cholesky is not None and cholesky.rank == result.design.intercept:
        reasons.append((("f_value", "f_p_value"), "the model has no predictors"))
    found: dict[str, str] = {}
    for names, reason in reasons:
        found |= {name: reason for name in names if name not in found}
    return found


def require_cholesky(result: Result, wanted: str) -> Cholesky:
    """The factor, or an error saying why the model has no `wanted`."""
    if result.solution.cholesky is None:
        raise GramfitError(f"This model has no {wanted}: {result.solution.no_inference}.")
    return result.solution.cholesky


def require(result: Result, statistic: str, wanted: str) -> Cholesky:
    """`require_cholesky`, for a model that must also have this statistic."""
    if reason := absent(result).get(statistic):
        raise GramfitError(f"This model has no {wanted}: {reason}.")
    return require_cholesky(result, wanted)


def _resolved_norm(result: Result) -> float:
    """Beside the total, a norm too small to resolve is zero to every digit."""
    return 0.0 if math.isnan(result.solution.residual_norm) else result.solution.residual_norm


def _parameters(result: Result) -> float:
    return math.nan if result.solution.cholesky is None else result.solution.cholesky.rank + 1
