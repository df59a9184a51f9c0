"""The four estimators. They take all of scikit-learn's parameters, and check them by its rules.

Those that only tune its solvers, such as `tol`, `max_iter` and `solver`, have no effect: the
answer here is always the exact one. X is never changed, whatever `copy_X` says.
"""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from gramfit.core.errors import GramfitError
from gramfit.estimators.base import Estimator, Solution
from gramfit.estimators.least_squares import LeastSquares
from gramfit.estimators.minimum_norm import singular_values
from gramfit.estimators.penalised import penalties
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.sklearn.base import LinearModel


class _NoSpectrum(GramfitError, AttributeError):
    """An AttributeError too, so that `hasattr` is false, as it is in scikit-learn."""


class LinearRegression(LinearModel):
    """Least squares, exactly. Dependent columns get the coefficients of least norm.

    Parameters
    ----------
    fit_intercept : bool
        Whether to add an intercept.
    positive : bool
        Whether to keep the slopes from being negative.
    copy_X, tol, n_jobs
        Accepted as in scikit-learn. They have no effect, since the answer is exact.

    Examples
    --------
    >>> from gramfit.sklearn import LinearRegression
    >>> LinearRegression().fit([[0, 0], [1, 1], [2, 2]], [1, 3, 5]).coef_
    array([1., 1.])
    """

    __module__ = "gramfit.sklearn"  # the public name, which pickles record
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

    def _estimators(self, responses: int) -> list[Estimator]:
        return [penalties.NonNegative() if self.positive else LeastSquares()] * responses

    @property
    def rank_(self) -> int:
        """The rank of X, after centring if there is an intercept."""
        if not self._has_moments:
            return int(np.count_nonzero(self.singular_))
        cholesky = self._cholesky()
        return cholesky.rank - cholesky.intercept

    @property
    def singular_(self) -> np.ndarray:
        """The singular values of X, after centring if there is an intercept."""
        if self._has_moments:
            return singular_values(self._cholesky())
        if self._singular is None:
            raise _NoSpectrum(
                "This fit was found by iteration, which gives neither rank_ nor singular_. Fit a "
                "dense X without `positive`; or, with up to 10,000 columns, use `partial_fit`."
            )
        return self._singular

    def _describe(self, solutions: list[Solution]) -> None:
        self._singular = solutions[0].singular_values

    @property
    def _has_moments(self) -> bool:
        check_is_fitted(self, "_results")
        return self._results[0].has_moments

    def _cholesky(self) -> Cholesky:
        intercept, first = self._design.intercept, self._results[0]
        inference = first.solutions[0].inference
        return inference.cholesky if inference else factorise(first.moments, intercept)


# RANSACRegressor chooses its sample size only for an instance of scikit-learn's class.
linear_model.LinearRegression.register(LinearRegression)


class Ridge(LinearModel):
    """Minimise RSS + alpha Σ coef², exactly.

    Parameters
    ----------
    alpha : float or array
        The strength of the penalty, or one for each target.
    fit_intercept : bool
        Whether to add an intercept.
    positive : bool
        Whether to keep the slopes from being negative.
    copy_X, max_iter, tol, solver, random_state
        Accepted as in scikit-learn. They have no effect, since the answer is exact.

    Examples
    --------
    >>> from gramfit.sklearn import Ridge
    >>> Ridge(alpha=2).fit([[0], [1], [2]], [1, 3, 5]).coef_
    array([1.])
    """

    __module__ = "gramfit.sklearn"  # the public name, which pickles record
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

    def _estimators(self, responses: int) -> list[Estimator]:
        alphas = np.ravel(self.alpha).tolist()
        if len(alphas) not in (1, responses):
            raise GramfitError(
                f"alpha has {len(alphas)} values, but y has {responses} targets. "
                "Give one value, or one for each."
            )
        kind = (
            penalties.NonNegative if self.positive else partial(penalties.Ridge, standardize=False)
        )
        estimators: list[Estimator] = [kind(alpha) for alpha in alphas]
        return estimators * (responses // len(alphas))

    def _describe(self, solutions: list[Solution]) -> None:
        self.n_iter_ = np.array([solution.linear_systems for solution in solutions])
        self.solver_ = "active-set" if self.positive else "cholesky"
        if not self.positive and solutions[0].converged is not None:
            self.solver_ = "dual"


class ElasticNet(LinearModel):
    """Minimise RSS / 2n + alpha (l1_ratio Σ |coef| + (1 - l1_ratio) Σ coef² / 2), exactly.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    l1_ratio : float
        The lasso's share of the penalty, from 0 to 1.
    fit_intercept : bool
        Whether to add an intercept.
    positive : bool
        Whether to keep the slopes from being negative.
    precompute, max_iter, copy_X, tol, warm_start, random_state, selection
        Accepted as in scikit-learn. They have no effect, since the answer is exact.

    Examples
    --------
    >>> from gramfit.sklearn import ElasticNet
    >>> ElasticNet(alpha=2 / 3).fit([[0], [1], [2]], [1, 3, 5]).coef_
    array([1.])
    """

    __module__ = "gramfit.sklearn"  # the public name, which pickles record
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
        """Fit to these rows alone.

        Parameters
        ----------
        X : array, frame or sparse matrix
            The predictors.
        y : array
            The target, or a column for each of several.
        sample_weight : array, optional
            A weight for each row.
        check_input : bool
            It has no effect: the rows are always checked, as they are read.

        Returns
        -------
        self

        Examples
        --------
        >>> from gramfit.sklearn import ElasticNet
        >>> ElasticNet(alpha=10).fit([[0], [1], [2]], [1, 3, 5]).coef_
        array([0.])
        """
        return super().fit(X, y, sample_weight)

    def _estimators(self, responses: int) -> list[Estimator]:
        if self.positive:
            return [penalties.NonNegative(self.alpha, self.l1_ratio, per_row=True)] * responses
        if self.l1_ratio == 1:
            return [penalties.Lasso(self.alpha, standardize=False)] * responses
        return [penalties.ElasticNet(self.alpha, self.l1_ratio, standardize=False)] * responses

    def _describe(self, solutions: list[Solution]) -> None:
        counts = [solution.linear_systems for solution in solutions]
        self.n_iter_ = counts if len(counts) > 1 else counts[0]
        gaps = np.array([solution.dual_gap for solution in solutions])
        self.dual_gap_ = gaps if len(gaps) > 1 else gaps[0]

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a SciPy sparse matrix."""
        return sparse.csr_matrix(np.atleast_2d(self.coef_))


class Lasso(ElasticNet):
    """Minimise RSS / 2n + alpha Σ |coef|, exactly.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    fit_intercept : bool
        Whether to add an intercept.
    positive : bool
        Whether to keep the slopes from being negative.
    precompute, max_iter, copy_X, tol, warm_start, random_state, selection
        Accepted as in scikit-learn. They have no effect, since the answer is exact.

    Examples
    --------
    >>> from gramfit.sklearn import Lasso
    >>> Lasso(alpha=1).fit([[0], [1], [2]], [1, 3, 5]).coef_
    array([0.5])
    """

    __module__ = "gramfit.sklearn"  # the public name, which pickles record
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
