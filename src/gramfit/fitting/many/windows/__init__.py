"""One fit for the window that ends at each row.

options     the arguments, checked
reading     all the rows, held
foresight   refuses lags that would depend on later rows
bounds      each window's rows; `decay` has their weights, and `levels` their factors' levels
sliding     solves the windows
statistics  describes them, and `notes` counts those that need care
table       lays them out
"""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from gramfit.fitting.formula_tables import design_and_table, read_options
from gramfit.fitting.many.formulas import refuse_parts
from gramfit.fitting.many.messages import warn_of_reading
from gramfit.fitting.many.windows.foresight import refuse_late_step, refuse_other_order
from gramfit.fitting.many.windows.options import check_against_data, window_options
from gramfit.fitting.many.windows.reading import read_rows
from gramfit.fitting.many.windows.table import table_of_windows


def fit_rolling(
    formula: str,
    data: object,
    window: object,
    *,
    on: object,
    by: object,
    min_rows: object,
    std_errors: object,
    weights: object,
    frequency: bool,
    where: str | None,
    read: Mapping[str, object],
    time: object = None,
    unit: object = None,
    statistics: object = False,
    halflife: object = None,
) -> pl.DataFrame:
    """The table of `lm_rolling`."""
    options = window_options(window, on, by, min_rows, std_errors, statistics, halflife)
    keys, reading = options.keys, read_options(read)
    refuse_parts(formula, "Windows")
    time = options.on if time is None else time
    unit = options.by if unit is None else unit
    if time != options.on:  # `refuse_other_order` will need these columns
        named = [time, *unit] if isinstance(unit, list | tuple) else [time, unit]
        keys = tuple(dict.fromkeys([*keys, *(name for name in named if isinstance(name, str))]))
    design, table = design_and_table(
        formula,
        data,
        where,
        weights,
        keys,
        reading,
        frequency,
        options.by,
        causal=True,
        time=time,
        unit=unit,
    )
    check_against_data(options, design.width + design.intercept, table.schema)
    refuse_late_step(design, options)
    # Products always get their rounding back. To ask first whether it matters would look ahead.
    if len(design.rounded_columns):
        design = replace(design, exact=True)
    rows = read_rows(table, design, options.statistics)
    refuse_other_order(design, rows.keys, options)
    warn_of_reading(table, design)
    return table_of_windows(rows, design, options, frequency)
