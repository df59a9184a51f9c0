"""`compare` gives an F test only for models that are nested."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import gramfit as gf

rng = np.random.default_rng(0)
DATA = pd.DataFrame({name: rng.uniform(1, 3, 90) for name in "abc"})
DATA["k"] = np.arange(90) % 5
DATA["y"] = 3 * DATA.a + DATA.b + DATA.c + rng.normal(size=90)


def f_test(small, large):
    return gf.compare(small, large).select("df", "f_value").row(1)


@pytest.mark.parametrize(
    ("small", "large", "their_small", "their_large"),
    [
        ("a:b", "b * a", "a:b", "a * b"),
        ("a + I(a^2)", "poly(a, 3)", "a + I(a**2)", "a + I(a**2) + I(a**3)"),
        ("scale(a)", "a + b", "a", "a + b"),
        ("I((a + b)^2)", "poly(a + b, 2)", "I((a + b)**2)", "I(a + b) + I((a + b)**2)"),
        ("poly(k, 2)", "factor(k)", "k + I(k**2)", "C(k)"),
    ],
)
def test_nesting_is_seen_under_other_spellings(small, large, their_small, their_large):
    theirs = [smf.ols(f"y ~ {terms}", DATA).fit() for terms in (their_large, their_small)]
    f_value, _, df = theirs[0].compare_f_test(theirs[1])
    ours = f_test(gf.lm(f"y ~ {small}", DATA), gf.lm(f"y ~ {large}", DATA))
    assert_allclose(ours, [df, f_value], 1e-9)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("poly(a, 2):poly(b, 2)", "poly(a, 6) + c"),
        ("a", "poly(a, 2):poly(b, 2) + b + c"),
        ("I(c + b^2)", "poly(c + b, 2) + a"),
        ("I(b^0.5)", "poly(b, 2) + a"),
        ("I(b^1e15)", "poly(b, 2) + a"),
        ("factor(k)", "poly(k, 2) + a + b + c"),
        ("k:b", "factor(k) + a"),
    ],
)
def test_terms_that_only_look_nested_get_no_test(small, large):
    data = DATA.assign(b=DATA.b / 3)
    assert f_test(gf.lm(f"y ~ {small}", data), gf.lm(f"y ~ {large}", data)) == (None, None)


def test_columns_of_one_name_and_spread_may_still_differ():
    first, second = (np.float64(DATA.k == level) for level in (0, 1))
    dummies = gf.fit(first, DATA.y), gf.fit(np.column_stack([second, DATA.a]), DATA.y)
    shuffled = gf.lm("y ~ a", DATA.assign(a=DATA.a.to_numpy()[::-1])), gf.lm("y ~ a + b", DATA)
    for pair in dummies, shuffled:
        assert "different data" in gf.compare(*pair)["note"][1]


def test_a_larger_model_that_fits_worse_is_not_nested():
    other = gf.lm("y ~ poly(a, 2)", DATA.assign(a=DATA.b))
    assert f_test(gf.lm("y ~ a", DATA), other) == (None, None)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_the_order_of_rows_and_the_units_make_no_difference(unit):
    theirs = smf.ols("y ~ k + a", DATA).fit().compare_f_test(smf.ols("y ~ k", DATA).fit())[0]
    data = DATA.assign(k=DATA.k + 1.7e9, y=DATA.y * unit, c=0.1)
    ours = f_test(gf.lm("y ~ k + c", data), gf.lm("y ~ k + c + a", data[::-1]))
    assert_allclose(ours, [1, theirs], 1e-9)


@pytest.mark.parametrize(
    ("small", "large", "nested"),
    [
        ("x", "ns(x, 3)", True),
        ("g * x", "g * bs(x, 4)", True),
        ("ns(x, 3)", "ns(x, 3) + z", True),
        ("0 + x", "0 + ns(x, 3)", False),
        ("ns(x, 2)", "ns(x, 5)", False),
        ("poly(x, 2)", "ns(x, 5)", False),
    ],
)
def test_a_spline_holds_a_line(small, large, nested):
    panel = Path(__file__).parent / "panel.csv"
    a, b = (gf.lm(f"y ~ {terms}", panel) for terms in (small, large))
    f_value = gf.compare(a, b)["f_value"][1]
    extra = (a.sigma / b.sigma) ** 2 * a.df_resid - b.df_resid
    assert f_value == (pytest.approx(extra / (a.df_resid - b.df_resid)) if nested else None)
