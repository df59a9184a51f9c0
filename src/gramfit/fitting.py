"""The two ways to fit: from arrays, and from a formula and a table."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from gramfit import inputs
from gramfit.errors import GramfitError, listing
from gramfit.estimation import estimate
from gramfit.forking import watched
from gramfit.model import Model
from gramfit.result import CLUSTERED, ERRORS, INTERCEPT, Columns, Options
from gramfit.solvers.solution import Method
from gramfit.sources.arrays import open_arrays


@watched
def fit(
    X: Any,
    y: Any,
    weights: Any = None,
    intercept: bool = True,
    method: Method | None = None,
    *,
    errors: str = "classical",
    lags: int | None = None,
    cluster: Any = None,
    weight_kind: str = "precision",
) -> Model:
    """Regress y on the columns of X. A missing or infinite value is an error.

    X is an array of any real type and layout, a list of rows, a frame of numbers, a SciPy sparse
    matrix or a Dask array. `method` is None for exact least squares. `errors` is "classical",
    "HC0" to "HC3", or "HAC" with `lags`; `cluster` gives each row a label, for clustered errors.
    `weight_kind` is "precision", as in R, or "frequency".
    """
    options = checked_options(method, errors, lags, cluster, weights, weight_kind)
    if y is None:
        raise GramfitError("y is None. Give the response, with a value for each row of X.")
    if intercept not in (True, False):
        raise GramfitError(f"intercept must be True or False, not {intercept!r}.")
    source = open_arrays(X, y, weights, cluster)
    if intercept and source.labels and INTERCEPT in source.labels:
        raise GramfitError(f"X has a column {INTERCEPT!r}. Drop it, or set intercept=False.")
    if not intercept and not source.width:
        raise GramfitError("There is nothing to fit: X has no columns, and there is no intercept.")
    name = getattr(y, "name", None) if hasattr(y, "to_frame") else None
    design = Columns(
        source.width, bool(intercept), source.labels, str(name or "y"), zoned=source.zoned
    )
    return Model(estimate(source, design, options))


@watched
def lm(
    formula: str,
    data: Any,
    weights: str | None = None,
    method: Method | None = None,
    *,
    errors: str = "classical",
    lags: int | None = None,
    cluster: str | None = None,
    weight_kind: str = "precision",
    where: str | None = None,
    **read: Any,
) -> Model:
    """Fit a formula, such as "log(price) ~ area + district". Incomplete rows are left out.

    `data` is a pandas, Polars, Arrow or Dask table, a dict of columns, a path or a list of paths.
    `weights` and `cluster` name columns, and `where` is a condition on the rows. The options for
    files are separator, decimal, encoding, sheet, na_values, names, date_order, lines, totals and
    codes. The rest are as for `fit`.
    """
    options = checked_options(method, errors, lags, cluster, weights, weight_kind)
    keys = () if cluster is None else (cluster,)
    design, table = design_and_table(formula, data, where, weights, keys, read, options.frequency)
    options = options._replace(cluster=cluster, na_values=inputs.read_options(read).na_values)
    source = inputs.rows_to_fit(table, design, cluster)
    return Model(estimate(source, design, options)._replace(notes=source.table.notes))


def design_and_table(
    formula: str,
    data: Any,
    where: str | None,
    weights: str | None,
    keys: tuple[str, ...],
    read: Mapping[str, Any],
    frequency: bool,
    groups: tuple[str, ...] = (),
    causal: bool = False,
) -> tuple[Any, Any]:
    """The formula's design, and the table with the columns that it, the weights and `keys` name."""
    from gramfit.formula import learn, number_columns, parse
    from gramfit.sources.opening import open_table
    from gramfit.sources.screening import screened

    parsed, named = parse(formula, where), keys if weights is None else (weights, *keys)
    for name in named:
        if not isinstance(name, str):
            raise GramfitError(
                "With a formula, weights, clusters and groups are given as the name of a column, "
                f"not as {type(name).__name__}."
            )
    names = list(dict.fromkeys((*parsed.columns, *named)))
    factors = [*parsed.factor_columns, *keys]
    options = inputs.read_options(read)
    table = open_table(
        data,
        names,
        everything=parsed.has_dot,
        factors=factors,
        numbers=number_columns(parsed),
        options=options,
    )
    design = learn(parsed, table, weights=weights, keys=keys, frequency=frequency, causal=causal)
    return design, screened(table, design, options, groups)


def checked_options(
    method: Any, errors: Any, lags: Any, cluster: Any, weights: Any, weight_kind: Any
) -> Options:
    if method is not None and (isinstance(method, type) or not isinstance(method, Method)):
        raise GramfitError(
            f"method must be None or a value such as gf.Ridge(1.0) or gf.GradientDescent(), "
            f"not {method!r}."
        )
    if errors not in ERRORS:
        raise GramfitError(f"errors must be one of {listing(ERRORS)}, not {errors!r}.")
    if lags is not None:
        if errors != "HAC":
            raise GramfitError("lags goes with errors='HAC'.")
        if not isinstance(lags, Integral) or int(lags) < 0:
            raise GramfitError(f"lags must be a whole number, 0 or more, not {lags!r}.")
        lags = int(lags)
    if cluster is not None:
        if errors not in ("classical", "HC1"):
            raise GramfitError(f"Clustered errors have their own correction: leave out {errors}.")
        errors = CLUSTERED
    if weight_kind not in ("precision", "frequency"):
        raise GramfitError(f"weight_kind must be 'precision' or 'frequency', not {weight_kind!r}.")
    if weight_kind == "frequency" and weights is None:
        raise GramfitError("weight_kind='frequency' needs weights.")
    return Options(method, errors, lags, None, weights is not None, weight_kind == "frequency")
