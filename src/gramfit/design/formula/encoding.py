"""Complete rows to the predictor columns of a design."""

from typing import Any

import numpy as np

from gramfit.core.rows import Rows, Sparse
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.evaluation import require_finite
from gramfit.design.formula.recipe import Coding, Recipe

# One stored entry for each row: its column and its value, each an array or one for all rows.
_Entry = tuple[Any, Any]


def predictors(recipe: Recipe, columns: BatchColumns) -> Rows:
    """Terms of numbers alone are dense, and terms with a factor sparse."""
    width = len(recipe.names)
    if not columns.size:
        return Rows(0, width, (np.empty(0),) * width)
    values = [
        (v.codes if v.level_kind else v.numbers)(columns, recipe.constants)
        for v in recipe.variables
    ]
    for i, column in enumerate(values):
        if isinstance(column, list) and column[0].dtype == np.float32 and _is_operand(recipe, i):
            values[i] = [column[0].astype(np.float64)]
    dense, dense_at, entries, start = [], list[int](), list[_Entry](), 0
    for coding, count in zip(recipe.codings, recipe.widths, strict=True):
        if not count:
            continue
        products = _products(recipe, coding, values, columns)
        if any(v.level_kind for v, _ in recipe.parts(coding)):
            cell, present = _cells(recipe, coding, values)
            entries += [(cell + (start + at), _mask(value, present)) for at, value in products]
        else:
            dense += [value for _, value in products]
            dense_at += range(start, start + count)
        start += count
    if not entries:
        return Rows(columns.size, width, tuple(dense))
    sparse, at = _compressed(entries, columns.size), np.array(dense_at, dtype=np.intp)
    return Rows(columns.size, width, tuple(dense), sparse=sparse, dense_at=at)


def _is_operand(recipe: Recipe, i: int) -> bool:
    """Whether the design computes another numeric column from variable i, such as a product.

    That is done in float64 on the values as they are stored, so their rounding to float32 can't
    explain what is independent in the result. They count as float64 too.
    """
    numeric = {k: v.node for k, v in enumerate(recipe.variables) if not v.level_kind}
    terms = [numeric.keys() & coding.variables for coding in recipe.codings]
    return any(i in term and len(term) > 1 for term in terms) or any(
        k != i and numeric[i].value in node.columns() for k, node in numeric.items()
    )


def _products(recipe: Recipe, coding: Coding, values: list, columns: BatchColumns) -> list[_Entry]:
    """Each product of a term's numeric columns, at its place when every factor is at its first."""
    products: list[_Entry] = [(0, None)]
    stride, count = 1, 0
    for i in coding.variables:
        if not recipe.variables[i].level_kind:
            count += 1
            products = [
                (at + k * stride, x if so_far is None else np.multiply(so_far, x, dtype=np.float64))
                for k, x in enumerate(values[i])
                for at, so_far in products
            ]
        stride *= recipe.variables[i].width(i in coding.full)
    if count > 1:
        label = ":".join(v.node.label for v, _ in recipe.parts(coding))
        for _, value in products:
            require_finite(value, label, columns)
    return products


def _cells(recipe: Recipe, coding: Coding, values: list) -> tuple[np.ndarray, np.ndarray | None]:
    """How far each row's levels move it along the term's columns, and whether it has a column.

    A row at a reference level without a column stores a zero in that of the next level.
    """
    cell: Any = None
    present, stride = None, 1
    for i in coding.variables:
        if recipe.variables[i].level_kind:
            codes = values[i]
            if i not in coding.full:
                has_column = codes > 0
                codes = codes - has_column
                present = has_column if present is None else present & has_column
            step = codes if stride == 1 else codes * stride
            cell = step if cell is None else cell + step
        stride *= recipe.variables[i].width(i in coding.full)
    return cell, present


def _mask(value: np.ndarray | None, present: np.ndarray | None) -> Any:
    if value is None:
        return 1.0 if present is None else present
    return value if present is None else value * present


def _compressed(entries: list[_Entry], size: int) -> Sparse:
    count = len(entries)
    columns, values = np.empty((size, count), dtype=np.int32), np.empty((size, count))
    for k, (column, value) in enumerate(entries):
        columns[:, k], values[:, k] = column, value
    starts = np.arange(0, (size + 1) * count, count, dtype=np.int64)
    return Sparse(starts, columns.ravel(), values.ravel())
