"""Data with known weights, to see whether a method finds them."""

import math
from random import Random

from gramfit.core.arguments import non_negative, whole_number
from gramfit.scratch.matrices import dot


def simulate(
    rows: int = 1000, features: int = 10, noise: float = 0.1, seed: int = 0
) -> tuple[list[list[float]], list[float], list[float]]:
    """Data in which y = Xw + Gaussian noise, with a true bias of 0.

    Parameters
    ----------
    rows, features : int
        The shape of X.
    noise : float
        The noise's standard deviation.
    seed : int
        The same seed gives the same data, though not that of `gramfit.simulate`.

    Returns
    -------
    X, y, true_weights : list
        Features and weights are uniform on [0, 1).

    Examples
    --------
    >>> X, y, true_weights = scratch.simulate(rows=5, features=2)
    >>> len(X), len(true_weights)
    (5, 2)
    """
    whole_number("rows", rows, least=1)
    whole_number("features", features, least=1)
    whole_number("seed", seed, least=0)
    noise = non_negative("noise", noise)

    generator = Random(int(seed))
    true_weights = [generator.random() for _ in range(features)]
    X = [[generator.random() for _ in range(features)] for _ in range(rows)]
    y = [dot(row, true_weights) + noise * gaussian(generator) for row in X]
    return X, y, true_weights


def gaussian(generator: Random) -> float:
    """A standard normal number from two uniform ones, by the Box-Muller transform.

    It is the x of a point in the plane whose angle is uniform and whose squared distance from the
    origin is exponential.
    """
    u = 1 - generator.random()  # in (0, 1], so that we never take log(0)
    radius = math.sqrt(-2 * math.log(u))
    angle = 2 * math.pi * generator.random()
    return radius * math.cos(angle)
