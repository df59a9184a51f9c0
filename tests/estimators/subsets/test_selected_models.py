"""A selected model is an ordinary model of the smaller formula."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import sparse

import gramfit as gf
from gramfit.cli import main

FILE = Path(__file__).parent / "rows.csv"
ROWS = pl.read_csv(FILE, null_values="NA")
WHOLE, SMALL = "y ~ x1 * h + x2 + scale(x5) + k + poly(x9, 2)", "y ~ x1 + h + x2 + x1:h"
COMPLETE, NARROW = ROWS.drop_nulls(), ROWS.drop("x5", "k", "x9")


def assert_same(model, other):
    assert (model.names, model.n) == (other.names, other.n)
    assert_allclose([model.coef, model.std_error], [other.coef, other.std_error], rtol=1e-11)


@pytest.mark.parametrize("data", [ROWS, FILE], ids=["frame", "file"])
def test_formula(data, tmp_path):
    gf.lm(WHOLE, data, "w").select("bic").save(tmp_path / "model.json")
    model, plain = gf.load(tmp_path / "model.json"), gf.lm(SMALL, COMPLETE, "w")
    assert_same(model, plain)
    assert model.summary().title == SMALL
    assert "optimistic" in str(model) and "optimistic" not in str(plain)
    assert_allclose(model.predict(NARROW), plain.predict(ROWS), rtol=1e-11)
    assert_allclose(model.score(NARROW), plain.score(ROWS), rtol=1e-11)
    assert_allclose(model.residuals(NARROW), plain.residuals(ROWS), rtol=1e-9)
    for rows in (data, COMPLETE.drop("x5", "k")):
        assert_allclose(model.check(rows)["statistic"], plain.check(COMPLETE)["statistic"], 1e-9)
        assert_allclose(model.means(rows, "h")["estimate"], plain.means(COMPLETE, "h")["estimate"])
    leverage = model.diagnostics(data)["leverage"].fill_nan(None).drop_nulls()
    assert_allclose(leverage, plain.diagnostics(COMPLETE)["leverage"], rtol=1e-10)
    with pytest.raises(gf.GramfitError, match="not the rows"):
        model.check(NARROW)
    assert_same(model.select("bic", "exhaustive"), plain)


def test_update():
    model = gf.lm(WHOLE, ROWS, "w").select("bic")
    for more in (NARROW, ROWS):
        fitted = pl.concat([COMPLETE, ROWS])
        updated = pickle.loads(pickle.dumps(model.update(more)))
        assert_same(updated, gf.lm(SMALL, fitted, "w"))
        assert "optimistic" in str(updated)
        assert updated.diagnostics(fitted).height == fitted.height
    assert model.update(COMPLETE).check(pl.concat([ROWS, COMPLETE])).height


def test_update_after_a_factor_took_over_the_constant():
    model = gf.lm("y ~ 0 + g + h + x1 + x2", COMPLETE).select("bic")
    more = COMPLETE.with_columns(pl.col("h").replace("r", "s"))
    assert_same(model.update(more), gf.lm("y ~ 0 + h + x1 + x2", pl.concat([COMPLETE, more])))


def test_a_dropped_lag():
    rows = COMPLETE.with_row_index("t")
    model = gf.lm("y ~ x1 * h + x2 + lag(x9, 3)", rows, "w", time="t", where="x4 < 3").select("bic")
    model, plain = pickle.loads(pickle.dumps(model)), gf.lm(SMALL, rows[3:], "w", where="x4 < 3")
    assert_same(model, plain)
    assert_allclose(model.check(rows)["statistic"], plain.check(rows[3:])["statistic"], 1e-9)
    assert_allclose(model.means(rows, "h")["estimate"], plain.means(rows[3:], "h")["estimate"])
    assert model.update(rows.drop("x9", "t")).n == plain.update(rows).n


def test_frequency_weights_count_as_rows():
    counted = COMPLETE.with_columns(f=(pl.col("w") * 3).ceil().cast(int))
    repeated = counted[np.repeat(np.arange(counted.height), counted["f"])]
    formula = "y ~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + g"
    model = gf.lm(formula, counted, "f", weight_kind="frequency").select("bic")
    assert_same(model, gf.lm(formula, repeated).select("bic"))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pl.DataFrame])
@pytest.mark.parametrize("kept", [[1, 4], [2], []])
def test_arrays(form, kept):
    random = np.random.default_rng(0)
    X, w = random.normal(size=(200, 6)) * (random.random((200, 6)) < 0.7), random.random(200) + 1
    y = X[:, kept].sum(axis=1) + random.normal(size=200)
    whole, plain = gf.fit(form(X), y, weights=w), gf.fit(X[:, kept], y, weights=w)
    model = pickle.loads(pickle.dumps(whole.select("bic").select("bic")))
    assert model.names[1:] == [whole.names[1 + j] for j in kept]
    for new in (form(X), X, X[:, kept]):
        assert_allclose(model.predict(new), plain.predict(X[:, kept]), rtol=1e-10)
    if len(kept) != 1:
        assert_allclose(model.predict(X[0]), model.predict(X)[:1])
    expected = plain.check(X[:, kept], y, w)["statistic"]
    assert_allclose(model.check(form(X), y, w)["statistic"], expected, rtol=1e-8)
    updated = model.update(form(X), y, w)
    assert_allclose(updated.std_error, plain.update(X[:, kept], y, w).std_error, rtol=1e-11)
    assert "optimistic" in str(updated)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x1", {"errors": "HC1"}, "robust errors"),
        ("y ~ x1", {"cluster": "g"}, "robust errors"),
        ("y ~ x1", {"method": gf.Lasso(0.1)}, "without `method`"),
        ("y ~ x1", {"method": gf.GradientDescent()}, "without `method`"),
        ("y ~ x1 | g", {}, "absorbed effects"),
        ("y ~ x1 | x2 ~ x3", {}, "instruments"),
        ("I(2 * x1) ~ x1 + x3", {}, "no AIC or BIC"),
        ("y ~ (x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9)^2", {}, "40 terms at most"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(gf.GramfitError, match=message):
        gf.lm(formula, ROWS, **options).select(search="exhaustive")


def test_command_line():
    words = ["fit", WHOLE, str(FILE), "--weights", "w", "--search", "exhaustive"]
    assert CliRunner().invoke(main, [*words, "--select", "bic"]).output.startswith(SMALL + "\n")
    assert "goes with --select" in CliRunner().invoke(main, words).output


def test_a_table_says_which_model_was_selected():
    whole = gf.lm(WHOLE, ROWS)
    page = " ".join(gf.table(whole, whole.select()).render().split())
    assert page.count("optimistic") == 1
    assert "Column (2): The same rows chose" in page
