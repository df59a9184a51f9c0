"""One fit for the window that ends at each row.

`options` checks the arguments, `bounds` finds each window's rows and `decay` their weights.
`sliding` solves them, `statistics` describes them, `notes` counts those that need care, and `table`
lays them out.
"""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from gramfit.fitting.formula_tables import design_and_table, read_options
from gramfit.fitting.many.formulas import refuse_parts
from gramfit.fitting.many.windows.options import check_against_data, window_options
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
    time, unit = options.on if time is None else time, options.by if unit is None else unit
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
    # Whether the rounding of products matters can't be asked of all the windows: some come later.
    if len(design.rounded_columns):
        design = replace(design, exact=True)
    return table_of_windows(table, design, options, frequency)
