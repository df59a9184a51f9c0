"""Lags that would let a row's figures depend on later rows, and so are refused."""

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.design.formula import FormulaDesign
from gramfit.design.formula.timing import as_times
from gramfit.fitting.many.keys import group_labels, rows_by_time
from gramfit.fitting.many.windows.levels import level_columns
from gramfit.fitting.many.windows.options import WindowOptions


def refuse_late_step(design: FormulaDesign, options: WindowOptions) -> None:
    """The first dates may be further apart than later ones, as when a series begins on a Friday.

    Alone, they would show a longer step. That is harmless only if they are too few for a fit.
    """
    timing, longer = design.timing, design.timing.longer_intervals
    fewest = options.min_rows or max(design.intercept + int((~level_columns(design)).sum()), 1)
    if set(timing.unit) <= set(options.by):  # one series, whose first row ends no interval
        fewest = max(fewest, options.warm_up - 1)
    if longer >= fewest:
        raise GramfitError(
            f"In column {timing.time!r}{', within a group' * bool(options.by)}, the first "
            f"{longer + 1:,} times are further apart than the step that later ones show, so their "
            "lags would depend on later rows. Number the periods and give that column as time= "
            "(--time), leave those rows out of the data, or raise min_rows."
        )


def refuse_other_order(design: FormulaDesign, keys: pl.DataFrame, options: WindowOptions) -> None:
    """Lags go by `time`, and windows by `on` or the order of the rows. Those must agree."""
    time, unit = design.timing.time, design.timing.unit
    if not design.shifts or time is None or time == options.on:
        return
    in_order = np.arange(keys.height) if options.on is None else rows_by_time(keys[options.on])
    by_time = rows_by_time(as_times(keys[time], design.timing.step))
    units = group_labels(keys, unit)

    def within_units(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        rows = rows[np.isin(rows, others, kind="table") & (units[rows] >= 0)]
        return np.asarray(rows[units[rows].argsort(kind="stable")])

    if not np.array_equal(within_units(in_order, by_time), within_units(by_time, in_order)):
        order = "the order of the rows" if options.on is None else repr(options.on)
        raise GramfitError(
            f"Lags go by {time!r} and windows by {order}, and those disagree, so a row would see "
            f"later ones. Give on={time!r} (--on)."
        )
