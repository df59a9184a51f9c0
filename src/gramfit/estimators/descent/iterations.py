"""Steepest descent and conjugate gradients. Each sees the moments, and never the exact answer."""

import math
from collections.abc import Callable
from decimal import ROUND_DOWN, Context, Decimal
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.linalg.linear_predictor import LinearPredictor, predictor_through
from gramfit.linalg.moments import Moments, recentred

RECORDED_STEPS = 100_000
_PRODUCTS_AT_ONCE = 1 << 26  # Python sees Ctrl-C only between calls of a kernel
_STATIONARY = 1e-64  # a squared gradient this small, beside the response, is lost in the moments


class Quadratic(NamedTuple):
    """The sum of squared residuals is vᵀGv, with v = [coefficients, -1] in the columns below."""

    gram: np.ndarray  # of (column - shift) * scale: high and low parts, both triangles filled
    shifts: np.ndarray
    scales: np.ndarray
    weight: float

    @property
    def powers(self) -> np.ndarray:
        """The scales as powers of two, whose sums can't overflow as their products may."""
        return np.frexp(self.scales)[1] - 1


class Trajectory(NamedTuple):
    quadratic: Quadratic
    end: LinearPredictor
    steps: int
    decreases: np.ndarray  # in the loss, at each recorded step; then at all later steps together


def fixed_rate(moments: Moments, intercept: bool, rate: float, steps: int) -> Trajectory:
    """b ← b - rate (2/n) XᵀW(Xb - y), exactly `steps` times, from zero, on the raw columns."""
    width = moments.width
    quadratic = _quadratic(moments, np.zeros(width))
    size = quadratic.gram.shape[1]

    # 2·rate·G/n, in the data's units. Its power of two is applied exactly, and `factor` later.
    (of_rate, up), (of_weight, down) = math.frexp(rate), math.frexp(quadratic.weight)
    factor, powers = of_rate / of_weight, np.zeros(size, np.intc)
    powers[:width] = quadratic.powers
    with np.errstate(over="ignore"):
        gram = np.ldexp(quadratic.gram, (1 + up - down - powers)[:, None] - powers)
        gram[:, :, width - 1 :] = gram[:, :, : 1 - intercept] = 0.0
        curvature = factor * gram[0]
        if not curvature.trace() < 2:  # the trace bounds the eigenvalues, and costs far less
            _require_stable(quadratic, intercept, rate)

    work, moves = np.zeros((2, kernels.DESCENT_ROWS, size)), kernels.aligned_zeros(4, size)
    work[0, kernels.DESCENT_POINT, width - 1] = -1.0

    def advance(decreases: np.ndarray) -> int:
        kernels.gradient_steps(gram, factor, curvature, rate, work, moves, width, decreases)
        return len(decreases)

    _, decreases = _iterate(advance, steps, size)
    coef = work[:, kernels.DESCENT_POINT, :width].copy()
    coef[:, -1] = coef[:, 0]
    if not np.isfinite(coef).all():
        raise GramfitError("Descent left the range of float64. Change the units of the response.")
    return Trajectory(quadratic, LinearPredictor(quadratic.shifts[:-1], coef), steps, decreases)


def conjugate_gradient(
    moments: Moments, intercept: bool, free: np.ndarray, most: int
) -> Trajectory:
    """Conjugate gradients on standardised columns, from the response's mean, to a stationary point.

    Only the `free` ones among [ones, predictors] get a coefficient. Without an intercept,
    nothing is centred and the start is zero.
    """
    width = moments.width
    quadratic = _quadratic(
        moments, np.append(0.0, moments.means[1:]) if intercept else np.zeros(width)
    )
    gram, size, unit = quadratic.gram, quadratic.gram.shape[1], quadratic.scales[-1]
    squares = gram[0].diagonal()[:width]
    preconditioner = np.zeros(width)
    np.divide(1.0, squares[:-1], out=preconditioner[:-1], where=free)
    work = np.zeros((2, kernels.DESCENT_ROWS, size))
    work[:, kernels.DESCENT_GRADIENT] = -gram[:, width - 1]

    def advance(decreases: np.ndarray) -> int:
        return kernels.conjugate_gradient_steps(
            gram, preconditioner, _STATIONARY * squares[-1], work, width, decreases
        )

    steps, decreases = _iterate(advance, most, 3 * size)  # double-double is nine times the work
    high, low = np.ldexp(
        work[:, kernels.DESCENT_POINT, : width - 1], quadratic.powers[:-1] - quadratic.powers[-1]
    )
    high[0], carry = kernels.two_sum(high[0], quadratic.shifts[-1])
    high[0], low[0] = kernels.two_sum(high[0], low[0] + carry)
    with np.errstate(over="ignore"):
        decreases = decreases / quadratic.weight / unit / unit
    return Trajectory(
        quadratic, predictor_through(quadratic.shifts[:-1], high, low), steps, decreases
    )


def _quadratic(moments: Moments, shifts: np.ndarray) -> Quadratic:
    upper = recentred(moments, shifts).gram
    kernels.mirror(upper, gram := np.empty(upper.shape))
    return Quadratic(gram, shifts, moments.scales, moments.weight)


def _iterate(advance: Callable[[np.ndarray], int], most: int, size: int) -> tuple[int, np.ndarray]:
    """Call `advance` until it leaves room unused, or has taken `most` steps of size² products."""
    decreases, steps = np.zeros(min(most, RECORDED_STEPS + 1)), 0
    while steps < most:
        room = np.empty(min(most - steps, max(4, _PRODUCTS_AT_ONCE // size**2)))
        taken = advance(room)
        recorded = min(taken, max(RECORDED_STEPS - steps, 0))
        decreases[steps : steps + recorded] = room[:recorded]
        if taken > recorded:
            decreases[-1] += room[recorded:taken].sum()
        steps += taken
        if taken < len(room):
            break
    return steps, decreases[:steps]


def _require_stable(quadratic: Quadratic, intercept: bool, rate: float) -> None:
    """Each step multiplies an error by 1 - 2·rate·λ, for an eigenvalue λ of XᵀX/n."""
    moving = slice(1 - intercept, len(quadratic.scales) - 1)
    least = quadratic.scales[moving].min()
    ratios = least / quadratic.scales[moving]
    largest = np.linalg.eigvalsh(quadratic.gram[0, moving, moving] * ratios * ratios[:, None])[-1]
    # Decimals, as the limit may be beyond float64. It is rounded down, so that it can be used.
    wide, short = Context(prec=20), Context(prec=4, rounding=ROUND_DOWN)
    limit = wide.multiply(
        wide.power(Decimal(least), 2), Decimal(quadratic.weight / largest * (1 - 1e-12))
    )
    if Decimal(rate) > limit:
        raise GramfitError(
            f"Gradient descent diverges at a learning rate of {rate:g}: the largest stable rate "
            f"for these columns is {short.plus(limit):g}. Use a lower rate, or give none, and "
            "descent scales the columns and chooses its own steps."
        )
