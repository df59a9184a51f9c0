"""How well a model fits, as R defines it. What a model lacks is NaN, and `absent` says why.

Sums of squares are carried as their roots, which stay in range for data in any units.
"""

import math

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.estimators.constrained.inference import Restricted
from gramfit.inference import definitions
from gramfit.inference.result import Result
from gramfit.linalg.cholesky import Cholesky
from gramfit.linalg.collinearity import estimable
from gramfit.linalg.moments import centred

_TESTS = ("t_value", "p_value", "f_value", "f_p_value")
_ERRORS = ("std_error", "conf_low", "conf_high", *_TESTS)
_LIKELIHOOD = ("log_likelihood", "aic", "bic")


def observations(result: Result) -> float:
    """n, as an int where it is whole."""
    moments = result.moments
    n = definitions.observations(moments.rows, moments.weight, result.options.frequency)
    return int(n) if n % 1 == 0 else n


def df_resid(result: Result) -> float:
    return definitions.df_resid(observations(result), parameters(result))


def parameters(result: Result) -> float:
    """k: the degrees of freedom that the fit used up."""
    return result.inference.parameters if result.inference else math.nan


def df_tests(result: Result) -> float:
    """The degrees of freedom of t and F tests."""
    df = df_resid(result)
    return result.options.covariance.df_tests(df) if result.sandwich else df


def sigma(result: Result) -> float:
    return float(definitions.sigma(result.solution.residual_norm, float(df_resid(result))))


def total_norm(result: Result) -> float:
    """√TSS: about the mean, or about zero without an intercept or absorbed effects."""
    return result.absorbed.total_norm if result.absorbed else _within_norm(result)


def _within_norm(result: Result) -> float:
    """`total_norm`, of what any absorbed effects leave of the response."""
    if (explained := _explained(result)) is not None:
        return math.hypot(*explained, _resolved_norm(result))
    squares = centred(result.moments, result.design.intercept)[-1, -1]
    return math.sqrt(max(squares, 0.0)) / result.moments.scales[-1]


def r_squared(result: Result) -> float:
    """1 - RSS / TSS."""
    if result.absorbed:
        return _one_less_share(result, total_norm(result))
    return _within_r_squared(result)


def within_r_squared(result: Result) -> float:
    """R² of the residualised response. NaN without absorbed effects."""
    return _within_r_squared(result) if result.absorbed else math.nan


def _within_r_squared(result: Result) -> float:
    total = _within_norm(result)
    if (explained := _explained(result)) is not None:
        return definitions.r_squared(math.hypot(*explained), total)
    return _one_less_share(result, total)


def _one_less_share(result: Result, total: float) -> float:
    ratio = result.solution.residual_norm / total if total else math.nan
    return 1 - ratio * ratio


def adj_r_squared(result: Result) -> float:
    """1 - (1 - R²) (n - 1) / (n - k), with n in place of n - 1 without an intercept."""
    df, total = df_resid(result), total_norm(result)
    if not df > 0 or total == 0:
        return math.nan
    ratio = _resolved_norm(result) / total
    return 1 - ratio * ratio * (observations(result) - result.has_constant) / df


def log_likelihood(result: Result) -> float:
    """(Σ log w - n (log 2π + 1 + log(RSS / n))) / 2, the first sum for precision weights only."""
    n, norm = observations(result), result.solution.residual_norm
    if result.inference is None or result.design.endogenous or not norm > 0:
        return math.nan
    log_weight = 0.0 if result.options.frequency else result.moments.log_weight
    return (log_weight - n * (math.log(2 * math.pi / n) + 1 + 2 * math.log(norm))) / 2


def aic(result: Result) -> float:
    """2 (k + 1) - 2 log L: sigma is a parameter too."""
    return 2 * (parameters(result) + 1) - 2 * log_likelihood(result)


def bic(result: Result) -> float:
    """(k + 1) log n - 2 log L."""
    return (parameters(result) + 1) * math.log(observations(result)) - 2 * log_likelihood(result)


def coefficients(result: Result) -> np.ndarray:
    """NaN where aliased."""
    coef = result.solution.linear_predictor.coef[0, result.shown] + 0.0  # a copy, without -0.0
    if result.inference and result.inference.cholesky.rank < len(coef):
        coef[result.inference.aliased - result.shown.start] = np.nan
    return coef


def estimable_coefficients(result: Result) -> np.ndarray:
    """False for each coefficient that was dropped, or that depends on which column was."""
    if result.inference is None or not result.aliased:
        return np.ones(len(result.names), bool)
    inference, cholesky = result.inference, result.inference.cholesky
    own = inference.null_space if isinstance(inference, Restricted) else np.eye(len(cholesky.kept))
    return estimable(cholesky, own[result.shown])


def absent(result: Result) -> dict[str, str]:
    """The reason for each statistic that the model doesn't have."""
    inference, norm = result.inference, result.solution.residual_norm
    reasons: list[tuple[tuple[str, ...], str]] = []
    spread = ("sigma", *_ERRORS, *_LIKELIHOOD)
    if inference is None:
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
    if result.absorbed and _within_norm(result) == 0:
        reasons.append((("within_r_squared",), "the effects absorb the response"))
    if result.design.endogenous:
        reasons.append((_LIKELIHOOD, "two-stage least squares maximises no likelihood"))
    if result.sandwich and result.sandwich.undefined:
        reasons.append((_ERRORS, result.sandwich.undefined))
    if isinstance(inference, Restricted) and not inference.allows_null_model:
        reasons.append((("f_value", "f_p_value"), "the restrictions rule out the null model"))
    if inference and inference.cholesky.rank == result.design.intercept:
        reasons.append((("f_value", "f_p_value"), "the model has no predictors"))
    found: dict[str, str] = {}
    for names, reason in reasons:
        found |= {name: reason for name in names if name not in found}
    return found


def require_cholesky(result: Result, wanted: str) -> Cholesky:
    """The factor of the bread, or an error saying why the model has no `wanted`."""
    if result.inference is None:
        raise GramfitError(f"This model has no {wanted}: {result.solution.no_inference}.")
    return result.inference.cholesky


def require(result: Result, statistic: str, wanted: str) -> Cholesky:
    """`require_cholesky`, for a model that must also have this statistic."""
    if reason := absent(result).get(statistic):
        raise GramfitError(f"This model has no {wanted}: {reason}.")
    return require_cholesky(result, wanted)


def _resolved_norm(result: Result) -> float:
    """Beside the total, a norm too small to resolve is zero to every digit."""
    return 0.0 if math.isnan(result.solution.residual_norm) else result.solution.residual_norm


def _explained(result: Result) -> np.ndarray | None:
    return result.inference.explained() if result.inference else None
