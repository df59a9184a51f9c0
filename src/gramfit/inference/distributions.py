"""Tail areas and quantiles. SciPy is imported at the first use, to keep a bare fit quick."""

import math
from numbers import Real
from typing import Any

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.threads import in_order, row_ranges

_P_VALUE_WORK = 3000  # in the products that `row_ranges` counts


def t_p_value(t: Any, df: Any) -> Any:
    """Two-sided. For many fits, `t` and `df` have a row for each."""
    from scipy.special import stdtr

    if np.ndim(t) < 2:
        return 2 * stdtr(df, -np.abs(t))
    spans = [slice(*span) for span in row_ranges(len(t), _P_VALUE_WORK * t.shape[1])]
    return np.concatenate([*in_order(lambda some: 2 * stdtr(df[some], -abs(t[some])), spans)])


def t_multiplier(level: float, df: Any) -> Any:
    """The standard errors on each side of an interval that covers `level`."""
    from scipy.special import stdtrit

    check_level(level)
    if not isinstance(df, np.ndarray):
        return -stdtrit(df, (1 - level) / 2)
    distinct, which = np.unique(df, return_inverse=True)  # many fits share few
    return -stdtrit(distinct, (1 - level) / 2)[which]


def check_level(level: float) -> None:
    """Refuse what is no share, and what is surely meant as a significance level or a percentage."""
    if isinstance(level, Real) and 0.5 <= float(level) < 1:
        return
    meant = 0.95
    if isinstance(level, Real) and 0 < float(level) < 0.5:
        meant = 1 - level
    elif isinstance(level, Real) and 50 <= float(level) < 100:
        meant = level / 100
    raise GramfitError(
        f"level (--level) is the share that an interval covers: between 0 and 1, and 0.5 at least, "
        f"not {level!r}. For a {100 * float(meant):.10g}% interval, give {float(meant):.10g}."
    )


def f_p_value(f: float, df: float, df_resid: float) -> float:
    from scipy.special import fdtrc

    return float(fdtrc(df, df_resid, f))


def chi2_p_value(statistic: float, df: float) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(df, statistic))


def negative_probability(weights: np.ndarray) -> float:
    """P(Σ weights · χ²(1) < 0), by inverting the moment generating function M, as Imhof does.

    It is ∫ Re(M(s) / -s) dt / π over s = c + it, t > 0, for any c < 0 at which M exists. With c
    near the saddle point little cancels, so a small probability keeps its digits.
    """
    if weights.min() >= 0 or weights.max() <= 0:
        return float(weights.min() < 0)

    def log_integrand(s: np.ndarray) -> np.ndarray:
        logs: np.ndarray = -np.log(1 - 2 * s[:, None] * weights).sum(axis=1) / 2 - np.log(-s)
        return logs

    candidates = np.linspace(0, 1, 200)[1:-1] / (2 * weights.min())
    c, step = candidates[log_integrand(candidates).argmin()], 0.05
    t = -c * np.exp(np.arange(-45, 45, step))
    return min(float(np.exp(log_integrand(c + 1j * t)).real @ t * step / math.pi), 1.0)
