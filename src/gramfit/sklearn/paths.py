"""The elastic net in scikit-learn's terms: at one alpha, and along a path of them."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from gramfit.core.arguments import fraction, non_negative, whole_number
from gramfit.core.errors import GramfitError, warn
from gramfit.estimators.base import Estimator
from gramfit.estimators.penalised import penalties
from gramfit.estimators.problem import Problem
from gramfit.estimators.tuning.grid import alpha_grids
from gramfit.sklearn.checking import checked_alphas, float_type, training_of

_WITHOUT_EFFECT = {
    *("precompute", "Xy", "copy_X", "coef_init", "verbose", "check_input"),
    *("tol", "max_iter", "random_state", "selection", "do_screening"),
}


def elastic_net(alpha: float, l1_ratio: float, positive: bool) -> Estimator:
    if positive:
        return penalties.NonNegative(alpha, l1_ratio, per_row=True)
    if l1_ratio == 1:
        return penalties.Lasso(alpha, standardize=False)
    return penalties.ElasticNet(alpha, l1_ratio, standardize=False)


def path_alphas(
    problem: Problem,
    l1_ratios: list[float],
    alphas: Any,
    n_alphas: int | None,
    eps: float,
    positive: bool,
) -> np.ndarray:
    """A descending row for each ratio, from the parameters of these names."""
    if not isinstance(alphas, Integral | None):
        return np.tile(np.sort(checked_alphas(alphas, may_be_zero=True))[::-1], (len(l1_ratios), 1))
    count = next(each for each in (n_alphas, alphas, 100) if each is not None)
    if not non_negative("eps", eps):
        raise GramfitError("eps must be above 0, such as 0.001.")
    return alpha_grids(problem, l1_ratios, whole_number("alphas", count, least=1), eps, positive)


class _Path(BaseEstimator):
    """Stands where scikit-learn's checks of input ask for an estimator."""

    fit_intercept = False


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Any = 100,
    n_alphas: int | None = None,
    positive: bool = False,
    return_n_iter: bool = False,
    sample_weight: Any = None,
    **params: Any,
) -> tuple[Any, ...]:
    """The elastic net's exact slopes along a path of alphas. There is no intercept.

    Parameters
    ----------
    X : array, frame or sparse matrix
        The predictors.
    y : array
        One target.
    l1_ratio : float
        The lasso's share of the penalty, from 0 to 1.
    eps : float
        The least alpha of the path, over the greatest.
    alphas : int or array
        The number of alphas on the path, or the alphas themselves.
    n_alphas : int, optional
        The number of alphas, as scikit-learn took it before 1.9.
    positive : bool
        Whether to keep the slopes from being negative.
    return_n_iter : bool
        Whether to return `n_iters` too.
    sample_weight : array, optional
        A weight for each row.
    **params
        Settings of scikit-learn's solver, such as `tol` and `precompute`. They have no effect.

    Returns
    -------
    alphas : numpy.ndarray
        In descending order.
    coefs : numpy.ndarray
        A row for each predictor, and a column for each alpha.
    dual_gaps : numpy.ndarray
        One for each alpha.
    n_iters : list of int
        The number of linear systems solved at each alpha.

    Examples
    --------
    >>> from gramfit.sklearn import ElasticNet
    >>> ElasticNet.path([[-1], [1]], [-2, 2], l1_ratio=1, alphas=3, eps=0.25)[:2]
    (array([2. , 1. , 0.5]), array([[0. , 1. , 1.5]]))
    """
    if unknown := params.keys() - _WITHOUT_EFFECT:
        raise GramfitError(f"path has no parameter {min(unknown)!r}. Leave it out.")
    training, ratio = training_of(_Path(), X, y, sample_weight), fraction("l1_ratio", l1_ratio)
    if not training.is_flat:
        raise GramfitError(
            "path takes a y of one dimension. For a penalty that several targets share, use "
            "sklearn.linear_model.enet_path."
        )
    problem = Problem(training.source, training.design)
    (grid,) = path_alphas(problem, [ratio], alphas, n_alphas, eps, positive)
    fits = [elastic_net(alpha, ratio, positive).fit(problem)[0] for alpha in grid.tolist()]
    for message in dict.fromkeys(each for fit in fits for each in fit.warnings):
        warn(message)
    slopes = [fit.linear_predictor.coef[0, 1:-1] for fit in fits]
    coefs = np.array(slopes, float_type(training.rows)).T + 0.0
    found = grid, coefs, np.array([fit.dual_gap for fit in fits])
    return (*found, [fit.linear_systems for fit in fits]) if return_n_iter else found


def lasso_path(X: Any, y: Any, **params: Any) -> tuple[Any, ...]:
    """The lasso's exact slopes along a path of alphas. There is no intercept.

    Parameters
    ----------
    X, y, **params
        As for `ElasticNet.path`, without `l1_ratio`.

    Returns
    -------
    tuple
        As for `ElasticNet.path`.

    Examples
    --------
    >>> from gramfit.sklearn import LassoCV
    >>> LassoCV.path([[-1], [1]], [-2, 2], alphas=[0.5, 1])[1]
    array([[1. , 1.5]])
    """
    return enet_path(X, y, l1_ratio=1.0, **params)
