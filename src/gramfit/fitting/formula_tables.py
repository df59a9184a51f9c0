"""Opening the user's data as the table that a formula reads, with the columns that it gains."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from gramfit.core.errors import GramfitError, MissingColumn
from gramfit.core.tables import Table
from gramfit.data.arrays import check_indexes
from gramfit.data.columns import Request
from gramfit.data.opening import open_table
from gramfit.data.options import ReadOptions
from gramfit.data.table import held
from gramfit.design.formula import Formula, FormulaDesign, learn
from gramfit.design.formula.first_pass import took_first_pass
from gramfit.design.formula.learning import bound
from gramfit.design.formula.outline import columns_read_as
from gramfit.design.formula.shifts import shifts_of
from gramfit.design.formula.terms import weights_tree
from gramfit.design.formula.timing import Timing
from gramfit.design.formula.tree import CONSTANTS, Node, columns_of
from gramfit.fitting.added_columns import GIVEN_WEIGHTS, with_shifts, with_weights
from gramfit.inference.result import Result


def timing_of(time: object, unit: object) -> Timing:
    """From the arguments `time` and `unit`, of which the second may be a list."""
    units = unit if isinstance(unit, list | tuple) else () if unit is None else (unit,)
    if not isinstance(time, str | None) or not all(isinstance(name, str) for name in units):
        raise GramfitError("time and unit are given as the names of columns.")
    return Timing(time, tuple(dict.fromkeys(units)))


def learn_from_data(
    formula: Formula,
    data: Any,
    weights: Any,
    keys: Sequence[str],
    timing: Timing,
    options: ReadOptions,
    *,
    frequency: bool,
    causal: bool,
) -> tuple[FormulaDesign, Table]:
    """The design, and the table that it was learned from. `weights` is text, an array or None."""
    if not all(isinstance(name, str) for name in keys):
        raise GramfitError("With a formula, clusters and groups are given as the name of a column.")
    table = open_table(data, _request(formula, weights, keys, timing), options)
    if not isinstance(weights, str | None):
        check_indexes({"data": data, "weights": weights})
        table, weights = with_weights(table, weights), GIVEN_WEIGHTS
    shifts = shifts_of(*bound(formula, table.schema, weights, keys).trees)
    table, timing = with_shifts(table, shifts, timing)
    if weights in shifts:  # "lag(h)" stays an expression, although a column has gained its name
        weights = f"I({weights})"
    reread = held(table)
    design = learn(
        formula,
        reread,
        weights=weights,
        keys=keys,
        frequency=frequency,
        causal=causal,
        timing=timing,
    )
    return design, reread if took_first_pass(design) else table


def open_as_fitted(
    result: Result,
    data: Any,
    names: Sequence[str],
    options: ReadOptions,
    weights: Any,
    keep_blank: bool,
) -> Table:
    """`open_for_design`, for a single fit."""
    design, na_values = cast(FormulaDesign, result.design), result.options.na_values
    levels = result.absorbed.text_columns if result.absorbed else ()
    return open_for_design(design, data, names, options, na_values, levels, weights, keep_blank)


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
    """These columns of a design, each read as it was in the fit."""
    shifts = {name: shifted for name, shifted in design.shifts.items() if name in names}
    added = {*shifts, *[GIVEN_WEIGHTS] * (weights is not None)}
    sources = dict.fromkeys(name for name in names if name not in added)
    if shifts:
        sources |= dict.fromkeys((*(s.column for s in shifts.values()), *design.timing.columns))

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
        check_indexes({"data": data, "weights": weights})
        table = with_weights(table, weights)
    return with_shifts(table, shifts, design.timing, keep_blank)[0].select(names)


def _request(formula: Formula, weights: Any, keys: Sequence[str], timing: Timing) -> Request:
    """Only the table can tell whether `pi`, or weights such as "1 / h", are columns' names."""
    names = [*(name for name in formula.columns if name not in CONSTANTS), *keys, *timing.columns]
    optional = [name for name in formula.columns if name in CONSTANTS]
    if isinstance(weights, str):
        tree = _expression_or_name(weights)
        if tree.kind == "name" and tree.value == weights:
            names.append(weights)
        else:
            optional += [weights, *columns_of(tree)]
        formula = replace(formula, weights=tree)
    return Request(
        list(dict.fromkeys(names)),
        everything=formula.has_dot,
        factors=[*formula.factor_columns, *keys, *timing.unit],
        numbers=columns_read_as("number", formula.trees),
        optional=optional,
        dates=columns_read_as("date", formula.trees),
    )


def _expression_or_name(weights: str) -> Node:
    """Text such as `Weight (kg)` can only be a name."""
    try:
        return weights_tree(weights, CONSTANTS)
    except GramfitError:
        return Node("name", weights)
