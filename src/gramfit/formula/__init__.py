"""R's formulas in a closed grammar: `parse` the text, `learn` a design, `encode` each batch."""

from gramfit.formula.columns import UnseenLevel
from gramfit.formula.design import Design, Encoded, learn, number_columns
from gramfit.formula.parser import parse_expression
from gramfit.formula.recipe import Term
from gramfit.formula.selection import Dropped
from gramfit.formula.terms import Formula, parse
from gramfit.formula.tree import Node

__all__ = [
    "Design",
    "Dropped",
    "Encoded",
    "Formula",
    "Node",
    "Term",
    "UnseenLevel",
    "learn",
    "number_columns",
    "parse",
    "parse_expression",
]
