"""R's formulas in a closed grammar: `parse` the text, `learn` a design, `encode` each batch."""

from gramfit.design.formula.columns import UnseenLevel
from gramfit.design.formula.design import Encoded, FormulaDesign
from gramfit.design.formula.first_pass import with_own_constants
from gramfit.design.formula.functions import powers_of
from gramfit.design.formula.learning import learn, with_new_levels
from gramfit.design.formula.parser import parse_expression
from gramfit.design.formula.terms import Formula, parse
from gramfit.design.formula.tree import Node
from gramfit.design.formula.variables import CodedTerm, Variable

__all__ = [
    "CodedTerm",
    "Encoded",
    "Formula",
    "FormulaDesign",
    "Node",
    "UnseenLevel",
    "Variable",
    "learn",
    "parse",
    "parse_expression",
    "powers_of",
    "with_new_levels",
    "with_own_constants",
]
