"""Solving with the factor G = Uᵀ D⁻¹ U in float64, where a few digits are enough."""

import math

import numpy as np

from gramfit.kernels.constants import COLUMN_NOISE, INVERSE_PIVOT, LANES
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import kernel, subroutine
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Out
from gramfit.kernels.source.vector import fma, load, splat, store, total

_INVERSE_ITERATIONS = 6
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@subroutine
def _solve(
    upper: np.ndarray, pivots: np.ndarray, count: int, vector: np.ndarray, solution: np.ndarray
) -> None:
    """Solve G solution = vector for the first `count` columns. Both are as long as a row of U.

    `vector` is left as elimination would leave one more column of G: Uᵀ D⁻¹ times it gives it back.
    """
    size = len(vector)
    for k in range(count):
        factor, aligned = -vector[k] * pivots[INVERSE_PIVOT, k], k - k % LANES + LANES
        for j in range(k + 1, aligned):
            vector[j] += factor * upper[0, k, j]
        for j in range(aligned, size, LANES):
            store(vector, j, fma(factor, load(upper, (0, k, j)), load(vector, j)))
    for j in range(0, size, LANES):
        store(solution, j, splat(0.0))
    for k in range(count - 1, -1, -1):
        sums = splat(0.0)
        for j in range(k - k % LANES, size, LANES):  # the solution is still zero up to k
            sums = fma(load(upper, (0, k, j)), load(solution, j), sums)
        solution[k] = (vector[k] - total(sums)) * pivots[INVERSE_PIVOT, k]


@kernel
def inverse_norm(upper: Floats3D, pivots: Floats2D, count: int) -> float:
    """‖G⁻¹‖₂ for columns of length one, by inverse iteration from a start without any pattern."""
    lengths, growth = pivots[COLUMN_NOISE], 1.0
    vector, solution = np.zeros(upper.shape[1]), np.empty(upper.shape[1])
    for k in range(count):
        turns = (k + 1) * (k + 1) * _GOLDEN_RATIO
        vector[k] = lengths[k] * (turns - math.floor(turns) - 0.5)
    for _ in range(_INVERSE_ITERATIONS):
        _solve(upper, pivots, count, vector, solution)
        squares = 0.0
        for k in range(count):
            value = lengths[k] * solution[k] / growth
            vector[k], squares = lengths[k] * value, squares + value * value
        growth = math.sqrt(squares)
    return growth


@kernel
def take_step(
    upper: Floats3D,
    pivots: Floats2D,
    centre: Floats1D,
    gradient: Floats1D,
    eliminated: Out[Floats1D],
    coef: Out[Floats2D],
) -> float:
    """Add G⁻¹g to a linear predictor's `coef`, and return gᵀG⁻¹g. See `_solve` for `eliminated`."""
    count, step = len(centre), np.empty(len(eliminated))
    for k in range(count):
        eliminated[k] = gradient[k]
    _solve(upper, pivots, count, eliminated, step)
    gain, step[count] = 0.0, step[0]
    for k in range(count):
        gain += gradient[k] * step[k]
        step[0] -= centre[k] * step[k]
    for k in range(count + 1):
        coef[0, k], coef[1, k] = dd.add((coef[0, k], coef[1, k]), (step[k], 0.0))
    return gain
