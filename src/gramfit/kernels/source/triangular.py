"""Solving with the factor G = Uᵀ D⁻¹ U in float64, where a few digits are enough."""

import numpy as np

from gramfit.kernels.constants import INVERSE_PIVOT, LANES
from gramfit.kernels.source.compiling import kernel
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Out
from gramfit.kernels.source.vector import fma, load, splat, store, total


@kernel
def solve_roughly(
    upper: Floats3D, pivots: Floats2D, count: int, vector: Out[Floats1D], solution: Out[Floats1D]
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
    solution[:] = np.float64(0.0)
    for k in range(count - 1, -1, -1):
        sums = splat(0.0)
        for j in range(k - k % LANES, size, LANES):  # the solution is still zero up to k
            sums = fma(load(upper, (0, k, j)), load(solution, j), sums)
        solution[k] = (vector[k] - total(sums)) * pivots[INVERSE_PIVOT, k]
