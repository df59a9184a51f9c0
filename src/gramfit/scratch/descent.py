"""Least squares in many small steps, each one downhill on the mean squared error."""

import math

from gramfit.core.arguments import non_negative, whole_number
from gramfit.core.errors import GramfitError
from gramfit.scratch.arithmetic import Matrix, Vector, as_floats
from gramfit.scratch.checks import checked_data
from gramfit.scratch.matrices import dot, transpose


def gradient_descent(
    X: Matrix, y: Vector, learning_rate: float = 0.01, iterations: int = 10_000
) -> tuple[list[float], float]:
    """Return `weights, bias` after exactly `iterations` steps from zero.

    With the errors e = Xw + b - y, the loss is Σe²/n. Its gradient is (2/n)Xᵀe for the weights
    and (2/n)Σe for the bias, and each step moves against it.

    Too few steps, or too small a rate, stop short of the best fit: compare `normal_equation`.
    Too large a rate overshoots further with each step, and raises a `GramfitError`.
    """
    X, y = checked_data(X, y)
    whole_number("iterations", iterations, least=0)
    rate = non_negative("learning_rate", learning_rate)
    if rate == 0:
        raise GramfitError("learning_rate must be above 0, or the weights never move.")

    X, y = [as_floats(row) for row in X], as_floats(y)
    n, columns = len(X), transpose(X)

    weights, bias = [0.0] * len(columns), 0.0
    errors = [-target for target in y]
    starting_error = math.hypot(*errors)

    for step in range(1, iterations + 1):
        weight_gradients = [2 / n * dot(column, errors) for column in columns]
        bias_gradient = 2 / n * sum(errors)

        weights = [w - rate * g for w, g in zip(weights, weight_gradients, strict=True)]
        bias -= rate * bias_gradient
        errors = [dot(row, weights) + bias - target for row, target in zip(X, y, strict=True)]

        # At a stable rate the loss never rises. (The margin is for rounding; NaN fails too.)
        if not math.hypot(*errors) <= starting_error * (1 + 1e-9):
            raise GramfitError(
                f"Gradient descent diverges: after step {step:,} the loss is higher than at the "
                f"start. Use a learning_rate below {rate:g}, or scale the columns to be near 1."
            )

    return weights, bias
