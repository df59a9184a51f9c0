"""Gradient descent as an estimator: its settings, and the exact solver's verdict on its end."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from gramfit import kernels
from gramfit.core.arguments import positive, whole_number
from gramfit.core.rows import Rows
from gramfit.estimators.base import Estimator, Solution, setting
from gramfit.estimators.descent.iterations import (
    Quadratic,
    Trajectory,
    conjugate_gradient,
    fixed_rate,
)
from gramfit.estimators.least_squares import LeastSquares
from gramfit.estimators.problem import Problem
from gramfit.linalg.cholesky import Cholesky, auxiliary_regressions
from gramfit.linalg.linear_predictor import LinearPredictor, residuals

TOLERANCE = 1e-8
_PLAIN_STEPS = 10_000
_NEGLIGIBLE = 1e-6  # a smaller standardised coefficient is judged as if it were this large


@dataclass(frozen=True)
class GradientDescent(Estimator):
    """Least squares by steps against the gradient of the mean squared error.

    It has converged if each coefficient is within 1e-8 of the exact one, relatively. Otherwise it
    warns, and the model has no standard errors.

    Parameters
    ----------
    learning_rate : float, optional
        With a rate it is the plain algorithm, from a zero start and on the raw columns. Without
        one, it takes conjugate gradient steps on standardised columns.
    iterations : int, optional
        With a rate, the number of steps: 10,000 by default. Without one, the most that it may take.

    Examples
    --------
    >>> descent = gf.GradientDescent(learning_rate=0.1, iterations=1000)
    >>> model = gf.fit([0, 1, 2, 3], [1, 3, 6, 7], method=descent)
    >>> model.coef.round(6).tolist(), model.converged
    ([1.1, 2.1], True)
    """

    learning_rate: float | None = setting(None, positive)
    iterations: int | None = setting(None, partial(whole_number, least=0))

    def fit(self, problem: Problem) -> list[Solution]:
        if (count := problem.moments.responses) > 1:
            return [self.fit(problem.only(response))[0] for response in range(count)]
        moments, rate, steps = problem.moments, self.learning_rate, self.iterations
        (exact,) = LeastSquares().fit(problem)
        assert exact.inference is not None
        cholesky = exact.inference.cholesky
        if rate is None:
            # A step for each column would do, but for rounding, which correlated columns magnify.
            most = 10_000 + 100 * cholesky.rank if steps is None else steps
            trajectory = conjugate_gradient(moments, problem.intercept, cholesky.kept, most)
            manner, advice = "with momentum", "Use exact least squares"
            if trajectory.steps == most:
                advice = "Allow more iterations, or use exact least squares"
        else:
            steps = _PLAIN_STEPS if steps is None else steps
            trajectory = fixed_rate(moments, problem.intercept, rate, steps)
            manner, advice = f"at rate {rate:g}", "Take more steps, or give no learning rate"
        taken = f"{trajectory.steps:,} step{'s' * (trajectory.steps != 1)}"
        exact = exact._replace(estimator=self, title=f"Gradient descent, {taken} {manner}")
        return [_judged(trajectory, exact, cholesky, advice)]


def _judged(trajectory: Trajectory, exact: Solution, cholesky: Cholesky, advice: str) -> Solution:
    """The end of the trajectory as a solution. It has inference only if it is least squares'."""
    quadratic, linear_predictor = trajectory.quadratic, trajectory.end
    root_weight = math.sqrt(quadratic.weight)
    # Roots of mean squares, which stay in range for data in any units.
    least = 0.0 if math.isnan(exact.residual_norm) else exact.residual_norm / root_weight
    excess = _excess_norm(quadratic, linear_predictor, exact.linear_predictor) / root_weight
    history = _history(trajectory.decreases, least * least + excess * excess)

    found, best = _on_kept_columns(linear_predictor, cholesky), exact.linear_predictor.coef[0, :-1]
    gaps = _gaps(found, best, cholesky, quadratic)
    worst = int(gaps.argmax())
    converged = bool(gaps[worst] <= TOLERANCE)
    end = exact._replace(
        linear_predictor=linear_predictor, loss_history=history, converged=converged
    )
    if not converged:
        reason = "descent stopped short of the optimum"
        warning = (
            "Gradient descent stopped short of the optimum, so there are no standard errors. "
            f"The worst coefficient is off by {abs(found[worst] - best[worst]):.3g} from the exact "
            f"{best[worst]:.6g}, and the mean squared error is {excess * excess:.3g} "
            f"above the least, {least * least:.6g}. {advice}."
        )
    elif linear_predictor.coef[0, cholesky.aliased].any():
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
        return end
    norm = math.hypot(least, excess) * root_weight
    return end._replace(
        residual_norm=norm, inference=None, no_inference=reason, warnings=(warning,)
    )


def _excess_norm(
    quadratic: Quadratic, linear_predictor: LinearPredictor, best: LinearPredictor
) -> float:
    """The root of what `linear_predictor` adds to the least sum of squares: (v - v*)ᵀG(v + v*)."""
    width, unit = len(quadratic.scales), quadratic.scales[-1]
    ours, theirs = _point(quadratic, linear_predictor), _point(quadratic, best)
    work = np.zeros((2, 3, quadratic.gram.shape[1]))
    work[:, 0, :width] = kernels.dd_add(tuple(ours), tuple(-theirs))
    work[:, 1, :width] = kernels.dd_add(tuple(ours), tuple(theirs))
    return math.sqrt(max(kernels.bilinear_form(quadratic.gram, work, width), 0.0)) / float(unit)


def _point(quadratic: Quadratic, linear_predictor: LinearPredictor) -> np.ndarray:
    """A linear predictor as the quadratic's v, in high and low parts."""
    point, shifts = linear_predictor.coef.copy(), quadratic.shifts
    if shifts.any():
        centre = Rows(1, len(shifts) - 2, (shifts[None, 1:-1],), shifts[-1:])
        point[:, :1] = np.negative(residuals(linear_predictor, centre))
    powers = quadratic.powers
    point[:, -1] = -1.0, 0.0
    return np.ldexp(point, powers[-1] - powers)


def _history(decreases: np.ndarray, last: float) -> np.ndarray | None:
    """Summed from the end, so that small losses keep their digits. None if beyond float64."""
    history = np.empty(len(decreases) + 1)
    history[:-1], history[-1] = decreases, last
    with np.errstate(over="ignore", invalid="ignore"):
        np.cumsum(history[::-1], out=history[::-1])
    return history if math.isfinite(history[0]) else None


def _on_kept_columns(linear_predictor: LinearPredictor, cholesky: Cholesky) -> np.ndarray:
    """The coefficients that give the same fit without the redundant columns."""
    coef = linear_predictor.coef[0, :-1]
    if cholesky.rank == len(coef) - 1 + cholesky.intercept:
        return coef
    aliased, scales = cholesky.aliased, cholesky.upper.scales[:-1]
    multipliers, _, origin = auxiliary_regressions(cholesky, aliased)
    multipliers[0] = origin
    return coef - scales * (multipliers @ (coef[aliased] / scales[aliased]))


def _gaps(
    found: np.ndarray, best: np.ndarray, cholesky: Cholesky, quadratic: Quadratic
) -> np.ndarray:
    """Each coefficient's relative error. One of about zero is measured by its effect instead."""
    width = len(quadratic.scales)
    spreads = (
        np.sqrt(cholesky.pivots[kernels.CENTRED_SQUARES, :width] / quadratic.weight)
        / quadratic.scales
    )
    response = spreads[-1] or abs(best[0])  # a constant has only its size
    effects = np.abs(found - best) * spreads[:-1]
    return effects / np.maximum(np.abs(best) * spreads[:-1], max(_NEGLIGIBLE * response, 5e-324))
