import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gramfit as gf
from gramfit.report import Summary

BASE = Summary(
    title="y ~ x",
    method="Least squares",
    coefficients={
        "term": ["(Intercept)", "x"],
        "estimate": np.array([0.5, 1.5]),
        "std_error": np.array([1.658312, 0.5]),
        "t_value": np.array([0.301511, 3.0]),
        "p_value": np.array([0.782722, 0.057669]),
        "conf_low": np.array([-4.777490, -0.0912232]),
        "conf_high": np.array([5.777490, 3.091223]),
    },
    statistics={
        "n": np.int64(5),
        "n_dropped": 0,
        "df_resid": 3.0,
        "sigma": 2.5**0.5,
        "r_squared": 0.75,
        "adj_r_squared": 2 / 3,
        "f_value": 9.0,
        "f_p_value": 0.057669,
        "log_likelihood": -8.108356,
        "aic": 22.216711,
        "bic": 21.045025,
    },
    errors="classical",
    f_df=(1, 3),
)
HUMAN = ["text", "markdown", "latex", "html"]

TEXT = """\
y ~ x
Least squares; standard errors: classical; 95% confidence intervals

term         estimate  std_error  t_value  p_value    conf_low  conf_high
-----------  --------  ---------  -------  -------  ----------  ---------
(Intercept)       0.5     1.658      0.30   0.7827  -4.77749      5.77749
x                 1.5     0.5000     3.00   0.0577  -0.0912232    3.09122

Rows used    5      R²                      0.75      Log-likelihood  -8.11
Residual df  3      Adjusted R²         0.666667      AIC             22.22
                    Residual std. error  1.58114      BIC             21.05

F: 9 on 1 and 3 df, p = 0.0577"""


def test_the_text():
    assert str(BASE) == repr(BASE) == TEXT


def test_json_has_the_documented_shape():
    summary = replace(BASE, statistics={"n": np.int64(5), "aic": -np.inf}, warnings=["w"])
    document = json.loads(summary.render("json"), parse_constant=pytest.fail)
    assert document.pop("coefficients")[1] == {k: v[1] for k, v in BASE.coefficients.items()}
    assert document == {"statistics": {"n": 5, "aic": None}, "notes": [], "warnings": ["w"]}


@pytest.mark.parametrize("format", HUMAN)
def test_what_is_absent_is_explained_and_not_shown(format):
    summary = replace(
        BASE,
        coefficients={"term": ["a", "b"], "estimate": [1.0, np.nan], "std_error": [np.nan, None]},
        statistics={"r_squared": 0.5, "aic": np.nan, "bic": None, "alpha": 0.25},
        aliased=["b"],
        centred=False,
        absent={"aic": "the fit is penalised", "bic": "the fit is penalised."},
        warnings=["Mind this."],
    )
    text = summary.render(format)
    for part in ["b (aliased)", "(uncentred)", "No AIC or BIC: the fit is penalised.", "0.25"]:
        assert part in text
    assert "Warning: Mind this." in text
    assert "error" not in text and "nan" not in text and text.count("AIC") == 1


@pytest.mark.parametrize(
    ("format", "markup"),
    [("text", "\x1b"), ("markdown", "*a*"), ("latex", r"\input"), ("html", "<img")],
)
def test_users_text_is_escaped_in_every_place(format, markup):
    summary = replace(
        BASE,
        title=markup,
        errors=markup,
        coefficients={"term": [markup], "estimate": [1.0], "std_error": [1.0]},
        statistics={markup: 1.0},
        absent={markup: markup},
        notes=[markup],
        warnings=[markup],
    )
    assert markup not in summary.render(format)


def test_notebook_and_csv_forms():
    assert ">0.0577</td>" in BASE._repr_html_()
    assert BASE.render("csv").splitlines()[2] == "x,1.5,0.5,3.0,0.057669,-0.0912232,3.091223"


def test_many_terms_and_a_long_name_fit_the_page():
    terms = ["long " * 15 + "name", *(f"x{i}" for i in range(2000))]
    columns = {name: np.resize(values, 2001) for name, values in BASE.coefficients.items()}
    summary = replace(BASE, title=" + ".join(terms[1:]), coefficients=columns | {"term": terms})
    lines = str(summary).splitlines()
    assert max(map(len, lines)) <= 100 and terms[0] in lines
    assert sum("0.0577  -0.0912232" in line for line in lines) == 1000


def test_printing_imports_nothing_heavy():
    code = "import sys, gramfit.report; print({'polars', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_keeps_within_the_line_of_an_article(tmp_path):
    houses = Path(__file__).parents[2] / "examples" / "houses.csv"
    formulas = [
        "price ~ area",
        "price ~ area + rooms + age + district",
        "log(price) ~ log(area) * district + poly(age, 2)",
        "price ~ I(area * 1e7) + poly(age, 2, raw = TRUE) * district",
    ]
    pages = [gf.lm(formula, houses).summary().render("latex") for formula in formulas]
    assert [page.count(r"conf\_high") for page in pages] == [1] * 4
    assert pages[0].count(r"\begin{tabular}") == 2  # the coefficients stay together if they fit
    body = "\n\n".join(pages)
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}", "utf-8"
    )
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0 and "Overfull" not in run.stdout, run.stdout
