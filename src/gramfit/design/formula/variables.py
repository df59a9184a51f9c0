"""A variable of a formula, such as `area`, `poly(age, 2)` or `factor(rooms)`, and its values."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError, listing, suggestion
from gramfit.core.numbering import distinct, places
from gramfit.core.tables import fold
from gramfit.design.formula import bases
from gramfit.design.formula.columns import BatchColumns, UnseenLevel
from gramfit.design.formula.evaluation import Constants, evaluate, finite_values, require_finite
from gramfit.design.formula.functions import FACTORS, kind_of, leaf, options, require_numbers
from gramfit.design.formula.tree import Node, literal_text

# Text; a number; 0 or 1 for a condition; days for a date; the position of an interval.
Level = Any


@dataclass(frozen=True)
class Variable:
    node: Node
    subject: Node  # the node without any factor() around it
    level_kind: str | None  # a kind of value, or "interval"; None unless this is a factor
    levels: tuple[Level, ...] = ()  # the reference first

    @property
    def is_explicit(self) -> bool:
        return self.node is not self.subject

    @property
    def learns_levels(self) -> bool:
        """A bare condition always has FALSE and TRUE, as in R."""
        return self.is_explicit or self.level_kind in ("text", "interval")

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.levels)

    @cached_property
    def _positions(self) -> dict[Level, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def level_labels(self, levels: Sequence[Level], constants: Constants) -> list[str]:
        if self.level_kind == "interval":
            labels = bases.interval_labels(self.subject, constants.get(self.subject.code, ()))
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

    def column_labels(self, full: bool, constants: Constants) -> list[str]:
        label = self.node.label
        if self.level_kind:
            levels = self.levels if full else self.levels[1:]
            return [f"{label}[{level}]" for level in self.level_labels(levels, constants)]
        degree = self.width(full)
        return [label] if degree == 1 else [f"{label}[{k + 1}]" for k in range(degree)]

    def width(self, full: bool) -> int:
        if self.level_kind:
            return len(self.levels) - (not full)
        return options(self.node)["degree"] if self.node.calls("poly") else 1

    def numbers(self, columns: BatchColumns, constants: Constants) -> list[np.ndarray]:
        """The columns of a variable that is no factor."""
        node = self.node
        if not node.calls("poly"):
            return [finite_values(node, columns, constants)]
        x, given = evaluate(node.args[0], columns, constants), options(node)
        if given["raw"]:
            powers = [x**k for k in range(1, given["degree"] + 1)]
        else:
            powers = bases.orthogonal_polynomials(x, constants[node.code])
        return [require_finite(power, node.label, columns) for power in powers]

    def levels_in(self, columns: BatchColumns, constants: Constants, most: int) -> frozenset[Level]:
        """The levels of a factor in these rows, cut off somewhere beyond `most`."""
        if self.level_kind == "text":
            return frozenset(self._text(columns).unique().head(most + 1).to_list())
        found = distinct(pl.Series(self._keys(columns, constants)).to_frame()).head(2 * most)
        return frozenset(map(_level, found.to_series().to_numpy()))

    def codes(self, columns: BatchColumns, constants: Constants) -> np.ndarray:
        """Each row's position among the levels, as int32."""
        if self.level_kind == "text":
            text = self._text(columns)
            known = text.cast(self._enum, strict=False)
            if known.has_nulls():
                row = known.is_null().arg_true()[0]
                raise self._unseen(text[row], columns.locate(row), constants)
            return known.to_physical().to_numpy().astype(np.int32)
        keys = self._keys(columns, constants)
        if not self.learns_levels:
            return keys.astype(np.int32)
        found = distinct(frame := pl.Series(keys).to_frame())
        positions = [self._positions.get(_level(key), -1) for key in found.to_series().to_numpy()]
        codes = np.array(positions, dtype=np.int32)[places(frame, found)]
        if -1 in positions:
            row = int(codes.argmin())
            raise self._unseen(_level(keys[row]), columns.locate(row), constants)
        return codes

    def ordered(
        self, levels: Collection[Level], schema: Mapping[str, pl.DataType], constants: Constants
    ) -> tuple[Level, ...]:
        """These levels and any that the variable has: the reference, then the rest in order."""
        new = sorted(set(levels).difference(self.levels))
        found = [*self.levels, *new]
        dtype = schema[leaf(self.subject).value] if self.level_kind == "text" else None
        if isinstance(dtype, pl.Enum):
            rank = {level: i for i, level in enumerate(dtype.categories.to_list())}
            if all(level in rank for level in found):
                found.sort(key=rank.__getitem__)
        elif list(self.levels[1:]) == sorted(self.levels[1:]):  # else an order was declared
            found.sort()
        reference = self.levels[0] if self.levels else self._reference(found, constants)
        return (reference, *(level for level in found if level != reference))

    def _reference(self, levels: list[Level], constants: Constants) -> Level:
        call = self.node
        while call.calls(*FACTORS) and options(call)["ref"] is None:
            call = call.args[0].bare()
        if not call.calls(*FACTORS):
            return levels[0]
        wanted, labels = literal_text(options(call)["ref"]), self.level_labels(levels, constants)
        if wanted not in labels:
            hint = suggestion(wanted, labels) or f" The levels are {listing(labels)}."
            message = f"The reference level {wanted!r} isn't in the rows used.{hint}"
            raise UnseenLevel(str(call.args[1].error(message)))
        return levels[labels.index(wanted)]

    def _text(self, columns: BatchColumns) -> pl.Series:
        return columns.series(leaf(self.subject).value)

    def _keys(self, columns: BatchColumns, constants: Constants) -> np.ndarray:
        """The numbers that tell the levels apart."""
        call = self.subject
        if self.level_kind != "interval":
            keys = finite_values(call, columns, constants)
            if keys.dtype.kind == "f" and ((whole := keys.astype(np.int32)) == keys).all():
                return whole  # integers are numbered without hashing
            return keys
        values = require_finite(evaluate(call.args[0], columns, constants), call.label, columns)
        found = bases.intervals(call, constants.get(call.code, ()), values)
        if found.min() < 0:
            row = int(found.argmin())
            raise GramfitError(
                f"{call.label} has no interval for {values[row]:g} at {columns.locate(row)}. Give "
                "breaks that cover every value, as in c(-Inf, 0, 10, Inf)."
            )
        return found

    def _unseen(self, level: Level, place: str, constants: Constants) -> UnseenLevel:
        label, *known = self.level_labels([level, *self.levels], constants)
        name = f"Column {self.subject.value!r}" if self.subject.kind == "name" else self.node.label
        return UnseenLevel(
            f"{name} has the level {label!r} at {place}, which the model was not fitted to. "
            f"Its levels are {listing(known)}."
        )


def variable(node: Node, kinds: Mapping[str, str]) -> Variable:
    """Check a variable against the kinds of its columns. A factor has yet to learn its levels."""
    subject = node
    while subject.calls(*FACTORS):
        subject = subject.args[0].bare()
    if subject.calls("cut") or node.calls("poly"):
        require_numbers(subject.args[0], kinds)
        kind = "interval" if subject.calls("cut") else "number"
    else:
        kind = kind_of(subject, kinds)
    if not node.columns():
        raise node.error(f"{node.label} is a constant: a term needs a column.")
    if subject is node and kind in ("number", "date"):
        return Variable(node, subject, None)
    return Variable(node, subject, kind, (0, 1) if subject is node and kind == "logical" else ())


def _level(number: np.generic) -> int | float:
    """One level for 4 and 4.0, for 0.1 in either width of float, and for 0.1 + 0.2 and 0.3."""
    value: Any = number.item()
    if value != int(value):
        value = float(f"{float(str(number)):.15g}")
    return int(value) if value == int(value) and abs(value) < 2**64 else value
