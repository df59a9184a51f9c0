"""The inner loop: exact sums of products, for a tile of HEIGHT x LANES pairs of columns.

A panel is LANES columns, stored row by row in a flat array.
"""

from typing import Any

import numpy as np

from gramfit.kernels.compiling import inline
from gramfit.kernels.dd import DD, add_to_entries
from gramfit.kernels.vector import LANES, fma, load, splat

HEIGHT = 4  # enough independent sums to hide the latency, and few enough for 16 registers

# A sum that starts at this multiple of its bound stays within a factor of two of itself.
_BIAS = 3.001


@inline
def _step(total: DD, left: Any, left_low: Any, a: int, right: Any, right_low: Any, b: int) -> DD:
    """Add left[a] times the vector at right[b].

    The bias makes `high - new` exact, so the second fma is the rounding error of the first.
    """
    (high, low), x, y = total, left[a], load(right, b)
    new = fma(x, y, high)
    error = fma(x, y, high - new)
    if left_low is not None:
        low = fma(left_low[a], y, low)
    if right_low is not None:
        error = fma(x, load(right_low, b), error)
    return new, low + error


@inline
def add_tile(
    gram: np.ndarray,
    i: int,
    j: int,
    rows: int,
    norms: np.ndarray,
    left: np.ndarray,
    left_low: np.ndarray | None,
    right: np.ndarray,
    right_low: np.ndarray | None,
) -> None:
    """Add the sums over rows r of left[r, a] * right[r, b] to gram[i + a, j + b].

    No partial sum may exceed norms[i + a] * norms[j + b]. The low panels, where given, are the
    second halves of double-double values.
    """
    bound = load(norms, j) * _BIAS
    b0, b1, b2, b3 = (
        bound * norms[i],
        bound * norms[i + 1],
        bound * norms[i + 2],
        bound * norms[i + 3],
    )
    zero = splat(0.0)
    s0, s1, s2, s3 = (b0, zero), (b1, zero), (b2, zero), (b3, zero)
    for row in range(rows):
        at = row * LANES
        s0 = _step(s0, left, left_low, at, right, right_low, at)
        s1 = _step(s1, left, left_low, at + 1, right, right_low, at)
        s2 = _step(s2, left, left_low, at + 2, right, right_low, at)
        s3 = _step(s3, left, left_low, at + 3, right, right_low, at)
    add_to_entries(gram, i, j, (s0[0] - b0, s0[1]))
    add_to_entries(gram, i + 1, j, (s1[0] - b1, s1[1]))
    add_to_entries(gram, i + 2, j, (s2[0] - b2, s2[1]))
    add_to_entries(gram, i + 3, j, (s3[0] - b3, s3[1]))
