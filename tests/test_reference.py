"""Every figure that R recorded, and the public files as people saved them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gramfit as gf

READERS = {
    "path": lambda path: path,
    "pandas": pd.read_csv,
    "polars": lambda path: pl.read_csv(path, null_values="NA"),
}
STATISTICS = "n df_resid sigma r_squared adj_r_squared f_value log_likelihood aic bic".split()  # noqa: SIM905


@pytest.fixture(params=range(30))
def case(request, shared):
    lines = (shared / "r-reference" / "expected.jsonl").read_text().splitlines()
    case = json.loads(lines[request.param])
    return case | {"data": shared / "r-reference" / case["data"]}


def assert_agrees(found, expected, tolerance):
    """R's own rounding leaves about 1e-15 where the true value is zero."""
    expected = np.array(expected, dtype=float)
    np.testing.assert_allclose(np.array(found, dtype=float), expected, tolerance, atol=1e-14)


@pytest.mark.parametrize("reader", READERS)
def test_fit(case, reader):
    model = gf.lm(case["formula"], READERS[reader](case["data"]), weights=case["weights"])
    assert [name.replace("[", "").replace("]", "") for name in model.names] == case["r_names"]
    for name in ("coef", "std_error", *STATISTICS):
        assert_agrees(getattr(model, name), case[name], 1e-9)
    np.testing.assert_allclose(model.p_value, np.array(case["p_value"], dtype=float), 1e-8)


def test_robust_errors(case):
    for kind, expected in case["robust_std_error"].items():
        errors = {"cluster": case["cluster"]} if kind == "cluster" else {"errors": kind}
        model = gf.lm(case["formula"], case["data"], weights=case["weights"], **errors)
        assert_agrees(model.std_error, expected, 1e-8)


def test_after_the_fit(case):
    model = gf.lm(case["formula"], case["data"], weights=case["weights"])
    assert_agrees(model.anova()["sum_sq"], case["anova_sum_sq"], 1e-8)
    if case["vif"] is not None:
        expected = case["vif"]
        if "(Intercept)" not in model.names and any("[" in name for name in model.names):
            # A factor holds the intercept. R's figures are then uncentred, and ours are not.
            expected = gf.lm(f"{case['formula']} + 1", case["data"]).vif()["vif"]
        assert_agrees(model.vif()["vif"], expected, 1e-8)
    first = case["first_rows"]
    diagnostics = model.diagnostics(case["data"])[first["row"]]
    for name in ("leverage", "studentized", "cooks_distance"):
        assert_agrees(diagnostics[name], first[name], 1e-8)
    new = READERS["polars"](case["data"])[first["row"]]
    for kind in ("confidence", "prediction"):
        assert_agrees(model.predict_interval(new, kind, weights=1).to_numpy(), first[kind], 1e-8)


@pytest.mark.parametrize(
    ("name", "formula", "n", "r_squared"),
    [
        ("winequality-red.csv", "quality ~ .", 1599, 0.360552),
        ("Advertising.csv", "Sales ~ .", 200, 0.897211),
        ("auto-mpg.data", "mpg ~ horsepower", 392, 0.605948),
        ("insurance.csv", "charges ~ .", 1338, 0.750913),
        ("worldbank-gdp.csv", "`2017` ~ `2000`", 233, 0.936521),
        (
            "Real estate valuation data set.xlsx",
            "`Y house price of unit area` ~ . - No",
            414,
            0.582385,
        ),
        (
            "Concrete_Data.xls",
            "`Concrete compressive strength(MPa, megapascals)` ~ .",
            1030,
            0.615465,
        ),
    ],
)
def test_real_files(shared, name, formula, n, r_squared):
    model = gf.lm(formula, shared / "real-files" / name)
    assert (model.n, round(model.r_squared, 6)) == (n, r_squared)
