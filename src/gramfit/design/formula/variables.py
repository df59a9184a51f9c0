"""A variable of a formula, such as `area`, `poly(age, 2)` or `factor(rooms)`, and its values."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from gramfit.core.errors import listing, suggestion
from gramfit.core.numbering import factorize
from gramfit.core.tables import fold
from gramfit.design.formula.columns import BatchColumns, UnseenLevel
from gramfit.design.formula.contrasts import INDICATORS, TREATMENT, Contrast
from gramfit.design.formula.evaluation import (
    argument_values,
    evaluate,
    finite_values,
    require_finite,
    series_of,
)
from gramfit.design.formula.functions import Constants, call_of, function_of
from gramfit.design.formula.functions.base import Basis, Binning, Factor, Kind
from gramfit.design.formula.kinds import argument_kinds, kind_of, leaf
from gramfit.design.formula.tree import Node, literal_text

# Text; a number; 0 or 1 for a condition; days for a date; the position of an interval.
Level = Any


@dataclass(frozen=True)
class Variable:
    node: Node
    subject: Node  # the node without any factor() around it
    level_kind: Kind | Literal["interval"] | None  # None unless this is a factor
    levels: tuple[Level, ...] = ()  # the reference first
    contrast: Contrast = TREATMENT
    ranks: tuple[int, ...] = ()  # the levels' places in a declared order that isn't alphabetical

    @property
    def is_explicit(self) -> bool:
        """Whether factor() made it a factor."""
        return self.node is not self.subject

    @property
    def learns_levels(self) -> bool:
        """A bare condition always has FALSE and TRUE, as in R."""
        return self.is_explicit or self.level_kind in ("text", "interval")

    @property
    def is_measured(self) -> bool:
        """Whether the values matter, and not just which of them are equal."""
        return self.level_kind in (None, "interval")

    @cached_property
    def _positions(self) -> dict[Level, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def level_labels(self, levels: Sequence[Level], constants: Constants) -> list[str]:
        if isinstance(function := function_of(self.subject), Binning):
            labels = function.labels(call_of(self.subject, constants))
            return [labels[level] for level in levels]
        if self.level_kind == "date":
            moments = (np.datetime64(round(level * 86_400_000), "ms") for level in levels)
            return [str(m).removesuffix(".000").removesuffix("T00:00:00") for m in moments]
        return [literal_text(bool(x) if self.level_kind == "logical" else x) for x in levels]

    def lookalike_levels(self) -> list[str]:
        """The first levels that differ only in letter case, spaces or a final full stop."""
        spellings: dict[str, list[str]] = {}
        for level in self.levels if self.level_kind == "text" else ():
            spellings.setdefault(fold(level).rstrip("."), []).append(level)
        return next((alike for alike in spellings.values() if len(alike) > 1), [])

    def coding(self, full: bool) -> Contrast:
        """How a factor is coded in a term. If `full`, the term needs a column for every level."""
        return INDICATORS if full else self.contrast

    def coded(self, full: bool, codes: np.ndarray | None = None) -> np.ndarray:
        """A factor's columns as int8, with a row for each of these levels, or for all."""
        codes = np.arange(len(self.levels)) if codes is None else codes
        matrix = np.zeros((len(codes), self.width(full)), np.int8)
        for columns, values in self.coding(full).entries(codes, len(self.levels)):
            matrix[np.arange(len(codes)), columns] = 1 if values is None else values
        return matrix

    def column_labels(self, full: bool, constants: Constants) -> list[str]:
        label = self.node.label
        if self.level_kind:
            levels = [self.levels[k] for k in self.coding(full).column_levels(len(self.levels))]
            return [f"{label}[{level}]" for level in self.level_labels(levels, constants)]
        width = self.width(full)
        return [label] if width == 1 else [f"{label}[{k + 1}]" for k in range(width)]

    def width(self, full: bool) -> int:
        if self.level_kind:
            return len(self.coding(full).column_levels(len(self.levels)))
        function = function_of(self.node)
        return function.width(call_of(self.node)) if isinstance(function, Basis) else 1

    def numbers(self, columns: BatchColumns, constants: Constants) -> list[np.ndarray]:
        """The columns of a variable that is no factor."""
        node, function = self.node, function_of(self.node)
        if not isinstance(function, Basis):
            return [finite_values(node, columns, constants)]
        basis = function.columns(
            call_of(node, constants), *argument_values(node, columns, constants)
        )
        return [require_finite(column, node.label, columns) for column in basis]

    def levels_in(self, columns: BatchColumns, constants: Constants, most: int) -> frozenset[Level]:
        """The levels of a factor in these rows, cut off somewhere beyond `most`."""
        values, _ = self._factorized(columns, constants)
        return frozenset(_levels(values.head(2 * most)))

    def codes(self, columns: BatchColumns, constants: Constants) -> np.ndarray:
        """Each row's position among the levels, as int32."""
        if not columns.size:
            return np.empty(0, np.int32)
        positions, places = self.positions(columns, constants)
        return positions.take(places)

    def positions(
        self, columns: BatchColumns, constants: Constants
    ) -> tuple[np.ndarray, np.ndarray]:
        """`codes` in two steps: those of the distinct values, and each row's place among them."""
        positions, places = self._look_up(columns, constants)
        if positions.min(initial=0) < 0:
            row = int(positions[places].argmin())
            values, _ = self._factorized(columns, constants)
            (level,) = _levels(values.slice(int(places[row]), 1))
            raise self._unseen(level, columns.locate(row), constants)
        return positions, places

    def is_known(self, columns: BatchColumns, constants: Constants) -> pl.Series:
        """Which rows have one of the levels."""
        positions, places = self._look_up(columns, constants)
        return pl.Series((positions >= 0)[places])

    def with_levels(
        self, levels: Collection[Level], schema: Mapping[str, pl.DataType], constants: Constants
    ) -> Variable:
        """With these levels and any that it has: the reference, then the rest in order.

        The order is the one that the column declares, and else ascending. New levels that a
        declared order has no place for come last.
        """
        found = [*self.levels, *sorted(set(levels).difference(self.levels))]
        rank = dict(zip(self.levels, self.ranks, strict=False))
        dtype = schema.get(leaf(self.subject).value) if self.level_kind == "text" else None
        if isinstance(dtype, pl.Enum) and not dtype.categories.is_sorted():
            rank = {level: i for i, level in enumerate(dtype.categories.to_list())}
        is_declared = all(level in rank for level in found)
        if is_declared:
            found.sort(key=rank.__getitem__)
        elif list(self.levels[1:]) == sorted(self.levels[1:]):  # else an order was declared
            found.sort()
        reference = self.levels[0] if self.levels else self._reference(found, constants)
        ordered = (reference, *(level for level in found if level != reference))
        ranks = tuple(rank[level] for level in ordered if is_declared)
        return replace(self, levels=ordered, ranks=ranks)

    def _reference(self, levels: list[Level], constants: Constants) -> Level:
        """The level that the outermost factor() with a reference names, or else the first."""
        node = self.node
        while isinstance(function := function_of(node), Factor):
            if (reference := function.reference(call_of(node))) is not None:
                wanted, labels = literal_text(reference), self.level_labels(levels, constants)
                if wanted in labels:
                    return levels[labels.index(wanted)]
                hint = suggestion(wanted, labels) or f" The levels are {listing(labels)}."
                message = f"The reference level {wanted!r} isn't in the rows used.{hint}"
                raise UnseenLevel(str(node.args[1].error(message)))
            node = node.args[0].bare()
        return levels[0]

    def _look_up(
        self, columns: BatchColumns, constants: Constants
    ) -> tuple[np.ndarray, np.ndarray]:
        """`positions`, with -1 for a level that the factor doesn't have."""
        if not self.learns_levels:
            truths = finite_values(self.subject, columns, constants)
            return np.arange(2, dtype=np.int32), truths.astype(np.uint8)
        values, places = self._factorized(columns, constants)
        return np.array([self._positions.get(x, -1) for x in _levels(values)], np.int32), places

    def _factorized(
        self, columns: BatchColumns, constants: Constants
    ) -> tuple[pl.Series, np.ndarray]:
        """The distinct values in these rows, and each row's place among them."""
        if self.subject not in columns.factorized:
            is_text = self.level_kind == "text"
            keys = (self._text if is_text else self._keys)(columns, constants)
            columns.factorized[self.subject] = factorize(keys)
        return columns.factorized[self.subject]

    def _text(self, columns: BatchColumns, constants: Constants) -> pl.Series:
        text = series_of(self.subject, columns, constants)
        if self.subject.kind != "name" and text.has_nulls():  # a condition in it is undefined
            require_finite(np.where(text.is_null(), np.nan, 0), self.subject.label, columns)
        return text

    def _keys(self, columns: BatchColumns, constants: Constants) -> pl.Series:
        """The numbers that tell the levels apart."""
        node = self.subject
        if isinstance(function := function_of(node), Binning):
            values = require_finite(evaluate(node.args[0], columns, constants), node.label, columns)
            return pl.Series(function.positions(call_of(node, constants), values, columns.locate))
        keys = finite_values(node, columns, constants)
        if keys.dtype.kind != "f":
            return pl.Series(keys)
        whole = keys.astype(np.int32)  # integers are numbered without hashing
        return pl.Series(whole if (whole == keys).all() else keys)

    def _unseen(self, level: Level, place: str, constants: Constants) -> UnseenLevel:
        label, *known = self.level_labels([level, *self.levels], constants)
        name = f"Column {self.subject.value!r}" if self.subject.kind == "name" else self.node.label
        return UnseenLevel(
            f"{name} has the level {label!r} at {place}, which the model was not fitted to. "
            f"Its levels are {listing(known)}."
        )


class CodedTerm(NamedTuple):
    """How one term is made from the variables of a design."""

    variables: tuple[int, ...]  # their positions
    full: tuple[int, ...]  # the factors among them that have a column for every level

    def label(self, variables: Sequence[Variable]) -> str:
        return ":".join(variables[i].node.label for i in self.variables)

    def strides(self, variables: Sequence[Variable]) -> Iterator[tuple[int, int]]:
        """Each variable's position, and the product of the widths of those before it."""
        stride = 1
        for i in self.variables:
            yield i, stride
            stride *= variables[i].width(i in self.full)


def variable(node: Node, kinds: Mapping[str, Kind]) -> Variable:
    """Check a variable against the kinds of its columns. A factor has yet to learn its levels."""
    subject, outermost, contrast = node, function_of(node), None
    while isinstance(factor := function_of(subject), Factor):
        contrast = contrast or factor.contrast(call_of(subject))
        subject = subject.args[0].bare()
    kind: Kind | Literal["interval"]
    if isinstance(outermost, Basis) or isinstance(function_of(subject), Binning):
        argument_kinds(subject, kinds)
        kind = "number" if isinstance(outermost, Basis) else "interval"
    else:
        kind = kind_of(subject, kinds)
    if not node.columns():
        raise node.error(f"{node.label} is a constant: a term needs a column.")
    if isinstance(outermost, Factor):
        return Variable(node, subject, kind, contrast=contrast or TREATMENT)
    if kind in ("number", "date"):
        return Variable(node, subject, None)
    return Variable(node, subject, kind, (0, 1) if kind == "logical" else ())


def _levels(values: pl.Series) -> list[Level]:
    return list(map(_level, values.to_numpy())) if values.dtype.is_float() else values.to_list()


def _level(number: np.generic) -> int | float:
    """One level for 4 and 4.0, for 0.1 in either width of float, and for 0.1 + 0.2 and 0.3."""
    value: Any = number.item()
    if value != int(value):
        value = float(f"{float(str(number)):.15g}")
    return int(value) if value == int(value) and abs(value) < 2**64 else value
