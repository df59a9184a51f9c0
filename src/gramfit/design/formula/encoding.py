"""Complete rows to the predictor columns of a design.

A term's columns are the row-wise Kronecker product of its variables' columns, with the first
variable varying fastest. So one step along a variable is a `stride` of columns along the term:
the product of the widths of the variables before it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, cast

import numpy as np

from gramfit.core.rows import Rounding, Rows, Sparse
from gramfit.core.threads import in_order
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.evaluation import require_finite
from gramfit.design.formula.functions import Constants
from gramfit.design.formula.products import exact_numbers, is_product, multiply, rounding_error
from gramfit.design.formula.variables import CodedTerm, Variable

_SPAN_ROWS = 1 << 16  # whose entries are made at once, in arrays that stay in the cache

_Entry = tuple[int, np.ndarray, np.ndarray | None]  # a column; for each row, an offset and a value
_Positions = Mapping[int, tuple[np.ndarray, np.ndarray]]  # each factor's `Variable.positions`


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
    """A term's columns: each product, in each cell if it has a factor."""

    term: CodedTerm
    width: int
    products: list[_Product]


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
    factors: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    numbers: dict[int, list[np.ndarray]] = {}
    for i, variable in enumerate(variables):
        if variable.level_kind:
            factors[i] = variable.positions(columns, constants)
            continue
        numbers[i] = variable.numbers(columns, constants)
        if numbers[i][0].dtype == np.float32 and _is_operand(variables, terms, i):
            numbers[i] = [numbers[i][0].astype(np.float64)]
    blocks = [
        _Block(term, count, _products(term, variables, numbers, columns))
        for term, count in zip(terms, widths, strict=True)
        if count
    ]
    rows = _rows(blocks, variables, factors, columns.size)
    if not exact:
        return rows
    errors = [
        _errors(b, variables, constants, columns) for b in blocks if _is_rounded(b.term, variables)
    ]
    at = rounded_columns(variables, terms, widths)
    return rows._replace(rounding=Rounding(at, _rows(errors, variables, factors, columns.size)))


def _is_rounded(term: CodedTerm, variables: Sequence[Variable]) -> bool:
    """Whether a term's columns are products or powers of numbers."""
    nodes = [variables[i].node for i in term.variables if not variables[i].level_kind]
    return len(nodes) > 1 or any(map(is_product, nodes))


def rounded_columns(
    variables: Sequence[Variable], terms: Sequence[CodedTerm], widths: Sequence[int]
) -> np.ndarray:
    """The positions of the columns of such terms."""
    spans = zip(terms, pairwise(accumulate(widths, initial=0)), strict=True)
    positions = [j for term, span in spans if _is_rounded(term, variables) for j in range(*span)]
    return np.array(positions, np.intp)


def _rows(
    blocks: Sequence[_Block], variables: Sequence[Variable], factors: _Positions, size: int
) -> Rows:
    dense: list[np.ndarray] = []
    dense_at: list[int] = []
    coded: list[tuple[int, _Block]] = []  # the terms with a factor, each with its first column
    start = 0
    for block in blocks:
        if factors.keys().isdisjoint(block.term.variables):
            dense += [value for _, value in block.products if value is not None]
            dense_at += range(start, start + block.width)
        else:
            coded.append((start, block))
        start += block.width
    if not coded:
        return Rows(size, start, tuple(dense))

    def entries_in(span: slice) -> Iterator[_Entry]:
        codes = {i: positions.take(places[span]) for i, (positions, places) in factors.items()}
        for column, (term, _, products) in coded:
            yield from _entries(products, _cells(term, variables, codes), column, span)

    sparse, at = _compressed(entries_in, size), np.array(dense_at, dtype=np.intp)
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
    cells: list[_Cell] = []
    for i, stride in term.strides(variables):
        if i in codes:
            factor = variables[i]
            entries = factor.coding(i in term.full).entries(codes[i], len(factor.levels))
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


def _entries(
    products: list[_Product], cells: list[_Cell], start: int, span: slice
) -> Iterator[_Entry]:
    """Each product in each cell, in the order of their columns. The cells are a span's already."""
    pairs = [(product, cell) for cell in cells for product in products]
    for product, cell in sorted(pairs, key=lambda pair: pair[0].offset + pair[1].rank):
        value = None if product.value is None else product.value[span]
        yield start + product.offset, cell.offset, _times(value, cell.value)


def _times(a: np.ndarray | None, b: np.ndarray | None) -> np.ndarray | None:
    return b if a is None else a if b is None else a * b


def _compressed(entries_in: Callable[[slice], Iterator[_Entry]], size: int) -> Sparse:
    """The entries as compressed rows. Every row has the same number, as the first span shows."""
    leading = list(entries_in(slice(0, _SPAN_ROWS)))
    count, starts = len(leading), np.empty(size + 1, dtype=np.int64)
    columns, values = np.empty((size, count), dtype=np.int32), np.empty((size, count))

    def fill(first: int) -> None:
        stop = min(first + _SPAN_ROWS, size)
        span = slice(first, stop)
        starts[1:][span] = np.arange((first + 1) * count, stop * count + 1, count)
        for k, (column, offset, value) in enumerate(entries_in(span) if first else leading):
            np.add(offset, column, out=columns[span, k])
            values[span, k] = 1.0 if value is None else value

    starts[0] = 0
    list(in_order(fill, range(0, size, _SPAN_ROWS)))
    return Sparse(starts, columns.ravel(), values.ravel())
