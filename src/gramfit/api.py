"""The entry points. They check their arguments once, and hand them to `fitting`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import IO, TYPE_CHECKING, Any, Literal, get_args

from gramfit.core.arguments import choice, flag
from gramfit.core.errors import GramfitError
from gramfit.core.forking import watched
from gramfit.core.habits import kind_of_errors, with_pointers
from gramfit.data.arrays import cluster_ways, open_arrays
from gramfit.design.arrays import ArrayDesign
from gramfit.design.base import INTERCEPT
from gramfit.estimators.base import Estimator
from gramfit.estimators.least_squares import LeastSquares
from gramfit.fitting.pipeline import announced, estimate
from gramfit.fitting.small import small_fit
from gramfit.inference.covariance.registry import Errors, covariance_estimator
from gramfit.inference.result import REMEMBERED, Options
from gramfit.model import Model

if TYPE_CHECKING:
    import polars as pl

    from gramfit.data.frames.indexed import RowTable
    from gramfit.report.paper import PaperTable

WeightKind = Literal["precision", "frequency"]

_WEIGHT_KINDS = get_args(WeightKind)
_DEFAULTS = "classical", "precision"  # of `errors` and `weight_kind`
_LEAST_SQUARES = LeastSquares()


@with_pointers
@watched
def fit(
    X: Any,
    y: Any,
    weights: Any = None,
    intercept: bool = True,
    method: Estimator | None = None,
    *,
    errors: Errors = "classical",
    lags: int | None = None,
    cluster: Any = None,
    weight_kind: WeightKind = "precision",
) -> Model:
    """Regress y on the columns of X.

    Parameters
    ----------
    X : array, list of rows, frame of numbers, SciPy sparse matrix or Dask array
        The predictors, of any real type and layout. A missing or infinite value is an error.
    y : array
        The response, with a value for each row of X.
    weights : array, optional
        A weight for each row.
    intercept : bool
        Whether to add an intercept.
    method : estimator, optional
        Such as `gf.Ridge()`, `gf.Constrained(...)` or `gf.GradientDescent()`. Exact least squares
        by default.
    errors : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC"}
        The kind of standard error, in upper or lower case. HC0 to HC3 allow an uneven spread, and
        HAC (Newey-West) also correlation over time.
    lags : int, optional
        How many rows back "HAC" errors allow correlation.
    cluster : array, optional
        A label for each row, for clustered errors. For several ways, a list of such arrays, or a
        frame.
    weight_kind : {"precision", "frequency"}
        Whether a weight is an inverse variance, as in R, or counts copies of its row.

    Returns
    -------
    Model

    Examples
    --------
    >>> gf.fit([1, 2, 3, 4], [3, 5, 7, 10]).coef
    array([0.5, 2.3])
    """
    if method is None and lags is None and cluster is None and (errors, weight_kind) == _DEFAULTS:
        small = small_fit(X, y, weights, intercept)
        if small is not None:
            return Model(small)
    ways = tuple(cluster_ways(cluster)) or None
    estimator, options = _estimator(method), _options(errors, lags, ways, weights, weight_kind)
    intercept = flag("intercept", intercept)
    if y is None:
        raise GramfitError("y is None. Give the response, with a value for each row of X.")
    source = open_arrays(X, y, weights, cluster)
    if intercept and source.labels and INTERCEPT in source.labels:
        raise GramfitError(f"X has a column {INTERCEPT!r}. Drop it, or set intercept=False.")
    if not intercept and not source.width:
        raise GramfitError("There is nothing to fit: X has no columns, and there is no intercept.")
    name = getattr(y, "name", None) if hasattr(y, "to_frame") else None
    design = ArrayDesign(source.width, intercept, source.labels, str(name or "y"), source.zoned)
    (result,) = estimate(source, design, options, [estimator])
    return Model(announced(result))


@with_pointers
@watched
def lm(
    formula: str,
    data: Any,
    weights: Any = None,
    method: Estimator | None = None,
    *,
    errors: Errors = "classical",
    lags: int | None = None,
    cluster: str | Sequence[str] | None = None,
    weight_kind: WeightKind = "precision",
    where: str | None = None,
    time: str | None = None,
    unit: str | Sequence[str] | None = None,
    **read: Any,
) -> Model:
    """Fit a formula to a table. Incomplete rows are left out, and counted.

    Parameters
    ----------
    formula : str
        As in R: "log(price) ~ area + district". Absorbed effects, and then instruments, follow
        bars: "y ~ x | firm + year | price ~ tax + cost".
    data : table
        A pandas, Polars, Arrow or Dask frame, a dict of columns, a path, a folder, an open file,
        an Arrow stream, a DuckDB relation, or a list or iterator of frames or paths. The named
        levels of a pandas index count as columns.
    weights : str or array, optional
        A column, an expression such as "1 / h", or for a frame a weight for each row.
    method, errors, lags, weight_kind
        As for `fit`.
    cluster : str or list of str, optional
        The column or columns by which errors are clustered.
    where : str, optional
        A condition on the rows: "age >= 18 & area < 200".
    time : str, optional
        The column of times, by which lag, lead, diff and "HAC" errors go. Without it, rows are
        taken in order.
    unit : str or list of str, optional
        The columns of a panel's units, such as firms. Lags and "HAC" errors stay within each.
    **read
        Options for files: separator, decimal, encoding, sheet, na_values, names, date_order,
        lines, comments, totals and codes.

    Returns
    -------
    Model

    Examples
    --------
    >>> model = gf.lm("price ~ area + district", "examples/houses.csv", errors="HC3")
    >>> model.names
    ['(Intercept)', 'area', 'district[north]', 'district[south]']
    """
    from gramfit.fitting.formula_tables import design_and_table, fit_table, read_options

    estimator = _estimator(method)
    options = _options(errors, lags, cluster, weights, weight_kind, time, unit)
    keys, reading = options.covariance.keys, read_options(read)
    design, table = design_and_table(
        formula, data, where, weights, keys, reading, options.frequency, time=time, unit=unit
    )
    options = options._replace(**{name: getattr(reading, name) for name in REMEMBERED})
    result = fit_table(table, design, options, estimator)
    return Model(announced(result._replace(notes=(*table.notes, *result.notes))))


@with_pointers
@watched
def lm_by(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    weights: Any = None,
    *,
    predict: Any = None,
    errors: Errors = "classical",
    lags: int | None = None,
    cluster: str | Sequence[str] | None = None,
    weight_kind: WeightKind = "precision",
    where: str | None = None,
    time: str | None = None,
    unit: str | Sequence[str] | None = None,
    **read: Any,
) -> RowTable:
    """Fit a formula to each group of rows.

    Parameters
    ----------
    formula, data, weights, errors, lags, cluster, weight_kind, where, **read
        As for `lm`.
    by : str or list of str
        The columns in which a group's rows agree.
    predict : table, optional
        Rows to predict, each by its group's fit. They may be the data itself.
    time : str, optional
        As for `lm`.
    unit : str or list of str, optional
        As for `lm`; `by` by default.

    Returns
    -------
    polars.DataFrame or pandas.DataFrame
        A row for each group and term: the keys, the columns of `Model.coefficients`, and the
        group's n_dropped, n, r_squared and note. A group that can't be fitted in full has nulls,
        and its note says why.

        With `predict`, a row for each of those rows: fit, and residual if they have the response.
        Both are null for an unseen group, an incomplete row, or what the group can't estimate.
        For a pandas frame it is one too, with the same index.

    Examples
    --------
    >>> fits = gf.lm_by("price ~ area", "examples/houses.csv", by="district")
    >>> fits.filter(term="area")["district"].to_list()
    ['centre', 'north', 'south']
    >>> new = {"district": ["north", "east"], "area": [80, 80]}
    >>> gf.lm_by("price ~ area", "examples/houses.csv", "district", predict=new)["fit"].null_count()
    1
    """
    from gramfit.data.frames.indexed import indexed_like
    from gramfit.fitting.many.groups import fit_by_group
    from gramfit.report.readable import readable

    _refuse_single_fit_options(read)
    fits = fit_by_group(
        formula,
        data,
        by,
        weights=weights,
        options=_options(errors, lags, cluster, weights, weight_kind, time, unit),
        predict=predict,
        where=where,
        time=time,
        unit=unit,
        read=read,
    )
    return readable(fits) if predict is None else indexed_like(fits, predict)


@with_pointers
@watched
def lm_rolling(
    formula: str,
    data: Any,
    window: int | str | timedelta,
    weights: Any = None,
    *,
    on: str | None = None,
    by: str | Sequence[str] | None = None,
    min_rows: int | None = None,
    std_errors: bool = False,
    statistics: bool = False,
    halflife: float | str | timedelta | None = None,
    weight_kind: WeightKind = "precision",
    where: str | None = None,
    time: str | None = None,
    unit: str | Sequence[str] | None = None,
    **read: Any,
) -> RowTable:
    """Fit a formula to the window that ends at each row. A row never sees a later one.

    Parameters
    ----------
    formula, data, weights, weight_kind, where, **read
        As for `lm`.
    window : int, str or timedelta
        A number of rows, a span of time such as "30d" or "12h", or "expanding".
    on : str, optional
        The column that orders the rows. A span needs one.
    by : str or list of str, optional
        Windows stay within the groups of these columns.
    min_rows : int, optional
        A window with fewer complete rows gives nulls. By default it needs one for each
        coefficient, and a window of so many rows must have reached its full length.
    std_errors : bool
        Whether to add a column such as x_std_error for each coefficient.
    statistics : bool
        Whether to add the window's n, r_squared and sigma; this row's fit and residual in it; and
        forecast, which is this row as predicted by the previous row's window.
    halflife : float, str or timedelta, optional
        Rows' weights halve every so many rows back, or every span such as "30d".
    time : str, optional
        As for `lm`; `on` by default.
    unit : str or list of str, optional
        As for `lm`; `by` by default.

    Returns
    -------
    polars.DataFrame or pandas.DataFrame
        A row for each row given, in the order given: `by` and `on`, and a column for each
        coefficient. For a pandas frame it is one too, with the same index.

    Examples
    --------
    >>> gf.lm_rolling("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 2, 4, 8]}, window=3)["x"].to_list()
    [None, None, 1.5, 3.0]
    """
    from gramfit.data.frames.indexed import indexed_like
    from gramfit.fitting.many.keys import key_names
    from gramfit.fitting.many.windows import fit_rolling

    _refuse_single_fit_options(read)
    fits = fit_rolling(
        formula,
        data,
        window,
        on=on,
        by=by,
        min_rows=min_rows,
        std_errors=std_errors,
        statistics=statistics,
        halflife=halflife,
        time=time,
        unit=unit,
        weights=weights,
        frequency=_is_frequency(weights, weight_kind),
        where=where,
        read=read,
    )
    return indexed_like(fits, data, keys=[*key_names(by), on])


def merge(*models: Model) -> Model:
    """The model of all the rows that these models were fitted to, without reading any again.

    Parameters
    ----------
    *models : Model
        Fits of one formula, or of the same columns, to separate rows. Their factors may have
        different levels. Models that a merge would get wrong are refused, with the reason.

    Returns
    -------
    Model
        What one fit of all the rows gives.

    Examples
    --------
    >>> first, second = gf.fit([1, 2, 3], [2, 4, 5]), gf.fit([4, 5, 6], [9, 9, 13])
    >>> gf.merge(first, second).n
    6
    """
    from gramfit.fitting.merging import merged

    if not models or not all(isinstance(model, Model) for model in models):
        raise GramfitError("Give one fitted model or more: merge(a, b), or merge(*models).")
    return Model(announced(merged([model._result for model in models])))


def compare(*models: Model) -> pl.DataFrame:
    """Set models' fit statistics side by side, and test each against the one before.

    Parameters
    ----------
    *models : Model
        Two or more, fitted to the same rows.

    Returns
    -------
    polars.DataFrame
        A row for each model, with the F test against the one before where they are nested.

    Examples
    --------
    >>> small = gf.lm("price ~ area", "examples/houses.csv")
    >>> large = gf.lm("price ~ area + district", "examples/houses.csv")
    >>> gf.compare(small, large)["p_value"][1] < 0.001
    True
    """
    from gramfit.core.tables import as_frame
    from gramfit.inference.comparison import comparison
    from gramfit.report.readable import readable

    if len(models) < 2 or not all(isinstance(model, Model) for model in models):
        raise GramfitError("Give two fitted models or more: compare(small, large).")
    rows = comparison([model._result for model in models])
    return readable(as_frame({name: [row[name] for row in rows] for name in rows[0]}))


def table(
    *models: Model,
    names: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    digits: int = 3,
    stars: bool | Sequence[float] = True,
) -> PaperTable:
    """Set models side by side, as a paper shows them.

    Parameters
    ----------
    *models : Model
        One or more.
    names : list of str, optional
        A heading for each model. The default is (1), (2) and so on.
    labels : dict, optional
        What to call coefficients, variables, responses and absorbed factors.
    digits : int
        Decimal places. A number that would show only zeros gets more.
    stars : bool or list of float
        Whether to mark p-values below 0.05, 0.01 and 0.001; or other such thresholds.

    Returns
    -------
    PaperTable
        Print it, or `render` it as markdown, latex, html, csv or json.

    Examples
    --------
    >>> small = gf.lm("price ~ area", "examples/houses.csv")
    >>> large = gf.lm("price ~ area + age", "examples/houses.csv")
    >>> latex = gf.table(small, large, labels={"area": "Floor area"}).render("latex")
    """
    from gramfit.report.paper import paper_table

    if not models or not all(isinstance(model, Model) for model in models):
        raise GramfitError("Give one fitted model or more: table(small, large), or table(*models).")
    return paper_table([model.summary() for model in models], names, labels, digits, stars)


def load(path: str | os.PathLike[str] | IO[Any]) -> Model:
    """Read a model that `Model.save` wrote, in this release or any earlier one.

    Parameters
    ----------
    path : path or open file

    Returns
    -------
    Model

    Examples
    --------
    >>> gf.lm("price ~ area", "examples/houses.csv").save("model.json")
    >>> gf.load("model.json").names
    ['(Intercept)', 'area']
    """
    from gramfit.storage.files import read

    return Model(read(path))


def _estimator(method: object) -> Estimator:
    if method is None:
        return _LEAST_SQUARES
    if not isinstance(method, Estimator):
        raise GramfitError(
            f"method must be None or a value such as gf.Ridge(1.0) or gf.GradientDescent(), "
            f"not {method!r}."
        )
    return method


def _options(
    errors: Errors,
    lags: int | None,
    cluster: object,
    weights: object,
    weight_kind: WeightKind,
    time: str | None = None,
    unit: str | Sequence[str] | None = None,
) -> Options:
    covariance = covariance_estimator(kind_of_errors(errors), lags, cluster, time, unit)
    return Options(covariance, weights is not None, _is_frequency(weights, weight_kind))


def _is_frequency(weights: object, weight_kind: WeightKind) -> bool:
    frequency = choice("weight_kind", weight_kind, _WEIGHT_KINDS) == "frequency"
    if frequency and weights is None:
        raise GramfitError("weight_kind='frequency' needs weights.")
    return frequency


def _refuse_single_fit_options(given: Mapping[str, object]) -> None:
    for name in ("method", "errors", "lags", "cluster"):
        if name in given:
            raise GramfitError(
                f"{name} is for a single fit. Groups and windows are exact least squares, and "
                "windows have classical errors."
            )
