"""RidgeCV: by leaving out each row, or on a splitter's splits."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from gramfit.core.errors import GramfitError, warn
from gramfit.estimators.base import Estimator
from gramfit.estimators.penalised import penalties
from gramfit.estimators.problem import Problem
from gramfit.estimators.tuning.leave_one_out import left_out
from gramfit.sklearn.base import stand_in
from gramfit.sklearn.checking import Training, as_ours, checked_alphas, float_type
from gramfit.sklearn.ridge import Ridge
from gramfit.sklearn.tuned import Given, TunedModel

_FROM_SQUARES = None, "r2", "neg_mean_squared_error", "neg_root_mean_squared_error"


@stand_in
class RidgeCV(TunedModel):
    """Ridge, with the alpha that scores best on held-out rows.

    Parameters
    ----------
    alphas : array
        The strengths to try.
    fit_intercept : bool
        Whether to add an intercept.
    scoring : str or callable, optional
        A scikit-learn scorer. The default is the negative mean squared error, or with `cv` R².
    cv : int, splitter or list of splits, optional
        By default, each row is left out in turn.
    store_cv_results : bool
        Whether `cv_results_` keeps each row's squared error, or with `scoring` its prediction.
    alpha_per_target : bool
        Whether each target gets an alpha of its own.
    gcv_mode
        Accepted as in scikit-learn. It has no effect: the shape of X decides.

    Attributes
    ----------
    coef_ : numpy.ndarray
        The slopes, or a row of them for each target.
    intercept_ : float or numpy.ndarray
        The intercept, or one for each target.
    alpha_ : float or numpy.ndarray
        The alpha that was chosen; with `alpha_per_target`, one for each target.
    best_score_ : float or numpy.ndarray
        Its held-out score.
    cv_results_ : numpy.ndarray
        With `store_cv_results`, a value for each row, target (if y has columns) and alpha.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : numpy.ndarray
        Their names, if X was a frame whose names are all strings.
    model_ : Model or list of Model
        The gramfit model, or one for each target.

    Examples
    --------
    >>> from gramfit.sklearn import RidgeCV
    >>> RidgeCV().fit([[0], [1], [2], [3]], [1, 3, 5, 7]).alpha_
    0.1
    """

    cv_results_: np.ndarray

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    def _estimators(self, responses: int) -> list[Estimator]:
        return Ridge(self.alpha_)._estimators(responses)

    def _consumers(self) -> dict[str, tuple[Any, str]]:
        scorer = {} if self.scoring is None else {"scorer": (self._scorer(), "score")}
        return super()._consumers() | scorer

    def _scorer(self) -> Any:
        return check_scoring(self, self.scoring)

    def _tune(self, problem: Problem, training: Training, given: Given) -> None:
        alphas = checked_alphas(self.alphas, may_be_zero=self.cv is not None)
        for name in "store_cv_results", "alpha_per_target":
            if self.cv is not None and getattr(self, name):
                raise GramfitError(f"cv!=None and {name}=True are incompatible. Drop one.")
        if hasattr(self, "cv_results_"):
            del self.cv_results_
        if self.cv is None:
            scores = self._leave_one_out(problem, training, given, alphas)
        elif self.scoring in _FROM_SQUARES:
            scores = self._from_squares(problem, training, given, alphas)
        else:
            scores = self._by_refitting(training, given, alphas)
        if np.isnan(scores).all():
            warn("No alpha has a score, so the first is used. Hold out more rows, or set scoring.")
        best = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=-1)
        self.alpha_, self.best_score_ = alphas[best], np.fmax.reduce(scores, axis=-1)
        if scores.ndim == 1:
            self.alpha_, self.best_score_ = float(self.alpha_), float(self.best_score_)

    def _leave_one_out(
        self, problem: Problem, training: Training, given: Given, alphas: np.ndarray
    ) -> np.ndarray:
        """A score for each alpha, or a row of them for each target."""
        rows, is_scored = training.rows, self.scoring is not None
        assert rows.y is not None
        is_apart = self.alpha_per_target and rows.responses > 1
        keep = self.store_cv_results or is_scored
        squares, residuals = left_out(problem, training.source.part, alphas, keep)
        if is_scored:
            scorer, y = self._scorer(), rows.y.reshape(rows.size, -1).T
            results = y[:, None] - residuals
            pairs = zip(results, y, strict=True) if is_apart else [(_by_alpha(results), rows.y)]
            score = partial(as_ours, scorer, _Predicted(), **given.for_scorer)
            scores = np.array([[score(each, wanted) for each in fits] for fits, wanted in pairs])
        else:
            weights = rows.weights if keep and rows.weights is not None else 1.0
            scores, results = -squares / rows.size, weights * residuals**2
        if self.store_cv_results:
            results = results.transpose(2, 0, 1).astype(float_type(rows))
            self.cv_results_ = results[:, 0] if training.is_flat else results
        return np.asarray(scores if is_apart else scores.mean(axis=0))

    def _from_squares(
        self, problem: Problem, training: Training, given: Given, alphas: np.ndarray
    ) -> np.ndarray:
        """Each alpha's mean score on the splits, where that follows from the squared errors."""
        held_out = self._held_out(problem, training, given)
        distinct, places = np.unique(-alphas, return_inverse=True)
        form = penalties.Ridge(standardize=False).form
        errors = held_out.errors([(form, abs(distinct))])[:, :, 0, places]
        if self.scoring in (None, "r2"):
            return np.asarray(held_out.r_squared(errors).mean(axis=(0, 1)))
        losses = errors if self.scoring == "neg_mean_squared_error" else np.sqrt(errors)
        return np.asarray(-losses.mean(axis=(0, 1)))

    def _by_refitting(self, training: Training, given: Given, alphas: np.ndarray) -> np.ndarray:
        """Each alpha's mean score on the splits, for any scorer."""
        ridge = Ridge(fit_intercept=self.fit_intercept)
        if get_config()["enable_metadata_routing"]:
            ridge.set_fit_request(sample_weight=True)
        options = {"cv": self.cv, "scoring": self.scoring, "refit": False, "error_score": "raise"}
        search = GridSearchCV(ridge, {"alpha": alphas}, **options)
        as_ours(search.fit, given.X, training.rows.y, **given.params)
        return np.asarray(search.cv_results_["mean_test_score"])


def _by_alpha(values: np.ndarray) -> np.ndarray:
    """From [target, alpha, row] to [alpha, row], and then the target if there are several."""
    return values[0] if len(values) == 1 else values.transpose(1, 2, 0)


class _Predicted(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are given to it in place of X."""

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return predictions
