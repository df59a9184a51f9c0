"""Two-stage least squares, from the moments of [ones, W, X, Z, y].

W is exogenous, X is endogenous, and Z are the excluded instruments. The first stage splits X into
X̂ + V, its fit to [W, Z] and the rest. The second regresses y - V b on [W, X̂], which gives the
same b as y would, since V is orthogonal to those columns, and leaves the real residuals,
y - [W, X] b. So it is an ordinary least-squares problem, and is refined as one.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError, listing
from gramfit.core.rows import Rows, Sparse
from gramfit.design.base import Design
from gramfit.estimators.base import Estimator, Inference, Solution
from gramfit.estimators.least_squares import LeastSquares
from gramfit.estimators.problem import Problem
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.linalg.combinations import Combinations, columns
from gramfit.linalg.least_squares import least_squares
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
    positions = np.arange(1 + design.width + len(design.instruments))
    return Roles(*np.split(positions, [1 + design.width - design.endogenous, 1 + design.width]))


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
    second = _second_stage(design, problem.moments)
    cholesky = factorise(second.moments(), design.intercept)
    real = select_predictors(problem.moments, range(design.width))
    _require_identified(design, factorise(real, design.intercept), cholesky, problem.moments)
    fit, norm, warnings = least_squares(cholesky, lambda of: _projected(design, reread(of)))
    count = 1 + design.width
    fit = LinearPredictor(fit.centre[:count], fit.coef[:, [*range(count), -1]])
    inference = instrumented(design, problem.moments, fit)
    return real, Solution(estimator, fit, norm, inference, "", warnings, "Two-stage least squares")


def instrumented(design: Design, moments: Moments, fit: LinearPredictor) -> Instrumented:
    """What the errors of this fit are made of. The moments include the instruments."""
    second = _second_stage(design, moments).take([*range(1 + design.width), -1])
    cholesky = factorise(second.moments(), design.intercept)
    residual = columns(second.of).residual(fit).function()
    return Instrumented(cholesky, cholesky.rank, columns=second, residual=residual)


def without_instruments(rows: Rows, width: int) -> Rows:
    """The leading `width` predictors."""
    dense = [column for run in rows.dense for column in (run.T if run.ndim == 2 else [run])]
    if rows.sparse is None or rows.dense_at is None:
        return rows._replace(width=width, dense=tuple(dense[:width]))
    (starts, at, values), dense_at = rows.sparse, rows.dense_at[rows.dense_at < width]
    entries = np.flatnonzero(at < width)
    sparse = Sparse(np.searchsorted(entries, starts), at[entries], values[entries])
    return rows._replace(
        width=width, dense=tuple(dense[: len(dense_at)]), sparse=sparse, dense_at=dense_at
    )


def _second_stage(design: Design, moments: Moments) -> Combinations:
    """The columns [ones, W, X̂, 0, y - V b].

    Zeros keep the instruments' places, so that the fit applies to the rows as they come.
    """
    if not design.intercept:
        moments = recentred(moments, np.zeros(moments.width))
    own, (exogenous, endogenous, instruments) = columns(moments), roles(design)
    first = own.take(np.concatenate([exogenous, instruments, endogenous]))
    fits = _fits(first, len(endogenous), design.intercept)
    errors = [first.residual(fit, at - len(fits)).multipliers for at, fit in enumerate(fits)]
    projected = own.take(endogenous).minus(np.concatenate(errors, axis=2))
    zeros = own.take(instruments).minus(own.take(instruments).multipliers)
    leading = own.take(exogenous).beside(projected, zeros)
    responses = []
    for at in range(1 + moments.predictors, moments.width):
        plain = leading.beside(own.take([at]))
        (fit,) = _fits(plain, 1, design.intercept)
        # V b is the residual with X̂, less that with X.
        excess = plain.residual(fit).minus(own.residual(fit, at).multipliers)
        responses.append(own.take([at]).minus(excess.multipliers))
    return leading.beside(*responses)


def _projected(design: Design, moments: Moments) -> Moments:
    return _second_stage(design, moments).moments(moments.responses)


def _fits(regression: Combinations, responses: int, intercept: bool) -> list[LinearPredictor]:
    solve = partial(least_squares, factorise(regression.moments(responses), intercept), None)
    return [solve(response).linear_predictor for response in range(responses)]


def _require_identified(design: Design, real: Cholesky, second: Cholesky, moments: Moments) -> None:
    """The order and rank conditions: X̂ must keep every column that X does."""
    lost = np.flatnonzero(real.kept & ~second.kept[: len(real.kept)])
    if not len(lost):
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
