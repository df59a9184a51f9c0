"""What a function of the formula language is. Most are a Transform, Basis, Binning or Factor."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from gramfit.design.formula.contrasts import CONTRASTS, Contrast
from gramfit.design.formula.tree import Node

MAX_DEGREE = 25  # of polynomials and splines

Kind = Literal["number", "logical", "date", "text"]  # of a column, or of an expression's value

# What an argument must be. "dates" arrive as a Polars series of the times on the clock, and
# "anything" as a series if it is text or dates. The others are float64 arrays, in which a condition
# is 0 or 1 and a date is a number of days.
Argument = Literal["numbers", "dates", "column", "anything"]


class Option(NamedTuple):
    """An argument that is written out as a value, such as a degree."""

    default: object
    is_valid: Callable[[object], bool] = lambda value: isinstance(value, bool)
    rule: str = "TRUE or FALSE"  # completes "... must be"


def count_up_to(most: int, default: int | None) -> Option:
    rule = f"a whole number from 1 to {most:,}"
    return Option(default, lambda value: type(value) is int and 1 <= value <= most, rule)


class Call(NamedTuple):
    """A checked call, as its function sees it."""

    node: Node
    arguments: tuple[Node, ...]  # those that are expressions
    options: Mapping[str, Any]  # with the defaults filled in
    constants: tuple[float, ...] = ()  # what it learned; a saved model keeps them


class Summary(Protocol):
    """What a function needs to know of some rows in order to learn from them. It pickles."""

    def merge(self, other: Self) -> Self: ...


class Function:
    takes: tuple[Argument, ...] = ("numbers",)
    variadic = False  # the last of `takes` may be repeated
    options: Mapping[str, Option] = {}  # they follow the arguments, by name or in this order
    reads_as: Kind | None = None  # the table is to find values of this kind in the column's text

    def check(self, call: Call) -> None:
        """Refuse options that are valid one by one, but not together."""

    def powers(self, call: Call) -> range | None:
        """If the values are polynomials in the argument, the powers of it that they combine."""
        return None

    def derivatives(self, call: Call, *values: Any) -> Sequence[np.ndarray | float] | None:
        """A transform's with respect to each argument, or a basis's of each column; or None."""
        return None

    def learns(self, call: Call) -> bool:
        """Whether a row's value depends on other rows. Only then are the next three called."""
        return False

    def summarise(self, call: Call, values: np.ndarray, counts: np.ndarray | None) -> Summary:
        """From one batch's finite values of the first argument, and any frequency weights."""
        raise NotImplementedError

    def learn(self, call: Call, summary: Any) -> tuple[float, ...]:
        """The constants, from the merged summaries of all batches."""
        raise NotImplementedError

    def accepts(self, call: Call) -> bool:
        """Whether it can work with the call's finite constants, which may come from a file."""
        raise NotImplementedError


class Transform(Function, ABC):
    """One value for each row, so it can be part of any expression."""

    def kind(self, call: Call, arguments: Sequence[Kind]) -> Kind:
        return "number"

    @abstractmethod
    def apply(self, call: Call, *values: Any) -> np.ndarray | pl.Series:
        """float64 values, NaN where an argument is missing; or a series of text or dates."""


class Basis(Function, ABC):
    """A whole term of numeric columns."""

    @abstractmethod
    def width(self, call: Call) -> int: ...

    @abstractmethod
    def columns(self, call: Call, *values: Any) -> list[np.ndarray]: ...


class Binning(Function, ABC):
    """A whole term that is a factor, whose levels are intervals of its argument."""

    @abstractmethod
    def labels(self, call: Call) -> list[str]: ...

    @abstractmethod
    def positions(self, call: Call, values: np.ndarray, locate: Callable[[int], str]) -> np.ndarray:
        """Each value's position among the labels. `locate` names a row, for an error."""


class Offset(Function):
    """A whole term whose coefficient is 1, and is not fitted."""

    def apply(self, call: Call, *values: np.ndarray) -> np.ndarray:
        return values[0]

    def derivatives(self, call: Call, *values: Any) -> list[float]:
        return [1.0]


class Factor(Function):
    """A whole term whose levels are the distinct values of its argument."""

    takes = ("anything",)
    options = {
        "ref": Option(
            None,
            lambda value: isinstance(value, str | int | float),
            "a number, or a level in quotes",
        ),
        "contrasts": Option(None, CONTRASTS.__contains__, '"treatment" or "sum", in quotes'),
    }

    def reference(self, call: Call) -> str | float | None:
        level: str | float | None = call.options["ref"]
        return level

    def contrast(self, call: Call) -> Contrast | None:
        return CONTRASTS.get(call.options["contrasts"])
