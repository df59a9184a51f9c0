"""poly(): plain powers, or orthogonal polynomials of length 1 on the rows that were learned from.

The constants are an origin near the mean, the number of rows, the diagonal a of the Jacobi matrix
and the band b beside it.
"""

import math

import numpy as np

from gramfit.design.formula.functions.base import MAX_DEGREE, Basis, Call, Option, count_up_to
from gramfit.design.formula.functions.jacobi import Jacobi, jacobi_of


class Poly(Basis):
    options = {"degree": count_up_to(MAX_DEGREE, 1), "raw": Option(False)}

    def width(self, call: Call) -> int:
        return int(call.options["degree"])

    def powers(self, call: Call) -> range:
        return range(1 if call.options["raw"] else 0, self.width(call) + 1)

    def learns(self, call: Call) -> bool:
        return not call.options["raw"]

    def summarise(self, call: Call, values: np.ndarray, counts: np.ndarray | None) -> Jacobi:
        return jacobi_of(values, counts, order=self.width(call) + 1)

    def learn(self, call: Call, summary: Jacobi) -> tuple[float, ...]:
        node, matrix = call.node, summary.matrix
        if (size := len(matrix)) < summary.order:
            raise node.error(f"{node.label} needs {summary.order} distinct values, and has {size}.")
        return summary.origin, summary.total, *np.diag(matrix)[:-1], *np.diag(matrix, 1)

    def accepts(self, call: Call) -> bool:
        degree, constants = self.width(call), call.constants
        return len(constants) == 2 + 2 * degree and min(constants[1], *constants[-degree:]) > 0

    def columns(self, call: Call, *values: np.ndarray) -> list[np.ndarray]:
        """By the recurrence p[k+1] = ((x - a[k]) p[k] - b[k] p[k-1]) / b[k+1]."""
        if call.options["raw"]:
            return [values[0] ** k for k in self.powers(call)]
        origin, first, a, b = self._recurrence(call)
        x = values[0] - origin
        p = [np.array(0.0), first]
        for k in range(len(a)):
            p.append(((x - a[k]) * p[-1] - b[k] * p[-2]) / b[k + 1])
        return p[2:]

    def derivatives(self, call: Call, *values: np.ndarray) -> list[np.ndarray]:
        """By the derivative of the recurrence."""
        if call.options["raw"]:
            return [k * values[0] ** (k - 1) for k in self.powers(call)]
        origin, first, a, b = self._recurrence(call)
        x = values[0] - origin
        p = [first, *self.columns(call, *values)]
        slopes = [np.zeros_like(x)] * 2
        for k in range(len(a)):
            slopes.append((p[k] + (x - a[k]) * slopes[-1] - b[k] * slopes[-2]) / b[k + 1])
        return slopes[2:]

    def _recurrence(self, call: Call) -> tuple[float, np.ndarray, list[float], list[float]]:
        """The origin, the constant p[0], a and b."""
        origin, count, *rest = call.constants
        degree = self.width(call)
        return origin, np.array(1 / math.sqrt(count)), rest[:degree], [0.0, *rest[degree:]]
