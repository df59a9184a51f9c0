"""Opening more data as the columns that a fitted design reads."""

from collections.abc import Sequence
from typing import Any

from gramfit.core.errors import MissingColumn
from gramfit.core.tables import Table
from gramfit.data.columns import Request
from gramfit.data.opening import open_table
from gramfit.data.options import ReadOptions
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.added_columns import GIVEN_WEIGHTS, with_shifts, with_weights


def open_for_design(
    design: FormulaDesign,
    data: Any,
    names: Sequence[str],
    options: ReadOptions,
    fitted_na_values: Sequence[str] | None,
    text_keys: Sequence[str],
    weights: Any,
    keep_blank: bool,
) -> Table:
    """These columns of a design, each read as it was in the fit.

    `text_keys` are further columns that held text. `weights` is an array, or None.
    """
    shifts = {name: shifted for name, shifted in design.shifts.items() if name in names}
    added = {*shifts} if weights is None else {*shifts, GIVEN_WEIGHTS}
    sources = dict.fromkeys(name for name in names if name not in added)
    if shifts:
        sources |= dict.fromkeys((*(s.column for s in shifts.values()), *design.timing.sources))

    def among(columns: Sequence[str]) -> list[str]:
        return [name for name in columns if name in sources]

    request = Request(
        list(sources),
        keep_blank=keep_blank,
        fitted_na_values=fitted_na_values,
        text=among((*design.text_columns, *text_keys)),
        factors=among((*design.keys, *design.absorbed_columns, *design.timing.unit)),
        numbers=among(design.number_columns),
        dates=among(design.date_columns),
        fitted={name: design.readings[name] for name in among(list(design.readings))},
    )
    try:
        table = open_table(data, request, options)
    except MissingColumn as error:
        if error.name != GIVEN_WEIGHTS:
            raise
        message = "The model's weights were an array, so give those of these rows as weights=."
        raise MissingColumn(message, error.name) from None
    if weights is not None:
        table = with_weights(table, weights, data)
    return with_shifts(table, shifts, design.timing, keep_blank)[0].select(names)
