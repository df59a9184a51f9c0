import doctest
import random
import statistics
import subprocess
import sys
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest

from gramfit import GramfitError, scratch
from gramfit.scratch import closed_form, descent
from gramfit.scratch.simulation import gaussian

x, y, z = [1, 2, 3, 4, 5], [3, 2, 6, 5, 9], [1, 0, 0, 1, 1]


def rows(*columns):
    return [list(row) for row in zip(*columns, strict=True)]


def exact_fit(X, y, decimals=4):
    """Gram-Schmidt in fractions, which shares no step with the code under test."""

    def inner(u, v):
        return sum(a * b for a, b in zip(u[: len(y)], v, strict=False))

    columns = [[1] * len(y), *zip(*X, strict=True), y]
    basis = []
    for j, column in enumerate(columns):  # each carries its recipe below its values
        v = [Fraction(a) for a in column] + [Fraction(j == k) for k in range(len(columns))]
        for u in basis:
            share = inner(u, v) / inner(u, u)
            v = [a - share * b for a, b in zip(v, u, strict=True)]
        basis.append(v)
    return [float(-w if decimals is None else round(-w, decimals)) for w in basis[-1][len(y) : -1]]


def test_the_examples_in_the_docstrings():
    assert doctest.testmod(closed_form, extraglobs={"scratch": scratch}) == (0, 3)
    assert doctest.testmod(descent, extraglobs={"scratch": scratch}) == (0, 2)


@pytest.mark.parametrize(
    ("X", "target", "expected"),
    [
        (rows([1.7e9 + a for a in x]), y, [-2549999999.5, 1.5]),
        (rows([1e15 + a for a in x]), y, [-1499999999999999.5, 1.5]),
        (rows([17 * 10**17 + a for a in x]), y, [-2.55e18, 1.5]),
        (rows([1e15 * a for a in x]), y, [0.5, 0.0]),
        (rows([2.0**-900 * a for a in x]), y, [0.5, 1.5 * 2.0**900]),
        (rows([0, 1, 2]), [0.25, 2.0**900, 2.0**901], [0.2083, 2.0**900]),
        (rows(x), [-1e-7 * a for a in x], [0.0, 0.0]),
        (rows([Fraction(a, 3) for a in x]), y, [0.5, 4.5]),
        (rows([0, 3, 6]), [1 / 32, 10 / 32, 19 / 32], [0.0312, 0.0938]),
        (rows([0, 1]), [-1e-200, 1 / 32], [0.0, 0.0313]),
    ],
)
def test_offsets_units_and_ties(X, target, expected):
    assert repr(scratch.normal_equation(X, target)) == repr(expected)


def test_random_designs_match_exact_fractions():
    rng = random.Random(1)
    for _ in range(60):
        units = [(10.0 ** rng.randint(-60, 60), rng.choice([0, 1e5, 1e11])) for _ in range(4)]
        data = [[unit * (offset + rng.random()) for unit, offset in units] for _ in range(9)]
        X, target = [row[1:] for row in data], [row[0] for row in data]
        for decimals in 4, 0, 30, None:
            assert scratch.normal_equation(X, target, decimals) == exact_fit(X, target, decimals)


@pytest.mark.parametrize(
    ("name", "degree"),
    [("Longley", 0), ("Norris", 1), ("Pontius", 2), ("Filip", 10)]
    + [(f"Wampler{k}", 5) for k in range(1, 6)],
)
def test_nist(shared, name, degree):
    lines = [line.split() for line in (shared / f"nist/{name}.dat").read_text().splitlines()]
    certified = [float(w[1]) for w in lines[:60] if w and w[0][0] == "B" and w[0][1:].isdigit()]
    data = [[float(word) for word in line] for line in lines[60:] if line]
    X = [[row[1] ** k for k in range(1, degree + 1)] or row[1:] for row in data]
    target = [row[0] for row in data]
    # Rounding Filip's powers to floats already moves its answer in the fourth decimal.
    expected = exact_fit(X, target) if name == "Filip" else [round(b, 4) for b in certified]
    assert scratch.normal_equation(X, target) == expected


celsius = [11.3, 14.9, 17.2, 21.6, 25.1]


@pytest.mark.parametrize(
    "X",
    [
        rows(x, [2 * a for a in x]),
        rows(x, [a / 3 for a in x]),
        rows(z, [1 - a for a in z]),
        rows(celsius, [c + 273.15 for c in celsius]),
        rows([c + 1.7e9 for c in celsius], celsius),
        rows(celsius, x, [1e-200 * (0.1 * c - a) for c, a in zip(celsius, x, strict=True)]),
        rows([0.1] * 5),
        rows([0] * 5),
        rows(x, z, y, celsius, [a * a for a in x]),
    ],
)
def test_dependent_columns_raise(X):
    with pytest.raises(GramfitError, match="dependent"):
        scratch.normal_equation(X, y)


@pytest.mark.parametrize(
    ("fit", "X", "column"),
    [
        (scratch.normal_equation, rows([7] * 5, x), 0),
        (scratch.normal_equation, rows(celsius, [c + 273.15 for c in celsius], z), 1),
        (scratch.normal_equation, rows(z, x, [1 - a for a in z]), 2),
        (scratch.origin_then_bias, rows([0] * 5, x), 0),
        (scratch.origin_then_bias, rows([7] * 5, x, [a / 3 for a in x], z), 2),
    ],
)
def test_the_dependent_column_is_named(fit, X, column):
    with pytest.raises(GramfitError, match=f"Remove column {column} "):
        fit(X, y)


def test_decimals_and_a_flat_list():
    assert scratch.normal_equation([0, 25_000, 50_000], [1, 2, 3]) == [1, 0]
    assert scratch.normal_equation([0, 25_000, 50_000], [1, 2, 3], decimals=5) == [1, 0.00004]
    assert scratch.normal_equation(np.array([1, 3, 7]), [3, 9, 21], decimals=None) == [0, 3]
    assert scratch.normal_equation([0, 1], [0.5, 2], decimals=0) == [0, 2]
    assert scratch.origin_then_bias([1, 2], [12, 14]) == ([8], 1)
    for decimals in -1, 1.5, "4", 10**9:
        with pytest.raises(GramfitError, match="decimals"):
            scratch.normal_equation(x, y, decimals)


@pytest.mark.parametrize("batch_size", [None, 4, 1])
def test_each_epoch_steps_along_the_gradient_of_every_row_once(batch_size):
    # With a column for each row, a weight moves only in the step whose batch has its row.
    X, target, size = np.eye(10), np.arange(1.0, 11), batch_size or 10
    w, b, used = np.zeros(10), 0.0, []
    for weights, bias, loss in islice(scratch.descent_steps(X, target, 0.01, batch_size), 30):
        batch = np.flatnonzero(weights != w)
        e = (w + b - target)[batch]
        assert len(batch) == min(size, 10 - len(used) % 10)
        assert np.take(weights, batch) == pytest.approx(w[batch] - 0.02 * e / len(e), rel=1e-13)
        assert bias == pytest.approx(b - 0.02 * e.mean(), rel=1e-13)
        w, b, used = np.array(weights), bias, [*used, *batch]
        assert loss == pytest.approx(np.mean((w + b - target) ** 2), rel=1e-13)
    assert sorted(used[:10]) == sorted(used[10:20]) == list(range(10))


def test_steps_are_seeded_and_may_diverge():
    def losses(rate, *options):
        return [step[2] for step in islice(scratch.descent_steps(x, y, rate, *options), 2000)]

    assert losses(0.01, 2, 5) == losses(0.01, 2, 5) != losses(0.01, 2, 6)
    assert losses(0.01, 99) == losses(0.01)
    assert losses(0.05)[-1] == pytest.approx(1.5)
    assert losses(1)[0] < losses(1)[20] < np.inf and np.isnan(losses(1)[-1])
    with pytest.raises(GramfitError, match="batch_size"):
        scratch.descent_steps(x, y, 0.01, batch_size=0)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_divergence_is_seen_in_any_units(unit):
    with pytest.raises(GramfitError, match="after step 1 "):
        scratch.gradient_descent(x, [unit * a for a in y], 0.1)


def test_descent_takes_the_textbook_steps():
    X, target, _ = map(np.array, scratch.simulate(rows=40, features=3))
    w, b = np.zeros(3), 0.0
    for _ in range(50):
        e = X @ w + b - target
        w, b = w - 0.1 * X.T @ e / 20, b - 0.1 * e.sum() / 20
    weights, bias = scratch.gradient_descent(X, target, 0.1, 50)
    assert [*weights, bias] == pytest.approx([*w, b], rel=1e-12)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (rows(x), {"learning_rate": 0.1}, "diverges"),
        (rows([1e300 * a for a in x]), {}, "diverges"),
        (rows(x), {"learning_rate": 0}, "learning_rate"),
        (rows(x), {"learning_rate": -1}, "learning_rate"),
        (rows(x), {"iterations": 2.5}, "iterations"),
        (rows(x[:4]), {}, "4 rows, but y has 5"),
    ],
)
def test_descent_refuses(X, options, message):
    with pytest.raises(GramfitError, match=message):
        scratch.gradient_descent(X, y, **options)


def textbook(shared, name):
    return np.loadtxt(shared / f"textbook/{name}.csv", delimiter=",", skiprows=1)


def as_lists(data):
    return data[:, :-1].tolist(), data[:, -1].tolist()


def printed(weights, bias):
    return " ".join(f"{value:.6f}" for value in [*weights, bias])


def test_the_textbook_closed_form(shared):
    assert printed(*scratch.origin_then_bias(*as_lists(textbook(shared, "closed_form")))) == (
        "0.341502 0.484882 0.528503 0.929786 0.388703 0.272344 0.246667 0.624750 0.283870 "
        "0.487815 -0.000499"
    )


def test_the_textbook_descent(shared):
    """Descent sees only means and covariances, so 22 rows with the same take the same steps."""
    data = textbook(shared, "descent")
    spread = np.linalg.cholesky(np.cov(data.T, bias=True) * data.shape[1]).T
    few = data.mean(axis=0) + np.vstack([spread, -spread])
    early = [scratch.gradient_descent(*as_lists(each), iterations=50) for each in (data, few)]
    assert np.hstack(early[0]) == pytest.approx(np.hstack(early[1]), rel=1e-12)
    assert printed(*scratch.gradient_descent(*as_lists(few))) == (
        "0.841056 0.414686 0.793716 0.789665 0.909581 0.186562 0.324858 0.745904 0.281371 "
        "0.544149 0.019330"
    )


def test_simulated_noise_is_normal_and_seeded():
    X, target, w = scratch.simulate(rows=5000, features=2, noise=0.5, seed=3)
    noise = np.array(target) - np.array(X) @ w
    ranks = [statistics.NormalDist(0, 0.5).cdf(e) for e in sorted(noise)]
    assert np.abs(ranks - np.linspace(0, 1, 5000)).max() < 1.63 / 5000**0.5  # Kolmogorov, 1%
    assert 0 <= np.min(X) < np.max(X) < 1
    assert scratch.simulate(5, seed=1) == scratch.simulate(5, seed=1) != scratch.simulate(5, seed=2)


def test_box_muller_survives_a_uniform_zero():
    class Zeros(random.Random):
        def random(self):
            return 0.0

    assert gaussian(Zeros()) == 0


def test_runs_on_the_standard_library_alone():
    source = scratch.__path__[0] + "/../.."
    code = (
        f"import sys, importlib.util; sys.path.insert(0, {source!r})\n"
        "assert importlib.util.find_spec('numpy') is None\n"
        "from gramfit import scratch\n"
        "X, y, w = scratch.simulate(20, 2)\n"
        "scratch.gradient_descent(X, y, 0.1, 5), scratch.origin_then_bias(X, y)\n"
        "print(scratch.normal_equation([[1], [2], [3]], [2, 4, 6]))"
    )
    done = subprocess.run([sys.executable, "-I", "-S", "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[0.0, 2.0]\n", "")
