"""Gradient descent as a method: its settings, and the exact solver's verdict on where it ends."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from gramfit.errors import GramfitError
from gramfit.kernels import dd
from gramfit.kernels.cholesky import SPREAD
from gramfit.kernels.descent import bilinear
from gramfit.moments import Moments
from gramfit.rows import Rows
from gramfit.scratch.checks import check_whole
from gramfit.solvers import downhill
from gramfit.solvers.downhill import Bowl, Path
from gramfit.solvers.exact import least_squares
from gramfit.solvers.factor import Factor, factorise, relations
from gramfit.solvers.line import Line, residuals
from gramfit.solvers.solution import Reread, Solution

TOLERANCE = 1e-8
_PLAIN_STEPS = 10_000
_NEGLIGIBLE = 1e-6  # a smaller standardised coefficient is judged as if it were this large


@dataclass(frozen=True)
class GradientDescent:
    """Least squares by steps downhill on the mean squared error.

    With a `learning_rate`, it is the plain algorithm: a zero start, raw columns, and exactly
    `iterations` steps (10,000 by default). Without one, it chooses scaling, step and momentum,
    and `iterations` is the most steps that it may take.

    It has converged if each coefficient is within 1e-8 of the exact one, relatively. Otherwise it
    warns, and the model has no standard errors.
    """

    learning_rate: float | None = None
    iterations: int | None = None

    def __post_init__(self) -> None:
        rate = self.learning_rate
        if rate is not None:
            if isinstance(rate, bool) or not isinstance(rate, Real) or not 0 < rate < 1e308:
                raise GramfitError(f"learning_rate must be a finite number above 0, not {rate!r}.")
            object.__setattr__(self, "learning_rate", float(rate))
        if self.iterations is not None:
            check_whole("iterations", self.iterations, least=0)
            object.__setattr__(self, "iterations", int(self.iterations))

    def solve(self, moments: Moments, intercept: bool, reread: Reread | None) -> Solution:
        rate, steps = self.learning_rate, self.iterations
        factor = factorise(moments, intercept)
        exact = least_squares(factor, reread)
        if rate is None:
            # A step for each column would do, but for rounding, which correlated columns magnify.
            most = 10_000 + 100 * factor.rank if steps is None else steps
            path = downhill.automatic(moments, intercept, factor.kept, most)
            manner, advice = "with momentum", "Use exact least squares"
            if path.steps == most:
                advice = "Allow more iterations, or use exact least squares"
        else:
            steps = _PLAIN_STEPS if steps is None else steps
            path = downhill.plain(moments, intercept, rate, steps)
            manner, advice = f"at rate {rate:g}", "Take more steps, or give no learning rate"
        title = f"Gradient descent, {path.steps:,} step{'s' * (path.steps != 1)} {manner}"
        return _judged(path, exact, factor, advice)._replace(title=title)


def _judged(path: Path, exact: Solution, factor: Factor, advice: str) -> Solution:
    """The end of the path as a solution, with inference only if it is that of least squares."""
    bowl, line = path.bowl, path.end
    root_weight = math.sqrt(bowl.weight)
    # Roots of mean squares, which stay in range for data in any units.
    least = 0.0 if math.isnan(exact.residual_norm) else exact.residual_norm / root_weight
    excess = _excess_norm(bowl, line, exact.line) / root_weight
    history = _history(path.falls, least * least + excess * excess)

    found, best = _on_kept_columns(line, factor), exact.line.coef[0, :-1]
    gaps = _gaps(found, best, factor, bowl)
    worst = int(gaps.argmax())
    converged = bool(gaps[worst] <= TOLERANCE)
    if not converged:
        reason = "descent stopped short of the optimum"
        warning = (
            "Gradient descent stopped short of the optimum, so there are no standard errors. "
            f"The worst coefficient is off by {abs(found[worst] - best[worst]):.3g} from the exact "
            f"{best[worst]:.6g}, and the mean squared error is {excess * excess:.3g} "
            f"above the least, {least * least:.6g}. {advice}."
        )
    elif line.coef[0, factor.aliased].any():
        reason = "the columns are redundant, so other coefficients fit as well"
        warning = (
            "Some columns are redundant, so descent has reached one of many best fits, and there "
            "are no standard errors. Give no learning rate, and those columns are dropped."
        )
    elif least and excess > math.sqrt(TOLERANCE) * least:
        # Robust errors and diagnostics would take descent's own error for residuals.
        reason = "the fit is so nearly perfect that descent's own error hides the residuals"
        warning = f"There are no standard errors: {reason}. {advice}."
    else:
        return exact._replace(line=line, loss_history=history, converged=True)
    norm = math.hypot(least, excess) * root_weight
    return Solution(
        line, norm, None, (warning,), no_inference=reason, loss_history=history, converged=converged
    )


def _excess_norm(bowl: Bowl, line: Line, best: Line) -> float:
    """The root of what `line` adds to the least sum of squares: (v - v*)ᵀG(v + v*)."""
    width, unit = len(bowl.scales), bowl.scales[-1]
    ours, theirs = _point(bowl, line), _point(bowl, best)
    work = np.zeros((2, 3, bowl.gram.shape[1]))
    work[:, 0, :width] = dd.add(tuple(ours), tuple(-theirs))
    work[:, 1, :width] = dd.add(tuple(ours), tuple(theirs))
    return math.sqrt(max(bilinear(bowl.gram, work, width), 0.0)) / float(unit)


def _point(bowl: Bowl, line: Line) -> np.ndarray:
    """A line as the bowl's v, in high and low parts."""
    point, shifts = line.coef.copy(), bowl.shifts
    if shifts.any():
        centre = Rows(1, len(shifts) - 2, (shifts[None, 1:-1],), shifts[-1:])
        point[:, :1] = np.negative(residuals(line, centre))
    powers = bowl.powers
    point[:, -1] = -1.0, 0.0
    return np.ldexp(point, powers[-1] - powers)


def _history(falls: np.ndarray, last: float) -> np.ndarray | None:
    """Summed from the end, so that small losses keep their digits. None if beyond float64."""
    history = np.empty(len(falls) + 1)
    history[:-1], history[-1] = falls, last
    with np.errstate(over="ignore", invalid="ignore"):
        np.cumsum(history[::-1], out=history[::-1])
    return history if math.isfinite(history[0]) else None


def _on_kept_columns(line: Line, factor: Factor) -> np.ndarray:
    """The coefficients that give the same fit without the redundant columns."""
    coef = line.coef[0, :-1]
    if factor.rank == len(coef) - 1 + factor.intercept:
        return coef
    aliased, scales = factor.aliased, factor.upper.scales[:-1]
    multipliers, _, origin = relations(factor, aliased)
    multipliers[0] = origin
    return coef - scales * (multipliers @ (coef[aliased] / scales[aliased]))


def _gaps(found: np.ndarray, best: np.ndarray, factor: Factor, bowl: Bowl) -> np.ndarray:
    """Each coefficient's relative error. One of about zero is measured by its effect instead."""
    width = len(bowl.scales)
    spreads = np.sqrt(factor.pivots[SPREAD, :width] / bowl.weight) / bowl.scales
    response = spreads[-1] or abs(best[0])  # a constant has only its size
    effects = np.abs(found - best) * spreads[:-1]
    return effects / np.maximum(np.abs(best) * spreads[:-1], max(_NEGLIGIBLE * response, 5e-324))
