"""What the estimators share: scikit-learn's attributes and pickles, around gramfit's results."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.validation import check_is_fitted

from gramfit.core.errors import GramfitError, warn
from gramfit.core.faults import find_fault
from gramfit.data.arrays import check_zones
from gramfit.design.arrays import ArrayDesign
from gramfit.estimators.base import Estimator, Solution
from gramfit.estimators.minimum_norm import minimum_norm
from gramfit.fitting.refitting import with_inference
from gramfit.inference.result import Result
from gramfit.linalg.least_squares import NEARLY_PERFECT
from gramfit.linalg.linear_predictor import LinearPredictor, each_fitted, predictor_through
from gramfit.linalg.single_precision import fitted_in_float32
from gramfit.model import Model
from gramfit.sklearn.checking import (
    Training,
    as_ours,
    float_type,
    response_and_weights,
    rows_to_predict,
)
from gramfit.storage.document import from_document, to_document

Kind = TypeVar("Kind", bound=type["LinearModel"])


def stand_in(kind: Kind) -> Kind:
    """Give a public class its namesake's rules for parameters, and let it pass for one."""
    namesake = getattr(linear_model, kind.__name__)
    kind.__module__ = "gramfit.sklearn"  # the public name, which pickles record
    kind._parameter_constraints = namesake._parameter_constraints | kind._own_constraints
    namesake.register(kind)  # RANSACRegressor, for one, asks `isinstance`
    return kind


@cache
def _defaults(constructor: Callable[..., None]) -> dict[str, Any]:
    _, *parameters = inspect.signature(constructor).parameters.values()
    return {each.name: each.default for each in parameters if each.kind != each.VAR_KEYWORD}


class LinearModel(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A fitted linear function. `FixedModel` and `TunedModel` are the ways to fit one."""

    _own_constraints: ClassVar[dict[str, list[Any]]] = {}  # where they aren't the namesake's
    fit_intercept: bool
    _keeps_column_shape = False  # whether a y of one column gives results of two dimensions

    _results: list[Result]  # one for each block of responses
    _shortest: list[LinearPredictor]  # unlike the results', they share out dependent columns

    def _estimators(self, responses: int) -> list[Estimator]:
        """The gramfit estimator that the parameters describe, for each response."""
        raise NotImplementedError

    def _describe(self, solutions: list[Solution]) -> None:
        """Set the attributes that tell how the fit went."""

    def _validate_params(self) -> None:
        """As in scikit-learn, but without the defaults: they take longer than a small fit."""
        kind = type(self)
        changed = {
            name: value
            for name, default in _defaults(kind.__init__).items()
            if (value := getattr(self, name)) is not default
        }
        validate_parameter_constraints(kind._parameter_constraints, changed, kind.__name__)

    def _adopt(self, results: list[Result], training: Training) -> Self:
        """Set the fitted attributes, in the shapes that the namesake gives them."""
        self._hold(results)
        coef = np.array([each.coef[0, :-1] for each in self._shortest]) + 0.0  # -0.0 becomes 0.0
        coef = coef.astype(float_type(training.rows), copy=False)
        is_flat = len(coef) == 1 and (training.is_flat or not self._keeps_column_shape)
        self.coef_ = coef[0, 1:] if is_flat else coef[:, 1:]
        self.intercept_ = coef[0, 0] if training.is_flat else coef[:, 0]
        if not self.fit_intercept:
            self.intercept_ = 0.0
        solutions = [solution for result in results for solution in result.solutions]
        self._describe(solutions)
        for message in dict.fromkeys(each for solution in solutions for each in solution.warnings):
            if not message.startswith(NEARLY_PERFECT):  # that concerns only `model_`
                warn(message)
        return self

    def _hold(self, results: list[Result]) -> None:
        self._results = results
        self._shortest = [each for result in results for each in minimum_norm(result.solutions)]

    @property
    def _design(self) -> ArrayDesign:
        check_is_fitted(self, "_results")
        design = self._results[0].design
        assert isinstance(design, ArrayDesign)
        return design

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        X : array, frame or sparse matrix
            The same columns as in the fit.

        Returns
        -------
        numpy.ndarray
            A value for each row, or a column of them for each target.

        Examples
        --------
        >>> from gramfit.sklearn import LinearRegression
        >>> LinearRegression().fit([[0], [1], [2]], [1, 3, 5]).predict([[3]])
        array([7.])
        """
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        source = rows_to_predict(self, X)
        if source.zoned and hasattr(self, "_results"):
            check_zones(self._design.zoned, source.zoned, self._design.names)
        rows = source.part.rows
        functions = self._linear_predictors(rows.width)
        dtype = float_type(rows, np.asarray(self.coef_).dtype)
        if dtype is np.float32 and [array.ndim for array in rows.dense] == [2]:
            values = fitted_in_float32(functions, rows.dense[0])
        else:
            values = np.asarray(each_fitted(functions, rows), dtype).T
        if not np.isfinite(values[:, 0]).all():
            names = getattr(self, "feature_names_in_", ArrayDesign(rows.width, True, None).names)
            if fault := find_fault(source.part, names):
                raise fault
        return values[:, 0] if np.ndim(self.coef_) == 1 else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on these rows.

        Parameters
        ----------
        X : array, frame or sparse matrix
            The same columns as in the fit.
        y : array
            The true target, or a column for each of several.
        sample_weight : array, optional
            A weight for each row.

        Returns
        -------
        float
            For several targets, the mean of theirs.

        Examples
        --------
        >>> from gramfit.sklearn import LinearRegression
        >>> LinearRegression().fit([[0], [1], [2]], [1, 3, 5]).score([[0], [2]], [1, 3])
        -1.0
        """
        y, weights = response_and_weights(X, y, sample_weight)
        return as_ours(r2_score, y, self.predict(X), sample_weight=weights)

    def _linear_predictors(self, width: int) -> list[LinearPredictor]:
        """Those fitted, which have more digits; unless `coef_` or `intercept_` was set by hand."""
        slopes = np.atleast_2d(self.coef_)
        if slopes.shape[1] != width:
            raise GramfitError(f"X has {width} columns, but coef_ has {slopes.shape[1]}.")
        coef = np.empty((len(slopes), 1 + width))
        coef[:, 0], coef[:, 1:] = self.intercept_, slopes
        own = getattr(self, "_shortest", [])
        stored = np.result_type(np.float32, slopes)
        if np.array_equal(coef, np.array([each.coef[0, :-1] for each in own], stored)):
            return own
        return [predictor_through(np.zeros(1 + width), row) for row in coef]

    @property
    def model_(self) -> Model | list[Model]:
        """The gramfit model, with its statistics.

        Returns
        -------
        Model or list of Model
            For several targets, one for each.

        Examples
        --------
        >>> from gramfit.sklearn import LinearRegression
        >>> LinearRegression().fit([[0], [1], [2]], [1, 3, 8]).model_.std_error.round(2)
        array([1.12, 0.87])
        """
        design = self._design
        self._results = [with_inference(result) for result in self._results]
        if len(self._shortest) == 1:
            return Model(self._results[0])
        each = (r.of_response(at) for r in self._results for at in range(len(r.solutions)))
        return [
            Model(result._replace(design=design._replace(response=f"y{number}")))
            for number, result in enumerate(each, 1)
        ]

    def __getstate__(self) -> dict[str, Any]:
        """Results are pickled in the saved format, which later releases open."""
        state = dict(super().__getstate__())
        if state.pop("_shortest", None):
            state["_results"] = [to_document(result) for result in self._results]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_results" in state:
            self._hold([from_document(document) for document in state["_results"]])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
