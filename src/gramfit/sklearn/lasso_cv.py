"""LassoCV and ElasticNetCV, on scikit-learn's path of alphas."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import column_or_1d

from gramfit.core.arguments import fraction
from gramfit.core.errors import GramfitError
from gramfit.estimators.base import Estimator, Solution
from gramfit.estimators.penalised.objective import PenaltyForm
from gramfit.estimators.problem import Problem
from gramfit.sklearn.base import stand_in
from gramfit.sklearn.checking import Training
from gramfit.sklearn.paths import elastic_net, enet_path, lasso_path, path_alphas
from gramfit.sklearn.tuned import Given, TunedModel

_COUNT = Interval(Integral, 1, None, closed="left")


class _PathModel(TunedModel):
    eps: float
    tol: float
    alphas: Any
    n_alphas: int | None
    positive: bool

    # Versions of scikit-learn differ in these, and we take what any of them does.
    _own_constraints: ClassVar = {
        "alphas": [_COUNT, "array-like", None],
        "n_alphas": [_COUNT, None],
    }

    def _training(self, X: Any, y: Any, weights: Any) -> Training:
        training = super()._training(X, y, weights)
        if training.rows.responses > 1:
            raise GramfitError(
                f"For multi-task outputs, use MultiTask{type(self).__name__} from scikit-learn; "
                "or, to fit each target apart, MultiOutputRegressor."
            )
        if not training.is_flat:
            column_or_1d(np.empty((1, 1)), warn=True)  # only for its warning
        return training._replace(is_flat=True)

    def _tune(self, problem: Problem, training: Training, given: Given) -> None:
        ratios = np.atleast_1d(getattr(self, "l1_ratio", 1.0)).tolist()
        ratios, positive = [fraction("l1_ratio", ratio) for ratio in ratios], bool(self.positive)
        held_out = self._held_out(problem, training, given)
        grids = path_alphas(problem, ratios, self.alphas, self.n_alphas, self.eps, positive)
        forms = [PenaltyForm(ratio, True, False, positive) for ratio in ratios]
        # `tol` bounds a duality gap, which is up to about 1,000 times a slope's own error.
        errors = held_out.errors(list(zip(forms, grids, strict=True)), self.tol / 1000)[:, 0]
        best = np.unravel_index(errors.mean(axis=0).argmin(), grids.shape)
        is_shared = len(ratios) == 1 or not isinstance(self.alphas, Integral | None)
        self.alphas_, self.alpha_ = grids[0] if is_shared else grids, float(grids[best])
        self.mse_path_ = np.squeeze(np.moveaxis(errors, 0, -1))
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[best[0]]

    def _estimators(self, responses: int) -> list[Estimator]:
        return [elastic_net(self.alpha_, getattr(self, "l1_ratio_", 1.0), self.positive)]

    def _describe(self, solutions: list[Solution]) -> None:
        (solution,) = solutions
        self.n_iter_, self.dual_gap_ = solution.linear_systems, solution.dual_gap

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


@stand_in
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
    tol : float
        How closely the folds of wide data are solved. The final fit is exact in any case.
    precompute, max_iter, copy_X, verbose, n_jobs, random_state, selection
        Accepted as in scikit-learn, without effect: the answer is exact.

    Attributes
    ----------
    coef_ : numpy.ndarray
        The slopes.
    intercept_ : float
        The intercept.
    alpha_ : float
        The alpha that was chosen.
    alphas_ : numpy.ndarray
        Those that were tried, in descending order.
    mse_path_ : numpy.ndarray
        The held-out mean squared error for each alpha and split.
    dual_gap_ : float
        A bound on the objective's excess over its least value. It is at the level of rounding.
    n_iter_ : int
        The number of linear systems solved.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : numpy.ndarray
        Their names, if X was a frame whose names are all strings.
    model_ : Model
        The gramfit model.

    Examples
    --------
    >>> from gramfit.sklearn import LassoCV
    >>> LassoCV(cv=2).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).coef_
    array([1.998])
    """

    path = staticmethod(lasso_path)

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


@stand_in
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
    tol : float
        How closely the folds of wide data are solved. The final fit is exact in any case.
    precompute, max_iter, copy_X, verbose, n_jobs, random_state, selection
        Accepted as in scikit-learn, without effect: the answer is exact.

    Attributes
    ----------
    coef_ : numpy.ndarray
        The slopes.
    intercept_ : float
        The intercept.
    alpha_ : float
        The alpha that was chosen.
    l1_ratio_ : float
        The ratio that was chosen.
    alphas_ : numpy.ndarray
        Those that were tried, in descending order; a row for each ratio, if their paths differ.
    mse_path_ : numpy.ndarray
        The held-out mean squared error for each ratio (if there are several), alpha and split.
    dual_gap_ : float
        A bound on the objective's excess over its least value. It is at the level of rounding.
    n_iter_ : int
        The number of linear systems solved.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : numpy.ndarray
        Their names, if X was a frame whose names are all strings.
    model_ : Model
        The gramfit model.

    Examples
    --------
    >>> from gramfit.sklearn import ElasticNetCV
    >>> ElasticNetCV(l1_ratio=[0.5, 1], cv=2).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).l1_ratio_
    1.0
    """

    path = staticmethod(enet_path)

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
