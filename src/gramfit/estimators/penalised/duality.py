"""The duality gap of RSS / 2 + Σ l1 |b| + Σ l2 b² / 2: a bound on its excess over the optimum."""

import numpy as np


@np.errstate(all="ignore")
def duality_gap(
    squares: float,
    products: np.ndarray,
    coef: np.ndarray,
    l1: np.ndarray | float,
    l2: np.ndarray | float,
    positive: bool,
) -> float:
    """From RSS and Xᵀr. An infinite l1 holds a coefficient at zero.

    With g = Xᵀr - l2 b, the residuals times c = min(1, l1 / |g|) are a feasible dual point, whose
    gap is (1 - c)² (RSS + Σ l2 b²) / 2 + Σ l1 |b| - c bᵀg. Without l1, the residuals themselves
    are. With no penalty at all there is no finite gap, and ‖g‖² stands in for it. If coefficients
    must be `positive`, a pull towards negative values counts for nothing.
    """
    free = np.isfinite(l1)
    gradient = (products - l2 * coef) * free
    if not np.any((l1 != 0) & free):
        excused = np.minimum(products, 0.0) * (positive & free)
        return max(float(((gradient**2 - excused**2) / np.where(l2, 2 * l2, 1.0)).sum()), 0.0)
    c = np.nanmin(l1 / abs(np.maximum(gradient, 0.0) if positive else gradient), initial=1.0)
    penalty = np.nansum(l1 * abs(coef))
    gap = (1 - c) ** 2 * (squares + (l2 * coef**2).sum()) / 2 + penalty - c * (coef @ gradient)
    return max(float(gap), 0.0)
