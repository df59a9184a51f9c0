"""The whole call `gf.fit(X, y, method=...).coef`, warm, beside the descent loop in NumPy."""

from functools import partial

import numpy as np
from harness import heading, race

import gramfit as gf

RATE = 0.01
CASES = [(200, 3, 5_000), (1_000, 10, 10_000), (1_000, 30, 10_000), (10_000, 100, 1_000)]
CASES += [(1_000_000, 10, 1_000)]


def numpy_loop(X, y, steps):
    weights, bias = np.zeros(X.shape[1]), 0.0
    for _ in range(steps):
        errors = X @ weights + bias - y
        weights -= RATE * 2 / len(y) * (X.T @ errors)
        bias -= RATE * 2 / len(y) * errors.sum()
    return np.append(bias, weights)


def ours(X, y, steps):
    return gf.fit(X, y, method=gf.GradientDescent(RATE, steps)).coef


def against_numpy(rows, columns, steps):
    X, y, _ = gf.simulate(rows, columns)
    np.testing.assert_allclose(ours(X, y, 20), numpy_loop(X, y, 20), rtol=1e-9)
    peers = {"NumPy loop": lambda: partial(numpy_loop, X, y, steps)}
    race(f"{rows:,} x {columns:,}, {steps:,} steps", partial(ours, X, y, steps), peers)


def main():
    heading("Gradient descent")
    for case in CASES:
        against_numpy(*case)


if __name__ == "__main__":
    main()
