"""center() and scale(): (x - mean) / divisor.

The constants are an origin near the mean, mean - origin, and the divisor.
"""

import math

import numpy as np

from gramfit.design.formula.functions.base import Call, Option, Transform
from gramfit.design.formula.functions.jacobi import Jacobi, jacobi_of


class Center(Transform):
    def powers(self, call: Call) -> range:
        return range(2)

    def learns(self, call: Call) -> bool:
        return True

    def summarise(self, call: Call, values: np.ndarray, counts: np.ndarray | None) -> Jacobi:
        return jacobi_of(values, counts, order=1)

    def learn(self, call: Call, summary: Jacobi) -> tuple[float, ...]:
        return summary.origin, summary.matrix[0, 0], 1.0

    def accepts(self, call: Call) -> bool:
        return len(call.constants) == 3 and call.constants[2] > 0

    def apply(self, call: Call, *values: np.ndarray) -> np.ndarray:
        origin, mean, divisor = call.constants
        return (values[0] - origin - mean) / divisor

    def derivatives(self, call: Call, *values: np.ndarray) -> list[float]:
        return [1 / call.constants[2]]


class Scale(Center):
    """As in R, the divisor is sqrt(sum(v^2) / (n - 1)), where v is x after any centring."""

    options = {"center": Option(True), "scale": Option(True)}

    def summarise(self, call: Call, values: np.ndarray, counts: np.ndarray | None) -> Jacobi:
        return jacobi_of(values, counts, order=2)

    def learn(self, call: Call, summary: Jacobi) -> tuple[float, ...]:
        origin, mean, divisor = super().learn(call, summary)
        root_mean_square = summary.matrix[0, 1] if len(summary.matrix) > 1 else 0.0
        if not call.options["center"]:
            root_mean_square = math.hypot(root_mean_square, origin + mean)
            origin = mean = 0.0
        if call.options["scale"]:
            if root_mean_square == 0 or summary.total <= 1:
                label = call.node.label
                raise call.node.error(f"{label} needs at least two rows with values that differ.")
            divisor = root_mean_square * math.sqrt(summary.total / (summary.total - 1))
        return origin, mean, divisor
