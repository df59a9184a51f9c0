"""One fit for each group of rows.

pieces       the table's rows with their groups' numbers; `own_designs` if each learns constants
moments      their sums, and `solver` the coefficients from those
passes       the two together, for as many groups as there is memory for
table        lays the groups out, with `notes` on what each lacks
errors       robust errors, from the `meats` that the rows' `scores` add up to; `periods` for HAC
predictions  new rows, each by its group's fit
bases        each group's orthogonal columns, from which errors and estimability are read
"""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.data.opening import is_files, rereadable
from gramfit.data.options import ReadOptions
from gramfit.fitting.formula_tables import design_and_table, read_options
from gramfit.fitting.many.formulas import refuse_parts
from gramfit.fitting.many.groups.passes import fit_groups
from gramfit.fitting.many.groups.predictions import open_new_rows, table_of_predictions
from gramfit.fitting.many.groups.table import table_of_groups
from gramfit.fitting.many.keys import key_names
from gramfit.inference.result import Options


def fit_by_group(
    formula: str,
    data: object,
    by: object,
    *,
    weights: object,
    where: str | None,
    read: Mapping[str, object],
    options: Options,
    time: object = None,
    unit: object = None,
    predict: object = None,
) -> pl.DataFrame:
    """The table of `lm_by`."""
    keys = key_names(by)
    if not keys:
        raise GramfitError("by needs the name of a column, or a list of names.")
    refuse_parts(formula, "Groups")
    reading = new_reading = read_options(read)
    if predict is data:
        data = predict = rereadable(data)
    elif predict is not None:
        predict = rereadable(predict)
        reading, new_reading = _for_each(reading, is_files(data), is_files(predict))
    design, table = design_and_table(
        formula,
        data,
        where,
        weights,
        tuple(dict.fromkeys(keys + options.covariance.keys)),
        reading,
        options.frequency,
        keys,
        time=time,
        unit=keys if unit is None else unit,
    )
    rounds = fit_groups(table, design, keys, options)
    if predict is None:
        return table_of_groups(rounds, options)
    types = pl.Schema({name: table.schema[name] for name in keys})
    new = open_new_rows(design, types, predict, new_reading, reading.na_values)
    return table_of_predictions(rounds, new)


def _for_each(
    given: ReadOptions, data_is_files: bool, new_is_files: bool
) -> tuple[ReadOptions, ReadOptions]:
    """The options for the data and for other rows. Line numbers belong to one file."""
    if not new_is_files:
        return given, ReadOptions()
    return (given, replace(given, lines=None)) if data_is_files else (ReadOptions(), given)
