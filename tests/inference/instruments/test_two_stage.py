"""Two-stage least squares: its digits, its refusals, and what a model with instruments can do."""

import json
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import digits, root

import gramfit as gf

FIRMS = pl.read_csv(Path(__file__).parent / "firms.csv")
FORMULA = "y ~ x | price ~ tax + cost"


def solved(matrix, right):
    """Gauss-Jordan elimination, in fractions."""
    both = np.hstack([matrix, right])
    for i in range(len(both)):
        both[i] /= both[i, i]
        for other in set(range(len(both))) - {i}:
            both[other] -= both[other, i] * both[i]
    return both[:, len(both) :]


def exact(data):
    """The coefficients, and their classical and HC0 errors."""
    cell = {name: np.array([*map(Fraction, values)]) for name, values in data.items()}
    ones, w = cell["y"] * 0 + 1, cell["w"][:, None]
    X = np.column_stack([ones, cell["x"], cell["price"]])
    Z = np.column_stack([ones, cell["x"], cell["tax"], cell["cost"]])
    projected = Z @ solved(Z.T @ (w * Z), Z.T @ (w * X))
    bread = solved(projected.T @ (w * X), np.eye(3, dtype=int).astype(object))
    influence = (w * projected) @ bread
    coef = cell["y"] @ influence
    errors = cell["y"] - X @ coef
    classical = (cell["w"] * errors**2).sum() / (len(X) - 3) * bread.diagonal()
    return coef.astype(float), [*map(root, classical)], [*map(root, errors**2 @ influence**2)]


def hard(offset=0.0, strength=1.0, noise=1.0, unit=1.0, closeness=1.0):
    rng = np.random.default_rng(0)
    x, tax, cost, shock, rest = rng.normal(size=(5, 24))
    w, Z = rng.uniform(0.1, 9, 24), np.column_stack([np.ones(24), x, tax, cost])
    unexplained = shock - Z @ np.linalg.solve(Z.T * w @ Z, Z.T * w @ shock)
    price = x + strength * (tax + cost) + unexplained
    y = 3 + x - 2 * price + noise * (shock + rest)
    data = {"y": y, "x": x, "price": price, "tax": tax, "cost": tax + closeness * cost}
    return {name: (v + offset) * (unit if name == "price" else 1) for name, v in data.items()} | {
        "w": w
    }


@pytest.mark.filterwarnings("ignore:The instruments are weak", "ignore:.*nearly a combination")
@pytest.mark.parametrize(
    "case",
    [
        {},
        {"offset": 1e9},
        {"strength": 1e-4},
        {"strength": 1e-7},
        {"strength": 1e-3, "offset": 1e7},
        {"closeness": 1e-9},
        {"noise": 1e-11},
        {"unit": 1e120},
    ],
    ids=str,
)
def test_every_digit(case):
    data = hard(**case)
    coef, classical, robust = exact(data)
    model = gf.lm(FORMULA, data, "w")
    assert digits(model.coef, coef) >= 15
    # As in least squares, the bread isn't refined: it has 30 + 2 log₁₀(rcond) digits.
    assert digits(model.std_error, classical) >= (12 if "closeness" in case else 14)
    assert digits(gf.lm(FORMULA, data, "w", errors="HC0").std_error, robust) >= 12


def test_a_perfect_fit():
    data = (FIRMS.select("x", "price", "tax", "cost") * 1000).select(pl.all().round())
    model = gf.lm(FORMULA, data.with_columns(y=3 - 2 * pl.col("price")))
    assert (model.coef.tolist(), model.sigma) == ([3, 0, -2], 0)
    assert np.isnan(model.instrument_tests()["statistic"].to_numpy()[1:].astype(float)).all()


def test_instruments_that_determine_the_regressor_give_least_squares(tmp_path):
    data = FIRMS.with_columns(price=pl.col("year") + 2 * pl.col("state"))
    gf.lm("y ~ x | price ~ year + state", data).save(tmp_path / "model.json")
    model = gf.load(tmp_path / "model.json")
    assert_allclose(model.cov, gf.lm("y ~ x + price", data).cov, 1e-13)
    assert model.instrument_tests()["statistic"][0] == np.inf
    json.loads(model.summary().render("json"), parse_constant=pytest.fail)


@pytest.mark.parametrize("cluster", [None, "firm"])
def test_hansen_is_the_least_gmm_criterion(cluster):
    model = gf.lm(FORMULA, FIRMS, errors="HC1", cluster=cluster)
    y, columns = FIRMS["y"].to_numpy(), FIRMS.with_columns(one=1.0)
    X, Z = columns["one", "x", "price"].to_numpy(), columns["one", "x", "tax", "cost"].to_numpy()
    scores = Z * (y - X @ model.coef)[:, None]
    if cluster:
        scores = np.eye(26)[FIRMS[cluster]].T @ scores
    whiten = np.linalg.inv(np.linalg.cholesky(scores.T @ scores))
    (least,) = np.linalg.lstsq(whiten @ Z.T @ X, whiten @ Z.T @ y)[1]
    assert model.instrument_tests().row(-1)[:3] == ("Hansen", pytest.approx(least, 1e-10), 1)


@pytest.mark.parametrize("errors", ["classical", "HC1", "HC3"])
def test_frequency_weights_are_copies(errors):
    data = FIRMS.with_columns(count=pl.col("state") % 4)
    model = gf.lm(FORMULA, data, "count", weight_kind="frequency", errors=errors)
    copies = gf.lm(FORMULA, data[np.repeat(np.arange(len(data)), data["count"])], errors=errors)
    assert_allclose(model.cov, copies.cov, 1e-11)
    assert_allclose(*(each.instrument_tests()["statistic"] for each in (model, copies)), 1e-10)


@pytest.mark.filterwarnings("ignore:The instruments are weak")
@pytest.mark.parametrize("options", [{"errors": "HC1"}, {"errors": "HC2"}, {"cluster": "firm"}])
def test_wide_factors_are_their_dummies(options):
    data = FIRMS.with_columns(g=pl.int_range(pl.len()) % 80)
    model = gf.lm("y ~ factor(year) | price ~ tax + factor(g)", data, **options)
    dummies = data.to_dummies(["g", "year"], drop_first=True)
    years, levels = (" + ".join(c for c in dummies.columns if c[:2] == s) for s in ("ye", "g_"))
    dense = gf.lm(f"y ~ {years} | price ~ tax + {levels}", dummies, **options)
    assert_allclose([model.coef[-1], model.std_error[-1]], [dense.coef[-1], dense.std_error[-1]])
    assert_allclose(model.diagnostics(data)["fitted"], dense.predict(dummies), 1e-10)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x | price + wage ~ tax", "Too few instruments: 1 for 2"),
        ("y ~ x | zone ~ tax", r"1 for 2 endogenous columns \('zone\[north\]'"),
        ("y ~ x | price + wage ~ tax + I(2 * tax)", r"1 for 2 .* determine 'I\(2 \* tax\)'"),
        ("y ~ x | price ~ I(x + 1)", "0 for 1"),
        ("y ~ x | firm | price ~ I(firm / 7)", "Too few instruments"),
    ],
)
def test_too_few_instruments(formula, message):
    with pytest.raises(gf.GramfitError, match=message):
        gf.lm(formula, FIRMS)


def test_instruments_that_explain_nothing():
    data = {"y": [1, 5, 2, 7] * 3, "price": [1, 1, 2, 2] * 3, "tax": [0, 1, 0, 1] * 3}
    with pytest.raises(gf.GramfitError, match="Too few instruments bear on 'price'"):
        gf.lm("y ~ 1 | price ~ tax", data)


def test_redundant_columns_change_nothing():
    plain = gf.lm(FORMULA, FIRMS, errors="HC1")
    formula = "y ~ x + I(2 * x) | price + I(-price) ~ tax + I(tax + x) + cost"
    model = gf.lm(formula, FIRMS, errors="HC1")
    assert model.aliased == ["I(2 * x)", "I(-price)"]
    assert_allclose(model.std_error[[0, 1, 3]], plain.std_error, 1e-12)
    assert_allclose(*(each.instrument_tests()["p_value"] for each in (model, plain)), 1e-9)


def test_weak_instruments_are_announced():
    with pytest.warns(UserWarning, match="weak for 'price'"):
        model = gf.lm("y ~ x | price ~ w", FIRMS)
    assert "weak for 'price'" in str(model) and "First stage: price" in str(model)
    assert model.instrument_tests()["test"].to_list() == ["First stage: price", "Wu-Hausman"]


def test_rows_use_the_real_regressors():
    model, rows = gf.lm(FORMULA, FIRMS), FIRMS.with_columns(one=1.0)
    X = rows["one", "x", "price"].to_numpy()
    assert model.names == ["(Intercept)", "x", "price"]
    assert_allclose(model.predict(FIRMS["x", "price"]), X @ model.coef, 1e-11)
    assert_allclose(model.score(FIRMS["y", "x", "price"]).r_squared, model.r_squared)
    table = model.diagnostics(FIRMS)
    assert_allclose(table["residual"], FIRMS["y"].to_numpy() - X @ model.coef, 1e-10)
    assert np.isnan(table["leverage"].to_numpy()).all() and np.isnan(model.aic)
    band = model.predict_interval(FIRMS["x", "price"], "confidence")
    multiplier = (model.conf_int()[0, 1] - model.coef[0]) / model.std_error[0]
    assert_allclose(band["high"] - band["fit"], multiplier * np.sqrt((X @ model.cov * X).sum(1)))


def test_tests_are_wald_tests():
    model = gf.lm(FORMULA, FIRMS)
    assert_allclose(model.test("price = 0").f_value, model.t_value[2] ** 2)
    assert_allclose(model.anova(2)["f_value"][:2], model.t_value[1:] ** 2)
    assert "instruments" in gf.compare(gf.lm("y ~ x", FIRMS), model)["note"][1]


def test_refusals():
    model = gf.lm(FORMULA, FIRMS)
    for call, message in [
        (lambda: model.update(FIRMS), "can't be updated"),
        (model.anova, "sequential"),
        (lambda: model.check(FIRMS), "instrument"),
        (lambda: gf.lm(FORMULA, FIRMS, method=gf.Ridge(1.0)), "method"),
        (gf.lm("y ~ x", FIRMS).instrument_tests, "no instruments"),
    ]:
        with pytest.raises(gf.GramfitError, match=message):
            call()


@pytest.mark.parametrize("formula", [FORMULA, "y ~ x | firm | price ~ tax + zone"])
@pytest.mark.parametrize("cluster", [None, ["firm", "year"]])
def test_saving(tmp_path, formula, cluster):
    model = gf.lm(formula, FIRMS, "w", cluster=cluster)
    model.save(tmp_path / "model.json")
    for loaded in gf.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(loaded.cov, model.cov)
        assert loaded.instrument_tests().equals(model.instrument_tests())
        assert str(loaded) == str(model)


def test_dask():
    import dask.dataframe as dd

    frame = dd.from_pandas(FIRMS.to_pandas(), npartitions=3)
    model, local = (gf.lm(FORMULA, data, cluster=["firm", "year"]) for data in (frame, FIRMS))
    assert_allclose(model.cov, local.cov, 1e-11)
    assert_allclose(*(each.instrument_tests()["statistic"] for each in (model, local)), 1e-10)


@pytest.mark.parametrize("errors", ["classical", "HC0", "HC1", "HC2", "HC3", "HAC"])
def test_absorbed_effects_are_their_dummies(errors):
    data, stages = FIRMS.with_columns(pl.col("price", "tax") + 1e6), "price ~ tax + zone"
    model = gf.lm(f"y ~ x | firm + year | {stages}", data, "w", errors=errors)
    dummies = gf.lm(f"y ~ factor(firm) + factor(year) + x | {stages}", data, "w", errors=errors)
    assert_allclose(model.coef, dummies.coef[-2:], 1e-13)
    assert_allclose(model.std_error, dummies.std_error[-2:], 1e-11)
    assert_allclose([model.sigma, model.r_squared], [dummies.sigma, dummies.r_squared], 1e-12)
    assert_allclose(model.predict(data), dummies.predict(data), 1e-9, 1e-8)
    assert_allclose(*(m.instrument_tests()["statistic"] for m in (model, dummies)), 1e-9)
