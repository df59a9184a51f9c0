"""ElasticNet, and its special case Lasso."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.metadata_routing import UNUSED

from gramfit.estimators.base import Estimator, Solution
from gramfit.sklearn.base import stand_in
from gramfit.sklearn.fixed import FixedModel
from gramfit.sklearn.paths import elastic_net, enet_path


@stand_in
class ElasticNet(FixedModel):
    """Minimise RSS / 2n + alpha (l1_ratio ‖coef‖₁ + (1 - l1_ratio) ‖coef‖² / 2), exactly.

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
        Accepted as in scikit-learn, without effect: the answer is exact.

    Attributes
    ----------
    coef_ : numpy.ndarray
        The slopes, or a row of them for each target.
    intercept_ : float or numpy.ndarray
        The intercept, or one for each target.
    sparse_coef_ : scipy.sparse.csr_matrix
        The slopes, as a sparse matrix.
    dual_gap_ : float or numpy.ndarray
        A bound on the objective's excess over its least value. It is at the level of rounding.
    n_iter_ : int or list of int
        The number of linear systems solved.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : numpy.ndarray
        Their names, if X was a frame whose names are all strings.
    model_ : Model or list of Model
        The gramfit model, or one for each target.

    Examples
    --------
    >>> from gramfit.sklearn import ElasticNet
    >>> ElasticNet(alpha=2 / 3).fit([[0], [1], [2]], [1, 3, 5]).coef_
    array([1.])
    """

    path = staticmethod(enet_path)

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
        return [elastic_net(self.alpha, self.l1_ratio, self.positive)] * responses

    def _describe(self, solutions: list[Solution]) -> None:
        counts = [solution.linear_systems for solution in solutions]
        self.n_iter_ = counts if len(counts) > 1 else counts[0]
        gaps = np.array([solution.dual_gap for solution in solutions])
        self.dual_gap_ = gaps if len(gaps) > 1 else gaps[0]

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a SciPy sparse matrix."""
        return sparse.csr_matrix(np.atleast_2d(self.coef_))


@stand_in
class Lasso(ElasticNet):
    """Minimise RSS / 2n + alpha ‖coef‖₁, exactly.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    fit_intercept : bool
        Whether to add an intercept.
    positive : bool
        Whether to keep the slopes from being negative.
    precompute, max_iter, copy_X, tol, warm_start, random_state, selection
        Accepted as in scikit-learn, without effect: the answer is exact.

    Attributes
    ----------
    coef_ : numpy.ndarray
        The slopes, or a row of them for each target.
    intercept_ : float or numpy.ndarray
        The intercept, or one for each target.
    sparse_coef_ : scipy.sparse.csr_matrix
        The slopes, as a sparse matrix.
    dual_gap_ : float or numpy.ndarray
        A bound on the objective's excess over its least value. It is at the level of rounding.
    n_iter_ : int or list of int
        The number of linear systems solved.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : numpy.ndarray
        Their names, if X was a frame whose names are all strings.
    model_ : Model or list of Model
        The gramfit model, or one for each target.

    Examples
    --------
    >>> from gramfit.sklearn import Lasso
    >>> Lasso(alpha=1).fit([[0], [1], [2]], [1, 3, 5]).coef_
    array([0.5])
    """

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
