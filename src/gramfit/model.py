"""The fitted model that users hold: a thin face over the layers below."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn, get_args

import numpy as np

from gramfit.core.arguments import choice
from gramfit.core.errors import UnknownName, suggestion, warn
from gramfit.core.forking import watched
from gramfit.fitting.inputs import inputs_for
from gramfit.fitting.pipeline import announced
from gramfit.fitting.predicting import intervals
from gramfit.inference import anova, checks, goodness, prediction, wald
from gramfit.inference.covariance_matrix import Covariance, covariance
from gramfit.inference.definitions import t_table
from gramfit.inference.prediction import Interval
from gramfit.inference.result import Result

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from gramfit.report import Summary


class Model:
    """A fitted linear model. It is immutable and holds no rows.

    A statistic that the model doesn't have is NaN, and `summary()` gives the reason. Methods
    that read rows take a table for a model made by `lm`, with any of its options for reading
    files, and `X, y, weights` for one made by `fit`.
    """

    __module__ = "gramfit"  # the public name, which pickles record
    _result: Result

    def __init__(self, result: Result) -> None:
        self.__dict__["_result"] = result

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("A Model is immutable. `update` returns a new one.")

    __delattr__ = __setattr__

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the saved format, which later releases open."""
        from gramfit.storage.document import to_document

        return to_document(self._result)

    def __setstate__(self, document: dict[str, Any]) -> None:
        from gramfit.storage.document import from_document

        self.__dict__["_result"] = from_document(document)

    @cached_property
    def _covariance(self) -> Covariance:
        return covariance(self._result)

    @cached_property
    def _estimable(self) -> np.ndarray:
        return goodness.estimable_coefficients(self._result)

    def _table(self, level: float = 0.95) -> dict[str, Any]:
        table = t_table(self.coef, self.std_error, goodness.df_tests(self._result), level)
        if self._result.aliased:
            table["estimable"] = self._estimable.copy()
        return {"term": self.names, **table}

    @property
    def names(self) -> list[str]:
        """The coefficients' names: the intercept first, then in R's order."""
        return list(self._result.names)

    @property
    def coef(self) -> np.ndarray:
        """The coefficients; NaN where aliased."""
        return goodness.coefficients(self._result)

    def __getitem__(self, name: str) -> float:
        """One coefficient, by name."""
        names = self._result.names
        if name not in names:
            raise UnknownName(
                f"The model has no coefficient {name!r}.{suggestion(str(name), names)}"
            )
        return float(self.coef[names.index(name)])

    __iter__ = None  # or Python would try model[0], model[1] and so on

    @property
    def aliased(self) -> list[str]:
        """The names of the columns dropped as redundant."""
        return list(self._result.aliased)

    @property
    def cov(self) -> np.ndarray:
        """The coefficients' covariance matrix, with the errors that the fit asked for."""
        return self._covariance.matrix()

    @property
    def std_error(self) -> np.ndarray:
        return self._covariance.std_errors()

    @property
    def t_value(self) -> np.ndarray:
        return self._table()["t_value"]

    @property
    def p_value(self) -> np.ndarray:
        return self._table()["p_value"]

    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """A row of (low, high) for each coefficient."""
        table = self._table(level)
        return np.column_stack([table["conf_low"], table["conf_high"]])

    @property
    def n(self) -> float:
        """The rows used; with frequency weights, the rows that they stand for."""
        return goodness.observations(self._result)

    @property
    def n_dropped(self) -> int:
        """The rows left out for a missing value."""
        return self._result.n_dropped

    @property
    def df_resid(self) -> float:
        return goodness.df_resid(self._result)

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return goodness.sigma(self._result)

    @property
    def r_squared(self) -> float:
        """Uncentred for a model without an intercept, as in R."""
        return goodness.r_squared(self._result)

    @property
    def adj_r_squared(self) -> float:
        return goodness.adj_r_squared(self._result)

    @property
    def f_value(self) -> float:
        """F for the hypothesis that every coefficient but the intercept is zero."""
        return wald.overall_f(self._result).f_value

    @property
    def f_p_value(self) -> float:
        return wald.overall_f(self._result).p_value

    @property
    def log_likelihood(self) -> float:
        return goodness.log_likelihood(self._result)

    @property
    def aic(self) -> float:
        return goodness.aic(self._result)

    @property
    def bic(self) -> float:
        return goodness.bic(self._result)

    @property
    def loss_history(self) -> np.ndarray | None:
        """For gradient descent, the mean squared error along the way."""
        history = self._result.solution.loss_history
        return None if history is None else history.copy()

    @property
    def converged(self) -> bool | None:
        """Whether an iterative method reached its optimum. None for the exact solver."""
        return self._result.solution.converged

    @property
    def alpha(self) -> float | None:
        """The strength of the penalty, as given or as cross-validation chose it."""
        return self._result.alpha

    def coefficients(self, level: float = 0.95) -> pl.DataFrame:
        """term, estimate, std_error, t_value, p_value, conf_low, conf_high.

        With aliased columns there is also `estimable`: false where the value depends on which
        column was dropped.
        """
        return _frame(self._table(level))

    def anova(self, kind: Literal[1, 2] = 1) -> pl.DataFrame:
        """term, df, sum_sq, mean_sq, f_value, p_value: sequential, or type II with kind=2."""
        if choice("kind", kind, (1, 2)) == 2:
            return _frame(anova.marginal(self._result, self._covariance))
        if self._result.sandwich is not None:
            warn("Sequential ANOVA is classical. `anova(kind=2)` uses this model's robust errors.")
        return _frame(anova.sequential(self._result))

    def vif(self) -> pl.DataFrame:
        """term, vif: variance inflation factors, generalised for terms of several columns."""
        return _frame(anova.variance_inflation(self._result))

    def test(self, *restrictions: str) -> wald.FTest:
        """The Wald F test that all hold: `test("area = 0", "rooms = 2 * baths")`."""
        from gramfit.inference.restrictions import wald_test

        return wald_test(self._result, self._covariance, restrictions)

    @watched
    def predict(self, new: Any, **read: Any) -> np.ndarray:
        """A value for each row, on the scale of the response; NaN for an incomplete row."""
        parts = inputs_for(self._result, new, read).to_predict().batches()
        return prediction.joined(map(prediction.point_predictor(self._result), parts))["fit"]

    @watched
    def predict_interval(
        self,
        new: Any,
        kind: Interval = "prediction",
        level: float = 0.95,
        weights: Any = None,
        **read: Any,
    ) -> pl.DataFrame:
        """fit, low, high: for a new response, or with kind="confidence" for its mean.

        `weights` are the new rows' precision weights: a number, an array, or a column's name.
        """
        kind = choice("kind", kind, get_args(Interval))
        return _frame(intervals(self._result, new, read, kind, level, weights))

    @watched
    def score(
        self,
        data: Any,
        y: Any = None,
        weights: Any = None,
        *,
        where: str | None = None,
        **read: Any,
    ) -> checks.Score:
        """R², RMSE and MAE on all these rows, or on those that meet `where`; not the fit's."""
        source = inputs_for(self._result, data, read, y, weights).to_score(where)
        return checks.score(source, self._result.solution.linear_predictor)

    @watched
    def check(self, data: Any, y: Any = None, weights: Any = None, **read: Any) -> pl.DataFrame:
        """test, statistic, p_value, meaning: three tests of the fitted rows' residuals."""
        source = inputs_for(self._result, data, read, y, weights).as_fitted()
        return _frame(checks.residual_tests(source, self._result))

    @watched
    def diagnostics(
        self, data: Any, y: Any = None, weights: Any = None, **read: Any
    ) -> pl.DataFrame:
        """fitted, residual, leverage, studentized, cooks_distance, for the fitted rows."""
        source = inputs_for(self._result, data, read, y, weights).as_fitted()
        return _frame(prediction.diagnostics(self._result, source))

    @watched
    def plot(self, data: Any = None, y: Any = None, weights: Any = None, **read: Any) -> Figure:
        """The diagnostic pictures, and any curve that the method traced."""
        from gramfit.report.model_plots import figure, row_index

        if data is None:
            return figure(self._result, None, None)
        inputs = inputs_for(self._result, data, read, y, weights)
        return figure(self._result, inputs.as_fitted(), inputs.sole_predictor(), row_index(data, y))

    @watched
    def update(self, more: Any, y: Any = None, weights: Any = None, **read: Any) -> Model:
        """A new model, as if fitted to all the rows so far."""
        return Model(announced(inputs_for(self._result, more, read, y, weights).added()))

    def summary(self, level: float = 0.95) -> Summary:
        """The report. Print it, or `render` it as json, csv, markdown, latex or html."""
        from gramfit.report.model_summary import summarise

        return summarise(self._result, self._table(level), level)

    def __repr__(self) -> str:
        return self.summary().render()

    def _repr_html_(self) -> str:
        return self.summary().render("html")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `gramfit.load`. An existing file is replaced whole."""
        from gramfit.storage.files import write

        write(self._result, path)


def _frame(columns: dict[str, Any]) -> pl.DataFrame:
    from gramfit.core.tables import as_frame

    return as_frame(columns)
