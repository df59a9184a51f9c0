"""All that a design consists of, and what follows from that without data."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError, listing
from gramfit.core.rows import MAX_COLUMNS
from gramfit.core.tables import Batch, Reading
from gramfit.core.times import is_time, is_zoned
from gramfit.design.base import Term
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.evaluation import Constants
from gramfit.design.formula.functions import CALENDAR, is_learned, kind_of, require_numbers
from gramfit.design.formula.parser import COMPARISONS
from gramfit.design.formula.selection import select_rows, sift
from gramfit.design.formula.tree import Node
from gramfit.design.formula.variables import Variable


class Coding(NamedTuple):
    """How one term is made."""

    variables: tuple[int, ...]  # positions in Recipe.variables
    full: tuple[int, ...]  # the factors among them whose reference level has a column too


@dataclass(frozen=True)
class Recipe:
    text: str
    response_node: Node
    intercept: bool
    variables: tuple[Variable, ...]
    codings: tuple[Coding, ...]
    constants: Constants
    where_node: Node | None
    weights: str | None
    keys: tuple[str, ...]
    kinds: Mapping[str, str]  # of each column that is computed with, which a key need not be
    remarks: tuple[str, ...]  # on how the formula was read
    readings: Mapping[str, Reading]  # of each of those columns that holds numbers or dates

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The predictor columns, without the intercept. A term's first variable varies fastest."""
        names: list[str] = []
        for coding, width in zip(self.codings, self.widths, strict=True):
            if width:
                labels = [v.column_labels(full, self.constants) for v, full in self.parts(coding)]
                names.extend(":".join(reversed(parts)) for parts in product(*reversed(labels)))
        return tuple(names)

    @property
    def width(self) -> int:
        return len(self.names)

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The number of columns of each coding."""
        return tuple(math.prod(v.width(full) for v, full in self.parts(c)) for c in self.codings)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The terms that have columns, in order."""
        terms, start = [], 0
        for coding, width in zip(self.codings, self.widths, strict=True):
            if width:
                parts = [self.variables[i].node.label for i in coding.variables]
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
    def predict_columns(self) -> tuple[str, ...]:
        """The source columns that `encode_new` reads."""
        return tuple(dict.fromkeys(name for v in self.variables for name in v.node.columns()))

    @cached_property
    def fit_columns(self) -> tuple[str, ...]:
        """The source columns that `encode` reads."""
        tested = self.where_node.columns() if self.where_node else ()
        return tuple(dict.fromkeys(self._complete_columns + tested))

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The source columns that must be read as text, even where they look like numbers."""
        return tuple(name for name, kind in self.kinds.items() if kind == "text")

    @property
    def measured_columns(self) -> tuple[str, ...]:
        """The source columns whose values count as amounts, and not only as levels or keys."""
        nodes = [self.response_node, *(v.subject for v in self.variables if _counts(v))]
        weights = () if self.weights is None else (self.weights,)
        return (*(name for node in nodes for name in node.columns()), *weights)

    @property
    def number_columns(self) -> tuple[str, ...]:
        """The source columns that stand in number()."""
        return in_number([self.response_node, self.where_node, *(v.node for v in self.variables)])

    @cached_property
    def contrasts(self) -> dict[int, np.ndarray]:
        """The factors that are compared with their reference level, by position in `variables`.

        Each has, for each column, the level that the column compares with it, or else -1.
        """
        found: dict[int, np.ndarray] = {}
        start = 0
        for coding, width in zip(self.codings, self.widths, strict=True):
            stride = 1
            for i, (variable, full) in zip(coding.variables, self.parts(coding), strict=True):
                if width and variable.level_kind and not full:
                    levels = found.setdefault(i, np.full(len(self.names), -1))
                    compared = np.arange(width) // stride % variable.width(full)
                    levels[start : start + width] = 1 + compared
                stride *= variable.width(full)
            start += width
        return found

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences for the summary."""
        notes = list(self.remarks)
        numeric = [self.response_node, *(v.subject for v in self.variables if _counts(v))]
        if "date" in self.kinds.values() and any(_uses_days(n, self.kinds) for n in numeric):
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

    @cached_property
    def _complete_columns(self) -> tuple[str, ...]:
        weights = () if self.weights is None else (self.weights,)
        names = self.response_node.columns() + self.predict_columns + weights + self.keys
        return tuple(dict.fromkeys(names))

    @cached_property
    def _code_columns(self) -> frozenset[str]:
        """The columns whose values only ever name levels."""
        nodes = [v.subject for v in self.variables if v.is_explicit and v.subject.kind == "name"]
        codes = {node.value for node in nodes}
        if codes:
            others = (v.subject for v in self.variables if v.subject.kind != "name" or _counts(v))
            for node in (self.response_node, *others):
                codes.difference_update(node.columns())
        return frozenset(codes - {self.weights})

    def parts(self, coding: Coding) -> Iterator[tuple[Variable, bool]]:
        return ((self.variables[i], i in coding.full) for i in coding.variables)

    def learned_calls(self) -> dict[str, Node]:
        """The calls that need constants, by their code."""
        trees = [self.response_node, *(v.node for v in self.variables if v.node.args)]
        return {node.code: node for tree in trees for node in tree.walk() if is_learned(node)}

    def basis_calls(self) -> dict[str, Node]:
        """Those of them that decide no levels: scale, center and poly, outside any factor."""
        factors = {part.code for v in self.variables if v.level_kind for part in v.node.walk()}
        return {code: call for code, call in self.learned_calls().items() if code not in factors}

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
        return select_rows(columns, self._complete_columns, self.where_node, self.weights)

    @np.errstate(all="ignore")
    def incomplete(self, batch: Batch) -> np.ndarray:
        """Which rows `rows_to_fit` counts as missing."""
        return sift(self.read(batch), self._complete_columns, self.where_node, self.weights).missing

    @np.errstate(all="ignore")
    def fitted(self, batch: Batch) -> np.ndarray:
        """Which rows `rows_to_fit` keeps."""
        keep = sift(self.read(batch), self._complete_columns, self.where_node, self.weights).keep
        return np.ones(batch.frame.height, dtype=bool) if keep is None else keep

    def rows_to_predict(self, batch: Batch) -> tuple[BatchColumns, Dropped]:
        columns = self._read(batch, self.predict_columns)
        return select_rows(columns, self.predict_columns)

    def check_expressions(self) -> None:
        """Refuse a response, weights or condition that makes no sense for these columns."""
        require_numbers(self.response_node, self.kinds)
        if self.weights is not None and self.kinds[self.weights] not in ("number", "logical"):
            raise GramfitError(f"The weights in column {self.weights!r} must be numbers.")
        for node in filter(None, (self.response_node, self.where_node)):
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
        if sum(self.widths) > MAX_COLUMNS:
            widest = self.codings[self.widths.index(max(self.widths))]
            label = ":".join(v.node.label for v, _ in self.parts(widest))
            raise GramfitError(
                f"The formula makes {sum(self.widths):,} columns, and the limit is "
                f"{MAX_COLUMNS:,}. The widest term is {label}, with {max(self.widths):,}."
            )
        name, count = Counter(("(Intercept)", *self.names)).most_common(1)[0]
        if count > 1:
            raise GramfitError(f"Two coefficients would be called {name!r}. Rename a column.")


def in_number(trees: Iterable[Node | None]) -> tuple[str, ...]:
    """The columns that these expressions hand to number()."""
    calls = (node for tree in trees if tree for node in tree.walk() if node.calls("number"))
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


def _counts(variable: Variable) -> bool:
    """Whether the values matter, and not just which of them are equal."""
    return variable.level_kind in (None, "interval")


def _uses_days(node: Node, kinds: Mapping[str, str]) -> bool:
    if node.kind == "name":
        return kinds[node.value] == "date"
    if node.calls(*CALENDAR) or node.kind == "chain" and node.marks[0] in (*COMPARISONS, "%in%"):
        return False
    return any(_uses_days(arg, kinds) for arg in node.args)
