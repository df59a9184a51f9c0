"""lag(), lead() and diff(): an expression's value some steps of time away."""

from collections.abc import Sequence

from gramfit.design.formula.functions.base import Argument, Call, Function, Kind, Option

_MOST_STEPS = 10**9


class Shift(Function):
    """The value k steps back, or with `direction` -1, ahead.

    Other functions see each row alone, so shifting an expression is shifting its columns. The
    table supplies those, under the names that `shifted_name` gives.
    """

    takes: tuple[Argument, ...] = ("anything",)
    options = {
        "k": Option(1, lambda k: type(k) is int and abs(k) <= _MOST_STEPS, "one whole number")
    }

    def __init__(self, direction: int) -> None:
        self.direction = direction

    def steps(self, call: Call) -> int:
        return int(self.direction * call.options["k"])

    def kind(self, call: Call, arguments: Sequence[Kind]) -> Kind:
        return arguments[0]


class Difference(Shift):
    """The value less its lag."""

    takes = ("numbers",)

    def kind(self, call: Call, arguments: Sequence[Kind]) -> Kind:
        return "number"


def shifted_name(name: str, steps: int) -> str:
    function = "lead" if steps < 0 else "lag"
    return f"{function}({name})" if abs(steps) == 1 else f"{function}({name}, {abs(steps)})"
