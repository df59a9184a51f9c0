"""The fitted model that users hold: a thin face over the layers below."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, Literal, NoReturn, get_args

import numpy as np

from gramfit.core.arguments import choice
from gramfit.core.errors import UnknownName, suggestion
from gramfit.core.forking import watched
from gramfit.core.habits import MODEL_ATTRIBUTES, no_attribute, refuse_formula, with_pointers
from gramfit.fitting import predicting
from gramfit.fitting.inputs import inputs_for
from gramfit.fitting.pipeline import announced
from gramfit.fitting.predicting import Unseen, for_unseen
from gramfit.fitting.small import SmallFit
from gramfit.inference import accuracy, anova, checks, goodness, influence, wald
from gramfit.inference.covariance_matrix import Covariance, covariance
from gramfit.inference.definitions import t_table
from gramfit.inference.prediction import Interval
from gramfit.inference.result import Result

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from gramfit.data.frames.indexed import RowTable
    from gramfit.fitting.questions import Names, Questions
    from gramfit.fitting.selecting import Criterion, Search
    from gramfit.inference.effects.means import Adjustment
    from gramfit.report import Summary


class Model:
    """A fitted linear model, as `gf.lm`, `gf.fit` and `gf.load` return.

    It is immutable. Methods that need rows take them first: a table for a model made by `lm`, and
    `X, y, weights` for one made by `fit`. Only a wide fit holds a copy of its rows, and no file or
    pickle has them. A statistic that the model doesn't have is NaN, and `summary()` says why.

    Examples
    --------
    >>> model = gf.lm("price ~ area", "examples/houses.csv")
    >>> round(model["area"], 2), round(model.r_squared, 2), model.n
    (2.88, 0.9, 120)
    """

    __module__ = "gramfit"  # the public name, which pickles record
    _fit: Result | SmallFit

    def __init__(self, fit: Result | SmallFit) -> None:
        self.__dict__["_fit"] = fit

    @cached_property
    def _result(self) -> Result:
        return self._fit.result() if isinstance(self._fit, SmallFit) else self._fit

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("A Model is immutable. `update` returns a new one.")

    __delattr__ = __setattr__

    if not TYPE_CHECKING:  # or type checkers would let any name pass

        def __getattr__(self, name: str) -> Any:
            if hasattr(Model, name):  # a property failed, and its own error is the one to see
                return object.__getattribute__(self, name)
            raise no_attribute("Model", name, MODEL_ATTRIBUTES, dir(Model))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the saved format, which later releases open."""
        from gramfit.storage.document import to_document

        return to_document(self._result)

    def __setstate__(self, document: dict[str, Any]) -> None:
        from gramfit.storage.document import from_document

        self.__dict__["_fit"] = from_document(document)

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
        """The coefficients' names, with the intercept first and then in R's order."""
        return list(self._result.names)

    @property
    def coef(self) -> np.ndarray:
        """The coefficients, with NaN for a column dropped as redundant."""
        if isinstance(self._fit, SmallFit):
            return self._fit.coefficients()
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
        """The coefficients' standard errors, of the kind that the fit asked for."""
        return self._covariance.std_errors()

    @property
    def t_value(self) -> np.ndarray:
        """Each coefficient over its standard error."""
        return self._table()["t_value"]

    @property
    def p_value(self) -> np.ndarray:
        """The two-sided p-value of each t value."""
        return self._table()["p_value"]

    @with_pointers
    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """The coefficients' confidence intervals.

        Parameters
        ----------
        level : float
            What the intervals cover.

        Returns
        -------
        numpy.ndarray
            A row of (low, high) for each coefficient.

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> model.conf_int(0.9)[1].round(2)
        array([2.73, 3.02])
        """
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
    def n_singletons(self) -> int:
        """The rows left out for being alone in a level of an absorbed factor."""
        return self._result.n_singletons

    @property
    def df_resid(self) -> float:
        """The residual degrees of freedom."""
        return goodness.df_resid(self._result)

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return goodness.sigma(self._result)

    @property
    def r_squared(self) -> float:
        """The share of variance explained; uncentred without an intercept, as in R."""
        return goodness.r_squared(self._result)

    @property
    def adj_r_squared(self) -> float:
        """R², adjusted for the number of coefficients."""
        return goodness.adj_r_squared(self._result)

    @property
    def within_r_squared(self) -> float:
        """R² once the absorbed effects are taken out; NaN without any."""
        return goodness.within_r_squared(self._result)

    @property
    def f_value(self) -> float:
        """F for the hypothesis that every coefficient but the intercept is zero."""
        return wald.overall_f(self._result).f_value

    @property
    def f_p_value(self) -> float:
        """The p-value of `f_value`."""
        return wald.overall_f(self._result).p_value

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood under normal errors, as in R."""
        return goodness.log_likelihood(self._result)

    @property
    def aic(self) -> float:
        """Akaike's criterion. Sigma counts as a parameter, as in R."""
        return goodness.aic(self._result)

    @property
    def bic(self) -> float:
        """Schwarz's criterion. Sigma counts as a parameter, as in R."""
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

    @with_pointers
    def coefficients(self, level: float = 0.95) -> pl.DataFrame:
        """The table of coefficients.

        Parameters
        ----------
        level : float
            What the intervals cover.

        Returns
        -------
        polars.DataFrame
            term, estimate, std_error, t_value, p_value, conf_low, conf_high. With aliased columns
            also estimable: false where the value depends on which column was dropped.

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> model.coefficients()["term"].to_list()
        ['(Intercept)', 'area']
        """
        return _frame(self._table(level))

    def fixed_effects(self) -> pl.DataFrame:
        """The absorbed effects.

        Returns
        -------
        polars.DataFrame
            factor, level (as text), estimate. The first factor holds the constant. In the others,
            the least level of each connected set is 0.

        Examples
        --------
        >>> model = gf.lm("price ~ area | district", "examples/houses.csv")
        >>> model.fixed_effects()["level"].to_list()
        ['centre', 'north', 'south']
        """
        from gramfit.inference.absorbed import effects_table

        return effects_table(self._result.absorbed)

    def instrument_tests(self) -> pl.DataFrame:
        """Test whether the instruments are strong, needed and valid.

        Returns
        -------
        polars.DataFrame
            test, statistic, df, df_resid, p_value: each first stage's F and Wu-Hausman, with the
            model's kind of errors. With instruments to spare there is also Sargan's test, or
            Hansen's for robust errors, which is chi-squared and has no df_resid.

        Examples
        --------
        >>> model = gf.lm("price ~ age | area ~ rooms", "examples/houses.csv")
        >>> model.instrument_tests()["test"].to_list()
        ['First stage: area', 'Wu-Hausman']
        """
        from gramfit.inference.instrument_tests import instrument_table, instrument_tests

        return _frame(instrument_table(instrument_tests(self._result)))

    @with_pointers
    def anova(self, kind: Literal[1, 2, 3] = 1) -> pl.DataFrame:
        """The analysis of variance, with an F test for each term.

        Parameters
        ----------
        kind : {1, 2, 3}
            1 adds the terms in order. 2 tests each after all that don't contain it, and 3 after
            all others, with sum-to-zero coding. Kinds 2 and 3 use the model's own standard errors.

        Returns
        -------
        polars.DataFrame
            term, df, sum_sq, mean_sq, f_value, p_value.

        Examples
        --------
        >>> model = gf.lm("price ~ area + district", "examples/houses.csv")
        >>> model.anova(kind=2).select("term", "df").rows()
        [('area', 1), ('district', 2), ('Residuals', 116)]
        """
        return _frame(anova.table(self._result, self._covariance, kind))

    def vif(self) -> pl.DataFrame:
        """Variance inflation factors, generalised for terms of several columns.

        Returns
        -------
        polars.DataFrame
            term, vif.

        Examples
        --------
        >>> model = gf.lm("price ~ area + rooms", "examples/houses.csv")
        >>> model.vif()["vif"].round(1).to_list()
        [3.4, 3.4]
        """
        return _frame(anova.variance_inflation(self._result))

    def test(self, *restrictions: str | Sequence[str]) -> wald.FTest:
        """The Wald F test that restrictions all hold, with the model's kind of errors.

        Parameters
        ----------
        *restrictions : str, or a list of them
            Linear equations in the coefficients: "area = 0", "rooms = 2 * baths". A term's name,
            such as "district", sets all its coefficients to zero.

        Returns
        -------
        FTest
            A named tuple of f_value, df, df_resid and p_value.

        Examples
        --------
        >>> model = gf.lm("log(price) ~ log(area)", "examples/houses.csv")
        >>> round(model.test("log(area) = 1").p_value, 2)
        0.97
        """
        from gramfit.inference.restrictions import wald_test

        return wald_test(self._result, self._covariance, restrictions)

    @with_pointers
    def estimate(self, *expressions: str | Sequence[str], level: float = 0.95) -> pl.DataFrame:
        """Estimate functions of the coefficients, by the delta method where they aren't linear.

        Parameters
        ----------
        *expressions : str, or a list of them
            Such as "a + 2 * b" or "-a / (2 * b)", with coefficients written as in `names`.
        level : float
            What the intervals cover.

        Returns
        -------
        polars.DataFrame
            term, estimate, std_error, t_value, p_value, conf_low, conf_high.

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> round(model.estimate("10 * area")["estimate"][0], 1)
        28.8
        """
        from gramfit.inference.effects.expressions import estimate
        from gramfit.inference.restrictions import flattened

        texts = flattened(expressions)
        return _frame({"term": texts, **estimate(self._result, self._covariance, texts, level)})

    @with_pointers
    @watched
    def means(
        self,
        data: Any,
        factor: Names,
        by: Names | None = None,
        at: Mapping[str, Any] | None = None,
        *,
        level: float = 0.95,
        **read: Any,
    ) -> pl.DataFrame:
        """Marginal means, as R's emmeans gives them.

        Each is the prediction for one level, averaged evenly over the levels of the other
        factors, with the other columns at their means.

        Parameters
        ----------
        data : table
            The rows, usually those that were fitted.
        factor : str or list of str
            The column whose levels get a mean each.
        by : str or list of str, optional
            Further columns, for whose levels the means are given separately.
        at : dict, optional
            Values for columns, in place of their means or of all their levels: {"age": [10, 50]}.
        level : float
            What the intervals cover.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        polars.DataFrame
            The factor, any `by`, estimate, std_error, t_value, p_value, conf_low, conf_high.

        Examples
        --------
        >>> houses = "examples/houses.csv"
        >>> model = gf.lm("price ~ log(area) + district", houses)
        >>> model.means(houses, "district").shape
        (3, 7)
        """
        return self._questions(data, read, level).means(factor, by, at)

    @with_pointers
    @watched
    def contrasts(
        self,
        data: Any,
        factor: Names,
        by: Names | None = None,
        adjust: Adjustment = "tukey",
        *,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        **read: Any,
    ) -> pl.DataFrame:
        """The difference between each pair of marginal means.

        Parameters
        ----------
        data : table
            The rows, usually those that were fitted.
        factor : str or list of str
            The column whose levels are compared.
        by : str or list of str, optional
            Further columns, within whose levels the pairs are compared and adjusted.
        adjust : {"tukey", "holm", "bonferroni", "none"}
            How p-values and intervals allow for the number of pairs.
        at : dict, optional
            Values for columns, in place of their means or of all their levels: {"age": [10, 50]}.
        level : float
            What the intervals cover.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        polars.DataFrame
            contrast, any `by`, estimate, std_error, t_value, p_value, conf_low, conf_high.

        Examples
        --------
        >>> houses = "examples/houses.csv"
        >>> model = gf.lm("price ~ log(area) + district", houses)
        >>> model.contrasts(houses, "district")["contrast"][-1]
        'north - south'
        """
        return self._questions(data, read, level).contrasts(factor, by, at, adjust)

    @with_pointers
    @watched
    def slopes(
        self, data: Any, column: str, by: Names | None = None, *, level: float = 0.95, **read: Any
    ) -> pl.DataFrame:
        """The average effect of a column, through all the terms that use it.

        Parameters
        ----------
        data : table
            The rows to average over.
        column : str
            For numbers, the effect is the derivative of the prediction. For a factor, it is the
            change from the reference to each other level.
        by : str or list of str, optional
            Columns whose groups of rows get an average each.
        level : float
            What the intervals cover.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        polars.DataFrame
            term, any `by`, estimate, std_error, t_value, p_value, conf_low, conf_high.

        Examples
        --------
        >>> houses = "examples/houses.csv"
        >>> model = gf.lm("price ~ log(area) + district", houses)
        >>> model.slopes(houses, "area")["term"].to_list()
        ['area']
        """
        return self._questions(data, read, level).slopes(column, by)

    @with_pointers
    @watched
    def plot_effect(
        self,
        data: Any,
        column: str,
        by: Names | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        **read: Any,
    ) -> Figure:
        """Draw the prediction along a column, with its band. Other columns are held as in `means`.

        Parameters
        ----------
        data : table
            The rows, usually those that were fitted.
        column : str
            Numbers or dates give a curve over their range, and a factor a point for each level.
        by : str or list of str, optional
            Columns whose levels get a curve each; for numbers, the least, mean and greatest.
        at : dict, optional
            Values for columns, in place of their means or of all their levels: {"age": [10, 50]}.
        level : float
            What the intervals cover.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> houses = "examples/houses.csv"
        >>> model = gf.lm("price ~ log(area) + district", houses)
        >>> figure = model.plot_effect(houses, "area", by="district")
        """
        from gramfit.report.plots import effect_figure

        return effect_figure(self._questions(data, read, level).effect(column, by, at))

    def _questions(self, data: Any, read: Mapping[str, Any], level: float) -> Questions:
        from gramfit.fitting.questions import Questions

        return Questions(self._result, self._covariance, data, read, level)

    @with_pointers
    @watched
    def predict(self, new: Any, *, unseen: Unseen = "error", **read: Any) -> np.ndarray:
        """Predict the response, on the scale that the formula gives it.

        Parameters
        ----------
        new : table or array
            The rows to predict for. Columns with names are matched by name.
        unseen : {"error", "missing"}
            With "missing", a level that the fit didn't see gives NaN for its row alone.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        numpy.ndarray
            A value for each row; NaN for an incomplete one.

        Examples
        --------
        >>> model = gf.lm("price ~ area + district", "examples/houses.csv")
        >>> model.predict({"area": [70, 120], "district": ["north", "south"]}).round()
        array([170., 333.])
        """
        return predicting.points(for_unseen(self._result, unseen), new, read)

    @with_pointers
    @watched
    def predict_interval(
        self,
        new: Any,
        kind: Interval = "prediction",
        level: float = 0.95,
        weights: Any = None,
        *,
        unseen: Unseen = "error",
        **read: Any,
    ) -> RowTable:
        """Predict the response, with an interval.

        Parameters
        ----------
        new : table or array
            The rows to predict for. Columns with names are matched by name.
        kind : {"prediction", "confidence"}
            Whether the interval is for a new response, or for its mean.
        level : float
            What the intervals cover.
        weights : number, array or str, optional
            The new rows' precision weights, or the name of their column.
        unseen : {"error", "missing"}
            With "missing", a level that the fit didn't see gives NaN for its row alone.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        polars.DataFrame or pandas.DataFrame
            fit, low, high. For pandas rows it is a pandas frame, with their index.

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> model.predict_interval({"area": 70}).to_numpy().round()
        array([[191., 138., 244.]])
        """
        kind, result = choice("kind", kind, get_args(Interval)), for_unseen(self._result, unseen)
        columns = predicting.intervals(result, new, read, kind, level, weights)
        return _row_table(columns, new, as_row=predicting.takes_as_row(result, new))

    @with_pointers
    @watched
    def residuals(self, data: Any, y: Any = None, **read: Any) -> np.ndarray:
        """The response less the prediction, for any rows that have the response.

        Parameters
        ----------
        data : table or array
            The rows; X for a model made by `fit`. The fit's `where` and weights don't apply.
        y : array, optional
            The response, for a model made by `fit`.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        numpy.ndarray
            A value for each row; NaN for an incomplete row of a table.

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> model.residuals({"area": [70, 120], "price": [200, None]}).round()
        array([ 9., nan])
        """
        return predicting.residuals(self._result, data, y, read)

    @with_pointers
    @watched
    def score(
        self,
        data: Any,
        y: Any = None,
        weights: Any = None,
        *,
        where: str | None = None,
        **read: Any,
    ) -> accuracy.Score:
        """Measure how well the model predicts some rows.

        Parameters
        ----------
        data : table or array
            Any rows that have the response; X for a model made by `fit`.
        y : array, optional
            The response, for a model made by `fit`.
        weights : array, optional
            The rows' weights, if the fit was given an array of them.
        where : str, optional
            Score only the rows that meet this condition. The fit's own doesn't apply.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        Score
            A named tuple of r_squared, rmse and mae.

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> round(model.score("examples/houses.csv", where="age > 40").rmse)
        27
        """
        source = inputs_for(self._result, data, read, y, weights).to_score(where)
        return accuracy.score(source, self._result.solution.linear_predictor)

    @with_pointers
    @watched
    def check(self, data: Any, y: Any = None, weights: Any = None, **read: Any) -> pl.DataFrame:
        """Test whether the errors are independent, even and normal, and look for a missed curve.

        Durbin-Watson and Breusch-Godfrey take rows as neighbours in the order given.

        Parameters
        ----------
        data : table or array
            The rows that were fitted, in any order; X for a model made by `fit`.
        y : array, optional
            The response, for a model made by `fit`.
        weights : array, optional
            The rows' weights, if the fit was given an array of them.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        polars.DataFrame
            test, statistic, p_value, meaning.

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> model.check("examples/houses.csv").columns
        ['test', 'statistic', 'p_value', 'meaning']
        """
        source = inputs_for(self._result, data, read, y, weights).as_fitted()
        return _frame(checks.residual_tests(source, self._result))

    @with_pointers
    @watched
    def diagnostics(self, data: Any, y: Any = None, weights: Any = None, **read: Any) -> RowTable:
        """Each fitted row's residual and influence.

        Parameters
        ----------
        data : table or array
            The rows that were fitted, in any order; X for a model made by `fit`.
        y : array, optional
            The response, for a model made by `fit`.
        weights : array, optional
            The rows' weights, if the fit was given an array of them.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        polars.DataFrame or pandas.DataFrame
            fitted, residual, leverage, studentized, cooks_distance, with a row for each row given.
            For pandas rows it is a pandas frame, with their index.

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> round(model.diagnostics("examples/houses.csv")["leverage"].sum(), 9)
        2.0
        """
        source = inputs_for(self._result, data, read, y, weights).as_fitted()
        return _row_table(influence.diagnostics(self._result, source), data, y)

    @with_pointers
    @watched
    def plot(self, data: Any = None, y: Any = None, weights: Any = None, **read: Any) -> Figure:
        """Draw the diagnostic figures, and any curve that the method traced.

        Without data, it draws only the curves of a descent or a penalty.

        Parameters
        ----------
        data : table or array, optional
            The rows that were fitted, in any order; X for a model made by `fit`.
        y : array, optional
            The response, for a model made by `fit`.
        weights : array, optional
            The rows' weights, if the fit was given an array of them.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> model.plot("examples/houses.csv").savefig("fit.png")
        """
        from gramfit.report.model_plots import figure, row_index

        if data is None:
            return figure(self._result, None, None)
        inputs = inputs_for(
            self._result, predicting.to_read_again(self._result, data), read, y, weights
        )
        return figure(self._result, inputs.as_fitted(), inputs.sole_predictor(), row_index(data, y))

    @with_pointers
    @watched
    def update(self, more: Any, y: Any = None, weights: Any = None, **read: Any) -> Model:
        """Add rows. The model itself is unchanged.

        Parameters
        ----------
        more : table or array
            The further rows; X for a model made by `fit`.
        y : array, optional
            The response, for a model made by `fit`.
        weights : array, optional
            The rows' weights, if the fit was given an array of them.
        **read
            Options for files, as for `lm`.

        Returns
        -------
        Model
            As if fitted to all the rows so far.

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> model.update({"area": [70, 120], "price": [180, 395]}).n
        122
        """
        refuse_formula(more)
        return Model(announced(inputs_for(self._result, more, read, y, weights).added()))

    @with_pointers
    def select(self, criterion: Criterion = "aic", search: Search = "stepwise") -> Model:
        """The model of the terms that AIC or BIC chooses, found without reading the rows again.

        A factor stays or goes whole, and a term stays while an interaction with it does. Every
        candidate has this model's rows. P-values after selection are optimistic.

        Parameters
        ----------
        criterion : {"aic", "bic"}
            What to minimise. BIC charges log(n) for a coefficient where AIC charges 2.
        search : {"stepwise", "exhaustive"}
            From all the terms, drop or add one at a time, as R's `step` does; or find the best
            subset of all, among 40 terms at most.

        Returns
        -------
        Model
            That of the smaller formula.

        Examples
        --------
        >>> model = gf.lm("price ~ area + rooms", "examples/houses.csv")
        >>> model.select("bic").names
        ['(Intercept)', 'area']
        """
        from gramfit.fitting.selecting import select

        return Model(announced(select(self._result, criterion, search)))

    @with_pointers
    def summary(self, level: float = 0.95) -> Summary:
        """The report that `print(model)` shows.

        Parameters
        ----------
        level : float
            What the intervals cover.

        Returns
        -------
        Summary
            Print it, or `render` it as json, csv, markdown, latex or html.

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> model.summary().render("csv").splitlines()[0]
        'term,estimate,std_error,t_value,p_value,conf_low,conf_high'
        """
        from gramfit.report.model_summary import summarise

        return summarise(self._result, self._table(level), level)

    def __repr__(self) -> str:
        return self.summary().render()

    def _repr_html_(self) -> str:
        return self.summary().render("html")

    def save(self, path: str | os.PathLike[str] | IO[Any]) -> None:
        """Write the model as JSON, for `gramfit.load`.

        Parameters
        ----------
        path : path or open file
            An existing file is replaced whole. An open one is left open.

        Examples
        --------
        >>> model = gf.lm("price ~ area", "examples/houses.csv")
        >>> model.save("model.json")
        """
        from gramfit.storage.files import write

        write(self._result, path)


def _frame(columns: dict[str, Any]) -> pl.DataFrame:
    from gramfit.core.tables import as_frame
    from gramfit.report.readable import readable

    return readable(as_frame(columns))


def _row_table(columns: dict[str, Any], *given: Any, as_row: bool = False) -> RowTable:
    from gramfit.data.frames.indexed import indexed_like

    return indexed_like(_frame(columns), *given, as_row=as_row)
