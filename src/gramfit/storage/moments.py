"""The saved form of moments: their upper triangle, and each column's scaling."""

import math

import numpy as np

from gramfit import kernels
from gramfit.core.documents import Json, array, entries, require, typed
from gramfit.linalg.moments import Moments, empty_moments

_SCALING = {
    "shift": kernels.SHIFT,
    "peak": kernels.PEAK,
    "fraction": kernels.FRACTION,
    "epsilon": kernels.EPSILON,
    "mass": kernels.EARLIER_SQUARES,
}


def encode_moments(moments: Moments) -> Json:
    high, low = np.ascontiguousarray(moments.gram[:, *np.triu_indices(moments.width)])
    scaling = {
        name: moments.scaling[row, : moments.width].tolist() for name, row in _SCALING.items()
    }
    # These two come from single rows, so keep only what matters of them.
    scaling["peak"] = [*map(_rough_peak, scaling["peak"])]
    scaling["fraction"] = [float(fraction > 0) for fraction in scaling["fraction"]]
    counts = {"rows": moments.rows, "log_weight": float(moments.log_weight)}
    counts |= {"drift": moments.drift} if moments.drift else {}
    return {**counts, **scaling, "high": high, "low": low}


def decode_moments(data: Json, predictors: int, responses: int) -> Moments:
    width = 1 + predictors + responses
    triangle = array([data["high"], data["low"]], 2, width * (width + 1) // 2)
    moments = empty_moments(predictors, responses)._replace(
        **entries(data, rows=int, log_weight=float), drift=typed(data.get("drift", 0.0), float)
    )
    moments.gram[:, *np.triu_indices(width)] = triangle
    for name, row in _SCALING.items():
        moments.scaling[row, :width] = array(data[name], width)
        require(name == "shift" or moments.scaling[row].min() >= 0, name)
    require(moments.scaling[kernels.EPSILON].max() <= 1, "epsilon")
    require(0 <= moments.drift < math.inf, "drift")
    require(0 < moments.rows < 2**63 and moments.weight > 0, "count of rows")
    # Scaled columns stay below 2^100, and weights below 1e100.
    require(max(abs(triangle).max(), moments.scaling[kernels.EARLIER_SQUARES].max()) < 1e300, "sum")
    require((abs(moments.shifts) / 2 <= moments.scaling[kernels.PEAK, :width]).all(), "shift")
    return moments


def _rough_peak(peak: float) -> float:
    """A number on the same side of every power of two."""
    fraction, exponent = math.frexp(peak)
    rough = math.ldexp(0.75, exponent)
    return rough if fraction > 0.5 and kernels.scale_for(rough) == kernels.scale_for(peak) else peak
