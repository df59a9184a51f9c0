"""Two-stage least squares, from the moments of [ones, W, X, Z, y].

W is exogenous, X is endogenous, and Z are the excluded instruments. The first stage splits X into
X̂ + V, its fit to [W, Z] and the rest. The second regresses y - V b on [W, X̂], which gives the
same b as y would, since V is orthogonal to those columns, and leaves the real residuals,
y - [W, X] b. So it is an ordinary least-squares problem, and is refined as one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError, listing
from gramfit.core.rows import Rows, composed, single_columns
from gramfit.design.base import Design
from gramfit.estimators.base import Estimator, Inference, Solution
from gramfit.estimators.least_squares import LeastSquares
from gramfit.estimators.problem import Problem
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.linalg.combinations import Combinations, columns
from gramfit.linalg.least_squares import Reread, is_resolved, least_squares
from gramfit.linalg.linear_predictor import LinearPredictor, fitted
from gramfit.linalg.moments import Moments, recentred, select_predictors


class InstrumentTest(NamedTuple):
    test: str
    statistic: float
    df: int
    df_resid: float  # NaN for a chi-squared test
    p_value: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Derived(Inference):
    """That of a regression whose columns are combinations of those in the rows."""

    columns: Combinations  # one for each of the Cholesky factor's, the response last
    residual: LinearPredictor  # of a row's predictors and response

    def scores(self, linear_predictor: LinearPredictor, rows: Rows) -> tuple[Rows, np.ndarray]:
        assert rows.y is not None
        dense_at = None if rows.dense_at is None else np.append(rows.dense_at, rows.width)
        whole = rows._replace(width=rows.width + 1, dense=(*rows.dense, rows.y), dense_at=dense_at)
        return rows, fitted(self.residual, whole)


@dataclass(frozen=True, eq=False, kw_only=True)
class Instrumented(Derived):
    """That of the second stage: the bread and the scores have X̂, and the residuals have X."""

    tests: tuple[InstrumentTest, ...] = ()

    @property
    def regressors(self) -> Combinations:
        """The real columns, in place of those that the first stage fitted."""
        return columns(self.columns.of).take(self.columns.like)

    def explained(self) -> None:
        return None


class Roles(NamedTuple):
    """Positions in the Gram matrix."""

    exogenous: np.ndarray  # with the ones
    endogenous: np.ndarray
    instruments: np.ndarray


def roles(design: Design) -> Roles:
    stop = 1 + design.width
    start, positions = stop - design.endogenous, np.arange(stop + len(design.instruments))
    return Roles(positions[:start], positions[start:stop], positions[stop:])


def two_stage(problem: Problem, estimator: Estimator) -> tuple[Moments, Solution]:
    """The moments of the regressors and the response, and the fit."""
    design, reread = problem.design, problem.reread
    if type(estimator) is not LeastSquares:
        raise GramfitError(
            "A formula with instruments is fitted by exact two-stage least squares. Leave out "
            "`method` (--method), or the instruments."
        )
    if reread is None:
        raise GramfitError("A model with instruments can't be updated. Fit all the rows at once.")
    first, is_refined = _first_stages(design, problem.moments, reread)
    second = _second_stage(design, problem.moments, first)

    def projected(moments: Moments) -> Moments:
        return _second_stage(design, moments, first).moments(moments.responses)

    cholesky = factorise(second.moments(), design.intercept)
    real = select_predictors(problem.moments, range(design.width))
    _require_identified(design, factorise(real, design.intercept), cholesky, problem.moments)
    fit, norm, warnings = least_squares(cholesky, lambda of: projected(reread(of)))
    count = 1 + design.width
    fit = LinearPredictor(fit.centre[:count], fit.coef[:, [*range(count), -1]])
    inference = instrumented(design, problem.moments, fit, None if is_refined else second)
    # This norm is no minimum, so it moves with the rounding of the residuals that refinement
    # fits. Unless the fit is nearly perfect, the moments give it better.
    direct, noise = columns(inference.columns.of).residual(fit).norm()
    norm = direct if norm and is_resolved(1.0, direct, noise) else norm
    return real, Solution(estimator, fit, norm, inference, "", warnings, "Two-stage least squares")


def instrumented(
    design: Design, moments: Moments, fit: LinearPredictor, second: Combinations | None = None
) -> Instrumented:
    """What the errors of this fit are made of. The moments include the instruments.

    The `second` stage is the one that the moments alone give, as they do for a loaded model.
    """
    second = second or _second_stage(design, moments, _first_stages(design, moments, None)[0])
    second = second.take([*range(1 + design.width), -1])
    cholesky = factorise(second.moments(), design.intercept)
    residual = columns(second.of).residual(fit).function()
    return Instrumented(cholesky, cholesky.rank, columns=second, residual=residual)


def _first_stages(
    design: Design, moments: Moments, reread: Reread | None
) -> tuple[list[LinearPredictor], bool]:
    """The fit of each endogenous column to [ones, W, 0, Z], and whether `reread` refined them.

    In both stages zeros keep the others' places, so that a fit applies to the rows as they come.
    """
    own, endogenous = columns(moments), roles(design).endogenous
    stage = own.zeroed(endogenous).take(np.arange(1 + moments.predictors))
    stage = stage.beside(own.take(endogenous))
    cholesky = factorise(stage.moments(len(endogenous)), design.intercept)

    def again(summarise: Callable[[Rows], Moments]) -> Moments:
        assert reread is not None
        found = reread(partial(composed, partial(_with_responses, endogenous - 1), summarise))
        return columns(found).zeroed(endogenous).moments(found.responses)

    refine = again if reread and cholesky.rcond < kernels.ONE_PASS_RCOND else None
    fits = [least_squares(cholesky, refine, at).linear_predictor for at in range(len(endogenous))]
    return fits, refine is not None


def _with_responses(predictors: np.ndarray, rows: Rows) -> Rows:
    """The rows, with some of their predictors in place of y."""
    rows = rows.with_dense(predictors)
    dense = single_columns(rows.dense)
    at = predictors if rows.dense_at is None else np.searchsorted(rows.dense_at, predictors)
    return rows._replace(y=np.column_stack([dense[j] for j in at]))


def _second_stage(design: Design, moments: Moments, first: list[LinearPredictor]) -> Combinations:
    """The columns [ones, W, X̂, 0, y - V b], given the first stages' fits."""
    centre = np.append(first[0].centre, moments.shifts[-moments.responses :] * design.intercept)
    own = columns(recentred(moments, centre))
    exogenous, endogenous, instruments = roles(design)
    projected = [
        own.take([at]).minus(own.residual(fit, at))
        for at, fit in zip(endogenous, first, strict=True)
    ]
    leading = own.take(exogenous).beside(*projected, own.zeroed(instruments).take(instruments))
    responses = []
    for at in range(1 + moments.predictors, moments.width):
        plain = leading.beside(own.take([at]))
        fit = least_squares(factorise(plain.moments(), design.intercept), None).linear_predictor
        excess = plain.residual(fit).minus(own.residual(fit, at))  # V b
        responses.append(own.take([at]).minus(excess))
    return leading.beside(*responses)


def _require_identified(design: Design, real: Cholesky, second: Cholesky, moments: Moments) -> None:
    """The order and rank conditions: X̂ must keep every column that X does."""
    lost = np.flatnonzero(real.kept & ~second.kept[: len(real.kept)]).tolist()
    if not lost:
        return
    exogenous, endogenous, instruments = roles(design)
    first = select_predictors(moments, np.concatenate([exogenous[1:], instruments]) - 1)
    useful = factorise(first, design.intercept).kept[len(exogenous) :]
    needed = [design.names[at - 1] for at in endogenous if real.kept[at]]
    if useful.sum() >= len(needed):
        raise GramfitError(
            f"Too few instruments bear on {listing(design.names[at - 1] for at in lost)}: they "
            "explain nothing of it that the other predictors don't. Add an instrument that does."
        )
    idle = [name for name, kept in zip(design.instruments, useful, strict=True) if not kept]
    others = "absorbed effects, predictors" if design.absorbed else "predictors"
    cause = f" The other {others} and instruments determine {listing(idle)}." if idle else ""
    raise GramfitError(
        f"Too few instruments: {useful.sum()} for {len(needed)} endogenous "
        f"column{'s' * (len(needed) > 1)} ({listing(needed)}), and each needs one.{cause} "
        "Add instruments, or treat fewer terms as endogenous."
    )
