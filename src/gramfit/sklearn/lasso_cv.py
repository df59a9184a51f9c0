"""LassoCV and ElasticNetCV, on scikit-learn's path of alphas."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import column_or_1d

from gramfit.core.arguments import fraction
from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part
from gramfit.estimators.base import Estimator, Solution
from gramfit.estimators.penalised.objective import PenaltyForm
from gramfit.estimators.problem import Problem
from gramfit.estimators.tuning.held_out import HeldOut
from gramfit.sklearn.checking import as_ours
from gramfit.sklearn.estimators import ElasticNet
from gramfit.sklearn.tuned import TunedModel, checked_alphas, has_columns

_COUNT = Interval(Integral, 1, None, closed="left")
_ANY_VERSION = {"alphas": [_COUNT, "array-like", None], "n_alphas": [_COUNT, None]}
_LEAST_ALPHA = 1e-15  # the whole path, if no slope is ever other than zero


class _PathModel(TunedModel):
    eps: float
    alphas: Any
    n_alphas: int | None
    positive: bool

    def _fit_rows(self, X: Any, y: Any, weights: Any, *others: Any, **options: Any) -> Self:
        if has_columns(y):
            y = as_ours(column_or_1d, y, warn=True)
        return super()._fit_rows(X, y, weights, *others, **options)

    def _tune(self, problem: Problem, part: Part) -> None:
        ratios = np.atleast_1d(getattr(self, "l1_ratio", 1.0)).tolist()
        ratios = [fraction("l1_ratio", ratio) for ratio in ratios]
        held_out = HeldOut(problem, part, self._splits(part))
        if isinstance(self.alphas, Integral | None):
            grids = self._grids(held_out.covariances(), ratios)
            self.alphas_ = grids[0] if len(ratios) == 1 else grids
        else:
            self.alphas_ = np.sort(checked_alphas(self.alphas, may_be_zero=True))[::-1]
            grids = np.tile(self.alphas_, (len(ratios), 1))
        forms = [PenaltyForm(ratio, True, False, bool(self.positive)) for ratio in ratios]
        errors = held_out.errors(list(zip(forms, grids, strict=True)))[:, 0]
        self.mse_path_ = np.squeeze(np.moveaxis(errors, 0, -1))
        best = np.unravel_index(errors.mean(axis=0).argmin(), grids.shape)
        self.alpha_ = float(grids[best])
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[best[0]]

    def _grids(self, covariances: np.ndarray, ratios: list[float]) -> np.ndarray:
        """For each ratio, geometric steps down from the least alpha that leaves no slope."""
        if 0 in ratios:
            raise GramfitError(
                "Automatic alpha grid generation is not supported for l1_ratio=0. Please supply a "
                "grid by providing your estimator with the appropriate `alphas=` argument."
            )
        count = self.n_alphas or self.alphas or 100
        largest = (covariances if self.positive else abs(covariances)).max()
        if largest <= 0:
            return np.full((len(ratios), count), _LEAST_ALPHA)
        return np.outer(largest / np.array(ratios), np.geomspace(1, self.eps, count))

    def _estimators(self, responses: int) -> list[Estimator]:
        ratio = getattr(self, "l1_ratio_", 1.0)
        return ElasticNet(self.alpha_, l1_ratio=ratio, positive=self.positive)._estimators(
            responses
        )

    def _describe(self, solutions: list[Solution]) -> None:
        (solution,) = solutions
        self.n_iter_, self.dual_gap_ = solution.linear_systems, solution.dual_gap

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


class LassoCV(_PathModel):
    """The lasso, with the alpha of the least held-out squared error.

    Parameters
    ----------
    eps : float
        The least alpha of the path, over the greatest.
    alphas : int or array
        The number of alphas on the path, or the alphas to try.
    fit_intercept : bool
        Whether to add an intercept.
    cv : int, splitter or list of splits, optional
        By default, five folds of neighbouring rows.
    positive : bool
        Whether to keep the slopes from being negative.
    n_alphas : int, optional
        The number of alphas, as scikit-learn took it before 1.9.
    precompute, max_iter, tol, copy_X, verbose, n_jobs, random_state, selection
        Accepted as in scikit-learn. They have no effect, since the answer is exact.

    Examples
    --------
    >>> from gramfit.sklearn import LassoCV
    >>> LassoCV(cv=2).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).coef_
    array([1.998])
    """

    __module__ = "gramfit.sklearn"  # the public name, which pickles record
    _parameter_constraints = linear_model.LassoCV._parameter_constraints | _ANY_VERSION

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_alphas: int | None = None,
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.n_alphas = n_alphas


class ElasticNetCV(_PathModel):
    """The elastic net, with the alpha and l1_ratio of the least held-out squared error.

    Parameters
    ----------
    l1_ratio : float or array
        The lasso's share of the penalty, from 0 to 1, or several to try.
    eps : float
        The least alpha of the path, over the greatest.
    alphas : int or array
        The number of alphas on the path, or the alphas to try.
    fit_intercept : bool
        Whether to add an intercept.
    cv : int, splitter or list of splits, optional
        By default, five folds of neighbouring rows.
    positive : bool
        Whether to keep the slopes from being negative.
    n_alphas : int, optional
        The number of alphas, as scikit-learn took it before 1.9.
    precompute, max_iter, tol, copy_X, verbose, n_jobs, random_state, selection
        Accepted as in scikit-learn. They have no effect, since the answer is exact.

    Examples
    --------
    >>> from gramfit.sklearn import ElasticNetCV
    >>> ElasticNetCV(l1_ratio=[0.5, 1], cv=2).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).l1_ratio_
    1.0
    """

    __module__ = "gramfit.sklearn"  # the public name, which pickles record
    _parameter_constraints = linear_model.ElasticNetCV._parameter_constraints | _ANY_VERSION

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_alphas: int | None = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.n_alphas = n_alphas
