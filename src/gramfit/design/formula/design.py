"""A formula with all that it learned from data: the function from a batch to its numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError, listing
from gramfit.core.rows import Rows
from gramfit.core.tables import Batch, Reading, Table, combined, readings_of
from gramfit.core.times import is_time, is_zoned
from gramfit.design.formula import saved
from gramfit.design.formula.columns import BatchColumns, column_kind
from gramfit.design.formula.encoding import predictors
from gramfit.design.formula.evaluation import finite_values
from gramfit.design.formula.first_pass import (
    constants_in,
    with_levels_and_constants,
    with_more_levels,
)
from gramfit.design.formula.functions import check_calls, unknown_column
from gramfit.design.formula.parser import parse_expression
from gramfit.design.formula.recipe import Coding, Recipe, in_number
from gramfit.design.formula.terms import Formula, expand, full_codings
from gramfit.design.formula.tree import Node, quoted_name
from gramfit.design.formula.variables import variable


class Encoded(NamedTuple):
    rows: Rows
    kept: np.ndarray | None  # the positions of these rows in the batch; None for all of it
    dropped: Dropped


@dataclass(frozen=True)
class FormulaDesign(Recipe):
    """Frozen and picklable. `Recipe` has its names, terms, notes and source columns."""

    @np.errstate(all="ignore")
    def encode(self, batch: Batch) -> Encoded:
        """The rows to fit, from a batch that has the `fit_columns`."""
        return self._encode(*self.rows_to_fit(self.read(batch)))

    @np.errstate(all="ignore")
    def encode_with_levels(self, batch: Batch) -> tuple[Encoded, tuple[np.ndarray, ...]]:
        """`encode`, and the rows' levels in each of the `contrasts`."""
        columns, dropped = self.rows_to_fit(self.read(batch))
        codes = (
            self.variables[i].codes(columns, self.constants) if columns.size else np.empty(0, "i4")
            for i in self.contrasts
        )
        return self._encode(columns, dropped), tuple(codes)

    @np.errstate(all="ignore")
    def with_bases_of(self, batch: Batch, frequency: bool) -> FormulaDesign:
        """The design with scale, center and poly learned from this batch. Levels stay."""
        design = self
        inner_first = sorted(self.basis_calls().items(), key=lambda item: len(item[0]))
        for code, call in inner_first:
            constants = constants_in(design, call, batch, frequency)
            design = replace(design, constants={**design.constants, code: constants})
        return design

    def _encode(self, columns: BatchColumns, dropped: Dropped) -> Encoded:
        y = finite_values(self.response_node, columns, self.constants)
        weights = None if self.weights is None else columns.array(self.weights)
        rows = predictors(self, columns)._replace(y=y, weights=weights)
        return Encoded(rows, columns.kept, dropped)

    @np.errstate(all="ignore")
    def encode_new(self, batch: Batch) -> Encoded:
        """The complete rows to predict for, from a batch that has the `predict_columns`."""
        columns, dropped = self.rows_to_predict(batch)
        return Encoded(predictors(self, columns), columns.kept, dropped)

    def extend(self, table: Table) -> tuple[FormulaDesign, np.ndarray]:
        """The design with this table's new levels too, and where each old column stands in it."""
        _require_columns(self.fit_columns, table.schema)
        wider = with_more_levels(self, table)
        wider.check_columns()
        added = _readings(table, self.kinds)
        readings = {name: combined([old, added[name]]) for name, old in self.readings.items()}
        # The zones have yet to be checked against the fit's, so those stay.
        readings = {n: r._replace(zoned=self.readings[n].zoned) for n, r in readings.items()}
        wider = replace(wider, readings=readings)
        position = {name: j for j, name in enumerate(wider.names)}
        return wider, np.array([position[name] for name in self.names], dtype=np.intp)

    def for_scoring(self, where: str | None) -> FormulaDesign:
        """The design for rows that need no keys, and meet this condition in place of its own."""
        condition = None if where is None else parse_expression(where)
        if condition:
            check_calls(condition)
        return replace(self, keys=(), where_node=condition)

    def with_kinds_of(self, table: Table) -> FormulaDesign:
        """The design, ready for a condition on columns that the fit didn't use."""
        tested = self.where_node.columns() if self.where_node else ()
        added = {name: _kind(name, table.schema[name]) for name in tested if name not in self.kinds}
        design = replace(self, kinds={**self.kinds, **added})
        design.check_expressions()
        return design

    def to_json(self) -> dict[str, Any]:
        return saved.write(self)

    @classmethod
    def from_json(cls, data: Any) -> FormulaDesign:
        return saved.read(cls, data)


def learn(
    formula: Formula,
    table: Table,
    *,
    weights: str | None = None,
    keys: Sequence[str] = (),
    frequency: bool = False,
    causal: bool = False,
) -> FormulaDesign:
    """Fix a formula's columns for this table, reading it only if there is something to learn.

    `keys` are the cluster, group and time columns. With `frequency`, each row stands for as many
    as its weight. `causal` refuses terms that would let a row see later ones.
    """
    schema, keys = table.schema, tuple(keys)
    weight_columns = () if weights is None else (weights,)
    _require_columns((*weight_columns, *keys), schema)
    for name in formula.columns:
        if name not in schema:
            node = _mention(formula, name)
            raise node.error(unknown_column(name, schema, node.source))

    response = formula.response.columns()
    reserved = {*table.index, *weight_columns, *keys}
    others = [name for name in schema if name not in response] if formula.has_dot else []
    nodes, terms, intercept, notes = expand(formula, [n for n in others if n not in reserved])
    in_terms = dict.fromkeys(name for node in nodes for name in node.columns())
    if left_out := [name for name in others if name in reserved and name not in in_terms]:
        reason = "row labels, weights and groups are not predictors unless they are named"
        notes += (f"'.' leaves out {listing(left_out)}: {reason}.",)
    if formula.response in nodes:
        raise nodes[nodes.index(formula.response)].error("The response can't also be a predictor.")

    tested = formula.where.columns() if formula.where else ()
    kinds = {n: _kind(n, schema[n]) for n in (*response, *in_terms, *tested, *weight_columns)}
    variables = tuple(variable(node, kinds) for node in nodes)
    factors = {i for i, v in enumerate(variables) if v.level_kind}
    design = FormulaDesign(
        text=formula.text,
        response_node=formula.response,
        intercept=intercept,
        variables=variables,
        codings=tuple(map(Coding, terms, full_codings(terms, factors, intercept))),
        constants={},
        where_node=formula.where,
        weights=weights,
        keys=keys,
        kinds=kinds,
        remarks=notes,
        readings=_readings(table, kinds),
    )
    design.check_expressions()
    if not terms and not intercept:
        raise formula.predictors.error("The formula has no terms and no intercept.")
    for call in design.learned_calls().values() if causal else ():
        raise call.error(
            f"{call.label} is learned from all rows, so a window would see later ones. Use the "
            "column itself, poly(x, 2, raw = TRUE), or cut() with breaks of your own."
        )
    design = with_levels_and_constants(design, table, frequency)
    design.check_columns()
    return design


def number_columns(formula: Formula) -> tuple[str, ...]:
    """The columns that stand in number(), which a table is to read loosely."""
    return in_number([formula.response, formula.predictors, formula.where])


def _readings(table: Table, kinds: Mapping[str, str]) -> dict[str, Reading]:
    found, schema = readings_of(table), table.schema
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
        if not isinstance(name, str):
            raise GramfitError(
                "With a formula, weights and groups are given as the name of a column, not as "
                f"{type(name).__name__}."
            )
        if name not in schema:
            raise GramfitError(unknown_column(name, schema))


def _mention(formula: Formula, name: str) -> Node:
    trees = filter(None, (formula.response, formula.predictors, formula.where))
    return next(node for tree in trees for node in tree.walk() if node == Node("name", name))


def _kind(name: str, dtype: pl.DataType) -> str:
    kind = column_kind(dtype)
    if kind is None:
        raise GramfitError(
            f"Column {name!r} holds {dtype}, which a formula can't use. Convert it to numbers, "
            f"text or dates, or leave it out; after '.', that is written . - {quoted_name(name)}."
        )
    return kind
