"""What a formula learned from data, with the columns that it reads and those that it makes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal, Self

import numpy as np

from gramfit.core.tables import Reading
from gramfit.design.base import Term
from gramfit.design.formula.encoding import rounded_columns
from gramfit.design.formula.functions import Constants, check_calls, function_of, is_learned
from gramfit.design.formula.functions.base import Kind
from gramfit.design.formula.parser import parse_expression
from gramfit.design.formula.shifts import Shifted, inputs_of, shifts_of
from gramfit.design.formula.terms import weights_tree
from gramfit.design.formula.timing import IN_ORDER, Timing
from gramfit.design.formula.tree import Node, columns_of, nodes_of
from gramfit.design.formula.variables import CodedTerm, Variable


@dataclass(frozen=True)
class Outline:
    """All of a `FormulaDesign` that needs no rows."""

    text: str
    response_node: Node
    intercept: bool
    variables: tuple[Variable, ...]
    coded_terms: tuple[CodedTerm, ...]
    constants: Constants
    where_node: Node | None
    weights: str | None  # a column if it is among `kinds`, and else an expression
    keys: tuple[str, ...]
    kinds: Mapping[str, Kind]  # of each column that is computed with, which a key need not be
    remarks: tuple[str, ...]  # on how the formula was read
    readings: Mapping[str, Reading]  # of each of those columns that holds numbers or dates
    offsets: tuple[Node, ...] = ()  # the calls of offset()
    timing: Timing = IN_ORDER
    absorbed: tuple[tuple[str, ...], ...] = ()
    endogenous_terms: int = 0  # how many of the last `coded_terms` are instrumented
    instrument_terms: tuple[CodedTerm, ...] = ()  # variables that only these use come last
    unseen: Literal["error", "missing"] = "error"  # what `encode_new` makes of a new level
    selection: str = ""
    removed: tuple[Node, ...] = ()  # variables that `select` dropped, but whose gaps had cost rows
    exact: bool = False  # whether rows carry the rounding errors of the `rounded_columns`

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The predictor columns, without the intercept."""
        return self._names(self.coded_terms)

    @cached_property
    def endogenous(self) -> int:
        return sum(self.widths[len(self.widths) - self.endogenous_terms :])

    @cached_property
    def instruments(self) -> tuple[str, ...]:
        return self._names(self.instrument_terms)

    def _names(self, terms: Iterable[CodedTerm]) -> tuple[str, ...]:
        """A term's first variable varies fastest."""
        names: list[str] = []
        for term in terms:
            if self._width(term):
                labels = [v.column_labels(full, self.constants) for v, full in self.parts(term)]
                names.extend(":".join(reversed(parts)) for parts in product(*reversed(labels)))
        return tuple(names)

    @property
    def width(self) -> int:
        return len(self.names)

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The number of columns of each term."""
        return tuple(map(self._width, self.coded_terms))

    @cached_property
    def rounded_columns(self) -> np.ndarray:
        """The positions of the predictors that are products or powers."""
        return rounded_columns(self.variables, self.coded_terms, self.widths)

    def _width(self, term: CodedTerm) -> int:
        return math.prod(v.width(full) for v, full in self.parts(term))

    @cached_property
    def instrument_widths(self) -> tuple[int, ...]:
        return tuple(map(self._width, self.instrument_terms))

    @cached_property
    def predictor_variables(self) -> tuple[Variable, ...]:
        """The first of `variables`: all but those that are only instruments."""
        if not self.instrument_terms:
            return self.variables
        return self.variables[: 1 + max(max(term.variables) for term in self.coded_terms)]

    def without_instruments(self) -> Self:
        """The design whose rows have the predictors and the response, and need no instruments."""
        return replace(self, variables=self.predictor_variables, instrument_terms=())

    def for_grid(self) -> Self:
        """The design whose `encode_new` needs only the columns of the terms, and no effects."""
        return replace(self.without_instruments(), absorbed=())

    @property
    def absorbed_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for factor in self.absorbed for name in factor))

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The terms that have columns, in order."""
        terms, start = [], 0
        for term, width in zip(self.coded_terms, self.widths, strict=True):
            if width:
                parts = [self.variables[i].node.label for i in term.variables]
                columns = tuple(range(start, start + width))
                terms.append(Term(":".join(parts), columns, frozenset(parts)))
                start += width
        return tuple(terms)

    @property
    def response(self) -> str:
        return self.response_node.label

    @property
    def where(self) -> str | None:
        return self.where_node.code if self.where_node else None

    @cached_property
    def weights_node(self) -> Node | None:
        return None if self.weights is None else weights_tree(self.weights, self.kinds)

    @property
    def weight_columns(self) -> tuple[str, ...]:
        return tuple(inputs_of(self.weights_node))

    @property
    def _row_trees(self) -> tuple[Node | None, ...]:
        """The expressions that a usable row needs a value of."""
        variables = (v.node for v in self.variables)
        return self.response_node, *variables, *self.offsets, self.weights_node, *self.removed

    @cached_property
    def shifts(self) -> dict[str, Shifted]:
        """The shifted columns that a table must gain, by their names in `fit_columns`."""
        return shifts_of(*self._row_trees, self.where_node)

    @property
    def has_shifts(self) -> bool:
        return bool(self.shifts)

    @cached_property
    def predict_columns(self) -> tuple[str, ...]:
        """The columns that `encode_new` reads."""
        names = inputs_of(*(v.node for v in self.predictor_variables), *self.offsets)
        return tuple(dict.fromkeys((*names, *self.absorbed_columns)))

    @property
    def response_columns(self) -> tuple[str, ...]:
        """The columns that `responses_in` reads."""
        return tuple(inputs_of(self.response_node))

    @cached_property
    def fit_columns(self) -> tuple[str, ...]:
        """The columns that `encode` reads."""
        names = [*self.complete_columns, *inputs_of(self.where_node)]
        if self.shifts:  # constants are learned from a column itself, as in lag(scale(x))
            names += (shifted.column for shifted in self.shifts.values())
            names += inputs_of(*self.learned_calls().values())
        return tuple(dict.fromkeys(names))

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The source columns that must be read as text, even where they look like numbers."""
        return tuple(name for name, kind in self.kinds.items() if kind == "text")

    @property
    def measured_columns(self) -> tuple[str, ...]:
        """The source columns whose values count as amounts, and not only as levels or keys."""
        trees = (*self.measured, self.weights_node)
        return tuple(dict.fromkeys((*columns_of(*trees), *inputs_of(*trees))))

    @property
    def number_columns(self) -> tuple[str, ...]:
        """The source columns that stand in number()."""
        return columns_read_as("number", (*self._row_trees, self.where_node))

    @property
    def date_columns(self) -> tuple[str, ...]:
        """The source columns that stand in date()."""
        return columns_read_as("date", (*self._row_trees, self.where_node))

    @cached_property
    def compared_levels(self) -> dict[int, np.ndarray]:
        """The factors that are coded by contrasts, by position in `variables`.

        Each has, for each column, the level that the column compares with the reference, or -1.
        """
        found: dict[int, np.ndarray] = {}
        start = 0
        for term, width in zip(self.coded_terms, self.widths, strict=True):
            for i, stride in term.strides(self.variables):
                factor = self.variables[i]
                if width and factor.level_kind and i not in term.full:
                    own = np.array(factor.contrast.column_levels(len(factor.levels)))
                    levels = found.setdefault(i, np.full(self.width, -1))
                    levels[start : start + width] = own[np.arange(width) // stride % len(own)]
            start += width
        return found

    @property
    def measured(self) -> list[Node]:
        """The expressions whose values count as amounts."""
        subjects = (v.subject for v in self.variables if v.is_measured)
        return [self.response_node, *subjects, *self.offsets]

    @cached_property
    def complete_columns(self) -> tuple[str, ...]:
        """The source columns in which a missing value drops the row."""
        names = inputs_of(*self._row_trees)
        return tuple(dict.fromkeys((*names, *self.absorbed_columns, *self.keys)))

    def parts(self, term: CodedTerm) -> Iterator[tuple[Variable, bool]]:
        """A term's variables, and for each whether it has a column for every level."""
        return ((self.variables[i], i in term.full) for i in term.variables)

    def learned_calls(self) -> dict[str, Node]:
        """The calls that need constants, by their code."""
        trees = (tree for tree in self._row_trees if tree and tree.args)
        return {node.code: node for node in nodes_of(*trees) if is_learned(node)}

    def learned_numeric_calls(self) -> dict[str, Node]:
        """Those of them that decide no levels: scale, center and poly, outside any factor."""
        factors = {part.code for v in self.variables if v.level_kind for part in v.node.walk()}
        return {code: call for code, call in self.learned_calls().items() if code not in factors}

    def for_scoring(self, where: str | None) -> Self:
        """The design for rows that need no keys or instruments, and meet this other condition."""
        condition = None if where is None else parse_expression(where)
        if condition:
            check_calls(condition)
            fitted = nodes_of(*self._row_trees, self.where_node)
            if any(node.kind == "literal" and node.keywords for node in fitted):
                condition = condition.with_constants(self.kinds)  # `pi` means what it did
        return replace(self.without_instruments(), keys=(), where_node=condition, removed=())


def columns_read_as(kind: Kind, trees: Iterable[Node | None]) -> tuple[str, ...]:
    """The columns in whose text these expressions ask the table to find values of a kind."""
    calls = (node for node in nodes_of(*trees) if node.kind == "call")
    return columns_of(*(call for call in calls if (f := function_of(call)) and f.reads_as == kind))
