"""Text to a syntax tree, by precedence climbing, with R's order of operations."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gramfit.core.errors import GramfitError
from gramfit.design.formula.tree import NAME, WORDS, Node, NodeKind, error_at

MAX_LENGTH = 500_000
MAX_DEPTH = 100

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_LOOSEST_FIRST = (
    ("~", "="), ("|",), ("&",), COMPARISONS, ("+", "-"), ("*", "/"), ("%in%", "%%"), (":",),
    ("^",),
)  # fmt: skip
_BINDING = {op: power for power, equals in enumerate(_LOOSEST_FIRST, 1) for op in equals}
_PREFIX = {"!": _BINDING["=="], "+": _BINDING["^"], "-": _BINDING["^"]}
_SYNONYMS = {"**": "^", "&&": "&", "||": "|"}
_UNCHAINED = {_BINDING[symbol] for symbol in ("=", "==", "%in%")}
_REPEATED = ({"~"}, {"%%"})  # but these may follow themselves
_FLAGS = {"T": True, "F": False}  # R's short forms; elsewhere than after `option =`, columns

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = (
    rf"(?P<number>{_NUMBER})|(?P<word>{NAME})"
    r"|(?P<quoted>`(?:[^`\\]|\\.)*+`)"
    r"""|(?P<text>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
    r"|(?P<symbol>\*\*|&&|\|\||[=!<>]=|%in%|%%|[-+*/^:~=<>!&|(),.])|(?P<stray>\S)"
)
_BACKTICKS = "A name with spaces or symbols, or that starts with a digit, goes in `backticks`."
_HINTS = {"and": "Write & for 'and'.", "or": "Write | for 'or'.", "in": "Write x %in% c(1, 2)."}


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, "known" or "end"; for a symbol, the symbol itself
    text: str
    at: int


def parse_expression(text: str, names: Iterable[str] = ()) -> Node:
    """The tree of an expression, or of two joined by `~` or `=`. Only syntax is checked.

    Any of `names` is read as one name without backticks, as in `district[north] = 2 * area`.
    """
    if len(require_text(text)) > MAX_LENGTH:
        raise GramfitError(
            f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. "
            "Write '.' for all the other columns."
        )
    parser = _Parser(text, names)
    tree = parser.expression(1, depth=0)
    parser.expect("end", "an operator")
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [arg for node in level for arg in node.args]
        if not level:
            return tree
    raise _too_deep(text, level[0].at)


def require_text(text: object) -> str:
    if not isinstance(text, str):
        raise GramfitError(f"A formula or condition must be text, not {type(text).__name__}.")
    return text


def _too_deep(text: str, at: int) -> GramfitError:
    return error_at(text, at, f"This is nested more than {MAX_DEPTH} deep, which is the limit.")


def _tokens(text: str, names: Iterable[str]) -> list[_Token]:
    if broken := re.search("[\ud800-\udfff]", text):
        raise error_at(text, broken.start(), "This character is not valid Unicode.")
    pattern = _TOKEN
    if known := [n for n in names if n and n in text and not re.fullmatch(_NUMBER, n)]:
        longest_first = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
        pattern = rf"(?P<known>{longest_first})(?![\w.(\[])|{_TOKEN}"
    tokens = []
    for found in re.finditer(pattern, text, re.DOTALL):
        kind, word = str(found.lastgroup), found.group()
        if kind == "stray":
            unclosed = word in "`'\""
            problem = "is never closed." if unclosed else f"has no meaning here. {_BACKTICKS}"
            raise error_at(text, found.start(), f"This {word!r} {problem}")
        tokens.append(
            _Token(_SYNONYMS.get(word, word) if kind == "symbol" else kind, word, found.start())
        )
    return [*tokens, _Token("end", "", len(text.rstrip()))]


def _unquote(text: str) -> str:
    """A backslash escapes only a quote or a backslash, so that `a\\b` is the name it seems."""
    return re.sub(r"""\\([\\`"'])""", r"\1", text[1:-1])


class _Parser:
    def __init__(self, text: str, names: Iterable[str]) -> None:
        self.text = text
        self.ahead = _tokens(text, names)[::-1]

    def accept(self, kind: str) -> bool:
        found = self.ahead[-1].kind == kind
        if found:
            self.ahead.pop()
        return found

    def expect(self, kind: str, wanted: str) -> None:
        token = self.ahead[-1]
        if not self.accept(kind):
            is_operand = token.kind in ("word", "number", "(")
            raise self.unexpected(token, wanted, _HINTS.get(token.text, _BACKTICKS * is_operand))

    def unexpected(self, token: _Token, wanted: str, hint: str = "") -> GramfitError:
        found = "the text ends" if token.kind == "end" else f"found {token.text[:40]!r}"
        return error_at(self.text, token.at, f"Expected {wanted}, but {found}. {hint}".strip())

    def expression(self, least: int, depth: int) -> Node:
        """Read on while the operators bind at least this tightly."""
        if depth > MAX_DEPTH:
            raise _too_deep(self.text, self.ahead[-1].at)
        left = self.operand(depth + 1)
        while (power := _BINDING.get(self.ahead[-1].kind, 0)) >= least:
            args, operators, at = [left], list[str](), self.ahead[-1].at
            while _BINDING.get(self.ahead[-1].kind) == power:
                token = self.ahead.pop()
                if operators and power in _UNCHAINED and {token.kind, *operators} not in _REPEATED:
                    hint = " Write a < b & b < c." * (token.kind in COMPARISONS)
                    message = f"{token.text!r} can't follow {operators[0]!r}.{hint}"
                    raise error_at(self.text, token.at, message)
                operators.append(token.kind)
                from_right = token.kind == "^"
                args.append(self.expression(power if from_right else power + 1, depth + 1))
            left = Node("chain", None, tuple(args), tuple(operators), source=self.text, at=at)
        return left

    def operand(self, depth: int) -> Node:
        kind, word, at = token = self.ahead.pop()

        def node(kind: NodeKind, value: object = None, *args: Node) -> Node:
            return Node(kind, value, args, source=self.text, at=at)

        match kind:
            case "word" if self.accept("("):
                return self.call(token, depth)
            case "word" if word in WORDS:
                return node("literal", WORDS[word])
            case "word" | "known":
                return node("name", word)
            case "quoted":
                return node("name", _unquote(word))
            case "text":
                return node("literal", _unquote(word))
            case "number":  # whole numbers stay exact, to be compared with 64-bit ids
                return node("literal", (int if word.isdigit() and len(word) <= 20 else float)(word))
            case ".":
                return node("dot")
            case "(":
                inside = self.expression(1, depth)
                self.expect(")", "an operator or ')'")
                return node("group", None, inside)
            case "+" | "-" | "!":
                return node("unary", kind, self.expression(_PREFIX[kind], depth))
        hint = "Write the response first, as in y ~ x." * (kind == "~")
        raise self.unexpected(token, "a column or a value", hint)

    def call(self, function: _Token, depth: int) -> Node:
        args, keywords = list[Node](), list[str]()
        while not self.accept(")"):
            if args:
                self.expect(",", "an operator, ',' or ')'")
            keyword = ""
            if self.ahead[-1].kind == "word" and self.ahead[-2].kind == "=":
                keyword = self.ahead.pop().text
                self.ahead.pop()
            arg = self.expression(1, depth)
            if keyword and arg.kind == "name" and arg.value in _FLAGS:
                arg = Node("literal", _FLAGS[arg.value], source=self.text, at=arg.at)
            args.append(arg)
            keywords.append(keyword)
        return Node("call", function.text, tuple(args), (), tuple(keywords), self.text, function.at)
