"""The four estimators. They take all of scikit-learn's parameters, and check them by its rules.

Those that only tune its solvers, such as `tol`, `max_iter` and `solver`, have no effect: the
answer here is always the exact one. X is never changed, whatever `copy_X` says.
"""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.utils.metadata_routing import UNUSED

from gramfit.errors import GramfitError
from gramfit.moments import Moments
from gramfit.sklearn.base import LinearModel, Target
from gramfit.solvers import penalties
from gramfit.solvers.exact import least_squares
from gramfit.solvers.factor import Factor, factorise
from gramfit.solvers.shortest import shortest, singular_values
from gramfit.solvers.solution import Reread


class LinearRegression(LinearModel):
    """Least squares, exactly. Dependent columns get the coefficients of least norm."""

    _parameter_constraints = linear_model.LinearRegression._parameter_constraints
    _keeps_column_shape = True

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def _solve(self, moments: Moments, reread: Reread | None) -> list[Target]:
        intercept, targets = bool(self.fit_intercept), range(moments.targets)
        if self.positive:
            return _penalised(penalties.NonNegative(), moments, intercept, reread, targets)
        factor = factorise(moments, intercept)
        solutions = [least_squares(factor, reread, target) for target in targets]
        lines = shortest(factor, [solution.line for solution in solutions])
        return [Target(None, *pair) for pair in zip(solutions, lines, strict=True)]

    @property
    def rank_(self) -> int:
        """The rank of X, after centring if there is an intercept."""
        factor = self._factor()
        return factor.rank - factor.intercept

    @property
    def singular_(self) -> np.ndarray:
        """The singular values of X, after centring if there is an intercept."""
        return singular_values(self._factor())

    def _factor(self) -> Factor:
        design, _, moments, targets = self._fitted()
        return targets[0].solution.factor or factorise(moments, design.intercept)


class Ridge(LinearModel):
    """Minimise RSS + alpha Σ coef², exactly. `alpha` may have a value for each target."""

    _parameter_constraints = linear_model.Ridge._parameter_constraints

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _solve(self, moments: Moments, reread: Reread | None) -> list[Target]:
        alphas = np.ravel(self.alpha).tolist()
        if len(alphas) not in (1, moments.targets):
            raise GramfitError(
                f"alpha has {len(alphas)} values, but y has {moments.targets} targets. "
                "Give one value, or one for each."
            )
        intercept, targets = bool(self.fit_intercept), []
        run = moments.targets // len(alphas)  # the targets that share an alpha, and so a factor
        for at, alpha in enumerate(alphas):
            method: penalties.Penalty = penalties.Ridge(alpha, standardize=False)
            if self.positive:
                method = penalties.NonNegative(alpha)
            targets += _penalised(method, moments, intercept, reread, range(at, at + run))
        self.n_iter_ = np.array([target.steps for target in targets])
        self.solver_ = "active-set" if self.positive else "cholesky"
        return targets


class ElasticNet(LinearModel):
    """Minimise RSS / 2n + alpha (l1_ratio Σ |coef| + (1 - l1_ratio) Σ coef² / 2), exactly."""

    _parameter_constraints = linear_model.ElasticNet._parameter_constraints

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    __metadata_request__fit = {"check_input": UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit to these rows alone. They are checked as they are read, whatever `check_input`."""
        return super().fit(X, y, sample_weight)

    def _method(self) -> penalties.Penalty:
        if self.positive:
            return penalties.NonNegative(self.alpha, self.l1_ratio, per_row=True)
        if self.l1_ratio == 1:
            return penalties.Lasso(self.alpha, standardize=False)
        return penalties.ElasticNet(self.alpha, self.l1_ratio, standardize=False)

    def _solve(self, moments: Moments, reread: Reread | None) -> list[Target]:
        intercept = bool(self.fit_intercept)
        targets = _penalised(self._method(), moments, intercept, reread, range(moments.targets))
        steps = [target.steps for target in targets]
        self.n_iter_ = steps if len(steps) > 1 else steps[0]
        return targets

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_matrix(np.atleast_2d(self.coef_))


class Lasso(ElasticNet):
    """Minimise RSS / 2n + alpha Σ |coef|, exactly."""

    _parameter_constraints = linear_model.Lasso._parameter_constraints

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )


def _penalised(
    method: penalties.Penalty,
    moments: Moments,
    intercept: bool,
    reread: Reread | None,
    targets: range,
) -> list[Target]:
    solutions, steps = zip(*method.solve_each(moments, intercept, reread, targets), strict=True)
    lines, factor = [solution.line for solution in solutions], solutions[0].factor
    if factor is not None:  # alpha is zero
        lines = shortest(factor, lines)
    return [Target(method, *each) for each in zip(solutions, lines, steps, strict=True)]
