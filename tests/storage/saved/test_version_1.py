"""Files in format version 1, which every later release must open. Never write them again.

Each was fitted to examples/houses.csv. Its test says how, and fits the same with another library.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

import gramfit as gf

HERE = Path(__file__).parent
HOUSES = pd.read_csv(HERE.parents[2] / "examples" / "houses.csv", parse_dates=["sold"])
FIRST = HOUSES[:105].query("district != 'south'")
PRICE, NUMBERS = HOUSES.price, HOUSES[["area", "rooms", "age"]]


def assert_same(model, theirs, new, X):
    kept = ~np.isnan(model.coef)
    assert_allclose(model.coef[kept], theirs.params, 1e-8)
    assert_allclose(model.std_error[kept], theirs.bse, 1e-8)
    assert_allclose(model.p_value[kept], theirs.pvalues, 1e-6)
    assert_allclose([model.n, model.r_squared], [theirs.nobs, theirs.rsquared], 1e-10)
    assert_allclose(model.predict(new), theirs.predict(X), 1e-10)


def rich_columns(rows, levels):
    """With the bases learned from the first rows, before `where`, as in R."""
    powers = np.vander(FIRST.area - 100.0, 3, increasing=True)
    triangle = np.linalg.qr(powers, mode="r")
    triangle *= np.sign(triangle.diagonal())[:, None]
    poly = np.vander(rows.area - 100.0, 3, increasing=True) @ np.linalg.inv(triangle)
    age = (rows.age - FIRST.age.mean()) / FIRST.age.std()
    large = rows.rooms > (FIRST.rooms.min() + FIRST.rooms.max()) / 2
    days = (rows.sold - pd.Timestamp("1970-01-01")).dt.days
    dummies = [rows.district == level for level in levels]
    slopes = [age * dummy for dummy in dummies]
    return np.column_stack([np.ones(len(rows)), poly[:, 1:], age, *dummies, large, days, *slopes])


@pytest.mark.parametrize("updated", [False, True])
def test_a_rich_formula(updated):
    """lm(its formula, FIRST, weights="rooms", where="age > 5"). The update brings a new level."""
    model, rows, levels = gf.load(HERE / "formula.json"), FIRST, ["north"]
    if updated:
        model, rows, levels = model.update(HOUSES.drop(FIRST.index)), HOUSES, ["north", "south"]
    rows = rows.query("age > 5")
    X = rich_columns(rows, levels)
    theirs = sm.WLS(np.log(rows.price), X, rows.rooms).fit()
    assert model.aliased == ["I(2 * age)"]
    assert_same(model, theirs, rows, X)
    band = theirs.get_prediction(X, weights=rows.rooms.to_numpy()).conf_int(obs=True)
    assert_allclose(model.predict_interval(rows)[["low", "high"]], band, 1e-9)


def test_clustered_errors():
    """lm("price ~ area + age", HOUSES, cluster="rooms")"""
    X = sm.add_constant(HOUSES[["area", "age"]])
    theirs = sm.OLS(PRICE, X).fit(cov_type="cluster", cov_kwds={"groups": HOUSES.rooms}, use_t=True)
    assert_same(gf.load(HERE / "clustered.json"), theirs, HOUSES, X)


def test_arrays():
    """fit(X, PRICE, HOUSES.rooms, intercept=False, weight_kind="frequency")"""
    X, repeated = NUMBERS.to_numpy(), HOUSES.index.repeat(HOUSES.rooms)
    assert_same(gf.load(HERE / "arrays.json"), sm.OLS(PRICE[repeated], X[repeated]).fit(), X, X)


def test_a_cross_validated_lasso():
    """lm("price ~ area + rooms + age", HOUSES, method=Lasso())"""
    model, spreads = gf.load(HERE / "lasso.json"), NUMBERS.std(ddof=0)
    theirs = Lasso(model.alpha, tol=1e-14, max_iter=100_000).fit(NUMBERS / spreads, PRICE)
    assert_allclose(model.coef, [theirs.intercept_, *(theirs.coef_ / spreads)], 1e-8)
    assert_allclose(model.predict(HOUSES), theirs.predict(NUMBERS / spreads), 1e-9)
    assert np.isnan(model.std_error).all()
    assert "5-fold cross-validation chose" in str(model)


def test_a_descent():
    """lm("price ~ area + rooms + age", HOUSES, method=GradientDescent())"""
    model, X = gf.load(HERE / "descent.json"), sm.add_constant(NUMBERS)
    theirs = sm.OLS(PRICE, X).fit()
    assert_same(model, theirs, HOUSES, X)
    assert model.converged
    assert_allclose(model.loss_history[[0, -1]], [PRICE.var(ddof=0), theirs.ssr / len(X)], 1e-9)


def test_how_columns_were_read_comes_back_from_the_notes(tmp_path):
    """lm("y ~ x + p", the file below, decimal=",")"""
    model, path = gf.load(HERE / "marks.json"), tmp_path / "rows.tsv"
    path.write_text("x\tp\n1.000\t5%\n2.000\t1%\n3.000\t2%\n4.000\t9%\n")
    X = sm.add_constant([[1000, 0.05], [2000, 0.01], [3000, 0.02], [4000, 0.09]])
    assert_allclose(model.predict(path), sm.OLS([12500, 14000, 19000, 21500], X).fit().predict())
    path.write_text("x\tp\n1.000\t5\n")
    with pytest.raises(gf.GramfitError, match="percent sign"):
        model.predict(path)
