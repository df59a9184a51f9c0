import csv
import json
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

import gramfit as gf
from gramfit.report import FORMATS, Summary
from gramfit.report.paper import paper_table

HUMAN = ["text", "markdown", "latex", "html"]
AWKWARD = r"""[*] a_b%&#${x}~^\input{y} <i>|"q" 'r' β₁ ≥ 5° − Zürich"""


def summary(rows, **fields):
    """Rows of (term, estimate, std_error, p_value)."""
    columns = dict(
        zip(("term", "estimate", "std_error", "p_value"), zip(*rows, strict=True), strict=True)
    )
    given = {"statistics": {"n": 1200, "r_squared": 0.75}, "errors": "classical", "response": "y"}
    return Summary("", "Least squares", columns, **given | fields)


def cells(table):
    return [
        [cell.lstrip("'") for cell in row] for row in csv.reader(table.render("csv").split("\n"))
    ]


SMALL = summary([("(Intercept)", 12.5, 10.0, 0.2), ("x", -1.5, 0.5, 0.004)])
PANEL = summary(
    [("z", 0.25, 0.1, 0.049), ("x", -1.25, 0.125, 1e-9)],
    statistics={"n": 1100, "r_squared": 0.9, "within_r_squared": 0.4},
    errors="clustered by firm (20 clusters)",
    absorbed={"firm": 20},
)

TEXT = """\
==================================================
                        (1)             (2)
Dependent variable     Wage            Wage
--------------------------------------------------
(Intercept)           12.500
                     (10.000)
Tenure                -1.500**       -1.250***
                      (0.500)        (0.125)
z                                     0.250*
                                     (0.100)
--------------------------------------------------
Firm fixed effects      No              Yes
Standard errors      classical   clustered by firm
                                   (20 clusters)
--------------------------------------------------
Observations           1,200           1,100
R²                     0.750          0.900
Within R²                             0.400
==================================================
Standard errors in parentheses.
* p < 0.05, ** p < 0.01, *** p < 0.001"""


def test_the_text():
    table = paper_table([SMALL, PANEL], labels={"y": "Wage", "x": "Tenure", "firm": "Firm"})
    assert str(table) == repr(table) == TEXT


@pytest.mark.parametrize(
    ("estimate", "std_error", "digits", "expected"),
    [
        (0.0126, 0.004, 3, ["0.013", "(0.004)"]),
        (-0.002513, 0.000316, 3, ["-0.00251", "(0.00032)"]),
        (-0.00043, 0.2, 3, ["-0.00043", "(0.200)"]),
        (1.234e-9, 5.6e-300, 3, ["1.23e-09", "(5.60e-300)"]),
        (-1.234e20, 5e8, 3, ["-1.23e+20", "(500000000.000)"]),
        (1234.56, 0.3, 0, ["1234.56", "(0.30)"]),
        (1234.56, 30.0, 0, ["1235", "(30)"]),
        (-0.0, 0.0, 2, ["0.00", "(0.00)"]),
    ],
)
def test_only_zero_reads_as_zero(estimate, std_error, digits, expected):
    table = paper_table([summary([("x", estimate, std_error, 0.5)])], digits=digits)
    assert [row[1] for row in cells(table)[2:4]] == expected


@pytest.mark.parametrize(
    ("stars", "expected", "legend"),
    [
        (True, ["", "", "*", "***"], "* p < 0.05, ** p < 0.01, *** p < 0.001"),
        ([0.01, 0.1], ["*", "*", "*", "**"], "* p < 0.1, ** p < 0.01"),
        (False, [""] * 4, "Standard errors in parentheses."),
    ],
)
def test_stars_follow_their_legend(stars, expected, legend):
    model = summary([(str(p), 1.0, 1.0, p) for p in (0.07, 0.05, 0.01, 0.0)])
    rows = cells(paper_table([model], stars=stars))
    assert [row[1].removeprefix("1.000") for row in rows[2:10:2]] == expected
    assert rows[-1][0] == legend


def test_labels_reach_levels_and_interactions():
    terms = ["t[9:30]", "x:t[9:30]", "t[noon]", "x:z", "z:w"]
    model = summary([(term, 1.0, 1.0, 0.5) for term in terms], variables={"t", "x", "z", "w"})
    table = paper_table([model], labels={"t": "Time", "x": "Dose", "t[noon]": "Noon", "no": "?"})
    labels = [row[0] for row in cells(table)[2:12:2]]
    assert labels == ["Time: 9:30", "Dose × Time: 9:30", "Noon", "Dose × z", "z:w"]


@pytest.mark.parametrize("format", HUMAN)
def test_what_has_no_value_says_so(format):
    rng = np.random.default_rng(0)
    data = dict(zip("yab", rng.normal(size=(3, 30)), strict=True))
    data["c"] = 2 * data["b"]
    aliased = gf.lm("y ~ a + b + c", data)
    text = gf.table(aliased, gf.lm("y ~ a", data, method=gf.Ridge(1.0))).render(format)
    for part in ["not estimable", "Aliased:", "Ridge", "(2) lacks standard errors"]:
        assert part in text
    assert f"{abs(aliased['b']):.3f}" not in text and "nan" not in text


def test_json_keeps_every_digit():
    model = gf.fit([[1.0], [2], [4], [7]], [1.0, 3, 2, 9])
    document = json.loads(gf.table(model, names=["A"]).render("json"))
    [only] = document["models"]
    assert [row["estimate"] for row in only["coefficients"]] == list(model.coef)
    assert (only["name"], only["statistics"]["n"], document["stars"]["**"]) == ("A", 4, 0.01)


def test_a_spreadsheet_takes_no_error_for_a_negative_number():
    assert "\n,'(0.500)\n" in paper_table([SMALL]).render("csv")


def hostile(text):
    model = summary(
        [(text, -1e-9, 1e-10, 0.0), ("x", 1e300, 12.0, 0.03), ("w", 1.0, None, None)],
        response=text,
        errors=text,
        absorbed={text: 3},
        first_stages={text: 12.0},
        warnings=[text],
        absent={"std_error": text},
    )
    return replace(model, title=text, method=text)


@pytest.mark.parametrize(
    ("format", "markup"),
    [("text", "\x1b"), ("markdown", "*a*"), ("latex", r"\input"), ("html", "<img"), ("csv", "=1")],
)
def test_users_text_is_escaped_in_every_place(format, markup):
    text = paper_table([hostile(markup)], names=[markup]).render(format)
    assert not re.search("(?m)(^|,)=" if format == "csv" else re.escape(markup), text)


def test_html_reads_as_the_numbers_with_real_minus_signs():
    seen, parser = [], HTMLParser()
    parser.handle_data = seen.append
    parser.feed(paper_table([SMALL], names=[AWKWARD])._repr_html_())
    assert AWKWARD in seen and "x−1.500**" in "".join(seen)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_without_packages(tmp_path):
    model = hostile(AWKWARD)
    long = summary([(f"x{i}", 1.0, 1.0, 0.0) for i in range(100)])
    parts = [paper_table([model, SMALL], names=[AWKWARD, "b"]), model, long]
    body = "\n\n".join(part.render("latex") for part in parts)
    page = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "a.tex").write_text(page, encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0 and r"Overfull \vbox" not in run.stdout, run.stdout


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"names": ["a", "b"]}, "one name for each"),
        ({"labels": ["a"]}, "labels"),
        ({"labels": {"x": 1}}, "labels"),
        ({"digits": -1}, "digits"),
        ({"stars": (5, 1)}, "stars"),
        ({"stars": "yes"}, "stars"),
    ],
)
def test_bad_options_are_named(options, word):
    with pytest.raises(gf.GramfitError, match=word):
        paper_table([SMALL], **options)


@pytest.mark.parametrize("levels", [50, 51])
def test_only_text_folds_a_factor_of_more_than_fifty_levels(levels):
    y, x = np.random.default_rng(0).normal(size=(2, 3 * levels))
    report = gf.lm("y ~ factor(g) + x", {"y": y, "x": x, "g": np.arange(len(y)) % levels}).summary()
    folded = levels > 50
    for format in FORMATS:
        shown = len(re.findall(r"factor\(g\)\W+\d+\W*\]", report.render(format)))
        assert shown == (0 if folded and format == "text" else levels - 1)
    text = str(report)
    assert ("\nfactor(g) (51 levels)\nx " in text) == ("| g." in " ".join(text.split())) == folded


@pytest.mark.parametrize("format", HUMAN)
def test_instrument_tests_are_reported(format):
    z, noise, other = np.random.default_rng(1).normal(size=(3, 200))
    data = {"z": z, "x": z + noise, "y": z + 2 * noise + other}
    model = gf.lm("y ~ 1 | x ~ z", data)
    f_value = 198 / (1 / np.corrcoef(z, data["x"])[0, 1] ** 2 - 1)
    report, table = model.summary().render(format), gf.table(model).render(format)
    assert "First stage: x" in report and "Wu-Hausman" in report and f"{f_value:.6g}" in report
    assert "First-stage F, x" in table and f"{f_value:.3f}".split(".")[1] in table


@pytest.mark.filterwarnings("ignore:The effects absorb")
def test_absorbed_effects_are_reported():
    y, x = np.random.default_rng(2).normal(size=(2, 31))
    firm = np.arange(31) // 3  # the last firm has one row
    model = gf.lm("y ~ x + size | firm", {"y": y, "x": x, "firm": firm, "size": firm % 2})
    within = [(v := each[:30].reshape(10, 3)) - v.mean(axis=1, keepdims=True) for each in (y, x)]
    r_squared = np.corrcoef(within[0].ravel(), within[1].ravel())[0, 1] ** 2
    text, document = str(model), json.loads(model.summary().render("json"))
    assert "Absorbed effects: firm (10 levels)" in text and "uncentred" not in text
    assert re.search(r"Singletons dropped +1 ", text) and f"{r_squared:.6g}" in text
    assert "'size' is a combination of the absorbed effects." in document["notes"]
    assert document["absorbed"] == {"firm": 10}
    rows = cells(gf.table(model, digits=6))
    assert ["Within R²", f"{r_squared:.6f}"] in rows and ["firm fixed effects", "Yes"] in rows


def test_a_repaired_covariance_is_a_footnote():
    random = np.random.default_rng(0)
    X, y, row = random.normal(size=(120, 5)), random.normal(size=120), np.arange(120)
    repaired, plain = gf.fit(X, y, cluster=[row % 4, row % 3]), gf.fit(X, y)
    notes = json.loads(gf.table(plain, repaired).render("json"))["notes"]
    assert [note[:10] for note in notes if "repaired" in note] == ["Column (2)"]
