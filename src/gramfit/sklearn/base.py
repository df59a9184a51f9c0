"""What the estimators share: one pass for all targets, exact updates, and prediction."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from gramfit import estimation
from gramfit.errors import GramfitError, warn
from gramfit.model import Model
from gramfit.moments import Moments, merge, narrowed
from gramfit.result import Columns, Options, Result
from gramfit.sklearn.checking import as_ours, response_and_weights, rows_to_fit, rows_to_predict
from gramfit.solvers.factor import factorise
from gramfit.solvers.line import Line, fitted, line_through
from gramfit.solvers.solution import Method, Reread, Solution
from gramfit.sources.arrays import check_zones, find_fault

_UNCLEAR = 1e-8  # below this clarity, a least-squares solution first warns of its coefficients


class Target(NamedTuple):
    method: Method | None
    solution: Solution
    line: Line  # unlike the solution's, it shares an effect among dependent columns
    steps: int = 1  # the linear systems solved


class Fit(NamedTuple):
    design: Columns
    weighted: bool
    moments: Moments
    targets: list[Target]


class LinearModel(MultiOutputMixin, RegressorMixin, BaseEstimator):
    fit_intercept: bool
    _keeps_column_shape = False  # whether a y of one column gives results of two dimensions

    def _solve(self, moments: Moments, reread: Reread | None) -> list[Target]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to these rows alone. y may have a column for each of several targets."""
        return self._fit_rows(X, y, sample_weight, None)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one fit to all the rows so far."""
        return self._fit_rows(X, y, sample_weight, getattr(self, "_fit", None))

    def _fit_rows(self, X: Any, y: Any, weights: Any, earlier: Fit | None) -> Self:
        self._validate_params()
        source, dimensions = rows_to_fit(self, X, y, weights, reset=earlier is None)
        names = getattr(self, "feature_names_in_", None)
        labels = None if names is None else tuple(names)
        design = Columns(source.width, bool(self.fit_intercept), labels, zoned=source.zoned)
        moments, weighted = estimation.tally(source, design)[0], weights is not None
        reread: Reread | None = partial(estimation.reread, source)
        if earlier is not None:
            check_zones(earlier.design.zoned, source.zoned, design.names)
            design = design._replace(zoned=earlier.design.zoned or source.zoned)
            if moments.targets != earlier.moments.targets:
                raise GramfitError(
                    f"y has {moments.targets} targets, but the earlier rows had "
                    f"{earlier.moments.targets}. Give the same ones, or start again with `fit`."
                )
            moments, reread = merge(earlier.moments, moments), None
            weighted |= earlier.weighted
        if not moments.rows:
            raise GramfitError("Every sample weight is zero. Give one row a positive weight.")
        estimation.require_rows(moments, None, weighted)
        targets = self._solve(moments, reread)
        self._fit = Fit(design, weighted, moments, targets)
        coef = np.array([target.line.coef[0, :-1] for target in targets]) + 0.0
        is_flat = len(targets) == 1 and (dimensions == 1 or not self._keeps_column_shape)
        self.coef_ = coef[0, 1:] if is_flat else coef[:, 1:]
        self.intercept_ = coef[0, 0] if dimensions == 1 else coef[:, 0]
        if not self.fit_intercept:
            self.intercept_ = 0.0
        doubts = [message for target in targets for message in _doubts(target.solution)]
        # The targets share their predictors, so the first tells which are nearly redundant.
        redundant = estimation.with_doubts(targets[0].solution._replace(warnings=()), design)
        for message in dict.fromkeys([*doubts, *redundant.warnings]):
            warn(message)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """A value for each row, or a column of them for each target."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        source = rows_to_predict(self, X)
        if source.zoned and hasattr(self, "_fit"):
            check_zones(self._fit.design.zoned, source.zoned, self._fit.design.names)
        part = source.part
        columns = [fitted(line, part.rows) for line in self._lines(part.rows.width)]
        if not np.isfinite(columns[0]).all():
            names = getattr(self, "feature_names_in_", Columns(part.rows.width, True, None).names)
            if fault := find_fault(part, names):
                raise fault
        return columns[0] if np.ndim(self.coef_) == 1 else np.column_stack(columns)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on these rows. y and the weights are read as in `fit`."""
        y, weights = response_and_weights(X, y, sample_weight)
        return as_ours(r2_score, y, self.predict(X), sample_weight=weights)

    def _lines(self, width: int) -> list[Line]:
        """Those fitted, which have more digits; unless `coef_` or `intercept_` was set by hand."""
        slopes = np.atleast_2d(self.coef_)
        if slopes.shape[1] != width:
            raise GramfitError(f"X has {width} columns, but coef_ has {slopes.shape[1]}.")
        coef = np.empty((len(slopes), 1 + width))
        coef[:, 0], coef[:, 1:] = self.intercept_, slopes
        lines = [target.line for target in self._fit.targets] if hasattr(self, "_fit") else []
        if np.array_equal(coef, [line.coef[0, :-1] for line in lines]):
            return lines
        return [line_through(np.zeros(1 + width), row) for row in coef]

    @property
    def model_(self) -> Model | list[Model]:
        """The gramfit model, with its statistics; for several targets, a list of them."""
        design, weighted, moments, targets = self._fitted()
        models = []
        for at, (method, solution, *_) in enumerate(targets):
            own = moments
            if len(targets) > 1:
                own, design = _for_target(moments, at), design._replace(response=f"y{at + 1}")
                factor = solution.factor and factorise(own, design.intercept)
                solution = solution._replace(factor=factor)
            solution = estimation.with_doubts(solution, design)
            models.append(Model(Result(design, Options(method, weighted=weighted), own, solution)))
        return models if len(models) > 1 else models[0]

    def _fitted(self) -> Fit:
        check_is_fitted(self, "_fit")
        return self._fit

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _doubts(solution: Solution) -> tuple[str, ...]:
    """The warnings about coefficients. Those about statistics are left to `model_`."""
    if solution.factor is None or solution.factor.clarity < _UNCLEAR:
        return solution.warnings[:1]
    return ()


def _for_target(moments: Moments, target: int) -> Moments:
    count = moments.predictors
    columns = moments._replace(predictors=count + moments.targets, targets=0)
    return narrowed(columns, [*range(count), count + target])._replace(predictors=count, targets=1)
