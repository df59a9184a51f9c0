"""What a formula may not have, if groups or windows are to share its design."""

from gramfit.design.formula import parse
from gramfit.design.formula.contrasts import SUM
from gramfit.design.formula.functions import call_of, function_of
from gramfit.design.formula.functions.base import Factor


def refuse_parts(formula: str, fits: str) -> None:
    """Refuse what only a single fit can do. `fits` is "Groups" or "Windows"."""
    parsed = parse(formula)
    if parsed.effects:
        raise parsed.effects.error(
            f"{fits} can't absorb effects. Add the factor as a term, as in y ~ x + factor(g), or "
            "fit each set of rows by itself, with `where`."
        )
    for node in parsed.predictors.walk():
        function = function_of(node)
        if isinstance(function, Factor) and function.contrast(call_of(node)) == SUM:
            raise node.error(
                f"{fits} can't use sum coding, whose columns would change their meaning wherever "
                "a level is absent. Leave out `contrasts`."
            )
    if parsed.endogenous:
        raise parsed.endogenous.error(
            f"{fits} can't use instruments. Fit each set of rows by itself, with `where`."
        )
