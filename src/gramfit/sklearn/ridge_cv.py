"""RidgeCV: by leaving out each row, or on a splitter's splits."""

from typing import Any

import numpy as np
from sklearn import config_context, linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from gramfit.core.errors import GramfitError, warn
from gramfit.core.rows import Part, Rows
from gramfit.estimators.base import Estimator
from gramfit.estimators.penalised import penalties
from gramfit.estimators.problem import Problem
from gramfit.estimators.tuning.held_out import HeldOut
from gramfit.estimators.tuning.leave_one_out import left_out
from gramfit.sklearn.checking import float_type
from gramfit.sklearn.estimators import Ridge
from gramfit.sklearn.tuned import TunedModel, checked_alphas, has_columns

_FROM_SQUARES = None, "r2", "neg_mean_squared_error", "neg_root_mean_squared_error"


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

    Examples
    --------
    >>> from gramfit.sklearn import RidgeCV
    >>> RidgeCV().fit([[0], [1], [2], [3]], [1, 3, 5, 7]).alpha_
    0.1
    """

    __module__ = "gramfit.sklearn"  # the public name, which pickles record
    _parameter_constraints = linear_model.RidgeCV._parameter_constraints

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

    def _tune(self, problem: Problem, part: Part) -> None:
        alphas = checked_alphas(self.alphas, may_be_zero=self.cv is not None)
        if hasattr(self, "cv_results_"):
            del self.cv_results_
        if self.cv is None:
            scores = self._leave_one_out(problem, part, alphas)
        else:
            for name in "store_cv_results", "alpha_per_target":
                if getattr(self, name):
                    raise GramfitError(f"cv!=None and {name}=True are incompatible. Drop one.")
            scores = self._on_splits(problem, part, alphas)
        if np.isnan(scores).all():
            warn("No alpha has a score, so the first is used. Hold out more rows, or set scoring.")
        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=-1)
        self.alpha_, self.best_score_ = alphas[best], np.fmax.reduce(scores, axis=-1)
        if scores.ndim == 1:
            self.alpha_, self.best_score_ = float(self.alpha_), float(self.best_score_)

    def _leave_one_out(self, problem: Problem, part: Part, alphas: np.ndarray) -> np.ndarray:
        """A score for each alpha, or a row of them for each target."""
        rows, is_scored = part.rows, self.scoring is not None
        assert rows.y is not None
        squares, residuals = left_out(problem, part, alphas, self.store_cv_results or is_scored)
        is_apart = self.alpha_per_target and rows.responses > 1
        if is_scored:
            y = rows.y.reshape(rows.size, -1).T
            results = y[:, None] - residuals
            pairs = (
                zip(results, y, strict=True) if is_apart else [(_by_alpha(results, rows.y), rows.y)]
            )
            scores = np.array([self._scored(fits, wanted, rows) for fits, wanted in pairs])
        else:
            scores = -squares / rows.size
        if self.store_cv_results:
            if not is_scored:
                results = residuals**2 * (1.0 if rows.weights is None else rows.weights)
            results = results.transpose(2, 0, 1).astype(float_type(rows))
            self.cv_results_ = results if has_columns(self._given.y) else results[:, 0]
        return np.asarray(scores if is_apart else scores.mean(axis=0))

    def _scored(self, predictions: np.ndarray, y: np.ndarray, rows: Rows) -> list[float]:
        scorer = check_scoring(self, self.scoring)
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        return [scorer(_Predicted(), each, y, **weights) for each in predictions]

    def _on_splits(self, problem: Problem, part: Part, alphas: np.ndarray) -> np.ndarray:
        """Each alpha's mean score."""
        rows, splits = part.rows, self._splits(part)
        if self.scoring not in _FROM_SQUARES:
            ridge = Ridge(fit_intercept=self.fit_intercept)
            search = GridSearchCV(
                ridge,
                {"alpha": alphas},
                cv=splits,
                scoring=self.scoring,
                refit=False,
                error_score="raise",
            )
            weights = {} if rows.weights is None else {"sample_weight": rows.weights}
            with config_context(enable_metadata_routing=False):
                search.fit(self._given.X, rows.y, **weights)
            return np.asarray(search.cv_results_["mean_test_score"])
        held_out, (distinct, places) = (
            HeldOut(problem, part, splits),
            np.unique(-alphas, return_inverse=True),
        )
        form = penalties.Ridge(standardize=False).form
        errors = held_out.errors([(form, abs(distinct))])[:, :, 0, places]
        if self.scoring in (None, "r2"):
            return np.asarray(held_out.r_squared(errors).mean(axis=(0, 1)))
        losses = errors if self.scoring == "neg_mean_squared_error" else np.sqrt(errors)
        return np.asarray(-losses.mean(axis=(0, 1)))


def _by_alpha(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """From [target, alpha, row] to an array of the shape of y for each alpha."""
    return values.transpose(1, 2, 0).reshape(-1, *y.shape)


class _Predicted(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are given to it in place of X."""

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return predictions
