"""A term's columns on some rows, kept apart by variable, so that one variable can be replaced."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from gramfit.core.days import from_days
from gramfit.core.errors import GramfitError, listing, suggestion
from gramfit.core.tables import Batch, Table, frame_of
from gramfit.core.times import has_offsets, is_zoned, on_clock_of
from gramfit.design.formula import CodedTerm, FormulaDesign, Node, Variable
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.evaluation import evaluate

Value = str | float  # of a source column: text, a number, 0 or 1 for a condition, days for a date
Operand = tuple[Variable, bool]  # a term's variable, and whether it has a column for every level


def spans(design: FormulaDesign) -> Iterator[tuple[CodedTerm, slice]]:
    """Each term that has columns, and where they are among [ones, predictors]."""
    start = 1
    for term, width in zip(design.coded_terms, design.widths, strict=True):
        if width:
            yield term, slice(start, start + width)
        start += width


def summands(design: FormulaDesign, offsets: Sequence[Node]) -> list[tuple[list[Operand], slice]]:
    """The terms and these offsets, and where each is added among [ones, predictors, offset]."""
    terms = [(list(design.parts(term)), span) for term, span in spans(design)]
    return terms + [([(Variable(node, node, None), False)], slice(-1, None)) for node in offsets]


def block(design: FormulaDesign, part: Operand, columns: BatchColumns) -> np.ndarray:
    """A variable's own columns."""
    variable, full = part
    if variable.level_kind:
        return variable.coded(full, variable.codes(columns, design.constants)).astype(float)
    return np.array(variable.numbers(columns, design.constants), dtype=float).T


def crossed(blocks: Sequence[np.ndarray]) -> np.ndarray:
    """The row-wise Kronecker product, in which the first block varies fastest."""
    return reduce(lambda a, b: (b[:, :, None] * a[:, None, :]).reshape(len(a), -1), blocks)


def counts_of(design: FormulaDesign, frequency: bool, columns: BatchColumns) -> np.ndarray:
    """How many rows each stands for, in an average."""
    if frequency and design.weights_node:
        return evaluate(design.weights_node, columns, {})
    return np.ones(columns.size)


def made_up(design: FormulaDesign, series: Mapping[str, pl.Series], place: str) -> BatchColumns:
    """Rows that aren't the user's own. An error in one says that it is at this `place`."""
    frame = frame_of([column.alias(name) for name, column in series.items()])
    return BatchColumns(Batch(frame, 0, lambda _: place), series, design.kinds)


def as_series(design: FormulaDesign, table: Table, name: str, values: Sequence[Value]) -> pl.Series:
    """Values as the table's column has them."""
    dtype = table.schema[name]
    match design.kinds[name]:
        case "text":
            return pl.Series(values, dtype=pl.String)
        case "logical":
            return pl.Series([bool(value) for value in values])
        case "date":
            times = pl.Series(from_days(np.array(values, float), "us"))
            if is_zoned(dtype):
                return in_zone_of(table, name, times.dt.replace_time_zone("UTC"))
            return times if any(float(day) % 1 for day in values) else times.cast(pl.Date)
    whole = all(type(value) is int and abs(value) < 2**63 for value in values)
    return pl.Series(values if whole else np.array(values, float))


def in_zone_of(table: Table, name: str, times: pl.Series) -> pl.Series:
    """`on_clock_of` a column of the table. Only offset times need its rows."""
    column = pl.Series(dtype=table.schema[name])
    if has_offsets(column.dtype):
        column = pl.concat(batch.frame[name] for batch in table.select([name]).batches())
    return on_clock_of(column, times)


def levels_of(design: FormulaDesign, name: str) -> tuple[Any, ...]:
    """A column's levels in the model's order, if it is a factor as it stands."""
    subject = Node("name", name)
    return next((v.levels for v in design.variables if v.level_kind and v.subject == subject), ())


def column_named(design: FormulaDesign, text: object, argument: str) -> str:
    """The source column that the text names, itself or as in factor(k)."""
    names = design.predict_columns
    if isinstance(text, str) and text in names:
        return text
    if not isinstance(text, str):
        raise GramfitError(f"{argument} must be the name of a column, not {type(text).__name__}.")
    hint = suggestion(text, names) or f" They are {listing(names) or 'none'}."
    for variable in design.predictor_variables:
        if text == variable.node.label:
            if variable.level_kind and variable.subject.kind == "name":
                return str(variable.subject.value)
            hint = f" Name the column in it: {listing(variable.node.columns())}."
    raise GramfitError(f"{text!r} is none of the columns that the model's terms use.{hint}")
