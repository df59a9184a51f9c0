"""Two ways down the mean squared error. Each sees the moments, and never the exact answer."""

import math
from collections.abc import Callable
from decimal import ROUND_DOWN, Context, Decimal
from typing import NamedTuple

import numpy as np

from gramfit.errors import GramfitError
from gramfit.kernels import dd, descent
from gramfit.kernels.layout import aligned_zeros
from gramfit.moments import Moments, recentred
from gramfit.solvers.line import Line, line_through

RECORDED_STEPS = 100_000
_PRODUCTS_AT_ONCE = 1 << 26  # Python sees Ctrl-C only between calls of a kernel
_LEVEL = 1e-64  # a squared gradient this small, beside the response, is lost in the moments


class Bowl(NamedTuple):
    """The sum of squared residuals is vᵀGv, with v = [coefficients, -1] in the columns below."""

    gram: np.ndarray  # of (column - shift) * scale: high and low parts, both triangles filled
    shifts: np.ndarray
    scales: np.ndarray
    weight: float

    @property
    def powers(self) -> np.ndarray:
        """The scales as powers of two, whose sums can't overflow as their products may."""
        return np.frexp(self.scales)[1] - 1


class Path(NamedTuple):
    bowl: Bowl
    end: Line
    steps: int
    falls: np.ndarray  # in the loss, at each recorded step; then at all later steps together


def plain(moments: Moments, intercept: bool, rate: float, steps: int) -> Path:
    """Exactly `steps` steps of `rate` times the gradient, from zero, on the raw columns."""
    width = moments.width
    bowl = _bowl(moments, np.zeros(width))
    size = bowl.gram.shape[1]

    # 2·rate·G/n, in the data's units. Its power of two is applied exactly, and `factor` later.
    (of_rate, up), (of_weight, down) = math.frexp(rate), math.frexp(bowl.weight)
    factor, powers = of_rate / of_weight, np.zeros(size, np.intc)
    powers[:width] = bowl.powers
    with np.errstate(over="ignore"):
        gram = np.ldexp(bowl.gram, (1 + up - down - powers)[:, None] - powers)
        gram[:, :, width - 1 :] = gram[:, :, : 1 - intercept] = 0.0
        curvature = factor * gram[0]
        if not curvature.trace() < 2:  # the trace bounds the eigenvalues, and costs far less
            _require_stable(bowl, intercept, rate)

    work, moves = np.zeros((2, descent.WORK_ROWS, size)), aligned_zeros(4, size)
    work[0, descent.POINT, width - 1] = -1.0

    def advance(falls: np.ndarray) -> int:
        descent.plain_steps(gram, factor, curvature, rate, work, moves, width, falls)
        return len(falls)

    _, falls = _walk(advance, steps, size)
    coef = work[:, descent.POINT, :width].copy()
    coef[:, -1] = coef[:, 0]
    if not np.isfinite(coef).all():
        raise GramfitError("Descent left the range of float64. Change the units of the response.")
    return Path(bowl, Line(bowl.shifts[:-1], coef), steps, falls)


def automatic(moments: Moments, intercept: bool, free: np.ndarray, most: int) -> Path:
    """Conjugate gradients on standardised columns, from the response's mean, until it is level.

    Only the `free` ones among [ones, predictors] get a coefficient. Without an intercept,
    nothing is centred and the start is zero.
    """
    width = moments.width
    bowl = _bowl(moments, np.append(0.0, moments.means[1:]) if intercept else np.zeros(width))
    gram, size, unit = bowl.gram, bowl.gram.shape[1], bowl.scales[-1]
    squares = gram[0].diagonal()[:width]
    scaling = np.zeros(width)
    np.divide(1.0, squares[:-1], out=scaling[:-1], where=free)
    work = np.zeros((2, descent.WORK_ROWS, size))
    work[:, descent.GRADIENT] = -gram[:, width - 1]

    def advance(falls: np.ndarray) -> int:
        return descent.conjugate_steps(gram, scaling, _LEVEL * squares[-1], work, width, falls)

    steps, falls = _walk(advance, most, 3 * size)  # double-double is some nine times the work
    high, low = np.ldexp(work[:, descent.POINT, : width - 1], bowl.powers[:-1] - bowl.powers[-1])
    high[0], carry = dd.two_sum(high[0], bowl.shifts[-1])
    high[0], low[0] = dd.two_sum(high[0], low[0] + carry)
    with np.errstate(over="ignore"):
        falls = falls / bowl.weight / unit / unit
    return Path(bowl, line_through(bowl.shifts[:-1], high, low), steps, falls)


def _bowl(moments: Moments, shifts: np.ndarray) -> Bowl:
    upper = recentred(moments, shifts).gram
    places = np.arange(upper.shape[1])
    gram = np.where(places[:, None] <= places, upper, upper.transpose(0, 2, 1))
    return Bowl(np.ascontiguousarray(gram), shifts, moments.scales, moments.weight)


def _walk(advance: Callable[[np.ndarray], int], most: int, size: int) -> tuple[int, np.ndarray]:
    """Call `advance` until it leaves room unused, or has taken `most` steps of size² products."""
    falls, steps = np.zeros(min(most, RECORDED_STEPS + 1)), 0
    while steps < most:
        room = np.empty(min(most - steps, max(4, _PRODUCTS_AT_ONCE // size**2)))
        taken = advance(room)
        recorded = min(taken, max(RECORDED_STEPS - steps, 0))
        falls[steps : steps + recorded] = room[:recorded]
        if taken > recorded:
            falls[-1] += room[recorded:taken].sum()
        steps += taken
        if taken < len(room):
            break
    return steps, falls[:steps]


def _require_stable(bowl: Bowl, intercept: bool, rate: float) -> None:
    """Each step multiplies an error by 1 - 2·rate·λ, for an eigenvalue λ of XᵀX/n."""
    moving = slice(1 - intercept, len(bowl.scales) - 1)
    least = bowl.scales[moving].min()
    ratios = least / bowl.scales[moving]
    largest = np.linalg.eigvalsh(bowl.gram[0, moving, moving] * ratios * ratios[:, None])[-1]
    # Decimals, as the limit may be beyond float64. It is rounded down, so that it can be used.
    wide, short = Context(prec=20), Context(prec=4, rounding=ROUND_DOWN)
    limit = wide.multiply(
        wide.power(Decimal(least), 2), Decimal(bowl.weight / largest * (1 - 1e-12))
    )
    if Decimal(rate) > limit:
        raise GramfitError(
            f"Gradient descent diverges at a learning rate of {rate:g}: the largest stable rate "
            f"for these columns is {short.plus(limit):g}. Use a lower rate, or give none, and "
            "descent scales the columns and chooses its own steps."
        )
