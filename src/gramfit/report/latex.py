"""Numbers and ruled tables in LaTeX that needs no package."""

import operator
import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from gramfit.report.cells import at_point

# The rules of booktabs, for a document that doesn't load it.
_RULES = (
    r"\providecommand{\toprule}{\noalign{\hrule height .08em\vskip .65ex}}%",
    r"\providecommand{\midrule}{\noalign{\vskip .4ex\hrule height .05em\vskip .65ex}}%",
    r"\providecommand{\bottomrule}{\noalign{\vskip .4ex\hrule height .08em\vskip .4ex}}%",
)
_RAISED = re.compile(r"\^\{(.*?)\}")


class _Symbol(NamedTuple):
    """Something that takes room in a number."""

    code: str
    raised: bool


def tabular(
    sides: Sequence[str], blocks: Sequence[Sequence[Sequence[str]]], notes: Sequence[str] = ()
) -> str:
    """Blocks of rows of LaTeX, with a rule between them, and lines of notes below."""
    body = ["\n".join(" & ".join(row) + r" \\" for row in block) for block in blocks if block]
    return "\n".join(
        [
            "{%",
            *_RULES,
            rf"\begin{{tabular}}{{{''.join(sides)}}}",
            r"\toprule",
            "\n\\midrule\n".join(body),
            r"\bottomrule",
            *(rf"\multicolumn{{{len(sides)}}}{{l}}{{\footnotesize {note}}} \\" for note in notes),
            r"\end{tabular}}",
        ]
    )


def aligned_numbers(cells: Sequence[str], centred: bool = False) -> list[str]:
    """Numbers with their decimal points in line, for a column that is flush left, or centred.

    On each side of the point, a phantom holds the symbols that only the other numbers have.
    """
    symbols = [[_symbols(_math(half)) for half in at_point(cell)] for cell in cells]
    widest = [reduce(operator.or_, side) for side in zip(*symbols, strict=True)]

    def padded(cell: str, own: Sequence[Counter[_Symbol]]) -> str:
        left, right = (_phantom(most - some) for most, some in zip(widest, own, strict=True))
        return f"{left}${_math(cell)}${right if centred else ''}" if cell else ""

    return list(map(padded, cells, symbols))


def _math(number: str) -> str:
    """Of "-1.5e-07**", say."""
    number = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", number)
    number = re.sub(r"\*+", r"^{\g<0>}", number).replace("}^", "}{}^")
    return number.replace("inf", r"\infty").replace("<", "{<}").replace(",", "{,}")


def _symbols(math: str) -> Counter[_Symbol]:
    """Digits are all as wide as each other, so each counts as 0."""
    math = re.sub(r"\d", "0", math)
    raised = "".join(_RAISED.findall(math))
    level = re.findall(r"\{.+?\}|\\infty|.", _RAISED.sub("", math).replace("{}", ""))
    return Counter([_Symbol(s, False) for s in level] + [_Symbol(s, True) for s in raised])


def _phantom(symbols: Counter[_Symbol]) -> str:
    # Without braces, a minus after another symbol would be spaced as a subtraction.
    level = "".join(s.code for s in symbols.elements() if not s.raised).replace("-", "{-}")
    raised = "".join(s.code for s in symbols.elements() if s.raised)
    return rf"\phantom{{${level}{f'^{{{raised}}}' if raised else ''}$}}" if symbols else ""
