"""Steps downhill on vᵀGv, the sum of squared residuals, where v = [coefficients, -1].

G is a Gram matrix with both triangles filled. `work` holds double-double vectors, one to a row,
padded like G; `width` counts the ones, the predictors and the response.
"""

import numpy as np

from gramfit.kernels.arithmetic import DD
from gramfit.kernels.constants import DESCENT_GRADIENT, DESCENT_POINT, LANES
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import kernel, subroutine
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Out
from gramfit.kernels.source.vector import fma, load, splat, store

# The scratch rows of `work`, after the point and the gradient.
_DIRECTION = 2
_SPARE = 3
_GRADIENT_SQUARES = 4  # in its first place: gᵀMg at the last step, for the preconditioner M

_FLOAT64_STEPS = 256  # plain steps in float64, between gradients in double-double


@subroutine
def _multiply(gram: np.ndarray, work: np.ndarray, source: int, out: int, width: int) -> None:
    """work[out] = work[source] @ gram."""
    for i in range(0, width, LANES):
        total = splat(0.0), splat(0.0)
        for j in range(width):
            total = dd.add_term(
                total, dd.multiply(dd.entry(work, source, j), dd.entries(gram, j, i))
            )
        high, low = dd.two_sum(total[0], total[1])
        store(work, (0, out, i), high)
        store(work, (1, out, i), low)


@subroutine
def _dot(work: np.ndarray, first: int, second: int, width: int) -> DD:
    total = 0.0, 0.0
    for j in range(width):
        total = dd.add_term(total, dd.multiply(dd.entry(work, first, j), dd.entry(work, second, j)))
    return dd.two_sum(total[0], total[1])


@kernel
def bilinear_form(gram: Floats3D, work: Out[Floats3D], width: int) -> float:
    """aᵀGb, for a and b in the first two rows of `work`. It writes over the third."""
    _multiply(gram, work, 1, 2, width)
    return _dot(work, 0, 2, width)[0]


@subroutine
def _float64_steps(
    curvature: np.ndarray, moves: np.ndarray, width: int, per_rate: float, decreases: np.ndarray
) -> None:
    """Take steps from the one in moves[0], and add them up in moves[2].

    The gradient is linear, so after the step d comes d' = d - 2·rate·Hd, and the loss has fallen
    by d·(d + d') / (2·rate). Neither cancels near the optimum, as the gradient and the loss do.
    """
    for step in range(len(decreases)):
        now, then = step & 1, 1 - (step & 1)
        fall = splat(0.0)
        for i in range(0, width, LANES):
            # Two sums, as each addition waits for the last. A row left over is the response's.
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
        decreases[step] = total


@kernel
def gradient_steps(
    gram: Floats3D,
    factor: float,
    curvature: Floats2D,
    rate: float,
    work: Out[Floats3D],
    moves: Out[Floats2D],
    width: int,
    decreases: Out[Floats1D],
) -> None:
    """v -= factor * v @ gram, once for each place in `decreases`, which gets the fall in the loss.

    `curvature` is factor * gram in float64. Both have columns of zeros where v must stay.
    `moves` is scratch space of four rows.
    """
    for start in range(0, len(decreases), _FLOAT64_STEPS):
        _multiply(gram, work, DESCENT_POINT, DESCENT_GRADIENT, width)
        for j in range(width):
            moves[0, j], moves[2, j] = -factor * work[0, DESCENT_GRADIENT, j], 0.0
        _float64_steps(
            curvature, moves, width, 0.5 / rate, decreases[start : start + _FLOAT64_STEPS]
        )
        for j in range(width):
            dd.add_to_entry(work, DESCENT_POINT, j, (moves[2, j], 0.0))


@kernel
def conjugate_gradient_steps(
    gram: Floats3D,
    preconditioner: Floats1D,
    threshold: float,
    work: Out[Floats3D],
    width: int,
    decreases: Out[Floats1D],
) -> int:
    """Conjugate gradients with a diagonal preconditioner M. `decreases` gets each fall in loss.

    With g = Gv, each step is d = -Mg + β d and v += α d, where β = gᵀMg / its last value and
    α = gᵀMg / dᵀGd. Returns the number of steps: they end early once gᵀMg <= `threshold`.
    """
    for step in range(len(decreases)):
        for j in range(width):
            scaled = dd.multiply(dd.entry(work, DESCENT_GRADIENT, j), (preconditioner[j], 0.0))
            work[0, _SPARE, j], work[1, _SPARE, j] = scaled
        squares = _dot(work, DESCENT_GRADIENT, _SPARE, width)
        if not squares[0] > threshold:
            return step
        beta = 0.0, 0.0
        if work[0, _GRADIENT_SQUARES, 0] > 0.0:
            beta = dd.multiply(
                squares,
                dd.reciprocal((work[0, _GRADIENT_SQUARES, 0], work[1, _GRADIENT_SQUARES, 0])),
            )
        work[0, _GRADIENT_SQUARES, 0], work[1, _GRADIENT_SQUARES, 0] = squares
        for j in range(width):
            carried = dd.multiply(beta, dd.entry(work, _DIRECTION, j))
            descent = -work[0, _SPARE, j], -work[1, _SPARE, j]
            work[0, _DIRECTION, j], work[1, _DIRECTION, j] = dd.add(carried, descent)
        _multiply(gram, work, _DIRECTION, _SPARE, width)
        curvature = _dot(work, _DIRECTION, _SPARE, width)
        if not curvature[0] > 0.0:  # only rounding is left of the curvature this way
            return step
        step_size = dd.multiply(squares, dd.reciprocal(curvature))
        for j in range(width):
            dd.add_to_entry(
                work, DESCENT_POINT, j, dd.multiply(step_size, dd.entry(work, _DIRECTION, j))
            )
            dd.add_to_entry(
                work, DESCENT_GRADIENT, j, dd.multiply(step_size, dd.entry(work, _SPARE, j))
            )
        decreases[step] = step_size[0] * squares[0]
    return len(decreases)
