"""What a model can't know is withheld or marked, and what it can is R's."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gramfit as gf
from gramfit.report import FORMATS

DATA = pd.read_csv(Path(__file__).with_name("panel.csv"))
R = json.loads(Path(__file__).with_name("answers.json").read_text())


def lm(terms, data=DATA, **options):
    return gf.lm(f"y ~ {terms}", data, **options)


def recorded(kind):
    return pytest.mark.parametrize("case", R[kind], ids=lambda case: " | ".join(case["terms"]))


@recorded("nested")
def test_comparisons_are_those_of_r(case):
    table = gf.compare(*map(lm, case["terms"]))[1:]
    for name in "df", "f_value", "p_value":
        assert_allclose(table[name].to_numpy().astype(float), case[name], 1e-9)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("x", "0 + x + z + k"),
        ("g + x", "g:x + z + k"),
        ("x", "I(x + z) + k"),
        ("x", "I((x - 1)^2) + k"),
        ("0 + scale(x)", "0 + x + z"),
        ("x:z", "scale(x):z + k"),
        ("g:sex", "g + sex + x + z + k"),
        ("I(x / z)", "x * z"),
        ("k", "I(0 * k) + x + z"),
    ],
)
def test_models_that_are_not_nested_get_no_f(small, large):
    assert gf.compare(lm(small), lm(large))["f_value"][1] is None


def test_a_largest_model_that_holds_neither_lends_no_variance():
    pair = lm("x"), lm("x + z")
    assert gf.compare(*pair, lm("factor(person)"))["f_value"][1] == gf.compare(*pair)["f_value"][1]


@recorded("inflation")
@pytest.mark.parametrize("start", ["", "0 + "])
def test_inflation_is_the_same_when_a_factor_holds_the_intercept(case, start):
    assert_allclose(lm(start + case["terms"][0]).vif()["vif"], case["vif"], 1e-10)


@recorded("estimability")
def test_estimability_is_that_of_the_null_space(case):
    assert lm(case["terms"][0]).coefficients()["estimable"].to_list() == case["estimable"]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_rounding_in_a_relation_marks_no_bystander(kind, unit):
    X = np.c_[DATA.k, DATA.x + 100, DATA.z, DATA.x + 100 + DATA.z] * unit
    estimable = gf.fit(X.astype(kind), DATA.y).coefficients()["estimable"]
    assert estimable.to_list() == [True, True, False, False, False]


@pytest.mark.parametrize("format", FORMATS)
def test_an_arbitrary_coefficient_is_marked_on_its_row(format):
    text = lm("sex + factor(person) + x").summary().render(format)
    if format == "json":
        rows = {row["term"]: row["estimable"] for row in json.loads(text)["coefficients"]}
        assert rows["x"] and not rows["sex[m]"]
    else:
        mark = "False" if format == "csv" else "not estimable"
        assert any("sex" in line and mark in line for line in text.splitlines())
    assert "estimable" not in lm("sex + x").summary().render(format)


def test_only_estimable_restrictions_are_tested():
    data = DATA.assign(total=DATA.x + DATA.z)
    model = lm("x + z + total", data)
    for restriction in "x = 0", "total = 0":
        with pytest.raises(gf.GramfitError, match="not estimable"):
            model.test(restriction)
    assert_allclose(model.test("x + total = 1", "x = z"), lm("x + z").test("x = 1", "x = z"), 1e-11)


@pytest.mark.parametrize("terms", ["sex", "sex + x"])
@pytest.mark.parametrize("copies", [1, 300])
def test_a_predictor_that_is_the_cluster_has_no_inference_anywhere(terms, copies):
    data = pd.concat([DATA] * copies)
    model = lm(terms, data, cluster="sex")
    assert np.isnan([model.std_error[1], model.p_value[1], *model.conf_int()[1]]).all()
    assert np.isnan([model.f_value, model.f_p_value, *model.cov[1], *model.cov[:, 1]]).all()
    with pytest.raises(gf.GramfitError, match="single cluster"):
        model.test("sex[m] = 0")
    with pytest.warns(gf.GramfitWarning, match="single cluster"):
        assert model.anova(2)["f_value"][0] is None
    with pytest.warns(gf.GramfitWarning, match="single cluster"):
        assert model.predict_interval(DATA, "confidence")["low"].isna().all()
    row = gf.compare(lm("1", data, cluster="sex"), model).row(1, named=True)
    assert row["f_value"] is None and "single cluster" in row["note"]
    assert "single cluster" in " ".join(model.summary().remarks)


@pytest.mark.parametrize("errors", ["HC0", "HC1", "HAC"])
def test_a_dummy_for_one_row_has_no_robust_error(errors, tmp_path):
    lm("x + once", errors=errors).save(tmp_path / "model.json")
    model = gf.load(tmp_path / "model.json")
    assert np.isnan(model.std_error).tolist() == [False, False, True]
    with pytest.warns(gf.GramfitWarning, match="row 6.*single row"):
        assert np.flatnonzero(model.predict_interval(DATA)["low"].isna()).tolist() == [6]


def test_a_repeated_row_is_not_a_single_row():
    short = lm("x + once", DATA.assign(w=2), errors="HC1", weights="w", weight_kind="frequency")
    long = lm("x + once", pd.concat([DATA, DATA]), errors="HC1")
    assert_allclose(short.std_error, long.std_error, 1e-11, equal_nan=False)


def test_other_coefficients_keep_their_robust_errors():
    assert_allclose(lm("x + once", errors="HC1").std_error[:2], R["robust"]["once"][:2], 1e-11)
    within = lm("x + z + factor(person)", cluster="person").std_error
    assert_allclose(within[1:3], R["robust"]["within"], 1e-11)
    assert np.isnan(within[3:]).all()
    assert_allclose(lm("x + z + k + sex", cluster="g").std_error, R["robust"]["few"], 1e-11)


def test_many_weighted_clusters_with_a_dummy_each():
    rng = np.random.default_rng(0)
    data = {"firm": np.arange(600) % 100, "x": rng.normal(size=600), "y": rng.normal(size=600)}
    data["w"] = rng.uniform(0.1, 9, 600)
    model = lm("x + factor(firm)", data, cluster="firm", weights="w")
    assert np.flatnonzero(np.isfinite(model.std_error)).tolist() == [1]


@pytest.mark.parametrize(("terms", "tiny"), [("0 + sex", 1e-10), ("sex", 1e-5)])
def test_a_tiny_variance_is_still_a_variance(terms, tiny):
    data = DATA.assign(y=np.where(DATA.sex == "f", DATA.y * tiny, DATA.y))
    model, own = lm(terms, data, errors="HC0"), data.y[data.sex == "f"]
    assert_allclose(model.std_error[0], own.std(ddof=0) / np.sqrt(len(own)), 1e-4)
    assert_allclose(model.test(model.names[0]).f_value, model.t_value[0] ** 2, 1e-4)
    assert np.isfinite(model.f_value)


def test_a_group_without_spread_still_differs_from_another():
    data = DATA.assign(y=np.where(DATA.sex == "f", 0, DATA.y))
    assert np.isnan(lm("sex", data, errors="HC1").std_error).tolist() == [True, False]


@pytest.mark.parametrize("level", [0.05, 95, 0, 1, "0.9", np.nan])
def test_a_level_that_is_no_coverage_is_refused(level):
    model = lm("x")
    for call in model.conf_int, model.coefficients, model.summary:
        with pytest.raises(gf.GramfitError, match=r"give 0\.95\."):
            call(level)
    with pytest.raises(gf.GramfitError, match=r"give 0\.95\."):
        model.predict_interval(DATA, level=level)
    assert all(np.isfinite(model.conf_int(low)).all() for low in (0.5, 0.68, 0.8))


@pytest.mark.parametrize(
    "options", [{}, {"cluster": "person"}, {"errors": "HAC"}, {"errors": "HC1"}]
)
def test_advice_knows_the_errors(options):
    data = DATA.assign(y=np.sin(DATA.index / 3) * DATA.person**2)
    order, spread, *_ = lm("person", data, **options).check(data)["meaning"]
    assert ("Use errors='HC3'" in spread, "allow for" in spread) == (not options, bool(options))
    assert ("use errors='HAC'" in order) == (options in ({}, {"errors": "HC1"}))
