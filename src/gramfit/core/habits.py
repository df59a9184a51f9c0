"""What users of R, statsmodels and scikit-learn type from habit, and what it is called here.

A habit gets an error with a pointer, and never an alias: each thing has one name.
"""

import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ParamSpec, TypeVar

from gramfit.core.errors import GramfitError, suggestion

P = ParamSpec("P")
T = TypeVar("T")


def _each(pointers: Mapping[str, str]) -> dict[str, str]:
    """Names that share a pointer are written in one key, with spaces between them."""
    return {name: pointer for names, pointer in pointers.items() for name in names.split()}


_NO_ROWS = "A model holds no rows"
_ROBUST = (
    "Use errors='HC1' (--errors HC1) for Stata's robust errors, 'HC3' for those of R's sandwich, "
    "'HAC' with lags= for Newey-West, or cluster= (--cluster) for clusters."
)
_NEW_FORMULA = "`update` adds rows. For another formula, fit again: gf.lm(formula, data)."

MODEL_ATTRIBUTES = _each(
    {
        "params coefs beta": 'Use `coef`, with `names`; model["x"]; or `coefficients()`.',
        "coef_ intercept_ intercept": 'Use `coef`. The intercept is first: model["(Intercept)"].',
        "bse se std_errors stderr": "Use `std_error`.",
        "tvalues tstat tstats": "Use `t_value`.",
        "pvalues pvalue": "Use `p_value`.",
        "resid resids": f"{_NO_ROWS}, so use `residuals(data)`.",
        "fittedvalues fitted fitted_values": f"{_NO_ROWS}, so use `predict(data)`.",
        "rsquared r2": "Use `r_squared`.",
        "rsquared_adj": "Use `adj_r_squared`.",
        "rsquared_within": "Use `within_r_squared`.",
        "fvalue fstatistic": "Use `f_value`.",
        "f_pvalue": "Use `f_p_value`.",
        "nobs": "Use `n`.",
        "llf loglik logLik": "Use `log_likelihood`.",
        "scale mse_resid": "Use `sigma ** 2`.",
        "ssr deviance": "Use `sigma ** 2 * df_resid`, or `anova()`.",
        "cov_params vcov": "Use `cov`.",
        "confint": "Use `conf_int()`.",
        "tidy": "Use `coefficients()`.",
        "summary2": "Use `summary()`.",
        "exog_names feature_names_in_": "Use `names`.",
        "f_test wald_test": 'Use `test("x = 1")`.',
        "t_test": 'Use `estimate("a - b")`, or `test("a = b")`.',
        "compare_f_test": "Use `gf.compare(small, large)`.",
        "get_prediction": "Use `predict_interval(new)`.",
        "get_influence outlier_test hatvalues rstudent": "Use `diagnostics(data)`.",
        "get_margeff": 'Use `slopes(data, "x")`.',
        "fixef": "Use `fixed_effects()`.",
        "get_robustcov_results HC0_se HC1_se HC2_se HC3_se": (
            "The fit chooses the errors: gf.lm(formula, data, errors='HC3').std_error."
        ),
        "fit": "It is fitted already: leave out `.fit()`, and give options to gf.lm or gf.fit.",
        "fit_regularized": "Use gf.lm(formula, data, method=gf.Lasso()).",
        "partial_fit": "Use `update(more)`, which returns a new model.",
    }
)

PACKAGE_ATTRIBUTES = _each(
    {
        "ols wls feols ivreg": "Use gf.lm(formula, data).",
        "OLS WLS": "Use gf.fit(X, y), with X first.",
        "add_constant": "gf.fit adds the intercept itself.",
        "anova anova_lm": "Use model.anova(), or gf.compare(small, large).",
        "RollingOLS": "Use gf.lm_rolling.",
        "LinearRegression": "Use gf.fit(X, y), or import it from gramfit.sklearn.",
        "summary_col etable stargazer": "Use gf.table(*models).",
    }
)

KEYWORDS = _each(
    {
        "cov_type cov_kwds vcov robust se_type": _ROBUST,
        "maxlags": "Use lags= (--lags), with errors='HAC'.",
        "groups clusters": "Use cluster= (--cluster) for clustered errors, or by= (--by) in lm_by.",
        "subset": "Give a formula's fit a condition as text: where='x > 0' (--where 'x > 0').",
        "min_periods min_nobs": "For windows, use min_rows= (--min-rows).",
        "expanding": "Use window='expanding' (--window expanding).",
        "sample_weight": "Use weights= (--weights).",
        "freq_weights": "Use weights= with weight_kind='frequency' (--weight-kind frequency).",
        "fit_intercept hasconst": "Use intercept=False in gf.fit, or 0 + in a formula.",
        "missing na_action": "A formula's fit always leaves out incomplete rows, and counts them.",
        "newdata exog": "Give the rows first, without a keyword.",
        "interval se_fit": "For intervals, use predict_interval(new, kind='confidence').",
        "typ": "Use anova(kind=2).",
        "sep delimiter": "Use separator= (--separator).",
        "sheet_name": "Use sheet= (--sheet).",
        "skiprows skipfooter nrows": "Use lines='12:340' (--lines 12:340).",
    }
)
# Habits whose meaning depends on the function that they are given to.
_OWN_KEYWORDS = {
    "fit": {"where": "Choose the rows of X and y, or use gf.lm(formula, data, where=...)."},
    "update": {"formula": _NEW_FORMULA},
    **dict.fromkeys(
        ("conf_int", "coefficients", "summary", "predict_interval", "estimate", "means"),
        {"alpha": "Give the coverage: level=0.95 for alpha=0.05."},
    ),
}
_ROBUST_WORDS = ("robust", "hetero", "white", "hc", "sandwich", "cluster", "clustered", "nw")


class WrongCall(GramfitError, TypeError):
    """A call with an argument that the function doesn't take, or without one that it needs."""


def no_attribute(
    owner: str, name: str, pointers: Mapping[str, str], names: Iterable[str]
) -> AttributeError:
    public = (each for each in names if not each.startswith("_"))
    advice = f" {pointers[name]}" if name in pointers else suggestion(name, public)
    # With a name of None, Python doesn't add a guess of its own.
    return AttributeError(f"{owner} has no attribute {name!r}.{advice}", name=None)


def with_pointers(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a public function, so that other libraries' ways to call it get a pointer."""
    code = getattr(function, "__wrapped__", function).__code__
    own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    habits = {**KEYWORDS, **_OWN_KEYWORDS.get(function.__name__, {})}
    takes_rows = own[:2] in (("self", "data"), ("self", "new"))

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        for name in kwargs:
            if name in habits and name not in own:
                raise WrongCall(f"`{function.__name__}` has no option {name!r}. {habits[name]}")
        try:
            return function(*args, **kwargs)
        except TypeError:
            if takes_rows:
                _refuse_missing_rows(function, args, kwargs)
            raise

    return call


def _refuse_missing_rows(
    method: Callable[..., object], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> None:
    from inspect import signature

    parameters = signature(method).parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    if any(name not in kwargs for name in needed[len(args) :]):
        raise WrongCall(
            f"{_NO_ROWS}, so give them first, even those that it was fitted to: "
            f"model.{method.__name__}({', '.join(needed[1:])})."
        ) from None


def kind_of_errors(errors: Any) -> Any:
    """The name of a kind of standard error in its usual case: 'hc1' is 'HC1'."""
    if not isinstance(errors, str) or errors == "classical":
        return errors
    if errors.lower() in _ROBUST_WORDS:
        raise GramfitError(f"errors={errors!r} doesn't say which kind. {_ROBUST}")
    if errors.lower() in ("nonrobust", "iid"):
        raise GramfitError(f"errors={errors!r} is called 'classical' here, and is the default.")
    if re.fullmatch("hc[0-3]|hac", errors.lower()):
        return errors.upper()
    return "classical" if errors.lower() == "classical" else errors


def refuse_formula(rows: object) -> None:
    """R's `update` takes a formula. A path may have a ~ too, but not as a formula has."""
    if not isinstance(rows, str) or os.path.exists(os.path.expanduser(rows)):
        return
    if re.search(r"\s~|~[\s.]|~[^./\\]+$", rows):
        raise GramfitError(_NEW_FORMULA)
