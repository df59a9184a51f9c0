"""Effects, type III tests and checks against the answers of emmeans, car and lmtest."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gramfit as gf
from gramfit.data import table as tables

pytestmark = pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")

HERE = Path(__file__).parent
TRIAL = pl.read_csv(HERE / "trial.csv")
ANSWERS = json.loads((HERE / "answers.json").read_text())


def recorded(name):
    return pytest.mark.parametrize("case", ANSWERS[name], ids=lambda case: case["fit"]["formula"])


def fitted(case, rows=TRIAL):
    options = dict(case["fit"])
    return gf.lm(options.pop("formula"), rows, **options)


def agrees(table, answer, columns, rtol=1e-8, atol=0.0):
    for name in columns:
        expected = np.array(answer[name], float)
        assert_allclose(table[name].to_numpy(), expected, rtol, atol, err_msg=name)


@pytest.fixture(params=["whole", "in batches"])
def _batches(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(tables, "BATCH_ROWS", 23)


@recorded("means")
@pytest.mark.usefixtures("_batches")
def test_means(case):
    table = fitted(case).means(TRIAL, case["factor"], case.get("by"), case.get("at"))
    keys = case["answer"]["keys"]
    assert table.columns[: len(keys) + 1] == [*keys, "estimate"]
    for name, values in keys.items():
        assert [str(value).removesuffix(".0") for value in table[name]] == values
    agrees(table, case["answer"], ["estimate", "std_error", "p_value", "conf_low", "conf_high"])


@recorded("contrasts")
def test_contrasts(case):
    by, adjust, answer = case.get("by"), case["adjust"], case["answer"]
    table = fitted(case).contrasts(TRIAL, case["factor"], by, adjust, at=case.get("at"))
    assert table["contrast"].to_list() == answer["keys"]["contrast"]
    agrees(table, answer, ["estimate", "std_error"])
    # R documents 8 decimals for ptukey, and 4 for qtukey. test_distributions.py is stricter.
    agrees(table, answer, ["p_value"], atol=1e-8 * (adjust == "tukey"))
    agrees(table, answer, ["conf_low", "conf_high"], atol=1e-7 * (adjust == "tukey"))


@recorded("slopes")
@pytest.mark.usefixtures("_batches")
def test_slopes(case):
    table = fitted(case).slopes(TRIAL, case["column"], case.get("by"))
    agrees(table, case["answer"], ["estimate", "std_error"])


@recorded("type3")
def test_type_three(case):
    table = fitted(case).anova(kind=3)
    assert table["term"].to_list() == case["answer"]["term"]
    agrees(table, case["answer"], ["df", "f_value", "p_value"])


@recorded("delta")
def test_delta_method(case):
    table = fitted(case).estimate(
        "z + 2 * x - 1",
        ["-z / (2 * I(z^2))", "exp(g[b]) - 1"],
        "sqrt((Intercept)) * log((Intercept) + x) + (Intercept)^x",
    )
    agrees(table, case["answer"], ["estimate", "std_error"])


@recorded("terms")
def test_whole_terms(case):
    model = fitted(case)
    tests = model.test("g"), model.test(["g", "x"]), model.test("g", "x = 2 * z")
    assert_allclose([test.f_value for test in tests], case["answer"], 1e-8)
    assert [test.df for test in tests] == [3, 4, 4]


@recorded("checks")
@pytest.mark.usefixtures("_batches")
def test_checks(case):
    rows = TRIAL.head(case["rows"])
    table = fitted(case, rows).check(rows)[[0, 3, 4]]
    assert table["test"].to_list() == ["Durbin-Watson", "Breusch-Godfrey", "RESET"]
    agrees(table, case["answer"], ["statistic", "p_value"])
    for p, meaning in table.select("p_value", "meaning").rows()[1:]:
        assert meaning.startswith("No sign") == (p >= 0.05)
