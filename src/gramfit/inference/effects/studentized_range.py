"""The studentized range, for Tukey's method: the range of some normals over s, with df s² ~ χ²(df).

Both integrals are by the trapezoid rule, which converges geometrically on such smooth densities.
SciPy's own distribution gives one less the lower tail, which loses small p-values, and is slow.
"""

import math
from functools import lru_cache

import numpy as np

from gramfit.inference.distributions import t_multiplier

_AT_ONCE = 64  # values of q, so that their grids stay small


def range_p_values(q: np.ndarray, means: float, df: float) -> np.ndarray:
    """The upper tail at each q."""
    p = np.where(q == 0, 1.0, np.where(q == math.inf, 0.0, math.nan))
    inside = np.flatnonzero((q > 0) & (q < math.inf))
    for start in range(0, len(inside), _AT_ONCE):
        some = inside[start : start + _AT_ONCE]
        p[some] = _averaged_over_s(q[some, None], means, df)
    return p


@lru_cache(maxsize=64)  # each group of `by` asks for the same one
def range_quantile(level: float, means: float, df: float) -> float:
    """The studentized range that is exceeded with probability 1 - level."""
    from scipy.optimize import brentq

    def excess(q: float) -> float:
        return float(range_p_values(np.array([q]), means, df)[0]) - (1 - level)

    bonferroni = 2 * t_multiplier(1 - (1 - level) / means**2, df)  # an upper bound
    return float(brentq(excess, 0, bonferroni))


def _averaged_over_s(q: np.ndarray, means: float, df: float) -> np.ndarray:
    """P(range > q s), for a column of q."""
    spread = 1 / math.sqrt(2 * df)  # of log s
    step = min(0.04, 0.6 * spread)
    around = np.arange((-40 / df - 8.5 * spread) // step, min(8.5 * spread, 4) / step + 1)
    # The nodes lie about the integrand's peak, and on one lattice in log(q s), which all q share.
    nodes = np.rint(np.log(q / np.hypot(1, q * spread)) / step) + around
    distinct, places = np.unique(nodes, return_inverse=True)
    tails = _range_tails(np.exp(distinct * step), means)[places.reshape(nodes.shape)]

    def density(log_s: np.ndarray) -> np.ndarray:
        return np.exp(df * (log_s - np.expm1(2 * log_s) / 2))

    weights = density(nodes * step - np.log(q)) / density(around * step).sum()
    return np.minimum((tails * weights).sum(axis=1), 1.0)


def _range_tails(width: np.ndarray, means: float) -> np.ndarray:
    """P(range > width): that some normal is so far below the largest, which is z."""
    from scipy.special import ndtr

    step = 0.7 / (1 + math.log(means))  # the largest of more normals has a narrower density
    z = np.minimum(width[..., None], 80) / 2 + np.arange(-6.3, 8.7, step)
    below = ndtr(z)
    with np.errstate(divide="ignore"):
        within = np.log1p(-np.minimum(ndtr(z - width[..., None]) / below, 1.0))
    terms = np.exp((means - 1) * np.log(below) - z * z / 2) * -np.expm1((means - 1) * within)
    return terms.sum(axis=-1) * step * means / math.sqrt(2 * math.pi)
