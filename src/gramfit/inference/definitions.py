"""The basic statistics of a fit, each defined once. They take floats, or arrays for many fits.

Sums of squares are given as their roots, which stay in range for data in any units.
"""

from typing import TypeVar

import numpy as np

from gramfit.inference.distributions import t_multiplier, t_p_value

Value = TypeVar("Value", float, np.ndarray)


def observations(rows: Value, total_weight: Value, frequency: bool) -> Value:
    """n: the rows of positive weight, or with frequency weights the rows that they stand for."""
    return total_weight if frequency else rows


def df_resid(n: Value, parameters: Value) -> Value:
    """n - k, and 0 at least."""
    return np.maximum(n - parameters, 0) if isinstance(n, np.ndarray) else max(n - parameters, 0)


def sigma(residual_norm: Value, df: Value) -> Value:
    """√(RSS / df); NaN without degrees of freedom."""
    return residual_norm / np.sqrt(_positive(df))


def r_squared(explained_norm: Value, total_norm: Value) -> Value:
    """ESS / TSS, which keeps the digits of a tiny R²; NaN for a constant response."""
    return (explained_norm / _positive(total_norm)) ** 2


def t_table(
    estimates: np.ndarray, std_errors: np.ndarray, df: float | np.ndarray, level: float = 0.95
) -> dict[str, np.ndarray]:
    """The columns of a coefficient table. A standard error of zero allows no test."""
    t = estimates / _positive(std_errors)
    margin = t_multiplier(level, df) * std_errors
    return {
        "estimate": estimates,
        "std_error": std_errors,
        "t_value": t,
        "p_value": t_p_value(t, df),
        "conf_low": estimates - margin,
        "conf_high": estimates + margin,
    }


def _positive(value: Value) -> Value:
    """NaN in place of what isn't positive."""
    if isinstance(value, np.ndarray):
        return np.where(value > 0, value, np.nan)
    return value if value > 0 else np.nan
