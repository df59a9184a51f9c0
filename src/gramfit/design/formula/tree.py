"""The syntax tree of formulas and expressions, and its spelling as text."""

from __future__ import annotations

import math
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gramfit.core.errors import GramfitError

# Anything beyond ASCII is a letter, combining accents too, except spaces and the dashes and
# curly quotes that word processors put in.
_LETTER = r"(?:[A-Za-z_]|[^\x00-\x7f\s\u2010-\u201f\u2212])"
NAME = rf"(?:{_LETTER}|\.(?={_LETTER}))(?:[A-Za-z0-9_.]+|{_LETTER})*+"
WORDS = {"TRUE": True, "True": True, "FALSE": False, "False": False, "Inf": float("inf")}
CONSTANTS = {"pi": math.pi}  # unless the data has a column of that name
_is_name = re.compile(NAME).fullmatch

NodeKind = Literal["literal", "name", "dot", "group", "unary", "chain", "call"]


@dataclass(frozen=True, slots=True)
class Node:
    """A piece of an expression.

    kind      value                   args
    literal   number, text or bool    (`keywords` holds the name of a constant)
    name      the column
    dot
    group                             the inside
    unary     "+", "-" or "!"         the operand
    chain                             the operands, with `operators` between them
    call      the function            its arguments, with their `keywords`, "" for none

    The operators of a chain bind equally tightly and apply from the left, so that a sum of
    thousands of columns is one node deep.
    """

    kind: NodeKind
    value: Any = None
    args: tuple[Node, ...] = ()
    operators: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    source: str = field(default="", compare=False, repr=False)
    at: int = field(default=0, compare=False, repr=False)

    def error(self, message: str) -> GramfitError:
        """An error that points at this node."""
        return error_at(self.source, self.at, message)

    def walk(self) -> Iterator[Node]:
        """This node and all within it, in the order of the text."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.args))

    def columns(self) -> tuple[str, ...]:
        """The names mentioned, each once."""
        if self.kind == "name":
            return (self.value,)
        return tuple(dict.fromkeys(node.value for node in self.walk() if node.kind == "name"))

    def with_constants(self, columns: Container[str]) -> Node:
        """With each of `CONSTANTS` as a literal, unless it is among the columns."""
        if self.kind == "name" and self.value in CONSTANTS and self.value not in columns:
            return replace(
                self, kind="literal", value=CONSTANTS[self.value], keywords=(self.value,)
            )
        if not self.args or not any(name in self.source for name in CONSTANTS):
            return self
        return replace(self, args=tuple(arg.with_constants(columns) for arg in self.args))

    def bare(self) -> Node:
        """Without enclosing parentheses."""
        return self.args[0].bare() if self.kind == "group" else self

    def constant(self) -> Any:
        """The value of a literal, a signed number or a c() of those; None for anything else."""
        if self.kind == "call" and self.value == "c" and not any(self.keywords):
            values = tuple(arg.constant() for arg in self.args)
            return None if any(v is None or isinstance(v, tuple) for v in values) else values
        if self.kind == "unary" and self.value != "!":
            number = self.args[0].constant()
            if type(number) in (int, float):
                return -number if self.value == "-" else number
        return self.value if self.kind == "literal" else None

    @property
    def code(self) -> str:
        """Standard text that parses to this node again."""
        return _spell(self, backticks=True)

    @property
    def label(self) -> str:
        """The same text for people to read: names go without backticks."""
        return _spell(self, backticks=False)


def nodes_of(*trees: Node | None) -> Iterator[Node]:
    """Every node in each of these."""
    return (node for tree in trees if tree for node in tree.walk())


def columns_of(*trees: Node | None) -> tuple[str, ...]:
    """The names that any of these mentions, each once."""
    return tuple(dict.fromkeys(name for tree in trees if tree for name in tree.columns()))


def error_at(source: str, at: int, message: str) -> GramfitError:
    """The message, then the text around the place with a caret under it."""
    start, end = max(0, at - 50), at + 30
    before = ("..." if start else "") + source[start:at]
    line = before + source[at:end] + ("..." if end < len(source) else "")
    line = "".join(c if c.isprintable() else " " for c in line)
    return GramfitError(f"{message}\n  {line}\n  {' ' * len(before)}^")


def quoted_name(name: str) -> str:
    """A column's name as a formula must write it."""
    return name if _is_name(name) and name not in WORDS else _quote(name, "`")


def literal_text(value: float | str) -> str:
    """A value as R prints it, except that text goes without quotes."""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace("inf", "Inf")
    return str(value)


def _quote(text: str, quote: str) -> str:
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def _spell(node: Node, backticks: bool) -> str:
    """Spacing follows R's, so that terms have the names that R gives them."""
    if node.kind == "name":
        return quoted_name(node.value) if backticks else node.value
    parts = [_spell(arg, backticks) for arg in node.args]
    match node.kind:
        case "literal" if node.keywords:
            return node.keywords[0]
        case "literal":
            is_text = isinstance(node.value, str)
            return _quote(node.value, '"') if is_text else literal_text(node.value)
        case "group":
            return f"({parts[0]})"
        case "unary":
            return node.value + parts[0]
        case "chain":
            joins = [
                "",
                *(op if op in ("/", "^", ":", "%%") else f" {op} " for op in node.operators),
            ]
            return "".join(join + part for join, part in zip(joins, parts, strict=True))
        case "call":
            pairs = zip(node.keywords, parts, strict=True)
            return f"{node.value}({', '.join(f'{k} = {p}' if k else p for k, p in pairs)})"
    return "."
