"""Small inputs that other tools get wrong. The right values were worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from oracle import X, Y, Z
from pytest import approx
from scipy import sparse

import gramfit as gf

BASE = {"x": X, "y": Y, "z": Z}


def assert_base(model):
    assert model.coef[:2].tolist() == [0.5, 1.5]
    assert (model.n, model.df_resid) == (5, 3)
    assert (model.std_error[1], model.r_squared) == approx((0.5, 0.75), rel=1e-14)
    assert model.p_value[1] == approx(0.057669, abs=5e-7)


def assert_base_intervals(model, new):
    for kind, bounds in ("confidence", (4.2225, 14.7775)), ("prediction", (2.2081, 16.7919)):
        assert model.predict_interval(new, kind).row(0) == approx((9.5, *bounds), abs=5e-5)


def test_base():
    assert_base(model := gf.fit(X, Y))
    assert_base_intervals(model, [6])
    assert_base(model := gf.lm("y ~ x", BASE))
    assert_base_intervals(model, {"x": [6]})


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_columns_in_unlike_units(form):
    model = gf.fit(form(np.column_stack([1e6 * X, Z])), 2 * X + 3 * Z)
    assert model.coef.tolist() == [0, 2e-6, 3]


def test_timestamps():
    model = gf.fit(1.7e9 + X, Y)
    assert (model.coef[1], model.std_error[1]) == approx((1.5, 0.5), rel=1e-14)
    assert_base_intervals(model, [1.7e9 + 6])


@pytest.mark.parametrize("unit", [1e15, 1e-9])
def test_huge_or_tiny_units(unit):
    assert gf.fit(unit * X, Y).coef[0] == approx(0.5, rel=1e-14)


def test_polynomial_in_the_year():
    year = np.arange(2018, 2025)
    with pytest.warns(gf.GramfitWarning, match="nearly"):
        model = gf.lm("y ~ poly(year, 3, raw = TRUE)", {"year": year, "y": (year - 2021) ** 3})
    assert model.predict({"year": [2025]}).tolist() == [64]


def test_dependent_up_to_rounding():
    c = np.array([11.3, 14.9, 17.2, 21.6, 25.1])
    model = gf.lm("y ~ c + k", {"y": Y, "c": c, "k": c + 273.15})
    assert (model.aliased, model.df_resid) == (["k"], 3)
    assert model["c"] == approx(0.424444, abs=5e-7)
    assert model.predict({"c": [300.0], "k": [573.15]}) == approx(model.coef[:2] @ [1, 300])


def test_predicting_after_a_drop():
    model = gf.fit(np.column_stack([X, 2 * X]), Y)
    assert_base_intervals(model, [[6, 12]])
    with pytest.warns(gf.GramfitWarning, match="row 1 can't be estimated.*'x2'"):
        model.predict([[6, 12], [6, 0]])


def test_constant_x():
    model = gf.fit([0.1] * 3, [1, 2, 6])
    assert (model.aliased, model.coef[0]) == (["x1"], 3)


def test_constant_y():
    model = gf.fit(X, [0.7] * 5)
    assert model.coef.tolist() == [0.7, 0]
    assert np.isnan([model.r_squared, model.f_value, *model.p_value]).all()
    assert "the response is constant" in " ".join(str(model).split())


def test_no_spare_rows():
    model = gf.fit([1, 3], [2, 8])
    assert model.coef.tolist() == [-1, 3]
    assert np.isnan([model.sigma, model.aic, *model.std_error, *model.p_value]).all()
    assert "no more rows than coefficients" in " ".join(str(model).split())


def test_no_rows_left():
    with pytest.raises(gf.GramfitError, match="No rows are left.*'x'.*'y'"):
        gf.lm("y ~ x", {"x": [1, None], "y": [None, 2]})


def test_zero_weights():
    data = {"x": [*X, 6, 7], "y": [*Y, 50, -50], "w": [1] * 5 + [0, 0]}
    assert_base(gf.fit(data["x"], data["y"], data["w"]))
    assert_base(gf.lm("y ~ x", data, weights="w"))
    scaled = gf.lm("y ~ scale(x)", data, weights="w")
    assert scaled.coef == approx([5, 1.5 * 2.5**0.5])


def test_kinds_of_weight():
    assert_base(gf.fit(X, Y, [2] * 5))
    model = gf.fit(X, Y, [2] * 5, weight_kind="frequency")
    assert (model.std_error[1], model.df_resid) == approx((0.306186, 8), abs=5e-7)


def test_what_a_weight_multiplies():
    assert gf.fit(X, Y, [1, 1, 1, 1, 4]).coef[1] == 12 / 7


def test_no_intercept():
    model = gf.fit(X, Y + 100, intercept=False)
    assert (*model.coef, model.r_squared) == approx((28.909091, 0.833387), abs=5e-7)
    assert "R² (uncentred)" in str(model)


def test_clusters_and_missing_rows():
    data = {"x": [*X, None], "y": [*Y, 4], "g": [1, 1, 2, 2, 3, 3]}
    model = gf.lm("y ~ x", data, cluster="g")
    assert (model.n, model.n_dropped) == (5, 1)
    assert model.std_error[1] == approx(0.360555, abs=5e-7)
    assert "Left out 1 row with missing values (1 in x)" in str(model)


@pytest.mark.parametrize("errors", ["HC2", "HC3"])
def test_leverage_one(errors):
    model = gf.lm("y ~ x + I(x == 5)", BASE, errors=errors)
    assert np.isnan([*model.std_error, model.f_value]).all()
    assert "row 4 has leverage 1" in " ".join(str(model).split())


def test_models_on_different_rows():
    data = BASE | {"z": [1, 0, None, 1, 1]}
    table = gf.compare(gf.lm("y ~ x", data), gf.lm("y ~ x + z", data))
    assert table["f_value"].null_count() == table["aic"].null_count() == 2
    assert "withheld" in table["note"][1]


def test_reordered_columns():
    frame, new = pd.DataFrame({"x": X, "z": Z}), pd.DataFrame({"z": [1], "x": [10]})
    y = 1 + 2 * X + 3 * Z
    assert gf.fit(frame, y).predict(new).tolist() == [24]
    assert gf.lm("y ~ x + z", frame.assign(y=y)).predict(new).tolist() == [24]


def test_unused_and_unseen_levels():
    g = pd.Categorical(list("bbcc"), categories=list("abc"))
    model = gf.lm("y ~ g", pd.DataFrame({"g": g, "y": [1, 3, 6, 8]}))
    assert (model.names, model.coef.tolist()) == (["(Intercept)", "g[c]"], [2, 5])
    with pytest.raises(gf.GramfitError, match="'g'.*'a'|'a'.*'g'"):
        model.predict({"g": ["a"]})


def test_integer_overflow():
    model = gf.lm("y ~ I(u^2)", {"u": (20000 * X).astype("i4"), "y": X**2})
    assert model.coef[1] == 2.5e-9


@pytest.mark.parametrize("name", ["Net sales (€)", "2024", "a-b", "C"])
def test_real_column_names(name):
    assert gf.lm(f"y ~ `{name}`", {name: X, "y": Y})[name] == 1.5


def test_numbers_stored_as_objects():
    assert_base(gf.lm("y ~ x", pd.DataFrame(BASE).astype(object)))


@pytest.mark.parametrize(
    ("formula", "message"), [("y ~ x + x^2", r"I\(x\^2\)"), ("y ~ print(x)", "Unknown function")]
)
def test_formulas_that_are_not_what_they_seem(formula, message, capsys):
    with pytest.raises(gf.GramfitError, match=message):
        gf.lm(formula, BASE)
    assert capsys.readouterr().out == ""


def fit_text(text, folder):
    (folder / "data.csv").write_text(text)
    return gf.lm("y ~ x", folder / "data.csv")


def test_a_late_decimal(tmp_path):
    model = fit_text("x,y\n" + "1000,1\n" * 200_000 + "1001,2.5\n", tmp_path)
    assert (model.n, model["x"]) == (200_001, 1.5)


def test_decimal_comma(tmp_path):
    assert fit_text("x;y\n2,5;7,25\n0;1\n", tmp_path).coef.tolist() == [1, 2.5]


@pytest.mark.parametrize("word", ["12 kg", "#DIV/0!"])
def test_a_stray_word_in_numbers(word, tmp_path):
    with pytest.raises(gf.GramfitError, match=f"'{word}' in line 4"):
        fit_text(f"x,y\n1,3\n2,2\n{word},6\n4,5\n5,9\n", tmp_path)


def test_no_header(tmp_path):
    with pytest.raises(gf.GramfitError, match=r"first row is 1, 3.*--names"):
        fit_text("1,3\n2,2\n3,6\n4,5\n5,9\n", tmp_path)


@pytest.mark.parametrize("spelling", ["North", "north.", "north ", "ｎｏｒｔｈ"])
def test_levels_that_look_alike_are_named(spelling):
    model = gf.lm("y ~ g", {"y": Y, "g": ["north", "north", spelling, "south", "south"]})
    (note,) = (remark for remark in model.summary().remarks if "spell them alike" in remark)
    assert repr(spelling) in note and "south" not in note
