"""Where features meet: each formula with each option, source and question, against NumPy.

A combination gives the answer of hand-made columns, or is refused in words. Which are refused is
stated, so that a refusal of what once worked fails too.
"""

import io
import pickle
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import gramfit as gf

pytestmark = pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")


def panel():
    """Twelve firms for twelve years, shuffled, with gaps and missing values."""
    random = np.random.default_rng(5)
    firm, year = np.divmod(random.permutation(144)[:138], 12)
    x, z, q, r, o, u = random.normal(size=(6, 138))
    g, p = random.integers(3, size=138), q + r + u
    rows = pd.DataFrame(
        {"x": x, "z": z, "q": q, "r": r, "o": o, "p": p, "firm": firm, "year": year}
    )
    rows["y"] = 2 * x - z + p + g + o + np.sin(firm) + u + random.normal(size=138)
    rows["g"], rows["w"] = np.array(list("abc"))[g], random.integers(1, 4, size=138)
    rows["h"], rows["half"] = 1 / rows.w, firm % 2
    rows.loc[[7, 90], "x"] = rows.loc[[30], "y"] = np.nan
    return rows


ROWS = panel()
TIME = {"time": "year", "unit": "firm"}


def by_hand(rows):
    """The rows, with every column that the formulas make."""
    known = rows.set_index(["firm", "year"]).z
    before = known.reindex(list(zip(rows.firm, rows.year - 1, strict=True))).to_numpy()
    b, c = 1.0 * (rows.g == "b"), 1.0 * (rows.g == "c")
    spline = BSpline(np.r_[[-4] * 4, 0, [4] * 4], np.eye(5), 3)(rows.z)
    made = {f"s{j}": spline[:, j] for j in range(1, 5)}
    made |= {
        "one": 1.0,
        "lag": before,
        "diff": rows.z - before,
        "b": b,
        "c": c,
        "sa": 1 - b - 2 * c,
        "sb": b - c,
    }
    return rows.assign(**made, z2=rows.z**2, z3=rows.z**3, xb=rows.x * b, xc=rows.x * c)


class Case(NamedTuple):
    """A formula, and the hand-made columns that it means."""

    formula: str
    columns: str
    instruments: str = ""
    absorbed: str = ""

    @property
    def traits(self):
        marks = {"lag": "lag(", "offset": "offset(", "instruments": "p ~"}
        found = {trait for trait, mark in marks.items() if mark in self.formula}
        return found | ({"absorbed"} if self.absorbed else set())


TERMS = {
    "plain": ("z + x * g", "z x b c xb xc"),
    "lag": ("x + lag(z) + diff(z) + g", "x lag diff b c"),
    "spline": ("x + bs(z, knots = 0, Boundary.knots = c(-4, 4)) + g", "x s1 s2 s3 s4 b c"),
    "offset": ("x + z + g + offset(o)", "x z b c"),
    "sum": ('x + z + factor(g, contrasts = "sum")', "x z sa sb"),
    "powers": ("x + poly(z, 3, raw = TRUE) + g", "x z z2 z3 b c"),
}
CASES = {}
for name, (terms, columns) in TERMS.items():
    CASES[name] = Case(f"y ~ {terms}", f"one {columns}")
    CASES[f"{name}-absorbed"] = Case(f"y ~ {terms} | firm + year", columns, "", "firm year")
    CASES[f"{name}-iv"] = Case(f"y ~ {terms} | p ~ q + r", f"one {columns} p", "q r")
    CASES[f"{name}-both"] = Case(f"y ~ {terms} | firm | p ~ q + r", f"{columns} p", "q r", "firm")

OPTIONS = {
    "none": {},
    "weights": {"weights": "1 / h"},
    "frequency": {"weights": "w", "weight_kind": "frequency"},
    "hc1": {"weights": "w", "errors": "hc1"},
    "frequency-hc1": {"weights": "w", "weight_kind": "frequency", "errors": "HC1"},
    "cluster": {"weights": "w", "cluster": "w"},
    "where": {"where": "year != 5"},
}


class Answer(NamedTuple):
    coef: np.ndarray
    cov: np.ndarray
    fitted: pd.Series
    df: int

    @property
    def std_error(self):
        return np.sqrt(self.cov.diagonal())


def answer(case, options, rows=ROWS):
    """Two-stage least squares with dummies, of which ordinary least squares is a case."""
    names = case.columns.split()
    rows = by_hand(rows).query(options.get("where", "year == year")).dropna(subset=["y", *names])
    w = rows.w.to_numpy(float) if "weights" in options else np.ones(len(rows))
    if options.get("weight_kind") == "frequency":
        rows, w = rows.loc[rows.index.repeat(rows.w)], np.ones(rows.w.sum())
    factors = enumerate(case.absorbed.split())
    dummies = [pd.get_dummies(rows[factor], drop_first=j > 0) for j, factor in factors]
    X = Z = np.column_stack([rows[names], *dummies]).astype(float)
    if case.instruments:
        Z = np.column_stack([np.delete(X, len(names) - 1, 1), rows[case.instruments.split()]])
    offset = rows.o.to_numpy() * ("offset" in case.traits)
    root, y = np.sqrt(w), rows.y.to_numpy() - offset
    Z = Z * root[:, None]
    projected = Z @ np.linalg.lstsq(Z, X * root[:, None])[0]
    bread = np.linalg.inv(projected.T @ projected)
    coef = np.linalg.lstsq(projected, y * root)[0]
    residuals, (n, k) = (y - X @ coef) * root, X.shape
    cov, scores = bread * (residuals @ residuals) / (n - k), projected * residuals[:, None]
    if "cluster" in options:
        sums = pd.DataFrame(scores).groupby(rows[options["cluster"]].to_numpy()).sum().to_numpy()
        cov = bread @ sums.T @ sums @ bread * len(sums) / (len(sums) - 1) * (n - 1) / (n - k)
    elif "errors" in options:
        cov = bread @ scores.T @ scores @ bread * n / (n - k)
    fitted = pd.Series(X @ coef + offset, rows.index).groupby(level=0).first()
    return Answer(coef[: len(names)], cov[: len(names), : len(names)], fitted, n - k)


def fit(case, rows=ROWS, **options):
    return gf.lm(case.formula, rows, **options, **(TIME if "lag" in case.traits else {}))


def close(ours, theirs):
    assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), 1e-7, 1e-8)


def assert_fits(model, expected):
    close(model.coef, expected.coef)
    close(model.std_error, expected.std_error)
    close(model.predict(ROWS)[expected.fitted.index], expected.fitted)


def reloaded(model):
    model.save(file := io.StringIO())
    return gf.load(io.StringIO(file.getvalue()))


@pytest.mark.parametrize(("name", "option"), list(product(CASES, OPTIONS)))
def test_each_formula_with_each_option(name, option):
    case, options = CASES[name], OPTIONS[option]
    model, expected = fit(case, **options), answer(case, options)
    assert model.df_resid == expected.df
    for each in model, reloaded(model), pickle.loads(pickle.dumps(model)):
        assert_fits(each, expected)
    close(model.residuals(ROWS)[expected.fitted.index], (ROWS.y - expected.fitted).dropna())
    j = model.names.index("x")
    double = model.estimate("2 * x")
    close(double["estimate", "std_error"].row(0), [2 * expected.coef[j], 2 * expected.std_error[j]])
    close(model.test("x = 1").f_value, (expected.coef[j] - 1) ** 2 / expected.cov[j, j])


@pytest.mark.parametrize("name", CASES)
def test_each_formula_from_files_and_from_chunks(name, tmp_path):
    ROWS[:50].to_csv(tmp_path / "a.csv", index=False)
    ROWS[50:].to_parquet(tmp_path / "b.parquet", index=False)
    case, options = CASES[name], OPTIONS["cluster"]
    for source in tmp_path, (ROWS[start : start + 40] for start in range(0, len(ROWS), 40)):
        assert_fits(fit(case, source, **options), answer(case, options))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("how", ["update", "merge"])
def test_each_formula_in_two_shards(name, how):
    case, options = CASES[name], OPTIONS["weights"]
    first, second = (ROWS[ROWS.half == half] for half in (0, 1))

    def joined():
        model = fit(case, first, **options)
        if how == "update":
            return model.update(second)
        return gf.merge(model, fit(case, second, **options))

    if case.traits & {"absorbed", "lag", "instruments"}:
        with pytest.raises(gf.GramfitError):
            joined()
    else:
        assert_fits(joined(), answer(case, options))


@pytest.mark.parametrize("name", TERMS)
@pytest.mark.parametrize("option", ["weights", "hc1"])
def test_each_formula_by_group(name, option):
    case, options = CASES[name], OPTIONS[option] | (TIME if name == "lag" else {})
    if name == "sum":
        with pytest.raises(gf.GramfitError, match="[Ss]um"):
            gf.lm_by(case.formula, ROWS, "half", **options)
        return
    table = gf.lm_by(case.formula, ROWS, "half", **options)
    for half in 0, 1:
        expected = answer(case, options, ROWS[ROWS.half == half])
        close(table.filter(half=half)["estimate"], expected.coef)
        close(table.filter(half=half)["std_error"], expected.std_error)


@pytest.mark.parametrize("name", TERMS)
def test_each_formula_under_an_equality(name):
    case, options = CASES[name], OPTIONS["weights"]
    model, free = fit(case, **options, method=gf.Constrained("x = 1")), answer(case, options)
    j = model.names.index("x")
    close(reloaded(model).coef, free.coef - free.cov[j] * (free.coef[j] - 1) / free.cov[j, j])


@pytest.mark.parametrize("name", TERMS)
def test_each_formula_selected_is_the_fit_of_the_terms_left(name):
    case = CASES[name]._replace(formula=CASES[name].formula + " + I(sin(7 * year))")
    model = reloaded(fit(case, weights="1 / h").select("bic"))
    rows = by_hand(ROWS).dropna(subset=["y", *case.columns.split()])
    terms = model.summary().title
    assert "sin" not in terms
    # Unused rows stay in the table for their lags, without a response.
    refit = fit(case._replace(formula=terms), ROWS.assign(y=rows.y), weights="1 / h")
    close(model.coef, refit.coef)
    close(model.predict(ROWS)[rows.index], refit.predict(ROWS)[rows.index])


@pytest.mark.parametrize("name", ["spline-both", "lag-absorbed", "offset-iv"])
def test_files_of_format_2_open(name):
    """Each was saved from fit(CASES[name], **OPTIONS["cluster"]). Never write them again."""
    model = gf.load(Path(__file__).parent / "storage" / "saved" / f"{name}.json")
    assert_fits(model, answer(CASES[name], OPTIONS["cluster"]))
