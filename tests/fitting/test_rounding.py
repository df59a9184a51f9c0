"""Powers and products, against exact fractions of the exact powers."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from oracle import digits, exact_fit, nist

import gramfit as gf
from gramfit.design.formula import encoding

pytestmark = pytest.mark.filterwarnings("ignore:.*nearly")

SIZE, POLYNOMIAL = 90, "y ~ poly(x, 8, raw = TRUE)"
rng = np.random.default_rng(7)
DATA = pl.DataFrame(
    {
        "x": rng.uniform(5, 9, SIZE),
        "s": 60 + rng.random(SIZE),
        "t": 700 + rng.random(SIZE),
        "g": np.resize(["a", "b"], SIZE),
        "w": rng.uniform(0.1, 5, SIZE),
        "y": rng.normal(size=SIZE),
    }
)
x, s, t, y = (np.array([*map(Fraction, DATA[name])]) for name in "xsty")
b = (DATA["g"] == "b").to_numpy().astype(int).astype(object)
POWERS = [x**k for k in range(1, 9)]
CASES = {
    POLYNOMIAL: POWERS,
    "y ~ s + I(s^2) + I(s^3)": [s, s**2, s**3],
    "y ~ s + I(-s^2 / 100) + I((s)^-1)": [s, -(s**2) / 100, 1 / s],
    "y ~ s + t + I(s * t)": [s, t, s * t],
    "y ~ s * t": [s, t, s * t],
    "y ~ g + s + I(s^2)": [b, s, s**2],
    "y ~ g * s * t": [b, s, t, b * s, b * t, s * t, b * s * t],
    "y ~ g * poly(s, 2, raw = TRUE)": [b, s, s**2, b * s, b * s**2],
    "y ~ poly(x, 4, raw = TRUE) * s": [*POWERS[:4], s, *(p * s for p in POWERS[:4])],
}


def exact(columns, weights=None):
    return exact_fit(np.column_stack(columns), y, weights)


def assert_exact(model, expected, refined=True):
    assert digits(model.coef, expected.coef) >= (14 if refined else 13)
    assert digits(model.std_error, expected.std_error) >= 13


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("formula", CASES)
def test_coefficients_and_errors(formula, weights):
    model = gf.lm(formula, DATA, weights=weights)
    assert_exact(model, exact(CASES[formula], weights and DATA[weights]))


def test_filip(shared):
    X, response, certified, _ = nist(shared, "Filip")
    model = gf.lm("y ~ poly(x, 10, raw = TRUE)", {"x": X[:, 0], "y": response})
    lines = (shared / "nist" / "Filip.dat").read_text().splitlines()[:60]
    errors = [
        float(w[2])
        for w in map(str.split, lines)
        if len(w) == 3 and w[0][1:].isdigit() and w[0][0] == "B"
    ]
    assert digits(model.coef, certified) >= 13.5
    assert digits(model.std_error, errors) >= 12.4  # 12.4 to 13.0, with the order of the sums


@pytest.mark.parametrize("unit", [2.0**-90, 2.0**90])
def test_any_units(unit):
    model = gf.lm(POLYNOMIAL, DATA.with_columns(pl.col("x") * unit))
    assert digits(model.coef * unit ** np.arange(9), exact(POWERS).coef) >= 14


def test_batches_and_updates():
    expected = exact(POWERS)
    assert_exact(gf.lm(POLYNOMIAL, DATA.iter_slices(20)), expected)
    for first in 2, 40:  # two rows alone are well conditioned
        assert_exact(gf.lm(POLYNOMIAL, DATA[:first]).update(DATA[first:]), expected, False)
    halves = [gf.lm(POLYNOMIAL, half) for half in (DATA[:45], DATA[45:])]
    assert_exact(gf.merge(*halves), expected, False)


@pytest.mark.parametrize("formula", [POLYNOMIAL, "y ~ g * s * t"])
def test_rowwise_values_and_robust_errors(formula, tmp_path):
    expected, X = exact(CASES[formula]), np.column_stack([x**0, *CASES[formula]])
    fit, influence = X @ expected.beta, X @ np.array(expected.inverse)
    gf.lm(formula, DATA, errors="HC0").save(tmp_path / "model.json")
    model = gf.load(tmp_path / "model.json")
    variances = (y - fit) ** 2 @ influence**2
    assert digits(model.std_error, np.sqrt(variances.astype(float))) >= 12.5
    assert digits(model.predict(DATA), fit.astype(float)) >= 14.5
    assert digits(model.residuals(DATA), (y - fit).astype(float)) >= 14.5
    leverage = (influence * X).sum(axis=1).astype(float)
    assert digits(model.diagnostics(DATA)["leverage"].to_numpy(), leverage) >= 12
    assert len(model.check(DATA))


def test_slopes():
    coef = exact(POWERS).beta
    slope = float(sum(k * coef[k] * x ** (k - 1) for k in range(1, 9)).mean())
    assert digits(gf.lm(POLYNOMIAL, DATA).slopes(DATA, "x")["estimate"][0], slope) >= 6


@pytest.mark.parametrize(
    ("formula", "dropped"),
    [
        ("y ~ s + I(s^2) + square", "square"),
        ("y ~ s + square + I(s^2)", "I(s^2)"),
        ("y ~ s + I(s * 0.1)", "I(s * 0.1)"),
        ("y ~ eighth:inverse", "eighth:inverse"),
    ],
)
def test_redundant_but_for_the_rounding_of_inputs(formula, dropped):
    eighth = 1 + pl.col("x") / 80
    data = DATA.with_columns(square=pl.col("s") ** 2, eighth=eighth, inverse=1 / eighth)
    assert list(gf.lm(formula, data).aliased) == [dropped]


def test_ordinary_fits_find_no_rounding_errors(monkeypatch):
    monkeypatch.delattr(encoding, "exact_numbers")
    data = DATA.with_columns(year=2000 + pl.int_range(SIZE) % 20)
    for formula in "y ~ x * w + I(x^2)", "y ~ year + I(year^2)":
        assert len(gf.lm(formula, data).predict(data)) == SIZE
