"""One fit for each group of rows.

`passes` reads and solves the groups, `notes` says what each lacks, and `table` lays them out.
"""

from collections.abc import Mapping

import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.fitting.many.formulas import refuse_parts
from gramfit.fitting.many.groups.table import table_of_groups
from gramfit.fitting.many.keys import key_names
from gramfit.fitting.table_inputs import design_and_table, read_options


def fit_by_group(
    formula: str,
    data: object,
    by: object,
    *,
    weights: object,
    frequency: bool,
    where: str | None,
    read: Mapping[str, object],
    time: object = None,
    unit: object = None,
) -> pl.DataFrame:
    """The table of `lm_by`."""
    if not (keys := key_names(by)):
        raise GramfitError("by needs the name of a column, or a list of names.")
    refuse_parts(formula, "Groups")
    unit = keys if unit is None else unit
    design, table = design_and_table(
        formula,
        data,
        where,
        weights,
        keys,
        read_options(read),
        frequency,
        keys,
        time=time,
        unit=unit,
    )
    return table_of_groups(table, design, frequency)
