"""Complete rows to the predictor columns of a design.

A term's columns are the row-wise Kronecker product of its variables' columns, with the first
variable varying fastest. So one step along a variable is a `stride` of columns along the term:
the product of the widths of the variables before it.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, cast

import numpy as np

from gramfit.core.rows import Rounding, Rows, Sparse
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.evaluation import require_finite
from gramfit.design.formula.functions import Constants
from gramfit.design.formula.products import exact_numbers, is_product, multiply, rounding_error
from gramfit.design.formula.variables import CodedTerm, Variable

_Entry = tuple[int, np.ndarray, np.ndarray | float]  # a column; for each row, an offset and a value


class _Product(NamedTuple):
    """A product of one column from each of a term's numeric variables."""

    offset: int  # its column in the term, when every factor is at its first
    value: np.ndarray | None  # None for the empty product


class _Cell(NamedTuple):
    """A product of one contrast entry from each of a term's factors."""

    rank: int  # added to a product's offset, it sorts a row's entries by column
    offset: np.ndarray  # how far each row's levels move it along the term's columns
    value: np.ndarray | None  # None for ones


class _Block(NamedTuple):
    """A term's columns: each product in each cell."""

    term: CodedTerm
    width: int
    products: list[_Product]
    cells: list[_Cell]


def predictors(
    variables: Sequence[Variable],
    terms: Sequence[CodedTerm],
    widths: Sequence[int],
    constants: Constants,
    columns: BatchColumns,
    exact: bool = False,
) -> Rows:
    """Terms of numbers alone are dense, and terms with a factor sparse.

    If `exact`, the rows also carry the rounding errors of their `rounded_columns`.
    """
    width = sum(widths)
    if not columns.size:
        return Rows(0, width, (np.empty(0),) * width)
    codes, numbers = dict[int, np.ndarray](), dict[int, list[np.ndarray]]()
    for i, variable in enumerate(variables):
        if variable.level_kind:
            codes[i] = variable.codes(columns, constants)
            continue
        numbers[i] = variable.numbers(columns, constants)
        if numbers[i][0].dtype == np.float32 and _is_operand(variables, terms, i):
            numbers[i] = [numbers[i][0].astype(np.float64)]
    blocks = [
        _Block(
            term,
            count,
            _products(term, variables, numbers, columns),
            _cells(term, variables, codes),
        )
        for term, count in zip(terms, widths, strict=True)
        if count
    ]
    rows = _rows(blocks, columns.size)
    if not exact:
        return rows
    errors = [
        _errors(b, variables, constants, columns) for b in blocks if is_rounded(b.term, variables)
    ]
    at = rounded_columns(variables, terms, widths)
    return rows._replace(rounding=Rounding(at, _rows(errors, columns.size)))


def is_rounded(term: CodedTerm, variables: Sequence[Variable]) -> bool:
    """Whether a term's columns are products or powers of numbers."""
    nodes = [variables[i].node for i in term.variables if not variables[i].level_kind]
    return len(nodes) > 1 or any(map(is_product, nodes))


def rounded_columns(
    variables: Sequence[Variable], terms: Sequence[CodedTerm], widths: Sequence[int]
) -> np.ndarray:
    """The positions of the columns of such terms."""
    spans = zip(terms, pairwise(accumulate(widths, initial=0)), strict=True)
    positions = [j for term, span in spans if is_rounded(term, variables) for j in range(*span)]
    return np.array(positions, np.intp)


def _rows(blocks: Sequence[_Block], size: int) -> Rows:
    dense, dense_at, entries, start = list[np.ndarray](), list[int](), list[_Entry](), 0
    for _, count, products, cells in blocks:
        if cells:
            entries += _entries(products, cells, start)
        else:
            dense += [value for _, value in products if value is not None]
            dense_at += range(start, start + count)
        start += count
    if not entries:
        return Rows(size, start, tuple(dense))
    sparse, at = _compressed(entries, size), np.array(dense_at, dtype=np.intp)
    return Rows(size, start, tuple(dense), sparse=sparse, dense_at=at)


def _errors(
    block: _Block, variables: Sequence[Variable], constants: Constants, columns: BatchColumns
) -> _Block:
    """The block with each product's rounding error in its place."""
    numeric = (variables[i] for i in block.term.variables if not variables[i].level_kind)
    exact, *others = (exact_numbers(variable, columns, constants) for variable in numeric)
    for numbers in others:
        exact = [multiply(value, x) for x in numbers for value in exact]
    errors = [
        _Product(at, rounding_error(value, cast(np.ndarray, rounded)))
        for value, (at, rounded) in zip(exact, block.products, strict=True)
    ]
    return block._replace(products=errors)


def _is_operand(variables: Sequence[Variable], terms: Sequence[CodedTerm], i: int) -> bool:
    """Whether the design computes another numeric column from variable i, such as a product.

    That is done in float64 on the values as they are stored, so their rounding to float32 can't
    explain what is independent in the result. They count as float64 too.
    """
    numeric = {k: v.node for k, v in enumerate(variables) if not v.level_kind}
    products = [numeric.keys() & term.variables for term in terms]
    return any(i in product and len(product) > 1 for product in products) or any(
        k != i and numeric[i].value in node.columns() for k, node in numeric.items()
    )


def _products(
    term: CodedTerm,
    variables: Sequence[Variable],
    numbers: Mapping[int, list[np.ndarray]],
    columns: BatchColumns,
) -> list[_Product]:
    products = [_Product(0, None)]
    numeric = [(i, stride) for i, stride in term.strides(variables) if i in numbers]
    for i, stride in numeric:
        products = [
            _Product(at + k * stride, x if value is None else np.multiply(value, x, dtype=float))
            for k, x in enumerate(numbers[i])
            for at, value in products
        ]
    for _, value in products:
        if len(numeric) > 1 and value is not None:
            require_finite(value, term.label(variables), columns)
    return products


def _cells(
    term: CodedTerm, variables: Sequence[Variable], codes: Mapping[int, np.ndarray]
) -> list[_Cell]:
    """Empty for a term without a factor."""
    cells: list[_Cell] = []
    for i, stride in term.strides(variables):
        if i in codes:
            entries = (
                variables[i].coding(i in term.full).entries(codes[i], len(variables[i].levels))
            )
            own = [
                _Cell(k * stride, column if stride == 1 else column * stride, value)
                for k, (column, value) in enumerate(entries)
            ]
            crossed = [
                _Cell(a.rank + b.rank, a.offset + b.offset, _times(a.value, b.value))
                for a in cells
                for b in own
            ]
            cells = crossed or own
    return cells


def _entries(products: list[_Product], cells: list[_Cell], start: int) -> list[_Entry]:
    """Each product in each cell, in the order of their columns."""
    by_rank = {
        product.offset + cell.rank: (product, cell) for cell in cells for product in products
    }
    entries: list[_Entry] = []
    for product, cell in map(by_rank.__getitem__, sorted(by_rank)):
        value = _times(product.value, cell.value)
        entries.append((start + product.offset, cell.offset, 1.0 if value is None else value))
    return entries


def _times(a: np.ndarray | None, b: np.ndarray | None) -> np.ndarray | None:
    return b if a is None else a if b is None else a * b


def _compressed(entries: list[_Entry], size: int) -> Sparse:
    count = len(entries)
    columns, values = np.empty((size, count), dtype=np.int32), np.empty((size, count))
    for k, (column, offset, value) in enumerate(entries):
        np.add(offset, column, out=columns[:, k])
        values[:, k] = value
    starts = np.arange(0, (size + 1) * count, count, dtype=np.int64)
    return Sparse(starts, columns.ravel(), values.ravel())
