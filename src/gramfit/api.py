"""The entry points. They check their arguments once, and hand them to `fitting`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, get_args

from gramfit.core.arguments import choice, flag
from gramfit.core.errors import GramfitError
from gramfit.core.forking import watched
from gramfit.data.arrays import open_arrays
from gramfit.design.arrays import ArrayDesign
from gramfit.design.base import INTERCEPT
from gramfit.estimators.base import Estimator
from gramfit.estimators.least_squares import LeastSquares
from gramfit.fitting.pipeline import announced, estimate
from gramfit.inference.covariance.registry import Errors, covariance_estimator
from gramfit.inference.result import Options
from gramfit.model import Model

if TYPE_CHECKING:
    import polars as pl

WeightKind = Literal["precision", "frequency"]

_WEIGHT_KINDS = get_args(WeightKind)
_LEAST_SQUARES = LeastSquares()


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
    """Regress y on the columns of X. A missing or infinite value is an error.

    X is an array of any real type and layout, a list of rows, a frame of numbers, a SciPy sparse
    matrix or a Dask array. `method` is None for exact least squares. `errors` is "classical",
    "HC0" to "HC3", or "HAC" with `lags`; `cluster` gives each row a label, for clustered errors.
    `weight_kind` is "precision", as in R, or "frequency".
    """
    estimator, options = _estimator(method), _options(errors, lags, cluster, weights, weight_kind)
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


@watched
def lm(
    formula: str,
    data: Any,
    weights: str | None = None,
    method: Estimator | None = None,
    *,
    errors: Errors = "classical",
    lags: int | None = None,
    cluster: str | None = None,
    weight_kind: WeightKind = "precision",
    where: str | None = None,
    **read: Any,
) -> Model:
    """Fit a formula, such as "log(price) ~ area + district". Incomplete rows are left out.

    `data` is a pandas, Polars, Arrow or Dask table, a dict of columns, a path or a list of paths.
    `weights` and `cluster` name columns, and `where` is a condition on the rows. The options for
    files are separator, decimal, encoding, sheet, na_values, names, date_order, lines, comments,
    totals and codes. The rest are as for `fit`.
    """
    from gramfit.fitting.table_inputs import design_and_table, read_options, rows_to_fit

    estimator, options = _estimator(method), _options(errors, lags, cluster, weights, weight_kind)
    keys, reading = () if cluster is None else (cluster,), read_options(read)
    design, table = design_and_table(
        formula, data, where, weights, keys, reading, options.frequency
    )
    options = options._replace(na_values=reading.na_values)
    (result,) = estimate(rows_to_fit(table, design, cluster), design, options, [estimator])
    return Model(announced(result._replace(notes=table.notes)))


@watched
def lm_by(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    weights: str | None = None,
    *,
    weight_kind: WeightKind = "precision",
    where: str | None = None,
    **read: Any,
) -> pl.DataFrame:
    """Fit a formula to each group of rows that agree in the column or columns `by`.

    The table has a row for each group and term: the keys, the columns of `Model.coefficients`,
    and the group's n_dropped, n, r_squared and note. A group that can't be fitted in full has
    nulls, and its note says why. The other arguments are as for `lm`.
    """
    from gramfit.fitting.many.groups import fit_by_group

    _refuse_single_fit_options(read)
    frequency = _is_frequency(weights, weight_kind)
    return fit_by_group(
        formula, data, by, weights=weights, frequency=frequency, where=where, read=read
    )


@watched
def lm_rolling(
    formula: str,
    data: Any,
    window: int | str | timedelta,
    weights: str | None = None,
    *,
    on: str | None = None,
    by: str | Sequence[str] | None = None,
    min_rows: int | None = None,
    std_errors: bool = False,
    weight_kind: WeightKind = "precision",
    where: str | None = None,
    **read: Any,
) -> pl.DataFrame:
    """Fit a formula to the window that ends at each row. A row never sees a later one.

    `window` is a number of rows, a span of time ("30d", "12h", a timedelta) or "expanding". `on`
    names the column that orders the rows, which a span needs, and `by` keeps windows within
    groups. A window with fewer than `min_rows` complete rows gives nulls; by default it needs one
    for each coefficient, and a window of so many rows must have reached its full length.

    The table has a row for each row given, in the order given: `by` and `on`, a column for each
    coefficient, and with `std_errors` a column such as x_std_error for each too. The other
    arguments are as for `lm`.
    """
    from gramfit.fitting.many.windows import fit_rolling

    _refuse_single_fit_options(read)
    return fit_rolling(
        formula,
        data,
        window,
        on=on,
        by=by,
        min_rows=min_rows,
        std_errors=std_errors,
        weights=weights,
        frequency=_is_frequency(weights, weight_kind),
        where=where,
        read=read,
    )


def compare(*models: Model) -> pl.DataFrame:
    """A row for each model, with the F test against the one before where they are nested."""
    from gramfit.core.tables import as_frame
    from gramfit.inference.comparison import comparison

    if len(models) < 2 or not all(isinstance(model, Model) for model in models):
        raise GramfitError("Give two fitted models or more: compare(small, large).")
    rows = comparison([model._result for model in models])
    return as_frame({name: [row[name] for row in rows] for name in rows[0]})


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote."""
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
    errors: Errors, lags: int | None, cluster: object, weights: object, weight_kind: WeightKind
) -> Options:
    covariance = covariance_estimator(errors, lags, cluster)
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
                f"{name} is for a single fit. Groups and windows are exact least squares, with "
                "classical errors."
            )
