"""Steps downhill on vᵀGv, the sum of squared residuals, where v = [coefficients, -1].

G is a Gram matrix with both triangles filled. `work` holds double-double vectors, one to a row,
padded like G; `width` counts the ones, the predictors and the target.
"""

import numpy as np

from gramfit.kernels import dd
from gramfit.kernels.compiling import kernel, part
from gramfit.kernels.vector import LANES, fma, load, splat, store

# The rows of `work`.
POINT = 0  # v
GRADIENT = 1  # Gv, which is half the gradient
DIRECTION = 2
_SPARE = 3
_STEEPNESS = 4  # in its first place: the scaled gradient's squared length, at the last step
WORK_ROWS = 5

_STRETCH = 256  # plain steps in float64, between gradients in double-double


@part
def _multiply(gram: np.ndarray, work: np.ndarray, source: int, out: int, width: int) -> None:
    """work[out] = work[source] @ gram."""
    for i in range(0, width, LANES):
        total = splat(0.0), splat(0.0)
        for j in range(width):
            total = dd.gather(total, dd.multiply(dd.entry(work, source, j), dd.entries(gram, j, i)))
        high, low = dd.two_sum(total[0], total[1])
        store(work, (0, out, i), high)
        store(work, (1, out, i), low)


@part
def _dot(work: np.ndarray, first: int, second: int, width: int) -> dd.DD:
    total = 0.0, 0.0
    for j in range(width):
        total = dd.gather(total, dd.multiply(dd.entry(work, first, j), dd.entry(work, second, j)))
    return dd.two_sum(total[0], total[1])


@kernel
def bilinear(gram: np.ndarray, work: np.ndarray, width: int) -> float:
    """aᵀGb, for a and b in the first two rows of `work`. It writes over the third."""
    _multiply(gram, work, 1, 2, width)
    return _dot(work, 0, 2, width)[0]


@part
def _stretch(
    curvature: np.ndarray, moves: np.ndarray, width: int, per_rate: float, falls: np.ndarray
) -> None:
    """Take steps from the one in moves[0], and add them up in moves[2].

    The gradient is linear, so after the step d comes d' = d - 2·rate·Hd, and the loss has fallen
    by d·(d + d') / (2·rate). Neither cancels near the optimum, as the gradient and the loss do.
    """
    for step in range(len(falls)):
        now, then = step & 1, 1 - (step & 1)
        fall = splat(0.0)
        for i in range(0, width, LANES):
            # Two sums, as each addition waits for the last. A row left over is the target's.
            even = odd = splat(0.0)
            for pair in range(width >> 1):
                j = 2 * pair
                even = fma(moves[now, j], load(curvature, (j, i)), even)
                odd = fma(moves[now, j + 1], load(curvature, (j + 1, i)), odd)
            move = load(moves, (now, i))
            following = move - (even + odd)
            store(moves, (then, i), following)
            store(moves, (2, i), load(moves, (2, i)) + move)
            fall = fma(move * per_rate, move + following, fall)
        store(moves, (3, 0), fall)
        total = 0.0
        for lane in range(LANES):
            total += moves[3, lane]
        falls[step] = total


@kernel
def plain_steps(
    gram: np.ndarray,
    factor: float,
    curvature: np.ndarray,
    rate: float,
    work: np.ndarray,
    moves: np.ndarray,
    width: int,
    falls: np.ndarray,
) -> None:
    """v -= factor * v @ gram, once for each place in `falls`, which gets the fall in the loss.

    `curvature` is factor * gram in float64. Both have columns of zeros where v must stay.
    `moves` is scratch space of four rows.
    """
    for start in range(0, len(falls), _STRETCH):
        _multiply(gram, work, POINT, GRADIENT, width)
        for j in range(width):
            moves[0, j], moves[2, j] = -factor * work[0, GRADIENT, j], 0.0
        _stretch(curvature, moves, width, 0.5 / rate, falls[start : start + _STRETCH])
        for j in range(width):
            dd.add_to_entry(work, POINT, j, (moves[2, j], 0.0))


@kernel
def conjugate_steps(
    gram: np.ndarray,
    preconditioner: np.ndarray,
    level: float,
    work: np.ndarray,
    width: int,
    falls: np.ndarray,
) -> int:
    """Conjugate gradients: the step and momentum that lower vᵀGv most. `falls` gets how much.

    Each gradient is multiplied by `preconditioner`. Returns the number of steps, which is less than
    there is room for once the steepness is down to `level`.
    """
    for step in range(len(falls)):
        for j in range(width):
            scaled = dd.multiply(dd.entry(work, GRADIENT, j), (preconditioner[j], 0.0))
            work[0, _SPARE, j], work[1, _SPARE, j] = scaled
        steepness = _dot(work, GRADIENT, _SPARE, width)
        if not steepness[0] > level:
            return step
        momentum = 0.0, 0.0
        if work[0, _STEEPNESS, 0] > 0.0:
            momentum = dd.multiply(
                steepness, dd.reciprocal((work[0, _STEEPNESS, 0], work[1, _STEEPNESS, 0]))
            )
        work[0, _STEEPNESS, 0], work[1, _STEEPNESS, 0] = steepness
        for j in range(width):
            carried = dd.multiply(momentum, dd.entry(work, DIRECTION, j))
            descent = -work[0, _SPARE, j], -work[1, _SPARE, j]
            work[0, DIRECTION, j], work[1, DIRECTION, j] = dd.add(carried, descent)
        _multiply(gram, work, DIRECTION, _SPARE, width)
        bend = _dot(work, DIRECTION, _SPARE, width)
        if not bend[0] > 0.0:  # only rounding is left of the curvature this way
            return step
        length = dd.multiply(steepness, dd.reciprocal(bend))
        for j in range(width):
            dd.add_to_entry(work, POINT, j, dd.multiply(length, dd.entry(work, DIRECTION, j)))
            dd.add_to_entry(work, GRADIENT, j, dd.multiply(length, dd.entry(work, _SPARE, j)))
        falls[step] = length[0] * steepness[0]
    return len(falls)
