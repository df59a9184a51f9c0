"""Least squares in exact rational arithmetic, on the very floats that the code under test gets."""

import math
from decimal import Context, Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

X = np.array([1.0, 2, 3, 4, 5])
Y = np.array([3.0, 2, 6, 5, 9])
Z = np.array([1.0, 0, 0, 1, 1])


class Exact(NamedTuple):
    coef: np.ndarray
    std_error: np.ndarray
    sigma: float
    beta: list  # the rest are Fractions
    inverse: list


def root(value):
    context = Context(prec=40)
    return float(context.sqrt(context.divide(Decimal(value.numerator), Decimal(value.denominator))))


def _integers(values):
    """Whole numbers and their common denominator: far quicker to sum than Fractions."""
    ratios = [(v if isinstance(v, Fraction) else float(v)).as_integer_ratio() for v in values]
    denominator = math.lcm(*(d for _, d in ratios))
    return np.array([n * (denominator // d) for n, d in ratios], dtype=object), denominator


def exact_fit(X, y, weights=None, intercept=True):
    X = np.asarray(X).reshape(len(y), -1)
    weights = np.ones(len(y)) if weights is None else weights
    columns = [_integers(c) for c in [np.ones(len(y))] * intercept + [*X.T, y]]
    w, scale = _integers(weights)
    gram = [[Fraction((w * a).dot(b), scale * s * t) for b, t in columns] for a, s in columns]
    k = len(columns) - 1
    rows = [gram[i] + [Fraction(i == j) for j in range(k)] for i in range(k)]
    for i in range(k):
        rows[i] = [value / rows[i][i] for value in rows[i]]
        for r in range(k):
            if r != i:
                rows[r] = [a - rows[r][i] * b for a, b in zip(rows[r], rows[i], strict=True)]
    beta, inverse = [row[k] for row in rows], [row[k + 1 :] for row in rows]
    rss = gram[k][k] - sum(b * g for b, g in zip(beta, gram[k], strict=False))
    variance = rss / max(int(np.count_nonzero(weights)) - k, 1)
    errors = [root(variance * inverse[i][i]) for i in range(k)]
    return Exact(np.array(beta, dtype=float), np.array(errors), root(variance), beta, inverse)


def digits(found, expected):
    """Correct digits in the worst entry, up to 15."""
    worst = np.max(np.abs(np.asarray(found) - expected) / np.abs(expected))
    return 15.0 if worst <= 1e-15 else -math.log10(worst)


def conditioned(rng, rows, columns, condition):
    """A matrix with this condition number, whose columns are all of about one length."""
    left = np.linalg.qr(rng.normal(size=(rows, columns)))[0]
    right = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    return (left * np.geomspace(1, 1 / condition, columns)) @ right


def nist(folder, name):
    """X with its powers formed in float64, y, the certified coefficients, and `intercept`."""
    lines = (folder / "nist" / f"{name}.dat").read_text().splitlines()
    data = np.loadtxt(lines[60:])
    words = [line.split() for line in lines[:60]]
    certified = [
        float(w[1]) for w in words if len(w) == 3 and w[0][0] == "B" and w[0][1:].isdigit()
    ]
    intercept = not name.startswith("NoInt")
    X = data[:, 1:]
    if X.shape[1] == 1:
        X = X ** np.arange(1, len(certified) + 1 - intercept)
    return X, data[:, 0], np.array(certified), intercept
