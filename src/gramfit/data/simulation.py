"""Data with known weights, to try a fit on."""

from collections.abc import Iterator

import numpy as np

from gramfit.core.arguments import non_negative, whole_number
from gramfit.core.errors import GramfitError

MAX_FEATURES = 1_000_000
_BATCH_VALUES = 1 << 18

Batches = Iterator[tuple[np.ndarray, np.ndarray]]


def simulate(
    rows: int = 1000, features: int = 10, noise: float = 0.1, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make data with known weights: y = X @ true_weights + Gaussian noise, with no intercept.

    Parameters
    ----------
    rows, features : int
        The shape of X.
    noise : float
        The noise's standard deviation.
    seed : int
        The same seed gives the same data.

    Returns
    -------
    X, y, true_weights : arrays
        The features and the weights are uniform on [0, 1).

    Examples
    --------
    >>> X, y, true_weights = gf.simulate(rows=100, features=3, noise=0)
    >>> bool(abs(gf.fit(X, y).coef[1:] - true_weights).max() < 1e-12)
    True
    """
    batches, true_weights = simulate_batches(rows, features, noise, seed)
    try:
        X, y = np.empty((rows, features)), np.empty(rows)
    except (MemoryError, ValueError):
        raise GramfitError(
            f"{rows:,} rows of {features:,} features don't fit in memory. "
            "`gramfit simulate` writes any number of rows to a file."
        ) from None
    start = 0
    for X_part, y_part in batches:
        stop = start + len(y_part)
        X[start:stop], y[start:stop] = X_part, y_part
        start = stop
    return X, y, true_weights


def simulate_batches(
    rows: int, features: int, noise: float, seed: int, batch_rows: int | None = None
) -> tuple[Batches, np.ndarray]:
    """The rows of `simulate` as batches of `(X, y)`, in constant memory, and the true weights."""
    whole_number("rows", rows, least=1)
    whole_number("features", features, least=1, most=MAX_FEATURES)
    whole_number("seed", seed, least=0)
    noise = non_negative("noise", noise)

    # A stream for each purpose, so that the numbers don't depend on where the batches end.
    for_weights, for_features, for_noise = np.random.default_rng(seed).spawn(3)
    true_weights = for_weights.random(features)
    step = batch_rows or max(1, _BATCH_VALUES // features)

    def batches() -> Batches:
        for start in range(0, rows, step):
            X = for_features.random((min(step, rows - start), features))
            # Not X @ w: the order in which BLAS adds depends on the number of rows.
            yield X, (X * true_weights).sum(axis=1) + for_noise.normal(0, noise, len(X))

    return batches(), true_weights
