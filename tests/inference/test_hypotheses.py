"""Tests of nearly dependent columns keep their digits."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gramfit as gf

pytestmark = pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")


def exact_rss(columns, y):
    """By Gram-Schmidt, in fractions."""
    waiting = [np.array([*map(Fraction, column)]) for column in (*columns, y)]
    while len(waiting) > 1:
        first, *rest = waiting
        waiting = [other - first * (first @ other / (first @ first)) for other in rest]
    return waiting[0] @ waiting[0]


@pytest.mark.parametrize(
    ("start", "span", "degree"), [(1990, 30, 3), (1990, 30, 5), (1.7e9, 1e6, 3), (-9, 6, 10)]
)
def test_columns_of_powers_far_from_zero(start, span, degree):
    rng = np.random.default_rng(0)
    t, z = start + np.linspace(0, span, 30), rng.normal(size=30)
    y = np.sin(np.linspace(0, 3, 30)) + z + rng.normal(size=30) / 9
    powers, ones = {f"t{k}": t**k for k in range(1, degree + 1)}, np.ones(30)
    rss = exact_rss([ones, *powers.values(), z], y)

    def f_without(df, *kept):
        return float((exact_rss(kept, y) / rss - 1) * (28 - degree) / df)

    data, f_value = {**powers, "z": z, "y": y}, f_without(degree, ones, z)
    model = gf.lm("y ~ .", data)
    assert not model.aliased
    assert_allclose(gf.compare(gf.lm("y ~ z", data), model)["f_value"][1], f_value, 1e-12)
    assert_allclose(model.test(*powers).f_value, f_value, 1e-12)
    assert_allclose(model.test("`(Intercept)`", *powers).f_value, f_without(degree + 1, z), 1e-12)


@pytest.mark.parametrize(("start", "span", "degree"), [(1990, 30, 3), (1.7e9, 1e6, 3), (-9, 6, 10)])
def test_exact_powers_far_from_zero(start, span, degree):
    rng = np.random.default_rng(0)
    t, z = start + np.linspace(0, span, 30), rng.normal(size=30)
    y = np.sin(np.linspace(0, 3, 30)) + z + rng.normal(size=30) / 9
    powers = [[Fraction(value) ** k for value in t] for k in range(1, degree + 1)]
    ones, data = np.ones(30), {"t": t, "z": z, "y": y}
    rss = exact_rss([ones, *powers, z], y)

    def f_without(df, *kept):
        return float((exact_rss(kept, y) / rss - 1) * (28 - degree) / df)

    model = gf.lm(f"y ~ poly(t, {degree}, raw = TRUE) + z", data)
    names, f_value = [f"`{name}`" for name in model.names], f_without(degree, ones, z)
    assert not model.aliased
    assert_allclose(model.anova(2)["f_value"][0], f_value, 1e-12)
    assert_allclose(gf.compare(gf.lm("y ~ z", data), model)["f_value"][1], f_value, 1e-12)
    assert_allclose(model.test(*names[1:-1]).f_value, f_value, 1e-12)
    assert_allclose(model.test(*names[:-1]).f_value, f_without(degree + 1, z), 1e-12)
    inflation = exact_rss([ones], z) / exact_rss([ones, *powers], z)
    assert_allclose(model.vif()["vif"], float(inflation), 1e-10)
