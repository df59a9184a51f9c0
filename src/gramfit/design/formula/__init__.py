"""R's formulas in a closed grammar: `parse` the text, `learn` a design, `encode` each batch."""

from gramfit.design.formula.columns import UnseenLevel
from gramfit.design.formula.design import Encoded, FormulaDesign, learn, number_columns
from gramfit.design.formula.parser import parse_expression
from gramfit.design.formula.terms import Formula, parse
from gramfit.design.formula.tree import Node

__all__ = [
    "FormulaDesign",
    "Encoded",
    "Formula",
    "Node",
    "UnseenLevel",
    "learn",
    "number_columns",
    "parse",
    "parse_expression",
]
