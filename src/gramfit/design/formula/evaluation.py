"""The values of a checked expression on some rows.

Arithmetic is in float64, but sums and differences of integers are rounded only once they are taken.
A condition is 1, 0 or, where it can't be decided, NaN. Callers silence NumPy's warnings, and pass
what they use through `require_finite`.
"""

import operator
from collections.abc import Callable
from datetime import UTC, datetime
from functools import reduce
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from gramfit.core.days import in_days
from gramfit.core.errors import GramfitError
from gramfit.core.times import days, wall_clock
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.functions import Constants, call_of, function_of
from gramfit.design.formula.functions.base import Transform
from gramfit.design.formula.functions.shift import Difference, Shift, shifted_name
from gramfit.design.formula.kinds import arguments_of, compared_with, kind_of, time_literal
from gramfit.design.formula.shifts import inputs_of
from gramfit.design.formula.tree import Node

_OPERATIONS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "%%": operator.mod,
    # One side can settle these although the other is missing.
    "&": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "|": lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b),
}
_EXACT = ("+", "-", "%%")  # on integers
_COMPARISONS = {
    "==": operator.eq,
    "%in%": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _Side(NamedTuple):
    """One side of a comparison."""

    values: np.ndarray | float
    unknown: np.ndarray | bool


def evaluate(node: Node, columns: BatchColumns, constants: Constants) -> np.ndarray:
    """float64 values, NaN where an input is missing. Without a column in it, a scalar."""
    if node.kind == "name":
        values = columns.array(node.value)
        gaps = {} if values.dtype.kind == "f" else columns.missing([node.value])
        values = values.astype(np.float64, copy=False)
        return np.where(gaps[node.value].to_numpy(), np.nan, values) if gaps else values
    if node.kind == "literal":
        return np.array(float(node.value))
    if node.kind == "chain" and node.operators[0] in _COMPARISONS:
        return _compare(node, columns, constants)
    if node.kind == "call":
        result = _called(node, columns, constants)
        return days(result) if isinstance(result, pl.Series) else result
    values = evaluate(node.args[0], columns, constants)
    if node.kind == "chain":
        exact = _integers(node.args[0], columns)
        for symbol, arg in zip(node.operators, node.args[1:], strict=True):
            values = _OPERATIONS[symbol](values, evaluate(arg, columns, constants))
            other = _integers(arg, columns) if exact is not None and symbol in _EXACT else None
            exact = None if exact is None or other is None else _on_integers(symbol, exact, other)
            if exact is not None:  # it is exact unless it wrapped around, which the floats show
                values = np.where(abs(values) < 2.0**62, exact, values)
    elif node.kind == "unary" and node.value != "+":
        values = -values if node.value == "-" else 1 - values
    return values


def argument_values(
    node: Node, columns: BatchColumns, constants: Constants
) -> list[np.ndarray | pl.Series]:
    """The arguments of a call, in the form in which its function takes them."""
    values: list[np.ndarray | pl.Series] = []
    for argument, wanted in arguments_of(node):
        if wanted == "dates":
            values.append(wall_clock(series_of(argument, columns, constants)))
        elif wanted == "anything" and kind_of(argument, columns.kinds) in ("text", "date"):
            values.append(series_of(argument, columns, constants))
        else:
            values.append(evaluate(argument, columns, constants))
    return values


def series_of(node: Node, columns: BatchColumns, constants: Constants) -> pl.Series:
    """The values of an expression of text or dates. Without a column in it, there is one."""
    node = node.bare()
    if node.kind == "call":
        return cast(pl.Series, _called(node, columns, constants))
    return columns.series(node.value) if node.kind == "name" else pl.Series([node.value])


def _called(node: Node, columns: BatchColumns, constants: Constants) -> np.ndarray | pl.Series:
    function, call = function_of(node), call_of(node, constants)
    if not isinstance(function, Shift):
        return cast(Transform, function).apply(call, *argument_values(node, columns, constants))
    subject, steps = node.args[0], function.steps(call)
    then = columns.renamed({name: shifted_name(name, steps) for name in inputs_of(subject)})
    if isinstance(function, Difference):
        return evaluate(subject, columns, constants) - evaluate(subject, then, constants)
    return argument_values(node, then, constants)[0]


def _integers(node: Node, columns: BatchColumns) -> np.ndarray | None:
    """A column of integers, or a whole literal modulo 2^64."""
    if type(literal := node.constant()) is int and abs(literal) < 2**64:
        return np.array(literal % 2**64, np.uint64).astype(np.int64)
    if node.kind == "name" and (values := columns.array(node.value)).dtype.kind in "iu":
        return values
    return None


def _on_integers(symbol: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Modulo 2^64, so that differences of long integers are exact."""
    result = _OPERATIONS[symbol](a.astype(np.int64, copy=False), b.astype(np.int64, copy=False))
    if symbol == "%%" and a.dtype == np.uint64:  # wrapping around changes a remainder
        return np.where(b > 0, (a % b.astype(np.uint64)).astype(np.int64), result)
    return result


def finite_values(node: Node, columns: BatchColumns, constants: Constants) -> np.ndarray:
    """The values on complete rows: a plain column as it is, and anything else checked."""
    if node.kind == "name":
        return columns.array(node.value)
    return require_finite(evaluate(node, columns, constants), node.label, columns)


def require_finite(values: np.ndarray, label: str, columns: BatchColumns) -> np.ndarray:
    finite = np.isfinite(values)
    if not finite.all():
        row = int(finite.argmin())
        problem = "undefined" if np.isnan(values[row]) else "infinite"
        raise GramfitError(
            f"{label} is {problem} at {columns.locate(row)}. Change the term, or leave out such "
            "rows with `where`."
        )
    return values


def _compare(comparison: Node, columns: BatchColumns, constants: Constants) -> np.ndarray:
    left, rights = comparison.args[0], compared_with(comparison)
    compare = _COMPARISONS[comparison.operators[0]]
    kinds = kind_of(left, columns.kinds), kind_of(rights[0], columns.kinds)
    if kinds == ("text", "text"):
        text = series_of(left, columns, constants).cast(pl.String)
        if len(rights) > 1:
            found = text.is_in([right.value for right in rights])
        else:
            found = compare(text, series_of(rights[0], columns, constants).cast(pl.String))
        return found.cast(pl.Float64).to_numpy()
    if kinds == ("date", "text"):
        pairs = (
            _dates(series_of(left, columns, constants), time_literal(right)) for right in rights
        )
    elif kinds == ("text", "date"):
        pairs = (
            _dates(series_of(right, columns, constants), time_literal(left))[::-1]
            for right in rights
        )
    else:
        a = _side(left, columns, constants)
        pairs = ((a, _side(right, columns, constants)) for right in rights)
    verdicts = (
        np.where(a.unknown | b.unknown, np.nan, compare(a.values, b.values)) for a, b in pairs
    )
    return reduce(np.maximum, verdicts)


def _side(node: Node, columns: BatchColumns, constants: Constants) -> _Side:
    """A column meets a literal in its own type: a float32 0.1 is 0.1, and long ids are exact."""
    if (literal := node.constant()) is not None:
        return _Side(literal, False)
    values = evaluate(node, columns, constants)
    return _Side(columns.array(node.value) if node.kind == "name" else values, np.isnan(values))


def _dates(column: pl.Series, when: datetime) -> tuple[_Side, _Side]:
    """Both in days. A time written without a zone is read on the column's own clock."""
    if when.tzinfo is None:
        column = wall_clock(column)
    else:
        when = when.astimezone(UTC).replace(tzinfo=None)
    values = days(column)
    return _Side(values, np.isnan(values)), _Side(in_days(np.array(when, "M8[us]")), False)
