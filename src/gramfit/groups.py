"""Many fits of one formula: by group, and in rolling windows."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from gramfit.errors import GramfitError
from gramfit.fitting import checked_options, design_and_table
from gramfit.forking import watched
from gramfit.formula.columns import check_key
from gramfit.many.group_table import group_table
from gramfit.many.grouped import fit_groups
from gramfit.many.rolling import Rolling, rolling_table
from gramfit.many.window import check_times, is_count, read_window


@watched
def lm_by(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    weights: str | None = None,
    *,
    weight_kind: str = "precision",
    where: str | None = None,
    **read: Any,
) -> pl.DataFrame:
    """Fit a formula to each group of rows that agree in the column or columns `by`.

    The table has a row for each group and term: the keys, the columns of `Model.coefficients`,
    and the group's n_dropped, n, r_squared and note. A group that can't be fitted in full has
    nulls, and its note says why. The other arguments are as for `lm`.
    """
    frequency, keys = _is_frequency(weights, weight_kind, read), _key_names(by)
    if not keys:
        raise GramfitError("by needs the name of a column, or a list of names.")
    design, table = design_and_table(formula, data, where, weights, keys, read, frequency, keys)
    for name in keys:
        check_key(name, table.schema[name])
    rounds = fit_groups(table.select(design.fit_columns), design, frequency)
    tables = [group_table(groups, design, frequency) for groups in rounds]
    return pl.concat(tables, how="vertical_relaxed")


@watched
def lm_rolling(
    formula: str,
    data: Any,
    window: Any,
    weights: str | None = None,
    *,
    on: str | None = None,
    by: str | Sequence[str] | None = None,
    min_rows: int | None = None,
    std_errors: bool = False,
    weight_kind: str = "precision",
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
    frequency, groups = _is_frequency(weights, weight_kind, read), _key_names(by)
    extent = read_window(window)
    if on is None and extent.span is not None:
        raise GramfitError(f"A window of {window} needs `on`: the name of the column of times.")
    if on is not None and not isinstance(on, str):
        raise GramfitError(f"on must be the name of a column, not a {type(on).__name__}.")
    if min_rows is not None and not is_count(min_rows):
        raise GramfitError(f"min_rows must be a whole number, 1 or more, not {min_rows!r}.")
    if min_rows and extent.rows and min_rows > extent.rows:
        raise GramfitError(f"min_rows is {min_rows}, which a window of {window} can never hold.")
    if std_errors not in (True, False):
        raise GramfitError(f"std_errors must be True or False, not {std_errors!r}.")
    keys = groups if on is None or on in groups else (*groups, on)
    design, table = design_and_table(
        formula, data, where, weights, keys, read, frequency, groups, causal=True
    )
    coefficients = len(design.names) + design.intercept
    if not min_rows and extent.rows and extent.rows < coefficients:
        raise GramfitError(f"A window of {window} is too short for {coefficients:,} coefficients.")
    for name in groups:
        check_key(name, table.schema[name])
    if on is not None:
        check_times(extent, on, table.schema[on])
    rolling = Rolling(extent, on, groups, min_rows, bool(std_errors), frequency)
    return rolling_table(table.select(design.fit_columns), design, rolling)


def _is_frequency(weights: Any, weight_kind: Any, read: Mapping[str, Any]) -> bool:
    for name in ("method", "errors", "lags", "cluster"):
        if name in read:
            raise GramfitError(
                f"{name} is for a single fit. Groups and windows are exact least squares, with "
                "classical errors."
            )
    return checked_options(None, "classical", None, None, weights, weight_kind).frequency


def _key_names(by: Any) -> tuple[str, ...]:
    names = by if isinstance(by, list | tuple) else [] if by is None else [by]
    for name in names:
        if not isinstance(name, str):
            raise GramfitError(
                f"by must be the name of a column or a list of names, not {type(name).__name__}."
            )
    return tuple(dict.fromkeys(names))
