"""Which columns are dropped, which are kept with a warning, and what is said of them."""

import numpy as np
import pytest
from oracle import X, Y, digits, exact_fit

import gramfit as gf


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("stored", ["float64", "float32", "printed"])
def test_a_combination_is_dropped_and_the_rest_is_exact(seed, stored):
    rng = np.random.default_rng(seed)
    rows, width = int(rng.integers(9, 400)), int(rng.integers(2, 6))
    offsets = rng.choice([0, 10] if stored == "float32" else [0, 10, 1e4, 1e8], width)
    base = (rng.normal(size=(rows, width)) + offsets) * 10.0 ** rng.integers(-3, 4, width)
    X = np.column_stack([base, base @ rng.normal(size=width) + 273.15, rng.normal(size=rows)])
    if stored == "printed":
        X = np.char.mod("%.15g", X).astype(float)
    X, y = X.astype("f4" if stored == "float32" else "f8"), rng.normal(size=rows)
    weights = rng.lognormal(size=rows) if seed % 2 else None
    model = gf.fit(X, y, weights)
    assert model.aliased == [f"x{width + 1}"]
    assert model.df_resid == rows - width - 2
    exact = exact_fit(np.delete(X, width, axis=1), y, weights)
    assert digits(np.delete(model.coef, width + 1), exact.coef) >= 14


def test_dependent_columns_across_the_panels_of_a_wide_factor():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 200)), rng.normal(size=500)
    dependent = [5, 63, 64, 150, 199]
    for j in dependent:
        X[:, j] = X[:, :j] @ rng.normal(size=j)
    model = gf.fit(X, y)
    assert model.aliased == [f"x{j + 1}" for j in dependent]
    kept = np.column_stack([np.ones(500), np.delete(X, dependent, axis=1)])
    np.testing.assert_allclose(model.coef[~np.isnan(model.coef)], np.linalg.lstsq(kept, y)[0], 1e-8)


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4, 9)), rng.normal(size=4)
    model = gf.fit(X, y)
    assert (len(model.aliased), model.df_resid) == (6, 0)
    assert digits(model.coef[:4], exact_fit(X[:, :3], y).coef) >= 14


def test_the_summary_names_the_partners_of_a_dropped_column():
    data = {"y": [1, 4, 2, 8, 5, 7], "a": [1, 2, 3, 4, 5, 7], "b": [0, 5, 1, 1, 2, 0]}
    data |= {"c": [3, 1, 4, 1, 5, 9], "k": [2] * 6}
    text = str(gf.lm("y ~ a + b + c + I(a + c) + k", data))
    assert "'I(a + c)' is a combination of 'a' and 'c'." in text
    assert "'k' is constant" in text


def test_a_nearly_redundant_column_is_kept_and_its_partners_are_named():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 4)), rng.normal(size=50)
    X[:, 3] = X[:, 0] - X[:, 2] + 1e-9 * X[:, 3]
    with pytest.warns(gf.GramfitWarning, match="'x4' is nearly .* of 'x1' and 'x3' ") as caught:
        model = gf.fit(X, y)
    assert caught[0].filename == __file__
    assert model.aliased == []
    assert "Warning: 'x4' is nearly" in str(model)


@pytest.mark.parametrize("x", [1.7e9 + X, 1e15 + X, 1.7e18 + 2**30 * X])
def test_a_timestamp_is_not_collinear_with_the_intercept(x):
    assert digits(gf.fit(x, Y).coef, exact_fit(x, Y).coef) >= 14


def test_whole_numbers_in_float32_carry_no_rounding():
    year = np.arange(2018, 2024, dtype="f4")
    model = gf.fit(np.column_stack([year, year**2]), (year - 2020) ** 2)
    assert model.coef.tolist() == [2020**2, -4040, 1]
