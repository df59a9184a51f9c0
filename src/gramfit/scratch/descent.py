"""Least squares in many small steps, each one against the gradient of the mean squared error.

With the errors e = Xw + b - y on n rows, the loss is Σe²/n. Its gradient is (2/n)Xᵀe for the
weights and (2/n)Σe for the bias.
"""

import math
import random
from collections.abc import Iterator
from itertools import islice, repeat

from gramfit.core.arguments import positive, whole_number
from gramfit.core.errors import GramfitError
from gramfit.scratch.arithmetic import Matrix, Vector, as_floats
from gramfit.scratch.checks import checked_data
from gramfit.scratch.matrices import dot

Step = tuple[list[float], float, float]  # the weights, the bias and the loss


def descent_steps(
    X: Matrix | Vector,
    y: Vector,
    learning_rate: float,
    batch_size: int | None = None,
    seed: int = 0,
) -> Iterator[Step]:
    """The steps of gradient descent from zero, without end.

    Too large a rate diverges, and nothing stops it: the loss grows to infinity, and then is NaN.

    Parameters
    ----------
    X : list
        A row of features for each value of y. A flat X is one feature.
    y : list
        The response, a value for each row.
    learning_rate : float
        Each step is the gradient times this.
    batch_size : int, optional
        The rows that give each gradient: all by default, 1 for stochastic descent, or some for
        mini-batch descent.
    seed : int
        Decides how the rows are shuffled.

    Returns
    -------
    iterator
        `weights, bias, loss` after each step. The loss is the mean squared error of all the rows.

    Examples
    --------
    >>> next(scratch.descent_steps([1, 2], [2, 4], learning_rate=0.125))
    ([1.25], 0.75, 0.28125)
    """
    X, y = checked_data(X, y)
    rate, seed = positive("learning_rate", learning_rate), whole_number("seed", seed, least=0)
    size = len(y) if batch_size is None else whole_number("batch_size", batch_size, least=1)
    return _steps([as_floats(row) for row in X], as_floats(y), rate, _batches(len(y), size, seed))


def _steps(X: Matrix, y: Vector, rate: float, batches: Iterator[list[int]]) -> Iterator[Step]:
    weights, bias = [0.0] * len(X[0]), 0.0
    errors = [-target for target in y]
    for batch in batches:
        n, e = len(batch), [errors[i] for i in batch]
        columns = zip(*(X[i] for i in batch), strict=True)
        weight_gradients = [2 / n * dot(list(column), e) for column in columns]
        bias_gradient = 2 / n * sum(e)

        weights = [w - rate * g for w, g in zip(weights, weight_gradients, strict=True)]
        bias -= rate * bias_gradient

        errors = [dot(row, weights) + bias - target for row, target in zip(X, y, strict=True)]
        yield list(weights), bias, dot(errors, errors) / len(errors)


def _batches(rows: int, size: int, seed: int) -> Iterator[list[int]]:
    """The rows of each step. Each pass over the data, or epoch, uses every row once."""
    order, generator = list(range(rows)), random.Random(seed)
    if size >= rows:
        yield from repeat(order)
    while True:
        generator.shuffle(order)
        for start in range(0, rows, size):
            yield order[start : start + size]


def gradient_descent(
    X: Matrix | Vector, y: Vector, learning_rate: float = 0.01, iterations: int = 10_000
) -> tuple[list[float], float]:
    """Where so many of the `descent_steps` on all the rows lead.

    Too few steps, or too small a rate, stop short of the best fit: compare `normal_equation`.
    Too large a rate overshoots further with each step, and raises a `GramfitError`.

    Parameters
    ----------
    X : list
        A row of features for each value of y. A flat X is one feature.
    y : list
        The response, a value for each row.
    learning_rate : float
        Each step is the gradient times this.
    iterations : int
        Exactly this many steps are taken.

    Returns
    -------
    weights : list of float
    bias : float

    Examples
    --------
    >>> scratch.gradient_descent([1, 2], [2, 4], learning_rate=0.125, iterations=1)
    ([1.25], 0.75)
    """
    X, y = checked_data(X, y)
    iterations = whole_number("iterations", iterations, least=0)
    # Steps are in proportion to y. In units of a power of two near it, its squares stay in range.
    unit = math.ldexp(0.5, math.frexp(max(map(abs, as_floats(y))))[1])
    y = [target / unit for target in as_floats(y)]

    weights, bias, starting_loss = [0.0] * len(X[0]), 0.0, dot(y, y) / len(y)
    for count, step in enumerate(islice(descent_steps(X, y, learning_rate), iterations), 1):
        weights, bias, loss = step
        # At a stable rate the loss never rises. (The margin is for rounding; NaN fails too.)
        if not loss <= starting_loss * (1 + 2e-9):
            raise GramfitError(
                f"Gradient descent diverges: after step {count:,} the loss is higher than at the "
                f"start. Use a learning_rate below {float(learning_rate):g}, or scale the columns "
                "to be near 1."
            )
    return [w * unit for w in weights], bias * unit
