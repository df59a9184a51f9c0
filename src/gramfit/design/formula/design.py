"""A formula with all that it learned from data: the function from a batch to its numbers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError, listing
from gramfit.core.holding import once
from gramfit.core.rows import MAX_COLUMNS, Rows
from gramfit.core.tables import Batch, Reading, Table
from gramfit.core.times import is_time, is_zoned
from gramfit.design.base import INTERCEPT, Term
from gramfit.design.formula.columns import BatchColumns, UnseenLevel, usable_kind
from gramfit.design.formula.contrasts import SUM
from gramfit.design.formula.encoding import predictors, rounded_columns
from gramfit.design.formula.evaluation import evaluate, finite_values, require_finite
from gramfit.design.formula.functions import Constants, check_calls, function_of, is_learned
from gramfit.design.formula.functions.base import Kind
from gramfit.design.formula.kinds import argument_kinds, kind_of, require_numbers
from gramfit.design.formula.parser import COMPARISONS, parse_expression
from gramfit.design.formula.selection import RowMasks, row_masks, select_rows
from gramfit.design.formula.shifts import Shifted, inputs_of, shifts_of
from gramfit.design.formula.terms import weights_tree
from gramfit.design.formula.timing import IN_ORDER, Timing
from gramfit.design.formula.tree import Node, columns_of
from gramfit.design.formula.variables import CodedTerm, Variable


class Encoded(NamedTuple):
    rows: Rows
    kept: np.ndarray | None  # the positions of these rows in the batch; None for all of it
    dropped: Dropped


@dataclass(frozen=True)
class FormulaDesign:
    """A `Design`. learning.py makes one from a table, and saved.py from a saved model."""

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
    def _instrument_widths(self) -> tuple[int, ...]:
        return tuple(map(self._width, self.instrument_terms))

    @cached_property
    def predictor_variables(self) -> tuple[Variable, ...]:
        """The first of `variables`: all but those that are only instruments."""
        if not self.instrument_terms:
            return self.variables
        return self.variables[: 1 + max(max(term.variables) for term in self.coded_terms)]

    def without_instruments(self) -> FormulaDesign:
        """The design whose rows have the predictors and the response, and need no instruments."""
        return replace(self, variables=self.predictor_variables, instrument_terms=())

    def with_sum_coding(self) -> FormulaDesign:
        """The same terms and levels, with contrasts that sum to zero in every factor."""
        return replace(self, variables=tuple(replace(v, contrast=SUM) for v in self.variables))

    def for_grid(self) -> FormulaDesign:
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
        names = [*self._complete_columns, *inputs_of(self.where_node)]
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
        trees = (*self._measured, self.weights_node)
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

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences for the summary."""
        notes = [*self.remarks, *[self.timing.note] * self.has_shifts]
        if self.offsets:
            notes.append("R-squared and F are those of the response less the offset.")
        if any(_uses_days(node, self.kinds) for node in self._measured):
            notes.append("Dates are days since 1970-01-01.")
        notes.extend(
            f"{v.node.label} has only the level {v.level_labels(v.levels, self.constants)[0]!r} "
            "in the rows used, so there is nothing to compare it with."
            for v in self.variables
            if len(v.levels) == 1
        )
        notes.extend(
            f"{v.node.label} has the levels {listing(alike)}, which count as different. "
            "If they are one, spell them alike."
            for v in self.variables
            if (alike := v.lookalike_levels())
        )
        return tuple(notes)

    @property
    def _measured(self) -> list[Node]:
        subjects = (v.subject for v in self.variables if v.is_measured)
        return [self.response_node, *subjects, *self.offsets]

    @cached_property
    def _complete_columns(self) -> tuple[str, ...]:
        """The source columns in which a missing value drops the row."""
        names = inputs_of(*self._row_trees)
        return tuple(dict.fromkeys((*names, *self.absorbed_columns, *self.keys)))

    @cached_property
    def _number_inputs(self) -> list[str]:
        return [name for name in self._complete_columns if self.kinds.get(name) == "number"]

    @cached_property
    def _code_columns(self) -> frozenset[str]:
        """The columns whose values only ever name levels."""
        nodes = [v.subject for v in self.variables if v.is_explicit and v.subject.kind == "name"]
        codes = {node.value for node in nodes}
        if codes:
            others = (
                v.subject for v in self.variables if v.subject.kind != "name" or v.is_measured
            )
            codes -= {*columns_of(self.response_node, *others, *self.offsets, self.weights_node)}
        return frozenset(codes)

    def parts(self, term: CodedTerm) -> Iterator[tuple[Variable, bool]]:
        """A term's variables, and for each whether it has a column for every level."""
        return ((self.variables[i], i in term.full) for i in term.variables)

    def learned_calls(self) -> dict[str, Node]:
        """The calls that need constants, by their code."""
        trees = (tree for tree in self._row_trees if tree and tree.args)
        return {node.code: node for tree in trees for node in tree.walk() if is_learned(node)}

    def learned_numeric_calls(self) -> dict[str, Node]:
        """Those of them that decide no levels: scale, center and poly, outside any factor."""
        factors = {part.code for v in self.variables if v.level_kind for part in v.node.walk()}
        return {code: call for code, call in self.learned_calls().items() if code not in factors}

    @np.errstate(all="ignore")
    def encode(self, batch: Batch) -> Encoded:
        """The rows to fit, from a batch that has the `fit_columns`."""
        return self._encode(*self.choose_rows(batch)[1:])

    @np.errstate(all="ignore")
    def encode_with_levels(self, batch: Batch) -> tuple[Encoded, tuple[np.ndarray, ...]]:
        """`encode`, and the rows' levels in each factor of `compared_levels`."""
        _, columns, dropped = self.choose_rows(batch)
        codes = (
            self.variables[i].codes(columns, self.constants) if columns.size else np.empty(0, "i4")
            for i in self.compared_levels
        )
        return self._encode(columns, dropped), tuple(codes)

    @np.errstate(all="ignore")
    def encode_new(self, batch: Batch) -> Encoded:
        """The complete rows to predict for, from a batch that has the `predict_columns`."""
        names = self.predict_columns
        columns, dropped = select_rows(self._read(batch, names), names)
        variables, terms = self.predictor_variables, self.coded_terms
        for factor in variables if self.unseen == "missing" else ():
            if factor.level_kind and columns.size:
                is_known = factor.codes_or_unseen(columns, self.constants) >= 0
                columns = columns.filter(pl.Series(is_known))
        try:
            rows = predictors(variables, terms, self.widths, self.constants, columns, self.exact)
        except UnseenLevel as error:
            advice = "To predict NaN for such rows, pass unseen='missing' (--unseen missing)."
            raise UnseenLevel(f"{error} {advice}") from None
        return Encoded(rows._replace(offset=self._offset(columns)), columns.kept, dropped)

    @np.errstate(all="ignore")
    def weights_in(self, batch: Batch) -> np.ndarray:
        """For all the rows of a batch that has the `weight_columns`; NaN where missing."""
        assert self.weights_node
        return evaluate(self.weights_node, self._read(batch, self.weight_columns), {})

    @np.errstate(all="ignore")
    def responses_in(self, batch: Batch, kept: np.ndarray | None) -> np.ndarray:
        """For the rows at these positions, or for all; NaN where missing."""
        columns = self._read(batch, self.response_columns)
        if kept is not None:
            columns = columns.filter(pl.Series(np.bincount(kept, minlength=columns.size) > 0))
        known, _ = select_rows(columns, self.response_columns)
        values = np.full(batch.frame.height, np.nan)
        at = slice(None) if known.kept is None else known.kept
        values[at] = finite_values(self.response_node, known, self.constants)
        return values if kept is None else values[kept]

    def _offset(self, columns: BatchColumns) -> np.ndarray | None:
        values = [finite_values(call, columns, self.constants) for call in self.offsets]
        return reduce(np.add, values) if values else None

    def _encode(self, columns: BatchColumns, dropped: Dropped) -> Encoded:
        columns.each(columns.array, self._number_inputs)
        y = finite_values(self.response_node, columns, self.constants)
        if (offset := self._offset(columns)) is not None:
            y = require_finite(y - offset, "The response less the offset", columns)
        weights = finite_values(self.weights_node, columns, {}) if self.weights_node else None
        terms = self.coded_terms + self.instrument_terms
        widths = self.widths + self._instrument_widths
        rows = predictors(self.variables, terms, widths, self.constants, columns, self.exact)
        return Encoded(rows._replace(y=y, weights=weights, offset=offset), columns.kept, dropped)

    def read(self, batch: Batch) -> BatchColumns:
        return self._read(batch, self.fit_columns)

    def _read(self, batch: Batch, names: tuple[str, ...]) -> BatchColumns:
        columns = BatchColumns.read(batch, names, self.kinds, self._code_columns)
        for name, zoned in self._zones.items():
            if name in names and is_zoned((times := batch.frame[name]).dtype) != zoned:
                _refuse_zones(times, zoned)
        return columns

    @cached_property
    def _zones(self) -> dict[str, bool]:
        return {name: r.zoned for name, r in self.readings.items() if r.zoned is not None}

    def rows_to_fit(self, columns: BatchColumns) -> tuple[BatchColumns, Dropped]:
        return select_rows(columns, self._complete_columns, self.where_node, self.weights_node)

    def choose_rows(self, batch: Batch) -> tuple[BatchColumns, BatchColumns, Dropped]:
        """All the rows and then the `rows_to_fit`, which the passes over a held batch share."""

        def choose() -> tuple[BatchColumns, BatchColumns, Dropped]:
            return (columns := self.read(batch)), *self.rows_to_fit(columns)

        return once(batch, (self._complete_columns, self.where_node, self.weights), choose)

    def incomplete(self, batch: Batch) -> np.ndarray:
        """Which rows `rows_to_fit` counts as missing."""
        missing = self._masks(batch).missing
        return np.zeros(batch.frame.height, dtype=bool) if missing is None else missing.to_numpy()

    def fitted(self, batch: Batch) -> np.ndarray:
        """Which rows `rows_to_fit` keeps."""
        keep = self._masks(batch).keep
        return np.ones(batch.frame.height, dtype=bool) if keep is None else keep.to_numpy()

    @np.errstate(all="ignore")
    def _masks(self, batch: Batch) -> RowMasks:
        return row_masks(
            self.read(batch), self._complete_columns, self.where_node, self.weights_node
        )

    def for_scoring(self, where: str | None) -> FormulaDesign:
        """The design for rows that need no keys or instruments, and meet this other condition."""
        condition = None if where is None else parse_expression(where)
        if condition:
            check_calls(condition)
            fitted = (
                n for tree in (*self._row_trees, self.where_node) if tree for n in tree.walk()
            )
            if any(node.kind == "literal" and node.keywords for node in fitted):
                condition = condition.with_constants(self.kinds)  # `pi` means what it did
        return replace(self.without_instruments(), keys=(), where_node=condition, removed=())

    def with_kinds_of(self, table: Table) -> FormulaDesign:
        """The design, ready for a condition on columns that the fit didn't use."""
        tested = (*columns_of(self.where_node), *inputs_of(self.where_node))
        added = {
            name: usable_kind(name, table.schema[name]) for name in tested if name not in self.kinds
        }
        design = replace(self, kinds={**self.kinds, **added})
        design.check_expressions()
        return design

    def check_expressions(self) -> None:
        """Refuse a response, weights or condition that makes no sense for these columns."""
        require_numbers(self.response_node, self.kinds)
        if weights := self.weights_node:
            if kind_of(weights, self.kinds) not in ("number", "logical"):
                source = f"in column {self.weights!r}" if weights.kind == "name" else weights.label
                raise GramfitError(f"The weights {source} must be numbers.")
            for node in filter(is_learned, weights.walk()):
                raise node.error(f"Weights come from each row alone, so can't use {node.value}().")
        for call in self.offsets:
            argument_kinds(call, self.kinds)
        for node in filter(None, (self.response_node, self.where_node, weights, *self.offsets)):
            if not node.columns():
                raise node.error("This needs a column. A name such as 2024 goes in `backticks`.")
        for node in self.learned_calls().values():
            if not node.columns():
                raise node.error(f"{node.value}() needs a column.")
        if self.where_node:
            if kind_of(self.where_node, self.kinds) != "logical":
                raise self.where_node.error("`where` must be a condition, such as age >= 18.")
            for node in filter(is_learned, self.where_node.walk()):
                raise node.error(f"`where` judges each row alone, so it can't use {node.value}().")

    def check_columns(self) -> None:
        """Refuse too many columns, before naming any, and then two of one name."""
        widths = self.widths + self._instrument_widths
        if sum(widths) > MAX_COLUMNS:
            widest = (self.coded_terms + self.instrument_terms)[widths.index(max(widths))]
            label = widest.label(self.variables)
            raise GramfitError(
                f"The formula makes {sum(widths):,} columns, and the limit is "
                f"{MAX_COLUMNS:,}. The widest term is {label}, with {max(widths):,}."
            )
        name, count = Counter((INTERCEPT, *self.names)).most_common(1)[0]
        if count > 1:
            raise GramfitError(f"Two coefficients would be called {name!r}. Rename a column.")


def columns_read_as(kind: Kind, trees: Iterable[Node | None]) -> tuple[str, ...]:
    """The columns in whose text these expressions ask the table to find values of a kind."""
    nodes = (node for tree in trees if tree for node in tree.walk())
    calls = (n for n in nodes if (function := function_of(n)) and function.reads_as == kind)
    return tuple(dict.fromkeys(name for call in calls for name in call.columns()))


def _refuse_zones(times: pl.Series, zoned: bool) -> None:
    """A time without a zone is no instant, so it can't be set against one that has a zone."""
    if is_time(times.dtype) and times.null_count() < len(times):
        then, now = ("a", "none") if zoned else ("no", "one")
        advice = "Give them their zone or offset" if zoned else "Take the zone or offset off"
        raise GramfitError(
            f"The times in column {times.name!r} had {then} time zone when the model was fitted, "
            f"but here they have {now}. {advice}."
        )


def _uses_days(node: Node, kinds: Mapping[str, Kind]) -> bool:
    """Whether a date is used as a number."""
    if node.kind == "name":
        return kinds[node.value] == "date"
    if node.kind == "chain" and node.operators[0] in (*COMPARISONS, "%in%"):
        return False
    if (function := function_of(node)) and "dates" in function.takes:
        return False
    if function and function.reads_as == "date":
        return True
    return any(_uses_days(arg, kinds) for arg in node.args)
