"""The design that all the groups or windows share."""

from gramfit.design.formula import parse


def refuse_parts(formula: str, fits: str) -> None:
    """Refuse what only a single fit can do. `fits` is "Groups" or "Windows"."""
    parsed = parse(formula)
    if parsed.effects:
        raise parsed.effects.error(
            f"{fits} can't absorb effects. Add the factor as a term, as in y ~ x + factor(g), or "
            "fit each set of rows by itself, with `where`."
        )
    if parsed.endogenous:
        raise parsed.endogenous.error(
            f"{fits} can't use instruments. Fit each set of rows by itself, with `where`."
        )
