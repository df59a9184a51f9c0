"""From a formula and a table to a design, and from a design and more rows to a wider one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import cast

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError, listing
from gramfit.core.tables import Reading, Table, combined
from gramfit.core.times import is_time, is_zoned
from gramfit.design.formula.checks import check_columns, check_expressions
from gramfit.design.formula.columns import unknown_column, usable_kind
from gramfit.design.formula.contrasts import SUM
from gramfit.design.formula.design import FormulaDesign
from gramfit.design.formula.first_pass import with_levels_and_constants, with_more_levels
from gramfit.design.formula.functions.base import Kind
from gramfit.design.formula.shifts import shifts_of
from gramfit.design.formula.terms import Expansion, Formula, expand, fully_coded
from gramfit.design.formula.timing import IN_ORDER, Timing
from gramfit.design.formula.tree import Node, columns_of, nodes_of
from gramfit.design.formula.variables import CodedTerm, variable


def learn(
    formula: Formula,
    table: Table,
    *,
    weights: str | None = None,
    keys: Sequence[str] = (),
    frequency: bool = False,
    causal: bool = False,
    timing: Timing = IN_ORDER,
) -> FormulaDesign:
    """Fix a formula's columns for this table, reading it only if there is something to learn.

    `keys` are the cluster, group and time columns. With `frequency`, each row stands for as many
    as its weight. `causal` refuses terms that would let a row see later ones. The table must
    have the formula's shifted columns, which `timing` describes.
    """
    # The cache outlives the table, so it gets none of the data: no categories, and no groups' keys.
    columns = tuple((name, _without_categories(dtype)) for name, dtype in table.schema.items())
    readings, shared = tuple(table.readings.items()), timing._replace(group_steps=None)
    design = _without_levels(formula, columns, table.index, readings, weights, tuple(keys), shared)
    if timing.group_steps:
        design = replace(design, timing=timing)
    if causal:
        _refuse_foresight(design)
    design = with_levels_and_constants(design, table, frequency)
    check_columns(design)
    return design


def _without_categories(dtype: pl.DataType) -> pl.DataType:
    """An Enum holds its categories, also inside a list. Only times need more than their class."""
    return dtype if is_time(dtype) else cast(pl.DataType, dtype.base_type())


@lru_cache(maxsize=32)  # for the same reason as `parse`
def _without_levels(
    formula: Formula,
    columns: tuple[tuple[str, pl.DataType], ...],
    index: tuple[str, ...],
    readings: tuple[tuple[str, Reading], ...],
    weights: str | None,
    keys: tuple[str, ...],
    timing: Timing,
) -> FormulaDesign:
    """All that the columns' names and types decide."""
    schema = dict(columns)
    formula = bound(formula, schema, weights, keys)
    reserved = {*index, *columns_of(formula.weights), *keys, *timing.columns}
    expansion = _expand(formula, schema, reserved)
    nodes, exogenous = expansion.variables, expansion.exogenous
    if formula.response in nodes:
        raise nodes[nodes.index(formula.response)].error("The response can't also be a predictor.")

    trees = (formula.response, *nodes, *expansion.offsets, formula.where, formula.weights)
    computed_with = [*columns_of(*trees), *shifts_of(*trees)]
    kinds = {name: usable_kind(name, schema[name]) for name in computed_with}
    variables = tuple(variable(node, kinds) for node in nodes)
    factors = {i for i, v in enumerate(variables) if v.level_kind}

    def coded(terms: tuple[tuple[int, ...], ...]) -> tuple[CodedTerm, ...]:
        has_ones = expansion.intercept or bool(formula.absorbed)  # the effects span the constant
        return tuple(map(CodedTerm, terms, fully_coded(terms, factors, has_ones)))

    design = FormulaDesign(
        text=formula.text,
        response_node=formula.response,
        intercept=expansion.intercept and not formula.absorbed,
        variables=variables,
        coded_terms=coded(exogenous + expansion.endogenous),
        constants={},
        where_node=formula.where,
        weights=weights,
        keys=keys,
        kinds=kinds,
        remarks=expansion.notes,
        readings=_readings(dict(readings), schema, kinds),
        offsets=expansion.offsets,
        timing=timing,
        absorbed=formula.absorbed,
        endogenous_terms=len(expansion.endogenous),
        instrument_terms=coded(exogenous + expansion.instruments)[len(exogenous) :],
    )
    check_expressions(design)
    if not (design.coded_terms or design.intercept or design.absorbed):
        raise formula.predictors.error("The formula has no terms and no intercept.")
    return design


def _expand(formula: Formula, columns: Iterable[str], reserved: set[str]) -> Expansion:
    """With '.' as the columns that no other part of the formula uses, and that aren't reserved."""
    parts = formula.response, formula.effects, formula.endogenous, formula.instruments
    taken = {*columns_of(*parts), *shifts_of(*formula.trees)}
    others = [name for name in columns if name not in taken] if formula.has_dot else []
    expansion = expand(formula, [name for name in others if name not in reserved])
    unnamed = reserved.difference(columns_of(*expansion.variables))
    if left_out := [name for name in others if name in unnamed]:
        reason = "row labels, weights and groups are not predictors unless they are named"
        note = f"'.' leaves out {listing(left_out)}: {reason}."
        return expansion._replace(notes=(*expansion.notes, note))
    return expansion


def bound(
    formula: Formula, schema: Mapping[str, pl.DataType], weights: str | None, keys: Sequence[str]
) -> Formula:
    """The formula with its weights, once all that it and the keys name is found in the table."""
    _require_columns(keys, schema)
    try:
        formula = formula.for_columns(schema, weights)
    except GramfitError as error:
        raise GramfitError(
            f"{unknown_column(str(weights), schema)} Nor are the weights an expression: {error}"
        ) from None
    for name in formula.columns:
        if name not in schema:
            node = _mention(formula, name)
            raise node.error(unknown_column(name, schema, node.source))
    return formula


def _refuse_foresight(design: FormulaDesign) -> None:
    for call in design.learned_calls().values():
        raise call.error(
            f"{call.label} is learned from all rows, so a window would see later ones. Use the "
            "column itself, poly(x, 2, raw = TRUE), cut() with breaks of your own, or a spline "
            "with knots and Boundary.knots."
        )
    for name, shifted in design.shifts.items():
        if min(shifted.steps) < 0:
            raise GramfitError(
                f"With {name}, a window would see later rows. Lag the other terms instead."
            )


def with_new_levels(design: FormulaDesign, table: Table) -> tuple[FormulaDesign, np.ndarray]:
    """The design with this table's new levels too, and where each old column stands in it."""
    if design.shifts:
        raise GramfitError(
            "A model with lag(), lead() or diff() can't be updated: they reach across to the "
            "earlier rows, which are gone. Fit all the rows at once."
        )
    _require_columns(design.fit_columns, table.schema)
    wider = with_more_levels(design, table)
    for old, new in zip(design.variables, wider.variables, strict=True):
        if old.contrast == SUM and new.levels != old.levels:
            raise GramfitError(
                f"{old.node.label} has new levels, which would change what every column of its "
                "sum coding means. Fit all the rows at once, or use treatment coding."
            )
    check_columns(wider)
    added = _readings(table.readings, table.schema, design.kinds)
    # The table's zones have yet to be checked against the fit's, so the fit's stay.
    readings = {
        name: combined([old, added[name]])._replace(zoned=old.zoned)
        for name, old in design.readings.items()
    }
    wider = replace(wider, readings=readings)
    position = {name: j for j, name in enumerate(wider.names)}
    return wider, np.array([position[name] for name in design.names], dtype=np.intp)


def _readings(
    found: Mapping[str, Reading], schema: Mapping[str, pl.DataType], kinds: Mapping[str, Kind]
) -> dict[str, Reading]:
    readings = {
        name: found.get(name) or Reading(kind)
        for name, kind in kinds.items()
        if kind in ("number", "date")
    }
    for name in readings:
        if kinds[name] == "date" and is_time(schema[name]):
            readings[name] = readings[name]._replace(zoned=is_zoned(schema[name]))
    return readings


def _require_columns(names: Sequence[str], schema: Mapping[str, pl.DataType]) -> None:
    for name in names:
        if name not in schema:
            raise GramfitError(unknown_column(name, schema))


def _mention(formula: Formula, name: str) -> Node:
    nodes = nodes_of(*formula.trees, formula.effects)
    return next(node for node in nodes if node == Node("name", name))
