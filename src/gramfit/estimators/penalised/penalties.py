"""Ridge, the lasso and the elastic net, with scikit-learn's objectives.

RSS is the weighted sum of squared residuals, and n the sum of the weights. The intercept is never
penalised. With `standardize`, b is the coefficient of a column divided by its standard deviation.
"""

import math
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from gramfit import kernels
from gramfit.core.arguments import flag, fraction, non_negative, whole_number
from gramfit.core.errors import GramfitError
from gramfit.estimators.base import CrossValidation, Estimator, Solution, setting
from gramfit.estimators.least_squares import LeastSquares
from gramfit.estimators.penalised.active_set import Optimum, minimise, smooth_optima
from gramfit.estimators.penalised.cross_validation import cross_validate, within_one_std_error
from gramfit.estimators.penalised.folds import fold_moments
from gramfit.estimators.penalised.objective import (
    Objective,
    PenaltyForm,
    centred_products,
    objective_at,
)
from gramfit.estimators.problem import Problem
from gramfit.linalg.moments import Moments

if TYPE_CHECKING:
    from gramfit.estimators.wide.sample import Sample

_ILL_CONDITIONED = 1e-11  # below this rcond, the coefficients may have fewer than 8 digits
_TOO_WEAK = (
    "The columns are so nearly dependent, and the penalty so small beside them, that their shares "
    "of the fit may have few correct digits. Raise alpha, or drop the redundant columns."
)


@dataclass(frozen=True)
class Penalty(Estimator):
    """Least squares with a penalty of strength `alpha` on the slopes."""

    alpha: float | None = setting(None, non_negative)

    @property
    def form(self) -> PenaltyForm:
        raise NotImplementedError

    @property
    def title(self) -> str:
        raise NotImplementedError

    def require_inference(self) -> None:
        if self.alpha != 0:
            raise GramfitError(
                "A penalised fit has no standard errors, robust or clustered ones included. "
                "Leave out `errors` and `cluster`, or the penalty."
            )

    def fit(self, problem: Problem) -> list[Solution]:
        form, alpha = self.form, self.alpha or 0.0
        if not alpha and not form.positive:
            fits = LeastSquares().fit(problem)
            return [each._replace(estimator=self, dual_gap=0.0) for each in fits]
        if sample := problem.sample:
            from gramfit.estimators.wide.fits import blank_solution, wide_fit  # which imports SciPy

            blank = blank_solution(self, self._full_title, self._no_inference)
            if found := wide_fit(sample, problem.intercept, form, alpha, blank):
                return found
        data = centred_products(problem.moments, problem.intercept)
        responses = range(problem.moments.responses)
        goals = [objective_at(data, each, form, alpha) for each in responses]
        optima = smooth_optima(goals[0], responses) if form.is_smooth else map(minimise, goals)
        return list(map(self._solution, goals, optima))

    @property
    def _full_title(self) -> str:
        return self.title + " on standardised columns" * self.form.standardize

    @property
    def _no_inference(self) -> str:
        cause = "a penalty" if self.alpha else "a bound"
        return f"{cause} biases the estimates, so the usual formulas don't hold"

    def _solution(self, objective: Objective, best: Optimum) -> Solution:
        data, response, l1, l2, form = objective
        squares, products = data.residuals(response, best.coef)
        unit, gap = float(data.units[data.predictors + response]), math.nan
        if form.per_row:
            gap = kernels.duality_gap(squares, products, best.coef[0], l1, l2, form.positive)
        return Solution(
            estimator=self,
            linear_predictor=data.linear_predictor(response, best.coef),
            residual_norm=math.sqrt(squares) / unit,
            inference=None,
            no_inference=self._no_inference,
            warnings=(_TOO_WEAK,) if self.alpha and best.rcond < _ILL_CONDITIONED else (),
            title=self._full_title,
            converged=None if self.form.is_smooth else True,
            linear_systems=best.linear_systems,
            dual_gap=gap / data.weight / unit / unit,
        )


@dataclass(frozen=True)
class _Tunable(Penalty):
    """Without `alpha`, cross-validation chooses it, for each response.

    It takes the alpha of the least held-out error or, with `one_se`, the largest alpha whose error
    is within one standard error of that.
    """

    _: KW_ONLY
    standardize: bool = setting(True, flag)
    folds: int = setting(5, partial(whole_number, least=2, most=1000))
    seed: int = setting(0, partial(whole_number, least=0, most=2**63 - 1))
    one_se: bool = setting(False, flag)

    def fit(self, problem: Problem) -> list[Solution]:
        if self.alpha is not None:
            return super().fit(problem)
        sample = problem.sample
        folds = None if sample else self._fold_moments(problem)
        if (count := sample.y.shape[1] if sample else problem.moments.responses) > 1:
            return [self.fit(problem.only(response))[0] for response in range(count)]
        curve = self._wide_curve(sample, problem.intercept) if sample else None
        if curve is None:
            folds = folds or self._fold_moments(problem)
            curve = cross_validate(folds, problem.intercept, self.form)
        if self.one_se:
            curve = within_one_std_error(curve)
        (solution,) = replace(self, alpha=float(curve.alphas[curve.chosen])).fit(problem)
        return [solution._replace(cross_validation=curve)]

    def _fold_moments(self, problem: Problem) -> list[Moments]:
        return problem.split_moments(partial(fold_moments, count=self.folds, seed=self.seed))

    def _wide_curve(self, sample: "Sample", intercept: bool) -> CrossValidation | None:
        from gramfit.estimators.wide import fits, paths

        task = partial(paths.cross_validate, sample, intercept, self.form, self.folds, self.seed)
        return fits.within_range(sample, task)


@dataclass(frozen=True)
class Ridge(_Tunable):
    """Ridge regression, which minimises `RSS + alpha Σ b²`.

    Parameters
    ----------
    alpha : float, optional
        The strength of the penalty. Without it, cross-validation chooses it.
    standardize : bool
        Whether b is the slope of a column divided by its standard deviation.
    folds : int
        The number of folds in cross-validation.
    seed : int
        Decides which rows share a fold.
    one_se : bool
        Whether to choose the largest alpha whose error is within one standard error of the least.

    Examples
    --------
    >>> import gramfit as gf
    >>> gf.fit([[0], [1], [2]], [1, 3, 5], method=gf.Ridge(3)).coef.tolist()
    [2.0, 1.0]
    """

    title = "Ridge"

    @property
    def form(self) -> PenaltyForm:
        return PenaltyForm(0.0, False, self.standardize)


@dataclass(frozen=True)
class Lasso(_Tunable):
    """The lasso, which minimises `RSS / 2n + alpha Σ |b|` and sets some slopes to zero.

    Parameters
    ----------
    alpha : float, optional
        The strength of the penalty. Without it, cross-validation chooses it.
    standardize : bool
        Whether b is the slope of a column divided by its standard deviation.
    folds : int
        The number of folds in cross-validation.
    seed : int
        Decides which rows share a fold.
    one_se : bool
        Whether to choose the largest alpha whose error is within one standard error of the least.

    Examples
    --------
    >>> import gramfit as gf
    >>> gf.fit([[0], [2]], [1, 5], method=gf.Lasso(0.5)).coef.tolist()
    [1.5, 1.5]
    """

    title = "Lasso"

    @property
    def form(self) -> PenaltyForm:
        return PenaltyForm(1.0, True, self.standardize)


@dataclass(frozen=True)
class ElasticNet(_Tunable):
    """Minimise `RSS / 2n + alpha (l1_ratio Σ |b| + (1 - l1_ratio) Σ b² / 2)`.

    Parameters
    ----------
    alpha : float, optional
        The strength of the penalty. Without it, cross-validation chooses it.
    l1_ratio : float
        The lasso's share of the penalty, from 0 to 1.
    standardize : bool
        Whether b is the slope of a column divided by its standard deviation.
    folds : int
        The number of folds in cross-validation.
    seed : int
        Decides which rows share a fold.
    one_se : bool
        Whether to choose the largest alpha whose error is within one standard error of the least.

    Examples
    --------
    >>> import gramfit as gf
    >>> gf.fit([[0], [2]], [1, 5], method=gf.ElasticNet(1, l1_ratio=0.5)).coef.tolist()
    [2.0, 1.0]
    """

    l1_ratio: float = setting(0.5, fraction)

    @property
    def title(self) -> str:
        return f"Elastic net (l1_ratio {self.l1_ratio:g})"

    @property
    def form(self) -> PenaltyForm:
        return PenaltyForm(self.l1_ratio, True, self.standardize)


@dataclass(frozen=True)
class NonNegative(Penalty):
    """For scikit-learn's `positive=True`: the elastic net's objective, or else ridge's."""

    alpha: float = setting(0.0, non_negative)
    l1_ratio: float = setting(0.0, fraction)
    per_row: bool = setting(False, flag)

    @property
    def title(self) -> str:
        if self.alpha and self.per_row:
            return f"Non-negative elastic net (l1_ratio {self.l1_ratio:g})"
        return "Non-negative ridge" if self.alpha else "Non-negative least squares"

    @property
    def form(self) -> PenaltyForm:
        return PenaltyForm(self.l1_ratio, self.per_row, False, positive=True)
