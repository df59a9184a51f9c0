"""LinearRegression, with the rank and singular values that its namesake reports."""

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.estimators.base import Estimator, Solution
from gramfit.estimators.least_squares import LeastSquares
from gramfit.estimators.minimum_norm import singular_values
from gramfit.estimators.penalised import penalties
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.sklearn.base import stand_in
from gramfit.sklearn.fixed import FixedModel


class _NoSpectrum(GramfitError, AttributeError):
    """An AttributeError too, so that `hasattr` is false, as it is in scikit-learn."""


@stand_in
class LinearRegression(FixedModel):
    """Least squares, exactly. Dependent columns get the coefficients of minimum norm.

    Parameters
    ----------
    fit_intercept : bool
        Whether to add an intercept.
    positive : bool
        Whether to keep the slopes from being negative.
    copy_X, tol, n_jobs
        Accepted as in scikit-learn, without effect: the answer is exact.

    Attributes
    ----------
    coef_ : numpy.ndarray
        The slopes, or a row of them for each target.
    intercept_ : float or numpy.ndarray
        The intercept, or one for each target.
    rank_ : int
        The rank of X, after centring if there is an intercept.
    singular_ : numpy.ndarray
        Its singular values.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : numpy.ndarray
        Their names, if X was a frame whose names are all strings.
    model_ : Model or list of Model
        The gramfit model, or one for each target.

    Examples
    --------
    >>> from gramfit.sklearn import LinearRegression
    >>> LinearRegression().fit([[0, 0], [1, 1], [2, 2]], [1, 3, 5]).coef_
    array([1., 1.])
    """

    _keeps_column_shape = True
    _singular: np.ndarray | None = None  # if the fit found them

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
        if self._singular is not None:
            return int(np.count_nonzero(self._singular))
        cholesky = self._cholesky()
        return cholesky.rank - cholesky.intercept

    @property
    def singular_(self) -> np.ndarray:
        """The singular values of X, after centring if there is an intercept."""
        return singular_values(self._cholesky()) if self._singular is None else self._singular

    def _describe(self, solutions: list[Solution]) -> None:
        self._singular = solutions[0].singular_values

    def _cholesky(self) -> Cholesky:
        intercept, first = self._design.intercept, self._results[0].with_moments()
        if not first.has_moments:
            raise _NoSpectrum(
                "This fit was found by iteration, which gives neither rank_ nor singular_. Fit a "
                "dense X without `positive`."
            )
        inference = first.solutions[0].inference
        return inference.cholesky if inference else factorise(first.moments, intercept)
