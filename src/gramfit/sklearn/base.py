"""What the estimators share: scikit-learn's attributes and pickles, around gramfit's results."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from gramfit.core.errors import GramfitError, warn
from gramfit.core.faults import find_fault
from gramfit.data.arrays import Arrays, check_zones
from gramfit.design.arrays import ArrayDesign
from gramfit.estimators.base import Estimator, Solution
from gramfit.estimators.minimum_norm import minimum_norm
from gramfit.estimators.problem import Aims
from gramfit.fitting.pipeline import estimate
from gramfit.inference.result import Options, Result
from gramfit.linalg.least_squares import NEARLY_PERFECT
from gramfit.linalg.linear_predictor import LinearPredictor, fitted, predictor_through
from gramfit.model import Model
from gramfit.sklearn.checking import (
    as_ours,
    float_type,
    response_and_weights,
    rows_to_fit,
    rows_to_predict,
)
from gramfit.storage.document import from_document, to_document


class LinearModel(MultiOutputMixin, RegressorMixin, BaseEstimator):
    fit_intercept: bool
    _keeps_column_shape = False  # whether a y of one column gives results of two dimensions

    _results: list[Result]  # one for each block of responses
    _shortest: list[LinearPredictor]  # unlike the results', they share out dependent columns

    def _estimators(self, responses: int) -> list[Estimator]:
        """The gramfit estimator that the parameters describe, for each response."""
        raise NotImplementedError

    def _describe(self, solutions: list[Solution]) -> None:
        """Set the attributes that tell how the fit went."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to these rows alone.

        Parameters
        ----------
        X : array, frame or sparse matrix
            The predictors.
        y : array
            The target, or a column for each of several.
        sample_weight : array, optional
            A weight for each row.

        Returns
        -------
        self

        Examples
        --------
        >>> from gramfit.sklearn import LinearRegression
        >>> LinearRegression().fit([[0], [1], [2]], [1, 3, 5]).coef_
        array([2.])
        """
        return self._fit_rows(X, y, sample_weight, [], updatable=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one fit to all the rows so far.

        It takes up to 10,000 columns. With over 1,000 and few rows, it can't follow `fit`.

        Parameters
        ----------
        X : array, frame or sparse matrix
            The predictors.
        y : array
            The target, or a column for each of several.
        sample_weight : array, optional
            A weight for each row.

        Returns
        -------
        self

        Examples
        --------
        >>> from gramfit.sklearn import LinearRegression
        >>> LinearRegression().fit([[0], [1]], [1, 3]).partial_fit([[2]], [7]).coef_
        array([3.])
        """
        return self._fit_rows(X, y, sample_weight, getattr(self, "_results", []), updatable=True)

    def _fit_rows(
        self, X: Any, y: Any, weights: Any, earlier: list[Result], *, updatable: bool
    ) -> Self:
        self._validate_params()
        source, dimensions = rows_to_fit(self, X, y, weights, reset=not earlier)
        names, responses = getattr(self, "feature_names_in_", None), source.part.rows.responses
        labels, weighted = None if names is None else tuple(names), weights is not None
        design = ArrayDesign(source.width, bool(self.fit_intercept), labels, "y", source.zoned)
        if earlier:
            check_zones(self._design.zoned, source.zoned, design.names)
            design = design._replace(zoned=self._design.zoned or source.zoned)
            weighted |= earlier[0].options.weighted
            if responses != len(self._shortest):
                raise GramfitError(
                    f"y has {responses} targets, but the earlier rows had "
                    f"{len(self._shortest)}. Give the same ones, or start again with `fit`."
                )
        options, aims = Options(weighted=weighted), Aims(updatable, minimum_norm=True)
        self._hold(self._estimate(source, design, options, earlier, aims))
        coef = np.array([each.coef[0, :-1] for each in self._shortest]) + 0.0
        coef = coef.astype(float_type(source.part.rows), copy=False)
        is_flat = responses == 1 and (dimensions == 1 or not self._keeps_column_shape)
        self.coef_ = coef[0, 1:] if is_flat else coef[:, 1:]
        self.intercept_ = coef[0, 0] if dimensions == 1 else coef[:, 0]
        if not self.fit_intercept:
            self.intercept_ = 0.0
        solutions = [solution for result in self._results for solution in result.solutions]
        self._describe(solutions)
        for message in dict.fromkeys(each for solution in solutions for each in solution.warnings):
            if not message.startswith(NEARLY_PERFECT):  # that concerns only `model_`
                warn(message)
        return self

    def _estimate(
        self,
        source: Arrays,
        design: ArrayDesign,
        options: Options,
        earlier: list[Result],
        aims: Aims,
    ) -> list[Result]:
        estimators = self._estimators(source.part.rows.responses)
        return estimate(source, design, options, estimators, earlier, aims)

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
        columns = [fitted(each, rows) for each in self._linear_predictors(rows.width)]
        if not np.isfinite(columns[0]).all():
            names = getattr(self, "feature_names_in_", ArrayDesign(rows.width, True, None).names)
            if fault := find_fault(source.part, names):
                raise fault
        values = columns[0] if np.ndim(self.coef_) == 1 else np.column_stack(columns)
        return values.astype(np.result_type(float_type(rows), np.asarray(self.coef_)), copy=False)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on these rows.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        float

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
        """The gramfit model, with its statistics; for several targets, a list of them."""
        design = self._design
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
