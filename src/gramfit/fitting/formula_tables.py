"""From a formula and the user's data to a design, the table that it reads, and their fit."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

from gramfit.core.errors import GramfitError, suggestion
from gramfit.core.rows import InMemory, Mapped, Part, Source
from gramfit.core.tables import Batch, Table
from gramfit.data.columns import Request
from gramfit.data.opening import open_table
from gramfit.data.options import ReadOptions
from gramfit.data.screening import screened
from gramfit.data.table import held
from gramfit.design.formula import Formula, FormulaDesign, learn, parse
from gramfit.design.formula.columns import check_key
from gramfit.design.formula.first_pass import took_first_pass
from gramfit.design.formula.learning import bound
from gramfit.design.formula.outline import columns_read_as
from gramfit.design.formula.shifts import shifts_of
from gramfit.design.formula.terms import weights_tree
from gramfit.design.formula.timing import Timing
from gramfit.design.formula.tree import CONSTANTS, Node, columns_of
from gramfit.estimators.base import Estimator
from gramfit.fitting.added_columns import GIVEN_WEIGHTS, with_shifts, with_weights
from gramfit.fitting.pipeline import estimate
from gramfit.fitting.rounding import fit_exactly
from gramfit.inference.result import Options, Result


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    known = [field.name for field in fields(ReadOptions)]
    for name in given.keys() - known:
        choices = [*known, "weights", "method", "errors", "lags", "cluster", "weight_kind", "where"]
        choices += ["time", "unit"]
        raise GramfitError(f"There is no option {name!r}.{suggestion(name, choices)}")
    return ReadOptions(**given)


def design_and_table(
    formula: str,
    data: Any,
    where: str | None,
    weights: Any,
    keys: tuple[str, ...],
    options: ReadOptions,
    frequency: bool,
    groups: tuple[str, ...] = (),
    causal: bool = False,
    time: object = None,
    unit: object = None,
) -> tuple[FormulaDesign, Table]:
    """The design that a formula learns from the data, and the table of the columns that it uses.

    `weights` is text, an array or None. `groups` are those of the `keys` that split the rows into
    separate fits. `learn` describes the other arguments.
    """
    parsed, timing = parse(formula, where), _timing(time, unit)
    if groups or causal:
        timing = timing._replace(by=groups)
    if not all(isinstance(name, str) for name in keys):
        raise GramfitError("With a formula, clusters and groups are given as the name of a column.")
    table = open_table(data, _request(parsed, weights, keys, timing), options)
    if not isinstance(weights, str | None):
        table, weights = with_weights(table, weights, data), GIVEN_WEIGHTS
    shifts = shifts_of(*bound(parsed, table.schema, weights, keys).trees)
    table, timing = with_shifts(table, shifts, timing)
    if weights in shifts:  # "lag(h)" stays an expression, although a column has gained its name
        weights = f"I({weights})"
    kept = held(table)
    design = learn(
        parsed, kept, weights=weights, keys=keys, frequency=frequency, causal=causal, timing=timing
    )
    if took_first_pass(design):
        table = kept
    for name in groups:
        check_key(name, table.schema[name])
    return design, screened(table, design, options, groups).select(design.fit_columns)


def fit_table(
    table: Table, design: FormulaDesign, options: Options, estimator: Estimator
) -> Result:
    table = held(table) if options.robust else table
    return fit_exactly(
        lambda encoding: estimate(rows_to_fit(table, encoding), design, options, [estimator])[0],
        design,
    )


def rows_to_fit(table: Table, design: FormulaDesign) -> Source[Part]:
    in_memory = not getattr(table, "from_files", True)
    return (InMemory if in_memory else Mapped)(table, partial(_part_to_fit, design))


def _part_to_fit(design: FormulaDesign, batch: Batch) -> Part:
    rows, kept, dropped = design.encode(batch)
    keys = batch.columns_at(design.keys + design.absorbed_columns, kept)
    return Part(rows, batch.start, batch.frame.height, batch.locate, kept, dropped, keys)


def _timing(time: object, unit: object) -> Timing:
    """From the arguments `time` and `unit`, of which the second may be a list."""
    units = unit if isinstance(unit, list | tuple) else () if unit is None else (unit,)
    if not isinstance(time, str | None) or not all(isinstance(name, str) for name in units):
        raise GramfitError("time and unit are given as the names of columns.")
    return Timing(time, tuple(dict.fromkeys(units)))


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
