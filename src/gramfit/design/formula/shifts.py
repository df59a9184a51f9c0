"""The shifted columns that lag(), lead() and diff() read."""

from typing import NamedTuple

from gramfit.design.formula.functions import call_of, function_of
from gramfit.design.formula.functions.shift import Difference, Shift, shifted_name
from gramfit.design.formula.tree import Node

MAX_INPUTS = 20_000  # each diff() within a diff() doubles them


class Shifted(NamedTuple):
    """A source column, moved so many steps back, then so many more, and so on."""

    column: str
    steps: tuple[int, ...] = ()


def inputs_of(*trees: Node | None) -> dict[str, Shifted]:
    """The columns of a batch from which a row's values come, by name: shifted, or as they are."""
    inputs: dict[str, Shifted] = {}
    for node in filter(None, trees):
        if node.kind == "name":
            inputs.setdefault(node.value, Shifted(node.value))
        elif isinstance(function := function_of(node), Shift):
            own, k = inputs_of(node.args[0]), function.steps(call_of(node))
            if len(own) > MAX_INPUTS:
                raise node.error("This shifts too many columns. Nest fewer calls of diff().")
            if isinstance(function, Difference):
                inputs |= own
            for name, (column, steps) in own.items():
                inputs[shifted_name(name, k)] = Shifted(column, (*steps, k))
        else:
            inputs |= inputs_of(*node.args)
    return inputs


def shifts_of(*trees: Node | None) -> dict[str, Shifted]:
    """Those of the inputs that are shifted."""
    return {name: shifted for name, shifted in inputs_of(*trees).items() if shifted.steps}
