"""Ridge, with one alpha or one for each target."""

from functools import partial
from typing import Any

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.estimators.base import Estimator, Solution
from gramfit.estimators.penalised import penalties
from gramfit.sklearn.base import stand_in
from gramfit.sklearn.fixed import FixedModel


@stand_in
class Ridge(FixedModel):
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
        Accepted as in scikit-learn, without effect: the answer is exact.

    Attributes
    ----------
    coef_ : numpy.ndarray
        The slopes, or a row of them for each target.
    intercept_ : float or numpy.ndarray
        The intercept, or one for each target.
    n_iter_ : numpy.ndarray
        The number of linear systems solved for each target.
    solver_ : str
        The `solver` that was named. For "auto", it is "cholesky", "active-set" or "dual".
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : numpy.ndarray
        Their names, if X was a frame whose names are all strings.
    model_ : Model or list of Model
        The gramfit model, or one for each target.

    Examples
    --------
    >>> from gramfit.sklearn import Ridge
    >>> Ridge(alpha=2).fit([[0], [1], [2]], [1, 3, 5]).coef_
    array([1.])
    """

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
                "Number of targets and number of penalties do not correspond: "
                f"{len(alphas)} != {responses}. Give one alpha, or one for each target."
            )
        kind = (
            penalties.NonNegative if self.positive else partial(penalties.Ridge, standardize=False)
        )
        estimators: list[Estimator] = [kind(alpha) for alpha in alphas]
        return estimators * (responses // len(alphas))

    def _describe(self, solutions: list[Solution]) -> None:
        self.n_iter_ = np.array([solution.linear_systems for solution in solutions])
        if self.solver != "auto":
            self.solver_ = self.solver  # each of them aims at the answer that was found
        elif self.positive:
            self.solver_ = "active-set"
        else:
            self.solver_ = "cholesky" if solutions[0].converged is None else "dual"
